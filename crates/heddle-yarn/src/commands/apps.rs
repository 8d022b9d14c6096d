use std::process::ExitCode;

use anyhow::Result;
use heddle_model::{AppReport, ResourceTypes};
use heddle_wire::convert::from_protos;
use heddle_wire::proto::GetApplicationsRequestProto;
use serde::Serialize;

use crate::cluster::ClusterArgs;
use crate::output::{Amounts, Format, Row};

/// A table shows this much of the diagnostics, which can be a stack trace.
const NOTE_LENGTH: usize = 300;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Leave out applications that have ended
    #[arg(long)]
    active: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct App {
    id: String,
    name: String,
    #[serde(rename = "type")]
    app_type: String,
    user: String,
    queue: String,
    placed_by: Option<String>,
    priority: i32,
    state: &'static str,
    final_status: &'static str,
    /// This and the next two are `None` if the caller may not view the application.
    progress: Option<f32>,
    containers: Option<u64>,
    allocated: Option<Amounts>,
    submitted: u64,
    finished: Option<u64>,
    tracking_url: Option<String>,
    diagnostics: String,
}

impl App {
    fn new(report: AppReport, types: &ResourceTypes) -> App {
        let is_known = heddle_server::is_usage_known(&report);
        App {
            id: report.id.to_string(),
            name: report.name,
            app_type: report.app_type,
            user: report.user.to_string(),
            queue: report.queue.to_string(),
            placed_by: report.placed_by,
            priority: report.priority,
            state: report.state.as_str(),
            final_status: report.final_status.as_str(),
            progress: report.attempt.map(|_| report.progress),
            containers: is_known.then_some(report.usage.containers),
            allocated: is_known.then(|| Amounts::new(&report.usage.allocated, types)),
            submitted: report.submitted.0,
            finished: report.finished.map(|time| time.0),
            tracking_url: report
                .master
                .map(|master| master.tracking_url)
                .filter(|url| !url.is_empty()),
            diagnostics: report.diagnostics,
        }
    }
}

impl Row for App {
    const HEADER: &[&str] =
        &["ID", "NAME", "USER", "QUEUE", "STATE", "RESULT", "CONTAINERS", "MIB", "NOTE"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            self.name.clone(),
            self.user.clone(),
            self.queue.clone(),
            self.state.to_owned(),
            if self.finished.is_some() { self.final_status } else { "-" }.to_owned(),
            self.containers.map_or("-".to_owned(), |count| count.to_string()),
            self.allocated.as_ref().map_or("-".to_owned(), |amounts| amounts.memory.to_string()),
            self.diagnostics.lines().next().unwrap_or_default().chars().take(NOTE_LENGTH).collect(),
        ]
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let listing = cluster.manager.call(&GetApplicationsRequestProto::default()).await?;
    let mut reports: Vec<AppReport> = from_protos(listing.applications, &cluster.types)?;
    reports.retain(|report| !(args.active && report.state.has_ended()));
    reports.sort_by_key(|report| report.id);
    let rows: Vec<App> =
        reports.into_iter().map(|report| App::new(report, &cluster.types)).collect();
    args.format.print(&rows)?;
    Ok(ExitCode::SUCCESS)
}

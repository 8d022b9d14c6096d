use std::process::ExitCode;

use anyhow::Result;
use heddle_history::{AppQuery, AppRow};
use heddle_model::{AppId, AppReport, AppState};
use heddle_server::Question;
use heddle_wire::convert::from_protos;
use heddle_wire::proto::GetApplicationsRequestProto;

use crate::cluster::{Cluster, ClusterArgs};
use crate::output::{self, Format, Row};
use crate::period;

/// A table shows this much of the diagnostics, which can be a stack trace.
const NOTE_LENGTH: usize = 300;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Leave out applications that have ended
    #[arg(long, conflicts_with = "state")]
    active: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Search the whole history")]
struct Filter {
    /// Only this user's applications
    #[arg(long)]
    user: Option<String>,
    /// Only applications in this queue or its child queues
    #[arg(long)]
    queue: Option<String>,
    /// Only applications in one of these states: accepted, running, finished, failed, killed
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = state)]
    state: Vec<&'static str>,
    /// Only applications that were active at or after this time, such as 7d, yesterday or "2027-01-31 22:30"
    #[arg(long, value_name = "TIME", value_parser = period::time)]
    since: Option<i64>,
    /// Only applications submitted before this time
    #[arg(long, value_name = "TIME", value_parser = period::time)]
    until: Option<i64>,
    /// List at most N applications, the newest ones [default: 1000]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only applications with a lower id than this one, to page back through older ones
    #[arg(long, value_name = "APP")]
    before: Option<AppId>,
}

fn state(text: &str) -> Result<&'static str, &'static str> {
    let known = AppQuery::states().find(|state| state.eq_ignore_ascii_case(text.trim()));
    known.ok_or("write accepted, running, finished, failed, killed or unknown")
}

impl Row for AppRow {
    const HEADER: &[&str] =
        &["ID", "NAME", "USER", "QUEUE", "STATE", "RESULT", "CONTAINERS", "MIB", "DIAGNOSTICS"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            self.name.clone(),
            self.user.clone(),
            self.queue.clone(),
            self.state.clone(),
            if self.finished.is_some() { &self.final_status } else { "-" }.to_owned(),
            self.containers.map_or("-".to_owned(), |count| count.to_string()),
            self.allocated.as_ref().map_or("-".to_owned(), |amounts| amounts.memory.to_string()),
            self.diagnostics.lines().next().unwrap_or_default().chars().take(NOTE_LENGTH).collect(),
        ]
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let rows = if args.filter == Filter::default() {
        remembered(&mut cluster, args.active).await?
    } else {
        search(&mut cluster, args.filter, args.active).await?
    };
    args.format.print(&rows)?;
    Ok(ExitCode::SUCCESS)
}

/// Hadoop's manager can answer this too.
async fn remembered(cluster: &mut Cluster, only_active: bool) -> Result<Vec<AppRow>> {
    let listing = cluster.manager.call(&GetApplicationsRequestProto::default()).await?;
    let mut reports: Vec<AppReport> = from_protos(listing.applications, &cluster.types)?;
    reports.retain(|report| !(only_active && report.state.has_ended()));
    reports.sort_by_key(|report| report.id);
    Ok(reports.into_iter().map(|report| AppRow::of_report(report, &cluster.types)).collect())
}

async fn search(cluster: &mut Cluster, filter: Filter, only_active: bool) -> Result<Vec<AppRow>> {
    let Filter { user, queue, mut state, since, until, limit, before } = filter;
    period::check(since, until)?;
    state.extend(
        AppState::ALL
            .iter()
            .filter(|state| only_active && !state.has_ended())
            .map(|state| state.as_str()),
    );
    let (states, before) =
        (state.iter().map(ToString::to_string).collect(), before.map(|id| id.to_string()));
    let limit = limit.unwrap_or(AppQuery::USUAL_LIMIT);
    let query = AppQuery { user, queue, states, since, until, before, limit };
    let rows: Vec<AppRow> = cluster.ask_history(&Question::Apps(query)).await?;
    if rows.is_empty() {
        output::note("no application that you may list matches");
    }
    if let Some(oldest) = rows.first().filter(|_| rows.len() == limit) {
        output::note(format_args!(
            "these are the newest {limit}; for older ones, add --before {}",
            oldest.id
        ));
    }
    Ok(rows)
}

use std::process::ExitCode;

use anyhow::Result;
use heddle_model::PreemptionReport;
use heddle_wire::convert::from_protos;
use heddle_wire::proto::HeddlePreemptionsRequestProto;
use serde::Serialize;

use crate::cluster::ClusterArgs;
use crate::output::{Amounts, Format, Row};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Preemption {
    time: u64,
    outcome: &'static str,
    container: String,
    app: String,
    user: String,
    queue: String,
    node: String,
    size: Amounts,
    is_master: bool,
    /// MiB-seconds.
    work_lost: u64,
    for_app: String,
    for_user: String,
    for_queue: String,
    reason: String,
    setting: String,
}

impl Row for Preemption {
    const HEADER: &[&str] = &[
        "TIME",
        "OUTCOME",
        "VICTIM",
        "VICTIM'S QUEUE",
        "MIB",
        "MIB-SECONDS LOST",
        "FOR APPLICATION",
        "FOR USER",
        "FOR QUEUE",
        "REASON",
    ];

    fn cells(&self) -> Vec<String> {
        let time = jiff::Timestamp::from_second((self.time / 1000).cast_signed());
        vec![
            time.map_or_else(|_| "-".to_owned(), |time| time.to_string()),
            self.outcome.to_owned(),
            self.container.clone(),
            self.queue.clone(),
            self.size.memory.to_string(),
            self.work_lost.to_string(),
            self.for_app.clone(),
            self.for_user.clone(),
            self.for_queue.clone(),
            format!("{} ({})", self.reason, self.setting),
        ]
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let listing = cluster.manager.call(&HeddlePreemptionsRequestProto {}).await?;
    let reports: Vec<PreemptionReport> = from_protos(listing.preemptions, &cluster.types)?;
    let rows = reports.into_iter().map(|report| Preemption {
        time: report.time.0,
        outcome: report.outcome.as_str(),
        container: report.container.to_string(),
        app: report.container.app().to_string(),
        user: report.user.to_string(),
        queue: report.queue.to_string(),
        node: report.node.to_string(),
        size: Amounts::new(&report.size, &cluster.types),
        is_master: report.is_master,
        work_lost: report.work_lost,
        for_app: report.beneficiary.to_string(),
        for_queue: report.beneficiary_queue.to_string(),
        for_user: report.beneficiary_user.to_string(),
        reason: report.reason,
        setting: report.setting,
    });
    args.format.print(&rows.collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}

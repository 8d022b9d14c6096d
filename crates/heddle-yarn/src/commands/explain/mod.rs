//! `heddle explain`: why an application waits, or what waits in a queue.

mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use heddle_model::{AppId, Explanation, QueueExplanation};
use heddle_wire::convert::Wire;
use heddle_wire::proto::{HeddleExplainQueueRequestProto, HeddleExplainRequestProto};

use crate::cluster::ClusterArgs;
use crate::output::printable;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Explain the waiting applications of this queue and its child queues
    #[arg(long, value_name = "QUEUE", conflicts_with = "app")]
    queue: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// The application id, as `heddle apps` lists it [default: every waiting application]
    app: Option<AppId>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let (manager, types) = (&mut cluster.manager, &cluster.types);
    let (json, lines) = if let Some(app) = args.app {
        let reply = manager.call(&HeddleExplainRequestProto { app: Some(app.into()) }).await?;
        let explanation = Explanation::from_proto(reply, types)?;
        (heddle_web::explanation_json(&explanation, types), text::of_app(&explanation, types))
    } else {
        let reply = manager.call(&HeddleExplainQueueRequestProto { queue: args.queue }).await?;
        let explanation = QueueExplanation::from_proto(reply, types)?;
        (
            heddle_web::queue_explanation_json(&explanation, types),
            text::of_queue(&explanation, types),
        )
    };
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{json:#}")?;
    } else {
        lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    }
    Ok(ExitCode::SUCCESS)
}

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use heddle_model::AppId;

use crate::cluster::ClusterArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Application ids, as `heddle apps` lists them
    #[arg(required = true, value_name = "APP")]
    apps: Vec<AppId>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let mut exit = ExitCode::SUCCESS;
    for id in args.apps {
        match cluster.kill(id, None).await {
            Ok(outcome) => writeln!(io::stdout(), "{outcome}")?,
            Err(error) => {
                output::note(error);
                exit = ExitCode::FAILURE;
            }
        }
    }
    Ok(exit)
}

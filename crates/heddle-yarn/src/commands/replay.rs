use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::simulate::{load, report, report_error};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A scenario file
    file: PathBuf,
    #[command(flatten)]
    step: Step,
    /// Print the outcome as one JSON object
    #[arg(long, conflicts_with = "prepare")]
    json: bool,
    /// Add every task container to the JSON, with the times of its start and its preemption
    #[arg(long, requires = "json")]
    tasks: bool,
}

/// A replay registers fake nodes, so unlike other commands it has no default cluster.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Step {
    /// Only write the scenario's conf directory here, so that you can start a ResourceManager on it
    #[arg(long, value_name = "DIR")]
    prepare: Option<PathBuf>,
    /// Run the scenario against the newly started ResourceManager that uses this conf directory
    #[arg(long, value_name = "DIR")]
    conf: Option<PathBuf>,
}

pub fn run(Args { file, step, json, tasks }: Args) -> Result<ExitCode> {
    let scenario = load(&file, tasks);
    if let Some(dir) = step.conf {
        let played = scenario.and_then(|scenario| heddle_sim::replay(&scenario, &dir));
        return Ok(report(&file, played, json)?.into());
    }
    let dir = step.prepare.unwrap_or_default();
    match scenario.and_then(|scenario| heddle_sim::prepare(&scenario, &dir)) {
        Ok(warnings) => output::show_diagnostics(&warnings),
        Err(error) => return Ok(report_error(&file, &error, json)?.into()),
    }
    let dir = dir.display();
    output::note(format_args!("wrote {dir}; start a manager on it, then replay with --conf"));
    Ok(ExitCode::SUCCESS)
}

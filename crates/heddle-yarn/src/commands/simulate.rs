use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use heddle_sim::{Error, Outcome, Scenario, Status};

use crate::output;

const EXPECTATION_FAILED: u8 = 1;
pub const UNUSABLE: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Scenario files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print one JSON object a line, one for each file
    #[arg(long)]
    json: bool,
    /// Add every task container to the JSON, with the times of its start and its preemption
    #[arg(long, requires = "json")]
    tasks: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut worst = 0;
    for file in &args.files {
        let played = load(file, args.tasks).and_then(|scenario| heddle_sim::simulate(&scenario));
        worst = worst.max(report(file, played, args.json)?);
    }
    Ok(worst.into())
}

pub fn load(file: &Path, lists_tasks: bool) -> Result<Scenario, Error> {
    let mut scenario = Scenario::load(file)?;
    scenario.lists_tasks = lists_tasks;
    Ok(scenario)
}

/// Prints what became of one file, and gives its exit code.
pub fn report(file: &Path, played: Result<Outcome, Error>, json: bool) -> io::Result<u8> {
    let outcome = match played {
        Ok(outcome) => outcome,
        Err(error) => return report_error(file, &error, json),
    };
    output::show_diagnostics(&outcome.warnings);
    let mut out = io::stdout().lock();
    if json {
        writeln!(out, "{}", outcome.to_json())?;
    } else {
        for line in outcome.to_string().lines() {
            writeln!(out, "{}", output::printable(line))?;
        }
    }
    Ok(if outcome.status() == Status::Failed { EXPECTATION_FAILED } else { 0 })
}

pub fn report_error(file: &Path, error: &Error, json: bool) -> io::Result<u8> {
    match error {
        Error::Unusable(error) => output::show_diagnostics(&error.diagnostics),
        Error::Play(why) => output::note(format_args!("cannot play {}: {why}", file.display())),
    }
    if json {
        writeln!(io::stdout(), "{}", error.to_json(file))?;
    }
    Ok(UNUSABLE)
}

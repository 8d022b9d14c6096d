//! `heddle convert`: a Fair Scheduler's conf directory as one for the Capacity Scheduler.

mod compare;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use heddle_config::{Config, Environment, Properties};
use heddle_model::Resources;
use heddle_sim::what_if::Report;
use serde::Serialize;

use super::simulate::{UNUSABLE, report_error};
use super::what_if::{self, WorkloadArgs, words};
use crate::output::{self, printable};
use compare::Shares;

/// The cluster on which shares are compared if none is given: 100 nodes of 64 GiB and 32 vcores.
const USUAL_SIZE: (i64, i64) = (6_553_600, 3200);
const MOST_ROWS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The conf directory of a manager that runs the Fair Scheduler
    #[arg(long, value_name = "DIR")]
    conf: PathBuf,
    /// The scheduler to convert to
    #[arg(long, value_parser = ["capacity"], ignore_case = true)]
    to: String,
    /// The conf directory to make. It must not exist
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The cluster's total memory, used to turn minResources into weights
    #[arg(long, value_name = "MIB", requires = "vcores", value_parser = clap::value_parser!(i64).range(1..=Resources::LARGEST_AMOUNT))]
    memory: Option<i64>,
    /// The cluster's total vcores, to go with --memory
    #[arg(long, value_name = "N", requires = "memory", value_parser = clap::value_parser!(i64).range(1..=Resources::LARGEST_AMOUNT))]
    vcores: Option<i64>,
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workload: WorkloadArgs,
}

#[derive(Serialize)]
struct Conversion {
    out: String,
    /// The size of the cluster on which the shares were compared.
    memory: i64,
    vcores: i64,
    queues: Vec<Shares>,
    differences: Vec<String>,
    /// How many pairs of a user and a queue were tried under both.
    submissions_tried: usize,
    comparison: Option<Report>,
}

/// Only the queues are judged, since the rest of the directory stays as it is.
fn load(dir: &Path, env: &Environment) -> Result<Config> {
    let loaded = Properties::read(dir).and_then(|all| Config::for_simulation(&all, env));
    Ok(loaded.into_result()?.0)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let env = Environment::current();
    let found = Properties::read(&args.conf).and_then(|all| Config::for_simulation(&all, &env));
    if found.best_effort().is_some_and(|config| config.manager.scheduler.fair.is_none()) {
        bail!(
            "{} does not select the Fair Scheduler, so there is nothing to convert",
            args.conf.display()
        );
    }
    let Some(dir) = what_if::new_dir(&args.conf, &args.out) else { return Ok(UNUSABLE.into()) };
    let old = load(dir.path(), &env)
        .map_err(|error| load(&args.conf, &env).err().unwrap_or(error))?
        .manager
        .scheduler;
    let fair = old.fair.as_ref().context("the scheduler has been changed meanwhile")?;
    let workload = args.workload.is_given().then(|| args.workload.open(&args.conf)).transpose()?;
    let mut size = args.memory.zip(args.vcores);
    if let Some((work, options)) = workload.as_ref().filter(|_| size.is_none()) {
        match heddle_sim::what_if::summarize(work, &args.conf, options) {
            Ok(summary) => size = Some((summary.memory, summary.vcores)),
            Err(error) => return Ok(report_error(work.path(), &error, false)?.into()),
        }
    }
    let (memory, vcores) = size.unwrap_or(USUAL_SIZE);
    let size = Resources::new(memory, vcores);
    let mut differences =
        heddle_config::fair_to_capacity(&dir, &old, fair, &compare::steady_shares(&old, &size))?;
    let new = load(dir.path(), &env)
        .context("the Capacity Scheduler cannot have these queues")?
        .manager
        .scheduler;
    let queues = compare::shares(&old, &new, &size);
    differences.extend(queues.iter().flat_map(Shares::differences));
    let (submissions_tried, landings) = compare::landings(&old, &new, &size);
    differences.extend(
        landings
            .into_iter()
            .chain(dir.notes.iter().filter(|note| !note.starts_with("yarn.")).cloned()),
    );
    dir.keep()?;

    let compared = workload.as_ref().map(|(work, options)| {
        (work, what_if::compare(work, &[args.conf, args.out.clone()], options))
    });
    let (comparison, failure) = match compared {
        Some((work, Err(error))) => (None, Some(report_error(work.path(), &error, false)?)),
        other => (other.and_then(|(_, report)| report.ok()), None),
    };
    let out = args.out.display().to_string();
    let conversion =
        Conversion { out, memory, vcores, queues, differences, submissions_tried, comparison };
    let text =
        if args.json { serde_json::to_string(&conversion)? + "\n" } else { render(&conversion) };
    io::stdout().write_all(text.as_bytes())?;
    Ok(failure.map_or(ExitCode::SUCCESS, ExitCode::from))
}

fn render(conversion: &Conversion) -> String {
    let Conversion { out, memory, vcores, queues, differences, submissions_tried, comparison } =
        conversion;
    let row = |own: &Shares| {
        let figures = [own.fair_share, own.capacity_share, own.fair_maximum, own.capacity_maximum];
        [own.queue.clone()].into_iter().chain(figures.map(words::percent)).collect()
    };
    let header = ["QUEUE", "STEADY SHARE", "NEW GUARANTEE", "OLD MAXIMUM", "NEW MAXIMUM"];
    let mut lines = vec![
        printable(&format!("Wrote {out}.")),
        String::new(),
        output::table(&header, queues.iter().take(MOST_ROWS).map(row)),
    ];
    lines.extend(
        (queues.len() > MOST_ROWS)
            .then(|| format!("{} more are only in --json.", queues.len() - MOST_ROWS)),
    );
    lines.push(format!(
        "\nThese are percentages of the memory of a cluster of {} and {vcores} vcores (--memory, --vcores).\n\
         {submissions_tried} submissions were tried under both schedulers.\n\nWhat is not the same:",
        words::memory(*memory as f64)
    ));
    lines.extend(differences.iter().map(|line| format!("  - {}", printable(line))));
    lines.push(String::new());
    lines.push(comparison.as_ref().map_or(
        "To compare both schedulers on a workload, name a workload file, or give --history 7d.\n".to_owned(),
        what_if::table::render,
    ));
    lines.join("\n")
}

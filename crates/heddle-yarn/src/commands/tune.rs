//! `heddle tune`: the smallest change of a conf directory that meets stated targets.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use heddle_model::words::count;
use heddle_sim::what_if::tune::{self, MOST_RUNS, Payer, Target, Tuning, Verdict};

use super::simulate::{UNUSABLE, report_error};
use super::what_if::{self, WorkloadArgs, progress_bar, words};
use crate::output::{self, printable};

const MOST_PAYERS: usize = 15;

#[derive(clap::Args)]
pub struct Args {
    /// The conf directory to start from
    #[arg(long, value_name = "DIR")]
    conf: PathBuf,
    /// A goal to meet, such as 'root.adhoc: p95 wait < 5m'. Repeat the flag for more goals
    ///
    /// Write a queue or `user NAME`, a colon, then `mean`, `median`, `max` or a percentile, then
    /// `wait` (until the AM starts), `task wait` (until a requested container is allocated) or
    /// `finish` (until the application ends), then `<` and a time.
    #[arg(long, required = true)]
    target: Vec<Target>,
    /// The conf directory to make. It must not exist
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Print one JSON object instead of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workload: WorkloadArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Some(dir) = what_if::new_dir(&args.conf, &args.out) else { return Ok(UNUSABLE.into()) };
    let (work, options) = args.workload.open(&args.conf)?;
    // Mistakes in the files are named in the user's own, and not in the copy.
    let (draft, bar) = (dir.draft(), progress_bar("tuning", MOST_RUNS as u64));
    let tuned = match heddle_sim::what_if::summarize(&work, &args.conf, &options) {
        Ok(_) => tune::tune(&work, (dir.path(), draft?), &args.target, &options, &|| bar.inc(1)),
        Err(error) => Err(error),
    };
    bar.finish_and_clear();
    let mut tuning = match tuned {
        Ok(tuning) => tuning,
        Err(error) => return Ok(report_error(work.path(), &error, false)?.into()),
    };
    if tuning.is_met {
        tuning.notes.extend(dir.notes.clone());
        dir.apply(&tuning.draft)?;
        dir.keep()?;
    }
    let text = if args.json {
        serde_json::to_string(&tuning)?
    } else {
        render(&tuning, &args.out).join("\n")
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(if tuning.is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn headline(tuning: &Tuning, out: &Path) -> String {
    let (out, nodes) = (out.display(), count(tuning.comparison.workload.nodes, "node"));
    let none = format!(
        "No configuration was found that meets the targets on {nodes}, so nothing was written."
    );
    match (tuning.is_met, tuning.nodes_needed) {
        (true, _) if tuning.changes.is_empty() => {
            format!("The configuration meets the targets as it is. {out} is a copy of it.")
        }
        (true, _) if tuning.targets.iter().any(|own| own.is_met_unseen == Some(false)) => {
            format!(
                "Wrote {out}. It meets the targets on the whole workload, but NOT on its last third, which was kept out of the search as a check."
            )
        }
        (true, _) => format!("Wrote {out}, which meets the targets."),
        (false, Some(needed)) if tuning.nodes_need_changes => {
            format!("{none} {needed} nodes would meet them, with the changes below.")
        }
        (false, Some(needed)) => {
            format!("{none} {needed} nodes would meet them, with no other change.")
        }
        (false, None) => {
            format!("{none} More nodes would not help: the work itself takes longer.")
        }
    }
}

fn targets(all: &[Verdict]) -> String {
    let time = |value: Option<f64>| value.map_or(words::NOTHING.to_owned(), words::time);
    let judged = |value, is_met: Option<bool>| {
        time(value) + is_met.map_or("", |is_met| if is_met { " (met)" } else { " (missed)" })
    };
    let row = |own: &Verdict| {
        let (after, unseen) =
            (judged(own.after_s, Some(own.is_met)), judged(own.unseen_after_s, own.is_met_unseen));
        vec![own.target.clone(), time(own.before_s), after, time(own.unseen_before_s), unseen]
    };
    output::table(
        &["TARGET", "BEFORE", "AFTER", "LAST THIRD BEFORE", "LAST THIRD AFTER"],
        all.iter().map(row),
    )
}

fn payers(all: &[Payer]) -> String {
    let times = |[old, new]: [f64; 2]| format!("{} -> {}", words::time(old), words::time(new));
    let row = |own: &Payer| {
        let preempted = format!("{} -> {}", own.preempted[0], own.preempted[1]);
        vec![
            format!("{} {}", own.kind, own.name),
            times(own.wait_s),
            times(own.finish_s),
            preempted,
        ]
    };
    output::table(
        &["WORSE OFF", "MEAN WAIT TO START", "MEAN TIME TO FINISH", "PREEMPTED"],
        all.iter().take(MOST_PAYERS).map(row),
    )
}

fn render(tuning: &Tuning, out: &Path) -> Vec<String> {
    let item = |line: &String| format!("  - {}", printable(line));
    let mut lines = vec![printable(&headline(tuning, out)), String::new()];
    if !tuning.changes.is_empty() {
        lines.push(
            if tuning.is_met { "Changes:" } else { "The changes that came nearest:" }.to_owned(),
        );
        lines.extend(tuning.changes.iter().map(item).chain([String::new()]));
    }
    lines.extend([targets(&tuning.targets), String::new()]);
    lines.push(if tuning.payers.is_empty() {
        "No queue and no user fares worse.".to_owned()
    } else {
        payers(&tuning.payers)
    });
    lines.extend(
        (tuning.payers.len() > MOST_PAYERS)
            .then(|| format!("{} more are only in --json.", tuning.payers.len() - MOST_PAYERS)),
    );
    lines.extend([
        String::new(),
        printable(&format!(
            "Simulated {} of {}",
            count(tuning.runs, "run"),
            words::workload(&tuning.comparison.workload)
        )),
    ]);
    lines.extend(
        tuning
            .notes
            .iter()
            .chain(tuning.comparison.runs.iter().skip(1).flat_map(|run| &run.notes))
            .map(item),
    );
    lines.push("\nAssumed:".to_owned());
    lines.extend(tuning.comparison.workload.assumptions.iter().map(item));
    lines
}

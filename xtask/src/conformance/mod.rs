//! `cargo xtask conformance`: plays the scenarios three ways and prints one table.

mod case;
mod table;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use heddle_interop::{Layout, Way};

use crate::fetch;
use crate::shell::{self, cargo};
use case::{Case, Cell};

#[derive(clap::Args)]
pub struct Args {
    /// Play only the files whose path under scenarios/ has one of these in it
    filter: Vec<String>,
    /// The ways to play, separated by commas [default: all three]
    #[arg(long, value_delimiter = ',')]
    ways: Vec<WayName>,
    /// How many to play at once. Each stock manager takes about 400 MiB
    #[arg(long, short, default_value = "6")]
    jobs: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum WayName {
    Simulated,
    Heddle,
    Stock,
}

const WAYS: [(WayName, Way, &str); 3] = [
    (WayName::Simulated, Way::Simulated, "simulated"),
    (WayName::Heddle, Way::Heddle, "heddle"),
    (WayName::Stock, Way::Stock, "stock"),
];

pub fn run(args: Args) -> Result<()> {
    let mut cases = case::all(&shell::checkout().join("scenarios"))?;
    cases
        .retain(|case| args.filter.is_empty() || args.filter.iter().any(|f| case.name.contains(f)));
    ensure!(!cases.is_empty(), "no scenario's path has {:?} in it", args.filter.join(" or "));
    let chosen = WAYS.iter().filter(|(name, ..)| args.ways.is_empty() || args.ways.contains(name));
    let ways: Vec<(Way, &str)> = chosen.map(|(_, way, name)| (*way, *name)).collect();
    if ways.iter().any(|(way, _)| *way == Way::Stock) {
        fetch::run()?;
    }
    shell::run(&mut cargo("build --quiet -p heddle-yarn"))?;

    let logs = Layout::of_this_build()?.root.with_file_name("conformance");
    let cells = play_all(&cases, &ways, args.jobs.get(), &logs);
    print!("{}", table::render(&cases, &ways, &cells));
    println!("\nLogs and outcomes are in {}.", logs.display());
    let faults = cells.values().filter(|cell| cell.is_fault()).count();
    ensure!(faults == 0, "{faults} of {} results are not as they should be", cells.len());
    Ok(())
}

fn play_all(
    cases: &[Case],
    ways: &[(Way, &str)],
    jobs: usize,
    logs: &Path,
) -> BTreeMap<(usize, Way), Cell> {
    let runs = (0..cases.len()).flat_map(|index| ways.iter().map(move |way| (index, *way)));
    let queue = Mutex::new(runs);
    let next = || queue.lock().ok()?.next();
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..jobs.min(cases.len() * ways.len()) {
            scope.spawn(|| {
                while let Some((index, (way, way_name))) = next() {
                    let case = &cases[index];
                    let scratch = logs.join(way_name).join(case.name.trim_end_matches(".toml"));
                    let cell = case.judge(way, || {
                        if scratch.exists() {
                            fs::remove_dir_all(&scratch).context("cannot remove the old logs")?;
                        }
                        way.play(&case.file, &scratch)
                    });
                    eprintln!("{} ({way_name}): {cell}", case.name);
                    let _ = sender.send(((index, way), cell));
                }
            });
        }
    });
    results.try_iter().collect()
}

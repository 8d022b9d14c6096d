//! `cargo xtask conformance`: plays the scenarios three ways and prints one table.

mod case;
mod random;
mod table;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use heddle_interop::Way;

use crate::{playing, shell};

#[derive(clap::Args)]
pub struct Args {
    /// Play only the files whose path under scenarios/ has one of these in it
    #[arg(conflicts_with = "random")]
    filter: Vec<String>,
    /// The ways to play, separated by commas [default: all three]
    #[arg(long, value_delimiter = ',', conflicts_with = "random")]
    ways: Vec<WayName>,
    #[command(flatten)]
    random: random::Args,
    /// How many to play at once. Each stock manager takes about 400 MiB
    #[arg(long, short, default_value = "6")]
    jobs: NonZeroUsize,
    /// Play on the `heddle` that was built last, and fetch nothing
    #[arg(long, conflicts_with = "random")]
    as_built: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum WayName {
    Simulated,
    Heddle,
    Stock,
}

const WAYS: [(WayName, Way); 3] = [
    (WayName::Simulated, Way::Simulated),
    (WayName::Heddle, Way::Heddle),
    (WayName::Stock, Way::Stock),
];

pub fn run(args: Args) -> Result<()> {
    if !args.random.random.is_empty() {
        return random::run(&args.random, args.jobs);
    }
    let mut cases = case::all(&shell::checkout().join("scenarios"))?;
    cases
        .retain(|case| args.filter.is_empty() || args.filter.iter().any(|f| case.name.contains(f)));
    ensure!(!cases.is_empty(), "no scenario's path has {:?} in it", args.filter.join(" or "));
    let chosen = WAYS.iter().filter(|(name, _)| args.ways.is_empty() || args.ways.contains(name));
    let ways: Vec<Way> = chosen.map(|(_, way)| *way).collect();
    let logs = if args.as_built {
        playing::folder("conformance")?
    } else {
        playing::prepare("conformance", ways.contains(&Way::Stock))?
    };

    let runs = (0..cases.len()).flat_map(|index| ways.iter().map(move |way| (index, *way)));
    let cells = playing::several_at_once(runs.collect(), args.jobs, |(index, way)| {
        let case = &cases[index];
        let scratch = logs.join(way.name()).join(case.name.trim_end_matches(".toml"));
        let cell = case.judge(way, way.play(&case.file, &scratch));
        eprintln!("{} ({}): {cell}", case.name, way.name());
        ((index, way), cell)
    });
    let cells = BTreeMap::from_iter(cells);
    print!("{}", table::render(&cases, &ways, &cells));
    println!("\nLogs and outcomes are in {}.", logs.display());
    let faults = cells.values().filter(|cell| cell.is_fault()).count();
    ensure!(faults == 0, "{faults} of {} results are not as they should be", cells.len());
    Ok(())
}

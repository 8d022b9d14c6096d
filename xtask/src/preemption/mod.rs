//! `cargo xtask preemption`: the same fragmented workloads on Heddle and on stock Hadoop.

mod figures;
mod workloads;

use std::fs;
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use heddle_interop::Way;

use crate::playing;
use figures::Figures;
use workloads::{SETUPS, WORKLOADS};

#[derive(clap::Args)]
pub struct Args {
    /// How many to play at once. Each takes six minutes
    #[arg(long, short, default_value = "18")]
    jobs: NonZeroUsize,
}

pub fn run(args: Args) -> Result<()> {
    let dir = playing::prepare("preemption", true)?;
    let mut runs = Vec::new();
    for (setup, workload) in SETUPS.iter().flat_map(|s| WORKLOADS.iter().map(move |w| (s, w))) {
        let file = dir.join(format!("{}-{}.toml", setup.name(), workload.name).replace(' ', "-"));
        fs::write(&file, workload.scenario(*setup))?;
        runs.extend([Way::Stock, Way::Heddle].map(|way| (setup, workload, way, file.clone())));
    }
    let rows = playing::several_at_once(runs, args.jobs, |(setup, workload, way, file)| {
        let played = way.play(&file, &file.with_extension(way.name()))?;
        ensure!(played.failures.is_empty(), "{file:?} on {}: {:?}", way.name(), played.failures);
        let figures = Figures::of(&played.outcome["tasks"], workload)?;
        Ok(format!("| {} | {} | {} | {figures} |", setup.name(), workload.name, way.name()))
    });
    println!("| Scheduler | Workload | Manager | {} |", Figures::HEADER);
    println!("{}|", "| --- ".repeat(7));
    rows.into_iter().try_for_each(|row: Result<String>| row.map(|row| println!("{row}")))
}

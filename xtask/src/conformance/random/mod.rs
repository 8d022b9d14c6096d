//! Random scenarios that settle, with Heddle's end state compared with stock's.

mod capacity;
mod draft;
mod fair;

use std::fmt;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use heddle_interop::{Played, Way};

use crate::playing;
use draft::{Draft, Nodes};

/// How often stock is played before it is taken to disagree.
const MOST_RUNS: usize = 2;

#[derive(clap::Args)]
#[group(id = "draws")]
pub struct Args {
    /// Draw random scenarios of these schedulers, and compare Heddle's end state with stock's
    #[arg(long, value_delimiter = ',', value_name = "SCHEDULERS")]
    pub random: Vec<Policy>,
    /// How many to draw of each scheduler
    #[arg(long, default_value = "50", requires = "random")]
    count: u64,
    /// The seed of the first
    #[arg(long, default_value = "1", requires = "random")]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Policy {
    Capacity,
    Fair,
}

/// The containers of each queue, in the order of [`Draft::subjects`].
type EndState = Vec<i64>;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Equal,
    WithinOne,
    /// Stock's own runs are more than a container apart.
    StockVaries,
    /// They agree once each partition is one node. So all that differs is where a large request
    /// waits, which is deliberate: see the scenarios `holds-packing.toml`.
    Packing,
    Disagrees,
}

const VERDICTS: [Verdict; 5] = [
    Verdict::Equal,
    Verdict::WithinOne,
    Verdict::StockVaries,
    Verdict::Packing,
    Verdict::Disagrees,
];

pub fn run(args: &Args, jobs: NonZeroUsize) -> Result<()> {
    let dir = playing::prepare("conformance/random", true)?;
    let seeds = args.seed..args.seed + args.count;
    let draws = args.random.iter().flat_map(|policy| seeds.clone().map(move |s| (*policy, s)));
    let verdicts = playing::several_at_once(draws.collect(), jobs, |(policy, seed)| {
        let (name, draw): (_, fn(u64, Nodes) -> Draft) = match policy {
            Policy::Capacity => (format!("capacity-{seed}"), capacity::draw),
            Policy::Fair => (format!("fair-{seed}"), fair::draw),
        };
        let verdict = compare(&draw(seed, Nodes::Several), &dir, &name).and_then(|verdict| {
            if verdict != Verdict::Disagrees {
                return Ok(verdict);
            }
            let control = compare(&draw(seed, Nodes::One), &dir, &format!("{name}-one-node"))?;
            Ok(if control <= Verdict::WithinOne { Verdict::Packing } else { verdict })
        });
        if let Err(error) = &verdict {
            println!("{name}: ERROR: {error:#}");
        }
        verdict.ok()
    });
    println!();
    for verdict in VERDICTS {
        let count = verdicts.iter().flatten().filter(|found| **found == verdict).count();
        println!("{count:4} {verdict}");
    }
    println!("\nThe scenarios, logs and outcomes are in {}.", dir.display());
    let is_fault = |verdict: &&Option<Verdict>| matches!(verdict, None | Some(Verdict::Disagrees));
    let faults = verdicts.iter().filter(is_fault).count();
    ensure!(faults == 0, "{faults} of {} disagree or could not be played", verdicts.len());
    Ok(())
}

/// Leaves a scenario file that expects what Heddle did.
fn compare(draft: &Draft, dir: &Path, name: &str) -> Result<Verdict> {
    let file = dir.join(format!("{name}.toml"));
    let play = |way: Way, run: &str| way.play(&file, &dir.join(name).join(run));
    let queues = draft.subjects.len();

    // The first second at which the simulation stands as it will for good.
    fs::write(&file, draft.observed_every_second())?;
    let history = containers(&play(Way::Simulated, "history")?);
    let states: Vec<&[i64]> = history.chunks(queues).collect();
    let changes = states.windows(2).rposition(|pair| pair[0] != pair[1]);
    let settled = changes.map_or(0, |last| last + 1);
    ensure!(settled + 1 < states.len(), "it does not settle");
    let ours = states[settled].to_vec();
    fs::write(&file, draft.expecting(&ours, settled))?;

    let mut theirs: Vec<EndState> = Vec::new();
    while theirs.len() < MOST_RUNS && judge(&ours, &theirs) == Verdict::Disagrees {
        theirs.push(containers(&play(Way::Stock, &format!("stock-{}", theirs.len() + 1))?));
    }
    let verdict = judge(&ours, &theirs);
    let mut text = format!("{name}: {verdict}");
    if verdict > Verdict::WithinOne {
        for (index, subject) in draft.subjects.iter().enumerate() {
            let runs: Vec<i64> = theirs.iter().map(|run| run[index]).collect();
            text += &format!("\n  {subject}: Heddle {}, stock {runs:?}", ours[index]);
        }
    }
    println!("{text}");
    Ok(verdict)
}

fn containers(played: &Played) -> EndState {
    let expectations = played.outcome["expectations"].as_array().into_iter().flatten();
    expectations.map(|entry| entry["observed"]["containers"].as_i64().unwrap_or(0)).collect()
}

fn judge(ours: &EndState, theirs: &[EndState]) -> Verdict {
    let apart = |a: &EndState, b: &EndState| a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max();
    if theirs.iter().any(|a| theirs.iter().any(|b| apart(a, b) > Some(1))) {
        return Verdict::StockVaries;
    }
    match theirs.iter().filter_map(|run| apart(ours, run)).min() {
        Some(0) => Verdict::Equal,
        Some(1) => Verdict::WithinOne,
        _ => Verdict::Disagrees,
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Verdict::Equal => "equal",
            Verdict::WithinOne => "within one container a queue",
            Verdict::StockVaries => "stock disagrees with itself",
            Verdict::Packing => "differ only in packing",
            Verdict::Disagrees => "disagree",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stocks_own_spread_excuses_more_than_one_container() {
        let ours = vec![10, 5];
        assert_eq!(judge(&ours, &[vec![10, 5]]), Verdict::Equal);
        assert_eq!(judge(&ours, &[vec![11, 4]]), Verdict::WithinOne);
        assert_eq!(judge(&ours, &[vec![12, 3], vec![13, 3]]), Verdict::Disagrees);
        assert_eq!(judge(&ours, &[vec![12, 3], vec![14, 1]]), Verdict::StockVaries);
    }
}

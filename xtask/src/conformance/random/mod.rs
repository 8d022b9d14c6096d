//! Random scenarios that settle, with Heddle's end state compared with stock's.

mod capacity;
mod causes;
mod dice;
mod draft;
mod fair;
mod plan;
mod runs;
mod standing;
mod variants;
mod victims;
mod workload;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use heddle_interop::StockWithoutWeb;

use crate::playing;
use causes::Verdict;
use draft::Draft;
use runs::Runs;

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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Policy {
    Capacity,
    Fair,
}

impl Policy {
    fn name(self) -> &'static str {
        match self {
            Policy::Capacity => "capacity",
            Policy::Fair => "fair",
        }
    }

    fn draw(self, seed: u64) -> Draft {
        match self {
            Policy::Capacity => capacity::draw(seed),
            Policy::Fair => fair::draw(seed),
        }
    }
}

pub fn run(args: &Args, jobs: NonZeroUsize) -> Result<()> {
    let dir = playing::prepare("conformance/random", true)?;
    let stock = StockWithoutWeb::compile(&dir)?;
    let seeds = args.seed..args.seed + args.count;
    let draws = seeds.flat_map(|seed| args.random.iter().map(move |policy| (*policy, seed)));
    let verdicts = playing::several_at_once(draws.collect(), jobs, |(policy, seed)| {
        let name = format!("{}-{seed}", policy.name());
        let runs = Runs::new(dir.join(&name), &stock);
        let verdict = runs.and_then(|runs| judge_aloud(&name, &policy.draw(seed), &runs));
        (policy, verdict.inspect_err(|error| println!("{name}: ERROR: {error:#}")).ok())
    });

    let row = |cell: &dyn Fn(Policy) -> String| -> String {
        args.random.iter().map(|policy| format!("{:>10}", cell(*policy))).collect()
    };
    println!("\n{}", row(&|policy| policy.name().to_owned()));
    for verdict in Verdict::ALL {
        let count = |policy| verdicts.iter().filter(|v| **v == (policy, Some(verdict))).count();
        println!("{}  {verdict}", row(&|policy| count(policy).to_string()));
    }
    println!("\nThe scenarios, logs and outcomes are in {}.", dir.display());
    let faults = verdicts.iter().filter(|(_, v)| matches!(v, None | Some(Verdict::Disagrees)));
    let faults = faults.count();
    ensure!(faults == 0, "{faults} of {} disagree or could not be played", verdicts.len());
    Ok(())
}

fn judge_aloud(name: &str, draft: &Draft, runs: &Runs) -> Result<Verdict> {
    let verdict = causes::judge(draft, runs)?;
    let mut text = format!("{name}: {verdict} ({})", draft.title);
    if verdict == Verdict::Disagrees {
        let ours = runs.simulated(draft, "heddle")?;
        text += &ours.differences(&runs.on_stock(draft, "stock")?, draft);
    }
    println!("{text}");
    Ok(verdict)
}

//! `cargo xtask prediction`: how near `heddle what-if` comes to a run of stock Hadoop.

mod workload;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use heddle_interop::{Layout, Way, output_of};
use serde_json::Value;

use crate::playing;

#[derive(clap::Args)]
pub struct Args {
    /// Which random workload to play. Each scheduler takes about six minutes
    #[arg(long, default_value = "1")]
    seed: u64,
}

const HEADER: &str =
    "| Scheduler | Source | Wait to start, s | Error | Time to finish, s | Error | Memory in use |";

pub fn run(Args { seed }: Args) -> Result<()> {
    let dir = playing::prepare("prediction", true)?;
    println!("{HEADER}\n{}|", "| --- ".repeat(7));
    for (policy, is_fair) in [("Capacity", false), ("Fair", true)] {
        let scratch = dir.join(format!("{policy}-{seed}"));
        let (file, capture) = (scratch.with_extension("toml"), scratch.join("capture"));
        fs::write(&file, workload::scenario(is_fair, seed))?;
        Way::Stock.play_then(&file, &scratch, |ports| {
            let mut heddle = Layout::of_this_build()?.heddle()?;
            let url = ports.web.address().to_string();
            output_of(heddle.args(["capture", &url, "--out"]).arg(&capture)).map(drop)
        })?;
        let (captured, exact) = (what_if(&capture, &scratch)?, what_if(&file, &scratch)?);
        let real = &captured["recorded"];
        for (source, run) in [
            ("stock", real),
            ("its capture", &captured["runs"][0]),
            ("the scenario", &exact["runs"][0]),
        ] {
            let used = run["cluster"]["memory_utilisation"].as_f64().context("no utilisation")?;
            let (waits, times) =
                (cells(run, real, "start_wait_s")?, cells(run, real, "time_to_finish_s")?);
            println!("| {policy} | {source} | {waits} | {times} | {:.1}% |", used * 100.0);
        }
    }
    Ok(())
}

/// Runs `what-if` under the conf directory that stock ran on.
fn what_if(workload: &Path, scratch: &Path) -> Result<Value> {
    let mut heddle = Layout::of_this_build()?.heddle()?;
    heddle.args(["what-if", "--json", "--apps", "--conf"]).arg(scratch.join("conf")).arg(workload);
    Ok(serde_json::from_str(&output_of(&mut heddle)?)?)
}

/// The median, mean and 95th percentile of a time, then its mean distance from each real one.
fn cells(run: &Value, real: &Value, key: &str) -> Result<String> {
    let by_name = |run: &Value| {
        let apps = run["apps"].as_array().into_iter().flatten();
        let times = apps.map(|app| Some((app["name"].to_string(), app[key].as_f64()?)));
        times
            .collect::<Option<BTreeMap<_, _>>>()
            .with_context(|| format!("an application has no {key}"))
    };
    let (own, real) = (by_name(run)?, by_name(real)?);
    let errors = own.iter().map(|(name, time)| Some((time - real.get(name)?).abs()));
    let error = errors.sum::<Option<f64>>().context("stock did not run every application")?;
    let [median, mean, tail] =
        ["median", "mean", "p95"].map(|at| run["cluster"][key][at].as_f64().unwrap_or(f64::NAN));
    Ok(format!("{median:.1} / {mean:.1} / {tail:.1} | {:.1}", error / own.len() as f64))
}

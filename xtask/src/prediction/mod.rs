//! `cargo xtask prediction`: how near `heddle what-if` comes to real runs, and `heddle usage` to stock's bill.

mod workload;

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use heddle_interop::{Layout, ManagerPorts, Way, output_of};
use serde_json::Value;

use crate::playing;

#[derive(clap::Args)]
pub struct Args {
    /// Which random workload to play. All runs together take about ten minutes
    #[arg(long, default_value = "1")]
    seed: u64,
}

const HEADER: &str = "| Scheduler | Run | Source | Wait to start, s | Error | Time to finish, s | Error | Memory in use |";

/// A run in real time. Its folder gets a `capture`, and from Heddle `demand.json` and `usage.json`,
/// and from stock a `followed` capture.
fn play(way: Way, scratch: &Path, scenario: &str) -> Result<()> {
    let (file, layout) = (scratch.with_extension("toml"), Layout::of_this_build()?);
    fs::write(&file, scenario)?;
    let capture = |ports: &ManagerPorts, name: &str| -> Result<_> {
        let mut heddle = layout.heddle()?;
        heddle.args(["capture", &ports.web.address().to_string(), "--out"]).arg(scratch.join(name));
        Ok(heddle)
    };
    let played = way.play_within(&file, scratch, |ports, replay| {
        let mut follower = capture(ports, "followed")?
            .arg("--follow")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let played = replay();
        // Its next sample sees the last application end.
        std::thread::sleep(std::time::Duration::from_secs(3));
        output_of(std::process::Command::new("kill").arg(follower.id().to_string()))?;
        follower.wait()?;
        output_of(&mut capture(ports, "capture")?)?;
        for (route, name) in [("history/demand", "demand.json"), ("usage", "usage.json")]
            .iter()
            .filter(|_| way == Way::Heddle)
        {
            let url = format!("http://{}/ws/v1/cluster/{route}?since=1d", ports.web.address());
            output_of(
                std::process::Command::new("curl")
                    .args(["--silent", "--fail", &url, "--output"])
                    .arg(scratch.join(name)),
            )?;
        }
        played
    });
    played.map(drop)
}

pub fn run(Args { seed }: Args) -> Result<()> {
    let dir = playing::prepare("prediction", true)?;
    let folder = |way: Way, name: &str| dir.join(format!("{way:?}-{name}-{seed}"));
    let mut scenarios = vec![("steady".to_owned(), workload::steady())];
    for (policy, is_fair) in [("Capacity", false), ("Fair", true)] {
        scenarios.push((policy.to_owned(), workload::scenario(is_fair, false, seed)));
        scenarios.push((format!("{policy}-proposal"), workload::scenario(is_fair, true, seed)));
    }
    let runs = Vec::from_iter(
        scenarios.iter().flat_map(|own| [Way::Stock, Way::Heddle].map(|way| (way, own))),
    );
    let all = NonZeroUsize::new(runs.len()).context("there is no run")?;
    let outcomes = playing::several_at_once(runs, all, |(way, (name, text))| {
        play(way, &folder(way, name), text)
    });
    outcomes.into_iter().collect::<Result<()>>()?;

    println!("{HEADER}\n{}|", "| --- ".repeat(8));
    for policy in ["Capacity", "Fair"] {
        let [stock, own] = [Way::Stock, Way::Heddle]
            .map(|way| [policy, &format!("{policy}-proposal")].map(|name| folder(way, name)));
        let of_stock = [
            ("its capture", stock[0].join("capture")),
            ("the scenario", stock[0].with_extension("toml")),
        ];
        print_rows(policy, "stock", &stock[0], &of_stock)?;
        let from_first = [
            ("the first's capture", stock[0].join("capture")),
            ("`--follow` of the first", stock[0].join("followed")),
        ];
        print_rows(policy, "stock, second configuration", &stock[1], &from_first)?;
        print_rows(
            policy,
            "Heddle, second configuration",
            &own[1],
            &[("the first's history", own[0].join("demand.json"))],
        )?;
    }
    println!(
        "\n| Workload | Stock's memorySeconds | `heddle usage` | Difference |\n| --- | --- | --- | --- |"
    );
    for (name, _) in &scenarios {
        let sum = |file: PathBuf, list: &str, key: &str| -> Result<f64> {
            let all: Value = serde_json::from_slice(&fs::read(file)?)?;
            Ok(all
                .pointer(list)
                .and_then(Value::as_array)
                .context("no list")?
                .iter()
                .filter_map(|row| row[key].as_f64())
                .sum())
        };
        let stock =
            sum(folder(Way::Stock, name).join("capture/apps.json"), "/apps/app", "memorySeconds")?;
        let own = sum(folder(Way::Heddle, name).join("usage.json"), "", "memory_mib_s")?;
        println!("| {name} | {stock} | {own} | {:+.2}% |", (own / stock - 1.0) * 100.0);
    }
    Ok(())
}

/// The real run in `scratch`, and then each source's prediction of it.
fn print_rows(policy: &str, name: &str, scratch: &Path, sources: &[(&str, PathBuf)]) -> Result<()> {
    let real = what_if(&scratch.join("capture"), scratch)?["recorded"].take();
    let mut runs = vec![("the real run", real.clone())];
    for (source, workload) in sources {
        runs.push((source, what_if(workload, scratch)?["runs"][0].take()));
    }
    for (source, run) in runs {
        let used = run["cluster"]["memory_utilisation"].as_f64().context("no utilisation")?;
        let (waits, times) =
            (cells(&run, &real, "start_wait_s")?, cells(&run, &real, "time_to_finish_s")?);
        println!("| {policy} | {name} | {source} | {waits} | {times} | {:.1}% |", used * 100.0);
    }
    Ok(())
}

/// Runs `what-if` under the conf directory of the run in `scratch`.
fn what_if(workload: &Path, scratch: &Path) -> Result<Value> {
    let mut heddle = Layout::of_this_build()?.heddle()?;
    heddle.args(["what-if", "--json", "--apps", "--conf"]).arg(scratch.join("conf")).arg(workload);
    Ok(serde_json::from_str(&output_of(&mut heddle)?)?)
}

/// The median, mean and 95th percentile of a time, then its mean distance from each real one.
fn cells(run: &Value, real: &Value, key: &str) -> Result<String> {
    // Stock now and then reports no time of launch.
    let by_name = |run: &Value| {
        let apps = run["apps"].as_array().into_iter().flatten();
        BTreeMap::from_iter(
            apps.filter_map(|app| Some((app["name"].to_string(), app[key].as_f64()?))),
        )
    };
    let (own, real) = (by_name(run), by_name(real));
    let errors =
        Vec::from_iter(own.iter().filter_map(|(name, time)| Some((time - real.get(name)?).abs())));
    ensure!(errors.len() * 10 > real.len() * 9, "too few applications have a {key}");
    let [median, mean, tail] =
        ["median", "mean", "p95"].map(|at| run["cluster"][key][at].as_f64().unwrap_or(f64::NAN));
    Ok(format!(
        "{median:.1} / {mean:.1} / {tail:.1} | {:.1}",
        errors.iter().sum::<f64>() / errors.len() as f64
    ))
}

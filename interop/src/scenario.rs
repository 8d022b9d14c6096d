//! Plays a scenario file with the `heddle` command: simulated, or over the wire on a new manager.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    HeddleServer, Layout, ManagerPorts, StockManager, StockOptions, Tools, output_of, write_site,
};

const OUTCOME: &str = "outcome.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Simulated,
    Heddle,
    Stock,
}

/// A scenario that was played to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Played {
    /// Each expectation or event that did not hold, with its line.
    pub failures: Vec<String>,
    /// Expectations with a check that could not be made, and none that failed.
    pub skips: usize,
    pub worst_lag_ms: u64,
    /// All that the command printed, the list of tasks included.
    pub outcome: Value,
}

impl Way {
    pub fn name(self) -> &'static str {
        match self {
            Way::Simulated => "simulated",
            Way::Heddle => "heddle",
            Way::Stock => "stock",
        }
    }

    /// `scratch` is emptied, and takes the conf directory, the logs and `outcome.json`.
    pub fn play(self, file: &Path, scratch: &Path) -> Result<Played> {
        self.play_then(file, scratch, |_| Ok(()))
    }

    /// As [`Way::play`], with a call of `afterwards` while a manager on the wire still runs.
    pub fn play_then(
        self,
        file: &Path,
        scratch: &Path,
        afterwards: impl Fn(&ManagerPorts) -> Result<()>,
    ) -> Result<Played> {
        self.play_within(file, scratch, |ports, replay| {
            let played = replay()?;
            afterwards(ports).map(|()| played)
        })
    }

    /// As [`Way::play`], but on the wire it is `around` that calls the replay, once the manager runs.
    pub fn play_within(
        self,
        file: &Path,
        scratch: &Path,
        around: impl Fn(&ManagerPorts, &dyn Fn() -> Result<Played>) -> Result<Played>,
    ) -> Result<Played> {
        clear(scratch)?;
        if self == Way::Simulated {
            return outcome(&mut heddle("simulate", file)?, scratch);
        }
        let (conf, ports) = prepare(file, scratch)?;
        let replay = || around(&ports, &|| replay(file, &conf, scratch));
        if self == Way::Heddle {
            let data = scratch.join("data");
            let args = ["--conf".as_ref(), conf.as_os_str(), "--data".as_ref(), data.as_os_str()];
            let _manager = HeddleServer::start(args, &scratch.join("server.log"))?;
            return replay();
        }
        let _manager = in_turn(|| StockManager::start(&conf, &StockOptions::new(&ports, scratch)))?;
        replay()
    }
}

/// Plays scenarios that need no REST on stock Hadoop, which starts sooner than by [`Way::Stock`].
pub struct StockWithoutWeb {
    jar: PathBuf,
}

impl StockWithoutWeb {
    pub fn compile(dir: &Path) -> Result<StockWithoutWeb> {
        Ok(StockWithoutWeb { jar: Tools::find()?.jar("ServeWithoutWeb", dir)? })
    }

    pub fn play(&self, file: &Path, scratch: &Path) -> Result<Played> {
        clear(scratch)?;
        let (conf, ports) = prepare(file, scratch)?;
        let options = StockOptions::new(&ports, scratch);
        let _manager = in_turn(|| StockManager::start_without_web(&conf, &options, &self.jar))?;
        replay(file, &conf, scratch)
    }
}

fn clear(scratch: &Path) -> Result<()> {
    if scratch.exists() {
        fs::remove_dir_all(scratch).with_context(|| format!("cannot clear {scratch:?}"))?;
    }
    fs::create_dir_all(scratch).with_context(|| format!("cannot create {scratch:?}"))
}

fn heddle(verb: &str, file: &Path) -> Result<Command> {
    let mut command = Layout::of_this_build()?.heddle()?;
    command.arg(verb).arg(file);
    Ok(command)
}

fn prepare(file: &Path, scratch: &Path) -> Result<(PathBuf, ManagerPorts)> {
    let (conf, ports) = (scratch.join("conf"), ManagerPorts::reserve()?);
    fs::create_dir(&conf).with_context(|| format!("cannot create {conf:?}"))?;
    write_site(&conf.join("yarn-site.xml"), &ports.properties())?;
    output_of(heddle("replay", file)?.arg("--prepare").arg(&conf))?;
    Ok((conf, ports))
}

/// JVMs that start together take the processors from scenarios that are being played.
fn in_turn(start: impl FnOnce() -> Result<StockManager>) -> Result<StockManager> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _turn = STARTING.lock();
    start()
}

fn replay(file: &Path, conf: &Path, scratch: &Path) -> Result<Played> {
    outcome(heddle("replay", file)?.arg("--conf").arg(conf), scratch)
}

fn outcome(command: &mut Command, scratch: &Path) -> Result<Played> {
    let output = command
        .args(["--json", "--tasks"])
        .stdin(Stdio::null())
        .output()
        .context("cannot run heddle")?;
    fs::write(scratch.join(OUTCOME), &output.stdout)?;
    fs::write(scratch.join("player.log"), &output.stderr)?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Played::read(scratch)
}

impl Played {
    /// Reads what an earlier play left in `scratch`.
    pub fn read(scratch: &Path) -> Result<Played> {
        let outcome: Value = serde_json::from_slice(&fs::read(scratch.join(OUTCOME))?)
            .context("heddle gave no JSON")?;
        let entries = |list: &str| outcome[list].as_array().into_iter().flatten();
        let failure = |entry: &Value| {
            let why = entry["why"].as_array().into_iter().flatten().chain([&entry["what"]]);
            let why: Vec<&str> = why.filter_map(Value::as_str).collect();
            format!("line {}: {}", entry["line"], why.join("; "))
        };
        let all = entries("events").chain(entries("expectations"));
        Ok(Played {
            failures: all.filter(|entry| entry["passed"] == false).map(failure).collect(),
            skips: entries("expectations").filter(|entry| entry["passed"].is_null()).count(),
            worst_lag_ms: outcome["worst_lag_ms"].as_u64().unwrap_or_default(),
            outcome,
        })
    }
}

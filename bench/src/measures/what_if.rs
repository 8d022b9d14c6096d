//! How much faster than real time a day of a large cluster is simulated.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use heddle_interop::{Layout, output_of};
use serde_json::Value;

use super::Trial;
use crate::figures::Better::Neither;
use crate::figures::Figures;

const TRACE: &str = "traces/FB-2010_samples_24_times_1hr_0.tsv";
const NODES_A_TENTH: usize = 300;
/// Small enough that the day's peak leaves a backlog.
const NODE_GIB: usize = 8;

pub fn take(trial: &Trial, figures: &mut Figures) -> Result<()> {
    let samples = env::var_os("HEDDLE_SAMPLES")
        .with_context(|| format!("set HEDDLE_SAMPLES to a folder that has {TRACE}"))?;
    let mut conf = trial.conf();
    conf.shape.divisions = 1;
    let site = trial.site(conf)?;
    let mut command = Layout::of_this_build()?.heddle()?;
    command.arg("what-if").arg(PathBuf::from(samples).join(TRACE));
    command.arg("--json").arg("--conf").arg(site.conf_dir());
    let sizes = [
        ("--nodes", NODES_A_TENTH * trial.tenths),
        ("--node-memory", NODE_GIB * 1024),
        ("--node-vcores", NODE_GIB),
    ];
    command.args(sizes.map(|(flag, value)| format!("{flag}={value}")));
    for _ in 0..trial.pace.rounds {
        let started = Instant::now();
        let output = output_of(&mut command)?;
        let seconds = started.elapsed().as_secs_f64();
        let report: Value = serde_json::from_str(&output)?;
        let read = |pointer| {
            let number = report.pointer(pointer).and_then(Value::as_f64);
            number.with_context(|| format!("the report lacks {pointer}"))
        };
        figures.add("seconds", Neither, seconds);
        if let Some(earlier) = &trial.pace.earlier {
            let started = Instant::now();
            output_of(Command::new(earlier).args(command.get_args()))?;
            let earlier = started.elapsed().as_secs_f64();
            figures.add("seconds of the earlier build", Neither, earlier);
            figures.add("times as fast as the earlier build", Neither, earlier / seconds);
        }
        figures.add("tasks", Neither, read("/workload/tasks")?);
        figures.add("longest wait of a task, s", Neither, read("/runs/0/cluster/task_wait_s/max")?);
        let unfinished = read("/workload/applications")? - read("/runs/0/cluster/finished")?;
        ensure!(unfinished == 0.0, "{unfinished} applications did not finish");
        figures.add("times real time", Neither, read("/runs/0/duration_s")? / seconds);
    }
    Ok(())
}

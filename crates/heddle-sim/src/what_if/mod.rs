//! One workload, played on the real manager under each of several configurations.

mod follower;
mod import;
mod recorded;
mod report;
mod run;
mod setup;
mod tally;
mod timeline;
pub mod tune;
mod workload;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{panic, thread};

use heddle_config::{Diagnostic, Properties};
use heddle_history::demand::Demand;

pub use follower::Follower;
pub use import::add_nodes_of_capture;
pub use report::{AppFigures, Figures, Report, Run, Spread, WorkloadSummary};
pub(crate) use run::record;
pub use timeline::{Series, Timeline};

use crate::Error;
use setup::Setup;
use workload::Workload;

/// The file of a capture that has followed a manager.
pub const DEMAND_FILE: &str = "demand.json";

/// Where a workload comes from.
pub enum Work {
    File(PathBuf),
    Demand(Demand),
}

impl Work {
    /// What messages call it.
    pub fn path(&self) -> &Path {
        match self {
            Work::File(path) => path,
            Work::Demand(_) => Path::new("the history"),
        }
    }
}

/// What the user says in place of an importer's assumptions.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub nodes: Option<Nodes>,
    /// MiB.
    pub node_memory: Option<u32>,
    pub node_vcores: Option<u32>,
    pub am_memory: Option<u32>,
    pub task_time: Option<Duration>,
    /// How many times its mean size a captured application would take.
    pub demand: Option<f64>,
    pub queues: Vec<String>,
    pub users: Option<u32>,
    /// A file of what `hdfs groups` prints.
    pub groups: Option<PathBuf>,
    /// The date at time zero, by which schedules go.
    pub start: Option<String>,
    /// When to stop, whatever is left.
    pub until: Option<Duration>,
    /// Whether the report is to have each application.
    pub lists_apps: bool,
    /// When to give up, by the real clock.
    pub deadline: Option<Instant>,
}

#[derive(Clone, Debug)]
pub enum Nodes {
    Count(u32),
    /// A saved `/ws/v1/cluster/nodes` reply, or SLS's topology file.
    Reply(PathBuf),
}

/// Plays all `confs` at once. `progress` is told the index of one, and how far it is from 0 to 1.
///
/// Importers take the first for the configuration that the cluster has now.
pub fn compare(
    work: &Work,
    confs: &[PathBuf],
    options: &Options,
    progress: &(dyn Fn(usize, f64) + Sync),
) -> Result<Report, Error> {
    let first = confs.first().ok_or_else(|| Diagnostic::error("no configuration is given"))?;
    let workload = Workload::load(work, &setup::basis(first)?, options)?;
    let setups = confs.iter().map(|dir| Setup::new(dir, confs, &workload));
    let setups = setups.collect::<Result<Vec<_>, _>>()?;
    let play = |index, setup| run::play(&workload, setup, options, &|part| progress(index, part));
    let runs = thread::scope(|scope| {
        let spawn = |(index, setup)| scope.spawn(move || play(index, setup));
        let threads: Vec<_> = setups.iter().enumerate().map(spawn).collect();
        let join = |thread: thread::ScopedJoinHandle<_>| thread.join();
        let runs = threads
            .into_iter()
            .map(|thread| join(thread).unwrap_or_else(|cause| panic::resume_unwind(cause)));
        runs.collect::<Result<Vec<_>, Error>>()
    })?;
    let mut report = Report {
        workload: workload.summary(work.path()),
        // A run that is cut short cannot be held against the whole history.
        recorded: options.until.is_none().then(|| recorded::run(&workload, &runs[0])).flatten(),
        warnings: setups.into_iter().flat_map(|setup| setup.warnings).collect(),
        runs,
    };
    report.warnings.sort();
    report.warnings.dedup();
    if !options.lists_apps {
        report.runs.iter_mut().chain(&mut report.recorded).for_each(|run| run.apps.clear());
    }
    Ok(report)
}

/// Plays two states of the conf directory `dir` that are in memory, one after the other on this thread.
/// `progress` is told how far both are, from 0 to 1.
pub fn compare_in_turn(
    work: &Work,
    dir: &Path,
    confs: [Properties; 2],
    options: &Options,
    progress: &dyn Fn(f64),
) -> Result<Report, Error> {
    let first = Setup::in_memory(dir, confs[0].clone(), workload::empty_stage(dir))?;
    let workload = Workload::load(work, &setup::basis_of(&first, &confs[0]), options)?;
    let play = |(properties, done): (Properties, f64)| {
        let setup = Setup::in_memory(dir, properties, workload.stage.clone())?.fitted_to(&workload);
        let run = run::play(&workload, &setup, options, &|part| progress(done + part / 2.0))?;
        Ok(Run { apps: Vec::new(), ..run })
    };
    let runs = confs.into_iter().zip([0.0, 0.5]).map(play).collect::<Result<_, Error>>()?;
    Ok(Report {
        workload: workload.summary(work.path()),
        recorded: None,
        runs,
        warnings: Vec::new(),
    })
}

/// Reads a workload and a configuration, and plays nothing.
pub fn summarize(work: &Work, conf: &Path, options: &Options) -> Result<WorkloadSummary, Error> {
    Ok(Workload::load(work, &setup::basis(conf)?, options)?.summary(work.path()))
}

/// A count with its noun, such as `1 node` or `3 nodes`.
fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

//! What a comparison found. Its JSON is a promise to scripts.

use std::collections::BTreeMap;

use heddle_config::Diagnostic;
use serde::Serialize;

use super::Timeline;
use super::tally::Times;

#[derive(Debug, Serialize)]
pub struct Report {
    pub workload: WorkloadSummary,
    /// What really happened, if the workload is a capture.
    pub recorded: Option<Run>,
    /// The run of each configuration, in their order.
    pub runs: Vec<Run>,
    /// About the configurations.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, Serialize)]
pub struct WorkloadSummary {
    pub file: String,
    pub format: &'static str,
    pub applications: u64,
    pub tasks: u64,
    pub nodes: usize,
    /// The memory of all nodes, in MiB.
    pub memory: i64,
    pub vcores: i64,
    pub assumptions: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Run {
    pub name: String,
    pub duration_s: f64,
    /// What became of work that was not played as it came, and what was read from where.
    pub notes: Vec<String>,
    pub cluster: Figures,
    /// The figures of each queue, by path. A parent's include all that is below it.
    pub queues: BTreeMap<String, Figures>,
    pub users: BTreeMap<String, Figures>,
    pub timeline: Option<Timeline>,
    /// The figures of each application, in the workload's order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub apps: Vec<AppFigures>,
}

/// How some applications fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    pub applications: u64,
    pub finished: u64,
    pub rejected: u64,
    pub start_wait_s: Option<Spread>,
    pub task_wait_s: Option<Spread>,
    pub time_to_finish_s: Option<Spread>,
    /// All that those three sum up.
    #[serde(skip)]
    pub(super) times: [Times; 3],
    /// The mean fraction of the cluster that they held.
    pub memory_utilisation: f64,
    pub vcore_utilisation: f64,
    /// Only for a queue that was played.
    pub below_guarantee_s: Option<f64>,
    pub preempted: u64,
    pub work_lost_mib_s: u64,
    /// The seconds that applications spent waiting, by the reason's name.
    pub waited_s: BTreeMap<&'static str, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub count: u64,
    pub mean: f64,
    pub median: f64,
    pub p95: f64,
    pub max: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppFigures {
    pub name: String,
    pub user: String,
    /// `None` if it was rejected, or the run ended before it came.
    pub queue: Option<String>,
    pub submitted_s: f64,
    pub start_wait_s: Option<f64>,
    pub time_to_finish_s: Option<f64>,
}

impl Figures {
    /// Each reason with its fraction of all waiting, the largest first.
    pub fn reasons(&self) -> Vec<(&'static str, f64)> {
        let total: f64 = self.waited_s.values().sum();
        let mut reasons: Vec<_> = self.waited_s.iter().map(|(why, s)| (*why, s / total)).collect();
        reasons.sort_by(|a, b| b.1.total_cmp(&a.1));
        reasons
    }
}

//! Readings of the queues over time, kept in a bounded number of steps.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::{QueuePartitionReport, QueuePath, QueueReport, Resources};
use serde::Serialize;

/// When a run has more steps than this, each two become one.
const MOST_STEPS: u64 = 480;

/// Means over steps of `step_s` from time zero. The last step may be shorter.
#[derive(Debug, PartialEq, Serialize)]
pub struct Timeline {
    pub step_s: u64,
    /// By path, for the root and each queue that had an application.
    pub queues: BTreeMap<String, Series>,
}

/// MiB, summed over the partitions.
#[derive(Debug, PartialEq, Serialize)]
pub struct Series {
    pub used: Vec<i64>,
    pub pending: Vec<i64>,
    pub guarantee: Vec<i64>,
    /// The seconds of each step that the queue spent below its guarantee.
    pub below_guarantee_s: Vec<u64>,
}

/// Used, pending and guaranteed MiB and whether it was below, each times the seconds that it held.
type Step = [f64; 4];

pub struct Readings {
    step: u64,
    queues: BTreeMap<QueuePath, Vec<Step>>,
    /// The MiB-seconds and vcore-seconds that the nodes have had.
    pub available: [f64; 2],
}

impl Readings {
    /// `expected` is about how long the run will be.
    pub fn new(expected: Duration) -> Readings {
        let step = (expected.as_secs() * 2 / MOST_STEPS).max(1).next_power_of_two();
        Readings { step, queues: BTreeMap::new(), available: [0.0; 2] }
    }

    /// Takes the queues to have stood like this from one second to another.
    pub fn add(&mut self, root: &QueueReport, cluster: &Resources, from: u64, to: u64) {
        while to > self.step * MOST_STEPS {
            self.step *= 2;
            for steps in self.queues.values_mut() {
                let sum = |pair: &[Step]| [0, 1, 2, 3].map(|i| pair.iter().map(|s| s[i]).sum());
                *steps = steps.chunks(2).map(sum).collect();
            }
        }
        for (available, amount) in self.available.iter_mut().zip(cluster.amounts()) {
            *available += amount as f64 * (to - from) as f64;
        }
        for queue in root.flatten() {
            let sum = |amount: fn(&QueuePartitionReport) -> i64| {
                queue.partitions.iter().map(|part| amount(part) as f64).sum()
            };
            let reading: Step = [
                sum(|part| part.usage.allocated.memory),
                sum(|part| part.pending.memory),
                sum(|part| part.guarantee.memory),
                (queue.path != root.path
                    && queue.partitions.iter().any(QueuePartitionReport::is_below_guarantee))
                .into(),
            ];
            let steps = self.queues.entry(queue.path.clone()).or_default();
            steps.resize(to.div_ceil(self.step) as usize, Step::default());
            let first = from / self.step;
            for (index, step) in (first..).zip(steps.iter_mut().skip(first as usize)) {
                let seconds = to.min((index + 1) * self.step) - from.max(index * self.step);
                step.iter_mut().zip(reading).for_each(|(sum, now)| *sum += now * seconds as f64);
            }
        }
    }

    /// `end` is where the last reading ended.
    pub fn into_timeline(self, end: u64, is_wanted: impl Fn(&str) -> bool) -> Timeline {
        let series = |mut steps: Vec<Step>| {
            steps.resize(end.div_ceil(self.step) as usize, Step::default());
            let means = |part: usize| {
                let seconds = (0..).map(|index| self.step.min(end - index * self.step) as f64);
                steps.iter().zip(seconds).map(|(step, s)| (step[part] / s).round() as i64).collect()
            };
            let below_guarantee_s = steps.iter().map(|step| step[3] as u64).collect();
            Series { used: means(0), pending: means(1), guarantee: means(2), below_guarantee_s }
        };
        let wanted = self.queues.into_iter().filter(|(path, _)| is_wanted(path.as_str()));
        let queues = wanted.map(|(path, steps)| (path.to_string(), series(steps))).collect();
        Timeline { step_s: self.step, queues }
    }
}

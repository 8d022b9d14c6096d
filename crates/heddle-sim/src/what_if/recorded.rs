//! The figures that a capture itself holds, to set beside the predicted ones.

use std::time::Duration;

use heddle_model::{QueuePath, Resources};

use super::tally::{Tallies, Tally};
use super::workload::Workload;
use super::{AppFigures, Run};

#[derive(Clone)]
pub struct History {
    /// Of the nodes that the capture has, whatever the options make of them. It is zero if it has none.
    pub cluster: Resources,
    /// The record of each of the workload's applications.
    pub apps: Vec<Record>,
}

#[derive(Clone)]
pub struct Record {
    pub queue: String,
    /// `None` if the capture does not show it, or only a part of the application is played.
    pub start_wait: Option<Duration>,
    /// A capture does not show them.
    pub task_waits: Vec<Duration>,
    /// The time from its submission to its end, or to the capture.
    pub elapsed: Duration,
    pub is_whole: bool,
    pub resource_seconds: Resources,
    pub preempted: u64,
    pub work_lost: u64,
}

pub fn run(workload: &Workload, played: &Run) -> Option<Run> {
    let history = workload.history.as_ref()?;
    let (mut tallies, mut apps, mut end) = (Tallies::default(), Vec::new(), Duration::ZERO);
    for ((spec, record), played) in workload.apps.iter().zip(&history.apps).zip(&played.apps) {
        // Older releases give only the last part of a queue's path.
        let placed =
            played.queue.clone().filter(|path| path.ends_with(&format!(".{}", record.queue)));
        let queue = QueuePath::from(match placed {
            Some(path) => path,
            None => format!("root.{}", record.queue.trim_start_matches("root.")),
        });
        let time_to_finish = record.is_whole.then_some(record.elapsed);
        let mut tally = Tally {
            applications: 1,
            finished: record.is_whole.into(),
            resource_seconds: record.resource_seconds.clone(),
            preempted: record.preempted,
            work_lost: record.work_lost,
            ..Tally::default()
        };
        record.start_wait.inspect(|wait| tally.start_waits.add(*wait, 1));
        record.task_waits.iter().for_each(|wait| tally.task_waits.add(*wait, 1));
        time_to_finish.inspect(|time| tally.times_to_finish.add(*time, 1));
        tallies.add(&spec.user, Some(&queue), &tally);
        end = end.max(spec.at + record.elapsed);
        apps.push(AppFigures {
            queue: Some(queue.to_string()),
            start_wait_s: record.start_wait.map(|wait| wait.as_secs_f64()),
            time_to_finish_s: time_to_finish.map(|time| time.as_secs_f64()),
            ..played.clone()
        });
    }
    let assumed = workload.summary(&workload.stage.file);
    let cluster = if history.cluster.is_zero() {
        &Resources::new(assumed.memory, assumed.vcores)
    } else {
        &history.cluster
    };
    let available = [0, 1].map(|index| cluster.get(index) as f64 * end.as_secs_f64());
    Some(Run { apps, ..tallies.into_run("recorded", end, available) })
}

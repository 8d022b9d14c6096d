//! Containers for a captured application, of which only the totals are known.

use std::time::Duration;

use super::{size, tasks};
use crate::scenario::TaskGroup;
use crate::what_if::setup::Basis;

/// A long application gets longer tasks, so that the work of playing it stays in bounds.
const MOST_WAVES: f64 = 100.0;

/// What an application did besides its AM.
pub struct Work {
    pub memory_seconds: f64,
    pub vcore_seconds: f64,
    /// The application's time from the launch of its AM.
    pub seconds: f64,
}

/// Tasks that add up to `work`, at an even width. With no `task_time`, containers last to the end.
pub fn groups(
    work: &Work,
    task_time: Option<Duration>,
    demand: f64,
    basis: &Basis,
) -> Vec<TaskGroup> {
    // An AM here registers at the next heartbeat, on average half a second after its launch.
    let seconds = (work.seconds - 0.5).max(0.0);
    // An AM that does nothing else stays for as long as it did.
    let stay = |seconds: f64| TaskGroup {
        after: Duration::from_secs(seconds.round() as u64),
        ..tasks(0, size(basis.least_memory, 1), Duration::ZERO)
    };
    if work.memory_seconds < basis.least_memory as f64 {
        return vec![stay(seconds)];
    }
    let per_vcore = work.memory_seconds / work.vcore_seconds.max(1.0);
    let steps = (per_vcore / basis.memory_increment as f64).round() as i64;
    let memory = steps
        .saturating_mul(basis.memory_increment)
        .max(basis.least_memory)
        .min(basis.largest.memory);
    let vcores = ((memory as f64 / per_vcore).round() as i64).min(basis.largest.vcores).max(1);

    let seconds = seconds / demand;
    let waves =
        task_time.map_or(1.0, |time| (seconds / time.as_secs_f64()).round().clamp(1.0, MOST_WAVES));
    // The ask for a task's successor goes with the next heartbeat.
    let longest = ((seconds - (waves - 1.0)) / waves).floor().max(1.0);
    let container_seconds = work.memory_seconds / memory as f64;
    // Whole seconds must not turn 15 containers into a little over 15, and so 16.
    let count = (container_seconds / longest - 0.05).ceil().max(1.0);
    let time = Duration::from_secs(((container_seconds / count).round() as u64).max(1));
    let mut group = tasks(count as u32, size(memory, vcores), time);
    group.pace.width = Some((count / waves).ceil() as u32);
    group.pace.resumes = task_time.is_none();
    vec![group, stay(seconds)]
}

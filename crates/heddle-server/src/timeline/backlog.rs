//! The events that wait to be published. The manager's thread adds to them, and never waits.

use std::collections::{BTreeSet, VecDeque};

use heddle_manager::Event;
use heddle_model::{AppInfo, AttemptRecord, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// The limit on the memory of all events that wait.
pub(super) const MOST_BYTES: usize = 64 << 20;
/// Tasks' containers are by far the most events, and must not crowd out those of applications.
const MOST_BYTES_WITH_TASKS: usize = MOST_BYTES / 4 * 3;
const BYTES_PER_BATCH: usize = 1 << 20;

/// An event, and the date of its turn.
pub(super) type Dated = (Timestamp, Event);

pub(crate) struct Backlog {
    takes_tasks: bool,
    waiting: Mutex<Waiting>,
    has_grown: Notify,
}

#[derive(Default)]
struct Waiting {
    events: VecDeque<Dated>,
    bytes: usize,
    /// How many events have found no room since that was last asked.
    dropped: u64,
}

impl Backlog {
    pub(super) fn new(takes_tasks: bool) -> Backlog {
        Backlog { takes_tasks, waiting: Mutex::default(), has_grown: Notify::new() }
    }

    pub fn add(&self, date: Timestamp, events: impl IntoIterator<Item = Event>) {
        let mut waiting = self.waiting.lock();
        for event in events {
            let limit = match event {
                Event::Preempted { .. } => continue,
                Event::Container { is_master: false, .. } if !self.takes_tasks => continue,
                Event::Container { is_master: false, .. } => MOST_BYTES_WITH_TASKS,
                _ => MOST_BYTES,
            };
            let bytes = waiting.bytes + size(&event);
            if bytes > limit {
                waiting.dropped += 1;
            } else {
                waiting.bytes = bytes;
                waiting.events.push_back((date, event));
            }
        }
        if !waiting.events.is_empty() {
            self.has_grown.notify_one();
        }
    }

    /// Takes the oldest events, and at most `count` of them.
    pub(super) fn take(&self, count: usize) -> Vec<Dated> {
        let (mut waiting, mut batch, mut bytes) = (self.waiting.lock(), Vec::new(), 0);
        while batch.len() < count
            && bytes < BYTES_PER_BATCH
            && let Some(next) = waiting.events.pop_front()
        {
            bytes += size(&next.1);
            batch.push(next);
        }
        waiting.bytes -= bytes;
        if waiting.events.is_empty() {
            // What an outage took is given back.
            waiting.events.shrink_to(count);
        }
        batch
    }

    /// Resolves once events have been added since it last did.
    pub(super) async fn grown(&self) {
        self.has_grown.notified().await;
    }

    pub(super) fn count(&self) -> usize {
        self.waiting.lock().events.len()
    }

    /// How many events have been dropped since the last call.
    pub(super) fn take_dropped(&self) -> u64 {
        std::mem::take(&mut self.waiting.lock().dropped)
    }
}

/// About how much memory the event keeps alive.
fn size(event: &Event) -> usize {
    let of_app = |name: &str, tags: &BTreeSet<String>| {
        size_of::<AppInfo>() + name.len() + tags.iter().map(String::len).sum::<usize>()
    };
    let more = match event {
        Event::Submitted { info, launch, .. } => {
            of_app(&info.name, &info.tags) + launch.as_ref().map_or(0, |launch| launch.0.len())
        }
        Event::Launched(info) | Event::Updated(info) => of_app(&info.name, &info.tags),
        Event::Registered(attempt) | Event::AttemptEnded(attempt, _) => {
            let master = attempt.master.as_ref();
            size_of::<AttemptRecord>()
                + attempt.diagnostics.len()
                + master.map_or(0, |master| master.host.len() + master.tracking_url.len())
        }
        Event::Container { diagnostics, .. } => diagnostics.len(),
        Event::Ended(report) => of_app(&report.name, &report.tags) + report.diagnostics.len(),
        _ => 0,
    };
    size_of::<Dated>() + more
}

#[cfg(test)]
mod tests {
    use heddle_model::*;

    use super::*;

    /// An event of a little over 1 MiB.
    fn container(number: u64, is_master: bool) -> Event {
        let attempt = AttemptId { app: AppId { cluster: 1, number: 1 }, number: 1 };
        let report = ContainerReport {
            id: ContainerId { attempt, number },
            key: RequestKey::default(),
            size: Resources::new(1024, 1),
            node: NodeId { host: "n1".into(), port: 1 },
            node_http_port: 2,
            created: Timestamp(1),
            exit: Some(ExitStatus::SUCCESS),
        };
        Event::Container { report, is_master, diagnostics: "x".repeat(1 << 20) }
    }

    fn drain(backlog: &Backlog) -> Vec<u64> {
        let batches = std::iter::repeat_with(|| backlog.take(10)).take_while(|all| !all.is_empty());
        let number = |(_, event)| match event {
            Event::Container { report, .. } => report.id.number,
            other => panic!("{other:?}"),
        };
        batches.flatten().map(number).collect()
    }

    #[test]
    fn a_full_backlog_keeps_the_oldest_and_has_room_left_for_applications() {
        let backlog = Backlog::new(true);
        backlog.add(Timestamp(1), (0..50).map(|number| container(number, false)));
        backlog.add(Timestamp(2), (100..120).map(|number| container(number, true)));
        assert_eq!([backlog.take_dropped(), backlog.take_dropped()], [3 + 4, 0]);
        assert_eq!(drain(&backlog), Vec::from_iter((0..47).chain(100..116)));

        backlog.add(Timestamp(3), (0..47).map(|number| container(number, false)));
        assert_eq!((backlog.count(), backlog.take_dropped()), (47, 0));
    }

    #[test]
    fn tasks_that_are_not_wanted_are_no_loss() {
        let backlog = Backlog::new(false);
        backlog.add(Timestamp(1), [container(1, true), container(2, false)]);
        assert_eq!((drain(&backlog), backlog.take_dropped()), (vec![1], 0));
    }
}

//! Who has to heartbeat when.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Nodes or AMs, by the numbers that give their order within a second.
#[derive(Default)]
pub struct Agenda {
    due: BTreeSet<usize>,
    later: BTreeMap<Duration, Vec<usize>>,
}

/// The first heartbeat that is not before `time`.
pub fn whole_second(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs() + u64::from(time.subsec_nanos() > 0))
}

impl Agenda {
    /// At its next turn: in this second's round if that has not passed it, or else in the next.
    pub fn soon(&mut self, who: usize) {
        self.due.insert(who);
    }

    pub fn at(&mut self, time: Duration, who: usize) {
        self.later.entry(whole_second(time)).or_default().push(who);
    }

    pub fn begin_round(&mut self, now: Duration) {
        while let Some(second) = self.later.first_entry().filter(|second| *second.key() <= now) {
            self.due.extend(second.remove());
        }
    }

    /// Takes the next of this round, which has come as far as `from`.
    pub fn next_from(&mut self, from: usize) -> Option<usize> {
        let who = *self.due.range(from..).next()?;
        self.due.take(&who)
    }

    /// When it next has anyone. It may be past.
    pub fn next_time(&self) -> Option<Duration> {
        if self.due.is_empty() { self.later.keys().next().copied() } else { Some(Duration::ZERO) }
    }
}

//! At most one time for each key, earliest first.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::Timestamp;

pub(super) struct Timers<K> {
    by_key: BTreeMap<K, Timestamp>,
    by_time: BTreeSet<(Timestamp, K)>,
}

impl<K: Ord + Copy> Timers<K> {
    pub fn new() -> Timers<K> {
        Timers { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }

    /// Replaces the key's time. `None` removes it.
    pub fn set(&mut self, key: K, time: Option<Timestamp>) {
        if let Some(old) = self.by_key.remove(&key) {
            self.by_time.remove(&(old, key));
        }
        self.by_key.extend(time.map(|time| (key, time)));
        self.by_time.extend(time.map(|time| (time, key)));
    }

    pub fn next(&self) -> Option<Timestamp> {
        self.by_time.first().map(|(time, _)| *time)
    }

    pub fn pop_due(&mut self, now: Timestamp) -> Option<K> {
        let (_, key) = *self.by_time.first().filter(|(time, _)| *time <= now)?;
        self.set(key, None);
        Some(key)
    }
}

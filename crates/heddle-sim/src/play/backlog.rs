//! The tasks of one group that are not done: when each was asked for, and how long it is to run.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::time::Duration;

use heddle_model::ContainerId;

use crate::scenario::TaskGroup;

pub struct Backlog<'s> {
    spec: &'s TaskGroup,
    /// The tasks that the group's width holds back.
    unasked: u32,
    /// The times of asking, oldest first, each with how many tasks were asked for.
    asked: VecDeque<(Duration, u32)>,
    running: u32,
    /// How many have had a first container.
    begun: usize,
    /// The start and length of the running tasks, if a successor's length depends on them.
    spans: BTreeMap<ContainerId, (Duration, Duration)>,
    /// The lengths of those successors.
    again: Vec<Duration>,
}

impl<'s> Backlog<'s> {
    pub fn new(spec: &'s TaskGroup) -> Backlog<'s> {
        let (asked, spans, again) = Default::default();
        Backlog { spec, unasked: spec.count, asked, running: 0, begun: 0, spans, again }
    }

    /// Asks for as many of `most` as the width allows, and returns how many that is.
    pub fn begin(&mut self, most: u32, now: Duration) -> u32 {
        let count = self.unasked.min(most).min(self.spec.pace.width.unwrap_or(u32::MAX));
        self.unasked -= count;
        self.ask(count, now);
        count
    }

    fn ask(&mut self, count: u32, now: Duration) {
        match self.asked.back_mut() {
            Some((at, earlier)) if *at == now => *earlier += count,
            _ if count > 0 => self.asked.push_back((now, count)),
            _ => {}
        }
    }

    /// Gives a container to the task that has waited longest. Returns that wait, and its end.
    pub fn start(&mut self, id: ContainerId, now: Duration) -> (Duration, Option<Duration>) {
        let asked_at = self.asked.front_mut().map_or(now, |(at, count)| {
            *count -= 1;
            *at
        });
        self.asked.pop_front_if(|(_, count)| *count == 0);
        self.running += 1;
        let pace = &self.spec.pace;
        let length = self.again.pop().or_else(|| {
            self.begun += 1;
            pace.durations.get(self.begun - 1).copied().or(self.spec.duration)
        });
        if pace.resumes || !pace.durations.is_empty() {
            self.spans.extend(length.map(|length| (id, (now, length))));
        }
        (now - asked_at, length.map(|length| now + length))
    }

    /// Whether to ask for one more container: for this task `again`, or for one that was held back.
    pub fn end(&mut self, id: ContainerId, again: bool, now: Duration) -> bool {
        self.running -= 1;
        let span = self.spans.remove(&id);
        if again {
            self.again.extend(span.map(|(start, length)| {
                if self.spec.pace.resumes { length.saturating_sub(now - start) } else { length }
            }));
        } else if self.unasked > 0 && self.spec.pace.releases.is_empty() {
            self.unasked -= 1;
        } else {
            return false;
        }
        self.ask(1, now);
        true
    }

    /// Drops all that do not run. Returns how many of them had not been asked for.
    pub fn give_up(&mut self) -> u32 {
        self.asked.clear();
        take(&mut self.unasked)
    }

    pub fn asked(&self) -> impl Iterator<Item = (Duration, u32)> {
        self.asked.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.unasked == 0 && self.asked.is_empty() && self.running == 0
    }
}

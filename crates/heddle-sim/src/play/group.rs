//! Tasks that an AM asks for under one request.

use std::time::Duration;

use heddle_model::{
    AllocateRequest, Ask, Constraint, ContainerId, Location, RequestKey, ResourceTypes, Resources,
    SchedulingRequest,
};

use super::backlog::Backlog;
use crate::scenario::TaskGroup;

pub struct Group<'s> {
    pub spec: &'s TaskGroup,
    pub size: Resources,
    /// Whether no more of its tasks are to be asked for by the clock.
    pub is_started: bool,
    /// How many of its releases are past.
    released: usize,
    /// Tasks that have been asked for and have no container.
    pub pending: u32,
    /// Whether the manager has yet to hear of `pending`.
    pub must_ask: bool,
    /// How many of the pending tasks it has heard of.
    pub asked: u32,
    pub refused: u32,
    pub backlog: Backlog<'s>,
}

impl<'s> Group<'s> {
    pub fn new(spec: &'s TaskGroup, types: &ResourceTypes) -> Group<'s> {
        let (size, backlog) = (spec.size.resolve(types), Backlog::new(spec));
        Group {
            spec,
            size,
            is_started: false,
            released: 0,
            pending: 0,
            must_ask: false,
            asked: 0,
            refused: 0,
            backlog,
        }
    }

    /// When it next asks by the clock, if that is known yet. The `done` first groups of the application
    /// are done, and its tasks have ended at the times `ends`.
    pub fn start(&self, registered: Duration, done: usize, ends: &[Duration]) -> Option<Duration> {
        if let Some(release) = self.spec.pace.releases.get(self.released) {
            let from =
                release.after_tasks.checked_sub(1).map_or(Some(&registered), |last| ends.get(last));
            return Some(*from? + release.delay);
        }
        let time = self.spec.at.max(registered + self.spec.after);
        (!self.is_started && self.spec.pace.follows <= done).then_some(time)
    }

    /// Asks for the tasks whose [time](Group::start) has come.
    pub fn begin(&mut self, now: Duration) {
        let releases = &self.spec.pace.releases;
        let count =
            self.backlog.begin(releases.get(self.released).map_or(u32::MAX, |own| own.count), now);
        self.released += 1;
        self.is_started = self.released >= releases.len();
        self.pending += count;
        self.must_ask |= count > 0;
    }

    pub fn end_task(&mut self, id: ContainerId, again: bool, now: Duration) {
        if self.backlog.end(id, again, now) {
            (self.pending, self.must_ask) = (self.pending + 1, true);
        }
    }

    /// A call that asks for the pending tasks.
    pub fn ask(&mut self, index: usize) -> AllocateRequest {
        let key = RequestKey { priority: self.spec.priority, id: index as i64 };
        let asked = std::mem::replace(&mut self.asked, self.pending);
        let Some(terms) = &self.spec.terms else {
            return AllocateRequest { asks: self.rows(key), ..Default::default() };
        };
        let partition = self.spec.label.clone().map(Constraint::Partition);
        let request = SchedulingRequest {
            key,
            size: self.size.clone(),
            count: if terms.adds_up { self.pending.saturating_sub(asked) } else { self.pending },
            tags: terms.tags.clone(),
            constraint: Constraint::all(terms.constraint.clone().into_iter().chain(partition)),
        };
        AllocateRequest { scheduling_requests: vec![request], ..Default::default() }
    }

    /// The rows that Hadoop's AMRMClient would send.
    fn rows(&self, key: RequestKey) -> Vec<Ask> {
        let spec = self.spec;
        let row = |location, relax_locality| Ask {
            location,
            relax_locality,
            ..Ask::anywhere(key, self.size.clone(), self.pending)
        };
        let hosts = spec.hosts.iter().map(|host| row(Location::Host(host.clone()), true));
        let racks = (spec.racks.iter())
            .map(|(rack, named)| row(Location::Rack(rack.clone()), *named || spec.relax_locality));
        let any = Ask { label: spec.label.clone(), ..row(Location::Any, spec.relax_locality) };
        hosts.chain(racks).chain([any]).collect()
    }
}

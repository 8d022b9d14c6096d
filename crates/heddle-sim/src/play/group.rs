//! Tasks that an AM asks for under one request.

use std::time::Duration;

use heddle_model::{Ask, ContainerId, Location, RequestKey, ResourceTypes, Resources};

use super::backlog::Backlog;
use crate::scenario::TaskGroup;

pub struct Group<'s> {
    pub spec: &'s TaskGroup,
    pub size: Resources,
    pub is_started: bool,
    /// Tasks that have been asked for and have no container.
    pub pending: u32,
    /// Whether the manager has yet to hear of `pending`.
    pub must_ask: bool,
    pub refused: u32,
    pub backlog: Backlog<'s>,
}

impl<'s> Group<'s> {
    pub fn new(spec: &'s TaskGroup, types: &ResourceTypes) -> Group<'s> {
        let (size, backlog) = (spec.size.resolve(types), Backlog::new(spec));
        Group { spec, size, is_started: false, pending: 0, must_ask: false, refused: 0, backlog }
    }

    /// When it is to start, if it has not, and the `done` first groups are all that it follows.
    pub fn start(&self, registered: Duration, done: usize) -> Option<Duration> {
        (!self.is_started && self.spec.pace.follows <= done).then(|| registered + self.spec.after)
    }

    pub fn end_task(&mut self, id: ContainerId, again: bool, now: Duration) {
        if self.backlog.end(id, again, now) {
            (self.pending, self.must_ask) = (self.pending + 1, true);
        }
    }

    /// The rows that Hadoop's AMRMClient would send.
    pub fn asks(&self, index: usize) -> Vec<Ask> {
        let spec = self.spec;
        let key = RequestKey { priority: spec.priority, id: index as i64 };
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

//! What an application that was passed over waits for.
//!
//! A parked application is skipped, so it is parked only where a visit would change nothing.

use std::collections::BTreeSet;

use heddle_model::Resources;

use super::admission::Admission;
use super::{NoNode, NodeChoice};
use crate::Reason;
use crate::demand::{Blocker, Line, NodeWait, Parking, Place, SizeKey};
use crate::queues::Queue;

/// An application with more sizes than this is unlikely to share them with another.
const MOST_SIZES: usize = 8;
/// Rounding must not keep a user asleep who is within the limit.
const SLACK: f64 = 1.0 + 1e-9;

/// The sizes of an application's requests so far, as long as size alone keeps each of them waiting.
pub(super) struct TooLarge(Option<Vec<SizeKey>>);

impl TooLarge {
    pub fn new(parks: bool) -> TooLarge {
        TooLarge(parks.then(Vec::new))
    }

    pub fn may_park(&self) -> bool {
        self.0.is_some()
    }

    pub fn add(&mut self, size: &Resources) {
        let Some(sizes) = &mut self.0 else { return };
        sizes.push(SizeKey::of(size));
        sizes.dedup();
        self.0.take_if(|sizes| sizes.len() > MOST_SIZES);
    }

    /// A request waits for something else.
    pub fn rule_out(&mut self) {
        self.0 = None;
    }

    pub fn parking(self, goes_first: bool) -> Option<Parking> {
        self.0.map(|sizes| Parking::Behind(Blocker::Room { sizes, goes_first }))
    }
}

/// The hosts that an application's requests so far could run on, and the largest of their sizes, as
/// long as each request has a constraint that only a few nodes meet.
pub(super) struct FewHosts(Option<(BTreeSet<Place>, Resources)>);

impl FewHosts {
    pub fn new(parks: bool) -> FewHosts {
        FewHosts(parks.then(Default::default))
    }

    pub fn may_park(&self) -> bool {
        self.0.is_some()
    }

    /// `why` is why the request has no node, even if it may reserve one.
    pub fn add(&mut self, nodes: &NodeChoice<'_>, why: Option<NoNode>) {
        let NodeChoice { cluster, request, pair, .. } = *nodes;
        self.0 = self.0.take().filter(|_| why == Some(NoNode::NoneAllowed)).and_then(
            |(mut places, largest)| {
                let few = cluster.filters[request.filter?].few_allowed(cluster, pair.runs_in)?;
                places.extend(
                    few.into_iter().map(|key| Place::Host(cluster.nodes[key].name.clone())),
                );
                (places.len() <= NodeWait::MOST_PLACES)
                    .then(|| (places, largest.max_each(&request.size)))
            },
        );
    }

    pub fn rule_out(&mut self) {
        self.0 = None;
    }

    pub fn parking(self) -> Option<Parking> {
        let (places, largest) = self.0?;
        Some(Parking::ForNodes(
            NodeWait { places: places.into_iter().collect(), until: u64::MAX },
            largest,
        ))
    }
}

impl NodeChoice<'_> {
    /// Whether the application wants nothing else in the request's partition.
    fn is_alone(&self) -> bool {
        self.app.wants[self.request.partition].unreserved == u64::from(self.request.unreserved())
    }

    /// Whether the request needs only resources that every container needs. A shortage of any other
    /// would let the application's later requests go ahead of this one.
    pub(super) fn is_plain(&self) -> bool {
        let minimum = &self.cluster.measure.minimum;
        self.request.size.amounts().enumerate().all(|(i, amount)| amount == 0 || minimum.get(i) > 0)
    }

    /// For an application whose own limits refuse its most urgent request.
    pub(super) fn parking_at_limit(&self, reason: &Reason<'_>) -> Option<Parking> {
        let NodeChoice { cluster, app, request, .. } = *self;
        match reason {
            Reason::UserLimit { used, .. } => {
                let share = cluster.measure.share(used, cluster.nodes.size());
                let weight = f64::from(cluster.user(app).weight);
                let needed = if share > 0.0 { share / weight } else { 0.0 };
                Some(Parking::OverUserLimit { user: app.user, needed })
            }
            Reason::AmShare { .. } => {
                Some(Parking::Behind(Blocker::AmShare(SizeKey::of(&request.size))))
            }
            Reason::NoAccess { .. } => Some(Parking::Behind(Blocker::NoAccess)),
            _ => None,
        }
    }

    /// For a request that has no node for the reason `why`, though many meet its constraint.
    pub(super) fn parking_behind_constraint(&self, why: Option<NoNode>) -> Option<Parking> {
        let stands_for_others =
            why == Some(NoNode::NoneAllowed) && self.is_alone() && self.app.blacklist.count() == 0;
        let filter = self.request.filter.filter(|_| stands_for_others)?;
        Some(Parking::Behind(Blocker::Constraint(filter, SizeKey::of(&self.request.size))))
    }

    /// For an application's most urgent request, which is admitted and has no node for the reason
    /// `why`, even if the application may reserve one.
    pub(super) fn parking_without_node(&self, why: NoNode) -> Option<Parking> {
        let NodeChoice { cluster, request, .. } = *self;
        let until = match why {
            NoNode::TooLarge => return None,
            NoNode::Waiting { opportunities } => self.opportunities() + opportunities,
            NoNode::NoneAllowed => u64::MAX,
        };
        let blocks_the_rest =
            cluster.policy.caps_block() && request.is_relaxed() && self.is_plain();
        if !(self.is_alone() || blocks_the_rest) || request.places() > NodeWait::MOST_PLACES {
            return None;
        }
        let mut places = Vec::new();
        if self.wait_to_borrow() == 0 {
            let [to_rack, to_any] = self.locality_delays();
            if request.relax && to_any == 0 {
                return None;
            }
            let racks = request.relaxed_racks().filter(|_| to_rack == 0);
            places.extend(request.hosts.keys().cloned().map(Place::Host));
            places.extend(racks.cloned().map(Place::Rack));
        }
        Some(Parking::ForNodes(NodeWait { places, until }, request.size.clone()))
    }
}

/// Unparks the applications for which something has changed since the last search of `leaf`.
pub(super) fn wake(line: &mut Line, leaf: &Queue, admission: Admission<'_, '_>) {
    let Admission { cluster, pair, .. } = admission;
    let limit = || cluster.measure.share(&admission.user_limit(leaf), cluster.nodes.size());
    line.wake_users_within(|| limit() * SLACK);
    line.wake_for_nodes(&cluster.nodes, pair, &cluster.work);
}

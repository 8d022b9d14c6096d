//! What an application that was passed over waits for.
//!
//! A parked application is skipped, so it is parked only where a visit would change nothing.

use super::admission::Admission;
use super::{NoNode, NodeChoice};
use crate::Reason;
use crate::demand::{Blocker, Line, NodeWait, Parking, Place, SizeKey};
use crate::queues::Queue;

/// Parking costs a step for each host and rack. A request with more has its no-fit cache.
const MOST_PLACES: usize = 32;
/// Rounding must not keep a user asleep who is within the limit.
const SLACK: f64 = 1.0 + 1e-9;

impl NodeChoice<'_> {
    /// Whether the application wants nothing else in the request's partition.
    fn is_alone(&self) -> bool {
        self.app.wants[self.request.partition].unreserved == u64::from(self.request.unreserved())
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

    /// For a request whose size alone keeps it waiting.
    pub(super) fn parking_for_room(&self) -> Option<Parking> {
        self.is_alone().then(|| Parking::Behind(Blocker::Room(SizeKey::of(&self.request.size))))
    }

    /// For an application's most urgent request, which is admitted and has no node for the reason
    /// `why`, even if the application may reserve one.
    pub(super) fn parking_without_node(&self, why: NoNode) -> Option<Parking> {
        let NodeChoice { cluster, request, .. } = *self;
        let until = match why {
            NoNode::TooLarge => return self.parking_for_room(),
            NoNode::Waiting { opportunities } => self.opportunities() + opportunities,
            NoNode::NoneAllowed => u64::MAX,
        };
        // A shortage of any other resource would let the later requests go ahead of this one.
        let mut amounts = request.size.amounts().enumerate();
        let is_plain = amounts.all(|(i, amount)| amount == 0 || cluster.measure.minimum.get(i) > 0);
        let blocks_the_rest = cluster.policy.caps_block() && request.relax && is_plain;
        if !(self.is_alone() || blocks_the_rest) || request.places() > MOST_PLACES {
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
        Some(Parking::ForNodes(NodeWait { places, until, size: request.size.clone() }))
    }
}

/// Unparks the applications for which something has changed since the last search of `leaf`.
pub(super) fn wake(line: &mut Line, leaf: &Queue, admission: Admission<'_, '_>) {
    let Admission { cluster, pair, .. } = admission;
    let limit = || cluster.measure.share(&admission.user_limit(leaf), cluster.nodes.size());
    line.wake_users_within(|| limit() * SLACK);
    line.wake_until(cluster.nodes.partition(pair.asks()).opportunities);
    let index = &cluster.nodes.partition(pair.runs_in).index;
    let read = line.read_gains_to(index.gains());
    if line.node_waits().is_none() {
        return;
    }
    let Some(gains) = index.gains_since(read) else { return line.wake_until(u64::MAX) };
    for node in gains {
        cluster.work.add(1);
        line.wake_for_node(&cluster.nodes[node]);
    }
}

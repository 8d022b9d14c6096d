//! What an application that was passed over waits for.
//!
//! A parked application is skipped, so it is parked only where a visit would change nothing.

use super::NoNode;
use crate::Scheduler;
use crate::demand::{Blocker, Line, NodeWait, Parking, Place, SizeKey};
use crate::state::{App, Lane, LaneId, Queue, Request};

/// Parking costs a step for each host and rack. A request with more has its no-fit cache.
const MOST_PLACES: usize = 32;
/// Rounding must not keep a user asleep who is within the limit.
const SLACK: f64 = 1.0 + 1e-9;

/// Whether the application wants nothing else in the request's partition.
fn is_alone(app: &App, request: &Request) -> bool {
    app.accounts[request.partition].unheld == u64::from(request.unheld())
}

impl Scheduler {
    /// For an application whose own limits refuse its most urgent request.
    pub(crate) fn parking_at_limit(&self, app: &App, request: &Request, lane: &Lane) -> Parking {
        if self.fair().is_some() {
            return Parking::Behind(Blocker::AmShare(SizeKey::of(&request.size)));
        }
        let user = &self.users[app.user];
        let used = &user.accounts[lane.runs_in].tally.used;
        let share = self.measure.share(used, &self.cluster_size());
        let needed = if share > 0.0 { share / f64::from(user.weight) } else { 0.0 };
        Parking::OverUserLimit { user: app.user, needed }
    }

    /// For a request whose size alone keeps it waiting.
    pub(crate) fn parking_for_room(&self, app: &App, request: &Request) -> Option<Parking> {
        is_alone(app, request).then(|| Parking::Behind(Blocker::Room(SizeKey::of(&request.size))))
    }

    /// For an application's most urgent request, which is admitted and has no node for the reason
    /// `why`, even if the application may reserve one.
    pub(crate) fn parking_without_node(
        &self,
        app: &App,
        request: &Request,
        lane: &Lane,
        why: NoNode,
    ) -> Option<Parking> {
        let offers = self.partitions[lane.asks].offers;
        let until = match why {
            NoNode::TooLarge => return self.parking_for_room(app, request),
            NoNode::Waiting { offers: more } => offers + more,
            NoNode::NoneAllowed => u64::MAX,
        };
        // A shortage of any other resource would let the later requests go ahead of this one.
        let mut amounts = request.size.amounts().enumerate();
        let is_plain = amounts.all(|(i, amount)| amount == 0 || self.measure.step.get(i) > 0);
        let blocks_the_rest = self.caps_block() && request.relax && is_plain;
        if !(is_alone(app, request) || blocks_the_rest) || request.places() > MOST_PLACES {
            return None;
        }
        let mut places = Vec::new();
        if self.wait_to_borrow(request, lane) == 0 {
            let [to_rack, to_any] = self.locality_delays(request, lane);
            if request.relax && to_any == 0 {
                return None;
            }
            let racks = request.relaxed_racks().filter(|_| to_rack == 0);
            places.extend(request.hosts.keys().cloned().map(Place::Host));
            places.extend(racks.cloned().map(Place::Rack));
        }
        Some(Parking::ForNodes(NodeWait { places, until, size: request.size.clone() }))
    }

    /// Unparks the applications for which something has changed since the last search of `leaf`.
    pub(crate) fn wake_line(&self, line: &mut Line, leaf: &Queue, lane_id: LaneId) {
        let (lane, limit) = (&self.lanes[lane_id], || self.user_limit(leaf, lane_id));
        line.wake_users_within(|| self.measure.share(limit(), &self.cluster_size()) * SLACK);
        line.wake_until(self.partitions[lane.asks].offers);
        let index = &self.partitions[lane.runs_in].index;
        let read = line.read_gains_to(index.gains());
        if line.node_waits().is_none() {
            return;
        }
        let Some(gains) = index.gains_since(read) else { return line.wake_until(u64::MAX) };
        for node in gains {
            self.work.add(1);
            line.wake_for_node(&self.nodes[node]);
        }
    }
}

//! Finds what holds a request back: its limits first, then the nodes, then the order of service.

use super::Case;
use crate::Reason;
use crate::demand::Stage;
use crate::nodes::{Census, Need};
use crate::placement::admission::Admission;
use crate::placement::feasibility::{self, Infeasible};
use crate::placement::{NoNode, NodeChoice};

/// A full partition is told by what its nodes lack, which says more.
fn is_limit(reason: &Reason) -> bool {
    !matches!(reason, Reason::PartitionFull { .. })
}

impl<'a> Case<'a, '_> {
    /// The reason that binds.
    pub(super) fn reason(self) -> Reason<'a> {
        if self.cluster.is_recovering() {
            return Reason::Recovering;
        }
        let reason = self.hopeless().or_else(|| self.limit()).or_else(|| self.no_node());
        // There is a node and the limits allow it, so only an earlier request can be in the way.
        let reason = reason.unwrap_or_else(|| {
            let earlier =
                self.app.unreserved(self.request.partition).next().filter(|(at, _)| *at < self.at);
            earlier.map_or(Reason::Behind, |(at, _)| Reason::Urgent { request: at.key })
        });
        self.deadlock(&reason).unwrap_or(reason)
    }

    /// That, and then each that would bind once those before it were gone.
    pub(super) fn all_reasons(self) -> Vec<Reason<'a>> {
        let (Case { cluster, app, request, .. }, mut reasons) = (self, vec![self.reason()]);
        if reasons[0] == Reason::Recovering || self.hopeless().is_some() {
            return reasons;
        }
        let mut later = cluster.policy.later_limits(cluster, app, request);
        if request.unreserved() > 0 {
            let admission = Admission::now(cluster, request.partition);
            let capped = admission.first_shortage(cluster.leaf(app), &request.size);
            later.extend(
                capped
                    .map(|(queue, _)| admission.cap_reason(queue, &request.size))
                    .filter(is_limit),
            );
        }
        let is_brief = |reason: &Reason| {
            matches!(reason, Reason::Pace | Reason::Turn | Reason::Locality { .. })
        };
        later.extend(self.no_node().filter(|reason| !is_brief(reason)));
        let nodes = request.reservations.len();
        later.extend((nodes > 0).then_some(Reason::Reserving { nodes }));
        for reason in later {
            if reasons.iter().all(|known| known.code() != reason.code()) {
                reasons.push(reason);
            }
        }
        reasons
    }

    /// No limit matters while no node could run it, however much room there were.
    fn hopeless(self) -> Option<Reason<'a>> {
        let (Case { cluster, request, .. }, id) = (self, self.request.partition);
        if cluster.size(id).is_zero() {
            return Some(Reason::NoNodes { label: cluster.label(id) });
        }
        if !cluster.nodes.could_run(id, &request.size) {
            return Some(Reason::LargerThanNodes { label: cluster.label(id) });
        }
        self.unmet_constraint()
    }

    /// A request whose containers are all charged already has passed its limits.
    fn limit(self) -> Option<Reason<'a>> {
        let Case { cluster, app, request, .. } = self;
        let refused = Admission::now(cluster, request.partition).admit(app, &request.size).err();
        let refused = refused.filter(|_| request.unreserved() > 0);
        if app.stage == Stage::AwaitingAmShare && refused.as_ref().is_none_or(|why| why.is_by_cap())
        {
            return Some(Reason::AmShareFreed);
        }
        // Where free room stands in for the share of AMs, a full cluster is the real cause.
        let refused = refused?;
        let is_by_room =
            matches!(refused.reason, Reason::AmShare { .. }) && !refused.is_by_own_limit();
        let full = is_by_room.then(|| self.no_node().filter(Reason::lacks_nodes)).flatten();
        full.or(Some(refused.reason).filter(is_limit))
    }

    pub(super) fn no_node(self) -> Option<Reason<'a>> {
        let Case { cluster, app, request, .. } = self;
        let (partition, tally) = (
            cluster.nodes.partition(request.partition),
            cluster.tally(cluster.root(), request.partition),
        );
        let (label, size, used) = (&partition.label, &partition.size, tally.allocated());
        let free = size - &used;
        match (0..cluster.measure.width()).find(|&i| request.size.get(i) > free.get(i)) {
            Some(0) => return Some(Reason::PartitionFull { label, used, size }),
            Some(resource) => return Some(Reason::Exhausted { label, resource, used, size }),
            None => {}
        }
        let to_run = Need { free: &request.size, size: &request.size };
        let is_blacklisted = |node| {
            feasibility::check(cluster, app, request, &cluster.nodes[node])
                == Err(Infeasible::Blacklisted)
        };
        let is_promised_away = cluster.policy.caps_block()
            && !cluster.measure.fits(&(&tally.used + &request.size), size);
        Some(match NodeChoice::new(cluster, app, request).choose(false) {
            Ok(_) if request.unreserved() == 0 => Reason::Reserving { nodes: request.promises() },
            Ok(_) if is_promised_away => Reason::Reserved,
            Ok(_) => return None,
            Err(NoNode::Waiting { opportunities }) => Reason::Locality { opportunities },
            Err(_)
                if app.blacklist.count() > 0
                    && partition.index.find(to_run, is_blacklisted).is_some() =>
            {
                Reason::Blacklisted
            }
            Err(_)
                if request.filter.is_none() && partition.index.find(to_run, |_| true).is_some() =>
            {
                Reason::NoAllowedNode
            }
            Err(_) => match self.census() {
                Census { paced: 1.., .. } => Reason::Pace,
                Census { stopping: 1.., .. } => Reason::Turn,
                Census { silent: nodes @ 1.., .. } => Reason::Silent { nodes },
                Census { reserved: 1.., .. } => Reason::Reserved,
                Census { nearest, .. } => match request.constraint() {
                    Some(constraint) => Reason::ConstrainedNodesFull { constraint },
                    None => Reason::Fragmented { label, free, nearest },
                },
            },
        })
    }

    pub(super) fn census(self) -> Census {
        let of_all = || self.cluster.nodes.census(self.request.partition, &self.request.size);
        self.constrained_census().unwrap_or_else(of_all)
    }

    /// Whether several AMs have all that is in use where the room is short, so that no task will
    /// ever end and free some.
    fn deadlock(self, reason: &Reason) -> Option<Reason<'a>> {
        let (Case { cluster, app, .. }, id) = (self, self.request.partition);
        let top = match reason {
            _ if !app.has_master_in(app.master.partition)
                || cluster.containers.count_of(app.key) != 1 =>
            {
                return None;
            }
            Reason::QueueCap { queue, .. } => self.queue_at(queue),
            Reason::PartitionFull { .. } | Reason::Exhausted { .. } | Reason::Fragmented { .. } => {
                cluster.root()
            }
            _ => return None,
        };
        let has_only_masters = || {
            let mut masters = 0;
            let has_no_tasks = cluster.apps_under(top).all(|app| {
                let containers = cluster.ledger[app.key].accounts[id].containers;
                masters += containers;
                containers <= u64::from(app.has_master_in(id))
            });
            has_no_tasks && masters > 1
        };
        let origin =
            cluster.policy.am_share_setting(cluster, cluster.leaf(app), app.master.partition)?;
        let is_stuck = *self
            .inquiry
            .only_masters
            .borrow_mut()
            .entry((top.key, id))
            .or_insert_with(has_only_masters);
        is_stuck.then(|| Reason::OnlyMasters {
            queue: top.path(),
            used: cluster.tally(top, id).allocated(),
            origin,
        })
    }
}

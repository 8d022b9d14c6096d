//! The record of one node.

use std::collections::BTreeMap;

use heddle_model::settings::AssignmentsPerHeartbeat;
use heddle_model::{Attributes, Host, NodeId, Rack, Resources};

use super::{NodeKey, PartitionId};
use crate::demand::RequestRef;
use crate::measure::Measure;
use crate::preemption::PlanKey;

#[derive(Clone)]
pub(crate) struct Node {
    pub key: NodeKey,
    pub id: NodeId,
    /// What requests and blacklists call it: its host or, by a setting, `HOST:PORT`.
    pub name: Host,
    pub rack: Rack,
    pub partition: PartitionId,
    pub attributes: Attributes,
    pub size: Resources,
    /// Its place in the partition's index, which only a healthy node has.
    pub slot: Option<usize>,
    /// True from its first heartbeat until it has missed too many.
    pub live: bool,
    pub allocated: Resources,
    /// Room that is off the accounts, but in use until the node hears of the kill.
    pub stopping: Resources,
    pub reservation: Option<Reservation>,
    /// The preemption plans for containers here, oldest first.
    pub plans: Vec<PlanKey>,
    /// The sum of those plans' sizes.
    pub claimed: Resources,
    /// The part of the present room that those plans rely on.
    pub promised: Resources,
    /// The containers here that any plan will take.
    pub marked: Resources,
    /// How many containers it may still be assigned before its next heartbeat.
    pub assignments_left: AssignmentsPerHeartbeat,
    /// How much room it may still give out before its next heartbeat, if the policy limits that.
    pub(super) room_left: Option<Resources>,
}

/// A node is kept for one container of a request until it has the room.
#[derive(Clone)]
pub(crate) struct Reservation {
    pub request: RequestRef,
    pub size: Resources,
    pub sequence: u64,
}

impl Node {
    pub(super) fn new(
        key: NodeKey,
        id: NodeId,
        name: Host,
        rack: Rack,
        partition: PartitionId,
        size: Resources,
        assignments_left: AssignmentsPerHeartbeat,
    ) -> Node {
        Node {
            key,
            id,
            name,
            rack,
            partition,
            attributes: Attributes::default(),
            size,
            slot: None,
            live: false,
            allocated: Resources::default(),
            stopping: Resources::default(),
            reservation: None,
            plans: Vec::new(),
            claimed: Resources::default(),
            promised: Resources::default(),
            marked: Resources::default(),
            assignments_left,
            room_left: None,
        }
    }

    /// Room that a container could start in now. It can be negative.
    pub fn free(&self) -> Resources {
        &(&self.size - &self.allocated) - &self.stopping
    }

    /// The free room that no plan relies on.
    pub fn open_room(&self) -> Resources {
        &self.free() - &self.promised
    }

    /// The room that there will be when all plans are carried out.
    pub fn planned_room(&self) -> Resources {
        &(&(&self.size - &self.allocated) + &self.marked) - &self.claimed
    }

    /// Its host, and its name if that is another.
    pub(super) fn names(&self) -> impl Iterator<Item = &Host> {
        [&self.id.host].into_iter().chain(Some(&self.name).filter(|name| **name != self.id.host))
    }

    pub fn is_healthy(&self) -> bool {
        self.slot.is_some()
    }

    pub fn is_usable(&self) -> bool {
        self.live && self.is_healthy()
    }

    pub fn has_assignments_left(&self) -> bool {
        self.assignments_left.containers > 0 && self.assignments_left.off_switch > 0
    }

    /// Whether it would take a container that fits.
    pub fn is_open(&self) -> bool {
        self.is_usable() && self.reservation.is_none() && self.has_assignments_left()
    }

    /// Its reservation, if it now has the room for that.
    pub fn filled_reservation(&self, measure: &Measure) -> Option<&Reservation> {
        let reservation = self.reservation.as_ref()?;
        (self.live && measure.fits(&reservation.size, &self.open_room())).then_some(reservation)
    }

    pub(super) fn assign(&mut self, size: &Resources, is_off_switch: bool) {
        self.allocated += size;
        let left = &mut self.assignments_left;
        left.containers = left.containers.saturating_sub(1);
        if is_off_switch {
            left.off_switch = left.off_switch.saturating_sub(1);
        }
        if let Some(room) = &mut self.room_left {
            *room -= size;
            if room.amounts().any(|amount| amount < 0) {
                left.containers = 0;
            }
        }
    }
}

/// The most of each resource that any one node has.
#[derive(Clone, Default)]
pub(super) struct LargestNode {
    /// For each type, how many nodes have each amount.
    counts: Vec<BTreeMap<i64, u32>>,
    size: Option<Resources>,
}

impl LargestNode {
    pub fn size(&self) -> Option<&Resources> {
        self.size.as_ref()
    }

    /// Counts a node in (1) or out (-1).
    pub fn count(&mut self, size: &Resources, sign: i32) {
        self.counts.resize_with(self.counts.len().max(size.width()), BTreeMap::new);
        for (counts, amount) in self.counts.iter_mut().zip(size.amounts()) {
            let count = counts.remove(&amount).unwrap_or(0).strict_add_signed(sign);
            counts.extend((count > 0).then_some((amount, count)));
        }
        let most = |i: usize| self.counts[i].keys().next_back().copied();
        self.size =
            most(0).map(|_| Resources::from_fn(self.counts.len(), |i| most(i).unwrap_or(0)));
    }
}

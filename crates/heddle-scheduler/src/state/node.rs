use std::collections::BTreeMap;

use heddle_model::settings::AssignmentsPerHeartbeat;
use heddle_model::{NodeId, Rack, RequestKey, Resources};

use super::{AppKey, PartitionId, PlanKey};

#[derive(Clone)]
pub(crate) struct Node {
    pub id: NodeId,
    pub rack: Rack,
    pub partition: PartitionId,
    pub size: Resources,
    /// Its place in the partition's index, which only a healthy node has.
    pub slot: Option<usize>,
    pub allocated: Resources,
    /// Room that is off the accounts, but in use until the node hears of the kill.
    pub stopping: Resources,
    pub hold: Option<Hold>,
    /// Plans for containers here, oldest first; the sum of their sizes; and the part of the present
    /// room that they rely on.
    pub plans: Vec<PlanKey>,
    pub claimed: Resources,
    pub promised: Resources,
    /// Containers here that any plan will take.
    pub marked: Resources,
    /// From its first heartbeat until it has missed two.
    pub live: bool,
    /// What is left until the next heartbeat.
    pub allowance: AssignmentsPerHeartbeat,
    /// Fair's dynamic allowance: what is left of half the room that was free at the heartbeat.
    pub half_left: Option<Resources>,
}

/// A node kept for one container of a request until it has the room.
#[derive(Clone, Copy)]
pub(crate) struct Hold {
    pub app: AppKey,
    pub request: RequestKey,
    pub sequence: u64,
}

impl Node {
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

    pub fn is_usable(&self) -> bool {
        self.live && self.slot.is_some()
    }

    pub fn has_allowance(&self) -> bool {
        self.allowance.containers > 0 && self.allowance.off_switch > 0
    }

    /// Whether it would take a container that fits.
    pub fn is_open(&self) -> bool {
        self.is_usable() && self.hold.is_none() && self.has_allowance()
    }
}

/// The most of each resource that any one node has.
#[derive(Clone, Default)]
pub(crate) struct LargestNode {
    /// For each type, how many nodes have each amount.
    counts: Vec<BTreeMap<i64, u32>>,
    pub size: Option<Resources>,
}

impl LargestNode {
    pub fn add(&mut self, size: &Resources) {
        self.counts.resize_with(self.counts.len().max(size.width()), BTreeMap::new);
        for (counts, amount) in self.counts.iter_mut().zip(size.amounts()) {
            *counts.entry(amount).or_default() += 1;
        }
        self.update();
    }

    pub fn remove(&mut self, size: &Resources) {
        for (counts, amount) in self.counts.iter_mut().zip(size.amounts()) {
            match counts.get_mut(&amount) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(counts.remove(&amount)),
            }
        }
        self.update();
    }

    fn update(&mut self) {
        let most = |i: usize| self.counts[i].keys().next_back().copied();
        self.size =
            most(0).map(|_| Resources::from_fn(self.counts.len(), |i| most(i).unwrap_or(0)));
    }
}

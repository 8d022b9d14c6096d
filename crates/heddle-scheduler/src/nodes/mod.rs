//! Nodes coming, going and heartbeating.

mod index;

use heddle_model::{AppId, Label, NodeId, Rack, Resources};

pub(crate) use index::{Need, NodeIndex};

use crate::Scheduler;
use crate::queues::Change;
use crate::state::{AppKey, Charge, Lanes, Node, NodeKey, PartitionId};

impl Scheduler {
    /// Adds a healthy node, which takes containers from its first heartbeat. A label that the
    /// cluster lacks leaves it in the default partition.
    pub fn add_node(&mut self, id: NodeId, rack: Rack, label: &Label, size: Resources) -> NodeKey {
        let host = id.host.clone();
        let key = self.nodes.insert(Node {
            id,
            rack,
            partition: self.partition_of(label).unwrap_or(PartitionId::DEFAULT),
            size,
            slot: None,
            allocated: Resources::default(),
            stopping: Resources::default(),
            hold: None,
            plans: Vec::new(),
            claimed: Resources::default(),
            promised: Resources::default(),
            marked: Resources::default(),
            live: false,
            allowance: self.settings.assignments_per_heartbeat,
            half_left: None,
        });
        self.nodes_by_host.entry(host).or_default().push(key);
        self.set_healthy(key, true);
        key
    }

    /// Removes a node whose containers have been released.
    pub fn remove_node(&mut self, key: NodeKey) {
        self.set_healthy(key, false);
        let Some(node) = self.nodes.remove(key) else { return };
        debug_assert_eq!(self.containers.count_on(key), 0);
        if let Some(keys) = self.nodes_by_host.get_mut(&node.id.host) {
            keys.retain(|&other| other != key);
            if keys.is_empty() {
                self.nodes_by_host.remove(&node.id.host);
            }
        }
    }

    /// An unhealthy node is no part of its partition. Its containers are the caller's to release.
    pub fn set_healthy(&mut self, key: NodeKey, healthy: bool) {
        if self.nodes[key].slot.is_some() == healthy {
            return;
        }
        self.end_hold(key);
        self.withdraw_plans_at(key);
        let node = &mut self.nodes[key];
        let partition = &mut self.partitions[node.partition];
        match node.slot.take() {
            None => {
                node.slot = Some(partition.index.insert(key, &node.rack));
                partition.size += &node.size;
                partition.node_count += 1;
                self.largest_node.add(&node.size);
                self.node_count += 1;
                self.cluster_size += &node.size;
            }
            Some(slot) => {
                partition.index.remove(slot, &node.rack);
                partition.size -= &node.size;
                partition.node_count -= 1;
                self.largest_node.remove(&node.size);
                self.node_count -= 1;
                self.cluster_size -= &node.size;
            }
        }
        self.readers.note(Change::Nodes);
        self.reindex_node(key);
    }

    /// Changes a node that may have containers. They go on, and count in the new partition.
    pub fn reshape_node(&mut self, key: NodeKey, label: &Label, size: Resources) {
        let partition = self.partition_of(label).unwrap_or(PartitionId::DEFAULT);
        let node = &self.nodes[key];
        let (old_partition, healthy) = (node.partition, node.slot.is_some());
        if partition == old_partition && size == node.size {
            return;
        }
        self.set_healthy(key, false);
        for container in Vec::from_iter(self.containers.on_node(key)) {
            let (app, size) =
                (self.containers[container].app, self.containers[container].size.clone());
            self.charge(app, old_partition, Charge::Container, &size, -1);
            self.charge(app, partition, Charge::Container, &size, 1);
        }
        self.nodes[key].partition = partition;
        self.nodes[key].size = size;
        self.set_healthy(key, healthy);
    }

    /// Moves a node to another rack, as when it registers again after the topology has changed.
    pub fn set_rack(&mut self, key: NodeKey, rack: Rack) {
        let node = &mut self.nodes[key];
        if node.rack != rack {
            if let Some(slot) = node.slot {
                let index = &mut self.partitions[node.partition].index;
                index.leave_rack(slot, &node.rack);
                index.join_rack(slot, &rack);
            }
            node.rack = rack;
            // A reservation or a plan may rest on the old rack.
            self.silence(key);
        }
    }

    /// Renews a node's allowance. The reply must carry every kill that is due on the node, since
    /// their room is usable from here on. With nothing to renew, the cost is constant.
    pub fn heartbeat(&mut self, key: NodeKey) {
        let node = &mut self.nodes[key];
        if !node.live
            || node.allowance != self.settings.assignments_per_heartbeat
            || !node.stopping.is_zero()
        {
            node.live = true;
            node.allowance = self.settings.assignments_per_heartbeat;
            node.stopping = Resources::default();
            self.reindex_node(key);
        }
        let is_dynamic = self.fair().is_some_and(|fair| fair.dynamic_max_assign);
        let node = &mut self.nodes[key];
        node.half_left = is_dynamic.then(|| node.free().map(|amount| amount / 2));
        if node.is_open() && self.measure.fits(&self.measure.step, &node.open_room()) {
            let partition = node.partition;
            self.count_offer(partition);
            if !self.partitions[partition].exclusive {
                self.count_offer(PartitionId::DEFAULT);
            }
        }
    }

    fn count_offer(&mut self, partition: PartitionId) {
        self.partitions[partition].offers += 1;
        let offers = self.partitions[partition].offers;
        self.for_each_lane(Lanes::AskingFor(partition), |scheduler, lane| {
            let lane = &mut scheduler.lanes[lane];
            lane.awake |= offers >= lane.wake_at;
        });
    }

    /// The node has missed its heartbeats, and takes no container until the next.
    pub fn silence(&mut self, key: NodeKey) {
        self.nodes[key].live = false;
        self.end_hold(key);
        self.withdraw_plans_at(key);
        self.reindex_node(key);
    }

    pub(crate) fn reindex_node(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        let Some(slot) = node.slot else { return };
        let free = node.open_room();
        let has_room = node.is_open() && self.measure.fits(&self.measure.step, &free);
        let has = has_room.then_some(Need { free: &free, size: &node.size });
        let has_plans = !node.plans.is_empty();
        if self.partitions[node.partition].index.set(slot, has) {
            let lanes = Lanes::RunningIn(node.partition);
            self.for_each_lane(lanes, |scheduler, lane| scheduler.lanes[lane].awake = true);
        }
        if has_plans || self.filled_hold(key).is_some() {
            self.due_nodes.insert(key);
        }
    }

    /// From now on no container may be larger than the largest node.
    pub fn end_startup(&mut self) {
        (self.starting_up, self.recovery_ends) = (false, None);
    }

    /// Each container on a node, as its application and its number.
    pub fn containers_on(&self, key: NodeKey) -> impl Iterator<Item = (AppId, u64)> {
        self.containers_at(key).map(|container| (self.apps[container.app].id, container.number))
    }

    /// In the resources that the calculator counts.
    pub fn fits(&self, amount: &Resources, room: &Resources) -> bool {
        self.measure.fits(amount, room)
    }

    /// The healthy nodes of all partitions.
    pub fn cluster_size(&self) -> Resources {
        self.cluster_size.clone()
    }

    /// The size of the cluster that an AM is told: the healthy nodes that have its queue's default
    /// label or, if the queue has none, all of them.
    pub fn node_count_for(&self, app: AppKey) -> u32 {
        let label = self.queues[self.apps[app].leaf].settings.default_label.as_ref();
        label
            .filter(|label| !label.is_default())
            .map_or(self.node_count, |label| self.node_count_in(label))
    }

    /// The healthy nodes of one partition.
    pub fn node_count_in(&self, label: &Label) -> u32 {
        self.partition_of(label).map_or(0, |id| self.partitions[id].node_count)
    }
}

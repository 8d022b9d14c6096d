//! The nodes and their partitions. Each change of a node keeps the index of free room right.

mod census;
mod index;
mod node;
mod partition;
mod sorted;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use foldhash::HashMap;
use heddle_model::settings::{AssignmentsPerHeartbeat, NodeOrder};
use heddle_model::{Attributes, Host, Label, NodeId, Rack, Resources};
use slotmap::SlotMap;

pub(crate) use census::Census;
pub(crate) use index::{Need, NodeIndex};
pub(crate) use node::{Node, Reservation};
pub(crate) use partition::{Blank, ByPartition, Partition, PartitionId, PartitionPair, blank};

use crate::demand::{RequestRef, SizeKey};
use crate::measure::Measure;
use crate::preemption::PlanKey;
use node::LargestNode;

slotmap::new_key_type! {
    /// Valid from [`Scheduler::add_node`](crate::Scheduler::add_node) until the node is removed.
    pub struct NodeKey;
}

#[derive(Clone)]
pub(crate) struct Nodes {
    /// The parts of it that are used here cannot change while the scheduler runs.
    measure: Measure,
    order: NodeOrder,
    nodes: SlotMap<NodeKey, Node>,
    /// Each node is here under all its [names](Node::names).
    by_host: HashMap<Host, Vec<NodeKey>>,
    /// A partition stays when its label is removed, since accounts and requests may name it.
    partitions: Vec<Partition>,
    by_label: BTreeMap<Label, PartitionId>,
    /// The shared partitions that have a healthy node.
    borrowable: BTreeSet<PartitionId>,
    /// These three cover the healthy nodes of all partitions.
    count: u32,
    size: Resources,
    largest: LargestNode,
    reservations_made: u64,
    /// The partitions in which a node has gained room since the last pass.
    gained: Vec<PartitionId>,
    /// The nodes whose reservation or plans may now be served.
    due: BTreeSet<NodeKey>,
    /// Explanations' answers, which each take a look at all nodes. They last until a node changes.
    nearest_sizes: RefCell<BTreeMap<(PartitionId, SizeKey), Option<Resources>>>,
    censuses: RefCell<BTreeMap<(PartitionId, SizeKey), Census>>,
}

impl Nodes {
    pub fn new(measure: Measure, order: NodeOrder) -> Nodes {
        let mut nodes = Nodes {
            measure,
            order,
            nodes: SlotMap::default(),
            by_host: HashMap::default(),
            partitions: Vec::new(),
            by_label: BTreeMap::new(),
            borrowable: BTreeSet::new(),
            count: 0,
            size: Resources::default(),
            largest: LargestNode::default(),
            reservations_made: 0,
            gained: Vec::new(),
            due: BTreeSet::new(),
            nearest_sizes: RefCell::default(),
            censuses: RefCell::default(),
        };
        nodes.declare(Label::default(), true);
        nodes
    }

    pub fn get(&self, key: NodeKey) -> Option<&Node> {
        self.nodes.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.values()
    }

    pub fn healthy_in(&self, partition: PartitionId) -> impl Iterator<Item = &Node> + Clone {
        self.iter().filter(move |node| node.is_healthy() && node.partition == partition)
    }

    pub fn on_host(&self, host: &Host) -> impl Iterator<Item = &Node> + use<'_> {
        self.by_host.get(host).into_iter().flatten().map(|&key| &self[key])
    }

    /// The healthy nodes of a rack.
    pub fn on_rack(&self, rack: &Rack) -> impl Iterator<Item = NodeKey> {
        self.partitions.iter().flat_map(move |partition| partition.index.on_rack(rack))
    }

    /// The number of healthy nodes.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The sum of the healthy nodes.
    pub fn size(&self) -> &Resources {
        &self.size
    }

    /// The most of each resource that any one healthy node has.
    pub fn largest(&self) -> Option<&Resources> {
        self.largest.size()
    }

    #[inline]
    pub fn partition(&self, id: PartitionId) -> &Partition {
        &self.partitions[id.0]
    }

    /// The default partition comes first. Those of removed labels are included.
    pub fn partition_ids(&self) -> impl ExactSizeIterator<Item = PartitionId> + use<> {
        (0..self.partitions.len()).map(PartitionId)
    }

    pub fn declared(&self) -> impl Iterator<Item = PartitionId> {
        self.partition_ids().filter(|&id| self.partition(id).declared)
    }

    /// The partition that a label has or once had.
    pub fn partition_named(&self, label: &Label) -> Option<PartitionId> {
        self.by_label.get(label).copied()
    }

    pub fn partition_of(&self, label: &Label) -> Option<PartitionId> {
        self.partition_named(label).filter(|&id| self.partition(id).declared)
    }

    /// The pairs whose containers would run on the nodes of `partition`.
    #[inline]
    pub fn pairs_running_in(&self, partition: PartitionId) -> impl Iterator<Item = PartitionPair> {
        let borrowed = self.borrowable.get(&partition).copied().map(PartitionPair::borrowing);
        std::iter::once(PartitionPair::own(partition)).chain(borrowed)
    }

    /// The pairs that serve the requests for `partition`.
    #[inline]
    pub fn pairs_asking_for(&self, partition: PartitionId) -> impl Iterator<Item = PartitionPair> {
        let borrowed = self.borrowable.iter().take_while(move |_| partition.is_default());
        std::iter::once(PartitionPair::own(partition))
            .chain(borrowed.copied().map(PartitionPair::borrowing))
    }

    /// Every pair that has a node to run on.
    pub fn pairs(&self) -> impl Iterator<Item = PartitionPair> {
        let peopled = self.partition_ids().filter(|&id| self.partition(id).node_count > 0);
        peopled.flat_map(|id| self.pairs_running_in(id))
    }

    pub fn is_borrowable(&self, partition: PartitionId) -> bool {
        self.borrowable.contains(&partition)
    }

    pub fn has_gains(&self) -> bool {
        !self.gained.is_empty()
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Adds a label's partition, or brings back that of a removed label.
    pub fn declare(&mut self, label: Label, exclusive: bool) {
        let id = *self.by_label.entry(label.clone()).or_insert_with(|| {
            self.partitions.push(Partition::new(label, self.measure.width(), self.order));
            PartitionId(self.partitions.len() - 1)
        });
        (self.partitions[id.0].declared, self.partitions[id.0].exclusive) = (true, exclusive);
    }

    pub fn undeclare(&mut self, partition: PartitionId) {
        self.partitions[partition.0].declared = false;
    }

    /// The node is not healthy yet.
    pub fn add(
        &mut self,
        id: NodeId,
        name: Host,
        rack: Rack,
        partition: PartitionId,
        size: Resources,
        assignments: AssignmentsPerHeartbeat,
    ) -> NodeKey {
        let node = |key| Node::new(key, id, name, rack, partition, size, assignments);
        let key = self.nodes.insert_with_key(node);
        for name in self.nodes[key].names() {
            self.by_host.entry(name.clone()).or_default().push(key);
        }
        key
    }

    /// The node must not be healthy.
    pub fn remove(&mut self, key: NodeKey) {
        for name in self.nodes.remove(key).expect("the node exists").names() {
            let on_host = self.by_host.get_mut(name).expect("its host lists it");
            on_host.retain(|&other| other != key);
            if on_host.is_empty() {
                self.by_host.remove(name);
            }
        }
    }

    /// Puts a node into its partition if it is out, and takes it out if it is in.
    pub fn flip_health(&mut self, key: NodeKey) {
        let node = &mut self.nodes[key];
        let partition = &mut self.partitions[node.partition.0];
        let sign = if let Some(slot) = node.slot.take() {
            partition.index.remove(slot, &node.rack);
            -1
        } else {
            node.slot = Some(partition.index.insert(key, &node.rack));
            1
        };
        let change = node.size.times(sign.into());
        partition.size += &change;
        partition.node_count = partition.node_count.strict_add_signed(sign);
        self.size += &change;
        self.count = self.count.strict_add_signed(sign);
        self.largest.count(&node.size, sign);
        if !partition.exclusive && partition.node_count > 0 {
            self.borrowable.insert(node.partition);
        } else {
            self.borrowable.remove(&node.partition);
        }
        self.reindex(key);
    }

    /// The node must not be healthy.
    pub fn reshape(&mut self, key: NodeKey, partition: PartitionId, size: Resources) {
        let node = &mut self.nodes[key];
        debug_assert!(!node.is_healthy());
        (node.partition, node.size) = (partition, size);
    }

    pub fn set_rack(&mut self, key: NodeKey, rack: Rack) {
        let node = &mut self.nodes[key];
        if let Some(slot) = node.slot {
            let index = &mut self.partitions[node.partition.0].index;
            index.leave_rack(slot, &node.rack);
            index.join_rack(slot, &rack);
        }
        node.rack = rack;
    }

    pub fn set_attributes(&mut self, key: NodeKey, attributes: Attributes) {
        self.nodes[key].attributes = attributes;
    }

    pub fn set_order(&mut self, order: NodeOrder) {
        if std::mem::replace(&mut self.order, order) != order {
            self.partitions.iter_mut().for_each(|partition| partition.index.set_order(order));
        }
    }

    /// Has the requests that have ruled out a healthy node look at it again, as if it had gained room.
    pub fn count_as_gain(&mut self, key: NodeKey) {
        let Node { slot, partition, .. } = self.nodes[key];
        let is_open =
            self.partitions[partition.0].index.count_as_gain(slot.expect("the node is healthy"));
        if is_open && !self.gained.contains(&partition) {
            self.gained.push(partition);
        }
    }

    /// Renews a node's assignments, and makes the room of its killed containers usable. It returns
    /// whether the heartbeat is a scheduling opportunity.
    pub fn heartbeat(
        &mut self,
        key: NodeKey,
        assignments: AssignmentsPerHeartbeat,
        gives_half: bool,
    ) -> bool {
        let node = &mut self.nodes[key];
        if !node.live || node.assignments_left != assignments || !node.stopping.is_zero() {
            (node.live, node.assignments_left) = (true, assignments);
            node.stopping = Resources::default();
            self.reindex(key);
        }
        let node = &mut self.nodes[key];
        node.room_left = gives_half.then(|| node.free().map(|amount| amount / 2));
        let is_opportunity = node.is_open() && self.measure.fits_smallest(&node.open_room());
        if is_opportunity {
            let partition = &mut self.partitions[node.partition.0];
            partition.opportunities += 1;
            if !partition.exclusive {
                self.partitions[PartitionId::DEFAULT.0].opportunities += 1;
            }
        }
        is_opportunity
    }

    /// The node takes no container until its next heartbeat.
    pub fn silence(&mut self, key: NodeKey) {
        self.nodes[key].live = false;
        self.reindex(key);
    }

    /// Adds `change` to a node's containers. Of the room that this frees, `stopping` is usable only
    /// from its next heartbeat.
    pub fn change_allocated(&mut self, key: NodeKey, change: &Resources, stopping: &Resources) {
        self.nodes[key].allocated += change;
        self.nodes[key].stopping += stopping;
        self.reindex(key);
    }

    /// Gives a node a new container, which uses up one of its assignments.
    pub fn assign(&mut self, key: NodeKey, size: &Resources, is_off_switch: bool) {
        self.nodes[key].assign(size, is_off_switch);
        self.reindex(key);
        self.advance_past(key);
    }

    pub fn reserve(&mut self, key: NodeKey, request: RequestRef, size: Resources) {
        self.reservations_made += 1;
        let reservation = Reservation { request, size, sequence: self.reservations_made };
        let node = &mut self.nodes[key];
        self.partitions[node.partition.0].add_reservation(key, &reservation);
        let earlier = node.reservation.replace(reservation);
        debug_assert!(earlier.is_none(), "node {} is reserved already", node.id);
        self.reindex(key);
        self.advance_past(key);
    }

    /// It returns the request that the node was reserved for, if it was.
    pub fn unreserve(&mut self, key: NodeKey) -> Option<RequestRef> {
        let node = &mut self.nodes[key];
        let reservation = node.reservation.take()?;
        self.partitions[node.partition.0].remove_reservation(&reservation);
        self.reindex(key);
        Some(reservation.request)
    }

    pub fn add_plan(&mut self, key: NodeKey, plan: PlanKey) {
        self.nodes[key].plans.push(plan);
    }

    pub fn remove_plan(&mut self, key: NodeKey, plan: PlanKey) {
        self.nodes[key].plans.retain(|&other| other != plan);
    }

    pub fn change_claimed(&mut self, key: NodeKey, change: &Resources) {
        self.nodes[key].claimed += change;
    }

    pub fn change_marked(&mut self, key: NodeKey, change: &Resources) {
        self.nodes[key].marked += change;
    }

    pub fn set_promised(&mut self, key: NodeKey, promised: Resources) {
        self.nodes[key].promised = promised;
        self.reindex(key);
    }

    pub fn pop_gain(&mut self) -> Option<PartitionId> {
        self.gained.pop()
    }

    pub fn pop_due(&mut self) -> Option<NodeKey> {
        self.due.pop_first()
    }

    /// Starts the next search after this node, which spreads containers.
    fn advance_past(&mut self, key: NodeKey) {
        let node = &self.nodes[key];
        let slot = node.slot.expect("only a healthy node is chosen");
        self.partitions[node.partition.0].index.advance_past(slot);
    }

    fn reindex(&mut self, key: NodeKey) {
        if !self.nearest_sizes.get_mut().is_empty() || !self.censuses.get_mut().is_empty() {
            (self.nearest_sizes, self.censuses) = Default::default();
        }
        let node = &self.nodes[key];
        // An unhealthy node is in no index.
        let Some(slot) = node.slot else { return };
        let free = node.open_room();
        let has_room = node.is_open() && self.measure.fits_smallest(&free);
        let has = has_room.then_some(Need { free: &free, size: &node.size });
        let has_gained = self.partitions[node.partition.0].index.set(slot, has);
        if has_gained && !self.gained.contains(&node.partition) {
            self.gained.push(node.partition);
        }
        if !node.plans.is_empty() || node.filled_reservation(&self.measure).is_some() {
            self.due.insert(key);
        }
    }
}

impl Index<NodeKey> for Nodes {
    type Output = Node;

    #[inline]
    fn index(&self, key: NodeKey) -> &Node {
        &self.nodes[key]
    }
}

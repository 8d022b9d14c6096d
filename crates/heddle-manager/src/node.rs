//! What the manager keeps of a node.

use std::collections::BTreeMap;
use std::net::IpAddr;

use fixedbitset::FixedBitSet;
use heddle_model::settings::DrainTime;
use heddle_model::{
    AppId, ContainerId, Grant, Grantee, NodeGauges, NodeId, NodeOrders, Resources, Signal,
    Timestamp,
};
use heddle_scheduler::NodeKey;
use rustc_hash::FxHashSet;
use slotmap::Key;

pub(crate) struct Node {
    pub http_port: u16,
    pub address: Option<IpAddr>,
    pub version: String,
    /// What it has. While it drains, the scheduler knows only of what it runs.
    pub size: Resources,
    /// If it is being decommissioned gracefully: since when, and for how long at most.
    pub drain: Option<(Timestamp, DrainTime)>,
    pub gauges: NodeGauges,
    pub healthy: bool,
    pub health_report: String,
    pub last_heard: Timestamp,
    /// Whether it has heartbeated lately enough to take containers.
    pub live: bool,
    /// What its last heartbeat listed as running, in order.
    pub listed: Vec<ContainerId>,
    /// Finished containers that it is to keep until their AM has heard.
    pub kept: FxHashSet<ContainerId>,
    /// For the next reply.
    pub kill: Vec<ContainerId>,
    pub forget: Vec<ContainerId>,
    pub clean_up: Vec<AppId>,
    pub signals: Vec<(ContainerId, Signal)>,
    pub resized: Vec<(Grant, Grantee)>,
    pub new_size: Option<Resources>,
    pub last_orders: NodeOrders,
}

impl Node {
    pub fn new(now: Timestamp) -> Node {
        Node {
            http_port: 0,
            address: None,
            version: String::new(),
            size: Resources::default(),
            drain: None,
            gauges: NodeGauges { health_checked: now, ..NodeGauges::default() },
            healthy: true,
            health_report: String::new(),
            last_heard: now,
            live: false,
            listed: Vec::new(),
            kept: FxHashSet::default(),
            kill: Vec::new(),
            forget: Vec::new(),
            clean_up: Vec::new(),
            signals: Vec::new(),
            resized: Vec::new(),
            new_size: None,
            last_orders: NodeOrders::default(),
        }
    }
}

/// A small number that no other registered node has. A later node may be given it again.
pub(crate) fn place_of(node: NodeKey) -> usize {
    // The low half of a key is its slot.
    node.data().as_ffi() as u32 as usize
}

/// Registered nodes, at a bit each, since a long application comes to have run on all of them.
#[derive(Default)]
pub(crate) struct NodeSet(FixedBitSet);

impl NodeSet {
    /// True if it is new.
    pub fn insert(&mut self, node: NodeKey) -> bool {
        self.0.grow(place_of(node) + 1);
        !self.0.put(place_of(node))
    }

    pub fn contains(&self, node: NodeKey) -> bool {
        self.0.contains(place_of(node))
    }

    pub fn remove(&mut self, node: NodeKey) {
        if self.contains(node) {
            self.0.remove(place_of(node));
        }
    }

    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.0.ones()
    }
}

/// Which nodes became unusable or usable again, and in what order. Each AM reads on from where it
/// stopped, so a change costs the same however many AMs there are.
#[derive(Default)]
pub(crate) struct NodeNews {
    pub latest: u64,
    in_order: BTreeMap<u64, NodeId>,
    by_node: BTreeMap<NodeId, u64>,
}

impl NodeNews {
    pub fn publish(&mut self, node: &NodeId) {
        self.forget(node);
        self.latest += 1;
        self.in_order.insert(self.latest, node.clone());
        self.by_node.insert(node.clone(), self.latest);
    }

    pub fn forget(&mut self, node: &NodeId) {
        if let Some(number) = self.by_node.remove(node) {
            self.in_order.remove(&number);
        }
    }

    pub fn after(&self, read: u64) -> impl Iterator<Item = &NodeId> {
        self.in_order.range(read + 1..).map(|(_, node)| node)
    }
}

/// The id that follows `id` in a sequence of replies.
pub(crate) fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}

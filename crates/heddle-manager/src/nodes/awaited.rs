//! What an earlier manager knew of the nodes that have not registered with this one yet.

use std::collections::BTreeMap;

use heddle_model::{ContainerId, ContainerSite, Host, NodeId, NodeRecord};

use crate::context::Context;
use crate::timers::Timer;

#[derive(Clone, Default)]
pub(crate) struct Awaited {
    records: BTreeMap<NodeId, NodeRecord>,
    /// The AMs of recovered attempts, by the node that has yet to say whether it runs them.
    masters: BTreeMap<NodeId, Vec<ContainerId>>,
    /// How many nodes are stored as registered.
    count: Option<u32>,
}

impl Awaited {
    /// Keeps the stored records for one expiry interval of nodes.
    pub fn restore(
        &mut self,
        records: BTreeMap<NodeId, NodeRecord>,
        count: Option<u32>,
        cx: &mut Context,
    ) {
        if !records.is_empty() {
            cx.arm_after(Timer::AwaitedNodes, cx.settings().node_expiry.value);
        }
        (self.records, self.count) = (records, count);
    }

    /// Whether as many nodes have registered as the earlier manager had, with those of all its AMs.
    pub fn are_all_back(&self, registered: u32) -> bool {
        self.masters.is_empty() && self.count.is_some_and(|count| registered >= count)
    }

    /// Returns true if this is not the count that is stored, and so must be.
    pub fn note_count(&mut self, registered: u32) -> bool {
        self.count.replace(registered) != Some(registered)
    }

    pub(super) fn record_of(&self, id: &NodeId) -> Option<&NodeRecord> {
        self.records.get(id)
    }

    pub fn take_record(&mut self, id: &NodeId) -> Option<NodeRecord> {
        self.records.remove(id)
    }

    pub fn forget_records(&mut self, cx: &mut Context) {
        std::mem::take(&mut self.records).keys().for_each(|id| cx.writes.save_node(id));
    }

    /// The nodes that were draining before the restart will be refused when they come back.
    pub fn end_drains(&mut self, cx: &mut Context) {
        for (id, record) in &mut self.records {
            if record.drain.take().is_some() {
                cx.writes.save_node(id);
            }
        }
    }

    pub fn await_master(&mut self, site: &ContainerSite) {
        self.masters.entry(site.node.clone()).or_default().push(site.id);
    }

    pub fn take_masters(&mut self, node: &NodeId) -> Vec<ContainerId> {
        self.masters.remove(node).unwrap_or_default()
    }

    /// The nodes of a host on which AMs are awaited.
    pub fn nodes_with_masters(&self, host: &Host) -> Vec<NodeId> {
        self.masters.keys().filter(|node| node.host == *host).cloned().collect()
    }
}

//! What clients, pages and the manager read. Sums that no decision needs are made here, when asked for.

mod apps;
mod queues;

use heddle_model::{
    Attributes, Host, Label, LabelInfo, NodeId, QueuePath, Rack, Refusal, Resources, Tag,
};

use crate::cluster::Cluster;
use crate::nodes::NodeKey;

#[derive(Clone, Copy)]
pub struct Reports<'a>(pub(crate) &'a Cluster);

/// What the scheduler knows of a node.
pub struct NodeView<'a> {
    pub id: &'a NodeId,
    pub rack: &'a Rack,
    pub label: &'a Label,
    pub attributes: &'a Attributes,
    pub size: &'a Resources,
    pub allocated: &'a Resources,
    pub containers: u32,
}

impl<'a> Reports<'a> {
    pub fn node(self, key: NodeKey) -> NodeView<'a> {
        let node = &self.0.nodes[key];
        NodeView {
            id: &node.id,
            rack: &node.rack,
            label: self.0.label(node.partition),
            attributes: &node.attributes,
            size: &node.size,
            allocated: &node.allocated,
            containers: self.0.containers.count_on(key) as u32,
        }
    }

    /// How many of a node's containers bear each allocation tag.
    pub fn tags_on(self, key: NodeKey) -> Vec<(Tag, u32)> {
        self.0.tags.on_node(key)
    }

    pub fn nodes_on(self, host: &Host) -> Vec<NodeKey> {
        self.0.nodes.on_host(host).map(|node| node.key).collect()
    }

    /// The sum of the healthy nodes of all partitions.
    pub fn cluster_size(self) -> Resources {
        self.0.nodes.size().clone()
    }

    /// The number of healthy nodes in one partition.
    pub fn node_count_in(self, label: &Label) -> u32 {
        self.0.nodes.partition_of(label).map_or(0, |id| self.0.nodes.partition(id).node_count)
    }

    pub fn has_node_on(self, host: &Host) -> bool {
        self.0.nodes.on_host(host).next().is_some()
    }

    /// The full path of the queue with this path or last component.
    pub fn path_of(self, name: &str) -> Result<QueuePath, Refusal> {
        Ok(self.0.queue_named(name)?.path().clone())
    }

    pub fn labels(self) -> Vec<LabelInfo> {
        let labelled = self.0.nodes.declared().skip(1).map(|id| self.0.nodes.partition(id));
        labelled.map(|p| LabelInfo { label: p.label.clone(), exclusive: p.exclusive }).collect()
    }

    /// The most that any container may have now.
    pub fn largest_container(self) -> Resources {
        self.0.largest_container()
    }

    /// Whether `amount` fits in `room`, in the resources that the calculator counts.
    pub fn fits(self, amount: &Resources, room: &Resources) -> bool {
        self.0.measure.fits(amount, room)
    }

    /// How many preemption plans have killed and then lost their request or their node.
    pub fn vain_plans(self) -> u64 {
        self.0.plans.vain()
    }
}

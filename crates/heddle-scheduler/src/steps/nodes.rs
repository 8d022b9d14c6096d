//! Nodes coming, going and heartbeating.

use heddle_model::{Label, Moment, NodeId, Rack, Resources};

use super::Scheduler;
use crate::cluster::{Cluster, Phase};
use crate::containers::Container;
use crate::nodes::NodeKey;
use crate::queues::{Change, Charge};

impl Scheduler {
    /// Adds a healthy node, which takes containers from its first heartbeat. A label that the
    /// cluster lacks leaves it in the default partition.
    pub fn add_node(&mut self, id: NodeId, rack: Rack, label: &Label, size: Resources) -> NodeKey {
        let Cluster { nodes, settings, .. } = &mut self.cluster;
        let partition = nodes.partition_of(label).unwrap_or_default();
        let name =
            if settings.names_nodes_by_port { id.to_string().into() } else { id.host.clone() };
        let key = nodes.add(id, name, rack, partition, size, settings.assignments_per_heartbeat);
        self.set_healthy(key, true);
        key
    }

    /// Removes a node whose containers have been released.
    pub fn remove_node(&mut self, key: NodeKey) {
        debug_assert_eq!(self.cluster.containers.count_on(key), 0);
        self.set_healthy(key, false);
        self.cluster.nodes.remove(key);
    }

    /// An unhealthy node is no part of its partition. Its containers are the caller's to release.
    pub fn set_healthy(&mut self, key: NodeKey, is_healthy: bool) {
        if self.cluster.nodes[key].is_healthy() == is_healthy {
            return;
        }
        self.end_promises_at(key);
        let Cluster { nodes, queues, .. } = &mut self.cluster;
        let partition = nodes[key].partition;
        let was_borrowable = nodes.is_borrowable(partition);
        nodes.flip_health(key);
        // No order is kept for the borrowers of a partition that has no node.
        let adds_pair = !was_borrowable && nodes.is_borrowable(partition);
        queues.note(if adds_pair { Change::Settings } else { Change::Nodes });
        self.offer_to_all_filters(key);
    }

    /// Changes a node that may have containers. They go on, and count in the new partition.
    pub fn reshape_node(&mut self, key: NodeKey, label: &Label, size: Resources) {
        let (node, new) =
            (&self.cluster.nodes[key], self.cluster.nodes.partition_of(label).unwrap_or_default());
        let (old, was_healthy) = (node.partition, node.is_healthy());
        if new == old && size == node.size {
            return;
        }
        self.set_healthy(key, false);
        for container in Vec::from_iter(self.cluster.containers.on_node(key)) {
            let Container { app, ref size, .. } = self.cluster.containers[container];
            let size = size.clone();
            self.charge(app, old, Charge::Container, &size, -1);
            self.charge(app, new, Charge::Container, &size, 1);
        }
        self.cluster.nodes.reshape(key, new, size);
        self.set_healthy(key, was_healthy);
    }

    /// Moves a node to another rack, as when it registers again after the topology has changed.
    pub fn set_rack(&mut self, key: NodeKey, rack: Rack) {
        if self.cluster.nodes[key].rack == rack {
            return;
        }
        // A reservation or a plan may rest on the old rack.
        self.silence(key);
        let tags = Vec::from_iter(self.cluster.containers_on(key).map(|own| (own.app, own.tags())));
        tags.iter().for_each(|(app, tags)| self.count_tags(tags, *app, key, -1));
        self.cluster.nodes.set_rack(key, rack);
        tags.iter().for_each(|(app, tags)| self.count_tags(tags, *app, key, 1));
        self.offer_to_all_filters(key);
    }

    /// The reply must carry every kill that is due on the node, since their room is usable from here
    /// on. With nothing to renew, the cost is constant.
    pub fn heartbeat(&mut self, key: NodeKey) {
        let gives_half = self.cluster.policy.assigns_half_of_free_room(&self.cluster);
        let Cluster { nodes, settings, .. } = &mut self.cluster;
        if nodes.heartbeat(key, settings.assignments_per_heartbeat, gives_half) {
            self.agenda.note_opportunity(nodes, nodes[key].partition);
        }
    }

    /// The node has missed its heartbeats, and takes no container until the next.
    pub fn silence(&mut self, key: NodeKey) {
        self.cluster.nodes.silence(key);
        self.end_promises_at(key);
    }

    /// Nothing is allocated or preempted before [`Scheduler::end_startup`], which is due at `until`.
    pub fn await_nodes(&mut self, until: Moment) {
        self.cluster.phase = Phase::Recovering(until);
    }

    pub fn awaits_nodes(&self) -> bool {
        self.cluster.is_recovering()
    }

    /// Ends [`Scheduler::await_nodes`] before its time.
    pub fn stop_awaiting_nodes(&mut self) {
        if self.cluster.is_recovering() {
            self.cluster.phase = Phase::Starting;
        }
    }

    /// From now on no container may be larger than the largest node.
    pub fn end_startup(&mut self) {
        self.cluster.phase = Phase::Running;
    }
}

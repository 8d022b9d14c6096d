//! Administrators taking nodes out of service, and changing their sizes.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::settings::{DrainTime, NodeLists, NodeResize};
use heddle_model::{Caller, ExitStatus, NodeId, NodeState, Refusal, Resources};
use heddle_scheduler::NodeKey;

use super::refuse;
use crate::apps::ContainerEnd;
use crate::nodes::Node;
use crate::{Exclusion, Manager};

/// What becomes of the registered nodes that the lists shut out.
#[derive(Clone, Copy, Debug)]
pub enum Removal {
    /// They lose their containers now.
    AtOnce,
    /// They take no new ones, and go when their applications have ended or the time is up.
    Gracefully(Option<DrainTime>),
}

impl Manager {
    /// Sets the lists and sizes at the start, when no node has registered.
    pub fn set_node_rules(&mut self, lists: NodeLists, sizes: BTreeMap<NodeId, NodeResize>) {
        self.nodes.set_lists(lists);
        self.nodes.set_sizes(sizes);
    }

    pub fn refresh_nodes(
        &mut self,
        lists: NodeLists,
        removal: Removal,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the nodes")?;
        self.nodes.set_lists(lists);
        for key in self.nodes.keys_where(|_| true) {
            let (node, lists, now) = (&self.nodes[key], self.nodes.lists(), self.cx.now());
            match (lists.check(node.id(), node.address()), removal) {
                (Ok(()), _) => self.nodes.set_drain(key, None, now, &mut self.cx),
                (Err(Exclusion::NotIncluded(..)), Removal::AtOnce) => {
                    self.remove_node(key, NodeState::Shutdown, "its node left the include list");
                }
                (Err(Exclusion::Excluded(..)), Removal::AtOnce) => self.decommission(key),
                (Err(_), Removal::Gracefully(asked)) => {
                    let time = lists.drain_time(node.id(), node.address(), asked);
                    self.nodes.set_drain(key, Some(time), now, &mut self.cx);
                }
            }
        }
        if let Removal::AtOnce = removal {
            self.nodes.awaited.end_drains(&mut self.cx);
        }
        self.nodes.watch_untracked(&mut self.cx);
        Ok(())
    }

    /// Decommissions at once all nodes that are draining.
    pub fn end_drains(&mut self, caller: &Caller) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the nodes")?;
        self.nodes.keys_where(Node::is_draining).into_iter().for_each(|key| self.decommission(key));
        self.nodes.awaited.end_drains(&mut self.cx);
        Ok(())
    }

    /// Refuses all if one of the nodes is not registered.
    pub fn resize_nodes(
        &mut self,
        sizes: &BTreeMap<NodeId, NodeResize>,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "change the size of a node")?;
        for (id, NodeResize { size, .. }) in sizes {
            if self.nodes.key_of(id).is_none() {
                return refuse(format!("there is no node {id}; `yarn node -list` shows them"));
            }
            if !Resources::default().fits_in(size) {
                return refuse(format!("the size for {id} is negative"));
            }
        }
        self.resize_registered(sizes, true);
        Ok(())
    }

    /// These sizes also hold for nodes that register later.
    pub fn refresh_node_sizes(
        &mut self,
        sizes: BTreeMap<NodeId, NodeResize>,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "change the size of a node")?;
        self.resize_registered(&sizes, false);
        self.nodes.set_sizes(sizes);
        Ok(())
    }

    fn resize_registered(&mut self, sizes: &BTreeMap<NodeId, NodeResize>, is_update: bool) {
        for (id, resize) in sizes {
            if let Some(key) = self.nodes.key_of(id) {
                self.nodes[key].resize(resize, is_update, &mut self.cx);
                self.set_overcommit(key, resize.grace);
            }
        }
    }

    /// With a `grace`, the AMs of the containers that no longer fit are warned now.
    pub(crate) fn set_overcommit(&mut self, key: NodeKey, grace: Option<Duration>) {
        let (node, cx) = (&self.nodes[key], &mut self.cx);
        node.set_grace(grace, cx);
        let all = self.apps.containers_on(key, cx);
        let excess = grace.map(|_| node.excess(all.clone(), cx)).unwrap_or_default();
        for container in all {
            let app = self.apps.owner_mut(container, cx);
            app.set_evicted(container, excess.contains(&container), cx);
        }
    }

    pub(crate) fn end_overcommit(&mut self, key: NodeKey) {
        let why = "The container was killed, as an administrator made its node smaller.";
        for excess in self.nodes[key].excess(self.apps.containers_on(key, &self.cx), &self.cx) {
            self.end_container(
                excess,
                ContainerEnd::Imposed(ExitStatus::PREEMPTED, why.to_owned()),
            );
        }
        self.set_overcommit(key, None);
    }
}

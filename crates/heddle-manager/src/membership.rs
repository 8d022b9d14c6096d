//! What administrators do to nodes: shut them out, drain them, and change their size.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;

use heddle_model::settings::{DrainTime, NodeLists, NodeResize};
use heddle_model::{Caller, ExitStatus, Host, NodeId, NodeState, Refusal, RefusalKind, Resources};
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::containers::Ending;
use crate::timers::Timer;

/// What becomes of the registered nodes that the lists shut out.
#[derive(Clone, Copy, Debug)]
pub enum Removal {
    /// They lose their containers now.
    AtOnce,
    /// They take no new ones, and go when their applications have ended or the time is up.
    Gracefully(Option<DrainTime>),
}

fn names(id: &NodeId, address: Option<IpAddr>) -> impl Iterator<Item = Host> {
    [id.host.clone()].into_iter().chain(address.map(|ip| ip.to_string().into()))
}

impl Manager {
    /// For the start, when no node has registered.
    pub fn set_node_rules(&mut self, lists: NodeLists, sizes: BTreeMap<NodeId, NodeResize>) {
        (self.node_lists, self.node_sizes) = (lists, sizes);
    }

    /// Why a node may not be part of the cluster.
    pub(crate) fn exclusion(&self, id: &NodeId, address: Option<IpAddr>) -> Option<String> {
        let NodeLists { include, exclude, .. } = &self.node_lists;
        let fix = "and run `yarn rmadmin -refreshNodes`";
        if names(id, address).any(|name| exclude.value.contains_key(&name)) {
            return Some(format!(
                "node {id} is excluded ({}); take it off that list, {fix}",
                exclude.origin
            ));
        }
        let is_included = include.value.is_empty()
            || names(id, address).any(|name| include.value.contains(&name));
        (!is_included).then(|| {
            format!("node {id} is not included ({}); add it to that list, {fix}", include.origin)
        })
    }

    pub fn refresh_nodes(
        &mut self,
        lists: NodeLists,
        removal: Removal,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the nodes")?;
        self.node_lists = lists;
        for key in self.nodes.keys().collect::<Vec<_>>() {
            let (id, address) = (self.scheduler.node(key).id.clone(), self.nodes[key].address);
            match (self.exclusion(&id, address), removal) {
                (None, _) => self.set_drain(key, None),
                (Some(_), Removal::AtOnce) => self.decommission(key),
                (Some(_), Removal::Gracefully(time)) => {
                    let own = |name| self.node_lists.exclude.value.get(&name).copied().flatten();
                    let time = names(&id, address).find_map(own).or(time);
                    self.set_drain(key, Some(time.unwrap_or(self.node_lists.drain_time)));
                }
            }
        }
        Ok(())
    }

    /// Decommissions at once all nodes that are draining.
    pub fn end_drains(&mut self, caller: &Caller) -> Result<(), Refusal> {
        self.check_admin(caller, "refresh the nodes")?;
        let draining = self.nodes.iter().filter(|(_, node)| node.drain.is_some());
        for key in draining.map(|(key, _)| key).collect::<Vec<_>>() {
            self.decommission(key);
        }
        Ok(())
    }

    fn decommission(&mut self, key: NodeKey) {
        self.remove_node(key, NodeState::Decommissioned, "its node was decommissioned");
    }

    fn set_drain(&mut self, key: NodeKey, time: Option<DrainTime>) {
        let drain = &mut self.nodes[key].drain;
        let (was_draining, since) = (drain.is_some(), drain.map_or(self.now, |(since, _)| since));
        *drain = time.map(|time| (since, time));
        if was_draining != time.is_some() {
            self.scheduler.silence(key);
            self.apply_size(key);
            self.node_news.publish(self.scheduler.node(key).id);
        }
    }

    /// A draining node's free room is no part of the cluster.
    fn apply_size(&mut self, key: NodeKey) {
        let (node, view) = (&self.nodes[key], self.scheduler.node(key));
        let size = if node.drain.is_some() { view.allocated } else { &node.size };
        let (label, size) = (view.label.clone(), size.clone());
        self.scheduler.reshape_node(key, &label, size);
    }

    /// At a draining node's heartbeat. True if that was its last.
    pub(crate) fn drain(&mut self, key: NodeKey) -> bool {
        self.apply_size(key);
        let node = &self.nodes[key];
        let is_late = matches!(node.drain, Some((since, DrainTime::Limited(time))) if self.now >= since + time);
        // An application that has run here may still need its files, such as a map's output.
        let is_unused = || {
            let mut live = self.apps.values().filter_map(|app| app.live.as_ref());
            self.scheduler.node(key).containers == 0
                && !live.any(|live| live.nodes.contains(self.nodes[key].place))
        };
        // The last applications' logs are gathered once the node has been told of their end.
        let is_over = is_late || (node.clean_up.is_empty() && is_unused());
        if is_over {
            self.decommission(key);
        }
        is_over
    }

    /// Refuses all if one of the nodes is not registered.
    pub fn resize_nodes(
        &mut self,
        sizes: &BTreeMap<NodeId, NodeResize>,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "change the size of a node")?;
        for (id, NodeResize { size, .. }) in sizes {
            let fault = match self.node_keys.get(id) {
                None => format!("there is no node {id}; `yarn node -list` shows them"),
                Some(_) if !Resources::default().fits_in(size) => {
                    format!("the size for {id} is negative")
                }
                Some(_) => continue,
            };
            return Err(RefusalKind::Other.because(fault));
        }
        sizes.iter().for_each(|(id, resize)| self.resize_node(id, resize));
        Ok(())
    }

    /// These sizes also hold for nodes that register later.
    pub fn refresh_node_sizes(
        &mut self,
        sizes: BTreeMap<NodeId, NodeResize>,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "change the size of a node")?;
        sizes.iter().for_each(|(id, resize)| self.resize_node(id, resize));
        self.node_sizes = sizes;
        Ok(())
    }

    fn resize_node(&mut self, id: &NodeId, resize: &NodeResize) {
        let Some(&key) = self.node_keys.get(id) else { return };
        let node = &mut self.nodes[key];
        node.size = resize.of(&node.size);
        node.new_size = Some(node.size.clone());
        self.apply_size(key);
        self.timers.cancel(Timer::Overcommit(key));
        if let Some(grace) = resize.grace {
            self.timers.arm(Timer::Overcommit(key), self.now + grace);
        }
    }

    /// Kills tasks before AMs and the young before the old, until the rest fit.
    pub(crate) fn end_overcommit(&mut self, key: NodeKey) {
        let mut containers = self.containers_on(key);
        containers.sort_by_cached_key(|id| {
            let container = self.scheduler.container(self.live(id.app())?.key, id.number)?;
            Some((container.is_master, Reverse((container.created, id.number))))
        });
        for id in containers {
            if self.scheduler.fits(self.scheduler.node(key).allocated, &self.nodes[key].size) {
                return;
            }
            let why = "The container was killed, as an administrator made its node smaller.";
            self.end_container(id, Ending::Imposed(ExitStatus::PREEMPTED, why.to_owned()));
        }
    }
}

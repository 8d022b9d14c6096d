//! The include and exclude lists, which say what nodes may be part of the cluster.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use heddle_model::settings::{DrainTime, NodeLists, NodeResize};
use heddle_model::{Caller, Host, NodeId, NodeState, Refusal};

use crate::Manager;
use crate::timers::Timer;

/// Each check looks at all former nodes, so those that go together share one.
const UNTRACKED_CHECK_DELAY: Duration = Duration::from_secs(1);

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

/// Whether there is an include list, and neither it nor the exclude list names the node.
fn is_untracked(lists: &NodeLists, id: &NodeId, address: Option<IpAddr>) -> bool {
    let is_named =
        |name: Host| lists.include.value.contains(&name) || lists.exclude.value.contains_key(&name);
    !lists.include.value.is_empty() && !names(id, address).any(is_named)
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
                (None, _) => self.set_drain(key, None, self.now),
                (Some(_), Removal::AtOnce) if is_untracked(&self.node_lists, &id, address) => {
                    self.remove_node(key, NodeState::Shutdown, "its node left the include list");
                }
                (Some(_), Removal::AtOnce) => self.decommission(key),
                (Some(_), Removal::Gracefully(time)) => {
                    let own = |name| self.node_lists.exclude.value.get(&name).copied().flatten();
                    let time = names(&id, address).find_map(own).or(time);
                    self.set_drain(key, Some(time.unwrap_or(self.node_lists.drain_time)), self.now);
                }
            }
        }
        if let Removal::AtOnce = removal {
            self.end_awaited_drains();
        }
        self.watch_untracked_nodes();
        Ok(())
    }

    pub(crate) fn watch_untracked_nodes(&mut self) {
        if !self.node_lists.include.value.is_empty() {
            self.timers.arm(Timer::UntrackedNodes, self.now + UNTRACKED_CHECK_DELAY);
        }
    }

    /// On a cluster that grows and shrinks, the counts of lost nodes would otherwise never fall.
    pub(crate) fn forget_untracked_nodes(&mut self) {
        let mut expired = Vec::new();
        for (id, node) in &mut self.former_nodes {
            let is_untracked = is_untracked(&self.node_lists, id, node.address);
            node.untracked_since = is_untracked.then(|| node.untracked_since.unwrap_or(self.now));
            match node.untracked_since.map(|since| since + self.settings.untracked_node_timeout) {
                Some(deadline) if deadline <= self.now => expired.push(id.clone()),
                Some(deadline) => self
                    .timers
                    .arm(Timer::UntrackedNodes, deadline.max(self.now + UNTRACKED_CHECK_DELAY)),
                None => {}
            }
        }
        expired.iter().for_each(|id| self.forget_former_node(id));
    }
}

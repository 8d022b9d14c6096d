//! Administrators changing the size of nodes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::settings::NodeResize;
use heddle_model::{Caller, ContainerId, ExitStatus, NodeId, Refusal, RefusalKind, Resources};
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::containers::ByNumber;
use crate::containers::Ending;
use crate::timers::Timer;

impl Manager {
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
        for (id, resize) in sizes {
            let key = self.node_keys[id];
            self.resize_node(key, resize);
            self.nodes[key].has_updated_size = true;
        }
        Ok(())
    }

    /// These sizes also hold for nodes that register later.
    pub fn refresh_node_sizes(
        &mut self,
        sizes: BTreeMap<NodeId, NodeResize>,
        caller: &Caller,
    ) -> Result<(), Refusal> {
        self.check_admin(caller, "change the size of a node")?;
        for (id, resize) in &sizes {
            if let Some(&key) = self.node_keys.get(id) {
                self.resize_node(key, resize);
                self.nodes[key].has_updated_size = false;
            }
        }
        self.node_sizes = sizes;
        Ok(())
    }

    pub(crate) fn resize_node(&mut self, key: NodeKey, resize: &NodeResize) {
        let node = &mut self.nodes[key];
        node.size = resize.of(&node.size);
        node.new_size = Some(node.size.clone());
        self.apply_size(key);
        self.set_overcommit(key, resize.grace);
    }

    /// With a `grace`, the AMs of the containers that no longer fit are warned now.
    pub(crate) fn set_overcommit(&mut self, key: NodeKey, grace: Option<Duration>) {
        self.save_node(key);
        self.timers.cancel(Timer::Overcommit(key));
        let mut excess = Vec::new();
        if let Some(grace) = grace {
            self.timers.arm(Timer::Overcommit(key), self.now + grace);
            excess = self.excess_on(key);
        }
        for id in self.containers_on(key) {
            let Some(live) = self.live_mut(id.app()) else { continue };
            if excess.contains(&id) {
                live.attempt.evicted.insert(id.number);
            } else {
                live.attempt.evicted.remove(&id.number);
            }
        }
    }

    /// The containers that must go for the rest to fit: tasks before AMs, the young before the old.
    fn excess_on(&self, key: NodeKey) -> Vec<ContainerId> {
        let container = |id: ContainerId| {
            Some((id, self.scheduler.container(self.live(id.app())?.key, id.number)?))
        };
        let mut all: Vec<_> = self.containers_on(key).into_iter().filter_map(container).collect();
        all.sort_by_key(|(id, own)| (own.is_master, Reverse((own.created, id.number))));
        let mut left = self.scheduler.node(key).allocated.clone();
        let excess = all.into_iter().take_while(|(_, container)| {
            let is_over = !self.scheduler.fits(&left, &self.nodes[key].size);
            left -= &container.size;
            is_over
        });
        excess.map(|(id, _)| id).collect()
    }

    pub(crate) fn end_overcommit(&mut self, key: NodeKey) {
        for id in self.excess_on(key) {
            let why = "The container was killed, as an administrator made its node smaller.";
            self.end_container(id, Ending::Imposed(ExitStatus::PREEMPTED, why.to_owned()));
        }
        self.set_overcommit(key, None);
    }
}

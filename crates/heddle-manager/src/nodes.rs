//! The resource tracker: nodes registering, heartbeating, leaving and being lost.

use std::mem::take;
use std::time::Duration;

use heddle_model::settings::LabelSource;
use heddle_model::{
    ContainerId, FinishedContainer, HeartbeatReply, HeartbeatResponse, Label, NodeHeartbeat,
    NodeId, NodeRegistration, NodeReport, NodeState, Rack, Resources,
};
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::app::clip;
use crate::containers::Ending;
use crate::node::{FormerNode, Node, next_response_id};
use crate::timers::Timer;

/// NodeManagers on free ports take a new name at every start.
const FORMER_NODES_KEPT: usize = 20_000;
/// As in DNS.
pub(crate) const LONGEST_HOST: usize = 255;

fn take_distinct<T: Ord>(list: &mut Vec<T>) -> Vec<T> {
    list.sort_unstable();
    list.dedup();
    take(list)
}

fn decommissioned(id: &NodeId) -> HeartbeatReply {
    HeartbeatReply::Shutdown(format!("node {id} has been decommissioned"))
}

impl Manager {
    /// The error tells the node why it must shut down.
    pub fn register_node(
        &mut self,
        registration: NodeRegistration,
        rack: Rack,
    ) -> Result<(), String> {
        let NodeRegistration {
            id,
            http_port,
            size: own_size,
            version,
            label,
            running,
            finished,
            apps,
            logs,
            address,
        } = registration;
        if id.host.as_str().len() > LONGEST_HOST {
            return Err(format!("a node's host name may have {LONGEST_HOST} bytes"));
        }
        let (details, running) =
            (&running, Vec::from_iter(running.iter().map(|container| container.id)));
        let is_draining = match self.node_keys.get(&id) {
            Some(&key) => self.nodes[key].drain.is_some(),
            None => self.awaited_nodes.get(&id).is_some_and(|record| record.drain.is_some()),
        };
        if let Some(why) = self.exclusion(&id, address).filter(|_| !is_draining) {
            // The node will shut down, so no AM there is worth waiting for.
            self.lose_masters(&id);
            return Err(why);
        }
        let size = self.node_sizes.get(&id).map_or(own_size.clone(), |resize| resize.of(&own_size));
        let settings = self.scheduler.settings();
        let least =
            Resources::new(settings.minimum_allocation.memory, settings.minimum_allocation.vcores);
        if !least.fits_in(&size) {
            return Err(format!(
                "node {id} has {}, less than the smallest container of {}; raise \
                 yarn.nodemanager.resource.* or lower yarn.scheduler.minimum-allocation-*",
                settings.resource_types.describe(&size),
                settings.resource_types.describe(&least),
            ));
        }
        let label = self.label_for(&id, label).unwrap_or_default();
        let key = match self.node_keys.get(&id) {
            Some(&key) => {
                if running.is_empty() && apps.is_empty() {
                    self.lose_containers(key, "its node was restarted");
                }
                self.scheduler.reshape_node(key, &label, size.clone());
                self.scheduler.set_rack(key, rack);
                if take(&mut self.nodes[key].has_updated_size) {
                    self.save_node(key);
                }
                self.reconcile_containers(key, running.clone(), finished);
                // Kills that were sent before may never have arrived, so all are looked at again.
                let node = &mut self.nodes[key];
                node.last_heard = self.now;
                node.last_orders = HeartbeatResponse::default();
                node.listed.clear();
                self.reconcile_containers(key, running, Vec::new());
                key
            }
            None => {
                let key = self.scheduler.add_node(id.clone(), rack, &label, size.clone());
                self.nodes.insert(key, Node::new(self.node_places.take(key), self.clock()));
                if self.former_nodes.remove(&id).is_some() {
                    self.node_news.publish(&id);
                }
                self.node_keys.insert(id.clone(), key);
                self.timers.arm(Timer::Node(key), self.now + self.settings.node_expiry.value);
                self.adopt(key, details, &finished);
                self.reconcile_containers(key, running, finished);
                key
            }
        };
        let node = &mut self.nodes[key];
        (node.http_port, node.address, node.version) = (http_port, address, clip(version));
        node.new_size = (size != own_size).then(|| size.clone());
        node.size = size;
        for app in apps {
            match self.apps.get_mut(&app).and_then(|app| app.live.as_mut()) {
                Some(live) => drop(live.nodes.insert(self.nodes[key].place)),
                None => self.nodes[key].clean_up.push(app),
            }
            self.await_logs(app, key);
        }
        self.note_logs(&id, logs);
        if let Some(record) = self.awaited_nodes.remove(&id) {
            self.restore_node(key, record);
        }
        self.apply_size(key);
        Ok(())
    }

    /// The label that a node has, given the one that it claims. `None` leaves it as it is.
    pub(crate) fn label_for(&self, id: &NodeId, claimed: Option<Label>) -> Option<Label> {
        match self.settings.label_source {
            LabelSource::Disabled => None,
            LabelSource::Nodes => claimed.filter(|label| self.scheduler.has_label(label)),
            LabelSource::Administrator => {
                let assigned = |port| self.assigned_labels.get(&(id.host.clone(), port));
                assigned(id.port).or_else(|| assigned(0)).cloned()
            }
        }
    }

    pub fn node_heartbeat(&mut self, heartbeat: NodeHeartbeat) -> HeartbeatReply {
        let NodeHeartbeat {
            id,
            response_id,
            running,
            finished,
            healthy,
            health_report,
            label,
            gauges,
            logs,
            grown,
        } = heartbeat;
        let Some(&key) = self.node_keys.get(&id) else {
            return match self.former_nodes.get(&id).map(|node| node.report.state) {
                Some(NodeState::Decommissioned) => decommissioned(&id),
                _ => HeartbeatReply::Resync(format!("node {id} is not registered")),
            };
        };
        let node = &mut self.nodes[key];
        node.last_heard = self.now;
        let expected = node.last_orders.response_id;
        if next_response_id(response_id) == expected {
            return HeartbeatReply::Continue(node.last_orders.clone());
        }
        if response_id != expected {
            return HeartbeatReply::Resync(format!("heartbeat {response_id} came, not {expected}"));
        }
        (node.health_report, node.gauges) = (clip(health_report), gauges);
        if !std::mem::replace(&mut node.live, true) {
            self.timers.arm(Timer::Node(key), self.now + self.silence_limit());
        }

        self.reconcile_containers(key, running, finished);
        self.note_logs(&id, logs);
        for (container, size) in grown {
            self.confirm_growth(container, &size, key);
        }
        // A node is often drained because it is failing, and the drain is to save its work.
        let node = &mut self.nodes[key];
        if node.drain.is_none() && std::mem::replace(&mut node.healthy, healthy) != healthy {
            self.scheduler.set_healthy(key, healthy);
            self.lose_containers(key, "its node became unhealthy");
            self.node_news.publish(&id);
        }
        if label.is_some()
            && let Some(label) = self.label_for(&id, label)
        {
            self.relabel(key, &label);
        }
        if self.nodes[key].drain.is_none() {
            self.scheduler.heartbeat(key);
        } else if self.drain(key) {
            return decommissioned(&id);
        }

        let node = &mut self.nodes[key];
        node.last_orders = HeartbeatResponse {
            response_id: next_response_id(expected),
            next_heartbeat: self.settings.node_heartbeat,
            kill: take_distinct(&mut node.kill),
            forget: take_distinct(&mut node.forget),
            clean_up: take_distinct(&mut node.clean_up),
            signals: take(&mut node.signals),
            resized: take(&mut node.resized),
            size: node.new_size.take(),
        };
        HeartbeatReply::Continue(node.last_orders.clone())
    }

    /// Whether the label that a node claimed is the one that it has.
    pub fn node_has_label(&self, id: &NodeId, label: &Label) -> bool {
        self.node_keys.get(id).is_some_and(|&key| self.scheduler.node(key).label == label)
    }

    pub(crate) fn relabel(&mut self, key: NodeKey, label: &Label) {
        let size = self.scheduler.node(key).size.clone();
        self.scheduler.reshape_node(key, label, size);
    }

    /// Takes in what a node says of its containers. A list that has not changed costs nothing.
    fn reconcile_containers(
        &mut self,
        key: NodeKey,
        mut running: Vec<ContainerId>,
        finished: Vec<FinishedContainer>,
    ) {
        running.sort_unstable();
        running.dedup();
        // Starts come first: a task that is running is kept when its AM ends in the same heartbeat.
        let gone = self.take_running(key, running);
        // All are looked up first, so that their cache misses overlap.
        let are_here = Vec::from_iter(finished.iter().map(|end| self.is_on(end.id, key)));
        for (container, was_here) in finished.into_iter().zip(are_here) {
            // One that ends may take others with it.
            if was_here && self.is_on(container.id, key) {
                self.await_logs(container.id.app(), key);
                self.end_container(container.id, Ending::Reported(container));
            } else if !self.nodes[key].kept.contains(&container.id) {
                self.nodes[key].forget.push(container.id);
            }
        }
        for id in gone {
            if self.is_on(id, key) {
                self.end_container(id, Ending::lost("its node stopped reporting it"));
            }
        }
    }

    /// Takes in a node's sorted list of running containers, and gives those that have left it.
    fn take_running(&mut self, key: NodeKey, running: Vec<ContainerId>) -> Vec<ContainerId> {
        let mut gone = Vec::new();
        if self.nodes[key].listed == running {
            return gone;
        }
        let mut before = take(&mut self.nodes[key].listed).into_iter().peekable();
        for &id in &running {
            gone.extend(std::iter::from_fn(|| before.next_if(|old| *old < id)));
            if before.next_if_eq(&id).is_some() || self.note_started(id, key) {
                continue;
            }
            self.nodes[key].kill.push(id);
            if self.live(id.app()).is_none() {
                // The clean-up may have reached the node before the container did.
                self.nodes[key].clean_up.push(id.app());
            }
        }
        self.nodes[key].listed = running;
        gone.extend(before);
        gone
    }

    /// In the order of their applications and numbers.
    pub(crate) fn containers_on(&self, key: NodeKey) -> Vec<ContainerId> {
        let mut containers: Vec<_> = self.scheduler.containers_on(key).collect();
        containers.sort_unstable();
        containers
            .into_iter()
            .filter_map(|(app, number)| Some(self.live(app)?.attempt.container_id(number)))
            .collect()
    }

    fn lose_containers(&mut self, key: NodeKey, why: &str) {
        for id in self.containers_on(key) {
            self.end_container(id, Ending::lost(why));
        }
    }

    pub fn unregister_node(&mut self, id: &NodeId) {
        if let Some(&key) = self.node_keys.get(id) {
            let is_draining = self.nodes[key].drain.is_some();
            let state = if is_draining { NodeState::Decommissioned } else { NodeState::Shutdown };
            self.remove_node(key, state, "its node was shut down");
        }
    }

    /// Two heartbeats, and half of a third for jitter.
    pub(crate) fn silence_limit(&self) -> Duration {
        self.settings.node_heartbeat.saturating_mul(5) / 2
    }

    pub(crate) fn check_node(&mut self, key: NodeKey) {
        if self.journal.presumes_alive {
            return;
        }
        let (expiry, last_heard) = (&self.settings.node_expiry, self.nodes[key].last_heard);
        let (silent_at, lost_at) = (last_heard + self.silence_limit(), last_heard + expiry.value);
        if self.now >= lost_at {
            let why = format!("its node was silent for {:?} ({})", expiry.value, expiry.origin);
            return self.remove_node(key, NodeState::Lost, &why);
        }
        if self.now < silent_at {
            self.timers.arm(Timer::Node(key), silent_at);
        } else if take(&mut self.nodes[key].live) {
            self.scheduler.silence(key);
        }
        self.timers.arm(Timer::Node(key), lost_at);
    }

    pub(crate) fn remove_node(&mut self, key: NodeKey, state: NodeState, why: &str) {
        self.lose_containers(key, why);
        let node = &self.nodes[key];
        if node.drain.is_some()
            || node.has_updated_size
            || self.timers.deadline(Timer::Overcommit(key)).is_some()
        {
            self.save_node(key);
        }
        let report = NodeReport { state, drain_time: None, ..self.node_report(key) };
        self.scheduler.remove_node(key);
        self.timers.cancel(Timer::Node(key));
        self.timers.cancel(Timer::Drain(key));
        self.timers.cancel(Timer::Overcommit(key));
        if let Some(cleared) = self.node_places.leave(self.nodes[key].place) {
            for live in self.apps.live_mut() {
                live.nodes.remove_all(&cleared);
                live.log_nodes.remove_all(&cleared);
            }
        }
        let address = self.nodes.remove(key).and_then(|node| node.address);
        self.node_keys.remove(&report.id);
        self.node_news.publish(&report.id);
        let former = FormerNode { report, address, untracked_since: None };
        self.former_nodes.insert(former.report.id.clone(), former);
        self.watch_untracked_nodes();
        let reports = self.former_nodes.values().map(|node| &node.report);
        if self.former_nodes.len() > FORMER_NODES_KEPT
            && let Some(oldest) = reports.min_by_key(|node| node.last_heartbeat)
        {
            self.forget_former_node(&oldest.id.clone());
        }
    }

    pub(crate) fn forget_former_node(&mut self, id: &NodeId) {
        self.former_nodes.remove(id);
        self.node_news.forget(id);
    }
}

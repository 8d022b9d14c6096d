//! A simulated NodeManager, with no clock or socket.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use heddle_model::{
    ContainerId, ExitStatus, FinishedContainer, HeartbeatResponse, NodeGauges, NodeHeartbeat,
    NodeId, NodeRegistration, Resources, RunningContainer,
};

/// The Hadoop release whose protocol the node speaks. A manager may demand a minimum.
const VERSION: &str = "3.4.2";

pub struct Node {
    pub id: NodeId,
    size: Resources,
    pub is_heartbeating: bool,
    response_id: i32,
    /// With the time at which each ends by itself, if it does.
    running: BTreeMap<ContainerId, (Box<RunningContainer>, Option<Duration>)>,
    /// The containers that have finished and are not yet reported.
    finished: Vec<FinishedContainer>,
    /// Reported, but not yet taken in by a manager that knows the node.
    unheard: Vec<FinishedContainer>,
}

impl Node {
    pub fn new(id: NodeId, size: Resources) -> Node {
        let (running, finished, unheard) = Default::default();
        Node { id, size, is_heartbeating: false, response_id: 0, running, finished, unheard }
    }

    pub fn register(&mut self) -> NodeRegistration {
        (self.is_heartbeating, self.response_id) = (true, 0);
        NodeRegistration {
            id: self.id.clone(),
            http_port: self.id.port,
            size: self.size.clone(),
            version: VERSION.to_owned(),
            label: None,
            running: self.running.values().map(|(container, _)| (**container).clone()).collect(),
            finished: take(&mut self.unheard),
            apps: Vec::new(),
            logs: Vec::new(),
            address: None,
            physical_cores: None,
        }
    }

    pub fn start(&mut self, container: RunningContainer, ends: Option<Duration>) {
        self.running.entry(container.id).or_insert((Box::new(container), ends));
    }

    pub fn stop(&mut self, id: ContainerId, exit: ExitStatus) {
        if self.running.remove(&id).is_some() {
            self.finished.push(FinishedContainer { id, exit, diagnostics: String::new() });
        }
    }

    pub fn heartbeat(&mut self, now: Duration) -> NodeHeartbeat {
        let is_due =
            |(_, (_, ends)): &(_, &(_, Option<Duration>))| ends.is_some_and(|ends| ends <= now);
        let due: Vec<ContainerId> = self.running.iter().filter(is_due).map(|(id, _)| *id).collect();
        due.into_iter().for_each(|id| self.stop(id, ExitStatus::SUCCESS));
        self.unheard.clone_from(&self.finished);
        NodeHeartbeat {
            grown: Vec::new(),
            id: self.id.clone(),
            response_id: self.response_id,
            running: self.running.keys().copied().collect(),
            finished: take(&mut self.finished),
            healthy: true,
            health_report: String::new(),
            gauges: NodeGauges::default(),
            logs: Vec::new(),
            label: None,
        }
    }

    pub fn obey(&mut self, orders: HeartbeatResponse) {
        self.response_id = orders.response_id;
        self.unheard.clear();
        orders.kill.into_iter().for_each(|id| self.stop(id, ExitStatus::KILLED_BY_MANAGER));
        if !orders.clean_up.is_empty() {
            let orphans = self.running.keys().filter(|id| orders.clean_up.contains(&id.app()));
            for id in orphans.copied().collect::<Vec<_>>() {
                self.stop(id, ExitStatus::KILLED_AFTER_APP);
            }
        }
    }

    /// Whether the node will have something to report if it is left alone.
    pub fn has_news_ahead(&self) -> bool {
        !self.finished.is_empty() || self.running.values().any(|(_, ends)| ends.is_some())
    }
}

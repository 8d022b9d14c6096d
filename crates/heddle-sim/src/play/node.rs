//! A simulated NodeManager, with no clock or socket.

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
    /// Each with the time at which it ends by itself, if it does.
    running: Vec<(ContainerId, Option<Duration>)>,
    /// What a manager is told of them, in the same order. `None` if the node reports only ends.
    details: Option<Vec<RunningContainer>>,
    /// The containers that have finished and are not yet reported.
    finished: Vec<FinishedContainer>,
    /// Reported, but not yet taken in by a manager that knows the node.
    unheard: Vec<FinishedContainer>,
}

impl Node {
    pub fn new(id: NodeId, size: Resources) -> Node {
        let (running, finished, unheard) = Default::default();
        let (is_heartbeating, response_id, details) = (false, 0, Some(Vec::new()));
        Node { id, size, is_heartbeating, response_id, running, details, finished, unheard }
    }

    /// For a manager that presumes containers alive and never restarts, and so need not be told
    /// what runs.
    pub fn reporting_only_ends(self) -> Node {
        Node { details: None, ..self }
    }

    pub fn register(&mut self) -> NodeRegistration {
        (self.is_heartbeating, self.response_id) = (true, 0);
        NodeRegistration {
            id: self.id.clone(),
            http_port: self.id.port,
            size: self.size.clone(),
            version: VERSION.to_owned(),
            label: None,
            running: self.details.clone().unwrap_or_default(),
            finished: take(&mut self.unheard),
            apps: Vec::new(),
            logs: Vec::new(),
            address: None,
            physical_cores: None,
        }
    }

    pub fn start(&mut self, container: RunningContainer, ends: Option<Duration>) {
        self.start_lazily(container.id, ends, || container);
    }

    pub fn start_lazily(
        &mut self,
        id: ContainerId,
        ends: Option<Duration>,
        container: impl FnOnce() -> RunningContainer,
    ) {
        match &mut self.details {
            None => self.running.push((id, ends)),
            Some(details) => {
                if let Err(place) = self.running.binary_search_by_key(&id, |(id, _)| *id) {
                    self.running.insert(place, (id, ends));
                    details.insert(place, container());
                }
            }
        }
    }

    pub fn stop(&mut self, id: ContainerId, exit: ExitStatus) {
        self.stop_where(exit, |(own, _)| own == id);
    }

    fn stop_where(
        &mut self,
        exit: ExitStatus,
        is_over: impl Fn((ContainerId, Option<Duration>)) -> bool,
    ) {
        if let Some(details) = &mut self.details {
            let mut goes_on = self.running.iter().map(|own| !is_over(*own));
            details.retain(|_| goes_on.next() == Some(true));
        }
        let ended = self.running.extract_if(.., |own| is_over(*own));
        let finished = |(id, _)| FinishedContainer { id, exit, diagnostics: String::new() };
        self.finished.extend(ended.map(finished));
    }

    pub fn heartbeat(&mut self, now: Duration) -> NodeHeartbeat {
        self.stop_where(ExitStatus::SUCCESS, |(_, ends)| ends.is_some_and(|ends| ends <= now));
        if self.details.is_some() {
            self.unheard.clone_from(&self.finished);
        }
        NodeHeartbeat {
            grown: Vec::new(),
            id: self.id.clone(),
            response_id: self.response_id,
            running: self.details.iter().flatten().map(|container| container.id).collect(),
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
            let is_orphan = |(id, _): (ContainerId, _)| orders.clean_up.contains(&id.app());
            self.stop_where(ExitStatus::KILLED_AFTER_APP, is_orphan);
        }
    }

    /// Whether the node will have something to report if it is left alone.
    pub fn has_news_ahead(&self) -> bool {
        !self.finished.is_empty() || self.running.iter().any(|(_, ends)| ends.is_some())
    }
}

use std::time::Duration;

use crate::{AppId, ContainerId, FinishedContainer, Label, NodeId, Resources};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRegistration {
    pub id: NodeId,
    pub http_port: u16,
    pub size: Resources,
    pub version: String,
    /// The label that the node gives itself. `None` if it says nothing of labels.
    pub label: Option<Label>,
    /// What a node that registers again still runs.
    pub running: Vec<ContainerId>,
    pub finished: Vec<FinishedContainer>,
    /// Applications that have files on the node.
    pub apps: Vec<AppId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeHeartbeat {
    pub id: NodeId,
    /// That of the last reply, or 0 after registering.
    pub response_id: i32,
    /// Every container that has been started and has not finished.
    pub running: Vec<ContainerId>,
    /// One may be reported more than once.
    pub finished: Vec<FinishedContainer>,
    pub healthy: bool,
    pub health_report: String,
    /// As in [`NodeRegistration::label`].
    pub label: Option<Label>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HeartbeatReply {
    Continue(NodeOrders),
    /// Register again. The text says why.
    Resync(String),
    /// Stop. The text says why.
    Shutdown(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeOrders {
    pub response_id: i32,
    pub next_heartbeat: Duration,
    pub kill: Vec<ContainerId>,
    /// Finished containers that need not be reported again.
    pub forget: Vec<ContainerId>,
    /// Applications that have ended, whose files can go.
    pub clean_up: Vec<AppId>,
}

use std::net::IpAddr;
use std::time::Duration;

use crate::{
    AllocationTags, AppId, ContainerId, FinishedContainer, Grant, Grantee, Label, LogStatus,
    NodeId, Resources, Signal, Timestamp,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRegistration {
    pub id: NodeId,
    pub http_port: u16,
    pub size: Resources,
    pub version: String,
    /// The processors of its machine, if it says. Its utilization is counted in these.
    pub physical_cores: Option<u32>,
    /// The label that the node gives itself. `None` if it says nothing of labels.
    pub label: Option<Label>,
    /// What a node that registers again still runs.
    pub running: Vec<RunningContainer>,
    pub finished: Vec<FinishedContainer>,
    /// Applications that have files on the node.
    pub apps: Vec<AppId>,
    /// As in [`NodeHeartbeat::logs`], for news that an earlier manager may have missed.
    pub logs: Vec<(AppId, LogStatus)>,
    /// What its host resolves to, which the lists of nodes may name. It is not on the wire.
    pub address: Option<IpAddr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeHeartbeat {
    pub id: NodeId,
    /// That of the last reply, or 0 after registering.
    pub response_id: i32,
    /// Every container that has been started and has not finished.
    pub running: Vec<ContainerId>,
    /// The containers that have finished. A node may report one more than once.
    pub finished: Vec<FinishedContainer>,
    pub healthy: bool,
    pub health_report: String,
    /// As in [`NodeRegistration::label`].
    pub label: Option<Label>,
    pub gauges: NodeGauges,
    /// News of the gathering of applications' logs.
    pub logs: Vec<(AppId, LogStatus)>,
    /// Containers that the node has let grow since its last heartbeat, with their new sizes.
    pub grown: Vec<(ContainerId, Resources)>,
}

/// What a node says of itself that is only shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeGauges {
    pub health_checked: Timestamp,
    pub node: Utilization,
    pub containers: Utilization,
}

/// Memory is in MiB, and the processor's time in vcores.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Utilization {
    pub physical_memory: i64,
    pub virtual_memory: i64,
    pub cpu: f32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HeartbeatReply {
    Continue(HeartbeatResponse),
    /// Register again. The text says why.
    Resync(String),
    /// Stop. The text says why.
    Shutdown(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeartbeatResponse {
    pub response_id: i32,
    pub next_heartbeat: Duration,
    pub kill: Vec<ContainerId>,
    /// Finished containers that need not be reported again.
    pub forget: Vec<ContainerId>,
    /// Applications that have ended, whose files can go.
    pub clean_up: Vec<AppId>,
    pub signals: Vec<(ContainerId, Signal)>,
    pub resized: Vec<(Grant, Grantee)>,
    /// The node's size, if an administrator has changed it.
    pub size: Option<Resources>,
}

/// All that a manager which has restarted learns of a container.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunningContainer {
    pub id: ContainerId,
    pub key: crate::RequestKey,
    pub size: Resources,
    /// The partition that was asked for.
    pub label: Label,
    pub version: u32,
    pub created: Timestamp,
    pub tags: AllocationTags,
}

impl RunningContainer {
    pub fn of(grant: &Grant, created: Timestamp) -> RunningContainer {
        let Grant { id, key, size, label, version, tags, .. } = grant.clone();
        RunningContainer { id, key, size, label, version, created, tags }
    }
}

use std::fmt;
use std::sync::Arc;

use crate::{
    Acl, AllocationTags, Constraint, ContainerId, FinalStatus, Host, Label, LogContext, NodeId,
    NodeReport, QueuePath, Rack, ResourceProfiles, Resources, UserName,
};

/// Names one request of an attempt. Lower keys are served first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestKey {
    pub priority: i32,
    /// Hadoop's `allocationRequestId`.
    pub id: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Host(Host),
    Rack(Rack),
    Any,
}

impl From<&str> for Location {
    fn from(name: &str) -> Location {
        match name {
            "*" => Location::Any,
            _ if name.starts_with('/') => Location::Rack(name.into()),
            _ => Location::Host(name.into()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Host(host) => host.fmt(f),
            Location::Rack(rack) => rack.fmt(f),
            Location::Any => f.write_str("*"),
        }
    }
}

/// One row of a request. It replaces the earlier row of the same key and location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ask {
    pub key: RequestKey,
    pub location: Location,
    pub size: Resources,
    /// How many containers are wanted, where 0 withdraws the row. The count of [`Location::Any`] is
    /// the total wanted.
    pub count: u32,
    /// False on a rack or `*` row forbids placement at that level.
    pub relax_locality: bool,
    pub label: Option<Label>,
}

impl Ask {
    pub fn anywhere(key: RequestKey, size: Resources, count: u32) -> Ask {
        Ask { key, location: Location::Any, size, count, relax_locality: true, label: None }
    }
}

/// A whole request, whose containers may bear tags and be bound by a placement constraint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchedulingRequest {
    pub key: RequestKey,
    pub size: Resources,
    pub count: u32,
    pub tags: AllocationTags,
    pub constraint: Option<Constraint>,
}

/// A constraint that an AM registers for each of its requests that has all these tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagConstraint {
    pub tags: AllocationTags,
    pub constraint: Constraint,
}

/// What is left of a request that the placement processor gives back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RejectedRequest {
    pub request: SchedulingRequest,
    /// Whether a limit of its queue or its user was in the way, and not the nodes.
    pub is_by_limit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MasterRegistration {
    pub host: String,
    /// -1 if the AM serves no clients.
    pub rpc_port: i32,
    pub tracking_url: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterResponse {
    pub queue: QueuePath,
    pub largest_container: Resources,
    /// Whether the scheduler counts vcores as well as memory.
    pub schedules_vcores: bool,
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// The tasks of earlier attempts that are still running.
    pub inherited: Vec<Grant>,
    pub profiles: Option<Arc<ResourceProfiles>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllocateRequest {
    /// That of the last reply, or 0 at first.
    pub response_id: i32,
    pub progress: f32,
    pub asks: Vec<Ask>,
    pub scheduling_requests: Vec<SchedulingRequest>,
    pub releases: Vec<ContainerId>,
    pub blacklist_additions: Vec<Location>,
    pub blacklist_removals: Vec<Location>,
    pub tracking_url: Option<String>,
    pub resizes: Vec<Resize>,
}

/// A new size for a container that the AM has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resize {
    pub id: ContainerId,
    /// The container's version as the AM knows it.
    pub version: u32,
    pub grows: bool,
    pub size: Resources,
}

/// A container whose size has changed, and so its version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resized {
    pub grant: Grant,
    pub grew: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResizeFault {
    UnknownContainer,
    /// The request has the wrong version, and this is the right one.
    WrongVersion(u32),
    /// An earlier change has not reached the AM yet.
    UnderWay,
    OutOfRange,
}

/// What goes into all of an application's tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grantee {
    pub user: UserName,
    pub log_context: Option<LogContext>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllocateReply {
    pub response_id: i32,
    pub granted: Vec<Grant>,
    /// Tasks of earlier attempts whose nodes have come back since the AM registered.
    pub inherited: Vec<Grant>,
    pub finished: Vec<FinishedContainer>,
    pub headroom: Resources,
    pub node_count: u32,
    /// Nodes that became usable or unusable since the last reply.
    /// Shared, as every AM is told of every node.
    pub updated_nodes: Vec<Arc<NodeReport>>,
    pub priority: i32,
    /// The notice that is sent while any of the application's containers is marked for preemption.
    pub preemption: Option<PreemptionNotice>,
    pub resized: Vec<Resized>,
    pub refused_resizes: Vec<(Resize, ResizeFault)>,
    pub rejected: Vec<RejectedRequest>,
}

/// Containers that will be killed unless their AM gives them back first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreemptionNotice {
    /// Hadoop's strict contract (Fair), not its negotiable one (Capacity).
    pub strict: bool,
    pub containers: Vec<ContainerId>,
    /// What the containers add up to, in the negotiable contract.
    pub asks: Vec<Ask>,
}

/// A container as its AM receives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub id: ContainerId,
    pub key: RequestKey,
    pub size: Resources,
    pub node: NodeId,
    pub node_http_port: u16,
    /// The partition that was asked for.
    pub label: Label,
    /// How often its size has changed.
    pub version: u32,
    pub tags: AllocationTags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FinishedContainer {
    pub id: ContainerId,
    pub exit: ExitStatus,
    pub diagnostics: String,
}

/// 0 to 255 from a process (128 + the signal that ended it), or one of Hadoop's negative codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitStatus(pub i32);

impl ExitStatus {
    pub const SUCCESS: ExitStatus = ExitStatus(0);
    /// The status of a container that was never launched, or whose status is not yet known.
    pub const INVALID: ExitStatus = ExitStatus(-1000);
    /// Released, expired, or lost with its node.
    pub const ABORTED: ExitStatus = ExitStatus(-100);
    pub const DISKS_FAILED: ExitStatus = ExitStatus(-101);
    pub const PREEMPTED: ExitStatus = ExitStatus(-102);
    pub const OVER_VIRTUAL_MEMORY: ExitStatus = ExitStatus(-103);
    pub const OVER_MEMORY: ExitStatus = ExitStatus(-104);
    pub const KILLED_BY_MASTER: ExitStatus = ExitStatus(-105);
    pub const KILLED_BY_MANAGER: ExitStatus = ExitStatus(-106);
    pub const KILLED_AFTER_APP: ExitStatus = ExitStatus(-107);

    /// Whether the container went wrong, and was not just ended by its AM or the manager.
    pub fn is_failure(self) -> bool {
        let ended = [
            Self::ABORTED,
            Self::PREEMPTED,
            Self::KILLED_BY_MASTER,
            Self::KILLED_BY_MANAGER,
            Self::KILLED_AFTER_APP,
        ];
        self != Self::SUCCESS && !ended.contains(&self)
    }

    /// An AM that ends so does not count against the limit on attempts.
    pub fn is_blameless(self) -> bool {
        [Self::ABORTED, Self::DISKS_FAILED, Self::PREEMPTED, Self::KILLED_BY_MANAGER]
            .contains(&self)
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An AM's last word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnregisterRequest {
    pub status: FinalStatus,
    pub diagnostics: String,
    pub tracking_url: String,
}

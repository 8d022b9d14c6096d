//! What the manager tells anyone who asks.

use std::collections::BTreeSet;
use std::fmt;

use crate::settings::FairPolicy;
use crate::{
    AppId, AttemptId, ContainerId, ExitStatus, Label, MasterRegistration, NodeId, QueuePath, Rack,
    RequestKey, Resources, Timestamp, UserName,
};

/// An enum whose values have the upper-case names that Hadoop prints.
macro_rules! states {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $($name::$variant => $text),+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

states!(AppState {
    New = "NEW",
    NewSaving = "NEW_SAVING",
    Submitted = "SUBMITTED",
    Accepted = "ACCEPTED",
    Running = "RUNNING",
    Finished = "FINISHED",
    Failed = "FAILED",
    Killed = "KILLED",
});

states!(
    /// How the work went, which a finished application's AM decides.
    FinalStatus {
        Undefined = "UNDEFINED",
        Succeeded = "SUCCEEDED",
        Failed = "FAILED",
        Killed = "KILLED",
        Ended = "ENDED",
    }
);

states!(AttemptState {
    New = "NEW",
    Submitted = "SUBMITTED",
    Scheduled = "SCHEDULED",
    AllocatedSaving = "ALLOCATED_SAVING",
    Allocated = "ALLOCATED",
    Launched = "LAUNCHED",
    Running = "RUNNING",
    Finishing = "FINISHING",
    Finished = "FINISHED",
    Failed = "FAILED",
    Killed = "KILLED",
});

states!(NodeState {
    New = "NEW",
    Running = "RUNNING",
    Unhealthy = "UNHEALTHY",
    Decommissioning = "DECOMMISSIONING",
    Decommissioned = "DECOMMISSIONED",
    Lost = "LOST",
    Rebooted = "REBOOTED",
    Shutdown = "SHUTDOWN",
});

states!(QueueState { Running = "RUNNING", Draining = "DRAINING", Stopped = "STOPPED" });

impl AppState {
    pub fn has_ended(self) -> bool {
        matches!(self, AppState::Finished | AppState::Failed | AppState::Killed)
    }
}

/// What an application, a user or a queue holds and wants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub containers: u64,
    pub allocated: Resources,
    /// Requests that hold a node until it has room: Hadoop's reserved containers.
    pub holds: u64,
    pub held: Resources,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AppReport {
    pub id: AppId,
    pub name: String,
    pub app_type: String,
    pub tags: BTreeSet<String>,
    pub user: UserName,
    /// The full path or, for an application that was never placed, the name that it gave.
    pub queue: QueuePath,
    /// The mapping rule that chose the queue, if one did.
    pub placed_by: Option<String>,
    pub priority: i32,
    pub label: Option<Label>,
    pub master_label: Option<Label>,
    pub unmanaged: bool,
    pub state: AppState,
    pub final_status: FinalStatus,
    pub diagnostics: String,
    /// 0 to 1.
    pub progress: f32,
    pub attempt: Option<AttemptId>,
    /// What the current AM registered, if it has.
    pub master: Option<MasterRegistration>,
    pub submitted: Timestamp,
    pub launched: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    /// When its lifetime runs out.
    pub expires: Option<Timestamp>,
    pub usage: Usage,
    /// Each resource times the seconds for which it was allocated, over all attempts.
    pub resource_seconds: Resources,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptReport {
    pub id: AttemptId,
    pub state: AttemptState,
    pub diagnostics: String,
    pub master: Option<MasterRegistration>,
    pub master_container: Option<ContainerId>,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerReport {
    pub id: ContainerId,
    pub key: RequestKey,
    pub size: Resources,
    pub node: NodeId,
    pub node_http_port: u16,
    pub created: Timestamp,
    /// `None` while it runs.
    pub exit: Option<ExitStatus>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeReport {
    pub id: NodeId,
    pub http_port: u16,
    pub rack: Rack,
    pub label: Label,
    pub state: NodeState,
    pub size: Resources,
    pub allocated: Resources,
    pub containers: u32,
    pub health_report: String,
    pub last_heartbeat: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueReport {
    pub path: QueuePath,
    pub state: QueueState,
    /// `None` means every label.
    pub accessible_labels: Option<BTreeSet<Label>>,
    pub default_label: Option<Label>,
    pub largest_container: Resources,
    pub is_leaf: bool,
    pub preemptable: bool,
    pub max_parallel_apps: Option<u32>,
    /// Present under the Fair dialect.
    pub fair: Option<FairReport>,
    /// Applications whose AM has a container or needs none, and those that wait for one.
    pub running_apps: u32,
    pub waiting_apps: u32,
    /// The default partition comes first.
    pub partitions: Vec<QueuePartitionReport>,
    pub children: Vec<QueueReport>,
}

/// A Fair queue's instantaneous share is its guarantee in the default partition.
#[derive(Clone, Debug, PartialEq)]
pub struct FairReport {
    pub weight: f32,
    pub policy: FairPolicy,
    pub minimum: Resources,
    /// Its share if every queue were active.
    pub steady_share: Resources,
}

states!(
    /// How a marked container went.
    PreemptionOutcome {
        Killed = "KILLED",
        Released = "RELEASED",
        Observed = "OBSERVED",
    }
);

/// One container that was preempted or, under `observe_only`, would have been.
#[derive(Clone, Debug, PartialEq)]
pub struct PreemptionReport {
    pub time: Timestamp,
    pub outcome: PreemptionOutcome,
    pub container: ContainerId,
    pub user: UserName,
    pub queue: QueuePath,
    pub node: NodeId,
    pub size: Resources,
    pub is_master: bool,
    /// Its memory times its age, in MiB-seconds.
    pub work_lost: u64,
    pub beneficiary: AppId,
    pub beneficiary_queue: QueuePath,
    /// What the beneficiary was, such as `under its fair share`.
    pub reason: String,
    /// The setting that allowed it, with its file and line.
    pub setting: String,
}

/// One queue in one partition. Fractions run from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueuePartitionReport {
    pub label: Label,
    /// The guarantee as a fraction of the parent's, and of the partition.
    pub capacity: f32,
    pub absolute_capacity: f32,
    /// The cap as a fraction of the parent's, and of the partition.
    pub maximum_capacity: f32,
    pub absolute_maximum_capacity: f32,
    /// Usage as a fraction of the guarantee. It passes 1 when the queue borrows.
    pub used_capacity: f32,
    pub am_fraction: f32,
    pub guarantee: Resources,
    pub cap: Resources,
    pub usage: Usage,
    pub pending_containers: u64,
    pub pending: Resources,
}

impl QueueReport {
    /// This queue and all below it, parents before their children.
    pub fn flatten(&self) -> Vec<&QueueReport> {
        std::iter::once(self).chain(self.children.iter().flat_map(QueueReport::flatten)).collect()
    }
}

/// How many nodes are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub running: u32,
    pub unhealthy: u32,
    pub lost: u32,
    pub shutdown: u32,
}

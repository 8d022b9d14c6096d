use std::collections::BTreeSet;

use crate::*;

/// What an application, a user or a queue holds and wants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub containers: u64,
    pub allocated: Resources,
    /// The containers that have reserved a node until it has room, and their size in all.
    pub reservations: u64,
    pub reserved: Resources,
}

impl std::ops::AddAssign<&Usage> for Usage {
    fn add_assign(&mut self, part: &Usage) {
        self.containers += part.containers;
        self.allocated += &part.allocated;
        self.reservations += part.reservations;
        self.reserved += &part.reserved;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct AppReport {
    pub id: AppId,
    pub name: String,
    pub app_type: String,
    pub tags: BTreeSet<String>,
    pub user: UserName,
    /// The full path or, for an application that was never placed, the name that it gave.
    pub queue: QueueName,
    /// The mapping rule that chose the queue, if one did.
    pub placed_by: Option<String>,
    pub priority: i32,
    pub label: Option<Label>,
    pub master_label: Option<Label>,
    pub unmanaged: bool,
    pub state: AppState,
    pub final_status: FinalStatus,
    pub diagnostics: String,
    /// The progress that the AM has reported, from 0 to 1.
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
    /// What it has as a fraction of its queue's guarantee, and of the cluster.
    pub queue_usage: f32,
    pub cluster_usage: f32,
    pub preempted: Preempted,
    /// Where the latest attempt's AM runs, or ran.
    pub master_site: Option<ContainerSite>,
    pub logs: LogStatus,
}

/// What has been lost to preemption.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preempted {
    pub tasks: u64,
    pub masters: u64,
    pub resources: Resources,
    /// Each resource times the age of its container.
    pub resource_seconds: Resources,
}

impl Preempted {
    pub fn add(&mut self, more: &Preempted) {
        self.tasks += more.tasks;
        self.masters += more.masters;
        self.resources += &more.resources;
        self.resource_seconds += &more.resource_seconds;
    }
}

/// Where to find a container's logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerSite {
    pub id: ContainerId,
    pub node: NodeId,
    pub http_port: u16,
}

/// What only the REST API shows of an application that has not ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AppDetail {
    /// The rows that still want containers.
    pub asks: Vec<Ask>,
    /// The default partition, and those in which it has or wants something.
    pub partitions: Vec<PartitionUsage>,
}

/// What an application or a user has and wants in one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartitionUsage {
    pub label: Label,
    pub allocated: Resources,
    pub reserved: Resources,
    pub pending: Resources,
    /// What counts against the limits on AMs.
    pub masters: Resources,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptReport {
    pub id: AttemptId,
    pub state: AttemptState,
    pub diagnostics: String,
    pub master: Option<MasterRegistration>,
    pub master_container: Option<ContainerId>,
    pub master_site: Option<ContainerSite>,
    /// What its AM has blacklisted, and the hosts on which earlier AMs failed.
    pub blacklist: Vec<Location>,
    pub master_blacklist: Vec<Host>,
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
    /// The container's exit status, or `None` while it runs.
    pub exit: Option<ExitStatus>,
}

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
    /// The victim's memory times its age, in MiB-seconds. For an AM, it includes the tasks that end
    /// with it.
    pub work_lost: u64,
    pub beneficiary: AppId,
    pub beneficiary_user: UserName,
    pub beneficiary_queue: QueuePath,
    /// What the beneficiary was, such as `under its fair share`.
    pub reason: String,
    /// The setting that allowed it, with its file and line.
    pub setting: String,
}
impl ContainerReport {
    pub fn site(&self) -> ContainerSite {
        ContainerSite { id: self.id, node: self.node.clone(), http_port: self.node_http_port }
    }
}

impl AppReport {
    /// A report that is made for someone who may not view the application has no attempt, and zeros
    /// in place of what it holds. One that has ended holds nothing, whoever asks.
    pub fn is_usage_known(&self) -> bool {
        self.attempt.is_some() || self.state.has_ended()
    }
}

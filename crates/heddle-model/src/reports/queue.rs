use std::collections::{BTreeMap, BTreeSet};

use crate::settings::{FairPolicy, QueueSettings};
use crate::*;

#[derive(Clone, Debug, PartialEq)]
pub struct QueueReport {
    pub path: QueuePath,
    pub state: QueueState,
    /// The labels that the queue may use. `None` means every label.
    pub accessible_labels: Option<Shared<BTreeSet<Label>>>,
    pub default_label: Option<Label>,
    pub largest_container: Resources,
    pub is_leaf: bool,
    /// Whether its containers may be preempted. Under the Capacity Scheduler, this and
    /// `preempts_within` are false while preemption is off.
    pub preemptable: bool,
    pub preempts_within: bool,
    /// The queue's weight, if its capacity is a weight.
    pub weight: Option<f32>,
    pub max_parallel_apps: Option<u32>,
    /// What a queue has only under the Fair Scheduler.
    pub fair: Option<FairReport>,
    /// Applications whose AM has a container or needs none, and those that wait for one.
    pub running_apps: u32,
    pub waiting_apps: u32,
    /// Users who are asking for containers.
    pub active_users: u32,
    pub counts: QueueCounts,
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
    /// The share that the queue would have if every queue were active.
    pub steady_share: Resources,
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

impl QueuePartitionReport {
    /// Whether it waits for a container that its guarantee has room for.
    pub fn is_below_guarantee(&self) -> bool {
        let next = self.pending.memory.checked_div(self.pending_containers.cast_signed());
        // The second test is for a queue that has its guarantee of another resource.
        next.is_some_and(|next| self.usage.allocated.memory + next <= self.guarantee.memory)
            && self.used_capacity < 1.0
    }

    pub fn load(&self) -> PartitionLoad {
        let (usage, pending) = (self.usage.clone(), self.pending.clone());
        PartitionLoad { usage, pending_containers: self.pending_containers, pending }
    }
}

impl QueueReport {
    /// This queue and all below it, parents before their children.
    pub fn flatten(&self) -> Vec<&QueueReport> {
        std::iter::once(self).chain(self.children.iter().flat_map(QueueReport::flatten)).collect()
    }
}

/// What has happened in a queue and below it since the start. What an application did before a
/// move stays with its former queue, so no total ever falls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueCounts {
    pub apps: AppCounts,
    /// The part of `apps` whose AM is unmanaged.
    pub unmanaged_apps: AppCounts,
    /// Running applications, by the least age in minutes of the bucket that each is in.
    pub running_by_age: BTreeMap<u32, u64>,
    pub containers: ContainerCounts,
    pub preempted: Preempted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AppCounts {
    pub submitted: u64,
    /// The applications that have had no container yet.
    pub pending: u64,
    pub running: u64,
    pub finished: u64,
    pub failed: u64,
    pub killed: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContainerCounts {
    /// Allocated on a host that was asked for, on such a rack, and elsewhere.
    pub allocated: [u64; 3],
    pub released: u64,
}

impl AppCounts {
    fn add(&mut self, more: &AppCounts) {
        self.submitted += more.submitted;
        self.pending += more.pending;
        self.running += more.running;
        self.finished += more.finished;
        self.failed += more.failed;
        self.killed += more.killed;
    }
}

impl QueueCounts {
    pub fn add(&mut self, more: &QueueCounts) {
        self.apps.add(&more.apps);
        self.unmanaged_apps.add(&more.unmanaged_apps);
        for (age, count) in &more.running_by_age {
            *self.running_by_age.entry(*age).or_default() += count;
        }
        for (sum, count) in self.containers.allocated.iter_mut().zip(more.containers.allocated) {
            *sum += count;
        }
        self.containers.released += more.containers.released;
        self.preempted.add(&more.preempted);
    }

    /// Takes off the submissions, containers and preemptions that `earlier` had already.
    pub fn deduct(&mut self, earlier: &QueueCounts) {
        self.apps.submitted -= earlier.apps.submitted;
        self.unmanaged_apps.submitted -= earlier.unmanaged_apps.submitted;
        for (sum, count) in self.containers.allocated.iter_mut().zip(earlier.containers.allocated) {
            *sum -= count;
        }
        self.containers.released -= earlier.containers.released;
        self.preempted.tasks -= earlier.preempted.tasks;
        self.preempted.masters -= earlier.preempted.masters;
        self.preempted.resources -= &earlier.preempted.resources;
        self.preempted.resource_seconds -= &earlier.preempted.resource_seconds;
    }
}

/// How long the oldest requests in a queue and below it have wanted containers without a break.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OldestWaits {
    pub master: std::time::Duration,
    pub task: std::time::Duration,
}

/// What only the REST API and the metrics show of a queue. All from `active_apps` on is of the
/// queue itself, so empty in a parent.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueDetail {
    /// The queue's settings, without its children.
    pub settings: QueueSettings,
    pub is_dynamic: bool,
    /// A Fair queue's maximum, even where it is more than the cluster has.
    pub maximum: Resources,
    /// Applications within all limits on applications, and the others.
    pub active_apps: u32,
    pub inactive_apps: u32,
    /// Active applications that want containers.
    pub asking_apps: u32,
    /// Applications that wait for a container, by the name of the reason.
    pub waiting: BTreeMap<&'static str, u32>,
    /// Capacity.
    pub max_apps: u32,
    pub max_apps_per_user: u32,
    /// The AMs' share of each partition, in the order of [`QueueReport::partitions`].
    pub masters: Vec<MasterShare>,
    pub users: Vec<UserReport>,
}

/// What a leaf's AMs have in one partition, and what they and one user's may have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MasterShare {
    pub used: Resources,
    pub limit: Resources,
    pub user_limit: Resources,
}

/// One user in one leaf.
#[derive(Clone, Debug, PartialEq)]
pub struct UserReport {
    pub name: UserName,
    pub weight: f32,
    pub is_active: bool,
    pub active_apps: u32,
    pub inactive_apps: u32,
    /// Capacity, in the default partition.
    pub limit: Resources,
    /// The default partition, and those in which the user has something.
    pub partitions: Vec<PartitionUsage>,
    pub load: UserLoad,
}

/// What the live applications of one user have and want, in a queue and below it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserLoad {
    /// Active applications that want containers.
    pub asking_apps: u32,
    pub partitions: BTreeMap<Label, PartitionLoad>,
}

/// What is held and wanted in one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartitionLoad {
    pub usage: Usage,
    pub pending_containers: u64,
    pub pending: Resources,
}

impl std::ops::AddAssign<&PartitionLoad> for PartitionLoad {
    fn add_assign(&mut self, more: &PartitionLoad) {
        self.usage += &more.usage;
        self.pending_containers += more.pending_containers;
        self.pending += &more.pending;
    }
}

impl UserLoad {
    pub fn add(&mut self, more: &UserLoad) {
        self.asking_apps += more.asking_apps;
        for (label, more) in &more.partitions {
            *self.partitions.entry(label.clone()).or_default() += more;
        }
    }
}

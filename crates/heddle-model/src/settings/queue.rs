use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use super::{CAPACITY_PREFIX, FairQueue, PartitionSettings, QueuePreemption, SettingsByPartition};
use crate::{Acl, Label, QueuePath, Resources, Setting, Shared, UserName};

/// One queue and all that are declared below it.
///
/// A cluster may have very many queues, so what a queue usually takes from its parent, a template
/// or the defaults is [`Shared`] with them.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueSettings {
    pub path: QueuePath,
    pub children: Vec<QueueSettings>,
    /// How the queue makes children on demand, if it does.
    pub auto_create: Option<Shared<AutoCreate>>,
    /// The settings in each partition, which always include the default partition. In a partition
    /// that it lacks the queue has no guarantee, a cap of nothing, and the default partition's AM
    /// fraction. Root's shares are never read.
    pub partitions: SettingsByPartition,
    /// The labels that the queue may use, where `None` means every label. The default partition is
    /// always open.
    pub accessible_labels: Setting<Option<Shared<BTreeSet<Label>>>>,
    pub default_label: Option<Label>,
    /// The queue's own `state`. Unset, a new queue takes its parent's and an old one keeps its own.
    pub stopped: Setting<Option<bool>>,
    /// The queue's own lists. Its ancestors' add to them.
    pub submit_acl: Setting<Acl>,
    pub administer_acl: Setting<Acl>,
    pub largest_container: Shared<Setting<Resources>>,
    pub child_order: ChildOrder,
    /// Rank among siblings under [`ChildOrder::PriorityUtilization`]. Higher goes first.
    pub priority: i32,
    pub max_parallel_apps: Option<Setting<u32>>,
    pub leaf: Shared<LeafSettings>,
    pub preemption: QueuePreemption,
    pub fair: Shared<FairQueue>,
}

/// What counts only in a queue that holds applications.
#[derive(Clone, Debug, PartialEq)]
pub struct LeafSettings {
    pub app_order: AppOrder,
    /// The minimum user limit, from 0 to 100.
    pub minimum_user_percent: Setting<f32>,
    /// The multiple of the guarantee that one user may have. `None` is Hadoop's -1, which is no
    /// limit.
    pub user_limit_factor: Setting<Option<f32>>,
    /// A user who is not here weighs 1.
    pub user_weights: Shared<BTreeMap<UserName, Setting<f32>>>,
    /// The limit on applications. If it is `None`, it is derived from the queue's guarantee.
    pub max_apps: Setting<Option<u32>>,
    pub default_priority: i32,
    /// Who may use which priority, in rising order of `max_priority`.
    pub priority_acls: Setting<Vec<PriorityAcl>>,
    pub max_lifetime: Option<Duration>,
    pub default_lifetime: Option<Duration>,
}

/// A queue's part of its parent.
#[derive(Clone, Debug, PartialEq)]
pub enum Share {
    /// The same percentage or weight of every resource. Never [`Part::Absolute`].
    Uniform(Part),
    /// One part for each resource type, in their order. In a maximum, an absolute 0 is no limit.
    Each(Vec<Part>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// A percentage from 0 to 100.
    Percent(f32),
    Weight(f32),
    Absolute(i64),
}

impl Share {
    pub fn percent(percent: f32) -> Share {
        Share::Uniform(Part::Percent(percent))
    }

    pub fn part(&self, resource_type: usize) -> Part {
        match self {
            Share::Uniform(part) => *part,
            Share::Each(parts) => parts.get(resource_type).copied().unwrap_or(Part::Absolute(0)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildOrder {
    Utilization,
    PriorityUtilization,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppOrder {
    Fifo,
    Fair { size_based_weight: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct PriorityAcl {
    pub who: Acl,
    pub max_priority: i32,
    pub default_priority: Option<i32>,
}

/// How a parent makes children on demand.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoCreate {
    pub kind: AutoCreateKind,
    pub max_queues: Setting<u32>,
    /// The settings of a new leaf, and of a new parent where the depth allows one. The path of
    /// each ends in `*`, unless it is for the one name that it ends in, which then goes first.
    pub leaves: Vec<QueueSettings>,
    pub parents: Vec<QueueSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AutoCreateKind {
    /// `auto-create-child-queue`: leaves only, and only by a mapping rule.
    Managed {
        /// Reject an application, rather than give its queue no guarantee, once the parent's is used up.
        fail_when_full: bool,
        /// Whether an idle leaf gives its guarantee back.
        reclaims_idle: bool,
    },
    /// `auto-queue-creation-v2`.
    Flexible {
        /// Whether idle children are removed.
        removes_idle: bool,
    },
}

pub(super) fn default_largest_container() -> Setting<Resources> {
    Setting::unset("yarn.scheduler.maximum-allocation-mb", Resources::new(8192, 4))
}

/// The default of a key of the Capacity queue at `path`.
pub(super) fn unset_in_queue<T>(path: &QueuePath, key: &str, value: T) -> Setting<T> {
    Setting::unset(&format!("{CAPACITY_PREFIX}{path}.{key}"), value)
}

impl QueueSettings {
    /// A queue that sets only its capacity, and inherits nothing but defaults.
    pub fn new(path: QueuePath, capacity: Share) -> QueueSettings {
        static FAIR: LazyLock<Shared<FairQueue>> = LazyLock::new(Shared::default);
        let acl = if path.parent().is_none() { Acl::Everyone } else { Acl::nobody() };
        let default_partition = PartitionSettings::new(&path, &Label::default(), capacity);
        QueueSettings {
            children: Vec::new(),
            auto_create: None,
            partitions: [(Label::default(), default_partition)].into_iter().collect(),
            accessible_labels: unset_in_queue(&path, "accessible-node-labels", None),
            default_label: None,
            stopped: unset_in_queue(&path, "state", None),
            submit_acl: unset_in_queue(&path, "acl_submit_applications", acl.clone()),
            administer_acl: unset_in_queue(&path, "acl_administer_queue", acl),
            largest_container: default_largest_container().into(),
            child_order: ChildOrder::Utilization,
            priority: 0,
            max_parallel_apps: None,
            leaf: Shared::from(LeafSettings {
                app_order: AppOrder::Fifo,
                minimum_user_percent: unset_in_queue(&path, "minimum-user-limit-percent", 100.0),
                user_limit_factor: unset_in_queue(&path, "user-limit-factor", Some(1.0)),
                user_weights: Shared::default(),
                max_apps: unset_in_queue(&path, "maximum-applications", None),
                default_priority: 0,
                priority_acls: unset_in_queue(&path, "acl_application_max_priority", Vec::new()),
                max_lifetime: None,
                default_lifetime: None,
            }),
            preemption: QueuePreemption {
                preemptable: unset_in_queue(&path, "disable_preemption", true),
                intra_queue: unset_in_queue(
                    &path,
                    "intra-queue-preemption.disable_preemption",
                    true,
                ),
                up_to_minimum_user_limit: unset_in_queue(
                    &path,
                    "intra-queue-preemption.up-to-minimum-user-limit",
                    false,
                ),
                min_share_timeout: Setting::unset("<minSharePreemptionTimeout>", None).into(),
                fair_share_timeout: Setting::unset("<fairSharePreemptionTimeout>", None).into(),
                fair_share_threshold: Setting::unset("<fairSharePreemptionThreshold>", 0.5).into(),
            },
            fair: FAIR.clone(),
            path,
        }
    }

    /// The list for submitting, then that for administering. Either lets its holders submit.
    pub fn acls(&self) -> [&Setting<Acl>; 2] {
        [&self.submit_acl, &self.administer_acl]
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.auto_create.is_none() && !self.fair.is_parent
    }

    /// This queue and all that are declared below it, parents before their children.
    pub fn flatten(&self) -> Vec<&QueueSettings> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::flatten)).collect()
    }
}

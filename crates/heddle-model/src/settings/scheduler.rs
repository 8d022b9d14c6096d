use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{CAPACITY_PREFIX, CapacityPreemption, FairSettings, Placement, QueueSettings, Share};
use crate::{Label, Origin, Place, QueuePath, ResourceTypes, Resources, Setting, UserName};

#[derive(Clone, Debug, PartialEq)]
pub struct SchedulerSettings {
    pub resource_types: ResourceTypes,
    pub calculator: Calculator,
    /// The smallest container, and what sizes are rounded up to a multiple of. Under the Capacity
    /// Scheduler, memory and vcores are at least 1.
    pub minimum_allocation: Resources,
    /// No amount is above [`Resources::LARGEST_AMOUNT`].
    pub largest_container: Setting<Resources>,
    /// From this long after the start, no container may be larger than the largest node.
    pub startup_wait: Duration,
    /// Whether requests name a node as `HOST:PORT`, and not by its host alone.
    pub names_nodes_by_port: bool,
    pub assignments_per_heartbeat: AssignmentsPerHeartbeat,
    pub locality: LocalityDelays,
    pub node_order: NodeOrder,
    pub constraint_handler: Setting<ConstraintHandler>,
    /// The label of an AM whose own request names none.
    pub master_label: Option<Setting<Label>>,
    /// Whether an AM without a label may borrow a shared partition.
    pub masters_borrow: Setting<bool>,
    /// The partitions that an application is either wholly in, by its own label, or wholly out of.
    pub enforced_partitions: BTreeSet<Label>,
    /// Whether a request at a limit may give up a reservation for free room elsewhere.
    pub reservations_continue_looking: bool,
    pub acls_enabled: bool,
    /// Applications in the whole cluster, waiting ones included.
    pub max_apps: Setting<u32>,
    /// Replaces `max_apps` as what a leaf's own limit is derived from.
    pub max_apps_per_queue: Option<Setting<u32>>,
    /// Running applications of one user, over all queues.
    pub max_parallel_apps_per_user: Option<Setting<u32>>,
    pub max_parallel_apps_by_user: BTreeMap<UserName, Setting<u32>>,
    pub max_priority: i32,
    /// The priorities of workflows. The list is empty unless their override is on.
    pub workflow_priorities: Vec<WorkflowPriority>,
    /// What a tag starts with to name a workflow.
    pub workflow_tag_prefix: String,
    /// The value of `legacy-queue-mode.enabled`, which changes how guarantees are rounded.
    pub legacy_queue_mode: bool,
    pub placement: Placement,
    /// How long a queue made on demand may be idle before it is removed. `None` is for ever.
    pub idle_queue_expiry: Option<Duration>,
    /// Every path whose `state` is set to `STOPPED`, declared or not, since one edit may both stop a
    /// queue and remove it.
    pub stopped_queues: BTreeSet<QueuePath>,
    /// Whether a refresh to these settings may remove or reshape a queue that has no applications,
    /// and lower its largest container, without Hadoop's stop or restart.
    pub trusts_idle_queues: bool,
    pub preemption: CapacityPreemption,
    /// The Fair Scheduler's settings, if that is the scheduler. Its type says which of the other
    /// fields count then.
    pub fair: Option<Box<FairSettings>>,
    pub root: QueueSettings,
    /// Each key of the scheduler and the manager that is set, and where, for those whose value has
    /// no origin of its own.
    pub places: BTreeMap<Arc<str>, Option<Place>>,
}

impl SchedulerSettings {
    /// Whether preemption is on, under either scheduler.
    pub fn preempts(&self) -> bool {
        self.fair.as_ref().map_or(&self.preemption.enabled, |fair| &fair.preemption.enabled).value
    }

    pub fn origin(&self, key: &str) -> Origin {
        Origin { key: key.into(), place: self.places.get(key).cloned().flatten() }
    }
}

/// Which resources count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calculator {
    /// Hadoop's `DefaultResourceCalculator`.
    Memory,
    /// Hadoop's `DominantResourceCalculator`.
    Dominant,
}

/// Which of the nodes that would do is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeOrder {
    /// The next in a round of all nodes.
    Spread,
    /// The one with the least memory in use.
    LeastUsed,
    /// The one with the least memory free, and an empty one only if no other will do.
    Pack,
}

/// What becomes of scheduling requests, which are those that may have tags and constraints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstraintHandler {
    Disabled,
    /// A request replaces the count of an earlier one with its key, and waits until it is met.
    Scheduler,
    /// A request adds to an earlier one. It is given back once so many of its AM's calls have found
    /// it without a way to be served.
    Processor {
        calls: u32,
    },
}

/// How many containers a node takes from one heartbeat to the next. Each is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AssignmentsPerHeartbeat {
    pub containers: u32,
    /// Those that were asked for neither on the node's host nor on its rack.
    pub off_switch: u32,
}

impl AssignmentsPerHeartbeat {
    pub const UNLIMITED: AssignmentsPerHeartbeat =
        AssignmentsPerHeartbeat { containers: u32::MAX, off_switch: u32::MAX };
}

/// How many scheduling opportunities a request lets pass while it waits for its hosts. An
/// opportunity is a heartbeat of a node that has room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalityDelays {
    /// The opportunities that pass before a request takes another host of the rack. A negative
    /// number is none.
    pub node: i32,
    /// The further opportunities that pass before it takes any node. If this is `None`, they are in
    /// proportion to what it asks for.
    pub rack: Option<u32>,
    /// Whether a container on the right rack, and not only on the right host, starts the count again.
    pub rack_resets: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkflowPriority {
    /// The workflow's name, in lower case as tags are.
    pub workflow: String,
    /// A full path. The priority holds in the queues below it too.
    pub queue: String,
    pub priority: i32,
}

impl Default for SchedulerSettings {
    /// The default settings have one queue, `root.default`.
    fn default() -> SchedulerSettings {
        let mut root = QueueSettings::new(QueuePath::root(), Share::percent(100.0));
        root.children.push(QueueSettings::new("root.default".into(), Share::percent(100.0)));
        SchedulerSettings {
            resource_types: ResourceTypes::default(),
            calculator: Calculator::Memory,
            minimum_allocation: Resources::new(1024, 1),
            largest_container: super::default_largest_container(),
            startup_wait: Duration::from_secs(10),
            names_nodes_by_port: false,
            assignments_per_heartbeat: AssignmentsPerHeartbeat { containers: 100, off_switch: 1 },
            locality: LocalityDelays { node: 40, rack: None, rack_resets: true },
            node_order: NodeOrder::Spread,
            constraint_handler: Setting::unset(
                "yarn.resourcemanager.placement-constraints.handler",
                ConstraintHandler::Disabled,
            ),
            master_label: None,
            masters_borrow: Setting::unset(
                "yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation",
                false,
            ),
            enforced_partitions: BTreeSet::new(),
            reservations_continue_looking: true,
            acls_enabled: false,
            max_apps: Setting::unset(&format!("{CAPACITY_PREFIX}maximum-applications"), 10_000),
            max_apps_per_queue: None,
            max_parallel_apps_per_user: None,
            max_parallel_apps_by_user: BTreeMap::new(),
            max_priority: 0,
            workflow_priorities: Vec::new(),
            workflow_tag_prefix: "workflowid:".to_owned(),
            legacy_queue_mode: true,
            placement: Placement::default(),
            idle_queue_expiry: None,
            stopped_queues: BTreeSet::new(),
            trusts_idle_queues: false,
            preemption: CapacityPreemption::default(),
            fair: None,
            root,
            places: BTreeMap::new(),
        }
    }
}

//! Why work does not get room now.
//!
//! A new reason needs a variant, a row in `kind` and its words in `describe`, all here, and a place
//! in `explain/reasons.rs` that finds it. `explain/obstacles.rs` has its setting and its remedies.

use heddle_model::words::count;
use heddle_model::{Constraint, Label, Origin, QueuePath, RequestKey, Resources, UserName};

use crate::cluster::Cluster;

/// Each reason that a setting causes has that setting's origin.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason<'a> {
    /// Too many applications are running in a queue or, with no queue, for the user.
    ParallelApps {
        queue: Option<&'a QueuePath>,
        user: &'a UserName,
        limit: u32,
        origin: &'a Origin,
    },
    /// The AM does not fit the share for AMs of the queue or, with a user, of that user.
    AmShare {
        queue: &'a QueuePath,
        user: Option<&'a UserName>,
        used: &'a Resources,
        limit: Resources,
        origin: &'a Origin,
    },
    /// That share has grown since the line of AMs was last gone through.
    AmShareFreed,
    UserLimit {
        queue: &'a QueuePath,
        user: &'a UserName,
        used: &'a Resources,
        limit: Resources,
        origin: &'a Origin,
    },
    /// The container would take the application's queue, or an ancestor, past its cap.
    QueueCap {
        queue: &'a QueuePath,
        used: &'a Resources,
        cap: &'a Resources,
        origin: &'a Origin,
    },
    /// The room that is left under a queue is kept for a larger container that ranks earlier.
    BlockedHeadroom {
        queue: &'a QueuePath,
    },
    NoAccess {
        queue: &'a QueuePath,
        label: &'a Label,
        origin: &'a Origin,
    },
    /// The queue has no setting for this partition, which leaves it a cap of nothing.
    NoCapacity {
        queue: &'a QueuePath,
        label: &'a Label,
    },
    /// The manager has restarted, and waits for its nodes to say what they run.
    Recovering,
    NoNodes {
        label: &'a Label,
    },
    /// `used` is the containers alone, without what is reserved.
    PartitionFull {
        label: &'a Label,
        used: Resources,
        size: &'a Resources,
    },
    /// Memory is free, but the resource type with this number is not.
    Exhausted {
        label: &'a Label,
        resource: usize,
        used: Resources,
        size: &'a Resources,
    },
    /// Enough is free, but not on one node. `nearest` is the room that comes closest.
    Fragmented {
        label: &'a Label,
        free: Resources,
        nearest: Resources,
    },
    /// AMs hold all that is in use under a queue, and leave too little for a task.
    OnlyMasters {
        queue: &'a QueuePath,
        used: Resources,
        origin: &'a Origin,
    },
    /// No node of the partition could run it even when empty.
    LargerThanNodes {
        label: &'a Label,
    },
    /// The request has reserved nodes that do not have the room yet.
    Reserving {
        nodes: usize,
    },
    /// It lets `opportunities` more heartbeats pass, in the hope of its hosts or racks.
    Locality {
        opportunities: u64,
    },
    /// No node that its strict locality allows has room.
    NoAllowedNode,
    Blacklisted,
    /// No node of the partition could meet its placement constraint, whatever ran there.
    ImpossibleConstraint {
        label: &'a Label,
        constraint: &'a Constraint,
    },
    /// None meets it with the containers that there are now.
    UnmetConstraint {
        label: &'a Label,
        constraint: &'a Constraint,
    },
    /// Some do, and none of those has room.
    ConstrainedNodesFull {
        constraint: &'a Constraint,
    },
    /// The nodes with room have missed their heartbeats.
    Silent {
        nodes: usize,
    },
    /// The room is reserved, or promised by preemption, for other requests.
    Reserved,
    /// The nodes with room have had their containers for this heartbeat.
    Pace,
    /// A more urgent request of the same application goes first, and is not met.
    Urgent {
        request: RequestKey,
    },
    /// There is room for it, which is kept for an earlier request that does not fit yet.
    Behind,
    /// Its room is freed, and usable from the heartbeat that tells the node.
    Turn,
}

/// One request that is waiting.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait<'a> {
    pub request: RequestKey,
    pub count: u32,
    pub size: &'a Resources,
    pub reason: Reason<'a>,
    /// The number of the resource type that runs short, if the reason is a lack of room.
    pub scarce: Option<usize>,
    /// Said if an earlier application of its queue gets what frees up.
    pub order: Option<String>,
    /// What preemption is doing for it, or why nothing, if it is short of its share.
    pub preemption: Option<String>,
}

pub(crate) fn partition(cluster: &Cluster, label: &Label) -> String {
    if !label.is_default() {
        format!("partition {label}")
    } else if cluster.nodes.partition_ids().len() > 1 {
        "the default partition".to_owned()
    } else {
        "the cluster".to_owned()
    }
}

impl Reason<'_> {
    /// Every [`Reason::name`].
    pub const NAMES: [&'static str; 10] = [
        "running_apps_limit",
        "am_limit",
        "user_limit",
        "queue_maximum",
        "label",
        "no_nodes",
        "partition_full",
        "too_large",
        "locality",
        "turn",
    ];

    /// The broad kind, for metrics.
    pub fn name(&self) -> &'static str {
        Reason::NAMES[self.kind().0]
    }

    /// The exact kind, as `docs/explain.md` lists it.
    pub fn code(&self) -> &'static str {
        self.kind().1
    }

    /// The place of its name, and its code.
    fn kind(&self) -> (usize, &'static str) {
        match self {
            Reason::ParallelApps { .. } => (0, "running_apps_limit"),
            Reason::AmShare { user: None, .. } => (1, "queue_am_share"),
            Reason::AmShare { .. } => (1, "user_am_share"),
            Reason::AmShareFreed => (1, "am_share_freed"),
            Reason::OnlyMasters { .. } => (1, "only_ams"),
            Reason::UserLimit { origin, .. } if origin.key.ends_with("-factor") => {
                (2, "user_limit")
            }
            Reason::UserLimit { .. } => (2, "user_share"),
            Reason::QueueCap { .. } => (3, "queue_maximum"),
            Reason::NoAccess { .. } => (4, "label_access"),
            Reason::NoCapacity { .. } => (4, "label_capacity"),
            Reason::Recovering => (9, "recovering"),
            Reason::NoNodes { .. } => (5, "no_nodes"),
            Reason::Silent { .. } => (5, "silent_nodes"),
            Reason::PartitionFull { .. } => (6, "partition_full"),
            Reason::Exhausted { .. } => (6, "resource_exhausted"),
            Reason::Fragmented { .. } => (6, "fragmented"),
            Reason::Reserving { .. } => (6, "holding"),
            Reason::LargerThanNodes { .. } => (7, "too_large"),
            Reason::Locality { .. } => (8, "locality_delay"),
            Reason::NoAllowedNode => (8, "strict_locality"),
            Reason::Blacklisted => (8, "blacklisted"),
            Reason::ImpossibleConstraint { .. } => (8, "constraint_impossible"),
            Reason::UnmetConstraint { .. } => (8, "constraint_unmet"),
            Reason::ConstrainedNodesFull { .. } => (8, "constraint_nodes_full"),
            Reason::Reserved => (9, "reserved"),
            Reason::BlockedHeadroom { .. } | Reason::Behind => (9, "withheld"),
            Reason::Urgent { .. } => (9, "urgent_request"),
            Reason::Pace => (9, "heartbeat_pace"),
            Reason::Turn => (9, "next_heartbeat"),
        }
    }

    /// The queue whose limit it is, if it is a queue's.
    pub fn queue(&self) -> Option<&QueuePath> {
        match self {
            Reason::ParallelApps { queue, .. } => *queue,
            Reason::AmShare { queue, .. }
            | Reason::UserLimit { queue, .. }
            | Reason::QueueCap { queue, .. }
            | Reason::NoAccess { queue, .. }
            | Reason::NoCapacity { queue, .. }
            | Reason::OnlyMasters { queue, .. } => Some(queue),
            _ => None,
        }
    }

    /// The user whose limit it is, if it is a user's.
    pub(crate) fn user(&self) -> Option<&UserName> {
        match self {
            Reason::ParallelApps { queue: None, user, .. } | Reason::UserLimit { user, .. } => {
                Some(user)
            }
            Reason::AmShare { user, .. } => *user,
            _ => None,
        }
    }

    /// Whether its partition has too little free, whatever the limits are.
    pub(crate) fn lacks_nodes(&self) -> bool {
        matches!(self.name(), "no_nodes" | "partition_full" | "too_large")
    }

    /// Whether the end of others' containers would help, so that order and preemption matter.
    pub(crate) fn is_shortage(&self) -> bool {
        matches!(self.name(), "partition_full" | "queue_maximum")
            || matches!(
                self,
                Reason::OnlyMasters { .. }
                    | Reason::Reserved
                    | Reason::Behind
                    | Reason::ConstrainedNodesFull { .. }
            )
    }

    /// Whether there is room for it, which it gets in its turn.
    pub(crate) fn awaits_turn(&self) -> bool {
        self.name() == "turn" || matches!(self, Reason::Locality { .. })
    }

    /// Whether a limit of its queue or its user is in the way.
    pub(crate) fn is_of_limit(&self) -> bool {
        !self.lacks_nodes() && !self.awaits_turn() && self.name() != "locality"
    }

    /// Whether it is a queue's maximum that leaves too little.
    pub(crate) fn is_cap(&self) -> bool {
        match self {
            Reason::OnlyMasters { queue, .. } => queue.parent().is_some(),
            _ => matches!(self, Reason::QueueCap { .. }),
        }
    }

    /// The reason in words, without its setting. Amounts are only of the `scarce` resource, if that
    /// is known.
    pub(crate) fn describe(&self, cluster: &Cluster, scarce: Option<usize>) -> String {
        let (measure, partition) = (&cluster.measure, |label| partition(cluster, label));
        let show = |amount: &Resources| match scarce {
            Some(index) => measure.types.describe_one(index, amount.get(index)),
            None => measure.describe(amount),
        };
        let name = scarce.map_or("room", |index| measure.types.plain_name(index));
        match self {
            Reason::ParallelApps { queue, user, limit, .. } => {
                let who = queue.map_or(format!("user {user}"), |queue| format!("queue {queue}"));
                match limit {
                    0 => format!("{who} may run no applications"),
                    _ => format!("{who} may run only {} at once", count(limit, "application")),
                }
            }
            Reason::AmShare { queue, user, used, limit, .. } => {
                let whose = user.map(|user| format!("of user {user} ")).unwrap_or_default();
                let (held, most) = (show(used), show(limit));
                match scarce.filter(|&index| limit.get(index) == 0 && cluster.is_out_of(index)) {
                    Some(_) => format!(
                        "the cluster has no {name} free, and queue {queue} starts no application \
                         master (AM) until it has"
                    ),
                    None if used.is_zero() => format!(
                        "its application master (AM) is larger than the {most} that all AMs \
                         {whose}in queue {queue} may hold together"
                    ),
                    None => format!(
                        "the application masters (AMs) {whose}in queue {queue} hold {held}, and one \
                         more would pass their limit of {most}"
                    ),
                }
            }
            Reason::AmShareFreed => "its AM now fits the AM limit, but starts only when an \
                                     application of its queue next starts or ends"
                .to_owned(),
            Reason::UserLimit { queue, user, used, limit, .. } => format!(
                "user {user} holds {} in queue {queue}, over their limit of {}",
                show(used),
                show(limit),
            ),
            Reason::QueueCap { queue, used, cap, .. } => {
                let (held, most) = (show(used), show(cap));
                if used.is_zero() {
                    format!(
                        "the container is larger than the maximum of queue {queue}, which is {most}"
                    )
                } else {
                    format!(
                        "queue {queue} holds {held} of its maximum of {most}, which leaves too little {name}"
                    )
                }
            }
            Reason::BlockedHeadroom { queue } => format!(
                "the headroom of queue {queue} is kept for a larger container that comes first"
            ),
            Reason::NoAccess { queue, label, .. } => {
                format!("queue {queue} may not use label {label}")
            }
            Reason::NoCapacity { queue, label } => {
                format!("queue {queue} has no capacity in partition {label}")
            }
            Reason::NoNodes { label } => format!("{} has no healthy node", partition(label)),
            Reason::PartitionFull { label, used, size } => match size.memory - used.memory {
                ..=0 => format!(
                    "{} is full, and all {} MiB of its memory are in use",
                    partition(label),
                    size.memory
                ),
                free => format!(
                    "{} is full, and only {free} MiB of its {} MiB of memory are free",
                    partition(label),
                    size.memory
                ),
            },
            Reason::Exhausted { label, resource, used, size } => format!(
                "{} has memory free, but {} of its {} {} are in use",
                partition(label),
                used.get(*resource),
                size.get(*resource),
                measure.types.all()[*resource].name,
            ),
            Reason::Fragmented { label, free, nearest } => format!(
                "{} has {} free, but no single node has enough {name}: the closest has {}",
                partition(label),
                show(free),
                show(nearest),
            ),
            Reason::OnlyMasters { queue, used, .. } => format!(
                "AMs hold all {} that is in use under queue {queue}, and leave no room for a task",
                show(used),
            ),
            Reason::LargerThanNodes { label } => {
                format!("no node of {} is large enough", partition(label))
            }
            Reason::Reserving { nodes } => {
                format!(
                    "it has reserved {}, and waits for containers there to end",
                    count(nodes, "node")
                )
            }
            Reason::Locality { opportunities } => format!(
                "it waits up to {} for the hosts that it prefers",
                count(opportunities, "more node heartbeat"),
            ),
            Reason::NoAllowedNode => {
                "it accepts only the nodes or racks that it names, and none of those has room"
                    .to_owned()
            }
            Reason::Blacklisted => "the nodes that have room are on its blacklist".to_owned(),
            Reason::ImpossibleConstraint { label, constraint } => {
                format!(
                    "it needs a node that meets its placement constraint: {1:.1000}. No large enough node of {0} could ever meet it",
                    partition(label),
                    constraint.to_string()
                )
            }
            Reason::UnmetConstraint { label, constraint } => {
                format!(
                    "it needs a node that meets its placement constraint: {1:.1000}. No large enough node of {0} meets it now",
                    partition(label),
                    constraint.to_string()
                )
            }
            Reason::ConstrainedNodesFull { constraint } => {
                format!(
                    "it needs a node that meets its placement constraint: {:.1000}. All such nodes are full",
                    constraint.to_string()
                )
            }
            Reason::Silent { nodes } => {
                format!(
                    "the free resources are on {} whose heartbeats are overdue",
                    count(nodes, "node")
                )
            }
            Reason::Reserved => "the free resources are reserved for larger containers".to_owned(),
            Reason::Pace => {
                "the nodes with room have reached their limit of assignments per heartbeat"
                    .to_owned()
            }
            Reason::Urgent { request } => format!(
                "its own request {} of priority {} comes first, and is not met",
                request.id, request.priority,
            ),
            Reason::Behind => {
                "the free resources are kept for a request that comes first and does not fit yet"
                    .to_owned()
            }
            Reason::Recovering => {
                "the manager has restarted, and allocates nothing until its nodes \
                have had time to say what they run"
                    .to_owned()
            }
            Reason::Turn => {
                "resources have been freed for it, and are allocated at the node's next heartbeat"
                    .to_owned()
            }
        }
    }
}

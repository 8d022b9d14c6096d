//! Why work does not get room now.

use heddle_model::settings::CAPACITY_PREFIX;
use heddle_model::{Label, Origin, QueuePath, RequestKey, Resources, UserName};

use crate::measure::Measure;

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
    Withheld {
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
    NoNodes {
        label: &'a Label,
    },
    PartitionFull {
        label: &'a Label,
        used: &'a Resources,
        size: &'a Resources,
    },
    /// No node of the partition could run it even when empty.
    LargerThanNodes {
        label: &'a Label,
    },
    /// Every container of the request holds a node that does not have the room yet.
    Holding {
        nodes: usize,
    },
    /// It lets `offers` more heartbeats pass, in the hope of its hosts or racks.
    Locality {
        offers: u64,
    },
    /// No node that its blacklist and its strict locality allow has room.
    NoAllowedNode,
    /// There is room for it, which is kept for an earlier request that does not fit yet.
    Behind,
    /// Nothing holds it back but its turn: nodes are full, held, or have had their containers for
    /// this heartbeat.
    Turn,
}

/// One request that is waiting.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait<'a> {
    pub request: RequestKey,
    pub count: u32,
    pub size: &'a Resources,
    pub reason: Reason<'a>,
    /// What preemption is doing for it, or why nothing, if it is short of its share.
    pub preemption: Option<String>,
}

fn partition(label: &Label) -> String {
    match label.is_default() {
        true => "the default partition".to_owned(),
        false => format!("partition {label}"),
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

    /// The kind, for metrics and scripts.
    pub fn name(&self) -> &'static str {
        Reason::NAMES[match self {
            Reason::ParallelApps { .. } => 0,
            Reason::AmShare { .. } => 1,
            Reason::UserLimit { .. } => 2,
            Reason::QueueCap { .. } => 3,
            Reason::NoAccess { .. } | Reason::NoCapacity { .. } => 4,
            Reason::NoNodes { .. } => 5,
            Reason::PartitionFull { .. } | Reason::Holding { .. } => 6,
            Reason::LargerThanNodes { .. } => 7,
            Reason::Locality { .. } | Reason::NoAllowedNode => 8,
            Reason::Withheld { .. } | Reason::Behind | Reason::Turn => 9,
        }]
    }

    pub(crate) fn describe(&self, measure: &Measure) -> String {
        let show = |amount: &Resources| measure.describe(amount);
        match self {
            Reason::ParallelApps { queue: Some(queue), limit, origin, .. } => {
                format!("queue {queue} may run only {limit} applications at once ({origin})")
            }
            Reason::ParallelApps { queue: None, user, limit, origin } => {
                format!("user {user} may run only {limit} applications at once ({origin})")
            }
            Reason::AmShare { queue, user, used, limit, origin } => format!(
                "the AMs {}in queue {queue} hold {} of the {} that they may ({origin})",
                user.map(|user| format!("of user {user} ")).unwrap_or_default(),
                show(used),
                show(limit),
            ),
            Reason::UserLimit { queue, user, used, limit, origin } => format!(
                "user {user} holds {} in queue {queue}, over their limit of {} ({origin})",
                show(used),
                show(limit),
            ),
            Reason::QueueCap { queue, used, cap, origin } => format!(
                "queue {queue} holds {} of its maximum of {} ({origin})",
                show(used),
                show(cap),
            ),
            Reason::Withheld { queue } => format!(
                "the room left under queue {queue} is kept for a larger container that comes first"
            ),
            Reason::NoAccess { queue, label, origin } => {
                format!("queue {queue} may not use label {label} ({origin})")
            }
            Reason::NoCapacity { queue, label } => format!(
                "queue {queue} has no capacity in partition {label} \
                 ({CAPACITY_PREFIX}{queue}.accessible-node-labels.{label}.capacity, not set)"
            ),
            Reason::NoNodes { label } => format!("{} has no healthy node", partition(label)),
            Reason::PartitionFull { label, used, size } => {
                format!(
                    "{} is full, with {} of {} in use",
                    partition(label),
                    show(used),
                    show(size)
                )
            }
            Reason::LargerThanNodes { label } => {
                format!("no node of {} is large enough", partition(label))
            }
            Reason::Holding { nodes } => {
                format!("no node has the room, so it holds {nodes} until their containers end")
            }
            Reason::Locality { offers } => {
                format!(
                    "it waits up to {offers} more node heartbeats for the hosts that it prefers"
                )
            }
            Reason::NoAllowedNode => {
                "no node that its blacklist and its strict locality allow has room".to_owned()
            }
            Reason::Behind => {
                "the free room is kept for a request that comes first and does not fit yet"
                    .to_owned()
            }
            Reason::Turn => "it is waiting for its turn at a node with room".to_owned(),
        }
    }
}

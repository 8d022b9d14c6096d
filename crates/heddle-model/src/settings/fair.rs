use std::time::Duration;

use super::{Part, QueueSettings, Share};
use crate::{Origin, Place, Resources, Setting};

/// What only the Fair Scheduler has. It also uses these of
/// [`SchedulerSettings`](super::SchedulerSettings): the resource types, `minimum_allocation` (which
/// may be 0), `largest_container`, `startup_wait`, `assignments_per_heartbeat`, `acls_enabled`, the
/// limits on each user's running applications, `idle_queue_expiry` and `root`. Its calculator is
/// always the dominant one.
#[derive(Clone, Debug, PartialEq)]
pub struct FairSettings {
    /// What sizes are rounded up to a multiple of. 0 is no rounding.
    pub increment: Resources,
    /// Whether an application weighs more the more it asks for.
    pub size_based_weight: bool,
    /// Whether a node stops for a heartbeat once it has given out over half of what was free.
    pub dynamic_max_assign: bool,
    /// How many rounds of node heartbeats a request lets pass before it takes its racks, and how
    /// many more before it takes any node. With `None` it never waits.
    pub locality_rounds: Option<(f32, f32)>,
    /// The fraction of the nodes that one application may reserve.
    pub reservable_nodes: f32,
    /// The smallest container that may reserve a node.
    pub reservation_threshold: Resources,
    pub rules: Vec<FairRule>,
    /// The settings of a queue that placement makes, before it takes its path, and from its parent
    /// `largest_container`, `preemption` and any `child_maximum`.
    pub dynamic_queue: QueueSettings,
    pub preemption: super::FairPreemption,
}

/// What only a Fair queue has. It also uses these of [`QueueSettings`]: `path`, `children`, both
/// ACLs, `largest_container`, `max_parallel_apps` and `preemption`.
#[derive(Clone, Debug, PartialEq)]
pub struct FairQueue {
    /// Whether the queue is a parent, even if it has no children.
    pub is_parent: bool,
    /// The weight is finite, and not negative.
    pub weight: Setting<f32>,
    pub minimum: Setting<Resources>,
    /// A percentage here is of the cluster, and an absolute 0 is 0. It is never a weight.
    /// `None` is no limit.
    pub maximum: Setting<Option<Share>>,
    /// The `maximum` of each dynamic child.
    pub child_maximum: Option<Setting<Share>>,
    pub policy: FairPolicy,
    /// Where the queue itself states it.
    pub policy_place: Option<Place>,
    /// The fraction of the queue's share that AMs may take, from 0 to 1. `None` is no limit.
    pub am_share: Setting<Option<f32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FairPolicy {
    Fair,
    Drf,
    /// Only in a leaf.
    Fifo,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FairRule {
    pub kind: FairRuleKind,
    /// Whether the rule may make its queue. If not, the rule passes unless its queue is declared.
    pub create: bool,
    /// Gives the parent of this rule's queue. `nestedUserQueue` is [`FairRuleKind::User`] with one.
    pub parent: Option<Box<FairRule>>,
    /// The rule as the operator would know it, such as `nestedUserQueue(primaryGroup)`.
    pub text: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FairRuleKind {
    Specified,
    User,
    PrimaryGroup,
    SecondaryGroup,
    /// A full path.
    Default(String),
    Reject,
}

impl FairPolicy {
    pub fn as_str(self) -> &'static str {
        match self {
            FairPolicy::Fair => "fair",
            FairPolicy::Drf => "drf",
            FairPolicy::Fifo => "fifo",
        }
    }
}

impl Default for FairQueue {
    fn default() -> FairQueue {
        FairQueue {
            is_parent: false,
            weight: Setting::unset("<weight>", 1.0),
            minimum: Setting::unset("<minResources>", Resources::default()),
            maximum: Setting::unset("<maxResources>", None),
            child_maximum: None,
            policy: FairPolicy::Fair,
            policy_place: None,
            am_share: Setting::unset("<maxAMShare>", Some(0.5)),
        }
    }
}

impl FairQueue {
    /// What stands for no limit in one resource of a `maximum`.
    pub const UNLIMITED: Part = Part::Absolute(i64::MAX);
}

impl Default for FairSettings {
    /// The queue that is asked for or else the user's, either made on demand.
    fn default() -> FairSettings {
        let rule = |kind, text: &str| FairRule {
            kind,
            create: true,
            parent: None,
            text: text.to_owned(),
            origin: Setting::unset("<queuePlacementPolicy>", ()).origin,
        };
        FairSettings {
            increment: Resources::new(1024, 1),
            size_based_weight: false,
            dynamic_max_assign: false,
            locality_rounds: None,
            reservable_nodes: 0.05,
            reservation_threshold: Resources::new(2048, 2),
            rules: vec![
                rule(FairRuleKind::Specified, "specified"),
                rule(FairRuleKind::User, "user"),
            ],
            dynamic_queue: QueueSettings::new("root.*".into(), Share::percent(0.0)),
            preemption: super::FairPreemption::default(),
        }
    }
}

impl FairSettings {
    /// How long a dynamic queue stays when it is empty.
    pub const IDLE_QUEUE_EXPIRY: Duration = Duration::from_secs(10);
}

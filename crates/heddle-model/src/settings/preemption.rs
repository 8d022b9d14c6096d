use std::collections::BTreeMap;
use std::time::Duration;

use crate::{QueuePath, Setting, Shared};

/// What the keys of the Capacity Scheduler's preemption monitor start with.
pub const MONITOR_PREFIX: &str = "yarn.resourcemanager.monitor.capacity.preemption.";

const PRIORITY_PREFIX: &str =
    "yarn.scheduler.capacity.ordering-policy.priority-utilization.underutilized-preemption.";

/// The key that turns the scheduling monitor on.
pub const MONITOR_SWITCH: &str = "yarn.resourcemanager.scheduler.monitor.enable";

/// The key that lists what the scheduling monitor runs.
pub const MONITOR_POLICIES: &str = "yarn.resourcemanager.scheduler.monitor.policies";

/// What the names of the stock manager's classes start with.
pub const MANAGER_PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.";

/// The class that preempts, less [`MANAGER_PACKAGE`].
pub const PREEMPTION_POLICY: &str = "monitor.capacity.ProportionalCapacityPreemptionPolicy";

#[derive(Clone, Debug, PartialEq)]
pub struct CapacityPreemption {
    /// The monitor is on, and runs the preemption policy.
    pub enabled: Setting<bool>,
    /// The classes of the other policies that the monitor runs.
    pub other_policies: Vec<String>,
    /// The time between two rounds, which is at least a millisecond.
    pub interval: Duration,
    pub wait_before_kill: Duration,
    /// The fraction of the cluster that may be marked at once.
    pub budget: Setting<f32>,
    /// How far over its guarantee a leaf may be, as a fraction of it, and lose nothing.
    pub dead_zone: Setting<f32>,
    /// The fraction of a leaf's excess that may be marked at once.
    pub termination_factor: f32,
    pub observe_only: Setting<bool>,
    /// Whether queues that all have their guarantees are evened out, and the wait for that.
    pub balance: Setting<bool>,
    pub balance_wait: Duration,
    /// Whether a queue that is under its guarantee may take from queues of a lower priority that are
    /// not over theirs, and how long its request must have waited first.
    pub by_priority: Setting<bool>,
    pub priority_delay: Setting<Duration>,
    pub intra_queue: IntraQueuePreemption,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IntraQueuePreemption {
    pub enabled: Setting<bool>,
    /// The least usage, as a fraction of the guarantee, at which a leaf is looked at.
    pub threshold: Setting<f32>,
    /// The fraction of a leaf's guarantee that may be marked at once.
    pub budget: f32,
    /// Hadoop's `priority_first`, not `userlimit_first`.
    pub priority_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FairPreemption {
    pub enabled: Setting<bool>,
    /// The time between two rounds, which is at least a millisecond.
    pub interval: Duration,
    pub wait_before_kill: Duration,
    /// Nothing is preempted while the cluster's use is at or below this fraction.
    pub utilization_threshold: Setting<f32>,
    /// Whether AMs may be taken, and the leaves that say otherwise.
    pub masters: Setting<bool>,
    pub masters_by_leaf: BTreeMap<QueuePath, Setting<bool>>,
}

/// One queue's part in preemption, with all that it inherits.
#[derive(Clone, Debug, PartialEq)]
pub struct QueuePreemption {
    /// Whether its containers may be taken: `allowPreemptionFrom`, or not `disable_preemption`.
    /// The main switch plays no part here, nor in the next.
    pub preemptable: Setting<bool>,
    /// Under the Capacity Scheduler, the opposite of `intra-queue-preemption.disable_preemption`.
    pub intra_queue: Setting<bool>,
    /// Under the Capacity Scheduler, whether preemption for a user stops at the minimum user limit.
    pub up_to_minimum_user_limit: Setting<bool>,
    /// How long a Fair queue may be under its minimum, or under its share. `None` is for ever.
    pub min_share_timeout: Shared<Setting<Option<Duration>>>,
    pub fair_share_timeout: Shared<Setting<Option<Duration>>>,
    /// The fraction of a Fair share, from 0 to 1, up to which containers are preempted for it.
    pub fair_share_threshold: Shared<Setting<f32>>,
}

impl Default for CapacityPreemption {
    fn default() -> CapacityPreemption {
        fn unset<T>(name: &str, value: T) -> Setting<T> {
            Setting::unset(&format!("{MONITOR_PREFIX}{name}"), value)
        }
        CapacityPreemption {
            enabled: Setting::unset(MONITOR_SWITCH, false),
            other_policies: Vec::new(),
            interval: Duration::from_secs(3),
            wait_before_kill: Duration::from_secs(15),
            budget: unset("total_preemption_per_round", 0.1),
            dead_zone: unset("max_ignored_over_capacity", 0.1),
            termination_factor: 0.2,
            observe_only: unset("observe_only", false),
            balance: unset("preemption-to-balance-queue-after-satisfied.enabled", false),
            balance_wait: Duration::from_secs(300),
            by_priority: Setting::unset(&format!("{PRIORITY_PREFIX}enabled"), false),
            priority_delay: Setting::unset(
                &format!("{PRIORITY_PREFIX}reserved-container-delay-ms"),
                Duration::from_secs(60),
            ),
            intra_queue: IntraQueuePreemption {
                enabled: unset("intra-queue-preemption.enabled", false),
                threshold: unset("intra-queue-preemption.minimum-threshold", 0.5),
                budget: 0.2,
                priority_first: false,
            },
        }
    }
}

impl Default for FairPreemption {
    fn default() -> FairPreemption {
        FairPreemption {
            enabled: Setting::unset("yarn.scheduler.fair.preemption", false),
            interval: Duration::from_millis(500),
            wait_before_kill: Duration::from_secs(15),
            utilization_threshold: Setting::unset(
                "yarn.scheduler.fair.preemption.cluster-utilization-threshold",
                0.8,
            ),
            masters: Setting::unset("yarn.scheduler.fair.am.preemption", true),
            masters_by_leaf: BTreeMap::new(),
        }
    }
}

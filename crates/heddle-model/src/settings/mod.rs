//! Typed settings, checked and with every default and inheritance already applied.
//!
//! `heddle-config` makes these from a Hadoop conf directory. The `Default` values and the
//! constructors here are Hadoop's defaults, and name Hadoop's keys as their origin.

mod fair;
mod manager;
mod nodes;
mod partitions;
mod placement;
mod preemption;
mod queue;
mod scheduler;

pub use fair::*;
pub use manager::*;
pub use nodes::*;
pub use partitions::*;
pub use placement::*;
pub use preemption::*;
pub use queue::*;
pub use scheduler::*;

/// What the Capacity Scheduler's keys start with.
pub const CAPACITY_PREFIX: &str = "yarn.scheduler.capacity.";

/// How long a restarted manager gives its nodes to come back.
pub const STARTUP_WAIT_KEY: &str =
    "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms";

/// What the Fair Scheduler's keys start with.
pub const FAIR_PREFIX: &str = "yarn.scheduler.fair.";

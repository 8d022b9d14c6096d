//! Who gets which room on which node, and why.
//!
//! A [`Scheduler`] is told of nodes, applications and asks, and [`Scheduler::schedule`] turns them
//! into containers. It reads no clock and does no I/O, and no hash order reaches a decision.
//!
//! The state belongs to owners (`nodes/`, `queues/`, `demand/`, `containers/`, `constraints/`), which hand out only
//! shared references to their records. `steps/` calls the owners in the right order, and is the
//! only code that can change anything. All other code reads a `&Cluster`.

#[cfg(feature = "audit")]
mod audit;
mod cluster;
mod constraints;
mod containers;
mod demand;
mod division;
mod explain;
mod measure;
mod nodes;
mod placement;
mod policy;
mod preemption;
mod queues;
mod reason;
mod reports;
mod steps;

pub use containers::{
    Container, ContainerKey, ContainerState, Containers, Lifecycle, Resizing, UnconfirmedGrowth,
};
pub use demand::AppKey;
pub use explain::{Inquiry, Sight, Viewer};
pub use nodes::NodeKey;
pub use policy::Rejection;
pub use preemption::Mark;
pub use queues::{Access, QueueError};
pub use reason::{Reason, Wait};
pub use reports::{NodeView, Reports};
pub use steps::{Accepted, Allocation, Freed, Progress, Rewording, Scheduler};

//! What the manager tells anyone who asks. Figures are as of the last scheduling pass.
//!
//! Everything here only reads, so it works as well on a copy of the manager, on any thread.

mod apps;
mod census;
mod cluster;
mod explain;
mod listing;
mod waiting;

pub use census::{AppBrief, Tenant};
pub use cluster::{QueueInfo, WholeTree};
pub use waiting::{Standing, WaitingApp};

//! What the scheduler keeps. The rules that change it are in the modules beside this one.

mod app;
mod node;
mod partition;
mod plan;
mod queue;
mod request;
mod tally;
mod tree;

pub(crate) use crate::containers::Container;
pub(crate) use app::{App, AppRank, Stage};
pub(crate) use node::{Hold, LargestNode, Node};
pub(crate) use partition::{ByPartition, Lane, LaneId, Lanes, Partition, PartitionId};
pub(crate) use plan::{Due, Ground, Plan, Victim};
pub(crate) use queue::{PassedOver, Queue, QueueRank, Score, Stall, Tie, User};
pub(crate) use request::{GrantedRows, Level, Request};
pub(crate) use tally::{Charge, Tally};
pub(crate) use tree::QueueTree;

slotmap::new_key_type! {
    /// Valid from [`Scheduler::add_app`](crate::Scheduler::add_app) until the application is removed.
    pub struct AppKey;
    /// Valid from [`Scheduler::add_node`](crate::Scheduler::add_node) until the node is removed.
    pub struct NodeKey;
    pub(crate) struct QueueKey;
    pub(crate) struct PlanKey;
    /// One user in one leaf.
    pub(crate) struct UserKey;
}

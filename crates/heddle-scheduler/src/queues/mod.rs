//! The queues: their tree, what each is entitled to, what each is charged, and who is served next.

mod access;
mod entitlements;
mod error;
mod ledger;
mod order;
mod queue;
mod tally;
mod tree;

pub use access::Access;
pub(crate) use entitlements::{Cap, Change, Portion};
pub use error::QueueError;
pub(crate) use ledger::{Ledger, QueueAccount, Site, User, UserKey};
pub(crate) use order::{NoFit, PassedOver, QueueRank, Score, ServiceOrder, Tie};
pub(crate) use queue::{Queue, QueueKey};
pub(crate) use tally::{Charge, Tally};
pub(crate) use tree::Queues;

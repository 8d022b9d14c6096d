//! Who waits, and for what. A search that has failed is not repeated until its cause has changed.

mod line;
mod wait_lists;

use heddle_model::{Resources, UserName};
use smallvec::SmallVec;

pub(crate) use line::{Blocker, Line, NodeWait, Parking, Place};
pub(crate) use wait_lists::WaitLists;

use crate::state::QueueKey;

/// A container's size as a key. Its order has no meaning.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SizeKey(SmallVec<[i64; 3]>);

impl SizeKey {
    pub fn of(size: &Resources) -> SizeKey {
        SizeKey(size.amounts().collect())
    }

    pub fn get(&self, resource_type: usize) -> i64 {
        self.0.get(resource_type).copied().unwrap_or(0)
    }
}

/// A limit on running applications.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunningLimit {
    User(UserName),
    Queue(QueueKey),
}

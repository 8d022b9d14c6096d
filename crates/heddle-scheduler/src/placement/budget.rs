//! The count of work that bounds a turn. It is a count and not a time, so that runs repeat exactly.

use std::cell::Cell;

/// Queues, applications and nodes that have been looked at. Searches change nothing else, so they
/// count through a shared reference.
#[derive(Clone, Default)]
pub(crate) struct Work(Cell<u64>);

impl Work {
    /// Carrying out a decision costs about as much as this many looks.
    pub const DECISION: usize = 32;

    #[inline]
    pub fn add(&self, looks: usize) {
        self.0.set(self.0.get() + looks as u64);
    }

    /// Runs a check without counting its work, so that turns end where they would without it.
    #[cfg(feature = "audit")]
    pub fn uncounted(&self, check: impl FnOnce()) {
        let before = self.done();
        check();
        self.0.set(before);
    }

    pub fn done(&self) -> u64 {
        self.0.get()
    }
}

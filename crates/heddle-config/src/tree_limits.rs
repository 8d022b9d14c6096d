//! How large a queue tree may be, in either scheduler.

/// Levels below the root.
pub(crate) const DEEPEST_QUEUE: usize = 32;
pub(crate) const LONGEST_PATH: usize = 1024;
/// Templates count, as each is worked out like a queue.
pub(crate) const MOST_QUEUES: usize = 100_000;

//! What is kept for each queue.

mod entitlements;

pub(crate) use entitlements::{Change, Entitlement, Portion, Readers};

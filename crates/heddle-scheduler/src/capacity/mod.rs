//! The Capacity dialect: what queues and users are entitled to, and who goes first.
//!
//! Where Hadoop computes in single precision so does this, since a last bit can be a container.

mod activation;
mod entitlement;
mod order;
mod user_limit;

pub(crate) use entitlement::{ChildGuarantees, ChildSums};

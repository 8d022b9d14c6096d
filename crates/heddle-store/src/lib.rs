//! Bytes, durably: under keys in a file that one process has locked, or as a tree in ZooKeeper.

mod acl;
mod election;
mod embedded;
mod ensemble;
mod follower;
mod leader;
mod relay;
mod session;
mod tree;

use std::collections::BTreeMap;

pub use acl::{Grant, fence_user};
pub use election::{Election, Standing};
pub use embedded::Embedded;
pub use ensemble::Ensemble;
pub use leader::Leader;
pub use relay::{Handshake, Pending, SaslChannel, Stream, sasl_token};
pub use tree::{Node, Operation, Tree};

/// With room to spare under the megabyte that ZooKeeper takes in one request.
pub const LARGEST_VALUE: usize = 900 << 10;

pub type Contents = BTreeMap<String, Vec<u8>>;
/// A key and its new value. `None` removes the key.
pub type Write = (String, Option<Vec<u8>>);

/// The cause and the fix. After one, the store must not be used again.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

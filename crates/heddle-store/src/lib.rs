//! Keys to bytes, durably: in a file that one process has locked, or in ZooKeeper for its leader.

mod acl;
mod election;
mod embedded;
mod relay;
mod session;
mod zookeeper;

use std::collections::BTreeMap;

pub use acl::Grant;
pub use election::{Election, Standing};
pub use embedded::Embedded;
pub use relay::{Handshake, Pending, SaslChannel, Stream, sasl_token};
pub use zookeeper::Leader;

/// With room to spare under the megabyte that ZooKeeper takes in one request.
pub const LARGEST_VALUE: usize = 900 << 10;

pub type Contents = BTreeMap<String, Vec<u8>>;
/// A key and its new value. `None` removes the key.
pub type Write = (String, Option<Vec<u8>>);

/// The cause and the fix. After one, the store must not be used again.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

pub enum Store {
    Embedded(Embedded),
    ZooKeeper(Box<Leader>),
}

impl Store {
    pub async fn load(&mut self) -> Result<Contents, StoreError> {
        match self {
            Store::Embedded(store) => store.load().await,
            Store::ZooKeeper(store) => store.load().await,
        }
    }

    /// Returns once all are durable. After a failure or a crash, the first so many of them may be.
    /// With none, it checks that the store is still this manager's.
    pub async fn commit(&mut self, writes: Vec<Write>) -> Result<(), StoreError> {
        match self {
            Store::Embedded(_) if writes.is_empty() => Ok(()),
            Store::Embedded(store) => store.commit(writes).await,
            Store::ZooKeeper(store) => store.commit(writes).await,
        }
    }

    /// Resolves once another may have taken the store over. Nothing is lost if it is cancelled.
    pub async fn lost(&self) -> StoreError {
        match self {
            Store::Embedded(_) => std::future::pending().await,
            Store::ZooKeeper(store) => store.lost().await,
        }
    }

    /// Lets another take over at once.
    pub async fn close(self) {
        if let Store::ZooKeeper(store) = self {
            store.resign().await;
        }
    }

    /// Where it is, for messages.
    pub fn place(&self) -> String {
        match self {
            Store::Embedded(store) => store.path.display().to_string(),
            Store::ZooKeeper(store) => format!("{} in ZooKeeper", store.path),
        }
    }
}

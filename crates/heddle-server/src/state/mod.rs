//! Whose state a store holds, where it is kept, and how it is copied, restored and moved.

mod backup;
mod carry;
mod data_dir;
pub(crate) mod hadoop;
mod identity;
mod pointer;
mod rollback;
mod store;

use heddle_model::ResourceTypes;
use heddle_store::{Contents, Grant, StoreError};

pub(crate) use backup::serve_copies;
pub use backup::{Summary, back_up, restore};
pub(crate) use carry::{Handover, empty_zookeeper};
pub use carry::{carry_to_zookeeper, open_embedded, settle_in_zookeeper};
pub use data_dir::DataDir;
pub use hadoop::{Exported, Layout, export};
pub use identity::{Claim, ClusterIdentity, check_is_local};
pub use pointer::Seat;
pub(crate) use rollback::{Mark, Serial, mend_rollback};
use store::replacement;
pub use store::{Owner, Store};

use crate::stored::Stored;

/// Why state cannot be used, copied or moved, with the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StateError(String);

impl From<StoreError> for StateError {
    fn from(error: StoreError) -> StateError {
        StateError(error.0)
    }
}

/// Decodes a store for a look at what does not depend on the cluster's resource types.
fn inspect(contents: &Contents, place: impl std::fmt::Display) -> Result<Stored, StateError> {
    let stored = Stored::decode(contents, &ResourceTypes::default());
    stored.map_err(|why| StateError(format!("the store {place} {why}")))
}

fn put(contents: &mut Contents, entry: crate::stored::Entry) {
    match entry.encode(&ResourceTypes::default()) {
        (key, Some(value)) => contents.insert(key, value),
        (key, None) => contents.remove(&key),
    };
}

fn random() -> u64 {
    // A system without randomness could not have made the keys that sign tokens either.
    getrandom::u64().unwrap_or_default()
}

fn grants(acl: &heddle_config::ZkAcl) -> Vec<Grant> {
    acl.iter().cloned().map(|[scheme, id, rights]| Grant { scheme, id, rights }).collect()
}

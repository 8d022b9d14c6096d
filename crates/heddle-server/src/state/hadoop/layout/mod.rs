//! Heddle's records as Hadoop's tree, and back.
//!
//! What both managers know is in Hadoop's tree, which is the truth. The rest is under Heddle's own
//! root, one node for each key. An own node that says more of an application counts only if Hadoop's
//! manager has not written that application since.

mod read;
#[cfg(test)]
mod tests;
mod write;

use heddle_config::Config;
use heddle_model::Epochs;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b':').remove(b'.');
/// Hadoop reads any minor version of this.
const MAJOR_VERSION: i32 = 1;

/// Whether Hadoop's tree is the truth for a key.
pub(super) fn is_shared(key: &str) -> bool {
    ["app:", "submission:", "client-key:", "delegation:"].iter().any(|start| key.starts_with(start))
}

/// This is stored, so its fields keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// The root of Hadoop's tree.
    pub(super) root: String,
    pub(super) own_root: String,
    pub(super) minor_version: i32,
    /// How many digits of a new application's id, and of a new token's number, are split off.
    pub(super) splits: [usize; 2],
    /// The base and the range.
    pub(super) epochs: [u64; 2],
    /// Whether attempts have client-to-AM keys, as they do with Kerberos.
    pub(super) has_client_keys: bool,
}

impl Layout {
    /// The layout in ZooKeeper.
    pub fn new(config: &Config, own_root: &str) -> Layout {
        let Epochs { base, range } = config.manager.epochs;
        Layout {
            root: config.hadoop.state_root.clone(),
            own_root: own_root.to_owned(),
            minor_version: 5,
            splits: config.hadoop.splits,
            epochs: [base, range],
            has_client_keys: config.security.is_kerberos(),
        }
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn own_root(&self) -> &str {
        &self.own_root
    }

    /// A pair keeps the tree current, whatever a single Heddle once noted in it.
    pub fn forget_taking(&self, tree: &mut heddle_store::Tree) {
        tree.remove(&self.shared(super::paths::TAKEN));
    }

    fn epochs(&self) -> Epochs {
        let [base, range] = self.epochs;
        Epochs { base, range }
    }

    fn shared(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    fn own(&self, key: &str) -> String {
        format!("{}/{}", self.own_root, utf8_percent_encode(key, ESCAPED))
    }
}

//! The record of one queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::settings::{PartitionSettings, QueueSettings};
use heddle_model::{AppId, Label, Moment, QueuePath, UserName};

use super::entitlements::Entitlements;
use crate::demand::AppKey;

slotmap::new_key_type! {
    pub(crate) struct QueueKey;
}

#[derive(Clone)]
pub(crate) struct Queue {
    pub key: QueueKey,
    /// Its `children` are empty: those are queues of their own.
    pub settings: Arc<QueueSettings>,
    pub parent: Option<QueueKey>,
    pub children: Vec<QueueKey>,
    /// Root's is 0.
    pub depth: usize,
    pub is_leaf: bool,
    /// Whether it was made on demand, or is no longer declared.
    pub dynamic: bool,
    pub stopped: bool,
    /// Orders siblings as they are declared, then by age.
    pub sequence: u64,
    /// When it last went from no application to one, in the same sequence.
    pub busy_since: u64,
    /// The applications in it and below it.
    pub app_count: u32,
    pub apps: BTreeMap<AppId, AppKey>,
    /// What the files now declare here, if that is a parent for a leaf or the reverse. It waits until
    /// this queue is empty.
    pub(super) successor: Option<Arc<QueueSettings>>,
    /// When it was first seen with nothing in it.
    pub(super) idle_since: Option<Moment>,
    pub(super) entitlements: Entitlements,
}

impl Queue {
    pub(super) fn new(key: QueueKey, settings: QueueSettings, is_leaf: bool) -> Queue {
        Queue {
            key,
            stopped: settings.stopped.value.unwrap_or(false),
            settings: Arc::new(settings),
            parent: None,
            children: Vec::new(),
            depth: 0,
            is_leaf,
            dynamic: false,
            sequence: 0,
            busy_since: 0,
            app_count: 0,
            apps: BTreeMap::new(),
            successor: None,
            idle_since: None,
            entitlements: Entitlements::default(),
        }
    }

    pub fn path(&self) -> &QueuePath {
        &self.settings.path
    }

    pub fn may_use(&self, label: &Label) -> bool {
        let labels = self.settings.accessible_labels.value.as_ref();
        label.is_default() || labels.is_none_or(|labels| labels.contains(label))
    }

    /// The settings for `label` or, where it has none, for the default partition.
    pub fn settings_in(&self, label: &Label) -> &PartitionSettings {
        let partitions = &self.settings.partitions;
        partitions.get(label).unwrap_or_else(|| &partitions[""])
    }

    pub fn weight_of(&self, user: &UserName) -> f32 {
        self.settings.leaf.user_weights.get(user).map_or(1.0, |weight| weight.value)
    }
}

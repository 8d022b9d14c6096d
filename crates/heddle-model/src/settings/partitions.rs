//! A queue's settings in each partition.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use super::{Share, unset_in_queue};
use crate::{Label, QueuePath, Setting};

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionSettings {
    pub capacity: Setting<Share>,
    /// A maximum is never a weight.
    pub maximum: Setting<Share>,
    /// The fraction of the queue that AMs may take.
    pub am_fraction: Setting<f32>,
}

impl PartitionSettings {
    /// The settings of a queue that sets only its capacity in this partition.
    pub fn new(path: &QueuePath, label: &Label, capacity: Share) -> PartitionSettings {
        let scope = if label.is_default() {
            String::new()
        } else {
            format!("accessible-node-labels.{label}.")
        };
        let key = |name: &str| format!("{scope}{name}");
        PartitionSettings {
            capacity: unset_in_queue(path, &key("capacity"), capacity),
            maximum: unset_in_queue(path, &key("maximum-capacity"), Share::percent(100.0)),
            am_fraction: unset_in_queue(path, &key("maximum-am-resource-percent"), 0.1),
        }
    }
}

/// A map from labels to settings, which its clones share. It is a sorted slice, because most queues
/// have one entry, and a `BTreeMap` would allocate for eleven.
#[derive(Clone, Debug, PartialEq)]
pub struct SettingsByPartition(Arc<[(Label, PartitionSettings)]>);

impl SettingsByPartition {
    fn position(&self, label: &str) -> Option<usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(label)).ok()
    }

    pub fn get(&self, label: &(impl Borrow<str> + ?Sized)) -> Option<&PartitionSettings> {
        Some(&self.0[self.position(label.borrow())?].1)
    }

    pub fn get_mut(&mut self, label: &str) -> Option<&mut PartitionSettings> {
        let position = self.position(label)?;
        Some(&mut Arc::make_mut(&mut self.0)[position].1)
    }

    pub fn contains_key(&self, label: &(impl Borrow<str> + ?Sized)) -> bool {
        self.get(label).is_some()
    }

    pub fn insert(&mut self, label: Label, settings: PartitionSettings) {
        *self = self.0.iter().cloned().chain([(label, settings)]).collect();
    }

    /// Whether there are settings for a partition besides the default one.
    pub fn has_labels(&self) -> bool {
        self.keys().any(|label| !label.is_default())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Label, &PartitionSettings)> {
        self.0.iter().map(|(label, settings)| (label, settings))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Label> {
        self.0.iter().map(|(label, _)| label)
    }

    pub fn values(&self) -> impl Iterator<Item = &PartitionSettings> {
        self.0.iter().map(|(_, settings)| settings)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut PartitionSettings> {
        Arc::make_mut(&mut self.0).iter_mut().map(|(_, settings)| settings)
    }
}

impl<L: Borrow<str> + ?Sized> Index<&L> for SettingsByPartition {
    type Output = PartitionSettings;

    fn index(&self, label: &L) -> &PartitionSettings {
        self.get(label).expect("the queue has settings in the partition")
    }
}

impl FromIterator<(Label, PartitionSettings)> for SettingsByPartition {
    fn from_iter<I: IntoIterator<Item = (Label, PartitionSettings)>>(entries: I) -> Self {
        SettingsByPartition(BTreeMap::from_iter(entries).into_iter().collect())
    }
}

//! The keys that advice names, and its values as the files spell them.

use heddle_model::settings::CAPACITY_PREFIX;
use heddle_model::{Label, Origin, Resources, SettingChange};

use crate::Scheduler;
use crate::state::{PartitionId, Queue};

/// Without the noise of binary fractions.
pub(crate) fn number(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

/// Up to whole hundredths.
pub(super) fn round_up(value: f64) -> f64 {
    (value * 100.0 - 1e-6).ceil() / 100.0
}

/// Down to whole hundredths, and not below 0.
pub(crate) fn round_down(value: f64) -> f64 {
    (value.max(0.0) * 100.0 + 1e-6).floor() / 100.0
}

/// The name of a Capacity queue's key for one partition.
pub(super) fn in_partition(label: &Label, name: &str) -> String {
    match label.is_default() {
        true => name.to_owned(),
        false => format!("accessible-node-labels.{label}.{name}"),
    }
}

impl Scheduler {
    pub(crate) fn change(&self, key: &str, value: impl ToString) -> SettingChange {
        SettingChange::new(self.settings.origin(key), value)
    }

    /// A Capacity queue's own key.
    pub(crate) fn queue_key(&self, queue: &Queue, name: &str) -> Origin {
        self.settings.origin(&format!("{CAPACITY_PREFIX}{}.{name}", queue.path()))
    }

    /// Changes a setting that now comes from `current`, for this queue alone: a default that others
    /// share is left as it is. A queue that is made on demand has only its template.
    pub(crate) fn change_in(
        &self,
        queue: &Queue,
        name: &str,
        current: &Origin,
        value: impl ToString,
    ) -> SettingChange {
        let path = queue.path();
        let (own, is_kept) = match self.fair() {
            None => {
                let is_own = current.key.starts_with(&format!("{CAPACITY_PREFIX}{path}."));
                (self.queue_key(queue, name), is_own || queue.dynamic)
            }
            Some(_) => {
                let own = Origin { key: format!("<{name}> of {path}").into(), place: None };
                let is_kept = own.key == current.key || (queue.dynamic && current.place.is_some());
                (own, is_kept)
            }
        };
        SettingChange::new(if is_kept { current.clone() } else { own }, value)
    }

    pub(crate) fn am_share_origin<'a>(
        &self,
        leaf: &'a Queue,
        partition: PartitionId,
    ) -> &'a Origin {
        match self.fair() {
            None => &leaf.settings_in(&self.partitions[partition].label).am_fraction.origin,
            Some(_) => &leaf.settings.fair.am_share.origin,
        }
    }

    pub(crate) fn change_am_share(
        &self,
        leaf: &Queue,
        partition: PartitionId,
        value: f64,
    ) -> SettingChange {
        let name = if self.fair().is_some() { "maxAMShare" } else { "maximum-am-resource-percent" };
        self.change_in(leaf, name, self.am_share_origin(leaf, partition), value)
    }

    pub(crate) fn policy_origin(&self, queue: &Queue) -> Origin {
        let key = format!("<schedulingPolicy> of {}", queue.path()).into();
        Origin { key, place: queue.settings.fair.policy_place.clone() }
    }

    /// An amount in the dialect's form. A type of which it has `unstated` is left out.
    pub(super) fn spell(&self, amount: &Resources, unstated: i64) -> String {
        let types = self.measure.types.all().iter().enumerate();
        let stated = types.filter(|&(i, _)| amount.get(i) != unstated);
        let pairs = stated.map(|(i, kind)| match (i, self.fair()) {
            (0, None) => format!("memory={}", amount.memory),
            _ => format!("{}={}", kind.name, amount.get(i)),
        });
        let pairs = pairs.collect::<Vec<_>>().join(",");
        if self.fair().is_some() { pairs } else { format!("[{pairs}]") }
    }
}

//! The cluster's node labels, each of which is a partition.

use std::collections::BTreeMap;

use heddle_model::{Label, LabelInfo, Refusal, RefusalKind, Resources};

use crate::Scheduler;
use crate::nodes::NodeIndex;
use crate::queues::Change;
use crate::state::{Lane, LaneId, Lanes, Partition, PartitionId};

/// Every queue, user and application has an account for each partition.
const MAX_LABELS: usize = 256;
const MAX_LABEL_LENGTH: usize = 255;

fn is_valid(label: &str) -> bool {
    label.len() <= MAX_LABEL_LENGTH
        && label.starts_with(|c: char| c.is_ascii_alphanumeric())
        && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl Scheduler {
    pub(crate) fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        (0..self.partitions.len()).map(PartitionId)
    }

    /// It looks only at the partition's own lane and at those that borrow.
    #[inline]
    pub(crate) fn for_each_lane(&mut self, lanes: Lanes, mut visit: impl FnMut(&mut Self, LaneId)) {
        let (Lanes::RunningIn(partition) | Lanes::AskingFor(partition)) = lanes;
        visit(self, partition.0);
        for id in self.partitions.len()..self.lanes.len() {
            let Lane { asks, runs_in, .. } = self.lanes[id];
            if partition == if matches!(lanes, Lanes::RunningIn(_)) { runs_in } else { asks } {
                visit(self, id);
            }
        }
    }

    pub(crate) fn partition_of(&self, label: &Label) -> Option<PartitionId> {
        self.partitions.iter().position(|p| p.declared && p.label == *label).map(PartitionId)
    }

    pub fn has_label(&self, label: &Label) -> bool {
        self.partition_of(label).is_some()
    }

    pub fn labels(&self) -> Vec<LabelInfo> {
        let labelled = self.partitions.iter().skip(1).filter(|partition| partition.declared);
        labelled.map(|p| LabelInfo { label: p.label.clone(), exclusive: p.exclusive }).collect()
    }

    /// Adds all of `labels` or none. One that the cluster has already is left as it is.
    pub fn add_labels(&mut self, labels: &[LabelInfo]) -> Result<(), Refusal> {
        let refuse = |message: String| Err(RefusalKind::Other.because(message));
        let mut after: BTreeMap<Label, bool> =
            self.labels().into_iter().map(|info| (info.label, info.exclusive)).collect();
        for LabelInfo { label, exclusive } in labels {
            if !is_valid(label.as_str()) {
                return refuse(format!(
                    "{label:?} cannot be a label; use up to {MAX_LABEL_LENGTH} letters, digits, \
                     '-', '_' and '.', starting with a letter or a digit"
                ));
            }
            if *after.entry(label.clone()).or_insert(*exclusive) != *exclusive {
                return refuse(format!(
                    "label {label} exists with the other exclusivity; remove it, then add it again"
                ));
            }
        }
        after.extend(self.partitions.iter().skip(1).map(|p| (p.label.clone(), p.exclusive)));
        if after.len() > MAX_LABELS {
            return refuse(format!("a cluster may have at most {MAX_LABELS} labels; reuse one"));
        }
        for LabelInfo { label, exclusive } in labels {
            if !self.has_label(label) {
                self.add_partition(label.clone(), *exclusive);
            }
        }
        self.catch_up();
        Ok(())
    }

    /// Whether a label can go: it exists, and no queue names it.
    pub fn check_label_removal(&self, label: &Label) -> Result<(), Refusal> {
        if label.is_default() || !self.has_label(label) {
            return Err(RefusalKind::Other.because(format!("the cluster has no label {label:?}")));
        }
        for queue in self.queues.all().into_iter().map(|key| &self.queues[key]) {
            let labels = &queue.settings.accessible_labels;
            if labels.value.as_ref().is_some_and(|labels| labels.contains(label)) {
                return Err(RefusalKind::Other.because(format!(
                    "queue {} uses label {label} ({}); take it out there and refresh first",
                    queue.path(),
                    labels.origin,
                )));
            }
        }
        Ok(())
    }

    /// Removes a label that no node has any more. Requests for it wait until it comes back.
    pub fn remove_label(&mut self, label: &Label) {
        if let Some(partition) = self.partition_of(label).filter(|_| !label.is_default()) {
            self.partitions[partition].declared = false;
        }
    }

    pub(crate) fn add_partition(&mut self, label: Label, exclusive: bool) {
        match self.partitions.iter_mut().find(|partition| partition.label == label) {
            Some(removed) => (removed.declared, removed.exclusive) = (true, exclusive),
            None => self.partitions.push(Partition {
                label,
                exclusive,
                declared: true,
                size: Resources::default(),
                node_count: 0,
                index: NodeIndex::new(self.measure.width()),
                holds: BTreeMap::new(),
                smallest_hold: Resources::default(),
                plans: BTreeMap::new(),
                offers: 0,
            }),
        }
        let lane = |asks, runs_in| Lane { asks, runs_in, awake: true, wake_at: u64::MAX };
        let own = self.partition_ids().map(|id| lane(id, id));
        let shared = self.partition_ids().filter(|&id| !self.partitions[id].exclusive);
        self.lanes = own.chain(shared.map(|id| lane(PartitionId::DEFAULT, id))).collect();

        let count = self.partitions.len();
        self.queues.all().into_iter().for_each(|key| self.queues[key].accounts.grow_to(count));
        self.users.values_mut().for_each(|user| user.accounts.grow_to(count));
        self.apps.values_mut().for_each(|app| app.accounts.grow_to(count));
        self.readers.note(Change::Settings);
    }
}

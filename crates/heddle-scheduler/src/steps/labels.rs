//! The cluster's node labels, each of which is a partition.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::SchedulerSettings;
use heddle_model::{Label, LabelInfo, NodeId, Rack, Refusal, RefusalKind, Resources};

use super::Scheduler;
use crate::queues::Change;

/// Each report of a queue has a row for each label.
const MAX_LABELS: usize = 256;
const MAX_LABEL_LENGTH: usize = 255;

fn is_valid(label: &str) -> bool {
    label.len() <= MAX_LABEL_LENGTH
        && label.starts_with(|c: char| c.is_ascii_alphanumeric())
        && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl Scheduler {
    /// A scheduler on nodes that are made up, to see what settings come to. Each partition that they
    /// name has one node, of the size that `size_of` gives.
    pub fn stand_in(
        settings: &SchedulerSettings,
        size_of: impl Fn(&Label) -> Resources,
    ) -> Scheduler {
        let (mut scheduler, queues) = (Scheduler::new(settings.clone()), settings.root.flatten());
        let labels: BTreeSet<&Label> = queues.iter().flat_map(|q| q.partitions.keys()).collect();
        let infos = labels.iter().filter(|label| !label.is_default());
        let infos =
            Vec::from_iter(infos.map(|&label| LabelInfo { label: label.clone(), exclusive: true }));
        // No cluster could have labels that are refused here, so their partitions are left out.
        let has_labels = scheduler.add_labels(&infos).is_ok();
        let labels = labels.into_iter().filter(|label| has_labels || label.is_default());
        for (port, label) in (1..=u16::MAX).zip(labels) {
            let id = NodeId { host: "stand-in".into(), port };
            scheduler.add_node(id, Rack::UNMAPPED.into(), label, size_of(label));
        }
        scheduler.catch_up();
        scheduler
    }

    pub fn has_label(&self, label: &Label) -> bool {
        self.cluster.nodes.partition_of(label).is_some()
    }

    /// Adds all of `labels` or none. One that the cluster has already is left as it is.
    pub fn add_labels(&mut self, labels: &[LabelInfo]) -> Result<(), Refusal> {
        let refuse = |message: String| Err(RefusalKind::Other.because(message));
        let nodes = &self.cluster.nodes;
        let mut new = BTreeMap::new();
        for LabelInfo { label, exclusive } in labels {
            if !is_valid(label.as_str()) {
                return refuse(format!(
                    "{label:?} cannot be a label; use up to {MAX_LABEL_LENGTH} letters, digits, \
                     '-', '_' and '.', starting with a letter or a digit"
                ));
            }
            let known = nodes.partition_of(label).map(|id| nodes.partition(id).exclusive);
            if known.unwrap_or_else(|| *new.entry(label).or_insert(*exclusive)) != *exclusive {
                return refuse(format!(
                    "label {label} exists with the other exclusivity; remove it, then add it again"
                ));
            }
        }
        // A removed label keeps its partition, and so its place.
        let added = new.keys().filter(|label| nodes.partition_named(label).is_none()).count();
        if nodes.partition_ids().len() - 1 + added > MAX_LABELS {
            return refuse(format!("a cluster may have at most {MAX_LABELS} labels; reuse one"));
        }
        for LabelInfo { label, exclusive } in labels {
            if !self.has_label(label) {
                self.cluster.nodes.declare(label.clone(), *exclusive);
                self.cluster.queues.note(Change::Settings);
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
        for queue in self.cluster.queues.all() {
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
        if let Some(partition) =
            self.cluster.nodes.partition_of(label).filter(|id| !id.is_default())
        {
            self.cluster.nodes.undeclare(partition);
        }
    }
}

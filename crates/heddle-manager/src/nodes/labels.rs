//! The labels that administrators have given to nodes, whether or not those are registered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_model::settings::LabelSource;
use heddle_model::{Change, Label, NodeId};

use crate::context::Context;

/// Port 0 stands for every node of the host.
#[derive(Clone, Default)]
pub(crate) struct AssignedLabels {
    current: Arc<BTreeMap<NodeId, Label>>,
    /// The labels as they were last given out to be stored.
    stored: Arc<BTreeMap<NodeId, Label>>,
}

fn with_port(id: &NodeId, port: u16) -> NodeId {
    NodeId { host: id.host.clone(), port }
}

impl AssignedLabels {
    /// Takes back the stored labels, but for those that are no longer `valid`.
    pub fn restore(&mut self, stored: BTreeMap<NodeId, Label>, valid: impl Fn(&Label) -> bool) {
        self.stored = Arc::new(stored);
        self.current = self.stored.clone();
        self.retain(valid);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&NodeId, &Label)> {
        self.current.iter()
    }

    pub fn get(&self, id: &NodeId) -> Option<&Label> {
        self.current.get(id)
    }

    /// The label that a node has, given the one that it claims. `None` leaves it as it is.
    pub fn label_for(&self, id: &NodeId, claimed: Option<Label>, cx: &Context) -> Option<Label> {
        match cx.settings().label_source {
            LabelSource::Disabled => None,
            LabelSource::Nodes => claimed.filter(|label| cx.scheduler.has_label(label)),
            LabelSource::Administrator => {
                self.current.get(id).or_else(|| self.current.get(&with_port(id, 0))).cloned()
            }
        }
    }

    /// The label for a whole host replaces those of its single nodes.
    pub fn assign(&mut self, id: &NodeId, label: &Label) {
        let current = Arc::make_mut(&mut self.current);
        if id.port == 0 {
            let single = current.range(with_port(id, 1)..=with_port(id, u16::MAX));
            for node in Vec::from_iter(single.map(|(node, _)| node.clone())) {
                current.remove(&node);
            }
        }
        current.insert(id.clone(), label.clone());
    }

    pub fn retain(&mut self, keeps: impl Fn(&Label) -> bool) {
        Arc::make_mut(&mut self.current).retain(|_, label| keeps(label));
    }

    /// What has changed since the last call.
    pub fn take_changes(&mut self) -> Vec<Change> {
        let before = std::mem::replace(&mut self.stored, self.current.clone());
        let all: BTreeSet<&NodeId> = before.keys().chain(self.current.keys()).collect();
        let changed = all.into_iter().filter(|node| before.get(node) != self.current.get(node));
        changed
            .map(|node| Change::NodeLabel(node.clone(), self.current.get(node).cloned()))
            .collect()
    }
}

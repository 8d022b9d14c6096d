//! Finished containers on their way to the AM.
//!
//! A node keeps a finished container until the AM has confirmed the reply that named it, by calling
//! again. So a manager that restarts in between learns of it once more.

use std::mem::take;

use heddle_model::{ContainerId, FinishedContainer};
use heddle_scheduler::NodeKey;

use crate::nodes::Nodes;

#[derive(Clone, Default)]
pub(super) struct Completions {
    /// The finished containers for the next reply.
    unsent: Vec<FinishedContainer>,
    /// What nodes keep for the sake of the next reply, and for that of the last.
    kept_unsent: Vec<(NodeKey, ContainerId)>,
    kept_sent: Vec<(NodeKey, ContainerId)>,
}

impl Completions {
    pub fn push(&mut self, finished: FinishedContainer) {
        self.unsent.push(finished);
    }

    /// Has a node keep the finished container that it has reported.
    pub fn keep(&mut self, node: NodeKey, id: ContainerId, nodes: &mut Nodes) {
        nodes[node].session.keep(id);
        self.kept_unsent.push((node, id));
    }

    /// Takes the finished containers for a reply.
    pub fn send(&mut self) -> Vec<FinishedContainer> {
        self.kept_sent.append(&mut self.kept_unsent);
        take(&mut self.unsent)
    }

    /// Undoes [`Completions::send`], which gave `sent`.
    pub fn repeat(&mut self, sent: Vec<FinishedContainer>) {
        self.unsent.splice(..0, sent);
        self.kept_unsent.append(&mut self.kept_sent);
    }

    /// The AM has read the last reply, so the nodes may forget what it named.
    pub fn confirm(&mut self, nodes: &mut Nodes) {
        for (node, id) in self.kept_sent.drain(..) {
            if let Some(node) = nodes.get_mut(node) {
                node.session.stop_keeping(id);
            }
        }
    }

    /// No AM will ask again, so the nodes may forget everything.
    pub fn abandon(&mut self, nodes: &mut Nodes) {
        self.send();
        self.confirm(nodes);
    }
}

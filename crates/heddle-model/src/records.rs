//! What outlives a manager. Containers are not here: their nodes report them again.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{
    Acl, AppId, AppReport, AttemptReport, Label, LabelInfo, NodeId, Submission, Timestamp,
};

/// One start of a manager on a store. No two have the same number or time, which keeps the ids of
/// containers and of applications apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Term {
    pub epoch: u64,
    pub started: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AppRecord {
    pub report: Arc<AppReport>,
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// Oldest first. Until the application has ended, the last is the current one.
    pub attempts: Vec<AttemptReport>,
    /// When the attempts that count against its limit failed.
    pub failures: Vec<Timestamp>,
}

/// `None` removes a record.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// Kept until the application ends. The AM's asks are as they were accepted.
    Submission(AppId, Option<Arc<Submission>>),
    App(AppId, Option<AppRecord>),
    Labels(Vec<LabelInfo>),
    /// Port 0 stands for every node of the host.
    NodeLabel(NodeId, Option<Label>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Records {
    pub last_term: Option<Term>,
    pub submissions: BTreeMap<AppId, Arc<Submission>>,
    pub apps: BTreeMap<AppId, AppRecord>,
    /// `None` if they were never set.
    pub labels: Option<Vec<LabelInfo>>,
    pub node_labels: BTreeMap<NodeId, Label>,
}

impl Records {
    pub fn apply(&mut self, change: Change) {
        fn set<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        match change {
            Change::Submission(id, submission) => set(&mut self.submissions, id, submission),
            Change::App(id, app) => set(&mut self.apps, id, app),
            Change::Labels(labels) => self.labels = Some(labels),
            Change::NodeLabel(node, label) => set(&mut self.node_labels, node, label),
        }
    }

    /// Begins the next term, even if the clock has gone back. It must be stored before it is used.
    pub fn next_term(&mut self, now: Timestamp) -> Term {
        *self.last_term.insert(match self.last_term {
            None => Term { epoch: 0, started: now },
            Some(last) => {
                Term { epoch: last.epoch + 1, started: now.max(Timestamp(last.started.0 + 1)) }
            }
        })
    }
}

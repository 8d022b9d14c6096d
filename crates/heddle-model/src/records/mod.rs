//! What outlives a manager. Containers are not here: their nodes report them again.

mod app;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use app::{AppInfo, AppRecord, AppStatus, AttemptRecord};

use crate::settings::DrainTime;
use crate::{AppId, Clock, Label, LabelInfo, Moment, NodeId, Resources, Submission, Timestamp};

/// One start of a manager on a store. No two share either number, which keeps the ids of containers
/// and of applications apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Term {
    pub epoch: u64,
    /// The first number in applications' ids. It is the date of the start, unless an earlier start
    /// had a later date, so it must never be used as a time.
    pub cluster_timestamp: u64,
}

impl Term {
    pub fn first(date: Timestamp) -> Term {
        Term { epoch: 0, cluster_timestamp: date.0 }
    }

    pub fn next(self, date: Timestamp) -> Term {
        Term {
            epoch: self.epoch.saturating_add(1),
            cluster_timestamp: date.0.max(self.cluster_timestamp.saturating_add(1)),
        }
    }
}

/// What an application had used by some moment, and the rate at which it went on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct UsageRecord {
    pub at: Moment,
    /// Each resource times the milliseconds for which it was allocated.
    pub milliseconds: Resources,
    pub allocated: Resources,
}

/// What administrators have done to a node, where no file says so.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NodeRecord {
    pub drain: Option<Drain>,
    /// The size from `-updateNodeResource`.
    pub size: Option<Resources>,
    /// When containers are killed if they still exceed its size.
    pub overcommit_ends: Option<Timestamp>,
}

impl NodeRecord {
    /// Whether it says nothing, and so need not be stored.
    pub fn is_empty(&self) -> bool {
        *self == NodeRecord::default()
    }
}

/// A graceful decommissioning that is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Drain {
    pub since: Timestamp,
    pub time: DrainTime,
}

/// A change of one stored record, in which `None` removes the record.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Term(Term),
    /// The manager was running at this time.
    Clock(Clock),
    /// An application's submission, which is kept until the application ends. The AM's asks are as
    /// they were accepted.
    Submission(AppId, Option<Arc<Submission>>),
    App(AppId, Option<AppRecord>),
    /// An application's usage, which is kept until the application ends.
    Usage(AppId, Option<UsageRecord>),
    Labels(Vec<LabelInfo>),
    /// Port 0 stands for every node of the host.
    NodeLabel(NodeId, Option<Label>),
    Node(NodeId, Option<NodeRecord>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Records {
    pub last_term: Option<Term>,
    pub clock: Option<Clock>,
    pub submissions: BTreeMap<AppId, Arc<Submission>>,
    pub apps: BTreeMap<AppId, AppRecord>,
    pub usage: BTreeMap<AppId, UsageRecord>,
    /// The cluster's labels, or `None` if they were never set.
    pub labels: Option<Vec<LabelInfo>>,
    pub node_labels: BTreeMap<NodeId, Label>,
    pub nodes: BTreeMap<NodeId, NodeRecord>,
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
            Change::Term(term) => self.last_term = Some(term),
            Change::Clock(clock) => self.clock = Some(clock),
            Change::Submission(id, submission) => set(&mut self.submissions, id, submission),
            Change::App(id, app) => set(&mut self.apps, id, app),
            Change::Usage(id, usage) => set(&mut self.usage, id, usage),
            Change::Labels(labels) => self.labels = Some(labels),
            Change::NodeLabel(node, label) => set(&mut self.node_labels, node, label),
            Change::Node(node, record) => set(&mut self.nodes, node, record),
        }
    }
}

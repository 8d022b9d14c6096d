//! What outlives a manager. Containers are not here: their nodes report them again.

mod app;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use app::{AppInfo, AppRecord, AppStatus, AttemptRecord};

use crate::settings::DrainTime;
use crate::{
    AppId, Attributes, Clock, GroupName, Host, Label, LabelInfo, Moment, NodeId, Resources,
    Submission, Timestamp, UserName,
};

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

/// Which epochs containers' ids may have. The clusters of a federation each keep to their own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Epochs {
    pub base: u64,
    /// How many there are, after which they repeat. With 0 they never do.
    pub range: u64,
}

impl Epochs {
    /// The epoch in the ids of a term. The term's own never repeats.
    pub fn in_ids(self, epoch: u64) -> u64 {
        let past_base = epoch.saturating_sub(self.base);
        self.base + past_base.checked_rem(self.range).unwrap_or(past_base)
    }

    /// The first epoch from `least` on that ids show as `shown`, or as a later one that is unused.
    pub fn first_shown_as(self, shown: u64, least: u64) -> u64 {
        let least = least.max(self.base);
        match self.range {
            0 => shown.max(least),
            range => least + (self.in_ids(shown) + range - self.in_ids(least)) % range,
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
    /// The attributes that administrators have given to a host.
    Attributes(Host, Option<Attributes>),
    Node(NodeId, Option<NodeRecord>),
    /// How many nodes are registered. A new manager waits no longer once so many are back.
    NodeCount(u32),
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
    pub attributes: BTreeMap<Host, Attributes>,
    pub nodes: BTreeMap<NodeId, NodeRecord>,
    pub node_count: Option<u32>,
    /// The groups of owners whose applications must be placed again. They are looked up, not stored.
    pub groups: BTreeMap<UserName, Arc<[GroupName]>>,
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
            Change::Attributes(host, new) => set(&mut self.attributes, host, new),
            Change::Node(node, record) => set(&mut self.nodes, node, record),
            Change::NodeCount(count) => self.node_count = Some(count),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_go_round_in_their_range_and_a_term_never_goes_back() {
        let epochs = Epochs { base: 100, range: 3 };
        assert_eq!(
            [0, 100, 102, 103, 107].map(|epoch| epochs.in_ids(epoch)),
            [100, 100, 102, 100, 101]
        );
        assert_eq!([100, 101, 102].map(|shown| epochs.first_shown_as(shown, 104)), [106, 104, 105]);
        let endless = Epochs { base: 100, range: 0 };
        assert_eq!([5, 150].map(|shown| endless.first_shown_as(shown, 7)), [100, 150]);
    }
}

//! The write queue: the names of the records that have changed since the driver last took them.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use heddle_model::{AppId, Host, Moment, NodeId, Submission};

/// The default one keeps no records at all.
#[derive(Clone, Default)]
pub(crate) struct WriteQueue {
    keeps_records: bool,
    keeps_apps: bool,
    due: Due,
    /// Applications whose changes no report shows, and which wait for the next checkpoint.
    at_checkpoint: BTreeSet<AppId>,
    usage_horizon: Moment,
}

/// What is to be stored next.
#[derive(Clone, Default)]
pub(super) struct Due {
    pub term: bool,
    pub labels: bool,
    pub checkpoint: bool,
    pub submissions: Vec<Arc<Submission>>,
    pub apps: BTreeSet<AppId>,
    pub nodes: BTreeSet<NodeId>,
    pub attributes: BTreeSet<Host>,
}

impl WriteQueue {
    /// A queue that begins with the new term, and with the `stale` applications, of which something
    /// is stored that must go.
    pub(super) fn new(keeps_apps: bool, stale: BTreeSet<AppId>) -> WriteQueue {
        let due = Due { term: true, apps: stale, ..Due::default() };
        WriteQueue { keeps_records: true, keeps_apps, due, ..WriteQueue::default() }
    }

    pub fn save_submission(&mut self, submission: Submission) {
        if self.keeps_apps {
            self.due.submissions.push(Arc::new(submission));
        }
    }

    pub fn save_app(&mut self, id: AppId) {
        if self.keeps_apps {
            self.due.apps.insert(id);
        }
    }

    /// Returns true if the application now waits for a checkpoint, which the caller must arrange.
    pub fn save_app_at_checkpoint(&mut self, id: AppId) -> bool {
        if self.keeps_apps {
            self.at_checkpoint.insert(id);
        }
        self.keeps_apps
    }

    pub fn save_node(&mut self, id: &NodeId) {
        if self.keeps_records {
            self.due.nodes.insert(id.clone());
        }
    }

    pub fn save_attributes(&mut self, host: &Host) {
        if self.keeps_records {
            self.due.attributes.insert(host.clone());
        }
    }

    pub fn save_labels(&mut self) {
        self.due.labels = self.keeps_records;
    }

    pub(super) fn checkpoint(&mut self) {
        self.due.checkpoint = self.keeps_apps;
        self.due.apps.append(&mut self.at_checkpoint);
    }

    /// The moment up to which a new manager would count usage at its stored rate, if it is stored.
    pub fn usage_horizon(&self) -> Option<Moment> {
        self.keeps_apps.then_some(self.usage_horizon)
    }

    pub fn set_usage_horizon(&mut self, horizon: Moment) {
        self.usage_horizon = horizon;
    }

    /// `None` if nothing is due, as after most turns.
    pub(super) fn take(&mut self) -> Option<Due> {
        let Due { term, labels, checkpoint, submissions, apps, nodes, attributes } = &self.due;
        let is_empty =
            submissions.is_empty() && apps.is_empty() && nodes.is_empty() && attributes.is_empty();
        (*term || *labels || *checkpoint || !is_empty).then(|| take(&mut self.due))
    }
}

//! Giving out the records that have changed, and starting from an earlier manager's.

mod queue;
mod recovery;

use std::time::Duration;

use heddle_model::{AppRecord, Change};

pub(crate) use queue::WriteQueue;
pub use recovery::RecoveryError;

use crate::Manager;

/// How often usage is stored, and so for how long after that the stored rate is trusted.
pub(crate) const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

impl Manager {
    /// Has the next [`Manager::take_changes`] give all that is otherwise stored only now and then.
    pub fn checkpoint(&mut self) {
        self.cx.writes.checkpoint();
    }

    /// From now on nothing is given out to be stored, as if the manager had been made by
    /// [`Manager::new`].
    pub fn keep_no_records(&mut self) {
        self.cx.writes = WriteQueue::default();
    }

    /// What has changed since the last call, in an order that may be cut off anywhere. It must be
    /// stored before an AM is launched, and before a client's call or an AM's unregistration is
    /// answered. A manager made by [`Manager::new`] has no changes.
    pub fn take_changes(&mut self) -> Vec<Change> {
        let Some(due) = self.cx.writes.take() else { return Vec::new() };
        let mut changes = Vec::from_iter(due.term.then_some(Change::Term(self.term)));
        changes
            .extend(due.submissions.into_iter().map(|new| Change::Submission(new.id, Some(new))));
        if due.labels {
            changes.push(Change::Labels(self.cx.scheduler.reports().labels()));
            changes.extend(self.nodes.labels.take_changes());
        }
        for host in due.attributes {
            let given = self.nodes.attributes.given(&host).cloned();
            changes.push(Change::Attributes(host, given));
        }
        for id in due.nodes {
            let record = self.nodes.record_of(&id, &self.cx);
            changes.push(Change::Node(id, record));
        }
        if due.checkpoint || !due.apps.is_empty() {
            changes.extend(self.apps.take_usage(&due.apps, due.checkpoint, &mut self.cx));
            let count = self.nodes.count();
            if !self.cx.scheduler.awaits_nodes() && self.nodes.awaited.note_count(count) {
                changes.push(Change::NodeCount(count));
            }
        }
        for id in due.apps {
            let record = self.apps.stored(id).map(|app| app.to_record(&self.cx));
            let has_ended = record.as_ref().is_none_or(AppRecord::has_ended);
            changes.push(Change::App(id, record));
            changes.extend(has_ended.then_some(Change::Submission(id, None)));
            changes.extend(self.apps.key_of(id).is_none().then_some(Change::Usage(id, None)));
        }
        changes
    }
}

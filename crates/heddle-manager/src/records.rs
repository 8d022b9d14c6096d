//! Which records have changed, for the driver to store.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use heddle_model::{
    AppId, AppRecord, AppReport, AttemptReport, AttemptState, Change, Label, NodeId, Submission,
};

use crate::Manager;
use crate::app::{App, AttemptStage, clip_to};

/// Of each attempt, so that a hundred of them fit in a record.
const STORED_DIAGNOSTICS: usize = 2048;

#[derive(Default)]
pub(crate) struct Unsaved {
    pub submissions: Vec<Arc<Submission>>,
    pub apps: BTreeSet<AppId>,
    pub labels: bool,
    /// As they were last given out.
    pub node_labels: BTreeMap<NodeId, Label>,
}

impl Manager {
    pub(crate) fn unsaved_apps(&mut self) -> Option<&mut Unsaved> {
        self.unsaved.as_mut().filter(|_| self.settings.recovers_apps)
    }

    pub(crate) fn save_app(&mut self, id: AppId) {
        if let Some(unsaved) = self.unsaved_apps() {
            unsaved.apps.insert(id);
        }
    }

    pub(crate) fn save_labels(&mut self) {
        self.unsaved.iter_mut().for_each(|unsaved| unsaved.labels = true);
    }

    /// What has changed since the last call, in an order that may be cut off anywhere. It must be
    /// durable before an AM is launched, or a client or an AM's farewell is answered. A manager made
    /// by [`Manager::new`] has none.
    pub fn take_changes(&mut self) -> Vec<Change> {
        let Some(unsaved) = &mut self.unsaved else { return Vec::new() };
        let (submissions, apps) = (take(&mut unsaved.submissions), take(&mut unsaved.apps));
        let mut changes: Vec<Change> =
            submissions.into_iter().map(|new| Change::Submission(new.id, Some(new))).collect();
        if take(&mut unsaved.labels) {
            changes.push(Change::Labels(self.scheduler.labels()));
            let node = |(host, port): &(_, _)| NodeId { host: Clone::clone(host), port: *port };
            let now: BTreeMap<_, _> = self
                .assigned_labels
                .iter()
                .map(|(key, label)| (node(key), label.clone()))
                .collect();
            let before = std::mem::replace(&mut unsaved.node_labels, now);
            let all: BTreeSet<&NodeId> = before.keys().chain(unsaved.node_labels.keys()).collect();
            let changed =
                all.into_iter().filter(|node| before.get(node) != unsaved.node_labels.get(node));
            changes.extend(changed.map(|node| {
                Change::NodeLabel(node.clone(), unsaved.node_labels.get(node).cloned())
            }));
        }
        for id in apps {
            let record = self.apps.get(&id).map(|app| self.record_of(app));
            let has_ended = record.as_ref().is_none_or(|record| record.report.state.has_ended());
            changes.push(Change::App(id, record));
            changes.extend(has_ended.then_some(Change::Submission(id, None)));
        }
        changes
    }

    fn record_of(&self, app: &App) -> AppRecord {
        let (mut report, mut attempts) = (app.report.clone(), Vec::from(app.past_attempts.clone()));
        if let Some(attempt) = app.live.as_ref().map(|live| &live.attempt) {
            attempts.push(AttemptReport { master: None, ..attempt.report() });
            if let (AttemptStage::Finishing(..), Some(last)) = (&attempt.stage, attempts.last_mut())
            {
                // Its AM has been told that it may go, and will not say so again.
                (last.state, last.finished) = (AttemptState::Finished, report.finished);
                report = Arc::new(Arc::unwrap_or_clone(self.current_report(app)).into_ended());
            } else if attempt.master.is_some() {
                let launched = report.launched.or(Some(attempt.since));
                report = Arc::new(AppReport { launched, ..AppReport::clone(&report) });
            }
        }
        attempts.iter_mut().for_each(|attempt| {
            attempt.diagnostics = clip_to(take(&mut attempt.diagnostics), STORED_DIAGNOSTICS)
        });
        AppRecord {
            report,
            view_acl: app.view_acl.clone(),
            modify_acl: app.modify_acl.clone(),
            attempts,
            failures: app.live.as_ref().map_or(Vec::new(), |live| live.failures.clone()),
        }
    }
}

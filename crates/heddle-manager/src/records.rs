//! Which records have changed, for the driver to store.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use heddle_model::{
    AppId, AppRecord, AppReport, AttemptReport, AttemptState, Change, Drain, Label, Moment, NodeId,
    NodeRecord, Resources, Submission,
};
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::app::{App, AttemptStage, LiveApp, clip_to};
use crate::timers::Timer;
use crate::usage::CHECKPOINT_INTERVAL;

/// Of each attempt, so that a hundred of them fit in a record.
const STORED_DIAGNOSTICS: usize = 2048;

const STORED_HOSTS: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct Unsaved {
    pub term: bool,
    pub submissions: Vec<Arc<Submission>>,
    pub apps: BTreeSet<AppId>,
    /// Applications whose changes no report shows, and which wait for the next checkpoint.
    pub later: BTreeSet<AppId>,
    pub checkpoint: bool,
    /// A new manager would count usage at its stored rate up to here.
    pub horizon: Moment,
    pub nodes: BTreeSet<NodeId>,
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

    pub(crate) fn save_app_later(&mut self, id: AppId) {
        if let Some(unsaved) = self.unsaved_apps() {
            unsaved.later.insert(id);
            self.timers.arm(Timer::Checkpoint, self.now + CHECKPOINT_INTERVAL);
        }
    }

    /// Has the next [`Manager::take_changes`] give all that is otherwise stored only now and then.
    pub fn checkpoint(&mut self) {
        if let Some(unsaved) = self.unsaved_apps() {
            unsaved.checkpoint = true;
            unsaved.apps.append(&mut unsaved.later);
        }
    }

    /// From now on nothing is given out to be stored, as if the manager had been made by
    /// [`Manager::new`].
    pub fn keep_no_records(&mut self) {
        self.unsaved = None;
    }

    /// What a report shows, which a crash cannot take back.
    pub(crate) fn resource_seconds(&self, live: &LiveApp) -> Resources {
        match self.unsaved.as_ref().filter(|_| self.settings.recovers_apps) {
            Some(unsaved) => live.meter.durable_seconds_at(self.now, unsaved.horizon),
            None => live.meter.seconds_at(self.now),
        }
    }

    pub(crate) fn save_node(&mut self, key: NodeKey) {
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.nodes.insert(self.scheduler.node(key).id.clone());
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
        let (nodes, is_checkpoint) = (take(&mut unsaved.nodes), take(&mut unsaved.checkpoint));
        let mut changes =
            Vec::from_iter(take(&mut unsaved.term).then_some(Change::Term(self.term)));
        changes.extend(submissions.into_iter().map(|new| Change::Submission(new.id, Some(new))));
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
        changes.extend(nodes.into_iter().map(|id| {
            let record = self.node_record(&id).filter(|record| *record != NodeRecord::default());
            Change::Node(id, record)
        }));
        if is_checkpoint || !apps.is_empty() {
            self.take_usage(&apps, is_checkpoint, &mut changes);
        }
        for id in apps {
            let app = self.apps.get(&id);
            let record = app.map(|app| self.record_of(app));
            let has_ended = record.as_ref().is_none_or(|record| record.report.state.has_ended());
            changes.push(Change::App(id, record));
            changes.extend(has_ended.then_some(Change::Submission(id, None)));
            if app.is_none_or(|app| app.live.is_none()) {
                changes.push(Change::Usage(id, None));
            }
        }
        changes
    }

    /// The usage of `apps` or, at a checkpoint, of all. The clock comes last: it vouches for the
    /// stored rates, so it must not be stored without them.
    fn take_usage(
        &mut self,
        apps: &BTreeSet<AppId>,
        is_checkpoint: bool,
        changes: &mut Vec<Change>,
    ) {
        let (count, mut is_running, mut has_live) = (changes.len(), false, false);
        let mut take_from = |live: &mut LiveApp| {
            let id = live.attempt.id.app;
            changes.extend(live.meter.take_record().map(|usage| Change::Usage(id, Some(usage))));
            (is_running, has_live) = (is_running || live.meter.is_running(), true);
        };
        if is_checkpoint {
            self.apps.live_mut().for_each(take_from);
        } else {
            for &id in apps {
                self.live_mut(id).into_iter().for_each(&mut take_from);
            }
        }
        if has_live {
            self.timers.arm(Timer::Checkpoint, self.now + CHECKPOINT_INTERVAL);
        }
        if (is_checkpoint && is_running) || changes.len() > count {
            changes.push(Change::Clock(self.clock()));
            let horizon = self.now + CHECKPOINT_INTERVAL;
            self.unsaved.iter_mut().for_each(|unsaved| unsaved.horizon = horizon);
        }
    }

    fn node_record(&self, id: &NodeId) -> Option<NodeRecord> {
        let Some(&key) = self.node_keys.get(id) else { return self.awaited_nodes.get(id).cloned() };
        let (node, clock) = (&self.nodes[key], self.clock());
        Some(NodeRecord {
            drain: node.drain.map(|(since, time)| Drain { since: clock.date_of(since), time }),
            size: node.has_updated_size.then(|| node.size.clone()),
            overcommit_ends: self
                .timers
                .deadline(Timer::Overcommit(key))
                .map(|at| clock.date_of(at)),
        })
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
            } else if let (AttemptStage::Allocated(launch), Some(last)) =
                (&attempt.stage, attempts.last_mut())
                && launch.is_surely_unstarted()
            {
                // A new manager may place this AM afresh.
                (last.master_container, last.master_site) = (None, None);
            } else if attempt.master.is_some() {
                let launched = report.launched.or(Some(self.clock().date_of(attempt.since)));
                report = Arc::new(AppReport { launched, ..AppReport::clone(&report) });
            }
        }
        attempts.iter_mut().for_each(|attempt| {
            attempt.diagnostics = clip_to(take(&mut attempt.diagnostics), STORED_DIAGNOSTICS)
        });
        let live = app.live.as_deref();
        let failures = live.iter().flat_map(|live| &live.failures);
        AppRecord {
            logs: app.logs.to_record(report.state.has_ended()),
            report,
            view_acl: app.view_acl.clone(),
            modify_acl: app.modify_acl.clone(),
            attempts,
            failures: failures.map(|&failed| self.clock().date_of(failed)).collect(),
            master_blacklist: live
                .iter()
                .flat_map(|live| &live.bad_hosts)
                .take(STORED_HOSTS)
                .cloned()
                .collect(),
            is_from_backup: live.is_some_and(|live| live.is_from_backup),
        }
    }
}

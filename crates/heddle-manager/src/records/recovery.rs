//! Going on from an earlier manager's records, and from what its nodes still run.

use std::collections::BTreeSet;

use heddle_model::settings::{LabelSource, ManagerSettings, NodeResize};
use heddle_model::{
    AppId, AppRecord, Clock, ContainerId, Drain, Host, NodeId, NodeRecord, NodeRegistration,
    Origin, Records, Refusal, Term, Timestamp,
};
use heddle_scheduler::NodeKey;

use super::{CHECKPOINT_INTERVAL, WriteQueue};
use crate::Manager;
use crate::apps::Recovered;

/// Why a manager must not start on its records.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecoveryError {
    /// The scheduler refuses the stored labels.
    #[error(transparent)]
    Labels(Refusal),
    #[error("{id} cannot go on: {why}. Put that right, or set {setting} to false, which kills it")]
    App { id: AppId, why: String, setting: Origin },
}

/// The steady clock goes on from the last manager's, by as much as the date has moved. If the date
/// has gone back, it goes on from the latest moment at which that manager can have been running.
fn resume_clock(last: Option<Clock>, date: Timestamp) -> Clock {
    match last {
        None => Clock::at(date),
        Some(last) if date < last.date => Clock { moment: last.moment + CHECKPOINT_INTERVAL, date },
        Some(last) => last + date.since(last.date),
    }
}

/// The applications for which a crash has left a submission or usage, though they were never stored
/// or have ended.
fn leftovers(records: &Records) -> BTreeSet<AppId> {
    let ids = records.submissions.keys().chain(records.usage.keys());
    ids.filter(|id| records.apps.get(id).is_none_or(AppRecord::has_ended)).copied().collect()
}

impl Manager {
    /// A manager that keeps records, beginning with these. Its first changes must be stored before
    /// it serves.
    pub fn recover(
        settings: ManagerSettings,
        mut records: Records,
        date: Timestamp,
    ) -> Result<Manager, RecoveryError> {
        let mut term = records.last_term.map_or(Term::first(date), |last| last.next(date));
        term.epoch = term.epoch.max(settings.epochs.base);
        let (clock, recovers_apps) = (resume_clock(records.clock, date), settings.recovers_apps);
        let mut stale = leftovers(&records);
        let first_container = if recovers_apps {
            ContainerId::first_number(settings.epochs.in_ids(term.epoch))
        } else {
            stale.extend(std::mem::take(&mut records.apps).into_keys());
            1
        };
        let mut manager = Manager::for_term(settings, term, clock, first_container);
        let Manager { apps, nodes, cx, .. } = &mut manager;
        cx.writes = WriteQueue::new(recovers_apps, stale);
        nodes.awaited.restore(records.nodes, records.node_count, cx);
        nodes.attributes.restore(records.attributes);

        let has_labels = cx.settings().label_source != LabelSource::Disabled;
        if has_labels {
            let labels = records.labels.unwrap_or_default();
            cx.scheduler.add_labels(&labels).map_err(RecoveryError::Labels)?;
        }
        nodes
            .labels
            .restore(records.node_labels, |label| has_labels && cx.scheduler.has_label(label));

        let last_running = records.clock.map(|last| last.moment + CHECKPOINT_INTERVAL);
        let horizon = last_running.map_or(cx.now(), |last| last.min(cx.now()));
        // Those that run take their places under the limits before those that wait.
        let mut stored = Vec::from_iter(records.apps.into_values());
        stored.sort_by_key(|app| {
            let finished = app.end.as_ref().and_then(|end| end.finished);
            (!app.has_ended(), finished, !app.has_master_site())
        });
        for app in stored {
            let id = app.info.id;
            let (submission, usage) = (records.submissions.remove(&id), records.usage.remove(&id));
            let groups = records.groups.get(&app.info.user).cloned().unwrap_or_default();
            apps.restore(Recovered { record: app, submission, usage, groups }, horizon, nodes, cx)?;
        }
        for key in Vec::from_iter(manager.apps.all_live_mut().map(|app| app.key())) {
            manager.run_rule(key, |app, _, cx| app.check_attempts_left(cx));
        }
        manager.checkpoint();
        Ok(manager)
    }

    /// Goes on with what administrators had done to a node before the restart.
    pub(crate) fn restore_node(&mut self, key: NodeKey, record: NodeRecord) {
        let (NodeRecord { drain, size, overcommit_ends }, clock) = (record, self.cx.clock());
        if let Some(size) = size {
            self.nodes[key].resize(&NodeResize { size, grace: None }, true, &mut self.cx);
        }
        self.set_overcommit(key, overcommit_ends.map(|ends| ends.since(clock.date)));
        let node = &self.nodes[key];
        let is_excluded = self.nodes.lists().check(node.id(), node.address()).is_err();
        if let Some(Drain { since, time }) = drain.filter(|_| is_excluded) {
            let since = clock.moment_of(since).min(clock.moment);
            self.nodes.set_drain(key, Some(time), since, &mut self.cx);
        }
    }

    /// Takes over an earlier manager's containers from a node that is new to this one.
    pub(crate) fn adopt_containers(&mut self, key: NodeKey, node: &NodeRegistration) {
        for running in &node.running {
            if let Some(app) = self.apps.live_mut(running.id.app()) {
                app.adopt_running(running, &self.nodes[key], &mut self.cx);
            }
        }
        for finished in &node.finished {
            if let Some(app) = self.apps.key_of(finished.id.app()) {
                self.run_rule(app, |app, nodes, cx| app.adopt_finished(finished, key, nodes, cx));
            }
        }
        self.lose_masters(&node.id);
        if self.nodes.awaited.are_all_back(self.nodes.count()) {
            self.cx.scheduler.stop_awaiting_nodes();
        }
    }

    /// Fails, without blame, the attempts whose AMs were on a node and have not been reported.
    pub(crate) fn lose_masters(&mut self, node: &NodeId) {
        for id in self.nodes.awaited.take_masters(node) {
            self.abort_unreported(id, "The container was lost while the manager was away.");
        }
    }

    /// Stops waiting for a host whose containers ended with the earlier manager, as the embedded
    /// node's do.
    pub fn give_up_on(&mut self, host: &Host) {
        self.nodes.awaited.nodes_with_masters(host).iter().for_each(|node| self.lose_masters(node));
    }

    pub(crate) fn abort_unreported(&mut self, id: ContainerId, why: &str) {
        if let Some(key) = self.apps.key_of(id.app()) {
            self.run_rule(key, |app, nodes, cx| app.abort_unreported(id, why, nodes, cx));
        }
    }
}

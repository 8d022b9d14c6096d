//! Going on from an earlier manager's records, and from what its nodes still run.

use std::collections::BTreeMap;

use heddle_model::settings::{LabelSource, ManagerSettings};
use heddle_model::*;
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::app::{App, Attempt, AttemptStage};
use crate::records::Unsaved;
use crate::timers::Timer;

/// Containers that one attempt may release before their nodes are back.
const MOST_EARLY_RELEASES: usize = 1_000_000;

impl Manager {
    /// A manager that keeps records, beginning with these. The error is why it must not start.
    pub fn recover(
        settings: ManagerSettings,
        term: Term,
        records: Records,
    ) -> Result<Manager, String> {
        let Records { mut submissions, apps, labels, node_labels, .. } = records;
        let mut manager = Manager::new(settings, term.started);
        manager.unsaved = Some(Unsaved { node_labels: node_labels.clone(), ..Unsaved::default() });
        if manager.settings.label_source != LabelSource::Disabled {
            manager
                .scheduler
                .add_labels(&labels.unwrap_or_default())
                .map_err(|refusal| refusal.message)?;
            let known =
                node_labels.into_iter().filter(|(_, label)| manager.scheduler.has_label(label));
            manager.assigned_labels =
                known.map(|(node, label)| ((node.host, node.port), label)).collect();
        }
        // A crash can leave a submission whose application was never stored, or has ended.
        let mut stale: Vec<AppId> = submissions
            .keys()
            .filter(|id| apps.get(id).is_none_or(|app| app.report.state.has_ended()))
            .copied()
            .collect();
        if manager.settings.recovers_apps {
            manager.first_container = ContainerId::first_number(term.epoch);
            // Those that run take their places under the limits before those that wait.
            let mut apps: Vec<AppRecord> = apps.into_values().collect();
            let waits =
                |app: &AppRecord| app.attempts.last().is_none_or(|last| last.master_site.is_none());
            apps.sort_by_key(|app| {
                (!app.report.state.has_ended(), app.report.finished, waits(app))
            });
            for app in apps {
                let submission = submissions.remove(&app.report.id);
                manager.restore(app, submission.as_deref())?;
            }
        } else {
            stale.extend(apps.into_keys());
        }
        manager.unsaved.iter_mut().for_each(|unsaved| unsaved.apps.extend(&stale));
        Ok(manager)
    }

    fn restore(
        &mut self,
        record: AppRecord,
        submission: Option<&Submission>,
    ) -> Result<(), String> {
        let AppRecord { report, view_acl, modify_acl, attempts, failures } = record;
        let id = report.id;
        let mut app = App {
            report: report.clone(),
            view_acl,
            modify_acl,
            past_attempts: attempts.into(),
            logs: BTreeMap::new(),
            live: None,
        };
        if report.state.has_ended() {
            self.file_ended(app);
            return Ok(());
        }
        let placed = match submission.zip(app.past_attempts.back()) {
            None => Err("its submission no longer suits the cluster's resource types".to_owned()),
            Some(both) => self.scheduler.restore_app(&report).map(|placed| (both, placed)),
        };
        let ((submission, last), (key, queue)) = match placed {
            Ok(placed) => placed,
            Err(why) => return self.give_up(app, why),
        };
        let master = match &submission.master {
            Master::Unmanaged => Vec::new(),
            Master::Managed { asks, .. } => {
                let label = |ask: &Ask| {
                    report.master_label.clone().filter(|_| ask.location == Location::Any)
                };
                asks.iter().map(|ask| Ask { label: label(ask), ..ask.clone() }).collect()
            }
        };
        let mut live = self.live_app(submission, key, master.clone());
        live.attempt = Attempt {
            started: last.started,
            master: last.master_site.clone(),
            ..Attempt::new(last.id, AttemptStage::Scheduled, self.now)
        };
        live.failures = failures;
        live.meter.count_as_past(&report.resource_seconds);
        let (has_master, may_run) = (last.master_site.is_some(), report.launched.is_some());
        app.past_attempts.pop_back();
        app.live = Some(Box::new(live));
        self.apps.insert(id, app);
        if queue != report.queue {
            self.edit_report(id, |report| report.queue = queue);
        }
        if let Some(expires) = report.expires {
            self.timers.arm(Timer::Lifetime(id), expires);
        }
        if has_master {
            self.scheduler.resume_attempt(key, self.first_container, &master);
            self.await_master(id);
            if let Some(site) = self.live(id).and_then(|live| live.attempt.master.clone()) {
                self.awaited_masters.entry(site.node).or_default().push(site.id);
            }
        } else {
            self.start_attempt(id);
        }
        if may_run {
            self.scheduler.await_nodes(self.now + self.scheduler.settings().startup_wait);
        }
        Ok(())
    }

    fn file_ended(&mut self, app: App) {
        let id = app.report.id;
        self.count_ended(&app.report, ContainerCounts::default());
        self.apps.insert(id, app);
        self.remember_ended(id);
    }

    fn give_up(&mut self, mut app: App, why: String) -> Result<(), String> {
        let (id, insists) = (app.report.id, &self.settings.insists_on_queues);
        if insists.value && self.scheduler.settings().fair.is_none() {
            return Err(format!(
                "{id} cannot go on: {why}. Put that right, or set {} to false, which kills it",
                insists.origin
            ));
        }
        if let Some(last) = app.past_attempts.back_mut() {
            (last.state, last.finished) = (AttemptState::Killed, Some(self.now));
        }
        let report = AppReport {
            state: AppState::Killed,
            final_status: FinalStatus::Killed,
            diagnostics: format!("The application was killed when the manager restarted: {why}."),
            finished: Some(self.now),
            ..AppReport::clone(&app.report)
        };
        app.report = report.into_ended().into();
        self.save_app(id);
        self.file_ended(app);
        Ok(())
    }

    /// Whether an earlier manager made this container for work that goes on, and this is the first
    /// that is heard of it.
    fn claim(&mut self, id: ContainerId) -> bool {
        let Some(App { live: Some(live), past_attempts, .. }) = self.apps.get_mut(&id.app()) else {
            return false;
        };
        let is_kept = live.keeps_containers
            && id.attempt.number < live.attempt.id.number
            && past_attempts.iter().all(|past| past.master_container != Some(id));
        let has_begun = !matches!(live.attempt.stage, AttemptStage::Scheduled);
        id.number < self.first_container - 1
            && (is_kept || (id.attempt == live.attempt.id && has_begun))
            && live.attempt.recovered.insert(id.number)
    }

    /// For a node that this manager does not have: takes over its containers of an earlier one's.
    pub(crate) fn adopt(
        &mut self,
        node: NodeKey,
        running: &[RunningContainer],
        finished: &[FinishedContainer],
    ) {
        for container in running {
            if self.claim(container.id) {
                self.restore_container(node, container);
            }
        }
        for container in finished {
            if self.claim(container.id) {
                self.nodes[node].kept.insert(container.id);
                self.live_mut(container.id.app())
                    .into_iter()
                    .for_each(|live| live.attempt.unheard.push((node, container.id)));
                self.announce_end(FinishedContainer {
                    diagnostics: crate::app::clip(container.diagnostics.clone()),
                    ..container.clone()
                });
            }
        }
        let id = self.scheduler.node(node).id.clone();
        self.lose_masters(&id);
    }

    fn restore_container(&mut self, node: NodeKey, container: &RunningContainer) {
        let (id, gathers_logs) = (container.id, self.settings.log_gathering.is_some());
        let Some(App { live: Some(live), logs, .. }) = self.apps.get_mut(&id.app()) else { return };
        let attempt = &mut live.attempt;
        self.scheduler.restore_container(
            live.key,
            node,
            container,
            attempt.master_container() == Some(id),
        );
        attempt
            .inherited
            .extend((id.attempt != attempt.id).then_some((id.number, id.attempt.number)));
        attempt
            .resizes
            .versions
            .extend((container.version > 0).then_some((id.number, container.version)));
        live.meter.add(self.now, &container.size);
        live.meter.count_as_past(
            &container.size.times(self.now.since(container.created).as_secs().cast_signed()),
        );
        live.counts.allocated[2] += 1;
        if live.nodes.insert(self.nodes[node].place) && gathers_logs {
            logs.entry(self.scheduler.node(node).id.clone()).or_insert(LogStatus::NotStarted);
        }
    }

    /// Fails, without blame, the attempts whose AMs were on a node and have not been reported.
    fn lose_masters(&mut self, node: &NodeId) {
        for id in self.awaited_masters.remove(node).unwrap_or_default() {
            if self.claim(id) {
                let diagnostics = "The container was lost while the manager was away.".to_owned();
                self.announce_end(FinishedContainer { id, exit: ExitStatus::ABORTED, diagnostics });
            }
        }
    }

    /// For a host whose containers ended with the earlier manager, as the embedded node's do.
    pub fn give_up_on(&mut self, host: &Host) {
        let nodes: Vec<NodeId> =
            self.awaited_masters.keys().filter(|node| node.host == *host).cloned().collect();
        nodes.iter().for_each(|node| self.lose_masters(node));
    }

    /// An AM releases a container whose node is not back yet. It is killed when that is.
    pub(crate) fn release_unclaimed(&mut self, id: ContainerId, diagnostics: String) {
        let has_room = self
            .live(id.app())
            .is_some_and(|live| live.attempt.recovered.len() < MOST_EARLY_RELEASES);
        if has_room && self.claim(id) {
            self.announce_end(FinishedContainer { id, exit: ExitStatus::ABORTED, diagnostics });
        }
    }
}

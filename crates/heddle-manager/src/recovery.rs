//! Going on from an earlier manager's records, and from what its nodes still run.

use heddle_model::settings::{LabelSource, ManagerSettings, NodeResize};
use heddle_model::*;
use heddle_scheduler::NodeKey;

use crate::Manager;
use crate::app::{App, Attempt, AttemptStage};
use crate::attempts::NOT_IN_BACKUP;
use crate::logs::LogProgress;
use crate::records::Unsaved;
use crate::timers::Timer;
use crate::usage::{CHECKPOINT_INTERVAL, Meter};

/// Containers that one attempt may release before their nodes are back.
const MOST_EARLY_RELEASES: usize = 1_000_000;

/// The steady clock goes on from the last manager's, by as much as the date has moved. If the date
/// has gone back, it goes on from the latest moment at which that manager can have been running.
fn resume_clock(last: Option<Clock>, date: Timestamp) -> Clock {
    match last {
        None => Clock::at(date),
        Some(last) if date < last.date => Clock { moment: last.moment + CHECKPOINT_INTERVAL, date },
        Some(last) => last + date.since(last.date),
    }
}

impl Manager {
    /// A manager that keeps records, beginning with these. Its first changes must be stored before
    /// it serves. The error is why it must not start.
    pub fn recover(
        settings: ManagerSettings,
        records: Records,
        date: Timestamp,
    ) -> Result<Manager, String> {
        let Records {
            last_term,
            clock,
            mut submissions,
            apps,
            mut usage,
            labels,
            node_labels,
            nodes,
        } = records;
        let term = last_term.map_or(Term::first(date), |last| last.next(date));
        let mut manager = Manager::for_term(settings, term, resume_clock(clock, date));
        let horizon =
            clock.map_or(manager.now, |last| manager.now.min(last.moment + CHECKPOINT_INTERVAL));
        manager.unsaved =
            Some(Unsaved { term: true, node_labels: node_labels.clone(), ..Unsaved::default() });
        if !nodes.is_empty() {
            manager
                .timers
                .arm(Timer::AwaitedNodes, manager.now + manager.settings.node_expiry.value);
        }
        manager.awaited_nodes = nodes;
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
        // A crash can leave these for an application that was never stored, or has ended.
        let mut stale: Vec<AppId> = (submissions.keys().chain(usage.keys()))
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
                // Without a record of usage, the report has that of the attempts that have ended.
                let usage = usage.remove(&app.report.id).unwrap_or_else(|| UsageRecord {
                    milliseconds: app.report.resource_seconds.times(1000),
                    ..UsageRecord::default()
                });
                manager.restore(app, submission.as_deref(), Meter::recovered(usage, horizon))?;
            }
            manager.checkpoint();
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
        meter: Meter,
    ) -> Result<(), String> {
        let AppRecord {
            mut report,
            view_acl,
            modify_acl,
            attempts,
            failures,
            master_blacklist,
            logs,
            is_from_backup,
        } = record;
        let id = report.id;
        let seconds = report.resource_seconds.max_each(&meter.seconds_at(self.now));
        std::sync::Arc::make_mut(&mut report).resource_seconds = seconds;
        let mut app = App {
            report: report.clone(),
            view_acl,
            modify_acl,
            past_attempts: attempts.into(),
            logs: LogProgress::from_record(logs),
            live: None,
        };
        if report.state.has_ended() {
            self.file_ended(app);
            return Ok(());
        }
        let has_master = app.past_attempts.back().is_some_and(|last| last.master_site.is_some());
        if is_from_backup && !has_master && !report.unmanaged {
            self.file_killed(app, NOT_IN_BACKUP.to_owned());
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
            ..Attempt::new(last.id, AttemptStage::Scheduled, self.clock())
        };
        live.failures = failures.into_iter().map(|failed| self.clock().moment_of(failed)).collect();
        live.bad_hosts = master_blacklist.into_iter().collect();
        (live.meter, live.is_from_backup) = (meter, is_from_backup);
        let may_run = report.launched.is_some();
        app.past_attempts.pop_back();
        app.live = Some(Box::new(live));
        self.apps.insert(id, app);
        if report.queue.path() != Some(&queue) {
            self.edit_report(id, |report| report.queue = queue.into());
        }
        if is_from_backup {
            self.save_app(id);
        }
        if let Some(expires) = report.expires {
            self.timers.arm(Timer::Lifetime(id), self.clock().moment_of(expires));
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
        if !app.was_rejected() {
            self.count_ended(&app.report, ContainerCounts::default());
        }
        self.apps.insert(id, app);
        self.remember_ended(id);
    }

    fn give_up(&mut self, app: App, why: String) -> Result<(), String> {
        let (id, insists) = (app.report.id, &self.settings.fail_fast);
        if insists.value && self.scheduler.settings().fair.is_none() {
            return Err(format!(
                "{id} cannot go on: {why}. Put that right, or set {} to false, which kills it",
                insists.origin
            ));
        }
        self.file_killed(
            app,
            format!("The application was killed when the manager restarted: {why}."),
        );
        Ok(())
    }

    fn file_killed(&mut self, mut app: App, diagnostics: String) {
        if let Some(last) = app.past_attempts.back_mut() {
            (last.state, last.finished) = (AttemptState::Killed, Some(self.date));
        }
        let report = AppReport {
            state: AppState::Killed,
            final_status: FinalStatus::Killed,
            diagnostics,
            finished: Some(self.date),
            ..AppReport::clone(&app.report)
        };
        app.report = report.into_ended().into();
        self.save_app(app.report.id);
        self.file_ended(app);
    }

    /// The application's AM is running, so the application has not ended since any backup.
    pub(crate) fn confirm_alive(&mut self, id: AppId) {
        if self.live_mut(id).is_some_and(|live| std::mem::take(&mut live.is_from_backup)) {
            self.save_app(id);
        }
    }

    /// Goes on with what administrators had done to a node before the restart.
    pub(crate) fn restore_node(&mut self, key: NodeKey, record: NodeRecord) {
        let NodeRecord { drain, size, overcommit_ends } = record;
        if let Some(size) = size {
            self.resize_node(key, &NodeResize { size, grace: None });
            self.nodes[key].has_updated_size = true;
        }
        self.set_overcommit(key, overcommit_ends.map(|ends| ends.since(self.date)));
        let is_excluded =
            self.exclusion(self.scheduler.node(key).id, self.nodes[key].address).is_some();
        if let Some(Drain { since, time }) = drain.filter(|_| is_excluded) {
            self.set_drain(key, Some(time), self.clock().moment_of(since).min(self.now));
        }
    }

    pub(crate) fn forget_awaited_nodes(&mut self) {
        let nodes = std::mem::take(&mut self.awaited_nodes);
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.nodes.extend(nodes.into_keys());
        }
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
                self.await_logs(container.id.app(), node);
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
        let (id, created) = (container.id, self.clock().moment_of(container.created));
        let Some(live) = self.apps.get_mut(&id.app()).and_then(|app| app.live.as_mut()) else {
            return;
        };
        let attempt = &mut live.attempt;
        let is_master = attempt.master_container() == Some(id);
        self.scheduler.restore_container(live.key, node, container, is_master);
        if id.attempt != attempt.id {
            attempt.inherited.insert(id.number, id.attempt.number);
            if attempt.session().is_some() {
                attempt.inherited_late.insert(id.number);
            }
        }
        if container.version > 0 {
            attempt.resizes.versions.insert(id.number, container.version);
        }
        live.meter.adopt(self.now, &container.size, created);
        live.counts.allocated[2] += 1;
        live.nodes.insert(self.nodes[node].place);
        if is_master {
            self.confirm_alive(id.app());
        }
    }

    /// Fails, without blame, the attempts whose AMs were on a node and have not been reported.
    pub(crate) fn lose_masters(&mut self, node: &NodeId) {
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

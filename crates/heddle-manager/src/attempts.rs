//! Attempts starting, failing and being retried, and applications ending.

use std::mem::take;
use std::sync::Arc;

use heddle_model::{
    AppId, AppReport, AppState, AttemptId, AttemptReport, AttemptState, Caller, ContainerId,
    ExitStatus, FinalStatus, FinishedContainer, Location, Refusal,
};

use crate::Manager;
use crate::app::{Attempt, AttemptStage, clip};
use crate::containers::ByNumber;
use crate::containers::Ending;
use crate::timers::Timer;

/// Failures that are not the application's fault are retried without end.
const PAST_ATTEMPTS_KEPT: usize = 100;

pub(crate) const NOT_IN_BACKUP: &str = "The application was killed, as the manager's state was \
    restored from a backup that names no AM of it which is still running. It may have run or been \
    killed since the backup was made; submit it again if it is still wanted.";

impl Manager {
    /// Makes the current attempt, which has done nothing yet, known to the scheduler.
    pub(crate) fn start_attempt(&mut self, id: AppId) {
        let Some(live) = self.live(id) else { return };
        // Containers that are kept keep their numbers, so the new ones go on from there.
        let next = if live.keeps_containers { self.scheduler.next_container(live.key) } else { 1 };
        self.schedule_attempt(id, next.max(self.first_container));
    }

    pub(crate) fn schedule_attempt(&mut self, id: AppId, first_container: u64) {
        let Some(live) = self.apps.get(&id).and_then(|app| app.live.as_ref()) else { return };
        let asks = live.master.as_ref().map_or(&[][..], |(asks, _)| asks);
        self.scheduler.start_attempt(live.key, first_container, asks);
        let Some(whole) = asks.iter().find(|ask| ask.location == Location::Any) else {
            return self.mark_launched(id);
        };
        // An AM that may run only where it asks has no other nodes to go to.
        let nodes = self.scheduler.node_count_in(&whole.label.clone().unwrap_or_default());
        if whole.relax_locality
            && (live.bad_hosts.len() as f32) < self.settings.master_blacklist_limit * nodes as f32
        {
            // With no asks, only a blacklist that is too long could be refused.
            let _ = self.scheduler.update_asks(live.key, &[], &live.bad_locations(), &[]);
        }
    }

    /// Fails the attempt as a client asks. It counts against the application's limit.
    pub fn fail_attempt_as(&mut self, id: AttemptId, caller: &Caller) -> Result<(), Refusal> {
        let app = self.app_to_modify(id.app, caller, "fail an attempt of")?;
        let live = app.live.as_ref().filter(|live| !live.is_finishing());
        let Some(attempt) = live.map(|live| &live.attempt) else { return Ok(()) };
        if attempt.id != id {
            return self.attempt_report(id, caller).map(drop);
        }
        let progress = attempt.progress;
        self.fail_attempt(id.app, true, format!("user {} asked for that.", caller.user));
        self.edit_report(id.app, |report| report.progress = progress);
        Ok(())
    }

    pub(crate) fn blame_master_host(&mut self, id: AppId) {
        if let Some(live) = self.live_mut(id) {
            live.bad_hosts.extend(live.attempt.master.iter().map(|site| site.node.host.clone()));
        }
    }

    pub(crate) fn mark_launched(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let Some(live) = &app.live else { return };
        if live.master.is_some() {
            self.master_delays[1].add(self.now.since(live.attempt.since));
        }
        Arc::make_mut(&mut app.report).launched.get_or_insert(self.date);
        self.timers.cancel(Timer::Launch(id));
        self.await_master(id);
    }

    /// From now on its AM has so long to register.
    pub(crate) fn await_master(&mut self, id: AppId) {
        let now = self.now;
        let Some(attempt) = self.live_mut(id).map(|live| &mut live.attempt) else { return };
        (attempt.stage, attempt.last_heard, attempt.since) = (AttemptStage::Launched, now, now);
        self.timers.arm(Timer::Master(id), now + self.settings.master_expiry.value);
    }

    pub(crate) fn check_master(&mut self, id: AppId) {
        if self.journal.presumes_alive {
            return;
        }
        let Some(attempt) = self.live(id).map(|live| &live.attempt) else { return };
        let expiry = &self.settings.master_expiry;
        if self.now < attempt.last_heard + expiry.value {
            return self.timers.arm(Timer::Master(id), attempt.last_heard + expiry.value);
        }
        let fault =
            if attempt.session().is_some() { "was silent for" } else { "did not register within" };
        let why = format!("its AM {fault} {:?} ({})", expiry.value, expiry.origin);
        // An AM whose node has not come back since a restart is not to blame.
        let counts = attempt.master_container().is_none_or(|am| self.node_of(am).is_some());
        self.fail_attempt(id, counts, why);
    }

    pub(crate) fn master_ended(&mut self, ended: FinishedContainer) {
        let Some(FinishedContainer { id, exit, diagnostics }) = self.end_launch(ended) else {
            return;
        };
        let blameless = [
            ExitStatus::ABORTED,
            ExitStatus::DISKS_FAILED,
            ExitStatus::PREEMPTED,
            ExitStatus::KILLED_BY_MANAGER,
        ];
        // Hadoop's own codes say that something other than the node ended it.
        let own_codes = ExitStatus::KILLED_AFTER_APP.0..=ExitStatus::ABORTED.0;
        if exit != ExitStatus::SUCCESS && !own_codes.contains(&exit.0) {
            self.blame_master_host(id.app());
        }
        let why = format!(
            "its AM, in {id}, exited with status {exit} before it had finished. {diagnostics}"
        );
        self.fail_attempt(id.app(), !blameless.contains(&exit), why);
    }

    /// The AM has gone. That is a failure unless it has said its last word.
    pub(crate) fn fail_attempt(&mut self, id: AppId, counts: bool, why: String) {
        let (now, clock) = (self.now, self.clock());
        let Some(live) = self.live_mut(id) else { return };
        if live.is_finishing() {
            return self.finish_app(id);
        }
        if live.is_from_backup {
            return self.end_app(
                id,
                AppState::Killed,
                FinalStatus::Killed,
                NOT_IN_BACKUP.to_owned(),
            );
        }
        let window = live.failure_window;
        live.failures.retain(|&failed| window.is_none_or(|window| now.since(failed) <= window));
        live.failures.extend(counts.then_some(now));
        let (number, limit) = (live.attempt.id.number, live.max_attempts);
        let why = clip(format!("Attempt {number} failed: {}", why.trim_end()));
        if live.master.is_none() {
            return self.end_app(id, AppState::Failed, FinalStatus::Failed, why);
        }
        // A limit of 1 marks work that must not be repeated, whoever was to blame.
        if limit == 1 || live.failures.len() >= limit as usize {
            let why = format!("The application failed and has no attempt left of {limit}. {why}");
            return self.end_app(id, AppState::Failed, FinalStatus::Failed, why);
        }
        let keeps_tasks = live.keeps_containers;
        self.save_app(id);
        self.end_attempt(id, AttemptState::Failed, why, keeps_tasks);
        if let Some(live) = self.apps.get_mut(&id).and_then(|app| app.live.as_mut()) {
            let next = AttemptId { app: id, number: number.saturating_add(1) };
            let next = Attempt::new(next, AttemptStage::Scheduled, clock);
            let last = std::mem::replace(&mut live.attempt, next);
            if keeps_tasks {
                let containers = self.scheduler.container_numbers(live.key);
                live.attempt.inherit(last, &containers);
                self.timers.arm(Timer::Growth(id), now);
            }
        }
        self.start_attempt(id);
    }

    /// Ends an application as its AM said that it ended.
    pub(crate) fn finish_app(&mut self, id: AppId) {
        if let Some(AttemptStage::Finishing(_, farewell)) =
            self.live(id).map(|live| &live.attempt.stage)
        {
            self.end_app(id, AppState::Finished, farewell.status, farewell.diagnostics.clone());
        }
    }

    pub(crate) fn end_lifetime(&mut self, id: AppId) {
        let Some(report) = self.apps.get(&id).map(|app| &app.report) else { return };
        let lifetime = report.expires.unwrap_or(self.date).since(report.submitted);
        self.kill_app(
            id,
            format!("The application was killed as its lifetime of {lifetime:?} ran out."),
        );
    }

    /// Does nothing to an application that has ended, or whose AM has finished.
    pub(crate) fn kill_app(&mut self, id: AppId, why: String) {
        if self.live(id).is_some_and(|live| !live.is_finishing()) {
            self.end_app(id, AppState::Killed, FinalStatus::Killed, clip(why));
        }
    }

    /// Gives back what the current attempt has, and files its report.
    fn end_attempt(
        &mut self,
        id: AppId,
        state: AttemptState,
        diagnostics: String,
        keeps_tasks: bool,
    ) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let Some(live) = &mut app.live else { return };
        let (key, attempt) = (live.key, &mut live.attempt);
        if app.past_attempts.len() == PAST_ATTEMPTS_KEPT {
            app.past_attempts.pop_front();
        }
        let finished = Some(self.date);
        let mut report = AttemptReport { state, diagnostics, finished, ..attempt.report() };
        report.master.take_if(|_| state != AttemptState::Finished);
        app.past_attempts.push_back(report);
        let is_kept = |id: &ContainerId| {
            keeps_tasks
                && Some(*id) != attempt.master_container()
                && !attempt.undelivered.contains(&id.number)
                && !attempt.unstarted.contains_key(&id.number)
        };
        let containers =
            self.scheduler.container_numbers(key).into_iter().map(|n| attempt.container_id(n));
        let containers: Vec<_> = containers.filter(|id| !is_kept(id)).collect();
        if !keeps_tasks {
            let finished = [take(&mut attempt.unheard), take(&mut attempt.unconfirmed)].concat();
            self.forget_containers(finished);
        }
        for container in containers {
            self.release_container(container, Ending::Imposed(ExitStatus::ABORTED, String::new()));
        }
        self.scheduler.end_attempt(key);
        self.timers.cancel(Timer::Launch(id));
        self.timers.cancel(Timer::Master(id));
        self.timers.cancel(Timer::Containers(id));
    }

    fn end_app(
        &mut self,
        id: AppId,
        state: AppState,
        final_status: FinalStatus,
        diagnostics: String,
    ) {
        let Some(last) = self.apps.get(&id).map(|app| self.current_report(app)) else { return };
        let attempt_state = match state {
            AppState::Finished => AttemptState::Finished,
            AppState::Killed => AttemptState::Killed,
            _ => AttemptState::Failed,
        };
        self.end_attempt(id, attempt_state, diagnostics.clone(), false);
        let Some(app) = self.apps.get_mut(&id) else { return };
        let Some(live) = app.live.take() else { return };
        app.report = Arc::new(AppReport {
            state,
            final_status,
            diagnostics,
            finished: last.finished.or(Some(self.date)),
            resource_seconds: live.meter.seconds_at(self.now),
            master: last.master.clone().filter(|_| state == AppState::Finished),
            ..Arc::unwrap_or_clone(last).into_ended()
        });
        let report = app.report.clone();
        self.count_ended(&report, live.counts);
        self.journal.note(|| crate::Event::Ended(report));
        for node in self.node_places.nodes_of(&live.nodes) {
            self.nodes[node].clean_up.push(id);
        }
        self.scheduler.remove_app(live.key);
        self.timers.cancel(Timer::Lifetime(id));
        self.timers.cancel(Timer::Growth(id));
        self.save_app(id);
        self.remember_ended(id);
    }

    pub(crate) fn remember_ended(&mut self, id: AppId) {
        self.ended_apps.push_back(id);
        let surplus = self.ended_apps.len().saturating_sub(self.settings.finished_apps_kept);
        for old in self.ended_apps.drain(..surplus).collect::<Vec<_>>() {
            self.apps.remove(&old);
            self.save_app(old);
        }
    }
}

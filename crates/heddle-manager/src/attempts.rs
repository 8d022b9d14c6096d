//! Attempts starting, failing and being retried, and applications ending.

use std::mem::take;
use std::sync::Arc;

use heddle_model::{
    AppId, AppReport, AppState, AttemptId, AttemptReport, AttemptState, Caller, ContainerId,
    ExitStatus, FinalStatus, FinishedContainer, Refusal,
};

use crate::Manager;
use crate::app::{Attempt, AttemptStage, clip};
use crate::containers::Ending;
use crate::timers::Timer;

/// Failures that are not the application's fault are retried without end.
const PAST_ATTEMPTS_KEPT: usize = 100;

impl Manager {
    /// Makes the current attempt, which has done nothing yet, known to the scheduler.
    pub(crate) fn start_attempt(&mut self, id: AppId) {
        let Some(live) = self.apps.get_mut(&id).and_then(|app| app.live.as_mut()) else { return };
        let asks = live.master.as_ref().map_or(&[][..], |(asks, _)| asks);
        // Containers that are kept keep their numbers, so the new ones go on from there.
        let next = if live.keeps_containers { self.scheduler.next_container(live.key) } else { 1 };
        let first = next.max(self.first_container);
        self.scheduler.start_attempt(live.key, first, asks);
        if live.master.is_none() {
            return self.mark_launched(id);
        }
        let nodes = self.scheduler.node_count() as f32;
        if (live.bad_hosts.len() as f32) < self.settings.master_blacklist_limit * nodes {
            // With no asks, only a blacklist that is too long could be refused.
            let _ = self.scheduler.update_asks(live.key, &[], &live.bad_locations(), &[]);
        }
    }

    /// Fails the attempt as a client asks. It counts against the application's limit.
    pub fn fail_attempt_as(&mut self, id: AttemptId, caller: &Caller) -> Result<(), Refusal> {
        let app = self.app_to_modify(id.app, caller, "fail an attempt of")?;
        let Some(attempt) = app.live.as_ref().map(|live| &live.attempt) else { return Ok(()) };
        if attempt.id != id {
            return self.attempt_report(id, caller).map(drop);
        }
        let progress = attempt.progress;
        self.fail_attempt(id.app, true, format!("user {} asked for that.", caller.user));
        self.edit_report(id.app, |report| report.progress = progress);
        Ok(())
    }

    fn blame_master_host(&mut self, id: AppId) {
        if let Some(live) = self.live_mut(id) {
            live.bad_hosts.extend(live.attempt.master.iter().map(|site| site.node.host.clone()));
        }
    }

    /// The outcome of an [`Effect::LaunchMaster`](crate::Effect::LaunchMaster).
    pub fn master_launched(&mut self, attempt: AttemptId, outcome: Result<(), String>) {
        let current = self.live(attempt.app).map(|live| &live.attempt);
        if !current.is_some_and(|a| a.id == attempt && matches!(a.stage, AttemptStage::Allocated)) {
            return;
        }
        match outcome {
            Ok(()) => self.mark_launched(attempt.app),
            Err(why) => {
                self.blame_master_host(attempt.app);
                self.fail_attempt(attempt.app, true, format!("its AM could not be started: {why}"))
            }
        }
    }

    pub(crate) fn mark_launched(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let Some(live) = &app.live else { return };
        if live.master.is_some() {
            self.master_delays[1].add(self.now.since(live.attempt.since));
        }
        Arc::make_mut(&mut app.report).launched.get_or_insert(self.now);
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
        self.fail_attempt(
            id,
            true,
            format!("its AM {fault} {:?} ({})", expiry.value, expiry.origin),
        );
    }

    pub(crate) fn master_ended(
        &mut self,
        FinishedContainer { id, exit, diagnostics }: FinishedContainer,
    ) {
        let blameless = [
            ExitStatus::ABORTED,
            ExitStatus::DISKS_FAILED,
            ExitStatus::PREEMPTED,
            ExitStatus::KILLED_BY_MANAGER,
        ];
        // Hadoop's own codes, all but this one, say that something other than the node ended it.
        if exit.0 > 0 || exit == ExitStatus::INVALID {
            self.blame_master_host(id.app());
        }
        let why = format!(
            "its AM, in {id}, exited with status {exit} before it had finished. {diagnostics}"
        );
        self.fail_attempt(id.app(), !blameless.contains(&exit), why);
    }

    /// The AM has gone. That is a failure unless it has said its last word.
    fn fail_attempt(&mut self, id: AppId, counts: bool, why: String) {
        let now = self.now;
        let Some(live) = self.live_mut(id) else { return };
        if matches!(live.attempt.stage, AttemptStage::Finishing(..)) {
            return self.finish_app(id);
        }
        let window = live.failure_window;
        live.failures.retain(|&failed| window.is_none_or(|window| now.since(failed) <= window));
        live.failures.extend(counts.then_some(now));
        let (number, limit) = (live.attempt.id.number, live.max_attempts);
        let why = clip(format!("Attempt {number} failed: {}", why.trim_end()));
        if live.master.is_none() {
            return self.end_app(id, AppState::Failed, FinalStatus::Failed, why);
        }
        if live.failures.len() >= limit as usize {
            let why = format!("The application failed and has no attempt left of {limit}. {why}");
            return self.end_app(id, AppState::Failed, FinalStatus::Failed, why);
        }
        let (keeps_tasks, seconds) = (live.keeps_containers, live.meter.seconds_at(now));
        // A kept task's time is counted again from its start after a restart, so none is stored.
        self.edit_report(id, |report| {
            report.resource_seconds = seconds.times((!keeps_tasks).into())
        });
        self.end_attempt(id, AttemptState::Failed, why, keeps_tasks);
        if let Some(live) = self.apps.get_mut(&id).and_then(|app| app.live.as_mut()) {
            let next = AttemptId { app: id, number: number.saturating_add(1) };
            let next = Attempt::new(next, AttemptStage::Scheduled, now);
            let last = std::mem::replace(&mut live.attempt, next);
            if keeps_tasks {
                let containers = self.scheduler.container_numbers(live.key);
                live.attempt.inherit(last, &containers);
                self.timers.arm(Timer::Containers(id), now);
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
        let lifetime = report.expires.unwrap_or(self.now).since(report.submitted);
        self.kill_app(
            id,
            format!("The application was killed as its lifetime of {lifetime:?} ran out."),
        );
    }

    /// Does nothing to an application that has ended, or whose AM has finished.
    pub(crate) fn kill_app(&mut self, id: AppId, why: String) {
        if self
            .live(id)
            .is_some_and(|live| !matches!(live.attempt.stage, AttemptStage::Finishing(..)))
        {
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
        let finished = Some(self.now);
        let mut report = AttemptReport { state, diagnostics, finished, ..attempt.report() };
        report.master.take_if(|_| state != AttemptState::Finished);
        app.past_attempts.push_back(report);
        let is_kept = |id: &ContainerId| {
            keeps_tasks
                && Some(*id) != attempt.master_container()
                && !attempt.undelivered.contains(&id.number)
        };
        let containers =
            self.scheduler.container_numbers(key).into_iter().map(|n| attempt.container_id(n));
        let containers: Vec<_> = containers.filter(|id| !is_kept(id)).collect();
        let finished = [take(&mut attempt.unheard), take(&mut attempt.unconfirmed)].concat();
        self.forget_containers(finished);
        for container in containers {
            self.release_container(container, Ending::Imposed(ExitStatus::ABORTED, String::new()));
        }
        self.scheduler.end_attempt(key);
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
            finished: last.finished.or(Some(self.now)),
            master: last.master.clone().filter(|_| state == AppState::Finished),
            ..Arc::unwrap_or_clone(last).into_ended()
        });
        let report = app.report.clone();
        self.count_ended(&report, live.counts);
        self.journal.note(|| crate::Happening::Ended(report));
        for node in self.node_places.nodes_of(&live.nodes) {
            self.nodes[node].clean_up.push(id);
        }
        self.scheduler.remove_app(live.key);
        self.timers.cancel(Timer::Lifetime(id));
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

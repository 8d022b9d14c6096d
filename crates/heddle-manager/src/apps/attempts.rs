//! Attempts starting, failing and being retried.

use std::sync::Arc;

use heddle_model::{
    AttemptId, AttemptRecord, AttemptState, ExitStatus, FinalStatus, FinishedContainer, Location,
    Master, UserName,
};
use heddle_scheduler::ContainerState;

use super::attempt::{Attempt, Stage};
use super::live::{GOES_ON, Outcome};
use super::recovery::NOT_IN_BACKUP;
use super::{ContainerEnd, LiveApp, Step};
use crate::context::Context;
use crate::events::Event;
use crate::nodes::Nodes;
use crate::text::clip_to;
use crate::timers::Timer;

/// Failures that are not the application's fault are retried without end.
const PAST_ATTEMPTS_KEPT: usize = 100;

impl LiveApp {
    pub fn attempt_id(&self) -> AttemptId {
        self.attempt.id
    }

    /// Makes the current attempt, which has done nothing yet, known to the scheduler.
    pub(super) fn start_attempt(&mut self, cx: &mut Context) {
        // Containers that are kept keep their numbers, so the new ones go on from there.
        let next = if self.keeps_containers { cx.scheduler.next_container(self.key) } else { 1 };
        self.schedule_master(next.max(cx.first_container()), cx);
    }

    pub(super) fn schedule_master(&mut self, first_container: u64, cx: &mut Context) {
        let asks = self.master.asks();
        cx.scheduler.start_attempt(self.key, first_container, asks);
        let Some(whole) = asks.iter().find(|ask| ask.location == Location::Any) else {
            return self.mark_launched(cx);
        };
        // An AM that may run only where it asks has no other nodes to go to.
        let nodes = cx.scheduler.reports().node_count_in(&whole.label.clone().unwrap_or_default());
        let most_avoided = cx.settings().master_blacklist_limit * nodes as f32;
        if whole.relax_locality && (self.master_blacklist.len() as f32) < most_avoided {
            // With no asks, only a blacklist that is too long could be refused.
            let _ = cx.scheduler.update_blacklist(self.key, self.avoided_hosts(), Vec::new());
        }
    }

    pub(super) fn avoided_hosts(&self) -> Vec<Location> {
        self.master_blacklist.iter().cloned().map(Location::Host).collect()
    }

    pub(super) fn blame_master_host(&mut self) {
        let host = self.attempt.master_site.as_ref().map(|site| site.node.host.clone());
        self.master_blacklist.extend(host);
    }

    pub(super) fn mark_launched(&mut self, cx: &mut Context) {
        if let Master::Managed { .. } = *self.master {
            cx.master_delays.launch.add(cx.now().since(self.attempt.since));
        }
        if self.info.launched.is_none() {
            Arc::make_mut(&mut self.info).launched = Some(cx.date());
            cx.events.note(|| Event::Launched(self.info.clone()));
        }
        cx.timers.cancel(Timer::Launch(self.id()));
        self.await_registration(cx);
    }

    /// From now on the AM has one expiry interval in which to register.
    pub(super) fn await_registration(&mut self, cx: &mut Context) {
        self.attempt.enter(Stage::Launched, cx.now());
        self.attempt.last_heard = cx.now();
        cx.arm_after(Timer::Master(self.id()), cx.settings().master_expiry.value);
    }

    /// Fails the attempt if its AM has been silent for too long.
    pub fn check_master(&mut self, nodes: &mut Nodes, cx: &mut Context) -> Step {
        let (attempt, expiry) = (&self.attempt, &cx.settings().master_expiry);
        let deadline = attempt.last_heard + expiry.value;
        if cx.now() < deadline {
            cx.timers.arm(Timer::Master(self.id()), deadline);
            return GOES_ON;
        }
        let fault =
            if attempt.session().is_some() { "was silent for" } else { "did not register within" };
        let why = format!("its AM {fault} {:?} ({})", expiry.value, expiry.origin);
        // An AM whose node has not come back since a restart is not to blame.
        let counts = attempt.master_site.is_none() || self.master_key(cx).is_some();
        self.fail_attempt(counts, &why, nodes, cx)
    }

    /// The AM's container has ended after its launch.
    pub(super) fn master_exited(
        &mut self,
        ended: FinishedContainer,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        let FinishedContainer { id, exit, diagnostics } = ended;
        // Hadoop's own codes say that something other than the node ended it.
        let own_codes = ExitStatus::KILLED_AFTER_APP.0..=ExitStatus::ABORTED.0;
        if exit != ExitStatus::SUCCESS && !own_codes.contains(&exit.0) {
            self.blame_master_host();
        }
        let why = format!(
            "its AM, in {id}, exited with status {exit} before it had finished. {diagnostics}"
        );
        self.fail_attempt(!exit.is_blameless(), &why, nodes, cx)
    }

    /// Fails the attempt as a client asks. If it was the last, the report keeps its progress.
    pub fn fail_attempt_for(
        &mut self,
        user: &UserName,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        let (progress, why) = (self.attempt.progress, format!("user {user} asked for that."));
        self.fail_attempt(true, &why, nodes, cx)
            .map_break(|outcome| Outcome { progress, ..outcome })
    }

    /// The AM has gone, which is a failure unless it has unregistered. `counts` says whether the
    /// failure counts against the limit on attempts.
    pub(super) fn fail_attempt(
        &mut self,
        counts: bool,
        why: &str,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) -> Step {
        if let Stage::Finishing { outcome, .. } = &self.attempt.stage {
            return Step::Break(outcome.clone());
        }
        if self.is_from_backup {
            return Step::Break(Outcome::killed(NOT_IN_BACKUP.to_owned()));
        }
        let (now, window, limit) = (cx.now(), self.failure_window, self.max_attempts);
        self.failures.retain(|&failed| window.is_none_or(|window| now.since(failed) <= window));
        self.failures.extend(counts.then_some(now));
        let why = format!("Attempt {} failed: {}", self.attempt.id.number, why.trim_end());
        let why = clip_to(why, cx.settings().diagnostics_limit);
        if let Master::Unmanaged = *self.master {
            return Step::Break(Outcome::failed(why));
        }
        // A limit of 1 marks work that must not be repeated, whoever was to blame.
        if limit == 1 || self.failures.len() >= limit as usize {
            let why = format!("The application failed and has no attempt left of {limit}. {why}");
            return Step::Break(Outcome::failed(why));
        }
        self.end_attempt(AttemptState::Failed, why, self.keeps_containers, nodes, cx);
        self.retry(cx);
        GOES_ON
    }

    /// Starts the next attempt, which takes over what the last has left.
    fn retry(&mut self, cx: &mut Context) {
        let id = AttemptId { app: self.id(), number: self.attempt.id.number.saturating_add(1) };
        let mut last = std::mem::replace(&mut self.attempt, Attempt::new(id, cx.clock()));
        if self.keeps_containers {
            last.repeat_last_reply();
            (self.attempt.completions, self.attempt.recovered) = (last.completions, last.recovered);
            self.inherit_resizes(cx);
        }
        cx.writes.save_app(id.app);
        self.start_attempt(cx);
    }

    /// Files the current attempt, and gives back what it has. With `keeps_tasks`, the tasks that
    /// are running go on.
    pub(super) fn end_attempt(
        &mut self,
        state: AttemptState,
        diagnostics: String,
        keeps_tasks: bool,
        nodes: &mut Nodes,
        cx: &mut Context,
    ) {
        let finished = Some(cx.date());
        let mut record = AttemptRecord { state, diagnostics, finished, ..self.attempt.to_record() };
        record.master.take_if(|_| state != AttemptState::Finished);
        let status = match &self.attempt.stage {
            Stage::Finishing { outcome, .. } => outcome.final_status,
            _ => FinalStatus::Undefined,
        };
        cx.events.note(|| Event::AttemptEnded(record.clone().into(), status));
        let past_attempts = &mut Arc::make_mut(&mut self.retained).past_attempts;
        if past_attempts.len() == PAST_ATTEMPTS_KEPT {
            past_attempts.pop_front();
        }
        past_attempts.push_back(record);

        if !keeps_tasks {
            self.attempt.completions.abandon(nodes);
        }
        let master = self.master_key(cx);
        for key in self.containers(cx) {
            let runs = cx.scheduler.containers()[key].lifecycle.state == ContainerState::Running;
            if !(keeps_tasks && runs && Some(key) != master) {
                self.release(key, ContainerEnd::aborted(String::new()), nodes, cx);
            }
        }
        cx.scheduler.end_attempt(self.key);
        for timer in [Timer::Launch, Timer::Master, Timer::Containers] {
            cx.timers.cancel(timer(self.id()));
        }
    }
}

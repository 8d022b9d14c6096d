//! Carrying out the scheduler's preemption, and the log of it.

use std::collections::VecDeque;
use std::sync::Arc;

use heddle_model::{ExitStatus, PreemptionOutcome, PreemptionReport};
use heddle_scheduler::{ContainerState, Mark};

use crate::Manager;
use crate::apps::ContainerEnd;

const PREEMPTIONS_KEPT: usize = 10_000;

/// The latest preemptions, oldest first.
#[derive(Clone, Default)]
pub(crate) struct PreemptionLog(VecDeque<Arc<PreemptionReport>>);

impl PreemptionLog {
    fn push(&mut self, report: PreemptionReport) {
        if self.0.len() == PREEMPTIONS_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(Arc::new(report));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<PreemptionReport>> {
        self.0.iter()
    }
}

impl Manager {
    pub(crate) fn preempt_if_due(&mut self) {
        if self.cx.scheduler.next_preemption_round().is_none_or(|at| at > self.cx.now()) {
            return;
        }
        for mark in self.cx.scheduler.due_victims() {
            let victim = mark.container;
            // An AM that was killed earlier in this round may have taken the victim with it.
            if self.cx.scheduler.containers().get(victim).is_some() {
                let why = self.log_preemption(mark, PreemptionOutcome::Killed);
                let own = &self.cx.scheduler.containers()[victim];
                // One that its AM has not fetched is asked for again anyway.
                let is_fetched = own.lifecycle.state != ContainerState::Allocated;
                if let Some(lost) = self.lost.as_mut().filter(|_| is_fetched && !own.is_master) {
                    lost.push((self.apps[own.app].attempt_id(), own.clone()));
                }
                self.end_container(victim, ContainerEnd::Imposed(ExitStatus::PREEMPTED, why));
            }
        }
        for mark in self.cx.scheduler.plan_preemption() {
            self.log_preemption(mark, PreemptionOutcome::Observed);
        }
    }

    /// Returns the diagnostics for the marked container, which must be alive.
    pub(crate) fn log_preemption(&mut self, mark: Mark, outcome: PreemptionOutcome) -> String {
        let app = self.cx.scheduler.containers()[mark.container].app;
        let report = self.apps[app].note_preemption(mark, outcome, &mut self.cx);
        let PreemptionReport { beneficiary, beneficiary_queue, reason, setting, work_lost, .. } =
            &report;
        let diagnostics = format!(
            "The container was preempted for {beneficiary} in queue {beneficiary_queue}, because \
             {reason} ({setting}), and {work_lost} MiB-seconds of work were lost."
        );
        self.preemptions.push(report);
        diagnostics
    }
}

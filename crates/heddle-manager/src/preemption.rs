//! Carrying out the scheduler's preemption: warning AMs, killing, and keeping the record.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_model::{
    Ask, Caller, ContainerId, ExitStatus, Preempted, PreemptionNotice, PreemptionOutcome,
    PreemptionReport,
};
use heddle_scheduler::Mark;

use crate::Manager;
use crate::app::LiveApp;
use crate::containers::ByNumber;
use crate::containers::Ending;

const PREEMPTIONS_KEPT: usize = 10_000;

impl Manager {
    pub(crate) fn preempt_if_due(&mut self) {
        if self.scheduler.next_preemption_round().is_none_or(|at| at > self.now) {
            return;
        }
        for mark in self.scheduler.due_victims() {
            if let Some((id, sentence)) = self.record(mark, PreemptionOutcome::Killed) {
                self.end_container(id, Ending::Imposed(ExitStatus::PREEMPTED, sentence));
            }
        }
        for mark in self.scheduler.plan_preemption() {
            self.record(mark, PreemptionOutcome::Observed);
        }
    }

    /// An AM that gives a marked container back has been preempted all the same.
    pub(crate) fn record_release(&mut self, id: ContainerId) -> Option<String> {
        let live = self.live(id.app()).filter(|live| live.attempt.names(id))?;
        let mark =
            self.scheduler.mark_of(self.scheduler.containers().find(live.key, id.number)?)?;
        self.record(mark, PreemptionOutcome::Released).map(|(_, sentence)| sentence)
    }

    /// The container and its diagnostics. `None` if it has ended already.
    fn record(&mut self, mark: Mark, outcome: PreemptionOutcome) -> Option<(ContainerId, String)> {
        let (app, live) = (&self.apps.get(&mark.app)?.report, self.live(mark.app)?);
        let container = self.scheduler.containers().get(mark.container)?;
        let age = self.now.since(container.created).as_secs_f64();
        let work = |number: &u64| {
            let container = self.scheduler.container(live.key, *number)?;
            Some(
                (container.size.memory as f64 * self.now.since(container.created).as_secs_f64())
                    as u64,
            )
        };
        let work_lost = match container.is_master && !live.keeps_containers {
            true => self.scheduler.container_numbers(live.key).iter().filter_map(work).sum(),
            false => work(&container.number)?,
        };
        let report = PreemptionReport {
            time: self.date,
            outcome,
            container: live.attempt.container_id(container.number),
            user: app.user.clone(),
            queue: app.queue.path_or_root(),
            node: self.scheduler.node(container.node).id.clone(),
            size: container.size.clone(),
            is_master: container.is_master,
            work_lost,
            beneficiary: mark.beneficiary,
            beneficiary_queue: mark.beneficiary_queue,
            reason: mark.lack.to_owned(),
            setting: mark.setting.to_string(),
        };
        let PreemptionReport {
            container,
            beneficiary,
            beneficiary_queue,
            reason,
            setting,
            work_lost,
            ..
        } = &report;
        let loss = (outcome != PreemptionOutcome::Observed).then(|| Preempted {
            tasks: (!report.is_master).into(),
            masters: report.is_master.into(),
            resources: report.size.clone(),
            resource_seconds: report.size.map(|amount| (amount as f64 * age) as i64),
        });
        let sentence = format!(
            "The container was preempted for {beneficiary} in queue {beneficiary_queue}, which was \
             {reason} ({setting}), and {work_lost} MiB-seconds of work were lost."
        );
        let id = *container;
        if let Some(loss) = loss {
            self.journal.note(|| crate::Event::Preempted { app: id.app(), work_lost: *work_lost });
            self.edit_report(id.app(), |app| app.preempted.add(&loss));
        }
        if self.preemptions.len() == PREEMPTIONS_KEPT {
            self.preemptions.pop_front();
        }
        self.preemptions.push_back(report.into());
        Some((id, sentence))
    }

    pub(crate) fn preemption_notice(&self, live: &LiveApp) -> Option<PreemptionNotice> {
        let strict = self.scheduler.settings().fair.is_some();
        let mut notice = PreemptionNotice { strict, containers: Vec::new(), asks: Vec::new() };
        let marked =
            self.scheduler.marked(live.key).map(|key| self.scheduler.containers()[key].number);
        let numbers: BTreeSet<u64> = marked.chain(live.attempt.evicted.iter().copied()).collect();
        for number in numbers {
            let container = self.scheduler.container(live.key, number)?;
            notice.containers.push(live.attempt.container_id(number));
            match notice.asks.last_mut() {
                _ if strict => {}
                Some(ask) if ask.key == container.request && ask.size == container.size => {
                    ask.count += 1
                }
                _ => notice.asks.push(Ask::anywhere(container.request, container.size.clone(), 1)),
            }
        }
        (!notice.containers.is_empty()).then_some(notice)
    }

    /// The latest, oldest first, of those whose victim or beneficiary `caller` may view.
    pub fn preemptions(&self, caller: &Caller) -> Vec<Arc<PreemptionReport>> {
        let is_visible = |report: &PreemptionReport| {
            let mut apps = [report.container.app(), report.beneficiary]
                .into_iter()
                .flat_map(|id| self.apps.get(&id));
            caller.user == report.user
                || self.oversees(&report.queue, caller)
                || apps.any(|app| self.may_view(app, caller))
        };
        self.preemptions.iter().filter(|report| is_visible(report)).cloned().collect()
    }
}

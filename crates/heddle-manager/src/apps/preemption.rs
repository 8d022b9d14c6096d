//! An application's side of preemption and eviction: the warning to its AM, and what it has lost.

use heddle_model::{Ask, Preempted, PreemptionNotice, PreemptionOutcome, PreemptionReport};
use heddle_scheduler::{Container, ContainerKey, Mark};

use super::LiveApp;
use super::containers::in_order;
use crate::context::Context;
use crate::events::Event;

impl LiveApp {
    /// Says whether a container will be killed because its node has been made smaller.
    pub fn set_evicted(&mut self, key: ContainerKey, is_evicted: bool, cx: &mut Context) {
        let was_evicted = &mut cx.scheduler.lifecycle_mut(key).is_evicted;
        if is_evicted && !*was_evicted {
            self.evicted.push(key);
        }
        *was_evicted = is_evicted;
    }

    /// Names the containers that are marked for preemption or evicted, if there are any.
    pub(super) fn preemption_notice(&mut self, cx: &Context) -> Option<PreemptionNotice> {
        let containers = cx.scheduler.containers();
        self.evicted.retain(|&key| containers.get(key).is_some_and(|own| own.lifecycle.is_evicted));
        let doomed = cx.scheduler.marked(self.key).chain(self.evicted.iter().copied());
        let strict = cx.scheduler.warns_strictly();
        let mut notice = PreemptionNotice { strict, containers: Vec::new(), asks: Vec::new() };
        for key in in_order(doomed.collect(), cx) {
            let container @ Container { request, size, .. } = &containers[key];
            notice.containers.push(self.container_id(container));
            match notice.asks.last_mut() {
                _ if strict => {}
                Some(ask) if ask.key == *request && ask.size == *size => ask.count += 1,
                _ => notice.asks.push(Ask::anywhere(*request, size.clone(), 1)),
            }
        }
        (!notice.containers.is_empty()).then_some(notice)
    }

    /// Counts the loss of a marked container, unless it is only observed, and describes it.
    pub fn note_preemption(
        &mut self,
        mark: Mark,
        outcome: PreemptionOutcome,
        cx: &mut Context,
    ) -> PreemptionReport {
        let containers = cx.scheduler.containers();
        let age = |key| cx.now().since(containers[key].created).as_secs_f64();
        let work = |key| (containers[key].size.memory as f64 * age(key)) as u64;
        let (victim, victim_age) = (&containers[mark.container], age(mark.container));
        let work_lost = if victim.is_master && !self.keeps_containers {
            containers.of_app(self.key).map(work).sum()
        } else {
            work(mark.container)
        };
        let report = PreemptionReport {
            time: cx.date(),
            outcome,
            container: self.container_id(victim),
            user: self.info.user.clone(),
            queue: self.info.queue.path_or_root(),
            node: cx.scheduler.reports().node(victim.node).id.clone(),
            size: victim.size.clone(),
            is_master: victim.is_master,
            work_lost,
            beneficiary: mark.beneficiary,
            beneficiary_user: mark.beneficiary_user,
            beneficiary_queue: mark.beneficiary_queue,
            reason: mark.lack.to_owned(),
            setting: mark.setting.to_string(),
        };
        if outcome != PreemptionOutcome::Observed {
            cx.events.note(|| Event::Preempted { app: self.id(), work_lost });
            self.edit_info(cx).preempted.add(&Preempted {
                tasks: (!report.is_master).into(),
                masters: report.is_master.into(),
                resources: report.size.clone(),
                resource_seconds: report.size.map(|amount| (amount as f64 * victim_age) as i64),
            });
        }
        report
    }
}

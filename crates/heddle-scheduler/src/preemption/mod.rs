//! Preemption, planned for a named request on a named node.
//!
//! The dialect says who is starved and who is over (`capacity.rs`, `fair.rs`). The rest is one
//! planner. A round first checks every plan afresh, then names the victims whose wait is over, then
//! makes new plans.

mod advice;
#[cfg(feature = "audit")]
mod audit;
mod capacity;
mod fair;
mod givers;
mod ideal;
mod intra_queue;
mod notes;
mod plans;
mod rules;
mod search;
mod sweep;
mod under_cap;
mod victims;

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::{AppId, Moment, Origin, QueuePath};
use slotmap::SlotMap;

pub(crate) use notes::Hindrance;
use sweep::Sweep;

use crate::state::{AppKey, Plan, PlanKey, QueueKey, Victim};
use crate::{ContainerKey, Scheduler};

/// Nodes and containers looked at, after which the rest of a sweep waits for [`PAUSE`].
const WORK_PER_TURN: usize = 10_000;
const PAUSE: Duration = Duration::from_millis(20);
/// `observe_only` keeps no plans, so what it does not find in one turn, it does not report.
const WORK_TO_OBSERVE: usize = 100_000;

#[derive(Clone, Default)]
pub(crate) struct Preemption {
    pub plans: SlotMap<PlanKey, Plan>,
    vain_plans: u64,
    last_round: Option<Moment>,
    /// The later turns of a sweep review the plans no more often than rounds would.
    last_review: Moment,
    /// The earliest time at which a plan's victims are due.
    next_kill: Option<Moment>,
    /// A search for new plans that the last round had to cut short.
    sweep: Option<Sweep>,
    /// Fair: since when each has been starved without a break.
    starved_since: BTreeMap<Starved, Moment>,
    /// Where among the nodes the next search starts.
    cursor: usize,
    /// Tests' stand-in for [`WORK_PER_TURN`].
    work_per_turn: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Starved {
    App(AppKey),
    Queue(QueueKey),
}

/// A container that is marked for preemption, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub app: AppId,
    pub container: ContainerKey,
    pub beneficiary: AppId,
    pub beneficiary_queue: QueuePath,
    /// What the beneficiary lacks, as the end of "which was ...".
    pub lack: &'static str,
    pub setting: Origin,
}

struct Switches {
    enabled: bool,
    observe_only: bool,
    interval: Duration,
}

impl Scheduler {
    fn switches(&self) -> Switches {
        let capacity = &self.settings.preemption;
        match self.fair().map(|fair| &fair.preemption) {
            Some(fair) => Switches {
                enabled: fair.enabled.value,
                observe_only: false,
                interval: fair.interval,
            },
            None => Switches {
                enabled: capacity.enabled.value,
                observe_only: capacity.observe_only.value,
                interval: capacity.interval,
            },
        }
    }

    /// When [`Scheduler::due_victims`] and [`Scheduler::plan_preemption`] are next to be called.
    pub fn next_preemption_round(&self) -> Option<Moment> {
        let (state, switches) = (&self.preemption, self.switches());
        let watches = switches.enabled && (self.asking_apps > 0 || !state.starved_since.is_empty());
        let is_busy = watches || !state.plans.is_empty() || state.sweep.is_some();
        let regular = match state.last_round {
            Some(last) if state.sweep.is_none() => last + switches.interval,
            Some(last) => last + PAUSE,
            None => self.now,
        };
        let next = state.next_kill.map_or(regular, |kill| kill.min(regular));
        (self.recovery_ends.is_none() && is_busy).then_some(next)
    }

    /// Withdraws the plans that are no longer needed or allowed, and returns the victims of the
    /// others whose wait is over. The caller kills them.
    pub fn due_victims(&mut self) -> Vec<Mark> {
        let state = &self.preemption;
        let (switches, kills) = (self.switches(), state.next_kill.is_some_and(|at| at <= self.now));
        let is_recent = self.now < state.last_review + switches.interval;
        if state.sweep.is_some() && switches.enabled && is_recent && !kills {
            return Vec::new();
        }
        self.preemption.last_review = self.now;
        self.catch_up();
        self.review_plans();
        let mut due: Vec<&mut Plan> =
            self.preemption.plans.values_mut().filter(|p| p.kill_at <= self.now).collect();
        due.iter_mut().for_each(|plan| plan.has_killed |= !plan.victims.is_empty());

        due.sort_by_key(|plan| plan.sequence);
        // An AM goes last, as its end takes the rest of its application with it.
        let mut victims: Vec<Victim> = due.iter().flat_map(|plan| &plan.victims).copied().collect();
        victims.sort_by_key(|&(app, number)| self.victim((app, number)).is_master);
        victims.into_iter().filter_map(|victim| self.mark_of(self.victim_key(victim))).collect()
    }

    /// Marks victims for starved requests. Under `observe_only` it marks nothing, and returns those
    /// that it would have marked and has not returned before.
    pub fn plan_preemption(&mut self) -> Vec<Mark> {
        self.catch_up();
        self.preemption.last_round = Some(self.now);
        let switches = self.switches();
        let (mut observed, older) = (Vec::new(), self.sequence);
        if switches.enabled {
            let work = self.preemption.work_per_turn.unwrap_or(WORK_PER_TURN);
            self.sweep(if switches.observe_only { WORK_TO_OBSERVE } else { work });
        } else {
            (self.preemption.sweep, self.preemption.starved_since) = Default::default();
        }
        if switches.observe_only {
            self.preemption.sweep = None;
            for key in self.plans_newest_first().into_iter().rev() {
                if self.preemption.plans[key].sequence > older {
                    let victims = self.preemption.plans[key].victims.clone();
                    observed.extend(victims.into_iter().filter_map(|victim| self.observe(victim)));
                    self.withdraw_plan(key);
                }
            }
        }
        let waiting = self.preemption.plans.values().filter(|plan| !plan.victims.is_empty());
        self.preemption.next_kill = waiting.map(|plan| plan.kill_at).min();
        observed
    }

    fn observe(&mut self, victim: Victim) -> Option<Mark> {
        let key = self.victim_key(victim);
        let is_new = !self.containers[key].observed;
        self.containers.set_observed(key);
        self.mark_of(key).filter(|_| is_new)
    }

    pub fn mark_of(&self, container: ContainerKey) -> Option<Mark> {
        let app = self.containers[container].app;
        let plan = &self.preemption.plans[self.containers[container].marked_by?];
        let beneficiary = &self.apps[plan.app];
        let (lack, setting) = self.describe_ground(plan);
        Some(Mark {
            app: self.apps[app].id,
            container,
            beneficiary: beneficiary.id,
            beneficiary_queue: self.queues[beneficiary.leaf].path().clone(),
            lack,
            setting: setting.clone(),
        })
    }

    /// An application's marked containers, which its AM is to be warned of.
    pub fn marked(&self, app: AppKey) -> impl Iterator<Item = ContainerKey> {
        self.apps[app].marked.iter().map(move |&number| self.victim_key((app, number)))
    }

    /// How many plans have killed and then lost their request or their node.
    pub fn vain_plans(&self) -> u64 {
        self.preemption.vain_plans
    }
}

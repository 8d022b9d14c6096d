//! Preemption, planned for a named request on a named node.
//!
//! The policy says who is owed room and who is over. The planner here reads the cluster and proposes
//! plans, which `steps/preemption.rs` lays. A round first checks every plan afresh, then names the
//! victims whose wait is over, then sweeps the waiting requests for new plans.

mod plans;
mod rounds;
mod search;
mod sweep;
mod under_cap;
mod victim_queues;
mod victims;
mod why_not;

use std::collections::BTreeMap;

use heddle_model::{AppId, Moment, Origin, QueuePath};

pub(crate) use plans::{Plan, PlanKey, Plans, PreemptionCause};
pub(crate) use rounds::Rounds;
pub(crate) use sweep::{Planner, Proposal, Sweep};
pub(crate) use victims::Victims;
pub(crate) use why_not::{Rule, WhyNotPreempted};

use crate::containers::ContainerKey;
use crate::demand::AppKey;
use crate::queues::QueueKey;

/// A container that is marked for preemption, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub app: AppId,
    pub container: ContainerKey,
    pub beneficiary: AppId,
    pub beneficiary_queue: QueuePath,
    pub beneficiary_user: heddle_model::UserName,
    /// What the beneficiary lacks, as a clause that can follow "because".
    pub lack: &'static str,
    pub setting: Origin,
}

/// The turn's work is used up.
pub(crate) struct Spent;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Starved {
    App(AppKey),
    Queue(QueueKey),
}

/// Since when each application and queue has been starved without a break.
#[derive(Clone, Default)]
pub(crate) struct Starvation(BTreeMap<Starved, Moment>);

impl Starvation {
    pub fn since(&self, who: Starved) -> Option<Moment> {
        self.0.get(&who).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Starts the clocks of those who are newly starved, and stops those of all who are not.
    pub fn update(&mut self, starved: Vec<Starved>, now: Moment) {
        self.0 = starved.into_iter().map(|who| (who, self.since(who).unwrap_or(now))).collect();
    }
}

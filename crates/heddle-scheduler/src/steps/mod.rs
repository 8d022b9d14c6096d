//! The [`Scheduler`], whose methods call the owners in the right order and decide nothing themselves.

mod accounts;
mod apps;
mod asks;
mod constraints;
mod containers;
mod labels;
mod nodes;
mod pass;
mod preemption;
mod promises;
mod queues;
mod scheduling_requests;
mod trials;

use std::sync::Arc;

use heddle_model::Clock;
use heddle_model::settings::SchedulerSettings;

pub use apps::Accepted;
pub use containers::Freed;
pub use pass::Allocation;
pub use trials::{Progress, Rewording};

use crate::cluster::{Cluster, Phase};
use crate::measure::Measure;
use crate::nodes::Nodes;
use crate::placement::Agenda;
use crate::preemption::Rounds;
use crate::queues::{Change, Queues};
use crate::{Access, Inquiry, Reports, policy};

/// A clone is a scheduler of its own, which can be played forward without touching the original.
#[derive(Clone)]
pub struct Scheduler {
    cluster: Cluster,
    agenda: Agenda,
    rounds: Rounds,
}

impl Scheduler {
    pub fn new(mut settings: SchedulerSettings) -> Scheduler {
        let (policy, declared) =
            (policy::selected_by(&settings), std::mem::take(&mut settings.root.children));
        let measure = Measure::new(&settings, policy.increment(&settings));
        let cluster = Cluster {
            policy,
            clock: Clock::at(Default::default()),
            phase: Phase::Starting,
            nodes: Nodes::new(measure.clone(), settings.node_order),
            queues: Queues::new(settings.root.clone()),
            ledger: Default::default(),
            order: Default::default(),
            apps: Default::default(),
            containers: Default::default(),
            tags: Default::default(),
            filters: Default::default(),
            plans: Default::default(),
            starvation: Default::default(),
            work: Default::default(),
            #[cfg(feature = "audit")]
            checks: Default::default(),
            measure,
            settings: Arc::new(settings),
        };
        let mut scheduler =
            Scheduler { cluster, agenda: Agenda::default(), rounds: Rounds::default() };
        let Cluster { queues, ledger, .. } = &mut scheduler.cluster;
        let root = queues.root();
        ledger.add_queue(&queues[root]);
        queues.note(Change::Settings);
        scheduler.declare_children(root, declared);
        scheduler.catch_up();
        scheduler
    }

    pub fn settings(&self) -> &SchedulerSettings {
        &self.cluster.settings
    }

    pub fn reports(&self) -> Reports<'_> {
        Reports(&self.cluster)
    }

    pub fn access(&self) -> Access<'_> {
        Access(&self.cluster)
    }

    pub fn inquiry(&self) -> Inquiry<'_> {
        Inquiry::new(&self.cluster)
    }

    /// The time is only ever told. It gives containers their age, and preemption its waits.
    pub fn set_time(&mut self, clock: Clock) {
        self.cluster.clock = Clock { moment: self.cluster.now().max(clock.moment), ..clock };
    }
}

#[cfg(feature = "audit")]
impl Scheduler {
    /// Panics if a running sum differs from its parts.
    pub fn audit(&self) {
        crate::audit::assert_sums(&self.cluster, self.has_work());
    }

    /// From now on, panics at a decision that the oracle would not make, or at a plan that breaks a law.
    pub fn check_decisions(&mut self) {
        self.cluster.checks.decisions = true;
    }

    /// From now on, panics if a search by brute force finds a plan that a sweep did not. That is
    /// promised only where all containers are of one size.
    pub fn check_sweeps(&mut self) {
        self.cluster.checks.sweeps = true;
    }

    /// From now on, a sweep breaks off after so many nodes and containers, as on a large cluster.
    pub fn shorten_turns(&mut self, work: usize) {
        self.rounds.shorten_turns(work);
    }
}

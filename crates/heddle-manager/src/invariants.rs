//! Invariant checks, for tests.

use crate::Manager;

impl Manager {
    /// From now on, panics at a decision that the scheduler's oracle would not make.
    pub fn check_decisions(&mut self) {
        self.cx.scheduler.check_decisions();
    }

    /// From now on, panics if brute force finds a preemption that the planner missed. It is for
    /// small clusters whose containers are all of one size.
    pub fn check_sweeps(&mut self) {
        self.cx.scheduler.check_sweeps();
    }

    /// From now on, a search for victims breaks off after so many nodes and containers.
    pub fn shorten_turns(&mut self, work: usize) {
        self.cx.scheduler.shorten_turns(work);
    }

    /// How many plans have killed and then lost their request or their node.
    pub fn vain_plans(&self) -> u64 {
        self.cx.scheduler.reports().vain_plans()
    }

    /// Panics if a sum differs from its parts, or the manager and the scheduler disagree on which
    /// containers there are.
    pub fn check_invariants(&self) {
        self.cx.scheduler.audit();
        self.apps.all_live().for_each(|app| app.check_invariants(&self.cx));
        let containers = self.cx.scheduler.containers();
        let of_apps: usize = self.apps.all_live().map(|app| containers.count_of(app.key())).sum();
        let healthy = self.nodes.iter().filter(|node| node.is_healthy());
        assert_eq!(of_apps, healthy.map(|node| containers.count_on(node.key())).sum::<usize>());
    }
}

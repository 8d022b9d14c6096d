//! Checks for tests.

use crate::Manager;
use crate::containers::ByNumber;

impl Manager {
    /// From now on, panics at a decision that the scheduler's oracle would not make.
    pub fn check_decisions(&mut self) {
        self.scheduler.check_decisions();
    }

    /// From now on, panics if brute force finds a preemption that the planner missed. It is for
    /// small clusters whose containers are all of one size.
    pub fn check_sweeps(&mut self) {
        self.scheduler.check_sweeps();
    }

    /// From now on, a search for victims breaks off after so many nodes and containers.
    pub fn shorten_turns(&mut self, work: usize) {
        self.scheduler.shorten_turns(work);
    }

    /// How many plans have killed and then lost their request or their node.
    pub fn vain_plans(&self) -> u64 {
        self.scheduler.vain_plans()
    }

    /// Panics if a sum differs from its parts, or the manager and the scheduler disagree on which
    /// containers there are.
    pub fn audit(&self) {
        self.scheduler.audit();
        let mut containers = 0;
        for live in self.apps.values().filter_map(|app| app.live.as_ref()) {
            let attempt = &live.attempt;
            let numbers = self.scheduler.container_numbers(live.key);
            assert_eq!(numbers.len() as u64, self.scheduler.usage(live.key).containers);
            for &number in &numbers {
                let container = self.scheduler.container(live.key, number);
                assert!(container.is_some_and(|container| self.nodes[container.node].healthy));
            }
            let pending = attempt.undelivered.iter().chain(attempt.unstarted.keys());
            assert!(pending.into_iter().all(|number| numbers.binary_search(number).is_ok()));
            containers += numbers.len();
        }
        let on_nodes = self.nodes.keys().map(|key| self.scheduler.containers_on(key).count());
        assert_eq!(containers, on_nodes.sum::<usize>());
    }
}

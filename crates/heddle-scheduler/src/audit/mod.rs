//! Checks for tests: that every running sum equals its parts, and that the indexed search decides
//! as a plain sort and scan does.

mod oracle;
mod sums;

use heddle_model::Resources;

use crate::Scheduler;
use crate::pass::{Decision, Promise};
use crate::placement::Choice;

impl Scheduler {
    /// From now on, panics at a decision that the oracle would not make, or that overcommits.
    pub fn check_decisions(&mut self) {
        self.checks_decisions = true;
    }

    pub(crate) fn compare_with_oracle(&self, decision: Option<Decision>) {
        if !self.checks_decisions {
            return;
        }
        let fillable: Vec<Decision> =
            self.nodes.keys().filter_map(|node| self.filled_hold(node)).collect();
        let fills_plan = |decision: Decision| match decision.keeps {
            Some(Promise::Plan(plan)) => {
                decision.choice == Choice::Run(self.preemption.plans[plan].node)
            }
            _ => false,
        };
        match decision {
            Some(decision) if fills_plan(decision) => {}
            // Holds on different nodes are independent, so their order means nothing.
            Some(decision) if !fillable.is_empty() => assert!(fillable.contains(&decision)),
            None if !fillable.is_empty() => panic!("a hold was left unfilled: {fillable:?}"),
            _ => assert_eq!(decision, self.oracle_decision(), "the search left the oracle"),
        }
        if let Some(decision) = decision {
            self.assert_not_overcommitted(decision);
        }
    }

    fn assert_not_overcommitted(&self, decision: Decision) {
        let app = &self.apps[decision.app];
        let request = &app.requests[&decision.request];
        let (Choice::Run(key) | Choice::Hold(key)) = decision.choice;
        let node = &self.nodes[key];
        assert!(node.is_usable() && !app.bans(node) && request.level_of(node).is_some());
        assert!(node.hold.is_none() || decision.keeps.is_some(), "a held node was taken");
        if decision.choice == Choice::Run(key) {
            let on_node = self.containers_at(key).map(|container| &container.size);
            let taken: Resources = on_node.chain([&node.stopping, &request.size]).sum();
            assert!(self.measure.fits(&taken, &node.size), "node {} is overcommitted", node.id);
        }
        for queue in self.queues.upward(app.leaf).filter(|_| node.partition == request.partition) {
            let account = &queue.accounts[node.partition];
            let before = if decision.keeps.is_some() {
                account.tally.allocated()
            } else {
                account.tally.used.clone()
            };
            let fits =
                self.measure.fits(&(&before + &request.size), self.cap(queue, node.partition));
            assert!(fits, "{} is over its cap", queue.path());
        }
    }
}

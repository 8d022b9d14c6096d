//! The `fair`, `drf` and `fifo` orders.

use heddle_model::Resources;
use heddle_model::settings::FairPolicy;
use smallvec::SmallVec;

use super::CLUSTER;
use crate::Scheduler;
use crate::state::{App, Queue, QueueKey, Score};

/// Those under their minimum, then the rest, then those of no weight.
const NEEDY: u8 = 0;
const ORDINARY: u8 = 1;
const WEIGHTLESS: u8 = 2;

impl Scheduler {
    /// Holds do not count as usage here.
    pub(crate) fn fair_order(&self, queue: &Queue) -> (u8, i32, Score) {
        let policy =
            queue.parent.map_or(FairPolicy::Fair, |parent| self.queues[parent].policy.fair);
        let account = &queue.accounts[CLUSTER];
        let usage = &account.tally.used - &account.tally.held;
        let minimum = match policy {
            _ if !queue.policy.has_minimum => Resources::default(),
            FairPolicy::Drf => queue.settings.fair.minimum.value.clone(),
            _ => Resources::new(queue.settings.fair.minimum.value.memory.min(account.demand), 0),
        };
        let (class, score) = self.compare_by(policy, &usage, &minimum, queue.policy.weight.into());
        (class, 0, score)
    }

    pub(crate) fn fair_app_order(&self, app: &App) -> Score {
        let (policy, tally) = (self.queues[app.leaf].policy.fair, &app.accounts[CLUSTER].tally);
        match policy {
            FairPolicy::Fifo => Score::default(),
            _ => {
                let usage = &tally.used - &tally.held;
                self.compare_by(policy, &usage, &Resources::default(), self.app_weight(app)).1
            }
        }
    }

    fn compare_by(
        &self,
        policy: FairPolicy,
        usage: &Resources,
        minimum: &Resources,
        weight: f64,
    ) -> (u8, Score) {
        let cluster = &self.partitions[CLUSTER].size;
        let whole =
            |i: usize| if policy == FairPolicy::Drf { cluster.get(i).max(1) as f64 } else { 1.0 };
        let share = |i: usize| usage.get(i) as f64 / whole(i);
        // Dominant first, and memory on a tie.
        let width = if policy == FairPolicy::Drf { self.measure.width() } else { 1 };
        let mut types: SmallVec<[usize; 4]> = (0..width).collect();
        types.sort_by(|&a, &b| share(b).total_cmp(&share(a)));
        let scores = |of: &dyn Fn(usize) -> f64| {
            Score::of([0, 1, 2].map(|n| types.get(n).map_or(0.0, |&i| of(i))))
        };
        if usage.get(types[0]) < minimum.get(types[0]) {
            (NEEDY, scores(&|i| usage.get(i) as f64 / minimum.get(i).max(1) as f64))
        } else if weight > 0.0 {
            (ORDINARY, scores(&|i| share(i) / weight))
        } else {
            (WEIGHTLESS, scores(&share))
        }
    }

    /// Brings a queue's demand for memory up to date: what it has and wants, within its maximum.
    pub(crate) fn update_demand(&mut self, key: QueueKey) {
        let cap = self.cap(&self.queues[key], CLUSTER).memory;
        let queue = &mut self.queues[key];
        let account = &mut queue.accounts[CLUSTER];
        let own = if queue.is_leaf { account.tally.allocated().memory } else { 0 };
        let demand = (account.demand_below + i128::from(own)).min(cap.into());
        let change = demand - i128::from(std::mem::replace(&mut account.demand, demand as i64));
        if let Some(parent) = queue.parent {
            self.queues[parent].accounts[CLUSTER].demand_below += change;
        }
    }
}

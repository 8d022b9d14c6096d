//! The order of siblings, of a leaf's applications, and of nodes for a request.

use heddle_model::settings::{AppOrder, ChildOrder};

use crate::Scheduler;
use crate::dialect::Patience;
use crate::state::{App, PartitionId, Queue, Request, Score};

impl Scheduler {
    pub(crate) fn capacity_order(&self, queue: &Queue, partition: PartitionId) -> (u8, i32, Score) {
        let (account, size) = (&queue.accounts[partition], &self.partitions[partition].size);
        let fraction = self.guaranteed_portion(queue, partition).fraction;
        let utilization = match fraction == 0.0 {
            true => self.measure.share(&account.tally.used, size) as f32,
            false => self.used_capacity(queue, partition),
        };
        let by_priority = queue.parent.is_some_and(|parent| {
            self.queues[parent].policy.child_order == ChildOrder::PriorityUtilization
        });
        let goes_later =
            [!self.is_accessible(queue, partition), fraction == 0.0, utilization >= 1.0];
        let class = goes_later.into_iter().fold(0, |class, later| 2 * class + u8::from(later));
        // On a tie, the larger guarantee goes first.
        let score = Score::of([utilization.into(), (1.0 / fraction).into(), 0.0]);
        (class, if by_priority { queue.policy.priority } else { 0 }, score)
    }

    /// Usage as a fraction of the guarantee, which counts as at least one step.
    pub(crate) fn used_capacity(&self, queue: &Queue, partition: PartitionId) -> f32 {
        let account = &queue.accounts[partition];
        let share = |amount| self.measure.share(amount, &self.partitions[partition].size);
        let guarantee = share(self.guarantee(queue, partition)).max(share(&self.measure.step));
        if guarantee > 0.0 { (share(&account.tally.used) / guarantee) as f32 } else { 0.0 }
    }

    pub(crate) fn capacity_app_order(&self, app: &App) -> Score {
        let used = || app.memory_used() as f64;
        let score = match self.queues[app.leaf].policy.app_order {
            AppOrder::Fifo => f64::from(i32::MAX) - f64::from(app.priority),
            AppOrder::Fair { size_based_weight: true } if used() > 0.0 => {
                used() / (1.0 + used() + app.pending_memory as f64).log2()
            }
            AppOrder::Fair { .. } => used(),
        };
        Score::of([score, 0.0, 0.0])
    }

    pub(crate) fn capacity_patience(&self, request: &Request) -> Patience {
        let (delays, nodes) = (self.settings.locality, i64::from(self.node_count));
        let any = match delays.rack {
            Some(more) => i64::from(delays.node) + i64::from(more),
            None => {
                let spread = (request.places() as f32 / nodes as f32).min(1.0);
                (request.count as f32 * spread) as i64
            }
        };
        Patience {
            offers: [delays.node.into(), any].map(|delay| (delay.min(nodes) + 1).max(0) as u64),
            after_rack: delays.rack_resets.then_some(0),
        }
    }
}

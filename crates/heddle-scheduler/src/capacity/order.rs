//! The order of siblings, and of a leaf's applications.

use std::cmp::Reverse;

use heddle_model::settings::{AppOrder, ChildOrder};

use crate::Scheduler;
use crate::state::{App, AppRank, PartitionId, Queue, QueueRank};

impl Scheduler {
    pub(crate) fn queue_rank(&self, queue: &Queue, partition: PartitionId) -> QueueRank {
        let (account, size) = (&queue.accounts[partition], &self.partitions[partition].size);
        let no_guarantee = account.entitlement.fraction == 0.0;
        let utilization = match no_guarantee {
            true => self.measure.share(&account.used, size) as f32,
            false => self.used_capacity(queue, partition),
        };
        let by_priority = queue.parent.is_some_and(|parent| {
            self.queues[parent].policy.child_order == ChildOrder::PriorityUtilization
        });
        QueueRank {
            no_access: !account.entitlement.accessible,
            no_guarantee,
            has_guarantee_filled: utilization >= 1.0,
            priority: Reverse(if by_priority { queue.policy.priority } else { 0 }),
            utilization: utilization.to_bits(),
            fraction: Reverse(account.entitlement.fraction.to_bits()),
            sequence: queue.sequence,
        }
    }

    /// Usage as a fraction of the guarantee, which counts as at least one step.
    pub(crate) fn used_capacity(&self, queue: &Queue, partition: PartitionId) -> f32 {
        let account = &queue.accounts[partition];
        let share = |amount| self.measure.share(amount, &self.partitions[partition].size);
        let guarantee = share(&account.entitlement.guarantee).max(share(&self.measure.step));
        if guarantee > 0.0 { (share(&account.used) / guarantee) as f32 } else { 0.0 }
    }

    pub(crate) fn app_rank(&self, app: &App) -> AppRank {
        let score = match self.queues[app.leaf].policy.app_order {
            AppOrder::Fifo => -i64::from(app.priority),
            AppOrder::Fair { size_based_weight: false } => app.memory_used(),
            AppOrder::Fair { size_based_weight: true } => {
                let used = app.memory_used() as f64;
                let weight = (1.0 + used + app.pending_memory as f64).log2();
                // The bits of a float that is not negative order as it does.
                if used > 0.0 { (used / weight).to_bits() as i64 } else { 0 }
            }
        };
        AppRank { score, id: app.id }
    }
}

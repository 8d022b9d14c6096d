//! Capacity: how a partition would be shared if all demand were met in proportion to guarantees.

use heddle_model::Resources;
use slotmap::SecondaryMap;

use crate::Scheduler;
use crate::division::{Claimant, divide};
use crate::state::{PartitionId, Queue, QueueKey, Stage};

#[derive(Clone, Default)]
pub(crate) struct Ideal {
    /// With no leaf rising above its guarantee, and with that allowed.
    pub plain: Resources,
    pub balanced: Resources,
    /// What it has and can use, within its cap.
    wanted: Resources,
    /// What it keeps whatever the others want: usage within its guarantee, and any that is exempt.
    kept: Resources,
    /// Usage above the guarantees of leaves that may be preempted.
    exposed: Resources,
}

impl Scheduler {
    pub(super) fn ideals(&self, partition: PartitionId) -> SecondaryMap<QueueKey, Ideal> {
        let (queues, mut ideals) = (self.queues.all(), SecondaryMap::<QueueKey, Ideal>::new());
        for &key in queues.iter().rev() {
            let queue = &self.queues[key];
            let account = &queue.accounts[partition];
            let (usage, guarantee) = (account.tally.allocated(), self.guarantee(queue, partition));
            let children = || queue.children.iter().map(|&child| &ideals[child]);
            let (wanted, exposed) =
                match (queue.is_leaf, queue.settings.preemption.preemptable.value) {
                    (false, _) => {
                        (children().map(|c| &c.wanted).sum(), children().map(|c| &c.exposed).sum())
                    }
                    (true, preemptable) => (
                        &usage + &self.usable_demand(queue, partition),
                        if preemptable {
                            (&usage - guarantee).at_least_zero()
                        } else {
                            Resources::default()
                        },
                    ),
                };
            let kept = usage.min_each(guarantee).max_each(&(&usage - &exposed));
            let wanted = wanted.min_each(self.cap(queue, partition));
            ideals.insert(key, Ideal { wanted, kept, exposed, ..Ideal::default() });
        }
        let (root, size) = (&mut ideals[self.queues.root], &self.partitions[partition].size);
        (root.plain, root.balanced) = (size.clone(), size.clone());
        for parent in
            queues.iter().map(|&key| (key, &self.queues[key])).filter(|(_, queue)| !queue.is_leaf)
        {
            let plain =
                self.share_out(parent.1, &ideals[parent.0].plain, partition, &ideals, false);
            let balanced = match self.settings.preemption.balance.value {
                true => {
                    self.share_out(parent.1, &ideals[parent.0].balanced, partition, &ideals, true)
                }
                false => plain.clone(),
            };
            for ((&child, plain), balanced) in parent.1.children.iter().zip(plain).zip(balanced) {
                (ideals[child].plain, ideals[child].balanced) = (plain, balanced);
            }
        }
        ideals
    }

    /// What a leaf's active applications ask for, as far as their users could ever be given it.
    fn usable_demand(&self, leaf: &Queue, partition: PartitionId) -> Resources {
        let mut by_user = std::collections::BTreeMap::<_, Resources>::new();
        for app in
            leaf.apps.values().map(|&app| &self.apps[app]).filter(|app| app.stage == Stage::Active)
        {
            *by_user.entry(app.user).or_default() += &app.pending_in(partition);
        }
        let usable = by_user.into_iter().map(|(user, pending)| {
            let user = &self.users[user];
            let most = &self.weighted(&self.user_ceiling(leaf, &self.lanes[partition.0]), user)
                + &self.measure.step;
            pending.min_each(&(&most - &user.accounts[partition].tally.allocated()).at_least_zero())
        });
        usable.fold(Resources::default(), |sum, part| &sum + &part)
    }

    fn share_out(
        &self,
        parent: &Queue,
        total: &Resources,
        partition: PartitionId,
        ideals: &SecondaryMap<QueueKey, Ideal>,
        balanced: bool,
    ) -> Vec<Resources> {
        let column = |i: usize| {
            let claimant = |&key: &QueueKey| {
                let (child, ideal) = (&self.queues[key], &ideals[key]);
                let account = &child.accounts[partition];
                let guarantee = self.guarantee(child, partition).get(i);
                let bound = match child.is_leaf && !balanced {
                    true => guarantee.max(account.tally.allocated().get(i)),
                    false => i64::MAX,
                };
                let least = ideal.kept.get(i);
                Claimant {
                    weight: guarantee as f64,
                    least,
                    most: ideal.wanted.get(i).min(bound).max(least),
                }
            };
            let mut claimants: Vec<Claimant> = parent.children.iter().map(claimant).collect();
            // Queues with no guarantee share what the others leave, equally.
            for (share, claimant) in
                divide(total.get(i), &claimants).into_iter().zip(&mut claimants)
            {
                if claimant.weight > 0.0 {
                    (claimant.least, claimant.most) = (share, share);
                }
                claimant.weight = 1.0;
            }
            divide(total.get(i), &claimants)
        };
        let columns: Vec<Vec<i64>> = (0..self.measure.width()).map(column).collect();
        let share = |child: usize| {
            Resources::from_fn(columns.len(), |i| columns.get(i).map_or(0, |c| c[child]))
        };
        (0..parent.children.len()).map(share).collect()
    }
}

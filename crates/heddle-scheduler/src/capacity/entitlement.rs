//! Each queue's guarantee and cap in each partition, from the top of the tree down.

use heddle_model::settings::{AutoCreateKind, Part, Share};
use heddle_model::{Label, Resources};
use rustc_hash::FxHashMap;

use crate::Scheduler;
use crate::measure::scale;
use crate::queues::Portion;
use crate::state::{Partition, PartitionId, Queue, QueueKey};

static NOTHING: Share = Share::Uniform(Part::Percent(0.0));

/// Each child's guarantee before its cap, where it depends on those of the children before it.
pub(crate) type ChildGuarantees = FxHashMap<QueueKey, Portion>;

/// The weights and the absolute amounts of one parent's children, for each resource type.
#[derive(Clone)]
pub(crate) struct ChildSums(Vec<(f32, i64)>);

impl ChildSums {
    fn add(&mut self, share: &Share) {
        for (resource_type, (weights, amounts)) in self.0.iter_mut().enumerate() {
            match share.part(resource_type) {
                Part::Weight(weight) => *weights += weight,
                Part::Absolute(amount) => *amounts = amounts.saturating_add(amount),
                Part::Percent(_) => {}
            }
        }
    }
}

/// One partition, as the children of one parent divide it.
struct Siblings<'a> {
    scheduler: &'a Scheduler,
    total: &'a Resources,
    /// The parent's guarantee or, where caps are worked out, its cap.
    parent: &'a Portion,
}

fn capacity_of<'a>(queue: &'a Queue, label: &Label) -> &'a Share {
    queue.settings.partitions.get(label).map_or(&NOTHING, |settings| &settings.capacity.value)
}

impl Scheduler {
    fn siblings_under<'a>(&'a self, parent: &'a Portion, partition: PartitionId) -> Siblings<'a> {
        Siblings { scheduler: self, total: &self.partitions[partition].size, parent }
    }

    pub(crate) fn capacity_cap(&self, queue: &Queue, partition: PartitionId) -> (Portion, bool) {
        let Partition { label, size, .. } = &self.partitions[partition];
        let Some(parent) = queue.parent.map(|parent| &self.queues[parent]) else {
            return (Portion { amount: size.clone(), fraction: 1.0 }, true);
        };
        let maximum = queue.settings.partitions.get(label).map_or(&NOTHING, |s| &s.maximum.value);
        let cap = self.cap_under(self.cap_portion(parent, partition), partition, maximum);
        (cap, self.queues.upward(queue.key).all(|queue| queue.may_use(label)))
    }

    pub(crate) fn capacity_guarantee(&self, queue: &Queue, partition: PartitionId) -> Portion {
        let Some(parent) = queue.parent.map(|parent| &self.queues[parent]) else {
            return self.cap_portion(queue, partition).clone();
        };
        let kind = parent.settings.auto_create.as_ref().map(|auto| auto.kind);
        let is_managed = matches!(kind, Some(AutoCreateKind::Managed { .. }));
        let Portion { amount, fraction } = if self.settings.legacy_queue_mode && !is_managed {
            let share = capacity_of(queue, &self.partitions[partition].label);
            let siblings =
                self.siblings_under(self.guaranteed_portion(parent, partition), partition);
            siblings.by_one_mode(share, self.child_sums(parent, partition))
        } else {
            // A queue that has just been made has nothing until the next pass.
            self.child_guarantees(parent, partition).get(&queue.key).cloned().unwrap_or_default()
        };
        Portion { amount: amount.min_each(self.cap(queue, partition)), fraction }
    }

    pub(crate) fn sum_children(&self, parent: &Queue, partition: PartitionId) -> ChildSums {
        self.work.add(parent.children.len());
        let mut sums = ChildSums(vec![(0.0, 0); self.measure.types.all().len()]);
        for &child in &parent.children {
            sums.add(capacity_of(&self.queues[child], &self.partitions[partition].label));
        }
        sums
    }

    pub(crate) fn add_to_child_sums(&mut self, parent: QueueKey, child: QueueKey) {
        for partition in self.partition_ids() {
            let share = capacity_of(&self.queues[child], &self.partitions[partition].label).clone();
            if let Some(sums) = self.queues[parent].accounts[partition].entitlement.child_sums_mut()
            {
                sums.add(&share);
            }
        }
    }

    pub(crate) fn divide_in_turn(&self, parent: &Queue, partition: PartitionId) -> ChildGuarantees {
        self.work.add(parent.children.len());
        let label = &self.partitions[partition].label;
        let mut children = parent.children.clone();
        let kind = parent.settings.auto_create.as_ref().map(|auto| auto.kind);
        let mut served = children.len();
        if let Some(AutoCreateKind::Managed { reclaims_idle: true, .. }) = kind {
            let is_idle = |child: QueueKey| self.queues[child].app_count == 0;
            children.sort_by_key(|&child| (is_idle(child), self.queues[child].busy_since));
            served = children.partition_point(|&child| !is_idle(child));
        }
        let shares = Vec::from_iter(children.iter().map(|&c| capacity_of(&self.queues[c], label)));
        let siblings = self.siblings_under(self.guaranteed_portion(parent, partition), partition);
        let guarantees = match kind {
            Some(AutoCreateKind::Managed { .. }) => siblings.first_come(&shares, served),
            _ => siblings.by_resource(&shares, self.child_sums(parent, partition)),
        };
        children.into_iter().zip(guarantees).collect()
    }

    /// The cap that `maximum` would give a queue whose parent's cap is `above`.
    pub(crate) fn cap_under(&self, above: &Portion, id: PartitionId, maximum: &Share) -> Portion {
        self.siblings_under(above, id).cap(maximum)
    }

    /// Whether a managed parent could give one more leaf the guarantee of its template.
    pub(crate) fn has_room_for_managed_leaf(&self, parent: &Queue, template: &Share) -> bool {
        let (id, shares) = (PartitionId::DEFAULT, vec![template; parent.children.len() + 1]);
        let all = self
            .siblings_under(self.guaranteed_portion(parent, id), id)
            .first_come(&shares, shares.len());
        all.last().is_some_and(|portion| portion.fraction > 0.0)
    }
}

impl Siblings<'_> {
    fn per_type(&self, amount: impl FnMut(usize) -> i64) -> Resources {
        Resources::from_fn(self.scheduler.measure.types.all().len(), amount)
    }

    fn of_fraction(&self, fraction: f32) -> Portion {
        Portion { amount: scale(self.total, fraction), fraction }
    }

    fn of_amount(&self, amount: Resources) -> Portion {
        let fraction = self.scheduler.measure.share(&amount, self.total) as f32;
        Portion { amount, fraction }
    }

    fn absolute(share: &Share, resource_type: usize) -> i64 {
        match share.part(resource_type) {
            Part::Absolute(amount) => amount,
            Part::Percent(_) | Part::Weight(_) => 0,
        }
    }

    /// What absolute amounts are multiplied by, to fit in the parent's guarantee.
    fn shrinkage(&self, sums: &ChildSums, resource_type: usize) -> f32 {
        let (has, wanted) = (self.parent.amount.get(resource_type), sums.0[resource_type].1);
        if has < wanted { has as f32 / wanted as f32 } else { 1.0 }
    }

    /// Legacy mode, in which siblings are all percentages, all weights or all absolute.
    fn by_one_mode(&self, share: &Share, sums: &ChildSums) -> Portion {
        let weights = sums.0[0].0;
        match share.part(0) {
            Part::Percent(percent) => self.of_fraction(percent / 100.0 * self.parent.fraction),
            Part::Weight(weight) if weights > 0.0 => {
                self.of_fraction(weight / weights * self.parent.fraction)
            }
            Part::Weight(_) => self.of_fraction(0.0),
            Part::Absolute(_) => self.of_amount(self.per_type(|i| match self.shrinkage(sums, i) {
                1.0 => Self::absolute(share, i),
                ratio => (Self::absolute(share, i) as f32 * ratio) as i64,
            })),
        }
    }

    /// Vectors. In each resource, absolute amounts go first, then percentages of what they leave,
    /// then weights of what is left after those.
    fn by_resource(&self, shares: &[&Share], sums: &ChildSums) -> Vec<Portion> {
        let types = 0..self.scheduler.measure.types.all().len();
        let mut columns: Vec<Vec<i64>> = Vec::new();
        for i in types {
            let (shrinkage, weights) = (f64::from(self.shrinkage(sums, i)), f64::from(sums.0[i].0));
            let mut column = vec![0; shares.len()];
            let mut left = self.parent.amount.get(i);
            for turn in 0..3 {
                let pool = left as f64;
                for (child, share) in shares.iter().enumerate() {
                    let amount = match (turn, share.part(i)) {
                        (0, Part::Absolute(amount)) => amount as f64 * shrinkage,
                        (1, Part::Percent(percent)) => pool * f64::from(percent) / 100.0,
                        (2, Part::Weight(weight)) if weight > 0.0 => {
                            (pool * f64::from(weight) / weights).round()
                        }
                        _ => continue,
                    };
                    let has_memory = columns.first().is_none_or(|memory| memory[child] > 0);
                    column[child] = if has_memory { (amount as i64).min(left) } else { 0 };
                    left -= column[child];
                }
            }
            columns.push(column);
        }
        (0..shares.len()).map(|c| self.of_amount(self.per_type(|i| columns[i][c]))).collect()
    }

    /// A managed parent's leaves: each of the first `served` gets its whole template or nothing.
    fn first_come(&self, shares: &[&Share], served: usize) -> Vec<Portion> {
        // Thirds must add up to one.
        const SLACK: f32 = 1e-4;
        let mut left = self.parent.fraction + SLACK;
        let portion = |(place, share): (usize, &&Share)| {
            let portion = match share.part(0) {
                Part::Percent(percent) => self.of_fraction(percent / 100.0 * self.parent.fraction),
                _ => self.of_amount(self.per_type(|i| Self::absolute(share, i))),
            };
            if place >= served || portion.fraction > left {
                return self.of_fraction(0.0);
            }
            left -= portion.fraction;
            portion
        };
        shares.iter().enumerate().map(portion).collect()
    }

    fn cap(&self, maximum: &Share) -> Portion {
        let parent = self.parent;
        let of_parent = |percent: f32| percent / 100.0 * parent.fraction;
        if let Share::Uniform(Part::Percent(percent)) = *maximum {
            let is_fraction = scale(self.total, parent.fraction) == parent.amount;
            if is_fraction && self.scheduler.settings.legacy_queue_mode {
                return self.of_fraction(of_parent(percent));
            }
        }
        self.of_amount(self.per_type(|i| match maximum.part(i) {
            Part::Percent(percent) => {
                (parent.amount.get(i) as f64 * f64::from(percent) / 100.0) as i64
            }
            Part::Absolute(amount) if amount > 0 => amount.min(parent.amount.get(i)),
            Part::Absolute(_) | Part::Weight(_) => parent.amount.get(i),
        }))
    }
}

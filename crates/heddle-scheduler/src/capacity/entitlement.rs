//! Each queue's guarantee and cap in each partition, from the top of the tree down.

use heddle_model::Resources;
use heddle_model::settings::{AutoCreateKind, Part, Share};

use crate::Scheduler;
use crate::measure::scale;
use crate::state::{Entitlement, PartitionId, Queue, QueueKey};

static NOTHING: Share = Share::Uniform(Part::Percent(0.0));

/// A guarantee or a cap, and its fraction of the partition.
type Portion = (Resources, f32);

/// One parent's children in one partition.
struct Siblings<'a> {
    scheduler: &'a Scheduler,
    total: &'a Resources,
    parent: &'a Entitlement,
    shares: Vec<&'a Share>,
}

impl Scheduler {
    pub(crate) fn recompute_capacities(&mut self) {
        let mut queues = self.queues.all();
        queues.retain(|&key| !self.queues[key].children.is_empty());
        for partition in self.partition_ids() {
            let (root, size) = (self.queues.root, &self.partitions[partition].size);
            self.queues[root].accounts[partition].entitlement = Entitlement {
                guarantee: size.clone(),
                cap: size.clone(),
                fraction: 1.0,
                cap_fraction: 1.0,
                accessible: true,
            };
            for &parent in &queues {
                for (child, entitlement) in self.divide(&self.queues[parent], partition) {
                    self.queues[child].accounts[partition].entitlement = entitlement;
                }
            }
        }
    }

    fn divide(&self, parent: &Queue, partition: PartitionId) -> Vec<(QueueKey, Entitlement)> {
        let label = &self.partitions[partition].label;
        let settings = |child: QueueKey| self.queues[child].settings.partitions.get(label);
        let mut children = parent.children.clone();
        let kind = parent.settings.auto_create.as_ref().map(|auto| auto.kind);
        let mut served = children.len();
        if let Some(AutoCreateKind::Managed { reclaims_idle: true, .. }) = kind {
            let is_idle = |child: QueueKey| self.queues[child].app_count == 0;
            children.sort_by_key(|&child| (is_idle(child), self.queues[child].busy_since));
            served = children.partition_point(|&child| !is_idle(child));
        }
        let shares = children.iter().map(|&c| settings(c).map_or(&NOTHING, |s| &s.capacity.value));
        let siblings = Siblings {
            scheduler: self,
            total: &self.partitions[partition].size,
            parent: &parent.accounts[partition].entitlement,
            shares: shares.collect(),
        };
        let guarantees = match kind {
            Some(AutoCreateKind::Managed { .. }) => siblings.first_come(served),
            _ if self.settings.legacy_queue_mode => siblings.by_one_mode(),
            _ => siblings.by_resource(),
        };
        let entitlements =
            children.into_iter().zip(guarantees).map(|(child, (guarantee, fraction))| {
                let (cap, cap_fraction) =
                    siblings.cap(settings(child).map_or(&NOTHING, |s| &s.maximum.value));
                let guarantee = guarantee.min_each(&cap);
                let accessible = self.queues.upward(child).all(|queue| queue.may_use(label));
                (child, Entitlement { guarantee, cap, fraction, cap_fraction, accessible })
            });
        entitlements.collect()
    }

    /// The cap that `maximum` would give a child of `parent`.
    pub(crate) fn cap_under(
        &self,
        parent: &Entitlement,
        partition: PartitionId,
        maximum: &Share,
    ) -> Portion {
        let total = &self.partitions[partition].size;
        Siblings { scheduler: self, total, parent, shares: Vec::new() }.cap(maximum)
    }

    /// Whether a managed parent could give one more leaf the guarantee of its template.
    pub(crate) fn has_room_for_managed_leaf(&self, parent: &Queue, template: &Share) -> bool {
        let siblings = Siblings {
            scheduler: self,
            total: &self.partitions[PartitionId::DEFAULT].size,
            parent: &parent.accounts[PartitionId::DEFAULT].entitlement,
            shares: vec![template; parent.children.len() + 1],
        };
        let all = siblings.first_come(siblings.shares.len());
        all.last().is_some_and(|(_, fraction)| *fraction > 0.0)
    }
}

impl Siblings<'_> {
    fn per_type(&self, amount: impl FnMut(usize) -> i64) -> Resources {
        Resources::from_fn(self.scheduler.measure.types.all().len(), amount)
    }

    fn of_fraction(&self, fraction: f32) -> Portion {
        (scale(self.total, fraction), fraction)
    }

    fn of_amount(&self, amount: Resources) -> Portion {
        let fraction = self.scheduler.measure.share(&amount, self.total) as f32;
        (amount, fraction)
    }

    fn absolute(share: &Share, resource_type: usize) -> i64 {
        match share.part(resource_type) {
            Part::Absolute(amount) => amount,
            Part::Percent(_) | Part::Weight(_) => 0,
        }
    }

    fn weights(&self, resource_type: usize) -> f32 {
        let weight = |share: &&Share| match share.part(resource_type) {
            Part::Weight(weight) => weight,
            Part::Percent(_) | Part::Absolute(_) => 0.0,
        };
        self.shares.iter().map(weight).sum()
    }

    /// What absolute amounts are multiplied by, to fit in the parent's guarantee.
    fn shrinkage(&self, resource_type: usize) -> f32 {
        let amounts = self.shares.iter().map(|share| Self::absolute(share, resource_type));
        let wanted = amounts.fold(0, i64::saturating_add);
        let has = self.parent.guarantee.get(resource_type);
        if has < wanted { has as f32 / wanted as f32 } else { 1.0 }
    }

    /// Legacy mode, in which siblings are all percentages, all weights or all absolute.
    fn by_one_mode(&self) -> Vec<Portion> {
        let weights = self.weights(0);
        let types = 0..self.scheduler.measure.types.all().len();
        let shrinkage: Vec<f32> = types.map(|i| self.shrinkage(i)).collect();
        let portion = |share: &&Share| match share.part(0) {
            Part::Percent(percent) => self.of_fraction(percent / 100.0 * self.parent.fraction),
            Part::Weight(weight) if weights > 0.0 => {
                self.of_fraction(weight / weights * self.parent.fraction)
            }
            Part::Weight(_) => self.of_fraction(0.0),
            Part::Absolute(_) => self.of_amount(self.per_type(|i| match shrinkage[i] {
                1.0 => Self::absolute(share, i),
                ratio => (Self::absolute(share, i) as f32 * ratio) as i64,
            })),
        };
        self.shares.iter().map(portion).collect()
    }

    /// Vectors. In each resource, absolute amounts go first, then percentages of what they leave,
    /// then weights of what is left after those.
    fn by_resource(&self) -> Vec<Portion> {
        let types = 0..self.scheduler.measure.types.all().len();
        let mut columns: Vec<Vec<i64>> = Vec::new();
        for i in types {
            let (shrinkage, weights) = (f64::from(self.shrinkage(i)), f64::from(self.weights(i)));
            let mut column = vec![0; self.shares.len()];
            let mut left = self.parent.guarantee.get(i);
            for turn in 0..3 {
                let pool = left as f64;
                for (child, share) in self.shares.iter().enumerate() {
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
        (0..self.shares.len()).map(|c| self.of_amount(self.per_type(|i| columns[i][c]))).collect()
    }

    /// A managed parent's leaves: each of the first `served` gets its whole template or nothing.
    fn first_come(&self, served: usize) -> Vec<Portion> {
        // Thirds must add up to one.
        const SLACK: f32 = 1e-4;
        let mut left = self.parent.fraction + SLACK;
        let portion = |(place, share): (usize, &&Share)| {
            let portion = match share.part(0) {
                Part::Percent(percent) => self.of_fraction(percent / 100.0 * self.parent.fraction),
                _ => self.of_amount(self.per_type(|i| Self::absolute(share, i))),
            };
            if place >= served || portion.1 > left {
                return self.of_fraction(0.0);
            }
            left -= portion.1;
            portion
        };
        self.shares.iter().enumerate().map(portion).collect()
    }

    fn cap(&self, maximum: &Share) -> Portion {
        let parent = self.parent;
        let of_parent = |percent: f32| percent / 100.0 * parent.cap_fraction;
        if let Share::Uniform(Part::Percent(percent)) = *maximum {
            let is_fraction = scale(self.total, parent.cap_fraction) == parent.cap;
            if is_fraction && self.scheduler.settings.legacy_queue_mode {
                return self.of_fraction(of_parent(percent));
            }
        }
        self.of_amount(self.per_type(|i| match maximum.part(i) {
            Part::Percent(percent) => {
                (parent.cap.get(i) as f64 * f64::from(percent) / 100.0) as i64
            }
            Part::Absolute(amount) if amount > 0 => amount.min(parent.cap.get(i)),
            Part::Absolute(_) | Part::Weight(_) => parent.cap.get(i),
        }))
    }
}

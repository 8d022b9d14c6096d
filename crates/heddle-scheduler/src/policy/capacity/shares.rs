//! Each queue's guarantee and cap in each partition, from the top of the tree down.

use std::cell::OnceCell;

use heddle_model::settings::{AutoCreateKind, Part, QueueSettings, Share};
use heddle_model::{Label, Origin, QueueReport, Resources};
use rustc_hash::FxHashMap;

use super::Capacity;
use super::auto_create::maker_of;
use crate::cluster::Cluster;
use crate::measure::scale;
use crate::nodes::{PartitionId, PartitionPair};
use crate::policy::{Division, QueueEvent, Shares};
use crate::queues::{Cap, Portion, Queue, QueueKey};

static NOTHING: Share = Share::Uniform(Part::Percent(0.0));

fn capacity_of<'a>(queue: &'a QueueSettings, label: &Label) -> &'a Share {
    queue.partitions.get(label).map_or(&NOTHING, |settings| &settings.capacity.value)
}

fn reclaims_idle(parent: &Queue) -> bool {
    matches!(maker_of(parent), Some(AutoCreateKind::Managed { reclaims_idle: true, .. }))
}

impl Shares for Capacity {
    fn divides(&self, _: PartitionId) -> bool {
        true
    }

    fn cap(&self, cluster: &Cluster, queue: &Queue, id: PartitionId) -> Cap {
        let Some(parent) = cluster.queues.parent(queue) else {
            let portion = Portion { amount: cluster.size(id).clone(), fraction: 1.0 };
            return Cap { portion, is_accessible: true };
        };
        let label = cluster.label(id);
        let maximum = queue.settings.partitions.get(label).map_or(&NOTHING, |s| &s.maximum.value);
        Cap {
            portion: Siblings::new(cluster, id, &cluster.full_cap(parent, id).portion).cap(maximum),
            is_accessible: cluster.queues.upward(queue.key).all(|queue| queue.may_use(label)),
        }
    }

    /// A cap that is only inherited is not the setting to change.
    fn maximum_behind<'a>(
        &self,
        cluster: &'a Cluster,
        queue: &'a Queue,
        pair: PartitionPair,
    ) -> Option<(&'a Queue, &'a Origin)> {
        let cap = |queue| cluster.cap(queue, pair.runs_in);
        let alike = cluster.queues.upward(queue.key).take_while(|&above| cap(above) == cap(queue));
        let source = alike.last().filter(|source| source.depth > 0 && !pair.borrows)?;
        Some((source, &source.settings_in(cluster.label(pair.runs_in)).maximum.origin))
    }

    fn divide(&self, cluster: &Cluster, parent: &Queue, id: PartitionId) -> Box<dyn Division> {
        let mut children = Children {
            partition: id,
            label: cluster.label(id).clone(),
            sums: vec![(0.0, 0); cluster.measure.types.all().len()],
            guarantees: OnceCell::new(),
        };
        cluster.queues.children(parent).for_each(|child| children.add(&child.settings));
        Box::new(children)
    }

    fn moves_shares(&self, cluster: &Cluster, queue: &Queue, event: QueueEvent) -> bool {
        match event {
            QueueEvent::Created => true,
            QueueEvent::BusyOrIdle => cluster.queues.parent(queue).is_some_and(reclaims_idle),
            QueueEvent::Running(_) => false,
        }
    }

    fn complete_report(&self, cluster: &Cluster, queue: &Queue, report: &mut QueueReport) {
        let (all, own) = (&cluster.settings.preemption, &queue.settings.preemption);
        report.preemptable &= all.enabled.value;
        report.preempts_within =
            report.preemptable && all.intra_queue.enabled.value && own.intra_queue.value;
        if let Share::Uniform(Part::Weight(weight)) =
            capacity_of(&queue.settings, &Label::default())
        {
            report.weight = Some(*weight);
        }
        for (_, child, report) in cluster.queues.reported(queue, &mut report.children) {
            self.complete_report(cluster, child, report);
        }
    }
}

/// The children of one parent, in one partition.
#[derive(Clone)]
struct Children {
    partition: PartitionId,
    label: Label,
    /// For each resource type, the sum of their weights and the sum of their absolute amounts.
    sums: Vec<(f32, i64)>,
    /// Each one's guarantee before its cap, where that depends on those of the children before it.
    guarantees: OnceCell<FxHashMap<QueueKey, Portion>>,
}

impl Children {
    fn add(&mut self, child: &QueueSettings) {
        let share = capacity_of(child, &self.label);
        for (resource_type, (weights, amounts)) in self.sums.iter_mut().enumerate() {
            match share.part(resource_type) {
                Part::Weight(weight) => *weights += weight,
                Part::Absolute(amount) => *amounts = amounts.saturating_add(amount),
                Part::Percent(_) => {}
            }
        }
    }

    fn in_turn(&self, siblings: &Siblings<'_>, parent: &Queue) -> FxHashMap<QueueKey, Portion> {
        siblings.cluster.work.add(parent.children.len());
        let mut children = Vec::from_iter(siblings.cluster.queues.children(parent));
        let mut served = children.len();
        if reclaims_idle(parent) {
            children.sort_by_key(|child| (child.app_count == 0, child.busy_since));
            served = children.partition_point(|child| child.app_count > 0);
        }
        let shares = Vec::from_iter(children.iter().map(|c| capacity_of(&c.settings, &self.label)));
        let guarantees = match maker_of(parent) {
            Some(AutoCreateKind::Managed { .. }) => siblings.first_come(&shares, served),
            _ => siblings.by_resource(&shares, &self.sums),
        };
        children.iter().map(|child| child.key).zip(guarantees).collect()
    }
}

impl Division for Children {
    fn guarantee(&self, cluster: &Cluster, parent: &Queue, child: &Queue) -> Portion {
        let id = self.partition;
        let siblings = Siblings::new(cluster, id, cluster.guaranteed_portion(parent, id));
        let is_managed = matches!(maker_of(parent), Some(AutoCreateKind::Managed { .. }));
        let Portion { amount, fraction } = if cluster.settings.legacy_queue_mode && !is_managed {
            siblings.by_one_mode(capacity_of(&child.settings, &self.label), &self.sums)
        } else {
            // A queue that has just been made has nothing until the next pass.
            let all = self.guarantees.get_or_init(|| self.in_turn(&siblings, parent));
            all.get(&child.key).cloned().unwrap_or_default()
        };
        Portion { amount: amount.min_each(cluster.cap(child, id)), fraction }
    }

    fn count(&mut self, child: &QueueSettings, _: &Resources, event: QueueEvent) {
        if event == QueueEvent::Created {
            self.add(child);
        }
    }

    fn forget_shares(&mut self) {
        self.guarantees.take();
    }
}

/// One partition, as the children of one parent divide it.
pub(super) struct Siblings<'a> {
    cluster: &'a Cluster,
    total: &'a Resources,
    /// The parent's guarantee or, where caps are worked out, its cap.
    parent: &'a Portion,
}

fn absolute(share: &Share, resource_type: usize) -> i64 {
    match share.part(resource_type) {
        Part::Absolute(amount) => amount,
        Part::Percent(_) | Part::Weight(_) => 0,
    }
}

impl<'a> Siblings<'a> {
    pub fn new(cluster: &'a Cluster, partition: PartitionId, parent: &'a Portion) -> Siblings<'a> {
        Siblings { cluster, total: cluster.size(partition), parent }
    }

    fn per_type(&self, amount: impl FnMut(usize) -> i64) -> Resources {
        Resources::from_fn(self.cluster.measure.types.all().len(), amount)
    }

    fn of_fraction(&self, fraction: f32) -> Portion {
        Portion { amount: scale(self.total, fraction), fraction }
    }

    fn of_amount(&self, amount: Resources) -> Portion {
        let fraction = self.cluster.measure.share(&amount, self.total) as f32;
        Portion { amount, fraction }
    }

    /// What absolute amounts are multiplied by, to fit in the parent's guarantee.
    fn shrinkage(&self, sums: &[(f32, i64)], resource_type: usize) -> f32 {
        let (has, wanted) = (self.parent.amount.get(resource_type), sums[resource_type].1);
        if has < wanted { has as f32 / wanted as f32 } else { 1.0 }
    }

    /// Legacy mode, in which siblings are all percentages, all weights or all absolute.
    fn by_one_mode(&self, share: &Share, sums: &[(f32, i64)]) -> Portion {
        let weights = sums[0].0;
        match share.part(0) {
            Part::Percent(percent) => self.of_fraction(percent / 100.0 * self.parent.fraction),
            Part::Weight(weight) if weights > 0.0 => {
                self.of_fraction(weight / weights * self.parent.fraction)
            }
            Part::Weight(_) => self.of_fraction(0.0),
            Part::Absolute(_) => self.of_amount(self.per_type(|i| match self.shrinkage(sums, i) {
                1.0 => absolute(share, i),
                ratio => (absolute(share, i) as f32 * ratio) as i64,
            })),
        }
    }

    /// Capacity vectors. In each resource, absolute amounts go first, then percentages of what they
    /// leave, then weights of what is left after those.
    fn by_resource(&self, shares: &[&Share], sums: &[(f32, i64)]) -> Vec<Portion> {
        let mut columns: Vec<Vec<i64>> = Vec::new();
        for i in 0..sums.len() {
            let (shrinkage, weights) = (f64::from(self.shrinkage(sums, i)), f64::from(sums[i].0));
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
    pub fn first_come(&self, shares: &[&Share], served: usize) -> Vec<Portion> {
        // Thirds must add up to one.
        const SLACK: f32 = 1e-4;
        let mut left = self.parent.fraction + SLACK;
        let portion = |(place, share): (usize, &&Share)| {
            let portion = match share.part(0) {
                Part::Percent(percent) => self.of_fraction(percent / 100.0 * self.parent.fraction),
                _ => self.of_amount(self.per_type(|i| absolute(share, i))),
            };
            if place >= served || portion.fraction > left {
                return self.of_fraction(0.0);
            }
            left -= portion.fraction;
            portion
        };
        shares.iter().enumerate().map(portion).collect()
    }

    /// The cap that `maximum` gives a child.
    pub fn cap(&self, maximum: &Share) -> Portion {
        let parent = self.parent;
        if let Share::Uniform(Part::Percent(percent)) = *maximum
            && self.cluster.settings.legacy_queue_mode
            && scale(self.total, parent.fraction) == parent.amount
        {
            return self.of_fraction(percent / 100.0 * parent.fraction);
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

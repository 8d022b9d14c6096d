//! Queues' maximums and fair shares. A queue's demand plays no part in its share.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use heddle_model::settings::{FairPolicy, Part, QueueSettings};
use heddle_model::{FairReport, Origin, QueueReport, Resources};

use super::{CLUSTER, Fair};
use crate::cluster::Cluster;
use crate::demand::SizeKey;
use crate::division::{Claimant, by_column, divide, lowest_ratio};
use crate::measure::decimal;
use crate::nodes::{PartitionId, PartitionPair};
use crate::policy::{Division, QueueEvent, Shares};
use crate::queues::{Cap, Portion, Queue};

impl Shares for Fair {
    fn cap(&self, cluster: &Cluster, queue: &Queue, _: PartitionId) -> Cap {
        let amount = maximum(cluster, queue);
        let fraction = memory_fraction(cluster, &amount).min(1.0);
        Cap { portion: Portion { amount, fraction }, is_accessible: true }
    }

    fn maximum_behind<'a>(
        &self,
        _: &'a Cluster,
        queue: &'a Queue,
        _: PartitionPair,
    ) -> Option<(&'a Queue, &'a Origin)> {
        Some((queue, &queue.settings.fair.maximum.origin))
    }

    /// Shares of more than the root may hold could never all be met, and the first to come would be
    /// within its share while it starved the others.
    fn whole(&self, cluster: &Cluster, _: PartitionId) -> Portion {
        let amount = cluster.size(CLUSTER).min_each(cluster.cap(cluster.root(), CLUSTER));
        let fraction = if amount.is_zero() { 1.0 } else { memory_fraction(cluster, &amount) };
        Portion { amount, fraction }
    }

    fn divide(&self, cluster: &Cluster, parent: &Queue, _: PartitionId) -> Box<dyn Division> {
        let mut active = ActiveChildren::default();
        for child in cluster.queues.children(parent).filter(|child| is_active(cluster, child)) {
            active.count(&child.settings, cluster.cap(child, CLUSTER), QueueEvent::Running(1));
        }
        Box::new(active)
    }

    fn moves_shares(&self, _: &Cluster, _: &Queue, event: QueueEvent) -> bool {
        matches!(event, QueueEvent::Running(_))
    }

    fn complete_report(&self, cluster: &Cluster, queue: &Queue, report: &mut QueueReport) {
        let path = Vec::from_iter(cluster.queues.upward(queue.key));
        let steady_share = path.windows(2).rev().fold(
            cluster.guarantee(cluster.root(), CLUSTER).clone(),
            |total, step| {
                let place = step[1].children.iter().position(|&child| child == step[0].key);
                steady_shares(cluster, step[1], &total)
                    .swap_remove(place.expect("its parent lists it"))
            },
        );
        add_shares(cluster, queue, steady_share, report);
    }
}

fn add_shares(cluster: &Cluster, queue: &Queue, steady_share: Resources, report: &mut QueueReport) {
    if !report.children.is_empty() {
        let shares = steady_shares(cluster, queue, &steady_share);
        for (place, child, report) in cluster.queues.reported(queue, &mut report.children) {
            add_shares(cluster, child, shares[place].clone(), report);
        }
    }
    let own = &queue.settings.fair;
    let (weight, minimum) = (own.weight.value, own.minimum.value.clone());
    report.fair = Some(FairReport { weight, policy: own.policy, minimum, steady_share });
}

/// The children's parts of `total`, whether they are active or not.
fn steady_shares(cluster: &Cluster, parent: &Queue, total: &Resources) -> Vec<Resources> {
    let claim = |child: &Queue| Claim::of(&child.settings, cluster.cap(child, CLUSTER));
    let claims = Vec::from_iter(cluster.queues.children(parent).map(claim));
    by_column(divided_types(cluster, parent), |i| {
        divide(total.get(i), &Vec::from_iter(claims.iter().map(|claim| claim.to(i))))
    })
}

pub(super) fn maximum(cluster: &Cluster, queue: &Queue) -> Resources {
    let (settings, total) = (&queue.settings.fair, cluster.size(CLUSTER));
    let maximum = Resources::from_fn(cluster.measure.width(), |i| {
        match settings.maximum.value.as_ref().map(|maximum| maximum.part(i)) {
            Some(Part::Percent(percent)) => (total.get(i) as f64 * decimal(percent) / 100.0) as i64,
            Some(Part::Absolute(amount)) => amount,
            Some(Part::Weight(_)) | None => i64::MAX,
        }
    });
    maximum.max_each(&settings.minimum.value)
}

/// Shares go to the queues that have a runnable application.
pub(super) fn is_active(cluster: &Cluster, queue: &Queue) -> bool {
    cluster.ledger[queue.key].running_apps > 0
}

/// How many resource types, from the first on, a parent divides.
fn divided_types(cluster: &Cluster, parent: &Queue) -> usize {
    if parent.settings.fair.policy == FairPolicy::Drf { cluster.measure.width() } else { 1 }
}

fn memory_fraction(cluster: &Cluster, amount: &Resources) -> f32 {
    amount.memory as f32 / cluster.size(CLUSTER).memory.max(1) as f32
}

/// All that a queue's share depends on, beside its siblings.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    weight_bits: u32,
    minimum: SizeKey,
    maximum: SizeKey,
}

impl Claim {
    fn of(queue: &QueueSettings, cap: &Resources) -> Claim {
        Claim {
            weight_bits: queue.fair.weight.value.to_bits(),
            minimum: SizeKey::of(&queue.fair.minimum.value),
            maximum: SizeKey::of(cap),
        }
    }

    fn to(&self, resource_type: usize) -> Claimant {
        let (least, most) = (self.minimum.get(resource_type), self.maximum.get(resource_type));
        Claimant { weight: f32::from_bits(self.weight_bits).into(), least, most }
    }
}

#[derive(Clone, Default)]
struct ActiveChildren {
    /// How many of them make each claim. Most make the same one.
    claims: BTreeMap<Claim, i64>,
    /// For each resource type, what a weight of 1 gets of the parent's share.
    ratios: OnceCell<Vec<f64>>,
}

impl Division for ActiveChildren {
    fn guarantee(&self, cluster: &Cluster, parent: &Queue, child: &Queue) -> Portion {
        if !is_active(cluster, child) {
            return Portion::default();
        }
        let ratios = self.ratios.get_or_init(|| {
            cluster.work.add(self.claims.len());
            let ratio = |i: usize| {
                let claimants = self.claims.iter().map(|(claim, &count)| (claim.to(i), count));
                lowest_ratio(cluster.guarantee(parent, CLUSTER).get(i), claimants)
            };
            (0..divided_types(cluster, parent)).map(ratio).collect()
        });
        let claim = Claim::of(&child.settings, cluster.cap(child, CLUSTER));
        let share = |i: usize| ratios.get(i).map_or(0, |&ratio| claim.to(i).share(ratio));
        let amount = Resources::from_fn(ratios.len(), share);
        Portion { fraction: memory_fraction(cluster, &amount), amount }
    }

    fn count(&mut self, child: &QueueSettings, cap: &Resources, event: QueueEvent) {
        if let QueueEvent::Running(sign) = event {
            let claim = Claim::of(child, cap);
            let count = self.claims.remove(&claim).unwrap_or(0) + i64::from(sign);
            self.claims.extend((count > 0).then_some((claim, count)));
        }
    }

    fn forget_shares(&mut self) {
        self.ratios.take();
    }
}

//! Queues' maximums and fair shares. A queue's demand plays no part in its share.

use std::collections::BTreeMap;

use heddle_model::Resources;
use heddle_model::settings::{FairPolicy, Part};

use super::CLUSTER;
use crate::Scheduler;
use crate::demand::SizeKey;
use crate::division::{Claimant, divide, lowest_ratio};
use crate::queues::{Change, Portion};
use crate::state::{App, AppKey, Queue, QueueKey, Stage};

/// Shares of applications are fractions of the cluster, divided in these steps.
const STEPS: f64 = (1u64 << 50) as f64;

/// All that a queue's share depends on, beside its siblings.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    weight_bits: u32,
    minimum: SizeKey,
    maximum: SizeKey,
}

impl Claim {
    fn to(&self, resource_type: usize) -> Claimant {
        let (least, most) = (self.minimum.get(resource_type), self.maximum.get(resource_type));
        Claimant { weight: f32::from_bits(self.weight_bits).into(), least, most }
    }
}

/// How many of a parent's active children make each claim. Most make the same one.
#[derive(Clone)]
pub(crate) struct ActiveChildren(BTreeMap<Claim, i64>);

impl ActiveChildren {
    fn count(&mut self, claim: Claim, sign: i64) {
        let count = self.0.remove(&claim).unwrap_or(0) + sign;
        self.0.extend((count > 0).then_some((claim, count)));
    }
}

impl Scheduler {
    fn claim_of(&self, queue: &Queue) -> Claim {
        Claim {
            weight_bits: queue.policy.weight.to_bits(),
            minimum: SizeKey::of(&queue.settings.fair.minimum.value),
            maximum: SizeKey::of(self.cap(queue, CLUSTER)),
        }
    }

    /// How many resource types, from the first on, a parent divides.
    fn divided_types(&self, parent: &Queue) -> usize {
        if parent.policy.fair == FairPolicy::Drf { self.measure.width() } else { 1 }
    }

    fn memory_fraction(&self, amount: &Resources) -> f32 {
        amount.memory as f32 / self.partitions[CLUSTER].size.memory.max(1) as f32
    }

    pub(crate) fn active_children(&self, parent: &Queue) -> ActiveChildren {
        let mut active = ActiveChildren(BTreeMap::new());
        let children = parent.children.iter().map(|&child| &self.queues[child]);
        children.filter(|c| c.parallel_apps > 0).for_each(|c| active.count(self.claim_of(c), 1));
        active
    }

    /// A leaf has just gained (1) or lost (-1) a runnable application. Shares go to the queues that
    /// have one.
    pub(crate) fn count_activity(&mut self, leaf: QueueKey, sign: i32) {
        let mut key = leaf;
        while self.fair().is_some()
            && self.queues[key].parallel_apps == u32::from(sign > 0)
            && let Some(parent) = self.queues[key].parent
        {
            self.readers.note(Change::Siblings);
            let claim = self.claim_of(&self.queues[key]);
            let entitlement = &mut self.queues[parent].accounts[CLUSTER].entitlement;
            if let Some(active) = entitlement.active_children_mut() {
                active.count(claim, sign.into());
            }
            key = parent;
        }
    }

    /// For each resource type, what a weight of 1 gets of the parent's share.
    pub(crate) fn divide_among(&self, parent: &Queue, active: &ActiveChildren) -> Vec<f64> {
        self.work.add(active.0.len());
        let ratio = |i: usize| {
            let claimants = active.0.iter().map(|(claim, &count)| (claim.to(i), count));
            lowest_ratio(self.guarantee(parent, CLUSTER).get(i), claimants)
        };
        (0..self.divided_types(parent)).map(ratio).collect()
    }

    /// The instantaneous share.
    pub(crate) fn fair_share(&self, queue: &Queue) -> Portion {
        let Some(parent) = queue.parent.map(|parent| &self.queues[parent]) else {
            return Portion { amount: self.partitions[CLUSTER].size.clone(), fraction: 1.0 };
        };
        let ratios = if queue.parallel_apps > 0 { self.share_ratios(parent) } else { &[] };
        let claim = self.claim_of(queue);
        let share = |i: usize| ratios.get(i).map_or(0, |&ratio| claim.to(i).share(ratio));
        let amount = Resources::from_fn(self.divided_types(parent), share);
        Portion { fraction: self.memory_fraction(&amount), amount }
    }

    pub(crate) fn fair_maximum(&self, queue: &Queue) -> Portion {
        let (settings, cluster) = (&queue.settings.fair, &self.partitions[CLUSTER].size);
        let maximum = Resources::from_fn(self.measure.width(), |i| {
            match settings.maximum.value.as_ref().map(|maximum| maximum.part(i)) {
                Some(Part::Percent(percent)) => {
                    (cluster.get(i) as f64 * decimal(percent) / 100.0) as i64
                }
                Some(Part::Absolute(amount)) => amount,
                Some(Part::Weight(_)) | None => i64::MAX,
            }
        });
        let amount = maximum.max_each(&settings.minimum.value);
        Portion { fraction: self.memory_fraction(&amount).min(1.0), amount }
    }

    /// The children's parts of `total`, whether they are active or not.
    pub(crate) fn steady_shares_under(&self, parent: &Queue, total: &Resources) -> Vec<Resources> {
        let types = self.divided_types(parent);
        let claims =
            Vec::from_iter(parent.children.iter().map(|&c| self.claim_of(&self.queues[c])));
        let column = |i| divide(total.get(i), &Vec::from_iter(claims.iter().map(|c| c.to(i))));
        let columns: Vec<Vec<i64>> = (0..types).map(column).collect();
        let share =
            |child: usize| Resources::from_fn(types, |i| columns.get(i).map_or(0, |c| c[child]));
        (0..parent.children.len()).map(share).collect()
    }

    /// What each runnable application may have of its leaf's share, as [`Scheduler::weigh`] has it:
    /// its part by weight, or more where others want less than theirs.
    pub(crate) fn app_shares(&self, leaf: &Queue) -> Vec<(AppKey, f64)> {
        let steps = |amount: &Resources| {
            (self.weigh(leaf.policy.fair, amount).min(1.0) * STEPS).ceil() as i64
        };
        let apps: Vec<AppKey> = self.runnable_apps(leaf).collect();
        let claimant = |&app: &AppKey| {
            let app = &self.apps[app];
            Claimant { weight: self.app_weight(app), least: 0, most: steps(&app.demand(CLUSTER)) }
        };
        let claimants: Vec<Claimant> = apps.iter().map(claimant).collect();
        let mut left = steps(self.guarantee(leaf, CLUSTER));
        let shares: Vec<i64> = match leaf.policy.fair {
            FairPolicy::Fair | FairPolicy::Drf => {
                let weights: f64 = claimants.iter().map(|claimant| claimant.weight).sum();
                let by_weight = claimants.iter().map(|c| (left as f64 * c.weight / weights) as i64);
                divide(left, &claimants).into_iter().zip(by_weight).map(|(a, b)| a.max(b)).collect()
            }
            FairPolicy::Fifo => {
                let in_turn = |claimant: &Claimant| {
                    let rest = (left - claimant.most).max(0);
                    std::mem::replace(&mut left, rest)
                };
                claimants.iter().map(in_turn).collect()
            }
        };
        apps.into_iter().zip(shares).map(|(app, share)| (app, share as f64 / STEPS)).collect()
    }

    /// Oldest first.
    pub(crate) fn runnable_apps<'a>(
        &'a self,
        leaf: &'a Queue,
    ) -> impl Iterator<Item = AppKey> + 'a {
        leaf.apps.values().copied().filter(|&app| self.apps[app].stage == Stage::Active)
    }

    pub(crate) fn app_weight(&self, app: &App) -> f64 {
        match self.fair().is_some_and(|fair| fair.size_based_weight) {
            true => (1.0 + app.memory_allocated() as f64 + app.pending_memory as f64).log2(),
            false => 1.0,
        }
    }
}

/// The number that was written, of which single precision has only the nearest: 0.7 and not 0.699….
pub(crate) fn decimal(number: f32) -> f64 {
    (f64::from(number) * 1e5).round() / 1e5
}

//! Queues' maximums and fair shares. A queue's demand plays no part in its share.

use heddle_model::Resources;
use heddle_model::settings::{FairPolicy, Part};

use super::CLUSTER;
use crate::Scheduler;
use crate::division::{Claimant, divide};
use crate::state::{App, AppKey, Entitlement, Queue, QueueKey, Stage};

/// Shares of applications are fractions of the cluster, divided in these steps.
const STEPS: f64 = (1u64 << 50) as f64;

impl Scheduler {
    /// The guarantee of a Fair queue is its instantaneous share.
    pub(crate) fn recompute_fair_shares(&mut self) {
        let (queues, cluster) = (self.queues.all(), self.partitions[CLUSTER].size.clone());
        let fraction = |amount: &Resources| amount.memory as f32 / cluster.memory.max(1) as f32;
        for &key in &queues {
            let cap = self.fair_maximum(&self.queues[key]);
            let cap_fraction = fraction(&cap).min(1.0);
            let guarantee = cluster.clone();
            self.queues[key].accounts[CLUSTER].entitlement =
                Entitlement { guarantee, cap, fraction: 1.0, cap_fraction, accessible: true };
        }
        for &key in &queues {
            let parent = &self.queues[key];
            let shares =
                self.divide_share(parent, &parent.accounts[CLUSTER].entitlement.guarantee, false);
            for (child, share) in parent.children.clone().into_iter().zip(shares) {
                let entitlement = &mut self.queues[child].accounts[CLUSTER].entitlement;
                (entitlement.fraction, entitlement.guarantee) = (fraction(&share), share);
            }
        }
    }

    fn fair_maximum(&self, queue: &Queue) -> Resources {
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
        maximum.max_each(&settings.minimum.value)
    }

    /// The children's parts of `total`. Steady shares count the inactive children too.
    pub(crate) fn divide_share(
        &self,
        parent: &Queue,
        total: &Resources,
        steady: bool,
    ) -> Vec<Resources> {
        let types = if parent.policy.fair == FairPolicy::Drf { self.measure.width() } else { 1 };
        let column = |i: usize| {
            let claimant = |&child: &QueueKey| {
                let child = &self.queues[child];
                let is_active = steady || child.parallel_apps > 0;
                Claimant {
                    weight: child.policy.weight.into(),
                    least: child.settings.fair.minimum.value.get(i),
                    most: if is_active {
                        child.accounts[CLUSTER].entitlement.cap.get(i)
                    } else {
                        0
                    },
                }
            };
            divide(total.get(i), &parent.children.iter().map(claimant).collect::<Vec<_>>())
        };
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
        let mut left = steps(&leaf.accounts[CLUSTER].entitlement.guarantee);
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

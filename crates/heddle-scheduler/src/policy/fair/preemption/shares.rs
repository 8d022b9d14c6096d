//! How queues and applications stand against their fair shares.

use heddle_model::Resources;
use heddle_model::settings::FairPolicy;
use slotmap::SecondaryMap;

use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::demand::{App, AppKey};
use crate::division::{Claimant, divide};
use crate::measure::decimal;
use crate::placement::admission::Outlook;
use crate::policy::fair::order::app_weight;
use crate::policy::fair::{CLUSTER, policy_above, weigh};
use crate::queues::{Queue, QueueKey};

/// Shares of applications are fractions of the cluster, divided in these steps.
const STEPS: f64 = (1u64 << 50) as f64;
/// They are worked out in floats. This is far less than a MiB of any cluster.
const SLACK: f64 = 1e-11;

/// A queue's share was divided by its parent's policy, and is compared by it.
pub(super) fn weigh_queue(cluster: &Cluster, queue: &Queue, amount: &Resources) -> f64 {
    weigh(cluster, policy_above(cluster, queue), amount)
}

pub(super) fn is_within_share(cluster: &Cluster, queue: &Queue, more: &Resources) -> bool {
    let grown = &cluster.tally(queue, CLUSTER).planned() + more;
    weigh_queue(cluster, queue, &grown)
        <= weigh_queue(cluster, queue, cluster.guarantee(queue, CLUSTER))
}

pub(super) fn keeps_share(
    cluster: &Cluster,
    queue: &Queue,
    loss: &Resources,
    taken: &[ContainerKey],
) -> bool {
    let left = &Outlook::Planned { taken }.of_queue(cluster, queue, CLUSTER) - loss;
    weigh_queue(cluster, queue, &left)
        >= weigh_queue(cluster, queue, cluster.guarantee(queue, CLUSTER))
}

/// Whether `usage` leaves a queue under its minimum in a resource that `wanted` has.
pub(super) fn is_under_minimum(queue: &Queue, usage: &Resources, wanted: &Resources) -> bool {
    let minimum = &queue.settings.fair.minimum.value;
    (0..wanted.width()).any(|i| wanted.get(i) > 0 && usage.get(i) < minimum.get(i))
}

#[derive(Default)]
pub(in crate::policy::fair) struct Snapshot {
    /// What each runnable application may have of its leaf's share, as [`weigh`] has it.
    shares: SecondaryMap<AppKey, f64>,
    /// Each leaf's applications whose demand is over their share. No other can come to be over it.
    greedy: SecondaryMap<QueueKey, Vec<AppKey>>,
}

impl Snapshot {
    pub fn new(cluster: &Cluster) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for leaf in cluster.queues.all().into_iter().filter(|queue| !queue.apps.is_empty()) {
            snapshot.shares.extend(app_shares(cluster, leaf));
            let greedy = cluster.apps_in(leaf).filter(|app| {
                let (most, share) = snapshot.compare(
                    cluster,
                    app,
                    &(&demand(cluster, app) - &cluster.measure.minimum),
                );
                most >= share - SLACK
            });
            let greedy = greedy.map(|app| app.key).collect();
            snapshot.greedy.insert(leaf.key, greedy);
        }
        snapshot
    }

    /// Whether any application of a leaf would keep its share without its smallest possible container.
    pub(super) fn has_apps_over_share(&self, cluster: &Cluster, leaf: QueueKey) -> bool {
        self.greedy[leaf]
            .iter()
            .any(|&app| self.keeps_share(cluster, &cluster.apps[app], &cluster.measure.minimum))
    }

    /// The weight of `usage`, and the application's share.
    fn compare(&self, cluster: &Cluster, app: &App, usage: &Resources) -> (f64, f64) {
        let share = self.shares.get(app.key).copied().unwrap_or(0.0);
        (weigh(cluster, cluster.leaf(app).settings.fair.policy, usage), share)
    }

    pub(super) fn is_within_share(&self, cluster: &Cluster, app: &App, usage: &Resources) -> bool {
        let (usage, share) = self.compare(cluster, app, usage);
        usage <= share + SLACK
    }

    pub(super) fn keeps_share(&self, cluster: &Cluster, app: &App, loss: &Resources) -> bool {
        let (left, share) =
            self.compare(cluster, app, &(&cluster.app_tally(app, CLUSTER).planned() - loss));
        left >= share - SLACK
    }

    pub(super) fn is_under_threshold(
        &self,
        cluster: &Cluster,
        app: &App,
        usage: &Resources,
    ) -> bool {
        let threshold = cluster.leaf(app).settings.preemption.fair_share_threshold.value;
        let (usage, share) = self.compare(cluster, app, usage);
        app.pending > 0 && usage < decimal(threshold) * share - SLACK
    }
}

/// What an application has and wants.
fn demand(cluster: &Cluster, app: &App) -> Resources {
    &cluster.app_tally(app, CLUSTER).allocated() + &app.pending_in(CLUSTER)
}

/// Each application gets its part by weight, or more where others want less than theirs.
fn app_shares(cluster: &Cluster, leaf: &Queue) -> Vec<(AppKey, f64)> {
    let policy = leaf.settings.fair.policy;
    let steps =
        |amount: &Resources| (weigh(cluster, policy, amount).min(1.0) * STEPS).ceil() as i64;
    let apps = cluster.apps_in(leaf).filter(|app| app.is_active());
    let claimant = |app| Claimant {
        weight: app_weight(cluster, app),
        least: 0,
        most: steps(&demand(cluster, app)),
    };
    let claimants = Vec::from_iter(apps.clone().map(claimant));
    let mut left = steps(cluster.guarantee(leaf, CLUSTER));
    let shares: Vec<i64> = match policy {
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
    apps.zip(shares).map(|(app, share)| (app.key, share as f64 / STEPS)).collect()
}

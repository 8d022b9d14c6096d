//! The `fair`, `drf` and `fifo` orders. Reservations do not count as usage here.

use std::cmp::Reverse;

use heddle_model::Resources;
use heddle_model::settings::FairPolicy;
use smallvec::SmallVec;

use super::{CLUSTER, Fair, policy_above, settings_of};
use crate::cluster::Cluster;
use crate::demand::App;
use crate::nodes::PartitionId;
use crate::policy::Order;
use crate::queues::{Queue, QueueRank, Score, Tie};

/// Those under their minimum come first, then the rest, then those of no weight.
const NEEDY: u8 = 0;
const ORDINARY: u8 = 1;
const WEIGHTLESS: u8 = 2;

impl Order for Fair {
    fn queue_rank(&self, cluster: &Cluster, queue: &Queue, _: PartitionId) -> QueueRank {
        let (policy, own, sums) =
            (policy_above(cluster, queue), &queue.settings.fair, &cluster.ledger[queue.key]);
        let minimum = match policy {
            FairPolicy::Drf => own.minimum.value.clone(),
            _ => Resources::new(own.minimum.value.memory.min(sums.demand), 0),
        };
        let usage = sums.accounts[CLUSTER].tally.unreserved();
        let (class, score) = compare_by(cluster, policy, &usage, &minimum, own.weight.value.into());
        QueueRank { class, priority: Reverse(0), score, tie: Tie::Name(queue.path().clone()) }
    }

    fn app_score(&self, cluster: &Cluster, app: &App) -> Score {
        match cluster.leaf(app).settings.fair.policy {
            FairPolicy::Fifo => Score::default(),
            policy => {
                let (usage, weight) =
                    (cluster.app_tally(app, CLUSTER).unreserved(), app_weight(cluster, app));
                compare_by(cluster, policy, &usage, &Resources::default(), weight).1
            }
        }
    }

    fn ranks_by_demand(&self) -> bool {
        true
    }

    fn scores_follow_cluster(&self, leaf: &Queue) -> bool {
        leaf.settings.fair.policy == FairPolicy::Drf
    }
}

pub(super) fn app_weight(cluster: &Cluster, app: &App) -> f64 {
    if !settings_of(&cluster.settings).size_based_weight {
        return 1.0;
    }
    (1.0 + cluster.ledger[app.key].allocated().memory as f64 + app.pending_memory as f64).log2()
}

fn compare_by(
    cluster: &Cluster,
    policy: FairPolicy,
    usage: &Resources,
    minimum: &Resources,
    weight: f64,
) -> (u8, Score) {
    let (total, is_drf) = (cluster.size(CLUSTER), policy == FairPolicy::Drf);
    let share =
        |i: usize| usage.get(i) as f64 / if is_drf { total.get(i).max(1) as f64 } else { 1.0 };
    // The dominant resource comes first, and memory on a tie.
    let mut types: SmallVec<[usize; 4]> =
        (0..if is_drf { cluster.measure.width() } else { 1 }).collect();
    types.sort_by(|&a, &b| share(b).total_cmp(&share(a)));
    let scores = |of: &dyn Fn(usize) -> f64| {
        Score::of([0, 1, 2].map(|n| types.get(n).map_or(0.0, |&i| of(i))))
    };
    if usage.get(types[0]) < minimum.get(types[0]) {
        (NEEDY, scores(&|i| usage.get(i) as f64 / minimum.get(i).max(1) as f64))
    } else if weight > 0.0 {
        (ORDINARY, scores(&|i| share(i) / weight))
    } else {
        (WEIGHTLESS, scores(&share))
    }
}

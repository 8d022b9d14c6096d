//! The order of siblings, of a leaf's applications, and of nodes for a request.

use std::cmp::Reverse;

use heddle_model::settings::AppOrder;

use super::Capacity;
use super::preemption::has_priority;
use crate::cluster::Cluster;
use crate::demand::{App, Request};
use crate::nodes::PartitionId;
use crate::policy::{LocalityDelay, NodeRules, Order};
use crate::queues::{Queue, QueueRank, Score, Tie};

impl Order for Capacity {
    fn queue_rank(&self, cluster: &Cluster, queue: &Queue, id: PartitionId) -> QueueRank {
        let fraction = cluster.guaranteed_portion(queue, id).fraction;
        let utilization = if fraction == 0.0 {
            cluster.measure.share(&cluster.tally(queue, id).used, cluster.size(id)) as f32
        } else {
            cluster.used_capacity(queue, id)
        };
        let goes_later =
            [!cluster.full_cap(queue, id).is_accessible, fraction == 0.0, utilization >= 1.0];
        QueueRank {
            class: goes_later.into_iter().fold(0, |class, later| 2 * class + u8::from(later)),
            priority: Reverse(if has_priority(cluster, queue) {
                queue.settings.priority
            } else {
                0
            }),
            // On a tie, the larger guarantee goes first.
            score: Score::of([utilization.into(), (1.0 / fraction).into(), 0.0]),
            tie: Tie::Sequence(queue.sequence),
        }
    }

    fn app_score(&self, cluster: &Cluster, app: &App) -> Score {
        let used = || cluster.ledger[app.key].memory_used() as f64;
        let score = match cluster.leaf(app).settings.leaf.app_order {
            AppOrder::Fifo => f64::from(i32::MAX) - f64::from(app.priority),
            AppOrder::Fair { size_based_weight: true } if used() > 0.0 => {
                used() / (1.0 + used() + app.pending_memory as f64).log2()
            }
            AppOrder::Fair { .. } => used(),
        };
        Score::of([score, 0.0, 0.0])
    }
}

impl NodeRules for Capacity {
    fn locality_delay(&self, cluster: &Cluster, request: &Request) -> LocalityDelay {
        let (delays, nodes) = (cluster.settings.locality, i64::from(cluster.nodes.count()));
        let any = match delays.rack {
            Some(more) => i64::from(delays.node) + i64::from(more),
            None => {
                let spread = (request.places() as f32 / nodes as f32).min(1.0);
                (request.count as f32 * spread) as i64
            }
        };
        let [to_rack, to_any] =
            [delays.node.into(), any].map(|delay| (delay.min(nodes) + 1).max(0) as u64);
        LocalityDelay { to_rack, to_any, after_rack: delays.rack_resets.then_some(0) }
    }
}

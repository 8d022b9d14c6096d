//! Hadoop's Fair Scheduler. It has no labels, so all of it is in the default partition. A queue's
//! guarantee is its instantaneous fair share.

mod advice;
mod intake;
mod limits;
mod order;
mod preemption;
mod shares;

use heddle_model::Resources;
use heddle_model::settings::{FairPolicy, FairSettings, SchedulerSettings};

use super::{Policy, Preemption};
use crate::cluster::Cluster;
use crate::nodes::PartitionId;
use crate::queues::Queue;

const CLUSTER: PartitionId = PartitionId::DEFAULT;

pub(super) struct Fair;

impl Policy for Fair {
    fn name(&self) -> &'static str {
        "Fair Scheduler"
    }

    fn is_selected_by(&self, settings: &SchedulerSettings) -> bool {
        settings.fair.is_some()
    }

    fn preemption(&self) -> Option<&dyn Preemption> {
        Some(self)
    }
}

fn settings_of(all: &SchedulerSettings) -> &FairSettings {
    all.fair.as_deref().expect("these settings selected the Fair Scheduler")
}

/// The scheduling policy by which a queue is compared with its siblings, which is its parent's.
fn policy_above(cluster: &Cluster, queue: &Queue) -> FairPolicy {
    cluster.queues.parent(queue).map_or(FairPolicy::Fair, |parent| parent.settings.fair.policy)
}

fn has_minimum(queue: &Queue) -> bool {
    !queue.settings.fair.minimum.value.is_zero()
}

/// `amount` as `policy` compares it with a share: the fraction of the cluster's memory or, under
/// `drf`, the largest fraction of any resource.
fn weigh(cluster: &Cluster, policy: FairPolicy, amount: &Resources) -> f64 {
    let total = cluster.size(CLUSTER);
    match policy {
        FairPolicy::Drf => cluster.measure.share(amount, total),
        FairPolicy::Fair | FairPolicy::Fifo => amount.memory as f64 / total.memory.max(1) as f64,
    }
}

//! A queue that is under its guarantee taking from queues of a lower priority, however little they hold.
//! This is what makes room for a container that is too large for what is over on any one node.

use heddle_model::settings::ChildOrder;

use super::{Snapshot, TargetShare};
use crate::cluster::Cluster;
use crate::policy::{Candidate, Claim, Spared};
use crate::preemption::{Rule, WhyNotPreempted};
use crate::queues::Queue;

impl Snapshot {
    pub(super) fn check_owed_by_priority(
        &self,
        cluster: &Cluster,
        claim: &Claim,
    ) -> Result<(), Spared> {
        let (settings, leaf) =
            (&cluster.settings.preemption, cluster.leaf(&cluster.apps[claim.request.app]));
        let is_owed = settings.by_priority.value
            && self.is_within(cluster, TargetShare::Guarantee, leaf, &claim.size)
            && cluster.queues.upward(leaf.key).any(|side| has_priority(cluster, side));
        if !is_owed {
            return Err(None);
        }
        let until = cluster.apps[claim.request].since + settings.priority_delay.value;
        if cluster.now() < until {
            return Err(Some(WhyNotPreempted::Timeout {
                until,
                origin: settings.priority_delay.origin.clone(),
            }));
        }
        Ok(())
    }
}

/// Whether a queue's parent goes by its children's priorities.
pub(in crate::policy::capacity) fn has_priority(cluster: &Cluster, queue: &Queue) -> bool {
    cluster
        .queues
        .parent(queue)
        .is_some_and(|parent| parent.settings.child_order == ChildOrder::PriorityUtilization)
}

/// The priorities are compared where the two paths part. No AM is taken.
pub(super) fn may_take(cluster: &Cluster, claim: &Claim, victim: &Candidate) -> Result<(), Spared> {
    let parting = cluster.queues.parting(cluster.apps[claim.request.app].leaf, victim.app.leaf);
    let outranks = parting.is_some_and(|(own, other)| {
        has_priority(cluster, own) && own.settings.priority > other.settings.priority
    });
    if !outranks || victim.container.is_master {
        return Err(None);
    }
    Rule::exemption_of(cluster.leaf(victim.app)).map_or(Ok(()), |exemption| Err(Some(exemption)))
}

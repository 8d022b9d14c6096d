//! The laws of Fair's preemption, checked from containers and plans alone.

use super::FAIR_SHARE;
use super::shares::weigh_queue;
use crate::audit::recount_under;
use crate::cluster::Cluster;
use crate::policy::fair::CLUSTER;
use crate::preemption::Plan;

pub(super) fn assert_kept(cluster: &Cluster, plan: &Plan) {
    let share = |queue| weigh_queue(cluster, queue, cluster.guarantee(queue, CLUSTER));
    for (place, &victim) in plan.victims.iter().enumerate() {
        let leaf = cluster.leaf(&cluster.apps[cluster.containers[victim].app]);
        let parting = cluster.queues.parting(cluster.apps[plan.request.app].leaf, leaf.key);
        let Some((requester, giver)) = parting else {
            assert_eq!(plan.cause, FAIR_SHARE);
            continue;
        };
        let grown = &recount_under(cluster, requester, CLUSTER, &[]) + &plan.size;
        assert!(weigh_queue(cluster, requester, &grown) <= share(requester), "it passes its share");
        for queue in [leaf, giver] {
            let left = recount_under(cluster, queue, CLUSTER, &plan.victims[..=place]);
            assert!(
                weigh_queue(cluster, queue, &left) >= share(queue),
                "{} is pushed under",
                queue.path()
            );
        }
    }
}

//! The laws of Capacity's preemption, checked from containers and plans alone.

use super::{Cause, Snapshot, TargetShare, cause_of};
use crate::audit::recount_under;
use crate::cluster::Cluster;
use crate::preemption::Plan;

pub(super) fn assert_kept(snapshot: &Snapshot, cluster: &Cluster, plan: &Plan) {
    let marked = Vec::from_iter(cluster.plans.iter().flat_map(|plan| &plan.victims).copied());
    if !marked.is_empty() && !plan.victims.is_empty() {
        let all = cluster.containers.sum(&[&marked[..], &plan.victims].concat(), |_| true);
        let share = cluster.measure.share(&all, cluster.nodes.size());
        assert!(share as f32 <= cluster.settings.preemption.budget.value, "over the budget");
    }
    let (id, fits) = (snapshot.partition, |a: &_, b: &_| cluster.measure.fits(a, b));
    for (place, &victim) in plan.victims.iter().enumerate() {
        let victim = &cluster.containers[victim];
        let leaf = cluster.leaf(&cluster.apps[victim.app]);
        let parting = cluster.queues.parting(cluster.apps[plan.request.app].leaf, leaf.key);
        let Some((requester, giver)) = parting else {
            assert!(cause_of(plan.cause) == Cause::InLeaf && !victim.is_master);
            continue;
        };
        let grown = &recount_under(cluster, requester, id, &[]) + &plan.size;
        let target = match cause_of(plan.cause) {
            Cause::Share(target) => target,
            Cause::Priority => {
                assert!(requester.settings.priority > giver.settings.priority && !victim.is_master);
                assert!(fits(&grown, cluster.guarantee(requester, id)), "it passes its guarantee");
                continue;
            }
            Cause::InLeaf => panic!("a claim within a leaf takes nothing outside it"),
        };
        assert!(fits(&grown, snapshot.share(cluster, target, requester)), "it passes its share");
        let is_bound = requester.is_leaf && target != TargetShare::Balanced;
        assert!(!is_bound || fits(&grown, cluster.guarantee(requester, id)));
        for queue in [leaf, giver] {
            let usage = recount_under(cluster, queue, id, &plan.victims[..place]);
            assert!(!fits(&usage, cluster.guarantee(queue, id)), "{} is not over", queue.path());
        }
    }
}

//! Checks that each new plan keeps the laws, and that a sweep misses no legal plan.

use heddle_model::Resources;

use super::oracle::nearness;
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::demand::App;
use crate::nodes::{Node, NodeKey, PartitionId};
use crate::placement::NodeChoice;
use crate::placement::admission::{Admission, Outlook};
use crate::policy::{Claim, ShareSnapshot};
use crate::preemption::{Plan, Victims};
use crate::queues::Queue;

/// From containers and plans alone: what `counts` will have with all plans carried out and
/// `victims` gone.
fn recount(
    cluster: &Cluster,
    victims: &[ContainerKey],
    counts: impl Fn(&App, NodeKey) -> bool,
) -> Resources {
    let all = cluster.apps.iter().flat_map(|app| cluster.containers.of_app(app.key));
    let staying = all.filter(|key| !victims.contains(key)).map(|key| &cluster.containers[key]);
    let containers = staying.filter(|c| c.marked_by.is_none()).map(|c| (c.app, c.node, &c.size));
    let claims = cluster.plans.iter().map(|plan| (plan.request.app, plan.node, &plan.size));
    let counted =
        containers.chain(claims).filter(|&(app, node, _)| counts(&cluster.apps[app], node));
    counted.map(|(_, _, size)| size).sum()
}

pub(crate) fn recount_under(
    cluster: &Cluster,
    top: &Queue,
    id: PartitionId,
    victims: &[ContainerKey],
) -> Resources {
    let below = format!("{}.", top.path());
    recount(cluster, victims, |app, node| {
        cluster.nodes[node].partition == id
            && format!("{}.", cluster.leaf(app).path()).starts_with(&below)
    })
}

fn has_room(cluster: &Cluster, claim: &Claim, node: &Node, victims: &[ContainerKey]) -> bool {
    let fits = |used: Resources, limit| cluster.measure.fits(&(&used + &claim.size), limit);
    fits(recount(cluster, victims, |_, on| on == node.key), &node.size)
        && cluster.queues.upward(cluster.apps[claim.request.app].leaf).all(|queue| {
            fits(
                recount_under(cluster, queue, claim.partition, victims),
                cluster.cap(queue, claim.partition),
            )
        })
}

/// Whether a kill may be needed only to raise the share for AMs, which can depend on what is free.
fn awaits_am_share(cluster: &Cluster, claim: &Claim) -> bool {
    cluster.policy.counts_masters_once_placed() && cluster.apps[claim.request.app].master.is_awaited
}

/// `plan` has not been laid yet.
pub(crate) fn assert_lawful(cluster: &Cluster, shares: &dyn ShareSnapshot, plan: &Plan) {
    if !cluster.checks.decisions {
        return;
    }
    let (claim, node, victims) = (&plan.claim(), &cluster.nodes[plan.node], &plan.victims);
    assert!(has_room(cluster, claim, node, victims), "the container would not fit");
    let wait = cluster.policy.preemption().map(|rules| rules.wait_before_kill(cluster, plan.cause));
    assert!(wait.is_some_and(|wait| plan.kill_at >= cluster.now() + wait), "the wait is cut short");
    for (place, &victim) in victims.iter().enumerate() {
        let (others, victim) =
            ([&victims[..place], &victims[place + 1..]].concat(), &cluster.containers[victim]);
        assert!(
            awaits_am_share(cluster, claim) || !has_room(cluster, claim, node, &others),
            "a victim is not needed"
        );
        let leaf = cluster.leaf(&cluster.apps[victim.app]);
        assert!(leaf.settings.preemption.preemptable.value && victim.marked_by.is_none());
    }
    shares.assert_laws(cluster, plan);
}

/// Tries every request on every node, with every one or two victims.
pub(crate) fn assert_no_plan_missed(
    cluster: &Cluster,
    shares: &dyn ShareSnapshot,
    id: PartitionId,
) {
    // While anything is marked, a limit on the pace may be what stops the next plan.
    let may_be_paced = !shares.is_within_budget(cluster, &cluster.nodes.size().times(2));
    if !cluster.checks.sweeps || may_be_paced || shares.pause(cluster).is_some() {
        return;
    }
    let here = cluster.nodes.iter().filter(|node| node.partition == id);
    let containers = here.clone().flat_map(|node| cluster.containers.on_node(node.key));
    let all = Vec::from_iter(containers.filter(|&key| cluster.containers[key].marked_by.is_none()));
    for app in cluster.apps.iter().filter(|app| app.is_active()) {
        for (at, request) in
            app.waiting().filter(|(_, r)| r.partition == id && r.count as usize > r.plans.len())
        {
            let admitted = Admission::new(cluster, id, Outlook::PLANNED).admit(app, &request.size);
            if admitted.is_err_and(|why| why.is_by_own_limit())
                || NodeChoice::new(cluster, app, request).is_waiting()
            {
                continue;
            }
            let claim =
                |cause| Claim { request: at, partition: id, size: request.size.clone(), cause };
            let claims = shares.causes(cluster, app).into_iter().map(claim);
            for claim in claims.filter(|claim| shares.check_owed(cluster, claim).is_ok()) {
                let nodes = here.clone().filter(|node| {
                    node.is_usable() && nearness(cluster, app, request, node).is_some()
                });
                nodes.for_each(|node| {
                    assert_no_plan(Victims { cluster, shares, claim: &claim }, node, &all)
                });
            }
        }
    }
}

fn assert_no_plan(victims: Victims<'_>, node: &Node, all: &[ContainerKey]) {
    let Victims { cluster, claim, .. } = victims;
    if has_room(cluster, claim, node, &[]) {
        return;
    }
    let legal =
        Vec::from_iter(all.iter().copied().filter(|&victim| victims.judge(victim, &[]).is_ok()));
    for &first in &legal {
        // A second kill that only raises the share for AMs is not allowed.
        for &second in
            legal.iter().filter(|&&second| second == first || !awaits_am_share(cluster, claim))
        {
            let chosen = &[first, second][..if second == first { 1 } else { 2 }];
            let (app, cause) = (victims.app().id, claim.cause);
            assert!(
                victims.still_needed(node, chosen).is_none(),
                "{app} could have {} for {cause:?}",
                node.id
            );
        }
    }
}

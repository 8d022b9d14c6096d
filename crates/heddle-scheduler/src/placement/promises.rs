//! Serving reservations and preemption plans. They go before the tree: they have had their turn and
//! are already charged, so serving one takes nothing from anyone.

use super::admission::Admission;
use super::{Choice, Decision, NoNode, NodeChoice, Promise};
use crate::cluster::Cluster;
use crate::nodes::{Node, PartitionPair};
use crate::preemption::PlanKey;

/// The decision for a node's reservation, if the node has the room at last.
pub(crate) fn filled_reservation(cluster: &Cluster, node: &Node) -> Option<Decision> {
    let request = node.filled_reservation(&cluster.measure)?.request;
    let keeps = Some(Promise::Reservation(node.key));
    Some(Decision { request, choice: Choice::Run(node.key), keeps })
}

/// The same for the oldest of a node's plans that can start.
pub(crate) fn filled_plan(cluster: &Cluster, node: &Node) -> Option<Decision> {
    let can_start = |&key: &PlanKey| {
        let plan = &cluster.plans[key];
        let room = &node.open_room() + &plan.relies_on(&cluster.containers);
        cluster.measure.fits(&plan.size, &room)
            && (plan.had_victims || node.has_assignments_left())
            && plan.may_start_under_caps(cluster)
    };
    let key = node.plans.iter().copied().find(can_start)?;
    let (request, keeps) = (cluster.plans[key].request, Some(Promise::Plan(key)));
    Some(Decision { request, choice: Choice::Run(node.key), keeps })
}

/// A cap may have been lowered since a node was reserved, or a plan may have got the room under it.
pub(crate) fn is_under_caps(cluster: &Cluster, reserved: &Node) -> bool {
    let reservation = reserved.reservation.as_ref().expect("the node is reserved");
    let (at, partition) = (reservation.request, reserved.partition);
    cluster.apps[at].partition != partition
        || cluster.queues.upward(cluster.apps[at.app].leaf).all(|queue| {
            let after = &cluster.tally(queue, partition).unreserved() + &reservation.size;
            cluster.measure.fits(&after, cluster.cap(queue, partition))
        })
}

/// Serves a promise on any open node, if its request is in this pair and fits one. A plan must be
/// one that may move.
pub(crate) fn moved(
    cluster: &Cluster,
    promise: Promise,
    pair: PartitionPair,
) -> Result<Option<Decision>, NoNode> {
    let at = match promise {
        Promise::Plan(plan) => cluster.plans[plan].request,
        Promise::Reservation(node) => {
            cluster.nodes[node].reservation.as_ref().expect("the node is reserved").request
        }
    };
    let (app, request) = (&cluster.apps[at.app], &cluster.apps[at]);
    let may_move = request.partition == pair.asks()
        && match promise {
            Promise::Reservation(node) => {
                let admission = Admission { pair, ..Admission::now(cluster, pair.runs_in) };
                is_under_caps(cluster, &cluster.nodes[node])
                    && (cluster.settings.reservations_continue_looking
                        || admission.admit(app, &request.size).is_ok())
            }
            Promise::Plan(_) => true,
        };
    if !may_move {
        return Ok(None);
    }
    let choice = NodeChoice { cluster, app, request, pair }.choose(false)?;
    Ok(Some(Decision { request: at, choice, keeps: Some(promise) }))
}

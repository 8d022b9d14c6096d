//! The Fair Scheduler's queues.

use std::sync::Arc;

use heddle_model::settings::FairPolicy;
use heddle_model::{QueueReport, Resources};

use super::amounts::resources;
use super::queue_tree::{QueueTree, Route};
use crate::response_body::{ResponseBody, object};

pub fn policy_name(policy: FairPolicy) -> &'static str {
    match policy {
        FairPolicy::Fair => "fair",
        FairPolicy::Drf => "DRF",
        FairPolicy::Fifo => "FIFO",
    }
}

pub fn describe(tree: &Arc<QueueTree>) -> ResponseBody {
    ResponseBody::of_type("fairScheduler").and(object! { "rootQueue": describe_queue(tree, &[]) })
}

/// What a queue has and wants, within its maximum.
fn demand(tree: &QueueTree, queue: &QueueReport) -> Resources {
    let main = &queue.partitions[0];
    let wanted = if queue.is_leaf {
        &main.usage.allocated + &main.pending
    } else {
        queue.children.iter().fold(Resources::default(), |sum, child| &sum + &demand(tree, child))
    };
    wanted.min_each(&tree.details[&queue.path].maximum)
}

fn describe_queue(tree: &Arc<QueueTree>, route: &Route) -> ResponseBody {
    let queue = tree.at(route);
    let (detail, main) = (&tree.details[&queue.path], &queue.partitions[0]);
    let children = tree.children(route, (0..queue.children.len()).collect(), describe_queue);
    let show = |amounts: &Resources| resources(amounts, &tree.types);
    let kind = if queue.is_leaf {
        ResponseBody::of_type("fairSchedulerLeafQueueInfo")
    } else {
        object! {}
    };
    kind.and(object! {
        "maxApps": queue.max_parallel_apps.unwrap_or(i32::MAX.unsigned_abs()),
        "minResources": queue.fair.as_ref().map(|fair| show(&fair.minimum)),
        "maxResources": show(&main.cap),
        "usedResources": show(&main.usage.allocated),
        "amUsedResources": show(&detail.masters[0].used),
        "amMaxResources": show(&detail.masters[0].limit),
        "demandResources": show(&demand(tree, queue)),
        "steadyFairResources": queue.fair.as_ref().map(|fair| show(&fair.steady_share)),
        "fairResources": show(&main.guarantee),
        "clusterResources": show(&tree.cluster),
        "reservedResources": show(&main.usage.reserved),
        "maxContainerAllocation": show(&queue.largest_container),
        "pendingContainers": main.pending_containers,
        "allocatedContainers": main.usage.containers,
        "reservedContainers": main.usage.reservations,
        "queueName": &queue.path,
        "schedulingPolicy": queue.fair.as_ref().map(|fair| policy_name(fair.policy)),
        "preemptable": queue.preemptable,
        "childQueues": (!queue.children.is_empty()).then(|| object! { "queue": children }),
        "numPendingApps": queue.is_leaf.then_some(queue.waiting_apps),
        "numActiveApps": queue.is_leaf.then_some(queue.running_apps),
    })
}

//! The Fair Scheduler's queues.

use std::collections::BTreeMap;

use heddle_model::settings::FairPolicy;
use heddle_model::{QueueDetail, QueuePath, QueueReport, ResourceTypes, Resources};

use super::amounts::resources;
use crate::doc::{Doc, list, object};

pub fn policy_name(policy: FairPolicy) -> &'static str {
    match policy {
        FairPolicy::Fair => "fair",
        FairPolicy::Drf => "DRF",
        FairPolicy::Fifo => "FIFO",
    }
}

struct Tree<'a> {
    details: &'a BTreeMap<QueuePath, QueueDetail>,
    cluster: &'a Resources,
    types: &'a ResourceTypes,
}

pub fn describe(
    root: &QueueReport,
    details: &BTreeMap<QueuePath, QueueDetail>,
    cluster: &Resources,
    types: &ResourceTypes,
) -> Doc {
    let (root, _) = Tree { details, cluster, types }.queue(root);
    Doc::of_type("fairScheduler").and(object! { "rootQueue": root })
}

impl Tree<'_> {
    /// With its demand, which is what it has and wants within its maximum.
    fn queue(&self, queue: &QueueReport) -> (Doc, Resources) {
        let (detail, main) = (&self.details[&queue.path], &queue.partitions[0]);
        let (children, demands): (Vec<Doc>, Vec<Resources>) =
            queue.children.iter().map(|child| self.queue(child)).unzip();
        let wanted = if queue.is_leaf {
            &main.usage.allocated + &main.pending
        } else {
            demands.iter().sum()
        };
        let demand = wanted.min_each(&detail.maximum);
        let show = |amounts: &Resources| resources(amounts, self.types);
        let kind = if queue.is_leaf {
            Doc::of_type("fairSchedulerLeafQueueInfo")
        } else {
            object! {}
        };
        let doc = kind.and(object! {
            "maxApps": queue.max_parallel_apps.unwrap_or(i32::MAX.unsigned_abs()),
            "minResources": queue.fair.as_ref().map(|fair| show(&fair.minimum)),
            "maxResources": show(&main.cap),
            "usedResources": show(&main.usage.allocated),
            "amUsedResources": show(&detail.masters[0].used),
            "amMaxResources": show(&detail.masters[0].limit),
            "demandResources": show(&demand),
            "steadyFairResources": queue.fair.as_ref().map(|fair| show(&fair.steady_share)),
            "fairResources": show(&main.guarantee),
            "clusterResources": show(self.cluster),
            "reservedResources": show(&main.usage.held),
            "maxContainerAllocation": show(&queue.largest_container),
            "pendingContainers": main.pending_containers,
            "allocatedContainers": main.usage.containers,
            "reservedContainers": main.usage.holds,
            "queueName": &queue.path,
            "schedulingPolicy": queue.fair.as_ref().map(|fair| policy_name(fair.policy)),
            "preemptable": queue.preemptable,
            "childQueues": (!children.is_empty()).then(|| object! { "queue": list(children) }),
            "numPendingApps": queue.is_leaf.then_some(queue.waiting_apps),
            "numActiveApps": queue.is_leaf.then_some(queue.running_apps),
        });
        (doc, demand)
    }
}

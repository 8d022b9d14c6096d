//! The cluster as a whole: its identity, its totals and its queues.

use std::sync::Arc;

use axum::extract::State;
use heddle_manager::WholeTree;
use heddle_manager::input::{GetBounds, GetQueueTree, GetTerm, GetTotals};
use heddle_model::{Resources, Usage};
use heddle_server::HADOOP_VERSION;

use super::amounts::resources;
use super::queue_tree::QueueTree;
use super::{capacity, fair};
use crate::Site;
use crate::answer::{Answer, Answered};
use crate::metrics::available;
use crate::request_context::RequestContext;
use crate::response_body::object;

pub async fn info(context: RequestContext) -> Answered {
    let (term, started) = context.ask(GetTerm {}).await?;
    // A leader that has lost ZooKeeper answers no read.
    Ok(describe_manager(
        term.cluster_timestamp,
        started,
        "ACTIVE",
        context.server.has_standby.then_some(true),
    ))
}

/// `is_connected` is to ZooKeeper, if there is a standby.
pub fn describe_manager(
    id: u64,
    started: heddle_model::Timestamp,
    role: &str,
    is_connected: Option<bool>,
) -> Answer {
    let build = format!("{HADOOP_VERSION} from Heddle {}", env!("CARGO_PKG_VERSION"));
    Answer::wrapped(
        "clusterInfo",
        object! {
            "id": id,
            "startedOn": started,
            "state": "STARTED",
            "haState": role,
            "rmStateStoreName": if is_connected.is_some() { "zookeeper" } else { "embedded" },
            "resourceManagerVersion": HADOOP_VERSION,
            "resourceManagerBuildVersion": &build,
            "resourceManagerVersionBuiltOn": "",
            "hadoopVersion": HADOOP_VERSION,
            "hadoopBuildVersion": &build,
            "hadoopVersionBuiltOn": "",
            "haZooKeeperConnectionState": match is_connected {
                Some(true) => "CONNECTED",
                Some(false) => "CONNECTING",
                None => "There is no standby.",
            },
        },
    )
}

pub async fn user(context: RequestContext) -> Answer {
    Answer::bare(
        "clusterUserInfo",
        object! { "rmLoginUser": &context.server.user, "requestedUser": &context.caller.user },
    )
}

/// As in Hadoop, all but the figures "across partitions" are of the default partition.
pub async fn metrics(State(site): State<Arc<Site>>, context: RequestContext) -> Answered {
    let (cluster, root) = *context.survey(GetTotals {}).await?;
    let (apps, nodes, types) = (root.counts.apps, cluster.nodes, context.types());
    let main = root.partitions.first().cloned().unwrap_or_default();
    let (Usage { containers, allocated, reservations, reserved }, is_fair) =
        (&main.usage, root.fair.is_some());
    let free = available(&main, is_fair);
    let total = if is_fair { &free + allocated } else { &(&free + allocated) + reserved };
    let (used_memory, used_vcores) =
        (cluster.utilization.physical_memory, cluster.utilization.cpu as i64);
    let percent = |part: i64, whole: i64| (part * 100).checked_div(whole).unwrap_or(0);
    let everywhere = |part: fn(&Usage) -> Resources| {
        (!is_fair).then(|| {
            resources(
                &root.partitions.iter().fold(Resources::default(), |sum, p| &sum + &part(&p.usage)),
                types,
            )
        })
    };
    let all_containers = root.partitions.iter().map(|partition| partition.usage.containers);
    Ok(Answer::wrapped(
        "clusterMetrics",
        object! {
            "appsSubmitted": apps.submitted,
            "appsCompleted": apps.finished,
            "appsPending": apps.pending,
            "appsRunning": apps.running,
            "appsFailed": apps.failed,
            "appsKilled": apps.killed,
            "reservedMB": reserved.memory,
            "availableMB": free.memory,
            "allocatedMB": allocated.memory,
            "pendingMB": main.pending.memory,
            "reservedVirtualCores": reserved.vcores,
            "availableVirtualCores": free.vcores,
            "allocatedVirtualCores": allocated.vcores,
            "pendingVirtualCores": main.pending.vcores,
            "containersAllocated": *containers,
            "containersReserved": *reservations,
            "containersPending": main.pending_containers,
            "totalMB": total.memory,
            "utilizedMB": used_memory,
            "totalVirtualCores": total.vcores,
            "utilizedVirtualCores": used_vcores,
            "utilizedMBPercent": percent(used_memory, cluster.size.memory),
            "utilizedVirtualCoresPercent": percent(used_vcores, cluster.size.vcores),
            "rmSchedulerBusyPercent": -1,
            "containerAssignedPerSecond": site.averages.assignment_rate(&root),
            "totalNodes": nodes.running + nodes.unhealthy + nodes.decommissioning + nodes.decommissioned + nodes.lost + nodes.shutdown,
            "lostNodes": nodes.lost,
            "unhealthyNodes": nodes.unhealthy,
            "decommissioningNodes": nodes.decommissioning,
            "decommissionedNodes": nodes.decommissioned,
            "rebootedNodes": 0,
            "activeNodes": nodes.running,
            "shutdownNodes": nodes.shutdown,
            "totalUsedResourcesAcrossPartition": everywhere(|usage| &usage.allocated + &usage.reserved),
            "totalClusterResourcesAcrossPartition": (!is_fair).then(|| resources(&cluster.size, types)),
            "totalReservedResourcesAcrossPartition": everywhere(|usage| usage.reserved.clone()),
            "totalAllocatedContainersAcrossPartition": if is_fair { 0 } else { all_containers.sum::<u64>() },
            "crossPartitionMetricsAvailable": !is_fair,
            "rmEventQueueSize": 0,
            "schedulerEventQueueSize": context.server.core.backlog(),
        },
    ))
}

pub async fn scheduler(context: RequestContext) -> Answered {
    let turn = context.turn().await?;
    let WholeTree { root, details, cluster_size: cluster, .. } =
        *context.survey(GetQueueTree { with_users: false }).await??;
    let describe = if root.fair.is_some() { fair::describe } else { capacity::describe };
    let tree = Arc::new(QueueTree { root, details, cluster, types: context.types().clone() });
    Ok(Answer::wrapped("scheduler", object! { "schedulerInfo": describe(&tree) }).in_turn(turn))
}

pub async fn scheduler_overview(context: RequestContext) -> Answered {
    let (smallest, largest, max_priority) = context.survey(GetBounds {}).await?;
    let types = context.types();
    let mut names = Vec::from_iter(types.all().iter().map(|kind| match &*kind.unit {
        "" => kind.name.clone(),
        unit => format!("{} (unit={unit})", kind.name),
    }));
    names.sort_by_key(|name| name.to_lowercase());
    let body = object! {
        "schedulerType": if context.server.is_fair { "Fair Scheduler" } else { "Capacity Scheduler" },
        "schedulingResourceType": names.join(","),
        "minimumAllocation": resources(&smallest, types),
        "maximumAllocation": resources(&largest, types),
        "applicationPriority": max_priority,
        "schedulerBusy": -1,
        "rmDispatcherEventQueueSize": 0,
        "schedulerDispatcherEventQueueSize": context.server.core.backlog(),
    };
    Ok(Answer::bare("scheduler", body.loosened()))
}

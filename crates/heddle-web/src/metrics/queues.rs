//! The beans of queues: Hadoop's, and Heddle's count of waiting applications by reason.

use std::collections::BTreeMap;

use heddle_model::{
    QueueCounts, QueueDetail, QueuePartitionReport, QueuePath, QueueReport, Resources, Usage,
};

use super::bean::Bean;
use super::metric::attributes;
use super::queue_series::{COUNTS, LOAD, MASTERS, SHARES, WAITING, waiting};
use crate::response_body::{ResponseBody, object};
use crate::rest::policy_name;

/// The names that the beans of queues and of their users have.
pub const BEAN_NAMES: [&str; 3] = ["QueueMetrics", "PartitionQueueMetrics", "WaitingApps"];

/// What is left of a guarantee. The Fair Scheduler does not count reserved room as gone.
pub fn available(partition: &QueuePartitionReport, is_fair: bool) -> Resources {
    let Usage { allocated, reserved, .. } = &partition.usage;
    let taken = if is_fair { allocated.clone() } else { allocated + reserved };
    (&partition.guarantee - &taken).at_least_zero()
}

pub fn path_keys(path: &QueuePath) -> Vec<(String, String)> {
    let levels = path.as_str().split('.').enumerate();
    levels.map(|(level, name)| (format!("q{level}"), name.to_owned())).collect()
}

fn usage(queue: &QueueReport, partition: &QueuePartitionReport) -> ResponseBody {
    // The Fair Scheduler has this figure only for the root.
    let is_fair = queue.fair.is_some();
    let has_figure = !is_fair || queue.path.parent().is_none();
    let free = if has_figure { available(partition, is_fair) } else { Resources::default() };
    attributes(LOAD, &partition.load())
        .and(object! { "AvailableMB": free.memory, "AvailableVCores": free.vcores })
}

/// `ages` has the least age of each bucket of running applications.
pub fn counts(counts: &QueueCounts, ages: &[u32]) -> ResponseBody {
    let (unmanaged, lost) = (counts.unmanaged_apps, &counts.preempted);
    let running = ages.iter().map(|age| {
        let count = counts.running_by_age.get(age).copied().unwrap_or(0);
        (format!("running_{age}").into(), count.into())
    });
    ResponseBody::Object(running.collect()).and(attributes(COUNTS, counts)).and(object! {
        "AggregateContainersAllocated": counts.containers.allocated.iter().sum::<u64>(),
        "AggregateMemoryMBPreempted": lost.resources.memory,
        "AggregateVcoresPreempted": lost.resources.vcores,
        "AggregateVcoreSecondsPreempted": lost.resource_seconds.vcores,
        "UnmanagedAppsSubmitted": unmanaged.submitted,
        "UnmanagedAppsPending": unmanaged.pending,
        "UnmanagedAppsRunning": unmanaged.running,
        "UnmanagedAppsCompleted": unmanaged.finished,
        "UnmanagedAppsFailed": unmanaged.failed,
        "UnmanagedAppsKilled": unmanaged.killed,
    })
}

fn activity(queue: &QueueReport, details: &BTreeMap<QueuePath, QueueDetail>) -> ResponseBody {
    object! {
        "ActiveApplications": queue.flatten().iter().map(|below| details[&below.path].asking_apps).sum::<u32>(),
        "ActiveUsers": queue.active_users,
        "MaxContainerAllocationMB": queue.largest_container.memory,
        "MaxContainerAllocationVCores": queue.largest_container.vcores,
    }
}

fn shares(queue: &QueueReport, detail: &QueueDetail) -> ResponseBody {
    let (main, masters) = (&queue.partitions[0], &detail.masters[0]);
    let Some(fair) = &queue.fair else {
        return attributes(MASTERS, masters).and(attributes(SHARES, main)).and(object! {
            "UsedCapacity": main.used_capacity,
            "AbsoluteUsedCapacity": main.used_capacity * main.absolute_capacity,
            "GuaranteedCapacity": main.capacity,
            "GuaranteedAbsoluteCapacity": main.absolute_capacity,
            "MaxCapacity": main.maximum_capacity,
            "MaxAbsoluteCapacity": main.absolute_maximum_capacity,
        });
    };
    object! {
        "tag.SchedulingPolicy": policy_name(fair.policy),
        "AmResourceUsageMB": masters.used.memory,
        "AmResourceUsageVCores": masters.used.vcores,
        "MaxAMShareMB": masters.limit.memory,
        "MaxAMShareVCores": masters.limit.vcores,
        "FairShareMB": main.guarantee.memory,
        "FairShareVCores": main.guarantee.vcores,
        "SteadyFairShareMB": fair.steady_share.memory,
        "SteadyFairShareVCores": fair.steady_share.vcores,
        "MinShareMB": fair.minimum.memory,
        "MinShareVCores": fair.minimum.vcores,
        "MaxShareMB": detail.maximum.memory,
        "MaxShareVCores": detail.maximum.vcores.min(i32::MAX.into()),
        "MaxApps": queue.max_parallel_apps.unwrap_or(i32::MAX.unsigned_abs()),
    }
}

fn of_queue(
    hostname: &str,
    queue: &QueueReport,
    details: &BTreeMap<QueuePath, QueueDetail>,
    ages: &[u32],
) -> Vec<Bean> {
    let detail = &details[&queue.path];
    let tags =
        object! { "tag.Queue": &queue.path, "tag.Context": "yarn", "tag.Hostname": hostname };
    let own = tags
        .clone()
        .and(usage(queue, &queue.partitions[0]))
        .and(counts(&queue.counts, ages))
        .and(activity(queue, details))
        .and(shares(queue, detail));
    let mut beans = vec![Bean::of_manager("QueueMetrics", path_keys(&queue.path), own)];
    for partition in queue
        .partitions
        .iter()
        .filter(|p| detail.settings.partitions.contains_key(&p.label) || p.usage.containers > 0)
    {
        let keys =
            [vec![("partition".to_owned(), partition.label.to_string())], path_keys(&queue.path)]
                .concat();
        let own = object! { "tag.Partition": &partition.label }
            .and(tags.clone())
            .and(usage(queue, partition));
        beans.push(Bean::of_manager("PartitionQueueMetrics", keys, own));
    }
    beans
}

/// Each bean is made when it is asked for.
pub fn beans(
    hostname: &str,
    root: &QueueReport,
    details: &BTreeMap<QueuePath, QueueDetail>,
    ages: &[u32],
) -> impl Iterator<Item = Bean> {
    let waiting = waiting(details).into_iter().map(|((path, reason), apps)| {
        let keys = [path_keys(&path), vec![("reason".to_owned(), reason.to_owned())]].concat();
        let own = object! { "tag.Queue": &path, "tag.Reason": reason };
        Bean::of_manager("WaitingApps", keys, own.and(attributes(WAITING, &apps)))
    });
    root.flatten()
        .into_iter()
        .flat_map(move |queue| of_queue(hostname, queue, details, ages))
        .chain(waiting)
}

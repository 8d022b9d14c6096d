//! The figures of queues that Prometheus's own route has. The beans of queues and users share them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use heddle_manager::{Reason, WholeTree};
use heddle_model::{
    Label, MasterShare, OldestWaits, PartitionLoad, QueueCounts, QueueDetail, QueuePartitionReport,
    QueuePath, QueueReport,
};

use super::below_guarantee::BelowGuarantee;
use super::exposition::labels;
use super::metric::{MIB, MILLISECOND, Metric, NO_BEAN, metrics};
use super::series::SeriesWriter;

/// Prometheus drops a label that is empty, so the default partition has its name in Hadoop's pages.
const DEFAULT_PARTITION: &str = "<DEFAULT_PARTITION>";

pub const LOAD: &[Metric<PartitionLoad>] = metrics! {
    /// What the queue's containers hold.
    queue_allocated: Amount(["AllocatedMB", "AllocatedVCores"], |own| &own.usage.allocated),
    /// What the queue's applications have asked for, and not yet been given.
    queue_pending: Amount(["PendingMB", "PendingVCores"], |own| &own.pending),
    /// What is reserved on nodes for the queue's large containers.
    queue_reserved: Amount(["ReservedMB", "ReservedVCores"], |own| &own.usage.reserved),
    /// The queue's containers, by state.
    queue_containers: By("state", &[
        ("allocated", "AllocatedContainers", |own| own.usage.containers),
        ("pending", "PendingContainers", |own| own.pending_containers),
        ("reserved", "ReservedContainers", |own| own.usage.reservations),
    ]),
};

/// The attributes are the Capacity Scheduler's.
pub const SHARES: &[Metric<QueuePartitionReport>] = metrics! {
    /// The queue's guarantee. Under the Fair Scheduler, it is the instantaneous fair share.
    queue_guaranteed: Amount(["GuaranteedMB", "GuaranteedVCores"], |own| &own.guarantee),
    /// The most that the queue may hold.
    queue_maximum: Amount(["MaxCapacityMB", "MaxCapacityVCores"], |own| &own.cap),
};

/// The attributes are the Capacity Scheduler's.
pub const MASTERS: &[Metric<MasterShare>] = metrics! {
    /// What the AMs of a leaf queue hold.
    queue_am_used: Amount(["UsedAMResourceMB", "UsedAMResourceVCores"], |own| &own.used),
    /// The most that the AMs of a leaf queue may hold.
    queue_am_limit: Amount(["AMResourceLimitMB", "AMResourceLimitVCores"], |own| &own.limit),
};

pub const COUNTS: &[Metric<QueueCounts>] = metrics! {
    /// The queue's applications that have not ended. A pending one has had no container yet.
    queue_apps: By("state", &[
        ("pending", "AppsPending", |own| own.apps.pending),
        ("running", "AppsRunning", |own| own.apps.running),
    ]),
    /// Applications that were submitted to the queue.
    queue_apps_submitted_total: Number("AppsSubmitted", 1.0, |own| own.apps.submitted as i64),
    /// Applications that have ended in the queue, by final state.
    queue_apps_ended_total: By("state", &[
        ("finished", "AppsCompleted", |own| own.apps.finished),
        ("failed", "AppsFailed", |own| own.apps.failed),
        ("killed", "AppsKilled", |own| own.apps.killed),
    ]),
    /// Containers that the queue has been given, by locality.
    queue_containers_allocated_total: By("locality", &[
        ("node_local", "AggregateNodeLocalContainersAllocated", |own| own.containers.allocated[0]),
        ("rack_local", "AggregateRackLocalContainersAllocated", |own| own.containers.allocated[1]),
        ("off_switch", "AggregateOffSwitchContainersAllocated", |own| own.containers.allocated[2]),
    ]),
    /// Containers of the queue that have ended or been released.
    queue_containers_released_total:
        Number("AggregateContainersReleased", 1.0, |own| own.containers.released as i64),
    /// Containers that the queue has lost to preemption.
    queue_containers_preempted_total: Number("AggregateContainersPreempted", 1.0, |own| {
        (own.preempted.tasks + own.preempted.masters) as i64
    }),
    /// The work that the queue has lost to preemption: each container's memory times its age.
    queue_preempted_memory_byte_seconds_total: Number("AggregateMemoryMBSecondsPreempted", MIB, |own| {
        own.preempted.resource_seconds.memory
    }),
};

pub const WAITING: &[Metric<u32>] = metrics! {
    /// The queue's applications that wait for a container, by reason.
    queue_waiting_apps: Number("AppsWaiting", 1.0, |apps| (*apps).into()),
};

const OLDEST: &[Metric<OldestWaits>] = metrics! {
    /// The longest that an application of the queue has now waited for its AM's container, or for
    /// tasks without a break.
    queue_oldest_wait_seconds: By("for", &[
        ("am", NO_BEAN, |own| own.master.as_secs()),
        ("task", NO_BEAN, |own| own.task.as_secs()),
    ]),
};

const BELOW: &[Metric<Duration>] = metrics! {
    /// The time for which the queue has waited for a container that its guarantee had room for.
    queue_below_guarantee_seconds_total: Number(NO_BEAN, MILLISECOND, |time| time.as_millis() as i64),
};

/// The applications that wait in each queue and below it, by reason. Only the root has every reason.
pub fn waiting(details: &BTreeMap<QueuePath, QueueDetail>) -> BTreeMap<(QueuePath, &str), u32> {
    let mut waiting = BTreeMap::from(Reason::NAMES.map(|name| ((QueuePath::root(), name), 0)));
    for (queue, detail) in details {
        for (&reason, apps) in &detail.waiting {
            for path in std::iter::successors(Some(queue.clone()), QueuePath::parent) {
                *waiting.entry((path, reason)).or_default() += apps;
            }
        }
    }
    waiting
}

fn labels_of(queue: &QueueReport) -> String {
    let leaf = if queue.is_leaf { "true" } else { "false" };
    labels([("queue", queue.path.as_str()), ("leaf", leaf)])
}

fn partition_label(label: &Label) -> String {
    labels([("partition", if label.is_default() { DEFAULT_PARTITION } else { label.as_str() })])
}

/// A queue has no series for a labelled partition with which it has nothing to do.
fn is_shown(own: &QueuePartitionReport) -> bool {
    own.label.is_default()
        || !own.guarantee.is_zero()
        || own.usage.containers > 0
        || own.pending_containers > 0
}

pub fn write_series(
    out: &mut SeriesWriter<impl Write>,
    tree: &WholeTree,
    oldest: &BTreeMap<QueuePath, OldestWaits>,
    below: &BelowGuarantee,
) -> io::Result<()> {
    let (mut counts, mut waits) = (Vec::new(), Vec::new());
    let (mut loads, mut shares, mut masters, mut times): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        Default::default();
    let mut labels_by_path = BTreeMap::new();
    for queue in tree.root.flatten() {
        let (path, own) = (&queue.path, labels_of(queue));
        let partitions = queue.partitions.iter().zip(&tree.details[path].masters);
        for (partition, of_masters) in partitions.filter(|(own, _)| is_shown(own)) {
            let own = format!("{own},{}", partition_label(&partition.label));
            loads.push((own.clone(), partition.load()));
            times.push((own.clone(), below.total(path, &partition.label)));
            masters.extend(queue.is_leaf.then(|| (own.clone(), of_masters)));
            shares.push((own, partition));
        }
        counts.push((own.clone(), &queue.counts));
        waits.push((own.clone(), oldest.get(path).copied().unwrap_or_default()));
        labels_by_path.insert(path, own);
    }
    let waiting = waiting(&tree.details).into_iter().map(|((path, reason), apps)| {
        (format!("{},{}", labels_by_path[&path], labels([("reason", reason)])), apps)
    });
    out.write(LOAD, &loads)?;
    out.write(SHARES, &shares)?;
    out.write(MASTERS, &masters)?;
    out.write(BELOW, &times)?;
    out.write(COUNTS, &counts)?;
    out.write(OLDEST, &waits)?;
    out.write(WAITING, &Vec::from_iter(waiting))
}

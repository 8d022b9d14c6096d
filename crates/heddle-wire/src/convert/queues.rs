//! Queues as `getQueueInfo` describes them, which is less than a [`QueueReport`] holds.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::FairPolicy;
use heddle_model::*;

use super::resources::reported;
use super::states::State;
use super::*;
use crate::proto::*;

const EVERY_LABEL: &str = "*";

/// Describes `queue` and `depth` levels below it. Statistics are those of the default partition.
pub fn queue_info(queue: &QueueReport, depth: usize, types: &ResourceTypes) -> QueueInfoProto {
    let nothing = QueuePartitionReport::default();
    let main = queue.partitions.first().unwrap_or(&nothing);
    let children = if depth == 0 { &[][..] } else { &queue.children };
    let available = (&main.guarantee - &main.usage.allocated).at_least_zero();
    let configuration = |partition: &QueuePartitionReport| QueueConfigurationsMapProto {
        partition_name: partition.label.to_string(),
        queue_configurations: Some(QueueConfigurationsProto {
            capacity: Some(partition.capacity),
            absolute_capacity: Some(partition.absolute_capacity),
            max_capacity: Some(partition.maximum_capacity),
            absolute_max_capacity: Some(partition.absolute_maximum_capacity),
            max_am_percentage: Some(partition.am_fraction),
            effective_min_capacity: Some(partition.guarantee.to_proto(types)),
            effective_max_capacity: Some(partition.cap.to_proto(types)),
        }),
    };
    let use_of = |partition: &QueuePartitionReport| HeddlePartitionUseProto {
        label: Some(partition.label.to_string()),
        containers: Some(partition.usage.containers),
        allocated: Some(partition.usage.allocated.to_proto(types)),
        pending_containers: Some(partition.pending_containers),
    };
    let info = QueueInfoProto {
        queue_name: Some(queue.path.name().to_owned()),
        queue_path: Some(queue.path.to_string()),
        scheduler_type: Some("CapacityScheduler".to_owned()),
        capacity: Some(main.capacity),
        maximum_capacity: Some(main.maximum_capacity),
        current_capacity: Some(main.used_capacity),
        state: queue.state.to_field(),
        child_queues: children.iter().map(|child| queue_info(child, depth - 1, types)).collect(),
        accessible_node_labels: match &queue.accessible_labels {
            Some(labels) => labels.iter().map(Label::to_string).collect(),
            None => vec![EVERY_LABEL.to_owned()],
        },
        default_node_label_expression: queue.default_label.as_ref().map(Label::to_string),
        queue_statistics: Some(QueueStatisticsProto {
            num_apps_running: long(queue.counts.apps.running),
            num_apps_pending: long(queue.counts.apps.pending),
            num_apps_submitted: long(queue.counts.apps.submitted),
            num_apps_completed: long(queue.counts.apps.finished),
            num_apps_killed: long(queue.counts.apps.killed),
            num_apps_failed: long(queue.counts.apps.failed),
            num_active_users: long(queue.active_users),
            available_memory_mb: Some(available.memory),
            available_v_cores: Some(available.vcores),
            allocated_memory_mb: Some(main.usage.allocated.memory),
            allocated_v_cores: Some(main.usage.allocated.vcores),
            allocated_containers: long(main.usage.containers),
            pending_memory_mb: Some(main.pending.memory),
            pending_v_cores: Some(main.pending.vcores),
            pending_containers: long(main.pending_containers),
            reserved_memory_mb: Some(main.usage.reserved.memory),
            reserved_v_cores: Some(main.usage.reserved.vcores),
            reserved_containers: long(main.usage.reservations),
        }),
        queue_configurations_map: queue.partitions.iter().map(configuration).collect(),
        // Hadoop's value for "no weight".
        weight: Some(queue.weight.unwrap_or(-1.0)),
        max_parallel_apps: int(queue.max_parallel_apps.unwrap_or(u32::MAX)),
        preemption_disabled: Some(!queue.preemptable),
        heddle_queue: Some(HeddleQueueProto {
            leaf: Some(queue.is_leaf),
            largest_container: Some(queue.largest_container.to_proto(types)),
            policy: queue.fair.as_ref().map(|fair| fair.policy.as_str().to_owned()),
            labelled: queue.partitions.iter().skip(1).map(use_of).collect(),
        }),
        ..Default::default()
    };
    let Some(fair) = &queue.fair else {
        return QueueInfoProto {
            intra_queue_preemption_disabled: Some(!queue.preempts_within),
            ..info
        };
    };
    QueueInfoProto {
        queue_name: info.queue_path.clone(),
        scheduler_type: Some("FairScheduler".to_owned()),
        capacity: Some(main.absolute_capacity),
        weight: Some(fair.weight),
        min_resource_memory: Some(fair.minimum.memory),
        min_resource_v_core: int(fair.minimum.vcores),
        max_resource_memory: Some(main.cap.memory),
        max_resource_v_core: int(main.cap.vcores),
        reserved_resource_memory: Some(main.usage.reserved.memory),
        reserved_resource_v_core: int(main.usage.reserved.vcores),
        steady_fair_share_memory: Some(fair.steady_share.memory),
        steady_fair_share_v_core: int(fair.steady_share.vcores),
        max_running_app: info.max_parallel_apps,
        ..info
    }
}

/// What a client can learn of a queue. Fields are as in [`QueueReport`].
#[derive(Clone, Debug, PartialEq)]
pub struct QueueInfo {
    pub path: QueuePath,
    pub state: QueueState,
    pub accessible_labels: Option<BTreeSet<Label>>,
    pub default_label: Option<Label>,
    /// Only Heddle tells these two.
    pub is_leaf: Option<bool>,
    pub largest_container: Option<Resources>,
    pub preemptable: bool,
    /// The figures that Heddle adds under the Fair Scheduler.
    pub fair: Option<FairReport>,
    pub running_apps: u32,
    pub waiting_apps: u32,
    /// This and the fields up to `pending` are of the default partition, in memory and vcores only.
    pub capacity: f32,
    pub maximum_capacity: f32,
    pub used_capacity: f32,
    pub usage: Usage,
    pub pending_containers: u64,
    pub pending: Resources,
    /// The queue's shares in order of label, so the default partition comes first.
    pub partitions: Vec<PartitionShare>,
    /// What it uses of the other partitions, which only Heddle tells.
    pub labelled: BTreeMap<Label, PartitionUse>,
    pub children: Vec<QueueInfo>,
}

/// A queue's configured part of one partition. Fields are as in [`QueuePartitionReport`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartitionShare {
    pub label: Label,
    pub capacity: f32,
    pub absolute_capacity: f32,
    pub maximum_capacity: f32,
    pub absolute_maximum_capacity: f32,
    pub am_fraction: f32,
    pub guarantee: Resources,
    pub cap: Resources,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartitionUse {
    pub containers: u64,
    pub allocated: Resources,
    pub pending_containers: u64,
}

impl QueueInfo {
    pub fn from_proto(proto: QueueInfoProto, types: &ResourceTypes) -> Result<QueueInfo, Refusal> {
        let stats = proto.queue_statistics.unwrap_or_default();
        let labels = &proto.accessible_node_labels;
        let restricted = labels.iter().all(|label| label != EVERY_LABEL);
        let path = proto.queue_path.as_deref().or(proto.queue_name.as_deref());
        let own = proto.heddle_queue.clone().unwrap_or_default();
        let policies = [FairPolicy::Fair, FairPolicy::Drf, FairPolicy::Fifo];
        let policy = policies.into_iter().find(|policy| policy.as_str() == own.policy());
        let mut queue = QueueInfo {
            is_leaf: own.leaf,
            largest_container: own.largest_container.map(|size| reported(Some(size), types)),
            preemptable: !proto.preemption_disabled(),
            fair: policy.map(|policy| FairReport {
                weight: proto.weight(),
                policy,
                minimum: Resources::new(
                    proto.min_resource_memory(),
                    proto.min_resource_v_core().into(),
                ),
                steady_share: Resources::new(
                    proto.steady_fair_share_memory(),
                    proto.steady_fair_share_v_core().into(),
                ),
            }),
            path: present(path, "a queue's name")?.into(),
            state: State::from_field(proto.state, "a queue's state")?,
            accessible_labels: restricted
                .then(|| labels.iter().map(|label| label.as_str().into()).collect()),
            default_label: proto.default_node_label_expression.as_deref().map(Label::from),
            running_apps: count(stats.num_apps_running()),
            waiting_apps: count(stats.num_apps_pending()),
            capacity: proto.capacity(),
            maximum_capacity: proto.maximum_capacity(),
            used_capacity: proto.current_capacity(),
            usage: Usage {
                containers: count(stats.allocated_containers()),
                allocated: Resources::new(stats.allocated_memory_mb(), stats.allocated_v_cores()),
                reservations: count(stats.reserved_containers()),
                reserved: Resources::new(stats.reserved_memory_mb(), stats.reserved_v_cores()),
            },
            pending_containers: count(stats.pending_containers()),
            pending: Resources::new(stats.pending_memory_mb(), stats.pending_v_cores()),
            partitions: (proto.queue_configurations_map.into_iter())
                .map(|entry| partition_share(entry, types))
                .collect(),
            labelled: own.labelled.into_iter().map(|entry| partition_use(entry, types)).collect(),
            children: (proto.child_queues.into_iter())
                .map(|child| QueueInfo::from_proto(child, types))
                .collect::<Result<_, _>>()?,
        };
        queue.partitions.sort_by(|a, b| a.label.cmp(&b.label));
        Ok(queue)
    }

    /// This queue and all below it, parents before their children.
    pub fn flatten(&self) -> Vec<&QueueInfo> {
        std::iter::once(self).chain(self.children.iter().flat_map(QueueInfo::flatten)).collect()
    }
}

fn partition_share(entry: QueueConfigurationsMapProto, types: &ResourceTypes) -> PartitionShare {
    let share = entry.queue_configurations.unwrap_or_default();
    PartitionShare {
        label: entry.partition_name.into(),
        capacity: share.capacity(),
        absolute_capacity: share.absolute_capacity(),
        maximum_capacity: share.max_capacity(),
        absolute_maximum_capacity: share.absolute_max_capacity(),
        am_fraction: share.max_am_percentage(),
        guarantee: reported(share.effective_min_capacity, types),
        cap: reported(share.effective_max_capacity, types),
    }
}

fn partition_use(entry: HeddlePartitionUseProto, types: &ResourceTypes) -> (Label, PartitionUse) {
    let (label, containers, pending_containers) =
        (entry.label().into(), entry.containers(), entry.pending_containers());
    (
        label,
        PartitionUse {
            containers,
            allocated: reported(entry.allocated, types),
            pending_containers,
        },
    )
}

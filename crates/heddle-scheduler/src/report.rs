//! Reports. Sums that no decision needs are made here, when asked for.

use heddle_model::settings::{Part, Share};
use heddle_model::{
    AppId, FairReport, Label, NodeId, QueueCounts, QueuePartitionReport, QueueReport, QueueState,
    Rack, Resources, Usage,
};

use crate::Scheduler;
use crate::state::{App, AppKey, NodeKey, PartitionId, Queue, QueueKey, Stage};

/// What the scheduler knows of a node.
pub struct NodeView<'a> {
    pub id: &'a NodeId,
    pub rack: &'a Rack,
    pub label: &'a Label,
    pub size: &'a Resources,
    pub allocated: &'a Resources,
    pub containers: u32,
}

fn add_usage(sum: &mut Usage, part: &Usage) {
    sum.containers += part.containers;
    sum.allocated += &part.allocated;
    sum.holds += part.holds;
    sum.held += &part.held;
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Scheduler {
    pub fn node(&self, key: NodeKey) -> NodeView<'_> {
        let node = &self.nodes[key];
        NodeView {
            id: &node.id,
            rack: &node.rack,
            label: &self.partitions[node.partition].label,
            size: &node.size,
            allocated: &node.allocated,
            containers: self.containers.count_on(key) as u32,
        }
    }

    /// Over all partitions.
    pub fn usage(&self, key: AppKey) -> Usage {
        let mut sum = Usage::default();
        self.apps[key].accounts.iter().for_each(|(_, account)| add_usage(&mut sum, &account.usage));
        sum
    }

    /// The applications in the queue that `name` names and below it.
    pub fn apps_in(&self, name: &str) -> Result<Vec<AppId>, String> {
        let queues = self.queues.subtree(self.find_queue(name)?);
        Ok(queues.into_iter().flat_map(|key| self.queues[key].apps.keys().copied()).collect())
    }

    /// The queue with this full path or last component, and all below it. Its counts are the
    /// caller's to fill in.
    pub fn queue_report(&self, name: &str) -> Result<QueueReport, String> {
        let key = self.find_queue(name)?;
        let mut steady_share = self.partitions[PartitionId::DEFAULT].size.clone();
        let path: Vec<QueueKey> = self.queues.keys_upward(key).collect();
        for step in path.windows(2).rev() {
            let parent = &self.queues[step[1]];
            let mut shares = parent.children.iter().zip(self.steady_shares(parent, &steady_share));
            steady_share = shares
                .find(|(child, _)| **child == step[0])
                .map(|(_, share)| share)
                .unwrap_or_default();
        }
        Ok(self.report_of(key, steady_share))
    }

    /// The default partition comes first.
    pub fn partition_reports(&self) -> Vec<heddle_model::PartitionReport> {
        let leaves = self.queues.all().into_iter().map(|key| &self.queues[key]);
        let apps: Vec<&App> =
            leaves.flat_map(|leaf| leaf.apps.values()).map(|&app| &self.apps[app]).collect();
        let report = |id| {
            let QueuePartitionReport { label, usage, pending_containers, pending, .. } =
                self.partition_report(&self.queues[self.queues.root], id, &apps);
            let size = self.partitions[id].size.clone();
            heddle_model::PartitionReport { label, size, usage, pending_containers, pending }
        };
        self.partition_ids().filter(|&id| self.partitions[id].declared).map(report).collect()
    }

    fn steady_shares(&self, parent: &Queue, total: &Resources) -> Vec<Resources> {
        match self.fair() {
            Some(_) => self.steady_shares_under(parent, total),
            None => vec![Resources::default(); parent.children.len()],
        }
    }

    fn report_of(&self, key: QueueKey, steady_share: Resources) -> QueueReport {
        let queue = &self.queues[key];
        let children = queue.children.iter().zip(self.steady_shares(queue, &steady_share));
        let children: Vec<QueueReport> =
            children.map(|(&child, share)| self.report_of(child, share)).collect();
        let apps: Vec<&App> = queue.apps.values().map(|&app| &self.apps[app]).collect();
        let started = apps.iter().filter(|app| app.stage == Stage::Active && !app.needs_master);
        let running_apps =
            started.count() as u32 + children.iter().map(|c| c.running_apps).sum::<u32>();
        let declared = self.partition_ids().filter(|&id| self.partitions[id].declared);
        let partitions = declared.enumerate().map(|(place, partition)| {
            let mut report = self.partition_report(queue, partition, &apps);
            for below in children.iter().map(|child| &child.partitions[place]) {
                add_usage(&mut report.usage, &below.usage);
                report.pending_containers += below.pending_containers;
                report.pending += &below.pending;
            }
            report
        });
        let is_on = self.fair().is_some() || self.settings.preemption.enabled.value;
        let preemptable = is_on && queue.settings.preemption.preemptable.value;
        QueueReport {
            path: queue.path().clone(),
            state: match queue.stopped {
                false => QueueState::Running,
                true if queue.app_count > 0 => QueueState::Draining,
                true => QueueState::Stopped,
            },
            accessible_labels: queue.settings.accessible_labels.value.clone(),
            default_label: queue.settings.default_label.clone(),
            largest_container: self.largest_container_in(&queue.settings),
            is_leaf: queue.is_leaf,
            preemptable,
            preempts_within: preemptable
                && self.settings.preemption.intra_queue.enabled.value
                && queue.settings.preemption.intra_queue.value,
            weight: match queue.settings_in(&Label::default()).capacity.value {
                Share::Uniform(Part::Weight(weight)) => Some(weight),
                _ => None,
            },
            active_users: queue.active_users,
            counts: QueueCounts::default(),
            max_parallel_apps: queue.settings.max_parallel_apps.as_ref().map(|limit| limit.value),
            fair: self.fair().map(|_| FairReport {
                weight: queue.policy.weight,
                policy: queue.policy.fair,
                minimum: queue.settings.fair.minimum.value.clone(),
                steady_share,
            }),
            running_apps,
            waiting_apps: queue.app_count - running_apps,
            partitions: partitions.collect(),
            children,
        }
    }

    fn partition_report(
        &self,
        queue: &Queue,
        id: PartitionId,
        apps: &[&App],
    ) -> QueuePartitionReport {
        let parent = queue.parent.map_or(queue, |parent| &self.queues[parent]);
        let [own, above] = [queue, parent].map(|queue| self.guaranteed_portion(queue, id));
        let [cap, cap_above] = [queue, parent].map(|queue| self.cap_portion(queue, id));
        let label = &self.partitions[id].label;
        let mut report = QueuePartitionReport {
            label: label.clone(),
            capacity: ratio(own.fraction, above.fraction),
            absolute_capacity: own.fraction,
            maximum_capacity: ratio(cap.fraction, cap_above.fraction),
            absolute_maximum_capacity: cap.fraction,
            used_capacity: self.used_capacity(queue, id),
            am_fraction: queue.settings_in(label).am_fraction.value,
            guarantee: own.amount.clone(),
            cap: cap.amount.min_each(&self.partitions[id].size),
            ..QueuePartitionReport::default()
        };
        for app in apps {
            add_usage(&mut report.usage, &app.accounts[id].usage);
            for request in app.requests.values().filter(|request| request.partition == id) {
                report.pending_containers += u64::from(request.count);
                report.pending += &request.size.times(request.count.into());
            }
        }
        report
    }
}

//! The figures of queues, of their users and of partitions.

use std::collections::BTreeMap;

use heddle_model::settings::QueueSettings;
use heddle_model::{
    AppId, Label, MasterShare, PartitionReport, PartitionUsage, QueueCounts, QueueDetail,
    QueuePartitionReport, QueuePath, QueueReport, QueueState, Resources, UserLoad, UserReport,
};
use rustc_hash::FxHashSet;

use super::Reports;
use crate::demand::{App, AskRules};
use crate::nodes::PartitionId;
use crate::placement::admission::Admission;
use crate::queues::{Queue, QueueKey, User};
use crate::{Inquiry, QueueError};

/// The default partition is always shown.
pub(super) fn is_shown(usage: &PartitionUsage) -> bool {
    let amounts = [&usage.allocated, &usage.reserved, &usage.pending, &usage.masters];
    usage.label.is_default() || !amounts.into_iter().all(Resources::is_zero)
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl<'a> Reports<'a> {
    /// The applications in the queue that `name` names and below it.
    pub fn apps_in(self, name: &str) -> Result<Vec<AppId>, QueueError> {
        let queues = self.0.queues.subtree(self.0.queue_named(name)?);
        Ok(queues.into_iter().flat_map(|queue| queue.apps.keys().copied()).collect())
    }

    pub fn is_parent(self, name: &str) -> bool {
        self.0.queue_named(name).is_ok_and(|queue| !queue.is_leaf)
    }

    /// The queue with this full path or last component, and all below it. Its counts are the
    /// caller's to fill in.
    pub fn queue_report(self, name: &str) -> Result<QueueReport, QueueError> {
        Ok(self.whole_report(self.0.queue_named(name)?, &|_| true))
    }

    /// The root's report with only these queues, and those above them. Their figures are whole.
    pub fn report_with(self, paths: &[QueuePath]) -> QueueReport {
        let queues = &self.0.queues;
        let named = paths.iter().filter_map(|path| queues.at(path.as_str()));
        let shown = FxHashSet::from_iter(
            named.flat_map(|queue| queues.upward(queue.key)).map(|own| own.key),
        );
        self.whole_report(self.0.root(), &|key| shown.contains(&key))
    }

    /// Each queue but the root, with each partition in which it is below its guarantee. Queues in
    /// which nothing waits cost nothing.
    pub fn below_guarantee(self) -> Vec<(QueuePath, Label)> {
        let asking = self.0.apps.iter().filter(|app| app.waiting().next().is_some());
        let leaves = Vec::from_iter(asking.map(|app| self.0.queues[app.leaf].path().clone()));
        if leaves.is_empty() {
            return Vec::new();
        }
        let (root, mut below) = (self.report_with(&leaves), Vec::new());
        for queue in &root.flatten()[1..] {
            let short = queue.partitions.iter().filter(|own| own.is_below_guarantee());
            below.extend(short.map(|own| (queue.path.clone(), own.label.clone())));
        }
        below
    }

    /// The paths of `top` and of all below it, each just before those below it.
    pub fn paths_from(self, top: &QueuePath) -> Vec<QueuePath> {
        let queues =
            self.0.queues.at(top.as_str()).map(|top| self.0.queues.depth_first(top, |_| true));
        queues.into_iter().flatten().map(|queue| queue.path().clone()).collect()
    }

    fn whole_report(self, queue: &'a Queue, is_shown: &impl Fn(QueueKey) -> bool) -> QueueReport {
        let mut report = self.report_of(queue, is_shown);
        self.0.policy.complete_report(self.0, queue, &mut report);
        report
    }

    /// The default partition comes first.
    pub fn partition_sizes(self) -> Vec<(Label, Resources)> {
        let entry = |id| (self.0.label(id).clone(), self.0.size(id).clone());
        self.0.nodes.declared().map(entry).collect()
    }

    /// The default partition comes first.
    pub fn partition_reports(self) -> Vec<PartitionReport> {
        let report = |id| {
            let QueuePartitionReport { label, usage, pending_containers, pending, .. } =
                self.partition_report(self.0.root(), id, self.0.apps.iter());
            PartitionReport {
                label,
                size: self.0.size(id).clone(),
                usage,
                pending_containers,
                pending,
            }
        };
        self.0.nodes.declared().map(report).collect()
    }

    fn report_of(self, queue: &'a Queue, is_shown: &impl Fn(QueueKey) -> bool) -> QueueReport {
        let cluster = self.0;
        let shown = queue.children.iter().filter(|&&key| is_shown(key));
        let children =
            Vec::from_iter(shown.map(|&key| self.report_of(&cluster.queues[key], is_shown)));
        let others = cluster
            .queues
            .children(queue)
            .filter(|child| child.app_count > 0 && !is_shown(child.key));
        let below = Vec::from_iter(others.flat_map(|child| cluster.apps_under(child)));
        let apps = || cluster.apps_in(queue).chain(below.iter().copied());
        let started = apps().filter(|app| self.has_started(app.key));
        let running_apps =
            started.count() as u32 + children.iter().map(|c| c.running_apps).sum::<u32>();
        let partitions = cluster.nodes.declared().enumerate().map(|(place, id)| {
            let mut report = self.partition_report(queue, id, apps());
            for below in children.iter().map(|child| &child.partitions[place]) {
                report.usage += &below.usage;
                report.pending_containers += below.pending_containers;
                report.pending += &below.pending;
            }
            report
        });
        let stopped = if queue.app_count > 0 { QueueState::Draining } else { QueueState::Stopped };
        QueueReport {
            path: queue.path().clone(),
            state: if queue.stopped { stopped } else { QueueState::Running },
            accessible_labels: queue.settings.accessible_labels.value.clone(),
            default_label: queue.settings.default_label.clone(),
            largest_container: AskRules::new(cluster, &queue.settings).largest_container(),
            is_leaf: queue.is_leaf,
            preemptable: queue.settings.preemption.preemptable.value,
            preempts_within: false,
            weight: None,
            active_users: cluster.ledger[queue.key].active_users,
            counts: QueueCounts::default(),
            max_parallel_apps: queue.settings.max_parallel_apps.as_ref().map(|limit| limit.value),
            fair: None,
            running_apps,
            waiting_apps: queue.app_count - running_apps,
            partitions: partitions.collect(),
            children,
        }
    }

    fn partition_report(
        self,
        queue: &Queue,
        id: PartitionId,
        apps: impl Iterator<Item = &'a App>,
    ) -> QueuePartitionReport {
        let (cluster, label) = (self.0, self.0.label(id));
        let parent = cluster.queues.parent(queue).unwrap_or(queue);
        let [own, above] = [queue, parent].map(|queue| cluster.guaranteed_portion(queue, id));
        let [cap, cap_above] = [queue, parent].map(|queue| &cluster.full_cap(queue, id).portion);
        let mut report = QueuePartitionReport {
            label: label.clone(),
            capacity: ratio(own.fraction, above.fraction),
            absolute_capacity: own.fraction,
            maximum_capacity: ratio(cap.fraction, cap_above.fraction),
            absolute_maximum_capacity: cap.fraction,
            used_capacity: cluster.used_capacity(queue, id),
            am_fraction: queue.settings_in(label).am_fraction.value,
            guarantee: own.amount.clone(),
            cap: cap.amount.min_each(cluster.size(id)),
            ..QueuePartitionReport::default()
        };
        for app in apps {
            report.usage += &cluster.ledger[app.key].accounts[id].usage();
            for request in app.requests.values().filter(|request| request.partition == id) {
                report.pending_containers += u64::from(request.count);
                report.pending += &request.size.times(request.count.into());
            }
        }
        report
    }

    /// The figures that only the REST API, the console and the metrics show.
    pub fn queue_details(self) -> BTreeMap<QueuePath, QueueDetail> {
        let inquiry = Inquiry::new(self.0);
        let detail = |queue: &'a Queue| (queue.path().clone(), self.queue_detail(queue, &inquiry));
        self.0.queues.all().into_iter().map(detail).collect()
    }

    pub fn detail_of_queue(self, path: &QueuePath) -> Option<QueueDetail> {
        Some(self.queue_detail(self.0.queues.at(path.as_str())?, &Inquiry::new(self.0)))
    }

    /// What a user who weighs 1 may hold of the default partition in a leaf, if users are limited.
    pub fn most_for_one_user(self, path: &QueuePath) -> Option<Resources> {
        let leaf = self.0.queues.at(path.as_str()).filter(|queue| queue.is_leaf)?;
        self.0.policy.most_for_one_user(self.0, leaf)
    }

    fn queue_detail(self, queue: &'a Queue, inquiry: &Inquiry<'_>) -> QueueDetail {
        let cluster = self.0;
        let (mut waiting, mut apps_of_user) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for app in cluster.apps_in(queue) {
            if let Some(reason) = inquiry.first_reason(app.key) {
                *waiting.entry(reason.name()).or_default() += 1;
            }
            apps_of_user.entry(app.user).or_default().push(app);
        }
        let active_apps = cluster.apps_in(queue).filter(|app| app.is_active()).count() as u32;
        let users = cluster.ledger[queue.key].users.values();
        let (max_apps, max_apps_per_user) = cluster.policy.max_apps(cluster, queue);
        QueueDetail {
            settings: QueueSettings::clone(&queue.settings),
            is_dynamic: queue.dynamic,
            maximum: cluster.cap(queue, PartitionId::DEFAULT).clone(),
            active_apps,
            inactive_apps: queue.apps.len() as u32 - active_apps,
            asking_apps: cluster.ledger.users_in(queue.key).map(|user| user.asking_apps).sum(),
            waiting,
            max_apps,
            max_apps_per_user,
            masters: cluster.nodes.declared().map(|id| self.master_share(queue, id)).collect(),
            users: users
                .map(|&key| self.user_report(queue, &cluster.ledger[key], &apps_of_user[&key]))
                .collect(),
        }
    }

    fn master_share(self, queue: &Queue, id: PartitionId) -> MasterShare {
        let cluster = self.0;
        let (limit, user_limit) = match cluster.policy.master_limits(cluster, queue, id, 1.0) {
            _ if !queue.is_leaf => Default::default(),
            Some(limits) => (limits.queue.clone(), limits.user.unwrap_or(limits.queue)),
            None => (self.cluster_size(), self.cluster_size()),
        };
        MasterShare { used: cluster.account(queue, id).used_by_masters.clone(), limit, user_limit }
    }

    fn user_report(self, leaf: &Queue, user: &User, apps: &[&App]) -> UserReport {
        let active_apps = apps.iter().filter(|app| app.is_active()).count() as u32;
        let partitions = user.accounts.iter().map(|(id, account)| PartitionUsage {
            label: self.0.label(id).clone(),
            allocated: account.tally.allocated(),
            reserved: account.tally.reserved.clone(),
            pending: Resources::default(),
            masters: account.used_by_masters.clone(),
        });
        let limit = Admission::now(self.0, PartitionId::DEFAULT).user_limit(leaf);
        UserReport {
            name: user.name.clone(),
            weight: user.weight,
            is_active: user.asking_apps > 0,
            active_apps,
            inactive_apps: user.apps - active_apps,
            limit: self.0.measure.weighted(limit, user.weight),
            partitions: partitions.filter(is_shown).collect(),
            load: self.user_load(user, apps),
        }
    }

    fn user_load(self, user: &User, apps: &[&App]) -> UserLoad {
        let mut load = UserLoad { asking_apps: user.asking_apps, ..UserLoad::default() };
        for (label, own) in apps.iter().flat_map(|app| self.loads(app.key)) {
            *load.partitions.entry(label).or_default() += &own;
        }
        load
    }
}

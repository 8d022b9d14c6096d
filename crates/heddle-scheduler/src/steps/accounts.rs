//! What follows a change of usage or demand: the ledger's sums, the lists of who waits, and the marks
//! that have the order of service brought up to date.

use heddle_model::Resources;

use super::Scheduler;
use crate::cluster::Cluster;
use crate::demand::{AppKey, RunningLimit, Stage};
use crate::nodes::PartitionId;
use crate::placement::admission::Admission;
use crate::policy::QueueEvent;
use crate::queues::{Change, Charge, QueueKey, Site};

impl Scheduler {
    /// Adds `count` (1 or -1) charges of `size` to an application, its user and its queues.
    pub(super) fn charge(
        &mut self,
        key: AppKey,
        id: PartitionId,
        what: Charge,
        size: &Resources,
        count: i64,
    ) {
        let Cluster { ledger, apps, nodes, measure, .. } = &mut self.cluster;
        ledger.charge(&apps[key], &Site::new(nodes, measure, id), what, size, count);
        self.note_usage(key, id);
        self.relist_app(key);
    }

    /// Enters all that an application has in the sums of its user and its queues (1), or takes it
    /// out (-1).
    pub(super) fn carry_usage(&mut self, key: AppKey, sign: i64) {
        for id in Vec::from_iter(self.cluster.ledger[key].accounts.iter().map(|(id, _)| id)) {
            let Cluster { ledger, apps, nodes, measure, .. } = &mut self.cluster;
            ledger.carry(&apps[key], &Site::new(nodes, measure, id), sign);
            self.note_usage(key, id);
        }
        let leaf = self.cluster.apps[key].leaf;
        if self.cluster.queues[leaf].app_count == 1 {
            self.note_queue_event(leaf, QueueEvent::BusyOrIdle);
        }
    }

    fn note_usage(&mut self, key: AppKey, partition: PartitionId) {
        let Cluster { apps, order, nodes, .. } = &mut self.cluster;
        let (leaf, user) = (apps[key].leaf, apps[key].user);
        order.mark(leaf, nodes.pairs_running_in(partition));
        apps.wake_user(leaf, user);
    }

    /// Notes that an application's leaf may have something new to serve in one partition.
    pub(super) fn note_demand_in(&mut self, key: AppKey, partition: PartitionId) {
        let Cluster { apps, order, nodes, .. } = &mut self.cluster;
        order.mark(apps[key].leaf, nodes.pairs_asking_for(partition));
    }

    pub(super) fn note_new_demand(&mut self, key: AppKey) {
        self.relist_app(key);
        self.cluster.order.mark_everywhere(self.cluster.apps[key].leaf);
    }

    /// Brings an application's place in its leaf, and its part in the leaf's sums, up to date with
    /// its stage, demand and usage.
    pub(super) fn relist_app(&mut self, key: AppKey) {
        let (policy, app) = (self.cluster.policy, &self.cluster.apps[key]);
        let (score, counts_master) =
            (policy.app_score(&self.cluster, app), self.cluster.counts_master(app));
        let Cluster { ledger, apps, order, nodes, .. } = &mut self.cluster;
        let (app, leaf) = (&apps[key], apps[key].leaf);
        let mut has_changed = ledger.set_asking(app, app.is_active() && app.pending > 0);
        has_changed |= ledger.set_master_counted(app, counts_master);
        if policy.ranks_by_demand() {
            let memory = if app.stage == Stage::BetweenAttempts { 0 } else { app.pending_memory };
            has_changed |= ledger.set_pending_memory(app, memory);
        }
        if has_changed {
            order.mark_everywhere(leaf);
        }
        apps.relist(key, score, |partition| order.mark(leaf, nodes.pairs_asking_for(partition)));
    }

    pub(super) fn note_queue_event(&mut self, key: QueueKey, event: QueueEvent) {
        let (cluster, queue) = (&self.cluster, &self.cluster.queues[key]);
        // New settings have all shares worked out afresh.
        if cluster.queues.change() < Change::Settings
            && cluster.policy.moves_shares(cluster, queue, event)
        {
            let cap = cluster.cap(queue, PartitionId::DEFAULT).clone();
            self.cluster.queues.redivide(key, &cap, event);
        }
    }

    pub(super) fn set_stage(&mut self, key: AppKey, stage: Stage) {
        if self.cluster.apps[key].stage.is_running() {
            self.count_running(key, -1);
        }
        self.cluster.apps.set_stage(key, stage);
        if stage.is_running() {
            self.count_running(key, 1);
        }
        self.relist_app(key);
    }

    fn count_running(&mut self, key: AppKey, sign: i32) {
        let Cluster { ledger, apps, queues, order, .. } = &mut self.cluster;
        let (mut queue, user) = (apps[key].leaf, apps[key].user);
        ledger.count_running(&apps[key], sign);
        order.mark_everywhere(queue);
        if sign < 0 {
            apps.wake_limits(&ledger[user].name, queues.upward(queue).map(|queue| queue.key));
        }
        while self.cluster.ledger[queue].running_apps == u32::from(sign > 0)
            && let Some(parent) = self.cluster.queues[queue].parent
        {
            self.note_queue_event(queue, QueueEvent::Running(sign));
            queue = parent;
        }
    }

    /// Puts an attempt in line for its queue's share for AMs, if it may run at all.
    pub(super) fn enter_line(&mut self, key: AppKey) {
        let limit = RunningLimit::first_reached(&self.cluster, &self.cluster.apps[key]);
        let stage = limit.map_or(self.cluster.policy.runnable_stage(), |_| Stage::OverRunningLimit);
        self.set_stage(key, stage);
    }

    /// Gives the places of running applications that have come free to the oldest that may take them.
    pub(super) fn refill_running_places(&mut self) {
        while let Some((app, last)) = self.cluster.apps.first_over_running_limit() {
            self.cluster.work.add(1);
            let (key, still) = (app.key, last.is_reached(&self.cluster).then(|| last.clone()));
            match still.or_else(|| RunningLimit::first_reached(&self.cluster, app)) {
                Some(limit) => self.cluster.apps.park_at(key, limit),
                None => self.set_stage(key, self.cluster.policy.runnable_stage()),
            }
        }
    }

    /// Activates those of a leaf's applications whose AMs now fit, by priority and age.
    pub(super) fn activate_in(&mut self, leaf: QueueKey) {
        for id in self.cluster.apps.partitions_awaited_in(leaf) {
            let mut last = None;
            while let Some(next @ (_, _, key)) =
                self.cluster.apps.waiting(leaf, id).and_then(|w| w.next_master(last))
            {
                let (admission, app) = (Admission::now(&self.cluster, id), &self.cluster.apps[key]);
                self.cluster.work.add(1);
                last = Some(next);
                if admission.is_am_share_full(&self.cluster.queues[leaf]) {
                    break;
                }
                if self.cluster.policy.check_limits(admission, app, &app.master.size).is_ok() {
                    self.set_stage(key, Stage::Active);
                }
            }
        }
    }
}

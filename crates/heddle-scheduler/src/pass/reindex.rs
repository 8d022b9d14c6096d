//! Keeps the order of siblings up to date, touching only the paths that changed.

use crate::Scheduler;
use crate::state::{Lane, LaneId, PartitionId, QueueKey, Stall};

impl Scheduler {
    /// Notes that a leaf's usage or demand changed in the lanes that `affects` picks.
    pub(crate) fn mark_stale(&mut self, leaf: QueueKey, affects: impl Fn(&Lane) -> bool) {
        for (id, (lane, state)) in self.lanes.iter().zip(&mut self.queues[leaf].lanes).enumerate() {
            if !state.stale && affects(lane) {
                state.stale = true;
                self.stale_paths.push((leaf, id));
            }
        }
    }

    /// Applies all that has changed to entitlements, activation and order. Reports are as of
    /// the last call, which every pass makes.
    pub fn catch_up(&mut self) {
        if std::mem::take(&mut self.stale_entitlements) {
            self.rebuild();
        }
        while let Some(leaf) = self.due_activations.pop_first() {
            if self.queues.contains(leaf) {
                self.activate_in(leaf);
            }
        }
        while let Some((leaf, lane)) = self.stale_paths.pop() {
            let mut next = Some(leaf);
            while let Some(queue) = next {
                self.relist_queue(queue, lane);
                next = self.queues[queue].parent;
            }
            self.lanes[lane].awake = true;
        }
    }

    /// Starts the order afresh, as a change of the cluster's size or of the queues moves every key.
    fn rebuild(&mut self) {
        self.recompute_entitlements();
        self.stale_paths.clear();
        let queues = self.queues.all();
        for &key in &queues {
            let queue = &mut self.queues[key];
            queue.lanes.clear();
            queue.lanes.resize_with(self.lanes.len(), Default::default);
            let account = &mut queue.accounts[PartitionId::DEFAULT];
            account.demand = 0;
            if queue.apps.is_empty() {
                account.demand_below = 0;
            }
            self.number_children(key);
        }
        if std::mem::take(&mut self.stale_app_ranks) {
            let apps: Vec<_> = self.apps.keys().collect();
            apps.into_iter().for_each(|app| self.relist_app(app));
        }
        for &key in queues.iter().rev() {
            if !self.queues[key].apps.is_empty() {
                if self.queues[key]
                    .accounts
                    .iter()
                    .any(|(_, account)| account.awaiting_am_share.listed().len() > 0)
                {
                    self.due_activations.insert(key);
                }
                let users: Vec<_> = self.queues[key].users.values().copied().collect();
                for partition in self.partition_ids() {
                    users.iter().for_each(|&user| self.update_user_share(key, user, partition));
                }
            }
            (0..self.lanes.len()).for_each(|lane| self.relist_queue(key, lane));
        }
        self.lanes.iter_mut().for_each(|lane| lane.awake = true);
    }

    fn number_children(&mut self, parent: QueueKey) {
        let mut children = self.queues[parent].children.clone();
        if self.fair().is_some() {
            children.sort_by_key(|&child| self.queues[child].path());
        }
        (0..).zip(children).for_each(|(tie, child)| self.queues[child].tie = tie);
    }

    fn relist_queue(&mut self, key: QueueKey, lane_id: LaneId) {
        self.work.add(1);
        if self.fair().is_some() {
            self.update_demand(key);
        }
        let (queue, lane) = (&self.queues[key], &self.lanes[lane_id]);
        let wants = !queue.lanes[lane_id].children.is_empty()
            || !queue.accounts[lane.asks].wanting.is_empty();
        let rank = (wants && queue.parent.is_some()).then(|| self.queue_rank(queue, lane.runs_in));
        let user_limit = (!queue.apps.is_empty() && self.fair().is_none())
            .then(|| self.base_user_limit(queue, lane));

        let parent = queue.parent;
        let state = &mut self.queues[key].lanes[lane_id];
        state.stale = false;
        state.stall = None;
        state.user_limit = user_limit.unwrap_or_default();
        let old_rank = std::mem::replace(&mut state.listed, rank);
        if let Some(parent) = parent.filter(|_| old_rank != rank) {
            let siblings = &mut self.queues[parent].lanes[lane_id].children;
            if let Some(old_rank) = old_rank {
                siblings.remove(&(old_rank, key));
            }
            siblings.extend(rank.map(|rank| (rank, key)));
        }
    }

    /// Keeps what a search learnt. A queue that cannot affect the next search leaves the order.
    pub(super) fn record_stalls(&mut self, lane: LaneId, stalls: Vec<(QueueKey, Stall)>) {
        for (key, stall) in stalls {
            let queue = &mut self.queues[key];
            let state = &mut queue.lanes[lane];
            if let Some(parent) = queue.parent
                && stall.withheld.is_zero()
                && stall.passed_over.is_none()
                && let Some(rank) = state.listed.take()
            {
                self.queues[parent].lanes[lane].children.remove(&(rank, key));
            } else {
                state.stall = Some(stall);
            }
        }
    }
}

//! Keeps the order of siblings up to date, touching only the paths that changed.

use heddle_model::settings::FairPolicy;

use crate::Scheduler;
use crate::queues::Change;
use crate::state::{Lane, LaneId, Lanes, PartitionId, QueueKey, Stall, Tally};

impl Scheduler {
    /// Notes that a leaf's usage or demand changed in one partition.
    pub(crate) fn mark_stale(&mut self, leaf: QueueKey, lanes: Lanes) {
        self.for_each_lane(lanes, |scheduler, lane| scheduler.mark_lane(leaf, lane));
    }

    /// Notes a change that bears on all that a leaf wants, in whichever partition.
    pub(crate) fn mark_demand_stale(&mut self, leaf: QueueKey) {
        // The first lane also carries Fair's sums of demand.
        self.mark_lane(leaf, 0);
        for lane in 1..self.lanes.len() {
            let (queue, Lane { asks, runs_in, .. }) = (&self.queues[leaf], &self.lanes[lane]);
            let Tally { held, claimed, .. } = &queue.accounts[*runs_in].tally;
            let has_promises = !held.is_zero() || !claimed.is_zero();
            let has_limit = queue.lanes.get(lane).is_some_and(|l| l.user_limit.get().is_some());
            if has_limit || has_promises || !queue.accounts[*asks].wanting.is_empty() {
                self.mark_lane(leaf, lane);
            }
        }
    }

    #[inline]
    fn mark_lane(&mut self, leaf: QueueKey, lane: LaneId) {
        // A queue lacks a new label's lanes until the order is started afresh.
        let state = self.queues[leaf].lanes.get_mut(lane);
        if state.is_some_and(|state| !std::mem::replace(&mut state.stale, true)) {
            self.stale_paths.push((leaf, lane));
        }
    }

    /// Applies all that has changed to entitlements, activation and order. Reports are as of
    /// the last call, which every pass makes.
    pub fn catch_up(&mut self) {
        if self.readers.change() != Change::Nothing {
            self.apply_change(self.readers.change());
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

    /// Marks the leaves whose place, limits or stalls rested on an entitlement that has moved.
    fn apply_change(&mut self, change: Change) {
        for (key, partition) in self.forget_entitlements() {
            let queue = &mut self.queues[key];
            if change == Change::Nodes {
                // User limits and locality delays go by the size of the cluster.
                queue.lanes.iter_mut().for_each(|lane| *lane.line.get_mut() = None);
            }
            if queue.accounts[partition].awaiting_am_share.listed().len() > 0 {
                self.due_activations.insert(key);
            }
            if !queue.apps.is_empty() {
                self.mark_stale(key, Lanes::RunningIn(partition));
                self.mark_stale(key, Lanes::AskingFor(partition));
            }
        }
        if change == Change::Settings {
            self.clear_order();
        }
        if change >= Change::Nodes {
            self.measure_anew(change);
        }
        self.lanes.iter_mut().for_each(|lane| lane.awake = true);
    }

    /// Starts the order afresh, as new settings may move any queue and change the lanes.
    fn clear_order(&mut self) {
        self.stale_paths.clear();
        for key in self.queues.all() {
            let queue = &mut self.queues[key];
            queue.lanes.clear();
            queue.lanes.resize_with(self.lanes.len(), Default::default);
            let account = &mut queue.accounts[PartitionId::DEFAULT];
            account.demand = 0;
            if queue.apps.is_empty() {
                account.demand_below = 0;
            } else {
                self.mark_demand_stale(key);
            }
        }
    }

    /// Updates the ranks and sums that are fractions of the cluster.
    fn measure_anew(&mut self, change: Change) {
        let is_drf = |leaf: QueueKey| self.queues[leaf].policy.fair == FairPolicy::Drf;
        if change == Change::Settings || self.fair().is_some() {
            let apps = self.apps.iter();
            let apps = apps.filter(|(_, app)| change == Change::Settings || is_drf(app.leaf));
            let apps: Vec<_> = apps.map(|(key, _)| key).collect();
            apps.into_iter().for_each(|app| self.relist_app(app));
        }
        let users: Vec<_> = self.users.iter().map(|(key, user)| (user.leaf, key)).collect();
        for partition in self.partition_ids() {
            users.iter().for_each(|&(leaf, user)| self.update_user_share(leaf, user, partition));
        }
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

        let parent = queue.parent;
        let state = &mut self.queues[key].lanes[lane_id];
        state.stale = false;
        state.stall = None;
        state.user_limit.take();
        if let Some(parent) = parent.filter(|_| state.listed != rank) {
            let old_rank = std::mem::replace(&mut state.listed, rank.clone());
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

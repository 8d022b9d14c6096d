//! The limits that keep an accepted application from starting: running applications, and the
//! share of a queue that AMs may take.

use std::cmp::Reverse;

use heddle_model::{Resources, Setting};

use crate::demand::{RunningLimit, SizeKey};
use crate::state::{App, AppKey, PartitionId, QueueKey, Stage};
use crate::{Reason, Scheduler};

impl Scheduler {
    /// The setting of a limit on running applications, if the limit has been reached.
    fn reached(&self, limit: &RunningLimit) -> Option<&Setting<u32>> {
        let (setting, running) = match limit {
            RunningLimit::User(user) => {
                let own = self.settings.max_parallel_apps_by_user.get(user);
                let setting = own.or(self.settings.max_parallel_apps_per_user.as_ref())?;
                (setting, self.parallel_apps.get(user).copied().unwrap_or(0))
            }
            RunningLimit::Queue(key) => {
                let queue = &self.queues[*key];
                (queue.settings.max_parallel_apps.as_ref()?, queue.parallel_apps)
            }
        };
        (running >= setting.value).then_some(setting)
    }

    /// The first limit that keeps an application from running: its user's, then its queues'.
    fn running_limit(&self, app: &App) -> Option<(RunningLimit, &Setting<u32>)> {
        let user = RunningLimit::User(self.users[app.user].name.clone());
        let queues = self.queues.keys_upward(app.leaf).map(RunningLimit::Queue);
        let mut limits = std::iter::once(user).chain(queues);
        limits.find_map(|limit| self.reached(&limit).map(|setting| (limit, setting)))
    }

    pub(crate) fn check_parallel_apps<'a>(&'a self, app: &App) -> Result<(), Reason<'a>> {
        let Some((limit, setting)) = self.running_limit(app) else { return Ok(()) };
        let queue = match limit {
            RunningLimit::User(_) => None,
            RunningLimit::Queue(key) => Some(self.queues[key].path()),
        };
        let user = &self.users[app.user].name;
        Err(Reason::ParallelApps { queue, user, limit: setting.value, origin: &setting.origin })
    }

    pub(crate) fn queue_am_limit(&self, key: QueueKey, partition: PartitionId) -> Resources {
        let leaf = &self.queues[key];
        let fraction = leaf.settings_in(&self.partitions[partition].label).am_fraction.value;
        self.measure.scale_up(&self.am_base(key, partition), fraction.into())
    }

    /// What the fraction for AMs is a fraction of.
    pub(crate) fn am_base(&self, key: QueueKey, partition: PartitionId) -> Resources {
        let leaf = &self.queues[key];
        let guarantee = self.guarantee(leaf, partition);
        let reachable = self.measure.round_down(&self.reachable(key, partition).at_least_zero());
        let can_grow =
            partition == PartitionId::DEFAULT && self.measure.fits(guarantee, &reachable);
        if can_grow { reachable } else { guarantee.clone() }
    }

    pub(crate) fn user_am_limit(
        &self,
        key: QueueKey,
        partition: PartitionId,
        weight: f32,
    ) -> Resources {
        let (leaf, size) = (&self.queues[key], &self.partitions[partition].size);
        let fraction = leaf.settings_in(&self.partitions[partition].label).am_fraction.value;
        let settings = &leaf.settings.leaf;
        let even_part = 1.0 / leaf.active_users.max(1) as f32;
        let part = (even_part.max(settings.minimum_user_percent.value / 100.0) * weight).min(1.0);
        let factor = match settings.user_limit_factor.value {
            Some(factor) => fraction * part * factor,
            None => fraction,
        };
        let guarantee = self.guarantee(leaf, partition);
        let limit = self.measure.scale_up(guarantee, factor.into());
        self.measure.smaller(limit, self.queue_am_limit(key, partition), size)
    }

    pub(crate) fn check_am_share<'a>(&'a self, app: &App) -> Result<(), Reason<'a>> {
        let (leaf, partition) = (&self.queues[app.leaf], app.master_partition);
        let (account, user) = (&leaf.accounts[partition], &self.users[app.user]);
        if account.used_by_masters.is_zero() {
            // Or a small queue could never start anything.
            return Ok(());
        }
        let fraction = &leaf.settings_in(&self.partitions[partition].label).am_fraction;
        let check = |user, used: &'a Resources, limit: Resources| {
            if self.measure.fits(&(used + &app.master_size), &limit) {
                return Ok(());
            }
            Err(Reason::AmShare { queue: leaf.path(), user, used, limit, origin: &fraction.origin })
        };
        check(None, &account.used_by_masters, self.queue_am_limit(app.leaf, partition))?;
        let limit = self.user_am_limit(app.leaf, partition, user.weight);
        check(Some(&user.name), &user.accounts[partition].used_by_masters, limit)
    }

    /// Activates those of a leaf's applications whose AMs now fit, by priority and age.
    pub(crate) fn activate_in(&mut self, leaf: QueueKey) {
        for partition in self.partition_ids() {
            let mut last = None;
            while let Some(next @ (_, _, app)) =
                self.queues[leaf].accounts[partition].awaiting_am_share.next_after(last)
            {
                self.work.add(1);
                last = Some(next);
                let used = &self.queues[leaf].accounts[partition].used_by_masters;
                let least = used + &self.measure.step;
                if !used.is_zero()
                    && !self.measure.fits(&least, &self.queue_am_limit(leaf, partition))
                {
                    break;
                }
                if self.check_am_share(&self.apps[app]).is_ok() {
                    self.set_stage(app, Stage::Active);
                }
            }
        }
    }

    /// Puts an attempt in line for its queue's share for AMs, if it may run at all.
    pub(crate) fn enter_line(&mut self, key: AppKey) {
        let stage = match self.check_parallel_apps(&self.apps[key]) {
            Ok(()) => self.runnable_stage(),
            Err(_) => Stage::OverParallelLimit,
        };
        self.set_stage(key, stage);
    }

    /// Gives places that have come free to the oldest applications that may take them.
    pub(crate) fn refill_parallel_places(&mut self) {
        while let Some(first @ (_, app)) = self.over_parallel_limit.next_after(None) {
            self.work.add(1);
            let parked_on = self.over_parallel_limit.key_of(first);
            let limit = parked_on.filter(|limit| self.reached(limit).is_some()).cloned();
            match limit.or_else(|| Some(self.running_limit(&self.apps[app])?.0)) {
                Some(limit) => {
                    self.over_parallel_limit.put(first, Some(limit.clone()));
                    self.over_parallel_limit.sleep(&limit);
                }
                None => self.set_stage(app, self.runnable_stage()),
            }
        }
    }

    pub(crate) fn set_stage(&mut self, key: AppKey, stage: Stage) {
        self.count_stage(key, -1);
        self.apps[key].stage = stage;
        self.count_stage(key, 1);
        self.relist_app(key);
    }

    /// Enters an application in the lists and sums of its stage (1), or takes it out (-1).
    fn count_stage(&mut self, key: AppKey, sign: i32) {
        let app = &self.apps[key];
        let user = &self.users[app.user];
        let account = &mut self.queues[app.leaf].accounts[app.master_partition];
        let place = (Reverse(app.priority), app.id, key);
        match (app.stage, sign > 0) {
            (Stage::BetweenAttempts, _) => return,
            // The next refill finds the limit that it waits for.
            (Stage::OverParallelLimit, true) => {
                let limit = RunningLimit::Queue(app.leaf);
                self.over_parallel_limit.wake(&limit);
                return self.over_parallel_limit.put((app.id, key), Some(limit));
            }
            (Stage::OverParallelLimit, false) => {
                return self.over_parallel_limit.remove((app.id, key));
            }
            (Stage::AwaitingAmShare, true) => {
                let alike = (app.user, SizeKey::of(&app.master_size));
                account.awaiting_am_share.put(place, Some(alike));
                self.due_activations.insert(app.leaf);
            }
            (Stage::AwaitingAmShare, false) => account.awaiting_am_share.remove(place),
            (Stage::Active, true) => {}
            (Stage::Active, false) => drop(self.due_activations.insert(app.leaf)),
        }
        let running = self.parallel_apps.entry(user.name.clone()).or_default();
        *running = running.wrapping_add_signed(sign);
        if *running == 0 {
            self.parallel_apps.remove(&user.name);
        }
        self.queues.change_upward(app.leaf, |queue| {
            queue.parallel_apps = queue.parallel_apps.wrapping_add_signed(sign);
        });
        if sign < 0 && self.over_parallel_limit.listed().len() > 0 {
            self.over_parallel_limit.wake(&RunningLimit::User(user.name.clone()));
            for queue in self.queues.keys_upward(app.leaf) {
                self.over_parallel_limit.wake(&RunningLimit::Queue(queue));
            }
        }
        let leaf = app.leaf;
        self.count_activity(leaf, sign);
        self.mark_demand_stale(leaf);
    }
}

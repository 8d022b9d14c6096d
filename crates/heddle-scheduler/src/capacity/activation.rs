//! The limits that keep an accepted application from starting: running applications, and the
//! share of a queue that AMs may take.

use std::cmp::Reverse;

use heddle_model::Resources;

use crate::state::{App, AppKey, PartitionId, QueueKey, Stage};
use crate::{Reason, Scheduler};

impl Scheduler {
    pub(crate) fn check_parallel_apps<'a>(&'a self, app: &App) -> Result<(), Reason<'a>> {
        let user = &self.users[app.user].name;
        let own_limit = self.settings.max_parallel_apps_by_user.get(user);
        if let Some(limit) = own_limit.or(self.settings.max_parallel_apps_per_user.as_ref())
            && self.parallel_apps.get(user).copied().unwrap_or(0) >= limit.value
        {
            let (limit, origin) = (limit.value, &limit.origin);
            return Err(Reason::ParallelApps { queue: None, user, limit, origin });
        }
        for queue in self.queues.upward(app.leaf) {
            if let Some(limit) = &queue.settings.max_parallel_apps
                && queue.parallel_apps >= limit.value
            {
                let (limit, origin) = (limit.value, &limit.origin);
                return Err(Reason::ParallelApps {
                    queue: Some(queue.path()),
                    user,
                    limit,
                    origin,
                });
            }
        }
        Ok(())
    }

    pub(crate) fn queue_am_limit(&self, key: QueueKey, partition: PartitionId) -> Resources {
        let leaf = &self.queues[key];
        let fraction = leaf.settings_in(&self.partitions[partition].label).am_fraction.value;
        self.measure.scale_up(&self.am_base(key, partition), fraction.into())
    }

    /// What the fraction for AMs is a fraction of.
    pub(crate) fn am_base(&self, key: QueueKey, partition: PartitionId) -> Resources {
        let leaf = &self.queues[key];
        let guarantee = &leaf.accounts[partition].entitlement.guarantee;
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
        let guarantee = &leaf.accounts[partition].entitlement.guarantee;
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
            let mut from = None;
            loop {
                let account = &self.queues[leaf].accounts[partition];
                let mut waiting = match from {
                    None => account.awaiting_am_share.range(..),
                    Some(from) => account.awaiting_am_share.range(from..),
                };
                if waiting.clone().next().is_none() {
                    break;
                }
                let least = &account.used_by_masters + &self.measure.step;
                let is_full = !account.used_by_masters.is_zero()
                    && !self.measure.fits(&least, &self.queue_am_limit(leaf, partition));
                if is_full {
                    break;
                }
                let fits = waiting.find(|&(_, &app)| self.check_am_share(&self.apps[app]).is_ok());
                let Some((&place, &app)) = fits else { break };
                from = Some(place);
                self.set_stage(app, Stage::Active);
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
        let waiting: Vec<AppKey> = self.over_parallel_limit.values().copied().collect();
        for app in waiting {
            if self.check_parallel_apps(&self.apps[app]).is_ok() {
                self.set_stage(app, self.runnable_stage());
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
        let place = (Reverse(app.priority), app.id);
        match (app.stage, sign > 0) {
            (Stage::BetweenAttempts, _) => return,
            (Stage::OverParallelLimit, entering) => {
                match entering {
                    true => self.over_parallel_limit.insert(app.id, key),
                    false => self.over_parallel_limit.remove(&app.id),
                };
                return;
            }
            (Stage::AwaitingAmShare, true) => {
                account.awaiting_am_share.insert(place, key);
                self.due_activations.insert(app.leaf);
            }
            (Stage::AwaitingAmShare, false) => drop(account.awaiting_am_share.remove(&place)),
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
        // Fair shares go to the queues that have a runnable application.
        let (leaf, is_only_one) =
            (app.leaf, self.queues[app.leaf].parallel_apps == u32::from(sign > 0));
        self.stale_entitlements |= is_only_one && self.fair().is_some();
        self.mark_stale(leaf, |_| true);
    }
}

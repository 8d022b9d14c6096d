//! The values that lift the limits on running applications and on users.
//!
//! What a higher limit allows goes to those ahead in the line first, so a value counts them too.

use heddle_model::settings::CAPACITY_PREFIX;
use heddle_model::{Origin, SettingChange};

use super::SHORT_LINE;
use super::changes::{round_down, round_up};
use crate::state::{App, Request};
use crate::{Reason, Scheduler};

impl Scheduler {
    /// Empty unless the reason is a limit that a setting can lift.
    pub(super) fn lift(&self, app: &App, request: &Request, reason: &Reason) -> Vec<SettingChange> {
        match reason {
            Reason::ParallelApps { .. } => self.lift_parallel_limits(app),
            Reason::AmShare { .. } if self.fair().is_some() => self.lift_fair_am_share(app),
            Reason::AmShare { .. } => self.lift_am_share(app),
            Reason::UserLimit { .. } => self.lift_user_limit(app, request),
            Reason::QueueCap { queue, .. } => self.lift_caps(app, request, queue),
            _ => Vec::new(),
        }
    }

    /// Whether [`Scheduler::lift`] has so little to add up that every report can afford it.
    pub(super) fn has_short_line(&self, app: &App, reason: &Reason) -> bool {
        let top = match reason {
            Reason::ParallelApps { .. } => {
                return self.over_parallel_limit.listed().len() <= SHORT_LINE;
            }
            Reason::AmShare { .. } => return self.queues[app.leaf].apps.len() <= SHORT_LINE,
            Reason::UserLimit { .. } => Some(app.leaf),
            Reason::QueueCap { queue, .. } => self.queues.at(queue.as_str()),
            _ => None,
        };
        top.is_some_and(|top| {
            self.queues[top].app_count as usize <= SHORT_LINE
                && self.apps_under(top).map(|app| app.requests.len()).sum::<usize>() <= SHORT_LINE
        })
    }

    fn lift_parallel_limits(&self, app: &App) -> Vec<SettingChange> {
        let line = || {
            let ahead = self.over_parallel_limit.listed().take_while(|&(id, _)| id <= app.id);
            ahead.map(|(_, key)| &self.apps[key])
        };
        let (user, mut changes) = (&self.users[app.user].name, Vec::new());
        let own_limit = self.settings.max_parallel_apps_by_user.get(user);
        let waiting = line().filter(|other| self.users[other.user].name == *user).count() as u32;
        let needed = self.parallel_apps.get(user).copied().unwrap_or(0) + waiting;
        let limit = own_limit.or(self.settings.max_parallel_apps_per_user.as_ref());
        if limit.is_some_and(|limit| limit.value < needed) {
            let key = match self.fair() {
                None => format!("{CAPACITY_PREFIX}user.{user}.max-parallel-apps"),
                Some(_) => format!("<maxRunningApps> of user {user}"),
            };
            let unset = Origin { key: key.into(), place: None };
            changes.push(SettingChange::new(
                own_limit.map_or(unset, |own| own.origin.clone()),
                needed,
            ));
        }
        let name = if self.fair().is_some() { "maxRunningApps" } else { "max-parallel-apps" };
        for queue in self.queues.upward(app.leaf) {
            let Some(limit) = &queue.settings.max_parallel_apps else { continue };
            let waiting = line().filter(|other| self.queues.is_under(other.leaf, queue)).count();
            let needed = queue.parallel_apps + waiting as u32;
            if limit.value < needed {
                changes.push(self.change_in(queue, name, &limit.origin, needed));
            }
        }
        changes
    }

    fn lift_user_limit(&self, app: &App, request: &Request) -> Vec<SettingChange> {
        let (leaf, user, partition) =
            (&self.queues[app.leaf], &self.users[app.user], request.partition);
        let (settings, account) = (&leaf.settings.leaf, &leaf.accounts[partition]);
        let own = self.apps_under(app.leaf).filter(|other| other.user == app.user);
        let more = Self::demand_of(own, partition).min_each(&self.partitions[partition].size);
        let used = &user.accounts[partition].tally.used;
        let wanted =
            (used + &more).min_each(self.cap(leaf, partition)).max_each(&(used + &request.size));
        let guarantee = self.workable_guarantee(leaf, partition);
        let mut changes = Vec::new();

        let mut weight = f64::from(user.weight.max(1.0));
        let all = (&(&account.tally.used - used) + &wanted).max_each(&guarantee);
        let percent = (100.0 * self.measure.share(&wanted, &all) / weight).ceil();
        let least = &settings.minimum_user_percent;
        let has_rivals = leaf.active_users > u32::from(user.asking_apps > 0);
        if has_rivals && percent > least.value.into() {
            // Hadoop refuses a weight that would give its user more than the whole queue.
            let heaviest = settings.user_weights.values().map(|w| w.value).fold(1.0, f32::max);
            if percent as f32 * heaviest <= 100.0 {
                changes.push(self.change_in(
                    leaf,
                    "minimum-user-limit-percent",
                    &least.origin,
                    percent,
                ));
            } else {
                weight = round_down(100.0 / f64::from(least.value.max(1.0)));
            }
        }
        if weight as f32 > user.weight {
            let name = format!("user-settings.{}.weight", user.name);
            changes.push(SettingChange::new(self.queue_key(leaf, &name), weight));
        }
        let factor = round_up(self.measure.share(&wanted, &guarantee) / weight);
        let most = &settings.user_limit_factor;
        if most.value.is_some_and(|most| factor as f32 > most)
            && !self.guarantee(leaf, partition).is_zero()
        {
            changes.insert(0, self.change_in(leaf, "user-limit-factor", &most.origin, factor));
        }
        changes
    }
}

//! What makes room for an AM under its queue's share for AMs, and for those ahead of it in the line.

use std::cmp::Reverse;

use heddle_model::{Remedy, RemedyKind, Resources, SettingChange};

use super::changes::round_up;
use super::{Sight, Viewer};
use crate::Scheduler;
use crate::admission::Outlook;
use crate::state::{App, PartitionId, Queue, Stage};

/// What the AMs of a leaf, and those of one user in it, hold once the line has reached one.
struct MasterNeeds {
    queue: Resources,
    user: Resources,
}

impl Scheduler {
    fn master_needs(&self, app: &App) -> MasterNeeds {
        let partition = app.master_partition;
        let mut needs = MasterNeeds {
            queue: self.queues[app.leaf].accounts[partition].used_by_masters.clone(),
            user: self.users[app.user].accounts[partition].used_by_masters.clone(),
        };
        let place = |app: &App| (Reverse(app.priority), app.id);
        let in_line = self.apps_under(app.leaf).filter(|other| {
            let may_run = other.stage != Stage::OverParallelLimit || app.stage == other.stage;
            let counts =
                may_run && !other.master_counted && (other.managed || self.fair().is_none());
            counts && other.master_partition == partition && place(other) <= place(app)
        });
        for other in in_line {
            needs.queue += &other.master_size;
            if other.user == app.user {
                needs.user += &other.master_size;
            }
        }
        needs
    }

    /// Empty if the queue is too small for any fraction to do.
    pub(super) fn lift_am_share(&self, app: &App) -> Vec<SettingChange> {
        let guarantee = self.guarantee(&self.queues[app.leaf], app.master_partition);
        let base = self.am_base(app.leaf, app.master_partition);
        self.am_fractions(app, &base, guarantee).unwrap_or_default()
    }

    /// For a queue that is too small: makes it twice what the AMs need, so that tasks fit too.
    pub(super) fn grow_for_masters(&self, app: &App) -> Option<Vec<SettingChange>> {
        let (partition, wanted) = (app.master_partition, self.master_needs(app).queue.times(2));
        let own = &self.queues[app.leaf].accounts[partition];
        let cap_for =
            |queue: &Queue| &(&queue.accounts[partition].tally.used - &own.tally.used) + &wanted;
        if !self
            .measure
            .fits(&cap_for(&self.queues[self.queues.root]), &self.partitions[partition].size)
        {
            return None;
        }
        let mut changes = self.raise_caps(app, partition, cap_for);
        let base = self.am_base(app.leaf, partition).max_each(&wanted);
        let guarantee = self.guarantee(&self.queues[app.leaf], partition);
        // Only in the default partition do AMs get a part of what the queue could borrow.
        let can_borrow = partition == PartitionId::DEFAULT;
        match self.am_fractions(app, &base, guarantee).filter(|_| can_borrow) {
            Some(fractions) => changes.extend(fractions),
            None => {
                changes.extend(self.raise_guarantee(app, partition, &wanted)?);
                changes.extend(self.am_fractions(app, &base, &wanted)?);
            }
        }
        Some(changes)
    }

    /// The queue's limit is a fraction of `base`, and the user's is one of `guarantee`.
    fn am_fractions(
        &self,
        app: &App,
        base: &Resources,
        guarantee: &Resources,
    ) -> Option<Vec<SettingChange>> {
        let (leaf, partition) = (&self.queues[app.leaf], app.master_partition);
        let (settings, needs) = (&leaf.settings.leaf, self.master_needs(app));
        let current = leaf.settings_in(&self.partitions[partition].label).am_fraction.value;
        let for_queue = round_up(self.measure.times(&needs.queue, base));
        // Each user in the line becomes an active one, and they divide the share.
        let part = (1.0 / leaf.users.len() as f32).max(settings.minimum_user_percent.value / 100.0);
        let part = f64::from((part * self.users[app.user].weight).min(1.0));
        let of_guarantee = self.measure.times(&needs.user, guarantee);
        let factor = settings.user_limit_factor.value.map(f64::from);
        let for_user = round_up(of_guarantee / factor.map_or(1.0, |factor| factor * part));
        let change = |fraction: f64| {
            (fraction as f32 > current).then(|| self.change_am_share(leaf, partition, fraction))
        };
        // A large fraction lets AMs crowd out their tasks, so one user's need goes to the factor.
        let most = if factor.is_some() { for_queue.max(0.5) } else { 1.0 };
        if for_queue <= 1.0 && for_user <= most {
            return Some(change(for_queue.max(for_user)).into_iter().collect());
        }
        let factor = round_up(of_guarantee / (for_queue.max(current.into()) * part));
        if for_queue > 1.0 || !factor.is_finite() {
            return None;
        }
        let origin = &settings.user_limit_factor.origin;
        let factor = self.change_in(leaf, "user-limit-factor", origin, factor);
        Some(change(for_queue).into_iter().chain([factor]).collect())
    }

    pub(super) fn lift_fair_am_share(&self, app: &App) -> Vec<SettingChange> {
        let (leaf, partition) = (&self.queues[app.leaf], app.master_partition);
        let (account, needed) = (&leaf.accounts[partition], self.master_needs(app).queue);
        // Where free room stands in for a share, the AMs ahead will have taken some.
        let ahead = &(&needed - &account.used_by_masters) - &app.master_size;
        let taken = ahead
            .zip(self.guarantee(leaf, partition), |ahead, share| if share > 0 { 0 } else { ahead });
        let base = &self.fair_am_base(leaf, Outlook::NOW) - &taken;
        let fraction = round_up(self.measure.times(&needed, &base));
        vec![self.change_am_share(leaf, partition, if fraction > 1.0 { -1.0 } else { fraction })]
    }

    /// Enough of the leaf's applications that run no task and ask for none, if it has so many.
    pub(super) fn end_idle_masters(&self, app: &App, viewer: &Viewer) -> Option<Remedy> {
        let (leaf, partition) = (&self.queues[app.leaf], app.master_partition);
        let (queue_limit, user_limit) = match self.fair() {
            Some(_) => (self.fair_am_limit(leaf, Outlook::NOW)?, self.cluster_size()),
            None => (
                self.queue_am_limit(app.leaf, partition),
                self.user_am_limit(app.leaf, partition, self.users[app.user].weight),
            ),
        };
        let (mut needs, mut apps) = (self.master_needs(app), Vec::new());
        for idle in self.apps_under(app.leaf).filter(|other| {
            let has_no_work = self.container_count(other) == 1 && other.pending == 0;
            other.has_master_in(partition) && has_no_work && viewer.sees(other, Sight::Full)
        }) {
            if idle.user == app.user {
                needs.user -= &idle.master_size;
            } else if self.measure.fits(&needs.queue, &queue_limit) {
                continue;
            }
            needs.queue -= &idle.master_size;
            apps.push(idle.id);
            if self.measure.fits(&needs.queue, &queue_limit)
                && self.measure.fits(&needs.user, &user_limit)
            {
                let ids: Vec<String> = apps.iter().map(ToString::to_string).collect();
                let text = format!("end what runs no task and asks for none: {}", ids.join(", "));
                return Some(Remedy { apps, ..Remedy::new(RemedyKind::EndApps, text) });
            }
        }
        None
    }
}

//! How much of a leaf one user may hold, and the headroom that follows.

use heddle_model::Resources;
use heddle_model::settings::Calculator;

use crate::admission::Outlook;
use crate::measure::scale;
use crate::state::{App, Lane, LaneId, PartitionId, Queue, QueueKey, User};
use crate::{Reason, Scheduler};

fn divide_up(amount: &Resources, by: f32) -> Resources {
    amount.map(|amount| if by > 0.0 { (amount as f32 / by).ceil() as i64 } else { 0 })
}

impl Scheduler {
    /// The limit of a user who weighs 1. It comes from running sums, whatever the number of users.
    pub(crate) fn base_user_limit(&self, leaf: &Queue, lane: &Lane) -> Resources {
        let (measure, total) = (&self.measure, &self.partitions[lane.runs_in].size);
        let account = &leaf.accounts[lane.runs_in];
        let consumed = match measure.calculator {
            Calculator::Memory => measure.round_up(&account.tally.used),
            Calculator::Dominant => measure.scale_up(total, account.user_shares as f64 / User::ONE),
        };
        let weight = (leaf.active_weight as f64 / User::ONE) as f32;
        let even_share = divide_up(&(&account.used_by_active_users + &measure.step), weight);
        self.bounded_limit(leaf, lane, even_share, &self.current_capacity(leaf, lane, consumed))
    }

    /// The same, kept until the leaf next changes. Fair has no such limit.
    pub(crate) fn user_limit<'a>(&self, leaf: &'a Queue, lane: LaneId) -> &'a Resources {
        leaf.lanes[lane].user_limit.get_or_init(|| match self.fair() {
            None => self.base_user_limit(leaf, &self.lanes[lane]),
            Some(_) => Resources::default(),
        })
    }

    /// The same, if the leaf were shared among all its users, whether they want more or not.
    pub(crate) fn all_users_limit(&self, leaf: &Queue, lane: &Lane) -> Resources {
        let tally = &leaf.accounts[lane.runs_in].tally;
        let consumed = self.measure.round_up(&tally.allocated().max_each(&tally.planned()));
        let current = self.current_capacity(leaf, lane, consumed);
        let weight = leaf.users.values().map(|&user| self.users[user].weight).sum();
        self.bounded_limit(leaf, lane, divide_up(&current, weight), &current)
    }

    /// What users share: the guarantee or, beyond it, one step more than they have.
    fn current_capacity(&self, leaf: &Queue, lane: &Lane, consumed: Resources) -> Resources {
        let guarantee = self.workable_guarantee(leaf, lane.runs_in);
        match self
            .measure
            .compare(&consumed, &guarantee, &self.partitions[lane.runs_in].size)
            .is_lt()
        {
            true => guarantee,
            false => &consumed + &self.measure.step,
        }
    }

    fn bounded_limit(
        &self,
        leaf: &Queue,
        lane: &Lane,
        even_share: Resources,
        current: &Resources,
    ) -> Resources {
        let (measure, total) = (&self.measure, &self.partitions[lane.runs_in].size);
        let floor = scale(current, leaf.policy.minimum_user_percent)
            .map(|amount| amount.saturating_add(99) / 100);
        let limit = measure.larger(even_share, floor, total);
        measure.round_up(&measure.smaller(limit, self.user_ceiling(leaf, lane), total))
    }

    pub(crate) fn workable_guarantee(&self, leaf: &Queue, partition: PartitionId) -> Resources {
        let guarantee = self.guarantee(leaf, partition).clone();
        self.measure.larger(guarantee, self.measure.step.clone(), &self.partitions[partition].size)
    }

    /// The most that a user who weighs 1 may hold, however few others there are.
    pub(crate) fn user_ceiling(&self, leaf: &Queue, lane: &Lane) -> Resources {
        match leaf.policy.user_limit_factor {
            _ if lane.borrows() => self.partitions[lane.runs_in].size.clone(),
            Some(factor) if !self.guarantee(leaf, lane.runs_in).is_zero() => {
                scale(&self.workable_guarantee(leaf, lane.runs_in), factor)
            }
            _ => self.measure.round_down(self.cap(leaf, lane.runs_in)),
        }
    }

    pub(crate) fn weighted(&self, base: &Resources, user: &User) -> Resources {
        match user.weight == 1.0 {
            true => base.clone(),
            false => self.measure.round_down(&scale(base, user.weight)),
        }
    }

    /// A user is served while at or under the limit, so the last container may pass it.
    pub(crate) fn check_user_limit<'a>(
        &'a self,
        app: &App,
        lane_id: LaneId,
        outlook: Outlook<'_>,
    ) -> Result<(), Reason<'a>> {
        let (leaf, user, lane) =
            (&self.queues[app.leaf], &self.users[app.user], &self.lanes[lane_id]);
        let total = &self.partitions[lane.runs_in].size;
        let base = match outlook {
            Outlook::Now { .. } => self.user_limit(leaf, lane_id).clone(),
            Outlook::Planned { .. } => self.base_user_limit(leaf, lane),
        };
        let (used, limit) =
            (self.usage_by(app.user, lane.runs_in, outlook), self.weighted(&base, user));
        // Hadoop finds the dominant resource here by the whole cluster, not by the partition.
        if self.measure.compare(&used, &limit, &self.cluster_size()).is_le() {
            return Ok(());
        }
        let settings = &leaf.settings.leaf;
        let at_ceiling = self.measure.compare(&base, &self.user_ceiling(leaf, lane), total).is_ge();
        let origin = match settings.user_weights.get(&user.name) {
            Some(weight) if weight.value < 1.0 => &weight.origin,
            _ if at_ceiling => &settings.user_limit_factor.origin,
            _ => &settings.minimum_user_percent.origin,
        };
        let used = &user.accounts[lane.runs_in].tally.used;
        Err(Reason::UserLimit { queue: leaf.path(), user: &user.name, used, limit, origin })
    }

    /// What the leaf could hold if no other queue grew.
    pub(crate) fn reachable(&self, leaf: QueueKey, partition: PartitionId) -> Resources {
        let used = &self.queues[leaf].accounts[partition].tally.used;
        let rooms = self.queues.upward(leaf).map(|queue| {
            let account = &queue.accounts[partition];
            self.cap(queue, partition) - &account.tally.used
        });
        &rooms.reduce(|a, b| a.min_each(&b)).unwrap_or_default() + used
    }

    /// Over the partitions that the application has asked for.
    pub(crate) fn capacity_headroom(&self, app: &App) -> Resources {
        let mut asked = app.accounts.iter().filter(|(_, account)| account.asked).map(|(id, _)| id);
        let first = self.headroom_in(app, asked.next().unwrap_or(PartitionId::DEFAULT));
        asked.fold(first, |sum, partition| &sum + &self.headroom_in(app, partition))
    }

    fn headroom_in(&self, app: &App, partition: PartitionId) -> Resources {
        let (leaf, user) = (&self.queues[app.leaf], &self.users[app.user]);
        let limit = self.weighted(&self.base_user_limit(leaf, &self.lanes[partition.0]), user);
        let for_user = &limit - &user.accounts[partition].tally.used;
        let for_queue = &self.reachable(app.leaf, partition) - &leaf.accounts[partition].tally.used;
        self.measure.round_down(&for_user.min_each(&for_queue).at_least_zero())
    }
}

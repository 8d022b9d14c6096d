//! How much of a leaf one user and the AMs may hold, and the headroom that follows.

use heddle_model::Resources;
use heddle_model::settings::Calculator;

use super::Capacity;
use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::{App, Stage};
use crate::measure::scale;
use crate::nodes::{PartitionId, PartitionPair};
use crate::placement::admission::{Admission, Refused};
use crate::policy::{Limits, MasterLimits};
use crate::queues::{Queue, User};

impl Limits for Capacity {
    fn check_limits<'a>(
        &self,
        admission: Admission<'a, '_>,
        app: &App,
        _: &Resources,
    ) -> Result<(), Refused<'a>> {
        let cluster = admission.cluster;
        let reason = match app.stage {
            Stage::AwaitingAmShare => over_am_share(cluster, app),
            _ => over_user_limit(admission, app),
        };
        reason.map_or(Ok(()), |reason| Err(Refused::by_limit(reason, cluster.leaf(app))))
    }

    fn user_limit(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        pair: PartitionPair,
    ) -> Option<Resources> {
        Some(Leaf { cluster, leaf, pair }.user_limit())
    }

    fn most_for_one_user(&self, cluster: &Cluster, leaf: &Queue) -> Option<Resources> {
        let ceiling = Leaf::new(cluster, leaf, PartitionId::DEFAULT).user_ceiling();
        Some(ceiling.min_each(cluster.cap(leaf, PartitionId::DEFAULT)))
    }

    fn master_limits(
        &self,
        cluster: &Cluster,
        leaf: &Queue,
        partition: PartitionId,
        weight: f32,
    ) -> Option<MasterLimits> {
        let (queue, user) = Leaf::new(cluster, leaf, partition).am_limits(weight);
        Some(MasterLimits { queue, user: Some(user) })
    }

    fn runnable_stage(&self) -> Stage {
        Stage::AwaitingAmShare
    }

    fn caps_block(&self) -> bool {
        true
    }

    /// It is the sum over the partitions that the application has asked for.
    fn headroom(&self, cluster: &Cluster, app: &App) -> Resources {
        let headroom_in = |id: PartitionId| {
            let limit = Leaf::new(cluster, cluster.leaf(app), id).user_limit();
            let for_user = &cluster.measure.weighted(limit, cluster.user(app).weight)
                - &cluster.user_tally(app, id).used;
            let for_queue = Admission::now(cluster, id).least_room(app.leaf);
            cluster.measure.round_down(&for_user.min_each(&for_queue).at_least_zero())
        };
        let mut asked = app.wants.iter().filter(|(_, want)| want.has_asked).map(|(id, _)| id);
        let first = asked.next().unwrap_or(PartitionId::DEFAULT);
        [first].into_iter().chain(asked).map(headroom_in).sum()
    }
}

/// A user is served while at or under the limit, so the last container may pass it.
pub(super) fn over_user_limit<'a>(admission: Admission<'a, '_>, app: &App) -> Option<Reason<'a>> {
    let Admission { cluster, pair, outlook } = admission;
    let (leaf, user, measure) = (cluster.leaf(app), cluster.user(app), &cluster.measure);
    let base = admission.user_limit(leaf);
    let (used, limit) =
        (outlook.of_user(cluster, app, pair.runs_in), measure.weighted(base.clone(), user.weight));
    // Hadoop finds the dominant resource here by the whole cluster, not by the partition.
    if measure.compare(&used, &limit, cluster.nodes.size()).is_le() {
        return None;
    }
    let (settings, ceiling) = (&leaf.settings.leaf, Leaf { cluster, leaf, pair }.user_ceiling());
    let is_at_ceiling = measure.compare(&base, &ceiling, cluster.size(pair.runs_in)).is_ge();
    let origin = match settings.user_weights.get(&user.name) {
        Some(weight) if weight.value < 1.0 => &weight.origin,
        _ if is_at_ceiling => &settings.user_limit_factor.origin,
        _ => &settings.minimum_user_percent.origin,
    };
    let used = &user.accounts[pair.runs_in].tally.used;
    Some(Reason::UserLimit { queue: leaf.path(), user: &user.name, used, limit, origin })
}

pub(super) fn over_am_share<'a>(cluster: &'a Cluster, app: &App) -> Option<Reason<'a>> {
    let (leaf, user, partition) = (cluster.leaf(app), cluster.user(app), app.master.partition);
    let in_leaf = &cluster.account(leaf, partition).used_by_masters;
    if in_leaf.is_zero() {
        // Or a small queue could never start anything.
        return None;
    }
    let origin = &leaf.settings_in(cluster.label(partition)).am_fraction.origin;
    let over = |user, used: &'a Resources, limit: Resources| {
        let fits = cluster.measure.fits(&(used + &app.master.size), &limit);
        (!fits).then(|| Reason::AmShare { queue: leaf.path(), user, used, limit, origin })
    };
    let (for_queue, for_user) = Leaf::new(cluster, leaf, partition).am_limits(user.weight);
    over(None, in_leaf, for_queue)
        .or_else(|| over(Some(&user.name), &user.accounts[partition].used_by_masters, for_user))
}

fn divide_up(amount: &Resources, by: f32) -> Resources {
    amount.map(|amount| if by > 0.0 { (amount as f32 / by).ceil() as i64 } else { 0 })
}

/// One leaf in one partition pair. Each limit on a user here is that of a user who weighs 1.
pub(super) struct Leaf<'a> {
    cluster: &'a Cluster,
    leaf: &'a Queue,
    pair: PartitionPair,
}

impl<'a> Leaf<'a> {
    pub fn new(cluster: &'a Cluster, leaf: &'a Queue, partition: PartitionId) -> Leaf<'a> {
        Leaf { cluster, leaf, pair: PartitionPair::own(partition) }
    }

    fn total(&self) -> &'a Resources {
        self.cluster.size(self.pair.runs_in)
    }

    fn guarantee(&self) -> &'a Resources {
        self.cluster.guarantee(self.leaf, self.pair.runs_in)
    }

    /// The guarantee, which counts as at least the minimum allocation.
    pub fn workable_guarantee(&self) -> Resources {
        let measure = &self.cluster.measure;
        measure.larger(self.guarantee().clone(), measure.minimum.clone(), self.total())
    }

    /// It comes from running sums, whatever the number of users.
    fn user_limit(&self) -> Resources {
        let (measure, sums) = (&self.cluster.measure, &self.cluster.ledger[self.leaf.key]);
        let account = &sums.accounts[self.pair.runs_in];
        let consumed = match measure.calculator {
            Calculator::Memory => measure.round_up(&account.tally.used),
            Calculator::Dominant => {
                measure.scale_up(self.total(), account.user_shares as f64 / User::ONE)
            }
        };
        let weight = (sums.active_weight as f64 / User::ONE) as f32;
        let even_share = divide_up(&(&account.used_by_active_users + &measure.minimum), weight);
        self.bounded(even_share, &self.current_capacity(consumed))
    }

    /// The limit if the leaf were shared among all its users, whether they want more or not.
    pub fn all_users_limit(&self) -> Resources {
        let tally = self.cluster.tally(self.leaf, self.pair.runs_in);
        let consumed = self.cluster.measure.round_up(&tally.allocated().max_each(&tally.planned()));
        let current = self.current_capacity(consumed);
        let weight = self.cluster.ledger.users_in(self.leaf.key).map(|user| user.weight).sum();
        self.bounded(divide_up(&current, weight), &current)
    }

    /// What users share: the guarantee or, beyond it, one minimum allocation more than they have.
    fn current_capacity(&self, consumed: Resources) -> Resources {
        let (measure, guarantee) = (&self.cluster.measure, self.workable_guarantee());
        if measure.compare(&consumed, &guarantee, self.total()).is_lt() {
            return guarantee;
        }
        &consumed + &measure.minimum
    }

    fn bounded(&self, even_share: Resources, current: &Resources) -> Resources {
        let (measure, total) = (&self.cluster.measure, self.total());
        let floor = scale(current, self.leaf.settings.leaf.minimum_user_percent.value)
            .map(|amount| amount.saturating_add(99) / 100);
        let limit = measure.larger(even_share, floor, total);
        measure.round_up(&measure.smaller(limit, self.user_ceiling(), total))
    }

    /// The most that a user may hold, however few others there are.
    pub fn user_ceiling(&self) -> Resources {
        match self.leaf.settings.leaf.user_limit_factor.value {
            _ if self.pair.borrows => self.total().clone(),
            Some(factor) if !self.guarantee().is_zero() => {
                scale(&self.workable_guarantee(), factor)
            }
            _ => self.cluster.measure.round_down(self.cluster.cap(self.leaf, self.pair.runs_in)),
        }
    }

    /// What the fraction for AMs is a fraction of. In the default partition, that is what the leaf
    /// could hold if no other queue grew.
    pub fn am_base(&self) -> Resources {
        let (cluster, id) = (self.cluster, self.pair.runs_in);
        let room = Admission::now(cluster, id).least_room(self.leaf.key);
        let reachable = &room + &cluster.tally(self.leaf, id).used;
        let reachable = cluster.measure.round_down(&reachable.at_least_zero());
        let can_grow = id.is_default() && cluster.measure.fits(self.guarantee(), &reachable);
        if can_grow { reachable } else { self.guarantee().clone() }
    }

    /// The limit on all AMs of the leaf, and that on the AMs of a user who has this weight.
    fn am_limits(&self, weight: f32) -> (Resources, Resources) {
        let (cluster, settings) = (self.cluster, &self.leaf.settings.leaf);
        let fraction = self.leaf.settings_in(cluster.label(self.pair.runs_in)).am_fraction.value;
        let for_queue = cluster.measure.scale_up(&self.am_base(), fraction.into());
        let even_part = 1.0 / cluster.ledger[self.leaf.key].active_users.max(1) as f32;
        let part = (even_part.max(settings.minimum_user_percent.value / 100.0) * weight).min(1.0);
        let factor =
            settings.user_limit_factor.value.map_or(fraction, |factor| fraction * part * factor);
        let for_user = cluster.measure.scale_up(self.guarantee(), factor.into());
        (for_queue.clone(), cluster.measure.smaller(for_user, for_queue, self.total()))
    }
}

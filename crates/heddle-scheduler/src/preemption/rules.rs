//! The questions that the planner asks, and which dialect answers each.

use std::time::Duration;

use heddle_model::{Origin, RequestKey, Resources};
use slotmap::SecondaryMap;

use super::Hindrance;
use super::ideal::Ideal;
use crate::Scheduler;
use crate::admission::Taken;
use crate::state::{
    App, AppKey, Container, Due, Ground, PartitionId, Plan, Queue, QueueKey, Victim,
};

/// One container that a request is to get, and on what ground.
#[derive(Clone)]
pub(crate) struct Claim {
    pub app: AppKey,
    pub request: RequestKey,
    pub size: Resources,
    pub ground: Ground,
}

/// What queues and applications are entitled to in one partition, for the length of a round. It
/// follows from containers and demand alone, so making plans does not change it.
pub(crate) struct Survey {
    pub partition: PartitionId,
    /// Capacity.
    pub ideals: SecondaryMap<QueueKey, Ideal>,
    /// Capacity: each leaf's limit for a user who weighs 1, if all its users share it.
    pub user_limits: SecondaryMap<QueueKey, Resources>,
    /// Fair: see [`Scheduler::app_shares`].
    pub app_shares: SecondaryMap<AppKey, f64>,
}

/// Why a container may not be taken, if a setting is all that protects it.
pub(crate) type Spared = Option<Hindrance>;

/// A container that a claim might take, after those in `taken`.
pub(crate) struct Candidate<'a> {
    pub app_key: AppKey,
    pub app: &'a App,
    pub container: &'a Container,
    pub taken: &'a [Taken],
}

impl Scheduler {
    pub(crate) fn survey(&self, partition: PartitionId) -> Survey {
        let leaves = self.queues.all().into_iter().map(|key| (key, &self.queues[key]));
        let leaves = leaves.filter(|(_, queue)| !queue.apps.is_empty());
        let (mut ideals, mut user_limits, mut app_shares) = Default::default();
        if self.fair().is_some() {
            app_shares = leaves.flat_map(|(_, leaf)| self.app_shares(leaf)).collect();
        } else {
            ideals = self.ideals(partition);
            user_limits = leaves
                .map(|(key, leaf)| (key, self.all_users_limit(leaf, &self.lanes[partition.0])))
                .collect();
        }
        Survey { partition, ideals, user_limits, app_shares }
    }

    /// The grounds to try for an application's requests, in order.
    pub(crate) fn grounds(&self, app: &App) -> Vec<Ground> {
        if self.fair().is_some() {
            let minimums = (1..=self.queues[app.leaf].depth).rev().map(Ground::MinShare);
            return minimums.chain([Ground::FairShare]).collect();
        }
        let settings = &self.settings.preemption;
        let grounds = [
            (Ground::Queue(Due::Ideal), true),
            (Ground::Queue(Due::Guarantee), true),
            (Ground::IntraQueue, settings.intra_queue.enabled.value),
            (Ground::Queue(Due::Balanced), settings.balance.value),
        ];
        grounds.into_iter().filter(|(_, enabled)| *enabled).map(|(ground, _)| ground).collect()
    }

    /// Whether the requester's side of the ground holds, whoever the victims may be.
    pub(crate) fn is_owed(&self, survey: &Survey, claim: &Claim) -> bool {
        match claim.ground {
            Ground::Queue(due) => due != Due::Balanced || self.settings.preemption.balance.value,
            Ground::IntraQueue => self.is_owed_in_leaf(survey, claim),
            Ground::FairShare | Ground::MinShare(_) => self.is_starved(survey, claim),
        }
    }

    /// Whether the requester's ancestor `side` may grow by the claim, at a sibling's cost.
    pub(super) fn may_grow(&self, survey: &Survey, claim: &Claim, side: QueueKey) -> bool {
        match claim.ground {
            Ground::Queue(due) => self.is_within_due(survey, due, side, &claim.size),
            Ground::IntraQueue => false,
            Ground::MinShare(depth) if self.queues[side].depth > depth => false,
            Ground::FairShare | Ground::MinShare(_) => self.is_within_share(side, &claim.size),
        }
    }

    /// Whether a queue has more than it is due, so that it might lose a container.
    pub(super) fn is_over(&self, survey: &Survey, ground: Ground, key: QueueKey) -> bool {
        match ground {
            Ground::Queue(due) => self.is_over_due(survey, due, key, &[]),
            Ground::IntraQueue => false,
            Ground::FairShare | Ground::MinShare(_) => {
                self.keeps_share(key, &self.measure.step, &[])
            }
        }
    }

    /// Whether an application might bear a loss, as far as its own share goes.
    pub(super) fn may_lose(&self, survey: &Survey, app: AppKey, loss: &Resources) -> bool {
        self.fair().is_none() || self.app_keeps_share(survey, app, loss)
    }

    /// Whether no further plan of this turn can take a container.
    pub(super) fn is_out_of_reach(&self, survey: &Survey, (app, number): Victim) -> bool {
        let container = self.victim((app, number));
        container.marked_by.is_some() || !self.may_lose(survey, app, &container.size)
    }

    /// The setting that shields a whole leaf, if there is one.
    pub(super) fn shield(&self, survey: &Survey, leaf: &Queue) -> Option<Hindrance> {
        let preemptable = &leaf.settings.preemption.preemptable;
        match preemptable.value {
            false => Some(Hindrance::Exempt(preemptable.origin.clone())),
            true if self.fair().is_none() => self.dead_zone(survey, leaf),
            true => None,
        }
    }

    /// Why no ground gives a container of `size` any victim to look at.
    pub(super) fn unowed_hindrance(
        &self,
        survey: &Survey,
        app: AppKey,
        size: &Resources,
    ) -> Option<Hindrance> {
        if self.fair().is_some() {
            return self.fair_hindrance(survey, app, size);
        }
        let app = &self.apps[app];
        if self.is_within_due(survey, Due::Guarantee, app.leaf, size) {
            return None;
        }
        let capacity =
            &self.queues[app.leaf].settings_in(&self.partitions[survey.partition].label).capacity;
        self.leaf_hindrance(survey, app)
            .or_else(|| Some(Hindrance::PastShare(capacity.origin.clone())))
    }

    /// Whether a claim might take from its own leaf.
    pub(super) fn has_victims_at_home(&self, survey: &Survey, claim: &Claim) -> bool {
        match claim.ground {
            Ground::IntraQueue => self.has_rivals_in_leaf(survey, claim),
            Ground::FairShare => self.has_apps_over_share(survey, self.apps[claim.app].leaf),
            Ground::Queue(_) | Ground::MinShare(_) => false,
        }
    }

    pub(crate) fn may_take(
        &self,
        survey: &Survey,
        claim: &Claim,
        victim: &Candidate<'_>,
    ) -> Result<(), Spared> {
        if victim.app_key == claim.app {
            return Err(None);
        }
        let parting = self.queues.parting(self.apps[claim.app].leaf, victim.app.leaf);
        if parting.is_some_and(|(side, _)| !self.may_grow(survey, claim, side)) {
            return Err(None);
        }
        // The victim's queues, from its leaf up to where the paths part.
        let top = parting.map_or(usize::MAX, |(_, side)| self.queues[side].depth);
        let mut queues = self
            .queues
            .keys_upward(victim.app.leaf)
            .take_while(|&key| self.queues[key].depth >= top);
        match (claim.ground, parting) {
            (Ground::Queue(due), Some(_)) => {
                let is_over = queues.all(|key| self.is_over_due(survey, due, key, victim.taken));
                is_over.then_some(()).ok_or(None)?;
                self.may_take_from_queue(survey, victim)
            }
            (Ground::IntraQueue, None) => self.may_take_in_leaf(survey, claim, victim),
            (Ground::FairShare, _) | (Ground::MinShare(_), Some(_)) => {
                let loss = victim.fair_loss(self);
                let keep_shares = queues.all(|key| self.keeps_share(key, &loss, victim.taken));
                keep_shares.then_some(()).ok_or(None)?;
                self.may_take_from_app(survey, victim)
            }
            _ => Err(None),
        }
    }

    /// Whether a leaf has as much marked as it may have at once.
    pub(super) fn is_paced(&self, survey: &Survey, ground: Ground, leaf: QueueKey) -> bool {
        match ground {
            Ground::Queue(due) => self.has_marked_its_debt(survey, due, leaf),
            Ground::IntraQueue => self.has_marked_its_budget(survey, leaf),
            Ground::FairShare | Ground::MinShare(_) => false,
        }
    }

    /// Whether the cluster may have `more` marked. One plan is always allowed.
    pub(super) fn is_within_budget(&self, more: &Resources) -> bool {
        let root = &self.queues[self.queues.root];
        let marked: Resources =
            root.accounts.iter().map(|(_, account)| &account.tally.marked).sum();
        let cluster = self.cluster_size();
        let budget = crate::fair::decimal(self.settings.preemption.budget.value);
        self.fair().is_some()
            || marked.is_zero()
            || self.measure.share(&(&marked + more), &cluster) <= budget
    }

    pub(super) fn wait_before_kill(&self, ground: Ground) -> Duration {
        match self.fair() {
            Some(fair) => fair.preemption.wait_before_kill,
            None if ground == Ground::Queue(Due::Balanced) => self.settings.preemption.balance_wait,
            None => self.settings.preemption.wait_before_kill,
        }
    }

    pub(super) fn describe_ground(&self, plan: &Plan) -> (&'static str, &Origin) {
        let (leaf, capacity) = (&self.queues[self.apps[plan.app].leaf], &self.settings.preemption);
        let own = &leaf.settings.preemption;
        match plan.ground {
            Ground::Queue(Due::Balanced) => {
                ("under its part of the spare room", &capacity.balance.origin)
            }
            Ground::Queue(_) => ("under its queue's share", &capacity.enabled.origin),
            Ground::IntraQueue if own.up_to_minimum_user_limit.value => {
                ("under its minimum user limit", &own.up_to_minimum_user_limit.origin)
            }
            Ground::IntraQueue => {
                ("owed room within the queue", &capacity.intra_queue.enabled.origin)
            }
            Ground::FairShare => ("under its fair share", &own.fair_share_timeout.origin),
            Ground::MinShare(depth) => {
                let mut queues = self.queues.upward(self.apps[plan.app].leaf);
                let short = queues.find(|queue| queue.depth <= depth).unwrap_or(leaf);
                ("under its queue's minimum", &short.settings.preemption.min_share_timeout.origin)
            }
        }
    }
}

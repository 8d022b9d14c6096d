//! Fair: who has been starved for long enough, and who would still have their share.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::settings::FairPolicy;
use heddle_model::{Resources, Setting};

use super::rules::{Candidate, Claim, Spared, Survey};
use super::{Hindrance, Starved};
use crate::Scheduler;
use crate::admission::{Outlook, Taken};
use crate::fair::{CLUSTER, decimal};
use crate::state::{AppKey, Ground, QueueKey};

/// Shares of applications are worked out in floats. This is far less than a MiB of any cluster.
const SLACK: f64 = 1e-11;

impl Candidate<'_> {
    /// An AM counts as the largest container of its application. Otherwise it would be taken, and
    /// all its tasks with it, where its share does not allow the loss of even one of them.
    pub(super) fn fair_loss(&self, scheduler: &Scheduler) -> Resources {
        let others = self.container.is_master.then(|| scheduler.containers_of(self.app_key));
        others
            .into_iter()
            .flatten()
            .fold(self.container.size.clone(), |most, other| most.max_each(&other.size))
    }
}

impl Scheduler {
    /// A queue's share was divided by its parent's policy, and is compared by it.
    pub(super) fn weigh_for(&self, key: QueueKey, amount: &Resources) -> f64 {
        let parent = self.queues[key].parent;
        self.weigh(
            parent.map_or(FairPolicy::Fair, |parent| self.queues[parent].policy.fair),
            amount,
        )
    }

    fn share_of(&self, key: QueueKey) -> f64 {
        self.weigh_for(key, self.guarantee(&self.queues[key], CLUSTER))
    }

    pub(super) fn is_within_share(&self, key: QueueKey, more: &Resources) -> bool {
        let planned = self.queues[key].accounts[CLUSTER].tally.planned();
        self.weigh_for(key, &(&planned + more)) <= self.share_of(key)
    }

    pub(super) fn keeps_share(&self, key: QueueKey, loss: &Resources, taken: &[Taken]) -> bool {
        let planned = self.usage_of(&self.queues[key], CLUSTER, Outlook::Planned { taken });
        self.weigh_for(key, &(&planned - loss)) >= self.share_of(key)
    }

    fn weigh_app(&self, app: AppKey, amount: &Resources) -> f64 {
        self.weigh(self.queues[self.apps[app].leaf].policy.fair, amount)
    }

    pub(super) fn app_keeps_share(&self, survey: &Survey, app: AppKey, loss: &Resources) -> bool {
        let left = &self.apps[app].accounts[CLUSTER].tally.planned() - loss;
        self.weigh_app(app, &left) >= survey.app_shares.get(app).copied().unwrap_or(0.0) - SLACK
    }

    pub(super) fn has_apps_over_share(&self, survey: &Survey, leaf: QueueKey) -> bool {
        self.queues[leaf]
            .apps
            .values()
            .any(|&app| self.app_keeps_share(survey, app, &self.measure.step))
    }

    pub(super) fn may_take_from_app(
        &self,
        survey: &Survey,
        victim: &Candidate<'_>,
    ) -> Result<(), Spared> {
        let earlier = victim.taken.iter().filter(|taken| taken.app == victim.app_key);
        let loss = &earlier.map(|taken| &taken.size).sum() + &victim.fair_loss(self);
        if !self.app_keeps_share(survey, victim.app_key, &loss) {
            return Err(None);
        }
        let leaf = &self.queues[victim.app.leaf];
        let settings =
            self.fair().map(|fair| &fair.preemption).filter(|_| victim.container.is_master);
        let masters =
            settings.map(|all| all.masters_by_leaf.get(leaf.path()).unwrap_or(&all.masters));
        let protected =
            masters.filter(|masters| !masters.value).map(|m| Hindrance::Masters(m.origin.clone()));
        self.shield(survey, leaf).or(protected).map_or(Ok(()), |hindrance| Err(Some(hindrance)))
    }

    /// Whether `usage` leaves an application under the threshold of its share.
    fn is_under_threshold(&self, survey: &Survey, key: AppKey, usage: &Resources) -> bool {
        let threshold = &self.queues[self.apps[key].leaf].settings.preemption.fair_share_threshold;
        let share = survey.app_shares.get(key).copied().unwrap_or(0.0);
        self.apps[key].pending > 0
            && self.weigh_app(key, usage) < decimal(threshold.value) * share - SLACK
    }

    /// Whether `usage` leaves a queue under its minimum in a resource that `wanted` has.
    fn is_under_minimum(&self, key: QueueKey, usage: &Resources, wanted: &Resources) -> bool {
        let queue = &self.queues[key];
        let is_short =
            |i| wanted.get(i) > 0 && usage.get(i) < queue.settings.fair.minimum.value.get(i);
        queue.policy.has_minimum && (0..self.measure.width()).any(is_short)
    }

    /// Starts and stops the clocks. They go by containers, so marks do not stop them.
    pub(super) fn update_starvation(&mut self, survey: &Survey) {
        let mut starved = Vec::new();
        for (key, app) in survey
            .app_shares
            .keys()
            .map(|key| (key, &self.apps[key]))
            .filter(|(_, app)| app.pending > 0)
        {
            if self.is_under_threshold(survey, key, &app.accounts[CLUSTER].usage.allocated) {
                starved.push(Starved::App(key));
            }
            let pending = app.pending_in(CLUSTER);
            let is_short = |&queue: &QueueKey| {
                self.is_under_minimum(
                    queue,
                    &self.queues[queue].accounts[CLUSTER].tally.allocated(),
                    &pending,
                )
            };
            starved.extend(self.queues.keys_upward(app.leaf).filter(is_short).map(Starved::Queue));
        }
        let since =
            |who| (who, self.preemption.starved_since.get(&who).copied().unwrap_or(self.now));
        self.preemption.starved_since = starved.into_iter().map(since).collect::<BTreeMap<_, _>>();
    }

    /// Whose clock a claim goes by, if it is short at all, and for how long that must have run.
    fn clock_of(
        &self,
        survey: &Survey,
        claim: &Claim,
    ) -> Option<(Starved, &Setting<Option<Duration>>)> {
        let app = &self.apps[claim.app];
        let Ground::MinShare(depth) = claim.ground else {
            let planned = app.accounts[CLUSTER].tally.planned();
            let share = survey.app_shares.get(claim.app)?;
            let is_short = self.is_under_threshold(survey, claim.app, &planned)
                && self.weigh_app(claim.app, &(&planned + &claim.size)) <= share + SLACK;
            let timeout = &self.queues[app.leaf].settings.preemption.fair_share_timeout;
            return is_short.then_some((Starved::App(claim.app), timeout));
        };
        let key = self.queues.keys_upward(app.leaf).find(|&key| self.queues[key].depth == depth)?;
        let queue = &self.queues[key];
        let is_short =
            self.is_under_minimum(key, &queue.accounts[CLUSTER].tally.planned(), &claim.size)
                && self.is_within_share(key, &claim.size);
        is_short.then_some((Starved::Queue(key), &queue.settings.preemption.min_share_timeout))
    }

    pub(super) fn is_starved(&self, survey: &Survey, claim: &Claim) -> bool {
        self.clock_of(survey, claim).is_some() && self.timeout_hindrance(survey, claim).is_none()
    }

    /// Why a claim that is short is not starved yet.
    pub(super) fn timeout_hindrance(&self, survey: &Survey, claim: &Claim) -> Option<Hindrance> {
        let (who, timeout) = self.fair().and_then(|_| self.clock_of(survey, claim))?;
        let Some(wait) = timeout.value else {
            return Some(Hindrance::NoTimeout(timeout.origin.clone()));
        };
        let until = self.preemption.starved_since.get(&who).copied().unwrap_or(self.now) + wait;
        (until > self.now).then(|| Hindrance::Timeout { until, origin: timeout.origin.clone() })
    }

    pub(super) fn fair_hindrance(
        &self,
        survey: &Survey,
        key: AppKey,
        size: &Resources,
    ) -> Option<Hindrance> {
        let (app, root) = (&self.apps[key], &self.queues[self.queues.root]);
        let (leaf, planned) =
            (&self.queues[app.leaf].settings, app.accounts[CLUSTER].tally.planned());
        let free = &self.partitions[CLUSTER].size - &root.accounts[CLUSTER].tally.allocated();
        let has_drf =
            self.queues.upward(app.leaf).all(|queue| queue.policy.fair == FairPolicy::Drf);
        if !has_drf && size.memory <= free.memory && !size.fits_in(&free) {
            Some(Hindrance::MemoryOnly)
        } else if self.weigh_app(key, &(&planned + size)) > survey.app_shares.get(key)? + SLACK {
            Some(Hindrance::PastShare(leaf.fair.weight.origin.clone()))
        } else {
            let threshold = &leaf.preemption.fair_share_threshold.origin;
            (!self.is_under_threshold(survey, key, &planned))
                .then(|| Hindrance::Threshold(threshold.clone()))
        }
    }

    /// No new plan is made while the cluster is not busy enough.
    pub(super) fn utilization_hindrance(&self) -> Option<Hindrance> {
        let threshold = &self.fair()?.preemption.utilization_threshold;
        let tally = &self.queues[self.queues.root].accounts[CLUSTER].tally;
        let (usage, size) = (&tally.used - &tally.held, &self.partitions[CLUSTER].size);
        let usage = (&usage - &tally.marked).max_each(&tally.allocated());
        let used = self.measure.share(&Resources::new(usage.memory, usage.vcores), size);
        (used <= decimal(threshold.value)).then(|| Hindrance::Utilization(threshold.origin.clone()))
    }
}

//! Capacity, within a leaf: between users, and between priorities.

use std::cmp::Ordering;

use heddle_model::Resources;

use super::Hindrance;
use super::rules::{Candidate, Claim, Spared, Survey};
use crate::Scheduler;
use crate::admission::Outlook;
use crate::measure::scale;
use crate::state::{App, QueueKey, UserKey};

const PLANNED: Outlook<'static> = Outlook::Planned { taken: &[] };

impl Scheduler {
    /// How `usage` compares with what a user may have when the leaf is shared by all its users.
    fn against_limit(
        &self,
        survey: &Survey,
        leaf: QueueKey,
        user: UserKey,
        usage: &Resources,
    ) -> Ordering {
        let limit = self.weighted(&survey.user_limits[leaf], &self.users[user]);
        self.measure.compare(usage, &limit, &self.partitions[survey.partition].size)
    }

    pub(super) fn is_owed_in_leaf(&self, survey: &Survey, claim: &Claim) -> bool {
        self.barred_in_leaf(survey, &self.apps[claim.app]).is_none()
    }

    /// The setting by which nothing in its own leaf is preempted for an application.
    fn barred_in_leaf(&self, survey: &Survey, app: &App) -> Option<Hindrance> {
        let settings = &self.settings.preemption.intra_queue;
        let (leaf, partition) = (&self.queues[app.leaf], survey.partition);
        let (own, account) = (&leaf.settings.preemption, &leaf.accounts[partition]);
        let total = &self.partitions[partition].size;
        let switches = [&settings.enabled, &own.preemptable, &own.intra_queue];
        if let Some(off) = switches.into_iter().find(|switch| !switch.value) {
            return Some(Hindrance::InLeaf(off.origin.clone()));
        }
        // Room that has been freed and not yet taken up still counts as the leaf's.
        let usage = account.tally.allocated().max_each(&account.tally.planned());
        let threshold = scale(self.guarantee(leaf, partition), settings.threshold.value);
        if self.measure.compare(&usage, &threshold, total).is_lt() {
            return Some(Hindrance::InLeaf(settings.threshold.origin.clone()));
        }
        let switch = Some(&own.up_to_minimum_user_limit).filter(|switch| switch.value)?;
        let whole = self.measure.larger(self.guarantee(leaf, partition).clone(), usage, total);
        let part =
            f64::from(leaf.policy.minimum_user_percent / 100.0 * self.users[app.user].weight);
        let minimum = self.measure.scale_up(&whole, part);
        let held = self.usage_by(app.user, partition, PLANNED);
        self.measure
            .compare(&held, &minimum, total)
            .is_ge()
            .then(|| Hindrance::AtMinimum(switch.origin.clone()))
    }

    /// For an application whose user has less than an even part of the leaf.
    pub(super) fn leaf_hindrance(&self, survey: &Survey, app: &App) -> Option<Hindrance> {
        let (leaf, partition) = (&self.queues[app.leaf], survey.partition);
        let own = &self.usage_by(app.user, partition, PLANNED) + &self.measure.step;
        let all = leaf.accounts[partition].tally.planned();
        let is_short = self.measure.fits(&own.times(leaf.users.len() as i64), &all);
        let percent = || Hindrance::InLeaf(leaf.settings.leaf.minimum_user_percent.origin.clone());
        is_short.then(|| self.barred_in_leaf(survey, app).unwrap_or_else(percent))
    }

    fn outranks(&self, requester: &App, victim: &App) -> bool {
        self.settings.preemption.intra_queue.priority_first && requester.priority > victim.priority
    }

    pub(super) fn has_rivals_in_leaf(&self, survey: &Survey, claim: &Claim) -> bool {
        let app = &self.apps[claim.app];
        let others = self.queues[app.leaf].apps.values().map(|&other| &self.apps[other]);
        let mut with_tasks =
            others.filter(|other| self.container_count(other) > usize::from(other.managed));
        with_tasks.any(|other| self.is_rival(survey, claim, other, &self.measure.step, PLANNED))
    }

    pub(super) fn may_take_in_leaf(
        &self,
        survey: &Survey,
        claim: &Claim,
        victim: &Candidate<'_>,
    ) -> Result<(), Spared> {
        let outlook = Outlook::Planned { taken: victim.taken };
        let may = !victim.container.is_master
            && self.is_rival(survey, claim, victim.app, &victim.container.size, outlook);
        may.then_some(()).ok_or(None)
    }

    /// Whether `other` may lose a container of `size` to the claim.
    fn is_rival(
        &self,
        survey: &Survey,
        claim: &Claim,
        other: &App,
        size: &Resources,
        outlook: Outlook<'_>,
    ) -> bool {
        let (app, partition) = (&self.apps[claim.app], survey.partition);
        let priority_first = self.settings.preemption.intra_queue.priority_first;
        let may_gain = match other.user == app.user {
            true => app.priority > other.priority,
            false => {
                let after = &self.usage_by(app.user, partition, PLANNED) + &claim.size;
                self.against_limit(survey, app.leaf, app.user, &after).is_le()
                    && !(priority_first && other.priority > app.priority)
            }
        };
        let left = || {
            self.against_limit(
                survey,
                app.leaf,
                other.user,
                &(&self.usage_by(other.user, partition, outlook) - size),
            )
        };
        may_gain
            && (self.outranks(app, other)
                || if priority_first { left().is_ge() } else { left().is_gt() })
    }

    pub(super) fn has_marked_its_budget(&self, survey: &Survey, leaf: QueueKey) -> bool {
        let (account, total) = (
            &self.queues[leaf].accounts[survey.partition],
            &self.partitions[survey.partition].size,
        );
        let budget = scale(
            self.guarantee(&self.queues[leaf], survey.partition),
            self.settings.preemption.intra_queue.budget,
        );
        let marked = &account.tally.marked;
        !marked.is_zero() && self.measure.share(marked, total) >= self.measure.share(&budget, total)
    }
}

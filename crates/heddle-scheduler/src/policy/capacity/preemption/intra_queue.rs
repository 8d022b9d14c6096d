//! Preemption within a leaf: between users, and between priorities.

use heddle_model::Resources;

use super::Snapshot;
use crate::cluster::Cluster;
use crate::demand::App;
use crate::measure::scale;
use crate::placement::admission::Outlook;
use crate::policy::{Candidate, Claim, Spared};
use crate::preemption::Rule;

pub(in crate::policy::capacity) const IN_LEAF: Rule = Rule {
    code: "preemption_within_queue",
    text: "other users of its queue hold the resources, and are not preempted for it",
};
pub(in crate::policy::capacity) const AT_MINIMUM: Rule = Rule {
    code: "preemption_at_minimum",
    text: "nothing is preempted for a user who has their minimum user limit",
};

impl Snapshot {
    /// The setting by which nothing in its own leaf is preempted for an application.
    pub(super) fn barred_in_leaf(&self, cluster: &Cluster, app: &App) -> Spared {
        let (settings, measure) = (&cluster.settings.preemption.intra_queue, &cluster.measure);
        let (leaf, id) = (cluster.leaf(app), self.partition);
        let (own, tally, total) =
            (&leaf.settings.preemption, cluster.tally(leaf, id), cluster.size(id));
        let switches = [&settings.enabled, &own.preemptable, &own.intra_queue];
        if let Some(off) = switches.into_iter().find(|switch| !switch.value) {
            return Some(IN_LEAF.set_by(&off.origin));
        }
        // Room that has been freed and not yet taken up still counts as the leaf's.
        let (usage, guarantee) =
            (tally.allocated().max_each(&tally.planned()), cluster.guarantee(leaf, id));
        if measure.compare(&usage, &scale(guarantee, settings.threshold.value), total).is_lt() {
            return Some(IN_LEAF.set_by(&settings.threshold.origin));
        }
        let switch = Some(&own.up_to_minimum_user_limit).filter(|switch| switch.value)?;
        let part = leaf.settings.leaf.minimum_user_percent.value / 100.0 * cluster.user(app).weight;
        let minimum =
            measure.scale_up(&measure.larger(guarantee.clone(), usage, total), part.into());
        let held = cluster.user_tally(app, id).planned();
        measure.compare(&held, &minimum, total).is_ge().then(|| AT_MINIMUM.set_by(&switch.origin))
    }

    /// For an application whose user has less than an even part of the leaf.
    pub(super) fn why_not_in_leaf(&self, cluster: &Cluster, app: &App) -> Spared {
        let (leaf, users) = (cluster.leaf(app), cluster.ledger.users_in(app.leaf).len());
        let own = &cluster.user_tally(app, self.partition).planned() + &cluster.measure.minimum;
        let all = cluster.tally(leaf, self.partition).planned();
        let is_short = cluster.measure.fits(&own.times(users as i64), &all);
        let percent = || IN_LEAF.set_by(&leaf.settings.leaf.minimum_user_percent.origin);
        is_short.then(|| self.barred_in_leaf(cluster, app).unwrap_or_else(percent))
    }

    pub(super) fn has_rivals_in_leaf(&self, cluster: &Cluster, claim: &Claim) -> bool {
        let has_tasks =
            |app: &&App| cluster.containers.count_of(app.key) > usize::from(app.master.is_managed);
        let mut others =
            cluster.apps_in(cluster.leaf(&cluster.apps[claim.request.app])).filter(has_tasks);
        others.any(|other| {
            self.is_rival(cluster, claim, other, &cluster.measure.minimum, Outlook::PLANNED)
        })
    }

    pub(super) fn may_take_in_leaf(
        &self,
        cluster: &Cluster,
        claim: &Claim,
        victim: &Candidate,
    ) -> bool {
        let (container, outlook) = (victim.container, Outlook::Planned { taken: victim.taken });
        !container.is_master && self.is_rival(cluster, claim, victim.app, &container.size, outlook)
    }

    /// Whether `other` may lose a container of `size` to the claim.
    fn is_rival(
        &self,
        cluster: &Cluster,
        claim: &Claim,
        other: &App,
        size: &Resources,
        outlook: Outlook<'_>,
    ) -> bool {
        let (app, id) = (&cluster.apps[claim.request.app], self.partition);
        let priority_first = cluster.settings.preemption.intra_queue.priority_first;
        // Users are measured by what they may have when all the leaf's users share it.
        let against_limit = |of: &App, usage: Resources| {
            let limit = cluster
                .measure
                .weighted(self.user_limits[app.leaf].clone(), cluster.user(of).weight);
            cluster.measure.compare(&usage, &limit, cluster.size(id))
        };
        let may_gain = if other.user == app.user {
            app.priority > other.priority
        } else {
            against_limit(app, &cluster.user_tally(app, id).planned() + &claim.size).is_le()
                && !(priority_first && other.priority > app.priority)
        };
        let left = || against_limit(other, &outlook.of_user(cluster, other, id) - size);
        may_gain
            && if priority_first {
                app.priority > other.priority || left().is_ge()
            } else {
                left().is_gt()
            }
    }
}

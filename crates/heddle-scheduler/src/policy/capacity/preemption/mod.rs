//! Who is owed room and who must give it: between queues, judged where their paths part, and within
//! a leaf.

mod between_queues;
mod by_priority;
mod ideal;
mod intra_queue;
#[cfg(feature = "audit")]
mod laws;

use std::time::Duration;

use heddle_model::{Origin, Resources};
use slotmap::SecondaryMap;

pub(super) use between_queues::{DEAD_ZONE, shield};
pub(super) use by_priority::has_priority;
pub(super) use intra_queue::{AT_MINIMUM, IN_LEAF};

use super::Capacity;
use super::limits::Leaf;
use crate::cluster::Cluster;
use crate::demand::App;
use crate::measure::decimal;
use crate::nodes::PartitionId;
use crate::policy::{
    Candidate, Claim, Preemption, PreemptionAdvice, ShareSnapshot, Spared, Switches,
};
use crate::preemption::{Plan, PreemptionCause, Rule, WhyNotPreempted};
use crate::queues::{Queue, QueueKey};
use ideal::Ideal;

/// What queues are measured against.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TargetShare {
    /// The guarantee and a part of what others do not want, so that those furthest over pay first.
    Ideal,
    /// For when the ideal finds nobody: there is room enough, but in pieces that are too small.
    Guarantee,
    /// The ideal, when leaves may rise above their guarantees.
    Balanced,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Share(TargetShare),
    Priority,
    InLeaf,
}

/// The causes, in the order in which they are tried.
const CAUSES: [Cause; 5] = [
    Cause::Share(TargetShare::Ideal),
    Cause::Share(TargetShare::Guarantee),
    Cause::Priority,
    Cause::InLeaf,
    Cause::Share(TargetShare::Balanced),
];

fn cause_of(cause: PreemptionCause) -> Cause {
    CAUSES[cause.0]
}

struct Snapshot {
    partition: PartitionId,
    ideals: SecondaryMap<QueueKey, Ideal>,
    /// Each leaf's limit for a user who weighs 1, if all its users share it.
    user_limits: SecondaryMap<QueueKey, Resources>,
}

impl Preemption for Capacity {
    fn switches<'a>(&self, cluster: &'a Cluster) -> Switches<'a> {
        let settings = &cluster.settings.preemption;
        Switches {
            enabled: &settings.enabled,
            observe_only: settings.observe_only.value.then_some(&settings.observe_only.origin),
            pace: Some(&settings.budget.origin),
            interval: settings.interval,
            warns_strictly: false,
            times_starvation: false,
        }
    }

    fn snapshot(&self, cluster: &Cluster, partition: PartitionId) -> Box<dyn ShareSnapshot> {
        let leaves = cluster.queues.all().into_iter().filter(|queue| !queue.apps.is_empty());
        let limit =
            |leaf: &Queue| (leaf.key, Leaf::new(cluster, leaf, partition).all_users_limit());
        let (ideals, user_limits) =
            (ideal::ideals(cluster, partition), leaves.map(limit).collect());
        Box::new(Snapshot { partition, ideals, user_limits })
    }

    fn wait_before_kill(&self, cluster: &Cluster, cause: PreemptionCause) -> Duration {
        match cause_of(cause) {
            Cause::Share(TargetShare::Balanced) => cluster.settings.preemption.balance_wait,
            _ => cluster.settings.preemption.wait_before_kill,
        }
    }

    fn describe<'a>(&self, cluster: &'a Cluster, plan: &Plan) -> (&'static str, &'a Origin) {
        let (all, leaf) =
            (&cluster.settings.preemption, cluster.leaf(&cluster.apps[plan.request.app]));
        let to_minimum = &leaf.settings.preemption.up_to_minimum_user_limit;
        match cause_of(plan.cause) {
            Cause::Share(TargetShare::Balanced) => {
                ("the waiting queue was under its share of the spare capacity", &all.balance.origin)
            }
            Cause::Share(_) => ("the waiting queue was under its share", &all.enabled.origin),
            Cause::Priority => (
                "the waiting queue had a higher priority and was under its guarantee",
                &all.by_priority.origin,
            ),
            Cause::InLeaf if to_minimum.value => {
                ("the waiting user was under the minimum user limit", &to_minimum.origin)
            }
            Cause::InLeaf => (
                "intra-queue preemption favoured the waiting application",
                &all.intra_queue.enabled.origin,
            ),
        }
    }
}

impl ShareSnapshot for Snapshot {
    fn causes(&self, cluster: &Cluster, _: &App) -> Vec<PreemptionCause> {
        let is_on = |cause: &PreemptionCause| match cause_of(*cause) {
            Cause::Share(TargetShare::Balanced) => cluster.settings.preemption.balance.value,
            Cause::Share(_) => true,
            Cause::Priority => cluster.settings.preemption.by_priority.value,
            Cause::InLeaf => cluster.settings.preemption.intra_queue.enabled.value,
        };
        (0..CAUSES.len()).map(PreemptionCause).filter(is_on).collect()
    }

    /// Those who are furthest over will pay in their own time.
    fn yields_to_pace(&self, cause: PreemptionCause) -> bool {
        matches!(cause_of(cause), Cause::Share(TargetShare::Guarantee) | Cause::Priority)
    }

    fn check_owed(&self, cluster: &Cluster, claim: &Claim) -> Result<(), Spared> {
        let is_owed = match cause_of(claim.cause) {
            Cause::Share(TargetShare::Balanced) => cluster.settings.preemption.balance.value,
            Cause::Share(_) => true,
            Cause::Priority => return self.check_owed_by_priority(cluster, claim),
            Cause::InLeaf => {
                self.barred_in_leaf(cluster, &cluster.apps[claim.request.app]).is_none()
            }
        };
        if is_owed { Ok(()) } else { Err(None) }
    }

    fn why_not_owed(&self, cluster: &Cluster, app: &App, size: &Resources) -> Spared {
        let leaf = cluster.leaf(app);
        if self.is_within(cluster, TargetShare::Guarantee, leaf, size) {
            return None;
        }
        let capacity = Capacity.share_setting(cluster, leaf, self.partition);
        self.why_not_in_leaf(cluster, app)
            .or_else(|| Some(WhyNotPreempted::PastShare(capacity.clone())))
    }

    fn may_grow(&self, cluster: &Cluster, claim: &Claim, side: &Queue) -> bool {
        match cause_of(claim.cause) {
            Cause::Share(target) => self.is_within(cluster, target, side, &claim.size),
            // A queue that passed its guarantee would have the room taken back.
            Cause::Priority => {
                has_priority(cluster, side)
                    && self.is_within(cluster, TargetShare::Guarantee, side, &claim.size)
            }
            Cause::InLeaf => false,
        }
    }

    fn is_over(&self, cluster: &Cluster, cause: PreemptionCause, queue: &Queue) -> bool {
        match cause_of(cause) {
            Cause::Share(target) => self.is_beyond(cluster, target, queue, &[]),
            Cause::Priority => !cluster.tally(queue, self.partition).allocated().is_zero(),
            Cause::InLeaf => false,
        }
    }

    fn shield(&self, cluster: &Cluster, cause: PreemptionCause, leaf: &Queue) -> Spared {
        match cause_of(cause) {
            Cause::Priority => Rule::exemption_of(leaf),
            _ => shield(cluster, leaf, self.partition),
        }
    }

    fn has_victims_at_home(&self, cluster: &Cluster, claim: &Claim) -> bool {
        cause_of(claim.cause) == Cause::InLeaf && self.has_rivals_in_leaf(cluster, claim)
    }

    fn may_take(&self, cluster: &Cluster, claim: &Claim, victim: &Candidate) -> Result<(), Spared> {
        match (cause_of(claim.cause), victim.side) {
            (Cause::Priority, Some(_)) => by_priority::may_take(cluster, claim, victim),
            (Cause::Share(target), Some(_)) => self.may_take_from_queue(cluster, target, victim),
            (Cause::InLeaf, None) if self.may_take_in_leaf(cluster, claim, victim) => Ok(()),
            _ => Err(None),
        }
    }

    /// Between queues, a leaf has only a fraction of its excess marked at once, in the hope that the
    /// rest will end by itself.
    fn is_paced(&self, cluster: &Cluster, cause: PreemptionCause, leaf: &Queue) -> bool {
        let (settings, tally) = (&cluster.settings.preemption, cluster.tally(leaf, self.partition));
        let (whole, fraction) = match cause_of(cause) {
            Cause::Share(target) => {
                let excess = &tally.allocated() - self.share(cluster, target, leaf);
                (excess.at_least_zero(), settings.termination_factor)
            }
            Cause::Priority => return false,
            Cause::InLeaf => {
                (cluster.guarantee(leaf, self.partition).clone(), settings.intra_queue.budget)
            }
        };
        let share = |amount| cluster.measure.share(amount, cluster.size(self.partition));
        !tally.marked.is_zero()
            && share(&tally.marked) >= share(&crate::measure::scale(&whole, fraction))
    }

    /// One plan is always allowed.
    fn is_within_budget(&self, cluster: &Cluster, more: &Resources) -> bool {
        let accounts = cluster.ledger[cluster.queues.root()].accounts.iter();
        let marked: Resources = accounts.map(|(_, account)| &account.tally.marked).sum();
        let budget = decimal(cluster.settings.preemption.budget.value);
        marked.is_zero() || cluster.measure.share(&(&marked + more), cluster.nodes.size()) <= budget
    }

    #[cfg(feature = "audit")]
    fn assert_laws(&self, cluster: &Cluster, plan: &Plan) {
        laws::assert_kept(self, cluster, plan);
    }
}

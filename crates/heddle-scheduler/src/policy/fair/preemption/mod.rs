//! Who has been starved for long enough, and who would still have their share after a loss.

#[cfg(feature = "audit")]
mod laws;
mod shares;

use std::time::Duration;

use heddle_model::settings::FairPolicy;
use heddle_model::{Origin, Resources};

pub(super) use shares::Snapshot;

use super::{CLUSTER, Fair, settings_of};
use crate::cluster::Cluster;
use crate::demand::App;
use crate::measure::decimal;
use crate::nodes::PartitionId;
use crate::policy::{Candidate, Claim, Preemption, ShareSnapshot, Spared, Switches};
use crate::preemption::{Plan, PreemptionCause, Rule, Starved, WhyNotPreempted};
use crate::queues::Queue;
use shares::{is_under_minimum, is_within_share, keeps_share};

pub(super) const NO_TIMEOUT: Rule = Rule {
    code: "preemption_no_timeout",
    text: "nothing is preempted for it, as its queue has no preemption timeout",
};
pub(super) const UTILIZATION: Rule =
    Rule { code: "preemption_low_use", text: "the cluster is not busy enough for preemption" };
pub(super) const THRESHOLD: Rule = Rule {
    code: "preemption_threshold",
    text: "it has reached its fair share preemption threshold",
};
pub(super) const MEMORY_ONLY: Rule = Rule {
    code: "preemption_memory_only",
    text: "the scheduling policy preempts only for memory, and it lacks another resource",
};

/// The application is under the threshold of its fair share. Any other cause is the depth of the
/// queue above it that is under its minimum share.
const FAIR_SHARE: PreemptionCause = PreemptionCause(0);

/// The queue whose minimum share a cause is for. A move may have left the path shorter.
fn short_queue<'a>(cluster: &'a Cluster, app: &App, cause: PreemptionCause) -> Option<&'a Queue> {
    cluster.queues.upward(app.leaf).find(|queue| queue.depth == cause.0)
}

impl Preemption for Fair {
    fn switches<'a>(&self, cluster: &'a Cluster) -> Switches<'a> {
        let settings = &settings_of(&cluster.settings).preemption;
        Switches {
            enabled: &settings.enabled,
            observe_only: None,
            pace: None,
            interval: settings.interval,
            warns_strictly: true,
            times_starvation: true,
        }
    }

    fn snapshot(&self, cluster: &Cluster, _: PartitionId) -> Box<dyn ShareSnapshot> {
        Box::new(Snapshot::new(cluster))
    }

    fn wait_before_kill(&self, cluster: &Cluster, _: PreemptionCause) -> Duration {
        settings_of(&cluster.settings).preemption.wait_before_kill
    }

    fn describe<'a>(&self, cluster: &'a Cluster, plan: &Plan) -> (&'static str, &'a Origin) {
        let app = &cluster.apps[plan.request.app];
        let leaf = cluster.leaf(app);
        if plan.cause == FAIR_SHARE {
            return (
                "the waiting application was under its fair share",
                &leaf.settings.preemption.fair_share_timeout.origin,
            );
        }
        let short = short_queue(cluster, app, plan.cause).unwrap_or(leaf);
        (
            "the waiting queue was under its minimum share",
            &short.settings.preemption.min_share_timeout.origin,
        )
    }
}

impl ShareSnapshot for Snapshot {
    fn causes(&self, cluster: &Cluster, app: &App) -> Vec<PreemptionCause> {
        (0..=cluster.leaf(app).depth).rev().map(PreemptionCause).collect()
    }

    /// The clocks go by containers, so marks do not stop them.
    fn starved(&self, cluster: &Cluster) -> Vec<Starved> {
        let mut starved = Vec::new();
        for app in cluster.apps.iter().filter(|app| app.is_active() && app.pending > 0) {
            if self.is_under_threshold(cluster, app, &cluster.app_tally(app, CLUSTER).allocated()) {
                starved.push(Starved::App(app.key));
            }
            let pending = app.pending_in(CLUSTER);
            let is_short =
                |q: &&Queue| is_under_minimum(q, &cluster.tally(q, CLUSTER).allocated(), &pending);
            let short = cluster.queues.upward(app.leaf).filter(is_short);
            starved.extend(short.map(|queue| Starved::Queue(queue.key)));
        }
        starved
    }

    fn check_owed(&self, cluster: &Cluster, claim: &Claim) -> Result<(), Spared> {
        let (app, size) = (&cluster.apps[claim.request.app], &claim.size);
        let (is_short, who, timeout) = if claim.cause == FAIR_SHARE {
            let planned = cluster.app_tally(app, CLUSTER).planned();
            let is_short = self.is_under_threshold(cluster, app, &planned)
                && self.is_within_share(cluster, app, &(&planned + size));
            (
                is_short,
                Starved::App(app.key),
                &cluster.leaf(app).settings.preemption.fair_share_timeout,
            )
        } else {
            let queue = short_queue(cluster, app, claim.cause).ok_or(None)?;
            let is_short = is_under_minimum(queue, &cluster.tally(queue, CLUSTER).planned(), size)
                && is_within_share(cluster, queue, size);
            (is_short, Starved::Queue(queue.key), &queue.settings.preemption.min_share_timeout)
        };
        if !is_short {
            return Err(None);
        }
        let wait = timeout.value.ok_or_else(|| NO_TIMEOUT.set_by(&timeout.origin))?;
        let until = cluster.starvation.since(who).unwrap_or(cluster.now()) + wait;
        if until > cluster.now() {
            return Err(Some(WhyNotPreempted::Timeout { until, origin: timeout.origin.clone() }));
        }
        Ok(())
    }

    fn why_not_owed(&self, cluster: &Cluster, app: &App, size: &Resources) -> Spared {
        let (leaf, planned) =
            (&cluster.leaf(app).settings, cluster.app_tally(app, CLUSTER).planned());
        let free = cluster.size(CLUSTER) - &cluster.tally(cluster.root(), CLUSTER).allocated();
        let by_memory =
            cluster.queues.upward(app.leaf).find(|q| q.settings.fair.policy != FairPolicy::Drf);
        if let Some(queue) =
            by_memory.filter(|_| size.memory <= free.memory && !size.fits_in(&free))
        {
            Some(MEMORY_ONLY.set_by(&super::advice::policy_origin(queue)))
        } else if !app.is_active() {
            None
        } else if !self.is_within_share(cluster, app, &(&planned + size)) {
            Some(WhyNotPreempted::PastShare(leaf.fair.weight.origin.clone()))
        } else {
            let threshold = &leaf.preemption.fair_share_threshold.origin;
            (!self.is_under_threshold(cluster, app, &planned)).then(|| THRESHOLD.set_by(threshold))
        }
    }

    fn pause(&self, cluster: &Cluster) -> Spared {
        let threshold = &settings_of(&cluster.settings).preemption.utilization_threshold;
        let tally = cluster.tally(cluster.root(), CLUSTER);
        let utilization = utilization(cluster, &tally.planned().max_each(&tally.allocated()));
        (utilization <= decimal(threshold.value)).then(|| UTILIZATION.set_by(&threshold.origin))
    }

    fn may_grow(&self, cluster: &Cluster, claim: &Claim, side: &Queue) -> bool {
        (claim.cause == FAIR_SHARE || side.depth <= claim.cause.0)
            && is_within_share(cluster, side, &claim.size)
    }

    fn is_over(&self, cluster: &Cluster, _: PreemptionCause, queue: &Queue) -> bool {
        keeps_share(cluster, queue, &cluster.measure.minimum, &[])
    }

    fn may_lose(&self, cluster: &Cluster, app: &App, loss: &Resources) -> bool {
        self.keeps_share(cluster, app, loss)
    }

    fn has_victims_at_home(&self, cluster: &Cluster, claim: &Claim) -> bool {
        claim.cause == FAIR_SHARE
            && self.has_apps_over_share(cluster, cluster.apps[claim.request.app].leaf)
    }

    fn may_take(&self, cluster: &Cluster, claim: &Claim, victim: &Candidate) -> Result<(), Spared> {
        let Candidate { app, container, taken, side } = *victim;
        // An AM counts as the largest container of its application. Otherwise it would be taken, and
        // all its tasks with it, where its share does not allow the loss of even one of them.
        let others = cluster.containers_of(app.key).take_while(|_| container.is_master);
        let loss = others.fold(container.size.clone(), |most, other| most.max_each(&other.size));
        let earlier = cluster.containers.sum(taken, |taken| taken.app == app.key);
        let keeps_shares = (claim.cause == FAIR_SHARE || side.is_some())
            && victim.losing_queues(cluster).all(|queue| keeps_share(cluster, queue, &loss, taken))
            && self.keeps_share(cluster, app, &(&earlier + &loss));
        if !keeps_shares {
            return Err(None);
        }
        let (leaf, settings) = (cluster.leaf(app), &settings_of(&cluster.settings).preemption);
        let masters = container
            .is_master
            .then(|| settings.masters_by_leaf.get(leaf.path()).unwrap_or(&settings.masters));
        let protected =
            masters.filter(|masters| !masters.value).map(|m| Rule::MASTERS.set_by(&m.origin));
        Rule::exemption_of(leaf).or(protected).map_or(Ok(()), |why| Err(Some(why)))
    }

    #[cfg(feature = "audit")]
    fn assert_laws(&self, cluster: &Cluster, plan: &Plan) {
        laws::assert_kept(cluster, plan);
    }
}

/// How much is in use of all that the root may hold, which goes by memory and vcores alone.
pub(super) fn utilization(cluster: &Cluster, usage: &Resources) -> f64 {
    cluster.measure.share(
        &Resources::new(usage.memory, usage.vcores),
        cluster.guarantee(cluster.root(), CLUSTER),
    )
}

//! The settings that make preemption act for a request.

use heddle_model::settings::FairPolicy;
use heddle_model::{Origin, ResourceTypes, Resources, SettingChange};

use super::{change_in, policy_origin};
use crate::cluster::Cluster;
use crate::demand::{App, Request};
use crate::explain::{leaves_over_share, round_down, spell, weight_for};
use crate::nodes::PartitionId;
use crate::policy::fair::preemption::{
    MEMORY_ONLY, NO_TIMEOUT, Snapshot, THRESHOLD, UTILIZATION, utilization,
};
use crate::policy::fair::shares::is_active;
use crate::policy::fair::{CLUSTER, Fair, has_minimum, settings_of};
use crate::policy::{Lack, PreemptionAdvice, ShareSnapshot};
use crate::preemption::{Rule, WhyNotPreempted};
use crate::queues::Queue;

/// In seconds. It is long enough to ride out a burst.
const TIMEOUT: u32 = 60;

impl PreemptionAdvice for Fair {
    fn lack(&self, cluster: &Cluster, app: &App, request: &Request) -> Option<Lack> {
        let (leaf, id) = (cluster.leaf(app), request.partition);
        let fits = |usage: Resources, times: u32| {
            self.is_within(
                cluster,
                &(&usage + &request.size).times(times.into()),
                cluster.guarantee(leaf, id),
            )
        };
        if fits(cluster.tally(leaf, id).allocated(), 1) {
            return Some(Lack::QueueShare);
        }
        let sharers = self.sharers(cluster, leaf).filter(|&sharers| sharers > 1)?;
        fits(cluster.app_tally(app, id).allocated(), sharers).then_some(Lack::OwnShare)
    }

    /// Under `fair` a queue has a share of memory alone.
    fn is_within(&self, cluster: &Cluster, amount: &Resources, share: &Resources) -> bool {
        amount.memory <= share.memory && cluster.measure.share(amount, share) <= 1.0
    }

    fn share_setting<'a>(&self, _: &Cluster, leaf: &'a Queue, _: PartitionId) -> &'a Origin {
        &leaf.settings.fair.weight.origin
    }

    fn sharers(&self, cluster: &Cluster, leaf: &Queue) -> Option<u32> {
        (leaf.settings.fair.policy != FairPolicy::Fifo)
            .then(|| cluster.ledger[leaf.key].running_apps)
    }

    fn percent_of(
        &self,
        cluster: &Cluster,
        parent: &Queue,
        id: PartitionId,
        percent: u8,
    ) -> Resources {
        cluster.guarantee(parent, id).map(|amount| amount.saturating_mul(percent.into()) / 100)
    }

    fn set_share(
        &self,
        cluster: &Cluster,
        queue: &Queue,
        _: PartitionId,
        percent: u8,
        amount: &Resources,
    ) -> Option<Vec<SettingChange>> {
        let own = &queue.settings.fair;
        let active = || cluster.queues.siblings(queue).filter(|other| is_active(cluster, other));
        if active().any(has_minimum) {
            // No weight gets past another's minimum.
            let value =
                spell(cluster, &amount.max_each(&own.minimum.value), ResourceTypes::MEMORY, 0);
            return Some(vec![change_in(queue, "minResources", &own.minimum.origin, value)]);
        }
        let others = active().map(|other| f64::from(other.settings.fair.weight.value)).sum();
        Some(vec![change_in(queue, "weight", &own.weight.origin, weight_for(percent, others))])
    }

    fn clear_the_way(
        &self,
        cluster: &Cluster,
        app: &App,
        request: &Request,
        _: Lack,
        why: Option<&WhyNotPreempted>,
    ) -> Vec<SettingChange> {
        let (own, snapshot) = (&cluster.leaf(app).settings.preemption, Snapshot::new(cluster));
        let mut all = Vec::from_iter(why.cloned());
        if !cluster.queues.upward(app.leaf).any(has_minimum)
            || own.min_share_timeout.value.is_none()
        {
            let timeout = &own.fair_share_timeout;
            all.extend(timeout.value.is_none().then(|| NO_TIMEOUT.set_by(&timeout.origin)));
            all.extend(snapshot.why_not_owed(cluster, app, &request.size));
        }
        all.extend(snapshot.pause(cluster));
        // One leaf that can give is enough.
        let over = leaves_over_share(cluster, self, app, request.partition).into_iter();
        let shields: Option<Vec<_>> = over.map(Rule::exemption_of).collect();
        all.extend(shields.into_iter().flatten().next());
        all.iter().flat_map(|why| undo(cluster, app, why)).collect()
    }

    fn with_larger_share(
        &self,
        cluster: &Cluster,
        app: &App,
        request: &Request,
    ) -> Vec<SettingChange> {
        let own = &cluster.leaf(app).settings.preemption;
        let (timeout, threshold) = (&own.fair_share_timeout, &own.fair_share_threshold);
        let has_some = !cluster.app_tally(app, request.partition).allocated().is_zero();
        let next = [
            timeout.value.is_none().then(|| NO_TIMEOUT.set_by(&timeout.origin)),
            (has_some && threshold.value < 1.0).then(|| THRESHOLD.set_by(&threshold.origin)),
        ];
        next.iter().flatten().flat_map(|why| undo(cluster, app, why)).collect()
    }
}

fn undo(cluster: &Cluster, app: &App, why: &WhyNotPreempted) -> Vec<SettingChange> {
    let WhyNotPreempted::Setting(rule, origin) = why else { return Vec::new() };
    let leaf = cluster.leaf(app);
    vec![match *rule {
        NO_TIMEOUT if origin.key.contains("inShare") => {
            let short = cluster.queues.upward(app.leaf).find(|queue| has_minimum(queue));
            change_in(short.unwrap_or(leaf), "minSharePreemptionTimeout", origin, TIMEOUT)
        }
        NO_TIMEOUT => change_in(leaf, "fairSharePreemptionTimeout", origin, TIMEOUT),
        THRESHOLD => change_in(leaf, "fairSharePreemptionThreshold", origin, 1),
        UTILIZATION => {
            let now = utilization(cluster, &cluster.tally(cluster.root(), CLUSTER).allocated());
            SettingChange::new(origin.clone(), round_down(now - 0.01))
        }
        Rule::EXEMPT | Rule::MASTERS => SettingChange::new(origin.clone(), true),
        MEMORY_ONLY => return share_all_resources(cluster),
        _ => return Vec::new(),
    }]
}

/// Victims are judged by their own queues' policies, so every queue needs `drf`.
fn share_all_resources(cluster: &Cluster) -> Vec<SettingChange> {
    let default = &settings_of(&cluster.settings).dynamic_queue.fair;
    let for_all = (default.policy != FairPolicy::Drf).then(|| Origin {
        key: "<defaultQueueSchedulingPolicy>".into(),
        place: default.policy_place.clone(),
    });
    let own = cluster.queues.all().into_iter().filter(|queue| {
        let own = &queue.settings.fair;
        !queue.dynamic && own.policy != FairPolicy::Drf && own.policy_place.is_some()
    });
    let origins = for_all.into_iter().chain(own.map(policy_origin));
    origins.map(|origin| SettingChange::new(origin, "drf")).collect()
}

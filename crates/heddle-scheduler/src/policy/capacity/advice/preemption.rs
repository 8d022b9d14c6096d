//! The settings that make preemption act for a request.

use heddle_model::settings::{MANAGER_PACKAGE, MONITOR_PREFIX, PREEMPTION_POLICY};
use heddle_model::{Origin, Resources, SettingChange};

use super::{capacities, change_am_share, change_in, queue_key};
use crate::cluster::Cluster;
use crate::demand::{App, Request};
use crate::explain::{change, leaves_over_share, number, round_down};
use crate::measure::scale;
use crate::nodes::PartitionId;
use crate::policy::capacity::Capacity;
use crate::policy::capacity::preemption::{AT_MINIMUM, DEAD_ZONE, IN_LEAF, has_priority, shield};
use crate::policy::{Lack, PreemptionAdvice};
use crate::preemption::{Rule, WhyNotPreempted};
use crate::queues::Queue;

impl PreemptionAdvice for Capacity {
    /// A leaf may pass its own guarantee while an ancestor is short.
    fn lack(&self, cluster: &Cluster, app: &App, request: &Request) -> Option<Lack> {
        let (id, measure) = (request.partition, &cluster.measure);
        let has = |queue| cluster.tally(queue, id).allocated();
        let mut below_root = cluster.queues.upward(app.leaf).filter(|queue| queue.depth > 0);
        if below_root.any(|q| measure.fits(&(&has(q) + &request.size), cluster.guarantee(q, id))) {
            return Some(Lack::QueueShare);
        }
        let users = cluster.ledger.users_in(app.leaf).len() as i64;
        let even = (&cluster.user_tally(app, id).allocated() + &request.size).times(users);
        (users > 1 && measure.fits(&even, &has(cluster.leaf(app)))).then_some(Lack::OwnShare)
    }

    fn share_setting<'a>(&self, cluster: &Cluster, leaf: &'a Queue, id: PartitionId) -> &'a Origin {
        &leaf.settings_in(cluster.label(id)).capacity.origin
    }

    fn percent_of(
        &self,
        cluster: &Cluster,
        parent: &Queue,
        id: PartitionId,
        percent: u8,
    ) -> Resources {
        let of_parent = f32::from(percent) / 100.0;
        scale(cluster.size(id), of_parent * cluster.guaranteed_portion(parent, id).fraction)
    }

    fn set_share(
        &self,
        cluster: &Cluster,
        queue: &Queue,
        partition: PartitionId,
        percent: u8,
        amount: &Resources,
    ) -> Option<Vec<SettingChange>> {
        capacities::set_share(cluster, queue, partition, percent, amount)
    }

    fn clear_the_way(
        &self,
        cluster: &Cluster,
        app: &App,
        request: &Request,
        lack: Lack,
        why: Option<&WhyNotPreempted>,
    ) -> Vec<SettingChange> {
        let mut changes = Vec::from_iter(why.and_then(|why| undo(cluster, app, request, why)));
        let observe_only = &cluster.settings.preemption.observe_only;
        changes.extend(
            observe_only.value.then(|| SettingChange::new(observe_only.origin.clone(), false)),
        );
        if lack == Lack::OwnShare || matches!(why, Some(WhyNotPreempted::Setting(IN_LEAF, _))) {
            changes.extend(preempt_within(cluster, cluster.leaf(app), request.partition));
            return changes;
        }
        // One leaf that can give is enough.
        let over = leaves_over_share(cluster, self, app, request.partition).into_iter();
        let shields: Option<Vec<_>> =
            over.map(|leaf| shield(cluster, leaf, request.partition)).collect();
        changes.extend(
            shields.iter().flatten().next().and_then(|why| undo(cluster, app, request, why)),
        );
        changes
    }

    fn other_ways(
        &self,
        cluster: &Cluster,
        app: &App,
        request: &Request,
    ) -> Vec<Vec<SettingChange>> {
        let balance = &cluster.settings.preemption.balance;
        vec![
            Vec::from_iter(
                (!balance.value).then(|| SettingChange::new(balance.origin.clone(), true)),
            ),
            preempt_within(cluster, cluster.leaf(app), request.partition),
            outrank_siblings(cluster, app),
        ]
    }

    fn switch_on(&self, cluster: &Cluster) -> Option<SettingChange> {
        let switch = &cluster.settings.preemption.enabled.origin;
        let policy = format!("{MANAGER_PACKAGE}{PREEMPTION_POLICY}");
        // The list keeps the policies that it has.
        let list = format!("{},{policy}", cluster.settings.preemption.other_policies.join(","));
        switch
            .key
            .ends_with(".policies")
            .then(|| SettingChange::new(switch.clone(), list.trim_start_matches(',')))
    }

    fn quicken(&self, cluster: &Cluster) -> Vec<SettingChange> {
        let keys = ["total_preemption_per_round", "natural_termination_factor"];
        keys.map(|name| change(cluster, &format!("{MONITOR_PREFIX}{name}"), 1)).into()
    }
}

/// Turns preemption by priority on, and puts each queue on the path above its siblings.
fn outrank_siblings(cluster: &Cluster, app: &App) -> Vec<SettingChange> {
    let mut changes = Vec::new();
    for queue in cluster.queues.upward(app.leaf).filter(|queue| !queue.dynamic) {
        let highest = cluster.queues.siblings(queue).map(|other| other.settings.priority).max();
        let Some((parent, highest)) = cluster.queues.parent(queue).zip(highest) else { continue };
        let set =
            |queue, name, value: String| SettingChange::new(queue_key(cluster, queue, name), value);
        if !has_priority(cluster, queue) {
            changes.push(set(parent, "ordering-policy", "priority-utilization".to_owned()));
        }
        if queue.settings.priority <= highest {
            changes.push(set(queue, "priority", highest.saturating_add(1).to_string()));
        }
    }
    let switch = &cluster.settings.preemption.by_priority;
    changes.extend((!switch.value).then(|| SettingChange::new(switch.origin.clone(), true)));
    changes
}

fn undo(
    cluster: &Cluster,
    app: &App,
    request: &Request,
    why: &WhyNotPreempted,
) -> Option<SettingChange> {
    let WhyNotPreempted::Setting(rule, origin) = why else { return None };
    match *rule {
        Rule::EXEMPT | AT_MINIMUM => Some(SettingChange::new(origin.clone(), false)),
        DEAD_ZONE => Some(SettingChange::new(origin.clone(), 0)),
        Rule::MASTERS => {
            let (id, label) = (request.partition, cluster.label(request.partition));
            let mut over = leaves_over_share(cluster, &Capacity, app, id).into_iter();
            let victim = over.find(|leaf| leaf.settings_in(label).am_fraction.origin == *origin)?;
            let kept = cluster.account(victim, id).used_by_masters.memory - request.size.memory;
            let fraction =
                round_down(kept as f64 / cluster.guarantee(victim, id).memory.max(1) as f64);
            Some(change_am_share(cluster, victim, id, fraction.min(1.0)))
        }
        _ => None,
    }
}

/// Removes all that keeps the users of a leaf from being evened out.
fn preempt_within(cluster: &Cluster, leaf: &Queue, id: PartitionId) -> Vec<SettingChange> {
    let (settings, own) = (&cluster.settings.preemption.intra_queue, &leaf.settings.preemption);
    let usage =
        cluster.measure.share(&cluster.tally(leaf, id).allocated(), cluster.guarantee(leaf, id));
    let least = &leaf.settings.leaf.minimum_user_percent;
    let even = (100 / cluster.ledger.users_in(leaf.key).len()).max(1);
    let allow = |name, origin| change_in(cluster, leaf, name, origin, false);
    let changes = [
        (!settings.enabled.value)
            .then(|| SettingChange::new(settings.enabled.origin.clone(), true)),
        (!own.preemptable.value).then(|| allow("disable_preemption", &own.preemptable.origin)),
        (!own.intra_queue.value)
            .then(|| allow("intra-queue-preemption.disable_preemption", &own.intra_queue.origin)),
        (usage > 0.0 && usage < number(settings.threshold.value.into()))
            .then(|| SettingChange::new(settings.threshold.origin.clone(), round_down(usage))),
        (least.value > even as f32)
            .then(|| change_in(cluster, leaf, "minimum-user-limit-percent", &least.origin, even)),
    ];
    changes.into_iter().flatten().collect()
}

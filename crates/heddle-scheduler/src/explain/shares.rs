//! How much share a queue needs, so that containers are preempted for it.

use heddle_model::{Resources, SettingChange};

use crate::cluster::Cluster;
use crate::demand::{App, Request};
use crate::measure::scale;
use crate::nodes::PartitionId;
use crate::policy::PreemptionAdvice;
use crate::queues::Queue;

/// The leaves other than the application's that are over their shares, the furthest first.
pub(crate) fn leaves_over_share<'a>(
    cluster: &'a Cluster,
    policy: &dyn PreemptionAdvice,
    app: &App,
    id: PartitionId,
) -> Vec<&'a Queue> {
    let (has, share) =
        (|leaf| cluster.tally(leaf, id).allocated(), |leaf| cluster.guarantee(leaf, id));
    let mut leaves = cluster.queues.all();
    leaves.retain(|&q| {
        q.is_leaf && q.key != app.leaf && !policy.is_within(cluster, &has(q), share(q))
    });
    leaves.sort_by_key(|&leaf| -cluster.borrowed(leaf, id));
    leaves
}

/// Raises the nearest share on the path that is too small, and whose siblings have room to give:
/// for the whole request, but to no more than half of what the siblings are due. A leaf that has
/// already borrowed more than that is advised nothing, since the others would keep next to no share.
pub(super) fn raise_share(
    cluster: &Cluster,
    policy: &dyn PreemptionAdvice,
    app: &App,
    request: &Request,
) -> Vec<SettingChange> {
    let (id, leaf) = (request.partition, cluster.leaf(app));
    let (has, sharers) =
        (|queue| cluster.tally(queue, id).allocated(), policy.sharers(cluster, leaf));
    let half_of_the_rest = (cluster.guarantee(leaf, id) + cluster.size(id)).map(|sum| sum / 2);
    let is_alone = has(cluster.root()) == has(leaf);
    if !is_alone && !policy.is_within(cluster, &has(leaf), &half_of_the_rest) {
        return Vec::new();
    }
    let even = (&cluster.app_tally(app, id).allocated() + &request.size)
        .times(sharers.unwrap_or(0).into());
    let raise = |queue| {
        let parent = cluster.queues.parent(queue)?;
        let least = (&has(queue) + &request.size).max_each(&even);
        if has(parent) == has(queue)
            || policy.is_within(cluster, &least, cluster.guarantee(queue, id))
        {
            return None;
        }
        let half_way = (&has(queue) + cluster.guarantee(parent, id)).map(|amount| amount / 2);
        let all = &has(queue) + &request.size.times(request.count.into());
        let wanted = all.min_each(&half_way).min_each(cluster.cap(queue, id)).max_each(&least);
        let holds = |&percent: &u8| {
            policy.is_within(cluster, &wanted, &policy.percent_of(cluster, parent, id, percent))
        };
        policy.set_share(
            cluster,
            queue,
            id,
            (1..100).find(holds)?,
            &cluster.measure.round_up(&wanted),
        )
    };
    // Otherwise every level needs more. Where applications share the leaf, the room may come from them.
    let kept = if sharers.is_some() { Resources::default() } else { has(leaf) };
    let everywhere =
        || raise_guarantee(cluster, policy, app, id, &(&kept + &request.size).max_each(&even));
    cluster.queues.upward(app.leaf).find_map(raise).or_else(everywhere).unwrap_or_default()
}

/// Gives a leaf a share of `wanted`. An ancestor that has less gets twice that, to leave its other
/// children some.
pub(crate) fn raise_guarantee(
    cluster: &Cluster,
    policy: &dyn PreemptionAdvice,
    app: &App,
    id: PartitionId,
    wanted: &Resources,
) -> Option<Vec<SettingChange>> {
    let (mut above, mut changes) = (1.0, Vec::new());
    for pair in Vec::from_iter(cluster.queues.upward(app.leaf)).windows(2).rev() {
        let [own, parent] =
            [pair[0], pair[1]].map(|queue| cluster.guaranteed_portion(queue, id).fraction);
        let part = if parent > 0.0 { own / parent } else { 0.0 };
        let holds = |part: f32, amount| {
            policy.is_within(cluster, amount, &scale(cluster.size(id), part * above))
        };
        let amount = wanted.times(if pair[0].is_leaf { 1 } else { 2 });
        if holds(part, &amount) {
            above *= part;
        } else if let Some(percent) =
            (1..100).find(|&percent| holds(f32::from(percent) / 100.0, &amount))
        {
            changes.extend(policy.set_share(cluster, pair[0], id, percent, &amount)?);
            above *= f32::from(percent) / 100.0;
        } else {
            // It cannot have twice as much, so what it has must do.
            above *= holds(part, wanted).then_some(part)?;
        }
    }
    Some(changes)
}

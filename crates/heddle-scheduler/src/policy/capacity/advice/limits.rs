//! The values that lift the limits on users and on AMs. What a higher limit allows goes first to
//! those ahead in the line, so each value covers them too.

use heddle_model::{Resources, SettingChange};

use super::{caps, change_am_share, change_in, queue_key};
use crate::cluster::Cluster;
use crate::demand::{App, Request};
use crate::explain::{MasterNeeds, demand_of, raise_guarantee, round_down, round_up};
use crate::policy::capacity::Capacity;
use crate::policy::capacity::limits::Leaf;
use crate::queues::Queue;

pub(super) fn lift_user_limit(
    cluster: &Cluster,
    app: &App,
    request: &Request,
) -> Vec<SettingChange> {
    let (leaf, user, id) = (cluster.leaf(app), cluster.user(app), request.partition);
    let (settings, measure) = (&leaf.settings.leaf, &cluster.measure);
    let own = cluster.apps_in(leaf).filter(|other| other.user == app.user);
    let (used, more) =
        (&user.accounts[id].tally.used, demand_of(own, id).min_each(cluster.size(id)));
    let wanted = (used + &more).min_each(cluster.cap(leaf, id)).max_each(&(used + &request.size));
    let guarantee = Leaf::new(cluster, leaf, id).workable_guarantee();
    let mut changes = Vec::new();

    let mut weight = f64::from(user.weight.max(1.0));
    let all = (&(&cluster.tally(leaf, id).used - used) + &wanted).max_each(&guarantee);
    let percent = (100.0 * measure.share(&wanted, &all) / weight).ceil();
    let least = &settings.minimum_user_percent;
    let has_rivals = cluster.ledger[leaf.key].active_users > u32::from(user.asking_apps > 0);
    if has_rivals && percent > least.value.into() {
        // Hadoop refuses a weight that would give its user more than the whole queue.
        let heaviest = settings.user_weights.values().map(|w| w.value).fold(1.0, f32::max);
        if percent as f32 * heaviest <= 100.0 {
            changes.push(change_in(
                cluster,
                leaf,
                "minimum-user-limit-percent",
                &least.origin,
                percent,
            ));
        } else {
            weight = round_down(100.0 / f64::from(least.value.max(1.0)));
        }
    }
    if weight as f32 > user.weight {
        let name = format!("user-settings.{}.weight", user.name);
        changes.push(SettingChange::new(queue_key(cluster, leaf, &name), weight));
    }

    let (most, factor) =
        (&settings.user_limit_factor, round_up(measure.share(&wanted, &guarantee) / weight));
    if most.value.is_some_and(|most| factor as f32 > most) && !cluster.guarantee(leaf, id).is_zero()
    {
        changes.insert(0, change_in(cluster, leaf, "user-limit-factor", &most.origin, factor));
    }
    changes
}

/// There is no change if the queue is too small for any fraction to do.
pub(super) fn lift_am_share(cluster: &Cluster, app: &App) -> Vec<SettingChange> {
    let (leaf, id) = (cluster.leaf(app), app.master.partition);
    let base = Leaf::new(cluster, leaf, id).am_base();
    am_fractions(cluster, app, &base, cluster.guarantee(leaf, id)).unwrap_or_default()
}

/// Makes the queue twice what the AMs need, so that tasks fit too.
pub(super) fn grow_for_masters(cluster: &Cluster, app: &App) -> Option<Vec<SettingChange>> {
    let (leaf, id) = (cluster.leaf(app), app.master.partition);
    let wanted = MasterNeeds::up_to(cluster, app).queue.times(2);
    let cap_for =
        |queue: &Queue| &(&cluster.tally(queue, id).used - &cluster.tally(leaf, id).used) + &wanted;
    if !cluster.measure.fits(&cap_for(cluster.root()), cluster.size(id)) {
        return None;
    }
    let mut changes = caps::raise(cluster, app, id, &cap_for);
    let base = Leaf::new(cluster, leaf, id).am_base().max_each(&wanted);
    // Only in the default partition do AMs get a part of what the queue could borrow.
    match am_fractions(cluster, app, &base, cluster.guarantee(leaf, id)).filter(|_| id.is_default())
    {
        Some(fractions) => changes.extend(fractions),
        None => {
            changes.extend(raise_guarantee(cluster, &Capacity, app, id, &wanted)?);
            changes.extend(am_fractions(cluster, app, &base, &wanted)?);
        }
    }
    Some(changes)
}

/// The queue's limit is a fraction of `base`, and the user's is one of `guarantee`.
fn am_fractions(
    cluster: &Cluster,
    app: &App,
    base: &Resources,
    guarantee: &Resources,
) -> Option<Vec<SettingChange>> {
    let (leaf, id) = (cluster.leaf(app), app.master.partition);
    let (settings, needs) = (&leaf.settings.leaf, MasterNeeds::up_to(cluster, app));
    let current = leaf.settings_in(cluster.label(id)).am_fraction.value;
    let for_queue = round_up(cluster.measure.times(&needs.queue, base));

    // Each user in the line becomes an active one, and they divide the share.
    let even_part = 1.0 / cluster.ledger.users_in(leaf.key).len() as f32;
    let part = even_part.max(settings.minimum_user_percent.value / 100.0);
    let part = f64::from((part * cluster.user(app).weight).min(1.0));
    let of_guarantee = cluster.measure.times(&needs.user, guarantee);
    let factor = settings.user_limit_factor.value.map(f64::from);
    let for_user = round_up(of_guarantee / factor.map_or(1.0, |factor| factor * part));

    let change = |to: f64| (to as f32 > current).then(|| change_am_share(cluster, leaf, id, to));
    // A large fraction lets AMs crowd out their tasks, so one user's need goes to the factor.
    let most = if factor.is_some() { for_queue.max(0.5) } else { 1.0 };
    if for_queue <= 1.0 && for_user <= most {
        return Some(change(for_queue.max(for_user)).into_iter().collect());
    }
    let factor = round_up(of_guarantee / (for_queue.max(current.into()) * part));
    if for_queue > 1.0 || !factor.is_finite() {
        return None;
    }
    let factor =
        change_in(cluster, leaf, "user-limit-factor", &settings.user_limit_factor.origin, factor);
    Some(change(for_queue).into_iter().chain([factor]).collect())
}

//! The values that give a queue a part of its parent. Siblings' capacities must still add up, so this
//! often takes several changes.

use std::cmp::Reverse;
use std::mem::discriminant;

use heddle_model::settings::{Part, Share};
use heddle_model::{Label, Resources, SettingChange};

use super::{as_vector, in_partition, queue_key};
use crate::cluster::Cluster;
use crate::demand::App;
use crate::explain::{number, round_down, weight_for};
use crate::nodes::PartitionId;
use crate::policy::capacity::auto_create::is_managed;
use crate::queues::Queue;

/// A queue's capacity for a label, unless it is none at all.
fn capacity<'a>(queue: &'a Queue, label: &Label) -> Option<&'a Share> {
    let share = &queue.settings.partitions.get(label)?.capacity.value;
    (*share != Share::percent(0.0)).then_some(share)
}

/// The number that is stated for a resource type, of whatever kind.
fn stated(share: Option<&Share>, resource_type: usize) -> f64 {
    share.map_or(0.0, |share| match share.part(resource_type) {
        Part::Percent(part) | Part::Weight(part) => part.into(),
        Part::Absolute(amount) => amount as f64,
    })
}

/// Gives each queue on the path that has nothing of a partition an even part of its parent.
pub(super) fn give_partition(cluster: &Cluster, app: &App, id: PartitionId) -> Vec<SettingChange> {
    let (label, path) = (cluster.label(id), Vec::from_iter(cluster.queues.upward(app.leaf)));
    let (mut whole, mut changes) = (cluster.size(id).clone(), Vec::new());
    for queue in path.into_iter().rev().skip(1) {
        if capacity(queue, label).is_some() {
            whole = cluster.guarantee(queue, id).clone();
            continue;
        }
        let others = cluster.queues.siblings(queue).filter(|q| capacity(q, label).is_some());
        let percent = (100 / (1 + others.count())).max(1) as u8;
        whole = whole.map(|amount| amount.saturating_mul(percent.into()) / 100);
        match set_share(cluster, queue, id, percent, &whole) {
            Some(more) => changes.extend(more),
            None => return Vec::new(),
        }
    }
    changes
}

/// Gives a queue `percent` of its parent, which is `amount`, in the kind of capacity that its
/// siblings have. What they must give up comes from those that hold the most.
pub(super) fn set_share(
    cluster: &Cluster,
    queue: &Queue,
    id: PartitionId,
    percent: u8,
    amount: &Resources,
) -> Option<Vec<SettingChange>> {
    let (label, parent) = (cluster.label(id), cluster.queues.parent(queue)?);
    if is_managed(&parent.settings) {
        // All its leaves have one template, and those that come last get nothing.
        let template = &queue.settings.partitions.get(label)?.capacity;
        let even = round_down(100.0 / parent.children.len() as f64);
        let helps =
            matches!(template.value, Share::Uniform(Part::Percent(now)) if now != even as f32);
        return helps.then(|| vec![SettingChange::new(template.origin.clone(), even)]);
    }

    let siblings = cluster.queues.siblings(queue);
    let mut donors = Vec::from_iter(siblings.filter(|q| capacity(q, label).is_some()));
    donors.sort_by_key(|donor| Reverse(cluster.tally(donor, id).used.memory));
    let mut shares = donors.iter().chain([&queue]).filter_map(|q| capacity(q, label));
    let model = shares.clone().next().or(capacity(queue, &Label::default()));
    let kind = model.map_or(Part::Percent(0.0), |share| share.part(0));
    let types = cluster.measure.types.all().len();
    let is_alike = |share: &Share| {
        let is_plain = matches!((share, kind), (Share::Uniform(_), _) | (_, Part::Absolute(_)));
        is_plain && (0..types).all(|i| discriminant(&share.part(i)) == discriminant(&kind))
    };
    if !shares.all(is_alike) {
        return None;
    }

    let name = in_partition(label, "capacity");
    let set =
        |queue: &Queue, value: String| SettingChange::new(queue_key(cluster, queue, &name), value);
    let others: f64 = donors.iter().map(|donor| stated(capacity(donor, label), 0)).sum();
    match kind {
        Part::Weight(_) => Some(vec![set(queue, format!("{}w", weight_for(percent, others)))]),
        Part::Percent(_) => {
            let percent = f64::from(percent).max(number(100.0 - others));
            let (mut excess, mut changes) =
                (others + percent - 100.0, vec![set(queue, percent.to_string())]);
            for donor in &donors {
                let has = stated(capacity(donor, label), 0);
                let given = number(excess.min(has - 1.0));
                if given > 0.0 {
                    excess -= given;
                    changes.push(set(donor, number(has - given).to_string()));
                }
            }
            (number(excess) <= 0.0).then_some(changes)
        }
        Part::Absolute(_) => {
            let amounts =
                |q: &Queue| Resources::from_fn(types, |i| stated(capacity(q, label), i) as i64);
            let own = amounts(queue).max_each(&cluster.measure.counted(amount));
            let mut changes = vec![set(queue, as_vector(cluster, &own))];
            if !donors.is_empty() {
                // A parent that gave some up would leave its children with more than it has.
                let spare = |donor: &Queue| &amounts(donor) - &(&own - &amounts(queue));
                let donor = donors.iter().find(|donor| {
                    let spare = spare(donor);
                    donor.is_leaf && spare.memory > 0 && Resources::default().fits_in(&spare)
                })?;
                changes.push(set(donor, as_vector(cluster, &spare(donor))));
            }
            Some(changes)
        }
    }
}

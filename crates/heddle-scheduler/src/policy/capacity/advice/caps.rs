//! The values that lift queues' maximums.

use heddle_model::settings::{Part, Share};
use heddle_model::{Resources, SettingChange};

use super::{as_vector, change_in, in_partition};
use crate::cluster::Cluster;
use crate::demand::App;
use crate::nodes::PartitionId;
use crate::policy::capacity::shares::Siblings;
use crate::queues::Queue;

/// A maximum is a part of the parent's, so the values are worked out from the top down.
pub(super) fn raise(
    cluster: &Cluster,
    app: &App,
    id: PartitionId,
    wanted: &dyn Fn(&Queue) -> Resources,
) -> Vec<SettingChange> {
    let (label, path) = (cluster.label(id), Vec::from_iter(cluster.queues.upward(app.leaf)));
    let (mut above, mut changes) =
        (cluster.full_cap(cluster.root(), id).portion.clone(), Vec::new());
    for queue in path.into_iter().rev().skip(1) {
        let (maximum, wanted) =
            (&queue.settings_in(label).maximum, wanted(queue).min_each(&above.amount));
        let siblings = Siblings::new(cluster, id, &above);
        let mut cap = siblings.cap(&maximum.value);
        if !cluster.measure.fits(&wanted, &cap.amount) {
            let (share, value) = maximum_for(cluster, &siblings, &wanted, &maximum.value);
            let name = in_partition(label, "maximum-capacity");
            changes.insert(0, change_in(cluster, queue, &name, &maximum.origin, value));
            cap = siblings.cap(&share);
        }
        above = cap;
    }
    changes
}

/// The least maximum of the same kind as `current` that holds `wanted`, and its text.
fn maximum_for(
    cluster: &Cluster,
    siblings: &Siblings<'_>,
    wanted: &Resources,
    current: &Share,
) -> (Share, String) {
    let (measure, cap) = (&cluster.measure, |share: &Share| siblings.cap(share).amount);
    if let Share::Uniform(_) = current {
        let holds = |&percent: &u8| measure.fits(wanted, &cap(&Share::percent(percent.into())));
        let percent = (1..100).find(holds).unwrap_or(100);
        return (Share::percent(percent.into()), percent.to_string());
    }
    let (present, least) = (cap(current), measure.counted(wanted));
    let amounts = Resources::from_fn(measure.types.all().len(), |i| match current.part(i) {
        Part::Absolute(0) => 0,
        Part::Absolute(amount) => amount.max(least.get(i)),
        Part::Percent(_) | Part::Weight(_) => present.get(i).max(least.get(i)),
    });
    (Share::Each(amounts.amounts().map(Part::Absolute).collect()), as_vector(cluster, &amounts))
}

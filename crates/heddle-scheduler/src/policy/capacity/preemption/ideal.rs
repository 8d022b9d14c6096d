//! How a partition would be shared if all demand were met in proportion to guarantees.

use std::collections::BTreeMap;

use heddle_model::Resources;
use slotmap::SecondaryMap;

use crate::cluster::Cluster;
use crate::division::{Claimant, by_column, divide};
use crate::nodes::PartitionId;
use crate::policy::capacity::limits::Leaf;
use crate::queues::{Queue, QueueKey};

#[derive(Clone, Default)]
pub(super) struct Ideal {
    /// The share if no leaf rises above its guarantee, and the share if leaves may.
    pub plain: Resources,
    pub balanced: Resources,
    /// What it has and can use, within its cap.
    wanted: Resources,
    /// What it keeps whatever the others want: usage within its guarantee, and any that is exempt.
    kept: Resources,
    /// The usage above the guarantees of leaves that may be preempted.
    exposed: Resources,
}

type Ideals = SecondaryMap<QueueKey, Ideal>;

pub(super) fn ideals(cluster: &Cluster, id: PartitionId) -> Ideals {
    let (queues, mut ideals) = (cluster.queues.all(), Ideals::new());
    for queue in queues.iter().rev() {
        let (usage, guarantee) =
            (cluster.tally(queue, id).allocated(), cluster.guarantee(queue, id));
        let children = || queue.children.iter().map(|&child| &ideals[child]);
        let mut wanted: Resources = children().map(|child| &child.wanted).sum();
        let mut exposed: Resources = children().map(|child| &child.exposed).sum();
        if queue.is_leaf {
            wanted = &usage + &usable_demand(cluster, queue, id);
            if queue.settings.preemption.preemptable.value {
                exposed = (&usage - guarantee).at_least_zero();
            }
        }
        let kept = usage.min_each(guarantee).max_each(&(&usage - &exposed));
        let wanted = wanted.min_each(cluster.cap(queue, id));
        ideals.insert(queue.key, Ideal { wanted, kept, exposed, ..Ideal::default() });
    }

    let root = &mut ideals[cluster.queues.root()];
    (root.plain, root.balanced) = (cluster.size(id).clone(), cluster.size(id).clone());
    for parent in queues.iter().filter(|queue| !queue.is_leaf) {
        let plain = share_out(cluster, parent, id, &ideals, false);
        let balances = cluster.settings.preemption.balance.value;
        let balanced =
            if balances { share_out(cluster, parent, id, &ideals, true) } else { plain.clone() };
        for ((&child, plain), balanced) in parent.children.iter().zip(plain).zip(balanced) {
            (ideals[child].plain, ideals[child].balanced) = (plain, balanced);
        }
    }
    ideals
}

/// What a leaf's active applications ask for, as far as their users could ever be given it.
fn usable_demand(cluster: &Cluster, leaf: &Queue, id: PartitionId) -> Resources {
    let mut by_user = BTreeMap::<_, Resources>::new();
    for app in cluster.apps_in(leaf).filter(|app| app.is_active()) {
        *by_user.entry(app.user).or_default() += &app.pending_in(id);
    }
    let usable = by_user.into_iter().map(|(user, pending)| {
        let (user, ceiling) = (&cluster.ledger[user], Leaf::new(cluster, leaf, id).user_ceiling());
        let most = &cluster.measure.weighted(ceiling, user.weight) + &cluster.measure.minimum;
        pending.min_each(&(&most - &user.accounts[id].tally.allocated()).at_least_zero())
    });
    usable.sum()
}

fn share_out(
    cluster: &Cluster,
    parent: &Queue,
    id: PartitionId,
    ideals: &Ideals,
    balances: bool,
) -> Vec<Resources> {
    let total = if balances { &ideals[parent.key].balanced } else { &ideals[parent.key].plain };
    by_column(cluster.measure.width(), |i| {
        let claimant = |child: &Queue| {
            let (ideal, guarantee) = (&ideals[child.key], cluster.guarantee(child, id).get(i));
            let (least, mut most) = (ideal.kept.get(i), ideal.wanted.get(i));
            if child.is_leaf && !balances {
                most = most.min(guarantee.max(cluster.tally(child, id).allocated().get(i)));
            }
            Claimant { weight: guarantee as f64, least, most: most.max(least) }
        };
        let mut claimants = Vec::from_iter(cluster.queues.children(parent).map(claimant));
        // Queues with no guarantee share what the others leave, equally.
        for (share, claimant) in divide(total.get(i), &claimants).into_iter().zip(&mut claimants) {
            if claimant.weight > 0.0 {
                (claimant.least, claimant.most) = (share, share);
            }
            claimant.weight = 1.0;
        }
        divide(total.get(i), &claimants)
    })
}

//! Who might lose a container, so that a search need not read the others' containers.
//!
//! This only rules out those whom the policy would spare without a reason to report.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use heddle_model::Resources;
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use super::WhyNotPreempted;
use super::under_cap::UnderCap;
use super::victims::{Effort, Victims};
use crate::cluster::Cluster;
use crate::demand::AppKey;
use crate::queues::{Queue, QueueKey};

/// The queues that had containers to give for one cause, when a turn first asked.
#[derive(Default)]
pub(super) struct VictimQueues {
    /// For each parent, its children among those queues.
    children: BTreeMap<QueueKey, Vec<QueueKey>>,
    /// The applications that could give as far as their own shares go, and their leaves.
    apps: SecondaryMap<AppKey, QueueKey>,
    /// If a leaf that is over is shielded: the shield of the one that has borrowed most.
    shield: Option<WhyNotPreempted>,
    /// For each queue whose cap has been in a claim's way: the containers of these leaves.
    under_caps: RefCell<BTreeMap<QueueKey, (FxHashSet<QueueKey>, UnderCap)>>,
}

/// Those of the leaves that one claim may take from.
pub(super) struct Sources<'a> {
    all: &'a VictimQueues,
    leaves: FxHashSet<QueueKey>,
    /// False while the cluster has as much marked as it may. There is no source then.
    pub may_mark: bool,
    /// Whether each of the leaves has as much marked as it may.
    is_paced: bool,
}

impl VictimQueues {
    pub fn new(Victims { cluster, shares, claim }: Victims<'_>) -> VictimQueues {
        let mut all = VictimQueues::default();
        for queue in cluster.queues.all().into_iter().rev() {
            let apps = cluster
                .apps_in(queue)
                .filter(|app| shares.may_lose(cluster, app, &Resources::default()));
            all.apps.extend(apps.map(|app| (app.key, queue.key)));
            if let Some(parent) = queue.parent
                && (queue.is_leaf || all.children.contains_key(&queue.key))
                && shares.is_over(cluster, claim.cause, queue)
            {
                match queue.is_leaf.then(|| shares.shield(cluster, claim.cause, queue)).flatten() {
                    Some(shield) => all.shield = Some(shield),
                    None => all.children.entry(parent).or_default().push(queue.key),
                }
            }
        }
        if all.shield.is_some() {
            // An exempt leaf is not over its ideal share, which has all that it holds.
            let shielded = |leaf: &Queue| {
                let borrowed =
                    Some(cluster.borrowed(leaf, claim.partition)).filter(|&mib| mib > 0)?;
                Some((borrowed, shares.shield(cluster, claim.cause, leaf)?))
            };
            let leaves = cluster.queues.all().into_iter().filter(|queue| queue.is_leaf);
            let most = leaves.filter_map(shielded).min_by_key(|(borrowed, _)| -borrowed);
            all.shield = most.map(|(_, shield)| shield).or(all.shield);
        }
        all
    }

    /// `None` if nobody is over where the claim is under.
    pub fn open_to(&self, victims: Victims<'_>, effort: &mut Effort) -> Option<Sources<'_>> {
        let (Victims { cluster, shares, claim }, home) = (victims, victims.app().leaf);
        let (mut queues, mut may_grow) = (Vec::new(), false);
        for side in cluster.queues.upward(home) {
            if let Some(parent) = side.parent
                && shares.may_grow(cluster, claim, side)
            {
                may_grow = true;
                let siblings = self.children.get(&parent).into_iter().flatten();
                queues.extend(siblings.filter(|&&sibling| sibling != side.key));
            }
        }
        queues.extend(shares.has_victims_at_home(cluster, claim).then_some(home));
        if queues.is_empty() {
            effort.note(self.shield.clone().filter(|_| may_grow));
            return None;
        }
        let may_mark = shares.is_within_budget(cluster, &cluster.measure.minimum);
        effort.paced |= !may_mark;
        let mut leaves = FxHashSet::default();
        while let Some(key) = queues.pop().filter(|_| may_mark) {
            match self.children.get(&key) {
                Some(children) => queues.extend(children),
                None => _ = leaves.insert(key),
            }
        }
        let is_paced =
            leaves.iter().all(|&leaf| shares.is_paced(cluster, claim.cause, &cluster.queues[leaf]));
        Some(Sources { all: self, leaves, may_mark, is_paced })
    }

    /// A plan has been made for `app`, which may have moved it in the order of victims.
    pub fn note_plan_for(&mut self, app: AppKey) {
        if let Some(leaf) = self.apps.get(app) {
            self.under_caps.get_mut().retain(|_, (leaves, _)| !leaves.contains(leaf));
        }
    }
}

impl Sources<'_> {
    pub fn has(&self, app: AppKey) -> bool {
        self.all.apps.get(app).is_some_and(|leaf| self.leaves.contains(leaf))
    }

    /// Whether a search can find no victim, and already knows that the pace is why.
    pub fn are_used_up(&self, effort: &Effort) -> bool {
        self.is_paced && effort.paced
    }

    pub fn under_cap(&self, cluster: &Cluster, top: &Queue) -> RefMut<'_, UnderCap> {
        RefMut::map(self.all.under_caps.borrow_mut(), |all| {
            let (leaves, list) = all.entry(top.key).or_default();
            if *leaves != self.leaves {
                *list =
                    UnderCap::new(cluster, cluster.apps_under(top).filter(|app| self.has(app.key)));
                leaves.clone_from(&self.leaves);
            }
            list
        })
    }

    pub fn leaf_count(&self) -> usize {
        self.leaves.len()
    }
}

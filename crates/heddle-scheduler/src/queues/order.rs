//! The order in which siblings are served in each partition pair, and what searches have learnt of
//! each subtree. A change marks only its own leaf as stale, and only that path is ordered anew.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound;

use heddle_model::{QueuePath, Resources};
use slotmap::SecondaryMap;

use super::{Queue, QueueKey};
use crate::demand::{NodeWait, NodeWaits};
use crate::nodes::{ByPartition, Nodes, PartitionPair};
use crate::placement::Work;

#[derive(Clone, Default)]
pub(crate) struct ServiceOrder {
    /// A queue has an entry once something has happened in it.
    queues: SecondaryMap<QueueKey, ByPartition<Listing, PartitionPair>>,
    stale: Vec<(QueueKey, PartitionPair)>,
    /// The leaves whose [`NoFit`] holds only until certain nodes gain room.
    node_waits: ByPartition<NodeWaits<QueueKey>, PartitionPair>,
}

/// A queue's place in the search of one pair.
#[derive(Clone, Default)]
struct Listing {
    /// The children that may have something to serve.
    children: BTreeSet<Child>,
    /// The children that have only requests which were passed over, and the bounds on all of those.
    passed: Option<Box<(BTreeSet<Child>, PassedOver)>>,
    /// The key that the parent lists this queue under, if it does.
    rank: Option<QueueRank>,
    no_fit: Option<NoFit>,
    /// In a leaf, the limit of a user who weighs 1, once it has been read.
    user_limit: OnceCell<Resources>,
    is_stale: bool,
}

pub(crate) type Child = (QueueRank, QueueKey);

/// Lower is served first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueRank {
    pub class: u8,
    pub priority: Reverse<i32>,
    pub score: Score,
    pub tie: Tie,
}

/// What orders siblings that are otherwise equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tie {
    Sequence(u64),
    Name(QueuePath),
}

/// Up to three numbers, compared in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score(u64, u32, u32);

impl Score {
    /// The bits of floats that are not negative order as the floats do.
    pub fn of([first, second, third]: [f64; 3]) -> Score {
        Score(first.to_bits(), (second as f32).to_bits(), (third as f32).to_bits())
    }
}

/// What a search of a subtree left behind when it found nothing. It holds until the subtree changes.
#[derive(Clone, Default)]
pub(crate) struct NoFit {
    /// Room under the subtree's caps that is too little for its next container. Queues that rank
    /// after it do not get that room, or small containers would starve a large one.
    pub blocked_headroom: Resources,
    pub passed_over: Option<Box<PassedOver>>,
}

/// Bounds on the requests that were within their limits, but found no node.
#[derive(Clone)]
pub(crate) struct PassedOver {
    /// For those that were too large for every open node: the least that a node would need to have
    /// free, and the smallest size. The others wait for certain nodes.
    pub too_large: Option<[Resources; 2]>,
    pub largest: Resources,
}

impl PassedOver {
    pub fn widen(&mut self, more: &PassedOver) {
        self.largest = self.largest.max_each(&more.largest);
        if let Some(new) = &more.too_large {
            let old = self.too_large.as_ref().unwrap_or(new);
            self.too_large = Some([0, 1].map(|i| old[i].min_each(&new[i])));
        }
    }
}

impl Listing {
    fn unlist(&mut self, child: &Child) {
        if !self.children.remove(child) {
            self.passed.take_if(|passed| passed.0.remove(child) && passed.0.is_empty());
        }
    }
}

impl ServiceOrder {
    #[inline]
    fn listing(&self, key: QueueKey, pair: PartitionPair) -> Option<&Listing> {
        self.queues.get(key)?.get(pair)
    }

    #[inline]
    fn listing_mut(&mut self, key: QueueKey, pair: PartitionPair) -> &mut Listing {
        self.queues.entry(key).expect("the queue exists").or_default().entry(pair)
    }

    /// The next step of a walk through the children in the order of service, which starts from `None`.
    pub fn next_child(
        &self,
        key: QueueKey,
        pair: PartitionPair,
        last: Option<&Child>,
        with_passed: bool,
    ) -> Option<&Child> {
        let listing = self.listing(key, pair)?;
        let after = (last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let passed = listing.passed.as_deref().filter(|_| with_passed).map(|passed| &passed.0);
        [Some(&listing.children), passed]
            .into_iter()
            .filter_map(|set| set?.range(after).next())
            .min()
    }

    /// The bounds on the requests of the children that a walk may skip.
    pub fn passed_children(&self, key: QueueKey, pair: PartitionPair) -> Option<&PassedOver> {
        Some(&self.listing(key, pair)?.passed.as_deref()?.1)
    }

    pub fn has_children(&self, key: QueueKey, pair: PartitionPair) -> bool {
        self.listing(key, pair).is_some_and(|own| !own.children.is_empty() || own.passed.is_some())
    }

    pub fn no_fit(&self, key: QueueKey, pair: PartitionPair) -> Option<&NoFit> {
        self.listing(key, pair)?.no_fit.as_ref()
    }

    /// Keeps a leaf's user limit until the leaf next changes.
    pub fn user_limit(
        &self,
        leaf: QueueKey,
        pair: PartitionPair,
        work_out: impl FnOnce() -> Resources,
    ) -> Resources {
        match self.listing(leaf, pair) {
            Some(listing) => listing.user_limit.get_or_init(work_out).clone(),
            None => work_out(),
        }
    }

    pub fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    /// Notes that a leaf's usage or demand has changed in these pairs.
    #[inline]
    pub fn mark(&mut self, leaf: QueueKey, pairs: impl Iterator<Item = PartitionPair>) {
        pairs.for_each(|pair| {
            if !std::mem::replace(&mut self.listing_mut(leaf, pair).is_stale, true) {
                self.stale.push((leaf, pair));
            }
        });
    }

    /// Notes a change that bears on all that a leaf has and wants, in whichever partition.
    pub fn mark_everywhere(&mut self, leaf: QueueKey) {
        let listings = self.queues.entry(leaf).expect("the queue exists").or_default();
        for (pair, listing) in listings.iter_mut() {
            if !std::mem::replace(&mut listing.is_stale, true) {
                self.stale.push((leaf, pair));
            }
        }
    }

    /// The caller relists each queue from this leaf up to root.
    pub fn pop_stale(&mut self) -> Option<(QueueKey, PartitionPair)> {
        self.stale.pop()
    }

    /// Forgets what is known of a queue, and lists it under `rank` or not at all.
    pub fn relist(&mut self, queue: &Queue, pair: PartitionPair, rank: Option<QueueRank>) {
        let listing = self.listing_mut(queue.key, pair);
        let had_no_fit = listing.no_fit.take().is_some();
        listing.is_stale = false;
        listing.user_limit.take();
        if let Some(parent) = queue.parent.filter(|_| had_no_fit || listing.rank != rank) {
            let old = std::mem::replace(&mut listing.rank, rank.clone());
            let parent = self.listing_mut(parent, pair);
            if let Some(old) = old {
                parent.unlist(&(old, queue.key));
            }
            parent.children.extend(rank.map(|rank| (rank, queue.key)));
        }
        if had_no_fit {
            self.node_waits.entry(pair).remove(queue.key);
        }
    }

    /// Keeps what a search has learnt. A queue that blocks no headroom is skipped from now on, and
    /// leaves the order if it has passed nothing over.
    pub fn record(&mut self, queue: &Queue, pair: PartitionPair, no_fit: NoFit) {
        let listing = self.listing_mut(queue.key, pair);
        let NoFit { blocked_headroom, passed_over } = listing.no_fit.insert(no_fit).clone();
        let Some((parent, rank)) = queue.parent.zip(listing.rank.clone()) else { return };
        if blocked_headroom.is_zero() && passed_over.is_none() {
            listing.rank = None;
        }
        let (parent, child) = (self.listing_mut(parent, pair), (rank, queue.key));
        parent.unlist(&child);
        if !blocked_headroom.is_zero() {
            parent.children.insert(child);
        } else if let Some(bounds) = passed_over {
            let passed =
                parent.passed.get_or_insert_with(|| (BTreeSet::new(), *bounds.clone()).into());
            passed.0.insert(child);
            passed.1.widen(&bounds);
        }
    }

    /// Has a leaf's [`NoFit`] end with `wait`.
    pub fn wait_for_nodes(&mut self, leaf: QueueKey, pair: PartitionPair, wait: NodeWait) {
        self.node_waits.entry(pair).insert(leaf, wait);
    }

    /// Marks the leaves whose wait for nodes is over.
    pub fn wake_for_nodes(&mut self, nodes: &Nodes, pair: PartitionPair, work: &Work) {
        for leaf in self.node_waits.entry(pair).end_due(nodes, pair, work) {
            self.mark(leaf, std::iter::once(pair));
        }
    }

    /// The count of scheduling opportunities at which the first leaf's locality delay ends.
    pub fn first_end(&self, pair: PartitionPair) -> Option<u64> {
        self.node_waits.get(pair)?.first_end()
    }

    /// The caller then marks every leaf that has applications.
    pub fn clear(&mut self) {
        *self = ServiceOrder::default();
    }
}

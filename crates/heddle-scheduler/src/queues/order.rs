//! The order in which siblings are served in each partition pair, and what searches have learnt of
//! each subtree. A change marks only its own leaf as stale, and only that path is ordered anew.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use heddle_model::{QueuePath, Resources};
use slotmap::SecondaryMap;

use super::{Queue, QueueKey};
use crate::nodes::{ByPartition, PartitionPair};

#[derive(Clone, Default)]
pub(crate) struct ServiceOrder {
    /// A queue has an entry once something has happened in it.
    queues: SecondaryMap<QueueKey, ByPartition<Listing, PartitionPair>>,
    stale: Vec<(QueueKey, PartitionPair)>,
}

/// A queue's place in the search of one pair.
#[derive(Clone, Default)]
struct Listing {
    /// The children that may have something to serve.
    children: BTreeSet<(QueueRank, QueueKey)>,
    /// The key that the parent lists this queue under, if it does.
    rank: Option<QueueRank>,
    no_fit: Option<NoFit>,
    /// In a leaf, the limit of a user who weighs 1, once it has been read.
    user_limit: OnceCell<Resources>,
    is_stale: bool,
}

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

/// Bounds on the requests that were within their limits, but too large for every open node.
#[derive(Clone)]
pub(crate) struct PassedOver {
    /// The least that a node would need to have free.
    pub least_free: Resources,
    pub smallest: Resources,
    pub largest: Resources,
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

    /// The children that may have something to serve, in the order of service.
    pub fn children(&self, key: QueueKey, pair: PartitionPair) -> impl Iterator<Item = QueueKey> {
        let children = self.listing(key, pair).map(|listing| listing.children.iter());
        children.unwrap_or_default().map(|&(_, child)| child)
    }

    pub fn has_children(&self, key: QueueKey, pair: PartitionPair) -> bool {
        self.listing(key, pair).is_some_and(|listing| !listing.children.is_empty())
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
        (listing.is_stale, listing.no_fit) = (false, None);
        listing.user_limit.take();
        if let Some(parent) = queue.parent.filter(|_| listing.rank != rank) {
            let old = std::mem::replace(&mut listing.rank, rank.clone());
            let siblings = &mut self.listing_mut(parent, pair).children;
            if let Some(old) = old {
                siblings.remove(&(old, queue.key));
            }
            siblings.extend(rank.map(|rank| (rank, queue.key)));
        }
    }

    /// Keeps what a search has learnt. A queue that cannot affect the next search leaves the order.
    pub fn record(&mut self, queue: &Queue, pair: PartitionPair, no_fit: NoFit) {
        let listing = self.listing_mut(queue.key, pair);
        if let Some(parent) = queue.parent
            && no_fit.blocked_headroom.is_zero()
            && no_fit.passed_over.is_none()
            && let Some(rank) = listing.rank.take()
        {
            self.listing_mut(parent, pair).children.remove(&(rank, queue.key));
        } else {
            listing.no_fit = Some(no_fit);
        }
    }

    /// The caller then marks every leaf that has applications.
    pub fn clear(&mut self) {
        *self = ServiceOrder::default();
    }
}

//! The open slots of an index in the order of their use, for clusters that do not take nodes in a round.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::NodeOrder;

/// Whether a node is left for last, and then an amount of memory. The lowest is chosen.
pub(super) type Score = (bool, i64);

#[derive(Clone)]
pub(super) struct SortedSlots {
    packs: bool,
    scores: BTreeMap<usize, Score>,
    slots: BTreeSet<(Score, usize)>,
}

impl SortedSlots {
    /// `None` for the round, which needs no sorting.
    pub fn new(order: NodeOrder) -> Option<SortedSlots> {
        let (scores, slots) = Default::default();
        (order != NodeOrder::Spread).then_some(SortedSlots {
            packs: order == NodeOrder::Pack,
            scores,
            slots,
        })
    }

    /// `memory` is what the node has free and in all, unless it is closed.
    pub fn set(&mut self, slot: usize, memory: Option<[i64; 2]>) {
        if let Some(old) = self.scores.remove(&slot) {
            self.slots.remove(&(old, slot));
        }
        if let Some([free, size]) = memory {
            let score = if self.packs { (free == size, free) } else { (false, size - free) };
            self.scores.insert(slot, score);
            self.slots.insert((score, slot));
        }
    }

    pub fn score(&self, slot: usize) -> Score {
        self.scores[&slot]
    }

    /// In order, every slot that has this much memory free, and perhaps others.
    pub fn with_free(&self, memory: i64) -> impl Iterator<Item = usize> {
        let least = if self.packs { memory } else { i64::MIN };
        let class = move |is_last| {
            self.slots.range(((is_last, least), 0)..=((is_last, i64::MAX), usize::MAX))
        };
        class(false).chain(class(true)).map(|&(_, slot)| slot)
    }
}

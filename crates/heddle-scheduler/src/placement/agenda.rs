//! The partition pairs that are worth a search. An idle heartbeat wakes none, and costs a constant.

use std::collections::{BTreeMap, BTreeSet};

use crate::nodes::{Nodes, PartitionId, PartitionPair};

#[derive(Clone, Default)]
pub(crate) struct Agenda {
    /// The pairs in which something has changed since a search last found nothing.
    awake: BTreeSet<PartitionPair>,
    /// For a pair that is asleep, the count of scheduling opportunities at which a delay ends.
    wake_at: BTreeMap<PartitionPair, u64>,
}

impl Agenda {
    pub fn first(&self) -> Option<PartitionPair> {
        self.awake.first().copied()
    }

    #[inline]
    pub fn wake(&mut self, pair: PartitionPair) {
        self.awake.insert(pair);
    }

    /// A search has found nothing, and will not before `until` unless something changes.
    pub fn sleep(&mut self, pair: PartitionPair, until: Option<u64>) {
        self.awake.remove(&pair);
        match until {
            Some(until) => self.wake_at.insert(pair, until),
            None => self.wake_at.remove(&pair),
        };
    }

    /// How many scheduling opportunities the delays that end first still wait for, in all pairs.
    pub fn opportunities_awaited(&self, nodes: &Nodes) -> u64 {
        let left = |(pair, at): (&PartitionPair, &u64)| {
            at.saturating_sub(nodes.partition(pair.asks()).opportunities)
        };
        // A wait for nodes that no delay ends is noted as one that ends at the largest count.
        self.wake_at.iter().map(left).filter(|&left| left <= u64::from(u32::MAX)).sum()
    }

    /// A node of `partition` has had a scheduling opportunity, which may end a delay.
    pub fn note_opportunity(&mut self, nodes: &Nodes, partition: PartitionId) {
        if self.wake_at.is_empty() {
            return;
        }
        let is_shared = !nodes.partition(partition).exclusive;
        for asked in [partition].into_iter().chain(is_shared.then_some(PartitionId::DEFAULT)) {
            let now = nodes.partition(asked).opportunities;
            let is_due = |pair: &PartitionPair| self.wake_at.get(pair).is_some_and(|&at| at <= now);
            self.awake.extend(nodes.pairs_asking_for(asked).filter(is_due));
        }
    }
}

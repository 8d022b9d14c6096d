//! A partition's open nodes, indexed by free room, by size and by rack.
//!
//! Nodes are the leaves of a binary tree, each of whose branches holds the most of every resource
//! below it. A search skips a branch that has too little, and goes round from the node after the
//! one last used, which spreads containers as Hadoop's round of heartbeats does. With another
//! [`NodeOrder`], a sorted list takes the place of the round.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use heddle_model::settings::NodeOrder;
use heddle_model::{Rack, Resources};

use super::NodeKey;
use super::sorted::SortedSlots;

/// What a closed or empty slot holds, so that nothing fits it.
const CLOSED: i64 = i64::MIN;

/// The least that a node must have free, and in all.
#[derive(Clone, Copy)]
pub(crate) struct Need<'a> {
    pub free: &'a Resources,
    pub size: &'a Resources,
}

#[derive(Clone)]
pub(crate) struct NodeIndex {
    /// How many resource types count.
    width: usize,
    /// A power of two long.
    slots: Vec<Option<NodeKey>>,
    /// Lowest last.
    vacant: Vec<usize>,
    /// Rows of free amounts then sizes. Row 1 is the top, and row `r` is over `2r` and `2r + 1`.
    rows: Vec<i64>,
    cursor: usize,
    sorted: Option<SortedSlots>,
    racks: BTreeMap<Rack, BTreeSet<usize>>,
    /// The slots that gained room lately, oldest first, and how many gains there have ever been.
    /// It is no longer than `slots`, since a fresh search then costs less than reading it.
    log: VecDeque<usize>,
    gains: u64,
}

impl NodeIndex {
    pub fn new(width: usize, order: NodeOrder) -> NodeIndex {
        let rows = vec![CLOSED; 2 * 2 * width];
        let (racks, log) = Default::default();
        NodeIndex {
            width,
            slots: vec![None],
            vacant: vec![0],
            rows,
            cursor: 0,
            sorted: SortedSlots::new(order),
            racks,
            log,
            gains: 0,
        }
    }

    pub fn set_order(&mut self, order: NodeOrder) {
        let mut sorted = SortedSlots::new(order);
        if let Some(sorted) = &mut sorted {
            (0..self.slots.len()).for_each(|slot| sorted.set(slot, self.memory_of(slot)));
        }
        self.sorted = sorted;
    }

    /// The memory that a slot's node has free and in all, unless the slot is closed.
    fn memory_of(&self, slot: usize) -> Option<[i64; 2]> {
        let row = &self.rows[(self.slots.len() + slot) * 2 * self.width..];
        (row[0] != CLOSED).then_some([row[0], row[self.width]])
    }

    pub fn on_rack(&self, rack: &Rack) -> impl Iterator<Item = NodeKey> {
        self.racks.get(rack).into_iter().flatten().filter_map(|&slot| self.slots[slot])
    }

    /// Gives `node` a slot, which starts closed.
    pub fn insert(&mut self, node: NodeKey, rack: &Rack) -> usize {
        let slot = self.vacant.pop().unwrap_or_else(|| self.grow());
        self.slots[slot] = Some(node);
        self.join_rack(slot, rack);
        slot
    }

    pub fn join_rack(&mut self, slot: usize, rack: &Rack) {
        self.racks.entry(rack.clone()).or_default().insert(slot);
    }

    pub fn leave_rack(&mut self, slot: usize, rack: &Rack) {
        if self.racks.get_mut(rack).is_some_and(|slots| slots.remove(&slot) && slots.is_empty()) {
            self.racks.remove(rack);
        }
    }

    /// Doubles the slots, and takes the first new one.
    fn grow(&mut self) -> usize {
        let (old, stride) = (self.slots.len(), 2 * self.width);
        let mut rows = vec![CLOSED; 4 * old * stride];
        rows[2 * old * stride..3 * old * stride].copy_from_slice(&self.rows[old * stride..]);
        self.rows = rows;
        self.slots.resize(2 * old, None);
        self.vacant.extend((old + 1..2 * old).rev());
        for row in (1..2 * old).rev() {
            self.summarize(row);
        }
        old
    }

    pub fn remove(&mut self, slot: usize, rack: &Rack) {
        self.leave_rack(slot, rack);
        self.set(slot, None);
        self.slots[slot] = None;
        self.vacant.push(slot);
    }

    /// Opens a slot with what its node has, or closes it. True if it now offers more of anything.
    pub fn set(&mut self, slot: usize, has: Option<Need<'_>>) -> bool {
        let (width, mut row) = (self.width, self.slots.len() + slot);
        let (mut changed, mut grew) = (false, false);
        for i in 0..2 * width {
            let new = has.map_or(CLOSED, |has| match i.checked_sub(width) {
                None => has.free.get(i),
                Some(i) => has.size.get(i),
            });
            let old = std::mem::replace(&mut self.rows[row * 2 * width + i], new);
            changed |= new != old;
            grew |= new > old;
        }
        if let Some(sorted) = self.sorted.as_mut().filter(|_| changed) {
            sorted.set(slot, has.map(|has| [has.free.memory, has.size.memory]));
        }
        while changed && row > 1 {
            row /= 2;
            changed = self.summarize(row);
        }
        grew && self.count_as_gain(slot)
    }

    /// Enters a slot in the log of gains, and returns true, unless it is closed.
    pub fn count_as_gain(&mut self, slot: usize) -> bool {
        if self.memory_of(slot).is_none() {
            return false;
        }
        if self.log.len() == self.slots.len() {
            self.log.pop_front();
        }
        self.log.push_back(slot);
        self.gains += 1;
        true
    }

    /// The place in the log that the next gain of room will have.
    pub fn gains(&self) -> u64 {
        self.gains
    }

    fn slots_gained_since(&self, place: u64) -> Option<impl Iterator<Item = &usize>> {
        let start = self.log.len().checked_sub(usize::try_from(self.gains - place).ok()?)?;
        Some(self.log.range(start..))
    }

    /// The nodes that gained room from a place in the log on. `None` if the log no longer goes
    /// back that far.
    pub fn gains_since(&self, place: u64) -> Option<impl Iterator<Item = NodeKey>> {
        Some(self.slots_gained_since(place)?.filter_map(|&slot| self.slots[slot]))
    }

    /// As [`NodeIndex::gains_since`], without those that do not meet `need` now.
    pub fn gains_that_meet(
        &self,
        place: u64,
        need: Need<'_>,
    ) -> Option<impl Iterator<Item = NodeKey>> {
        let roomy =
            self.slots_gained_since(place)?.filter(move |&&slot| self.slot_meets(slot, need));
        Some(roomy.filter_map(|&slot| self.slots[slot]))
    }

    /// The open nodes that meet `need`, if they are fewer than `limit`.
    pub fn few_that_meet(&self, need: Need<'_>, limit: usize) -> Option<Vec<NodeKey>> {
        let found = RefCell::new(Vec::new());
        let is_last = |node| {
            found.borrow_mut().push(node);
            found.borrow().len() >= limit
        };
        (limit > 0 && self.find(need, is_last).is_none()).then(|| found.take())
    }

    /// The next of those nodes in the round that is `acceptable`.
    pub fn find_in_gains(
        &self,
        place: u64,
        acceptable: impl Fn(NodeKey) -> bool,
    ) -> Option<Option<NodeKey>> {
        let slots = self.slots_gained_since(place)?;
        Some(
            self.first_of(slots.copied().filter(|&slot| self.slots[slot].is_some_and(&acceptable))),
        )
    }

    /// The node that comes first among those of some open slots.
    pub fn first_of(&self, slots: impl Iterator<Item = usize>) -> Option<NodeKey> {
        let first = match &self.sorted {
            None => slots.min_by_key(|&slot| (slot < self.cursor, slot)),
            Some(sorted) => slots.min_by_key(|&slot| (sorted.score(slot), slot)),
        };
        self.slots[first?]
    }

    /// Recomputes a branch from its two halves. True if it changed.
    fn summarize(&mut self, row: usize) -> bool {
        let stride = 2 * self.width;
        let mut changed = false;
        for i in 0..stride {
            let most = self.rows[2 * row * stride + i].max(self.rows[(2 * row + 1) * stride + i]);
            changed |= std::mem::replace(&mut self.rows[row * stride + i], most) != most;
        }
        changed
    }

    #[inline]
    fn meets(&self, row: usize, need: Need<'_>) -> bool {
        let (free, size) = self.rows[row * 2 * self.width..].split_at(self.width);
        (0..self.width).all(|i| free[i] >= need.free.get(i) && size[i] >= need.size.get(i))
    }

    /// False only if no open node meets `need`.
    #[inline]
    pub fn may_meet(&self, need: Need<'_>) -> bool {
        self.meets(1, need)
    }

    pub fn slot_meets(&self, slot: usize, need: Need<'_>) -> bool {
        self.meets(self.slots.len() + slot, need)
    }

    /// The most memory that is free on one open node. Negative if none is open.
    pub fn most_free_memory(&self) -> i64 {
        self.rows[2 * self.width]
    }

    /// The next open node in the round that meets `need` and is `acceptable`.
    pub fn find(&self, need: Need<'_>, acceptable: impl Fn(NodeKey) -> bool) -> Option<NodeKey> {
        if !self.may_meet(need) {
            return None;
        }
        if let Some(sorted) = &self.sorted {
            let roomy =
                sorted.with_free(need.free.memory).filter(|&slot| self.slot_meets(slot, need));
            return roomy.filter_map(|slot| self.slots[slot]).find(|&node| acceptable(node));
        }
        let after = self.find_between(self.cursor, self.slots.len(), need, &acceptable);
        after.or_else(|| self.find_between(0, self.cursor, need, &acceptable))
    }

    /// As [`NodeIndex::find`], where only nodes of `racks` are acceptable. It looks at each of
    /// theirs, and at no other.
    pub fn find_in_racks<'a>(
        &self,
        racks: impl Iterator<Item = &'a Rack>,
        need: Need<'_>,
        acceptable: impl Fn(NodeKey) -> bool,
    ) -> Option<NodeKey> {
        let will_do = |&slot: &usize| {
            self.slot_meets(slot, need) && self.slots[slot].is_some_and(&acceptable)
        };
        // In a round, no node of a rack can come before the first that will do.
        let most = if self.sorted.is_some() { usize::MAX } else { 1 };
        self.first_of(racks.filter_map(|rack| self.racks.get(rack)).flat_map(|slots| {
            slots
                .range(self.cursor..)
                .chain(slots.range(..self.cursor))
                .copied()
                .filter(will_do)
                .take(most)
        }))
    }

    fn find_between(
        &self,
        start: usize,
        end: usize,
        need: Need<'_>,
        acceptable: &impl Fn(NodeKey) -> bool,
    ) -> Option<NodeKey> {
        let leaves = self.slots.len();
        let mut row = leaves + start;
        loop {
            if self.meets(row, need) {
                if row < leaves {
                    row *= 2;
                    continue;
                }
                if row - leaves >= end {
                    return None;
                }
                if let Some(node) = self.slots[row - leaves].filter(|&node| acceptable(node)) {
                    return Some(node);
                }
            }
            // On to the largest branch that starts just after this one.
            row += 1;
            row >>= row.trailing_zeros();
            if row == 1 {
                return None;
            }
        }
    }

    /// The slot at which the next search starts.
    #[cfg(feature = "audit")]
    pub fn cursor(&self) -> usize {
        self.cursor
    }

    /// Starts the next search after `slot`.
    pub fn advance_past(&mut self, slot: usize) {
        self.cursor = (slot + 1) % self.slots.len();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use slotmap::SlotMap;

    use super::*;

    fn amounts() -> impl Strategy<Value = Resources> {
        (0..6i64, 0..6i64).prop_map(|(memory, vcores)| Resources::new(memory, vcores))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn finds_what_a_scan_from_the_cursor_finds(
            nodes in prop::collection::vec((amounts(), amounts(), any::<bool>(), any::<bool>()), 1..40),
            (free, size) in (amounts(), amounts()),
            last_used in any::<prop::sample::Index>(),
        ) {
            let mut keys = SlotMap::<NodeKey, usize>::default();
            let mut index = NodeIndex::new(2, NodeOrder::Spread);
            for (i, (free, size, open, _)) in nodes.iter().enumerate() {
                let slot = index.insert(keys.insert(i), &Rack::UNMAPPED.into());
                index.set(slot, Some(Need { free: &size.times(2), size }));
                index.set(slot, open.then_some(Need { free, size }));
            }
            let last_used = last_used.index(nodes.len());
            index.advance_past(last_used);

            let found = index.find(Need { free: &free, size: &size }, |key| nodes[keys[key]].3);
            let scanned = (1..=nodes.len()).map(|i| (last_used + i) % nodes.len()).find(|&i| {
                let (has_free, has_size, open, acceptable) = &nodes[i];
                *open && *acceptable && free.fits_in(has_free) && size.fits_in(has_size)
            });
            prop_assert_eq!(found.map(|key| keys[key]), scanned);
        }
    }
}

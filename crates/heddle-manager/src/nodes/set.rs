//! Sets of nodes at a bit each, since a long application comes to have run on all of them.

use fixedbitset::FixedBitSet;
use heddle_scheduler::NodeKey;

/// Clearing places takes a look at every application, so it is done for many at once.
const CLEARED_AT_ONCE: usize = 256;

/// A node's bit in every set.
#[derive(Clone, Copy)]
pub(crate) struct Place(usize);

#[derive(Clone, Default)]
pub(crate) struct NodeSet(FixedBitSet);

#[derive(Clone, Default)]
pub(super) struct Places {
    holders: Vec<Option<NodeKey>>,
    /// The places of nodes that have gone, which sets may still have.
    left: Vec<usize>,
    free: Vec<usize>,
}

impl NodeSet {
    /// Returns true if the node is new to the set.
    pub fn insert(&mut self, Place(place): Place) -> bool {
        self.0.grow(place + 1);
        !self.0.put(place)
    }

    pub fn contains(&self, Place(place): Place) -> bool {
        self.0.contains(place)
    }

    pub fn remove_all(&mut self, other: &NodeSet) {
        self.0.difference_with(&other.0);
    }
}

impl Places {
    pub fn take(&mut self, node: NodeKey) -> Place {
        let place = self.free.pop().unwrap_or(self.holders.len());
        self.holders.resize(self.holders.len().max(place + 1), None);
        self.holders[place] = Some(node);
        Place(place)
    }

    /// Now and then it gives places that the caller must remove from every set.
    #[must_use]
    pub fn leave(&mut self, Place(place): Place) -> Option<NodeSet> {
        self.holders[place] = None;
        self.left.push(place);
        (self.left.len() == CLEARED_AT_ONCE).then(|| {
            self.free.extend(&self.left);
            NodeSet(self.left.drain(..).collect())
        })
    }

    /// The nodes of a set that are still registered.
    pub fn nodes_of(&self, set: &NodeSet) -> impl Iterator<Item = NodeKey> {
        set.0.ones().filter_map(|place| self.holders[place])
    }
}

#[cfg(test)]
mod tests {
    use slotmap::SlotMap;

    use super::*;

    #[test]
    fn a_new_node_is_never_in_a_set_for_one_that_has_gone() {
        let (mut keys, mut places) = (SlotMap::<NodeKey, ()>::default(), Places::default());
        let (stays, mut set) = (keys.insert(()), NodeSet::default());
        set.insert(places.take(stays));
        for _ in 0..3 * CLEARED_AT_ONCE {
            let key = keys.insert(());
            let place = places.take(key);
            assert!(set.insert(place) && !set.insert(place));
            assert!(places.nodes_of(&set).eq([stays, key]));
            places.leave(place).inspect(|cleared| set.remove_all(cleared));
        }
        assert_eq!(places.holders.len(), 1 + CLEARED_AT_ONCE);
    }
}

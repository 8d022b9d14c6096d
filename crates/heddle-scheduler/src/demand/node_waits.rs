//! Those who wait for certain hosts and racks: the applications of a leaf, or whole leaves.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{Host, Rack};

use crate::nodes::{Nodes, PartitionPair};
use crate::placement::Work;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Host(Host),
    Rack(Rack),
}

/// A wait that lasts until one of `places` gains room, or a locality delay ends.
#[derive(Clone)]
pub(crate) struct NodeWait {
    pub places: Vec<Place>,
    /// The partition's count of scheduling opportunities at which more nodes may be taken.
    pub until: u64,
}

impl NodeWait {
    /// Parking costs a step for each host and rack. A request with more has its no-fit cache.
    pub const MOST_PLACES: usize = 32;
}

/// The waits of one partition pair.
#[derive(Clone)]
pub(crate) struct NodeWaits<M> {
    waits: BTreeMap<M, NodeWait>,
    by_place: BTreeMap<Place, BTreeSet<M>>,
    by_end: BTreeSet<(u64, M)>,
    /// How far it has read the partition's log of nodes that gained room.
    gains_read: u64,
}

impl<M> Default for NodeWaits<M> {
    fn default() -> Self {
        let (waits, by_place, by_end) = Default::default();
        NodeWaits { waits, by_place, by_end, gains_read: 0 }
    }
}

impl<M: Copy + Ord> NodeWaits<M> {
    /// [`NodeWaits::end_due`] must have been called since a node last gained room.
    pub fn insert(&mut self, member: M, wait: NodeWait) {
        self.remove(member);
        for place in &wait.places {
            self.by_place.entry(place.clone()).or_default().insert(member);
        }
        self.by_end.insert((wait.until, member));
        self.waits.insert(member, wait);
    }

    pub fn remove(&mut self, member: M) {
        let Some(wait) = self.waits.remove(&member) else { return };
        for place in &wait.places {
            let members = self.by_place.get_mut(place);
            if members.is_some_and(|members| members.remove(&member) && members.is_empty()) {
                self.by_place.remove(place);
            }
        }
        self.by_end.remove(&(wait.until, member));
    }

    /// The count of scheduling opportunities at which the first delay ends, if anyone waits.
    pub fn first_end(&self) -> Option<u64> {
        self.by_end.first().map(|&(until, _)| until)
    }

    /// One wait that ends as soon as any of these, unless it would have too many places.
    pub fn as_one(&self) -> Option<NodeWait> {
        let until = self.first_end().filter(|_| self.by_place.len() <= NodeWait::MOST_PLACES)?;
        Some(NodeWait { places: self.by_place.keys().cloned().collect(), until })
    }

    /// Ends the waits that are over, and returns their members.
    pub fn end_due(&mut self, nodes: &Nodes, pair: PartitionPair, work: &Work) -> Vec<M> {
        let index = &nodes.partition(pair.runs_in).index;
        let read = std::mem::replace(&mut self.gains_read, index.gains());
        if self.waits.is_empty() {
            return Vec::new();
        }
        let gains = index.gains_since(read);
        let now =
            if gains.is_some() { nodes.partition(pair.asks()).opportunities } else { u64::MAX };
        let ended = self.by_end.iter().take_while(|end| end.0 <= now);
        let mut due = Vec::from_iter(ended.map(|&(_, member)| member));
        for node in gains.into_iter().flatten().map(|key| &nodes[key]) {
            work.add(1);
            let places = [Place::Host(node.name.clone()), Place::Rack(node.rack.clone())];
            due.extend(places.iter().filter_map(|place| self.by_place.remove(place)).flatten());
        }
        due.iter().for_each(|&member| self.remove(member));
        due
    }
}

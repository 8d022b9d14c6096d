//! Why no node has room for a container of some size, counted once until a node next changes.

use heddle_model::Resources;

use super::{Node, Nodes, PartitionId};
use crate::demand::SizeKey;

/// A partition's healthy nodes, as a container of one size finds them.
#[derive(Clone, Default)]
pub(crate) struct Census {
    /// The nodes that have the room for it, by why they would not give it.
    pub paced: usize,
    pub stopping: usize,
    pub silent: usize,
    pub reserved: usize,
    /// The free room that comes nearest to the size.
    pub nearest: Resources,
}

impl Nodes {
    /// Whether any healthy node of a partition could run a container of `size` when empty.
    pub fn could_run(&self, id: PartitionId, size: &Resources) -> bool {
        self.nearest_size(id, size).is_some_and(|node| self.measure.fits(size, &node))
    }

    /// The size of the first node that could or, failing that, of the one that comes nearest.
    pub fn nearest_size(&self, id: PartitionId, size: &Resources) -> Option<Resources> {
        let find = || {
            let sizes = self.healthy_in(id).map(|node| &node.size);
            let nearness = |node| self.measure.least_share(node, size);
            let nearest = || sizes.clone().max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
            sizes.clone().find(|node| self.measure.fits(size, node)).or_else(nearest).cloned()
        };
        self.nearest_sizes.borrow_mut().entry((id, SizeKey::of(size))).or_insert_with(find).clone()
    }

    pub fn census(&self, id: PartitionId, size: &Resources) -> Census {
        let count = || self.census_of(self.healthy_in(id), size);
        self.censuses.borrow_mut().entry((id, SizeKey::of(size))).or_insert_with(count).clone()
    }

    pub fn census_of<'a>(&self, nodes: impl Iterator<Item = &'a Node>, size: &Resources) -> Census {
        let (measure, mut census, mut best) = (&self.measure, Census::default(), f64::MIN);
        for node in nodes {
            let free = (&node.size - &node.allocated).at_least_zero();
            if !measure.fits(size, &free) {
                let nearness = measure.least_share(&free, size);
                if nearness > best {
                    (best, census.nearest) = (nearness, free);
                }
            } else if !node.live {
                census.silent += 1;
            } else if !measure.fits(size, &node.free()) {
                census.stopping += 1;
            } else if node.reservation.is_some() || !measure.fits(size, &node.open_room()) {
                census.reserved += 1;
            } else {
                census.paced += 1;
            }
        }
        census
    }
}

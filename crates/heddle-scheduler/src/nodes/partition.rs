//! Partitions, and the tables that have an entry for each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use heddle_model::settings::NodeOrder;
use heddle_model::{Label, Resources};

use super::{NodeIndex, NodeKey, Reservation};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PartitionId(pub(super) usize);

impl PartitionId {
    pub const DEFAULT: PartitionId = PartitionId(0);

    pub fn index(self) -> usize {
        self.0
    }

    pub fn is_default(self) -> bool {
        self == PartitionId::DEFAULT
    }
}

#[derive(Clone)]
pub(crate) struct Partition {
    pub label: Label,
    pub exclusive: bool,
    /// False once the label has been removed.
    pub declared: bool,
    /// The sum of its healthy nodes.
    pub size: Resources,
    pub node_count: u32,
    pub index: NodeIndex,
    /// The reserved nodes, by the memory that they are reserved for. Read backwards, the largest
    /// and then the oldest comes first.
    pub reserved: BTreeMap<(i64, Reverse<u64>), NodeKey>,
    /// No reservation is for less than this of any resource.
    pub smallest_reservation: Resources,
    /// The heartbeats so far of nodes that had room for this partition's requests. The waits for
    /// locality and for borrowing are counted in these.
    pub opportunities: u64,
}

impl Partition {
    pub(super) fn new(label: Label, resource_types: usize, order: NodeOrder) -> Partition {
        Partition {
            label,
            exclusive: true,
            declared: true,
            size: Resources::default(),
            node_count: 0,
            index: NodeIndex::new(resource_types, order),
            reserved: BTreeMap::new(),
            smallest_reservation: Resources::default(),
            opportunities: 0,
        }
    }

    pub(super) fn add_reservation(&mut self, node: NodeKey, reservation: &Reservation) {
        let Reservation { size, sequence, .. } = reservation;
        let smallest = if self.reserved.is_empty() { size } else { &self.smallest_reservation };
        self.smallest_reservation = size.min_each(smallest);
        self.reserved.insert((size.memory, Reverse(*sequence)), node);
    }

    pub(super) fn remove_reservation(&mut self, reservation: &Reservation) {
        self.reserved.remove(&(reservation.size.memory, Reverse(reservation.sequence)));
    }
}

/// The requests for one partition, meeting the nodes of one partition. The two differ when requests
/// with no label borrow a shared partition. Pairs are served in their order, so borrowers come last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartitionPair {
    pub borrows: bool,
    pub runs_in: PartitionId,
}

impl PartitionPair {
    pub fn own(partition: PartitionId) -> PartitionPair {
        PartitionPair { borrows: false, runs_in: partition }
    }

    pub fn borrowing(shared: PartitionId) -> PartitionPair {
        PartitionPair { borrows: true, runs_in: shared }
    }

    /// The partition that the requests name.
    pub fn asks(self) -> PartitionId {
        if self.borrows { PartitionId::DEFAULT } else { self.runs_in }
    }
}

/// One `T` for each partition, or pair, that has been written to, so that a label costs nothing to
/// those who do not use it. The default partition's is stored in place, which saves a cache miss.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByPartition<T, K = PartitionId> {
    default: T,
    /// In the order of their keys.
    labelled: Vec<(K, T)>,
}

impl<T: Default, K: Copy + Default + Ord> ByPartition<T, K> {
    fn place_of(&self, key: K) -> Result<usize, usize> {
        self.labelled.binary_search_by_key(&key, |(key, _)| *key)
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&T> {
        if key == K::default() {
            return Some(&self.default);
        }
        Some(&self.labelled[self.place_of(key).ok()?].1)
    }

    /// Makes the entry if there is none.
    #[inline]
    pub fn entry(&mut self, key: K) -> &mut T {
        if key == K::default() {
            return &mut self.default;
        }
        let place = self.place_of(key).unwrap_or_else(|place| {
            self.labelled.reserve_exact(1);
            self.labelled.insert(place, (key, T::default()));
            place
        });
        &mut self.labelled[place].1
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> + Clone {
        let labelled = self.labelled.iter().map(|(key, item)| (*key, item));
        std::iter::once((K::default(), &self.default)).chain(labelled)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (K, &mut T)> {
        let labelled = self.labelled.iter_mut().map(|(key, item)| (*key, item));
        std::iter::once((K::default(), &mut self.default)).chain(labelled)
    }
}

/// An account that reads as its default where it has never been written to.
pub(crate) trait Blank: Default + 'static {
    fn blank() -> &'static Self;
}

macro_rules! blank {
    ($($account:ty),*) => {$(
        impl $crate::nodes::Blank for $account {
            fn blank() -> &'static Self {
                static BLANK: std::sync::OnceLock<$account> = std::sync::OnceLock::new();
                BLANK.get_or_init(Self::default)
            }
        }
    )*};
}
pub(crate) use blank;

impl<T: Blank> Index<PartitionId> for ByPartition<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: PartitionId) -> &T {
        self.get(id).unwrap_or_else(|| T::blank())
    }
}

impl<T: Blank> IndexMut<PartitionId> for ByPartition<T> {
    #[inline]
    fn index_mut(&mut self, id: PartitionId) -> &mut T {
        self.entry(id)
    }
}

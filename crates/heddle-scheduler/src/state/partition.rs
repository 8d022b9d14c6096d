use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use heddle_model::{Label, Resources};

use super::{NodeKey, PlanKey};
use crate::nodes::NodeIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartitionId(pub usize);

impl PartitionId {
    pub const DEFAULT: PartitionId = PartitionId(0);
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
    /// Held nodes, by the memory that they are held for. Read backwards, the largest and then the
    /// oldest comes first.
    pub holds: BTreeMap<(i64, Reverse<u64>), NodeKey>,
    /// No hold is for less than this of any resource.
    pub smallest_hold: Resources,
    /// As `holds`, but the newest first: the oldest is nearest to its room.
    pub plans: BTreeMap<(i64, u64), PlanKey>,
    /// Heartbeats of nodes that had room for this partition's requests: the clock that locality
    /// and borrowing wait on.
    pub offers: u64,
}

pub(crate) type LaneId = usize;

/// Requests for one partition, meeting the nodes of one partition. The two differ when requests
/// with no label borrow a shared partition.
#[derive(Clone)]
pub(crate) struct Lane {
    pub asks: PartitionId,
    pub runs_in: PartitionId,
    /// Whether anything has changed since a search here last found nothing.
    pub awake: bool,
    /// The count of offers at which a waiting request may take more nodes.
    pub wake_at: u64,
}

impl Lane {
    pub fn borrows(&self) -> bool {
        self.asks != self.runs_in
    }
}

/// The lanes that a change in one partition bears on.
#[derive(Clone, Copy)]
pub(crate) enum Lanes {
    RunningIn(PartitionId),
    AskingFor(PartitionId),
}

/// One `T` for each partition. The default partition's is stored in place: on a large cluster, an
/// allocation costs little more than its cache misses.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByPartition<T> {
    default: T,
    labelled: Vec<T>,
}

impl<T: Default> ByPartition<T> {
    pub fn new(partitions: usize) -> ByPartition<T> {
        let mut all = ByPartition::default();
        all.grow_to(partitions);
        all
    }

    pub fn grow_to(&mut self, partitions: usize) {
        self.labelled.resize_with(partitions - 1, T::default);
    }

    pub fn iter(&self) -> impl Iterator<Item = (PartitionId, &T)> {
        let all = std::iter::once(&self.default).chain(&self.labelled);
        all.enumerate().map(|(i, item)| (PartitionId(i), item))
    }
}

impl<T> Index<PartitionId> for ByPartition<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: PartitionId) -> &T {
        id.0.checked_sub(1).map_or(&self.default, |i| &self.labelled[i])
    }
}

impl<T> IndexMut<PartitionId> for ByPartition<T> {
    #[inline]
    fn index_mut(&mut self, id: PartitionId) -> &mut T {
        id.0.checked_sub(1).map_or(&mut self.default, |i| &mut self.labelled[i])
    }
}

impl Index<PartitionId> for Vec<Partition> {
    type Output = Partition;

    #[inline]
    fn index(&self, id: PartitionId) -> &Partition {
        &self[id.0]
    }
}

impl IndexMut<PartitionId> for Vec<Partition> {
    #[inline]
    fn index_mut(&mut self, id: PartitionId) -> &mut Partition {
        &mut self[id.0]
    }
}

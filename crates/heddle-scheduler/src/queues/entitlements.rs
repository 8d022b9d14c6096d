//! Each queue's cap and guarantee, which the policy works out when they are first read.
//!
//! A change forgets only the values that have been read, and only their leaves are ordered anew. So
//! a queue in which nothing happens costs nothing when a node joins or a sibling's share moves.

use std::cell::{OnceCell, RefCell};

use heddle_model::Resources;

use super::{Queue, QueueKey, Queues};
use crate::cluster::Cluster;
use crate::nodes::PartitionId;
use crate::policy::{Division, QueueEvent};

/// A guarantee or a cap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Portion {
    pub amount: Resources,
    /// The same as a fraction of the partition. Percentages and weights give this with no nodes.
    pub fraction: f32,
}

/// The most that a queue may have of one partition. It does not depend on the queue's siblings.
#[derive(Clone, Default)]
pub(crate) struct Cap {
    pub portion: Portion,
    /// Whether the queue may use the partition at all.
    pub is_accessible: bool,
}

#[derive(Clone, Default)]
struct Entitlement {
    cap: OnceCell<Cap>,
    guarantee: OnceCell<Portion>,
    division: OnceCell<Box<dyn Division>>,
}

/// What one queue may have of each partition.
#[derive(Clone, Default)]
pub(super) struct Entitlements {
    default: Entitlement,
    /// Made when the first of them is read.
    labelled: OnceCell<Box<[OnceCell<Box<Entitlement>>]>>,
}

/// How much has changed since entitlements were last forgotten. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    #[default]
    Nothing,
    /// A queue was made, or became busy or idle. That moves guarantees, but no cap.
    Siblings,
    Nodes,
    /// The settings or the partitions have changed, which may move anything.
    Settings,
}

/// The entitlements that have been read, and whether they still hold.
#[derive(Clone, Default)]
pub(super) struct Readers {
    caps: RefCell<Vec<(QueueKey, PartitionId)>>,
    guarantees: RefCell<Vec<(QueueKey, PartitionId)>>,
    change: Change,
}

impl Entitlements {
    fn each_mut(&mut self) -> impl Iterator<Item = &mut Entitlement> {
        let labelled = self.labelled.get_mut().into_iter().flatten();
        labelled.filter_map(|cell| cell.get_mut().map(Box::as_mut)).chain([&mut self.default])
    }

    /// For a partition whose entitlement has been read.
    fn get_mut(&mut self, id: PartitionId) -> &mut Entitlement {
        if id.is_default() {
            return &mut self.default;
        }
        self.labelled.get_mut().and_then(|all| all[id.index()].get_mut()).expect("it was read")
    }
}

impl Cluster {
    #[inline]
    fn entitlement<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Entitlement {
        if id.is_default() {
            return &queue.entitlements.default;
        }
        let unread = || self.nodes.partition_ids().map(|_| OnceCell::new()).collect();
        queue.entitlements.labelled.get_or_init(unread)[id.index()].get_or_init(Box::default)
    }

    #[inline]
    pub fn full_cap<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Cap {
        self.entitlement(queue, id).cap.get_or_init(|| {
            self.work.add(1);
            self.queues.readers.caps.borrow_mut().push((queue.key, id));
            if self.policy.divides(id) { self.policy.cap(self, queue, id) } else { Cap::default() }
        })
    }

    #[inline]
    pub fn cap<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Resources {
        &self.full_cap(queue, id).portion.amount
    }

    #[inline]
    pub fn guaranteed_portion<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Portion {
        self.entitlement(queue, id).guarantee.get_or_init(|| {
            self.work.add(1);
            self.queues.readers.guarantees.borrow_mut().push((queue.key, id));
            match self.queues.parent(queue) {
                _ if !self.policy.divides(id) => Portion::default(),
                None => self.policy.whole(self, id),
                Some(parent) => self.division(parent, id).guarantee(self, parent, queue),
            }
        })
    }

    #[inline]
    pub fn guarantee<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Resources {
        &self.guaranteed_portion(queue, id).amount
    }

    /// The MiB that a queue holds beyond its guarantee, which is negative while it holds less.
    pub fn borrowed(&self, queue: &Queue, id: PartitionId) -> i64 {
        self.tally(queue, id).allocated().memory - self.guarantee(queue, id).memory
    }

    /// A queue's usage as a fraction of its guarantee, which counts as at least the minimum allocation.
    pub fn used_capacity(&self, queue: &Queue, id: PartitionId) -> f32 {
        let share = |amount| self.measure.share(amount, self.size(id));
        let guarantee = share(self.guarantee(queue, id)).max(share(&self.measure.minimum));
        if guarantee > 0.0 { (share(&self.tally(queue, id).used) / guarantee) as f32 } else { 0.0 }
    }

    fn division<'a>(&self, parent: &'a Queue, id: PartitionId) -> &'a dyn Division {
        // Reading these two has the division forgotten along with them.
        self.cap(parent, id);
        self.guarantee(parent, id);
        &**self.entitlement(parent, id).division.get_or_init(|| {
            self.work.add(parent.children.len());
            self.policy.divide(self, parent, id)
        })
    }
}

impl Queues {
    pub fn change(&self) -> Change {
        self.readers.change
    }

    pub fn note(&mut self, change: Change) {
        self.readers.change = self.readers.change.max(change);
    }

    /// Tells a parent's divisions what has happened to a child, whose cap in the default partition
    /// is `cap`.
    pub fn redivide(&mut self, key: QueueKey, cap: &Resources, event: QueueEvent) {
        let (child, parent) = (self[key].settings.clone(), self[key].parent.expect("not root"));
        let divisions = self.queues[parent].entitlements.each_mut();
        for division in divisions.filter_map(|entitlement| entitlement.division.get_mut()) {
            division.count(&child, cap, event);
        }
        self.note(Change::Siblings);
    }

    /// Forgets all that the noted change has moved, and returns the entitlements that had been read.
    pub fn forget_entitlements(&mut self) -> Vec<(QueueKey, PartitionId)> {
        let change = std::mem::take(&mut self.readers.change);
        let mut read = self.readers.guarantees.take();
        if change >= Change::Nodes {
            read.append(self.readers.caps.get_mut());
        }
        read.retain(|&(key, _)| self.queues.contains_key(key));
        if change == Change::Settings {
            // There may be more partitions than before.
            self.queues.values_mut().for_each(|queue| queue.entitlements = Entitlements::default());
            return read;
        }
        for &(key, id) in &read {
            let entitlement = self.queues[key].entitlements.get_mut(id);
            if change == Change::Nodes {
                *entitlement = Entitlement::default();
            }
            entitlement.guarantee.take();
            entitlement
                .division
                .get_mut()
                .into_iter()
                .for_each(|division| division.forget_shares());
        }
        read
    }
}

//! Each queue's cap and guarantee, worked out when they are first read.
//!
//! A change forgets only the values that have been read, and only their leaves are ordered anew. So
//! a queue in which nothing happens costs nothing when a node joins or a sibling's share moves.

use std::cell::{OnceCell, RefCell};

use heddle_model::Resources;

use crate::Scheduler;
use crate::capacity::{ChildGuarantees, ChildSums};
use crate::fair::ActiveChildren;
use crate::state::{PartitionId, Queue, QueueKey};

/// A guarantee or a cap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Portion {
    pub amount: Resources,
    /// The same as a fraction of the partition. Percentages and weights give this with no nodes.
    pub fraction: f32,
}

/// What a queue may have of one partition.
#[derive(Clone, Default)]
pub(crate) struct Entitlement {
    /// The cap, and whether the queue may use the partition. They do not depend on its siblings.
    cap: OnceCell<(Portion, bool)>,
    guarantee: OnceCell<Portion>,
    division: OnceCell<Box<Division>>,
}

/// What a parent keeps so that one child's guarantee needs no look at the others.
#[derive(Clone, Default)]
struct Division {
    // These two are kept up to date as children come and become active.
    sums: OnceCell<ChildSums>,
    active: OnceCell<ActiveChildren>,
    // These two follow from the parent's guarantee.
    guarantees: OnceCell<ChildGuarantees>,
    ratios: OnceCell<Vec<f64>>,
}

/// How much has changed since entitlements were last forgotten. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    #[default]
    Nothing,
    /// A queue was made, or became active or idle. That moves guarantees, but no cap.
    Siblings,
    Nodes,
    Settings,
}

/// The accounts whose caps and guarantees have been read, and whether those still hold.
#[derive(Clone, Default)]
pub(crate) struct Readers {
    caps: RefCell<Vec<(QueueKey, PartitionId)>>,
    guarantees: RefCell<Vec<(QueueKey, PartitionId)>>,
    change: Change,
}

impl Readers {
    pub fn note(&mut self, change: Change) {
        self.change = self.change.max(change);
    }

    pub fn change(&self) -> Change {
        self.change
    }
}

impl Entitlement {
    pub fn child_sums_mut(&mut self) -> Option<&mut ChildSums> {
        self.division.get_mut()?.sums.get_mut()
    }

    pub fn active_children_mut(&mut self) -> Option<&mut ActiveChildren> {
        self.division.get_mut()?.active.get_mut()
    }
}

impl Scheduler {
    #[inline]
    fn cap_and_access<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a (Portion, bool) {
        queue.accounts[id].entitlement.cap.get_or_init(|| {
            self.work.add(1);
            self.readers.caps.borrow_mut().push((queue.key, id));
            self.work_out_cap(queue, id)
        })
    }

    #[inline]
    pub(crate) fn cap_portion<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Portion {
        &self.cap_and_access(queue, id).0
    }

    #[inline]
    pub(crate) fn cap<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Resources {
        &self.cap_and_access(queue, id).0.amount
    }

    #[inline]
    pub(crate) fn is_accessible(&self, queue: &Queue, id: PartitionId) -> bool {
        self.cap_and_access(queue, id).1
    }

    #[inline]
    pub(crate) fn guaranteed_portion<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Portion {
        queue.accounts[id].entitlement.guarantee.get_or_init(|| {
            self.work.add(1);
            self.readers.guarantees.borrow_mut().push((queue.key, id));
            self.work_out_guarantee(queue, id)
        })
    }

    /// Under Fair, this is the instantaneous share.
    #[inline]
    pub(crate) fn guarantee<'a>(&self, queue: &'a Queue, id: PartitionId) -> &'a Resources {
        &self.guaranteed_portion(queue, id).amount
    }

    fn division<'a>(&self, parent: &'a Queue, id: PartitionId) -> &'a Division {
        // Reading these has the division forgotten along with them.
        self.cap(parent, id);
        self.guarantee(parent, id);
        parent.accounts[id].entitlement.division.get_or_init(Box::default)
    }

    pub(crate) fn child_sums<'a>(&self, parent: &'a Queue, id: PartitionId) -> &'a ChildSums {
        self.division(parent, id).sums.get_or_init(|| self.sum_children(parent, id))
    }

    pub(crate) fn child_guarantees<'a>(
        &self,
        parent: &'a Queue,
        id: PartitionId,
    ) -> &'a ChildGuarantees {
        self.division(parent, id).guarantees.get_or_init(|| self.divide_in_turn(parent, id))
    }

    pub(crate) fn share_ratios<'a>(&self, parent: &'a Queue) -> &'a [f64] {
        let division = self.division(parent, PartitionId::DEFAULT);
        division.ratios.get_or_init(|| {
            let active = division.active.get_or_init(|| self.active_children(parent));
            self.divide_among(parent, active)
        })
    }

    /// Forgets all that the noted change has moved, and returns the accounts that had read it.
    pub(crate) fn forget_entitlements(&mut self) -> Vec<(QueueKey, PartitionId)> {
        let moves_caps = std::mem::take(&mut self.readers.change) >= Change::Nodes;
        let mut read = self.readers.guarantees.take();
        if moves_caps {
            read.append(self.readers.caps.get_mut());
        }
        read.retain(|&(key, _)| self.queues.contains(key));
        for &(key, id) in &read {
            let entitlement = &mut self.queues[key].accounts[id].entitlement;
            entitlement.guarantee.take();
            if moves_caps {
                *entitlement = Entitlement::default();
            } else if let Some(division) = entitlement.division.get_mut() {
                (division.guarantees, division.ratios) = Default::default();
            }
        }
        read
    }
}

//! The one check of whether a container may have room: now, or once preemption has run its course.

use heddle_model::Resources;

use crate::state::{
    App, AppKey, Lane, LaneId, NodeKey, PartitionId, Queue, QueueKey, Stage, UserKey,
};
use crate::{Reason, Scheduler};

/// A refusal, and how far up the tree its cause lies.
pub(crate) struct Refused<'a> {
    pub reason: Reason<'a>,
    /// The depth of the queue whose subtree holds all that the refusal depends on.
    pub depth: usize,
    /// What is lacking, if it is the cap of the queue at that depth that refused.
    pub shortage: Option<Shortage>,
}

impl<'a> Refused<'a> {
    pub fn in_leaf(reason: Reason<'a>, leaf: &Queue) -> Refused<'a> {
        Refused { reason, depth: leaf.depth, shortage: None }
    }

    pub fn is_by_cap(&self) -> bool {
        self.shortage.is_some()
    }
}

/// The resources that containers lack under a cap. Those containers hold back only the requests that
/// compete with them for one of these, so that a wait for a GPU stops no work that needs none.
#[derive(Clone, Default)]
pub(crate) struct Shortage(Resources);

impl Shortage {
    pub fn holds_back(&self, size: &Resources) -> bool {
        !only_types_of(&self.0, size).is_zero()
    }

    pub fn add(&mut self, more: &Shortage) {
        self.0 += &more.0;
    }
}

/// `amount`, without the resources of which `size` has none.
fn only_types_of(amount: &Resources, size: &Resources) -> Resources {
    amount.zip(size, |amount, size| if size > 0 { amount } else { 0 })
}

/// Which usage the limits are held against.
#[derive(Clone, Copy)]
pub(crate) enum Outlook<'a> {
    /// All that is charged. `withheld[d]` is the room that earlier children of the ancestor at depth
    /// `d` keep for themselves. It may be shorter than the path.
    Now { withheld: &'a [Resources] },
    /// What there will be when all plans are carried out, and `taken` has gone too. Plain holds
    /// give way to plans, and do not count.
    Planned { taken: &'a [Taken] },
}

impl Outlook<'_> {
    pub const NOW: Outlook<'static> = Outlook::Now { withheld: &[] };
}

/// A container that a plan in the making would take.
#[derive(Clone, Debug)]
pub(crate) struct Taken {
    pub app: AppKey,
    pub leaf: QueueKey,
    pub user: UserKey,
    pub node: NodeKey,
    pub size: Resources,
    pub is_master: bool,
}

impl Scheduler {
    /// Whether `app`'s limits allow one more container of `size`. Nodes play no part here.
    pub(crate) fn admit<'a>(
        &'a self,
        app: &'a App,
        size: &Resources,
        lane_id: LaneId,
        outlook: Outlook<'_>,
    ) -> Result<(), Refused<'a>> {
        let (lane, leaf) = (&self.lanes[lane_id], &self.queues[app.leaf]);
        if app.stage == Stage::OverParallelLimit {
            self.check_parallel_apps(app).map_err(|reason| Refused::in_leaf(reason, leaf))?;
        }
        if !self.is_accessible(leaf, lane.asks) {
            let (label, origin) =
                (&self.partitions[lane.asks].label, &leaf.settings.accessible_labels.origin);
            return Err(Refused::in_leaf(
                Reason::NoAccess { queue: leaf.path(), label, origin },
                leaf,
            ));
        }
        self.check_own_limits(app, size, lane_id, outlook)?;
        match self.first_shortage(leaf, size, lane, outlook) {
            None => Ok(()),
            Some((queue, shortage)) => {
                let reason = self.cap_reason(queue, size, lane);
                Err(Refused { reason, depth: queue.depth, shortage: Some(shortage) })
            }
        }
    }

    /// The nearest queue, from `start` up, whose cap leaves too little for `size`.
    pub(crate) fn first_without_room<'a>(
        &'a self,
        start: &'a Queue,
        size: &Resources,
        lane: &Lane,
        outlook: Outlook<'_>,
    ) -> Option<&'a Queue> {
        self.first_shortage(start, size, lane, outlook).map(|(queue, _)| queue)
    }

    /// As [`Scheduler::first_without_room`], with what is lacking there.
    pub(crate) fn first_shortage<'a>(
        &'a self,
        start: &'a Queue,
        size: &Resources,
        lane: &Lane,
        outlook: Outlook<'_>,
    ) -> Option<(&'a Queue, Shortage)> {
        let mut needed = size.clone();
        let mut queue = start;
        loop {
            let room = match outlook {
                Outlook::Now { withheld } => {
                    if let Some(amount) = withheld.get(queue.depth) {
                        needed += &only_types_of(amount, size);
                    }
                    self.room_under_cap(queue, lane)
                }
                Outlook::Planned { .. } => {
                    let cap = self.cap(queue, lane.runs_in);
                    cap - &self.usage_of(queue, lane.runs_in, outlook)
                }
            };
            if !self.measure.fits(&needed, &room) {
                let lacking = only_types_of(&self.measure.counted(&(&needed - &room)), size);
                return Some((queue, Shortage(lacking.at_least_zero())));
            }
            queue = &self.queues[queue.parent?];
        }
    }

    /// The room that a blocked queue keeps under its cap, in the resources that it is short of.
    pub(crate) fn room_to_withhold(
        &self,
        queue: &Queue,
        lane: &Lane,
        shortage: &Shortage,
    ) -> Resources {
        only_types_of(&self.room_under_cap(queue, lane), &shortage.0).at_least_zero()
    }

    pub(crate) fn usage_of(
        &self,
        queue: &Queue,
        partition: PartitionId,
        outlook: Outlook<'_>,
    ) -> Resources {
        let tally = &queue.accounts[partition].tally;
        match outlook {
            Outlook::Now { .. } => tally.used.clone(),
            Outlook::Planned { taken } => {
                let inside = taken.iter().filter(|taken| self.queues.is_under(taken.leaf, queue));
                &tally.planned() - &inside.map(|taken| &taken.size).sum()
            }
        }
    }

    pub(crate) fn usage_by(
        &self,
        user: UserKey,
        partition: PartitionId,
        outlook: Outlook<'_>,
    ) -> Resources {
        let tally = &self.users[user].accounts[partition].tally;
        match outlook {
            Outlook::Now { .. } => tally.used.clone(),
            Outlook::Planned { taken } => {
                let own = taken.iter().filter(|taken| taken.user == user);
                &tally.planned() - &own.map(|taken| &taken.size).sum()
            }
        }
    }

    /// Negative if the queue is over its cap. Only the partition's size bounds a borrower.
    #[inline]
    pub(crate) fn room_under_cap(&self, queue: &Queue, lane: &Lane) -> Resources {
        let account = &queue.accounts[lane.runs_in];
        match lane.borrows() {
            true => &self.partitions[lane.runs_in].size - &account.tally.used,
            false => self.cap(queue, lane.runs_in) - &account.tally.used,
        }
    }

    pub(crate) fn cap_reason<'a>(
        &'a self,
        queue: &'a Queue,
        size: &Resources,
        lane: &Lane,
    ) -> Reason<'a> {
        let partition = &self.partitions[lane.runs_in];
        let (cap, label) = (self.cap(queue, lane.runs_in), &partition.label);
        if self.measure.fits(size, &self.room_under_cap(queue, lane)) {
            return Reason::Withheld { queue: queue.path() };
        }
        let lacks_label = |queue: &&Queue| {
            queue.parent.is_some() && !queue.settings.partitions.contains_key(label)
        };
        let mut upward = std::iter::successors(Some(queue), |q| Some(&self.queues[q.parent?]));
        if let Some(queue) = upward.find(lacks_label).filter(|_| !lane.borrows()) {
            return Reason::NoCapacity { queue: queue.path(), label };
        }
        // A cap that is only inherited is not the setting to change.
        let mut source = queue;
        while let Some(parent) = source.parent.map(|parent| &self.queues[parent])
            && self.fair().is_none()
            && (lane.borrows() || *self.cap(parent, lane.runs_in) == *cap)
        {
            source = parent;
        }
        let used = &source.accounts[lane.runs_in].tally.used;
        let capped = |origin| Reason::QueueCap { queue: source.path(), used, cap, origin };
        match source.parent {
            _ if self.fair().is_some() => capped(&source.settings.fair.maximum.origin),
            Some(_) => capped(&source.settings_in(label).maximum.origin),
            None if partition.size.is_zero() => Reason::NoNodes { label },
            None => {
                let used = source.accounts[lane.runs_in].tally.allocated();
                Reason::PartitionFull { label, used, size: &partition.size }
            }
        }
    }
}

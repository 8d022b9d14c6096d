//! The one check of whether a container may have room now.

use heddle_model::Resources;

use crate::state::{App, Lane, LaneId, Queue, Stage};
use crate::{Reason, Scheduler};

/// A refusal, and how far up the tree its cause lies.
pub(crate) struct Refused<'a> {
    pub reason: Reason<'a>,
    /// The depth of the queue whose subtree holds all that the refusal depends on.
    pub depth: usize,
    /// Whether a cap refused, which stops the whole leaf and not just this application.
    pub by_cap: bool,
}

impl Scheduler {
    /// Whether `app`'s limits allow one more container of `size`. Nodes play no part here.
    ///
    /// `withheld[d]` is the room that the children of the ancestor at depth `d` which rank before
    /// this application's keep for themselves. It may be shorter than the path.
    pub(crate) fn admit<'a>(
        &'a self,
        app: &'a App,
        size: &Resources,
        lane_id: LaneId,
        withheld: &[Resources],
    ) -> Result<(), Refused<'a>> {
        let (lane, leaf) = (&self.lanes[lane_id], &self.queues[app.leaf]);
        let in_leaf = |reason| Refused { reason, depth: leaf.depth, by_cap: false };
        match app.stage {
            Stage::OverParallelLimit => self.check_parallel_apps(app).map_err(in_leaf)?,
            Stage::AwaitingAmShare => self.check_am_share(app).map_err(in_leaf)?,
            Stage::Active | Stage::BetweenAttempts => {}
        }
        if !leaf.accounts[lane.asks].entitlement.accessible {
            return Err(in_leaf(Reason::NoAccess {
                queue: leaf.path(),
                label: &self.partitions[lane.asks].label,
                origin: &leaf.settings.accessible_labels.origin,
            }));
        }
        self.check_user_limit(app, lane_id).map_err(in_leaf)?;
        match self.first_without_room(leaf, size, lane, withheld) {
            None => Ok(()),
            Some(queue) => {
                let reason = self.cap_reason(queue, size, lane);
                Err(Refused { reason, depth: queue.depth, by_cap: true })
            }
        }
    }

    /// The nearest queue, from `start` up, whose cap leaves too little for `size`.
    pub(crate) fn first_without_room<'a>(
        &'a self,
        start: &'a Queue,
        size: &Resources,
        lane: &Lane,
        withheld: &[Resources],
    ) -> Option<&'a Queue> {
        let mut needed = size.clone();
        let mut queue = start;
        loop {
            if let Some(amount) = withheld.get(queue.depth) {
                needed += amount;
            }
            if !self.measure.fits(&needed, &self.room_under_cap(queue, lane)) {
                return Some(queue);
            }
            queue = &self.queues[queue.parent?];
        }
    }

    /// Negative if the queue is over its cap. Only the partition's size bounds a borrower.
    pub(crate) fn room_under_cap(&self, queue: &Queue, lane: &Lane) -> Resources {
        let account = &queue.accounts[lane.runs_in];
        match lane.borrows() {
            true => &self.partitions[lane.runs_in].size - &account.used,
            false => &account.entitlement.cap - &account.used,
        }
    }

    fn cap_reason<'a>(&'a self, queue: &'a Queue, size: &Resources, lane: &Lane) -> Reason<'a> {
        let partition = &self.partitions[lane.runs_in];
        let (account, label) = (&queue.accounts[lane.runs_in], &partition.label);
        if self.measure.fits(size, &self.room_under_cap(queue, lane)) {
            return Reason::Withheld { queue: queue.path() };
        }
        // A cap that is only inherited is not the setting to change.
        let mut source = queue;
        while let Some(parent) = source.parent.map(|parent| &self.queues[parent])
            && (lane.borrows()
                || parent.accounts[lane.runs_in].entitlement.cap == account.entitlement.cap)
        {
            source = parent;
        }
        let account = &source.accounts[lane.runs_in];
        match source.parent {
            None if partition.size.is_zero() => Reason::NoNodes { label },
            None => Reason::PartitionFull { label, used: &account.used, size: &partition.size },
            Some(_) => Reason::QueueCap {
                queue: source.path(),
                used: &account.used,
                cap: &account.entitlement.cap,
                origin: &source.settings_in(label).maximum.origin,
            },
        }
    }
}

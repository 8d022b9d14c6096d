//! All that the engine asks of a dialect. Capacity answers in `capacity/`, and Fair in `fair/`.

use std::cmp::Reverse;

use heddle_model::Resources;
use heddle_model::settings::FairSettings;

use crate::Scheduler;
use crate::admission::{Outlook, Refused};
use crate::queues::Portion;
use crate::state::{
    App, AppKey, AppRank, LaneId, PartitionId, Queue, QueueRank, Request, Stage, Tie,
};

/// How a request waits for the nodes that it prefers.
pub(crate) struct Patience {
    /// Offers that it lets pass before it takes a host of its racks, and any node.
    pub offers: [u64; 2],
    /// What the count of missed offers goes back to after a container on the right rack.
    pub after_rack: Option<u64>,
}

impl Scheduler {
    pub(crate) fn fair(&self) -> Option<&FairSettings> {
        self.settings.fair.as_deref()
    }

    /// A queue's cap, and whether it may use the partition.
    #[cold]
    pub(crate) fn work_out_cap(&self, queue: &Queue, partition: PartitionId) -> (Portion, bool) {
        match self.fair() {
            None => self.capacity_cap(queue, partition),
            Some(_) if partition == PartitionId::DEFAULT => (self.fair_maximum(queue), true),
            Some(_) => Default::default(),
        }
    }

    #[cold]
    pub(crate) fn work_out_guarantee(&self, queue: &Queue, partition: PartitionId) -> Portion {
        match self.fair() {
            None => self.capacity_guarantee(queue, partition),
            Some(_) if partition == PartitionId::DEFAULT => self.fair_share(queue),
            Some(_) => Portion::default(),
        }
    }

    pub(crate) fn queue_rank(&self, queue: &Queue, partition: PartitionId) -> QueueRank {
        let ((class, priority, score), tie) = match self.fair() {
            None => (self.capacity_order(queue, partition), Tie::Sequence(queue.sequence)),
            Some(_) => (self.fair_order(queue), Tie::Name(queue.path().clone())),
        };
        QueueRank { class, priority: Reverse(priority), score, tie }
    }

    pub(crate) fn app_rank(&self, app: &App) -> AppRank {
        let score = match self.fair() {
            None => self.capacity_app_order(app),
            Some(_) => self.fair_app_order(app),
        };
        AppRank { score, id: app.id }
    }

    /// The limits on an application and its user, as opposed to queues' caps.
    pub(crate) fn check_own_limits<'a>(
        &'a self,
        app: &'a App,
        size: &Resources,
        lane: LaneId,
        outlook: Outlook<'_>,
    ) -> Result<(), Refused<'a>> {
        let in_leaf = |reason| Refused::in_leaf(reason, &self.queues[app.leaf]);
        match self.fair() {
            None if app.stage == Stage::AwaitingAmShare => {
                self.check_am_share(app).map_err(in_leaf)
            }
            None => self.check_user_limit(app, lane, outlook).map_err(in_leaf),
            Some(_) => self.check_fair_am_share(app, size, outlook),
        }
    }

    /// The stage of an attempt that is within the limits on running applications.
    pub(crate) fn runnable_stage(&self) -> Stage {
        if self.fair().is_some() { Stage::Active } else { Stage::AwaitingAmShare }
    }

    /// Whether an application's AM counts against its queue's share for AMs.
    pub(crate) fn counts_master(&self, app: &App) -> bool {
        let has_room = || !app.needs_master || app.accounts[app.master_partition].usage.holds > 0;
        app.stage == Stage::Active && (self.fair().is_none() || (app.managed && has_room()))
    }

    /// Whether a container that does not fit under a cap holds back the requests that compete
    /// with it, and withholds the room.
    pub(crate) fn caps_block(&self) -> bool {
        self.fair().is_none()
    }

    pub(crate) fn may_hold(&self, app: &App, request: &Request) -> bool {
        self.fair().is_none_or(|fair| self.fair_may_hold(fair, app, request))
    }

    /// Whether any application of the same leaf could hold a node for a container of this size.
    pub(crate) fn may_ever_hold(&self, app: &App, request: &Request) -> bool {
        self.fair().is_none_or(|fair| self.is_large_enough_to_hold(fair, app, request))
    }

    /// Whether an application's less urgent requests wait while this one finds no node.
    pub(crate) fn goes_first(&self, request: &Request, waits_for_locality: bool) -> bool {
        let could_run = || self.largest_node.size.as_ref().is_some_and(|n| request.size.fits_in(n));
        request.relax && (self.fair().is_none() || (!waits_for_locality && could_run()))
    }

    pub(crate) fn patience(&self, request: &Request) -> Patience {
        match self.fair() {
            _ if request.places() == 0 => Patience { offers: [0, 0], after_rack: None },
            None => self.capacity_patience(request),
            Some(fair) => self.fair_patience(fair),
        }
    }

    /// How much more the application could be given.
    pub fn headroom(&self, key: AppKey) -> Resources {
        match self.fair() {
            None => self.capacity_headroom(&self.apps[key]),
            Some(_) => self.fair_headroom(&self.apps[key]),
        }
    }
}

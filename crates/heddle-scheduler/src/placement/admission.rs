//! The one check of whether limits allow a container: now, or once preemption has run its course.
//! Nodes play no part here.

use heddle_model::Resources;

use crate::Reason;
use crate::cluster::Cluster;
use crate::containers::{Container, ContainerKey};
use crate::demand::{App, RunningLimit, Stage};
use crate::nodes::{PartitionId, PartitionPair};
use crate::queues::{Queue, QueueKey, Tally};

/// A refusal, and how far up the tree its cause lies.
pub(crate) struct Refused<'a> {
    pub reason: Reason<'a>,
    /// The queue whose subtree holds all that the refusal depends on.
    pub within: &'a Queue,
    /// What is lacking, if it is the cap of that queue that refused.
    pub shortage: Option<Shortage>,
}

impl<'a> Refused<'a> {
    pub fn by_limit(reason: Reason<'a>, within: &'a Queue) -> Refused<'a> {
        Refused { reason, within, shortage: None }
    }

    pub fn is_by_cap(&self) -> bool {
        self.shortage.is_some()
    }

    /// Whether the application is at a limit of its own, which no container of others would lift.
    pub fn is_by_own_limit(&self) -> bool {
        !self.is_by_cap() && self.within.depth > 0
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
    /// All that is charged. `blocked[d]` is the headroom that earlier children of the ancestor at
    /// depth `d` keep for themselves. It may be shorter than the path.
    Now { blocked: &'a [Resources] },
    /// What there will be when all plans are carried out, and `taken` has gone too. Reservations
    /// give way to plans, and do not count.
    Planned { taken: &'a [ContainerKey] },
}

impl Outlook<'_> {
    pub const NOW: Outlook<'static> = Outlook::Now { blocked: &[] };
    pub const PLANNED: Outlook<'static> = Outlook::Planned { taken: &[] };

    pub fn of_queue(self, cluster: &Cluster, queue: &Queue, partition: PartitionId) -> Resources {
        let is_inside = |taken: &App| cluster.queues.is_under(taken.leaf, queue);
        self.usage(cluster, cluster.tally(queue, partition), is_inside)
    }

    /// The usage of the application's user, in its leaf.
    pub fn of_user(self, cluster: &Cluster, app: &App, partition: PartitionId) -> Resources {
        self.usage(cluster, cluster.user_tally(app, partition), |taken| taken.user == app.user)
    }

    #[inline]
    fn usage(self, cluster: &Cluster, tally: &Tally, counts: impl Fn(&App) -> bool) -> Resources {
        match self {
            Outlook::Now { .. } => tally.used.clone(),
            Outlook::Planned { taken } => {
                let counts = |container: &Container| counts(&cluster.apps[container.app]);
                &tally.planned() - &cluster.containers.sum(taken, counts)
            }
        }
    }
}

/// The limits of one partition pair, under one outlook.
#[derive(Clone, Copy)]
pub(crate) struct Admission<'a, 'o> {
    pub cluster: &'a Cluster,
    pub pair: PartitionPair,
    pub outlook: Outlook<'o>,
}

impl<'a, 'o> Admission<'a, 'o> {
    /// For requests that run in the partition that they name.
    pub fn new(cluster: &'a Cluster, partition: PartitionId, outlook: Outlook<'o>) -> Self {
        Admission { cluster, pair: PartitionPair::own(partition), outlook }
    }

    pub fn now(cluster: &'a Cluster, partition: PartitionId) -> Self {
        Admission::new(cluster, partition, Outlook::NOW)
    }

    /// Whether the limits on an application allow it one more container of `size`.
    pub fn admit(self, app: &App, size: &Resources) -> Result<(), Refused<'a>> {
        let (cluster, leaf) = (self.cluster, self.cluster.leaf(app));
        if app.stage == Stage::OverRunningLimit
            && let Some(reason) = RunningLimit::reason(cluster, app)
        {
            return Err(Refused::by_limit(reason, leaf));
        }
        if !cluster.full_cap(leaf, self.pair.asks()).is_accessible {
            let (label, origin) =
                (cluster.label(self.pair.asks()), &leaf.settings.accessible_labels.origin);
            let reason = Reason::NoAccess { queue: leaf.path(), label, origin };
            return Err(Refused::by_limit(reason, leaf));
        }
        cluster.policy.check_limits(self, app, size)?;
        let Some((within, shortage)) = self.first_shortage(leaf, size) else { return Ok(()) };
        Err(Refused { reason: self.cap_reason(within, size), within, shortage: Some(shortage) })
    }

    /// The nearest queue, from `start` up, whose cap leaves too little for `size`, and what it lacks.
    pub fn first_shortage(
        self,
        start: &'a Queue,
        size: &Resources,
    ) -> Option<(&'a Queue, Shortage)> {
        let (cluster, mut needed, mut queue) = (self.cluster, size.clone(), start);
        loop {
            if let Outlook::Now { blocked } = self.outlook
                && let Some(amount) = blocked.get(queue.depth)
            {
                needed += &only_types_of(amount, size);
            }
            let room = self.room_under_cap(queue);
            if !cluster.measure.fits(&needed, &room) {
                let lacking = only_types_of(&cluster.measure.counted(&(&needed - &room)), size);
                return Some((queue, Shortage(lacking.at_least_zero())));
            }
            queue = cluster.queues.parent(queue)?;
        }
    }

    /// It is negative if the queue is over its cap. Only the partition's size bounds a borrower.
    #[inline]
    pub fn room_under_cap(self, queue: &Queue) -> Resources {
        let (cluster, partition) = (self.cluster, self.pair.runs_in);
        let cap =
            if self.pair.borrows { cluster.size(partition) } else { cluster.cap(queue, partition) };
        cap - &self.outlook.of_queue(cluster, queue, partition)
    }

    /// The least room under the cap of a leaf and under those of its ancestors.
    pub fn least_room(self, leaf: QueueKey) -> Resources {
        let rooms = self.cluster.queues.upward(leaf).map(|queue| self.room_under_cap(queue));
        rooms.reduce(|a, b| a.min_each(&b)).expect("a path has a queue")
    }

    /// Whether the share for AMs has no room for even the smallest container.
    pub fn is_am_share_full(self, leaf: &Queue) -> bool {
        let (cluster, id) = (self.cluster, self.pair.runs_in);
        let used = &cluster.account(leaf, id).used_by_masters;
        let is_full =
            |limit: Resources| !cluster.measure.fits(&(used + &cluster.measure.minimum), &limit);
        !used.is_zero()
            && cluster
                .policy
                .master_limits(cluster, leaf, id, 1.0)
                .is_some_and(|l| is_full(l.queue))
    }

    /// The room that a blocked queue keeps under its cap, in the resources that it is short of.
    pub fn headroom_to_block(self, queue: &Queue, shortage: &Shortage) -> Resources {
        only_types_of(&self.room_under_cap(queue), &shortage.0).at_least_zero()
    }

    /// The limit of a user who weighs 1, or nothing if the policy has none.
    pub fn user_limit(self, leaf: &Queue) -> Resources {
        let Admission { cluster, pair, .. } = self;
        let work_out = || cluster.policy.user_limit(cluster, leaf, pair).unwrap_or_default();
        match self.outlook {
            Outlook::Now { .. } => cluster.order.user_limit(leaf.key, pair, work_out),
            // Plans are laid without a pass between them, so a stored limit may be out of date.
            Outlook::Planned { .. } => work_out(),
        }
    }

    /// Why the cap of `queue` refuses a container of `size`.
    pub fn cap_reason(self, queue: &'a Queue, size: &Resources) -> Reason<'a> {
        let (cluster, partition) = (self.cluster, self.pair.runs_in);
        let (label, total) = (cluster.label(partition), cluster.size(partition));
        let now = Admission { outlook: Outlook::NOW, ..self };
        if cluster.measure.fits(size, &now.room_under_cap(queue)) {
            return Reason::BlockedHeadroom { queue: queue.path() };
        }
        let lacks_label =
            |queue: &&Queue| queue.depth > 0 && !queue.settings.partitions.contains_key(label);
        if !self.pair.borrows
            && !partition.is_default()
            && let Some(queue) = cluster.queues.upward(queue.key).find(lacks_label)
        {
            return Reason::NoCapacity { queue: queue.path(), label };
        }
        match cluster.policy.maximum_behind(cluster, queue, self.pair) {
            Some((source, origin)) => {
                let (used, cap) =
                    (&cluster.tally(source, partition).used, cluster.cap(queue, partition));
                Reason::QueueCap { queue: source.path(), used, cap, origin }
            }
            None if total.is_zero() => Reason::NoNodes { label },
            None => {
                let used = cluster.tally(cluster.root(), partition).allocated();
                Reason::PartitionFull { label, used, size: total }
            }
        }
    }
}

//! The owners of the scheduler's state, side by side. A `&Cluster` is the read-only view.

use std::sync::Arc;

use heddle_model::settings::SchedulerSettings;
use heddle_model::{Clock, Label, Moment, Resources};

use crate::constraints::{Filters, Tags};
use crate::containers::{Container, Containers};
use crate::demand::{App, AppKey, Apps};
use crate::measure::Measure;
use crate::nodes::{NodeKey, Nodes, PartitionId};
use crate::placement::Work;
use crate::policy::Policy;
use crate::preemption::{Plans, Starvation};
use crate::queues::{Ledger, Queue, QueueAccount, QueueError, Queues, ServiceOrder, Tally, User};

#[derive(Clone)]
pub(crate) struct Cluster {
    /// Its `root` has no children: those live in `queues`.
    pub settings: Arc<SchedulerSettings>,
    pub policy: &'static dyn Policy,
    pub measure: Measure,
    pub clock: Clock,
    pub phase: Phase,
    pub nodes: Nodes,
    pub queues: Queues,
    pub ledger: Ledger,
    pub order: ServiceOrder,
    pub apps: Apps,
    pub containers: Containers,
    pub tags: Tags,
    pub filters: Filters,
    pub plans: Plans,
    pub starvation: Starvation,
    pub work: Work,
    #[cfg(feature = "audit")]
    pub checks: crate::audit::Checks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Nodes may still be on their way, so a container may be larger than the largest so far.
    Starting,
    /// As `Starting`, after a restart. Nothing is allocated or preempted before this moment, since
    /// what the queues hold is not known while nodes are still coming back.
    Recovering(Moment),
    Running,
}

impl Cluster {
    pub fn now(&self) -> Moment {
        self.clock.moment
    }

    pub fn is_recovering(&self) -> bool {
        matches!(self.phase, Phase::Recovering(_))
    }

    pub fn root(&self) -> &Queue {
        &self.queues[self.queues.root()]
    }

    /// The queue that a user's name for it stands for.
    pub fn queue_named(&self, name: &str) -> Result<&Queue, QueueError> {
        self.queues.named(&self.policy.queue_name(name))
    }

    pub fn leaf(&self, app: &App) -> &Queue {
        &self.queues[app.leaf]
    }

    pub fn user(&self, app: &App) -> &User {
        &self.ledger[app.user]
    }

    /// The sum of a partition's healthy nodes.
    pub fn size(&self, partition: PartitionId) -> &Resources {
        &self.nodes.partition(partition).size
    }

    pub fn label(&self, partition: PartitionId) -> &Label {
        &self.nodes.partition(partition).label
    }

    #[inline]
    pub fn account(&self, queue: &Queue, partition: PartitionId) -> &QueueAccount {
        &self.ledger[queue.key].accounts[partition]
    }

    #[inline]
    pub fn tally(&self, queue: &Queue, partition: PartitionId) -> &Tally {
        &self.account(queue, partition).tally
    }

    #[inline]
    pub fn user_tally(&self, app: &App, partition: PartitionId) -> &Tally {
        &self.user(app).accounts[partition].tally
    }

    #[inline]
    pub fn app_tally(&self, app: &App, partition: PartitionId) -> &Tally {
        &self.ledger[app.key].accounts[partition].tally
    }

    /// Whether an application's AM counts against its queue's share for AMs.
    pub fn counts_master(&self, app: &App) -> bool {
        let has_promise = || self.ledger[app.key].accounts[app.master.partition].promises > 0;
        let is_placed = || app.master.is_managed && (!app.master.is_awaited || has_promise());
        app.is_active() && (!self.policy.counts_masters_once_placed() || is_placed())
    }

    /// Whether an application's next container is an AM's that must keep to its own partition.
    pub fn may_not_borrow(&self, app: &App) -> bool {
        app.master.is_awaited && !self.settings.masters_borrow.value
    }

    /// Oldest first.
    pub fn apps_in<'a>(&'a self, leaf: &'a Queue) -> impl Iterator<Item = &'a App> + Clone {
        leaf.apps.values().map(|&key| &self.apps[key])
    }

    /// The applications of a queue and of all below it.
    pub fn apps_under<'a>(&'a self, top: &'a Queue) -> impl Iterator<Item = &'a App> {
        let mut unvisited = vec![top];
        let queues = std::iter::from_fn(move || {
            let queue = unvisited.pop()?;
            unvisited.extend(self.queues.children(queue).filter(|child| child.app_count > 0));
            Some(queue)
        });
        queues.flat_map(|queue| self.apps_in(queue))
    }

    pub fn containers_of(&self, app: AppKey) -> impl Iterator<Item = &Container> + Clone {
        self.containers.of_app(app).map(|key| &self.containers[key])
    }

    pub fn containers_on(&self, node: NodeKey) -> impl Iterator<Item = &Container> + Clone {
        self.containers.on_node(node).map(|key| &self.containers[key])
    }
}

//! Who gets which room on which node, and why.
//!
//! A [`Scheduler`] is told of nodes, applications and asks, and [`Scheduler::schedule`] turns them
//! into containers. It reads no clock and does no I/O, and no hash order reaches a decision.

mod admission;
mod apps;
mod asks;
#[cfg(feature = "audit")]
mod audit;
mod capacity;
mod containers;
mod demand;
mod detail;
mod dialect;
mod division;
mod explain;
mod fair;
mod intake;
mod labels;
mod ledger;
mod measure;
mod nodes;
mod pass;
mod placement;
mod preemption;
mod queues;
mod reason;
mod refresh;
mod report;
mod resize;
mod stand_in;
mod state;

use std::collections::{BTreeSet, HashMap};

use heddle_model::settings::{QueueSettings, SchedulerSettings};
use heddle_model::{AppId, Clock, Host, Label, Moment, Resources, Timestamp, UserName};
use slotmap::SlotMap;

pub use apps::Freed;
pub use containers::{
    Container, ContainerKey, ContainerState, Containers, Lifecycle, Resizing, UnconfirmedGrowth,
};
pub use explain::{Inquiry, Sight};
pub use intake::{Accepted, Rejection};
pub use pass::Allocation;
pub use preemption::Mark;
pub use reason::{Reason, Wait};
pub use report::NodeView;
pub use state::{AppKey, NodeKey};

use demand::{RunningLimit, WaitLists};
use measure::Measure;
use placement::Work;
use preemption::Preemption;
use queues::Readers;
use state::{App, Lane, LaneId, LargestNode, Node, Partition, QueueKey, QueueTree, User, UserKey};

#[derive(Clone)]
pub struct Scheduler {
    /// Its `root` has no children: those live in `queues`.
    settings: SchedulerSettings,
    measure: Measure,
    /// Never shrinks, so that every account can be indexed by partition.
    partitions: Vec<Partition>,
    /// Each partition's own lane, in their order, then one for each shared partition.
    lanes: Vec<Lane>,
    queues: QueueTree,
    users: SlotMap<UserKey, User>,
    apps: SlotMap<AppKey, App>,
    nodes: SlotMap<NodeKey, Node>,
    containers: Containers,
    nodes_by_host: HashMap<Host, Vec<NodeKey>>,
    /// Healthy nodes, in all partitions.
    node_count: u32,
    cluster_size: Resources,
    largest_node: LargestNode,
    starting_up: bool,
    recovery_ends: Option<Moment>,
    now: Moment,
    /// The date at `now`, for the times that explanations give.
    date: Timestamp,
    /// Active applications that want containers.
    asking_apps: u32,
    preemption: Preemption,
    work: Work,

    /// Each user's applications that count against `max-parallel-apps`.
    parallel_apps: HashMap<UserName, u32>,
    over_parallel_limit: WaitLists<RunningLimit, (AppId, AppKey)>,

    /// What has changed since the last pass, and so is all that the next has to look at.
    readers: Readers,
    stale_paths: Vec<(QueueKey, LaneId)>,
    due_activations: BTreeSet<QueueKey>,
    /// Nodes whose hold or plans may now be served.
    due_nodes: BTreeSet<NodeKey>,

    /// What a refresh has replaced. Freeing it all takes as long as the rest of the refresh, so each
    /// pass frees a little.
    #[allow(clippy::vec_box)]
    old_settings: Vec<Box<QueueSettings>>,

    /// Orders events that have no other order.
    sequence: u64,
    #[cfg(feature = "audit")]
    checks_decisions: bool,
    #[cfg(feature = "audit")]
    checks_sweeps: bool,
}

impl Scheduler {
    pub fn new(mut settings: SchedulerSettings) -> Scheduler {
        let measure = Measure::new(&settings);
        let declared = std::mem::take(&mut settings.root.children);
        let mut scheduler = Scheduler {
            queues: QueueTree::new(settings.root.clone()),
            settings,
            measure,
            partitions: Vec::new(),
            lanes: Vec::new(),
            users: SlotMap::default(),
            apps: SlotMap::default(),
            nodes: SlotMap::default(),
            containers: Containers::default(),
            nodes_by_host: HashMap::new(),
            node_count: 0,
            cluster_size: Resources::default(),
            largest_node: LargestNode::default(),
            starting_up: true,
            recovery_ends: None,
            now: Moment::default(),
            date: Timestamp::default(),
            asking_apps: 0,
            preemption: Preemption::default(),
            work: Work::default(),
            parallel_apps: HashMap::new(),
            over_parallel_limit: WaitLists::default(),
            readers: Readers::default(),
            stale_paths: Vec::new(),
            due_activations: BTreeSet::new(),
            due_nodes: BTreeSet::new(),
            old_settings: Vec::new(),
            sequence: 0,
            #[cfg(feature = "audit")]
            checks_decisions: false,
            #[cfg(feature = "audit")]
            checks_sweeps: false,
        };
        scheduler.add_partition(Label::default(), true);
        scheduler.apply_children(scheduler.queues.root, declared);
        scheduler.catch_up();
        scheduler
    }

    pub fn settings(&self) -> &SchedulerSettings {
        &self.settings
    }

    /// The time is only ever told. It gives containers their age, and preemption its waits.
    pub fn set_time(&mut self, clock: Clock) {
        (self.now, self.date) = (self.now.max(clock.moment), clock.date);
    }

    fn clock(&self) -> Clock {
        Clock { moment: self.now, date: self.date }
    }

    fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }
}

//! The ResourceManager as a deterministic state machine, with no clock, thread or socket.
//!
//! A driver runs it in turns. It gives [`Manager::apply`] the time and any [inputs](input), and
//! gets [`Outputs`]: it stores the records, carries out the effects and passes the replies on. It
//! starts the next turn by [`Manager::next_deadline`] at the latest.

mod access;
mod admin;
mod app;
mod app_table;
mod attempts;
#[cfg(feature = "audit")]
mod audit;
mod clients;
mod containers;
mod counts;
mod drain;
mod explain;
mod journal;
mod launch;
mod logs;
mod masters;
mod membership;
mod node;
mod node_news;
mod node_set;
mod node_sizes;
mod nodes;
mod preemption;
mod records;
mod recovery;
mod reports;
mod resize;
mod timers;
mod turn;
mod usage;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use heddle_model::settings::{ManagerSettings, NodeLists, NodeResize};
use heddle_model::{
    AppId, Clock, Grant, Grantee, Host, Label, LaunchContext, Moment, NodeId, NodeRecord,
    PreemptionReport, QueueCounts, QueuePath, Term, Timestamp, Timings,
};
use heddle_scheduler::{Allocation, NodeKey, Scheduler};
use slotmap::SecondaryMap;

pub use heddle_scheduler::Reason;
pub use journal::Event;
pub use launch::LaunchError;
pub use masters::MasterReply;
pub use membership::Removal;
pub use turn::{Durability, Fork, Outputs, Request, input};

use app_table::AppTable;
use node::{FormerNode, Node};
use node_news::NodeNews;
use node_set::Places;
use timers::{Timer, Timers};

/// The scheduler's work, which is about 2,000 easy decisions, and the timers in one turn. The rest
/// waits for the next, so that no call waits long behind a large backlog.
const WORK_PER_TURN: u64 = 80_000;
const TIMERS_PER_TURN: usize = 2000;

#[derive(Clone)]
pub struct Manager {
    /// Its `scheduler` part is empty: the scheduler has it.
    settings: ManagerSettings,
    scheduler: Scheduler,
    term: Term,
    started: Timestamp,
    /// Timers go by this, and reports by `date`.
    now: Moment,
    date: Timestamp,
    last_app_number: u32,
    apps: AppTable,
    /// Oldest first.
    ended_apps: VecDeque<AppId>,
    nodes: SecondaryMap<NodeKey, Node>,
    node_keys: HashMap<NodeId, NodeKey>,
    node_places: Places,
    former_nodes: BTreeMap<NodeId, FormerNode>,
    node_news: NodeNews,
    /// The administrator's labels, by host and port. Port 0 stands for every node of the host.
    assigned_labels: BTreeMap<(Host, u16), Label>,
    node_lists: NodeLists,
    /// Sizes that nodes are given when they register.
    node_sizes: BTreeMap<NodeId, NodeResize>,
    /// Of the applications that have ended, by the leaf that they ended in.
    past_counts: BTreeMap<QueuePath, QueueCounts>,
    /// See [`ClusterReport::allocation_delay`](heddle_model::ClusterReport::allocation_delay).
    master_delays: [Timings; 3],
    /// Oldest first.
    preemptions: VecDeque<Arc<PreemptionReport>>,
    /// `None` if no records are kept.
    unsaved: Option<records::Unsaved>,
    /// The number of an attempt's first container. Lower ones are an earlier manager's.
    first_container: u64,
    /// The AMs of recovered attempts, by the node that has yet to say whether it runs them.
    awaited_masters: BTreeMap<NodeId, Vec<heddle_model::ContainerId>>,
    /// What an earlier manager knew of the nodes that have not registered with this one yet.
    awaited_nodes: BTreeMap<NodeId, NodeRecord>,
    effects: Vec<Effect>,
    journal: journal::Journal,
    timers: Timers,
    allocations: Vec<Allocation>,
}

/// What the driver must do for the manager.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Start an AM on its node, then call [`Manager::master_launched`].
    LaunchMaster { grant: Grant, grantee: Grantee, context: LaunchContext, submitted: Timestamp },
}

impl Manager {
    /// A manager that has no past, and keeps no records.
    pub fn new(settings: ManagerSettings, date: Timestamp) -> Manager {
        Manager::for_term(settings, Term::first(date), Clock::at(date))
    }

    fn for_term(mut settings: ManagerSettings, term: Term, clock: Clock) -> Manager {
        let now = clock.moment;
        let scheduler = Scheduler::new(std::mem::take(&mut settings.scheduler));
        let mut timers = Timers::default();
        timers.arm(Timer::StartupEnds, now + scheduler.settings().startup_wait);
        let mut manager = Manager {
            settings,
            scheduler,
            term,
            started: clock.date,
            now,
            date: clock.date,
            last_app_number: 0,
            apps: AppTable::default(),
            ended_apps: VecDeque::new(),
            nodes: SecondaryMap::new(),
            node_keys: HashMap::new(),
            node_places: Places::default(),
            former_nodes: BTreeMap::new(),
            node_news: NodeNews::default(),
            assigned_labels: BTreeMap::new(),
            node_lists: NodeLists::default(),
            node_sizes: BTreeMap::new(),
            past_counts: BTreeMap::new(),
            master_delays: Default::default(),
            preemptions: VecDeque::new(),
            unsaved: None,
            first_container: 1,
            awaited_masters: BTreeMap::new(),
            awaited_nodes: BTreeMap::new(),
            effects: Vec::new(),
            journal: Default::default(),
            timers,
            allocations: Vec::new(),
        };
        manager.set_time(clock);
        manager.watch_idle_queues();
        manager
    }

    pub fn clock(&self) -> Clock {
        Clock { moment: self.now, date: self.date }
    }

    pub fn term(&self) -> Term {
        self.term
    }

    /// The driver goes on from [`Manager::clock`]. The date may jump either way, and the moment
    /// never goes back.
    pub fn set_time(&mut self, clock: Clock) {
        (self.now, self.date) = (self.now.max(clock.moment), clock.date);
        self.scheduler.set_time(clock);
    }

    /// As [`Manager::set_time`], after a time in which the manager could not listen, as when its
    /// process was stopped. No node, AM or container is taken for dead on account of it.
    pub fn skip_to(&mut self, clock: Clock) {
        self.set_time(clock);
        self.nodes.values_mut().for_each(|node| node.last_heard = self.now);
        for live in self.apps.live_mut() {
            live.attempt.last_heard = self.now;
            live.attempt.unstarted.values_mut().for_each(|handed_over| *handed_over = self.now);
        }
    }

    pub fn run(&mut self) -> Vec<Effect> {
        for _ in 0..TIMERS_PER_TURN {
            let Some(timer) = self.timers.pop_due(self.now) else { break };
            self.fire(timer);
        }
        let mut allocations = std::mem::take(&mut self.allocations);
        self.scheduler.schedule(WORK_PER_TURN, &mut allocations);
        allocations.drain(..).for_each(|new| self.take_allocation(new));
        self.allocations = allocations;
        // After the pass, so that nothing is killed for a request that free room can serve.
        self.preempt_if_due();
        self.scheduler.catch_up();
        std::mem::take(&mut self.effects)
    }

    /// See [`Scheduler::work_done`].
    pub fn work_done(&self) -> u64 {
        self.scheduler.work_done()
    }

    /// When [`Manager::run`] next has something to do, if no call comes first. It is the present
    /// time while work is left over.
    pub fn next_deadline(&self) -> Option<Moment> {
        if self.scheduler.has_work() || !self.effects.is_empty() {
            return Some(self.now);
        }
        let deadlines = [self.timers.next(), self.scheduler.next_preemption_round()];
        deadlines.into_iter().flatten().min().map(|at| at.max(self.now))
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::StartupEnds => self.scheduler.end_startup(),
            Timer::IdleQueues => {
                self.scheduler.remove_idle_queues(self.now);
                self.watch_idle_queues();
            }
            Timer::Checkpoint => self.checkpoint(),
            Timer::AwaitedNodes => self.forget_awaited_nodes(),
            Timer::UntrackedNodes => self.forget_untracked_nodes(),
            Timer::Node(node) => self.check_node(node),
            Timer::Drain(node) => self.decommission(node),
            Timer::Launch(app) => self.check_launch(app),
            Timer::Growth(app) => self.check_growth(app),
            Timer::Overcommit(node) => self.end_overcommit(node),
            Timer::Master(app) => self.check_master(app),
            Timer::Containers(app) => self.check_containers(app),
            Timer::Lifetime(app) => self.end_lifetime(app),
        }
    }

    fn watch_idle_queues(&mut self) {
        if let Some(expiry) = self.scheduler.settings().idle_queue_expiry {
            let period = (expiry / 10).max(std::time::Duration::from_secs(1));
            self.timers.arm(Timer::IdleQueues, self.now + period);
        }
    }
}

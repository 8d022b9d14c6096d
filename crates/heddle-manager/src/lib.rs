//! The ResourceManager as a deterministic state machine, with no clock, thread or socket.
//!
//! A driver runs it in turns. It gives [`Manager::apply`] the time and any [inputs](input), and
//! gets [`Outputs`]: it stores the records, carries out the effects and passes the replies on. It
//! starts the next turn by [`Manager::next_deadline`] at the latest.

mod admin;
mod apps;
mod calls;
mod context;
mod events;
mod fork;
#[cfg(feature = "audit")]
mod invariants;
mod nodes;
mod preemption;
mod records;
mod reports;
mod text;
mod timers;
mod trail;
mod turn;

use std::time::Duration;

use heddle_model::settings::ManagerSettings;
use heddle_model::{
    AppId, AttemptId, Clock, Grant, Grantee, LaunchContext, Moment, Term, Timestamp,
};
use heddle_scheduler::{Allocation, AppKey, Container, ContainerKey};

pub use admin::Removal;
pub use apps::{LaunchError, MasterReply, UserCounts};
pub use events::{Event, Interests};
pub use fork::{Ending, Fork, Granted};
pub use heddle_scheduler::Reason;
pub use nodes::{Exclusion, NodeRefusal};
pub use records::RecoveryError;
pub use reports::{AppBrief, QueueInfo, Standing, Tenant, WaitingApp, WholeTree};
pub use trail::{Asked, Oversight, Ran, Sample, SampledWait};
pub use turn::{Durability, Outputs, Request, input};

use apps::{Apps, ContainerEnd, LiveApp, Step};
use context::Context;
use nodes::Nodes;
use preemption::PreemptionLog;
use timers::Timer;

/// How the diagnostics begin of an application that a new manager could not place.
pub const KILLED_AT_RESTART: &str = "The application was killed when the manager restarted: ";

/// The scheduler's work, which is about 2,000 easy decisions, and the timers in one turn. The rest
/// waits for the next, so that no call waits long behind a large backlog.
const WORK_PER_TURN: u64 = 80_000;
const TIMERS_PER_TURN: usize = 2000;

/// It holds the owners of the state, and only takes them through their rules in order.
#[derive(Clone)]
pub struct Manager {
    apps: Apps,
    nodes: Nodes,
    preemptions: PreemptionLog,
    sampler: trail::Sampler,
    cx: Context,
    term: Term,
    started: Timestamp,
    /// See [`Manager::presume_alive`].
    presumes_alive: bool,
    /// In a fork, the preempted tasks that their AMs have yet to ask for again.
    lost: Option<Vec<(AttemptId, Container)>>,
    /// The buffer for a scheduling pass, which is empty between turns.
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
        Manager::for_term(settings, Term::first(date), Clock::at(date), 1)
    }

    fn for_term(settings: ManagerSettings, term: Term, clock: Clock, first_container: u64) -> Self {
        let mut cx = Context::new(settings, clock, first_container);
        cx.arm_after(Timer::StartupEnds, cx.scheduler.settings().startup_wait);
        let mut manager = Manager {
            apps: Apps::default(),
            nodes: Nodes::default(),
            preemptions: PreemptionLog::default(),
            sampler: Default::default(),
            cx,
            term,
            started: clock.date,
            presumes_alive: false,
            lost: None,
            allocations: Vec::new(),
        };
        manager.watch_idle_queues();
        manager
    }

    pub fn clock(&self) -> Clock {
        self.cx.clock()
    }

    pub fn term(&self) -> Term {
        self.term
    }

    /// The driver goes on from [`Manager::clock`]. The date may jump either way, and the moment
    /// never goes back.
    pub fn set_time(&mut self, clock: Clock) {
        self.cx.set_time(clock);
    }

    /// As [`Manager::set_time`], after a time in which the manager could not listen, as when its
    /// process was stopped. No node, AM or container is taken for dead on account of it.
    pub fn skip_to(&mut self, clock: Clock) {
        self.set_time(clock);
        self.nodes.excuse_silence(self.cx.now());
        self.apps.all_live_mut().for_each(|app| app.excuse_silence(&mut self.cx));
    }

    /// From now on, no node, AM or container is taken for dead on account of its silence. This is
    /// for a simulator that plays only the heartbeats that carry news, and reports no starts.
    pub fn presume_alive(&mut self) {
        self.presumes_alive = true;
    }

    pub fn run(&mut self) -> Vec<Effect> {
        self.run_noting(|_, _| {})
    }

    /// `note` is told of each new container.
    fn run_noting(&mut self, mut note: impl FnMut(AppId, &Container)) -> Vec<Effect> {
        for _ in 0..TIMERS_PER_TURN {
            let Some(timer) = self.cx.timers.pop_due(self.cx.now()) else { break };
            self.fire(timer);
        }
        self.cx.scheduler.schedule(WORK_PER_TURN, &mut self.allocations);
        for Allocation { app, container } in self.allocations.drain(..) {
            note(app, &self.cx.scheduler.containers()[container]);
            let app = self.apps.owner_mut(container, &self.cx);
            app.take_allocation(container, &mut self.nodes, &mut self.cx);
        }
        // Preemption comes after the pass, so that nothing is killed where free room will do.
        self.preempt_if_due();
        self.cx.scheduler.catch_up();
        self.sample_if_due();
        std::mem::take(&mut self.cx.effects)
    }

    /// See [`Scheduler::work_done`](heddle_scheduler::Scheduler::work_done).
    pub fn work_done(&self) -> u64 {
        self.cx.scheduler.work_done()
    }

    /// When [`Manager::run`] next has something to do, if no call comes first. It is the present
    /// time while work is left over.
    pub fn next_deadline(&self) -> Option<Moment> {
        let cx = &self.cx;
        if cx.scheduler.has_work() || !cx.effects.is_empty() {
            return Some(cx.now());
        }
        let deadlines =
            [cx.timers.next(), cx.scheduler.next_preemption_round(), self.next_sample()];
        deadlines.into_iter().flatten().min().map(|at| at.max(cx.now()))
    }

    fn fire(&mut self, timer: Timer) {
        let key = |id: AppId| self.apps.key_of(id).expect("an application's timers end with it");
        match timer {
            Timer::StartupEnds => self.cx.scheduler.end_startup(),
            Timer::IdleQueues => {
                self.cx.scheduler.remove_idle_queues(self.cx.now());
                self.watch_idle_queues();
            }
            Timer::Checkpoint => self.checkpoint(),
            Timer::AwaitedNodes => self.nodes.awaited.forget_records(&mut self.cx),
            Timer::UntrackedNodes => self.nodes.forget_untracked(&mut self.cx),
            Timer::Node(_) | Timer::Master(_) | Timer::Containers(_) if self.presumes_alive => {}
            Timer::Node(node) => self.check_node(node),
            Timer::Drain(node) => self.decommission(node),
            Timer::Overcommit(node) => self.end_overcommit(node),
            Timer::Launch(id) => self.run_rule(key(id), LiveApp::check_launch),
            Timer::Master(id) => self.run_rule(key(id), LiveApp::check_master),
            Timer::Growth(id) => self.run_rule(key(id), LiveApp::check_growth),
            Timer::Containers(id) => self.run_rule(key(id), LiveApp::check_containers),
            Timer::Lifetime(id) => self.run_rule(key(id), |app, _, _| app.end_lifetime()),
        }
    }

    fn watch_idle_queues(&mut self) {
        if let Some(expiry) = self.cx.scheduler.settings().idle_queue_expiry {
            self.cx.arm_after(Timer::IdleQueues, (expiry / 10).max(Duration::from_secs(1)));
        }
    }

    /// Runs one rule of a live application, and ends the application if the rule says so.
    fn run_rule(
        &mut self,
        key: AppKey,
        rule: impl FnOnce(&mut LiveApp, &mut Nodes, &mut Context) -> Step,
    ) {
        let step = rule(&mut self.apps[key], &mut self.nodes, &mut self.cx);
        self.apps.conclude(key, step, &mut self.nodes, &mut self.cx);
    }

    /// Ends a container, unless the end of its AM has taken it along already.
    fn end_container(&mut self, key: ContainerKey, end: ContainerEnd) {
        if let Some(container) = self.cx.scheduler.containers().get(key) {
            self.run_rule(container.app, |app, nodes, cx| app.end_container(key, end, nodes, cx));
        }
    }
}

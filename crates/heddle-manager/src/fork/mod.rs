//! A copy of the manager that goes on in virtual time, to try what a change would lead to.
//!
//! Nobody calls a fork. Its nodes go on heartbeating, no container ends by itself, and an AM asks
//! for nothing new but what it loses to preemption.

mod changes;

use std::time::Duration;

use fastrand::Rng;
use heddle_model::{AppId, Moment, PreemptionOutcome, PreemptionReport, RequestKey};
use heddle_scheduler::{NodeKey, Progress};

use crate::Manager;

/// How far a fork is played.
const HORIZON: Duration = Duration::from_secs(3600);
/// What a turn of preemption may cost, and each plan in it, in the scheduler's units of work.
const WORK_OF_SWEEP: u64 = 60_000;
const WORK_OF_PLAN: u64 = 30;
/// On a large cluster, a fork plays only so many turns of preemption from one kill to the next. The
/// neediest come first, and any others are served later than they would really be.
const TURNS_PER_KILL: u32 = 4;

/// Nothing that happens to a fork reaches the manager that it was made of.
#[derive(Clone)]
pub struct Fork {
    manager: Manager,
    start: Moment,
    /// The nodes that heartbeat, each with its time within a round, the earliest first.
    nodes: Vec<(Duration, NodeKey)>,
    granted: Vec<Granted>,
    sweep: Sweep,
    /// The turns of preemption since it last rested.
    turns: u32,
    variation: Option<u64>,
    work: u64,
}

/// A container that was made in a fork.
#[derive(Clone, Copy)]
pub struct Granted {
    pub app: AppId,
    pub request: RequestKey,
    /// The time since the fork was made.
    pub after: Duration,
}

/// Why [`Fork::play`] has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// Nothing more happens within an hour.
    Settled,
    OutOfWork,
}

/// Whether preemption has looked at things as they are now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sweep {
    Due,
    UnderWay,
    FoundNothing,
}

impl Manager {
    pub fn fork(&self) -> Fork {
        self.clone().into_fork()
    }

    pub fn into_fork(mut self) -> Fork {
        self.cx.timers.keep_only_certain();
        self.lost = Some(Vec::new());
        (self.cx.writes, self.cx.events, self.preemptions) = Default::default();
        let (start, round) = (self.cx.now(), self.cx.settings().node_heartbeat);
        let beating = self.nodes.iter().filter(|node| node.will_heartbeat(&self.cx));
        let due = |heard: Moment| (heard + round).since(start).min(round);
        let mut nodes = Vec::from_iter(beating.map(|node| (due(node.last_heard()), node.key())));
        nodes.sort_unstable();
        Fork {
            manager: self,
            start,
            nodes,
            granted: Vec::new(),
            sweep: Sweep::Due,
            turns: 0,
            variation: None,
            work: 0,
        }
    }
}

impl Fork {
    /// The copy as it is now, for reports.
    pub fn manager(&self) -> &Manager {
        &self.manager
    }

    /// Changes what cannot be known in advance, in another way for each `number`. The nodes heartbeat
    /// in another order, and if it is odd, new nodes join all at once. In the first, nobody asks
    /// again for what is preempted, and from the third on only for some of it.
    pub fn vary(&mut self, number: u64) {
        self.variation = Some(number);
        self.shuffle_nodes();
    }

    fn shuffle_nodes(&mut self) {
        let Some(mut rng) = self.variation.map(Rng::with_seed) else { return };
        let round = self.round();
        self.nodes.iter_mut().for_each(|(offset, _)| *offset = round.mul_f32(rng.f32()));
        self.nodes.sort_unstable();
    }

    /// The time since the fork was made.
    pub fn elapsed(&self) -> Duration {
        self.now().since(self.start)
    }

    /// The oldest first.
    pub fn granted(&self) -> &[Granted] {
        &self.granted
    }

    pub fn preempted(&self) -> impl Iterator<Item = &PreemptionReport> {
        let all = self.manager.preemptions.iter().map(AsRef::as_ref);
        all.filter(|report: &&PreemptionReport| report.outcome == PreemptionOutcome::Killed)
    }

    /// How much later than `after` a thing may happen in the cluster, whose heartbeats and rounds of
    /// preemption come at other moments.
    pub fn slack(&self, after: Duration) -> Duration {
        let rounds = self.manager.cx.scheduler.preemption_interval();
        let may_have_acted = |&interval: &Duration| {
            self.preempted().next().is_some() || after > interval + self.round()
        };
        self.round() + rounds.filter(may_have_acted).unwrap_or_default()
    }

    /// The number of nodes, applications and containers, by which the cost of a copy goes.
    pub fn size(&self) -> u64 {
        let Manager { nodes, apps, cx, .. } = &self.manager;
        u64::from(nodes.count()) * 4
            + apps.count() as u64 * 4
            + cx.scheduler.containers().count() as u64
    }

    /// The work that has been done since this was last called. See [`Manager::work_done`].
    pub fn take_work(&mut self) -> u64 {
        std::mem::take(&mut self.work)
    }

    /// Lets time pass until `is_done` holds after a round of heartbeats, or the work that has not been
    /// taken comes to `most_work`. Time in which nothing can happen costs nothing.
    pub fn play(&mut self, most_work: u64, is_done: impl Fn(&Fork) -> bool) -> Ending {
        let end = self.now() + HORIZON;
        self.sweep = Sweep::Due;
        loop {
            let before = self.state();
            if !self.play_round(most_work) {
                return Ending::OutOfWork;
            }
            if is_done(self) {
                return Ending::Done;
            }
            let next = if self.state() == before { self.next_event() } else { Some(self.now()) };
            let Some(next) = next.filter(|&next| next < end) else { return Ending::Settled };
            self.skip_towards(next);
        }
    }

    /// Skips whole rounds of heartbeats. Preemption keeps its beat, unless the fork is varied.
    fn skip_towards(&mut self, next: Moment) {
        let (scheduler, round) = (&self.manager.cx.scheduler, self.round());
        let rounds_in = |time: Duration| (time.as_millis() / round.as_millis().max(1)) as u32;
        let mut rounds = rounds_in(next.since(self.now())).saturating_sub(1);
        if let Some((due, interval)) =
            scheduler.next_preemption_round().zip(scheduler.preemption_interval())
        {
            let late = rounds_in((self.now() + round * rounds).since(due));
            let shift = self.variation.unwrap_or(0) as u32;
            rounds -= late.min((late + shift) % rounds_in(interval).max(1)).min(rounds);
        }
        self.move_to(self.now() + round * rounds);
    }

    fn now(&self) -> Moment {
        self.manager.cx.now()
    }

    fn round(&self) -> Duration {
        self.manager.cx.settings().node_heartbeat
    }

    fn move_to(&mut self, moment: Moment) {
        self.manager.set_time(self.manager.clock() + moment.since(self.now()));
    }

    /// It differs after anything has happened.
    fn state(&self) -> (usize, usize, Progress) {
        let scheduler = &self.manager.cx.scheduler;
        (self.granted.len(), scheduler.containers().count(), scheduler.progress())
    }

    /// When something may next happen, after a round of heartbeats in which nothing has.
    fn next_event(&self) -> Option<Moment> {
        let cx = &self.manager.cx;
        let round = match self.sweep {
            Sweep::FoundNothing => cx.scheduler.next_new_round(),
            Sweep::Due | Sweep::UnderWay => cx.scheduler.next_preemption_round(),
        };
        round.into_iter().chain(cx.timers.next()).min()
    }

    /// Returns false if the work ran out.
    fn play_round(&mut self, most_work: u64) -> bool {
        let start = self.now();
        for index in 0..self.nodes.len() {
            let (offset, key) = self.nodes[index];
            if !self.run_until(start + offset, most_work) {
                return false;
            }
            if let Some(node) = self.manager.nodes.get_mut(key).filter(|node| !node.is_draining()) {
                node.hear(start + offset);
                self.manager.cx.scheduler.heartbeat(key);
            }
            self.work += 1;
        }
        self.work += 1;
        let has_work_left = self.run_until(start + self.round(), most_work);
        self.ask_again();
        has_work_left
    }

    /// The AMs hear of their lost tasks with their next heartbeat.
    fn ask_again(&mut self) {
        let Manager { lost, apps, cx, .. } = &mut self.manager;
        for (attempt, container) in lost.iter_mut().flat_map(std::mem::take) {
            let is_wanted = match self.variation {
                None | Some(2) => true,
                Some(1) => false,
                Some(number) => Rng::with_seed(number << 32 | container.number).bool(),
            };
            let app = apps.key_of(attempt.app).filter(|&key| apps[key].attempt_id() == attempt);
            if is_wanted && app.is_some() {
                cx.scheduler.ask_again(&container);
                self.sweep = Sweep::Due;
            }
        }
    }

    fn run_until(&mut self, end: Moment, most_work: u64) -> bool {
        while let Some(due) = self.manager.next_deadline().filter(|&due| due <= end) {
            if self.work >= most_work {
                return false;
            }
            self.move_to(due);
            self.turn();
        }
        self.move_to(end);
        self.work < most_work
    }

    fn turn(&mut self) {
        let (now, scheduler) = (self.now(), &self.manager.cx.scheduler);
        let sweeps = scheduler.next_preemption_round().is_some_and(|at| at <= now);
        let before = sweeps.then(|| (self.state(), scheduler.is_sweeping()));
        let (done, had, after) = (scheduler.work_done(), self.granted.len(), self.elapsed());
        self.manager.run_noting(|app, container| {
            self.granted.push(Granted { app, request: container.request, after });
        });
        self.work += self.manager.work_done() - done + 1;
        if self.granted.len() > had {
            self.sweep = Sweep::Due;
        }
        if let Some((state, was_sweeping)) = before {
            let plans = self.manager.cx.scheduler.plan_count() as u64;
            self.work += WORK_OF_SWEEP.min(self.size()) + plans * WORK_OF_PLAN;
            let is_whole =
                self.state() == state && (!was_sweeping || self.sweep == Sweep::UnderWay);
            self.sweep = match (is_whole, self.manager.cx.scheduler.is_sweeping()) {
                (false, _) => Sweep::Due,
                (true, true) => Sweep::UnderWay,
                (true, false) => Sweep::FoundNothing,
            };
            self.turns += 1;
            if self.size() > WORK_OF_SWEEP
                && self.turns >= TURNS_PER_KILL
                && self.manager.cx.scheduler.rest_until_next_kill()
            {
                self.turns = 0;
            }
        }
    }
}

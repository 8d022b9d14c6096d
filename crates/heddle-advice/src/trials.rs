//! Playing remedies on copies of one cluster, within one bound on the work of them all.

use std::cell::Cell;
use std::time::Duration;

use heddle_config::edit::ConfCopy;
use heddle_manager::{Ending, Fork, Manager};
use heddle_model::settings::ManagerSettings;
use heddle_model::{AppId, Caller, Remedy, RemedyKind, RequestKey, WaitReport};

use crate::plan::is_action;

/// The work for one answer, in the scheduler's units, and the most that one play may take of it.
pub(crate) const WORK_PER_ANSWER: u64 = 10_000_000;
pub(crate) const WORK_PER_PLAY: u64 = WORK_PER_ANSWER / 6;
/// The work to copy one part of a [cluster](Fork::size), and to read one [setting](ConfCopy::size).
const WORK_TO_COPY: u64 = 2;
pub(crate) const WORK_TO_READ: u64 = 100;
/// A remedy that only makes a wait shorter must save this much, and half of the wait.
const LEAST_SAVING: Duration = Duration::from_secs(3);
const SMALL_CLUSTER: u64 = 5000;
/// How long an operator may take from a refresh to the next step.
const PAUSE: Duration = Duration::from_secs(30);

/// A request that waits.
pub(crate) type Target = (AppId, RequestKey);

pub(crate) struct Trials<'a> {
    cluster: &'a Fork,
    conf: &'a ConfCopy,
    caller: &'a Caller,
    /// What is done to the settings of every trial, as it was to those of `cluster`.
    adapt: fn(&mut ManagerSettings),
    work_left: Cell<u64>,
    was_cut: Cell<bool>,
}

/// A copy of the cluster after a remedy.
pub(crate) struct Run {
    pub fork: Fork,
    /// The request, whose application is a new one if the remedy was to submit it again.
    pub target: Target,
    pub ending: Ending,
    pub gain: Gain,
}

/// The containers that a request has got in a fork, less those that its application has lost.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gain {
    pub containers: u32,
    pub first: Duration,
    pub last: Duration,
}

impl Gain {
    pub fn of(fork: &Fork, target: Target) -> Gain {
        let own = fork.granted().iter().filter(|grant| (grant.app, grant.request) == target);
        let times = Vec::from_iter(own.map(|grant| grant.after));
        let [first, last] =
            [times.first(), times.last()].map(|time| time.copied().unwrap_or_default());
        let lost = fork.preempted().filter(|victim| victim.container.app() == target.0).count();
        Gain { containers: times.len().saturating_sub(lost) as u32, first, last }
    }

    /// The worse of each figure.
    pub fn or_worse(self, other: Gain) -> Gain {
        Gain {
            containers: self.containers.min(other.containers),
            first: self.first.max(other.first),
            last: self.last.max(other.last),
        }
    }

    pub fn beats(self, other: Gain) -> bool {
        let is_sooner = self.last * 2 <= other.last && self.last + LEAST_SAVING <= other.last;
        self.containers > other.containers || (self.containers == other.containers && is_sooner)
    }

    /// Whether a remedy could be worth trying for a request of `wanted` containers.
    pub fn can_be_beaten(self, wanted: u32) -> bool {
        self.containers < wanted || self.last > LEAST_SAVING
    }
}

impl<'a> Trials<'a> {
    pub fn new(cluster: &'a Fork, conf: &'a ConfCopy, caller: &'a Caller) -> Trials<'a> {
        Trials {
            cluster,
            conf,
            caller,
            adapt: |_| {},
            work_left: WORK_PER_ANSWER.into(),
            was_cut: false.into(),
        }
    }

    /// Trials on a cluster whose settings are not quite those of `conf`, within `work`.
    pub fn adapted(self, adapt: fn(&mut ManagerSettings), work: u64) -> Trials<'a> {
        Trials { adapt, work_left: work.into(), ..self }
    }

    pub fn work_left(&self) -> u64 {
        self.work_left.get()
    }

    /// The cluster as it is.
    pub fn manager(&self) -> &'a Manager {
        self.cluster.manager()
    }

    pub fn conf(&self) -> &'a ConfCopy {
        self.conf
    }

    pub fn caller(&self) -> &'a Caller {
        self.caller
    }

    /// Runs `part` with half of the work that is left, so that what comes after it gets some too.
    pub fn with_half<T>(&self, part: impl FnOnce() -> T) -> T {
        let kept = self.work_left.get() / 2;
        self.charge(kept);
        let outcome = part();
        self.work_left.set(self.work_left.get() + kept);
        outcome
    }

    /// Whether every trial so far was played to its end.
    pub fn are_whole(&self) -> bool {
        !self.is_spent() && !self.was_cut.get()
    }

    pub fn is_spent(&self) -> bool {
        self.work_left.get() == 0
    }

    pub fn charge(&self, work: u64) {
        self.work_left.set(self.work_left.get().saturating_sub(work));
    }

    pub fn copy(&self) -> Fork {
        self.copy_of(self.cluster)
    }

    pub fn copy_of(&self, fork: &Fork) -> Fork {
        self.charge(fork.size() * WORK_TO_COPY);
        fork.clone()
    }

    /// See [`Fork::play`].
    pub fn play(&self, fork: &mut Fork, is_done: impl Fn(&Fork) -> bool) -> Ending {
        self.charge(fork.take_work());
        let ending = fork.play(self.work_left.get().min(WORK_PER_PLAY), is_done);
        self.charge(fork.take_work());
        self.was_cut.set(self.was_cut.get() || ending == Ending::OutOfWork);
        ending
    }

    /// Plays until all of these requests are met.
    pub fn play_for(&self, fork: &mut Fork, targets: &[Target]) -> Ending {
        self.play(fork, |fork| {
            targets.iter().all(|&(app, request)| fork.manager().pending(app, request) == 0)
        })
    }

    /// `None` if the cluster would refuse the remedy, or the work has run out.
    pub fn run(&self, remedy: &Remedy, target: Target) -> Option<Run> {
        self.run_on(remedy, target, None)
    }

    /// What a remedy gains whichever way chance falls: the worst of `gain`, and what it gains in
    /// [varied](Fork::vary) clusters. In every other one, the operator pauses after a refresh.
    pub fn confirm(&self, remedy: &Remedy, target: Target, mut gain: Gain) -> Gain {
        for number in 1..=self.variations() {
            if gain.containers > 0 {
                gain = gain.or_worse(
                    self.run_on(remedy, target, Some(number))
                        .map(|run| run.gain)
                        .unwrap_or_default(),
                );
            }
        }
        gain
    }

    /// Chance decides more where there are few nodes.
    fn variations(&self) -> u64 {
        if self.cluster.size() > SMALL_CLUSTER { 1 } else { 8 }
    }

    fn run_on(&self, remedy: &Remedy, target: Target, variation: Option<u64>) -> Option<Run> {
        if self.is_spent() {
            return None;
        }
        let mut settings = None;
        if !remedy.changes.is_empty() || remedy.kind == RemedyKind::Refresh {
            self.charge(self.conf.size() as u64 * WORK_TO_READ);
            settings = Some(self.conf.settings_with(&remedy.changes).ok()?);
        }
        let mut fork = self.copy();
        variation.inspect(|&number| fork.vary(number));
        if let Some(mut settings) = settings {
            (self.adapt)(&mut settings);
            fork.refresh(settings).ok()?;
            if is_action(remedy) && variation.is_some_and(|number| !number.is_multiple_of(2)) {
                self.play(&mut fork, |fork| fork.elapsed() >= PAUSE);
            }
        }
        let (pause, target) =
            (fork.elapsed(), (fork.carry_out(remedy, target, self.caller).ok()?, target.1));
        let ending = self.play_for(&mut fork, &[target]);
        let Gain { containers, first, last } = Gain::of(&fork, target);
        let gain = Gain {
            containers,
            first: first.saturating_sub(pause),
            last: last.saturating_sub(pause),
        };
        Some(Run { fork, target, ending, gain })
    }

    /// What a request still waits for in a fork, with the proposals for that.
    pub fn report(&self, fork: &Fork, (app, request): Target) -> Option<WaitReport> {
        self.charge(fork.size());
        fork.manager().explain_request(app, request, self.caller)
    }
}

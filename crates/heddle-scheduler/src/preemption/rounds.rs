//! When the rounds of preemption are due, and how much each may do.

use std::time::Duration;

use heddle_model::Moment;

use super::{PlanKey, Sweep};
use crate::cluster::Cluster;
use crate::policy::Switches;

/// Nodes and containers looked at, after which the rest of a sweep waits for [`PAUSE`].
const WORK_PER_TURN: usize = 10_000;
const PAUSE: Duration = Duration::from_millis(20);
/// `observe_only` keeps no plans, so what it does not find in one turn, it does not report.
const WORK_TO_OBSERVE: usize = 100_000;

#[derive(Clone, Default)]
pub(crate) struct Rounds {
    last_round: Option<Moment>,
    last_review: Moment,
    /// The earliest time at which a plan's victims are due.
    next_kill: Option<Moment>,
    /// The earliest end of a timeout that the last sweep met.
    next_timeout: Option<Moment>,
    /// A search for new plans that the last round had to cut short.
    sweep: Option<Sweep>,
    /// The last sweep's claims on free room that have outlasted it.
    provisional: Vec<PlanKey>,
    /// Where among the nodes the next search starts.
    cursor: usize,
    /// Tests' stand-in for [`WORK_PER_TURN`].
    work_per_turn: Option<usize>,
}

impl Rounds {
    pub fn next(&self, cluster: &Cluster, switches: &Switches<'_>) -> Option<Moment> {
        let is_wanted = cluster.ledger.asking_apps() > 0 || !cluster.starvation.is_empty();
        let is_busy = (switches.enabled.value && is_wanted)
            || !cluster.plans.is_empty()
            || self.sweep.is_some();
        let pause = if self.sweep.is_some() { PAUSE } else { switches.interval };
        let regular = self.last_round.map_or(cluster.now(), |last| last + pause);
        (is_busy && !cluster.is_recovering())
            .then(|| self.next_kill.map_or(regular, |kill| kill.min(regular)))
    }

    /// The first round in which a victim is due, or a timeout has ended.
    pub fn next_new(&self, switches: &Switches<'_>) -> Option<Moment> {
        let (last, interval) = (self.last_round?, switches.interval.as_millis().max(1) as u64);
        let on_time = |end: Moment| {
            Moment(last.0 + (end.since(last).as_millis() as u64).max(1).next_multiple_of(interval))
        };
        self.next_timeout.map(on_time).into_iter().chain(self.next_kill).min()
    }

    pub fn rest_until_next_kill(&mut self) -> bool {
        self.last_round = self.next_kill.or(self.last_round);
        self.next_kill.is_some()
    }

    pub fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    /// Whether the plans are to be reviewed now. The later turns of a sweep do that no more often
    /// than rounds would.
    pub fn start_review(&mut self, now: Moment, switches: &Switches<'_>) -> bool {
        let is_recent = now < self.last_review + switches.interval;
        let kills = self.next_kill.is_some_and(|at| at <= now);
        let is_due = self.sweep.is_none() || !switches.enabled.value || !is_recent || kills;
        if is_due {
            self.last_review = now;
        }
        is_due
    }

    /// The sweep that was cut short or else a new one, with the work for one turn.
    pub fn resume_sweep(&mut self, cluster: &Cluster, only_observes: bool) -> Sweep {
        let work = if only_observes {
            WORK_TO_OBSERVE
        } else {
            self.work_per_turn.unwrap_or(WORK_PER_TURN)
        };
        let mut sweep = self.sweep.take().unwrap_or_else(|| Sweep::new(cluster, self.cursor));
        sweep.allow(work);
        sweep
    }

    pub fn end_turn(&mut self, sweep: Sweep, goes_on: bool) {
        (self.cursor, self.next_timeout) = (sweep.cursor(), sweep.first_timeout());
        self.sweep = goes_on.then_some(sweep);
    }

    pub fn keep_provisional(&mut self, claims: Vec<PlanKey>) {
        self.provisional = claims;
    }

    pub fn take_provisional(&mut self) -> Vec<PlanKey> {
        std::mem::take(&mut self.provisional)
    }

    pub fn drop_sweep(&mut self) {
        (self.sweep, self.next_timeout) = (None, None);
    }

    pub fn end_round(&mut self, cluster: &Cluster) {
        let waiting = cluster.plans.iter().filter(|plan| !plan.victims.is_empty());
        (self.last_round, self.next_kill) =
            (Some(cluster.now()), waiting.map(|plan| plan.kill_at).min());
    }

    #[cfg(feature = "audit")]
    pub fn shorten_turns(&mut self, work: usize) {
        self.work_per_turn = Some(work);
    }
}

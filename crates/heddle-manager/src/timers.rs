//! What is due when.

use std::collections::BTreeSet;

use heddle_model::{AppId, Moment};
use heddle_scheduler::NodeKey;
use rustc_hash::FxHashMap;

/// A heartbeat only notes its time. The timer looks at that when it fires and arms itself again,
/// so there is one entry for each node or application however often they call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Timer {
    StartupEnds,
    IdleQueues,
    Checkpoint,
    /// The nodes of an earlier manager that have not come back.
    AwaitedNodes,
    /// Nodes that have gone, and that no list names.
    UntrackedNodes,
    Node(NodeKey),
    /// The end of the time that a node was given to drain.
    Drain(NodeKey),
    /// A node that has been made smaller than what it runs.
    Overcommit(NodeKey),
    /// An AM whose node has not answered the call to start it.
    Launch(AppId),
    Master(AppId),
    /// Containers that have grown without their node having said so.
    Growth(AppId),
    /// An attempt's containers that have been handed over and not started.
    Containers(AppId),
    Lifetime(AppId),
}

impl Timer {
    /// Whether it takes effect whatever nodes and AMs do in the meantime.
    fn is_certain(self) -> bool {
        matches!(
            self,
            Timer::StartupEnds | Timer::Drain(_) | Timer::Overcommit(_) | Timer::Lifetime(_)
        )
    }
}

#[derive(Clone, Default)]
pub(crate) struct Timers {
    by_time: BTreeSet<(Moment, Timer)>,
    armed: FxHashMap<Timer, Moment>,
    only_certain: bool,
}

impl Timers {
    /// Makes `timer` fire at `at`, unless it is set to fire sooner.
    pub fn arm(&mut self, timer: Timer, at: Moment) {
        let is_wanted = !self.only_certain || timer.is_certain();
        if is_wanted && self.armed.get(&timer).is_none_or(|&set| at < set) {
            self.cancel(timer);
            self.armed.insert(timer, at);
            self.by_time.insert((at, timer));
        }
    }

    /// From now on it has no timer that a call could put off. This is for a copy that nobody calls.
    pub fn keep_only_certain(&mut self) {
        self.only_certain = true;
        self.by_time.retain(|(_, timer)| timer.is_certain());
        self.armed.retain(|timer, _| timer.is_certain());
    }

    pub fn cancel(&mut self, timer: Timer) {
        if let Some(at) = self.armed.remove(&timer) {
            self.by_time.remove(&(at, timer));
        }
    }

    pub fn deadline(&self, timer: Timer) -> Option<Moment> {
        self.armed.get(&timer).copied()
    }

    pub fn next(&self) -> Option<Moment> {
        self.by_time.first().map(|&(at, _)| at)
    }

    pub fn pop_due(&mut self, now: Moment) -> Option<Timer> {
        let &(_, timer) = self.by_time.first().filter(|(at, _)| *at <= now)?;
        self.cancel(timer);
        Some(timer)
    }
}

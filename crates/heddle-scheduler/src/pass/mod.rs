//! A scheduling pass: bring the indexes up to date, find the next decision, carry it out, repeat.

mod commit;
mod promises;
mod reindex;
mod search;

use heddle_model::{AppId, RequestKey};

use crate::placement::{Choice, Work};
use crate::queues::Change;
use crate::state::{AppKey, LaneId, NodeKey, PlanKey};
use crate::{ContainerKey, Scheduler};

const SETTINGS_FREED_A_PASS: usize = 16;

/// A new container. [`Scheduler::containers`] has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub app: AppId,
    pub container: ContainerKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub app: AppKey,
    pub request: RequestKey,
    pub choice: Choice,
    pub keeps: Option<Promise>,
}

/// Room that a request has been charged for and does not have yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Promise {
    Hold(NodeKey),
    Plan(PlanKey),
}

impl Scheduler {
    /// Makes decisions until it has done `budget` of [work](Scheduler::work_done), and adds the new
    /// containers to `allocations`. [`Scheduler::has_work`] then tells whether there may be more.
    pub fn schedule(&mut self, budget: u64, allocations: &mut Vec<Allocation>) {
        self.old_settings.truncate(self.old_settings.len().saturating_sub(SETTINGS_FREED_A_PASS));
        let end = self.work.done().saturating_add(budget);
        while self.recovery_ends.is_none() && self.work.done() < end {
            self.catch_up();
            let Some(decision) = self.next_decision() else { return };
            self.work.add(Work::DECISION);
            allocations.extend(self.commit(decision));
        }
        self.catch_up();
    }

    /// How many queues, applications and nodes have been looked at so far. A decision counts as a
    /// few dozen.
    pub fn work_done(&self) -> u64 {
        self.work.done()
    }

    /// Whether anything has changed that a pass has not yet looked at.
    pub fn has_work(&self) -> bool {
        self.readers.change() != Change::Nothing
            || !self.stale_paths.is_empty()
            || !self.due_activations.is_empty()
            || (self.recovery_ends.is_none()
                && (!self.due_nodes.is_empty() || self.lanes.iter().any(|lane| lane.awake)))
    }

    fn next_decision(&mut self) -> Option<Decision> {
        let decision = self
            .keep_due_promise()
            .or_else(|| (0..self.lanes.len()).find_map(|lane| self.decide_in(lane)));
        #[cfg(feature = "audit")]
        self.work.uncounted(|| self.compare_with_oracle(decision));
        decision
    }

    fn decide_in(&mut self, lane: LaneId) -> Option<Decision> {
        if !self.lanes[lane].awake {
            return None;
        }
        let mut search = search::Search::new(self, lane);
        let decision = search.run();
        let (stalls, wake_at) = search.finish();
        self.record_stalls(lane, stalls);
        self.lanes[lane].awake = decision.is_some();
        self.lanes[lane].wake_at = wake_at;
        decision
    }
}

//! A scheduling pass: bring the indexes up to date, find the next decision, carry it out, repeat.

mod commit;
mod node_choice;
mod reindex;
mod search;

use heddle_model::{AppId, RequestKey};

pub(crate) use node_choice::{Choice, NoNode};

use crate::Scheduler;
use crate::state::{AppKey, LaneId, NodeKey};

/// A new container. [`Scheduler::container`] has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub app: AppId,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub app: AppKey,
    pub request: RequestKey,
    pub choice: Choice,
    /// The hold that this container replaces.
    pub ends_hold: Option<NodeKey>,
}

impl Scheduler {
    /// Makes at most `budget` decisions, and adds the new containers to `allocations`.
    /// [`Scheduler::has_work`] then tells whether there may be more.
    pub fn schedule(&mut self, budget: usize, allocations: &mut Vec<Allocation>) {
        for _ in 0..budget {
            self.catch_up();
            let Some(decision) = self.next_decision() else { return };
            allocations.extend(self.commit(decision));
        }
        self.catch_up();
    }

    /// Whether anything has changed that a pass has not yet looked at.
    pub fn has_work(&self) -> bool {
        self.stale_entitlements
            || !self.stale_paths.is_empty()
            || !self.due_activations.is_empty()
            || !self.due_holds.is_empty()
            || self.lanes.iter().any(|lane| lane.awake)
    }

    fn next_decision(&mut self) -> Option<Decision> {
        let decision = self
            .fill_due_hold()
            .or_else(|| (0..self.lanes.len()).find_map(|lane| self.decide_in(lane)));
        #[cfg(feature = "audit")]
        self.compare_with_oracle(decision);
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

    /// A hold whose own node has the room at last.
    fn fill_due_hold(&mut self) -> Option<Decision> {
        while let Some(node) = self.due_holds.pop() {
            if let Some(decision) = self.filled_hold(node) {
                return Some(decision);
            }
        }
        None
    }

    pub(crate) fn filled_hold(&self, key: NodeKey) -> Option<Decision> {
        let node = self.nodes.get(key).filter(|node| node.live)?;
        let hold = node.hold?;
        let size = &self.apps[hold.app].requests[&hold.request].size;
        self.measure.fits(size, &node.free()).then_some(Decision {
            app: hold.app,
            request: hold.request,
            choice: Choice::Run(key),
            ends_hold: Some(key),
        })
    }
}

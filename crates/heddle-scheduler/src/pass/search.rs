//! Finds the next decision in one lane, without changing anything.

use std::cmp::Reverse;

use heddle_model::Resources;

use super::{Decision, NoNode, Promise};
use crate::Scheduler;
use crate::admission::{Outlook, Shortage};
use crate::state::{AppKey, Lane, LaneId, Need, NodeIndex, PassedOver, Queue, QueueKey, Stall};

pub(super) struct Search<'a> {
    scheduler: &'a Scheduler,
    lane_id: LaneId,
    lane: &'a Lane,
    index: &'a NodeIndex,
    /// By depth: what the children tried so far of each queue on the current path withhold.
    withheld: Vec<Resources>,
    stalls: Vec<(QueueKey, Stall)>,
    wake_at: u64,
}

/// A subtree with nothing to serve.
struct Miss {
    stall: Stall,
    /// The depth of the queue whose subtree holds all that this depends on. `None` if it depends
    /// on which nodes have room, or on time.
    depth: Option<usize>,
}

impl Miss {
    fn within(queue: &Queue) -> Miss {
        Miss { stall: Stall::default(), depth: Some(queue.depth) }
    }

    fn depends_on(&mut self, depth: Option<usize>) {
        self.depth = self.depth.min(depth);
    }

    fn pass_over(&mut self, new: &PassedOver) {
        let so_far = self.stall.passed_over.get_or_insert_with(|| Box::new(new.clone()));
        so_far.least_free = so_far.least_free.min_each(&new.least_free);
        so_far.smallest = so_far.smallest.min_each(&new.smallest);
        so_far.largest = so_far.largest.max_each(&new.largest);
    }
}

impl<'a> Search<'a> {
    pub fn new(scheduler: &'a Scheduler, lane_id: LaneId) -> Search<'a> {
        let lane = &scheduler.lanes[lane_id];
        Search {
            scheduler,
            lane_id,
            lane,
            index: &scheduler.partitions[lane.runs_in].index,
            withheld: Vec::new(),
            stalls: Vec::new(),
            wake_at: u64::MAX,
        }
    }

    pub fn run(&mut self) -> Option<Decision> {
        let step = &self.scheduler.measure.step;
        if !self.index.may_meet(Need { free: step, size: step }) {
            return None;
        }
        self.move_promise().or_else(|| self.visit(self.scheduler.queues.root).ok())
    }

    /// The stalls to keep, and when to search again even if nothing changes.
    pub fn finish(self) -> (Vec<(QueueKey, Stall)>, u64) {
        (self.stalls, self.wake_at)
    }

    /// Plans first, as each that finds room spares its victims.
    fn move_promise(&mut self) -> Option<Decision> {
        let (partition, most) =
            (&self.scheduler.partitions[self.lane.runs_in], self.index.most_free_memory());
        let plans =
            partition.plans.range(..=(most, u64::MAX)).rev().map(|(_, &plan)| Promise::Plan(plan));
        let holds = partition
            .holds
            .range(..=(most, Reverse(0)))
            .rev()
            .map(|(_, &node)| Promise::Hold(node));
        plans.chain(holds).find_map(|promise| {
            self.scheduler.moved(promise, self.lane_id).unwrap_or_else(|why| {
                self.note_wait(why);
                None
            })
        })
    }

    fn outlook(&self) -> Outlook<'_> {
        Outlook::Now { withheld: &self.withheld }
    }

    fn note_wait(&mut self, why: NoNode) {
        if let NoNode::Waiting { offers } = why {
            let now = self.scheduler.partitions[self.lane.asks].offers;
            self.wake_at = self.wake_at.min(now + offers);
        }
    }

    fn visit(&mut self, key: QueueKey) -> Result<Decision, Miss> {
        let queue = &self.scheduler.queues[key];
        if let Some(stall) = &queue.lanes[self.lane_id].stall
            && self.still_holds(queue, stall)
        {
            return Err(Miss { stall: stall.clone(), depth: Some(queue.depth) });
        }
        let found = if queue.is_leaf { self.visit_leaf(queue) } else { self.visit_parent(queue) };
        if let Err(miss) = &found
            && miss.depth == Some(queue.depth)
        {
            self.stalls.push((key, miss.stall.clone()));
        }
        found
    }

    /// Whether the requests that were passed over would be again: still admitted, and still too
    /// large for every open node.
    fn still_holds(&self, queue: &Queue, stall: &Stall) -> bool {
        let Some(PassedOver { least_free, smallest, largest }) = stall.passed_over.as_deref()
        else {
            return true;
        };
        let scheduler = self.scheduler;
        let needed = largest + &stall.withheld;
        !self.index.may_meet(Need { free: least_free, size: smallest })
            && queue.parent.is_none_or(|parent| {
                let parent = &scheduler.queues[parent];
                scheduler.first_without_room(parent, &needed, self.lane, self.outlook()).is_none()
            })
    }

    fn visit_parent(&mut self, queue: &'a Queue) -> Result<Decision, Miss> {
        let scheduler = self.scheduler;
        let mut miss = Miss::within(queue);
        for &(_, child) in &queue.lanes[self.lane_id].children {
            let Miss { stall, depth } = match self.visit(child) {
                Ok(decision) => return Ok(decision),
                Err(miss) => miss,
            };
            miss.depends_on(depth);
            if let Some(passed_over) = &stall.passed_over {
                miss.pass_over(passed_over);
            }
            if stall.withheld.is_zero() {
                continue;
            }
            miss.stall.withheld += &stall.withheld;
            self.withheld.resize(queue.depth + 1, Resources::default());
            self.withheld[queue.depth] = miss.stall.withheld.clone();
            let step = &scheduler.measure.step;
            if let Some((full, shortage)) =
                scheduler.first_shortage(queue, step, self.lane, self.outlook())
            {
                miss.depends_on(Some(full.depth));
                if full.depth == queue.depth {
                    miss.stall.withheld = scheduler.room_to_withhold(queue, self.lane, &shortage);
                }
                break;
            }
        }
        self.withheld.truncate(queue.depth);
        Err(miss)
    }

    fn visit_leaf(&mut self, leaf: &'a Queue) -> Result<Decision, Miss> {
        let scheduler = self.scheduler;
        let (mut miss, mut shortage) = (Miss::within(leaf), Shortage::default());
        for &(_, app) in &leaf.accounts[self.lane.asks].wanting {
            if let Some(decision) = self.visit_app(app, &mut miss, &mut shortage) {
                return Ok(decision);
            }
            if shortage.holds_back(&scheduler.measure.step) {
                break;
            }
        }
        miss.stall.withheld = scheduler.room_to_withhold(leaf, self.lane, &shortage);
        Err(miss)
    }

    /// `shortage` is what the requests ahead in the leaf lack, and grows by what this one's lack.
    fn visit_app(
        &mut self,
        key: AppKey,
        miss: &mut Miss,
        shortage: &mut Shortage,
    ) -> Option<Decision> {
        let scheduler = self.scheduler;
        let app = &scheduler.apps[key];
        if self.lane.borrows() && app.needs_master {
            return None;
        }
        for (&request_key, request) in &app.requests {
            if request.partition != self.lane.asks
                || request.unheld() == 0
                || shortage.holds_back(&request.size)
            {
                continue;
            }
            if let Err(refused) = scheduler.admit(app, &request.size, self.lane_id, self.outlook())
            {
                miss.depends_on(Some(refused.depth));
                match &refused.shortage {
                    Some(lacking) if scheduler.caps_block() => shortage.add(lacking),
                    Some(_) => {}
                    None => break,
                }
                continue;
            }
            let may_hold = scheduler.may_hold(app, request);
            let why = match scheduler.choose_node(app, request, self.lane, may_hold) {
                Ok(choice) => {
                    return Some(Decision { app: key, request: request_key, choice, keeps: None });
                }
                Err(why) => why,
            };
            if why == NoNode::TooLarge {
                let least_free =
                    if may_hold { &scheduler.measure.step } else { &request.size }.clone();
                miss.pass_over(&PassedOver {
                    least_free,
                    smallest: request.size.clone(),
                    largest: request.size.clone(),
                });
            } else {
                miss.depends_on(None);
                self.note_wait(why);
            }
            if scheduler.goes_first(request, matches!(why, NoNode::Waiting { .. })) {
                break;
            }
        }
        None
    }
}

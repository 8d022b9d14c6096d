//! Finds the next decision in one lane, and parks the applications that it passes over.

use std::cmp::Reverse;

use heddle_model::Resources;

use super::{Decision, Promise};
use crate::Scheduler;
use crate::admission::{Outlook, Shortage};
use crate::demand::{Line, Parking};
use crate::nodes::{Need, NodeIndex};
use crate::placement::NoNode;
use crate::state::{AppKey, Lane, LaneId, PassedOver, Queue, QueueKey, Stall};

/// So few applications are quicker to try than to park.
const SHORT_LINE: usize = 2;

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
        let least = &partition.smallest_hold;
        let any_fits = self.index.may_meet(Need { free: least, size: least });
        let holds = partition
            .holds
            .range(..=(most, Reverse(0)))
            .rev()
            .take_while(|_| any_fits)
            .map(|(_, &node)| Promise::Hold(node));
        plans.chain(holds).find_map(|promise| {
            self.scheduler.work.add(1);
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
        self.scheduler.work.add(1);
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
        let wanting = &leaf.accounts[self.lane.asks].wanting;
        let mut line = leaf.lanes[self.lane_id].line.borrow_mut();
        let uses_line = line.as_mut().is_none_or(|line| self.prepare(line, leaf, &mut miss));
        let parks = uses_line && (line.is_some() || wanting.len() > SHORT_LINE);
        let (mut all, mut last) = (wanting.iter().copied(), None);
        while let Some(member) = match line.as_ref().filter(|_| uses_line) {
            Some(line) => line.next_after(last),
            None => all.next(),
        } {
            last = Some(member);
            let parking = match self.visit_app(member.1, parks, &mut miss, &mut shortage) {
                Ok(decision) => return Ok(decision),
                Err(parking) => parking,
            };
            if shortage.holds_back(&scheduler.measure.step) {
                break;
            }
            if line.is_none() && parking.is_some() {
                *line = Some(Box::new(Line::new(wanting.iter().copied(), self.index.gains())));
            }
            match (line.as_mut().filter(|_| uses_line), parking) {
                (Some(line), Some(parking)) => line.park(member, parking),
                (Some(line), None) => line.insert(member),
                (None, _) => {}
            }
        }
        miss.stall.withheld = scheduler.room_to_withhold(leaf, self.lane, &shortage);
        Err(miss)
    }

    /// Brings a leaf's line up to date. It returns false if a cap might now refuse an application
    /// that waits for nodes. That one would hold back others, so none may be skipped.
    fn prepare(&mut self, line: &mut Line, leaf: &Queue, miss: &mut Miss) -> bool {
        let scheduler = self.scheduler;
        scheduler.wake_line(line, leaf, self.lane_id);
        let Some((until, largest)) = line.node_waits() else { return true };
        if scheduler.caps_block()
            && scheduler.first_without_room(leaf, largest, self.lane, self.outlook()).is_some()
        {
            return false;
        }
        miss.depends_on(None);
        self.wake_at = self.wake_at.min(until);
        true
    }

    /// `shortage` is what the requests ahead in the leaf lack, and grows by what this one's lack.
    /// The error says where the application can be parked, if the caller `parks` at all.
    fn visit_app(
        &mut self,
        key: AppKey,
        parks: bool,
        miss: &mut Miss,
        shortage: &mut Shortage,
    ) -> Result<Decision, Option<Parking>> {
        let (scheduler, lane) = (self.scheduler, self.lane);
        let app = &scheduler.apps[key];
        scheduler.work.add(1);
        if lane.borrows() && app.needs_master {
            return Err(None);
        }
        let mut parking = None;
        let wanted =
            app.requests.iter().filter(|(_, r)| r.partition == lane.asks && r.unheld() > 0);
        for (place, (&request_key, request)) in wanted.enumerate() {
            scheduler.work.add(1);
            let parks = parks && place == 0;
            let for_room = || parks.then(|| scheduler.parking_for_room(app, request)).flatten();
            if shortage.holds_back(&request.size) {
                parking = for_room();
                continue;
            }
            if let Err(refused) = scheduler.admit(app, &request.size, self.lane_id, self.outlook())
            {
                miss.depends_on(Some(refused.depth));
                let Some(lacking) = &refused.shortage else {
                    return Err(parks.then(|| scheduler.parking_at_limit(app, request, lane)));
                };
                if scheduler.caps_block() {
                    shortage.add(lacking);
                }
                parking = for_room();
                continue;
            }
            let may_hold = scheduler.may_hold(app, request);
            let why = match scheduler.choose_node(app, request, lane, may_hold) {
                Ok(choice) => {
                    return Ok(Decision { app: key, request: request_key, choice, keeps: None });
                }
                Err(why) => why,
            };
            // It stands for others of its size, and for itself later on, who may be allowed a hold.
            let (mut holds, mut why_parked) = (may_hold, Some(why));
            if parks && !may_hold && scheduler.may_ever_hold(app, request) {
                why_parked = scheduler.choose_node(app, request, lane, true).err();
                holds = why_parked == Some(NoNode::TooLarge);
            }
            parking = why_parked
                .filter(|_| parks)
                .and_then(|why| scheduler.parking_without_node(app, request, lane, why));
            if why == NoNode::TooLarge {
                let least_free =
                    if holds { &scheduler.measure.step } else { &request.size }.clone();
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
        Err(parking)
    }
}

//! The next decision by sorting and scanning everything, with no stored order and no stalls.

use std::cmp::Reverse;

use heddle_model::Resources;

use crate::Scheduler;
use crate::admission::{Outlook, Shortage};
use crate::pass::{Decision, Promise};
use crate::placement::{NoNode, Reach};
use crate::state::{App, AppKey, Lane, LaneId, Level, NodeKey, QueueKey, Request, Stage};

impl Scheduler {
    pub(super) fn oracle_decision(&self) -> Option<Decision> {
        (0..self.lanes.len()).find_map(|lane| {
            let is_here = |node: NodeKey| self.nodes[node].partition == self.lanes[lane].runs_in;
            let mut plans: Vec<_> =
                self.preemption.plans.iter().filter(|(_, plan)| is_here(plan.node)).collect();
            plans.sort_by_key(|(_, plan)| Reverse((plan.size.memory, plan.sequence)));
            let nodes = self.nodes.iter().filter(|&(key, _)| is_here(key));
            let mut holds: Vec<_> =
                nodes.filter_map(|(key, node)| Some((key, node.hold?))).collect();
            holds.sort_by_key(|(_, hold)| {
                (Reverse(self.apps[hold.app].requests[&hold.request].size.memory), hold.sequence)
            });
            let plans = plans.into_iter().map(|(plan, _)| Promise::Plan(plan));
            let mut promises = plans.chain(holds.into_iter().map(|(node, _)| Promise::Hold(node)));
            let moved = promises.find_map(|promise| self.moved(promise, lane).ok()?);
            moved.or_else(|| self.scan(self.queues.root, lane, &[]).ok())
        })
    }

    /// Panics unless a scan with no cache and no index of racks finds the node that was `found`.
    pub(crate) fn compare_with_scan(
        &self,
        app: &App,
        request: &Request,
        lane: &Lane,
        reach: Reach<'_>,
        found: Option<NodeKey>,
    ) {
        if !self.checks_decisions {
            return;
        }
        let index = &self.partitions[lane.runs_in].index;
        let level = |key: NodeKey| {
            let node = &self.nodes[key];
            let has_room = node.partition == lane.runs_in
                && node.slot.is_some_and(|slot| index.slot_meets(slot, reach.need));
            request.level_of(node).filter(|_| has_room && !app.bans(node))
        };
        let on_host = self.named_nodes(request).find(|&key| level(key) == Some(Level::Host));
        let on_rack =
            || index.find(reach.need, |key| reach.racks && level(key) == Some(Level::Rack));
        let is_relaxed = reach.anywhere && request.relax;
        let anywhere = || index.find(reach.need, |key| is_relaxed && level(key).is_some());
        assert_eq!(found, on_host.or_else(on_rack).or_else(anywhere), "a node was overlooked");
    }

    /// The error is the room that the subtree withholds.
    fn scan(
        &self,
        key: QueueKey,
        lane: LaneId,
        above: &[Resources],
    ) -> Result<Decision, Resources> {
        let queue = &self.queues[key];
        if queue.is_leaf {
            return self.scan_leaf(key, lane, above);
        }
        let mut children = queue.children.clone();
        children
            .sort_by_key(|&child| self.queue_rank(&self.queues[child], self.lanes[lane].runs_in));
        let mut withheld = [above, &[Resources::default()]].concat();
        for child in children {
            match self.scan(child, lane, &withheld) {
                Ok(decision) => return Ok(decision),
                Err(amount) if amount.is_zero() => continue,
                Err(amount) => withheld[queue.depth] += &amount,
            }
            match self.first_shortage(
                queue,
                &self.measure.step,
                &self.lanes[lane],
                Outlook::Now { withheld: &withheld },
            ) {
                Some((full, shortage)) if full.depth == queue.depth => {
                    return Err(self.room_to_withhold(queue, &self.lanes[lane], &shortage));
                }
                Some(_) => break,
                None => {}
            }
        }
        Err(withheld[queue.depth].clone())
    }

    fn scan_leaf(
        &self,
        key: QueueKey,
        lane_id: LaneId,
        above: &[Resources],
    ) -> Result<Decision, Resources> {
        let (leaf, lane) = (&self.queues[key], &self.lanes[lane_id]);
        let mut apps: Vec<AppKey> = leaf.apps.values().copied().collect();
        apps.sort_by_key(|&app| self.app_rank(&self.apps[app]));
        let mut shortage = Shortage::default();
        for app_key in apps {
            let app = &self.apps[app_key];
            let stored = leaf.lanes[lane_id].user_limit.get();
            assert!(stored.is_none_or(|limit| *limit == self.base_user_limit(leaf, lane)));
            if app.stage != Stage::Active || (lane.borrows() && app.needs_master) {
                continue;
            }
            let wanted =
                app.requests.iter().filter(|(_, r)| r.partition == lane.asks && r.unheld() > 0);
            for (&request_key, request) in wanted {
                if shortage.holds_back(&request.size) {
                    continue;
                }
                let outlook = Outlook::Now { withheld: above };
                if let Err(refused) = self.admit(app, &request.size, lane_id, outlook) {
                    let Some(lacking) = refused.shortage else { break };
                    if self.caps_block() {
                        shortage.add(&lacking);
                    }
                    continue;
                }
                match self.choose_node(app, request, lane, self.may_hold(app, request)) {
                    Ok(choice) => {
                        return Ok(Decision {
                            app: app_key,
                            request: request_key,
                            choice,
                            keeps: None,
                        });
                    }
                    Err(why) if self.goes_first(request, matches!(why, NoNode::Waiting { .. })) => {
                        break;
                    }
                    Err(_) => {}
                }
            }
        }
        Err(self.room_to_withhold(leaf, lane, &shortage))
    }
}

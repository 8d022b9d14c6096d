//! The next decision by sorting and scanning everything, with no stored order and no stalls.

use std::cmp::Reverse;

use heddle_model::Resources;

use crate::Scheduler;
use crate::pass::Decision;
use crate::state::{AppKey, LaneId, QueueKey, Stage};

impl Scheduler {
    pub(super) fn oracle_decision(&self) -> Option<Decision> {
        (0..self.lanes.len()).find_map(|lane| {
            let runs_in = self.lanes[lane].runs_in;
            let nodes = self.nodes.iter().filter(|(_, node)| node.partition == runs_in);
            let mut holds: Vec<_> =
                nodes.filter_map(|(key, node)| Some((key, node.hold?))).collect();
            holds.sort_by_key(|(_, hold)| {
                (Reverse(self.apps[hold.app].requests[&hold.request].size.memory), hold.sequence)
            });
            let moved = holds.iter().find_map(|&(node, _)| self.moved_hold(node, lane).ok()?);
            moved.or_else(|| self.scan(self.queues.root, lane, &[]).ok())
        })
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
            match self.first_without_room(queue, &self.measure.step, &self.lanes[lane], &withheld) {
                Some(full) if full.depth == queue.depth => {
                    return Err(self.room_to_withhold(queue, &self.lanes[lane]));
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
        for app_key in apps {
            let app = &self.apps[app_key];
            assert_eq!(leaf.lanes[lane_id].user_limit, self.base_user_limit(leaf, lane));
            if app.stage != Stage::Active || (lane.borrows() && app.needs_master) {
                continue;
            }
            let wanted =
                app.requests.iter().filter(|(_, r)| r.partition == lane.asks && r.unheld() > 0);
            for (&request_key, request) in wanted {
                match self.admit(app, &request.size, lane_id, above) {
                    Err(refused) if refused.by_cap => return Err(self.room_to_withhold(leaf, lane)),
                    Err(_) => break,
                    Ok(()) => {}
                }
                if let Ok(choice) = self.choose_node(app, request, lane, true) {
                    return Ok(Decision {
                        app: app_key,
                        request: request_key,
                        choice,
                        ends_hold: None,
                    });
                }
                if request.relax {
                    break;
                }
            }
        }
        Err(Resources::default())
    }
}

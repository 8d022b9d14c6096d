//! Serving holds and plans. They go before the tree: they have had their turn and are already
//! charged, so serving one takes nothing from anyone.

use super::{Decision, Promise};
use crate::Scheduler;
use crate::admission::Outlook;
use crate::placement::{Choice, NoNode};
use crate::state::{LaneId, NodeKey, PlanKey};

impl Scheduler {
    /// A hold or a plan whose own node has the room at last.
    pub(super) fn keep_due_promise(&mut self) -> Option<Decision> {
        while let Some(key) = self.due_nodes.pop_first() {
            let Some(node) = self.nodes.get(key).filter(|node| node.live) else { continue };
            if let Some(decision) = node.plans.iter().find_map(|&plan| self.filled_plan(plan)) {
                return Some(decision);
            }
            match self.filled_hold(key) {
                Some(decision) if self.hold_is_under_caps(key) => return Some(decision),
                Some(_) => {
                    self.end_hold(key);
                    self.catch_up();
                }
                None => {}
            }
        }
        None
    }

    pub(crate) fn filled_hold(&self, key: NodeKey) -> Option<Decision> {
        let node = self.nodes.get(key).filter(|node| node.live)?;
        let hold = node.hold?;
        let size = &self.apps[hold.app].requests[&hold.request].size;
        self.measure.fits(size, &node.open_room()).then_some(Decision {
            app: hold.app,
            request: hold.request,
            choice: Choice::Run(key),
            keeps: Some(Promise::Hold(key)),
        })
    }

    /// A cap may have been lowered since, or a plan may have been given the room under it.
    pub(crate) fn hold_is_under_caps(&self, held: NodeKey) -> bool {
        let node = &self.nodes[held];
        let Some(hold) = node.hold else { return false };
        let (app, partition) = (&self.apps[hold.app], node.partition);
        let request = &app.requests[&hold.request];
        request.partition != partition
            || self.queues.upward(app.leaf).all(|queue| {
                let account = &queue.accounts[partition];
                let after = &(&account.tally.used - &account.tally.held) + &request.size;
                self.measure.fits(&after, self.cap(queue, partition))
            })
    }

    fn filled_plan(&self, key: PlanKey) -> Option<Decision> {
        let plan = &self.preemption.plans[key];
        let node = &self.nodes[plan.node];
        let fits = self.measure.fits(&plan.size, &(&node.open_room() + &self.relies_on(plan)));
        (fits && (plan.had_victims || node.has_allowance()) && self.may_start_under_caps(plan))
            .then_some(Decision {
                app: plan.app,
                request: plan.request,
                choice: Choice::Run(plan.node),
                keeps: Some(Promise::Plan(key)),
            })
    }

    /// Serves a promise on any open node, if its request is in this lane and fits one.
    pub(crate) fn moved(
        &self,
        promise: Promise,
        lane_id: LaneId,
    ) -> Result<Option<Decision>, NoNode> {
        let (app_key, key) = match promise {
            Promise::Plan(plan) => {
                (self.preemption.plans[plan].app, self.preemption.plans[plan].request)
            }
            Promise::Hold(node) => match self.nodes[node].hold {
                Some(hold) => (hold.app, hold.request),
                None => return Ok(None),
            },
        };
        let (app, lane) = (&self.apps[app_key], &self.lanes[lane_id]);
        let request = &app.requests[&key];
        let may_move = request.partition == lane.asks
            && match promise {
                Promise::Hold(node) => {
                    self.hold_is_under_caps(node)
                        && (self.settings.reservations_continue_looking
                            || self.admit(app, &request.size, lane_id, Outlook::NOW).is_ok())
                }
                // Once its victims have gone, moving would make their loss a vain one.
                Promise::Plan(plan) => {
                    let plan = &self.preemption.plans[plan];
                    !(plan.had_victims && plan.victims.is_empty())
                        && self.may_start_under_caps(plan)
                }
            };
        if !may_move {
            return Ok(None);
        }
        let choice = self.choose_node(app, request, lane, false)?;
        Ok(Some(Decision { app: app_key, request: key, choice, keeps: Some(promise) }))
    }
}

//! A plan's life: laid, reviewed, and then filled or withdrawn.

use std::cmp::Reverse;

use heddle_model::Resources;

use super::rules::{Claim, Survey};
use crate::Scheduler;
use crate::state::{Charge, NodeKey, PartitionId, Plan, PlanKey, Victim};

impl Scheduler {
    pub(super) fn lay_plan(&mut self, plan: Plan) -> PlanKey {
        let (app, request) = (plan.app, plan.request);
        let key = self.preemption.plans.insert(plan);
        self.apps[app].edit_request(request, |request| request.plans.push(key));
        let plan = &self.preemption.plans[key];
        self.nodes[plan.node].plans.push(key);
        self.partitions[self.nodes[plan.node].partition]
            .plans
            .insert((plan.size.memory, plan.sequence), key);
        self.charge_plan(key, 1);
        key
    }

    pub(crate) fn withdraw_plan(&mut self, key: PlanKey) {
        self.preemption.vain_plans += u64::from(self.preemption.plans[key].has_killed);
        self.end_plan(key);
    }

    /// Unmarks a plan's victims and gives up its claim. Its container is wanted as before.
    pub(crate) fn end_plan(&mut self, key: PlanKey) {
        let plan = &self.preemption.plans[key];
        let node = &mut self.nodes[plan.node];
        node.plans.retain(|&other| other != key);
        self.partitions[node.partition].plans.remove(&(plan.size.memory, plan.sequence));
        self.apps[plan.app].edit_request(plan.request, |request| {
            if let Some(place) = request.plans.iter().rposition(|&other| other == key) {
                request.plans.remove(place);
            }
        });
        self.charge_plan(key, -1);
        self.preemption.plans.remove(key);
    }

    /// Enters a plan's claim and marks in the accounts (1), or takes them out (-1).
    pub(super) fn charge_plan(&mut self, key: PlanKey, sign: i64) {
        let plan = &self.preemption.plans[key];
        let (app, node, size) = (plan.app, plan.node, plan.size.clone());
        for victim in plan.victims.clone() {
            self.set_mark(victim, (sign > 0).then_some(key));
        }
        self.charge(app, self.nodes[node].partition, Charge::Claim, &size, sign);
        self.nodes[node].claimed += &size.times(sign);
        self.update_promises(node);
    }

    fn set_mark(&mut self, (app, number): Victim, plan: Option<PlanKey>) {
        let Some(key) = self.containers.find(app, number) else { return };
        self.containers.set_marked_by(key, plan);
        let (victim, container) = (&mut self.apps[app], &self.containers[key]);
        match plan {
            Some(_) => victim.marked.insert(number),
            None => victim.marked.remove(&number),
        };
        let (node, size) = (&mut self.nodes[container.node], container.size.clone());
        let (partition, sign) = (node.partition, if plan.is_some() { 1 } else { -1 });
        node.marked += &size.times(sign);
        self.charge(app, partition, Charge::Mark, &size, sign);
    }

    /// A marked container is about to end, by whatever cause.
    pub(crate) fn strike_victim(&mut self, key: PlanKey, victim: Victim) {
        self.set_mark(victim, None);
        let plan = &mut self.preemption.plans[key];
        plan.victims.retain(|&other| other != victim);
        let node = plan.node;
        self.update_promises(node);
    }

    /// The part of its node's present room that a plan relies on: what its victims will not free.
    pub(crate) fn relies_on(&self, plan: &Plan) -> Resources {
        let victims = plan.victims.iter().map(|(app, number)| self.victim((*app, *number)));
        let freed =
            victims.filter(|victim| victim.node == plan.node).map(|victim| &victim.size).sum();
        (&plan.size - &freed).at_least_zero()
    }

    fn update_promises(&mut self, node: NodeKey) {
        let plans =
            self.nodes[node].plans.iter().map(|&plan| self.relies_on(&self.preemption.plans[plan]));
        self.nodes[node].promised = plans.fold(Resources::default(), |sum, part| &sum + &part);
        self.reindex_node(node);
    }

    /// Whether a plan's container may start now as far as caps go: beside all that still runs, and
    /// without the room that other plans' victims are to free.
    pub(crate) fn may_start_under_caps(&self, plan: &Plan) -> bool {
        let partition = self.nodes[plan.node].partition;
        self.queues.upward(self.apps[plan.app].leaf).all(|queue| {
            let (account, victims) = (&queue.accounts[partition], plan.victims.iter());
            let inside =
                victims.filter(|(app, _)| self.queues.is_under(self.apps[*app].leaf, queue));
            let spared: Resources =
                inside.map(|(app, number)| &self.victim((*app, *number)).size).sum();
            let fits = |amount: Resources| self.measure.fits(&amount, self.cap(queue, partition));
            fits(&account.tally.allocated() + &plan.size)
                && (spared.is_zero() || fits(&account.tally.planned() + &spared))
        })
    }

    /// Ends the plans for a node, and those that would take a container from it.
    pub(crate) fn withdraw_plans_at(&mut self, node: NodeKey) {
        while let Some(&plan) = self.nodes[node].plans.last() {
            self.withdraw_plan(plan);
        }
        if !self.nodes[node].marked.is_zero() {
            for container in Vec::from_iter(self.containers.on_node(node)) {
                if let Some(plan) = self.containers[container].marked_by {
                    self.withdraw_plan(plan);
                }
            }
        }
    }

    pub(super) fn plans_newest_first(&self) -> Vec<PlanKey> {
        let mut plans: Vec<PlanKey> = self.preemption.plans.keys().collect();
        plans.sort_by_key(|&plan| Reverse(self.preemption.plans[plan].sequence));
        plans
    }

    /// Judges every plan as if it were made now, with all the others counted. The newest goes
    /// first, so that it is the one to give way.
    pub(super) fn review_plans(&mut self) {
        if self.preemption.plans.is_empty() {
            return;
        }
        let has_plans =
            |scheduler: &Scheduler, id: PartitionId| !scheduler.partitions[id].plans.is_empty();
        let surveys: Vec<Option<Survey>> =
            self.partition_ids().map(|id| has_plans(self, id).then(|| self.survey(id))).collect();
        // A plan may have relied on what one that is withdrawn after it would have freed.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for key in self.plans_newest_first() {
                let partition = self.nodes[self.preemption.plans[key].node].partition;
                let Some(survey) = &surveys[partition.0] else { continue };
                changed |= self.review_plan(key, survey);
            }
        }
    }

    /// True if it was withdrawn, or has fewer victims.
    fn review_plan(&mut self, key: PlanKey, survey: &Survey) -> bool {
        let switches = self.switches();
        self.charge_plan(key, -1);
        let plan = &self.preemption.plans[key];
        let claim = Claim {
            app: plan.app,
            request: plan.request,
            size: plan.size.clone(),
            ground: plan.ground,
        };
        let may_kill = switches.enabled && !switches.observe_only && self.is_owed(survey, &claim);
        let marked = plan.victims.len();
        let needed = self.still_needed(
            survey,
            &claim,
            plan.node,
            if may_kill { &plan.victims } else { &[] },
        );
        let kept = needed.as_ref().map(Vec::len);
        if let Some(victims) = needed {
            self.preemption.plans[key].victims = victims;
        }
        self.charge_plan(key, 1);
        if kept.is_none() {
            self.withdraw_plan(key);
        }
        kept != Some(marked)
    }
}

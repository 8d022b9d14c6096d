//! Reservations and preemption plans starting and ending. Each is charged like a container, so that
//! nobody else can take its room.

use super::Scheduler;
use crate::cluster::Cluster;
use crate::constraints::Bearer;
use crate::containers::ContainerKey;
use crate::demand::RequestRef;
use crate::nodes::NodeKey;
use crate::placement::feasibility;
use crate::preemption::{Plan, PlanKey};
use crate::queues::Charge;

impl Scheduler {
    pub(super) fn reserve(&mut self, at: RequestRef, node: NodeKey) {
        let Cluster { apps, nodes, .. } = &mut self.cluster;
        nodes.reserve(node, at, apps[at].size.clone());
        apps.add_reservation(at, node);
        self.charge_reservation(at, node, 1);
    }

    /// Frees a node of its reservation, if it has one. The container is wanted as before.
    pub(super) fn end_reservation(&mut self, node: NodeKey) {
        if let Some(at) = self.cluster.nodes.unreserve(node) {
            self.cluster.apps.remove_reservation(at, node);
            self.charge_reservation(at, node, -1);
        }
    }

    fn charge_reservation(&mut self, at: RequestRef, node: NodeKey, count: i64) {
        let (size, asked_for) =
            (self.cluster.apps[at].size.clone(), self.cluster.apps[at].partition);
        self.charge(at.app, self.cluster.nodes[node].partition, Charge::Reservation, &size, count);
        self.note_demand_in(at.app, asked_for);
    }

    pub(super) fn lay_plan(&mut self, plan: Plan) -> PlanKey {
        let Cluster { plans, apps, nodes, .. } = &mut self.cluster;
        let key = plans.insert(plan);
        apps.add_plan(plans[key].request, key);
        nodes.add_plan(plans[key].node, key);
        self.charge_plan(key, 1);
        key
    }

    pub(super) fn withdraw_plan(&mut self, key: PlanKey) {
        self.cluster.plans.note_withdrawal(key);
        self.end_plan(key);
    }

    /// Unmarks a plan's victims and gives up its claim. Its container is wanted as before.
    pub(super) fn end_plan(&mut self, key: PlanKey) {
        let Cluster { plans, apps, nodes, .. } = &mut self.cluster;
        apps.remove_plan(plans[key].request, key);
        nodes.remove_plan(plans[key].node, key);
        self.charge_plan(key, -1);
        self.cluster.plans.remove(key);
    }

    /// Enters a plan's claim and marks in the accounts (1), or takes them out (-1).
    pub(super) fn charge_plan(&mut self, key: PlanKey, sign: i64) {
        let Plan { request, node, partition, size, victims, .. } = self.cluster.plans[key].clone();
        victims.into_iter().for_each(|victim| self.set_mark(victim, (sign > 0).then_some(key)));
        self.charge(request.app, partition, Charge::Claim, &size, sign);
        self.note_demand_in(request.app, partition);
        self.cluster.nodes.change_claimed(node, &size.times(sign));
        let Cluster { tags, apps, nodes, .. } = &mut self.cluster;
        tags.count(apps[request].tags(), request.app, &nodes[node], Bearer::Plan, sign as i32);
        self.update_promised(node);
    }

    /// A marked container is about to end, by whatever cause.
    pub(super) fn strike_victim(&mut self, key: PlanKey, victim: ContainerKey) {
        self.set_mark(victim, None);
        self.cluster.plans.strike_victim(key, victim);
        self.update_promised(self.cluster.plans[key].node);
    }

    fn set_mark(&mut self, key: ContainerKey, plan: Option<PlanKey>) {
        let Cluster { containers, plans, nodes, tags, .. } = &mut self.cluster;
        containers.set_marked_by(key, plan);
        let (container, sign) = (&containers[key], if plan.is_some() { 1 } else { -1 });
        plans.set_marked(key, container);
        tags.count(
            &container.tags(),
            container.app,
            &nodes[container.node],
            Bearer::Victim,
            sign as i32,
        );
        nodes.change_marked(container.node, &container.size.times(sign));
        let (app, partition, size) =
            (container.app, nodes[container.node].partition, container.size.clone());
        self.charge(app, partition, Charge::Mark, &size, sign);
    }

    fn update_promised(&mut self, node: NodeKey) {
        let Cluster { containers, plans, nodes, .. } = &mut self.cluster;
        let promised =
            nodes[node].plans.iter().map(|&plan| plans[plan].relies_on(containers)).sum();
        nodes.set_promised(node, promised);
    }

    /// Ends a node's reservation, the plans for it, and those that would take a container from it.
    pub(super) fn end_promises_at(&mut self, node: NodeKey) {
        self.end_reservation(node);
        while let Some(&plan) = self.cluster.nodes[node].plans.last() {
            self.withdraw_plan(plan);
        }
        while !self.cluster.nodes[node].marked.is_zero() {
            let plan = self.cluster.containers_on(node).find_map(|container| container.marked_by);
            self.withdraw_plan(plan.expect("a container there is marked"));
        }
    }

    /// Ends a request's reservations and plans on nodes that it may no longer run on.
    pub(super) fn end_misplaced_promises(&mut self, at: RequestRef) {
        let (cluster, app) = (&self.cluster, &self.cluster.apps[at.app]);
        // Its last container may just have been granted or withdrawn.
        let Some(request) = app.requests.get(&at.key) else { return };
        let is_misplaced = |&node: &NodeKey| {
            feasibility::check(cluster, app, request, &cluster.nodes[node]).is_err()
        };
        let reserved = Vec::from_iter(request.reservations.iter().copied().filter(is_misplaced));
        let plans =
            request.plans.iter().copied().filter(|&plan| is_misplaced(&cluster.plans[plan].node));
        Vec::from_iter(plans).into_iter().for_each(|plan| self.withdraw_plan(plan));
        reserved.into_iter().for_each(|node| self.end_reservation(node));
    }

    /// Ends the promises on a node whose constraints it no longer meets, and returns whether there were
    /// any. Other containers can bring that about at any time, so it is found out when the node has the room.
    pub(super) fn end_unmet_promises(&mut self, key: NodeKey) -> bool {
        let (cluster, node) = (&self.cluster, &self.cluster.nodes[key]);
        let is_unmet = |at: RequestRef| {
            let request = &cluster.apps[at];
            request.filter.is_some()
                && feasibility::check(cluster, &cluster.apps[at.app], request, node).is_err()
        };
        let plans = Vec::from_iter(
            node.plans.iter().copied().filter(|&plan| is_unmet(cluster.plans[plan].request)),
        );
        let is_reserved_in_vain =
            node.reservation.as_ref().is_some_and(|own| is_unmet(own.request));
        plans.iter().for_each(|&plan| self.withdraw_plan(plan));
        if is_reserved_in_vain {
            self.end_reservation(key);
        }
        is_reserved_in_vain || !plans.is_empty()
    }

    /// Ends all but `kept` of a request's promises: reservations first, and the newest of each.
    pub(super) fn trim_promises(&mut self, at: RequestRef, kept: usize) {
        while let Some(request) = self.cluster.apps[at.app].requests.get(&at.key)
            && request.promises() > kept
        {
            match request.reservations.last() {
                Some(&node) => self.end_reservation(node),
                None => self.withdraw_plan(request.plans[request.plans.len() - 1]),
            }
        }
    }
}

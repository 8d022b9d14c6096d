//! A round of preemption: review the plans, name the victims that are due, and lay new plans.

use std::collections::BTreeMap;

use heddle_model::Moment;

use super::Scheduler;
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::demand::{AppKey, RequestRef};
use crate::nodes::{NodeKey, PartitionId};
use crate::policy::{Claim, Preemption, ShareSnapshot};
use crate::preemption::{Mark, PlanKey, Planner, Proposal, Spent, Sweep, Victims};

impl Scheduler {
    /// Only a policy that preempts has rounds and plans.
    fn rules(&self) -> &'static dyn Preemption {
        self.cluster.policy.preemption().expect("the policy preempts")
    }

    /// When [`Scheduler::due_victims`] and [`Scheduler::plan_preemption`] are next to be called.
    pub fn next_preemption_round(&self) -> Option<Moment> {
        self.rounds.next(&self.cluster, &self.cluster.policy.preemption()?.switches(&self.cluster))
    }

    /// Withdraws the plans that are no longer needed or allowed, and returns the victims of the
    /// others whose wait is over. The caller kills them.
    pub fn due_victims(&mut self) -> Vec<Mark> {
        let now = self.cluster.now();
        if !self.rounds.start_review(now, &self.rules().switches(&self.cluster)) {
            return Vec::new();
        }
        self.catch_up();
        self.review_plans();
        let mut victims = self.cluster.plans.take_due_victims(now);
        // An AM goes last, as its end takes the rest of its application with it.
        victims.sort_by_key(|&key| self.cluster.containers[key].is_master);
        victims.into_iter().filter_map(|key| self.mark_of(key)).collect()
    }

    /// Judges every plan as if it were made now, with all the others counted. The newest goes
    /// first, so that it is the one to give way.
    fn review_plans(&mut self) {
        let mut snapshots = BTreeMap::new();
        for plan in self.cluster.plans.iter() {
            snapshots
                .entry(plan.partition)
                .or_insert_with(|| self.rules().snapshot(&self.cluster, plan.partition));
        }
        // A plan may have relied on what one that is withdrawn after it would have freed.
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for key in self.cluster.plans.laid_after(0).into_iter().rev() {
                has_changed |=
                    self.review_plan(key, &*snapshots[&self.cluster.plans[key].partition]);
            }
        }
    }

    /// It returns whether the plan was withdrawn, or has fewer victims.
    fn review_plan(&mut self, key: PlanKey, shares: &dyn ShareSnapshot) -> bool {
        self.charge_plan(key, -1);
        let (cluster, plan) = (&self.cluster, &self.cluster.plans[key]);
        let (claim, switches, marked) =
            (&plan.claim(), self.rules().switches(cluster), plan.victims.len());
        let may_kill = switches.enabled.value
            && switches.observe_only.is_none()
            && shares.check_owed(cluster, claim).is_ok();
        let victims = if may_kill { &plan.victims[..] } else { &[] };
        let needed =
            Victims { cluster, shares, claim }.still_needed(&cluster.nodes[plan.node], victims);
        let kept = needed.as_ref().map(Vec::len);
        if let Some(victims) = needed {
            self.cluster.plans.set_victims(key, victims);
        }
        self.charge_plan(key, 1);
        if kept.is_none() {
            self.withdraw_plan(key);
        }
        kept != Some(marked)
    }

    /// Marks victims for starved requests. Under `observe_only` it marks nothing, and returns those
    /// that it would have marked and has not returned before.
    pub fn plan_preemption(&mut self) -> Vec<Mark> {
        self.catch_up();
        let switches = self.rules().switches(&self.cluster);
        let (only_observes, laid) = (switches.observe_only.is_some(), self.cluster.plans.laid());
        if switches.enabled.value {
            self.sweep(only_observes);
        } else {
            self.rounds.drop_sweep();
            self.cluster.starvation.update(Vec::new(), self.cluster.now());
        }
        let mut observed = Vec::new();
        for key in if only_observes { self.cluster.plans.laid_after(laid) } else { Vec::new() } {
            for victim in self.cluster.plans[key].victims.clone() {
                observed.extend(
                    self.mark_of(victim).filter(|_| !self.cluster.containers[victim].observed),
                );
                self.cluster.containers.set_observed(victim);
            }
            self.withdraw_plan(key);
        }
        self.rounds.end_round(&self.cluster);
        observed
    }

    /// Starts a sweep or goes on with it, for one turn.
    fn sweep(&mut self, only_observes: bool) {
        // Free room is claimed afresh in each sweep, or the first to ask would keep it all.
        let earlier = self.rounds.take_provisional();
        self.withdraw_plans(earlier);
        let mut sweep = self.rounds.resume_sweep(&self.cluster, only_observes);
        let mut partitions = self.cluster.nodes.partition_ids();
        let has_ended =
            partitions.all(|id| self.sweep_partition(id, &mut sweep, only_observes).is_ok());
        if has_ended {
            self.settle_provisional(sweep.take_provisional());
        }
        self.rounds.end_turn(sweep, !has_ended && !only_observes);
    }

    /// Withdraws a sweep's claims on free room. Those of a request that the room did not satisfy
    /// stay until the next sweep, as its other plans count on them.
    fn settle_provisional(&mut self, mut claims: Vec<PlanKey>) {
        let Cluster { plans, apps, .. } = &self.cluster;
        claims.retain(|&key| plans.get(key).is_some());
        let mut counts = BTreeMap::<RequestRef, usize>::new();
        claims.iter().for_each(|&key| *counts.entry(plans[key].request).or_default() += 1);
        let (kept, needless) = claims.into_iter().partition(|&key| {
            let at = plans[key].request;
            apps[at].plans.len() > counts[&at]
        });
        self.rounds.keep_provisional(kept);
        self.withdraw_plans(needless);
    }

    /// Withdraws those that are still there, the newest first.
    fn withdraw_plans(&mut self, keys: Vec<PlanKey>) {
        for key in keys.into_iter().rev() {
            if self.cluster.plans.get(key).is_some() {
                self.withdraw_plan(key);
            }
        }
    }

    fn sweep_partition(
        &mut self,
        id: PartitionId,
        sweep: &mut Sweep,
        only_observes: bool,
    ) -> Result<(), Spent> {
        #[cfg(feature = "audit")]
        let unchanged = sweep.is_in_first_turn().then_some(self.cluster.plans.laid());
        let Some(mut planner) = Planner::new(&self.cluster, self.rules(), id, sweep) else {
            return Ok(());
        };
        let starved = planner.shares().starved(&self.cluster);
        self.cluster.starvation.update(starved, self.cluster.now());
        while let Some(proposal) = planner.propose(&self.cluster)? {
            match proposal {
                Proposal::GiveUp(at, why) => self.cluster.apps.set_why_not_preempted(at, why),
                Proposal::Plan(claim, node, victims) => {
                    if !only_observes {
                        self.give_up_reservation(&claim, node);
                    }
                    let (plan, is_provisional) = planner.draft(&self.cluster, claim, node, victims);
                    #[cfg(feature = "audit")]
                    crate::audit::assert_lawful(&self.cluster, planner.shares(), &plan);
                    let key = self.lay_plan(plan);
                    planner.note_laid(&self.cluster, key, is_provisional);
                }
            }
        }
        // A new plan may open the way to others, which the next sweep finds. So may what has
        // happened since an earlier turn.
        #[cfg(feature = "audit")]
        if unchanged == Some(self.cluster.plans.laid()) {
            crate::audit::assert_no_plan_missed(&self.cluster, planner.shares(), id);
        }
        Ok(())
    }

    /// A plan replaces one of its request's reservations, if all its containers have a promise.
    fn give_up_reservation(&mut self, claim: &Claim, node: NodeKey) {
        let request = &self.cluster.apps[claim.request];
        let reserved = request
            .reservations
            .iter()
            .find(|&&other| other == node)
            .or(request.reservations.last());
        if let Some(&reserved) = reserved.filter(|_| request.unreserved() == 0) {
            self.end_reservation(reserved);
        }
    }

    pub fn mark_of(&self, container: ContainerKey) -> Option<Mark> {
        let (cluster, victim) = (&self.cluster, &self.cluster.containers[container]);
        let plan = &cluster.plans[victim.marked_by?];
        let (beneficiary, (lack, setting)) =
            (&cluster.apps[plan.request.app], self.rules().describe(cluster, plan));
        Some(Mark {
            app: cluster.apps[victim.app].id,
            container,
            beneficiary: beneficiary.id,
            beneficiary_queue: cluster.leaf(beneficiary).path().clone(),
            beneficiary_user: cluster.user(beneficiary).name.clone(),
            lack,
            setting: setting.clone(),
        })
    }

    /// An application's marked containers, which its AM is to be warned of.
    pub fn marked(&self, app: AppKey) -> impl Iterator<Item = ContainerKey> {
        self.cluster.plans.marked_of(app)
    }

    /// Whether that warning names containers that will go, and offers the AM no choice of others.
    pub fn warns_strictly(&self) -> bool {
        self.cluster
            .policy
            .preemption()
            .is_some_and(|rules| rules.switches(&self.cluster).warns_strictly)
    }
}

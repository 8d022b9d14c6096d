//! Checks for tests: that each new plan keeps the laws, and that a sweep misses no legal plan.

use heddle_model::Resources;

use super::rules::{Claim, Survey};
use crate::Scheduler;
use crate::admission::Outlook;
use crate::placement::NoNode;
use crate::state::{Due, Ground, NodeKey, Plan, Queue, Stage, Victim};

impl Scheduler {
    /// From now on, panics if a search by brute force finds a plan that a sweep did not. That is
    /// promised only where all containers are of one size.
    pub fn check_sweeps(&mut self) {
        self.checks_sweeps = true;
    }

    /// From now on, a sweep breaks off after so many nodes and containers, as on a large cluster.
    pub fn shorten_turns(&mut self, work: usize) {
        self.preemption.work_per_turn = Some(work);
    }

    /// From containers and plans alone: what `counts` will have with all plans carried out and
    /// `victims` gone.
    fn recount(&self, victims: &[Victim], counts: impl Fn(&Queue, NodeKey) -> bool) -> Resources {
        let containers = self.apps.iter().flat_map(|(key, app)| {
            let staying = self
                .containers_of(key)
                .filter(move |c| c.marked_by.is_none() && !victims.contains(&(key, c.number)));
            staying.map(|container| (app.leaf, container.node, &container.size))
        });
        let claims = self
            .preemption
            .plans
            .values()
            .map(|plan| (self.apps[plan.app].leaf, plan.node, &plan.size));
        containers
            .chain(claims)
            .filter(|&(leaf, node, _)| counts(&self.queues[leaf], node))
            .map(|(_, _, size)| size)
            .sum()
    }

    fn recount_under(&self, top: &Queue, survey: &Survey, victims: &[Victim]) -> Resources {
        let below = format!("{}.", top.path());
        self.recount(victims, |leaf, node| {
            self.nodes[node].partition == survey.partition
                && format!("{}.", leaf.path()).starts_with(&below)
        })
    }

    fn has_room(&self, survey: &Survey, claim: &Claim, node: NodeKey, victims: &[Victim]) -> bool {
        let fits = |used: Resources, limit| self.measure.fits(&(&used + &claim.size), limit);
        fits(self.recount(victims, |_, on| on == node), &self.nodes[node].size)
            && self.queues.upward(self.apps[claim.app].leaf).all(|queue| {
                fits(self.recount_under(queue, survey, victims), self.cap(queue, survey.partition))
            })
    }

    /// `plan` has not been laid yet.
    pub(super) fn audit_plan(&self, survey: &Survey, plan: &Plan) {
        if !self.checks_decisions {
            return;
        }
        let Plan { app, request, node, ground, victims, .. } = plan;
        let claim =
            Claim { app: *app, request: *request, size: plan.size.clone(), ground: *ground };
        assert!(self.has_room(survey, &claim, *node, victims), "the container would not fit");
        assert!(plan.kill_at >= self.now + self.wait_before_kill(*ground), "the wait is cut short");
        for (place, &victim) in victims.iter().enumerate() {
            let others = [&victims[..place], &victims[place + 1..]].concat();
            let limits_master = self.fair().is_some() && self.apps[*app].needs_master;
            assert!(
                limits_master || !self.has_room(survey, &claim, *node, &others),
                "a victim is not needed"
            );
            self.audit_victim(survey, &claim, victim, &victims[..place]);
        }
        if self.fair().is_none() && !victims.is_empty() {
            let marked = self.preemption.plans.values().flat_map(|plan| &plan.victims);
            let sizes = marked.clone().chain(victims).map(|(app, n)| &self.victim((*app, *n)).size);
            let share = self.measure.share(&sizes.sum(), &self.cluster_size());
            assert!(
                marked.count() == 0 || share as f32 <= self.settings.preemption.budget.value,
                "over the budget"
            );
        }
    }

    fn audit_victim(&self, survey: &Survey, claim: &Claim, victim: Victim, earlier: &[Victim]) {
        let (home, leaf) = (self.apps[claim.app].leaf, self.apps[victim.0].leaf);
        let container = self.victim(victim);
        assert!(
            self.queues[leaf].settings.preemption.preemptable.value
                && container.marked_by.is_none()
        );
        let Some((requester, giver)) = self.queues.parting(home, leaf) else {
            return assert!(
                claim.ground == Ground::FairShare
                    || (claim.ground == Ground::IntraQueue && !container.is_master)
            );
        };
        let guarantee = |key| self.guarantee(&self.queues[key], survey.partition);
        let usage = |key, gone: &[Victim]| self.recount_under(&self.queues[key], survey, gone);
        let grown = &usage(requester, &[]) + &claim.size;
        if let Ground::Queue(due) = claim.ground {
            assert!(
                self.measure.fits(&grown, self.due(survey, due, requester)),
                "the requester passes its due"
            );
            let is_bound = self.queues[requester].is_leaf && due != Due::Balanced;
            assert!(!is_bound || self.measure.fits(&grown, guarantee(requester)));
            assert!(
                [leaf, giver]
                    .iter()
                    .all(|&key| !self.measure.fits(&usage(key, earlier), guarantee(key))),
                "not over"
            );
        } else {
            let weigh = |key, amount: &Resources| self.weigh_for(key, amount);
            assert!(
                weigh(requester, &grown) <= weigh(requester, guarantee(requester)),
                "the requester passes its share"
            );
            let gone = [earlier, &[victim]].concat();
            assert!(
                [leaf, giver]
                    .iter()
                    .all(|&key| weigh(key, &usage(key, &gone)) >= weigh(key, guarantee(key))),
                "pushed under"
            );
        }
    }

    /// Tries every request on every node, with every one or two victims.
    pub(super) fn audit_sweep(&self, survey: &Survey) {
        if !self.checks_sweeps || self.utilization_hindrance().is_some() {
            return;
        }
        let (lane, is_here) =
            (survey.partition.0, |node: NodeKey| self.nodes[node].partition == survey.partition);
        let containers = self
            .apps
            .iter()
            .flat_map(|(key, _)| self.containers_of(key).map(|c| ((c.app, c.number), c)));
        let all: Vec<Victim> = containers
            .filter(|(_, c)| is_here(c.node) && c.marked_by.is_none())
            .map(|(v, _)| v)
            .collect();
        // While anything is marked, the limits on pace may be what stops the next plan.
        if self.fair().is_none()
            && self.preemption.plans.values().any(|plan| !plan.victims.is_empty())
        {
            return;
        }
        for (app_key, app) in self.apps.iter().filter(|(_, app)| app.stage == Stage::Active) {
            let wanting = app.requests.iter().filter(|(_, r)| {
                r.partition == survey.partition && r.count as usize > r.plans.len()
            });
            for (&key, request) in wanting {
                if matches!(
                    self.choose_node(app, request, &self.lanes[lane], false),
                    Err(NoNode::Waiting { .. })
                ) {
                    continue;
                }
                let claims = self.grounds(app).into_iter().map(|ground| Claim {
                    app: app_key,
                    request: key,
                    size: request.size.clone(),
                    ground,
                });
                for claim in claims.filter(|claim| self.is_owed(survey, claim)) {
                    let nodes = self.nodes.iter().filter(|&(key, node)| {
                        is_here(key)
                            && node.is_usable()
                            && !app.bans(node)
                            && request.level_of(node).is_some()
                    });
                    nodes.for_each(|(node, _)| self.assert_no_plan(survey, &claim, node, &all));
                }
            }
        }
    }

    fn assert_no_plan(&self, survey: &Survey, claim: &Claim, node: NodeKey, all: &[Victim]) {
        let admits = |taken| {
            self.admit(
                &self.apps[claim.app],
                &claim.size,
                survey.partition.0,
                Outlook::Planned { taken },
            )
        };
        if self.has_room(survey, claim, node, &[])
            || admits(&[]).is_err_and(|refused| !refused.is_by_cap() && refused.depth > 0)
        {
            return;
        }
        let legal: Vec<Victim> = all
            .iter()
            .copied()
            .filter(|&victim| self.judge(survey, claim, victim, &[]).is_ok())
            .collect();
        // Under Fair, a second kill may only raise the share for AMs. That is no ground for it.
        let takes_two = self.fair().is_none() || !self.apps[claim.app].needs_master;
        for &first in &legal {
            for victims in legal
                .iter()
                .filter(|&&second| takes_two || second == first)
                .map(|&second| if second == first { vec![first] } else { vec![first, second] })
            {
                let found = self.still_needed(survey, claim, node, &victims);
                assert!(
                    found.is_none(),
                    "{} could have {} by {:?}",
                    self.apps[claim.app].id,
                    self.nodes[node].id,
                    claim.ground
                );
            }
        }
    }
}

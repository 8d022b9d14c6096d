//! The search for new plans: starved requests in the order of service, and a node for each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use heddle_model::{RequestKey, Resources};

use super::rules::{Claim, Survey};
use super::victims::{Cost, Effort};
use super::{Hindrance, Sweep};
use crate::Scheduler;
use crate::admission::Outlook;
use crate::pass::NoNode;
use crate::state::{App, AppKey, Due, Ground, NodeKey, PartitionId, Plan, QueueKey, Stage, Victim};

/// Containers looked at, after which a round leaves the rest of the sweep to the next.
const WORK_PER_ROUND: usize = 100_000;
/// The best of this many nodes that would do is good enough.
const CHOICES: usize = 64;

/// One partition's part of a round.
struct Planner<'a> {
    survey: Survey,
    sweep: &'a mut Sweep,
    /// Live nodes, and those of them that have room, or will when the plans are carried out.
    nodes: Vec<NodeKey>,
    roomy: Vec<NodeKey>,
    /// For each queue with requests still to be tried: those children, or in a leaf those applications.
    waiting_children: BTreeMap<QueueKey, Vec<QueueKey>>,
    waiting_apps: BTreeMap<QueueKey, Vec<AppKey>>,
    givers: BTreeMap<Ground, Givers>,
    choices: BTreeMap<(AppKey, RequestKey, Ground), Choices>,
}

/// The queues that had containers to give on one ground when the round began.
#[derive(Default)]
struct Givers {
    queues: BTreeSet<QueueKey>,
    /// For each parent, its children among those.
    children: BTreeMap<QueueKey, Vec<QueueKey>>,
    /// What shields a leaf that is over.
    hindrance: Option<Hindrance>,
}

/// Nodes that would do for a request, at the cost that each had when it was last looked at.
#[derive(Default)]
struct Choices {
    heap: BinaryHeap<Reverse<(Cost, u64, NodeKey)>>,
    start: usize,
    /// How many of the roomy nodes, and of all nodes, have been looked at.
    tried: [usize; 2],
}

impl Scheduler {
    pub(super) fn sweep(&mut self) {
        let (mut sweep, mut work) = (self.preemption.sweep.take().unwrap_or_default(), 0);
        for partition in self.partition_ids() {
            if !self.sweep_partition(partition, &mut sweep, &mut work) {
                self.preemption.sweep = Some(sweep);
                return;
            }
        }
        for key in sweep.provisional.into_iter().rev() {
            let Some(plan) = self.preemption.plans.get(key) else { continue };
            let newest = self.apps[plan.app].requests[&plan.request].plans.last();
            // Where the room did not meet the demand, the plans that followed count on these.
            if newest == Some(&key) {
                self.withdraw_plan(key);
            }
        }
    }

    /// False if it ran out of work.
    fn sweep_partition(
        &mut self,
        partition: PartitionId,
        sweep: &mut Sweep,
        work: &mut usize,
    ) -> bool {
        let wants =
            |app: &&App| app.requests.values().any(|r| r.partition == partition && r.count > 0);
        let apps = self.apps.iter().filter(|(_, app)| app.stage == Stage::Active && wants(app));
        let apps: Vec<AppKey> = apps.map(|(key, _)| key).collect();
        if apps.is_empty() && self.fair().is_none() {
            return true;
        }
        #[cfg(feature = "audit")]
        let before = self.sequence;
        let survey = self.survey(partition);
        self.update_starvation(&survey);
        let nodes =
            self.nodes.iter().filter(|(_, node)| node.partition == partition && node.is_usable());
        let has_room = |&node: &NodeKey| {
            self.measure.fits(&self.measure.step, &self.nodes[node].planned_room())
        };
        let nodes: Vec<NodeKey> = nodes.map(|(key, _)| key).collect();
        let mut planner = Planner {
            survey,
            sweep,
            roomy: nodes.iter().copied().filter(has_room).collect(),
            nodes,
            waiting_children: BTreeMap::new(),
            waiting_apps: BTreeMap::new(),
            givers: BTreeMap::new(),
            choices: BTreeMap::new(),
        };
        apps.into_iter().for_each(|app| planner.add(self, app));
        while let Some(app) = planner.next(self) {
            if *work > WORK_PER_ROUND {
                return false;
            }
            if !planner.plan_for_app(self, app, work) {
                planner.remove(self, app);
            }
        }
        // A new plan may open the way to others, which the next sweep finds.
        #[cfg(feature = "audit")]
        if self.sequence == before {
            self.audit_sweep(&planner.survey);
        }
        true
    }
}

impl Planner<'_> {
    fn add(&mut self, scheduler: &Scheduler, app: AppKey) {
        let mut key = scheduler.apps[app].leaf;
        let apps = self.waiting_apps.entry(key).or_default();
        apps.push(app);
        let mut is_first = apps.len() == 1;
        while let Some(parent) = scheduler.queues[key].parent.filter(|_| is_first) {
            let children = self.waiting_children.entry(parent).or_default();
            children.push(key);
            (key, is_first) = (parent, children.len() == 1);
        }
    }

    fn remove(&mut self, scheduler: &Scheduler, app: AppKey) {
        let mut key = scheduler.apps[app].leaf;
        let apps = self.waiting_apps.entry(key).or_default();
        apps.retain(|&other| other != app);
        let mut was_last = apps.is_empty();
        while let Some(parent) = scheduler.queues[key].parent.filter(|_| was_last) {
            let children = self.waiting_children.entry(parent).or_default();
            children.retain(|&other| other != key);
            (key, was_last) = (parent, children.is_empty());
        }
    }

    /// The application that the tree would serve first, with the claims so far counted.
    fn next(&self, scheduler: &Scheduler) -> Option<AppKey> {
        let mut key = scheduler.queues.root;
        while let Some(children) = self.waiting_children.get(&key) {
            let rank = |&child: &QueueKey| {
                scheduler.queue_rank(&scheduler.queues[child], self.survey.partition)
            };
            key = children.iter().copied().min_by_key(rank)?;
        }
        self.waiting_apps.get(&key)?.iter().copied().min_by_key(|&app| scheduler.apps[app].rank)
    }

    /// Makes one plan for the most urgent request that one can be made for.
    fn plan_for_app(&mut self, scheduler: &mut Scheduler, app: AppKey, work: &mut usize) -> bool {
        let requests = scheduler.apps[app].requests.iter().filter(|(key, request)| {
            request.partition == self.survey.partition
                && request.count as usize > request.plans.len()
                && !self.sweep.finished.contains(&(app, **key))
        });
        let requests: Vec<RequestKey> = requests.map(|(&key, _)| key).collect();
        for request in requests {
            let mut effort = Effort::default();
            let planned = self.plan_for_request(scheduler, app, request, &mut effort);
            *work += effort.work;
            if planned {
                return true;
            }
            self.sweep.finished.insert((app, request));
            scheduler.apps[app].edit_request(request, |request| {
                request.hindrance = effort.hindrance.map(Box::new)
            });
        }
        false
    }

    fn plan_for_request(
        &mut self,
        scheduler: &mut Scheduler,
        app_key: AppKey,
        key: RequestKey,
        effort: &mut Effort,
    ) -> bool {
        let (app, lane) = (&scheduler.apps[app_key], self.survey.partition.0);
        let request = &app.requests[&key];
        let refused =
            scheduler.admit(app, &request.size, lane, Outlook::Planned { taken: &[] }).err();
        let fills_own_limit = refused.is_some_and(|refused| !refused.by_cap && refused.depth > 0);
        let node = || scheduler.choose_node(app, request, &scheduler.lanes[lane], false);
        if fills_own_limit || matches!(node(), Err(NoNode::Waiting { .. })) {
            return false;
        }
        let size = request.size.clone();
        for ground in scheduler.grounds(app) {
            let claim = Claim { app: app_key, request: key, size: size.clone(), ground };
            if ground == Ground::Queue(Due::Guarantee) && effort.paced {
                // Those who are furthest over will pay in their own time.
                continue;
            }
            if !scheduler.is_owed(&self.survey, &claim) {
                effort.hindrance =
                    effort.hindrance.take().or(scheduler.timeout_hindrance(&self.survey, &claim));
                continue;
            }
            if let Some(hindrance) = scheduler.utilization_hindrance() {
                effort.hindrance = Some(hindrance);
                return false;
            }
            if let Some((node, victims)) = self.best_node(scheduler, &claim, effort) {
                self.lay(scheduler, claim, node, victims);
                return true;
            }
        }
        effort.hindrance = effort
            .hindrance
            .take()
            .or_else(|| scheduler.unowed_hindrance(&self.survey, app_key, &size))
            .or(Some(Hindrance::NoVictim));
        false
    }

    fn givers_for(scheduler: &Scheduler, survey: &Survey, ground: Ground) -> Givers {
        let mut givers = Givers::default();
        for key in scheduler.queues.all().into_iter().rev() {
            let queue = &scheduler.queues[key];
            let has_some = queue.is_leaf || givers.children.contains_key(&key);
            let Some(parent) =
                queue.parent.filter(|_| has_some && scheduler.is_over(survey, ground, key))
            else {
                continue;
            };
            match queue.is_leaf.then(|| scheduler.shield(survey, queue)).flatten() {
                Some(shield) => givers.hindrance = Some(shield),
                None => {
                    givers.queues.insert(key);
                    givers.children.entry(parent).or_default().push(key);
                }
            }
        }
        givers
    }

    fn best_node(
        &mut self,
        scheduler: &mut Scheduler,
        claim: &Claim,
        effort: &mut Effort,
    ) -> Option<(NodeKey, Vec<Victim>)> {
        let (survey, leaf) = (&self.survey, scheduler.apps[claim.app].leaf);
        let givers = &*self
            .givers
            .entry(claim.ground)
            .or_insert_with(|| Self::givers_for(scheduler, survey, claim.ground));
        let mut sides = scheduler
            .queues
            .keys_upward(leaf)
            .filter_map(|side| {
                let parent = scheduler.queues[side]
                    .parent
                    .filter(|_| scheduler.may_grow(survey, claim, side))?;
                Some((side, givers.children.get(&parent).map_or(&[][..], Vec::as_slice)))
            })
            .peekable();
        let may_grow = sides.peek().is_some();
        let abroad = sides.any(|(side, siblings)| siblings.iter().any(|&sibling| sibling != side));
        drop(sides);
        let at_home = scheduler.has_victims_at_home(survey, claim);
        if !abroad && !at_home {
            effort.hindrance =
                effort.hindrance.take().or(givers.hindrance.clone().filter(|_| may_grow));
            return None;
        }
        let may_mark = scheduler.is_within_budget(&scheduler.measure.step);
        effort.paced |= !may_mark;
        let gives = |other: QueueKey| {
            may_mark && if other == leaf { at_home } else { givers.queues.contains(&other) }
        };

        let choices =
            self.choices.entry((claim.app, claim.request, claim.ground)).or_insert_with(|| {
                scheduler.preemption.cursor += CHOICES;
                Choices { start: scheduler.preemption.cursor, ..Choices::default() }
            });
        let (scheduler, mut turn) = (&*scheduler, scheduler.sequence << 20);
        let mut look_at = |node: NodeKey, effort: &mut Effort| {
            let (app, on) = (&scheduler.apps[claim.app], &scheduler.nodes[node]);
            let allowed = !app.bans(on) && app.requests[&claim.request].level_of(on).is_some();
            let victims = (allowed && scheduler.measure.fits(&claim.size, &on.size))
                .then(|| scheduler.choose_victims(survey, claim, node, &gives, effort))??;
            let marks: Resources =
                victims.iter().map(|(app, n)| &scheduler.apps[*app].containers[n].size).sum();
            let affordable = victims.is_empty() || scheduler.is_within_budget(&marks);
            effort.paced |= !affordable;
            turn += 1;
            affordable.then(|| (Reverse((scheduler.cost(&victims), turn, node)), victims))
        };
        loop {
            // Room that needs no victim is never overlooked.
            while let Some(&node) = self.roomy.get(choices.tried[0]) {
                choices.tried[0] += 1;
                if scheduler.measure.fits(&claim.size, &scheduler.nodes[node].planned_room()) {
                    choices.heap.extend(look_at(node, effort).map(|(entry, _)| entry));
                }
            }
            let (needs_more, mut found) = (choices.heap.is_empty() || choices.tried[1] == 0, 0);
            while may_mark && needs_more && found < CHOICES && choices.tried[1] < self.nodes.len() {
                let node = self.nodes[(choices.start + choices.tried[1]) % self.nodes.len()];
                choices.tried[1] += 1;
                let entry = look_at(node, effort).map(|(entry, _)| entry);
                found += usize::from(entry.is_some());
                choices.heap.extend(entry);
            }
            let Some(Reverse((_, _, node))) = choices.heap.pop() else {
                effort.hindrance.get_or_insert(if effort.paced {
                    Hindrance::Pace
                } else {
                    Hindrance::NoNode
                });
                return None;
            };
            let Some((entry, victims)) = look_at(node, effort) else { continue };
            let is_best =
                choices.heap.peek().is_none_or(|Reverse((next, _, _))| entry.0.0 <= *next);
            choices.heap.push(entry);
            if is_best {
                return Some((node, victims));
            }
        }
    }

    fn lay(
        &mut self,
        scheduler: &mut Scheduler,
        claim: Claim,
        node: NodeKey,
        victims: Vec<Victim>,
    ) {
        let Claim { app, request, size, ground } = claim;
        let wanted = &scheduler.apps[app].requests[&request];
        if wanted.unheld() == 0 && !scheduler.switches().observe_only {
            let held = wanted.holds.iter().find(|&&held| held == node).or(wanted.holds.last());
            held.copied().into_iter().for_each(|held| scheduler.end_hold(held));
        }
        let on = &scheduler.nodes[node];
        let soon = &on.open_room() + &on.stopping;
        let is_passed_over = on.is_open() && scheduler.measure.fits(&size, &on.open_room());
        let is_provisional = victims.is_empty()
            && on.hold.is_none()
            && !is_passed_over
            && scheduler.measure.fits(&size, &soon);
        // It may need what the victims of earlier plans for this node leave over.
        let earlier = on.plans.iter().map(|&plan| &scheduler.preemption.plans[plan]);
        let earlier = earlier.filter(|plan| !plan.victims.is_empty()).map(|plan| plan.kill_at);
        let kill_at = earlier.fold(scheduler.now + scheduler.wait_before_kill(ground), Ord::max);
        let (had_victims, sequence) = (!victims.is_empty(), scheduler.next_sequence());
        let plan = Plan {
            app,
            request,
            node,
            size,
            ground,
            victims,
            had_victims,
            has_killed: false,
            kill_at,
            sequence,
        };
        #[cfg(feature = "audit")]
        scheduler.audit_plan(&self.survey, &plan);
        let key = scheduler.lay_plan(plan);
        self.sweep.provisional.extend(is_provisional.then_some(key));
        if had_victims
            && scheduler
                .measure
                .fits(&scheduler.measure.step, &scheduler.nodes[node].planned_room())
        {
            self.roomy.push(node);
        }
    }
}

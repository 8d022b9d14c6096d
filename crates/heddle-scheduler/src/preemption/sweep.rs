//! The search for new plans: starved requests in the order of service, and a node for each.
//!
//! A sweep tries each waiting request until it fails. On a large cluster it takes many turns.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{Moment, RequestKey};

use super::Hindrance;
use super::givers::Givers;
use super::rules::{Claim, Survey};
use super::search::{Search, Spent};
use super::victims::Effort;
use crate::Scheduler;
use crate::admission::Outlook;
use crate::placement::NoNode;
use crate::state::{
    App, AppKey, Due, Ground, NodeKey, PartitionId, Plan, PlanKey, QueueKey, Stage, Victim,
};

/// Kills that later turns plan fall on a multiple of this, as each time of a kill costs a round.
const KILL_GRID_MS: u64 = 1000;

type Wish = (AppKey, RequestKey);

/// What is kept from one turn to the next.
#[derive(Clone)]
pub(super) struct Sweep {
    /// The requests that waited when it began. Every other turn is theirs alone, so that it ends
    /// however many more come.
    first: BTreeSet<Wish>,
    /// Requests for which nothing more can be done this time.
    finished: BTreeSet<Wish>,
    /// What has stood in the way of the searches that were broken off.
    broken_off: BTreeMap<Wish, Effort>,
    searches: BTreeMap<PartitionId, Search>,
    /// Claims on room that the ordinary allocation will reach by the next heartbeats. They only
    /// keep the planner from killing for demand that this room will meet.
    provisional: Vec<PlanKey>,
    earlier_turns: u64,
}

/// Counts of nodes and containers to look at.
#[derive(Clone)]
struct Work {
    left: usize,
    /// For one search, however little is left, so that its place in the turn does not worsen it.
    each: usize,
}

/// One partition's part of a turn.
struct Planner<'a> {
    survey: Survey,
    sweep: &'a mut Sweep,
    work: &'a mut Work,
    /// Made when a claim first needs it.
    search: Option<Search>,
    /// For each queue with requests still to be tried: those children, or in a leaf those applications.
    waiting_children: BTreeMap<QueueKey, Vec<QueueKey>>,
    waiting_apps: BTreeMap<QueueKey, Vec<AppKey>>,
    givers: BTreeMap<Ground, Givers>,
}

fn unplanned(key: AppKey, app: &App) -> impl Iterator<Item = (Wish, PartitionId)> {
    let requests = app.requests.iter().filter(|(_, request)| {
        app.stage == Stage::Active && request.count as usize > request.plans.len()
    });
    requests.map(move |(&request_key, request)| ((key, request_key), request.partition))
}

impl Sweep {
    fn new(scheduler: &Scheduler) -> Sweep {
        let wishes = scheduler.apps.iter().flat_map(|(key, app)| unplanned(key, app));
        let first = wishes.map(|(wish, _)| wish).collect();
        let (finished, broken_off, searches, provisional) = Default::default();
        Sweep { first, finished, broken_off, searches, provisional, earlier_turns: 0 }
    }

    /// The most urgent of an application's requests that this turn is to try.
    fn next_of(&self, key: AppKey, app: &App, partition: PartitionId) -> Option<Wish> {
        let here = unplanned(key, app).filter(|&(_, asked_in)| asked_in == partition);
        let takes_all = self.earlier_turns.is_multiple_of(2);
        here.map(|(wish, _)| wish)
            .find(|wish| !self.finished.contains(wish) && (takes_all || self.first.contains(wish)))
    }
}

impl Scheduler {
    /// Starts a sweep or goes on with it, until it has looked at `work` nodes and containers, or
    /// about twice as many.
    pub(super) fn sweep(&mut self, work: usize) {
        let mut sweep = self.preemption.sweep.take().unwrap_or_else(|| Sweep::new(self));
        let mut work = Work { left: work, each: work };
        for partition in self.partition_ids() {
            if self.sweep_partition(partition, &mut sweep, &mut work).is_err() {
                sweep.earlier_turns += 1;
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

    fn sweep_partition(
        &mut self,
        partition: PartitionId,
        sweep: &mut Sweep,
        work: &mut Work,
    ) -> Result<(), Spent> {
        let apps = self.apps.iter();
        let apps = apps.filter(|&(key, app)| sweep.next_of(key, app, partition).is_some());
        let apps: Vec<AppKey> = apps.map(|(key, _)| key).collect();
        if apps.is_empty() && self.fair().is_none() {
            return Ok(());
        }
        #[cfg(feature = "audit")]
        let before = self.sequence;
        let survey = self.survey(partition);
        self.update_starvation(&survey);
        let mut planner = Planner {
            survey,
            sweep,
            work,
            search: None,
            waiting_children: BTreeMap::new(),
            waiting_apps: BTreeMap::new(),
            givers: BTreeMap::new(),
        };
        apps.into_iter().for_each(|app| planner.add(self, app));
        let outcome = planner.plan(self);
        // A new plan may open the way to others, which the next sweep finds. So may what has
        // happened since an earlier turn.
        #[cfg(feature = "audit")]
        if outcome.is_ok() && self.sequence == before && planner.sweep.earlier_turns == 0 {
            self.audit_sweep(&planner.survey);
        }
        planner.sweep.searches.extend(planner.search.map(|search| (partition, search)));
        outcome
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

    fn plan(&mut self, scheduler: &mut Scheduler) -> Result<(), Spent> {
        while let Some(app) = self.next(scheduler) {
            let Some(wish) = self.sweep.next_of(app, &scheduler.apps[app], self.survey.partition)
            else {
                self.remove(scheduler, app);
                continue;
            };
            if self.work.left == 0 {
                return Err(Spent);
            }
            let earlier = self.sweep.broken_off.remove(&wish).unwrap_or_default();
            let mut effort = Effort { work: 1, allowed: self.work.each, ..earlier };
            let outcome = self.plan_for_request(scheduler, app, wish.1, &mut effort);
            scheduler.work.add(effort.work);
            self.work.left = self.work.left.saturating_sub(effort.work);
            match outcome {
                Ok(true) => {}
                Ok(false) => {
                    self.sweep.finished.insert(wish);
                    let hindrance = effort.hindrance.map(Box::new);
                    scheduler.apps[app]
                        .edit_request(wish.1, |request| request.hindrance = hindrance);
                }
                Err(Spent) => {
                    self.sweep.broken_off.insert(wish, effort);
                    return Err(Spent);
                }
            }
        }
        Ok(())
    }

    /// True if it made a plan.
    fn plan_for_request(
        &mut self,
        scheduler: &mut Scheduler,
        app_key: AppKey,
        key: RequestKey,
        effort: &mut Effort,
    ) -> Result<bool, Spent> {
        let (app, lane) = (&scheduler.apps[app_key], self.survey.partition.0);
        let request = &app.requests[&key];
        let refused =
            scheduler.admit(app, &request.size, lane, Outlook::Planned { taken: &[] }).err();
        let fills_own_limit =
            refused.is_some_and(|refused| !refused.is_by_cap() && refused.depth > 0);
        let node = || scheduler.choose_node(app, request, &scheduler.lanes[lane], false);
        if fills_own_limit || matches!(node(), Err(NoNode::Waiting { .. })) {
            return Ok(false);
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
                return Ok(false);
            }
            if let Some((node, victims)) = self.best_node(scheduler, &claim, effort)? {
                self.lay(scheduler, claim, node, victims);
                return Ok(true);
            }
        }
        effort.hindrance = effort
            .hindrance
            .take()
            .or_else(|| scheduler.unowed_hindrance(&self.survey, app_key, &size))
            .or(Some(Hindrance::NoVictim));
        Ok(false)
    }

    fn best_node(
        &mut self,
        scheduler: &mut Scheduler,
        claim: &Claim,
        effort: &mut Effort,
    ) -> Result<Option<(NodeKey, Vec<Victim>)>, Spent> {
        let (survey, partition) = (&self.survey, self.survey.partition);
        let givers = self.givers.entry(claim.ground);
        let givers = givers.or_insert_with(|| Givers::new(scheduler, survey, claim.ground));
        let Some(sources) = givers.open_to(scheduler, survey, claim, effort) else {
            return Ok(None);
        };
        let search = self.search.get_or_insert_with(|| {
            let earlier = self.sweep.searches.remove(&partition);
            let mut search = earlier.unwrap_or_else(|| Search::new(scheduler, partition));
            search.measure_room(scheduler, partition);
            search
        });
        search.best_node(scheduler, survey, &sources, claim, effort)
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
        let Moment(waited) = scheduler.now + scheduler.wait_before_kill(ground);
        let on_grid =
            waited.checked_next_multiple_of(KILL_GRID_MS).filter(|_| self.sweep.earlier_turns > 0);
        let kill_at = earlier.fold(Moment(on_grid.unwrap_or(waited)), Ord::max);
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
        self.givers.values_mut().for_each(|givers| givers.note_plan_for(app));
        self.sweep.provisional.extend(is_provisional.then_some(key));
        if let Some(search) = self.search.as_mut().filter(|_| had_victims) {
            search.note_room(scheduler, node);
        }
    }
}

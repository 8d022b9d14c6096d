//! The search for new plans: starved requests in the order of service, and a node for each.
//!
//! A sweep tries each waiting request until it fails. On a large cluster it takes many turns.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::Moment;

use super::search::Search;
use super::victim_queues::VictimQueues;
use super::victims::{Effort, Victims};
use super::{Plan, PlanKey, PreemptionCause, Spent, WhyNotPreempted};
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::demand::{App, AppKey, AppRank, RequestRef};
use crate::nodes::{NodeKey, PartitionId, PartitionPair};
use crate::placement::NodeChoice;
use crate::placement::admission::{Admission, Outlook};
use crate::policy::{Claim, Preemption, ShareSnapshot};
use crate::queues::{QueueKey, ServiceOrder};

/// Kills that later turns plan fall on a multiple of this, as each time of a kill costs a round.
const KILL_GRID_MS: u64 = 1000;

/// What is kept from one turn to the next.
#[derive(Clone, Default)]
pub(crate) struct Sweep {
    /// The requests that waited when it began. Every other turn is theirs alone, so that it ends
    /// however many more come.
    first: BTreeSet<RequestRef>,
    /// The requests for which nothing more can be done this time.
    finished: BTreeSet<RequestRef>,
    /// What has stood in the way of the searches that were broken off.
    broken_off: BTreeMap<RequestRef, Effort>,
    searches: BTreeMap<PartitionId, Search>,
    /// Claims on room that the ordinary allocation will reach by the next heartbeats. They only
    /// keep the planner from killing for demand that this room will meet.
    provisional: Vec<PlanKey>,
    /// The earliest end of a timeout that a request waits for.
    first_timeout: Option<Moment>,
    turns: u64,
    cursor: usize,
    /// The nodes and containers that this turn may still look at.
    work_left: usize,
    /// What one search may look at however little is left, so that its place does not worsen it.
    work_each: usize,
}

/// The requests of an active application that want a container which has no plan.
fn unplanned(app: &App) -> impl Iterator<Item = (RequestRef, PartitionId)> {
    let requests =
        app.waiting().filter(|(_, r)| app.is_active() && r.count as usize > r.plans.len());
    requests.map(|(at, request)| (at, request.partition))
}

impl Sweep {
    pub(super) fn new(cluster: &Cluster, cursor: usize) -> Sweep {
        let first = cluster.apps.iter().flat_map(unplanned).map(|(at, _)| at).collect();
        Sweep { first, cursor, ..Sweep::default() }
    }

    /// Starts a turn, which looks at `work` nodes and containers, or about twice as many.
    pub(super) fn allow(&mut self, work: usize) {
        (self.work_left, self.work_each) = (work, work);
        self.turns += 1;
    }

    pub(super) fn cursor(&self) -> usize {
        self.cursor
    }

    pub(super) fn first_timeout(&self) -> Option<Moment> {
        self.first_timeout
    }

    pub fn is_in_first_turn(&self) -> bool {
        self.turns == 1
    }

    /// For a sweep that has ended. The newest comes last.
    pub fn take_provisional(&mut self) -> Vec<PlanKey> {
        std::mem::take(&mut self.provisional)
    }

    /// The most urgent of an application's requests that this turn is to try.
    fn next_of(&self, app: &App, partition: PartitionId) -> Option<RequestRef> {
        let takes_all = !self.turns.is_multiple_of(2);
        let mut here = unplanned(app).filter(|&(_, id)| id == partition).map(|(at, _)| at);
        here.find(|at| !self.finished.contains(at) && (takes_all || self.first.contains(at)))
    }
}

/// What the planner has found for one request.
pub(crate) enum Proposal {
    Plan(Claim, NodeKey, Vec<ContainerKey>),
    /// Nothing more can be done for the request in this sweep.
    GiveUp(RequestRef, Option<WhyNotPreempted>),
}

/// One partition's part of a turn.
pub(crate) struct Planner<'a> {
    partition: PartitionId,
    rules: &'static dyn Preemption,
    shares: Box<dyn ShareSnapshot>,
    sweep: &'a mut Sweep,
    /// Whether this turn has measured the nodes' room yet.
    has_measured: bool,
    /// The queues that have requests still to be tried, and each leaf's applications that have.
    order: ServiceOrder,
    apps: BTreeMap<QueueKey, BTreeSet<(AppRank, AppKey)>>,
    /// The application whose turn it is. It is out of `apps`, since a plan changes its rank.
    current: Option<AppKey>,
    victim_queues: BTreeMap<PreemptionCause, VictimQueues>,
}

impl<'a> Planner<'a> {
    /// `None` if there is nothing to do in the partition.
    pub fn new(
        cluster: &Cluster,
        rules: &'static dyn Preemption,
        partition: PartitionId,
        sweep: &'a mut Sweep,
    ) -> Option<Planner<'a>> {
        let apps = Vec::from_iter(
            cluster.apps.iter().filter(|app| sweep.next_of(app, partition).is_some()),
        );
        if apps.is_empty() && !rules.switches(cluster).times_starvation {
            return None;
        }
        let mut planner = Planner {
            partition,
            rules,
            shares: rules.snapshot(cluster, partition),
            sweep,
            has_measured: false,
            order: ServiceOrder::default(),
            apps: BTreeMap::new(),
            current: None,
            victim_queues: BTreeMap::new(),
        };
        for app in apps {
            planner.apps.entry(app.leaf).or_default().insert((app.rank(), app.key));
        }
        Vec::from_iter(planner.apps.keys().copied())
            .into_iter()
            .for_each(|leaf| planner.relist(cluster, leaf));
        Some(planner)
    }

    pub fn shares(&self) -> &dyn ShareSnapshot {
        &*self.shares
    }

    fn relist(&mut self, cluster: &Cluster, leaf: QueueKey) {
        let pair = PartitionPair::own(self.partition);
        for queue in cluster.queues.upward(leaf).filter(|queue| queue.depth > 0) {
            let waits = if queue.is_leaf {
                !self.apps[&leaf].is_empty()
            } else {
                self.order.has_children(queue.key, pair)
            };
            self.order.relist(
                queue,
                pair,
                waits.then(|| cluster.policy.queue_rank(cluster, queue, pair.runs_in)),
            );
        }
    }

    /// The request that the tree would serve first, with the claims so far counted.
    fn next_request(&mut self, cluster: &Cluster) -> Option<RequestRef> {
        if let Some(app) = self.current.take().map(|key| &cluster.apps[key]) {
            let has_more = self.sweep.next_of(app, self.partition).is_some();
            self.apps
                .entry(app.leaf)
                .or_default()
                .extend(has_more.then_some((app.rank(), app.key)));
            self.relist(cluster, app.leaf);
        }
        let pair = PartitionPair::own(self.partition);
        let first_child = |&key: &QueueKey| Some(self.order.next_child(key, pair, None, true)?.1);
        let leaf = std::iter::successors(Some(cluster.queues.root()), first_child).last()?;
        let (_, app) = self.apps.get_mut(&leaf)?.pop_first()?;
        self.current = Some(app);
        self.sweep.next_of(&cluster.apps[app], self.partition)
    }

    /// The caller carries out each proposal before it asks for the next. `None` ends the partition.
    pub fn propose(&mut self, cluster: &Cluster) -> Result<Option<Proposal>, Spent> {
        let Some(at) = self.next_request(cluster) else { return Ok(None) };
        if self.sweep.work_left == 0 {
            return Err(Spent);
        }
        let earlier = self.sweep.broken_off.remove(&at).unwrap_or_default();
        let mut effort = Effort { work: 1, allowed: self.sweep.work_each, ..earlier };
        let outcome = self.plan_for(cluster, at, &mut effort);
        cluster.work.add(effort.work);
        self.sweep.work_left = self.sweep.work_left.saturating_sub(effort.work);
        match outcome {
            Ok(Some(plan)) => Ok(Some(plan)),
            Ok(None) => {
                self.sweep.finished.insert(at);
                Ok(Some(Proposal::GiveUp(at, effort.why_not)))
            }
            Err(Spent) => {
                self.sweep.broken_off.insert(at, effort);
                Err(Spent)
            }
        }
    }

    fn plan_for(
        &mut self,
        cluster: &Cluster,
        at: RequestRef,
        effort: &mut Effort,
    ) -> Result<Option<Proposal>, Spent> {
        let (app, request, partition) = (&cluster.apps[at.app], &cluster.apps[at], self.partition);
        let admitted =
            Admission::new(cluster, partition, Outlook::PLANNED).admit(app, &request.size);
        if admitted.is_err_and(|refused| refused.is_by_own_limit())
            || NodeChoice::new(cluster, app, request).is_waiting()
        {
            return Ok(None);
        }
        for cause in self.shares.causes(cluster, app) {
            let claim = Claim { request: at, partition, size: request.size.clone(), cause };
            if effort.paced && self.shares.yields_to_pace(cause) {
                continue;
            }
            if let Err(why) = self.shares.check_owed(cluster, &claim) {
                if let Some(WhyNotPreempted::Timeout { until, .. }) = why {
                    let first = self.sweep.first_timeout.get_or_insert(until);
                    *first = until.min(*first);
                }
                effort.note(why);
                continue;
            }
            if let Some(why) = self.shares.pause(cluster) {
                effort.why_not = Some(why);
                return Ok(None);
            }
            if let Some((node, victims)) = self.best_node(cluster, &claim, effort)? {
                return Ok(Some(Proposal::Plan(claim, node, victims)));
            }
        }
        let unowed = || self.shares.why_not_owed(cluster, app, &request.size);
        effort.why_not.get_or_insert_with(|| unowed().unwrap_or(WhyNotPreempted::NoVictim));
        Ok(None)
    }

    fn best_node(
        &mut self,
        cluster: &Cluster,
        claim: &Claim,
        effort: &mut Effort,
    ) -> Result<Option<(NodeKey, Vec<ContainerKey>)>, Spent> {
        let victims = Victims { cluster, shares: &*self.shares, claim };
        let queues =
            self.victim_queues.entry(claim.cause).or_insert_with(|| VictimQueues::new(victims));
        let Some(sources) = queues.open_to(victims, effort) else { return Ok(None) };
        let search = self.sweep.searches.entry(self.partition);
        let search = search.or_insert_with(|| Search::new(cluster, self.partition));
        if !std::mem::replace(&mut self.has_measured, true) {
            search.measure_room(cluster, self.partition);
        }
        search.best_node(victims, &sources, &mut self.sweep.cursor, effort)
    }

    /// The plan for a proposal, once the reservation that it replaces has ended, and whether it is
    /// only provisional.
    pub fn draft(
        &self,
        cluster: &Cluster,
        claim: Claim,
        node: NodeKey,
        victims: Vec<ContainerKey>,
    ) -> (Plan, bool) {
        let (on, fits) = (&cluster.nodes[node], |room: &_| cluster.measure.fits(&claim.size, room));
        let is_passed_over = on.is_open() && fits(&on.open_room());
        let is_provisional = victims.is_empty()
            && on.reservation.is_none()
            && !is_passed_over
            && fits(&(&on.open_room() + &on.stopping));

        let Moment(waited) = cluster.now() + self.rules.wait_before_kill(cluster, claim.cause);
        let on_grid = waited
            .checked_next_multiple_of(KILL_GRID_MS)
            .filter(|_| !self.sweep.is_in_first_turn());
        // It may need what the victims of earlier plans for this node leave over.
        let earlier = on
            .plans
            .iter()
            .map(|&plan| &cluster.plans[plan])
            .filter(|plan| !plan.victims.is_empty());
        let kill_at =
            earlier.map(|plan| plan.kill_at).fold(Moment(on_grid.unwrap_or(waited)), Ord::max);
        (Plan::new(claim, node, victims, kill_at), is_provisional)
    }

    pub fn note_laid(&mut self, cluster: &Cluster, key: PlanKey, is_provisional: bool) {
        let plan = &cluster.plans[key];
        self.victim_queues.values_mut().for_each(|queues| queues.note_plan_for(plan.request.app));
        self.sweep.provisional.extend(is_provisional.then_some(key));
        if plan.had_victims {
            let search = self.sweep.searches.get_mut(&self.partition).expect("it found the node");
            search.note_room(cluster, plan.node);
        }
    }
}

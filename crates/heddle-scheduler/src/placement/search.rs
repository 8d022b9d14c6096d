//! Finds the next decision in one partition pair, and parks the applications that it passes over.

use std::cmp::Reverse;

use heddle_model::Resources;

use super::admission::{Admission, Outlook, Shortage};
use super::parking::{FewHosts, TooLarge};
use super::{Decision, NoNode, NodeChoice, Promise, parking, promises};
use crate::cluster::Cluster;
use crate::demand::{App, Line, NodeWait, Parking};
use crate::nodes::{Need, NodeIndex, PartitionPair};
use crate::queues::{NoFit, PassedOver, Queue, QueueKey};

/// So few applications are quicker to try than to park.
const SHORT_LINE: usize = 2;

/// Which of the applications that a search passes over it parks.
#[derive(Clone, Copy, PartialEq)]
enum Parks {
    Never,
    /// Only those that wait for certain nodes, so that their leaf can be skipped.
    ForNodes,
    Always,
}

pub(crate) struct Search<'a> {
    cluster: &'a Cluster,
    pair: PartitionPair,
    index: &'a NodeIndex,
    /// For each queue on the current path, by depth: the headroom that the children tried so far block.
    blocked: Vec<Resources>,
    findings: Findings,
}

/// What a search has learnt, whether it made a decision or not.
#[derive(Default)]
pub(crate) struct Findings {
    pub no_fits: Vec<(QueueKey, NoFit)>,
    /// The leaves among those whose failure lasts only as long as a wait for nodes.
    pub node_waits: Vec<(QueueKey, NodeWait)>,
    /// The count of scheduling opportunities at which the first delay of any other leaf ends.
    pub wake_at: Option<u64>,
}

/// A subtree with nothing to serve.
struct Miss {
    no_fit: NoFit,
    /// The depth of the queue whose subtree holds all that this depends on. `None` if it depends
    /// on which nodes have room, or on time.
    depth: Option<usize>,
}

impl Miss {
    fn within(queue: &Queue) -> Miss {
        Miss { no_fit: NoFit::default(), depth: Some(queue.depth) }
    }

    fn depends_on(&mut self, depth: Option<usize>) {
        self.depth = self.depth.min(depth);
    }

    fn pass_over(&mut self, new: &PassedOver) {
        self.no_fit.passed_over.get_or_insert_with(|| Box::new(new.clone())).widen(new);
    }
}

impl<'a> Search<'a> {
    pub fn run(cluster: &'a Cluster, pair: PartitionPair) -> (Option<Decision>, Findings) {
        let (index, minimum) =
            (&cluster.nodes.partition(pair.runs_in).index, &cluster.measure.minimum);
        if !index.may_meet(Need { free: minimum, size: minimum }) {
            return (None, Findings::default());
        }
        let mut search =
            Search { cluster, pair, index, blocked: Vec::new(), findings: Findings::default() };
        let decision = search.move_promise().or_else(|| search.visit(cluster.root()).ok());
        (decision, search.findings)
    }

    /// Plans come first, as each that finds room spares its victims.
    fn move_promise(&mut self) -> Option<Decision> {
        let (cluster, pair, index) = (self.cluster, self.pair, self.index);
        let most = index.most_free_memory();
        let mut serve = |promise| {
            cluster.work.add(1);
            promises::moved(cluster, promise, pair).inspect_err(|&why| self.note_wait(why)).ok()?
        };
        cluster
            .plans
            .find_map(cluster, pair.runs_in, most, |plan| serve(Promise::Plan(plan)))
            .or_else(|| {
                let partition = cluster.nodes.partition(pair.runs_in);
                let least = &partition.smallest_reservation;
                let any_fits = index.may_meet(Need { free: least, size: least });
                let reserved = partition.reserved.range(..=(most, Reverse(0))).rev();
                reserved
                    .take_while(|_| any_fits)
                    .find_map(|(_, &node)| serve(Promise::Reservation(node)))
            })
    }

    fn admission(&self) -> Admission<'a, '_> {
        let outlook = Outlook::Now { blocked: &self.blocked };
        Admission { cluster: self.cluster, pair: self.pair, outlook }
    }

    fn note_wait(&mut self, why: NoNode) {
        if let NoNode::Waiting { opportunities } = why {
            let now = self.cluster.nodes.partition(self.pair.asks()).opportunities;
            self.wake_by(now + opportunities);
        }
    }

    fn wake_by(&mut self, at: u64) {
        self.findings.wake_at = Some(self.findings.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    fn visit(&mut self, queue: &'a Queue) -> Result<Decision, Miss> {
        self.cluster.work.add(1);
        if let Some(no_fit) = self.cluster.order.no_fit(queue.key, self.pair)
            && self.still_holds(queue, no_fit)
        {
            return Err(Miss { no_fit: no_fit.clone(), depth: Some(queue.depth) });
        }
        let found = if queue.is_leaf { self.visit_leaf(queue) } else { self.visit_parent(queue) };
        if let Err(miss) = &found
            && miss.depth == Some(queue.depth)
        {
            self.findings.no_fits.push((queue.key, miss.no_fit.clone()));
        }
        found
    }

    fn still_holds(&self, queue: &Queue, no_fit: &NoFit) -> bool {
        no_fit.passed_over.as_deref().is_none_or(|bounds| {
            self.passes_over(bounds, &no_fit.blocked_headroom, self.cluster.queues.parent(queue))
        })
    }

    /// Whether the requests that were passed over would be again: still admitted from `parent` up,
    /// behind `blocked` headroom, and still too large for every open node.
    fn passes_over(
        &self,
        bounds: &PassedOver,
        blocked: &Resources,
        parent: Option<&Queue>,
    ) -> bool {
        let may_fit = |[free, size]: &[Resources; 2]| self.index.may_meet(Need { free, size });
        let is_short =
            |parent| self.admission().first_shortage(parent, &(&bounds.largest + blocked));
        !bounds.too_large.as_ref().is_some_and(may_fit) && parent.and_then(is_short).is_none()
    }

    fn visit_parent(&mut self, queue: &'a Queue) -> Result<Decision, Miss> {
        let (cluster, pair, mut miss) = (self.cluster, self.pair, Miss::within(queue));
        let passed = cluster.order.passed_children(queue.key, pair);
        passed.inspect(|bounds| miss.pass_over(bounds));
        let must_try = |search: &Self| {
            passed.is_some_and(|all| !search.passes_over(all, &Resources::default(), Some(queue)))
        };
        let (mut last, mut with_passed) = (None, must_try(self));
        while let Some(next @ &(_, child)) =
            cluster.order.next_child(queue.key, pair, last, with_passed)
        {
            last = Some(next);
            let Miss { no_fit, depth } = match self.visit(&cluster.queues[child]) {
                Ok(decision) => return Ok(decision),
                Err(miss) => miss,
            };
            miss.depends_on(depth);
            if let Some(passed_over) = &no_fit.passed_over {
                miss.pass_over(passed_over);
            }
            if no_fit.blocked_headroom.is_zero() {
                continue;
            }
            miss.no_fit.blocked_headroom += &no_fit.blocked_headroom;
            self.blocked.resize(queue.depth + 1, Resources::default());
            self.blocked[queue.depth] = miss.no_fit.blocked_headroom.clone();
            let admission = self.admission();
            if let Some((full, shortage)) =
                admission.first_shortage(queue, &cluster.measure.minimum)
            {
                miss.depends_on(Some(full.depth));
                if full.key == queue.key {
                    miss.no_fit.blocked_headroom = admission.headroom_to_block(queue, &shortage);
                }
                break;
            }
            with_passed = must_try(self);
        }
        self.blocked.truncate(queue.depth);
        Err(miss)
    }

    fn visit_leaf(&mut self, leaf: &'a Queue) -> Result<Decision, Miss> {
        let cluster = self.cluster;
        let (mut miss, mut shortage) = (Miss::within(leaf), Shortage::default());
        let waiting = cluster.apps.waiting(leaf.key, self.pair.asks()).expect("the leaf is listed");
        let mut line = waiting.line(self.pair.runs_in);
        let uses_line = line.as_mut().is_none_or(|line| self.prepare(line, leaf));
        let parks = if !uses_line {
            Parks::Never
        } else if line.is_some() || waiting.wanting.len() > SHORT_LINE {
            Parks::Always
        } else {
            Parks::ForNodes
        };
        let (mut all, mut last) = (waiting.wanting.iter().copied(), None);
        while let Some(member @ (_, app)) = match line.as_ref().filter(|_| uses_line) {
            Some(line) => line.next_after(last),
            None => all.next(),
        } {
            last = Some(member);
            let app = &cluster.apps[app];
            let parking = match self.visit_app(app, parks, &mut miss, &mut shortage) {
                Ok(decision) => return Ok(decision),
                Err(parking) => parking,
            };
            if line.is_none() && parking.is_some() {
                self.prepare(line.insert(Line::new(waiting.wanting.iter().copied()).into()), leaf);
            }
            match (line.as_mut().filter(|_| uses_line), parking) {
                (Some(line), Some(parking)) => line.park(member, parking),
                (Some(line), None) => line.insert(member),
                (None, _) => {}
            }
            if shortage.holds_back(&cluster.measure.minimum) {
                break;
            }
        }
        if let Some((waits, largest)) =
            line.as_ref().filter(|_| uses_line).and_then(|l| l.node_waits())
        {
            if let Some(wait) = (miss.depth == Some(leaf.depth)).then(|| waits.as_one()).flatten() {
                miss.pass_over(&PassedOver { too_large: None, largest: largest.clone() });
                self.findings.node_waits.push((leaf.key, wait));
            } else {
                miss.depends_on(None);
                waits.first_end().inspect(|&until| self.wake_by(until));
            }
        }
        miss.no_fit.blocked_headroom = self.admission().headroom_to_block(leaf, &shortage);
        Err(miss)
    }

    /// Brings a leaf's line up to date. It returns false if a cap might now refuse an application
    /// that waits for nodes. That one would hold back others, so none may be skipped.
    fn prepare(&self, line: &mut Line, leaf: &'a Queue) -> bool {
        parking::wake(line, leaf, self.admission());
        let waits = line.node_waits().filter(|_| self.cluster.policy.caps_block());
        waits.is_none_or(|(_, largest)| self.admission().first_shortage(leaf, largest).is_none())
    }

    /// `shortage` is what the requests ahead in the leaf lack, and grows by what this one's lack.
    /// The error says where the application is to be parked.
    fn visit_app(
        &mut self,
        app: &'a App,
        parks: Parks,
        miss: &mut Miss,
        shortage: &mut Shortage,
    ) -> Result<Decision, Option<Parking>> {
        let (cluster, pair, policy) = (self.cluster, self.pair, self.cluster.policy);
        cluster.work.add(1);
        if pair.borrows && cluster.may_not_borrow(app) {
            return Err(None);
        }
        let mut too_large = TooLarge::new(parks == Parks::Always);
        let mut few_hosts = FewHosts::new(parks != Parks::Never);
        let mut requests = app.unreserved(pair.asks()).enumerate();
        while let Some((place, (at, request))) = requests.next() {
            cluster.work.add(1);
            let nodes = NodeChoice { cluster, app, request, pair };
            too_large.add(&request.size);
            if request.filter.is_none() {
                few_hosts.rule_out();
            }
            if shortage.holds_back(&request.size) {
                few_hosts.rule_out();
                continue;
            }
            // Only an application's most urgent request can park it on a limit or on nodes.
            let parks = if place == 0 { parks } else { Parks::Never };
            if let Err(refused) = self.admission().admit(app, &request.size) {
                miss.depends_on(Some(refused.within.depth));
                few_hosts.rule_out();
                let Some(lacking) = &refused.shortage else {
                    let parker = (parks == Parks::Always).then_some(nodes);
                    return Err(parker.and_then(|nodes| nodes.parking_at_limit(&refused.reason)));
                };
                if policy.caps_block() {
                    shortage.add(lacking);
                }
                continue;
            }
            let may_reserve = policy.may_reserve(cluster, app, request);
            let why = match nodes.choose(may_reserve) {
                Ok(choice) => return Ok(Decision { request: at, choice, keeps: None }),
                Err(why) => why,
            };
            // It stands for others of its size, and for itself later on, who may reserve a node.
            let (mut reserves, mut why_parked) = (may_reserve, Some(why));
            let may_park = too_large.may_park()
                || ((parks != Parks::Never || few_hosts.may_park()) && why != NoNode::TooLarge);
            if may_park && !may_reserve && policy.may_ever_reserve(cluster, app, request) {
                why_parked = nodes.choose(true).err();
                reserves = why_parked == Some(NoNode::TooLarge);
            }
            if why_parked != Some(NoNode::TooLarge) {
                too_large.rule_out();
            }
            let for_nodes = why_parked.filter(|_| parks != Parks::Never);
            if let Some(parking) = for_nodes.and_then(|why| nodes.parking_without_node(why)) {
                return Err(Some(parking));
            }
            if why == NoNode::TooLarge {
                let size = || request.size.clone();
                let least_free = if reserves { cluster.measure.minimum.clone() } else { size() };
                miss.pass_over(&PassedOver {
                    too_large: Some([least_free, size()]),
                    largest: size(),
                });
            } else {
                miss.depends_on(None);
                self.note_wait(why);
            }
            few_hosts.add(&nodes, why_parked);
            if parks == Parks::Always
                && !few_hosts.may_park()
                && let Some(parking) = nodes.parking_behind_constraint(why_parked)
            {
                return Err(Some(parking));
            }
            if policy.goes_first(cluster, request, matches!(why, NoNode::Waiting { .. })) {
                let has_more = requests.next().is_some();
                if has_more && !nodes.is_plain() {
                    too_large.rule_out();
                }
                return Err(too_large.parking(has_more));
            }
        }
        Err(few_hosts.parking().or_else(|| too_large.parking(false)))
    }
}

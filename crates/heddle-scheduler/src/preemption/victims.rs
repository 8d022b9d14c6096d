//! Choosing the containers that must go for one claim on one node.

use std::cmp::Reverse;

use heddle_model::{Moment, Resources};

use super::WhyNotPreempted;
use super::victim_queues::Sources;
use crate::cluster::Cluster;
use crate::constraints::When;
use crate::containers::{Container, ContainerKey};
use crate::demand::App;
use crate::nodes::Node;
use crate::placement::admission::{Admission, Outlook};
use crate::placement::feasibility;
use crate::policy::{Candidate, Claim, ShareSnapshot, Spared};
use crate::queues::Queue;

/// Lower is better: AMs killed, then memory times age, then containers.
pub(super) type Cost = (usize, i128, usize);

/// Lower kinds are taken first: tasks before AMs, and of each those that borrow a partition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    is_master: bool,
    /// Whether it runs in the partition that it asked for.
    pub is_at_home: bool,
}

impl Kind {
    pub const ALL: [Kind; 4] = [
        Kind { is_master: false, is_at_home: false },
        Kind { is_master: false, is_at_home: true },
        Kind { is_master: true, is_at_home: false },
        Kind { is_master: true, is_at_home: true },
    ];

    pub fn of(cluster: &Cluster, container: &Container) -> Kind {
        let is_at_home = container.asked_for == cluster.nodes[container.node].partition;
        Kind { is_master: container.is_master, is_at_home }
    }
}

/// What a claim still lacks when some victims have gone.
#[derive(Clone, Copy)]
enum Need<'a> {
    Nothing,
    /// Room on the node, or under the cap of this queue, or both.
    Room {
        on_node: bool,
        under: Option<&'a Queue>,
    },
    /// No victim can help.
    Hopeless,
}

/// The victims so far, in the order of choosing.
struct Selection<'a> {
    node: &'a Node,
    taken: Vec<ContainerKey>,
    need: Need<'a>,
}

/// What a search costs, and what stood in its way.
#[derive(Clone, Default)]
pub(super) struct Effort {
    /// The nodes and containers looked at, and how many may be in this turn.
    pub work: usize,
    pub allowed: usize,
    pub why_not: Option<WhyNotPreempted>,
    /// Whether a victim was passed over only because too much is marked already.
    pub paced: bool,
}

impl Effort {
    pub fn is_spent(&self) -> bool {
        self.work >= self.allowed
    }

    /// The first reason is the one that is kept.
    pub fn note(&mut self, why: Spared) {
        self.why_not = self.why_not.take().or(why);
    }
}

/// The possible victims of one claim.
#[derive(Clone, Copy)]
pub(crate) struct Victims<'a> {
    pub cluster: &'a Cluster,
    pub shares: &'a dyn ShareSnapshot,
    pub claim: &'a Claim,
}

impl<'a> Victims<'a> {
    /// The application that makes the claim.
    pub fn app(&self) -> &'a App {
        &self.cluster.apps[self.claim.request.app]
    }

    /// Whether the claim may run on a node, beside the containers that other plans are to start.
    pub(super) fn is_feasible(&self, node: &Node) -> bool {
        let request = &self.cluster.apps[self.claim.request];
        feasibility::check_when(self.cluster, self.app(), request, node, When::Planned).is_ok()
    }

    /// Whether the claim's constraint asks to be near containers such as this one.
    fn is_needed(&self, container: &Container) -> bool {
        let Some(constraint) = self.cluster.apps[self.claim.request].constraint() else {
            return false;
        };
        let tags = container.tags();
        constraint
            .cardinalities()
            .any(|wanted| wanted.least > 0 && tags.iter().any(|tag| wanted.counts(tag)))
    }

    /// The room that there will be on a node when `taken` has gone too.
    fn room_on(&self, node: &Node, taken: &[ContainerKey]) -> Resources {
        &node.planned_room() + &self.cluster.containers.sum(taken, |victim| victim.node == node.key)
    }

    fn need(&self, node: &Node, taken: &[ContainerKey]) -> Need<'a> {
        let Victims { cluster, claim, .. } = *self;
        let on_node = !cluster.measure.fits(&claim.size, &self.room_on(node, taken));
        match Admission::new(cluster, claim.partition, Outlook::Planned { taken })
            .admit(self.app(), &claim.size)
        {
            Ok(()) if !on_node => Need::Nothing,
            Err(refused) if refused.is_by_cap() => {
                Need::Room { on_node, under: Some(refused.within) }
            }
            // The share for AMs can depend on what is free, which the node's victims will raise.
            _ if on_node => Need::Room { on_node, under: None },
            _ => Need::Hopeless,
        }
    }

    /// By kind; then the applications that are served last, the least urgent requests, and the
    /// youngest come first.
    pub(super) fn sort(&self, victims: &mut [ContainerKey]) {
        victims.sort_by_cached_key(|&key| {
            let container = &self.cluster.containers[key];
            let rank = self.cluster.apps[container.app].rank();
            (
                Kind::of(self.cluster, container),
                Reverse((rank, container.request.priority, container.number)),
            )
        });
    }

    /// Whether the claim may take a container, after those in `taken`.
    pub fn judge(&self, victim: ContainerKey, taken: &[ContainerKey]) -> Result<(), Spared> {
        let Victims { cluster, shares, claim } = *self;
        let container = &cluster.containers[victim];
        let app = &cluster.apps[container.app];
        let parting = cluster.queues.parting(self.app().leaf, app.leaf);
        if app.key == claim.request.app
            || self.is_needed(container)
            || parting.is_some_and(|(own, _)| !shares.may_grow(cluster, claim, own))
        {
            return Err(None);
        }
        shares.may_take(
            cluster,
            claim,
            &Candidate { app, container, taken, side: parting.map(|(_, side)| side) },
        )
    }

    /// The victims that let the claim run on `node`, if there are any that may be taken.
    pub(super) fn choose(
        &self,
        node: &'a Node,
        sources: &Sources<'_>,
        effort: &mut Effort,
    ) -> Option<Vec<ContainerKey>> {
        let containers = &self.cluster.containers;
        let mut selection = Selection { node, taken: Vec::new(), need: self.need(node, &[]) };
        let is_open = |&key: &ContainerKey| {
            sources.has(containers[key].app) && containers[key].marked_by.is_none()
        };
        if let Need::Room { on_node: true, .. } = selection.need {
            let mut local = Vec::from_iter(containers.on_node(node.key).filter(is_open));
            effort.work += local.len();
            self.sort(&mut local);
            local.into_iter().for_each(|victim| self.consider(victim, &mut selection, effort));
        }
        // Each pass lifts the nearest cap that binds, with containers on any node.
        while let Need::Room { on_node: false, under: Some(queue) } = selection.need {
            let (before, mut list) =
                (selection.taken.len(), sources.under_cap(self.cluster, queue));
            for victim in (0..).map_while(|place| list.get(*self, place)) {
                if !matches!(selection.need, Need::Room { .. }) || sources.are_used_up(effort) {
                    break;
                }
                effort.work += 1;
                if is_open(&victim) && !selection.taken.contains(&victim) {
                    self.consider(victim, &mut selection, effort);
                }
            }
            if selection.taken.len() == before {
                return None;
            }
        }
        // The last was taken because the others did not do.
        let doubtful = selection.taken.len().saturating_sub(1);
        matches!(selection.need, Need::Nothing)
            .then(|| self.drop_needless(node, selection.taken, doubtful))
    }

    /// Takes a container if something is lacking, and it helps and may be taken.
    fn consider(&self, victim: ContainerKey, selection: &mut Selection<'a>, effort: &mut Effort) {
        let Victims { cluster, shares, claim } = *self;
        let Need::Room { on_node, under } = selection.need else { return };
        let container = &cluster.containers[victim];
        let leaf = cluster.leaf(&cluster.apps[container.app]);
        let short = &claim.size - &self.room_on(selection.node, &selection.taken);
        let frees_node = on_node
            && container.node == selection.node.key
            && (0..cluster.measure.width()).any(|i| short.get(i) > 0 && container.size.get(i) > 0);
        if !frees_node && !under.is_some_and(|queue| cluster.queues.is_under(leaf.key, queue)) {
            return;
        }
        match self.judge(victim, &selection.taken) {
            Err(why) => effort.note(why),
            Ok(()) if shares.is_paced(cluster, claim.cause, leaf) => effort.paced = true,
            Ok(()) => {
                selection.taken.push(victim);
                selection.need = self.need(selection.node, &selection.taken);
            }
        }
    }

    /// Spares each of the first `doubtful` without whom the rest would do, the most valued first.
    fn drop_needless(
        &self,
        node: &Node,
        mut taken: Vec<ContainerKey>,
        doubtful: usize,
    ) -> Vec<ContainerKey> {
        for place in (0..doubtful).rev() {
            let spared = taken.remove(place);
            if !matches!(self.need(node, &taken), Need::Nothing) {
                taken.insert(place, spared);
            }
        }
        taken
    }

    /// Those of a plan's `victims` that it still needs, if it still works and may still take them.
    pub fn still_needed(&self, node: &Node, victims: &[ContainerKey]) -> Option<Vec<ContainerKey>> {
        let mut taken = Vec::new();
        for &victim in victims {
            taken.extend(self.judge(victim, &taken).is_ok().then_some(victim));
        }
        let all = taken.len();
        (self.is_feasible(node) && matches!(self.need(node, &taken), Need::Nothing))
            .then(|| self.drop_needless(node, taken, all))
    }

    /// What killing `victims` would have cost at the time `at`.
    pub(super) fn cost(&self, victims: &[ContainerKey], at: Moment) -> Cost {
        let containers = victims.iter().map(|&key| &self.cluster.containers[key]);
        let lost = |c: &Container| {
            i128::from(c.size.memory) * i128::from(at.0.saturating_sub(c.created.0))
        };
        (
            containers.clone().filter(|c| c.is_master).count(),
            containers.map(lost).sum(),
            victims.len(),
        )
    }
}

//! The search for one claim's node, which can be broken off and taken up again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use heddle_model::{Moment, RequestKey, Resources};
use slotmap::SecondaryMap;

use super::Hindrance;
use super::givers::Sources;
use super::rules::{Claim, Survey};
use super::victims::{Cost, Effort};
use crate::Scheduler;
use crate::state::{AppKey, Ground, Node, NodeKey, PartitionId, Request, Victim};

/// The best of this many nodes that would do is good enough.
const CHOICES: usize = 64;
/// So many entries of a dense list cost as much as one node or container that is looked at.
const ENTRIES_PER_WORK: usize = 64;

/// One partition's nodes, and how far each claim has come through them in this sweep. Between
/// turns, any of them may go.
#[derive(Clone)]
pub(super) struct Search {
    lists: Lists,
    /// Ages count up to this time, or each turn would have to work out every cost again.
    began: Moment,
    choices: BTreeMap<(AppKey, RequestKey, Ground), Choices>,
}

#[derive(Clone)]
struct Lists {
    /// Those that there were when the search began.
    nodes: Vec<NodeKey>,
    /// Those that may have room once the plans are carried out, with at most so much memory. It
    /// only grows, so that places in it stay valid.
    roomy: Vec<(i64, NodeKey)>,
}

/// The cheapest is the greatest, and of those the one that was looked at first.
type Entry = Reverse<(Cost, u64, NodeKey)>;

/// Nodes that would do for a claim, at the cost that each had when it was last looked at.
#[derive(Clone, Default)]
struct Choices {
    heap: BinaryHeap<Entry>,
    /// In place of the partition's, for a request that takes only the hosts that it names.
    named: Option<Lists>,
    start: usize,
    /// How many of the roomy nodes, and of all nodes, have been looked at.
    tried: [usize; 2],
}

/// The turn's work is used up.
pub(super) struct Spent;

/// Looks at nodes for one claim, while nothing changes.
struct Viewer<'a> {
    scheduler: &'a Scheduler,
    survey: &'a Survey,
    sources: &'a Sources<'a>,
    claim: &'a Claim,
    /// Where the node has the room, only a cap can need victims. They are the same for all such.
    given_room: Option<Option<Vec<Victim>>>,
    turn: u64,
    began: Moment,
}

fn is_usable_in(node: &Node, partition: PartitionId) -> bool {
    node.partition == partition && node.is_usable()
}

/// The memory of its planned room, if the smallest container fits in that.
fn spare_memory(scheduler: &Scheduler, node: &Node) -> Option<i64> {
    let room = node.planned_room();
    scheduler.measure.fits(&scheduler.measure.step, &room).then_some(room.memory)
}

impl Lists {
    fn named_by(scheduler: &Scheduler, request: &Request) -> Option<Lists> {
        let is_strict = !request.relax && request.racks.values().all(|rack| !rack.relax);
        is_strict.then(|| {
            let nodes: Vec<NodeKey> = scheduler.named_nodes(request).collect();
            Lists { roomy: nodes.iter().map(|&node| (i64::MAX, node)).collect(), nodes }
        })
    }
}

impl Viewer<'_> {
    fn has_room(&self, node: &Node) -> bool {
        self.scheduler.measure.fits(&self.claim.size, &node.planned_room())
    }

    /// The node's entry among the choices, and its victims, if it would do.
    fn look_at(&mut self, node: NodeKey, effort: &mut Effort) -> Option<(Entry, Vec<Victim>)> {
        let Viewer { scheduler, survey, sources, claim, .. } = *self;
        let app = &scheduler.apps[claim.app];
        effort.work += 1;
        let on = scheduler.nodes.get(node).filter(|on| {
            is_usable_in(on, survey.partition)
                && (self.has_room(on) || scheduler.containers_at(node).any(|c| sources.has(c.app)))
                && scheduler.measure.fits(&claim.size, &on.size)
                && !app.bans(on)
                && app.requests[&claim.request].level_of(on).is_some()
        })?;
        let victims = if self.has_room(on) {
            let victims = self.given_room.get_or_insert_with(|| {
                // Every turn may have to work this out again, and must still get through the nodes.
                let before = effort.work;
                let victims = scheduler.choose_victims(survey, claim, node, sources, effort);
                effort.allowed = effort.allowed.saturating_add(effort.work - before);
                victims
            });
            victims.clone()?
        } else {
            scheduler.choose_victims(survey, claim, node, sources, effort)?
        };
        let marks: Resources =
            victims.iter().map(|(app, n)| &scheduler.victim((*app, *n)).size).sum();
        let affordable = victims.is_empty() || scheduler.is_within_budget(&marks);
        effort.paced |= !affordable;
        self.turn += 1;
        affordable
            .then(|| (Reverse((scheduler.cost(&victims, self.began), self.turn, node)), victims))
    }
}

impl Search {
    pub fn new(scheduler: &Scheduler, partition: PartitionId) -> Search {
        let nodes = scheduler.nodes.iter().filter(|(_, node)| is_usable_in(node, partition));
        let lists = Lists { nodes: nodes.map(|(key, _)| key).collect(), roomy: Vec::new() };
        Search { lists, began: scheduler.now, choices: BTreeMap::new() }
    }

    /// For the start of each turn.
    pub fn measure_room(&mut self, scheduler: &Scheduler, partition: PartitionId) {
        let nodes = scheduler.nodes.iter().filter(|(_, node)| is_usable_in(node, partition));
        let mut rooms: SecondaryMap<NodeKey, i64> =
            nodes.filter_map(|(key, node)| Some((key, spare_memory(scheduler, node)?))).collect();
        let roomy = &mut self.lists.roomy;
        for (memory, node) in roomy.iter_mut() {
            *memory = rooms.get(*node).copied().unwrap_or(i64::MIN);
        }
        for &(_, node) in roomy.iter() {
            rooms.remove(node);
        }
        roomy.extend(rooms.into_iter().map(|(node, memory)| (memory, node)));
    }

    /// A plan's victims may leave more than it takes.
    pub fn note_room(&mut self, scheduler: &Scheduler, node: NodeKey) {
        let spare = spare_memory(scheduler, &scheduler.nodes[node]);
        self.lists.roomy.extend(spare.map(|memory| (memory, node)));
    }

    /// When its work is used up, it settles for a node that would do. Without one it breaks off,
    /// but only after it has come a node further, so a sweep ends however little a turn may do.
    pub fn best_node(
        &mut self,
        scheduler: &mut Scheduler,
        survey: &Survey,
        sources: &Sources<'_>,
        claim: &Claim,
        effort: &mut Effort,
    ) -> Result<Option<(NodeKey, Vec<Victim>)>, Spent> {
        effort.work += sources.leaf_count() / ENTRIES_PER_WORK;
        let choices = self.choices.entry((claim.app, claim.request, claim.ground));
        let Choices { heap, named, start, tried } = choices.or_insert_with(|| {
            scheduler.preemption.cursor += CHOICES;
            let request = &scheduler.apps[claim.app].requests[&claim.request];
            let named = Lists::named_by(scheduler, request);
            Choices { named, start: scheduler.preemption.cursor, ..Choices::default() }
        });
        let Lists { nodes, roomy } = named.as_ref().unwrap_or(&self.lists);
        let (scheduler, turn) = (&*scheduler, scheduler.sequence << 20);
        let mut viewer =
            Viewer { scheduler, survey, sources, claim, given_room: None, turn, began: self.began };
        loop {
            // Room that needs no victim is never overlooked, so this is not broken off.
            let mut found = 0;
            while let Some(&(memory, node)) = roomy.get(tried[0]).filter(|_| found < CHOICES) {
                tried[0] += 1;
                effort.work += usize::from(tried[0].is_multiple_of(ENTRIES_PER_WORK));
                if memory >= claim.size.memory
                    && scheduler.nodes.get(node).is_some_and(|on| viewer.has_room(on))
                {
                    let entry = viewer.look_at(node, effort).map(|(entry, _)| entry);
                    found += usize::from(entry.is_some());
                    heap.extend(entry);
                }
            }
            let (needs_more, mut found) = (heap.is_empty() || tried[1] == 0, 0);
            while sources.may_mark && needs_more && found < CHOICES && tried[1] < nodes.len() {
                if heap.is_empty() && sources.are_used_up(effort) {
                    break;
                }
                let node = nodes[(*start + tried[1]) % nodes.len()];
                tried[1] += 1;
                let entry = viewer.look_at(node, effort).map(|(entry, _)| entry);
                found += usize::from(entry.is_some());
                heap.extend(entry);
                match (effort.is_spent(), heap.is_empty()) {
                    (true, true) => return Err(Spent),
                    (true, false) => break,
                    (false, _) => {}
                }
            }
            let Some(Reverse((_, _, node))) = heap.pop() else {
                let hindrance = if effort.paced { Hindrance::Pace } else { Hindrance::NoNode };
                effort.hindrance.get_or_insert(hindrance);
                return Ok(None);
            };
            match viewer.look_at(node, effort) {
                Some((entry, victims)) => {
                    let is_best = heap.peek().is_none_or(|Reverse((next, ..))| entry.0.0 <= *next);
                    heap.push(entry);
                    if is_best || effort.is_spent() {
                        return Ok(Some((node, victims)));
                    }
                }
                None if effort.is_spent() => return Err(Spent),
                None => {}
            }
        }
    }
}

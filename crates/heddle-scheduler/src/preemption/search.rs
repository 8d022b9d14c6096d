//! The search for one claim's node, which can be broken off and taken up again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use heddle_model::{RequestKey, Resources};
use slotmap::SecondaryMap;

use super::Hindrance;
use super::givers::Sources;
use super::rules::{Claim, Survey};
use super::victims::{Cost, Effort};
use crate::Scheduler;
use crate::state::{AppKey, Ground, Node, NodeKey, PartitionId, Victim};

/// The best of this many nodes that would do is good enough.
const CHOICES: usize = 64;
/// So many entries of a dense list cost as much as one node or container that is looked at.
const ENTRIES_PER_WORK: usize = 64;

/// One partition's nodes, and how far each claim has come through them in this sweep. Between
/// turns, any of them may go.
pub(super) struct Search {
    /// Those that were usable when the sweep began.
    nodes: Vec<NodeKey>,
    /// Those that have room, or will when the plans are carried out, with at most so much memory.
    /// It only grows, so that places in it stay valid.
    roomy: Vec<(i64, NodeKey)>,
    choices: BTreeMap<(AppKey, RequestKey, Ground), Choices>,
}

/// Nodes that would do for a claim, at the cost that each had when it was last looked at.
#[derive(Default)]
struct Choices {
    heap: BinaryHeap<Reverse<(Cost, u64, NodeKey)>>,
    start: usize,
    /// How many of the roomy nodes, and of all nodes, have been looked at.
    tried: [usize; 2],
    /// How many more of each that would do are wanted before one is chosen.
    wanted: [usize; 2],
}

/// The turn's work is used up.
pub(super) struct Spent;

fn is_usable_in(node: &Node, partition: PartitionId) -> bool {
    node.partition == partition && node.is_usable()
}

/// The memory of its planned room, if the smallest container fits in that.
fn spare_memory(scheduler: &Scheduler, node: &Node) -> Option<i64> {
    let room = node.planned_room();
    scheduler.measure.fits(&scheduler.measure.step, &room).then_some(room.memory)
}

impl Search {
    pub fn new(scheduler: &Scheduler, partition: PartitionId) -> Search {
        let nodes = scheduler.nodes.iter().filter(|(_, node)| is_usable_in(node, partition));
        let nodes = nodes.map(|(key, _)| key).collect();
        Search { nodes, roomy: Vec::new(), choices: BTreeMap::new() }
    }

    /// For the start of each turn.
    pub fn measure_room(&mut self, scheduler: &Scheduler, partition: PartitionId) {
        let nodes = scheduler.nodes.iter().filter(|(_, node)| is_usable_in(node, partition));
        let mut rooms: SecondaryMap<NodeKey, i64> =
            nodes.filter_map(|(key, node)| Some((key, spare_memory(scheduler, node)?))).collect();
        for (memory, node) in &mut self.roomy {
            *memory = rooms.get(*node).copied().unwrap_or(i64::MIN);
        }
        for &(_, node) in &self.roomy {
            rooms.remove(node);
        }
        self.roomy.extend(rooms.into_iter().map(|(node, memory)| (memory, node)));
    }

    /// A plan's victims may leave more than it takes.
    pub fn note_room(&mut self, scheduler: &Scheduler, node: NodeKey) {
        let spare = spare_memory(scheduler, &scheduler.nodes[node]);
        self.roomy.extend(spare.map(|memory| (memory, node)));
    }

    /// Each call looks at one more node at least, so a sweep ends however little a turn may do.
    pub fn best_node(
        &mut self,
        scheduler: &mut Scheduler,
        survey: &Survey,
        sources: &Sources<'_>,
        claim: &Claim,
        effort: &mut Effort,
    ) -> Result<Option<(NodeKey, Vec<Victim>)>, Spent> {
        effort.work += sources.leaf_count() / ENTRIES_PER_WORK;
        let choices =
            self.choices.entry((claim.app, claim.request, claim.ground)).or_insert_with(|| {
                scheduler.preemption.cursor += CHOICES;
                let start = scheduler.preemption.cursor;
                Choices { start, wanted: [CHOICES; 2], ..Choices::default() }
            });
        let (scheduler, mut turn) = (&*scheduler, scheduler.sequence << 20);
        let app = &scheduler.apps[claim.app];
        let request = &app.requests[&claim.request];
        let has_room = |on: &Node| scheduler.measure.fits(&claim.size, &on.planned_room());
        let mut look_at = |node: NodeKey, effort: &mut Effort| {
            effort.work += 1;
            let on = scheduler.nodes.get(node).filter(|on| {
                is_usable_in(on, survey.partition)
                    && (has_room(on) || on.containers.iter().any(|&(app, _)| sources.has(app)))
                    && !app.bans(on)
                    && request.level_of(on).is_some()
            })?;
            let victims = (scheduler.measure.fits(&claim.size, &on.size))
                .then(|| scheduler.choose_victims(survey, claim, node, sources, effort))??;
            let marks: Resources =
                victims.iter().map(|(app, n)| &scheduler.apps[*app].containers[n].size).sum();
            let affordable = victims.is_empty() || scheduler.is_within_budget(&marks);
            effort.paced |= !affordable;
            turn += 1;
            affordable.then(|| (Reverse((scheduler.cost(&victims), turn, node)), victims))
        };
        loop {
            // Room that needs no victim is never overlooked: it comes first, and costs nothing.
            while let Some(&(memory, node)) =
                self.roomy.get(choices.tried[0]).filter(|_| choices.wanted[0] > 0)
            {
                choices.tried[0] += 1;
                effort.work += usize::from(choices.tried[0].is_multiple_of(ENTRIES_PER_WORK));
                if memory >= claim.size.memory && scheduler.nodes.get(node).is_some_and(has_room) {
                    let entry = look_at(node, effort).map(|(entry, _)| entry);
                    choices.wanted[0] -= usize::from(entry.is_some());
                    choices.heap.extend(entry);
                    effort.go_on()?;
                }
            }
            if choices.heap.is_empty() {
                choices.wanted[1] = CHOICES;
            }
            while sources.may_mark && choices.wanted[1] > 0 && choices.tried[1] < self.nodes.len() {
                let node = self.nodes[(choices.start + choices.tried[1]) % self.nodes.len()];
                choices.tried[1] += 1;
                let entry = look_at(node, effort).map(|(entry, _)| entry);
                choices.wanted[1] -= usize::from(entry.is_some());
                choices.heap.extend(entry);
                effort.go_on()?;
            }
            choices.wanted[0] = CHOICES;
            let Some(Reverse((_, _, node))) = choices.heap.pop() else {
                let hindrance = if effort.paced { Hindrance::Pace } else { Hindrance::NoNode };
                effort.hindrance.get_or_insert(hindrance);
                return Ok(None);
            };
            let Some((entry, victims)) = look_at(node, effort) else {
                effort.go_on()?;
                continue;
            };
            let is_best =
                choices.heap.peek().is_none_or(|Reverse((next, _, _))| entry.0.0 <= *next);
            choices.heap.push(entry);
            if is_best {
                return Ok(Some((node, victims)));
            }
        }
    }
}

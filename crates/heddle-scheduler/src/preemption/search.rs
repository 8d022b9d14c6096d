//! The search for one claim's node, which can be broken off and taken up again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use heddle_model::Moment;
use slotmap::SecondaryMap;

use super::victim_queues::Sources;
use super::victims::{Cost, Effort, Victims};
use super::{PreemptionCause, Spent, WhyNotPreempted};
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::demand::{Request, RequestRef};
use crate::nodes::{Node, NodeKey, PartitionId};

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
    /// How many nodes have been found to do, which orders those of equal cost.
    finds: u64,
    choices: BTreeMap<(RequestRef, PreemptionCause), Choices>,
}

#[derive(Clone)]
struct Lists {
    /// The nodes that there were when the search began.
    nodes: Vec<NodeKey>,
    /// The nodes that may have room once the plans are carried out, with at most so much memory. It
    /// only grows, so that places in it stay valid.
    roomy: Vec<(i64, NodeKey)>,
}

/// The cheapest is the greatest, and of those the one that was looked at first.
type Entry = Reverse<(Cost, u64, NodeKey)>;

/// The nodes that would do for a claim, at the cost that each had when it was last looked at.
#[derive(Clone, Default)]
struct Choices {
    heap: BinaryHeap<Entry>,
    /// These replace the partition's lists for a request that takes only the hosts that it names.
    named: Option<Lists>,
    start: usize,
    roomy_tried: usize,
    nodes_tried: usize,
}

/// Looks at nodes for one claim, while nothing changes.
struct Viewer<'a> {
    victims: Victims<'a>,
    sources: &'a Sources<'a>,
    /// Where the node has the room, only a cap can need victims. They are the same for all such.
    given_room: Option<Option<Vec<ContainerKey>>>,
    finds: &'a mut u64,
    began: Moment,
}

fn usable_in(cluster: &Cluster, partition: PartitionId) -> impl Iterator<Item = &Node> {
    cluster.nodes.healthy_in(partition).filter(|node| node.live)
}

/// The memory of a node's planned room, if the smallest container fits in that.
fn spare_memory(cluster: &Cluster, node: &Node) -> Option<i64> {
    Some(node.planned_room())
        .filter(|room| cluster.measure.fits_smallest(room))
        .map(|room| room.memory)
}

impl Lists {
    fn named_by(cluster: &Cluster, request: &Request) -> Option<Lists> {
        (!request.relax && request.relaxed_racks().next().is_none()).then(|| {
            let named = request.hosts.keys().flat_map(|host| cluster.nodes.on_host(host));
            let nodes = Vec::from_iter(named.map(|node| node.key));
            Lists { roomy: nodes.iter().map(|&node| (i64::MAX, node)).collect(), nodes }
        })
    }
}

impl Viewer<'_> {
    fn has_room(&self, node: &Node) -> bool {
        self.victims.cluster.measure.fits(&self.victims.claim.size, &node.planned_room())
    }

    /// The node's entry among the choices, and its victims, if it would do.
    fn look_at(&mut self, key: NodeKey, effort: &mut Effort) -> Option<(Entry, Vec<ContainerKey>)> {
        let (all @ Victims { cluster, shares, claim }, sources) = (self.victims, self.sources);
        effort.work += 1;
        let node = cluster.nodes.get(key).filter(|node| {
            node.partition == claim.partition
                && node.is_usable()
                && (self.has_room(node) || cluster.containers_on(key).any(|c| sources.has(c.app)))
                && cluster.measure.fits(&claim.size, &node.size)
                && all.is_feasible(node)
        })?;
        let victims = if self.has_room(node) {
            let victims = self.given_room.get_or_insert_with(|| {
                // Every turn may have to work this out again, and must still get through the nodes.
                let before = effort.work;
                let victims = all.choose(node, sources, effort);
                effort.allowed = effort.allowed.saturating_add(effort.work - before);
                victims
            });
            victims.clone()?
        } else {
            all.choose(node, sources, effort)?
        };
        if !victims.is_empty()
            && !shares.is_within_budget(cluster, &cluster.containers.sum(&victims, |_| true))
        {
            effort.paced = true;
            return None;
        }
        *self.finds += 1;
        Some((Reverse((all.cost(&victims, self.began), *self.finds, key)), victims))
    }
}

impl Search {
    pub fn new(cluster: &Cluster, partition: PartitionId) -> Search {
        let nodes = usable_in(cluster, partition).map(|node| node.key).collect();
        let lists = Lists { nodes, roomy: Vec::new() };
        Search { lists, began: cluster.now(), finds: 0, choices: BTreeMap::new() }
    }

    /// For the start of each turn.
    pub fn measure_room(&mut self, cluster: &Cluster, partition: PartitionId) {
        let spare = |node: &Node| Some((node.key, spare_memory(cluster, node)?));
        let mut rooms = SecondaryMap::<NodeKey, i64>::from_iter(
            usable_in(cluster, partition).filter_map(spare),
        );
        let roomy = &mut self.lists.roomy;
        for (memory, node) in roomy.iter_mut() {
            *memory = rooms.get(*node).copied().unwrap_or(i64::MIN);
        }
        roomy.iter().for_each(|&(_, node)| _ = rooms.remove(node));
        roomy.extend(rooms.into_iter().map(|(node, memory)| (memory, node)));
    }

    /// A plan's victims may leave more than it takes.
    pub fn note_room(&mut self, cluster: &Cluster, node: NodeKey) {
        self.lists
            .roomy
            .extend(spare_memory(cluster, &cluster.nodes[node]).map(|memory| (memory, node)));
    }

    /// When its work is used up, it settles for a node that would do. Without one it breaks off,
    /// but only after it has come a node further, so a sweep ends however little a turn may do.
    pub fn best_node(
        &mut self,
        victims: Victims<'_>,
        sources: &Sources<'_>,
        cursor: &mut usize,
        effort: &mut Effort,
    ) -> Result<Option<(NodeKey, Vec<ContainerKey>)>, Spent> {
        let Victims { cluster, claim, .. } = victims;
        effort.work += sources.leaf_count() / ENTRIES_PER_WORK;
        let choices = self.choices.entry((claim.request, claim.cause)).or_insert_with(|| {
            *cursor += CHOICES;
            let named = Lists::named_by(cluster, &cluster.apps[claim.request]);
            Choices { named, start: *cursor, ..Choices::default() }
        });
        let Choices { heap, named, start, roomy_tried, nodes_tried } = choices;
        let Lists { nodes, roomy } = named.as_ref().unwrap_or(&self.lists);
        let mut viewer = Viewer {
            victims,
            sources,
            given_room: None,
            finds: &mut self.finds,
            began: self.began,
        };
        loop {
            // Room that needs no victim is never overlooked, so this is not broken off.
            let enough = heap.len() + CHOICES;
            while let Some(&(memory, node)) =
                roomy.get(*roomy_tried).filter(|_| heap.len() < enough)
            {
                *roomy_tried += 1;
                effort.work += usize::from(roomy_tried.is_multiple_of(ENTRIES_PER_WORK));
                if memory >= claim.size.memory
                    && cluster.nodes.get(node).is_some_and(|on| viewer.has_room(on))
                {
                    heap.extend(viewer.look_at(node, effort).map(|(entry, _)| entry));
                }
            }
            let (needs_more, enough) = (heap.is_empty() || *nodes_tried == 0, heap.len() + CHOICES);
            while sources.may_mark
                && needs_more
                && heap.len() < enough
                && *nodes_tried < nodes.len()
            {
                if heap.is_empty() && sources.are_used_up(effort) {
                    break;
                }
                let node = nodes[(*start + *nodes_tried) % nodes.len()];
                *nodes_tried += 1;
                heap.extend(viewer.look_at(node, effort).map(|(entry, _)| entry));
                if effort.is_spent() {
                    if heap.is_empty() {
                        return Err(Spent);
                    }
                    break;
                }
            }
            let Some(Reverse((_, _, node))) = heap.pop() else {
                effort.note(Some(if effort.paced {
                    WhyNotPreempted::Pace
                } else {
                    WhyNotPreempted::NoNode
                }));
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

//! The plans that have been laid, and are waiting to be filled or withdrawn.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Index;

use heddle_model::{Moment, Resources};
use slotmap::SlotMap;

use crate::cluster::Cluster;
use crate::containers::{Container, ContainerKey, Containers};
use crate::demand::{AppKey, RequestRef, SizeKey, WaitLists};
use crate::nodes::{NodeKey, PartitionId};
use crate::policy::Claim;
use crate::queues::{Queue, QueueKey};

slotmap::new_key_type! {
    pub(crate) struct PlanKey;
}

/// What entitles a request to others' containers. Only the policy knows what its number means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PreemptionCause(pub usize);

/// One pending container, the node that it will run on, and the containers that go for it. From the
/// moment of marking, its size is charged to its application and promised on its node.
#[derive(Clone)]
pub(crate) struct Plan {
    pub request: RequestRef,
    pub node: NodeKey,
    pub partition: PartitionId,
    pub size: Resources,
    pub cause: PreemptionCause,
    /// Those of its victims that are still alive.
    pub victims: Vec<ContainerKey>,
    /// False if it lives on free room, or on what other plans' victims leave over.
    pub had_victims: bool,
    pub kill_at: Moment,
    /// Whether its wait has run out and its victims were named for killing.
    has_killed: bool,
    sequence: u64,
}

impl Plan {
    pub fn new(claim: Claim, node: NodeKey, victims: Vec<ContainerKey>, kill_at: Moment) -> Plan {
        let Claim { request, partition, size, cause } = claim;
        let (had_victims, has_killed, sequence) = (!victims.is_empty(), false, 0);
        Plan {
            request,
            node,
            partition,
            size,
            cause,
            victims,
            had_victims,
            kill_at,
            has_killed,
            sequence,
        }
    }

    pub fn claim(&self) -> Claim {
        let Plan { request, partition, cause, .. } = *self;
        Claim { request, partition, size: self.size.clone(), cause }
    }

    /// The part of its node's present room that it relies on, which its victims will not free.
    pub fn relies_on(&self, containers: &Containers) -> Resources {
        (&self.size - &containers.sum(&self.victims, |victim| victim.node == self.node))
            .at_least_zero()
    }

    /// Each queue on its path, with the sum of its victims there.
    fn victims_by_queue<'a>(
        &'a self,
        cluster: &'a Cluster,
    ) -> impl Iterator<Item = (&'a Queue, Resources)> {
        cluster.queues.upward(cluster.apps[self.request.app].leaf).map(|queue| {
            let is_inside =
                |victim: &Container| cluster.queues.is_under(cluster.apps[victim.app].leaf, queue);
            (queue, cluster.containers.sum(&self.victims, is_inside))
        })
    }

    /// Whether its container may start now as far as caps go: beside all that still runs, and
    /// without the room that other plans' victims are to free.
    pub fn may_start_under_caps(&self, cluster: &Cluster) -> bool {
        self.victims_by_queue(cluster).all(|(queue, spared)| {
            let tally = cluster.tally(queue, self.partition);
            let fits = |amount: Resources| {
                cluster.measure.fits(&amount, cluster.cap(queue, self.partition))
            };
            fits(&tally.allocated() + &self.size)
                && (spared.is_zero() || fits(&tally.planned() + &spared))
        })
    }

    /// All of a plan that [`Plan::may_start_under_caps`] reads.
    fn likeness(&self, cluster: &Cluster) -> Likeness {
        let victims = self.victims_by_queue(cluster).map(|(_, victims)| SizeKey::of(&victims));
        (
            self.partition,
            cluster.apps[self.request.app].leaf,
            SizeKey::of(&self.size),
            victims.collect(),
        )
    }
}

type Likeness = (PartitionId, QueueKey, SizeKey, Vec<SizeKey>);

/// The largest plan of a partition comes first, and then the newest, as the oldest is nearest to its room.
type Place = (PartitionId, Reverse<i64>, Reverse<u64>, PlanKey);

#[derive(Clone, Default)]
pub(crate) struct Plans {
    plans: SlotMap<PlanKey, Plan>,
    /// The plans that may move to free room. Searches park one that a cap refuses behind its like.
    line: RefCell<WaitLists<Likeness, Place>>,
    /// The marked containers, by application and number.
    marked: BTreeMap<(AppKey, u64), ContainerKey>,
    /// How many have ever been laid.
    laid: u64,
    vain: u64,
}

impl Plans {
    pub fn is_empty(&self) -> bool {
        self.plans.is_empty()
    }

    pub fn get(&self, key: PlanKey) -> Option<&Plan> {
        self.plans.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Plan> + Clone {
        self.plans.values()
    }

    pub fn laid(&self) -> u64 {
        self.laid
    }

    /// How many plans have killed and then lost their request or their node.
    pub fn vain(&self) -> u64 {
        self.vain
    }

    /// Those that were laid after the first `laid`, oldest first.
    pub fn laid_after(&self, laid: u64) -> Vec<PlanKey> {
        let mut keys = Vec::from_iter(self.plans.keys().filter(|&key| self[key].sequence > laid));
        keys.sort_by_key(|&key| self[key].sequence);
        keys
    }

    fn place(&self, key: PlanKey) -> Place {
        let Plan { partition, ref size, sequence, .. } = self[key];
        (partition, Reverse(size.memory), Reverse(sequence), key)
    }

    /// Offers `serve` a partition's plans for at most `memory` that may take free room on any node.
    pub fn find_map<T>(
        &self,
        cluster: &Cluster,
        id: PartitionId,
        memory: i64,
        mut serve: impl FnMut(PlanKey) -> Option<T>,
    ) -> Option<T> {
        let mut line = self.line.borrow_mut();
        let mut last = (id, Reverse(memory), Reverse(u64::MAX), PlanKey::default());
        loop {
            last = line.next_after(Some(last)).filter(|&(partition, ..)| partition == id)?;
            cluster.work.add(1);
            let (key, plan) = (last.3, &self[last.3]);
            if plan.had_victims && plan.victims.is_empty() {
                // Moving it now would make its victims' loss a vain one.
                line.remove(last);
            } else if !plan.may_start_under_caps(cluster) {
                line.put(last, Some(plan.likeness(cluster)));
            } else {
                line.put(last, None);
                if let Some(found) = serve(key) {
                    return Some(found);
                }
            }
        }
    }

    /// An application's marked containers, in the order of their numbers.
    pub fn marked_of(&self, app: AppKey) -> impl Iterator<Item = ContainerKey> {
        self.marked.range((app, 0)..=(app, u64::MAX)).map(|(_, &key)| key)
    }

    pub fn insert(&mut self, plan: Plan) -> PlanKey {
        self.laid += 1;
        let key = self.plans.insert(Plan { sequence: self.laid, ..plan });
        self.unpark(key);
        key
    }

    /// For an application that has moved, which changes the queues that plans and victims are in.
    pub fn unpark_all(&mut self) {
        Vec::from_iter(self.plans.keys()).into_iter().for_each(|key| self.unpark(key));
    }

    fn unpark(&mut self, key: PlanKey) {
        self.line.borrow_mut().put(self.place(key), None);
    }

    pub fn remove(&mut self, key: PlanKey) {
        self.line.borrow_mut().remove(self.place(key));
        self.plans.remove(key);
    }

    /// Notes that a plan is about to end without its container.
    pub fn note_withdrawal(&mut self, key: PlanKey) {
        self.vain += u64::from(self[key].has_killed);
    }

    pub fn set_victims(&mut self, key: PlanKey, victims: Vec<ContainerKey>) {
        if self.plans[key].victims != victims {
            self.plans[key].victims = victims;
            self.unpark(key);
        }
    }

    pub fn strike_victim(&mut self, key: PlanKey, victim: ContainerKey) {
        self.plans[key].victims.retain(|&other| other != victim);
        self.unpark(key);
    }

    pub fn set_marked(&mut self, key: ContainerKey, container: &Container) {
        match container.marked_by {
            Some(_) => self.marked.insert((container.app, container.number), key),
            None => self.marked.remove(&(container.app, container.number)),
        };
    }

    /// The victims whose wait is over, those of the oldest plan first.
    pub fn take_due_victims(&mut self, now: Moment) -> Vec<ContainerKey> {
        let mut due = Vec::from_iter(self.plans.values_mut().filter(|plan| plan.kill_at <= now));
        due.iter_mut().for_each(|plan| plan.has_killed |= !plan.victims.is_empty());
        due.sort_by_key(|plan| plan.sequence);
        due.iter().flat_map(|plan| &plan.victims).copied().collect()
    }
}

impl Index<PlanKey> for Plans {
    type Output = Plan;

    fn index(&self, key: PlanKey) -> &Plan {
        &self.plans[key]
    }
}

//! The plans that have been laid, and are waiting to be filled or withdrawn.

use std::collections::BTreeMap;
use std::ops::Index;

use heddle_model::{Moment, Resources};
use slotmap::SlotMap;

use crate::cluster::Cluster;
use crate::containers::{Container, ContainerKey, Containers};
use crate::demand::{AppKey, RequestRef};
use crate::nodes::{NodeKey, PartitionId};
use crate::policy::Claim;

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

    /// Whether its container may start now as far as caps go: beside all that still runs, and
    /// without the room that other plans' victims are to free.
    pub fn may_start_under_caps(&self, cluster: &Cluster) -> bool {
        cluster.queues.upward(cluster.apps[self.request.app].leaf).all(|queue| {
            let tally = cluster.tally(queue, self.partition);
            let fits = |amount: Resources| {
                cluster.measure.fits(&amount, cluster.cap(queue, self.partition))
            };
            let is_inside =
                |victim: &Container| cluster.queues.is_under(cluster.apps[victim.app].leaf, queue);
            fits(&tally.allocated() + &self.size) && {
                let spared = cluster.containers.sum(&self.victims, is_inside);
                spared.is_zero() || fits(&tally.planned() + &spared)
            }
        })
    }

    /// Whether it may take free room on another node. Once its victims have gone, that would make
    /// their loss a vain one.
    pub fn may_move(&self, cluster: &Cluster) -> bool {
        !(self.had_victims && self.victims.is_empty()) && self.may_start_under_caps(cluster)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Plans {
    plans: SlotMap<PlanKey, Plan>,
    /// By partition, memory and age.
    by_size: BTreeMap<(PartitionId, i64, u64), PlanKey>,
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

    /// A partition's plans for at most `memory`. Of equal ones the newest comes first, as the oldest
    /// is nearest to its room.
    pub fn largest_first(&self, id: PartitionId, memory: i64) -> impl Iterator<Item = PlanKey> {
        self.by_size.range((id, i64::MIN, 0)..=(id, memory, u64::MAX)).rev().map(|(_, &key)| key)
    }

    /// An application's marked containers, in the order of their numbers.
    pub fn marked_of(&self, app: AppKey) -> impl Iterator<Item = ContainerKey> {
        self.marked.range((app, 0)..=(app, u64::MAX)).map(|(_, &key)| key)
    }

    pub fn insert(&mut self, plan: Plan) -> PlanKey {
        self.laid += 1;
        let place = (plan.partition, plan.size.memory, self.laid);
        let key = self.plans.insert(Plan { sequence: self.laid, ..plan });
        self.by_size.insert(place, key);
        key
    }

    pub fn remove(&mut self, key: PlanKey) {
        let plan = self.plans.remove(key).expect("the plan exists");
        self.by_size.remove(&(plan.partition, plan.size.memory, plan.sequence));
    }

    /// Notes that a plan is about to end without its container.
    pub fn note_withdrawal(&mut self, key: PlanKey) {
        self.vain += u64::from(self[key].has_killed);
    }

    pub fn set_victims(&mut self, key: PlanKey, victims: Vec<ContainerKey>) {
        self.plans[key].victims = victims;
    }

    pub fn strike_victim(&mut self, key: PlanKey, victim: ContainerKey) {
        self.plans[key].victims.retain(|&other| other != victim);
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

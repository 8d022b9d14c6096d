//! What a policy decides about preemption: who is owed room, and who may have to give it. The planner
//! in `preemption/` does the rest.

use std::time::Duration;

use heddle_model::{Origin, Resources, Setting};

use super::PreemptionAdvice;
use crate::cluster::Cluster;
use crate::containers::{Container, ContainerKey};
use crate::demand::{App, RequestRef};
use crate::nodes::PartitionId;
use crate::preemption::{Plan, PreemptionCause, Rule, Starved, WhyNotPreempted};
use crate::queues::Queue;

pub(crate) trait Preemption: PreemptionAdvice {
    fn switches<'a>(&self, cluster: &'a Cluster) -> Switches<'a>;

    fn snapshot(&self, cluster: &Cluster, partition: PartitionId) -> Box<dyn ShareSnapshot>;

    fn wait_before_kill(&self, cluster: &Cluster, cause: PreemptionCause) -> Duration;

    /// What a plan's beneficiary lacks, as a clause that can follow "because", and its setting.
    fn describe<'a>(&self, cluster: &'a Cluster, plan: &Plan) -> (&'static str, &'a Origin);
}

pub(crate) struct Switches<'a> {
    pub enabled: &'a Setting<bool>,
    /// The setting, if it has victims reported and not killed.
    pub observe_only: Option<&'a Origin>,
    /// The setting, if there is one, that limits how much is marked at once.
    pub pace: Option<&'a Origin>,
    pub interval: Duration,
    /// Whether an AM's warning names containers that will go, and offers no choice of others.
    pub warns_strictly: bool,
    /// Whether [`ShareSnapshot::starved`] is to be asked in every round.
    pub times_starvation: bool,
}

/// One container that a request is to get, and for what cause.
#[derive(Clone)]
pub(crate) struct Claim {
    pub request: RequestRef,
    pub partition: PartitionId,
    pub size: Resources,
    pub cause: PreemptionCause,
}

/// A container of another application that a claim might take, after those in `taken`.
pub(crate) struct Candidate<'a> {
    pub app: &'a App,
    pub container: &'a Container,
    pub taken: &'a [ContainerKey],
    /// Its ancestor where its path parts from the claim's. `None` if they share a leaf.
    pub side: Option<&'a Queue>,
}

impl Candidate<'_> {
    /// The queues that would lose it and that the claim is not in, from its leaf up.
    pub fn losing_queues<'c>(&self, cluster: &'c Cluster) -> impl Iterator<Item = &'c Queue> {
        let top = self.side.map_or(usize::MAX, |side| side.depth);
        cluster.queues.upward(self.app.leaf).take_while(move |queue| queue.depth >= top)
    }
}

/// Why something is not done, if a setting is all that stands in the way.
pub(crate) type Spared = Option<WhyNotPreempted>;

/// What queues and applications are entitled to in one partition, for the length of a turn. It
/// follows from containers and demand alone, so making plans does not change it.
pub(crate) trait ShareSnapshot {
    /// The causes to try for an application's requests, in order.
    fn causes(&self, cluster: &Cluster, app: &App) -> Vec<PreemptionCause>;

    /// Whether a cause is left out while an earlier one only waits for the pace.
    fn yields_to_pace(&self, _cause: PreemptionCause) -> bool {
        false
    }

    /// Those whose clocks of starvation are to run.
    fn starved(&self, _cluster: &Cluster) -> Vec<Starved> {
        Vec::new()
    }

    /// Whether the requester's side of a claim holds, whoever the victims may be.
    fn check_owed(&self, cluster: &Cluster, claim: &Claim) -> Result<(), Spared>;

    /// Why no cause gives a container of `size` any victim to look at.
    fn why_not_owed(&self, cluster: &Cluster, app: &App, size: &Resources) -> Spared;

    /// Why no new plan at all is made for now.
    fn pause(&self, _cluster: &Cluster) -> Spared {
        None
    }

    /// Whether the requester's ancestor `side` may grow by the claim, at a sibling's cost.
    fn may_grow(&self, cluster: &Cluster, claim: &Claim, side: &Queue) -> bool;

    /// Whether a queue has more than it is due, so that it might lose a container.
    fn is_over(&self, cluster: &Cluster, cause: PreemptionCause, queue: &Queue) -> bool;

    /// Whether an application might bear a loss, as far as its own share goes.
    fn may_lose(&self, _cluster: &Cluster, _app: &App, _loss: &Resources) -> bool {
        true
    }

    /// The setting that shields a whole leaf.
    fn shield(&self, _cluster: &Cluster, _cause: PreemptionCause, leaf: &Queue) -> Spared {
        Rule::exemption_of(leaf)
    }

    /// Whether a claim might take from its own leaf.
    fn has_victims_at_home(&self, cluster: &Cluster, claim: &Claim) -> bool;

    /// The planner has checked [`ShareSnapshot::may_grow`] already.
    fn may_take(&self, cluster: &Cluster, claim: &Claim, victim: &Candidate) -> Result<(), Spared>;

    /// Whether a leaf has as much marked as it may have at once.
    fn is_paced(&self, _cluster: &Cluster, _cause: PreemptionCause, _leaf: &Queue) -> bool {
        false
    }

    /// Whether the cluster may have `more` marked.
    fn is_within_budget(&self, _cluster: &Cluster, _more: &Resources) -> bool {
        true
    }

    /// Panics if a plan that has not been laid yet breaks a law of the policy's own.
    #[cfg(feature = "audit")]
    fn assert_laws(&self, _cluster: &Cluster, _plan: &Plan) {}
}

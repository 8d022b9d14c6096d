//! What a policy decides about allocation.

use dyn_clone::DynClone;
use heddle_model::settings::QueueSettings;
use heddle_model::{Origin, QueueReport, Resources};

use crate::cluster::Cluster;
use crate::demand::{App, Request, Stage};
use crate::nodes::{PartitionId, PartitionPair};
use crate::placement::admission::{Admission, Refused};
use crate::queues::{Cap, Portion, Queue, QueueRank, Score};

/// What each queue is entitled to. The engine keeps each answer until the nodes or the settings
/// change, or a [`QueueEvent`] moves the shares.
pub(crate) trait Shares {
    /// Whether queues get anything of a partition. If not, the engine asks no more about it.
    fn divides(&self, partition: PartitionId) -> bool {
        partition.is_default()
    }

    fn cap(&self, cluster: &Cluster, queue: &Queue, partition: PartitionId) -> Cap;

    /// The queue whose setting makes the cap of `queue` what it is, and that setting. `None` if it
    /// is only the size of the partition.
    fn maximum_behind<'a>(
        &self,
        _cluster: &'a Cluster,
        _queue: &'a Queue,
        _pair: PartitionPair,
    ) -> Option<(&'a Queue, &'a Origin)> {
        None
    }

    /// What the root's children share.
    fn whole(&self, cluster: &Cluster, partition: PartitionId) -> Portion {
        Portion { amount: cluster.size(partition).clone(), fraction: 1.0 }
    }

    fn divide(&self, cluster: &Cluster, parent: &Queue, id: PartitionId) -> Box<dyn Division>;

    /// Whether what has happened to `queue` changes its guarantee or those of its siblings.
    fn moves_shares(&self, _cluster: &Cluster, _queue: &Queue, event: QueueEvent) -> bool {
        event == QueueEvent::Created
    }

    /// Fills in the policy's own figures, in the report of `queue` and in those below it.
    fn complete_report(&self, _cluster: &Cluster, _queue: &Queue, _report: &mut QueueReport) {}
}

/// What a policy keeps of one parent in one partition, so that one child's guarantee needs no look
/// at the others.
pub(crate) trait Division: DynClone + Send {
    fn guarantee(&self, cluster: &Cluster, parent: &Queue, child: &Queue) -> Portion;

    /// Takes in an event that moves the shares. `cap` is the child's, in the default partition.
    fn count(&mut self, child: &QueueSettings, cap: &Resources, event: QueueEvent);

    /// Forgets all that follows from the parent's guarantee.
    fn forget_shares(&mut self) {}
}

dyn_clone::clone_trait_object!(Division);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum QueueEvent {
    Created,
    /// The leaf has gained its first application, or is losing its last.
    BusyOrIdle,
    /// The queue has gained (1) its first running application, or has lost (-1) its last.
    Running(i32),
}

/// Who is served first. A rank is worked out anew when its queue's or application's usage changes.
pub(crate) trait Order {
    fn queue_rank(&self, cluster: &Cluster, queue: &Queue, partition: PartitionId) -> QueueRank;

    /// Lower is served first, and the older application on a tie.
    fn app_score(&self, cluster: &Cluster, app: &App) -> Score;

    /// Whether ranks read the ledger's `demand`, which is kept only then.
    fn ranks_by_demand(&self) -> bool {
        false
    }

    /// Whether the scores of a leaf's applications move when the cluster's size does.
    fn scores_follow_cluster(&self, _leaf: &Queue) -> bool {
        false
    }
}

/// The limits on applications and users, as opposed to the caps of queues.
pub(crate) trait Limits {
    /// Whether these limits allow an application one more container of `size`. For an application
    /// that awaits the share for AMs, this is also what lets it become active.
    fn check_limits<'a>(
        &self,
        _admission: Admission<'a, '_>,
        _app: &App,
        _size: &Resources,
    ) -> Result<(), Refused<'a>> {
        Ok(())
    }

    /// The most that a user who weighs 1 may hold and still be served.
    fn user_limit(&self, _: &Cluster, _leaf: &Queue, _pair: PartitionPair) -> Option<Resources> {
        None
    }

    /// The most that such a user could hold of the default partition, with no other user there.
    fn most_for_one_user(&self, _cluster: &Cluster, _leaf: &Queue) -> Option<Resources> {
        None
    }

    /// What the AMs of a leaf may hold, and those of a user who has this weight.
    fn master_limits(
        &self,
        _cluster: &Cluster,
        _leaf: &Queue,
        _partition: PartitionId,
        _weight: f32,
    ) -> Option<MasterLimits> {
        None
    }

    /// The stage of an attempt that is within the limits on running applications.
    fn runnable_stage(&self) -> Stage {
        Stage::Active
    }

    /// Whether an AM counts against the share for AMs only once it has a container or a promise of
    /// one. If not, every active application counts.
    fn counts_masters_once_placed(&self) -> bool {
        false
    }

    /// Whether a container that does not fit under a cap blocks the headroom that is left there, and
    /// holds back the requests that compete with it.
    fn caps_block(&self) -> bool {
        false
    }

    /// How much more an application could be given.
    fn headroom(&self, cluster: &Cluster, app: &App) -> Resources {
        Admission::now(cluster, PartitionId::DEFAULT).least_room(app.leaf).at_least_zero()
    }
}

pub(crate) struct MasterLimits {
    pub queue: Resources,
    pub user: Option<Resources>,
}

/// How a request comes by its node.
pub(crate) trait NodeRules {
    /// It is asked only of a request that names a host or a rack.
    fn locality_delay(&self, _cluster: &Cluster, _request: &Request) -> LocalityDelay {
        LocalityDelay::default()
    }

    /// Whether a request that fits no node may reserve one now.
    fn may_reserve(&self, _cluster: &Cluster, _app: &App, _request: &Request) -> bool {
        true
    }

    /// Whether any application of the same leaf could ever reserve one for a container of this size.
    fn may_ever_reserve(&self, _cluster: &Cluster, _app: &App, _request: &Request) -> bool {
        true
    }

    /// Whether an application's less urgent requests wait while this one finds no node.
    fn goes_first(&self, _cluster: &Cluster, request: &Request, _awaits_locality: bool) -> bool {
        request.is_relaxed()
    }

    /// Whether a node stops until its next heartbeat once it has given out half of what was free.
    fn assigns_half_of_free_room(&self, _cluster: &Cluster) -> bool {
        false
    }
}

/// How many scheduling opportunities a request lets pass while it waits for its hosts.
#[derive(Default)]
pub(crate) struct LocalityDelay {
    /// The opportunities before it takes another host of its racks, and before it takes any node.
    pub to_rack: u64,
    pub to_any: u64,
    /// What its count of missed opportunities goes back to after a container on the right rack.
    pub after_rack: Option<u64>,
}

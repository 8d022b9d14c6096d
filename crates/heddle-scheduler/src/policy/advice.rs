//! What a policy adds to explanations: the names of its settings, and the values that would help.
//! `explain/` has the rest, and leaves out whatever a policy does not give.

use heddle_model::{Origin, Resources, SettingChange};

use crate::Reason;
use crate::cluster::Cluster;
use crate::demand::{App, Request, RunningLimit};
use crate::nodes::PartitionId;
use crate::preemption::WhyNotPreempted;
use crate::queues::Queue;

pub(crate) trait Advice {
    /// The setting behind a reason that does not carry one.
    fn setting_of(&self, _cluster: &Cluster, _reason: &Reason) -> Option<Origin> {
        None
    }

    /// The limits on an application that may bind after its first reason has gone.
    fn later_limits<'a>(&self, _: &'a Cluster, _app: &App, _request: &Request) -> Vec<Reason<'a>> {
        Vec::new()
    }

    /// The changes that remove a reason which the policy's own settings cause, for this request and
    /// for those ahead of it.
    fn lift(&self, _: &Cluster, _app: &App, _request: &Request, _: &Reason) -> Vec<SettingChange> {
        Vec::new()
    }

    fn set_running_limit(&self, _: &Cluster, _: &RunningLimit, _to: u32) -> Option<SettingChange> {
        None
    }

    /// Raises each maximum on the application's path that is below what is `wanted` there.
    fn raise_caps(
        &self,
        _cluster: &Cluster,
        _app: &App,
        _partition: PartitionId,
        _wanted: &dyn Fn(&Queue) -> Resources,
    ) -> Vec<SettingChange> {
        Vec::new()
    }

    /// For a queue that is too small for any share for AMs to hold those up to this application's.
    fn grow_for_masters(&self, _cluster: &Cluster, _app: &App) -> Option<Vec<SettingChange>> {
        None
    }

    fn am_share_setting<'a>(
        &self,
        _: &Cluster,
        _leaf: &'a Queue,
        _: PartitionId,
    ) -> Option<&'a Origin> {
        None
    }

    fn set_am_share(
        &self,
        _: &Cluster,
        _: &Queue,
        _: PartitionId,
        _to: f64,
    ) -> Option<SettingChange> {
        None
    }

    /// Whether a leaf serves its oldest application first.
    fn is_fifo(&self, _leaf: &Queue) -> bool {
        false
    }

    /// The setting of that order, which takes the value `fair`.
    fn order_setting(&self, _cluster: &Cluster, _leaf: &Queue) -> Option<Origin> {
        None
    }

    fn default_label_setting(&self, _cluster: &Cluster, _leaf: &Queue) -> Option<Origin> {
        None
    }

    /// The change that has the scheduler count vcores, unless it does.
    fn count_vcores(&self, _cluster: &Cluster) -> Option<SettingChange> {
        None
    }

    /// Has each node take `each` containers in a heartbeat.
    fn assign_more(&self, _cluster: &Cluster, _each: u64) -> Vec<SettingChange> {
        Vec::new()
    }
}

/// Of what a request that preemption might serve has too little.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lack {
    QueueShare,
    /// Its part of its own leaf.
    OwnShare,
}

pub(crate) trait PreemptionAdvice {
    /// It is judged from the accounts on the request's path alone, since no sweep may be running.
    fn lack(&self, cluster: &Cluster, app: &App, request: &Request) -> Option<Lack>;

    fn is_within(&self, cluster: &Cluster, amount: &Resources, share: &Resources) -> bool {
        cluster.measure.fits(amount, share)
    }

    /// The setting that decides a leaf's share.
    fn share_setting<'a>(&self, cluster: &Cluster, leaf: &'a Queue, id: PartitionId) -> &'a Origin;

    /// How many applications have even parts of a leaf's share, if it is divided among them.
    fn sharers(&self, _cluster: &Cluster, _leaf: &Queue) -> Option<u32> {
        None
    }

    /// What a child with `percent` of its parent would be guaranteed.
    fn percent_of(
        &self,
        cluster: &Cluster,
        parent: &Queue,
        id: PartitionId,
        percent: u8,
    ) -> Resources;

    /// Gives a queue `percent` of its parent, which is `amount`.
    fn set_share(
        &self,
        cluster: &Cluster,
        queue: &Queue,
        partition: PartitionId,
        percent: u8,
        amount: &Resources,
    ) -> Option<Vec<SettingChange>>;

    /// The changes that remove `why`, and then all that a sweep can be foreseen to meet next.
    fn clear_the_way(
        &self,
        cluster: &Cluster,
        app: &App,
        request: &Request,
        lack: Lack,
        why: Option<&WhyNotPreempted>,
    ) -> Vec<SettingChange>;

    /// What else must change for a request to be preempted for once its share is larger.
    fn with_larger_share(&self, _: &Cluster, _app: &App, _request: &Request) -> Vec<SettingChange> {
        Vec::new()
    }

    /// Further ways to have containers preempted for a request, when shares give it none.
    fn other_ways(&self, _: &Cluster, _app: &App, _request: &Request) -> Vec<Vec<SettingChange>> {
        Vec::new()
    }

    /// The change that turns preemption on, if it is not to set the switch to `true`.
    fn switch_on(&self, _cluster: &Cluster) -> Option<SettingChange> {
        None
    }

    /// Has all that is owed taken in one round.
    fn quicken(&self, _cluster: &Cluster) -> Vec<SettingChange> {
        Vec::new()
    }
}

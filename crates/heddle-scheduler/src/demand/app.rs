//! The record of one application.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_model::{
    AppId, Host, Label, Location, Rack, RequestKey, Resources, Submission, TagConstraint,
};

use super::{AppKey, Request, RequestRef};
use crate::nodes::{ByPartition, Node, PartitionId, blank};
use crate::queues::{QueueKey, Score, UserKey};

#[derive(Clone)]
pub(crate) struct App {
    pub key: AppKey,
    pub id: AppId,
    pub leaf: QueueKey,
    pub user: UserKey,
    pub priority: i32,
    /// The label of requests that name none.
    pub label: Option<Label>,
    /// Its application tags, by which constraints may name it.
    pub tags: Arc<BTreeSet<String>>,
    /// The constraints that its AM has registered.
    pub tag_constraints: Arc<[TagConstraint]>,
    pub stage: Stage,
    pub master: Master,
    pub requests: BTreeMap<RequestKey, Request>,
    pub wants: ByPartition<Want>,
    /// The rows of all its requests, which are limited.
    pub rows: usize,
    /// The containers that it wants over all requests, and their memory.
    pub pending: u64,
    pub pending_memory: i128,
    pub blacklist: Blacklist,
    /// The numbers that this manager has given to the attempt's containers.
    pub numbered: std::ops::Range<u64>,
    /// The policy's score, as of the last time that it was listed.
    pub(super) score: Score,
}

/// How far the current attempt has come through its queue's limits on applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    BetweenAttempts,
    OverRunningLimit,
    AwaitingAmShare,
    Active,
}

/// The current attempt's AM, as the limits on AMs see it.
#[derive(Clone, Default)]
pub(crate) struct Master {
    pub size: Resources,
    pub partition: PartitionId,
    pub is_managed: bool,
    /// Whether the next container will be the AM's.
    pub is_awaited: bool,
}

/// What an application wants of one partition.
#[derive(Clone, Default)]
pub(crate) struct Want {
    /// The containers that have no reservation and no plan.
    pub unreserved: u64,
    /// Whether it has ever asked here, which puts the partition in its headroom.
    pub has_asked: bool,
    /// Whether its leaf lists it as wanting room here.
    pub is_listed: bool,
}

blank!(Want);

/// Lower is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AppRank {
    pub score: Score,
    pub id: AppId,
}

#[derive(Clone, Default)]
pub(crate) struct Blacklist {
    pub hosts: BTreeSet<Host>,
    pub racks: BTreeSet<Rack>,
}

impl Blacklist {
    pub fn has(&self, node: &Node) -> bool {
        self.hosts.contains(&node.name) || self.racks.contains(&node.rack)
    }

    pub fn count(&self) -> usize {
        self.hosts.len() + self.racks.len()
    }

    pub(super) fn update(&mut self, add: &[Location], remove: &[Location]) {
        for location in add {
            match location {
                Location::Host(host) => _ = self.hosts.insert(host.clone()),
                Location::Rack(rack) => _ = self.racks.insert(rack.clone()),
                Location::Any => {}
            }
        }
        for location in remove {
            match location {
                Location::Host(host) => _ = self.hosts.remove(host),
                Location::Rack(rack) => _ = self.racks.remove(rack),
                Location::Any => {}
            }
        }
    }
}

impl Stage {
    /// Whether an application counts against the limits on running ones.
    pub fn is_running(self) -> bool {
        matches!(self, Stage::AwaitingAmShare | Stage::Active)
    }
}

impl App {
    pub(super) fn new(
        key: AppKey,
        submission: &Submission,
        (leaf, user): (QueueKey, UserKey),
        priority: i32,
    ) -> App {
        App {
            key,
            id: submission.id,
            leaf,
            user,
            priority,
            label: submission.label.clone(),
            tags: Arc::new(submission.tags.clone()),
            tag_constraints: Arc::default(),
            stage: Stage::BetweenAttempts,
            master: Master::default(),
            requests: BTreeMap::new(),
            wants: ByPartition::default(),
            rows: 0,
            pending: 0,
            pending_memory: 0,
            blacklist: Blacklist::default(),
            numbered: 1..1,
            score: Score::default(),
        }
    }

    pub fn rank(&self) -> AppRank {
        AppRank { score: self.score, id: self.id }
    }

    pub fn is_active(&self) -> bool {
        self.stage == Stage::Active
    }

    pub fn has_master_in(&self, partition: PartitionId) -> bool {
        self.master.is_managed && !self.master.is_awaited && self.master.partition == partition
    }

    /// Its requests that want containers, the most urgent first.
    pub fn waiting(&self) -> impl Iterator<Item = (RequestRef, &Request)> {
        let waiting = self.requests.iter().filter(|(_, request)| request.count > 0);
        waiting.map(|(&key, request)| (RequestRef { app: self.key, key }, request))
    }

    /// Those for one partition that want a container which has no reservation and no plan.
    pub fn unreserved(
        &self,
        partition: PartitionId,
    ) -> impl Iterator<Item = (RequestRef, &Request)> {
        self.waiting().filter(move |(_, r)| r.partition == partition && r.unreserved() > 0)
    }

    pub fn pending_in(&self, partition: PartitionId) -> Resources {
        let requests = self.requests.values().filter(|request| request.partition == partition);
        requests.map(|request| request.size.times(request.count.into())).sum()
    }

    /// Changes a request, making or dropping it as needed, and keeps the sums over requests right.
    pub(super) fn edit_request(&mut self, key: RequestKey, edit: impl FnOnce(&mut Request)) {
        let request = self.requests.entry(key).or_insert_with(|| {
            self.rows += 1;
            Request::default()
        });
        let memory =
            |request: &Request| i128::from(request.size.memory) * i128::from(request.count);
        self.wants[request.partition].unreserved -= u64::from(request.unreserved());
        self.pending -= u64::from(request.count);
        self.pending_memory -= memory(request);
        self.rows -= request.rows();

        edit(request);
        if request.count == 0 && request.places() == 0 {
            self.requests.remove(&key);
            return;
        }

        self.wants[request.partition].unreserved += u64::from(request.unreserved());
        self.pending += u64::from(request.count);
        self.pending_memory += memory(request);
        self.rows += request.rows();
    }
}

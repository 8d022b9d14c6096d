use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{AppId, Host, Label, Rack, RequestKey, Resources, Usage};
use smallvec::SmallVec;

use super::{ByPartition, Node, PartitionId, QueueKey, Request, Score, Tally, UserKey};

#[derive(Clone)]
pub(crate) struct App {
    pub id: AppId,
    pub leaf: QueueKey,
    pub user: UserKey,
    pub priority: i32,
    /// The label of requests that name none.
    pub label: Option<Label>,
    pub stage: Stage,
    /// What the application counts for against AM limits, and where.
    pub master_size: Resources,
    pub master_partition: PartitionId,
    pub managed: bool,
    /// Whether it is in the sums of AMs now.
    pub master_counted: bool,
    /// Whether the next container will be the AM's.
    pub needs_master: bool,
    pub requests: BTreeMap<RequestKey, Request>,
    /// The partitions in which it has ever had a request.
    pub wanted_in: SmallVec<[PartitionId; 2]>,
    /// The rows of all requests, which are limited.
    pub rows: usize,
    /// Containers wanted over all requests, and their memory.
    pub pending: u64,
    pub pending_memory: i128,
    /// The part of that which is in its leaf's demand.
    pub counted_memory: i128,
    pub banned_hosts: BTreeSet<Host>,
    pub banned_racks: BTreeSet<Rack>,
    pub next_container: u64,
    pub marked: BTreeSet<u64>,
    pub accounts: ByPartition<AppAccount>,
    /// The key that it is listed under in its leaf.
    pub rank: AppRank,
    /// Whether it counts towards its user being active.
    pub asking: bool,
}

/// How far the current attempt has come through its queue's limits on applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    BetweenAttempts,
    OverParallelLimit,
    AwaitingAmShare,
    Active,
}

#[derive(Clone, Default)]
pub(crate) struct AppAccount {
    /// What runs or is held in this partition.
    pub usage: Usage,
    pub tally: Tally,
    /// Containers asked for in this partition that have no hold.
    pub unheld: u64,
    /// Whether it has ever asked here, which puts the partition in its headroom.
    pub asked: bool,
    /// Whether the leaf lists it as wanting room here.
    pub listed: bool,
}

/// Lower is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AppRank {
    pub score: Score,
    pub id: AppId,
}

impl App {
    pub fn bans(&self, node: &Node) -> bool {
        self.banned_hosts.contains(&node.id.host) || self.banned_racks.contains(&node.rack)
    }

    /// Memory allocated or promised, over all partitions.
    pub fn memory_used(&self) -> i64 {
        self.accounts.iter().map(|(_, account)| account.tally.used.memory).sum()
    }

    pub fn memory_allocated(&self) -> i64 {
        self.accounts.iter().map(|(_, account)| account.usage.allocated.memory).sum()
    }

    pub fn pending_in(&self, partition: PartitionId) -> Resources {
        let requests = self.requests.values().filter(|request| request.partition == partition);
        requests.fold(Resources::default(), |sum, request| {
            &sum + &request.size.times(request.count.into())
        })
    }

    /// What it has and wants.
    pub fn demand(&self, partition: PartitionId) -> Resources {
        &self.accounts[partition].usage.allocated + &self.pending_in(partition)
    }
}

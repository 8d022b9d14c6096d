use std::time::Duration;

use crate::*;

#[derive(Clone, Debug, PartialEq)]
pub struct NodeReport {
    pub id: NodeId,
    pub http_port: u16,
    pub rack: Rack,
    pub label: Label,
    pub state: NodeState,
    pub attributes: Attributes,
    /// How many of its containers bear each allocation tag.
    pub tags: Vec<(Tag, u32)>,
    pub size: Resources,
    pub allocated: Resources,
    pub containers: u32,
    pub health_report: String,
    pub last_heartbeat: Timestamp,
    pub version: String,
    pub gauges: NodeGauges,
    /// How long it was given to drain, while it is being decommissioned.
    pub drain_time: Option<settings::DrainTime>,
}

/// What one partition has, and what is used and wanted of it.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionReport {
    pub label: Label,
    pub size: Resources,
    pub usage: Usage,
    pub pending_containers: u64,
    pub pending: Resources,
}

/// How many nodes are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub running: u32,
    pub unhealthy: u32,
    pub lost: u32,
    pub shutdown: u32,
    pub decommissioning: u32,
    pub decommissioned: u32,
}

/// Figures of the whole cluster that no queue has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterReport {
    pub started: Timestamp,
    pub nodes: NodeCounts,
    /// The size of all partitions together.
    pub size: Resources,
    /// What the nodes measure, summed.
    pub utilization: Utilization,
    /// From an attempt's start to its AM's container, from that to the launch, and from that to
    /// the AM's registration.
    pub allocation_delay: Timings,
    pub launch_delay: Timings,
    pub register_delay: Timings,
}

/// How often something has happened, and how long it has taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timings {
    /// The count in each bucket alone. The last has the times beyond all [bounds](Timings::BOUNDS).
    pub buckets: [u64; Timings::BUCKETS],
    pub total: Duration,
}

impl Timings {
    /// The longest time of each bucket, in microseconds. They span a call and an AM's wait.
    pub const BOUNDS: [u64; 15] = [
        100,
        500,
        1_000,
        5_000,
        10_000,
        50_000,
        100_000,
        500_000,
        1_000_000,
        5_000_000,
        15_000_000,
        60_000_000,
        300_000_000,
        900_000_000,
        3_600_000_000,
    ];
    pub const BUCKETS: usize = Timings::BOUNDS.len() + 1;

    pub fn bucket_of(time: Duration) -> usize {
        Timings::BOUNDS.partition_point(|&bound| Duration::from_micros(bound) < time)
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn add(&mut self, time: Duration) {
        self.buckets[Timings::bucket_of(time)] += 1;
        self.total += time;
    }
}

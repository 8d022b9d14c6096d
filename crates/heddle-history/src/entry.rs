//! The entries of the log. They are stored as JSON, so a field keeps its name and its meaning. Times
//! are milliseconds since 1970.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use heddle_model::{
    ContainerId, ExitStatus, NodeId, NodeReport, PartitionReport, QueueReport, ResourceTypes,
};
use serde::{Deserialize, Serialize};

use crate::Amounts;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    App(Box<Stretch>),
    Node(NodeChange),
    Queues(Vec<QueueUse>),
    Partitions(Vec<PartitionUse>),
    Conf { user: String, summary: Vec<String> },
}

/// A node as it registered, or as it was once its state had changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeChange {
    pub node: String,
    pub state: String,
    pub rack: String,
    pub label: String,
    pub size: Amounts,
    pub health: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionUse {
    pub label: String,
    pub size: Amounts,
    pub used: Amounts,
    pub pending_containers: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueUse {
    queue: String,
    label: String,
    used: Amounts,
    pending: Amounts,
    guarantee: Amounts,
    running_apps: u32,
    waiting_apps: u32,
}

/// A stretch of one application's life, which ends at the time of its entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stretch {
    pub app: String,
    /// The offsets of its lists count from here.
    pub start: i64,
    /// They are there if they have changed.
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Option<AppFacts>,
    /// These are of its whole life so far, so that a stretch that is lost leaves no gap in the bill.
    pub totals: Totals,
    #[serde(skip_serializing_if = "is_default")]
    pub points: Vec<Point>,
    /// The milliseconds for which it has waited, by the reason's name and then, after a space, its queue.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: BTreeMap<String, i64>,
    /// When it has waited: the offsets of the start and of the end, and the reason.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_spans: Vec<(i64, i64, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Vec<Request>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Vec<Attempt>,
    pub failed_containers: i64,
    /// The first few of those, each with its diagnostics.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Resource-seconds.
    pub used: Amounts,
    pub preempted: i64,
    pub lost_mib_s: i64,
}

/// An offset, and then pairs of memory and vcores: the seconds used so far, held, and pending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point(pub i64, pub [i64; 2], pub [i64; 2], pub [i64; 2]);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AppFacts {
    pub name: String,
    #[serde(rename = "type")]
    pub app_type: String,
    pub user: String,
    pub queue: String,
    pub tags: BTreeSet<String>,
    pub placed_by: Option<String>,
    pub priority: i32,
    pub label: Option<String>,
    pub unmanaged: bool,
    pub view_acl: String,
    pub state: String,
    pub final_status: String,
    pub diagnostics: String,
    pub tracking_url: Option<String>,
    pub submitted: i64,
    pub launched: Option<i64>,
    pub finished: Option<i64>,
}

/// The asks and containers that have one priority, size and label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub priority: i32,
    pub size: Amounts,
    pub label: String,
    pub is_master: bool,
    /// Each has an offset, and how many more containers the AM wanted from then on.
    pub asks: Vec<(i64, i64)>,
    pub containers: Vec<Container>,
}

/// Its attempt, number and node, the offset of its start, its length, and its exit status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Container(
    pub u32,
    pub u64,
    #[serde(with = "node_text")] pub Option<NodeId>,
    pub i64,
    pub i64,
    pub Option<i32>,
);

/// A node as `HOST:PORT`, or null if it is not known.
mod node_text {
    use heddle_model::NodeId;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(node: &Option<NodeId>, out: S) -> Result<S::Ok, S::Error> {
        match node {
            Some(node) => out.collect_str(node),
            None => out.serialize_none(),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<NodeId>, D::Error> {
        Ok(Option::<String>::deserialize(from)?.and_then(|text| text.parse().ok()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub state: String,
    pub node: Option<String>,
    pub started: i64,
    pub finished: Option<i64>,
    pub diagnostics: String,
}

impl Entry {
    pub(crate) fn of_node(node: &NodeReport, types: &ResourceTypes) -> Entry {
        Entry::Node(NodeChange {
            node: node.id.to_string(),
            state: node.state.to_string(),
            rack: node.rack.to_string(),
            label: node.label.to_string(),
            size: Amounts::new(&node.size, types),
            health: format!("{:.300}", node.health_report),
        })
    }

    pub(crate) fn into_node(self) -> Option<NodeChange> {
        if let Entry::Node(change) = self { Some(change) } else { None }
    }

    /// The queues that hold or want anything, if any does.
    pub fn of_queues(root: &QueueReport, types: &ResourceTypes) -> Option<Entry> {
        let mut all = Vec::new();
        for queue in root.flatten() {
            let busy = queue
                .partitions
                .iter()
                .filter(|own| own.usage.containers + own.pending_containers > 0);
            all.extend(busy.map(|own| QueueUse {
                queue: queue.path.to_string(),
                label: own.label.to_string(),
                used: Amounts::new(&own.usage.allocated, types),
                pending: Amounts::new(&own.pending, types),
                guarantee: Amounts::new(&own.guarantee, types),
                running_apps: queue.running_apps,
                waiting_apps: queue.waiting_apps,
            }));
        }
        (!all.is_empty()).then_some(Entry::Queues(all))
    }

    /// About how many containers would take as much memory.
    pub fn weight(&self) -> usize {
        const OF_ENTRY: usize = 10;
        OF_ENTRY
            + match self {
                Entry::App(own) => {
                    own.points.len()
                        + own
                            .requests
                            .iter()
                            .map(|own| own.asks.len() + own.containers.len())
                            .sum::<usize>()
                }
                Entry::Queues(all) => all.len(),
                Entry::Partitions(all) => all.len(),
                Entry::Node(_) | Entry::Conf { .. } => 0,
            }
    }

    /// Leaves only what a bill needs. Returns whether that is anything.
    pub fn drop_details(&mut self) -> bool {
        let Entry::App(stretch) = self else { return matches!(self, Entry::Conf { .. }) };
        (stretch.points, stretch.requests, stretch.wait_spans) = Default::default();
        stretch.facts.is_some()
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Entry::App(_) => "app",
            Entry::Node(_) => "node",
            Entry::Partitions(_) => "partitions",
            Entry::Queues(_) => "queues",
            Entry::Conf { .. } => "conf",
        }
    }
}

impl NodeChange {
    pub fn host(&self) -> &str {
        self.node.rsplit_once(':').map_or(&self.node, |(host, _)| host)
    }

    pub(crate) fn has_left(&self) -> bool {
        ["LOST", "SHUTDOWN", "DECOMMISSIONED"].contains(&&*self.state)
    }
}

impl PartitionUse {
    pub fn of(report: &PartitionReport, types: &ResourceTypes) -> PartitionUse {
        PartitionUse {
            label: report.label.to_string(),
            size: Amounts::new(&report.size, types),
            used: Amounts::new(&report.usage.allocated, types),
            pending_containers: report.pending_containers,
        }
    }
}

impl Container {
    pub(crate) fn new(
        id: ContainerId,
        node: NodeId,
        time: Range<i64>,
        exit: Option<ExitStatus>,
    ) -> Container {
        Container(
            id.attempt.number,
            id.number,
            Some(node),
            time.start,
            time.end - time.start,
            exit.map(|exit| exit.0),
        )
    }

    /// With its start as an offset from `base`.
    pub(crate) fn after(mut self, base: i64) -> Container {
        self.3 -= base;
        self
    }
}

impl Stretch {
    /// The memory-seconds and vcore-seconds of its whole life at `time`, if a point is on each side.
    pub(crate) fn used_at(&self, time: i64) -> Option<[i64; 2]> {
        let offset = time - self.start;
        let next = self.points.partition_point(|point| point.0 <= offset);
        let (Point(at, used, held, _), Point(_, limit, ..)) =
            (self.points.get(next.checked_sub(1)?)?, self.points.get(next)?);
        Some([0, 1].map(|i| {
            used[i].saturating_add(held[i].saturating_mul(offset - at) / 1000).min(limit[i])
        }))
    }
}

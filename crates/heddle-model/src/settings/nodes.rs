use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::{Host, Resources, Setting};

/// Which nodes may be part of the cluster, by host name or IP address.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeLists {
    /// The hosts that may join. An empty list admits any.
    pub include: Setting<BTreeSet<Host>>,
    /// With the time that each is given to drain, if the file states one.
    pub exclude: Setting<BTreeMap<Host, Option<DrainTime>>>,
    pub drain_time: DrainTime,
    /// Whether a node that has gone is untracked although there is no include list.
    pub untracks_without_include: bool,
}

/// How long a node that is decommissioned gracefully may go on with its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainTime {
    Limited(Duration),
    Unlimited,
}

/// A size that an administrator gives a node in place of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeResize {
    pub size: Resources,
    /// The time after which containers are killed until the rest fit.
    pub grace: Option<Duration>,
}

/// Has a node that is busier than the cluster heartbeat less often, so that it takes less work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeartbeatScaling {
    /// The usual interval lies between these two.
    pub shortest: Duration,
    pub longest: Duration,
    pub speedup: f32,
    pub slowdown: f32,
}

impl HeartbeatScaling {
    /// `node` and `cluster` are the fractions of their processors that are in use.
    pub fn interval(&self, usual: Duration, node: f32, cluster: f32) -> Duration {
        let excess = node.clamp(0.0, 1.0) - cluster.clamp(0.0, 1.0);
        let factor = if excess > 0.0 { self.slowdown } else { self.speedup };
        let millis = usual.as_millis() as f32 * (1.0 + excess * factor);
        Duration::from_millis(millis as u64).clamp(self.shortest, self.longest)
    }
}

impl NodeResize {
    /// The size of a node that says it has `own`. It keeps the other resources that this lacks.
    pub fn of(&self, own: &Resources) -> Resources {
        let new = own.with(0, self.size.memory).with(1, self.size.vcores);
        new.zip(&self.size, |kept, stated| if stated > 0 { stated } else { kept })
    }
}

impl DrainTime {
    /// A negative number is no limit.
    pub fn of_seconds(seconds: i32) -> DrainTime {
        let limited = |seconds| DrainTime::Limited(Duration::from_secs(seconds));
        u64::try_from(seconds).map_or(DrainTime::Unlimited, limited)
    }
}

impl Default for NodeLists {
    fn default() -> NodeLists {
        NodeLists {
            include: Setting::unset("yarn.resourcemanager.nodes.include-path", BTreeSet::new()),
            exclude: Setting::unset("yarn.resourcemanager.nodes.exclude-path", BTreeMap::new()),
            drain_time: DrainTime::of_seconds(3600),
            untracks_without_include: false,
        }
    }
}

//! The beans of the cluster, its nodes and the RPC ports.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use heddle_model::{ClusterReport, NodeReport, NodeState, QueueReport, Timings};
use parking_lot::Mutex;

use super::bean::Bean;
use crate::Site;
use crate::response_body::object;

/// The name of the bean that lists the nodes.
pub const LIVE_NODES: &str = "RMNMInfo";
/// Averages are worked out this often, which is Hadoop's default period for metrics.
const PERIOD: Duration = Duration::from_secs(10);
/// Hadoop's names for the services, in the order of the ports.
const SERVICES: [&str; 4] = [
    "ApplicationClientProtocolService",
    "ApplicationMasterProtocolService",
    "ResourceTrackerService",
    "ResourceManagerAdministrationProtocolService",
];

/// For each average's name: when it was last worked out, from what, and its value.
#[derive(Default)]
pub struct Averages(Mutex<HashMap<&'static str, (Instant, Timings, f64)>>);

impl Averages {
    /// Containers a second, between the last two looks that were a period apart.
    pub fn assignment_rate(&self, root: &QueueReport) -> u64 {
        let count = root.counts.containers.allocated.iter().sum();
        let now = Timings { count, ..Timings::default() };
        let mut all = self.0.lock();
        let last = all.entry("assignments").or_insert_with(|| (Instant::now(), now, 0.0));
        if last.0.elapsed() >= PERIOD {
            let rate = count.saturating_sub(last.1.count) as f64 / last.0.elapsed().as_secs_f64();
            *last = (Instant::now(), now, rate);
        }
        last.2 as u64
    }

    /// Returns the average milliseconds between the last two looks that were a period apart.
    fn recent(&self, name: &'static str, now: Timings) -> f64 {
        let since = |then: Timings| {
            let (count, total) =
                (now.count.saturating_sub(then.count), now.total.saturating_sub(then.total));
            (count > 0).then(|| total.as_secs_f64() * 1e3 / count as f64)
        };
        let mut all = self.0.lock();
        let last = all
            .entry(name)
            .or_insert_with(|| (Instant::now(), now, since(Timings::default()).unwrap_or(0.0)));
        if last.0.elapsed() >= PERIOD {
            *last = (Instant::now(), now, since(last.1).unwrap_or(last.2));
        }
        last.2
    }
}

pub fn beans(
    site: &Site,
    cluster: &ClusterReport,
    nodes: Option<&[NodeReport]>,
    root: &QueueReport,
) -> Vec<Bean> {
    let (average, core) = (|name, timings| site.averages.recent(name, timings), &site.server.core);
    let totals = object! {
        "tag.ClusterMetrics": "ResourceManager",
        "tag.Context": "yarn",
        "tag.Hostname": &site.hostname,
        "AMContainerAllocationDelayNumOps": cluster.allocation_delay.count,
        "AMContainerAllocationDelayAvgTime": average("allocation", cluster.allocation_delay),
        "AMLaunchDelayNumOps": cluster.launch_delay.count,
        "AMLaunchDelayAvgTime": average("launch", cluster.launch_delay),
        "AMRegisterDelayNumOps": cluster.register_delay.count,
        "AMRegisterDelayAvgTime": average("register", cluster.register_delay),
        "ContainerAssignedPerSecond": site.averages.assignment_rate(root),
        "CapabilityMB": cluster.size.memory,
        "CapabilityVirtualCores": cluster.size.vcores,
        "NumActiveNMs": cluster.nodes.running,
        "NumDecommissionedNMs": cluster.nodes.decommissioned,
        "NumDecommissioningNMs": cluster.nodes.decommissioning,
        "NumLostNMs": cluster.nodes.lost,
        "NumRebootedNMs": 0,
        "NumShutdownNMs": cluster.nodes.shutdown,
        "NumUnhealthyNMs": cluster.nodes.unhealthy,
        "RmDispatcherEventQueueSize": 0,
        "SchedulerDispatcherEventQueueSize": core.backlog(),
        "UtilizedMB": cluster.utilization.physical_memory,
        "UtilizedVirtualCores": cluster.utilization.cpu as i64,
    };
    let waits = core.waits();
    let ports = site.server.traffic.iter().zip(SERVICES).map(|(traffic, service)| {
        let calls = traffic.calls.timings();
        Bean::of_manager(
            &format!("RpcActivityForPort{}", traffic.port),
            Vec::new(),
            object! {
                "tag.port": traffic.port.to_string(),
                "tag.serverName": service,
                "tag.Context": "rpc",
                "tag.Hostname": &site.hostname,
                "TotalRequests": calls.count,
                "RpcCallSuccesses": calls.count.saturating_sub(traffic.refused_calls.load(Relaxed)),
                "RpcProcessingTimeNumOps": calls.count,
                "RpcProcessingTimeAvgTime": average(service, calls),
                // All ports wait in one line, for the manager's thread.
                "RpcQueueTimeNumOps": calls.count,
                "RpcQueueTimeAvgTime": average("waits", waits),
                "CallQueueLength": core.backlog(),
            },
        )
    });
    [Bean::of_manager("ClusterMetrics", Vec::new(), totals)]
        .into_iter()
        .chain(nodes.map(live_nodes))
        .chain(ports)
        .collect()
}

fn live_nodes(nodes: &[NodeReport]) -> Bean {
    let is_live = |node: &&NodeReport| {
        matches!(node.state, NodeState::Running | NodeState::Unhealthy | NodeState::Decommissioning)
    };
    let each = nodes.iter().filter(is_live).map(|node| {
        object! {
            "HostName": &node.id.host,
            "Rack": &node.rack,
            "State": node.state,
            "NodeId": &node.id,
            "NodeHTTPAddress": format!("{}:{}", node.id.host, node.http_port),
            "LastHealthUpdate": node.gauges.health_checked,
            "HealthReport": &node.health_report,
            "NodeManagerVersion": &node.version,
            "NumContainers": node.containers,
            "UsedMemoryMB": node.allocated.memory,
            "AvailableMemoryMB": node.size.memory - node.allocated.memory,
        }
    });
    let each: Vec<String> =
        each.map(|node| serde_json::to_string(&node).unwrap_or_default()).collect();
    let text = format!("[{}]", each.join(","));
    let modeler = "org.apache.hadoop.yarn.server.resourcemanager.RMNMInfo".to_owned();
    Bean {
        modeler,
        ..Bean::of_manager(LIVE_NODES, Vec::new(), object! { "LiveNodeManagers": text })
    }
}

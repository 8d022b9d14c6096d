//! The figures of the cluster, its nodes, the RPC ports and the active manager.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use heddle_model::{ClusterReport, NodeReport, NodeState, QueueReport, Timings};
use heddle_server::{Refreshes, Shared, Traffic};

use super::bean::Bean;
use super::exposition::labels;
use super::metric::{MIB, Metric, NO_BEAN, attributes, metrics};
use super::series::SeriesWriter;
use crate::Site;
use crate::response_body::object;

/// The name of the bean that lists the nodes.
pub const LIVE_NODES: &str = "RMNMInfo";
/// The label and Hadoop's name for each service, in the order of the ports.
const SERVICES: [(&str, &str); 4] = [
    ("client", "ApplicationClientProtocolService"),
    ("scheduler", "ApplicationMasterProtocolService"),
    ("tracker", "ResourceTrackerService"),
    ("admin", "ResourceManagerAdministrationProtocolService"),
];

pub const CLUSTER: &[Metric<ClusterReport>] = metrics! {
    /// NodeManagers, by state.
    nodes: By("state", &[
        ("running", "NumActiveNMs", |own| own.nodes.running.into()),
        ("unhealthy", "NumUnhealthyNMs", |own| own.nodes.unhealthy.into()),
        ("decommissioning", "NumDecommissioningNMs", |own| own.nodes.decommissioning.into()),
        ("decommissioned", "NumDecommissionedNMs", |own| own.nodes.decommissioned.into()),
        ("lost", "NumLostNMs", |own| own.nodes.lost.into()),
        ("shutdown", "NumShutdownNMs", |own| own.nodes.shutdown.into()),
    ]),
    /// The size of all partitions together.
    cluster: Amount(["CapabilityMB", "CapabilityVirtualCores"], |own| &own.size),
    /// The physical memory in use, as the NodeManagers measure it.
    cluster_utilized_memory_bytes: Number("UtilizedMB", MIB, |own| own.utilization.physical_memory),
    /// The cores in use, as the NodeManagers measure them.
    cluster_utilized_vcores: Number("UtilizedVirtualCores", 1.0, |own| own.utilization.cpu as i64),
    /// The time from the start of an attempt until its AM has a container.
    am_allocation_delay_seconds:
        Histogram("AMContainerAllocationDelayNumOps", |own| &own.allocation_delay),
    /// The time from an AM's container until its launch.
    am_launch_delay_seconds: Histogram("AMLaunchDelayNumOps", |own| &own.launch_delay),
    /// The time from an AM's launch until it registers.
    am_register_delay_seconds: Histogram("AMRegisterDelayNumOps", |own| &own.register_delay),
};

pub struct Port {
    calls: Timings,
    refused: u64,
}

pub const PORT: &[Metric<Port>] = metrics! {
    /// The time from the decoding of an RPC call to its reply.
    rpc_duration_seconds: Histogram("TotalRequests", |own| &own.calls),
    /// RPC calls that were answered with an exception.
    rpc_errors_total: Number(NO_BEAN, 1.0, |own| own.refused as i64),
};

struct Workings {
    backlog: usize,
    waits: Timings,
    commits: Timings,
    refreshes: Refreshes,
}

const WORKINGS: &[Metric<Workings>] = metrics! {
    /// Calls that are waiting for the scheduler's thread.
    scheduler_backlog: Number("SchedulerDispatcherEventQueueSize", 1.0, |own| own.backlog as i64),
    /// The time for which a call has waited for the scheduler's thread.
    scheduler_wait_seconds: Histogram(NO_BEAN, |own| &own.waits),
    /// The time that the store, on disk or in ZooKeeper, has taken to make a write durable.
    store_commit_duration_seconds: Histogram(NO_BEAN, |own| &own.commits),
    /// Refreshes of the queues, by result.
    refreshes_total: By("result", &[
        ("applied", NO_BEAN, |own| own.refreshes.applied),
        ("refused", NO_BEAN, |own| own.refreshes.refused),
    ]),
    /// 1 from a refused refresh until one is applied. The files are then not what is in force.
    last_refresh_refused: Number(NO_BEAN, 1.0, |own| own.refreshes.is_last_refused.into()),
};

impl Port {
    fn of(traffic: &Traffic) -> Port {
        Port { calls: traffic.calls.timings(), refused: traffic.refused_calls.load(Relaxed) }
    }
}

impl Workings {
    fn of(server: &Shared) -> Workings {
        Workings {
            backlog: server.core.backlog(),
            waits: server.core.waits(),
            commits: server.commit_times(),
            refreshes: server.refreshes(),
        }
    }
}

pub fn write_series(
    out: &mut SeriesWriter<impl Write>,
    server: &Shared,
    cluster: &ClusterReport,
) -> io::Result<()> {
    let ports = (server.traffic.iter().zip(SERVICES))
        .map(|(traffic, (service, _))| (labels([("service", service)]), Port::of(traffic)));
    out.write_one(CLUSTER, Some(cluster))?;
    out.write(PORT, &Vec::from_iter(ports))?;
    out.write_one(WORKINGS, Some(&Workings::of(server)))
}

pub fn beans(
    site: &Site,
    cluster: &ClusterReport,
    nodes: Option<&[NodeReport]>,
    root: &QueueReport,
) -> Vec<Bean> {
    let (averages, workings) = (&site.averages, Workings::of(&site.server));
    let totals = object! {
        "tag.ClusterMetrics": "ResourceManager",
        "tag.Context": "yarn",
        "tag.Hostname": &site.hostname,
        "AMContainerAllocationDelayAvgTime": averages.recent("allocation", &cluster.allocation_delay),
        "AMLaunchDelayAvgTime": averages.recent("launch", &cluster.launch_delay),
        "AMRegisterDelayAvgTime": averages.recent("register", &cluster.register_delay),
        "ContainerAssignedPerSecond": averages.assignment_rate(root),
        "NumRebootedNMs": 0,
        "RmDispatcherEventQueueSize": 0,
    };
    let totals = totals.and(attributes(CLUSTER, cluster)).and(attributes(WORKINGS, &workings));
    let ports = site.server.traffic.iter().zip(SERVICES).map(|(traffic, (_, service))| {
        let port = Port::of(traffic);
        let calls = port.calls.count();
        let own = object! {
            "tag.port": traffic.port.to_string(),
            "tag.serverName": service,
            "tag.Context": "rpc",
            "tag.Hostname": &site.hostname,
            "RpcCallSuccesses": calls.saturating_sub(port.refused),
            "RpcProcessingTimeNumOps": calls,
            "RpcProcessingTimeAvgTime": averages.recent(service, &port.calls),
            // All ports wait in one line, for the manager's thread.
            "RpcQueueTimeNumOps": calls,
            "RpcQueueTimeAvgTime": averages.recent("waits", &workings.waits),
            "CallQueueLength": workings.backlog,
        };
        let name = format!("RpcActivityForPort{}", traffic.port);
        Bean::of_manager(&name, Vec::new(), own.and(attributes(PORT, &port)))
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

//! Which nodes may register, and how often they are told to heartbeat.

use heddle_manager::NodeRefusal;
use heddle_model::*;

use crate::cluster::*;
use crate::explain::site::Site;
use crate::explain::world::ONE;

fn register(
    cluster: &mut Cluster,
    host: &str,
    version: &str,
    has_address: bool,
) -> Result<(), NodeRefusal> {
    let size = Resources::new(4096, 100);
    cluster.nodes.insert(node(host), Node { size: size.clone(), ..Node::default() });
    let registration = NodeRegistration {
        id: node(host),
        http_port: 2,
        size,
        version: version.to_owned(),
        physical_cores: Some(10),
        label: None,
        running: Vec::new(),
        finished: Vec::new(),
        apps: Vec::new(),
        logs: Vec::new(),
        address: has_address.then(|| [127, 0, 0, 1].into()),
    };
    cluster.manager.register_node(registration, Rack::UNMAPPED.into())
}

#[test]
fn a_node_that_is_too_old_or_has_no_address_is_turned_away() {
    let lines = [
        ONE,
        "RM.nodemanager.minimum.version = EqualToRM; RM.resource-tracker.nm.ip-hostname-check = true",
    ];
    let mut cluster = Cluster::new(Site::of(&lines).settings());
    assert!(matches!(register(&mut cluster, "n1", "3.3.6", true), Err(NodeRefusal::TooOld { .. })));
    assert!(matches!(
        register(&mut cluster, "n1", "3.10.0", false),
        Err(NodeRefusal::NoAddress { .. })
    ));
    assert_eq!(register(&mut cluster, "n1", "3.4.2", true), Ok(()));
}

#[test]
fn a_busy_node_heartbeats_less_often_and_an_idle_one_more() {
    let scaling = ["scaling-enable = true", "min-ms = 600", "max-ms = 9000", "slowdown-factor = 8"];
    let lines = scaling.map(|line| format!("RM.nodemanagers.heartbeat-interval-{line}")).join(";");
    let mut cluster = Cluster::new(Site::of(&[ONE, &lines]).settings());
    for host in ["busy", "idle"] {
        register(&mut cluster, host, "", true).unwrap();
    }
    let mut interval = |host: &str, cpu: f32| {
        let mut heartbeat = cluster.next_heartbeat(&node(host));
        heartbeat.gauges.node.cpu = cpu;
        let HeartbeatReply::Continue(orders) = cluster.manager.node_heartbeat(heartbeat) else {
            panic!("{host} is unknown")
        };
        orders.next_heartbeat.as_millis()
    };
    assert_eq!([interval("busy", 10.0), interval("idle", 0.0)], [5000, 600]);

    // The busy node is not taken for silent while it does as it was told.
    cluster.wait(std::time::Duration::from_secs(4));
    let app = cluster.running("a");
    assert_eq!(cluster.allocate(app, asks(1, 1)).granted[0].node, node("busy"));
}

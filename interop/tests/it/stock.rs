//! The harness starts stock Hadoop, and both Heddle's client and Hadoop's own can talk to it.

use std::time::Duration;

use anyhow::Result;
use heddle_interop::{
    ManagerPorts, StockManager, StockNode, StockOptions, Tools, YarnCli, output_of, wait_for,
    write_single_queue_conf, write_site,
};
use heddle_wire::proto::{GetClusterNodesRequestProto, NodeStateProto};
use heddle_wire::{Client, Login};

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_stock_manager_reports_its_stock_node() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let conf = dir.path().join("conf");
    let ports = ManagerPorts::reserve()?;
    write_single_queue_conf(&conf, &ports, &[("yarn.nodemanager.resource.memory-mb", "3072")])?;
    let manager = StockManager::start(&conf, &StockOptions::new(&ports, &dir.path().join("rm")))?;
    let node = StockNode::start(&conf, &StockOptions::new(&ports, &dir.path().join("nm")))?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut client = Client::new(ports.client.address(), Login::user("ana"));
    let request =
        GetClusterNodesRequestProto { node_states: vec![NodeStateProto::NsRunning.into()] };
    let reports = wait_for("the node to register", Duration::from_secs(60), || {
        let reports = runtime.block_on(client.call(&request))?.node_reports;
        Ok((!reports.is_empty()).then_some(reports))
    })?;
    let [report] = &reports[..] else { panic!("expected one node: {reports:?}") };
    let id = report.node_id.as_ref().unwrap();
    assert_eq!((id.host(), id.port()), ("localhost", node.address().port().into()));
    assert_eq!(report.capability.as_ref().unwrap().memory(), 3072);

    let id = format!("localhost:{}", node.address().port());
    assert!(manager.rest("/ws/v1/cluster/nodes")?.contains(&id));
    let tools = Tools::find()?;
    for (cli, args, expected) in [
        (YarnCli::Node, &["-list"][..], id.as_str()),
        (YarnCli::Application, &["-list"], "Total number of applications"),
        (YarnCli::Queue, &["-status", "default"], "root.default"),
        (YarnCli::Admin, &["-getGroups", "ana"], "ana :"),
        (YarnCli::Cluster, &["--list-node-labels"], "Node Labels"),
    ] {
        let output = output_of(tools.yarn(cli, &conf)?.args(args))?;
        assert!(output.contains(expected), "{cli:?} printed: {output}");
    }
    Ok(())
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_stock_manager_that_cannot_start_says_why() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let conf = dir.path().join("conf");
    let ports = ManagerPorts::reserve()?;
    write_single_queue_conf(&conf, &ports, &[])?;
    let queues = [
        ("yarn.scheduler.capacity.root.queues", "half"),
        ("yarn.scheduler.capacity.root.half.capacity", "50"),
    ];
    write_site(&conf.join("capacity-scheduler.xml"), &queues)?;
    let started = StockManager::start(&conf, &StockOptions::new(&ports, &dir.path().join("rm")));
    let error = started.unwrap_err().to_string();
    assert!(error.contains("it ended") && error.contains("Caused by"), "{error}");
    Ok(())
}

/// Maximums of each form, a parent with no children, and rules that make queues.
const POOLS: &str = r#"<allocations>
  <queue name="root"><aclSubmitApps> </aclSubmitApps><aclAdministerApps>yarn</aclAdministerApps>
    <queue name="etl"><weight>3</weight><maxResources>20480 mb, 8 vcores</maxResources><aclSubmitApps>bo</aclSubmitApps></queue>
    <queue name="users" type="parent"><maxResources>50% memory, 30% cpu</maxResources><aclSubmitApps>ana,bo</aclSubmitApps></queue>
  </queue>
  <defaultFairSharePreemptionTimeout>30</defaultFairSharePreemptionTimeout>
  <queuePlacementPolicy>
    <rule name="specified"/>
    <rule name="nestedUserQueue"><rule name="default" queue="users"/></rule>
  </queuePlacementPolicy>
</allocations>"#;

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn stock_starts_on_a_converted_directory_and_places_as_the_fair_scheduler_did() -> Result<()> {
    let (dir, ports) = (tempfile::tempdir()?, ManagerPorts::reserve()?);
    let (fair, conf) = (dir.path().join("fair"), dir.path().join("conf"));
    let site = [heddle_interop::FAIR_SCHEDULER, ("yarn.scheduler.fair.preemption", "true")];
    write_single_queue_conf(&fair, &ports, &site)?;
    std::fs::write(fair.join("fair-scheduler.xml"), POOLS)?;
    output_of(
        Tools::find()?
            .heddle()?
            .args(["convert", "--to", "capacity", "--conf"])
            .arg(&fair)
            .arg("--out")
            .arg(&conf),
    )?;
    let _stock = StockManager::start(&conf, &StockOptions::new(&ports, &dir.path().join("rm")))?;
    let cases = [
        ("bo", "etl", Some("root.etl")),
        ("ana", "etl", None),
        ("yarn", "fresh", Some("root.fresh")),
        ("ana", "default", Some("root.users.ana")),
        ("cy", "default", None),
    ];
    for (number, (user, queue, wanted)) in (1..).zip(cases) {
        let id = format!("application_1_000{number}");
        let body = serde_json::json!({"application-id": id, "unmanaged-AM": true, "am-container-spec": {}, "queue": queue});
        ports.site().send(
            "POST",
            &format!("/ws/v1/cluster/apps?user.name={user}"),
            &[],
            &body.to_string(),
        )?;
        let placed = crate::real::eventually("a verdict", || {
            match ports.site().rest(&format!("apps/{id}")) {
                Ok(own) if own["app"]["state"] == "ACCEPTED" => {
                    Some(own["app"]["queue"].as_str().map(str::to_owned))
                }
                Ok(own) if own["app"]["state"] != "FAILED" => None,
                _ => Some(None),
            }
        });
        assert_eq!(placed.as_deref(), wanted, "{user} in {queue}");
    }
    Ok(())
}

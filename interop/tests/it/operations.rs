//! What administrators do to a cluster of stock NodeManagers.

use std::fs;

use heddle_interop::*;

use crate::real::*;

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_node_is_resized_drained_shut_out_and_let_in_again() {
    let site = Site::new(&[("yarn.resourcemanager.nodes.exclude-path", "exclude")]);
    let exclude = |hosts: &str| fs::write(site.conf.join("exclude"), hosts).unwrap();
    exclude("");
    let (_server, mut node) = (site.serve(), site.node("n1"));
    let mut job = site.run_until("go");
    site.await_app(|app| app["runningContainers"] == 1);

    exclude("# to be repaired\r\nlocalhost\r\n");
    let id = node_id(&node);
    let transcript = site.yarn(&[
        &format!("rmadmin -updateNodeResource {id} 6144 6"),
        &format!("node -status {id}"),
        "rmadmin -refreshNodes -g 600 -server",
        "node -list -all",
    ]);
    assert!(
        transcript.contains("Memory-Capacity : 6144MB") && transcript.contains("DECOMMISSIONING"),
        "{transcript}"
    );
    assert!(
        node.rest("/ws/v1/node/info").unwrap().contains(r#""totalPmemAllocatedContainersMB":6144"#)
    );
    site.signal("go");
    assert!(job.wait(TIMEOUT).unwrap().success());
    site.await_node(&node, "DECOMMISSIONED");
    node.process().wait(TIMEOUT).unwrap();

    let scratch = site.path("n2");
    let refused = StockNode::start(&site.conf, &StockOptions::new(&site.ports, &scratch));
    refused.map(|mut node| node.process().wait(TIMEOUT).unwrap()).ok();
    assert!(
        site.log("n2/server.log").contains("is excluded (yarn.resourcemanager.nodes.exclude-path")
    );

    exclude("");
    site.yarn(&["rmadmin -refreshNodes"]);
    let mut node = site.node("n3");
    let mut job = site.run_until("never");
    site.await_app(|app| app["runningContainers"] == 1);
    exclude("127.0.0.1");
    site.yarn(&["rmadmin -refreshNodes"]);
    assert!(!job.wait(TIMEOUT).unwrap().success());
    assert!(site.log("never.log").contains("its node was decommissioned"), "{}", job.log_tail());
    node.process().wait(TIMEOUT).unwrap();
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn jobs_go_on_through_new_keys_and_only_those_who_may_can_kill_them() {
    let site = Site::new(&[
        ("yarn.am.liveness-monitor.expiry-interval-ms", "10000"),
        ("yarn.nm.liveness-monitor.expiry-interval-ms", "10000"),
        ("yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs", "31"),
        ("yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs", "31"),
        ("yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs", "31"),
        ("hadoop.proxyuser.livy.users", "ana"),
        ("hadoop.proxyuser.livy.hosts", "localhost"),
    ]);
    let (_server, _node) = (site.serve(), site.node("n1"));
    let mut old = site.run_until("go");
    site.await_app(|app| app["runningContainers"] == 1);
    let mut doomed = site.run_until("never");
    let app = site.await_app(|app| {
        app["id"].as_str().unwrap().ends_with('2') && app["runningContainers"] == 1
    });
    let id = app["id"].as_str().unwrap();

    let route = format!("/ws/v1/cluster/apps/{id}/state?user.name=ana");
    let from_elsewhere = [("Origin", "http://elsewhere.example"), ("Sec-Fetch-Site", "cross-site")];
    let reply = site.ports.site().send("PUT", &route, &from_elsewhere, r#"{"state":"KILLED"}"#);
    assert_eq!(reply.unwrap().status, 403);
    let kill_as = |user: &str| {
        let mut yarn = site.tools.yarn(YarnCli::Application, &site.conf).unwrap();
        output_of(
            yarn.env("HADOOP_USER_NAME", "livy").env("HADOOP_PROXY_USER", user).args(["-kill", id]),
        )
    };
    let refusal = kill_as("bo").unwrap_err().to_string();
    assert!(refusal.contains("user livy may not act as bo"), "{refusal}");
    assert_eq!(site.rest(&format!("apps/{id}/state"))["state"], "RUNNING");
    kill_as("ana").unwrap();
    doomed.wait(TIMEOUT).unwrap();
    assert!(site.log("never.log").contains("killed by user ana"), "{}", doomed.log_tail());

    eventually("three new keys", || {
        (site.log("heddle.log").matches("a new key signs").count() >= 3).then_some(())
    });
    assert_eq!(site.output(&["run", "--", "echo", "hi"]), "hi\n");
    site.signal("go");
    assert!(old.wait(TIMEOUT).unwrap().success());
}

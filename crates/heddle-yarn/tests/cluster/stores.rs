//! A store knows its cluster, and follows it into ZooKeeper and out again.

use std::fs;

use heddle_interop::{ManagerPorts, ZooKeeper, write_single_queue_conf};
use serde_json::json;

use crate::site::*;

#[test]
fn another_clusters_store_stops_the_start_until_it_is_adopted() {
    let mut site = Site::started(&[]);
    let waiting = site.submit("true", json!({}));
    site.stop();
    let refusal = site.refusal(&mut site.heddle(&["serve", "--data", "data"]));
    assert!(refusal.contains("belongs to the cluster whose nodes call 127.0.0.1:"), "{refusal}");
    assert!(!site.path("data/conf").exists());

    site.ports = ManagerPorts::reserve().unwrap();
    write_single_queue_conf(&site.path("conf"), &site.ports, &[]).unwrap();
    assert!(site.refusal(&mut site.serve()).contains("--adopt-store"));
    site.start_with(&["--adopt-store"]);
    site.start();
    assert_eq!((site.app(waiting)["state"].as_str(), site.starts(waiting)), (Some("ACCEPTED"), 0));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn switching_failover_on_and_off_carries_the_state_over() {
    let (mut site, mut apps) = (Site::started(&[]), Vec::new());
    for is_on in [true, false, true] {
        let [killed, waiting] = [(); 2].map(|()| site.submit("true", json!({})));
        for id in apps.pop().into_iter().map(|(id, _)| id).chain([killed]) {
            site.output(&["kill", &id.to_string()]);
            apps.push((id, "KILLED"));
        }
        apps.push((waiting, "ACCEPTED"));
        site.kill();
        site.set_failover(is_on);
        site.start();
        for (id, state) in &apps {
            assert_eq!(site.app(*id)["state"], *state, "{id} with failover {is_on}");
        }
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn no_other_manager_starts_on_what_is_left_in_zookeeper_or_hides_a_file() {
    let mut site = Site::new(&[]);
    site.set_failover(true);
    site.start();
    site.stop();
    site.set_failover(false);
    site.start();
    site.output(&["kill", &site.submit("true", json!({})).to_string()]);
    site.stop();
    site.set_failover(true);
    let refusal = site.refusal(&mut site.heddle(&["serve", "--conf", "conf", "--data", "other"]));
    assert!(
        refusal.contains("data/state.redb on") && refusal.contains("start that manager first"),
        "{refusal}"
    );

    fs::copy(site.path("data/state.redb"), site.path("other/state.redb")).unwrap();
    site.start();
    site.stop();
    let refusal = site.refusal(&mut site.heddle(&["serve", "--conf", "conf", "--data", "other"]));
    assert!(
        refusal.contains("has a state already") && refusal.contains("with 0 applications"),
        "{refusal}"
    );
}

#[test]
fn with_labels_on_a_new_store_needs_them_imported_or_declined() {
    let labels = ("yarn.node-labels.enabled", "true");
    let old = Site::started(&[labels, ("heddle.node-labels.start-empty", "true")]);
    let add = |site: &Site, name: &str| {
        let body = json!({ "nodeLabelInfo": { "name": name } }).to_string();
        site.ports.site().send("POST", "/ws/v1/cluster/add-node-labels", &[], &body).unwrap();
    };
    add(&old, "gpu");

    let mut site = Site::new(&[labels]);
    for _ in 0..2 {
        assert!(site.refusal(&mut site.serve()).contains("none have been imported"));
    }
    let labels = |site: &Site| site.ports.site().text("/ws/v1/cluster/get-node-labels").unwrap();
    let import =
        ["import-labels", &format!("http://{}", old.ports.web.address()), "--data", "data"];
    site.output(&import);
    site.start();
    add(&site, "ssd");
    site.start();
    assert!(labels(&site).contains("gpu") && labels(&site).contains("ssd"));

    site.stop();
    site.output(&import);
    site.start();
    assert!(labels(&site).contains("gpu") && !labels(&site).contains("ssd"));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_manager_that_had_a_state_does_not_start_on_an_empty_zookeeper() {
    let mut site = Site::new(&[]);
    site.set_failover(true);
    site.start();
    let waiting = site.submit("true", json!({}));
    site.stop();
    let (home, right) = (tempfile::tempdir().unwrap(), site.zookeeper.take());
    site.zookeeper = Some(ZooKeeper::start(home.path()).unwrap());
    site.set_failover(true);
    assert!(
        site.refusal(&mut site.serve())
            .contains("is empty, but this manager's cluster had a state")
    );

    site.zookeeper = right;
    site.set_failover(false);
    site.start();
    assert_eq!(site.app(waiting)["state"], "ACCEPTED");
}

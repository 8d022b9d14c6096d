//! The store: what a start finds in it, and what it refuses.

use std::fs;
use std::path::Path;
use std::time::Duration;

use heddle_interop::Web;
use heddle_store::{Embedded, Ensemble, Grant, Tree};
use serde_json::{Value, json};

use crate::harness::*;
use crate::site::Site;

const SITE: [(&str, &str); 4] = [
    ("heddle.node-labels.start-empty", "true"),
    ("yarn.node-labels.enabled", "true"),
    ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "200"),
    ("yarn.cluster.max-application-priority", "5"),
];
const QUEUES: [(&str, &str); 3] =
    [("root.queues", "default,b"), ("root.default.capacity", "50"), ("root.b.capacity", "50")];

/// What the stores in `tests/stores` were made with.
fn fill(cluster: &Cluster) {
    assert_eq!(cluster.output(&["run", "--", "echo", "hi"]), "hi\n");
    let [killed, moved] = ["ana", "bo"].map(|user| cluster.submit(user, "default"));
    let late = json!({
        "application-id": "application_1_9", "application-name": "waiting", "application-tags": { "tag": "nightly" },
        "am-container-spec": { "commands": { "command": "true" } }, "resource": { "memory": 64 },
        "app-node-label-expression": "gpu",
    });
    for (method, route, body) in [
        ("PUT", format!("apps/{killed}/state"), json!({ "state": "KILLED" })),
        ("PUT", format!("apps/{moved}/queue"), json!({ "queue": "b" })),
        ("PUT", format!("apps/{moved}/priority"), json!({ "priority": 3 })),
        (
            "POST",
            "add-node-labels".to_owned(),
            json!({ "nodeLabelInfo": { "name": "gpu", "exclusivity": false } }),
        ),
        ("POST", "nodes/n7/replace-labels?labels=gpu".to_owned(), json!({})),
        ("POST", "apps?user.name=ana".to_owned(), late),
    ] {
        let reply = cluster.send(method, &route, &body.to_string());
        assert!(reply.status < 300, "{reply:?}");
    }
}

fn assert_filled(web: Web, output: impl Fn(&[&str]) -> String) {
    let apps = || serde_json::from_str::<Vec<Value>>(&output(&["apps", "--json"])).unwrap();
    let row = |app: &Value| {
        json!([app["name"], app["queue"], app["state"], app["final_status"], app["priority"]])
    };
    let expected = json!([
        ["waiting", "root.default", "ACCEPTED", "UNDEFINED", 0],
        ["echo hi", "root.default", "FINISHED", "SUCCEEDED", 0],
        ["N/A", "root.default", "KILLED", "KILLED", 0],
        ["N/A", "root.b", "ACCEPTED", "UNDEFINED", 3],
    ]);
    assert_eq!(Value::from_iter(apps().iter().map(row)), expected);
    let labels = &web.rest("get-node-to-labels").unwrap()["nodeToLabels"]["entry"];
    assert_eq!(
        *labels,
        json!({ "key": "n7:0", "value": { "nodeLabelInfo": { "name": "gpu", "exclusivity": "false" } } })
    );
    assert_eq!(output(&["run", "--", "echo", "hi"]), "hi\n");
    let waiting = &apps()[0];
    assert!(waiting["diagnostics"].as_str().unwrap().contains("gpu"), "{waiting}");
}

/// `HEDDLE_SAVE_STORE` names a file for a copy, to check in when the format changes.
#[test]
fn all_that_was_acknowledged_is_there_after_a_crash() {
    let mut cluster = Cluster::with(&SITE, &QUEUES);
    fill(&cluster);
    if let Some(copy) = std::env::var_os("HEDDLE_SAVE_STORE") {
        fs::copy(cluster.dir.path().join("data/state.redb"), copy).unwrap();
    }
    cluster.restart();
    assert_filled(cluster.ports.site(), |args| cluster.output(args));
}

#[test]
fn the_logs_of_an_ended_application_are_there_after_a_crash() {
    let mut cluster = Cluster::start();
    cluster.output(&["run", "--", "echo", "hi"]);
    let app = cluster.last_app();
    cluster.restart();
    let logs = cluster.output(&["logs", app["id"].as_str().unwrap(), "--file", "stdout"]);
    assert_eq!(logs, "hi\n");
}

#[test]
fn the_log_names_just_the_applications_that_a_restart_ends() {
    let mut cluster = Cluster::with(&SITE, &QUEUES);
    let [killed, lost, _kept] = ["b", "b", "default"].map(|queue| cluster.submit("ana", queue));
    cluster.output(&["kill", &killed]);
    write_queues(&cluster.conf(), &ONE_QUEUE);
    cluster.restart();
    let log = cluster.log();
    assert!(log.contains(&format!("{lost} could not go on")), "{log}");
    assert_eq!(log.matches("could not go on").count(), 1, "{log}");
}

fn earlier_stores() -> Vec<Vec<u8>> {
    let stores = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores")).unwrap();
    let unpack = |store| std::process::Command::new("gzip").arg("-dc").arg(store).output().unwrap();
    let stores: Vec<_> = stores.map(|entry| unpack(entry.unwrap().path()).stdout).collect();
    assert!(!stores.is_empty());
    stores
}

/// It has the settings that the stores were made with, and a node.
fn site_for_earlier_stores() -> Site {
    let site = Site::new(&SITE);
    site.set_queues(&QUEUES);
    fs::create_dir(site.path("data")).unwrap();
    site
}

fn assert_opens(mut site: Site) {
    // The second start is on what the first has written.
    site.start_with(&["--adopt-store"]);
    site.start();
    let node = site.start_node(10240);
    assert_filled(site.ports.site(), |args| site.output(args));
    site.runtime.block_on(node.stop());
}

#[test]
fn the_stores_of_all_earlier_versions_open() {
    for store in earlier_stores() {
        let site = site_for_earlier_stores();
        fs::write(site.path("data/state.redb"), store).unwrap();
        assert_opens(site);
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn so_do_their_records_in_zookeeper() {
    for store in earlier_stores() {
        let mut site = site_for_earlier_stores();
        site.set_failover(true);
        fs::write(site.path("earlier.redb"), &store).unwrap();
        let anyone =
            vec![Grant { scheme: "world".into(), id: "anyone".into(), rights: "rwcda".into() }];
        let ensemble = Ensemble {
            quorum: site.zookeeper.as_ref().unwrap().address().to_string(),
            session_timeout: Duration::from_secs(10),
            logins: Vec::new(),
            handshake: None,
        };
        site.runtime.block_on(async {
            let file = Embedded::open(site.path("earlier.redb")).await.unwrap();
            let records = file.load().await.unwrap();
            // Only the first format has one node for each key. The start moves a later one into Hadoop's layout.
            if records["format"] != b"1" {
                return fs::write(site.path("data/state.redb"), &store).unwrap();
            }
            let (mut tree, root) = (Tree::default(), "/heddle/test");
            tree.begin_group();
            for (key, value) in records {
                tree.put(root, &format!("{root}/{key}"), value);
            }
            ensemble.write(root, &mut tree, &anyone).await.unwrap();
        });
        assert_opens(site);
    }
}

#[test]
fn none_of_them_passes_for_the_one_machine_clusters() {
    for store in earlier_stores() {
        let site = site_for_earlier_stores();
        fs::rename(site.path("conf"), site.path("data/conf")).unwrap();
        fs::write(site.path("data/state.redb"), store).unwrap();
        let refusal = site.refusal(&mut site.heddle(&["serve", "--data", "data"]));
        assert!(refusal.contains("and this is the one-machine cluster"), "{refusal}");
    }
}

#[test]
fn a_store_that_is_in_use_or_cut_short_stops_the_start() {
    let mut cluster = Cluster::start();
    let refusal = failure(&mut cluster.heddle(&["serve", "--conf", "conf", "--data", "data"]));
    assert!(refusal.contains("another `heddle serve` is using"), "{refusal}");

    cluster.submit("ana", "default");
    cluster.server.process().kill().unwrap();
    let store = cluster.dir.path().join("data/state.redb");
    let whole = fs::read(&store).unwrap();
    for length in [whole.len() / 2, 4096, 0] {
        fs::write(&store, &whole[..length]).unwrap();
        let refusal = failure(&mut cluster.heddle(&SERVE));
        assert!(
            refusal.contains("state.redb") && refusal.contains("put a backup in its place"),
            "{refusal}"
        );
        assert_eq!(fs::read(&store).unwrap().len(), length);
    }
    fs::write(&store, whole).unwrap();
    cluster.restart();
    assert_eq!(cluster.last_app()["user"], "ana");
}

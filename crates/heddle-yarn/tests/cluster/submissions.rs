//! The cluster's own rules for submissions. `interop` compares them with stock's.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::*;

const QUEUES: [(&str, &str); 4] = [
    ("root.queues", "default,a,b"),
    ("root.default.capacity", "50"),
    ("root.a.capacity", "25"),
    ("root.b.capacity", "25"),
];

fn report(cluster: &Cluster, id: &str) -> Value {
    cluster.ports.site().rest(&format!("apps/{id}")).unwrap()["app"].take()
}

#[test]
fn the_preprocessor_follows_its_file_and_its_changes_outlast_a_restart() {
    let dir = TempDir::new().unwrap();
    let [rules, hosts] = ["rules", "hosts"].map(|name| dir.path().join(name));
    fs::write(&hosts, "127.0.0.1 gateway.corp localhost\n").unwrap();
    fs::write(&rules, "gateway.corp Q=a TA=gated\n* Q=nowhere\n").unwrap();
    let site = [
        ("yarn.resourcemanager.submission-preprocessor.enabled", "true"),
        ("yarn.resourcemanager.submission-preprocessor.file-path", rules.to_str().unwrap()),
        ("yarn.resourcemanager.submission-preprocessor.file-refresh-interval-ms", "100"),
        ("yarn.resourcemanager.application.max-tags", "0"),
        ("heddle.hosts-file", hosts.to_str().unwrap()),
    ];
    let mut cluster = Cluster::with(&site, &QUEUES);
    let by_rest = cluster.submit("ana", "b");
    cluster.output(&["run", "--", "true"]);
    let by_rpc = cluster.last_app()["id"].as_str().unwrap().to_owned();

    let edit = |text: &str, logged: &str| {
        fs::write(&rules, text).unwrap();
        eventually(logged, || cluster.log().contains(logged).then_some(()));
        report(&cluster, &cluster.submit("ana", "default"))["queue"].take()
    };
    assert_eq!(edit("gateway.corp QUEUE=b\n", "the old ones stay in force"), "root.a");
    assert!(cluster.log().contains("is no key"), "{}", cluster.log());
    assert_eq!(edit("^gate Q=b\n", "reloaded"), "root.b");

    cluster.restart();
    for app in [by_rest, by_rpc].map(|id| report(&cluster, &id)) {
        assert_eq!([&app["queue"], &app["applicationTags"]], ["root.a", "gated"]);
    }
}

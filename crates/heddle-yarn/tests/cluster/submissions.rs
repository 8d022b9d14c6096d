//! The cluster's own rules for submissions. `interop` compares them with stock's.

use std::fs;

use heddle_interop::add_to_site;
use serde_json::{Value, json};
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
    fs::write(&rules, "gateway.corp Q=a TA=Gated\n* Q=nowhere\n").unwrap();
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
        cluster.await_log(logged);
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

#[test]
fn a_tag_places_a_services_application_and_keeps_its_case_only_if_asked() {
    let mut cluster = Cluster::with(
        &[
            ("yarn.resourcemanager.application-tag-based-placement.enable", "true"),
            ("yarn.resourcemanager.application-tag-based-placement.username.whitelist", "hive"),
            ("yarn.scheduler.capacity.queue-mappings", "u:Ana:a,u:ana:b"),
        ],
        &QUEUES,
    );
    let submit = |id: &str, tag: &str| {
        let body = json!({ "application-id": id, "unmanaged-AM": true, "application-tags": { "tag": tag } });
        cluster.send("POST", "apps?user.name=hive", &body.to_string())
    };
    assert_eq!(submit("application_1_1", "userid=Ana").status, 202);
    let keeps_case =
        ("yarn.resourcemanager.application-tag-based-placement.force-lowercase", "false");
    add_to_site(&cluster.conf().join("yarn-site.xml"), &[keeps_case]).unwrap();
    cluster.output(&["refresh"]);
    assert_eq!(submit("application_1_2", "userid=Ana").status, 202);
    let refusal = submit("application_1_3", &format!("userid={}", "x".repeat(5000)));
    assert!(refusal.status == 400 && refusal.body.contains("tag userid may have"), "{refusal:?}");

    cluster.restart();
    let listed = cluster.ports.site().rest("apps?applicationTags=userid%3DAna").unwrap();
    let apps = listed["apps"]["app"].as_array().unwrap().iter();
    let mut placed = Vec::from_iter(
        apps.map(|app| ["queue", "user", "applicationTags"].map(|key| app[key].as_str().unwrap())),
    );
    placed.sort();
    assert_eq!(placed, [["root.a", "hive", "userid=Ana"], ["root.b", "hive", "userid=ana"]]);
}

//! `heddle explain`, its route and the diagnostics, against real containers.

use std::fs;

use serde_json::Value;

use crate::harness::*;

const QUEUES: [(&str, &str); 4] = [
    ("root.queues", "etl,adhoc"),
    ("root.etl.capacity", "80"),
    ("root.adhoc.capacity", "20"),
    ("root.adhoc.user-limit-factor", "0.50"),
];

/// The status, and the body.
fn get(cluster: &Cluster, path: &str) -> (u16, Value) {
    let reply = cluster.send("GET", &format!("apps/{path}"), "");
    (reply.status, serde_json::from_str(&reply.body).unwrap())
}

#[test]
fn the_command_the_route_and_the_diagnostics_agree_and_the_advice_works() {
    let closed = [("yarn.acl.enable", "true"), ("yarn.admin.acl", "root")];
    let queues = [&QUEUES[..], &[("root.acl_administer_queue", "root")]].concat();
    let cluster = Cluster::with(&closed, &queues);
    let mut run =
        cluster.heddle(&["run", "--queue", "adhoc", "--containers", "5", "--", "sleep", "600"]);
    let _job = Background::start(run.env("HADOOP_USER_NAME", "ana"));
    let app =
        eventually("the limit", || Some(cluster.last_app()).filter(|app| app["containers"] == 2));
    let id = app["id"].as_str().unwrap();

    let json: Value = serde_json::from_str(&cluster.output(&["explain", id, "--json"])).unwrap();
    let by_route = get(&cluster, &format!("{id}/explain?user.name=ana")).1;
    // Only the lengths of time have grown.
    assert_eq!(
        json["waits"][0]["reasons"][0]["remedies"][0],
        by_route["waits"][0]["reasons"][0]["remedies"][0]
    );
    assert!(json["waited_ms"].as_u64().unwrap() <= by_route["waited_ms"].as_u64().unwrap());
    assert_eq!(json["summary"], cluster.last_app()["diagnostics"]);
    let reason = &json["waits"][0]["reasons"][0];
    assert_eq!((&reason["code"], &reason["used"]["memory"]), (&"user_limit".into(), &2048.into()));
    assert_eq!(reason["holders"][0]["app"], id);
    let words = cluster.output(&["explain", id]);
    assert!(words.starts_with(json["summary"].as_str().unwrap()), "{words}");
    assert!(words.contains(reason["remedies"][0]["text"].as_str().unwrap()), "{words}");

    assert!(words.contains("Result    starts in about"), "{words}");

    let overview = cluster.output(&["explain", "--queue", "adhoc"]);
    assert!(overview.starts_with("1 application is waiting in queue root.adhoc."), "{overview}");
    assert!(overview.contains(reason["remedies"][0]["text"].as_str().unwrap()), "{overview}");
    let all: Value = serde_json::from_str(&cluster.output(&["explain", "--json"])).unwrap();
    assert_eq!(
        (&all["groups"][0]["apps"][0], &all["fix"]["result"]["apps_started"]),
        (&id.into(), &1.into())
    );
    let hidden: Value =
        serde_json::from_str(&cluster.send("GET", "explain?user.name=bo", "").body).unwrap();
    assert_eq!((&hidden["more_apps"], &hidden["fix"]), (&1.into(), &Value::Null));
    assert_eq!(cluster.send("GET", "explain?queue=none", "").status, 404);
    assert!(failure(&mut cluster.heddle(&["explain", "--queue", "none"])).contains("none"));

    let denied = failure(cluster.heddle(&["explain", id]).env("HADOOP_USER_NAME", "bo"));
    assert!(denied.contains("bo may not view"), "{denied}");
    assert_eq!(get(&cluster, &format!("{id}/explain?user.name=bo")).0, 403);
    assert_eq!(get(&cluster, "application_1_0001/explain").0, 404);

    let change = &reason["remedies"][0]["changes"][0];
    let file = cluster.dir.path().join(change["file"].as_str().unwrap());
    let text = fs::read_to_string(&file).unwrap();
    let line = text.lines().nth(change["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(line.contains(change["key"].as_str().unwrap()), "{line}");
    fs::write(&file, text.replace("0.50", change["value"].as_str().unwrap())).unwrap();
    cluster.output(&["refresh"]);
    eventually("all five", || (cluster.last_app()["containers"] == 5).then_some(()));
    assert!(cluster.output(&["explain", id]).starts_with("The application is not waiting."));
}

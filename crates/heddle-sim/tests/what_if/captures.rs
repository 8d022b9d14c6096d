//! Saved replies of the REST API.

use heddle_sim::what_if::{Nodes, Options};
use serde_json::{Value, json};

use crate::{Desk, assert_has, times_to_finish};

const T0: u64 = 1_700_000_000_000;

/// It waits 2 s, then runs for `seconds` with an AM of 1 GiB and `width` containers of 2 GiB.
fn app(number: u32, at: u64, seconds: u64, width: u64) -> Value {
    let started = T0 + at * 1000;
    json!({
        "id": format!("application_{T0}_{number:04}"), "name": format!("job{number}"),
        "user": "ana", "queue": "a", "applicationType": "YARN",
        "startedTime": started, "launchTime": started + 2000,
        "finishedTime": started + 2000 + seconds * 1000, "elapsedTime": 2000 + seconds * 1000,
        "memorySeconds": seconds * (1024 + width * 2048), "vcoreSeconds": seconds * (1 + width),
    })
}

fn with(mut app: Value, changes: Value) -> Value {
    app.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    app
}

fn reply(apps: &[Value]) -> String {
    serde_json::to_string_pretty(&json!({"apps": {"app": apps}})).unwrap()
}

/// Two nodes of 16 GiB: one as Hadoop 2 lists it, and one as Hadoop 3 does.
fn desk(changes: &[(&str, &str)]) -> Desk {
    let desk = Desk::new().conf("now", changes);
    let nodes = json!({"nodes": {"node": [
        {"state": "RUNNING", "usedMemoryMB": 4096, "availMemoryMB": 12288, "usedVirtualCores": 4, "availableVirtualCores": 12},
        {"state": "RUNNING", "totalResource": {"memory": 16384, "vCores": 16}},
        {"state": "LOST", "totalResource": {"memory": 16384, "vCores": 16}},
    ]}});
    desk.write("nodes.json", nodes.to_string());
    desk
}

#[test]
fn an_application_uses_what_it_used_for_as_long_as_it_did() {
    let text = reply(&[app(1, 0, 600, 4), app(2, 100, 300, 0)]);
    let report = desk(&[]).report("apps.json", &text);
    assert_eq!((report.workload.nodes, report.workload.memory), (2, 32768));
    let (real, played) = (report.recorded.unwrap(), &report.runs[0]);
    assert_eq!(times_to_finish(&real), [Some(602.0), Some(302.0)]);
    assert_eq!(real.queues["root.a"].start_wait_s.unwrap().max, 2.0);
    assert_eq!(real.cluster.memory_utilisation, 0.295889);
    assert_eq!(times_to_finish(played), [Some(600.0), Some(300.0)]);
    assert!((played.cluster.memory_utilisation - 0.2968).abs() < 0.003, "{played:?}");
    assert!((played.cluster.vcore_utilisation - 0.1719).abs() < 0.003, "{played:?}");
    desk(&[]).reads_as_saved("apps.json", &text);
}

#[test]
fn more_demand_ends_sooner_and_fewer_nodes_later() {
    let (desk, text) = (desk(&[]), reply(&[app(1, 0, 600, 7)]));
    let finish = |options| {
        times_to_finish(&desk.play("apps.json", &text, options).unwrap().runs[0])[0].unwrap()
    };
    assert_eq!(finish(Options { demand: Some(2.0), ..Options::default() }), 300.0);
    let small =
        Options { nodes: Some(Nodes::Count(1)), node_memory: Some(8192), ..Options::default() };
    // Three containers fit beside the AM.
    assert!((finish(small) - 1400.0).abs() < 30.0);
}

#[test]
fn a_preempted_executor_does_not_start_its_hours_again() {
    let desk = desk(&[("yarn.resourcemanager.scheduler.monitor.enable", "true")]);
    let spark = |number, at, seconds, width, queue| {
        with(app(number, at, seconds, width), json!({"applicationType": "SPARK", "queue": queue}))
    };
    let options = Options { am_memory: Some(1024), ..Options::default() };
    let text = reply(&[spark(1, 0, 7200, 15, "a"), spark(2, 7000, 60, 4, "b")]);
    let run = desk.play("apps.json", text, options).unwrap().runs.remove(0);
    assert_eq!(run.queues["root.a"].preempted, 4);
    assert!((7200.0..7400.0).contains(&run.apps[0].time_to_finish_s.unwrap()), "{:?}", run.apps);
}

#[test]
fn what_cannot_be_played_as_it_was_is_stated() {
    let running = json!({"finishedTime": 0});
    let report = desk(&[]).report(
        "apps.json",
        reply(&[
            with(app(1, 0, 1_000_300, 1), running),
            app(900, 1_000_000, 100, 1),
            with(app(901, 1_000_010, 0, 0), json!({"launchTime": 0, "finishedTime": 0})),
        ]),
    );
    assert_eq!(report.runs[0].duration_s, 303.0);
    assert_has(&report.workload.assumptions, "had used no container: 1 application");
    assert_has(&report.workload.assumptions, "as far as they had come: 1 application");
    assert_has(&report.workload.assumptions, "played from there: 1 application");
}

#[test]
fn replies_that_overlap_count_each_application_once() {
    let text = reply(&[app(1, 0, 10, 1), app(2, 5, 10, 1)])
        + &reply(&[app(2, 5, 10, 1), app(3, 9, 10, 1)]);
    assert_eq!(desk(&[]).report("apps.json", text).workload.applications, 3);
}

#[test]
fn a_queue_that_is_gone_is_left_to_the_rules() {
    let text = reply(&[with(app(1, 0, 10, 1), json!({"queue": "root.old"}))]);
    let run = desk(&[("queue-mappings", "u:ana:b")]).report("apps.json", text).runs.remove(0);
    assert_eq!(run.apps[0].queue.as_deref(), Some("root.b"));
    assert_has(&run.notes, "chose another queue for 1 application");
}

#[test]
fn acls_are_checked_only_when_the_groups_are_given() {
    let desk = desk(&[
        ("yarn.acl.enable", "true"),
        ("root.acl_submit_applications", " "),
        ("root.acl_administer_queue", " "),
        ("root.a.acl_submit_applications", " analysts"),
    ]);
    let text = reply(&[app(1, 0, 10, 1), with(app(2, 0, 10, 1), json!({"user": "bo"}))]);
    assert_eq!(desk.report("apps.json", &text).runs[0].cluster.rejected, 0);
    let groups = Some(desk.write("groups", "\u{feff}ana : staff analysts\r\n\r\nbo : staff\r\n"));
    let run = desk
        .play("apps.json", text, Options { groups, ..Options::default() })
        .unwrap()
        .runs
        .remove(0);
    assert_eq!((run.users["ana"].rejected, run.users["bo"].rejected), (0, 1));
}

#[test]
fn only_a_shared_label_lends_its_nodes() {
    let desk = desk(&[]);
    let node = |labels: &[&str]| json!({"state": "RUNNING", "nodeLabels": labels, "totalResource": {"memory": 8192, "vCores": 8}});
    desk.write("nodes.json", json!({"nodes": {"node": [node(&[]), node(&["gpu"])]}}).to_string());
    let text = reply(&[app(1, 0, 300, 6)]);
    let exclusive = desk.report("apps.json", &text);
    assert_has(&exclusive.workload.assumptions, "every label is exclusive");
    desk.write("labels.json", r#"{"nodeLabelInfo": {"name": "gpu", "exclusivity": "false"}}"#);
    let shared = desk.report("apps.json", &text);
    assert!(exclusive.runs[0].duration_s > 550.0 && shared.runs[0].duration_s < 350.0);
}

#[test]
fn a_reply_that_was_saved_wrongly_gets_its_cause() {
    let (desk, good) = (desk(&[]), reply(&[app(1, 0, 10, 1)]));
    for (text, cause) in [
        ("<?xml version=\"1.0\"?><apps/>".to_owned(), "is XML"),
        (format!("HTTP/1.1 200 OK\r\n\r\n{good}"), "headers of an HTTP reply"),
        (good[..good.len() / 2].to_owned(), "cut short"),
        (good.replace("\"user\"", "\"owner\""), "missing field `user`"),
        (r#"{"apps": null}"#.to_owned(), "no application"),
        (r#"{"nodes": {}}"#.to_owned(), "give it to --nodes"),
        (format!("// Monday\n{good}"), "other text before its JSON"),
        (String::new(), "is empty"),
    ] {
        let error = desk.error("apps.json", text);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_number_is_too_odd() {
    let desk = desk(&[]);
    let keys = [
        "startedTime",
        "launchTime",
        "finishedTime",
        "elapsedTime",
        "memorySeconds",
        "vcoreSeconds",
        "preemptedMemorySeconds",
        "priority",
    ];
    let options = Options { until: Some(std::time::Duration::from_secs(5)), ..Options::default() };
    for (key, number) in
        keys.iter().flat_map(|key| [i64::MIN, -1, 0, 1, i64::MAX].map(|n| (key, n)))
    {
        let text = reply(&[app(1, 0, 10, 1), with(app(2, 0, 10, 1), json!({*key: number}))]);
        match desk.play("apps.json", text, options.clone()) {
            Ok(report) => assert!(report.runs[0].cluster.applications > 0),
            Err(error) => assert!(error.to_string().contains("apps.json"), "{error}"),
        }
    }
}

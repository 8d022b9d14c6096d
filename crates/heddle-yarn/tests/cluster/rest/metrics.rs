//! The users' beans, and `/prom`.

use crate::harness::*;

#[test]
fn both_are_off_until_they_are_asked_for() {
    let cluster = Cluster::start();
    cluster.submit("ana", "default");
    let web = cluster.ports.site();
    assert!(!web.text("/metrics").unwrap().contains("user="));
    let off = web.send("GET", "/prom", &[], "").unwrap();
    assert!(
        off.status == 404 && off.body.contains("hadoop.prometheus.endpoint.enabled"),
        "{off:?}"
    );
}

#[test]
fn a_parent_sums_a_users_leaves_and_a_name_stays_a_label() {
    let queues = [
        ("root.queues", "a,b"),
        ("root.a.capacity", "50"),
        ("root.b.capacity", "50"),
        ("user-metrics.enable", "true"),
    ];
    let cluster = Cluster::with(&[("hadoop.prometheus.endpoint.enabled", "true")], &queues);
    for (user, queue) in [("ana", "a"), ("ana", "b"), ("b%22o", "b")] {
        cluster.submit(user, queue);
    }
    let text = cluster.ports.site().text("/prom").unwrap();
    let pending = |labels: &str| {
        let start = format!("queue_metrics_apps_pending{{{labels},context=");
        text.lines().find(|line| line.starts_with(&start))?.rsplit(' ').next()
    };
    let labels = [
        r#"queue="root""#,
        r#"queue="root",user="ana""#,
        r#"queue="root.b",user="b\"o""#,
        r#"queue="root.a",user="b\"o""#,
    ];
    assert_eq!(labels.map(pending), [Some("3"), Some("2"), Some("1"), None], "{text}");

    let last = cluster.last_app()["id"].as_str().unwrap().to_owned();
    cluster.send("PUT", &format!("apps/{last}/state?user.name=yarn"), r#"{"state": "KILLED"}"#);
    let text = cluster.ports.site().text("/prom").unwrap();
    let start = format!("queue_metrics_apps_killed{{{},context=", labels[2]);
    assert!(text.lines().any(|line| line.starts_with(&start) && line.ends_with(" 1")), "{text}");
}

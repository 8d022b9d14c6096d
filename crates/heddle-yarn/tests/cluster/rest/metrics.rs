//! The users' beans, `/prom` and `/prometheus`.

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

const HALVES: [(&str, &str); 3] =
    [("root.queues", "a,b"), ("root.a.capacity", "50"), ("root.b.capacity", "50")];

/// The value of a series at `/prometheus`, whose name lacks `heddle_`.
fn value(cluster: &Cluster, series: &str) -> f64 {
    let (text, start) =
        (cluster.ports.site().text("/prometheus").unwrap(), format!("heddle_{series} "));
    let found = text.lines().find_map(|line| line.strip_prefix(&start));
    found.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
}

#[test]
fn a_move_takes_the_gauges_along_and_lowers_no_counter() {
    let cluster = Cluster::with(&[], &HALVES);
    let args = ["run", "--queue", "a", "--containers", "2", "--", "sleep", "600"];
    let _job = Background::start(&mut cluster.heddle(&args));
    let figures = |queue: &str| {
        let own = format!(r#"queue="root.{queue}",leaf="true""#);
        [
            format!(r#"queue_allocated_memory_bytes{{{own},partition="<DEFAULT_PARTITION>"}}"#),
            format!("queue_apps_submitted_total{{{own}}}"),
            format!(r#"queue_containers_allocated_total{{{own},locality="off_switch"}}"#),
            format!(r#"queue_apps_ended_total{{{own},state="killed"}}"#),
        ]
        .map(|series| value(&cluster, &series) as u64)
    };
    eventually("both containers", || (figures("a") == [2 << 30, 1, 2, 0]).then_some(()));
    let app = cluster.last_app()["id"].as_str().unwrap().to_owned();
    for queue in ["b", "a", "b"] {
        let body = format!(r#"{{"queue": "{queue}"}}"#);
        assert_eq!(cluster.send("PUT", &format!("apps/{app}/queue"), &body).status, 200);
    }
    assert_eq!(["a", "b"].map(figures), [[0, 1, 2, 0], [2 << 30, 0, 0, 0]]);
    cluster.output(&["kill", &app]);
    assert_eq!(["a", "b"].map(figures), [[0, 1, 2, 0], [0, 0, 0, 1]]);

    let beans = cluster.ports.site().text("/metrics").unwrap();
    for kind in [
        "AppsSubmitted counter",
        "TotalRequests counter",
        "DroppedLines counter",
        "AppsRunning gauge",
    ] {
        assert!(beans.contains(&format!("# TYPE Hadoop_ResourceManager_{kind}\n")), "{kind}");
    }
}

#[test]
fn a_refused_refresh_shows_until_one_is_applied() {
    let cluster = Cluster::with(&[], &HALVES);
    let refreshes = || {
        [
            r#"refreshes_total{result="applied"}"#,
            r#"refreshes_total{result="refused"}"#,
            "last_refresh_refused",
        ]
        .map(|series| value(&cluster, series))
    };
    write_queues(&cluster.conf(), &HALVES[..2]);
    failure(&mut cluster.heddle(&["refresh"]));
    assert_eq!(refreshes(), [0.0, 1.0, 1.0]);
    write_queues(&cluster.conf(), &HALVES);
    cluster.output(&["refresh"]);
    assert_eq!(refreshes(), [1.0, 1.0, 0.0]);
}

#[test]
fn only_the_queue_that_waits_within_its_guarantee_is_below_it() {
    let cluster = Cluster::with(&[], &[&HALVES[..], &[("user-limit-factor", "-1")]].concat());
    let start = |queue, containers| {
        let args = ["run", "--queue", queue, "--containers", containers, "--", "sleep", "600"];
        Background::start(&mut cluster.heddle(&args))
    };
    let _hog = start("a", "11");
    eventually("a full node", || (cluster.list("queues")[1]["containers"] == 10).then_some(()));
    let _starved = start("b", "1");
    let of = |figure: &str, queue: &str, label: &str| {
        value(&cluster, &format!(r#"queue_{figure}{{queue="root.{queue}",leaf="true",{label}}}"#))
    };
    let below =
        |queue| of("below_guarantee_seconds_total", queue, r#"partition="<DEFAULT_PARTITION>""#);
    let before = below("a");
    eventually("two samples", || (below("b") >= 10.0).then_some(()));
    assert_eq!(below("a"), before);
    assert!(of("oldest_wait_seconds", "b", r#"for="task""#) >= 4.0);
    assert_eq!(of("oldest_wait_seconds", "b", r#"for="am""#), 0.0);
}

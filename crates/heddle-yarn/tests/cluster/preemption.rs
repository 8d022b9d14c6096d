//! Preemption of real processes, and its record.

use std::fs;

use crate::harness::*;

const HALVES: [(&str, &str); 4] = [
    ("root.queues", "a,b"),
    ("root.a.capacity", "50"),
    ("root.b.capacity", "50"),
    ("user-limit-factor", "-1"),
];

#[test]
fn observe_only_records_what_would_go_and_a_refresh_lets_it_go() {
    let site = [
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.monitor.capacity.preemption.observe_only", "TRUE"),
        ("yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "50"),
        ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "100"),
    ];
    let cluster = Cluster::with(&site, &HALVES);
    let start = |queue, containers| {
        let args = ["run", "--queue", queue, "--containers", containers, "--", "sleep", "600"];
        Background::start(&mut cluster.heddle(&args))
    };
    let containers = || [1, 2].map(|queue| cluster.list("queues")[queue]["containers"].clone());
    let mut hog = start("a", "10");
    eventually("a full node", || (containers() == [10, 0]).then_some(()));
    let _starved = start("b", "1");

    let observed = eventually("a record", || cluster.list("preemptions").pop());
    assert_eq!([&observed["outcome"], &observed["for_queue"]], ["OBSERVED", "root.b"]);
    assert_eq!(containers(), [10, 0]);

    let file = cluster.conf().join("yarn-site.xml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("TRUE", "false")).unwrap();
    cluster.output(&["refresh"]);
    eventually("the starved job to run", || (containers() == [9, 1]).then_some(()));
    let mut records = cluster.list("preemptions");
    records.retain(|record| record["outcome"] == "KILLED");
    let [killed] = &records[..] else { panic!("{records:?}") };
    assert_eq!(
        [&killed["queue"], &killed["for_app"]],
        [&observed["queue"], &cluster.last_app()["id"]]
    );
    assert!(killed["work_lost"].as_u64().unwrap() > 0);
    assert!(killed["setting"].as_str().unwrap().contains("yarn-site.xml:"), "{killed}");

    hog.await_note("was preempted for application_");
}

//! The monitor's policy that refreshes the queues when their file changes.

use std::fs;

use heddle_interop::add_to_site;

use crate::harness::*;

const POLICY: [(&str, &str); 3] = [
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    (
        "yarn.resourcemanager.scheduler.monitor.policies",
        "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.QueueConfigurationAutoRefreshPolicy",
    ),
    ("yarn.scheduler.capacity.queue.auto.refresh.monitoring-interval", "100"),
];

fn has_queue(cluster: &Cluster, name: &str) -> bool {
    cluster.output(&["queues", "--json"]).contains(&format!("root.{name}"))
}

fn add_queue(cluster: &Cluster, name: &str, capacity: &str) {
    let (list, key) = (format!("default,{name}"), format!("root.{name}.capacity"));
    let queues = [("root.queues", &*list), ("root.default.capacity", "50"), (&key, capacity)];
    write_queues(&cluster.conf(), &queues);
}

#[test]
fn a_good_file_is_loaded_once_and_a_bad_or_missing_one_changes_nothing() {
    let cluster = Cluster::with(&POLICY, &ONE_QUEUE);
    add_queue(&cluster, "etl", "40");
    cluster.await_log("cannot reload");
    assert!(!has_queue(&cluster, "etl"));
    add_queue(&cluster, "etl", "50");
    cluster.await_log("reloaded");
    fs::remove_file(cluster.conf().join("capacity-scheduler.xml")).unwrap();
    cluster.await_log("it is absent");
    assert!(has_queue(&cluster, "etl"));
    cluster.assert_logged("refreshQueues", 2);
}

#[test]
fn a_refresh_turns_the_policy_on() {
    let cluster = Cluster::start();
    add_to_site(&cluster.conf().join("yarn-site.xml"), &POLICY).unwrap();
    cluster.output(&["refresh"]);
    add_queue(&cluster, "etl", "50");
    eventually("the queue", || has_queue(&cluster, "etl").then_some(()));
}

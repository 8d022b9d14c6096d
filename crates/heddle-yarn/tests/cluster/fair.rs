//! The Fair Scheduler on a running server.

use std::fs;

use crate::harness::*;

fn queue_with(settings: &str) -> String {
    format!("<allocations>\n<queue name=\"adhoc\">{settings}</queue>\n</allocations>")
}

fn limited_to(memory: u32) -> String {
    queue_with(&format!("<maxContainerAllocation>{memory} mb, 1 vcores</maxContainerAllocation>"))
}

fn limit(cluster: &Cluster) -> u64 {
    cluster.list("queues")[1]["largest_container"]["memory"].as_u64().unwrap()
}

#[test]
fn a_request_over_the_queues_limit_is_refused_with_queue_size_and_limit() {
    let cluster = Cluster::fair(&[], &limited_to(2048));
    let run =
        |memory| cluster.heddle(&["run", "--queue", "adhoc", "--memory", memory, "--", "true"]);
    assert!(run("2048").status().unwrap().success());
    let stderr = failure(&mut run("3072"));
    assert!(["root.adhoc", "3072", "2048"].iter().all(|part| stderr.contains(part)), "{stderr}");
}

#[test]
fn the_file_is_reloaded_when_it_changes_and_a_bad_one_changes_nothing() {
    let cluster = Cluster::fair(&[], &limited_to(2048));
    let file = cluster.conf().join("fair-scheduler.xml");
    fs::write(&file, limited_to(4096)).unwrap();
    eventually("the reload", || (limit(&cluster) == 4096).then_some(()));

    fs::write(&file, queue_with("<weight>heavy</weight>")).unwrap();
    let stderr = failure(&mut cluster.heddle(&["refresh"]));
    assert!(stderr.contains("fair-scheduler.xml:2") && stderr.contains("heavy"), "{stderr}");
    fs::remove_file(&file).unwrap();
    assert!(failure(&mut cluster.heddle(&["refresh"])).contains("put it back"));
    assert_eq!(limit(&cluster), 4096);

    fs::write(&file, limited_to(1024)).unwrap();
    cluster.output(&["refresh"]);
    assert_eq!(limit(&cluster), 1024);
}

//! Replies that grow with the cluster, and clients that do not read them.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use crate::harness::*;

const QUEUES: usize = 1000;
const CLIENTS: usize = 12;

/// The most memory that the server has ever had, in MiB.
fn peak_memory(cluster: &mut Cluster) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", cluster.server.process().id()));
    let status = status.unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() >> 10
}

#[test]
fn clients_that_do_not_read_hold_little_memory_and_keep_nobody_out() {
    let names: Vec<String> = (0..QUEUES).map(|number| format!("q{number}")).collect();
    let (list, keys) =
        (names.join(","), Vec::from_iter(names.iter().map(|name| format!("root.{name}.capacity"))));
    let mut queues = Vec::from_iter(keys.iter().map(|key| (&**key, "1w")));
    queues.push(("root.queues", &list));
    let mut cluster = Cluster::with(&[], &queues);
    let before = peak_memory(&mut cluster);

    let request = b"GET /ws/v1/cluster/scheduler HTTP/1.1\r\nAccept: application/xml\r\n\r\n";
    let ask = |_| {
        let mut stream = TcpStream::connect(cluster.ports.web.address()).unwrap();
        stream.write_all(request).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    };
    let silent: Vec<TcpStream> = (0..CLIENTS).map(ask).collect();
    for stream in &silent {
        stream.peek(&mut [0]).unwrap();
    }
    let metrics = cluster.ports.site().text("/metrics").unwrap();
    assert!(metrics.contains(r#"_AppsRunning{name="QueueMetrics",q0="root",q1="q999"} 0"#));
    let growth = peak_memory(&mut cluster) - before;
    assert!(growth < 120, "the server grew by {growth} MiB");

    drop(silent);
    let scheduler = cluster.ports.site().rest("scheduler").unwrap();
    let listed = &scheduler["scheduler"]["schedulerInfo"]["queues"]["queue"];
    assert_eq!(listed.as_array().unwrap().len(), QUEUES);
}

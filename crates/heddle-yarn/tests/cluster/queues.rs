use crate::harness::*;

const SEVENTY_THIRTY: [(&str, &str); 4] = [
    ("root.queues", "big,small"),
    ("root.big.capacity", "70"),
    ("root.small.capacity", "30"),
    ("user-limit-factor", "-1"),
];

fn hog(cluster: &Cluster, queue: &str) -> Background {
    Background::start(&mut cluster.heddle(&[
        "run",
        "--queue",
        queue,
        "--containers",
        "20",
        "--",
        "sleep",
        "600",
    ]))
}

/// Waits until big and small have these containers, and these more that they want.
fn await_queues(cluster: &Cluster, containers: [u64; 2], pending: [u64; 2]) {
    eventually(&format!("{containers:?} with {pending:?} pending"), || {
        let queues = cluster.list("queues");
        let both = |key: &str| [1, 2].map(|queue| queues[queue][key].as_u64().unwrap());
        (both("containers") == containers && both("pending_containers") == pending).then_some(())
    });
}

#[test]
fn an_idle_queues_room_is_lent_and_two_busy_queues_settle_at_their_shares() {
    let cluster = Cluster::with(&[], &SEVENTY_THIRTY);
    let borrower = hog(&cluster, "small");
    await_queues(&cluster, [0, 10], [0, 10]);
    let (_small, big) = (hog(&cluster, "small"), hog(&cluster, "big"));
    await_queues(&cluster, [0, 10], [20, 30]);
    drop(borrower);
    await_queues(&cluster, [7, 3], [13, 17]);
    drop(big);
    await_queues(&cluster, [0, 10], [0, 10]);
}

#[test]
fn a_refresh_applies_all_of_an_edit_or_none() {
    let capped = |cap| [&SEVENTY_THIRTY[..], &[("root.small.maximum-capacity", cap)]].concat();
    let cluster = Cluster::with(&[], &capped("40"));
    let _job = hog(&cluster, "small");
    await_queues(&cluster, [0, 4], [0, 16]);

    write_queues(&cluster.conf(), &[&capped("80")[..], &[("root.big.capacity", "60")]].concat());
    let stderr = failure(&mut cluster.heddle(&["refresh"]));
    assert!(stderr.contains("capacity-scheduler.xml:") && stderr.contains("90"), "{stderr}");
    assert_eq!(cluster.list("queues")[2]["maximum"]["memory"], 4096);

    write_queues(&cluster.conf(), &capped("80"));
    cluster.output(&["refresh"]);
    await_queues(&cluster, [0, 8], [0, 12]);
}

#[test]
fn acls_use_the_callers_groups() {
    let site = [
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "yarn"),
        ("hadoop.user.group.static.mapping.overrides", "ana=staff,etl;bo=staff"),
    ];
    let acls = [
        ("root.acl_submit_applications", " "),
        ("root.acl_administer_queue", " "),
        ("root.big.acl_submit_applications", " etl"),
    ];
    let cluster = Cluster::with(&site, &[&SEVENTY_THIRTY[..], &acls].concat());
    let run = || cluster.heddle(&["run", "--queue", "big", "--", "true"]);
    assert!(run().env("HADOOP_USER_NAME", "ana").status().unwrap().success());
    let stderr = failure(run().env("HADOOP_USER_NAME", "bo"));
    assert!(
        stderr.contains("user bo (groups: staff) may not submit to queue root.big"),
        "{stderr}"
    );
    assert!(stderr.contains("root.big.acl_submit_applications at "), "{stderr}");
    let stderr = failure(cluster.heddle(&["refresh"]).env("HADOOP_USER_NAME", "ana"));
    assert!(stderr.contains("yarn.admin.acl"), "{stderr}");
}

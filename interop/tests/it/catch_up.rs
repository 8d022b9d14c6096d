//! A standby whose files are not those that a change of queues was made in.

use std::fs;

use heddle_interop::*;
use serde_json::{Value, json};

use crate::editing::{EDITORS, change, fields, queue};
use crate::real::*;
use crate::zookeeper::Pair;

const QUEUES: &str = "capacity-scheduler.xml";
const ALLOCATIONS: &str = "fair-scheduler.xml";

fn write_queues(pair: &Pair, number: usize, capacities: &[(&str, &str)]) {
    let key = |name: &str| format!("yarn.scheduler.capacity.root.{name}");
    let names: Vec<&str> = capacities.iter().map(|(name, _)| *name).collect();
    let mut keys = vec![(key("queues"), names.join(","))];
    keys.extend(
        capacities
            .iter()
            .map(|(name, share)| (key(&format!("{name}.capacity")), share.to_string())),
    );
    write_site(&pair.conf(number).join(QUEUES), &keys).unwrap();
}

fn read(pair: &Pair, name: &str) -> String {
    fs::read_to_string(pair.conf(1).join(name)).unwrap()
}

fn capacities(pair: &Pair) -> String {
    let mut all =
        fields(&pair.ports[1].site().rest("scheduler").unwrap(), "queuePath", &["capacity"]);
    all.retain(|line| line.starts_with("root."));
    all.join(", ").replace(" capacity", "")
}

fn refresh(pair: &Pair) -> anyhow::Result<String> {
    output_of(&mut pair.site.heddle(&["refresh"]))
}

/// The first manager makes the change, and takes an application in `root.b`.
fn after_change(pair: &Pair, body: Value) -> HeddleServer {
    let (first, web) = (pair.heddle(0), pair.ports[0].site());
    pair.await_role(0, "ACTIVE");
    change(&pair.site, "data0", web, body);
    let body =
        json!({ "application-id": "application_1_1", "unmanaged-AM": true, "queue": "root.b" });
    assert_eq!(
        web.send("POST", "/ws/v1/cluster/apps?user.name=ana", &[], &body.to_string())
            .unwrap()
            .status,
        202
    );
    first
}

fn add_b() -> Value {
    json!({ "add-queue": queue("root.b", &[("capacity", "25")]), "update-queue": queue("root.default", &[("capacity", "75")]) })
}

fn take_over(pair: &Pair) -> HeddleServer {
    let second = pair.heddle(1);
    pair.await_role(1, "ACTIVE");
    let app = pair.ports[1].site().rest("apps/application_1_0001").unwrap();
    assert_eq!([&app["app"]["queue"], &app["app"]["state"]], ["root.b", "ACCEPTED"]);
    second
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_change_wins_over_another_spelling_and_the_old_file_is_kept() {
    let pair = Pair::new(&[EDITORS]);
    write_queues(&pair, 1, &[("default", "100.0")]);
    let old = read(&pair, QUEUES);
    after_change(&pair, add_b()).stop().unwrap();
    let _second = take_over(&pair);
    refresh(&pair).unwrap();
    assert_eq!(capacities(&pair), "root.b 25.0, root.default 75.0");
    assert_eq!(read(&pair, "capacity-scheduler.xml.before-change-1"), old);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_change_of_fair_queues_wins_only_for_what_it_touches() {
    let pair = Pair::new(&[EDITORS, FAIR_SCHEDULER]);
    let files = [
        "<allocations><queue name='a'><weight>1</weight></queue><queue name='p'><queue name='q'/></queue></allocations>",
        "<allocations><queue name='a'><weight>7</weight><maxRunningApps>9</maxRunningApps></queue></allocations>",
    ];
    for (number, text) in files.iter().enumerate() {
        fs::write(pair.conf(number).join(ALLOCATIONS), text).unwrap();
    }
    let updates =
        [queue("root.a", &[("weight", "2")]), queue("root.p.q", &[("maxRunningApps", "3")])];
    after_change(&pair, json!({ "add-queue": queue("root.b", &[]), "update-queue": updates }))
        .stop()
        .unwrap();
    let _second = take_over(&pair);
    let limits =
        fields(&pair.ports[1].site().rest("scheduler").unwrap(), "queueName", &["maxApps"]);
    assert!(
        ["root.a maxApps 9", "root.p.q maxApps 3"]
            .iter()
            .all(|line| limits.contains(&line.to_string())),
        "{limits:?}"
    );
    assert!(read(&pair, ALLOCATIONS).contains("<weight>2</weight>"));
    assert_eq!(read(&pair, "fair-scheduler.xml.before-change-1"), files[1]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_manager_whose_files_cannot_take_a_change_never_serves_the_older_queues() {
    let pair = Pair::new(&[EDITORS]);
    write_queues(&pair, 1, &[("default", "70"), ("c", "30")]);
    pair.set(1, &[("yarn.scheduler.capacity.queue-mappings", "u:bo:c")]);
    after_change(&pair, add_b()).stop().unwrap();
    let mut second = pair.heddle(1);
    eventually("its refusal", || {
        assert_ne!(pair.role(1).as_deref(), Some("ACTIVE"));
        second.process().log_tail().contains("change 1: Add root.b").then_some(())
    });
    assert!(!second.process().wait(TIMEOUT).unwrap().success());

    pair.set(1, &[("yarn.scheduler.capacity.queue-mappings", "u:bo:default")]);
    // No file can be put in a directory's place, not even by root.
    write_queues(&pair, 1, &[("default", "100.0")]);
    let obstacle = pair.conf(1).join("capacity-scheduler.xml.before-change-1");
    fs::create_dir(&obstacle).unwrap();
    let _second = take_over(&pair);
    assert!(format!("{:#}", refresh(&pair).unwrap_err()).contains("the files lack these changes"));
    assert_eq!(capacities(&pair), "root.b 25.0, root.default 75.0");
    fs::remove_dir(obstacle).unwrap();
    refresh(&pair).unwrap();
    assert!(read(&pair, QUEUES).contains("root.b.capacity"));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_later_edit_by_hand_is_not_undone_by_the_standby() {
    let pair = Pair::new(&[EDITORS]);
    let first = after_change(&pair, add_b());
    for number in [0, 1] {
        write_queues(&pair, number, &[("default", "10"), ("b", "90")]);
    }
    refresh(&pair).unwrap();
    first.stop().unwrap();
    let _second = take_over(&pair);
    assert_eq!(capacities(&pair), "root.b 90.0, root.default 10.0");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_standby_still_gets_a_change_after_a_restore_and_cannot_restore_beside_the_leader() {
    let pair = Pair::new(&[EDITORS]);
    let run = |command: &str, data: &str| {
        let mut heddle = pair.site.heddle(&[command]);
        output_of(heddle.arg(pair.site.path("saved")).arg("--data").arg(pair.site.path(data)))
    };
    let second = pair.heddle(1);
    pair.await_role(1, "ACTIVE");
    second.stop().unwrap();
    let first = after_change(&pair, add_b());
    run("backup", "data0").unwrap();
    assert!(run("restore", "data1").unwrap_err().to_string().contains("another manager is active"));

    first.stop().unwrap();
    run("restore", "data0").unwrap();
    let first = pair.heddle(0);
    pair.await_role(0, "ACTIVE");
    first.stop().unwrap();
    let _second = take_over(&pair);
}

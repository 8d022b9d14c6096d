//! `heddle backup` and `heddle restore`, and copies of the store that are made by hand.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::harness::*;
use crate::played::*;
use crate::site::*;

pub const BACK_UP: [&str; 4] = ["backup", "saved", "--data", "data"];
pub const RESTORE: [&str; 4] = ["restore", "saved", "--data", "data"];

/// After the copy, the manager restarts, a job is killed, and an AM is given a container.
fn go_back(mut site: Site, save: impl Fn(&mut Site), put_back: impl Fn(&mut Site)) {
    site.start();
    let mut master = PlayedMaster::start(&site, |_| ());
    let killed = site.submit("sleep 600", json!({}));
    save(&mut site);
    site.start();
    site.output(&["kill", &killed.to_string()]);
    let mut node = PlayedNode::joined(&site, "127.0.0.2");
    master.register(&site).unwrap();
    let first = master.run_task(&site, &mut node).id;

    site.stop();
    put_back(&mut site);
    site.start();
    let app = site.app(killed);
    assert!(
        app["state"] == "KILLED" && app["diagnostics"].as_str().unwrap().contains("backup"),
        "{app}"
    );
    node.join(&site);
    master.register(&site).unwrap();
    assert!(master.run_task(&site, &mut node).id > first);
    assert_eq!(site.app(master.app)["runningContainers"], 2);

    // The next start is an ordinary one again.
    let waiting = site.submit("true", json!({ "resource": { "memory": 4096 } }));
    site.start();
    assert_eq!(site.app(waiting)["state"], "ACCEPTED");
}

fn with_commands(site: Site) {
    let save = |site: &mut Site| assert!(site.output(&BACK_UP).contains("not ended: 2"));
    go_back(site, save, |site| {
        assert_eq!(site.path("saved").metadata().unwrap().mode() & 0o777, 0o600);
        site.output(&RESTORE);
    });
}

#[test]
fn a_restore_repeats_no_id_and_starts_nothing() {
    with_commands(Site::new(&[]));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn nor_does_one_into_zookeeper() {
    let mut site = Site::new(&[]);
    site.set_failover(true);
    with_commands(site);
}

#[test]
fn nor_does_one_after_the_data_directory_was_lost() {
    let save = |site: &mut Site| {
        site.stop();
        site.output(&BACK_UP);
    };
    go_back(Site::new(&[]), save, |site| {
        fs::remove_dir_all(site.path("data")).unwrap();
        site.output(&RESTORE);
    });
}

#[test]
fn nor_does_a_copy_that_is_put_back_by_hand() {
    let save = |site: &mut Site| {
        site.stop();
        fs::copy(site.path("data/state.redb"), site.path("saved")).unwrap();
    };
    go_back(Site::new(&[]), save, |site| {
        _ = fs::copy(site.path("saved"), site.path("data/state.redb")).unwrap()
    });
}

#[test]
fn a_restore_that_cannot_be_right_changes_nothing() {
    let mut site = Site::started(&[]);
    let app = PlayedMaster::start(&site, |_| ()).app;
    site.output(&BACK_UP);
    let onto_itself = ["backup", "data/state.redb", "--data", "data"];
    assert!(failure(&mut site.heddle(&onto_itself)).contains("the store itself"));
    assert!(failure(&mut site.heddle(&RESTORE)).contains("a manager is running"));
    site.stop();
    let whole = fs::read(site.path("saved")).unwrap();
    for bytes in [&whole[..whole.len() / 2], b"", b"text"] {
        fs::write(site.path("saved"), bytes).unwrap();
        assert!(failure(&mut site.heddle(&RESTORE)).contains("it is damaged"));
    }
    site.start();
    assert_eq!(site.app(app)["state"], "ACCEPTED");
}

#[test]
fn a_copy_is_noticed_each_time_that_it_is_put_back() {
    let mut site = Site::started(&[]);
    let waiting = site.submit("true", json!({}));
    site.stop();
    fs::copy(site.path("data/state.redb"), site.path("saved")).unwrap();
    site.start();
    let mut containers = Vec::new();
    for is_afresh in [false, false, true] {
        site.stop();
        if is_afresh {
            fs::remove_file(site.path("data/state.redb")).unwrap();
            site.start();
            site.stop();
        }
        fs::copy(site.path("saved"), site.path("data/state.redb")).unwrap();
        site.start();
        assert_eq!(site.app(waiting)["state"], "KILLED");
        let mut node = PlayedNode::joined(&site, "127.0.0.2");
        containers.push(PlayedMaster::start(&site, |_| ()).run_task(&site, &mut node).id.epoch());
    }
    assert!(containers[0] < containers[1], "{containers:?}");
}

#[test]
fn neither_command_destroys_what_it_was_not_meant_to() {
    let (mut site, other) = (Site::started(&[]), Site::started(&[]));
    let onto_conf = ["backup", "conf/yarn-site.xml", "--data", "data"];
    assert!(failure(&mut site.heddle(&onto_conf)).contains("is not a backup"));
    (0..2).for_each(|_| drop(site.output(&BACK_UP)));
    other.output(&BACK_UP);
    let late = site.submit("true", json!({}));
    site.stop();
    let foreign = other.path("saved").display().to_string();
    assert!(
        failure(&mut site.heddle(&["restore", &foreign, "--data", "data"]))
            .contains("it is of the cluster")
    );

    (0..2).for_each(|_| drop(site.output(&RESTORE)));
    site.output(&["restore", "data/state.replaced.redb", "--data", "data"]);
    site.start();
    assert_eq!(site.app(late)["user"], "ana");
}

//! The store in ZooKeeper: who can read it, and how long its leader outlasts a pause.

use std::thread;
use std::time::Duration;

use heddle_interop::*;
use serde_json::json;
use zookeeper_client::{Client, Error};

use crate::real::*;
use crate::zookeeper::Pair;

const STATE: &str = "/heddle/test";
const LOGIN: (&str, &str) = ("hadoop.zk.auth", "digest:rm:secret");
const ACL_OF_LOGIN: &str = "digest:rm:yVRtmqDgPkCEmjKksItmM8AWt+c=:rwcda";
const ROOT_ACL: &str = "yarn.resourcemanager.zk-state-store.root-node.acl";

fn submit(web: Web, number: usize) -> bool {
    let body = json!({ "application-id": format!("application_1_{number}"), "unmanaged-AM": true, "queue": "default" });
    web.send("POST", "/ws/v1/cluster/apps?user.name=ana", &[], &body.to_string())
        .is_ok_and(|reply| reply.status == 202)
}

/// Whether a client with no login can read the state's root, any of its keys, and the election.
fn open_to_strangers(pair: &Pair) -> [bool; 3] {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let owner = Client::connector().with_auth("digest", b"rm:secret");
        let owner = owner.connect(&pair.quorum()).await.unwrap();
        let stranger = Client::connect(&pair.quorum()).await.unwrap();
        let can_read = async |path: &str| match stranger.get_data(path).await {
            Ok(_) => true,
            Err(Error::NoAuth) => false,
            Err(error) => panic!("{path}: {error}"),
        };
        let (keys, mut is_any_key_open) = (owner.list_children(STATE).await.unwrap(), false);
        assert!(keys.len() > 2, "{keys:?}");
        for key in keys {
            is_any_key_open |= can_read(&format!("{STATE}/{key}")).await;
        }
        [can_read(STATE).await, is_any_key_open, can_read("/yarn-leader-election/test").await]
    })
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_manager_that_becomes_active_gives_all_the_state_its_acls() {
    let pair = Pair::new(&[]);
    let (acl, open) = ("hadoop.zk.acl", "world:anyone:rwcda");
    let unchangeable = ACL_OF_LOGIN.trim_end_matches('a');
    let terms: [(&[(&str, &str)], _); 7] = [
        (&[], [true; 3]),
        (&[LOGIN], [false, false, true]),
        (&[(acl, open)], [true; 3]),
        (&[(ROOT_ACL, ACL_OF_LOGIN)], [false, false, true]),
        (&[(ROOT_ACL, " "), (acl, ACL_OF_LOGIN)], [false; 3]),
        (&[(acl, unchangeable)], [false; 3]),
        (&[], [false; 3]),
    ];
    for (term, (settings, expected)) in terms.into_iter().enumerate() {
        pair.set(1, settings);
        let server = pair.heddle(1);
        pair.await_role(1, "ACTIVE");
        assert!(submit(pair.ports[1].site(), term + 1));
        assert_eq!(open_to_strangers(&pair), expected, "{settings:?}");
        assert_eq!(
            items(&pair.ports[1].site().rest("apps").unwrap()["apps"]["app"]).len(),
            term + 1
        );
        server.stop().unwrap();
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn an_acl_that_would_lock_the_manager_out_is_never_set() {
    let pair = Pair::new(&[LOGIN]);
    let active = pair.heddle(1);
    pair.await_role(1, "ACTIVE");
    active.stop().unwrap();
    pair.set(0, &[(ROOT_ACL, "digest:rm:typo:rwcda")]);
    let mut mistaken = pair.heddle(0);
    let is_active = || pair.role(0).is_some_and(|role| role == "ACTIVE");
    eventually("its complaint", || {
        assert!(!is_active());
        mistaken.process().log_tail().contains("needs the rights rwcda").then_some(())
    });
    assert_eq!(pair.ports[0].site().send("GET", "/health", &[], "").unwrap().status, 503);
    let _active = pair.heddle(1);
    pair.await_role(1, "ACTIVE");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_leader_outlasts_a_pause_of_half_its_session_and_not_of_a_whole_one() {
    let pair = Pair::new(&[("hadoop.zk.timeout-ms", "10000")]);
    let (_leader, web) = (pair.heddle(1), pair.ports[1].site());
    pair.await_role(1, "ACTIVE");
    pair.zookeeper.pause(|| thread::sleep(Duration::from_millis(4500)));
    assert!(submit(web, 1));
    let pending = pair.zookeeper.pause(|| {
        let pending = [2, 3].map(|number| thread::spawn(move || submit(web, number)));
        thread::sleep(Duration::from_secs(5));
        pending
    });
    assert_eq!(pending.map(|thread| thread.join().unwrap()), [true; 2]);
    let log = pair.site.log("heddle1.log");
    assert!(!log.contains("no longer active"), "{log}");

    pair.zookeeper.pause(|| pair.await_role(1, "STANDBY"));
    pair.await_role(1, "ACTIVE");
    assert_eq!(items(&web.rest("apps").unwrap()["apps"]["app"]).len(), 3);
}

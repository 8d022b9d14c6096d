//! Every kind of record, and who may write them, as the lead changes hands.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::*;
use crate::failover::{numbers, submit};

fn id_of(number: usize) -> String {
    format!("application_1_{number:04}")
}

/// An application's state, as a client that waits for it is told.
fn state_of(web: Web, number: usize) -> Option<String> {
    let reply =
        web.send("GET", &format!("/ws/v1/cluster/apps/{}/state", id_of(number)), &[], "").ok()?;
    Some(serde_json::from_str::<Value>(&reply.body).ok()?["state"].as_str()?.to_owned())
}

fn put(web: Web, number: usize, what: &str, body: Value) -> bool {
    let route = format!("/ws/v1/cluster/apps/{}/{what}?user.name=ana", id_of(number));
    web.send("PUT", &route, &[], &body.to_string()).is_ok_and(|reply| reply.status < 300)
}

/// Submits an application whose AM runs `command`, and returns once it has been stored.
pub fn submit_managed(web: Web, number: usize, queue: &str, command: &str) {
    let body = json!({
        "application-id": id_of(number), "queue": queue, "max-app-attempts": 2,
        "resource": { "memory": 1024, "vCores": 1 }, "am-container-spec": { "commands": { "command": command } },
    });
    let send =
        || web.send("POST", "/ws/v1/cluster/apps?user.name=ana", &[], &body.to_string()).ok();
    eventually("the submission", || send().filter(|reply| reply.status == 202));
    eventually("its storing", || {
        state_of(web, number).filter(|state| !state.starts_with("NEW") && state != "SUBMITTED")
    });
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn waiting_retried_moved_and_ended_applications_and_stored_queues_go_both_ways() {
    let pair = Pair::new(&[
        ("yarn.resourcemanager.zk-appid-node.split-index", "2"),
        ("yarn.resourcemanager.epoch", "100"),
        ("yarn.resourcemanager.epoch.range", "3"),
        ("yarn.cluster.max-application-priority", "9"),
        ("yarn.scheduler.configuration.store.class", "zk"),
        ("yarn.nodemanager.resource.memory-mb", "16384"),
        ("hadoop.zk.auth", "digest:rm:secret"),
        ("heddle.console.configurator.acl", "*"),
    ]);
    let (site, mut mixed, _node) = (&pair.site, Mixed::start(&pair), pair.node());
    // The first attempt fails, and the second goes on.
    let retried = format!(
        "echo $CONTAINER_ID >> {0}; case $CONTAINER_ID in *_01_000001) exit 1;; esac; sleep 600",
        site.path("ran").display()
    );
    let ran = || std::fs::read_to_string(site.path("ran")).unwrap_or_default();
    for term in 0..4 {
        let (web, first, queue) = (mixed.web(), 10 * term, format!("root.q{term}"));
        // One application in the queue may run, and the next then waits.
        let add = format!(
            "schedulerconf -add {queue}:capacity=0,maximum-capacity=100,max-parallel-apps=1,maximum-applications=9,user-limit-factor=-1"
        );
        site.yarn(&[&add]);
        submit_managed(web, first + 1, "default", &retried);
        eventually("a second attempt", || (ran().lines().count() == 2 * term + 2).then_some(()));
        assert!(put(web, first + 1, "queue", json!({ "queue": queue })));
        assert!(put(web, first + 1, "priority", json!({ "priority": 7 })));
        submit_managed(web, first + 2, &queue, "true");
        assert!(put(
            web,
            first + 2,
            "timeout",
            json!({ "timeout": { "type": "LIFETIME", "expiryTime": "2100-01-01T00:00:00.000+0000" } })
        ));
        for number in [first + 3, first + 4] {
            assert!(submit(web, number));
            eventually("its storing", || state_of(web, number).filter(|state| state == "ACCEPTED"));
        }
        eventually("the kill", || {
            put(web, first + 4, "state", json!({ "state": "KILLED" }));
            state_of(web, first + 4).filter(|state| state == "KILLED")
        });

        let describe = |mixed: &Mixed| {
            let facts = |app: &Value| {
                let keys = [
                    "user",
                    "queue",
                    "state",
                    "finalStatus",
                    "priority",
                    "unmanagedApplication",
                    "startedTime",
                ];
                let place = (app["state"] != "KILLED").then(|| {
                    [&app["amContainerLogs"], &app["timeouts"]["timeout"][0]["expiryTime"]]
                });
                (
                    app["id"].to_string(),
                    json!([keys.map(|key| &app[key]), place])
                        .to_string()
                        .replace("root.default", "default"),
                )
            };
            BTreeMap::from_iter(mixed.apps().iter().map(facts))
        };
        let before = describe(&mixed);
        mixed.swap(End::Stop);
        eventually("the node", || {
            mixed
                .web()
                .rest("metrics")
                .ok()
                .filter(|all| all["clusterMetrics"]["containersAllocated"] == term + 1)
        });
        assert_eq!(describe(&mixed), before, "after term {term}");
    }
    let epochs = Vec::from_iter(
        ran().lines().map(|id| id.parse::<heddle_model::ContainerId>().unwrap().epoch()),
    );
    assert_eq!(epochs, [100, 100, 101, 101, 102, 102, 100, 100]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_deposed_leader_of_either_kind_cannot_write() {
    let pair = Pair::new(&[("yarn.resourcemanager.ha.automatic-failover.enabled", "false")]);
    let (_stock, _heddle, webs) =
        (pair.stock(0), pair.heddle(1), [0, 1].map(|number| pair.ports[number].site()));
    assert_eq!(pair.role(1).unwrap(), "STANDBY");
    // Neither is told that the other has been made active.
    for (term, leader) in [0, 1, 0].into_iter().enumerate() {
        pair.site.yarn(&[&format!("rmadmin -transitionToActive --forceactive rm{leader}")]);
        pair.await_role(leader, "ACTIVE");
        submit(webs[1 - leader], 100 + term);
        pair.await_role(1 - leader, "STANDBY");
        eventually("a submission", || submit(webs[leader], 1 + term).then_some(()));
        eventually("its storing", || {
            state_of(webs[leader], 1 + term).filter(|state| state == "ACCEPTED")
        });
    }
    pair.site.yarn(&["rmadmin -transitionToStandby rm0", "rmadmin -transitionToActive rm1"]);
    pair.await_role(1, "ACTIVE");
    assert_eq!(numbers(webs[1]), [1, 2, 3]);
    pair.site.yarn(&["rmadmin -transitionToStandby rm1"]);
    pair.await_role(1, "STANDBY");
}

/// `HEDDLE_SWAPS` plays more than the usual number.
#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn nothing_that_was_acknowledged_is_lost_as_leaders_end_at_random_moments() {
    let swaps = env::var("HEDDLE_SWAPS").map_or(4, |count| count.parse().unwrap());
    let pair = Pair::new(&[
        ("hadoop.zk.timeout-ms", "3000"),
        ("yarn.resourcemanager.max-completed-applications", "100000"),
    ]);
    let (mut mixed, webs, is_over) = (
        Mixed::start(&pair),
        [0, 1].map(|number| pair.ports[number].site()),
        AtomicBool::new(false),
    );
    // Each application's last state that a client has seen. All but every twentieth is killed.
    let load = || {
        let mut seen = BTreeMap::new();
        for number in (1..).take_while(|_| !is_over.load(Ordering::SeqCst)) {
            thread::sleep(Duration::from_millis(50));
            let Some(web) = webs.into_iter().find(|web| submit(*web, number)) else { continue };
            let reaches = |wanted: &str| {
                (0..20).any(|_| {
                    state_of(web, number).is_some_and(|state| {
                        state == wanted || {
                            thread::sleep(Duration::from_millis(10));
                            false
                        }
                    })
                })
            };
            if reaches("ACCEPTED") {
                let is_to_die = number % 20 != 0;
                let has_died = is_to_die
                    && put(web, number, "state", json!({ "state": "KILLED" }))
                    && reaches("KILLED");
                seen.insert(
                    id_of(number),
                    if has_died { Some("KILLED") } else { (!is_to_die).then_some("ACCEPTED") },
                );
            }
        }
        seen
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let seen = thread::scope(|scope| {
        let load = scope.spawn(load);
        let stops_load =
            scopeguard::guard(&is_over, |is_over| is_over.store(true, Ordering::SeqCst));
        for _ in 0..swaps {
            mixed.start_standby();
            thread::sleep(Duration::from_millis(rng.u64(200..1500)));
            let id = if mixed.leader == 0 {
                mixed.stock.as_mut().unwrap().process().id()
            } else {
                mixed.heddle.as_mut().unwrap().process().id()
            };
            if rng.u8(..4) > 0 {
                mixed.swap(if rng.bool() { End::Stop } else { End::Kill });
                continue;
            }
            // A frozen leader wakes up believing that it still leads.
            kill(Pid::from_raw(id.cast_signed()), Signal::SIGSTOP).unwrap();
            pair.await_role(1 - mixed.leader, "ACTIVE");
            kill(Pid::from_raw(id.cast_signed()), Signal::SIGCONT).unwrap();
            mixed.leader = 1 - mixed.leader;
        }
        drop(stops_load);
        load.join().unwrap()
    });
    let apps = mixed.apps();
    let now = BTreeMap::from_iter(
        apps.iter().map(|app| (app["id"].as_str().unwrap(), app["state"].as_str().unwrap())),
    );
    let is_lost = |(id, state): &(&String, &Option<&str>)| {
        now.get(id.as_str()).is_none_or(|now| state.is_some_and(|state| state != *now))
    };
    assert_eq!(Vec::from_iter(seen.iter().filter(is_lost)), []);
    println!("{} applications were acknowledged in {swaps} changes of leader", seen.len());
    assert!(seen.len() > swaps);
}

//! Faults at random moments, under a stream of submissions, kills and containers: `kill -9`, restores
//! of backups, changes of the date, and pauses of ZooKeeper.
//!
//! `HEDDLE_KILLS` asks for more than the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use heddle_model::*;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login, class};
use serde_json::{Value, json};

use crate::backup::{BACK_UP, RESTORE};
use crate::harness::eventually;
use crate::site::*;

/// How far the date is moved, in seconds. A larger one would make the node refuse the manager's
/// tokens as expired.
const DATE_SHIFT: i64 = 240;

#[derive(Default)]
struct Acknowledged {
    ids: BTreeSet<AppId>,
    containers: BTreeSet<ContainerId>,
    /// The applications that have one attempt, and note each start.
    single_attempts: Vec<AppId>,
    /// Whether each has been moved, and killed.
    apps: BTreeMap<AppId, (bool, bool)>,
}

/// The one application that lives through it all asks for a container, and gives it back.
async fn churn(
    scheduler: SocketAddr,
    token: TokenProto,
    seen: &Mutex<Acknowledged>,
    is_over: &AtomicBool,
) -> Result<(), CallError> {
    let (mut master, types) =
        (Client::new(scheduler, Login::Token(token)), ResourceTypes::default());
    master.call(&RegisterApplicationMasterRequestProto::default()).await?;
    let mut request = AllocateRequest::default();
    while !is_over.load(Ordering::Relaxed) {
        request.asks = vec![Ask::anywhere(RequestKey::default(), Resources::new(32, 1), 1)];
        let reply =
            AllocateReply::from_proto(master.call(&request.to_proto(&types)).await?, &types)
                .unwrap();
        (request.response_id, request.releases) =
            (reply.response_id, reply.granted.iter().map(|grant| grant.id).collect());
        assert!(
            request.releases.iter().all(|id| seen.lock().unwrap().containers.insert(*id)),
            "a container's id came twice"
        );
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(())
}

async fn submit_move_and_kill(
    client: &mut Client,
    seen: &Mutex<Acknowledged>,
) -> Result<(), CallError> {
    let application_id = client.call(&GetNewApplicationRequestProto {}).await?.application_id;
    let id: AppId = application_id.unwrap().try_into().unwrap();
    assert!(seen.lock().unwrap().ids.insert(id), "{id} came twice");
    let context = heddle_wire::convert::encode_submission(
        &Submission::new(id, Master::Unmanaged),
        &ResourceTypes::default(),
    );
    client
        .call(&SubmitApplicationRequestProto { application_submission_context: Some(context) })
        .await?;
    seen.lock().unwrap().apps.insert(id, (false, false));
    client
        .call(&MoveApplicationAcrossQueuesRequestProto {
            application_id: id.into(),
            target_queue: "b".into(),
        })
        .await?;
    seen.lock().unwrap().apps.insert(id, (true, false));
    client.call(&KillApplicationRequestProto { application_id, diagnostics: None }).await?;
    seen.lock().unwrap().apps.insert(id, (true, true));
    Ok(())
}

/// Ends the workers even if the test fails.
struct Flag<'a>(&'a AtomicBool);

impl Drop for Flag<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Kills the manager, does it some further harm, and starts it. Workers hold `gate` during a call.
fn strike(
    site: &mut Site,
    number: usize,
    rng: &mut fastrand::Rng,
    seen: &Mutex<Acknowledged>,
    gate: &RwLock<()>,
) {
    let mut wait = |most| std::thread::sleep(Duration::from_millis(rng.u64(..most)));
    match number % 4 {
        0 => {
            // Another kill, somewhere in the start.
            site.kill();
            let mut starting =
                site.serve().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            wait(150);
            starting.kill().unwrap();
            starting.wait().unwrap();
        }
        1 => {
            site.shift_date(if number % 8 == 1 { DATE_SHIFT } else { -DATE_SHIFT });
            wait(200);
        }
        2 => {
            let saved = seen.lock().unwrap().apps.clone();
            site.output(&BACK_UP);
            site.start();
            std::thread::sleep(Duration::from_millis(1200));
            site.kill();
            // What was acknowledged after the backup began is given up, but its ids stay used.
            let _calls_have_ended = gate.write().unwrap();
            seen.lock().unwrap().apps = saved;
            site.output(&RESTORE);
        }
        _ => {
            // The session's timeout is two seconds.
            let pause = Duration::from_millis(if number % 8 == 3 { 3000 } else { 700 });
            site.zookeeper
                .iter()
                .for_each(|zookeeper| zookeeper.pause(|| std::thread::sleep(pause)));
            site.await_active();
            site.shift_date(0);
        }
    }
    site.start();
}

fn survive_faults(has_failover: bool) {
    let kills: usize = std::env::var("HEDDLE_KILLS").map_or(8, |count| count.parse().unwrap());
    let mut site =
        Site::new(&[("yarn.resourcemanager.max-completed-applications", "1000000"), NO_WAIT]);
    site.set_queues(&[
        ("root.queues", "default,b"),
        ("root.default.capacity", "50"),
        ("root.b.capacity", "50"),
        ("user-limit-factor", "-1"),
        ("per-node-heartbeat.maximum-offswitch-assignments", "100"),
    ]);
    site.set_failover(has_failover);
    site.shift_date(0);
    site.start();
    let node = site.start_node(256);
    let (web, dir) = (site.ports.site(), &site.dir.path().to_owned());
    let (clients, scheduler) = (site.ports.client.address(), site.ports.scheduler.address());
    let token = &site.runtime.block_on(async {
        let mut ana = Client::new(clients, Login::user("ana"));
        let app = crate::rpc::submit(&mut ana, |_| ()).await;
        crate::rpc::token(&mut ana, app).await.unwrap()
    });
    let (seen, is_over, gate) =
        (&Mutex::new(Acknowledged::default()), &AtomicBool::new(false), &RwLock::new(()));
    let is_outage = |error: &CallError| !matches!(error, CallError::Remote(error) if error.class != class::STANDBY);
    let started = || {
        let seen = seen.lock().unwrap();
        seen.single_attempts.iter().filter(|id| dir.join(format!("{id}.starts")).exists()).count()
    };

    std::thread::scope(|scope| {
        let over = Flag(is_over);
        for worker in 0..4 {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let mut client = Client::new(clients, Login::user("bo"));
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    let call = gate.read().unwrap();
                    let outcome = match worker {
                        0 => runtime.block_on(churn(scheduler, token.clone(), seen, is_over)),
                        1 => {
                            let id =
                                submit(web, dir, "sleep 0.3", json!({ "max-app-attempts": 1 }));
                            seen.lock().unwrap().single_attempts.extend(id);
                            Ok(())
                        }
                        _ => runtime.block_on(submit_move_and_kill(&mut client, seen)),
                    };
                    drop(call);
                    assert!(outcome.as_ref().err().is_none_or(is_outage), "{outcome:?}");
                    std::thread::sleep(Duration::from_millis(if worker == 1 { 60 } else { 10 }));
                }
            });
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for number in 0..kills {
            let before = (started(), seen.lock().unwrap().containers.len());
            let is_at_work =
                || started() > before.0 && seen.lock().unwrap().containers.len() > before.1;
            eventually("work to go on", || is_at_work().then_some(()));
            std::thread::sleep(Duration::from_millis(rng.u64(..200)));
            strike(&mut site, number, &mut rng, seen, gate);
        }
        drop(over);
    });

    site.start();
    let apps: Vec<Value> = serde_json::from_str(&site.output(&["apps", "--json"])).unwrap();
    let apps: BTreeMap<&str, _> =
        apps.iter().map(|app| (app["id"].as_str().unwrap(), app)).collect();
    site.runtime.block_on(node.stop());
    let (started, seen) = (started(), seen.lock().unwrap());
    for (id, &(moved, killed)) in &seen.apps {
        let app = apps.get(&*id.to_string()).unwrap_or_else(|| panic!("{id} was lost"));
        assert!(
            (!moved || app["queue"] == "root.b") && (!killed || app["state"] == "KILLED"),
            "{app}"
        );
    }
    for &id in &seen.single_attempts {
        assert!(site.starts(id) <= 1, "{id} ran twice");
    }
    assert!(!seen.apps.is_empty());
    println!(
        "{kills} faults, {} applications, {} containers, {started} single attempts started",
        seen.ids.len(),
        seen.containers.len()
    );
}

#[test]
fn nothing_acknowledged_is_lost_no_id_comes_twice_and_no_single_attempt_runs_twice() {
    survive_faults(false);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn nor_with_the_state_in_zookeeper() {
    survive_faults(true);
}

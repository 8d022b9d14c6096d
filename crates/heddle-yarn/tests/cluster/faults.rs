//! `kill -9` at random moments, under a stream of submissions, kills and containers.
//!
//! `HEDDLE_KILLS` asks for more than the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use heddle_model::*;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login, class};

use crate::harness::*;
use crate::rpc::client;

#[derive(Default)]
struct Acknowledged {
    ids: BTreeSet<AppId>,
    containers: BTreeSet<ContainerId>,
    /// Whether each has been moved, and killed.
    apps: BTreeMap<AppId, (bool, bool)>,
}

/// The one application that lives through it all asks for a container, and gives it back.
async fn churn(
    scheduler: SocketAddr,
    token: TokenProto,
    seen: &Mutex<Acknowledged>,
) -> Result<(), CallError> {
    let (mut master, types) =
        (Client::new(scheduler, Login::Token(token)), ResourceTypes::default());
    master.call(&RegisterApplicationMasterRequestProto::default()).await?;
    let mut request = AllocateRequest::default();
    loop {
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
}

async fn submit_move_and_kill(
    client: &mut Client,
    seen: &Mutex<Acknowledged>,
) -> Result<(), CallError> {
    let application_id = client.call(&GetNewApplicationRequestProto {}).await?.application_id;
    let id: AppId = application_id.unwrap().try_into().unwrap();
    assert!(seen.lock().unwrap().ids.insert(id), "{id} came twice");
    let context = Submission::new(id, Master::Unmanaged).to_proto(&ResourceTypes::default());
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

#[test]
fn no_acknowledged_operation_is_lost_and_no_identifier_comes_twice() {
    let kills: usize = std::env::var("HEDDLE_KILLS").map_or(8, |count| count.parse().unwrap());
    let site = [
        ("yarn.resourcemanager.max-completed-applications", "1000000"),
        ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "0"),
    ];
    let queues =
        [("root.queues", "default,b"), ("root.default.capacity", "50"), ("root.b.capacity", "50")];
    let mut cluster = Cluster::with(&site, &queues);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let token = runtime().block_on(async {
        let mut ana = client(&cluster, "ana");
        let app = crate::rpc::submit(&mut ana, |_| ()).await;
        crate::rpc::token(&mut ana, app).await.unwrap()
    });
    let (seen, is_over) = (&Mutex::new(Acknowledged::default()), &AtomicBool::new(false));
    let scheduler = cluster.ports.scheduler.address();
    let is_outage = |error: &CallError| !matches!(error, CallError::Remote(error) if error.class != class::STANDBY);

    std::thread::scope(|scope| {
        for worker in 0..4 {
            let (mut client, token, runtime) = (client(&cluster, "bo"), token.clone(), runtime());
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    let outcome = match worker {
                        0 => runtime.block_on(churn(scheduler, token.clone(), seen)),
                        _ => runtime.block_on(submit_move_and_kill(&mut client, seen)),
                    };
                    assert!(outcome.as_ref().err().is_none_or(is_outage), "{outcome:?}");
                    std::thread::sleep(Duration::from_millis(10));
                }
            });
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for kill in 0..kills {
            std::thread::sleep(Duration::from_millis(rng.u64(..200)));
            if kill % 4 == 0 {
                // And another, somewhere in the start.
                cluster.server.process().kill().unwrap();
                let mut starting = cluster
                    .heddle(&SERVE)
                    .stdout(std::process::Stdio::null())
                    .stderr(std::process::Stdio::null())
                    .spawn()
                    .unwrap();
                std::thread::sleep(Duration::from_millis(rng.u64(..150)));
                starting.kill().unwrap();
                starting.wait().unwrap();
            }
            cluster.restart();
        }
        let has_work = || {
            Some(seen.lock().unwrap())
                .filter(|seen| seen.apps.len() > kills && !seen.containers.is_empty())
                .map(drop)
        };
        let worked =
            heddle_interop::wait_for("some work", Duration::from_secs(60), || Ok(has_work()));
        is_over.store(true, Ordering::Relaxed);
        cluster.server.process().kill().unwrap();
        worked.unwrap();
    });

    cluster.restart();
    let apps = cluster.list("apps");
    let apps: BTreeMap<&str, _> =
        apps.iter().map(|app| (app["id"].as_str().unwrap(), app)).collect();
    let seen = seen.lock().unwrap();
    for (id, &(moved, killed)) in &seen.apps {
        let app = apps.get(&*id.to_string()).unwrap_or_else(|| panic!("{id} was lost"));
        assert!(
            (!moved || app["queue"] == "root.b") && (!killed || app["state"] == "KILLED"),
            "{app}"
        );
    }
    println!(
        "{kills} kills, {} applications, {} containers",
        seen.apps.len(),
        seen.containers.len()
    );
}

//! A name service that hangs or fails, and a topology script that does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::thread;

use heddle_interop::{HeddleServer, WebReply, output_of};
use heddle_model::{NodeId, ResourceTypes, Resources};
use heddle_wire::convert::Wire;
use heddle_wire::proto::{GetGroupsForUserRequestProto, RegisterNodeManagerRequestProto};
use heddle_wire::{CallError, Client, Login, class};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::harness::*;

const IMPATIENT: (&str, &str) = ("hadoop.security.groups.shell.command.timeout", "1s");
const UNCACHED: (&str, &str) = ("hadoop.security.groups.cache.secs", "0");
/// The members of `root` land in `root.staff`.
const BY_GROUP: [(&str, &str); 4] = [
    ("root.queues", "default,staff"),
    ("root.default.capacity", "50"),
    ("root.staff.capacity", "50"),
    ("queue-mappings", "g:root:staff"),
];

fn with_faulty_name_service(site: &[(&'static str, &str)], queues: &[(&str, &str)]) -> Cluster {
    let mut cluster = Cluster::with(site, queues);
    let dir = cluster.dir.path();
    let (source, library) = (dir.join("name_service.c"), dir.join("name_service.so"));
    fs::write(&source, include_str!("name_service.c")).unwrap();
    output_of(
        Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).arg("-ldl"),
    )
    .unwrap();
    cluster.server.process().stop().unwrap();
    let mut serve = heddle(dir);
    cluster.server =
        HeddleServer::start_command(serve.args(SERVE).env("LD_PRELOAD", library), &dir.join("log"))
            .unwrap();
    cluster
}

fn hung_look_ups(cluster: &Cluster) -> usize {
    fs::read(cluster.dir.path().join("hung")).unwrap_or_default().len()
}

fn ask_as(cluster: &Cluster, user: &str) -> WebReply {
    cluster.send("GET", &format!("apps?user.name={user}"), "")
}

fn landing(cluster: &Cluster, user: &str) -> String {
    let app = cluster.submit(user, "default");
    let report = cluster.ports.site().rest(&format!("apps/{app}")).unwrap();
    report["app"]["queue"].as_str().unwrap().to_owned()
}

#[test]
fn a_hanging_look_up_takes_one_thread_and_refuses_only_its_own_user() {
    let mut cluster = with_faulty_name_service(&[IMPATIENT], &BY_GROUP);
    thread::scope(|scope| {
        let retries = [(); 20].map(|()| scope.spawn(|| ask_as(&cluster, "slow")));
        for reply in retries.map(|retry| retry.join().unwrap()) {
            assert!(reply.status == 503 && reply.body.contains("groups of user slow"), "{reply:?}");
        }
    });
    cluster.output(&["refresh"]);
    assert_eq!((ask_as(&cluster, "slow").status, hung_look_ups(&cluster)), (503, 1));
    assert_eq!(landing(&cluster, "root"), "root.staff");
    cluster.await_log("cannot look up the groups");
    assert!(cluster.server.process().stop().unwrap().success());
}

#[test]
fn a_failing_name_service_leaves_the_last_good_groups_and_misplaces_nobody() {
    let cluster = with_faulty_name_service(&[UNCACHED], &BY_GROUP);
    assert_eq!(landing(&cluster, "root"), "root.staff");
    cluster.output(&["refresh"]);
    fs::write(cluster.dir.path().join("down"), "").unwrap();
    assert_eq!(landing(&cluster, "root"), "root.staff");
    assert_eq!(ask_as(&cluster, "newcomer").status, 503);
    let health = || cluster.ports.site().send("GET", "/health", &[], "").unwrap();
    assert_eq!(health().status, 200);
    ["second", "third"].iter().for_each(|user| assert_eq!(ask_as(&cluster, user).status, 503));
    assert!(health().status == 503 && health().body.contains("groups"));
    fs::remove_file(cluster.dir.path().join("down")).unwrap();
    eventually("the newcomer", || (ask_as(&cluster, "newcomer").status == 200).then_some(()));
    assert_eq!(health().status, 200);
}

#[tokio::test]
async fn groups_are_looked_up_only_once_a_rule_or_an_administrator_asks() {
    let cluster = with_faulty_name_service(&[IMPATIENT], &ONE_QUEUE);
    assert_eq!((landing(&cluster, "slow").as_str(), hung_look_ups(&cluster)), ("root.default", 0));
    let mut admin = Client::new(cluster.ports.admin.address(), Login::user("ana"));
    let request = GetGroupsForUserRequestProto { user: "root@CORP.EXAMPLE".to_owned() };
    assert_eq!(admin.call(&request).await.unwrap().groups[0], "root");
    write_queues(&cluster.conf(), &BY_GROUP);
    cluster.output(&["refresh"]);
    assert_eq!(landing(&cluster, "root"), "root.staff");
}

/// Gives the rack that the node is then in, or the class of its refusal.
fn register(cluster: &Cluster, host: &str, port: u16) -> impl Future<Output = String> + use<> {
    let (id, web) = (NodeId { host: host.into(), port }, cluster.ports.site());
    let mut tracker = Client::new(cluster.ports.tracker.address(), Login::user("yarn"));
    let request = RegisterNodeManagerRequestProto {
        node_id: Some((&id).into()),
        resource: Some(Resources::new(1024, 1).to_proto(&ResourceTypes::default())),
        ..Default::default()
    };
    async move {
        if let Err(CallError::Remote(refusal)) = tracker.call(&request).await {
            return refusal.class;
        }
        web.rest(&format!("nodes/{id}")).unwrap()["node"]["rack"].as_str().unwrap().to_owned()
    }
}

#[tokio::test]
async fn neither_a_hanging_script_nor_a_hanging_resolver_holds_up_nodes() {
    let dir = TempDir::new().unwrap();
    let (script, pids) = (dir.path().join("racks"), dir.path().join("pids"));
    let text = "#!/bin/sh\ncd \"$(dirname \"$0\")\"\n[ -e pids ] || exec echo /good\nsleep 100 &\necho $! >>pids\nwait\n";
    fs::write(&script, text).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    let site = [("net.topology.script.file.name", script.to_str().unwrap())];
    let cluster = with_faulty_name_service(&site, &ONE_QUEUE);
    assert_eq!(register(&cluster, "127.0.0.2", 1).await, "/good");

    fs::write(&pids, "").unwrap();
    assert_eq!(register(&cluster, "127.0.0.2", 2).await, "/good");
    let by_address = (3..60).map(|last| register(&cluster, &format!("127.0.0.{last}"), 1));
    let by_name = (1..5).map(|port| register(&cluster, "slow.invalid", port));
    let [by_address, by_name]: [JoinSet<_>; 2] = [by_address.collect(), by_name.collect()];
    assert_eq!(by_address.join_all().await, ["/default-rack"; 57]);
    assert_eq!(by_name.join_all().await, [class::RETRIABLE; 4]);
    assert_eq!(hung_look_ups(&cluster), 1);
    let pids = fs::read_to_string(pids).unwrap();
    let pids: Vec<i32> = pids.lines().map(|pid| pid.parse().unwrap()).collect();
    assert!(!pids.is_empty());
    await_end_of(&pids);
}

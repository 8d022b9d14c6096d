//! Applications, nodes and containers through faults and restarts, over the real ports.

use std::fs;
use std::time::Duration;

use heddle_model::*;
use heddle_wire::proto::*;
use heddle_wire::{Client, Login};
use serde_json::json;

use crate::harness::*;
use crate::played::*;
use crate::site::*;

const DAY: i64 = 86_400;
const AGGREGATION: (&str, &str) = ("yarn.log-aggregation-enable", "true");

#[test]
fn a_command_with_one_attempt_is_not_run_again_when_the_local_cluster_restarts() {
    let mut cluster = Cluster::with(&[NO_WAIT], &ONE_QUEUE);
    let (web, dir) = (cluster.ports.site(), cluster.dir.path().to_owned());
    let id = submit(web, &dir, "sleep 600", json!({ "max-app-attempts": 1 })).unwrap();
    let starts = || fs::read(dir.join(format!("{id}.starts"))).unwrap_or_default().len();
    eventually("the command", || (starts() == 1).then_some(()));
    cluster.restart();
    assert_eq!((cluster.last_app()["state"].as_str(), starts()), (Some("FAILED"), 1));
}

#[test]
fn an_am_whose_node_refuses_connections_starts_elsewhere_in_the_same_attempt() {
    let site = Site::started(&[("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200")]);
    let mut dead = PlayedNode::joined(&site, "127.0.0.1");
    let id = site.submit("sleep 600", json!({ "max-app-attempts": 1 }));
    eventually("the refusal", || {
        dead.heartbeat(&site);
        site.app(id)["diagnostics"].as_str().unwrap().contains("refused").then_some(())
    });
    assert_eq!(site.app(id)["state"], "ACCEPTED");
    let node = site.start_node(1024);
    eventually("the command", || (site.starts(id) == 1).then_some(()));
    let attempts = site.ports.site().rest(&format!("apps/{id}/appattempts")).unwrap();
    assert_eq!(attempts["appAttempts"]["appAttempt"].as_array().unwrap().len(), 1);
    site.runtime.block_on(node.stop());
}

#[test]
fn a_drain_goes_on_after_a_restart() {
    let mut site = Site::new(&[("yarn.resourcemanager.nodes.exclude-path", "excluded")]);
    fs::write(site.path("conf/excluded"), "").unwrap();
    site.start();
    let mut node = PlayedNode::joined(&site, "127.0.0.2");
    let mut master = PlayedMaster::start(&site, |_| ());
    master.run_task(&site, &mut node);
    fs::write(site.path("conf/excluded"), "127.0.0.2").unwrap();
    let graceful = RefreshNodesRequestProto { decommission_type: Some(2), ..Default::default() };
    let mut admin = Client::new(site.ports.admin.address(), Login::user("yarn"));
    site.runtime.block_on(admin.call(&graceful)).unwrap();

    site.start();
    node.join(&site);
    assert_eq!(node.report(&site)["state"], "DECOMMISSIONING");
    assert_eq!(site.app(master.app)["runningContainers"], 1);
}

#[test]
fn neither_a_start_with_the_date_ahead_nor_setting_it_back_stops_the_timers() {
    let mut site = Site::new(&[]);
    site.shift_date(DAY);
    site.start();
    site.shift_date(0);
    site.start();
    let mut master = PlayedMaster::start(&site, |_| ());
    site.start();
    let mut node = PlayedNode::joined(&site, "127.0.0.2");
    master.register(&site).unwrap();
    master.run_task(&site, &mut node);

    let brief = PlayedMaster::start(&site, |app| app.lifetime = Some(Duration::from_secs(1)));
    site.shift_date(-DAY);
    site.await_state(brief.app, "KILLED");
}

#[test]
fn usage_and_log_aggregation_do_not_go_backwards() {
    let mut site = Site::started(&[AGGREGATION]);
    let mut node = PlayedNode::joined(&site, "127.0.0.2");
    let [mut long, mut done, mut late] = [(); 3].map(|()| PlayedMaster::start(&site, |_| ()));
    for master in [&mut done, &mut late] {
        master.run_task(&site, &mut node);
        site.output(&["kill", &master.app.to_string()]);
    }
    node.running.clear();
    node.logs.push((done.app, LogStatus::Succeeded));
    let task = long.run_task(&site, &mut node);
    let seconds = |site: &Site| site.app(long.app)["memorySeconds"].as_i64().unwrap();
    eventually("some usage", || (seconds(&site) > 1024).then_some(()));
    node.running.clear();
    node.finished.push(FinishedContainer {
        id: task.id,
        exit: ExitStatus::SUCCESS,
        diagnostics: String::new(),
    });
    node.heartbeat(&site);
    let before = seconds(&site);

    site.start();
    assert!(seconds(&site) >= before);
    assert_eq!(site.app(done.app)["logAggregationStatus"], "SUCCEEDED");
    node.logs.push((late.app, LogStatus::Succeeded));
    node.join(&site);
    assert_eq!(site.app(late.app)["logAggregationStatus"], "SUCCEEDED");
}

#[test]
fn a_node_that_never_registered_has_no_say_in_log_aggregation() {
    let site = Site::started(&[AGGREGATION]);
    let (app, mut stranger) =
        (PlayedMaster::start(&site, |_| ()).app, PlayedNode::new("127.0.0.3"));
    stranger.logs.push((app, LogStatus::Running));
    assert_eq!(stranger.heartbeat(&site), NodeActionProto::Resync);
    assert_eq!(site.app(app)["logAggregationStatus"], "NOT_START");
}

#[test]
fn growth_that_the_node_never_hears_of_is_undone_and_an_unmanaged_am_may_return() {
    let site = Site::started(&[(
        "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms",
        "1500",
    )]);
    let mut node = PlayedNode::joined(&site, "127.0.0.2");
    let mut master = PlayedMaster::start(&site, |app| app.keeps_containers = true);
    let id = master.run_task(&site, &mut node).id;
    let mut resizes = vec![Resize { id, version: 0, grows: true, size: Resources::new(2048, 1) }];
    for memory in [2048, 1024] {
        let resized = eventually("a new size", || {
            node.heartbeat(&site);
            let request =
                AllocateRequest { resizes: std::mem::take(&mut resizes), ..Default::default() };
            master.allocate(&site, request).resized.pop()
        });
        assert_eq!(resized.grant.size.memory, memory);
    }
    let registered = master.register(&site).unwrap();
    let counts = (
        registered.containers_from_previous_attempts.len(),
        registered.nm_tokens_from_previous_attempts.len(),
    );
    assert_eq!(counts, (1, 1));
}

#[test]
fn the_name_in_a_rejected_submission_never_becomes_a_queue() {
    let mut site = Site::started(&[]);
    let name = format!("root{}", ".a".repeat(30_000));
    let id = site.submit("true", json!({ "queue": name }));
    site.start();
    assert_eq!(site.app(id)["queue"], name);
    site.ports.site().text("/metrics").unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", site.process().id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() < 300 << 10, "{peak}");
}

#[test]
fn a_node_that_registers_again_gets_its_new_rack() {
    let mut site = Site::new(&[("net.topology.script.file.name", "./racks")]);
    let script = site.path("conf/racks");
    fs::write(&script, "#!/bin/sh\ncat \"$0.txt\"\n").unwrap();
    fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    site.start();
    let mut node = PlayedNode::new("127.0.0.2");
    for rack in ["/old", "/new"] {
        fs::write(site.path("conf/racks.txt"), rack).unwrap();
        node.join(&site);
        assert_eq!(node.report(&site)["rack"], rack);
    }
}

#[test]
fn the_embedded_node_does_not_stand_in_for_an_executor_that_keeps_users_apart() {
    let class = "org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor";
    let mut site = Site::new(&[("yarn.nodemanager.container-executor.class", class)]);
    assert!(site.refusal(site.serve().arg("--local-node")).contains("container-executor.class"));
    site.start();
}

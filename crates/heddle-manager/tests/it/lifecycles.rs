//! Transitions that are as in Hadoop's state machines, and easy to get wrong.

use std::time::Duration;

use heddle_manager::Removal;
use heddle_model::settings::*;
use heddle_model::*;

use crate::cluster::*;
use crate::membership::exclude;

fn one_queue() -> ManagerSettings {
    settings([queue("root.default", 100.0)])
}

fn keeping(cluster: &mut Cluster, master: Master) -> AppId {
    cluster.submit_as(&user("ana"), master, |app| app.keeps_containers = true).unwrap()
}

fn n1(cluster: &mut Cluster) -> &mut Node {
    cluster.nodes.get_mut(&node("n1")).unwrap()
}

fn finish(cluster: &mut Cluster, am: AttemptId) {
    let (diagnostics, tracking_url) = Default::default();
    let farewell = UnregisterRequest { status: FinalStatus::Succeeded, diagnostics, tracking_url };
    cluster.manager.finish_master(am, farewell).unwrap();
}

fn growth(id: ContainerId, version: u32, memory: i64) -> AllocateRequest {
    let resizes = vec![Resize { id, version, grows: true, size: gib(memory) }];
    AllocateRequest { resizes, ..AllocateRequest::default() }
}

#[test]
fn growth_is_undone_to_what_the_node_has_confirmed() {
    let mut cluster = Cluster::plain(&[8]);
    let am = cluster.running("default");
    let task = cluster.allocate(am, asks(1, 1)).granted[0].id;
    cluster.allocate(am, growth(task, 0, 2));
    n1(&mut cluster).grown.push((task, gib(2)));
    cluster.run_for(700);
    assert_eq!(cluster.poll(am).resized, []);

    assert!(cluster.allocate(am, growth(task, 1, 4)).resized[0].grew);
    cluster.run_for(599);
    assert_eq!(cluster.report(am.app).usage.allocated.memory, 4096);
    cluster.run_for(1);
    assert_eq!(cluster.report(am.app).usage.allocated.memory, 2048);
    let undone = &cluster.poll(am).resized[0];
    assert_eq!((undone.grew, &undone.grant.size, undone.grant.version), (false, &gib(2), 3));
}

#[test]
fn a_kept_container_whose_node_is_late_is_announced_once() {
    let mut cluster = Cluster::plain(&[4]);
    keeping(&mut cluster, managed(1));
    let first = cluster.launch();
    let task = cluster.allocate(first.attempt, asks(1, 1)).granted[0].clone();
    cluster.exit(first, ExitStatus(1));
    cluster.run_for(1);
    let am = cluster.launch().attempt;
    cluster.crash(one_queue());
    assert_eq!(cluster.manager.register_master(am, Default::default()).unwrap().inherited, []);
    cluster.rejoin();
    assert_eq!(cluster.poll(am).inherited, [task]);
    assert_eq!(cluster.poll(am).inherited, []);
}

#[test]
fn the_next_attempt_gets_what_runs_and_the_news_that_the_last_may_have_missed() {
    let mut cluster = Cluster::plain(&[8, 1]);
    keeping(&mut cluster, managed(2));
    let first = cluster.launch();
    let tasks = cluster.try_allocate(first.attempt, asks(2, 3)).unwrap().granted.clone();
    tasks[..2].iter().for_each(|task| cluster.start(task));
    cluster.exit(tasks[0].id, ExitStatus::SUCCESS);
    cluster.run_for(1);
    assert_eq!(cluster.poll(first.attempt).finished.len(), 1);
    cluster.exit(first, ExitStatus(1));
    cluster.run_for(2);
    cluster.manager.unregister_node(&node("n2"));

    let second = cluster.launches.remove(0).id.attempt;
    let welcome = cluster.manager.register_master(second, Default::default()).unwrap();
    assert_eq!(welcome.inherited, [tasks[1].clone()]);
    let reply = cluster.poll(second);
    assert_eq!((reply.finished[0].id, &reply.updated_nodes[0].id), (tasks[0].id, &node("n2")));
}

#[test]
fn an_unmanaged_am_that_keeps_containers_may_register_again() {
    let mut cluster = Cluster::plain(&[4]);
    let am = AttemptId { app: keeping(&mut cluster, Master::Unmanaged), number: 1 };
    cluster.manager.register_master(am, Default::default()).unwrap();
    let tasks = cluster.allocate(am, asks(1, 2)).granted.clone();
    cluster.poll(am);
    assert_eq!(cluster.manager.register_master(am, Default::default()).unwrap().inherited, tasks);
    cluster.manager.allocate(am, AllocateRequest::default()).unwrap();
    assert_eq!(cluster.manager.allocate_reply(am).unwrap().reply.response_id, 1);

    let other = cluster.running("default");
    let refusal = cluster.manager.register_master(other, Default::default()).unwrap_err();
    assert_eq!(
        refusal.message,
        format!("Application Master is already registered : {}", other.app)
    );
    let late = AllocateRequest { response_id: 7, ..Default::default() };
    let refusal = cluster.manager.allocate(other, late).unwrap_err();
    assert!(refusal.message.ends_with(" expect responseId to be 0 but get 7"), "{refusal}");
}

#[test]
fn an_am_that_has_unregistered_is_left_alone_but_not_for_ever() {
    let (mut cluster, ana) = (Cluster::plain(&[4]), user("ana"));
    let app = cluster.submit("default", managed(1));
    let am = cluster.launch().attempt;
    finish(&mut cluster, am);
    cluster.manager.fail_attempt_as(am, &ana).unwrap();
    assert_eq!(cluster.manager.set_priority(app, 0, &ana), Ok(0));
    assert_eq!(cluster.manager.set_expiry(app, Timestamp(5), &ana), Ok(Timestamp(5)));
    assert!(cluster.manager.move_app(app, "default", &ana).is_err());
    cluster.run_for(800);
    cluster.poll(am);
    assert_eq!(cluster.report(app).usage.containers, 1);
    cluster.run_for(100);
    assert_eq!(cluster.report(app).usage.containers, 0);
}

#[test]
fn an_am_avoids_a_bad_host_only_if_it_has_others_to_go_to() {
    let mut settings = one_queue();
    settings.label_source = LabelSource::Administrator;
    let root = &mut settings.scheduler.root;
    let whole = root.children[0].partitions[""].clone();
    root.partitions.insert("gpu".into(), whole.clone());
    root.children[0].partitions.insert("gpu".into(), whole);
    root.children[0].default_label = Some("gpu".into());
    let (mut cluster, admin) = (Cluster::with_nodes(settings, &[4; 8]), user("yarn"));
    cluster
        .manager
        .add_labels(&[LabelInfo { label: "gpu".into(), exclusive: true }], &admin)
        .unwrap();
    cluster.manager.assign_labels(&[(node("n3"), "gpu".into())], &admin).unwrap();
    cluster.submit("default", managed(1));
    let first = cluster.launch();
    assert_eq!(cluster.poll(first.attempt).node_count, 1, "the queue's default label counts");
    cluster.exit(first, ExitStatus(1));
    cluster.run_for(2);
    assert_eq!(cluster.launches[0].node, node("n3"));

    let mut cluster = Cluster::plain(&[4; 8]);
    let app = cluster.submit("default", managed(1));
    let first = cluster.launch();
    cluster.exit(first, ExitStatus(-1));
    cluster.run_for(1);
    let attempts = cluster.manager.attempt_reports(app, &user("ana")).unwrap();
    assert_eq!(attempts[1].master_blacklist, ["n1".into()]);
}

#[test]
fn a_node_that_registers_again_takes_its_new_rack() {
    let mut cluster = Cluster::plain(&[4]);
    cluster.register(&node("n1"), "/new");
    assert_eq!(cluster.manager.node_reports()[0].rack.as_str(), "/new");
}

#[test]
fn a_drain_outlasts_bad_health_and_ends_on_time_even_in_silence() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.allocate(am, asks(1, 1));
    exclude(&mut cluster, &["n1"], Removal::Gracefully(Some(DrainTime::of_seconds(60))));
    assert_eq!(cluster.poll(am).updated_nodes[0].drain_time, Some(DrainTime::of_seconds(60)));
    n1(&mut cluster).unhealthy = true;
    cluster.run_for(5);
    assert_eq!(cluster.report(am.app).usage.containers, 1);
    cluster.wait(Duration::from_secs(55));
    assert_eq!(cluster.manager.node_counts().decommissioned, 1);
}

#[test]
fn a_drain_does_not_make_an_unhealthy_node_active() {
    let mut cluster = Cluster::plain(&[4, 4, 4]);
    n1(&mut cluster).unhealthy = true;
    cluster.run_for(2);
    exclude(&mut cluster, &["n1", "n2"], Removal::Gracefully(Some(DrainTime::of_seconds(60))));
    assert_eq!(cluster.manager.node_counts().decommissioning, 2);
    assert_eq!(cluster.manager.active_node_counts().into_values().sum::<u32>(), 2);
}

#[test]
fn a_node_that_leaves_the_include_list_is_shut_down_and_then_forgotten() {
    let mut cluster = Cluster::plain(&[4, 4]);
    let mut lists = NodeLists::default();
    lists.include.value.insert("n2".into());
    cluster.manager.refresh_nodes(lists, Removal::AtOnce, &user("yarn")).unwrap();
    cluster.wait(Duration::from_secs(59));
    assert_eq!(cluster.manager.node_counts().shutdown, 1);
    cluster.wait(Duration::from_secs(3));
    assert_eq!(cluster.manager.node_reports().len(), 1);
}

#[test]
fn ams_are_warned_of_what_a_smaller_node_will_kill() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    let tasks = cluster.allocate(am, asks(1, 3)).granted.clone();
    let resize = NodeResize { size: gib(2), grace: Some(Duration::from_secs(30)) };
    cluster.manager.resize_nodes(&[(node("n1"), resize)].into(), &user("yarn")).unwrap();
    assert_eq!(cluster.poll(am).preemption.as_ref().unwrap().containers, [tasks[2].id]);
    cluster.run_for(30);
    let reply = cluster.poll(am);
    assert_eq!((reply.finished[0].id, &reply.preemption), (tasks[2].id, &None));
}

#[test]
fn logs_are_awaited_from_the_registered_nodes_that_ran_something() {
    let settings = ManagerSettings { log_gathering: Some(Duration::from_secs(600)), ..one_queue() };
    let mut cluster = Cluster::with_nodes(settings, &[1, 1]);
    let am = cluster.running("default");
    let tasks = cluster.try_allocate(am, asks(1, 2)).unwrap().granted.clone();
    cluster.start(&tasks[0]);
    cluster.run_for(1);
    finish(&mut cluster, am);
    let stranger = NodeHeartbeat {
        id: node("stranger"),
        logs: vec![(am.app, LogStatus::Running)],
        ..cluster.next_heartbeat(&node("n1"))
    };
    cluster.manager.node_heartbeat(stranger);
    cluster.nodes.get_mut(&tasks[0].node).unwrap().logs.push((am.app, LogStatus::Succeeded));
    cluster.run_for(1);
    assert_eq!(cluster.report(am.app).logs, LogStatus::Succeeded);
}

#[test]
fn an_overlong_host_is_refused_in_an_ask_and_in_a_blacklist() {
    let mut cluster = Cluster::plain(&[4]);
    let (am, host) = (cluster.running("default"), Location::from(&*"h".repeat(513)));
    let mut asking = asks(1, 1);
    asking.asks[0].location = host.clone();
    for request in
        [asking, AllocateRequest { blacklist_additions: vec![host], ..Default::default() }]
    {
        assert!(cluster.try_allocate(am, request).unwrap_err().message.contains("512 bytes"));
    }
}

use std::time::Duration;

use heddle_manager::Manager;
use heddle_model::settings::*;
use heddle_model::*;

use crate::cluster::*;

fn two_queues() -> ManagerSettings {
    ManagerSettings {
        label_source: LabelSource::Administrator,
        ..settings([queue("root.a", 50.0), queue("root.b", 50.0)])
    }
}

/// An AM and two tasks on n1.
fn running_job() -> (Cluster, AttemptId, Vec<Grant>) {
    let mut cluster = Cluster::with_nodes(two_queues(), &[4]);
    cluster.submit("a", managed(1));
    let am = cluster.launch().attempt;
    let tasks = cluster.allocate(am, asks(1, 2)).granted.clone();
    cluster.heartbeat(&node("n1"));
    (cluster, am, tasks)
}

fn register_again(cluster: &mut Cluster, am: AttemptId) {
    let refusal = cluster.try_allocate(am, AllocateRequest::default()).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::MasterNotRegistered);
    cluster.manager.register_master(am, MasterRegistration::default()).unwrap();
}

#[test]
fn work_goes_on_and_nothing_is_allocated_until_the_nodes_are_back() {
    let (mut cluster, am, tasks) = running_job();
    let (late, empty) = (node("late"), Node { size: gib(1), ..Node::default() });
    cluster.nodes.insert(late.clone(), empty);
    cluster.register(&late, Rack::UNMAPPED);
    cluster.manager.move_app(am.app, "b", &user("ana")).unwrap();
    cluster.settle();
    cluster.crash(two_queues());
    let empty = cluster.nodes.remove(&late).unwrap();
    cluster.exit(tasks[0].id, ExitStatus::SUCCESS);
    cluster.rejoin();
    register_again(&mut cluster, am);

    let reply = cluster.allocate(am, asks(1, 5));
    assert_eq!((reply.finished[0].id, reply.granted.len()), (tasks[0].id, 0));
    let report = cluster.report(am.app);
    assert_eq!(
        (report.attempt, report.queue.as_str(), report.usage.containers),
        (Some(am), "root.b", 2)
    );
    assert!(cluster.manager.waits(am.app)[0].contains("scheduling-wait-ms"));
    cluster.nodes.insert(late.clone(), empty);
    cluster.register(&late, Rack::UNMAPPED);
    cluster.settle();
    let new: Vec<_> = cluster
        .poll(am)
        .granted
        .iter()
        .map(|grant| (grant.id.epoch(), grant.id.serial()))
        .collect();
    assert_eq!(new, [(1, 1), (1, 2)]);
    assert!(cluster.manager.new_app().0 > am.app);
}

#[test]
fn work_goes_on_and_no_id_repeats_when_the_epochs_come_round_again() {
    let (mut cluster, am, tasks) = running_job();
    for _ in 0..2 {
        cluster.crash(ManagerSettings { epochs: Epochs { base: 0, range: 2 }, ..two_queues() });
        cluster.rejoin();
        register_again(&mut cluster, am);
        assert_eq!(cluster.report(am.app).usage.containers, 3);
    }
    let new = cluster.allocate(am, asks(1, 1)).granted[0].id;
    assert_eq!((new.epoch(), new.serial()), (0, tasks[1].id.serial() + 1));
}

#[test]
fn a_container_released_before_its_node_is_back_is_killed_then() {
    let (mut cluster, am, tasks) = running_job();
    cluster.crash(two_queues());
    register_again(&mut cluster, am);
    assert_eq!(cluster.allocate(am, releases(vec![tasks[0].id])).finished[0].id, tasks[0].id);
    cluster.register(&node("n1"), Rack::UNMAPPED);
    assert_eq!(cluster.heartbeat(&node("n1")).unwrap().kill, [tasks[0].id]);
}

#[test]
fn an_am_that_was_never_launched_costs_no_attempt_and_one_that_failed_does() {
    let mut cluster = Cluster::with_nodes(two_queues(), &[4]);
    let app = cluster.submit("a", managed(1));
    for (number, exit) in [(2, None), (3, Some(1)), (3, Some(1))] {
        if let Some(exit) = exit {
            let container = cluster.launch();
            cluster.exit(container, ExitStatus(exit));
        }
        cluster.crash(two_queues());
        cluster.rejoin();
        cluster.run_for(11);
        assert_eq!(cluster.report(app).attempt.unwrap().number, number);
    }
    assert_eq!(cluster.report(app).state, AppState::Failed);
}

#[test]
fn a_farewell_that_was_answered_stands() {
    let (mut cluster, am, _) = running_job();
    let farewell = UnregisterRequest {
        status: FinalStatus::Succeeded,
        diagnostics: "done".into(),
        tracking_url: String::new(),
    };
    cluster.manager.finish_master(am, farewell).unwrap();
    cluster.settle();
    cluster.crash(two_queues());
    cluster.rejoin();
    let report = cluster.report(am.app);
    assert_eq!((report.final_status, &*report.diagnostics), (FinalStatus::Succeeded, "done"));
    assert!(
        cluster.nodes[&node("n1")].running.is_empty() && cluster.records.submissions.is_empty()
    );
}

#[test]
fn an_application_whose_queue_has_gone_is_killed_or_stops_the_start() {
    let (mut cluster, am, _) = running_job();
    let mut settings = settings([queue("root.b", 100.0)]);
    settings.fail_fast.value = true;
    let refusal =
        Manager::recover(settings.clone(), cluster.records.clone(), cluster.now).err().unwrap();
    let refusal = refusal.to_string();
    assert!(refusal.contains("root.a") && refusal.contains("fail-fast"), "{refusal}");

    settings.fail_fast.value = false;
    cluster.crash(settings);
    assert_eq!(cluster.records.apps[&am.app].end.as_ref().unwrap().state, AppState::Killed);
}

#[test]
fn under_fair_a_queue_is_made_again_or_else_one_for_recovery() {
    let fair = |parents: &[&str]| {
        let mut settings = settings(parents.iter().map(|path| QueueSettings {
            fair: FairQueue { is_parent: true, ..FairQueue::default() }.into(),
            ..queue(path, 0.0)
        }));
        (settings.scheduler.fair, settings.scheduler.calculator) =
            (Some(Box::default()), Calculator::Dominant);
        settings
    };
    let mut cluster = Cluster::with_nodes(fair(&[]), &[4]);
    let apps = ["a", "b"].map(|queue| cluster.running(queue).app);
    cluster.crash(fair(&["root.b"]));
    assert_eq!(apps.map(|app| cluster.report(app).queue.to_string()), ["root.a", "root.recovery"]);
}

#[test]
fn only_so_many_ended_applications_are_kept_and_labels_even_without_recovery() {
    let few = || ManagerSettings { finished_apps_kept: 2, ..two_queues() };
    let (mut cluster, admin) = (Cluster::with_nodes(few(), &[4]), user("yarn"));
    cluster
        .manager
        .add_labels(&[LabelInfo { label: "gpu".into(), exclusive: false }], &admin)
        .unwrap();
    cluster.manager.assign_labels(&[(node("n1"), "gpu".into())], &admin).unwrap();
    for _ in 0..5 {
        let app = cluster.running("a").app;
        cluster.manager.kill(app, &admin, "").unwrap();
        cluster.wait(Duration::from_secs(1));
    }
    cluster.crash(few());
    assert_eq!(
        cluster.manager.app_reports(&admin).iter().map(|app| app.id.number).collect::<Vec<_>>(),
        [4, 5]
    );

    cluster.crash(ManagerSettings { recovers_apps: false, ..few() });
    cluster.running("a");
    cluster.rejoin();
    assert!(cluster.records.apps.is_empty());
    assert_eq!(cluster.manager.node_reports()[0].label.as_str(), "gpu");
}

#[test]
fn an_overlong_name_is_refused() {
    let refusal = Cluster::plain(&[4])
        .submit_as(&user("ana"), Master::Unmanaged, |app| app.name = "x".repeat(70_000));
    assert!(refusal.unwrap_err().message.contains("65536 bytes"));
}

#[test]
fn an_ended_application_that_was_stored_with_a_short_queue_name_gets_the_path() {
    let (mut cluster, am, _) = running_job();
    cluster.manager.kill(am.app, &user("ana"), "").unwrap();
    cluster.run_for(3);
    let record = cluster.records.apps.get_mut(&am.app).unwrap();
    assert!(record.has_ended());
    std::sync::Arc::make_mut(&mut record.info).queue = "a".into();
    cluster.crash(two_queues());
    assert_eq!(cluster.report(am.app).queue.as_str(), "root.a");
}

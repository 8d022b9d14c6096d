use std::time::Duration;

use heddle_manager::LaunchError;
use heddle_model::*;

use crate::cluster::*;

fn farewell(status: FinalStatus) -> UnregisterRequest {
    UnregisterRequest { status, diagnostics: "done".to_owned(), tracking_url: String::new() }
}

fn crash(cluster: &mut Cluster, exit: ExitStatus) {
    let master = cluster.launch();
    cluster.exit(master, exit);
    cluster.run_for(1);
}

#[test]
fn a_managed_am_is_launched_finishes_and_is_left_to_exit() {
    let (mut cluster, n1) = (Cluster::plain(&[4]), node("n1"));
    let app = cluster.submit("default", managed(1));
    assert_eq!(cluster.report(app).state, AppState::Accepted);
    let master = cluster.launch();
    assert_eq!((master.number, cluster.report(app).state), (1, AppState::Running));
    let task = cluster.allocate(master.attempt, asks(2, 1)).granted[0].id;
    cluster.run_for(10);

    cluster.manager.finish_master(master.attempt, farewell(FinalStatus::Failed)).unwrap();
    cluster.manager.kill(app, &user("ana"), "").unwrap();
    let report = cluster.report(app);
    assert_eq!((report.state, report.final_status), (AppState::Finished, FinalStatus::Failed));
    assert_eq!(cluster.heartbeat(&n1).unwrap().kill, []);

    cluster.exit(master, ExitStatus::SUCCESS);
    let orders = cluster.heartbeat(&n1).unwrap();
    assert_eq!((orders.kill, orders.clean_up), (vec![task], vec![app]));
    let report = cluster.report(app);
    assert_eq!((&*report.diagnostics, report.usage.containers), ("done", 0));
    assert_eq!(report.resource_seconds, Resources::new(3072 * 10, 2 * 10));
}

#[test]
fn a_failed_am_is_retried_up_to_the_limit() {
    let mut cluster = Cluster::plain(&[4]);
    let app = cluster.submit("default", managed(1));
    crash(&mut cluster, ExitStatus(1));
    assert_eq!(cluster.report(app).attempt.unwrap().number, 2);
    let first = AttemptId { app, number: 1 };
    assert_eq!(
        cluster.try_allocate(first, asks(1, 1)).unwrap_err().kind,
        RefusalKind::AttemptNotFound
    );

    crash(&mut cluster, ExitStatus(13));
    let report = cluster.report(app);
    assert_eq!(report.state, AppState::Failed);
    assert!(report.diagnostics.contains("status 13") && report.diagnostics.contains("it ended"));
    assert_eq!(cluster.manager.attempt_reports(app, &user("ana")).unwrap().len(), 2);
}

#[test]
fn failures_that_are_not_the_applications_own_or_are_old_do_not_count() {
    let mut cluster = Cluster::plain(&[4]);
    let window =
        |submission: &mut Submission| submission.failure_window = Some(Duration::from_secs(5));
    let app = cluster.submit_as(&user("ana"), managed(1), window).unwrap();
    for exit in [ExitStatus::DISKS_FAILED, ExitStatus::PREEMPTED, ExitStatus(1)] {
        crash(&mut cluster, exit);
    }
    cluster.run_for(5);
    crash(&mut cluster, ExitStatus(1));
    assert_eq!(cluster.report(app).attempt.unwrap().number, 5);
    crash(&mut cluster, ExitStatus(1));
    assert_eq!(cluster.report(app).state, AppState::Failed);
}

#[test]
fn an_am_that_cannot_be_started_or_never_registers_fails_its_attempt() {
    let mut cluster = Cluster::plain(&[4]);
    let app = cluster.submit("default", managed(1));
    let first = cluster.launches.remove(0);
    cluster
        .manager
        .master_launched(first.id, Err(LaunchError::Refused("no such service".to_owned())));
    cluster.run_for(1);
    let second = cluster.launches.remove(0);
    cluster.start(&second);
    cluster.manager.master_launched(second.id, Ok(()));
    cluster.run_for(900);

    let attempts = cluster.manager.attempt_reports(app, &user("ana")).unwrap();
    assert!(attempts[0].diagnostics.contains("no such service"));
    assert!(attempts[1].diagnostics.contains("did not register within 900s"));
    assert_eq!(cluster.report(app).state, AppState::Failed);
    assert!(cluster.nodes[&node("n1")].running.is_empty());
}

#[test]
fn a_silent_unmanaged_am_expires_and_is_not_retried() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.run_for(800);
    cluster.poll(am);
    cluster.run_for(899);
    assert_eq!(cluster.report(am.app).state, AppState::Running);
    cluster.run_for(1);
    assert_eq!(cluster.report(am.app).state, AppState::Failed);
}

#[test]
fn time_in_which_the_manager_was_stopped_expires_nothing() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.try_allocate(am, asks(1, 1)).unwrap();
    cluster.now = cluster.now + Duration::from_secs(86_400);
    cluster.manager.skip_to(Clock::at(cluster.now));
    cluster.settle();
    assert_eq!(cluster.report(am.app).usage.containers, 1);
}

#[test]
fn an_am_must_register_once() {
    let mut cluster = Cluster::plain(&[4]);
    let am = AttemptId { app: cluster.submit("default", Master::Unmanaged), number: 1 };
    assert_eq!(
        cluster.try_allocate(am, asks(1, 1)).unwrap_err().kind,
        RefusalKind::MasterNotRegistered
    );
    let finish = cluster.manager.finish_master(am, farewell(FinalStatus::Succeeded));
    assert_eq!(finish.unwrap_err().kind, RefusalKind::MasterNotRegistered);
    let welcome = cluster.manager.register_master(am, MasterRegistration::default()).unwrap();
    assert_eq!(welcome.queue.as_str(), "root.default");
    let again = cluster.manager.register_master(am, MasterRegistration::default());
    assert_eq!(again.unwrap_err().kind, RefusalKind::InvalidMasterRequest);
}

#[test]
fn a_kill_ends_every_container_and_a_second_submission_changes_nothing() {
    let mut cluster = Cluster::plain(&[4]);
    let app = cluster.submit("default", managed(1));
    let master = cluster.launch();
    cluster.allocate(master.attempt, asks(1, 9));
    cluster.manager.kill(app, &user("bo"), "in the way").unwrap();
    cluster.manager.submit(Submission::new(app, managed(1)), &user("ana")).unwrap();
    assert_eq!(cluster.heartbeat(&node("n1")).unwrap().kill.len(), 4);
    let report = cluster.report(app);
    assert_eq!(report.state, AppState::Killed);
    assert_eq!(report.diagnostics, "The application was killed by user bo: in the way");
}

#[test]
fn only_so_many_ended_applications_are_remembered() {
    let mut settings = settings([queue("root.default", 100.0)]);
    settings.finished_apps_kept = 2;
    let mut cluster = Cluster::with_nodes(settings, &[4]);
    let running = cluster.running("default").app;
    let rejected = [(); 3].map(|()| cluster.submit("nowhere", Master::Unmanaged));
    let listed: Vec<AppId> =
        cluster.manager.app_reports(&user("ana")).iter().map(|app| app.id).collect();
    assert_eq!(listed, [running, rejected[1], rejected[2]]);
}

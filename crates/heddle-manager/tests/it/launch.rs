//! Starting an AM on a node that does not answer.

use std::time::Duration;

use heddle_manager::LaunchError;
use heddle_model::*;

use crate::cluster::*;

fn submit_once(cluster: &mut Cluster) -> AppId {
    cluster.submit_as(&user("ana"), managed(1), |app| app.max_attempts = Some(1)).unwrap()
}

fn fail(cluster: &mut Cluster, error: fn(String) -> LaunchError) -> Grant {
    let grant = cluster.launches.remove(0);
    cluster.manager.master_launched(grant.id, Err(error("Connection refused".into())));
    cluster.settle();
    grant
}

fn restart_node(cluster: &mut Cluster, id: &NodeId) {
    cluster.nodes.get_mut(id).unwrap().running.clear();
    cluster.register(id, Rack::UNMAPPED);
    cluster.heartbeat(id);
}

#[test]
fn a_node_that_refuses_is_called_again_and_gets_nothing_until_it_heartbeats() {
    let mut cluster = Cluster::plain(&[4]);
    let app = submit_once(&mut cluster);
    let first = fail(&mut cluster, LaunchError::NotSent);
    assert!(cluster.report(app).diagnostics.contains("Connection refused"));
    submit_once(&mut cluster);
    assert_eq!(cluster.launches, []);
    cluster.run_for(9);
    assert_ne!(cluster.launch().app(), app);
    assert_eq!(cluster.launches, []);
    cluster.run_for(1);
    assert_eq!(cluster.launch(), first.id);
    assert_eq!(cluster.report(app).state, AppState::Running);
}

#[test]
fn an_am_that_never_started_leaves_a_dead_node_within_its_one_attempt() {
    let mut cluster = Cluster::plain(&[4, 4]);
    let app = submit_once(&mut cluster);
    let first = fail(&mut cluster, LaunchError::NotSent);
    cluster.nodes.remove(&first.node);
    cluster.run_for(3);
    assert_ne!(cluster.launches[0].node, first.node);
    let second = cluster.launch();
    assert_eq!((second.attempt, second.number), (first.id.attempt, 2));
    assert_eq!(cluster.manager.attempt_reports(app, &user("ana")).unwrap().len(), 1);
}

#[test]
fn a_node_that_heartbeats_and_cannot_be_reached_is_left_after_the_timeout() {
    let mut cluster = Cluster::plain(&[4; 6]);
    submit_once(&mut cluster);
    let first = cluster.launches[0].clone();
    for _ in 0..18 {
        assert_eq!(fail(&mut cluster, LaunchError::NotSent), first);
        cluster.run_for(10);
    }
    assert_ne!(cluster.launches[0].node, first.node);
    assert_eq!(cluster.launch().attempt, first.id.attempt);
}

#[test]
fn a_node_that_restarts_during_the_call_is_judged_by_the_call() {
    type Failure = fn(String) -> LaunchError;
    for (error, state) in [
        (LaunchError::NotSent as Failure, AppState::Accepted),
        (LaunchError::Unanswered, AppState::Failed),
    ] {
        let mut cluster = Cluster::plain(&[4]);
        let app = submit_once(&mut cluster);
        restart_node(&mut cluster, &node("n1"));
        assert_eq!(cluster.launches.len(), 1);
        assert!(!cluster.manager.awaits_launch(cluster.launches[0].id));
        fail(&mut cluster, error);
        assert_eq!(cluster.report(app).state, state);
        assert_eq!(cluster.launches.len(), usize::from(state == AppState::Accepted));
    }
}

#[test]
fn after_an_unanswered_call_the_node_has_the_last_word() {
    let mut cluster = Cluster::plain(&[4, 4]);
    let started = submit_once(&mut cluster);
    let grant = fail(&mut cluster, LaunchError::Unanswered);
    cluster.start(&grant);
    cluster.run_for(20);
    assert_eq!(cluster.launches, []);
    assert!(cluster.report(started).launched.is_some());

    submit_once(&mut cluster);
    let grant = fail(&mut cluster, LaunchError::Unanswered);
    cluster.run_for(10);
    assert_eq!(fail(&mut cluster, LaunchError::Unanswered), grant);
    cluster.nodes.remove(&grant.node);
    cluster.run_for(180);
    assert_eq!(
        (cluster.report(grant.id.app()).state, cluster.launches.len()),
        (AppState::Failed, 0)
    );
}

#[test]
fn a_limit_of_one_attempt_holds_whatever_ended_the_first() {
    type End = fn(&mut Cluster, ContainerId);
    let ends: [End; 6] = [
        |cluster, _| cluster.nodes.get_mut(&node("n1")).unwrap().unhealthy = true,
        |cluster, _| restart_node(cluster, &node("n1")),
        |cluster, _| cluster.manager.unregister_node(&node("n1")),
        |cluster, am| cluster.exit(am, ExitStatus::PREEMPTED),
        |cluster, am| cluster.exit(am, ExitStatus::DISKS_FAILED),
        |cluster, _| {
            cluster.crash(settings([queue("root.default", 100.0)]));
            cluster.nodes.get_mut(&node("n1")).unwrap().running.clear();
            cluster.rejoin();
        },
    ];
    for end in ends {
        let mut cluster = Cluster::plain(&[4, 4]);
        let edit = |app: &mut Submission| {
            (app.max_attempts, app.failure_window) = (Some(1), Some(Duration::from_millis(1)));
        };
        let app = cluster.submit_as(&user("ana"), managed(1), edit).unwrap();
        let am = cluster.launch();
        cluster.run_for(1);
        end(&mut cluster, am);
        cluster.run_for(15);
        assert_eq!((cluster.report(app).state, cluster.launches.len()), (AppState::Failed, 0));
    }
}

#[test]
fn a_restart_places_an_am_again_only_if_it_surely_never_started() {
    for (seconds, state) in [(1, AppState::Accepted), (10, AppState::Failed)] {
        let mut cluster = Cluster::plain(&[4]);
        let app = submit_once(&mut cluster);
        fail(&mut cluster, LaunchError::NotSent);
        // After ten seconds, the next call is under way.
        cluster.run_for(seconds);
        cluster.crash(settings([queue("root.default", 100.0)]));
        cluster.rejoin();
        assert_eq!(cluster.report(app).state, state);
        assert_eq!(cluster.launches.len(), usize::from(state == AppState::Accepted));
    }
}

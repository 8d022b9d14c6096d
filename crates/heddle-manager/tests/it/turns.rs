//! Turns of typed inputs, and copies of the manager that are played forward.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_manager::input::*;
use heddle_manager::{Ending, Event, Interests, Manager, Outputs, Request};
use heddle_model::*;

use crate::cluster::*;

fn with_events() -> Outputs {
    Outputs::for_interests(Interests { containers: true, ..Interests::default() })
}

fn heartbeat(host: &str, response_id: i32) -> Heartbeat {
    let heartbeat = NodeHeartbeat {
        id: node(host),
        response_id,
        running: Vec::new(),
        finished: Vec::new(),
        healthy: true,
        health_report: String::new(),
        label: None,
        gauges: NodeGauges::default(),
        logs: Vec::new(),
        grown: Vec::new(),
    };
    Heartbeat { heartbeat }
}

#[test]
fn replies_come_in_order_and_show_what_the_whole_turn_did() {
    let mut cluster = Cluster::plain(&[4]);
    let (attempt, other) = (cluster.running("default"), cluster.running("default").app);
    let inputs = [
        GetApp { app: other, caller: user("ana") }.into(),
        Allocate { attempt, request: asks(1, 2) }.into(),
        Kill { app: other, note: String::new(), caller: user("ana") }.into(),
    ];
    let mut outputs = with_events();
    cluster.manager.apply(cluster.manager.clock(), inputs, &mut outputs);

    let mut replies = outputs.replies.into_iter();
    assert_eq!(GetApp::own_reply(replies.next().unwrap()).unwrap().state, AppState::Killed);
    assert_eq!(Allocate::own_reply(replies.next().unwrap()).unwrap().reply.granted.len(), 2);
    assert_eq!(Kill::own_reply(replies.next().unwrap()), Ok(()));
    assert!(
        outputs.records.iter().any(|record| matches!(record, Change::App(id, _) if *id == other))
    );
    assert!(
        outputs.events.iter().any(|event| matches!(event, Event::Ended(app) if app.id == other))
    );
}

/// Two applications have filled three nodes and want more. Each AM has called once.
fn busy_cluster() -> (Cluster, [AttemptId; 2]) {
    let mut settings = settings([queue("root.a", 50.0), queue("root.b", 50.0)]);
    settings.scheduler.preemption.enabled.value = true;
    let mut cluster = Cluster::with_nodes(settings, &[8, 8, 8]);
    let attempts = ["a", "b"].map(|queue| cluster.running(queue));
    cluster.allocate(attempts[0], asks(1, 20));
    cluster.allocate(attempts[1], asks(2, 8));
    cluster.run_for(2);
    (cluster, attempts)
}

fn reports(manager: &Manager) -> String {
    let (apps, nodes) = (manager.app_reports(&user("ana")), manager.node_reports());
    format!("{apps:?} {nodes:?} {:?} {:?}", manager.queue_report("root"), manager.next_deadline())
}

/// Plays a minute of random calls, and returns all that the manager gave out.
fn play(
    manager: &mut Manager,
    nodes: &BTreeMap<NodeId, Node>,
    attempts: [AttemptId; 2],
    seed: u64,
) -> Vec<String> {
    let (mut random, mut outputs) = (fastrand::Rng::with_seed(seed), with_events());
    let (mut log, mut clock, mut owned) = (Vec::new(), manager.clock(), [Vec::new(), Vec::new()]);
    for second in 0..60 {
        clock = clock + Duration::from_secs(1);
        for (id, node) in nodes {
            let request = heartbeat(id.host.as_str(), node.response_id + second);
            log.push(format!("{:?}", manager.apply_one(clock, request, &mut outputs).reply));
        }
        for (attempt, owned) in attempts.into_iter().zip(&mut owned) {
            let request = AllocateRequest {
                response_id: 1 + second,
                releases: owned.split_off(random.usize(..=owned.len())),
                ..asks(2, random.u32(..8))
            };
            let request = Allocate { attempt, request };
            let reply = manager.apply_one(clock, request, &mut outputs).unwrap().reply;
            owned.extend(reply.granted.iter().map(|grant| grant.id));
            log.push(format!("{reply:?}"));
        }
        if second % 20 == 0 {
            let (id, _) = manager.apply_one(clock, NewApp {}, &mut outputs);
            let submission =
                Submission { queue: "b".to_owned(), ..Submission::new(id, managed(1)) };
            let request = Submit { submission: submission.into(), caller: user("ana") };
            assert_eq!(manager.apply_one(clock, request, &mut outputs), Ok(None));
        }
        manager.check_invariants();
    }
    let Outputs { effects, records, events, .. } = outputs;
    assert!(!effects.is_empty() && !records.is_empty() && !events.is_empty());
    log.extend([format!("{effects:?} {records:?} {events:?}"), reports(manager)]);
    log
}

#[test]
fn a_copy_gives_the_outputs_of_the_original_and_leaves_it_as_it_was() {
    for seed in 0..5 {
        let (Cluster { manager: mut original, nodes, .. }, attempts) = busy_cluster();
        let (before, mut copy) = (reports(&original), original.clone());
        let of_copy = play(&mut copy, &nodes, attempts, seed);
        assert_ne!(reports(&copy), before);
        assert_eq!(reports(&original), before);
        assert_eq!(play(&mut original, &nodes, attempts, seed), of_copy);
    }
}

#[test]
fn a_fork_shows_what_a_kill_and_the_passing_of_time_would_lead_to() {
    let mut cluster = Cluster::plain(&[2]);
    let hog = cluster.running("default");
    cluster.allocate(hog, asks(2, 1));
    let waiting = cluster.submit("default", managed(2));
    let before = reports(&cluster.manager);

    let mut fork = cluster.manager.fork();
    assert_eq!(fork.play(u64::MAX, |_| false), Ending::Settled);
    assert!(fork.granted().is_empty());
    fork.end_app(hog.app);
    assert_eq!(fork.play(u64::MAX, |fork| !fork.granted().is_empty()), Ending::Done);
    assert_eq!(fork.granted()[0].app, waiting);
    // Nobody calls a fork, and yet no node or AM in it is taken for dead.
    assert_eq!(fork.play(u64::MAX, |_| false), Ending::Settled);
    assert_eq!((fork.granted().len(), fork.manager().node_counts().running), (1, 1));
    assert_eq!(fork.play(0, |_| false), Ending::OutOfWork);

    assert_eq!(reports(&cluster.manager), before);
}

use std::time::Duration;

use heddle_model::*;

use crate::cluster::*;

#[test]
fn a_node_takes_containers_until_it_has_missed_two_heartbeats() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.wait(Duration::from_secs(2));
    assert_eq!(cluster.allocate(am, asks(1, 1)).granted.len(), 1);
    cluster.wait(Duration::from_secs(1));
    assert_eq!(cluster.allocate(am, asks(1, 1)).granted.len(), 0);
    cluster.heartbeat(&node("n1"));
    assert_eq!(cluster.poll(am).granted.len(), 1);
}

#[test]
fn a_silent_node_is_lost_and_what_it_still_runs_is_killed_when_it_returns() {
    let (mut cluster, n1) = (Cluster::plain(&[4]), node("n1"));
    let am = cluster.running("default");
    let id = cluster.allocate(am, asks(1, 1)).granted[0].id;
    cluster.heartbeat(&n1);
    cluster.wait(Duration::from_secs(600));
    let reply = cluster.poll(am);
    assert_eq!((reply.finished[0].id, reply.finished[0].exit), (id, ExitStatus::ABORTED));
    assert_eq!((reply.updated_nodes[0].state, reply.node_count), (NodeState::Lost, 0));

    assert_eq!(cluster.heartbeat(&n1), None);
    cluster.register(&n1, Rack::UNMAPPED);
    assert_eq!(cluster.heartbeat(&n1).unwrap().kill, [id]);
    assert_eq!(cluster.poll(am).updated_nodes[0].state, NodeState::Running);
    assert_eq!(cluster.manager.node_counts(), NodeCounts { running: 1, ..NodeCounts::default() });
}

#[test]
fn an_unhealthy_node_loses_its_containers_and_its_place_until_it_recovers() {
    let (mut cluster, n1) = (Cluster::plain(&[4]), node("n1"));
    let am = cluster.running("default");
    let id = cluster.allocate(am, asks(1, 1)).granted[0].id;
    cluster.nodes.get_mut(&n1).unwrap().unhealthy = true;
    assert_eq!(cluster.heartbeat(&n1).unwrap().kill, [id]);
    assert_eq!(cluster.allocate(am, asks(1, 1)).granted, []);
    assert!(cluster.report(am.app).diagnostics.contains("no healthy node"));

    cluster.nodes.get_mut(&n1).unwrap().unhealthy = false;
    cluster.heartbeat(&n1);
    assert_eq!(cluster.poll(am).granted.len(), 1);
}

#[test]
fn a_repeated_heartbeat_gets_the_same_orders() {
    let (mut cluster, n1) = (Cluster::plain(&[4]), node("n1"));
    let am = cluster.running("default");
    let id = cluster.allocate(am, asks(1, 1)).granted[0].id;
    cluster.allocate(am, releases(vec![id]));
    let heartbeat = cluster.next_heartbeat(&n1);
    let orders = cluster.heartbeat(&n1).unwrap();
    assert!(orders.kill.contains(&id));
    assert_eq!(cluster.manager.node_heartbeat(heartbeat), HeartbeatReply::Continue(orders));
}

#[test]
fn a_container_goes_on_through_a_new_registration_unless_it_has_vanished() {
    let (mut cluster, n1) = (Cluster::plain(&[4]), node("n1"));
    let am = cluster.running("default");
    let granted = cluster.allocate(am, asks(1, 2)).granted.clone();
    cluster.heartbeat(&n1);
    cluster.nodes.get_mut(&n1).unwrap().running.remove(&granted[0].id);
    cluster.register(&n1, Rack::UNMAPPED);
    let finished: Vec<_> = cluster.poll(am).finished.iter().map(|container| container.id).collect();
    assert_eq!(finished, [granted[0].id]);
    assert_eq!(cluster.report(am.app).usage.containers, 1);
}

#[test]
fn a_node_cannot_end_anothers_container() {
    let mut cluster = Cluster::plain(&[4, 4]);
    let am = cluster.running("default");
    let id = cluster.allocate(am, asks(1, 1)).granted[0].id;
    let claim = FinishedContainer { id, exit: ExitStatus::SUCCESS, diagnostics: String::new() };
    cluster.nodes.get_mut(&node("n2")).unwrap().finished.push(claim);
    cluster.heartbeat(&node("n2"));
    assert_eq!(cluster.poll(am).finished, []);
}

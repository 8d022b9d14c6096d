use heddle_model::*;

use crate::cluster::*;

fn resizes(id: ContainerId, version: u32, grows: bool, memory: i64) -> AllocateRequest {
    AllocateRequest {
        resizes: vec![Resize { id, version, grows, size: gib(memory) }],
        ..AllocateRequest::default()
    }
}

#[test]
fn a_container_grows_when_its_own_node_has_the_room_and_shrinks_at_once() {
    let mut cluster = Cluster::plain(&[4, 1]);
    let am = cluster.running("default");
    let tasks = cluster.allocate(am, asks(2, 2)).granted.clone();
    assert_eq!(cluster.allocate(am, resizes(tasks[0].id, 0, true, 3)).resized, []);
    let shrunk = cluster.allocate(am, resizes(tasks[1].id, 0, false, 1)).resized[0].grant.clone();
    assert_eq!((&shrunk.size, shrunk.version), (&gib(1), 1));
    assert_eq!(cluster.heartbeat(&node("n1")).unwrap().resized[0].0, shrunk);
    let reply = cluster.poll(am);
    assert_eq!(
        (reply.resized[0].grant.id, &reply.resized[0].grant.size, reply.granted.len()),
        (tasks[0].id, &gib(3), 0)
    );
    assert_eq!(cluster.report(am.app).usage.allocated.memory, 4096);
    for (request, fault) in [
        (resizes(tasks[0].id, 0, false, 1), ResizeFault::WrongVersion(1)),
        (resizes(tasks[0].id, 1, true, 1), ResizeFault::OutOfRange),
    ] {
        assert_eq!(cluster.allocate(am, request).refused_resizes[0].1, fault);
    }
}

#[test]
fn tasks_are_kept_for_the_next_attempt_through_a_restart_too() {
    let mut cluster = Cluster::plain(&[4]);
    cluster.submit_as(&user("ana"), managed(1), |app| app.keeps_containers = true).unwrap();
    let first = cluster.launch();
    let task = cluster.allocate(first.attempt, asks(1, 1)).granted[0].clone();
    cluster.exit(first, ExitStatus(1));
    cluster.heartbeat(&node("n1"));
    let second = cluster.launch();
    assert_eq!((second.attempt.number, second.number), (2, 3));

    cluster.crash(settings([queue("root.default", 100.0)]));
    cluster.rejoin();
    let welcome = cluster.manager.register_master(second.attempt, MasterRegistration::default());
    assert_eq!(welcome.unwrap().inherited, [task]);
}

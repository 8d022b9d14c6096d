use std::time::Duration;

use heddle_model::settings::AssignmentsPerHeartbeat;
use heddle_model::*;

use crate::cluster::*;

#[test]
fn an_ask_is_served_in_its_own_reply_and_spread_over_the_nodes() {
    let mut cluster = Cluster::plain(&[4, 4]);
    let am = cluster.running("default");
    let reply = cluster.allocate(am, asks(1, 4));
    let hosts: Vec<&str> = reply.granted.iter().map(|grant| grant.node.host.as_str()).collect();
    assert_eq!(hosts, ["n1", "n2", "n1", "n2"]);
    assert_eq!(reply.headroom.memory, 4096);
}

#[test]
fn assignments_are_renewed_by_a_heartbeat_and_never_accumulate() {
    let mut settings = settings([queue("root.default", 100.0)]);
    settings.scheduler.assignments_per_heartbeat =
        AssignmentsPerHeartbeat { containers: 100, off_switch: 1 };
    let mut cluster = Cluster::with_nodes(settings, &[8, 8]);
    let am = cluster.running("default");
    cluster.run_for(5);
    assert_eq!(cluster.allocate(am, asks(1, 10)).granted.len(), 2);
    assert_eq!(cluster.poll(am).granted.len(), 0);
    cluster.heartbeat(&node("n2"));
    assert_eq!(cluster.poll(am).granted.len(), 1);
}

#[test]
fn a_repeated_call_gets_the_same_reply_and_any_other_id_is_refused() {
    let mut cluster = Cluster::plain(&[8]);
    let am = cluster.running("default");
    let first = cluster.allocate(am, asks(1, 2));
    cluster.manager.allocate(am, asks(1, 2)).unwrap();
    cluster.settle();
    assert_eq!(cluster.manager.allocate_reply(am).unwrap().reply, first);
    assert_eq!(cluster.report(am.app).usage.containers, 2);

    let skipped = AllocateRequest { response_id: 7, ..asks(1, 2) };
    let refusal = cluster.manager.allocate(am, skipped).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::InvalidMasterRequest);
}

#[test]
fn released_room_leaves_the_queue_at_once_and_is_usable_when_the_node_hears() {
    let mut cluster = Cluster::plain(&[2]);
    let am = cluster.running("default");
    let old = cluster.allocate(am, asks(2, 1)).granted[0].id;
    let reply = cluster.allocate(am, AllocateRequest { releases: vec![old], ..asks(2, 1) });
    assert_eq!((reply.finished[0].exit, reply.granted.len()), (ExitStatus::ABORTED, 0));
    assert_eq!(cluster.report(am.app).usage.containers, 0);

    assert_eq!(cluster.heartbeat(&node("n1")).unwrap().kill, [old]);
    assert_eq!(cluster.poll(am).granted.len(), 1);
}

#[test]
fn a_node_keeps_a_finished_container_until_its_am_is_known_to_have_heard() {
    let (mut cluster, n1) = (Cluster::plain(&[2]), node("n1"));
    let am = cluster.running("default");
    let id = cluster.allocate(am, asks(1, 1)).granted[0].id;
    cluster.exit(id, ExitStatus(3));
    assert_eq!(cluster.heartbeat(&n1).unwrap().forget, []);
    assert_eq!(cluster.poll(am).finished[0].exit, ExitStatus(3));
    assert_eq!(cluster.heartbeat(&n1).unwrap().forget, []);
    assert_eq!(cluster.poll(am).finished, []);
    assert_eq!(cluster.heartbeat(&n1).unwrap().forget, [id]);
}

#[test]
fn a_container_that_is_never_started_is_taken_back() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    let reply = cluster.try_allocate(am, asks(1, 2)).unwrap();
    cluster.start(&reply.granted[0]);
    cluster.run_for(599);
    assert_eq!(cluster.poll(am).finished, []);
    cluster.run_for(1);
    let [expired] = &cluster.poll(am).finished[..] else { panic!() };
    assert_eq!((expired.id, expired.exit), (reply.granted[1].id, ExitStatus::ABORTED));
    assert!(expired.diagnostics.contains("container-allocation.expiry-interval-ms"));
}

#[test]
fn a_container_that_is_lost_before_its_am_hears_of_it_is_asked_for_again() {
    let mut cluster = Cluster::plain(&[1, 1]);
    let am = cluster.running("default");
    let first = cluster.allocate(am, asks(1, 3)).granted.clone();
    cluster.exit(first[0].id, ExitStatus::SUCCESS);
    cluster.heartbeat(&node("n1"));
    cluster.manager.unregister_node(&node("n1"));
    cluster.exit(first[1].id, ExitStatus::SUCCESS);
    cluster.heartbeat(&node("n2"));
    let reply = cluster.poll(am);
    assert_eq!((reply.finished.len(), reply.granted.len()), (2, 1));
    assert_eq!(reply.granted[0].node, node("n2"));
}

#[test]
fn a_refused_call_records_none_of_its_asks() {
    let mut cluster = Cluster::plain(&[64]);
    let am = cluster.running("default");
    let mut request = asks(1, 1);
    request.asks.push(Ask::anywhere(RequestKey { priority: 1, id: 0 }, gib(9), 1));
    let refusal = cluster.try_allocate(am, request).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::InvalidResourceRequest);
    for part in ["9216 MiB", "root.default", "8192 MiB", "yarn.scheduler.maximum-allocation-mb"] {
        assert!(refusal.message.contains(part), "{refusal}");
    }
    assert_eq!(cluster.poll(am).granted, []);
}

#[test]
fn after_the_start_no_container_may_be_larger_than_the_largest_node() {
    let mut cluster = Cluster::plain(&[2, 4]);
    assert_eq!(cluster.manager.new_app().1.memory, 8192);
    cluster.wait(Duration::from_secs(10));
    assert_eq!(cluster.manager.new_app().1.memory, 4096);
    cluster.manager.unregister_node(&node("n2"));
    assert_eq!(cluster.manager.new_app().1.memory, 2048);
}

#[test]
fn an_am_cannot_release_anothers_container() {
    let mut cluster = Cluster::plain(&[4]);
    let (owner, other) = (cluster.running("default"), cluster.running("default"));
    let id = cluster.allocate(owner, asks(1, 1)).granted[0].id;
    let refusal = cluster.try_allocate(other, releases(vec![id])).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::InvalidRelease);
    assert_eq!(cluster.report(owner.app).usage.containers, 1);
}

#[test]
fn a_large_request_holds_a_node_and_takes_the_first_that_has_the_room() {
    let mut cluster = Cluster::plain(&[4, 4]);
    let (large, small) = (cluster.running("default"), cluster.running("default"));
    let granted = cluster.allocate(small, asks(1, 4)).granted.clone();
    assert_eq!(cluster.allocate(large, asks(4, 1)).granted, []);
    assert_eq!(cluster.report(large.app).usage.reserved, gib(4));
    assert!(cluster.report(large.app).diagnostics.contains("the closest has 2048 MiB"));

    // The hold is on n1.
    for grant in granted.iter().filter(|grant| grant.node == node("n2")) {
        cluster.exit(grant.id, ExitStatus::SUCCESS);
    }
    cluster.heartbeat(&node("n2"));
    assert_eq!(cluster.poll(large).granted[0].node, node("n2"));
    assert_eq!(cluster.report(large.app).usage.reservations, 0);
}

#[test]
fn a_copy_of_the_manager_goes_on_by_itself_on_another_thread() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.allocate(am, asks(1, 2));
    let mut copy = cluster.manager.clone();
    let killer = std::thread::spawn(move || {
        copy.kill(am.app, &user("ana"), "").unwrap();
        copy.app_report(am.app, &user("ana")).unwrap()
    });
    assert_eq!(killer.join().unwrap().usage.containers, 0);
    assert_eq!(cluster.report(am.app).usage.containers, 2);
}

#[test]
fn the_containers_that_end_with_an_application_count_as_released() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.allocate(am, asks(1, 3));
    cluster.manager.kill(am.app, &user("ana"), "").unwrap();
    assert_eq!(cluster.manager.queue_report("root").unwrap().counts.containers.released, 3);
}

#[test]
fn a_row_that_a_lost_container_gives_back_ends_the_reservations_that_it_rules_out() {
    let mut cluster = Cluster::plain(&[2, 2, 1]);
    let (other, am) = (cluster.running("default"), cluster.running("default"));
    let on = |host: &str, memory, count| {
        let whole = asks(memory, count).asks.remove(0);
        let row =
            |location, relax_locality| Ask { location, relax_locality, count: 1, ..whole.clone() };
        let rows = vec![
            row(Location::Host(host.into()), true),
            row(Location::Rack(Rack::UNMAPPED.into()), false),
            whole,
        ];
        AllocateRequest { asks: rows, ..asks(memory, count) }
    };
    let small = cluster.allocate(other, on("n2", 1, 1)).granted[0].id;

    // The first container goes to n1, which uses up both rows. The second then reserves n2.
    cluster.manager.allocate(am, on("n1", 2, 2)).unwrap();
    cluster.settle();
    assert_eq!(cluster.report(am.app).usage.reservations, 1);
    cluster.manager.unregister_node(&node("n1"));
    cluster.settle();
    assert_eq!(cluster.report(am.app).usage.reservations, 0);

    cluster.allocate(other, releases(vec![small]));
    cluster.heartbeat(&node("n2"));
    assert_eq!(cluster.report(am.app).usage.containers, 0);
}

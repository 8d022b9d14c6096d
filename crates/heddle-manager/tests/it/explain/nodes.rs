use std::time::Duration;

use heddle_manager::Removal;
use heddle_model::RemedyKind::{AddNodes, Relabel, Relax, RepairNodes, Shrink, Wait};
use heddle_model::settings::NodeLists;
use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

const CAPACITY: &[&str] = &[FREE, ONE];
const FAIRLY: &[&str] = &[FAIR, FAIR_FREE];

/// The rows of a request for one container on `host`.
fn near(host: &str, relax_locality: bool) -> [Ask; 3] {
    [host, Rack::UNMAPPED, "*"].map(|name| Ask {
        location: name.into(),
        relax_locality,
        ..ask(1, 1)
    })
}

#[test]
fn no_node_has_registered() {
    for site in [CAPACITY, FAIRLY] {
        let mut world = World::new(site, &[]);
        let app = world.start("ana", "a", &[ask(2, 3)]);
        let [reason] = world.reasons(app, ["no_nodes"]);
        world.follow(&reason, AddNodes);
        world.after(1, app, 3);
    }
}

#[test]
fn the_nodes_are_unhealthy_lost_or_silent() {
    for (is_unhealthy, quiet, advice) in [
        (true, 0, "node n1:1 is unhealthy"),
        (false, 700, "node n1:1 is lost"),
        (false, 5, "heartbeats are overdue"),
    ] {
        let mut world = World::new(CAPACITY, &[4]);
        world.cluster.nodes.get_mut(&node("n1")).unwrap().unhealthy = is_unhealthy;
        world.cluster.run_for(1);
        world.cluster.wait(Duration::from_secs(quiet));
        let app = world.submit("ana", "a", managed(1));
        let reason = match quiet {
            5 => world.reasons(app, ["silent_nodes"])[0].clone(),
            _ => world.reasons(app, ["no_nodes", "nodes_out"])[1].clone(),
        };
        assert!(
            reason.text.contains(advice) && reason.remedies[0].text.contains("n1:1"),
            "{reason:#?}"
        );
        world.follow(&reason, RepairNodes);
        assert_eq!(world.has(app), 1);
    }
}

#[test]
fn the_nodes_are_given_time_after_a_restart() {
    for site in [CAPACITY, FAIRLY] {
        let mut world = World::new(&[site, &["RM.recovery.enabled = true"]].concat(), &[4, 4]);
        let app = world.start("ana", "a", &[ask(1, 1)]);
        world.cluster.crash(world.site.settings());
        world.cluster.nodes.pop_last();
        world.cluster.rejoin();
        world.cluster.manager.register_master(attempt(app), MasterRegistration::default()).unwrap();
        world.ask(app, &[ask(1, 1)]);
        world.after(5, app, 1);
        let [reason] = world.reasons(app, ["recovering"]);
        world.follow(&reason, Wait);
        assert_eq!(world.has(app), 2);
    }
}

#[test]
fn the_only_node_is_draining() {
    let (mut world, admin) = (World::new(CAPACITY, &[4]), user("yarn"));
    let app = world.start("ana", "a", &[ask(1, 1)]);
    let mut lists = NodeLists::default();
    lists.exclude.value.insert("n1".into(), None);
    world.cluster.manager.refresh_nodes(lists, Removal::Gracefully(None), &admin).unwrap();
    world.ask(app, &[ask(1, 1)]);
    world.after(5, app, 1);
    let [_, reason] = world.reasons(app, ["partition_full", "nodes_out"]);
    assert!(reason.text.contains("nodes.exclude-path"), "{reason:#?}");
    world.cluster.manager.refresh_nodes(NodeLists::default(), Removal::AtOnce, &admin).unwrap();
    world.after(1, app, 2);
}

#[test]
fn a_container_that_is_larger_than_every_node() {
    for (site, kind) in [(CAPACITY, Shrink), (FAIRLY, Shrink), (CAPACITY, AddNodes)] {
        let mut world = World::new(site, &[2, 3]);
        let app = world.start("ana", "a", &[ask(6, 1)]);
        world.after(5, app, 0);
        let [reason] = world.reasons(app, ["too_large"]);
        assert_eq!(reason.remedies[0].size, Some(gib(3)));
        world.follow(&reason, kind);
        world.after(1, app, 1);
    }
}

#[test]
fn free_room_in_pieces_and_the_hold_that_follows() {
    for (site, shrinks) in [(CAPACITY, true), (FAIRLY, true), (CAPACITY, false)] {
        let mut world = World::new(site, &[8, 8, 8]);
        let other = world.start("bo", "a", &[ask(5, 3)]);
        let app = world.start("ana", "a", &[ask(4, 1)]);
        world.after(5, app, 0);
        let [reason, _] = world.reasons(app, ["fragmented", "holding"]);
        assert!(
            reason.text.contains("has 9216 MiB") && reason.text.contains("closest has 3072 MiB"),
            "{reason:?}"
        );
        match shrinks {
            true => world.follow(&reason, Shrink),
            false => world.release(other, 1),
        }
        world.after(1, app, 1);
    }
}

#[test]
fn free_room_that_is_reserved_for_another() {
    for site in [CAPACITY, FAIRLY] {
        let mut world = World::new(site, &[8]);
        world.add_node(Resources::new(4096, 8), "");
        world.start("bo", "a", &[ask(6, 1)]);
        let filler = Ask { key: RequestKey { priority: 1, id: 0 }, ..ask(3, 1) };
        let blocker = world.start("cy", "a", &[filler]);
        let large = world.start("di", "a", &[ask(3, 1)]);
        let app = world.start("ana", "a", &[ask(2, 1)]);
        world.after(5, app, 0);
        assert_eq!((world.has(blocker), world.has(large)), (1, 0));
        let reason = world.explain(app).waits.remove(0).obstacles.remove(0);
        assert_eq!(reason.code, "reserved");
        assert!(matches!(reason.holders[0], Holder::App { id, .. } if id == large), "{reason:#?}");
        world.follow(&reason, AddNodes);
        world.after(1, app, 1);
    }
}

#[test]
fn memory_is_free_but_vcores_are_not() {
    for (site, kind) in [(&[FREE, ONE, DOMINANT][..], Shrink), (FAIRLY, Shrink), (FAIRLY, AddNodes)]
    {
        let mut world = World::new(site, &[]);
        world.add_node(Resources::new(16384, 7), "");
        let app = world.start("ana", "a", &[Ask { size: Resources::new(1024, 4), ..ask(1, 2) }]);
        world.ask(app, &[Ask { size: Resources::new(1024, 4), ..ask(1, 1) }]);
        world.after(5, app, 1);
        let reason = world.explain(app).waits.remove(0).obstacles.remove(0);
        assert_eq!(reason.code, "resource_exhausted");
        assert!(reason.text.contains("has memory free, but 4 of its 7 vcores"), "{reason:#?}");
        world.follow(&reason, kind);
        world.after(1, app, 2);
    }
}

#[test]
fn the_free_nodes_are_in_another_partition() {
    let labels =
        "yarn.node-labels.enabled = true; C.root.a.accessible-node-labels.gpu.capacity = 100";
    let mut world = World::new(&[FREE, ONE, labels], &[3]);
    world.add_label("gpu", true);
    let on_gpu = world.start("bo", "a", &[Ask { label: Some("gpu".into()), ..ask(4, 1) }]);
    let [reason] = world.reasons(on_gpu, ["no_nodes"]);
    world.follow(&reason, AddNodes);
    world.after(1, on_gpu, 1);

    world.add_node(Resources::new(4096, 4), "gpu");
    world.start("cy", "a", &[ask(1, 3)]);
    let app = world.start("ana", "a", &[ask(1, 2)]);
    world.after(5, app, 0);
    let [_, reason] = world.reasons(app, ["partition_full", "other_partition"]);
    assert!(
        reason.text.contains("partition gpu has 8192 MiB free, but only requests with its label"),
        "{reason:?}"
    );
    world.follow(&reason, Relabel);
    world.after(1, app, 2);
}

#[test]
fn an_am_does_not_borrow_a_shared_partition() {
    let mut world = World::new(&[FREE, ONE, "yarn.node-labels.enabled = true"], &[]);
    world.add_label("ssd", false);
    world.add_node(Resources::new(4096, 4), "ssd");
    let app = world.submit("ana", "a", managed(1));
    world.after(5, app, 0);
    let [reason, other] = world.reasons(app, ["no_nodes", "other_partition"]);
    assert!(other.text.contains("an AM may use a non-exclusive partition only with yarn."));
    world.follow(&reason, AddNodes);
    world.after(1, app, 1);
}

#[test]
fn holding_out_for_a_host() {
    let patient = "F.locality.threshold.node = 1; F.locality.threshold.rack = 1";
    for site in [[FREE, ONE, "C.rack-locality-additional-delay = 5"], [FAIR, FAIR_FREE, patient]] {
        let mut world = World::new(
            &[&site[..], &["RM.nodemanagers.heartbeat-interval-ms = 5000"]].concat(),
            &[4; 8],
        );
        let app = world.start("ana", "a", &near("elsewhere", true));
        let beat = |world: &mut World| world.cluster.heartbeat(&node("n1"));
        beat(&mut world);
        beat(&mut world);
        let [reason] = world.reasons(app, ["locality_delay"]);
        world.set(&reason);
        assert_eq!(world.has(app), 1);
    }
}

#[test]
fn a_few_containers_for_each_heartbeat() {
    let single = "C.per-node-heartbeat.multiple-assignments-enabled = false";
    for site in [&[ONE][..], &[ONE, single], &[FAIR], &[FAIR, "F.assignmultiple = true"]] {
        let mut world = World::new(
            &[site, &["RM.nodemanagers.heartbeat-interval-ms = 5000"]].concat(),
            &[60, 60],
        );
        let app = world.start("ana", "a", &[ask(1, 120)]);
        world.cluster.wait(Duration::from_millis(500));
        let [reason] = world.reasons(app, ["heartbeat_pace"]);
        assert!(reason.setting.is_some());
        world.set(&reason);
        world.after(1, app, 120);
    }
}

#[test]
fn a_blacklist_or_strict_locality() {
    for site in [CAPACITY, FAIRLY] {
        let mut world = World::new(site, &[4]);
        let app = world.start("ana", "a", &near("elsewhere", false));
        world.after(50, app, 0);
        let [reason] = world.reasons(app, ["strict_locality"]);
        world.follow(&reason, Relax);
        world.after(1, app, 1);

        let app = world.start("ana", "a", &[]);
        let ban = AllocateRequest { blacklist_additions: vec!["n1".into()], ..Default::default() };
        world.cluster.allocate(attempt(app), ban);
        world.ask(app, &[ask(1, 1)]);
        world.after(50, app, 0);
        let [reason] = world.reasons(app, ["blacklisted"]);
        world.follow(&reason, Relax);
        world.after(1, app, 1);
    }
}

#[test]
fn room_that_is_freed_waits_for_its_nodes_heartbeat() {
    let mut world = World::new(CAPACITY, &[2]);
    let (other, app) =
        (world.start("bo", "a", &[ask(2, 1)]), world.start("ana", "a", &[ask(2, 1)]));
    world.cluster.manager.kill(other, &user("yarn"), "").unwrap();
    world.cluster.settle();
    assert_eq!(world.reasons(app, ["next_heartbeat"])[0].remedies[0].kind, RemedyKind::Wait);
    world.after(1, app, 1);
}

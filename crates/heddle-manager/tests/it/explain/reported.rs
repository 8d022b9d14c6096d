//! Cases after reports from people who run YARN, in which plausible advice does nothing.

use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

const DEFAULTS: &str =
    "C.root.queues = a; C.root.a.capacity = 100; C.maximum-am-resource-percent = 1";

fn launch_asking(world: &mut World, name: &str, queue: &str, asks: &[Ask]) -> AppId {
    let app = world.submit(name, queue, managed(1));
    world.cluster.run_for(2);
    world.cluster.launch();
    world.ask(app, asks);
    world.cluster.run_for(15);
    app
}

/// The fixes of its most urgent request, each of which is seen to get it one more container.
#[track_caller]
fn working_fixes(world: &World, app: AppId) -> Vec<Remedy> {
    let wait = world.explain(app).waits.remove(0);
    let fixes = Vec::from_iter(wait.reasons().flat_map(Obstacle::fixes).cloned());
    assert!(!fixes.is_empty(), "{wait:#?}");
    for fix in &fixes {
        let (mut changed, had) = (world.clone(), world.has(app));
        let started = changed.carry_out(fix);
        changed.cluster.run_for(fix.result.as_ref().unwrap().starts_in.as_secs());
        assert!(changed.has(started) > had, "{fix:#?}");
    }
    fixes
}

#[test]
fn in_one_queue_the_switch_of_preemption_is_not_advised_alone() {
    let mut world = World::new(&[DEFAULTS], &[8; 4]);
    launch_asking(&mut world, "ana", "a", &[ask(5, 4)]);
    let app = launch_asking(&mut world, "bo", "a", &[ask(6, 1)]);
    assert!(!world.explain(app).summary.contains("preemption"));
    for fix in working_fixes(&world, app).iter().filter(|fix| fix.text.contains("monitor.enable")) {
        assert!(fix.text.contains("intra-queue-preemption.enabled"), "{fix:#?}");
    }
}

#[test]
fn balancing_is_not_advised_where_it_would_take_nothing() {
    let tree = "C.root.queues = eng,adhoc,idle; C.root.eng.capacity = 80; C.root.adhoc.capacity = 10; \
        C.root.idle.capacity = 10; C.root.eng.queues = etl,ml; C.root.eng.etl.capacity = 50; C.root.eng.ml.capacity = 50";
    let rest = "C.maximum-am-resource-percent = 0.5; C.user-limit-factor = 10; RM.scheduler.monitor.enable = true; \
        P.max_wait_before_kill = 2000; P.preemption-to-balance-queue-after-satisfied.max-wait-before-kill = 2000";
    let mut world = World::new(&[tree, rest], &[10; 10]);
    let [.., late] =
        [("bo", "etl", ask(1, 200)), ("ana", "adhoc", ask(4, 2)), ("ana", "adhoc", ask(4, 1))].map(
            |(name, queue, ask)| {
                let app = world.start(name, queue, &[ask]);
                world.cluster.run_for(15);
                app
            },
        );
    world.after(60, late, 0);
    assert!(working_fixes(&world, late).iter().all(|fix| !fix.text.contains("balance")));
}

#[test]
fn a_job_that_is_held_back_by_a_wait_for_gpus_is_told_of_the_gpus() {
    let mut world = World::new(&[DEFAULTS, DOMINANT, "yarn.resource-types = yarn.io/gpu"], &[]);
    for gpus in [2, 0, 0] {
        world.add_node(Resources::new(16384, 8).with(2, gpus), "");
    }
    let with_gpus = |gpus, count| [Ask { size: gib(1).with(2, gpus), ..ask(1, count) }];
    launch_asking(&mut world, "ana", "a", &with_gpus(1, 1));
    launch_asking(&mut world, "ana", "a", &with_gpus(2, 1));
    let plain = launch_asking(&mut world, "bo", "a", &[ask(1, 2)]);
    assert_eq!(world.has(plain), 3);
    let app = launch_asking(&mut world, "bo", "a", &with_gpus(1, 1));
    world.after(10, app, 1);
    let explanation = world.explain(app);
    assert!(explanation.summary.contains("yarn.io/gpu"), "{}", explanation.summary);
    assert_eq!(explanation.waits[0].obstacles[0].scarce.as_deref(), Some("yarn.io/gpu"));
    let nodes = working_fixes(&world, app).into_iter().find(|fix| fix.kind == RemedyKind::AddNodes);
    assert!(nodes.unwrap().size.unwrap().get(2) > 0);
}

#[test]
fn the_nodes_own_setting_is_named_where_no_node_is_large_enough() {
    let mut world = World::new(&[DEFAULTS, "yarn.scheduler.maximum-allocation-mb = 16384"], &[1]);
    let early = world.submit("ana", "a", managed(2));
    assert!(world.explain(early).summary.contains("yarn.nodemanager.resource.memory-mb"));
    world.cluster.run_for(30);
    let refusal = world
        .cluster
        .submit_as(&user("ana"), managed(2), |own| own.queue = "a".into())
        .unwrap_err();
    assert!(refusal.message.contains("yarn.nodemanager.resource.memory-mb"), "{refusal:?}");
}

#[test]
fn a_job_that_was_moved_is_told_of_its_new_queues_largest_container() {
    let mut world = World::new(&[FREE, HALVES, "C.root.b.maximum-allocation-mb = 2048"], &[16]);
    let app = world.start("ana", "a", &[ask(4, 1)]);
    world.cluster.manager.move_app(app, "b", &user("yarn")).unwrap();
    let [_, reason] = world.reasons(app, ["not_asking", "oversized"]);
    assert!(reason.setting.unwrap().key.ends_with("root.b.maximum-allocation-mb"));
    world.cluster.try_allocate(attempt(app), asks(4, 1)).unwrap_err();
    let [_, reason] = world.reasons(app, ["not_asking", "request_refused"]);
    assert!(reason.text.contains("root.b.maximum-allocation-mb"), "{reason:#?}");
}

#[test]
fn a_fair_am_on_a_full_cluster_is_told_that_it_is_full() {
    let queues = "<weight> of root.a = 1; <weight> of root.b = 1";
    let mut world = World::new(&[FAIR, FAIR_FREE, queues], &[8; 2]);
    launch_asking(&mut world, "bo", "a", &[ask(1, 40)]);
    let app = world.submit("ana", "b", managed(1));
    world.cluster.run_for(2);
    assert_eq!(world.explain(app).waits[0].obstacles[0].code, "partition_full");
    working_fixes(&world, app);
}

#[test]
fn a_fix_lifts_the_next_limit_too_if_that_serves_the_rest_of_the_request() {
    let tree = "C.root.queues = eng,ops; C.root.eng.capacity = 30; C.root.ops.capacity = 70; \
        C.root.eng.maximum-capacity = 30; C.maximum-am-resource-percent = 0.5";
    let mut world = World::new(&[tree], &[8; 4]);
    let app = launch_asking(&mut world, "ana", "eng", &[ask(3, 6)]);
    let (wanted, fixes) = (7 - world.has(app) as u32, working_fixes(&world, app));
    let fix = fixes.iter().find(|fix| fix.kind == RemedyKind::Set).unwrap();
    assert_eq!(
        (fix.changes.len(), fix.result.as_ref().unwrap().containers),
        (2, wanted),
        "{fix:#?}"
    );
}

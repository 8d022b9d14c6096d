use heddle_model::RemedyKind::{AddNodes, Wait};
use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

const ON: &str = "RM.scheduler.monitor.enable = true";
const WITHIN: &str = "P.intra-queue-preemption.enabled = true";
const FAIR_ON: &str = "F.preemption = true; <defaultFairSharePreemptionTimeout> = 5";
/// Longer than the advised timeout and the wait before a kill.
const LONG: u64 = 90;

/// Queue `b` has filled a node of 20 GiB, and `a` asks for `count` GiB.
fn starved(site: &[&str], count: u32) -> (World, AppId) {
    let mut world = World::new(site, &[20]);
    world.start("bo", "b", &[ask(1, 20)]);
    let app = world.start("ana", "a", &[ask(1, count)]);
    (world, app)
}

/// It stays at `has` containers for the reason `code`, and gets more by these changes.
#[track_caller]
fn check((mut world, app): (World, AppId), has: u64, code: &str, expected: &[&str]) {
    world.after(LONG, app, has);
    let mut note = world.preemption(app, code);
    // That preemption is off would read as advice, which nobody has tried.
    assert_eq!(world.explain(app).summary.contains(&note.text), code != "preemption_off");
    while note.remedies.len() > 1 && changes(&note) != expected {
        note.remedies.remove(0);
    }
    assert_eq!(changes(&note), expected);
    world.set(&note);
    world.cluster.run_for(if expected[0].contains("balance") { 330 } else { LONG });
    assert!(world.has(app) > has, "{:#?}", world.explain(app));
}

#[test]
fn a_full_cluster_names_who_is_over_and_gets_more_nodes() {
    let (mut world, app) = starved(&[FREE, HALVES], 2);
    let [reason] = world.reasons(app, ["partition_full"]);
    let (amount, share) = (Resources::new(20480, 20), Resources::new(10240, 32));
    assert_eq!(reason.holders[0], Holder::Queue { path: "root.b".into(), amount, share });
    world.follow(&reason, AddNodes);
    world.after(1, app, 2);
}

#[test]
fn it_is_off_and_what_would_stop_it_next_is_foreseen() {
    let on = "yarn.resourcemanager.scheduler.monitor.enable = true";
    check(starved(&[FREE, HALVES], 2), 0, "preemption_off", &[on]);
    let shielded = "C.root.b.disable_preemption = true; P.observe_only = true";
    let all = [on, "observe_only = false", "root.b.disable_preemption = false"];
    check(starved(&[FREE, HALVES, shielded], 2), 0, "preemption_off", &all);
    let fair =
        ["yarn.scheduler.fair.preemption = true", "<fairSharePreemptionTimeout> of root.a = 60"];
    check(starved(&[FAIR, FAIR_FREE], 2), 0, "preemption_off", &fair);
}

#[test]
fn it_has_not_looked_yet() {
    let (mut world, first) = starved(&[FREE, HALVES, ON], 1);
    world.preemption(first, "preemption_under_way");
    let app = world.start("cy", "a", &[ask(1, 1)]);
    assert_eq!(world.preemption(app, "preemption_searching").remedies[0].kind, Wait);
    world.after(LONG, app, 1);
}

#[test]
fn it_only_observes() {
    check(
        starved(&[FREE, HALVES, ON, "P.observe_only = true"], 2),
        0,
        "preemption_observes",
        &["observe_only = false"],
    );
}

#[test]
fn fair_has_no_timeout() {
    let site = [FAIR, FAIR_FREE, "F.preemption = true"];
    check(
        starved(&site, 2),
        0,
        "preemption_no_timeout",
        &["<fairSharePreemptionTimeout> of root.a = 60"],
    );
}

#[test]
fn fair_stops_at_the_threshold() {
    let site = [FAIR, FAIR_FREE, FAIR_ON];
    check(
        starved(&site, 10),
        5,
        "preemption_threshold",
        &["<fairSharePreemptionThreshold> of root.a = 1"],
    );
}

#[test]
fn fair_finds_the_cluster_not_busy_enough() {
    let mut world = World::new(&[FAIR, FAIR_FREE, FAIR_ON], &[8, 8]);
    world.start("bo", "b", &[ask(3, 4)]);
    let app = world.start("ana", "a", &[ask(4, 1)]);
    let lower = "yarn.scheduler.fair.preemption.cluster-utilization-threshold = 0.74";
    check((world, app), 0, "preemption_low_use", &[lower]);
}

#[test]
fn fair_shares_only_memory() {
    let mut world =
        World::new(&[FAIR, FAIR_FREE, FAIR_ON, "<schedulingPolicy> of root.b = fair"], &[]);
    world.add_node(Resources::new(65536, 8), "");
    world.start("bo", "b", &[ask(1, 8)]);
    let app = world.start("ana", "a", &[ask(1, 2)]);
    let drf = ["<defaultQueueSchedulingPolicy> = drf", "<schedulingPolicy> of root.b = drf"];
    check((world, app), 0, "preemption_memory_only", &drf);
}

#[test]
fn the_holder_is_exempt() {
    let capacity = [FREE, HALVES, ON, "C.root.b.disable_preemption = true"];
    check(starved(&capacity, 2), 0, "preemption_exempt", &["root.b.disable_preemption = false"]);
    let fair = [FAIR, FAIR_FREE, FAIR_ON, "<allowPreemptionFrom> of root.b = false"];
    check(starved(&fair, 2), 0, "preemption_exempt", &["<allowPreemptionFrom> of root.b = true"]);
}

#[test]
fn of_two_shielded_holders_the_one_that_is_further_over_is_named() {
    for (exempt, barely_over) in [("b", "c"), ("c", "b")] {
        let queues = format!(
            "C.root.queues = a,b,c; C.root.a.capacity = 25; C.root.{exempt}.capacity = 20; \
             C.root.{barely_over}.capacity = 55; C.root.{exempt}.disable_preemption = true"
        );
        let mut world = World::new(&[FREE, &queues, ON], &[20]);
        world.start("bo", exempt, &[ask(1, 8)]);
        world.start("cy", barely_over, &[ask(1, 12)]);
        let app = world.start("ana", "a", &[ask(1, 2)]);
        let allow = format!("root.{exempt}.disable_preemption = false");
        check((world, app), 0, "preemption_exempt", &[&allow]);
    }
}

#[test]
fn a_queue_that_has_borrowed_most_of_the_cluster_is_not_advised_a_larger_share() {
    let is_advised = |borrowed: u32| {
        let mut world = World::new(
            &[FREE, HALVES, ON, "C.root.a.capacity = 20; C.root.b.capacity = 80"],
            &[20],
        );
        world.start("ana", "a", &[ask(1, borrowed)]);
        world.start("bo", "b", &[ask(1, 20 - borrowed)]);
        world.cluster.run_for(3);
        let app = world.start("ana", "a", &[ask(1, 2)]);
        world.after(LONG, app, 0);
        let note = world.preemption(app, "has_share");
        note.fixes()
            .flat_map(|fix| &fix.changes)
            .any(|change| change.setting.key.text().ends_with("a.capacity"))
    };
    assert_eq!([8, 15].map(is_advised), [true, false]);
}

#[test]
fn a_group_is_told_what_preemption_does_for_its_longest_wait() {
    let note = |site: &[&str]| {
        let (mut world, _) = starved(site, 2);
        world.cluster.run_for(5);
        let note = world.explain_queue("yarn", "a").unwrap().groups.remove(0).preemption.unwrap();
        assert_eq!(note.remedies, []);
        note.code.to_string()
    };
    assert_eq!(note(&[FREE, HALVES]), "preemption_off");
    assert_eq!(note(&[FREE, HALVES, ON]), "preemption_under_way");

    let (mut world, _) = starved(&[FREE, HALVES, ON, "C.root.a.max-parallel-apps = 1"], 0);
    let queued = world.submit("ana", "a", managed(1));
    world.preemption(queued, "preemption_no_help");
    assert_eq!(world.explain_queue("yarn", "a").unwrap().groups[0].preemption, None);
}

#[test]
fn the_holder_is_barely_over() {
    let site = [FREE, HALVES, ON, "C.root.a.capacity = 5; C.root.b.capacity = 95"];
    check(starved(&site, 1), 0, "preemption_dead_zone", &["max_ignored_over_capacity = 0"]);
}

#[test]
fn only_ams_could_make_room() {
    let fair = [
        FAIR,
        FAIR_FREE,
        FAIR_ON,
        "F.am.preemption = false; <maxAMShare> of root.b = -1; <schedulingPolicy> of root.b = fifo",
    ];
    let capacity = [FREE, HALVES, ON, "C.root.b.maximum-am-resource-percent = 2"];
    for (site, expected) in [
        (fair, "yarn.scheduler.fair.am.preemption = true"),
        (capacity, "root.b.maximum-am-resource-percent = 1"),
    ] {
        let mut world = World::new(&site, &[4]);
        for _ in 0..4 {
            world.launch("bo", "b");
        }
        let app = world.start("ana", "a", &[ask(1, 1)]);
        check((world, app), 0, "preemption_only_ams", &[expected]);
    }
}

#[test]
fn the_container_does_not_fit_within_its_share() {
    let capacity = [
        FREE,
        HALVES,
        ON,
        "C.root.a.capacity = 10; C.root.b.capacity = 90; P.max_ignored_over_capacity = 0",
    ];
    check(starved(&capacity, 6), 2, "has_share", &["root.a.capacity = 30", "root.b.capacity = 70"]);
    let fair = [FAIR, FAIR_FREE, FAIR_ON, "<weight> of root.b = 99"];
    check(starved(&fair, 4), 0, "no_share", &["<weight> of root.a = 24.8"]);
}

#[test]
fn queues_that_have_their_guarantees_can_be_evened_out() {
    let thirds = "C.root.queues = a,b,c; C.root.a.capacity = 20; C.root.b.capacity = 20; C.root.c.capacity = 60";
    let balance = "preemption-to-balance-queue-after-satisfied.enabled = true";
    check(starved(&[FREE, thirds, ON], 10), 4, "has_share", &[balance]);
}

fn one_queue(site: &[&str]) -> (World, AppId) {
    let mut world = World::new(&[&[FREE, ONE], site].concat(), &[20]);
    world.start("bo", "a", &[ask(1, 20)]);
    let app = world.start("ana", "a", &[ask(1, 8)]);
    (world, app)
}

#[test]
fn the_holder_is_another_user_of_the_queue() {
    let (on, half) =
        ("intra-queue-preemption.enabled = true", "root.a.minimum-user-limit-percent = 50");
    let monitor = "yarn.resourcemanager.scheduler.monitor.enable = true";
    check(one_queue(&[]), 0, "preemption_off", &[monitor, on, half]);
    check(one_queue(&[ON]), 0, "preemption_within_queue", &[on, half]);
    check(one_queue(&[ON, WITHIN]), 0, "preemption_within_queue", &[half]);
    let barred = "C.root.a.intra-queue-preemption.disable_preemption = true; C.minimum-user-limit-percent = 25";
    let allow = "root.a.intra-queue-preemption.disable_preemption = false";
    check(one_queue(&[ON, WITHIN, barred]), 0, "preemption_within_queue", &[allow]);
}

#[test]
fn the_user_has_their_minimum() {
    let site = "C.root.a.intra-queue-preemption.up-to-minimum-user-limit = true; C.minimum-user-limit-percent = 10";
    let off = "root.a.intra-queue-preemption.up-to-minimum-user-limit = false";
    check(one_queue(&[ON, WITHIN, site]), 2, "preemption_at_minimum", &[off]);
}

#[test]
fn the_victims_are_too_few_on_any_one_node() {
    let mut world = World::new(&[FREE, HALVES, ON], &[4, 4, 4, 4]);
    let app = world.start("ana", "a", &[ask(1, 4)]);
    world.start("bo", "b", &[ask(1, 12)]);
    world.ask(app, &[ask(4, 1)]);
    world.after(LONG, app, 4);
    world.preemption(app, "preemption_no_node");
    world.follow(&world.explain(app).waits[0].obstacles[0], AddNodes);
    world.after(1, app, 5);
}

#[test]
fn nobody_is_a_whole_container_over_their_share() {
    // Each of b and c is 640 MiB over.
    let weights = "<weight> of root.b = 7.5; <weight> of root.c = 7.5";
    let mut world = World::new(&[FAIR, FAIR_FREE, FAIR_ON, weights], &[20]);
    world.start("bo", "b", &[ask(1, 10)]);
    world.start("cy", "c", &[ask(1, 10)]);
    let app = world.start("ana", "a", &[ask(1, 1)]);
    world.after(LONG, app, 0);
    let note = world.preemption(app, "preemption_no_victim");
    world.set(&note);
    world.after(LONG, app, 1);
}

#[test]
fn it_says_when_it_will_act() {
    let (mut world, app) = starved(&[FREE, HALVES, ON], 1);
    world.after(4, app, 0);
    let note = world.preemption(app, "preemption_under_way");
    world.follow(&note, Wait);
    world.after(1, app, 1);

    let (mut world, app) = starved(&[FAIR, FAIR_FREE, FAIR_ON], 1);
    world.after(2, app, 0);
    let note = world.preemption(app, "preemption_timeout");
    world.follow(&note, Wait);
    world.after(1, app, 1);
}

#[test]
fn it_takes_rounds_unless_it_is_sped_up() {
    let (mut world, _first) = starved(&[FREE, HALVES, ON], 8);
    let app = world.start("ana", "a", &[ask(1, 2)]);
    world.after(20, app, 0);
    let note = world.preemption(app, "preemption_pace");
    world.set(&note);
    world.after(20, app, 2);
}

#[test]
fn it_does_not_lift_a_limit() {
    let mut world = World::new(&[FREE, HALVES, ON, "C.root.a.user-limit-factor = 1"], &[20]);
    let app = world.start("ana", "a", &[ask(1, 20)]);
    world.after(10, app, 11);
    world.preemption(app, "preemption_no_help");
    assert!(world.cluster.manager.preemptions(&user("yarn")).is_empty());
}

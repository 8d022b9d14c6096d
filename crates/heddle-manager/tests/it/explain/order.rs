use heddle_model::*;

use super::site::*;
use super::world::*;

const PREEMPTING: &str = "F.preemption = true; <defaultFairSharePreemptionTimeout> = 5; \
    RM.scheduler.monitor.enable = true; P.intra-queue-preemption.enabled = true; \
    P.intra-queue-preemption.preemption-order-policy = priority_first";

#[test]
fn an_earlier_application_takes_all_that_frees_up() {
    let fifo = &[FAIR, FAIR_FREE, "<schedulingPolicy> of root.a = fifo"][..];
    let stated = &[FREE, ONE, "C.root.a.ordering-policy = fifo"][..];
    for (site, place) in [(stated, "site.xml:6"), (fifo, "fair.xml:5")] {
        let mut world = World::new(&[site, &[PREEMPTING]].concat(), &[4]);
        let (hog, app) =
            (world.start("bo", "a", &[ask(1, 99)]), world.start("ana", "a", &[ask(1, 1)]));
        world.release(hog, 1);
        world.after(5, app, 0);
        assert!(world.explain(app).summary.contains("go first to an application ahead of it"));
        let [_, reason] = world.reasons(app, ["partition_full", "queue_order"]);
        assert!(reason.setting.as_ref().unwrap().to_string().ends_with(place), "{reason:#?}");
        assert!(matches!(reason.holders[..], [Holder::App { id, .. }] if id == hog));
        // With preemption, a better place in the line is worth something at once.
        let Some(fix) = reason.fixes().next() else { panic!("{reason:#?}") };
        assert!(!fix.result.as_ref().unwrap().preempted.is_empty(), "{fix:#?}");
        world.carry_out(fix);
        world.after(fix.result.as_ref().unwrap().starts_in.as_secs(), app, 1);
    }
}

#[test]
fn room_under_a_cap_is_kept_for_a_larger_container() {
    let mut world = World::new(&[FREE, HALVES, "C.root.a.maximum-capacity = 50"], &[10]);
    let (large, app) =
        (world.start("bo", "a", &[ask(3, 2)]), world.start("ana", "a", &[ask(1, 1)]));
    world.after(5, app, 0);
    let [reason, _] = world.reasons(app, ["withheld", "queue_order"]);
    assert!(matches!(reason.holders[..], [Holder::App { id, .. }] if id == large));
    world.set(&reason);
    world.after(1, app, 1);
}

#[test]
fn a_more_urgent_request_of_its_own_is_unmet() {
    let mut world = World::new(&[FREE, HALVES, "C.root.a.maximum-capacity = 50"], &[10]);
    let later = Ask { key: RequestKey { priority: 1, id: 0 }, ..ask(1, 1) };
    let app = world.start("ana", "a", &[ask(3, 2), later]);
    world.after(5, app, 1);
    let waits = world.explain(app).waits;
    assert_eq!(
        waits.iter().map(|wait| &wait.obstacles[0].code).collect::<Vec<_>>(),
        ["queue_maximum", "urgent_request"]
    );
    world.set(&waits[0].obstacles[0]);
    world.after(1, app, 3);
}

#[test]
fn only_the_most_urgent_of_many_requests_are_explained() {
    let mut world = World::new(&[FREE, ONE], &[]);
    let asks =
        Vec::from_iter((0..50).map(|id| Ask { key: RequestKey { priority: 0, id }, ..ask(1, 1) }));
    let app = world.start("ana", "a", &asks);
    let explanation = world.explain(app);
    assert_eq!((explanation.waits.len(), explanation.more_requests), (20, 30));
}

#[test]
fn a_queue_with_no_share_or_with_all_of_its_share_comes_last() {
    let capacities = |a: &str, b: &str| {
        format!("{FREE}; {HALVES}; C.root.a.capacity = {a}; C.root.b.capacity = {b}")
    };
    let weights =
        |a: &str| format!("{FAIR}; {FAIR_FREE}; <weight> of root.a = {a}; <weight> of root.b = 9");
    let amounts = |memory| format!("[memory={memory},vcores=4]");
    for (site, code, expected) in [
        (capacities("0", "100"), "no_share", &["root.a.capacity = 40", "root.b.capacity = 60"][..]),
        (capacities("20", "80"), "has_share", &["root.a.capacity = 40", "root.b.capacity = 60"]),
        (capacities("1w", "4w"), "has_share", &["root.a.capacity = 2.7w"]),
        (
            capacities(&amounts(2048), &amounts(8192)),
            "has_share",
            &[
                "root.a.capacity = [memory=4096,vcores=4]",
                "root.b.capacity = [memory=6144,vcores=4]",
            ],
        ),
        (weights("0"), "no_share", &["<weight> of root.a = 6.1"]),
        (weights("2"), "has_share", &["<weight> of root.a = 6.1"]),
        (
            weights("2") + "; <minResources> of root.b = 1024 mb, 0 vcores",
            "has_share",
            &["<minResources> of root.a = memory-mb=4096,vcores=4"],
        ),
    ] {
        let mut world = World::new(&[&site, "C.root.a.maximum-applications = 9"], &[10]);
        let app = world.start("ana", "a", &[ask(1, 2)]);
        let hog = world.start("bo", "b", &[ask(1, 99)]);
        world.ask(app, &[ask(1, 2)]);
        world.release(hog, 2);
        world.after(5, app, 2);
        let reason = world.preemption(app, code);
        // A larger share alone would start nothing, so the fix goes on to turn preemption on.
        let advised = changes(&reason);
        assert!(
            advised.len() > expected.len() && advised[..expected.len()] == *expected,
            "{advised:?}"
        );
        world.set(&reason);
        world.after(90, app, 4);
    }
}

#[test]
fn an_automatic_queue_with_nothing_left_for_it() {
    let managed = "C.root.a.auto-create-child-queue.enabled = true; C.root.a.leaf-queue-template.capacity = 100; \
                   C.queue-mappings = u:%user:a.%user";
    let mut world = World::new(&[FREE, ONE, managed], &[10]);
    let (hog, app) =
        (world.start("bo", "default", &[ask(1, 99)]), world.start("ana", "default", &[ask(1, 1)]));
    world.release(hog, 1);
    world.after(5, app, 0);
    let reason = world.preemption(app, "no_share");
    assert_eq!(changes(&reason)[0], "root.a.leaf-queue-template.capacity = 50");
    world.set(&reason);
    world.after(20, app, 1);
}

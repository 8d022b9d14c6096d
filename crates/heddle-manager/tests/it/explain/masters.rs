use std::time::Duration;

use heddle_model::RemedyKind::{EndApps, Set};
use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

#[test]
fn the_queues_share_for_ams() {
    for kind in [Set, EndApps] {
        let mut world = World::new(&["C.maximum-am-resource-percent = 0.2", ONE], &[10]);
        let shells = [world.launch("ana", "a"), {
            world.cluster.run_for(1);
            world.launch("bo", "a")
        }];
        let [_ahead, app] = ["cy", "di"].map(|name| world.submit(name, "a", managed(1)));
        world.after(5, app, 0);
        assert_eq!(
            world.explain(app).summary,
            "The AM is waiting for 1 container of 1024 MiB: the application masters (AMs) in queue root.a hold 2048 MiB, and \
             one more would pass their limit of 2048 MiB (yarn.scheduler.capacity.maximum-am-resource-percent \
             at site.xml:1)."
        );
        assert_eq!(world.explain(app).waited, Some(Duration::from_secs(5)));
        let [reason] = world.reasons(app, ["queue_am_share"]);
        assert_eq!(changes(&reason), ["root.a.maximum-am-resource-percent = 0.4"]);
        let holder = |id, name: &str, seconds| Holder::App {
            id,
            user: name.into(),
            queue: "root.a".into(),
            holding: Some(Holding {
                amount: gib(1),
                master: gib(1),
                held: Duration::from_secs(seconds),
            }),
        };
        assert_eq!(reason.holders, [holder(shells[0], "ana", 6), holder(shells[1], "bo", 5)]);
        world.follow(&reason, kind);
        world.after(2, app, 1);
    }
}

#[test]
fn the_users_share_for_ams() {
    // In the second, no fraction of the guarantee is enough, so the factor rises as well.
    for (capacity, expected) in [(40, 1), (10, 2)] {
        let shares =
            format!("C.root.a.capacity = {capacity}; C.root.b.capacity = {}", 100 - capacity);
        let mut world = World::new(&[PACE, HALVES, &shares], &[20]);
        let [_, _, app] = [(); 3].map(|()| world.submit("ana", "a", managed(1)));
        world.after(5, app, 0);
        let [reason] = world.reasons(app, ["user_am_share"]);
        assert_eq!(changes(&reason).len(), expected, "{reason:#?}");
        world.set(&reason);
        world.after(1, app, 1);
    }
}

#[test]
fn a_queue_that_is_too_small_for_a_second_am_whatever_its_share_for_them() {
    let nothing =
        "C.root.a.capacity = 0; C.root.b.capacity = 100; C.root.a.maximum-applications = 9";
    for (site, expected) in [
        (
            nothing,
            &[
                "root.a.capacity = 20",
                "root.b.capacity = 80",
                "root.a.maximum-am-resource-percent = 0.5",
            ][..],
        ),
        (
            "C.root.a.maximum-capacity = 5; C.user-limit-factor = 2",
            &[
                "root.a.maximum-capacity = 20",
                "root.a.maximum-am-resource-percent = 0.5",
                "root.a.user-limit-factor = 4",
            ],
        ),
    ] {
        let mut world = World::new(&[PACE, HALVES, site], &[20]);
        let [_, app] = [(); 2].map(|()| world.submit("ana", "a", managed(1)));
        world.after(5, app, 0);
        let reason = world.explain(app).waits.remove(0).obstacles.remove(0);
        assert_eq!(changes(&reason), expected);
        world.set(&reason);
        world.after(1, app, 1);
    }
}

#[test]
fn a_share_for_ams_that_has_grown_since_another_queue_gave_room_back() {
    let mut world = World::new(
        &[FREE, HALVES, "C.root.a.maximum-am-resource-percent = 0.2; C.user-limit-factor = 9"],
        &[10],
    );
    let other = world.start("bo", "b", &[ask(1, 5)]);
    let [_, app] = [(); 2].map(|()| world.submit("ana", "a", managed(1)));
    world.reasons(app, ["queue_am_share"]);
    world.release(other, 5);
    world.after(5, app, 0);
    let [reason] = world.reasons(app, ["am_share_freed"]);
    world.follow(&reason, RemedyKind::Refresh);
    world.after(1, app, 1);
}

#[test]
fn a_fair_queues_share_for_ams_keeps_out_even_the_first() {
    for (weight, value) in [("3", "0.75"), ("9", "-1")] {
        let weight = format!("<weight> of root.b = {weight}");
        let mut world = World::new(&[FAIR, FAIR_FREE, &weight], &[16]);
        world.start("bo", "b", &[ask(1, 1)]);
        let app = world.submit("ana", "a", managed(3));
        world.after(5, app, 0);
        let [reason] = world.reasons(app, ["queue_am_share"]);
        assert_eq!(changes(&reason), [format!("<maxAMShare> of root.a = {value}")]);
        world.set(&reason);
        world.after(1, app, 1);
    }
}

use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

#[test]
fn the_limits_on_running_applications() {
    for (site, expected) in [
        (&[FREE, ONE, "C.root.a.max-parallel-apps = 1"][..], &["root.a.max-parallel-apps = 3"][..]),
        (
            &[FREE, ONE, "C.max-parallel-apps = 1"],
            &["root.a.max-parallel-apps = 3", "root.max-parallel-apps = 3"],
        ),
        (&[FREE, ONE, "C.user.max-parallel-apps = 1"], &["user.ana.max-parallel-apps = 3"]),
        (&[FAIR, FAIR_FREE, "<maxRunningApps> of root.a = 1"], &["<maxRunningApps> of root.a = 3"]),
        (&[FAIR, FAIR_FREE, "<userMaxAppsDefault> = 1"], &["<maxRunningApps> of user ana = 3"]),
        (
            &[FAIR, FAIR_FREE, "<queueMaxAppsDefault> = 1"],
            &["<queueMaxAppsDefault> = 3", "<maxRunningApps> of root = 3"],
        ),
    ] {
        let mut world = World::new(site, &[16]);
        let [_, _, app, later] = [(); 4].map(|()| world.submit("ana", "a", managed(1)));
        world.after(5, app, 0);
        let [reason] = world.reasons(app, ["running_apps_limit"]);
        assert_eq!(reason.figures, Some((Quantity::Apps(1), Quantity::Apps(1))));
        assert!(reason.setting.as_ref().unwrap().place.is_some());
        assert_eq!(changes(&reason), expected);
        world.set(&reason);
        world.after(1, app, 1);
        assert_eq!(world.has(later), 0);
    }
}

#[test]
fn the_user_limit_factor_on_an_idle_cluster() {
    let mut world = World::new(&[PACE, HALVES, "C.root.a.user-limit-factor = 0.5"], &[20]);
    let app = world.start("ana", "a", &[ask(1, 17)]);
    world.after(5, app, 6);
    assert_eq!(
        world.explain(app).summary,
        "The application is waiting for 11 containers of 1024 MiB: user ana holds 6144 MiB in queue root.a, \
         over their limit of 5120 MiB (yarn.scheduler.capacity.root.a.user-limit-factor at site.xml:5)."
    );
    let [reason] = world.reasons(app, ["user_limit"]);
    let Remedy { text, result, .. } = &reason.remedies[0];
    assert_eq!(text, "in site.xml, set yarn.scheduler.capacity.root.a.user-limit-factor to 1.7");
    assert_eq!(result.as_ref().unwrap().text, "starts in about 1 s, with all 11 containers");
    world.set(&reason);
    world.after(1, app, 17);
    assert!(!world.explain(app).is_waiting);
}

#[test]
fn a_users_slice_of_a_shared_queue() {
    for (more, expected) in [
        ("", "root.a.minimum-user-limit-percent = 60"),
        ("C.root.a.user-settings.cy.weight = 4", "root.a.user-settings.ana.weight = 4"),
    ] {
        let mut world =
            World::new(&[FREE, ONE, "C.root.a.minimum-user-limit-percent = 25", more], &[20]);
        // Active, and never served.
        world.start("bo", "a", &[Ask { relax_locality: false, ..ask(1, 1) }]);
        let app = world.start("ana", "a", &[ask(1, 12)]);
        world.after(5, app, 6);
        let [reason] = world.reasons(app, ["user_share"]);
        assert_eq!(changes(&reason), [expected]);
        world.set(&reason);
        world.after(1, app, 12);
    }
}

#[test]
fn the_maximum_of_a_queue_or_of_its_ancestor() {
    let nested = "C.root.a.queues = x; C.root.a.x.capacity = 100; C.root.a.maximum-capacity = 50";
    let amounts = "C.root.a.capacity = [memory=4096,vcores=4]; C.root.b.capacity = [memory=4096,vcores=4]; \
                   C.root.a.maximum-capacity = [memory=5120,vcores=5]";
    for (site, queue, has, expected) in [
        // 70% in single precision is a MiB short.
        (
            &[FREE, HALVES, "C.root.a.maximum-capacity = 50"][..],
            "a",
            5,
            &["root.a.maximum-capacity = 71"][..],
        ),
        (
            &[FREE, HALVES, "C.root.a.maximum-capacity = 0"],
            "a",
            0,
            &["root.a.maximum-capacity = 71"],
        ),
        (&[FREE, HALVES, nested], "x", 5, &["root.a.maximum-capacity = 71"]),
        (
            &[FREE, HALVES, nested, "C.root.a.x.maximum-capacity = 60"],
            "x",
            3,
            &["root.a.x.maximum-capacity = 99", "root.a.maximum-capacity = 71"],
        ),
        (&[FREE, HALVES, amounts], "a", 5, &["root.a.maximum-capacity = [memory=7168,vcores=5]"]),
        (
            &[FAIR, FAIR_FREE, "<maxResources> of root.a = 9000 mb, 2 vcores"],
            "a",
            2,
            &["<maxResources> of root.a = memory-mb=9000,vcores=7"],
        ),
        (
            &[
                FAIR,
                FAIR_FREE,
                "<maxResources> of root.a = memory-mb=2048",
                "<weight> of root.a.x = 1",
            ],
            "a.x",
            2,
            &["<maxResources> of root.a = memory-mb=7168"],
        ),
        (
            &[FAIR, FAIR_FREE, "<maxChildResources> of root = memory-mb=2048"],
            "a",
            2,
            &["<maxChildResources> of root = memory-mb=7168"],
        ),
    ] {
        let mut world = World::new(&[site, &["C.root.a.maximum-applications = 9"]].concat(), &[10]);
        let app = world.start("ana", queue, &[ask(1, 7)]);
        world.after(5, app, has);
        let [reason] = world.reasons(app, ["queue_maximum"]);
        assert_eq!(changes(&reason), expected);
        world.set(&reason);
        world.after(1, app, 7);
    }
}

#[test]
fn the_reasons_behind_the_one_that_binds_are_named_too() {
    let mut world = World::new(&[PACE, HALVES, "C.root.a.maximum-capacity = 60"], &[10]);
    let app = world.start("ana", "a", &[ask(1, 8)]);
    let [reason, _] = world.reasons(app, ["user_limit", "queue_maximum"]);
    assert_eq!((world.has(app), changes(&reason).len()), (6, 2), "one fix lifts both: {reason:#?}");
    world.set(&reason);
    world.after(1, app, 8);
}

#[test]
fn a_queue_without_capacity_or_access_in_a_partition() {
    let tree = "C.root.a.queues = x,y; C.root.a.x.capacity = 50; C.root.a.y.capacity = 50";
    let taken = "C.root.b.accessible-node-labels.gpu.capacity = 100";
    for (more, count) in [("", 2), (taken, 3)] {
        let mut world =
            World::new(&[FREE, HALVES, tree, more, "yarn.node-labels.enabled = true"], &[]);
        world.add_label("gpu", true);
        world.add_node(Resources::new(4096, 4), "gpu");
        let on_gpu = |count| [Ask { label: Some("gpu".into()), ..ask(1, count) }];
        let app = world.start("ana", "x", &on_gpu(2));
        world.after(5, app, 0);
        let [reason] = world.reasons(app, ["label_capacity"]);
        assert_eq!(changes(&reason).len(), count, "{reason:#?}");
        world.set(&reason);
        world.after(1, app, 2);

        world.ask(app, &on_gpu(3));
        world.site.set("yarn.scheduler.capacity.root.a.accessible-node-labels", "ssd");
        world.refresh();
        world.release(app, 1);
        world.after(5, app, 3);
        let [reason] = world.reasons(app, ["label_access"]);
        assert_eq!(changes(&reason), ["root.a.accessible-node-labels = ssd,gpu"]);
        world.set(&reason);
        world.after(1, app, 4);
    }
}

#[test]
fn a_long_line_has_its_value_in_the_explanation_and_not_in_every_report() {
    let mut world = World::new(&[FREE, ONE, "C.root.a.max-parallel-apps = 1"], &[400]);
    let mut submit = |_| {
        let (id, _) = world.cluster.manager.new_app();
        let submission = Submission { queue: "a".to_owned(), ..Submission::new(id, managed(1)) };
        world.cluster.manager.submit(submission, &user("ana")).map(|()| id).unwrap()
    };
    let last = (0..300).map(&mut submit).collect::<Vec<_>>()[299];
    world.cluster.settle();
    assert!(world.explain(last).summary.ends_with("max-parallel-apps at site.xml:6)."));
    assert_eq!(
        changes(&world.reasons(last, ["running_apps_limit"])[0]),
        ["root.a.max-parallel-apps = 300"]
    );
}

#[test]
fn one_fix_gets_past_two_limits_and_a_full_cluster() {
    let limits = "C.root.a.user-limit-factor = 2; C.root.a.max-parallel-apps = 1";
    let mut world = World::new(&[PACE, HALVES, limits], &[8; 2]);
    let hog = world.launch("bo", "a");
    world.ask(hog, &[ask(1, 15)]);
    let [_, app] = [(); 2].map(|()| world.submit("bo", "a", managed(1)));
    world.after(5, app, 0);
    let wait = world.explain(app).waits.remove(0);
    let fix = wait.reasons().flat_map(Obstacle::fixes).next().unwrap();
    world.carry_out(fix);
    world.after(fix.result.as_ref().unwrap().starts_in.as_secs(), app, 1);
}

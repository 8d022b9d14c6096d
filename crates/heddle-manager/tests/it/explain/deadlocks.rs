use heddle_model::RemedyKind::{EndApps, Prioritize, Set};
use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

fn deadlock(world: &World, app: AppId) -> Option<Obstacle> {
    let reasons = world.explain(app).waits.remove(0).obstacles;
    reasons.into_iter().find(|reason| reason.code.ends_with("deadlock"))
}

fn outlook(world: &World, app: AppId) -> OutlookKind {
    world.explain(app).waits.remove(0).outlook.unwrap().kind
}

/// Four AMs fill the node and want a task each, and two more wait.
fn full_of_masters(site: &[&str]) -> (World, Vec<AppId>) {
    let mut world = World::new(site, &[4]);
    let mut apps = Vec::from_iter((0..4).map(|_| world.launch("ana", "a")));
    apps.iter().for_each(|&app| world.ask(app, &[ask(2, 1)]));
    apps.extend((0..2).map(|_| world.submit("ana", "a", managed(1))));
    world.cluster.run_for(5);
    (world, apps)
}

#[test]
fn every_application_is_told_that_ams_hold_everything_and_the_fix_gets_the_oldest_its_task() {
    let fair_order = "C.root.a.ordering-policy = fair";
    for site in [
        &[FREE, ONE][..],
        &[FREE, ONE, fair_order],
        &[FAIR, FAIR_FREE, "<maxAMShare> of root.a = -1"],
    ] {
        let (world, apps) = full_of_masters(site);
        for &app in &apps {
            let explanation = world.explain(app);
            assert!(
                explanation.summary.ends_with("It is caught in a deadlock."),
                "{explanation:#?}"
            );
            assert_eq!(outlook(&world, app), OutlookKind::Deadlock);
            let fixes = Vec::from_iter(explanation.waits[0].reasons().flat_map(Obstacle::fixes));
            assert!(fixes.iter().all(|fix| ![Set, Prioritize].contains(&fix.kind)), "{fixes:#?}");
            assert!(fixes.iter().any(|fix| fix.kind == EndApps), "{site:?} {fixes:#?}");
            for fix in fixes {
                let mut world = world.clone();
                assert_eq!(world.carry_out(fix), apps[0]);
                world.after(2, apps[0], 2);
            }
        }
        let overview = world.explain_queue("yarn", "root").unwrap();
        assert!(overview.summary.ends_with("6 of them are caught in a deadlock."), "{overview:#?}");
    }
}

#[test]
fn a_full_cluster_is_no_deadlock_while_a_task_runs_or_an_am_lacks_nothing() {
    for has_task in [true, false] {
        let mut world = World::new(&[FREE, ONE], &[4]);
        let [first, second] = ["ana", "bo"].map(|name| world.launch(name, "a"));
        if has_task {
            world.ask(first, &[ask(2, 2)]);
        } else {
            world.submit("cy", "a", managed(1));
        }
        world.ask(second, &[ask(2, 1)]);
        world.after(2, second, 1);
        assert_eq!(
            (deadlock(&world, second), outlook(&world, second)),
            (None, OutlookKind::WhenWorkEnds)
        );
    }
}

#[test]
fn a_task_that_cannot_fit_beside_its_own_am_never_starts() {
    let mut world = World::new(&[FREE, ONE], &[4]);
    let app = world.launch("ana", "a");
    world.ask(app, &[ask(4, 1)]);
    assert_eq!((deadlock(&world, app), outlook(&world, app)), (None, OutlookKind::Never));
}

#[test]
fn launchers_that_wait_for_their_own_children() {
    let limits = [
        &[FREE, ONE, "C.maximum-am-resource-percent = 0.1"][..],
        &[FAIR, FAIR_FREE, "<maxRunningApps> of root.a = 2"],
    ];
    for site in limits {
        for (name, children, code) in [
            ("oozie:launcher:T=hive", 2, Some("deadlock")),
            ("shell", 2, Some("possible_deadlock")),
            // The other launcher has no child left, so it ends.
            ("oozie:launcher:T=hive", 1, None),
        ] {
            let mut world = World::new(site, &[20]);
            let launchers = [(); 2].map(|()| {
                let edit = |own: &mut Submission| (own.queue, own.name) = ("a".into(), name.into());
                world.cluster.submit_as(&user("ana"), managed(1), edit).unwrap();
                world.cluster.launch().app()
            });
            let children =
                Vec::from_iter((0..children).map(|_| world.submit("ana", "a", managed(1))));
            for &app in launchers.iter().chain(&children) {
                assert_eq!(
                    deadlock(&world, app).as_ref().map(|own| &*own.code),
                    code,
                    "{site:?} {app}"
                );
            }
            if let Some(told) = deadlock(&world, launchers[0]) {
                world.set(&told);
                world.after(1, children[0], 1);
            }
        }
    }
}

#[test]
fn no_setting_is_advised_that_would_let_ams_take_all_the_room() {
    let mut world = World::new(
        &[FAIR, FAIR_FREE, "<maxAMShare> of root.a = -1; <maxRunningApps> of root.a = 1"],
        &[4],
    );
    let apps = [(); 4].map(|()| world.submit("ana", "a", managed(1)));
    let fixes = |app| world.explain(app).waits.remove(0).obstacles.remove(0).remedies;
    assert_eq!(fixes(apps[2])[0].kind, Set);
    assert!(fixes(apps[3]).iter().all(|fix| fix.kind != Set), "{:#?}", fixes(apps[3]));
}

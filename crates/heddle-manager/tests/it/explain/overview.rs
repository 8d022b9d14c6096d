use heddle_model::*;

use super::world::*;
use crate::cluster::*;

/// Five AMs wait for a limit of `a`, and the tasks of one application for a limit of `b`.
fn crowded(more: &str) -> (World, Vec<AppId>, AppId) {
    let limits = "C.root.a.max-parallel-apps = 1; C.root.b.user-limit-factor = 0.1";
    let mut world = World::new(&[FREE, HALVES, limits, more], &[40]);
    world.submit("bo", "a", managed(1));
    let queued = Vec::from_iter((0..5).map(|_| world.submit("ana", "a", managed(1))));
    let limited = world.start("cy", "b", &[ask(1, 9)]);
    world.cluster.run_for(3);
    (world, queued, limited)
}

#[test]
fn waits_are_grouped_by_cause_and_the_fix_starts_the_most() {
    let (mut world, queued, limited) = crowded("");
    let all = world.explain_queue("yarn", "root").unwrap();
    assert_eq!(all.summary, "6 applications are waiting in the cluster.");
    let groups = Vec::from_iter(
        all.groups.iter().map(|own| (&*own.reason.code, own.apps.clone(), own.containers)),
    );
    assert_eq!(
        groups,
        [("running_apps_limit", queued.clone(), 5), ("user_limit", vec![limited], 6)]
    );

    let of_b = world.explain_queue("yarn", "b").unwrap();
    assert_eq!(of_b.summary, "1 application is waiting in queue root.b.");
    assert!(of_b.fix.unwrap().text.contains("user-limit-factor"));

    let fix = all.fix.unwrap();
    assert_eq!(
        fix.result.as_ref().unwrap().text,
        "5 of the 6 waiting applications get containers within about 1 s"
    );
    world.carry_out(&fix);
    queued.into_iter().for_each(|app| world.after(1, app, 1));
    let of_a = world.explain_queue("yarn", "a").unwrap();
    assert_eq!((&*of_a.summary, of_a.fix), ("Nothing is waiting in queue root.a.", None));
    assert!(world.explain_queue("yarn", "c").is_err());
}

#[test]
fn applications_that_the_caller_may_not_view_are_only_counted() {
    let closed =
        "yarn.acl.enable = true; yarn.admin.acl = yarn; C.root.acl_administer_queue = yarn";
    let (world, queued, limited) = crowded(closed);
    let seen = world.explain_queue("cy", "root").unwrap();
    assert_eq!(
        (seen.groups.len(), &seen.groups[0].apps[..], seen.more_apps),
        (1, &[limited][..], 5)
    );
    assert!(queued.iter().all(|app| !format!("{seen:?}").contains(&format!("{app:?}"))));
}

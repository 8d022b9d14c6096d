use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

#[test]
fn an_am_that_is_not_started_or_has_not_registered() {
    let mut world = World::new(&[FREE, ONE], &[4]);
    let app = world.submit("ana", "a", managed(1));
    assert_eq!(
        world.explain(app).summary,
        "The AM has a container, and n1:1 has not started it yet."
    );
    world.reasons(app, ["am_launch"]);

    world.cluster.manager.master_launched(world.cluster.launches[0].id, Ok(()));
    let setting =
        |world: &World| world.reasons(app, ["am_not_registered"])[0].setting.clone().unwrap().key;
    assert!(setting(&world).contains("container-allocation.expiry"));
    let master = world.cluster.launches.remove(0);
    world.cluster.start(&master);
    world.cluster.run_for(1);
    assert!(setting(&world).contains("am.liveness-monitor"));
    let [reason] = world.reasons(app, ["am_not_registered"]);
    assert!(reason.remedies[0].text.contains(&master.id.to_string()));
    // It is given up at the time that is stated, and the next attempt says so.
    world.cluster.run_for(reason.until.unwrap().since(world.cluster.now).as_secs() - 1);
    world.reasons(app, ["am_not_registered"]);
    world.cluster.run_for(2);
    let [_, retried] = world.reasons(app, ["am_launch", "attempt_retried"]);
    assert!(
        retried.text.contains("1 of 2 failures used. Attempt 1 failed: its AM did not register")
    );
    assert!(world.explain(app).summary.ends_with("This is attempt 2."));

    world.cluster.launch();
    assert!(!world.explain(app).is_waiting);
}

#[test]
fn an_unmanaged_am_that_was_never_started_and_an_application_that_has_ended() {
    let mut world = World::new(&[FREE, ONE], &[4]);
    let app = world.submit("ana", "a", Master::Unmanaged);
    world.reasons(app, ["unmanaged_am"]);
    world.cluster.manager.register_master(attempt(app), MasterRegistration::default()).unwrap();
    assert_eq!(world.explain(app).summary, "The application is not waiting.");
    assert_eq!(world.cluster.report(app).diagnostics, "");

    world.cluster.manager.kill(app, &user("ana"), "").unwrap();
    let ended = world.explain(app);
    assert!(ended.summary.starts_with("The application has ended.") && ended.waits.is_empty());
}

#[test]
fn an_am_avoids_the_node_on_which_the_last_one_failed() {
    let mut world = World::new(
        &[FREE, ONE, "RM.am-scheduling.node-blacklisting-disable-threshold = 0.9"],
        &[2, 2],
    );
    world.start("bo", "a", &[ask(2, 1)]);
    let app = world.submit("ana", "a", managed(1));
    let master = world.cluster.launch();
    world.cluster.exit(master, ExitStatus(1));
    world.after(5, app, 0);
    let [reason, _] = world.reasons(app, ["blacklisted", "attempt_retried"]);
    world.follow(&reason, RemedyKind::AddNodes);
    world.after(1, app, 1);
}

#[test]
fn an_application_that_discards_containers_of_one_vcore() {
    let play = |site: Site| {
        let mut world = World::on(site, &[4]);
        let app = world.start("ana", "a", &[Ask { size: Resources::new(1024, 2), ..ask(1, 1) }]);
        if world.cluster.report(app).usage.allocated.vcores < 2 {
            world.release(app, 1);
        }
        (world, app)
    };
    let (mut world, app) = play(Site::of(&[FREE, ONE]));
    assert_eq!(world.has(app), 0);
    let [reason] = world.reasons(app, ["not_asking"]);
    for change in reason.remedies.iter().flat_map(|remedy| &remedy.changes) {
        world.site.set(&change.setting.key.text(), &change.value);
    }
    let (restarted, app) = play(world.site);
    assert_eq!(restarted.has(app), 1);
}

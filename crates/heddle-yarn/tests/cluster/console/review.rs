//! What the review finds by trying a draft on the running cluster.

use serde_json::Value;

use super::*;

const ON: (&str, &str) = ("yarn.scheduler.fair.preemption", "true");

#[test]
fn it_says_whose_containers_the_removal_of_an_exempt_queue_would_cost() {
    let queues = r#"<defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>
        <queue name="a"><allowPreemptionFrom>false</allowPreemptionFrom></queue><queue name="b"/>"#;
    let cluster = fair(&[ON, ("yarn.scheduler.fair.assignmultiple", "true")], queues);
    let _jobs = [("ana", "a", 8), ("bo", "b", 0)].map(|(user, queue, gets)| {
        let job = cluster.hold(user, queue, &["--containers", "8"]);
        let is_there = |app: &Value| {
            app["user"] == user && app["containers"] == gets && app["state"] == "RUNNING"
        };
        eventually("its containers", || cluster.list("apps").iter().any(is_there).then_some(()));
        job
    });
    let cy = cluster.signed_in("cy");
    cy.remove("root.a");
    let review =
        eventually("the loss", || Some(cy.open("review")).filter(|page| page.says("would lose")));
    review
        .assert_says("In root.a, 1 application of ana would lose 3 containers")
        .assert_says("1 application of ana could lose containers to preemption from now on");
}

#[test]
fn it_warns_of_an_edit_that_closes_a_queue_or_makes_it_a_parent() {
    let cluster = fair(&[], r#"<queue name="a"/><queue name="b"/>"#);
    let cy = cluster.signed_in("cy");
    cy.set("root.a", "maxRunningApps", "0");
    cy.add("root.b", "x", "");
    cy.open("review")
        .assert_says("root.a cannot start an AM")
        .assert_says("root.b becomes a parent");
    cy.apply();
    cy.set("root.a", "weight", "2");
    assert!(!cy.open("review").says("cannot start an AM"));
}

#[test]
fn the_switch_brings_a_timeout_for_all_although_one_queue_has_its_own() {
    let cluster = fair(
        &[],
        r#"<queue name="a"><fairSharePreemptionTimeout>9</fairSharePreemptionTimeout></queue><queue name="b"/>"#,
    );
    let cy = cluster.signed_in("cy");
    cy.press(&cy.open("pools").tick("#preemption", true), "Save and review")
        .assert_says("<defaultFairSharePreemptionTimeout>60");
}

#[test]
fn it_goes_by_the_schedule_in_force_and_by_each_that_is_changed() {
    let cluster = halves(&[]);
    let schedule = |name, when, a, b| {
        format!(
            "[[schedule]]\nname='{name}'\n{when}\nset.root.a.capacity={a}\nset.root.b.capacity={b}\n"
        )
    };
    let both = schedule("once", "dates='2099-01-01'", 20, 80) + &schedule("always", "", 10, 90);
    fs::write(cluster.conf().join("schedules.toml"), format!("time_zone='UTC'\n{both}")).unwrap();
    cluster.output(&["refresh"]);
    let cy = cluster.signed_in("cy");
    cy.open("queue/root.a").assert_says("Schedule always is in force");
    cy.open("pool/root.a").assert_says("Schedule always sets 10");
    let moves = |review: &Page| {
        Vec::from_iter(
            review
                .texts("#shares tbody tr")
                .iter()
                .map(|row| row.split(" (").next().unwrap().to_owned()),
        )
    };
    cy.set("root.a", "capacity", "60");
    cy.set("root.b", "capacity", "40");
    assert_eq!(
        moves(&cy.open("review")),
        ["a", "b"].map(|name| format!("root.{name} while no schedule is in force 50%"))
    );
    cy.apply();

    let page =
        cy.open("schedules").set("set.root.a.capacity", "30").set("set.root.b.capacity", "70");
    let row = "[data-schedule=once] [name=name]:not([type])";
    let page =
        page.fill(row, "root.a.max-parallel-apps").fill(&format!("{row} ~ [name=value]"), "0");
    let review = cy.press(&page, "Save and review");
    assert_eq!(moves(&review), ["root.a 10%", "root.b 90%"]);
    review.assert_says("while schedule once is in force, root.a cannot start an AM");
}

#[test]
fn the_first_rule_is_added_to_those_that_are_implied() {
    let cluster = fair(&[], r#"<queue name="a"/>"#);
    let cy = cluster.signed_in("cy");
    assert_eq!(
        cy.open("placement").attributes("[name=rule] [selected]", "value"),
        ["specified", "user"]
    );
    cy.press(&cy.open("placement"), "Save and review").assert_says("Nothing to apply");
    cy.press(&cy.open("placement").fill("[name=rule]", "secondaryGroupExistingQueue"), SAVE);
    cy.apply();
    let file = cluster.queues_text();
    let places = ["specified", "secondaryGroup", "\"user\""].map(|rule| file.find(rule).unwrap());
    assert!(places.is_sorted(), "{file}");
}

//! Drafts, what they can hold, and the history of changes.

use super::*;

fn split(editor: &Visitor, a: &str, b: &str) {
    editor.set("root.a", "capacity", a);
    editor.set("root.b", "capacity", b);
}

#[test]
fn a_draft_changes_nothing_until_it_is_right_and_applied() {
    let cluster = halves(&[]);
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    cy.set("root.a", "capacity", "75");
    assert!(!can_apply(cy.open("review").assert_says("cannot be applied until")));
    cy.set("root.b", "capacity", "25");
    let review = cy.open("review");
    review.assert_says("50% (5 GiB, 4 vcores) → 75% (7.5 GiB");
    assert!(review.texts("ins")[0].contains("<value>75<"));
    assert!(!cluster.signed_in("di").open("pools").says("Your draft"));
    assert_eq!(cluster.files(), before);

    cy.set("root.b", "priority", "1");
    cy.press(&review, "Apply").assert_says("Nothing was applied");
    assert_eq!(cluster.files(), before);
    cy.apply();
    assert_eq!(cluster.guarantees(), ["root.a 7680", "root.b 2560"]);
    cluster.await_log(r#"operation="editPools" user="cy" subject="root.a: capacity = 75"#);

    let applied = cluster.files();
    cy.set("root.a", "priority", "3");
    cy.press(&cy.open("review"), "Discard");
    assert!(cy.open("review").says("Nothing to apply"));
    assert_eq!(cluster.files(), applied);
}

#[test]
fn a_change_on_disk_or_by_another_editor_is_never_overwritten() {
    let cluster = halves(&[]);
    let (cy, di) = (cluster.signed_in("cy"), cluster.signed_in("di"));
    let file = cluster.conf().join("capacity-scheduler.xml");
    let by_hand =
        || fs::write(&file, fs::read_to_string(&file).unwrap() + "<!-- mine -->").unwrap();
    let by_another = || {
        di.set("root.b", "priority", "7");
        di.apply();
    };
    for (intrude, shares) in [(&by_hand as &dyn Fn(), ["60", "40"]), (&by_another, ["70", "30"])] {
        split(&cy, shares[0], shares[1]);
        let review = cy.open("review");
        intrude();
        let theirs = cluster.files();
        let again = cy.press(&review, "Apply");
        again.assert_says("the files or your draft had changed");
        assert_eq!(cluster.files(), theirs);
        cy.press(&again, "Apply").assert_says("is in force");
    }
    let text = fs::read_to_string(&file).unwrap();
    assert!(
        text.contains("<!-- mine -->") && text.contains(">7<") && text.contains(">70<"),
        "{text}"
    );
}

#[test]
fn a_queue_is_removed_or_made_a_parent_in_one_step_unless_it_has_applications() {
    let cluster = halves(&[]);
    let (cy, app) = (cluster.signed_in("cy"), cluster.submit("ana", "b"));
    cy.remove("root.b");
    cy.set("root.a", "capacity", "100");
    cy.add("root.a", "x", "100");
    assert!(cy.open("review").says("root.b cannot be removed while it has 1 application;"));
    cy.press(&cy.open(&format!("app/{app}")), "Kill");
    cy.apply();
    assert_eq!(cluster.guarantees(), ["root.a 10240", "root.a.x 10240"]);
}

#[test]
fn the_history_outlives_a_restart_and_reverts_what_is_still_as_it_left_it() {
    let mut cluster = halves(&[]);
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    for (a, b) in [("60", "40"), ("70", "30")] {
        split(&cy, a, b);
        cy.apply();
    }
    cy.set("root.a", "state", "STOPPED");
    cy.apply();
    cluster.restart();
    cy.open("history").assert_says("Change 3").assert_says("root.a: capacity = 60");

    let review = cy.revert(1);
    assert_eq!(
        review.attributes("[data-clash]", "data-clash"),
        ["root.a: capacity", "root.b: capacity"]
    );
    assert!(!can_apply(&review));
    cy.press(&review, "Discard");
    assert_refused(post(&cy, "edit", &[("revert", "[9,1]")]), 400, "no change 9");
    let review = cy.press_in(&cy.open("history"), "#change-1", "Revert it and all later");
    assert_eq!(cluster.list("queues")[1]["state"], "STOPPED");
    cy.press(review.assert_says("Revert changes 1 to 3"), "Apply");
    assert_eq!(cluster.files(), before);
    assert_eq!(cluster.list("queues")[1]["state"], "RUNNING");

    // Its files have had every change, so a start leaves an edit by hand alone.
    write_queues(&cluster.conf(), &ONE_QUEUE);
    let by_hand = cluster.files();
    cluster.restart();
    assert_eq!(cluster.files(), by_hand);
}

#[test]
fn every_page_is_shown_under_both_schedulers_and_hadoops_addresses_lead_to_them() {
    let fair = Cluster::fair(&[CONFIGURATOR], r#"<allocations><queue name="a"/></allocations>"#);
    for cluster in [halves(&[]), fair] {
        let (cy, app) = (cluster.signed_in("cy"), cluster.submit("ana", "a"));
        let pages = "queues?under=root.a&resource=vcores queue/root queue/root.a apps?page=99&order=memory nodes \
            preemptions pools pool/root pool/root.a defaults placement user-limits history review sign-in \
            schedules trial waiting containers usage usage?by=queue past user/ana queues?order=use";
        for path in pages.split_whitespace().chain([&*format!("app/{app}")]) {
            assert!(cy.open(path).has("h1"), "{path}");
        }
        for (old, new) in [
            ("/", "/cluster"),
            ("/cluster/scheduler", "/cluster/queues"),
            ("/cluster/apps/RUNNING", "/cluster/apps?state=RUNNING"),
        ] {
            assert_eq!(cy.send("GET", old, "").headers["location"], new);
        }
        for missing in ["queue/nope", "pool/root.nope", "app/application_1_1", "nope"] {
            assert_refused(
                cy.send("GET", &format!("/cluster/{missing}"), ""),
                404,
                "<h1>Not found",
            );
        }
        for (query, is_found) in [
            ("q=ANA+root.a", true),
            ("queue=a&state=live", true),
            ("user=an", false),
            ("state=killed", false),
        ] {
            assert_eq!(cy.open(&format!("apps?{query}")).says(&app), is_found, "{query}");
        }
    }
}

#[test]
fn the_largest_container_of_an_idle_queue_can_be_lowered() {
    let cluster = halves(&[]);
    let cy = cluster.signed_in("cy");
    cluster.submit("ana", "b");
    cy.set("root.a", "maximum-allocation-mb", "2048");
    cy.apply();
    assert_eq!(cluster.list("queues")[1]["largest_container"]["memory"], 2048);
    cy.set("root.b", "maximum-allocation-mb", "2048");
    assert!(cy.open("review").says("or let its applications end"));
}

#[test]
fn a_fair_draft_says_what_must_wait_and_is_refused_what_hadoop_would_refuse() {
    let pools = r#"<allocations><queue name="a"><allowPreemptionFrom>false</allowPreemptionFrom>
        <queue name="x"><allowPreemptionFrom>true</allowPreemptionFrom></queue></queue><queue name="b"/></allocations>"#;
    let cluster = Cluster::fair(&[CONFIGURATOR], pools);
    let cy = cluster.signed_in("cy");
    let is_ticked = |page| cy.open(page).value("[data-setting=allowPreemptionFrom]").is_some();
    assert_eq!(["pool/root.a.x", "pool/root.b"].map(is_ticked), [false, true]);
    cluster.submit("ana", "b");
    cy.add("root.b", "k", "");
    assert!(
        cy.open("review").says("root.b becomes a parent, and the queues below it exist, only once")
    );

    cy.press(&cy.open("placement").fill("[name=rule]", "reject"), SAVE);
    assert!(!can_apply(cy.open("review").assert_says("Hadoop 3.4 refuses")));
    let drf = r#"{"update-queue": {"queue-name": "root.b", "params": {"entry": {"key": "schedulingPolicy", "value": "drf"}}}}"#;
    assert_refused(put_conf(&cy, drf), 400, "Hadoop would not create");
    assert_refused(put_conf(&cy, &drf.replace("value", "vaule")), 400, "its parts are key, value");
}

#[test]
fn a_draft_outlives_a_restart_and_any_one_of_its_changes_can_be_dropped() {
    let mut cluster = halves(&[]);
    let cy = cluster.signed_in("cy");
    cy.set("root.a", "priority", "1");
    cy.set("root.b", "priority", "2");
    cy.add("root.b", "x", "100");
    cluster.restart();
    let review = cy.press_in(&cy.open("review"), "[data-change='root.a: priority']", "Drop");
    let review = cy.press_in(&review, "[data-change='root.b.x']", "Drop");
    assert_eq!(review.attributes("[data-change]", "data-change"), ["root.b: priority"]);
    cy.apply();
    cluster.restart();
    cy.open("review").assert_says("Nothing to apply");
}

#[test]
fn a_clone_has_the_settings_and_the_queues_of_its_model() {
    let model = r#"<queue name="a"><weight>3</weight><queue name="x"><aclSubmitApps>ana ops</aclSubmitApps></queue></queue>"#;
    let cluster = fair(&[], model);
    let cy = cluster.signed_in("cy");
    let form = cy.open(cy.open("pool/root.a").link("Clone").trim_end_matches("#add"));
    let review = cy.press(&form.fill("[name=add]", "b"), "Save and review");
    assert_eq!(
        review.attributes("[data-change]", "data-change"),
        ["root.b", "root.b: weight", "root.b.x", "root.b.x: aclSubmitApps"]
    );
    cy.apply();
    cy.open("queue/root.b.x").assert_says("May submit ana, group ops");
}

#[test]
fn a_schedule_is_made_in_the_console_shown_on_its_week_and_reverted() {
    let cluster = halves(&[]);
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    let mut page =
        cy.press(&cy.open("schedules").fill("[name=add-schedule]", "always"), "Add to draft");
    for (name, value) in [("days", "mon-sun"), ("root.a.capacity", "75"), ("root.b.capacity", "25")]
    {
        page = cy.press(&page.set(name, value), SAVE);
    }
    assert_eq!(page.attributes("svg.day", "aria-label"), ["always from 00:00 to 00:00"; 7]);
    cy.apply();
    assert_eq!(cluster.guarantees(), ["root.a 7680", "root.b 2560"]);

    let wrong = cy.press(&cy.open("schedules").set("set.root.b.capacity", "50"), "Save and review");
    assert!(!can_apply(wrong.assert_says("add up to")));
    cy.press(&wrong, "Discard");
    cy.press(&cy.revert(1), "Apply");
    assert_eq!(cluster.guarantees(), ["root.a 5120", "root.b 5120"]);
    assert_eq!(cluster.files(), before);
}

#[test]
fn a_draft_is_tried_on_the_history_and_shows_who_pays() {
    let cluster = halves(&[]);
    let cy = cluster.signed_in("cy");
    let mut run = cluster.heddle(&["run", "--queue", "a", "--containers", "2", "--", "sleep", "1"]);
    assert!(run.env("HADOOP_USER_NAME", "ana").output().unwrap().status.success());
    eventually("its history", || cy.open("past").says("Succeeded").then_some(()));
    cy.set("root.a", "state", "STOPPED");
    cy.press(&cy.open("review"), "Simulate on last week's workload");
    let trial =
        eventually("the trial", || Some(cy.open("trial")).filter(|page| !page.has("progress")));
    trial.assert_says("Better off Nobody.").assert_says("Queue root.a").assert_says("User ana");
    cy.open("review").assert_says("Worse off");
    cy.set("root.a", "priority", "1");
    assert!(!cy.open("review").says("Worse off"));
}

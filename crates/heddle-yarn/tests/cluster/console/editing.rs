//! Drafts, conflicts and the history.

use super::*;

fn cluster() -> Cluster {
    let cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    eventually("the node", || {
        (cluster.guarantees() == ["root.a 5120", "root.b 5120"]).then_some(())
    });
    cluster
}

fn split(editor: &Visitor, a: &str, b: &str) {
    editor.set("root.a", "capacity", a);
    editor.set("root.b", "capacity", b);
}

#[test]
fn a_draft_changes_nothing_until_it_is_right_and_applied() {
    let cluster = cluster();
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    cy.set("root.a", "capacity", "75");
    let review = cy.page("review");
    assert!(
        review.contains("cannot be applied until") && !review.contains("fingerprint"),
        "{review}"
    );
    cy.set("root.b", "capacity", "25");
    let review = cy.page("review");
    assert!(review.contains("50% (5 GiB, 4 vcores) → </span><b>75% (7.5 GiB"), "{review}");
    assert!(review.contains("<ins>+") && review.contains("&lt;value&gt;75&lt;"), "{review}");
    assert!(!cluster.signed_in("di").page("pools").contains("Your draft"));
    assert_eq!(cluster.files(), before);

    cy.set("root.b", "priority", "1");
    assert_refused(
        cy.post("apply", &[("fingerprint", hidden(&review, "fingerprint"))]),
        400,
        "no longer the one shown",
    );
    cy.apply();
    assert_eq!(cluster.guarantees(), ["root.a 7680", "root.b 2560"]);
    assert!(
        cluster.log().contains(r#"operation="editPools" user="cy" subject="root.a: capacity = 75"#)
    );

    let applied = cluster.files();
    cy.set("root.a", "priority", "3");
    cy.submit("discard", &[]);
    assert!(cy.page("review").contains("Nothing to apply"));
    assert_eq!(cluster.files(), applied);
}

#[test]
fn a_change_on_disk_or_by_another_editor_is_never_overwritten() {
    let cluster = cluster();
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
        let review = cy.page("review");
        intrude();
        let theirs = cluster.files();
        assert_refused(
            cy.post("apply", &[("fingerprint", hidden(&review, "fingerprint"))]),
            400,
            "changed since the draft began",
        );
        assert_eq!(cluster.files(), theirs);
        assert!(cy.page("review").contains("Someone else has changed"));
        cy.submit("redo", &[]);
        cy.apply();
    }
    let text = fs::read_to_string(&file).unwrap();
    assert!(
        text.contains("<!-- mine -->") && text.contains(">7<") && text.contains(">70<"),
        "{text}"
    );
}

#[test]
fn a_queue_is_removed_or_made_a_parent_in_one_step_unless_it_has_applications() {
    let cluster = cluster();
    let (cy, app) = (cluster.signed_in("cy"), cluster.submit("ana", "b"));
    cy.submit("edit", &[("remove", "root.b")]);
    cy.set("root.a", "capacity", "100");
    cy.submit(
        "edit",
        &[("parent", "root.a"), ("add", "x"), ("name", "capacity"), ("value", "100")],
    );
    assert!(cy.page("review").contains("root.b cannot be removed while it has 1 applications"));
    cy.submit(&format!("app/{app}/kill"), &[("why", "in the way")]);
    cy.apply();
    assert_eq!(cluster.guarantees(), ["root.a 10240", "root.a.x 10240"]);
}

#[test]
fn the_history_outlives_a_restart_and_reverts_what_is_still_as_it_left_it() {
    let mut cluster = cluster();
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    for (a, b) in [("60", "40"), ("70", "30")] {
        split(&cy, a, b);
        cy.apply();
    }
    cy.set("root.a", "state", "STOPPED");
    cy.apply();
    cluster.restart();
    let history = cy.page("history");
    assert!(history.contains("Change 3") && history.contains("root.a: capacity = 60"), "{history}");

    assert_refused(cy.post("revert", &[("first", "1"), ("last", "1")]), 400, "since change 1");
    assert_refused(cy.post("revert", &[("first", "9"), ("last", "1")]), 400, "no change 9");
    assert_eq!(cluster.list("queues")[1]["state"], "STOPPED");
    cy.submit("revert", &[("first", "1"), ("last", "3")]);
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
    for cluster in [cluster(), fair] {
        let (cy, app) = (cluster.signed_in("cy"), cluster.submit("ana", "a"));
        let pages = "queues?under=root.a&resource=vcores queue/root queue/root.a apps?page=99&order=memory nodes \
            preemptions pools pool/root pool/root.a defaults placement user-limits history review sign-in";
        for path in pages.split_whitespace().chain([&*format!("app/{app}")]) {
            assert!(cy.page(path).contains("<h1>"), "{path}");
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
            assert_eq!(cy.page(&format!("apps?{query}")).contains(&app), is_found, "{query}");
        }
    }
}

#[test]
fn another_editors_value_is_not_replaced_unseen() {
    let cluster = cluster();
    let (cy, di) = (cluster.signed_in("cy"), cluster.signed_in("di"));
    cy.set("root.b", "priority", "1");
    di.set("root.b", "priority", "7");
    di.apply();
    assert!(cy.page("review").contains("<li><code>yarn.scheduler.capacity.root.b.priority"));
    cy.submit("discard", &[]);
    let from_old_page =
        |queue| [("queue", queue), ("name", "priority"), ("was", ""), ("value", "2")];
    assert_refused(cy.post("edit", &from_old_page("root.b")), 409, "since that page was loaded");
    cy.submit("edit", &from_old_page("root.a"));
}

#[test]
fn the_largest_container_of_an_idle_queue_can_be_lowered() {
    let cluster = cluster();
    let cy = cluster.signed_in("cy");
    cluster.submit("ana", "b");
    cy.set("root.a", "maximum-allocation-mb", "2048");
    cy.apply();
    assert_eq!(cluster.list("queues")[1]["largest_container"]["memory"], 2048);
    cy.set("root.b", "maximum-allocation-mb", "2048");
    assert!(cy.page("review").contains("or let its applications end"));
}

#[test]
fn a_fair_draft_says_what_must_wait_and_is_refused_what_hadoop_would_refuse() {
    let pools = r#"<allocations><queue name="a"><allowPreemptionFrom>false</allowPreemptionFrom>
        <queue name="x"><allowPreemptionFrom>true</allowPreemptionFrom></queue></queue><queue name="b"/></allocations>"#;
    let cluster = Cluster::fair(&[CONFIGURATOR], pools);
    let cy = cluster.signed_in("cy");
    assert!(
        !cy.page("pool/root.a.x").contains(" checked")
            && cy.page("pool/root.b").contains(" checked")
    );
    cluster.submit("ana", "b");
    cy.submit("edit", &[("parent", "root.b"), ("add", "k")]);
    assert!(
        cy.page("review")
            .contains("root.b becomes a parent, and the queues below it exist, only once")
    );

    cy.submit(
        "edit-rules",
        &[("rule", "user"), ("create", "true"), ("rule", "reject"), ("rule", "")],
    );
    let review = cy.page("review");
    assert!(review.contains("Hadoop 3.4 refuses") && !review.contains("fingerprint"), "{review}");
    assert_refused(
        cy.post("edit-rules", &[("rule", "reject"), ("rule", "")]),
        409,
        "list of rules has been changed",
    );
    let drf = r#"{"update-queue": {"queue-name": "root.b", "params": {"entry": {"key": "schedulingPolicy", "value": "drf"}}}}"#;
    assert_refused(cy.conf(drf), 400, "Hadoop would not create");
    assert_refused(cy.conf(&drf.replace("value", "vaule")), 400, "its parts are key, value");
}

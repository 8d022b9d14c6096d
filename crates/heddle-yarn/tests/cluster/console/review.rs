//! What the review finds by trying a draft on the running cluster.

use serde_json::Value;

use super::*;

const ON: (&str, &str) = ("yarn.scheduler.fair.preemption", "true");

fn fair(site: &[(&'static str, &str)], allocations: &str) -> Cluster {
    let cluster = Cluster::fair(
        &[&[CONFIGURATOR], site].concat(),
        &format!("<allocations>{allocations}</allocations>"),
    );
    eventually("the node", || (!cluster.list("nodes").is_empty()).then_some(()));
    cluster
}

#[test]
fn it_says_whose_containers_the_removal_of_an_exempt_queue_would_cost() {
    let queues = r#"<defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>
        <queue name="a"><allowPreemptionFrom>false</allowPreemptionFrom></queue><queue name="b"/>"#;
    let cluster = fair(&[ON, ("yarn.scheduler.fair.assignmultiple", "true")], queues);
    let _jobs = [("ana", "a", 8), ("bo", "b", 0)].map(|(user, queue, gets)| {
        let mut run =
            cluster.heddle(&["run", "--queue", queue, "--containers", "8", "--", "sleep", "600"]);
        let job = Background::start(run.env("HADOOP_USER_NAME", user));
        let is_there = |app: &Value| {
            app["user"] == user && app["containers"] == gets && app["state"] == "RUNNING"
        };
        eventually("its containers", || cluster.list("apps").iter().any(is_there).then_some(()));
        job
    });
    let cy = cluster.signed_in("cy");
    cy.submit("edit", &[("remove", "root.a")]);
    let review = eventually("the loss", || {
        Some(cy.page("review")).filter(|page| page.contains("would lose"))
    });
    assert!(review.contains("In root.a, 1 application of ana would lose 3 containers"), "{review}");
    assert!(
        review.contains("1 application of ana could lose containers to preemption from now on")
    );
}

#[test]
fn it_warns_of_an_edit_that_closes_a_queue_or_makes_it_a_parent() {
    let cluster = fair(&[], r#"<queue name="a"/><queue name="b"/>"#);
    let cy = cluster.signed_in("cy");
    cy.set("root.a", "maxRunningApps", "0");
    cy.submit("edit", &[("parent", "root.b"), ("add", "x")]);
    let review = cy.page("review");
    assert!(
        review.contains("root.a cannot start an AM") && review.contains("root.b becomes a parent"),
        "{review}"
    );
    cy.apply();
    cy.set("root.a", "weight", "2");
    assert!(!cy.page("review").contains("cannot start an AM"));
}

#[test]
fn the_switch_brings_a_timeout_for_all_although_one_queue_has_its_own() {
    let cluster = fair(
        &[],
        r#"<queue name="a"><fairSharePreemptionTimeout>9</fairSharePreemptionTimeout></queue><queue name="b"/>"#,
    );
    let cy = cluster.signed_in("cy");
    cy.submit("edit", &[("preempted", "false"), ("preempts", "true")]);
    assert!(cy.page("review").contains("defaultFairSharePreemptionTimeout&gt;60"));
}

#[test]
fn the_first_rule_is_added_to_those_that_are_implied() {
    let cluster = fair(&[], r#"<queue name="a"/>"#);
    let cy = cluster.signed_in("cy");
    let form = cy.page("placement");
    assert!(
        ["specified", "user"]
            .iter()
            .all(|rule| form.contains(&format!("value=\"{rule}\" selected"))),
        "{form}"
    );
    let row = |rule| [("rule", rule), ("create", "true"), ("inner", "")];
    cy.submit("edit-rules", &[row("specified"), row("user"), row("")].concat());
    assert!(cy.page("review").contains("Nothing to apply"));
    cy.submit(
        "edit-rules",
        &[row("specified"), row("user"), row("secondaryGroupExistingQueue")].concat(),
    );
    cy.apply();
    let file = fs::read_to_string(cluster.conf().join("fair-scheduler.xml")).unwrap();
    let places = ["specified", "secondaryGroup", "\"user\""].map(|rule| file.find(rule).unwrap());
    assert!(places.is_sorted(), "{file}");
}

//! `scheduler-conf`.

use super::*;

const ROUTE: &str = "/ws/v1/cluster/scheduler-conf";

#[test]
fn a_script_changes_capacity_queues_whole_or_not_at_all() {
    let cluster = Cluster::with(&[CONFIGURATOR], &HALVES);
    let (cy, before) = (cluster.signed_in("cy"), cluster.files());
    let xml = |capacity: &str| {
        format!(
            "<sched-conf><remove-queue>root.b</remove-queue><add-queue><queue-name>root.c</queue-name>\
             <params><entry><key>capacity</key><value>{capacity}</value></entry></params></add-queue>\
             <global-updates><entry><key>yarn.scheduler.capacity.user-limit-factor</key></entry></global-updates></sched-conf>"
        )
    };
    let headers = [("Content-Type", "application/xml")];
    let send = |method, path: &str, capacity| cy.send_with(method, path, &headers, &xml(capacity));
    let validate = format!("{ROUTE}/validate");
    assert_refused(send("PUT", ROUTE, "40"), 400, "add up to");
    assert_refused(send("POST", &validate, "40"), 400, "add up to");
    assert!(send("POST", &validate, "50").body.contains(r#"capacity.root.queues","value":"a,c""#));
    assert_refused(put_conf(&cy, r#"{"update-queues": []}"#), 400, "its parts are remove-queue");
    assert_refused(put_conf(&cy, r#"{"global-updates": {"a": "b"}}"#), 400, "its parts are entry");
    assert_eq!(cluster.files(), before);

    assert_eq!(send("PUT", ROUTE, "50").status, 200);
    eventually("the shares", || {
        (cluster.guarantees() == ["root.a 5120", "root.c 5120"]).then_some(())
    });
    let now = cy.send("GET", ROUTE, "").body;
    assert!(
        now.contains("root.c.capacity") && !now.contains("root.b") && !now.contains("user-limit"),
        "{now}"
    );
    assert_eq!(cy.send("GET", &format!("{ROUTE}/version"), "").body, r#"{"versionID":1}"#);
}

#[test]
fn a_script_changes_fair_queues_and_a_mutable_store_takes_its_name_on_trust() {
    let site = [CONFIGURATOR, ("yarn.scheduler.configuration.store.class", "memory")];
    let cluster = Cluster::fair(&site, "<allocations/>");
    let body = r#"{"add-queue": [{"queue-name": "root.a", "params": {"entry": [{"key": "weight", "value": 3}]}}],
        "global-updates": {"entry": [{"key": "userMaxAppsDefault", "value": "4"}]}}"#;
    assert_refused(cluster.send("PUT", "scheduler-conf", body), 403, "no proof");
    assert_refused(
        cluster.send("PUT", "scheduler-conf?user.name=bo", body),
        403,
        "may not edit queues",
    );
    assert_eq!(cluster.send("PUT", "scheduler-conf?user.name=cy", body).status, 200);
    assert_eq!(
        fs::read_to_string(cluster.conf().join("fair-scheduler.xml")).unwrap(),
        "<allocations>\n  <queue name=\"a\">\n    <weight>3</weight>\n  </queue>\n  <userMaxAppsDefault>4</userMaxAppsDefault>\n</allocations>"
    );
    assert!(
        cluster
            .send("GET", "scheduler-conf", "")
            .body
            .contains(r#"{"name":"root.a.weight","value":"3"}"#)
    );
}

//! The `activities` routes, on an application that waits at its user's limit.

use serde_json::Value;

use crate::harness::*;

#[test]
fn they_give_the_reason_to_those_who_may_view_the_application() {
    let queues = [
        ("root.queues", "etl,adhoc"),
        ("root.etl.capacity", "80"),
        ("root.adhoc.capacity", "20"),
        ("root.adhoc.user-limit-factor", "0.5"),
        ("root.acl_administer_queue", " "),
    ];
    let cluster = Cluster::with(&[("yarn.acl.enable", "true"), ("yarn.admin.acl", "ops")], &queues);
    let mut run =
        cluster.heddle(&["run", "--queue", "adhoc", "--containers", "5", "--", "sleep", "600"]);
    let _job = Background::start(run.env("HADOOP_USER_NAME", "ana"));
    let app = cluster.last_app()["id"].as_str().unwrap().to_owned();
    let get = |route: &str| cluster.ports.site().rest(&format!("scheduler/{route}")).unwrap();
    let of_app = |query: &str| {
        get(&format!("app-activities/{app}?user.name=ana&{query}"))["appActivities"].take()
    };
    let names_limit = |part: &Value| part["diagnostic"].to_string().contains("user-limit-factor");
    let request = eventually("the limit", || {
        Some(
            of_app("groupBy=diagnostic&actions=refresh,get")["allocations"][0]["children"][0]
                .clone(),
        )
        .filter(names_limit)
    });
    let priority = request["requestPriority"].as_i64().unwrap();
    let has_request = |wanted| {
        of_app(&format!("requestPriorities={wanted}"))["allocations"][0].get("children").is_some()
    };
    assert_eq!([priority, priority + 1].map(has_request), [true, false]);
    for bad in ["limit=0", "groupBy=x", "actions=x", "allocationRequestIds=x"] {
        let (reply, (name, _)) = (of_app(bad), bad.split_once('=').unwrap());
        assert!(reply["diagnostic"].as_str().unwrap().starts_with(name), "{reply}");
    }

    let node = cluster.list("nodes")[0]["id"].as_str().unwrap().to_owned();
    let of_node = get(&format!("activities?user.name=ana&nodeId={node}"))["activities"].take();
    let in_bulk = get("bulk-activities?user.name=ops")["bulkActivities"]["activities"][0].take();
    for activities in [of_node, in_bulk] {
        let leaf = &activities["allocations"][0]["root"]["children"][0];
        assert_eq!([&leaf["name"], &leaf["children"][0]["name"]], ["root.adhoc", &app]);
        assert!(names_limit(&leaf["children"][0]), "{leaf}");
    }
    assert_eq!(get("activities?nodeId=x")["activities"]["diagnostic"], "there is no node x");

    assert!(!get("activities?user.name=bo").to_string().contains(&app));
    assert_eq!(
        cluster.send("GET", &format!("scheduler/app-activities/{app}?user.name=bo"), "").status,
        403
    );
}

//! What the listings of applications have, over RPC, over REST and in the console.

use heddle_wire::proto::GetApplicationsRequestProto;

use crate::harness::*;
use crate::rpc::client;

/// How many applications each way lists for a queue.
async fn counts(cluster: &Cluster, queue: &str) -> [usize; 3] {
    let request = GetApplicationsRequestProto { queues: vec![queue.into()], ..Default::default() };
    let rpc = client(cluster, "ana").call(&request).await.unwrap().applications;
    let web = cluster.ports.site();
    let rest = web.rest(&format!("apps?queue={queue}")).unwrap();
    let page = web.text(&format!("/cluster/apps?queue={queue}")).unwrap();
    let rest = rest["apps"]["app"].as_array().map_or(0, Vec::len);
    [rpc.len(), rest, page.matches("href=\"/cluster/app/").count()]
}

#[tokio::test]
async fn a_parent_queue_lists_the_applications_of_all_its_leaves() {
    let queues = [
        ("root.queues", "eng,eng2"),
        ("root.eng.capacity", "50"),
        ("root.eng2.capacity", "50"),
        ("root.eng.queues", "a,b"),
        ("root.eng.a.capacity", "50"),
        ("root.eng.b.capacity", "50"),
    ];
    let allocations = r#"<allocations><queue name="eng2"/>
        <queue name="eng"><queue name="a"/><queue name="b"/></queue></allocations>"#;
    for (cluster, leaf) in
        [(Cluster::with(&[], &queues), "a"), (Cluster::fair(&[], allocations), "eng.a")]
    {
        let apps =
            ["root.eng.a", "root.eng.b", "root.eng2"].map(|queue| cluster.submit("ana", queue));
        cluster.output(&["kill", &apps[1]]);
        for (queue, count) in [("root", 3), ("root.eng", 2), ("eng", 2), (leaf, 1), ("eng2", 1)] {
            assert_eq!(counts(&cluster, queue).await, [count; 3], "{queue}");
        }
    }
}

#[tokio::test]
async fn what_an_application_holds_is_unknown_to_one_who_may_not_view_it() {
    let site = [("yarn.acl.enable", "true"), ("yarn.admin.acl", "al")];
    let cluster =
        Cluster::with(&site, &[&ONE_QUEUE[..], &[("root.acl_administer_queue", " ")]].concat());
    cluster.submit("ana", "default");
    for (user, cell, json, number) in [("bo", "-", "null", -1), ("ana", "0", "0", 0)] {
        let apps = |flags: &[&str]| {
            let mut apps = cluster.heddle(&["apps"]);
            text(&apps.args(flags).env("HADOOP_USER_NAME", user).output().unwrap().stdout)
        };
        let table = apps(&[]);
        let row: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
        let state = row.iter().position(|cell| *cell == "ACCEPTED").unwrap();
        assert_eq!(row[state + 2..state + 4], [cell; 2], "{table}");
        let listed: serde_json::Value = serde_json::from_str(&apps(&["--json"])).unwrap();
        assert_eq!(listed[0]["containers"].to_string(), json);

        let web = cluster.ports.site();
        let page = web.text(&format!("/cluster/apps?user.name={user}")).unwrap();
        assert_eq!(page.contains(">hidden<"), user == "bo");
        let rest = web.rest(&format!("apps?user.name={user}")).unwrap();
        assert_eq!(rest["apps"]["app"][0]["allocatedMB"], 0);
        let mut rpc =
            client(&cluster, user).call(&GetApplicationsRequestProto::default()).await.unwrap();
        let usage = rpc.applications.remove(0).app_resource_usage.unwrap();
        assert_eq!(usage.num_used_containers(), number);
    }
}

#[tokio::test]
async fn a_name_too_long_to_be_a_users_is_refused() {
    let (cluster, name) = (Cluster::start(), "a".repeat(2000));
    for query in [format!("user.name={name}"), format!("doAs={name}")] {
        assert!(cluster.send("GET", &format!("apps?{query}"), "").body.contains("1024 bytes"));
    }
    let refused = client(&cluster, &name).call(&GetApplicationsRequestProto::default()).await;
    assert!(refused.unwrap_err().to_string().contains("1024 bytes"));
}

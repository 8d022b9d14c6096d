//! Who may read the logs on the embedded node.

use heddle_interop::{Page, Web};

use crate::harness::*;

#[test]
fn logs_obey_the_view_acl_after_the_end_a_restart_and_being_forgotten() {
    let site = [
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "al"),
        ("yarn.resourcemanager.max-completed-applications", "1"),
    ];
    let queues = [&ONE_QUEUE[..], &[("root.acl_administer_queue", "quinn")]].concat();
    let mut cluster = Cluster::with(&site, &queues);
    let as_user = |cluster: &Cluster, user: &str, args: &[&str]| {
        text(&cluster.heddle(args).env("HADOOP_USER_NAME", user).output().unwrap().stdout)
    };
    let body = r#"{"application-id": "application_1_1", "resource": {"memory": 64},
        "max-app-attempts": 1, "am-container-spec": {"commands": {"command": "echo secret ><LOG_DIR>/stdout"},
        "application-acls": {"entry": [{"key": "VIEW_APP", "value": "vi"}]}}}"#;
    assert_eq!(cluster.send("POST", "apps?user.name=ana", body).status, 202);
    let app = "application_1_0001";
    eventually("its end", || cluster.last_app()["finished"].as_u64());

    let open = |web: Web, path: &str| Page::new(200, &web.text(path).unwrap());
    let logs =
        open(cluster.ports.site(), &format!("/cluster/app/{app}?user.name=vi")).link("AM's logs");
    let link = open(cluster.ports.site(), &format!("{logs}?user.name=vi")).link("On its node");
    let link = &link[link.find("/node/").unwrap()..];
    let files = open(Web(cluster.node_ports()[1]), link).attributes("a", "href");
    let stdout = files.iter().find(|file| file.contains("/stdout")).unwrap();
    assert_eq!(Web(cluster.node_ports()[1]).text(stdout).unwrap(), "secret\n");

    let container = link.split('/').nth(3).unwrap();
    let paths = [
        format!("/ws/v1/node/apps/{app}"),
        format!("/ws/v1/node/containers/{container}/logs"),
        format!("/ws/v1/node/containers/{container}/logs/stdout"),
        format!("/node/containerlogs/{container}/ana"),
        format!("/node/containerlogs/{container}/ana/stdout"),
    ];
    let check = |cluster: &Cluster, readers: &[&str]| {
        let node = Web(cluster.node_ports()[1]);
        for user in ["ana", "vi", "al", "quinn", "bo", ""] {
            let may = readers.contains(&user);
            for path in &paths {
                let reply = node.send("GET", &format!("{path}?user.name={user}"), &[], "").unwrap();
                assert_eq!(
                    reply.status,
                    if may { 200 } else { 403 },
                    "{user} at {path}: {reply:?}"
                );
            }
            if !user.is_empty() {
                let login = node.send("OPTIONS", &format!("/?user.name={user}"), &[], "").unwrap();
                let cookie = [("cookie", login.headers["set-cookie"].to_str().unwrap())];
                assert_eq!(node.send("GET", &paths[2], &cookie, "").unwrap().status == 200, may);
                let printed = as_user(cluster, user, &["logs", app, "--file", "stdout"]);
                assert_eq!(printed, if may { "secret\n" } else { "" }, "{user}");
            }
        }
    };
    check(&cluster, &["ana", "vi", "al", "quinn"]);
    cluster.restart();
    check(&cluster, &["ana", "vi", "al", "quinn"]);

    assert_eq!(as_user(&cluster, "bo", &["run", "--", "echo", "mine"]), "mine\n");
    let status = || cluster.send("GET", &format!("apps/{app}"), "").status;
    eventually("the manager to forget it", || (status() == 404).then_some(()));
    check(&cluster, &["ana", "vi", "al"]);
}

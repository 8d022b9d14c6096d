//! Asking for a user's rights in a queue, and signalling a container.

use crate::harness::*;

fn closed() -> Cluster {
    let site = [
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "ops"),
        ("hadoop.user.group.static.mapping.overrides", "ana=staff;bo=;al=;ops="),
    ];
    let queues = [
        ("root.acl_administer_queue", " "),
        ("root.acl_submit_applications", " "),
        ("root.default.acl_administer_queue", "al"),
        ("root.default.acl_submit_applications", " staff"),
    ];
    Cluster::with(&site, &[&ONE_QUEUE[..], &queues].concat())
}

#[test]
fn a_queues_administrator_may_ask_what_a_user_may_do_there() {
    let cluster = closed();
    for (route, status, words) in [
        ("default/access?user.name=al&user=ana", 200, r#""allowed":"true""#),
        ("root.default.new/access?user.name=al&user=ana", 200, r#""allowed":"true""#),
        ("default/access?user.name=al&user=bo", 200, r#""allowed":"false""#),
        ("default/access?user.name=al&user=ana&queue-acl-type=ADMINISTER_QUEUE", 200, "lacks"),
        ("default/access?user.name=al", 400, "?user=NAME"),
        ("default/access?user.name=ana&user=ana", 403, "may administer"),
        ("root/access?user.name=al&user=ana", 403, "may administer"),
    ] {
        let reply = cluster.send("GET", &format!("queues/{route}"), "");
        assert!(reply.status == status && reply.body.contains(words), "{route}: {reply:?}");
    }
}

#[test]
fn only_who_may_change_an_application_may_signal_its_containers() {
    let cluster = closed();
    let mut run = cluster.heddle(&["run", "--", "sh", "-c", "touch $0; sleep 600"]);
    let started = cluster.dir.path().join("started");
    let job = Background::start(run.arg(&started).env("HADOOP_USER_NAME", "ana"));
    eventually("the container", || started.exists().then_some(()));
    let app = cluster.last_app()["id"].as_str().unwrap().to_owned();
    let attempt = format!("{}_000001", app.replace("application", "appattempt"));
    let route = format!("apps/{app}/appattempts/{attempt}/containers?user.name=ana");
    let id = cluster.ports.site().rest(&route).unwrap()["container"]["containerId"].take();
    let signal = |(command, user)| {
        let route =
            format!("containers/{}/signal/{command}?user.name={user}", id.as_str().unwrap());
        cluster.send("POST", &route, "").status
    };
    let calls = [("x", "ana"), ("FORCEFUL_SHUTDOWN", "bo"), ("forceful_shutdown", "ana")];
    assert_eq!(calls.map(signal), [400, 403, 200]);
    assert!(!job.wait().status.success());
    cluster.await_log(r#"operation="signal" user="bo""#);
}

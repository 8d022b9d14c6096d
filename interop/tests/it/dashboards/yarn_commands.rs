//! The `yarn` commands that call the web address, and so log in to it.

use std::process::Command;

use heddle_interop::*;

use crate::real::*;

/// `yarn top` needs a terminal, and ends at a `q`. The words after the first are its command.
const IN_TERMINAL: &str = r#"{ until [ -e "$0" ]; do sleep 0.1; done; echo q; } |
    script -qec "stty rows 40 cols 200; $(printf "'%s' " "$@")" /dev/null"#;

const APP: &str = "application_1_0001";

/// Starts an AM of ana that prints a line, which `yarn logs` must then find for her.
fn assert_logs_are_found(site: &Site) {
    let printed = site.path("printed");
    let command =
        format!("echo from the AM ><LOG_DIR>/stdout; touch {}; sleep 600", printed.display());
    let body = serde_json::json!({
        "application-id": APP,
        "resource": { "memory": 1024, "vCores": 1 },
        "am-container-spec": { "commands": { "command": command } },
    });
    let reply =
        site.ports.site().send("POST", "/ws/v1/cluster/apps?user.name=ana", &[], &body.to_string());
    assert_eq!(reply.unwrap().status, 202);
    eventually("the AM", || printed.exists().then_some(()));
    let mut logs = site.tools.yarn(YarnCli::Logs, &site.conf).unwrap();
    logs.env("HADOOP_USER_NAME", "ana").args(["-applicationId", APP, "-am", "1"]);
    let logs = output_of(logs.args(["-log_files", "stdout"])).unwrap();
    assert!(logs.contains("from the AM\n"), "{logs}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn yarn_logs_is_let_in_by_its_cookie() {
    let site = Site::new(&[
        ("yarn.acl.enable", "true"),
        ("yarn.admin.acl", "ops"),
        // Hadoop's node takes a name only with this.
        (
            "hadoop.http.filter.initializers",
            "org.apache.hadoop.security.AuthenticationFilterInitializer",
        ),
    ]);
    let closed = [("yarn.scheduler.capacity.root.acl_administer_queue", " ")];
    add_to_site(&site.conf.join("capacity-scheduler.xml"), &closed).unwrap();
    let _server = site.serve();
    let options = StockOptions::new(&site.ports, site.dir.path());
    let _node = StockNode::start_on(&site.conf, &options, "127.0.0.1").unwrap();
    assert_logs_are_found(&site);
    assert!(site.ports.site().rest(&format!("apps/{APP}/appattempts")).is_err());
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn yarn_logs_and_yarn_top_work_on_one_machine() {
    let site = Site::new(&[("yarn.acl.enable", "true"), ("yarn.admin.acl", "ops")]);
    let closed = [("yarn.scheduler.capacity.root.acl_administer_queue", " ")];
    add_to_site(&site.conf.join("capacity-scheduler.xml"), &closed).unwrap();
    let mut serve = site.heddle(&["serve", "--local-node", "--conf"]);
    serve.arg(&site.conf).arg("--data").arg(site.path("data"));
    let _server = HeddleServer::start_command(&mut serve, &site.path("heddle.log")).unwrap();
    assert_logs_are_found(&site);

    let mut java = site.tools.hadoop_java(Some(&site.conf), LogLevel::Warn).unwrap();
    java.arg(concat!("-Djdk.net.hosts.file=", env!("CARGO_MANIFEST_DIR"), "/hosts"));
    java.args(["org.apache.hadoop.yarn.client.cli.TopCLI", "-delay", "1"]);
    let mut top = Command::new("sh");
    top.args(["-c", IN_TERMINAL])
        .arg(site.path("quit"))
        .arg(java.get_program())
        .args(java.get_args());
    top.envs(java.get_envs().filter_map(|(name, value)| Some((name, value?))));
    top.envs([("TERM", "xterm"), ("SHELL", "/bin/sh")]);
    let mut top = Daemon::spawn("yarn top", &mut top, &site.path("top.log")).unwrap();
    top.wait_until("the application", || site.log("top.log").contains(APP).then_some(())).unwrap();
    site.signal("quit");
    assert!(top.wait(TIMEOUT).unwrap().success());
    // The time that the manager has been up is the one figure that comes from the web address.
    let screen = site.log("top.log");
    assert!(screen.contains("up 0d, 0:") && !screen.contains("Exception"), "{screen}");
}

//! Crashes under a real job, fencing, and sharing ZooKeeper with stock Hadoop.

use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::Duration;

use heddle_interop::*;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::real::*;
use crate::spark::right_answer;
use crate::spark_sharing::HOLDING_JOB;
use crate::zookeeper::Pair;

/// `crash` gives the web address of the manager that is to go on.
fn spark_outlives(site: &Site, before: Web, crash: impl FnOnce() -> Web) {
    let _nodes = ["n1", "n2"].map(|name| {
        StockNode::start(&site.conf, &StockOptions::new(&site.ports, &site.path(name))).unwrap()
    });
    let mut submit = site.tools.spark_submit(&site.conf, site.dir.path()).unwrap();
    submit.args([
        "--deploy-mode",
        "cluster",
        "--num-executors",
        "2",
        "--executor-memory",
        "600m",
        HOLDING_JOB,
    ]);
    let mut job =
        Daemon::spawn("Spark", submit.arg(site.path("go")), &site.path("spark.log")).unwrap();
    let containers = |web: Web| {
        let app = items(&web.rest("apps?states=RUNNING").ok()?["apps"]["app"]).pop()?;
        let id = app["id"].as_str()?;
        let route = format!(
            "apps/{id}/appattempts/{}_000001/containers",
            id.replace("application", "appattempt")
        );
        let all = items(&web.rest(&route).ok()?["container"]);
        (all.len() == 3).then(|| {
            (
                id.to_owned(),
                Value::from_iter(all.iter().map(|container| container["containerId"].clone())),
            )
        })
    };
    let first = eventually("the AM and two executors", || containers(before));
    let launched = || {
        ["n1", "n2"]
            .iter()
            .map(|node| {
                site.log(&format!("{node}/server.log")).matches("from SCHEDULED to RUNNING").count()
            })
            .sum::<usize>()
    };
    eventually("their processes", || (launched() == 3).then_some(()));

    let after = crash();
    assert_eq!(eventually("the same again", || containers(after)), first);
    eventually("the logs of all three", || {
        let logs = site.output(&["logs", &first.0]);
        let is_shown = |id: &Value| logs.contains(&format!("==> {} ", id.as_str().unwrap()));
        items(&first.1).iter().all(is_shown).then_some(())
    });
    site.signal("go");
    assert!(job.wait(TIMEOUT).unwrap().success());
    assert_eq!(items(&after.rest(&format!("apps/{}/appattempts", first.0)).unwrap()["appAttempts"]["appAttempt"]).len(), 1);
    assert_eq!(launched(), 3);
    let log = format!(
        "userlogs/{}/{}_01_000001/stdout",
        first.0,
        first.0.replace("application", "container")
    );
    let output = ["n1", "n2"]
        .map(|node| std::fs::read_to_string(site.path(node).join(&log)).unwrap_or_default())
        .concat();
    assert!(output.contains(&right_answer()), "{output}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn spark_keeps_its_attempt_and_executors_through_a_restart() {
    let site = Site::new(&[]);
    let mut server = site.serve();
    spark_outlives(&site, site.ports.site(), || {
        server.process().kill().unwrap();
        server = site.serve();
        site.ports.site()
    });
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn spark_keeps_its_attempt_and_executors_through_a_failover() {
    let pair = Pair::new(&[]);
    let mut active = pair.heddle(0);
    pair.await_role(0, "ACTIVE");
    let _standby = pair.heddle(1);
    let roles = pair.site.yarn(&["rmadmin -getServiceState rm0", "rmadmin -getServiceState rm1"]);
    assert!(roles.contains("rm0\nactive") && roles.contains("rm1\nstandby"), "{roles}");
    let reply = eventually("a redirect", || {
        pair.ports[1]
            .site()
            .send("GET", "/cluster?a=b", &[], "")
            .ok()
            .filter(|reply| reply.status == 307)
    });
    assert_eq!(
        reply.headers["location"],
        format!("http://{}/cluster?a=b", pair.ports[0].web.address())
    );
    assert!(reply.body.contains("This is standby RM"));
    spark_outlives(&pair.site, pair.ports[0].site(), || {
        active.process().kill().unwrap();
        pair.ports[1].site()
    });
}

/// Whether it was acknowledged. The number tells the applications apart.
pub fn submit(web: Web, number: usize) -> bool {
    let body = json!({ "application-id": format!("application_1_{number}"), "unmanaged-AM": true, "am-container-spec": {}, "queue": "default" });
    web.send("POST", "/ws/v1/cluster/apps?user.name=ana", &[], &body.to_string())
        .is_ok_and(|reply| reply.status == 202)
}

pub fn numbers(web: Web) -> Vec<usize> {
    let apps = items(&eventually("a listing", || web.rest("apps").ok())["apps"]["app"]);
    let mut numbers: Vec<usize> = apps
        .iter()
        .map(|app| app["id"].as_str().unwrap().rsplit('_').next().unwrap().parse().unwrap())
        .collect();
    numbers.sort_unstable();
    numbers
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_leader_that_is_frozen_or_cut_off_acknowledges_nothing_once_another_leads() {
    let pair = Pair::new(&[]);
    let webs = [0, 1].map(|number| pair.ports[number].site());
    let mut first = pair.heddle(0);
    pair.await_role(0, "ACTIVE");
    let _second = pair.heddle(1);
    assert!(submit(webs[0], 1));

    let pid = Pid::from_raw(first.process().id().cast_signed());
    kill(pid, Signal::SIGSTOP).unwrap();
    pair.await_role(1, "ACTIVE");
    std::thread::scope(|scope| {
        // They wait in its sockets, and are the first thing that it sees.
        let late = [2, 3, 4].map(|number| scope.spawn(move || submit(webs[0], number)));
        std::thread::sleep(Duration::from_millis(500));
        kill(pid, Signal::SIGCONT).unwrap();
        assert_eq!(late.map(|thread| thread.join().unwrap()), [false; 3]);
    });
    pair.await_role(0, "STANDBY");
    assert!(submit(webs[1], 5));
    let mut yarn = pair.site.tools.yarn(YarnCli::Admin, &pair.site.conf).unwrap();
    let mut confirmed = Command::new("sh");
    confirmed.args(["-c", r#"echo Y | "$@""#, "sh"]).arg(yarn.get_program());
    yarn.args(["-transitionToStandby", "--forcemanual", "rm1"]);
    output_of(
        confirmed
            .args(yarn.get_args())
            .envs(yarn.get_envs().filter_map(|(name, value)| Some((name, value?)))),
    )
    .unwrap();
    pair.await_role(0, "ACTIVE");
    assert_eq!(numbers(webs[0]), [1, 5]);

    pair.await_role(1, "STANDBY");
    pair.is_cut.store(true, Ordering::SeqCst);
    assert!(!submit(webs[0], 6));
    pair.await_role(1, "ACTIVE");
    assert_eq!((pair.role(0).as_deref(), submit(webs[0], 7)), (Some("STANDBY"), false));
    assert_eq!(numbers(webs[1]), [1, 5]);
    // Each has the other's part of the history.
    for number in [0, 1] {
        let history = rusqlite::Connection::open(pair.data(number).join("history.sqlite")).unwrap();
        let query =
            "SELECT count(DISTINCT origin) FROM log WHERE kind = 'app' AND number IN (1, 5)";
        let origins = || history.query_row(query, [], |row| row.get::<_, u32>(0)).ok();
        eventually("the copy", || origins().filter(|count| *count == 2));
    }
    let usage = webs[1].rest("usage?since=1h").unwrap();
    assert_eq!((&usage[0]["key"], &usage[0]["applications"]), (&json!("ana"), &json!(2)));
    let health = || {
        let link =
            webs[0].rest("info").unwrap()["clusterInfo"]["haZooKeeperConnectionState"].take();
        (webs[0].send("GET", "/health", &[], "").unwrap().status, link)
    };
    assert_eq!(health(), (503, json!("CONNECTING")));
    pair.is_cut.store(false, Ordering::SeqCst);
    eventually("a sound standby", || (health() == (200, json!("CONNECTED"))).then_some(()));
}

fn takes_turns_with_stock(settings: &[(&'static str, &str)]) {
    let pair = Pair::new(settings);
    let webs = [0, 1].map(|number| pair.ports[number].site());
    let stays_standby = |number| {
        pair.await_role(number, "STANDBY");
        std::thread::sleep(Duration::from_secs(3));
        assert_eq!(
            [pair.role(number), pair.role(1 - number)].map(Option::unwrap),
            ["STANDBY", "ACTIVE"]
        );
    };
    let stock = pair.stock(0);
    pair.await_role(0, "ACTIVE");
    eventually("stock to take an application", || submit(webs[0], 1).then_some(()));
    eventually("stock to store it", || {
        webs[0].rest("apps/application_1_0001/state").ok().filter(|app| app["state"] == "ACCEPTED")
    });
    let heddle = pair.heddle(1);
    stays_standby(1);

    drop(stock);
    pair.await_role(1, "ACTIVE");
    assert!(submit(webs[1], 2));
    let _stock = pair.stock(0);
    stays_standby(0);

    assert!(heddle.stop().unwrap().success());
    pair.await_role(0, "ACTIVE");
    assert_eq!(numbers(webs[0]), [1, 2]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn heddle_and_stock_are_never_both_active_and_share_their_state() {
    takes_turns_with_stock(&[]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn nor_under_stocks_other_elector() {
    takes_turns_with_stock(&[("yarn.resourcemanager.ha.curator-leader-elector.enabled", "true")]);
}

#[test]
#[ignore = "needs user namespaces; run `cargo xtask test`"]
fn a_full_disk_is_an_error_and_loses_nothing_that_was_acknowledged() {
    let site = Site::new(&[]);
    let (data, web) = (site.path("data"), site.ports.site());
    std::fs::create_dir(site.path("small")).unwrap();
    let script = r#"mount -t tmpfs -o size=3m none small && "$0" serve --conf conf --data small; echo "exit $?"; cp -r small data"#;
    let mut serve = Command::new("unshare");
    serve
        .args(["--mount", "--map-root-user", "sh", "-c", script])
        .arg(site.heddle(&[]).get_program());
    let mut server =
        HeddleServer::start_command(serve.current_dir(site.dir.path()), &site.path("full.log"))
            .unwrap();
    let submit = |number: usize| {
        let body = json!({ "application-id": format!("application_1_{number}"), "unmanaged-AM": true, "application-name": "x".repeat(50_000) });
        web.send("POST", "/ws/v1/cluster/apps", &[], &body.to_string()).unwrap()
    };
    let (refused, reply) = (1..200)
        .map(|number| (number, submit(number)))
        .find(|(_, reply)| reply.status != 202)
        .unwrap();
    assert!(reply.status == 503 && reply.body.contains("No space left on device"), "{reply:?}");
    server.process().wait(TIMEOUT).unwrap();
    eventually("its last words", || site.log("full.log").contains("exit 1").then_some(()));
    assert!(refused > 1 && data.exists() && site.log("full.log").contains("Make room on its disk"));

    let _server = site.serve();
    assert_eq!(numbers(web)[..refused - 1], Vec::from_iter(1..refused));
}

//! Edited queues: `yarn schedulerconf`, stock Hadoop's reading of the files, and a failover.

use std::fs;

use heddle_interop::*;
use serde_json::{Value, json};

use crate::real::*;
use crate::zookeeper::Pair;

const ROUTE: &str = "/ws/v1/cluster/scheduler-conf";
pub const EDITORS: (&str, &str) = ("heddle.console.configurator.acl", "*");
const ODD: &str = "<a>&'é";

fn entries(all: &[(&str, &str)]) -> Value {
    json!({ "entry": all.iter().map(|(key, value)| json!({ "key": key, "value": value })).collect::<Vec<_>>() })
}

pub fn queue(path: &str, all: &[(&str, &str)]) -> Value {
    json!({ "queue-name": path, "params": entries(all) })
}

pub fn change(site: &Site, data: &str, web: Web, body: Value) {
    let token =
        output_of(site.heddle(&["sign-in", "--token", "--data"]).arg(site.path(data))).unwrap();
    let reply = web.send(
        "PUT",
        ROUTE,
        &[("Authorization", &format!("Bearer {}", token.trim()))],
        &body.to_string(),
    );
    assert!(reply.as_ref().is_ok_and(|reply| reply.status == 200), "{reply:?}");
}

/// The named fields of each queue in a reply of `scheduler`, as lines.
pub fn fields(tree: &Value, path: &str, names: &[&str]) -> Vec<String> {
    let below: Vec<&Value> = match tree {
        Value::Object(all) => all.values().collect(),
        Value::Array(all) => all.iter().collect(),
        _ => Vec::new(),
    };
    let own = names.iter().filter_map(|name| {
        Some(format!("{} {name} {}", tree[path].as_str()?, tree.pointer(&format!("/{name}"))?))
    });
    let mut all: Vec<String> =
        own.chain(below.into_iter().flat_map(|one| fields(one, path, names))).collect();
    all.sort();
    all
}

/// What Heddle says after `body`, which stock must then say of the files, with `probe`.
fn agreed(site: &Site, body: Value, probe: impl Fn() -> Vec<String>) -> Vec<String> {
    let server = site.serve();
    change(site, "data", site.ports.site(), body);
    let ours = probe();
    server.stop().unwrap();
    let _stock = site.stock();
    assert_eq!(probe(), ours);
    ours
}

/// Where an application of `user` that names `queue` lands.
fn landing(site: &Site, user: &str, queue: &str) -> String {
    let send = |path: &str, body: &str| {
        site.ports
            .site()
            .send("POST", &format!("/ws/v1/cluster/{path}?user.name={user}"), &[], body)
            .unwrap()
    };
    let id = serde_json::from_str::<Value>(&send("apps/new-application", "").body).unwrap()["application-id"].take();
    let body = json!({ "application-id": id, "unmanaged-AM": true, "am-container-spec": {}, "queue": queue });
    let is_taken = send("apps", &body.to_string()).status == 202;
    let decided = || {
        let app = site.ports.site().rest(&format!("apps/{}", id.as_str()?)).ok()?["app"].take();
        match app["state"].as_str()? {
            "ACCEPTED" => Some(app["queue"].as_str()?.to_owned()),
            "FAILED" => Some("refused".to_owned()),
            _ => None,
        }
    };
    format!(
        "{user} to {queue}: {}",
        if is_taken { eventually("placement", decided) } else { "refused".to_owned() }
    )
}

#[track_caller]
fn assert_has(all: &[String], expected: &[&str]) {
    expected
        .iter()
        .for_each(|line| assert!(all.iter().any(|own| own == line), "no {line} in {all:#?}"));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn stock_reads_edited_capacity_queues_as_heddle_does() {
    let site = Site::new(&[EDITORS, ("yarn.acl.enable", "true")]);
    let body = json!({
        "add-queue": [
            queue("root.prod", &[("capacity", "70"), ("maximum-capacity", "90"), ("disable_preemption", "true")]),
            queue("root.prod.etl", &[("capacity", "100"), ("user-limit-factor", "2"), ("acl_submit_applications", &format!("ana,{ODD}"))]),
        ],
        "update-queue": [
            queue("root", &[("acl_submit_applications", " "), ("acl_administer_queue", " ")]),
            queue("root.default", &[("capacity", "30"), ("maximum-allocation-mb", "8192"), ("ordering-policy", "fair")]),
        ],
        "global-updates": entries(&[
            ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
            ("yarn.scheduler.capacity.queue-mappings", "u:ana:etl"),
        ]),
    });
    let names =
        ["capacity", "maxCapacity", "userLimitFactor", "preemptionDisabled", "orderingPolicyInfo"];
    let said = agreed(&site, body, || {
        let mut all = fields(&site.rest("scheduler"), "queuePath", &names);
        let text = site.rest("scheduler").to_string();
        all.extend([
            format!("has the odd name: {}", text.contains(ODD)),
            landing(&site, "ana", "default"),
            landing(&site, "bo", "etl"),
        ]);
        all
    });
    assert_has(
        &said,
        &[
            "root.prod capacity 70.0",
            "root.prod.etl preemptionDisabled true",
            "root.default preemptionDisabled false",
            "has the odd name: true",
            "ana to default: root.prod.etl",
            "bo to etl: refused",
        ],
    );
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn stock_reads_edited_fair_queues_as_heddle_does() {
    let site = Site::new(&[EDITORS, FAIR_SCHEDULER]);
    let old = "<allocations>\r\n<!-- ours -->\r\n<queue name=\"etl\"/>\r\n<userMaxAppsDefault>9</userMaxAppsDefault>\r\n<queue name=\"old\"/>\r\n</allocations>";
    fs::write(site.conf.join("fair-scheduler.xml"), old).unwrap();
    let rules = r#"[{"name": "specified", "create": false}, {"name": "nestedUserQueue", "parent": {"name": "default", "queue": "root.users"}}]"#;
    let body = json!({
        "remove-queue": "root.old",
        "add-queue": [
            queue(&format!("root.{ODD}"), &[("maxRunningApps", "3")]),
            queue("root.users", &[("type", "parent"), ("aclSubmitApps", "*")]),
        ],
        "update-queue": [
            queue("root", &[("aclSubmitApps", " "), ("aclAdministerApps", " ")]),
            queue("root.etl", &[("minResources", "2048 mb, 2 vcores"), ("allowPreemptionFrom", "false"), ("schedulingPolicy", "fifo"), ("aclSubmitApps", "ana")]),
        ],
        "global-updates": entries(&[("queuePlacementPolicy", rules), ("queueMaxAppsDefault", "20")]),
    });
    let said = agreed(&site, body, || {
        // A queue that is removed stays until it has been idle for a while.
        let has_gone = || !site.rest("scheduler").to_string().contains("root.old");
        eventually("root.old to go", || has_gone().then_some(()));
        let mut all = fields(
            &site.rest("scheduler"),
            "queueName",
            &["maxApps", "minResources/memory", "preemptable", "schedulingPolicy"],
        );
        all.extend(
            [("ana", "etl"), ("bo", "etl"), ("bo", "nope")]
                .map(|(user, queue)| landing(&site, user, queue)),
        );
        all
    });
    assert_has(
        &said,
        &[
            &format!("root.{ODD} maxApps 3"),
            "root.etl maxApps 20",
            "root.etl preemptable false",
            "root.etl minResources/memory 2048",
            "ana to etl: root.etl",
            "bo to etl: refused",
            "bo to nope: root.users.bo",
        ],
    );
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn yarn_schedulerconf_works_only_with_a_mutable_store() {
    let commands = [
        "schedulerconf -add root.b:capacity=40 -update root.default:capacity=60 -global yarn.scheduler.capacity.maximum-applications=50",
        "schedulerconf -getConf",
        "schedulerconf -remove root.b -update root.default:capacity=100",
    ];
    let site = Site::new(&[EDITORS]);
    let (_server, before) = (site.serve(), site.log("conf/capacity-scheduler.xml"));
    assert!(site.tools.transcript(&site.conf, &commands[..1]).unwrap().contains("=> -1"));
    assert!(site.log("heddle.log").contains("heddle sign-in --token"));
    assert_eq!(site.log("conf/capacity-scheduler.xml"), before);

    let site = Site::new(&[EDITORS, ("yarn.scheduler.configuration.store.class", "memory")]);
    let _server = site.serve();
    let transcript = site.yarn(&commands);
    assert!(
        transcript.contains("<value>default,b</value>") && transcript.contains("<value>40</value>"),
        "{transcript}"
    );
    let after = site.log("conf/capacity-scheduler.xml");
    assert!(after.contains(">50<") && !after.contains("root.b"), "{after}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_change_survives_a_failover_and_reaches_the_standbys_own_files() {
    let pair = Pair::new(&[EDITORS]);
    let read = |number, name| fs::read_to_string(pair.conf(number).join(name)).unwrap();
    let capacities = |number: usize| {
        fields(
            &pair.ports[number].site().rest("scheduler").unwrap(),
            "queuePath",
            &["capacity", "preemptionDisabled"],
        )
    };
    let mut first = pair.heddle(0);
    pair.await_role(0, "ACTIVE");
    let mut second = pair.heddle(1);
    let body = json!({
        "add-queue": queue("root.b", &[("capacity", "40")]),
        "update-queue": queue("root.default", &[("capacity", "60")]),
        "global-updates": entries(&[("yarn.resourcemanager.scheduler.monitor.enable", "true")]),
    });
    change(&pair.site, "data0", pair.ports[0].site(), body);
    let applied = capacities(0);
    assert_has(&applied, &["root.b capacity 40.0", "root.b preemptionDisabled false"]);
    first.process().kill().unwrap();
    pair.await_role(1, "ACTIVE");
    assert_eq!(capacities(1), applied);
    assert_eq!(read(1, "capacity-scheduler.xml"), read(0, "capacity-scheduler.xml"));
    assert!(pair.ports[1].site().text("/cluster/history").unwrap().contains("Add root.b"));

    let body = json!({ "remove-queue": "root.b", "update-queue": queue("root.default", &[("capacity", "100")]) });
    change(&pair.site, "data1", pair.ports[1].site(), body);
    let (applied, _first) = (capacities(1), pair.heddle(0));
    second.process().kill().unwrap();
    pair.await_role(0, "ACTIVE");
    assert_eq!(capacities(0), applied);
    assert!(!read(0, "capacity-scheduler.xml").contains("root.b"));
}

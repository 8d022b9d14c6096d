//! Every caller against every web route, on stock Hadoop and on Heddle.

use heddle_interop::*;
use heddle_wire::proto::*;

use super::pages::rpc_client;
use super::site::*;

/// A request, and the status for each of [`CALLERS`]. Where there is a second list, Heddle differs
/// on purpose, and `docs/compatibility.md` lists the difference.
const TABLE: &str = include_str!("callers.txt");

/// The principal whose ticket is shown, and whom it asks to act for. The token is one of `alice`.
const CALLERS: [(&str, &str); 8] = [
    ("alice", ""),
    ("bob", ""),
    ("admin", ""),
    ("oozie", "alice"),
    ("bob", "alice"),
    ("token", ""),
    ("nm/localhost", ""),
    ("nobody", ""),
];

fn site(kdc: &Kdc) -> Site {
    let mut site = Site::new().with_kerberos(kdc).with_spnego(kdc);
    let rules = "RULE:[2:$1@$0](rm@TEST.LOCAL)s/.*/yarn/ DEFAULT";
    site.set(&[
        ("hadoop.security.auth_to_local", rules),
        ("yarn.node-labels.enabled", "true"),
        ("heddle.node-labels.start-empty", "true"),
        ("yarn.scheduler.configuration.store.class", "memory"),
        ("yarn.cluster.max-application-priority", "9"),
    ]);
    site
}

#[tokio::main(flavor = "current_thread")]
async fn register_node(site: &Site, kdc: &Kdc) {
    let request = RegisterNodeManagerRequestProto {
        node_id: Some(NodeIdProto { host: Some("localhost".into()), port: Some(1) }),
        resource: Some(ResourceProto {
            memory: Some(8192),
            virtual_cores: Some(8),
            ..Default::default()
        }),
        nm_version: Some("3.4.2".into()),
        ..Default::default()
    };
    rpc_client(kdc, "nm/localhost", &site.ports.tracker).call(&request).await.unwrap();
}

/// Plays the table, and returns each request with the statuses that it got.
fn play(site: &Site, kdc: &Kdc) -> Vec<(&'static str, String)> {
    register_node(site, kdc);
    let environment = |name| match name {
        "token" | "nobody" => kdc.env(),
        principal => kdc.env_of(principal).unwrap(),
    };
    let callers = CALLERS.map(|(name, other)| (name, other, environment(name)));
    let [(_, _, alice), _, (_, _, admin), ..] = &callers;
    let (app, login) = (site.submit(alice), site.token(alice, "admin"));
    let attempt = format!("{}_000001", app.replace("application", "appattempt"));
    let container = format!("{}_01_000001", app.replace("application", "container"));
    let labels = std::cell::Cell::new(0);
    let new_label = || format!("label{}", labels.replace(labels.get() + 1));
    let known_label = || {
        let label = new_label();
        let body = format!(r#"{{"nodeLabelInfo":[{{"name":"{label}"}}]}}"#);
        site.curl(admin, &format!("POST /ws/v1/cluster/add-node-labels {body}"), &[])
            .assert(200, "");
        label
    };
    // Each caller gets new ones of these, so that no call depends on the one before it.
    let words: [(&str, &dyn Fn() -> String); 9] = [
        ("$APP", &|| app.clone()),
        ("$ATTEMPT", &|| attempt.clone()),
        ("$CONTAINER", &|| container.clone()),
        ("$NEW_APP", &|| site.submit(alice)),
        ("$SUBMISSION", &|| submission(&site.new_app_id(alice)).to_string()),
        ("$NEW_LABEL", &new_label),
        ("$LABEL", &known_label),
        ("$FILTER_TOKEN", &|| {
            let reply = site.curl(alice, "GET /ws/v1/cluster?op=GETDELEGATIONTOKEN", &[]).json();
            reply["Token"]["urlString"].as_str().unwrap().to_owned()
        }),
        ("$TOKEN", &|| site.token(alice, "admin")),
    ];
    let status = |request: &str, (name, other, env): &(&str, &str, Environment)| {
        let mut request = request.replace(" ~", " /ws/v1/cluster");
        for (word, make) in words {
            if request.contains(word) {
                request = request.replace(word, &make());
            }
        }
        let (request, header) = request.split_once(" -H ").unwrap_or((&request, "Extra: none"));
        let mut parts: Vec<String> = request.splitn(3, ' ').map(str::to_owned).collect();
        if !other.is_empty() {
            let separator = if parts[1].contains('?') { '&' } else { '?' };
            parts[1] += &format!("{separator}doAs={other}");
        }
        let token = if *name == "token" { &login } else { "" };
        let more = ["-H", header, "-H", &format!("X-Hadoop-Delegation-Token: {token}")];
        match site.curl(env, &parts.join(" "), &more).status {
            200..300 => "ok".to_owned(),
            300..400 => "to".to_owned(),
            other => other.to_string(),
        }
    };
    let row = |request| callers.each_ref().map(|caller| status(request, caller)).join(" ");
    rows().map(|(request, ..)| (request, row(request))).collect()
}

/// Each request, with what stock and Heddle answer.
fn rows() -> impl Iterator<Item = (&'static str, String, String)> {
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let columns: Vec<_> = line.split('|').collect();
        let statuses = |column: &str| column.split_whitespace().collect::<Vec<_>>().join(" ");
        let (request, lists) = columns.split_last().unwrap();
        (request.trim(), statuses(lists[0]), statuses(lists[lists.len() - 1]))
    })
}

/// Runs Hadoop's own HTTP clients, and returns what they print.
fn java_clients(site: &Site, kdc: &Kdc) -> String {
    let mut tokens = Tools::find().unwrap().program("UseWebTokens", &site.conf).unwrap();
    tokens.envs(kdc.env_of("alice").unwrap()).arg(site.url("/ws/v1/cluster/userinfo"));
    output_of(&mut tokens).unwrap()
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn every_caller_gets_from_each_route_what_stock_gives() {
    let Some(kdc) = Kdc::for_this_test().unwrap() else { return };
    let (theirs, mut ours) = (site(&kdc), site(&kdc));
    ours.set(&[("yarn.resourcemanager.webapp.address", &ours.address())]);
    let scratch = theirs.path("stock");
    let mut options = StockOptions::new(&theirs.ports, &scratch);
    options.jvm_options = kdc.java_flags();
    let (_stock, _heddle) =
        (StockManager::start_in_any_role(&theirs.conf, &options).unwrap(), ours.serve());
    let (alice, who) = (kdc.env_of("alice").unwrap(), "GET /ws/v1/cluster/userinfo");
    let is_active = || theirs.curl(&alice, "GET /ws/v1/cluster/info", &[]).body.contains("ACTIVE");
    eventually("stock's web address", || is_active().then_some(()));

    for (from, to) in [(&theirs, &ours), (&ours, &theirs)] {
        to.with_headers(who, &[&from.curl(&alice, who, &[]).cookie()]).assert(200, "alice");
    }
    let mut wrong = Vec::new();
    let played = play(&theirs, &kdc).into_iter().zip(play(&ours, &kdc));
    for (((request, stock), (_, heddle)), expected) in played.zip(rows()) {
        if (request, stock.clone(), heddle.clone()) != expected {
            wrong.push(format!("{stock} | {heddle} | {request}"));
        }
    }
    assert!(wrong.is_empty(), "stock | Heddle | request\n{}", wrong.join("\n"));

    for site in [&theirs, &ours] {
        assert_eq!(java_clients(site, &kdc), "RM_DELEGATION_TOKEN\ntrue\ntrue\n403\n");
    }
    let mut edit = Tools::find().unwrap().program("RunCommands", &ours.conf).unwrap();
    edit.envs(kdc.env_of("admin").unwrap()).arg(ours.path("transcript"));
    output_of(edit.arg("schedulerconf -global yarn.scheduler.capacity.maximum-applications=4321"))
        .unwrap();
    let queues = std::fs::read_to_string(ours.conf.join("capacity-scheduler.xml")).unwrap();
    assert!(queues.contains("4321"), "{:?}", std::fs::read_to_string(ours.path("transcript")));
}

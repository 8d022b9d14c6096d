//! Stock Hadoop and Heddle in the same state say the same of it, but for the manual's list.

mod fields;
mod instruments;
mod routes;

use std::collections::BTreeSet;
use std::fs;

use heddle_interop::*;
use regex::Regex;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::real::*;
use fields::*;

const MANUAL: &str = include_str!("../../../../docs/rest.md");

/// Separated by spaces. `A4`, `T4` and `C4` are the fourth application, its attempt and its AM.
const ROUTES: &str = "info metrics scheduler apps apps?states=NEW apps?states=x apps?limit=0 \
    apps?queue=nope apps?queue=root.prod.etl&user=ana apps?finalStatus=KILLED apps?finishedTimeBegin=1 \
    apps?deSelects=resourceRequests&states=ACCEPTED appstatistics \
    appstatistics?states=running,accepted&applicationTypes=yarn nodes nodes?states=LOST nodes/NODE \
    nodes/x:1 apps/x apps/A0 apps/A4 get-node-labels get-node-to-labels label-mappings \
    nodes/NODE/get-labels apps/A4/state apps/A4/queue apps/A4/priority apps/A4/timeouts \
    apps/A4/timeouts/LIFETIME apps/A1/appattempts apps/A3/appattempts apps/A4/appattempts \
    apps/A7/appattempts apps/A4/appattempts/T4 apps/A4/appattempts/T4/containers \
    apps/A4/appattempts/T4/containers/C4 scheduler-overview get-rm-node-labels \
    queues/root.adhoc/access?user=ana queues/root.adhoc/access?user=ana&queue-acl-type=x \
    queues/nope/access?user=ana";

const COMMANDS: &str = "application -list -appStates ALL; application -status A1; \
    application -status A2; application -status A3; application -status A4; application -status A5; \
    application -status A7; application -status A0; applicationattempt -list A4; \
    applicationattempt -status T1; applicationattempt -status T3; applicationattempt -status T4; \
    applicationattempt -status T7; container -list T4; container -status C4; node -list -all; \
    node -status NODE; queue -status root.adhoc; queue -status root.prod; \
    queue -status root.prod.web; queue -status nope; cluster -lnl; rmadmin -getGroups ana; \
    container -signal C4 OUTPUT_THREAD_DUMP; application -kill A1; \
    application -appId A4 -updateLifetime 5000; application -appId A5 -changeQueue root.prod.web";

/// The beans that tools read.
const BEANS: &str = "Hadoop:service=ResourceManager,name=(ClusterMetrics|RMNMInfo|QueueMetrics(,q[0-9]=[a-z]+)+(,user=[a-z]+)?)$";

/// What a user's bean has in Heddle, as the manual says.
const OF_USERS: &str =
    "^(name|tag|Allocated|Pending|Reserved|Apps|Unmanaged|ActiveApp|UsedAM|AggregateContainers)";

/// Replaces what no two runs share.
fn steady(text: &str, cluster: &str) -> String {
    let changes = [
        (r"\b1[0-9]{12}\b", "1"),
        (cluster, "CLUSTER"),
        (r"localhost", "127.0.0.1"),
        (r"(127\.0\.0\.1|n[0-9]):[0-9]{4,5}", "$1:PORT"),
        (
            r"20[0-9]{2}-[0-9-]+T[0-9:.]+[+-][0-9]+|[A-Z][a-z]{2} [A-Z0-9][A-Za-z0-9/ ]+ [0-9:]{8}[A-Z0-9:+ ]*",
            "DATE",
        ),
    ];
    changes.iter().fold(text.to_owned(), |text, (from, to)| {
        Regex::new(from).unwrap().replace_all(&text, *to).into_owned()
    })
}

/// A site with only the settings of the scenario in `state`, and `more`.
fn prepare(state: &str, more: &[(&str, &str)]) -> Site {
    let site = Site::new(&[]);
    fs::remove_dir_all(&site.conf).unwrap();
    fs::create_dir(&site.conf).unwrap();
    write_site(&site.conf.join("yarn-site.xml"), &site.ports.properties()).unwrap();
    output_of(site.heddle(&["replay", state, "--prepare"]).arg(&site.conf)).unwrap();
    add_to_site(&site.conf.join("yarn-site.xml"), more).unwrap();
    site
}

fn replay(site: &Site, state: &str) -> Daemon {
    let mut replay = site.heddle(&["replay", state, "--conf"]);
    Daemon::spawn("heddle replay", replay.arg(&site.conf), &site.path("replay.log")).unwrap()
}

fn observe<Manager>(policy: &str, start: impl FnOnce(&Site) -> Manager) -> Fields {
    let state = format!("{}/states/{policy}.toml", env!("CARGO_MANIFEST_DIR"));
    let more = [
        ("yarn.scheduler.capacity.user-metrics.enable", "true"),
        ("yarn.resourcemanager.cluster-id", "parity"),
    ];
    let site = prepare(&state, &more);
    // Stock would show a new user's bean as empty for ten seconds.
    fs::write(site.conf.join("hadoop-metrics2.properties"), "*.period=1\n").unwrap();
    let _manager = start(&site);
    let _replay = replay(&site, &state);

    let cluster = site.rest("info")["clusterInfo"]["id"].to_string();
    let count = fs::read_to_string(&state).unwrap().matches("[[apps]]").count();
    site.await_app(|app| app["id"].as_str().unwrap().ends_with(&count.to_string()));
    let node = items(&site.rest("nodes")["nodes"]["node"])
        .iter()
        .map(|node| node["id"].as_str().unwrap().to_owned())
        .min()
        .unwrap();
    let named = |text: &str| {
        let ids = [
            ("A", "application", ""),
            ("T", "appattempt", "_000001"),
            ("C", "container", "_01_000001"),
        ];
        ids.iter().fold(text.replace("NODE", &node), |text, (letter, kind, end)| {
            let short = Regex::new(&format!(r"\b{letter}([0-9])\b")).unwrap();
            short.replace_all(&text, format!("{kind}_{cluster}_000${{1}}{end}")).into_owned()
        })
    };
    site.yarn(&[&named("applicationattempt -fail T3")]);
    let settled = || {
        ["allocatedMB", "pendingMB", "appsFailed", "containersAllocated"]
            .map(|name| site.rest("metrics")["clusterMetrics"][name].clone())
    };
    eventually("a steady state", || {
        let before = settled();
        // Longer than a round of heartbeats, and than stock keeps its beans.
        std::thread::sleep(std::time::Duration::from_secs(3));
        (before == settled()).then_some(())
    });

    let (mut fields, web) = (Fields::new(), site.ports.site());
    for route in ROUTES.split_whitespace() {
        for format in ["json", "xml"] {
            let accept = format!("application/{format}");
            let reply = web
                .send(
                    "GET",
                    &format!("/ws/v1/cluster/{}", named(route)),
                    &[("Accept", &accept)],
                    "",
                )
                .unwrap();
            let (path, body) =
                ([route.to_owned(), format.to_owned()], steady(&reply.body, &cluster));
            if reply.status != 200 && format == "xml" {
                // Stock fails to write some of its errors as XML.
                continue;
            }
            fields.insert([&path[..], &["status".to_owned()]].concat(), reply.status.to_string());
            add_json(
                &mut fields,
                &path,
                &if format == "xml" {
                    xml_as_json(&body)
                } else {
                    serde_json::from_str(&body).unwrap()
                },
            );
        }
    }
    let jmx: Value =
        serde_json::from_str(&steady(&web.text("/jmx?qry=Hadoop:*").unwrap(), &cluster)).unwrap();
    let [is_read, is_of_users] = [BEANS, OF_USERS].map(|names| Regex::new(names).unwrap());
    for mut bean in items(&jmx["beans"])
        .into_iter()
        .filter(|bean| is_read.is_match(bean["name"].as_str().unwrap()))
    {
        if let Some(nodes) = bean.get_mut("LiveNodeManagers") {
            *nodes = serde_json::from_str(nodes.as_str().unwrap()).unwrap();
        }
        if bean.get("tag.User").is_some() {
            bean.as_object_mut().unwrap().retain(|name, _| is_of_users.is_match(name));
        }
        add_json(&mut fields, &[bean["name"].to_string()], &bean);
    }
    // No `yarn` command prints the statistics of `getQueueInfo`.
    for queue in items(&serde_json::from_str(&site.output(&["queues", "--json"])).unwrap()) {
        for count in ["running_apps", "waiting_apps"] {
            add_json(&mut fields, &[queue["path"].to_string(), count.to_owned()], &queue[count]);
        }
    }
    let commands: Vec<String> = COMMANDS.split("; ").map(named).collect();
    add_transcript(
        &mut fields,
        &steady(&site.tools.transcript(&site.conf, &commands).unwrap(), &cluster),
    );
    fields
}

/// The names in the first column of the manual's table, where a row may be for one scheduler.
fn known_differences(policy: &str) -> Vec<WildMatch> {
    let table = MANUAL.split_once("## Where the answers differ").unwrap().1;
    let cells = table.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    let cells =
        cells.filter(|cell| cell.starts_with('`') || cell.to_lowercase().starts_with(policy));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(WildMatch::new).collect()
}

fn is_known(known: &[WildMatch], path: &[String]) -> bool {
    let names: Vec<&str> =
        path.iter().map(String::as_str).filter(|name| !name.starts_with('[')).collect();
    let pairs = names.windows(2).map(|pair| pair.join("/"));
    pairs
        .chain(names.iter().map(ToString::to_string))
        .any(|name| known.iter().any(|known| known.matches(&name)))
}

fn compare(policy: &str) {
    let (stock, heddle) = (observe(policy, Site::stock), observe(policy, Site::serve));
    let paths: BTreeSet<_> = stock.keys().chain(heddle.keys()).collect();
    let known = known_differences(policy);
    let compared: Vec<_> = paths.iter().copied().filter(|path| !is_known(&known, path)).collect();
    let differing = compared.iter().copied().filter(|path| stock.get(*path) != heddle.get(*path));
    let report: Vec<String> = differing
        .map(|path| {
            format!(
                "{}: stock {:?}, Heddle {:?}",
                path.join(" / "),
                stock.get(path),
                heddle.get(path)
            )
        })
        .collect();
    assert!(report.is_empty(), "{}", report.join("\n"));
    println!("{} of {} fields were compared", compared.len(), paths.len());
    assert!(compared.iter().any(|path| path[0].contains(",user=")), "no user's bean was compared");
    assert!(compared.len() > 3000, "only {} fields were compared", compared.len());
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn under_the_capacity_scheduler() {
    compare("capacity");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn under_the_fair_scheduler() {
    compare("fair");
}

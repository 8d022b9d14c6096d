//! The alerts and the dashboard, on a real Prometheus that scrapes `heddle demo`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use heddle_interop::*;
use regex::Regex;
use serde_json::Value;

use crate::real::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../monitoring");

fn read(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/{name}")).unwrap()
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|own| own[1].to_owned()).collect()
}

/// The metrics in the first column of these tables of the manual.
fn names_in(tables: &str) -> BTreeSet<String> {
    let cells = tables.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    let names = cells.flat_map(|cell| found("`(.*?)`", cell));
    let in_full = |name: String| {
        ["memory_bytes", "vcores", "resources"]
            .map(|end| format!("heddle_{name}").replace('*', end))
    };
    names.flat_map(in_full).collect()
}

#[test]
#[ignore = "needs promtool; run `cargo xtask test`"]
fn every_alert_fires_in_its_test_and_says_what_to_do() {
    let mut promtool = Command::new("promtool");
    output_of(promtool.args(["test", "rules", "alerts_test.yml"]).current_dir(FOLDER)).unwrap();
    let rules = read("alerts.yml");
    let alerts = found("- alert: (.*)", &rules);
    assert_eq!(alerts, found(r#"alertname="(.*?)""#, &read("alerts_test.yml")));
    assert_eq!(rules.matches("description: ").count(), alerts.len());
}

/// The query's result, or Prometheus's error.
fn ask(prometheus: Web, query: &str) -> Result<Vec<Value>, String> {
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
    let reply = prometheus.text(&format!("/api/v1/query?{form}")).map_err(|why| why.to_string())?;
    Ok(items(&serde_json::from_str::<Value>(&reply).unwrap()["data"]["result"]))
}

/// The queries of the panels and of the variables, as Grafana would send them with all selected.
fn queries_of_dashboard() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")).unwrap();
    let targets = items(&dashboard["panels"]).into_iter().flat_map(|own| items(&own["targets"]));
    let of_panels = targets.map(|target| target["expr"].as_str().unwrap().to_owned());
    let of_variables = items(&dashboard["templating"]["list"]).into_iter().filter_map(|own| {
        let (series, label) =
            own["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(", ")?;
        let label = label.trim_end_matches(')');
        Some(format!(r#"count by ({label}) ({series}) unless on ({label}) vector(0)"#))
    });
    let values =
        [("$job", "heddle"), ("$queue", ".*"), ("$partition", ".*"), ("$__rate_interval", "5m")];
    let fill = |query: String| values.iter().fold(query, |all, (name, it)| all.replace(name, it));
    of_panels.chain(of_variables).map(fill).collect()
}

#[test]
#[ignore = "needs Prometheus; run `cargo xtask test`"]
fn every_query_of_the_dashboard_has_an_answer_and_the_manual_has_every_metric() {
    let (dir, [port, own_port]) =
        (tempfile::tempdir().unwrap(), [(); 2].map(|()| Port::reserve().unwrap()));
    let mut demo = Layout::of_this_build().unwrap().heddle().unwrap();
    demo.args(["demo", "--port", &port.address().port().to_string()]);
    let _demo = HeddleServer::start_command(&mut demo, &dir.path().join("demo.log")).unwrap();

    let guide = ManualPage::read("docs/guides/monitor.md").unwrap();
    let Some(Example::Text(_, settings)) = guide.examples.last() else { panic!("no settings") };
    let settings = settings.replace(r#", "rm2.example.com:8088""#, "").replace("15s", "1s");
    let settings = settings.replace("rm1.example.com:8088", &port.address().to_string());
    assert!(!settings.contains("example"), "{settings}");
    let settings = format!("global: {{ evaluation_interval: 1s }}\n{settings}");
    fs::write(dir.path().join("prometheus.yml"), settings).unwrap();
    fs::write(dir.path().join("alerts.yml"), read("alerts.yml")).unwrap();
    let mut command = Command::new("prometheus");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]).current_dir(&dir);
    command.arg(format!("--web.listen-address={}", own_port.address()));
    let _server = Daemon::spawn("Prometheus", &mut command, &dir.path().join("log")).unwrap();

    let (prometheus, mut queries) = (Web(own_port.address()), queries_of_dashboard());
    assert!(queries.len() > 25, "{queries:?}");
    // In the demo a queue waits below its guarantee, and another loses containers to it.
    for figure in
        ["below_guarantee_seconds_total", "containers_preempted_total", "oldest_wait_seconds"]
    {
        queries.push(format!("heddle_queue_{figure} > 0"));
    }
    let has_answer = |query: &String| {
        ask(prometheus, query).is_ok_and(|all| all.iter().any(|own| own["value"][1] != "NaN"))
    };
    let answered = wait_for("answers", std::time::Duration::from_secs(90), || {
        queries.retain(|query| !has_answer(query));
        Ok(queries.is_empty().then_some(()))
    });
    assert!(answered.is_ok(), "these have no answer: {queries:#?}");
    let rules = prometheus.text("/api/v1/rules").unwrap();
    assert_eq!(found(r#""health":"(.*?)""#, &rules), BTreeSet::from(["ok".to_owned()]), "{rules}");
    assert_eq!(ask(prometheus, "ALERTS{alertstate='firing'}"), Ok(Vec::new()));

    let manual = include_str!("../../../../docs/metrics.md").split_once("\n### Queues").unwrap().1;
    let (usual, secure) = manual.split_once("\n### With Kerberos").unwrap();
    let (usual, secure) = (names_in(usual), names_in(secure.split_once("\n## ").unwrap().0));
    assert_eq!(found("# TYPE (.*) ", &Web(port.address()).text("/prometheus").unwrap()), usual);
    for name in found(r"\b(heddle_[a-z_]*?)(_bucket|_count)?\b", &read("alerts.yml")) {
        assert!(usual.contains(&name) || secure.contains(&name), "an alert has {name}");
    }
}

//! `heddle what-if` and `heddle capture`.

use std::fs;
use std::process::Output;

use heddle_interop::output_of;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Cluster, ONE_QUEUE, failure, heddle, text, write_queues};

/// Two jobs of `user`, under a limit of one application and under none.
fn what_if(user: &str, flags: &[&str]) -> (Output, TempDir) {
    let dir = TempDir::new().unwrap();
    for (name, limit) in [("now", "1"), ("proposed", "10")] {
        let limits = [("max-parallel-apps", limit), ("maximum-am-resource-percent", "1")];
        fs::create_dir(dir.path().join(name)).unwrap();
        write_queues(&dir.path().join(name), &[ONE_QUEUE, limits].concat());
    }
    let tasks = json!([{"container.duration.ms": 90_000}]);
    let job = json!({"job.start.ms": 0, "job.user": user, "job.count": 2, "job.tasks": tasks});
    fs::write(dir.path().join("jobs.json"), job.to_string()).unwrap();
    let mut command = heddle(dir.path());
    command.args(["what-if", "--conf", "now", "--conf", "proposed", "jobs.json"]).args(flags);
    (command.output().unwrap(), dir)
}

#[test]
fn the_table_and_the_json_have_each_configuration() {
    let (output, _dir) = what_if("ana", &[]);
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
    let table = text(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(table.contains("ana now 2 of 2 0s / 1m31s"), "{table}");
    assert!(table.contains("running apps limit") && table.contains("Assumed:"), "{table}");

    let report: Value = serde_json::from_slice(&what_if("ana", &["--json"]).0.stdout).unwrap();
    let waits =
        [0, 1].map(|run| &report["runs"][run]["queues"]["root.default"]["start_wait_s"]["max"]);
    assert_eq!(waits, [91.0, 0.0]);
    assert_eq!(
        (&report["runs"][1]["name"], &report["recorded"]),
        (&json!("proposed"), &Value::Null)
    );
}

#[test]
fn names_stay_text_and_the_page_needs_nothing_else() {
    let (output, dir) = what_if("<i>ana</i> & \"bo\"\u{1b}", &["--html", "page.html"]);
    assert!(output.status.success() && !output.stdout.contains(&0x1b));
    let page = fs::read_to_string(dir.path().join("page.html")).unwrap();
    assert!(page.contains("&lt;i&gt;ana&lt;/i&gt; &amp; &quot;bo&quot;") && !page.contains("<i>"));
    assert_eq!(page.matches("<title>Memory of root.default under").count(), 2);
    assert!(["<script", "src=", "href=", "url("].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn unusable_input_exits_with_2_and_an_unwritable_page_loses_no_table() {
    let (output, _dir) = what_if("ana", &["--conf", "missing"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("missing is not a directory"));

    let (output, _dir) = what_if("ana", &["--html", "missing/page.html"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(
        text(&output.stdout).contains("proposed") && text(&output.stderr).contains("cannot write")
    );
}

#[test]
fn the_page_overwrites_no_input_and_a_mistyped_queue_is_not_replaced() {
    let (output, dir) = what_if("ana", &["--html", "jobs.json"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(fs::read_to_string(dir.path().join("jobs.json")).unwrap().contains("job.user"));

    let (output, _dir) = what_if("ana", &["--queues", "nope", "--json"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["runs"][0]["cluster"]["rejected"], 2);
}

#[test]
fn a_running_manager_is_captured_and_played() {
    let cluster = Cluster::start();
    cluster.output(&["run", "--containers", "2", "--", "sleep", "1"]);
    let url = format!("http://{}/cluster", cluster.ports.web.address());
    assert_eq!(
        cluster.output(&["capture", &url]),
        "saved to capture (applications: 1, nodes: 1)\n"
    );
    assert!(failure(&mut cluster.heddle(&["capture", &url])).contains("holds a capture already"));

    let played =
        output_of(&mut cluster.heddle(&["what-if", "--conf", "conf", "capture", "--json"]));
    let report: Value = serde_json::from_str(&played.unwrap()).unwrap();
    assert_eq!(report["workload"]["memory"], 10240);
    for run in [&report["recorded"], &report["runs"][0]] {
        assert_eq!(run["queues"]["root.default"]["finished"], 1);
    }
}

#[test]
fn a_capture_that_fails_writes_nothing() {
    let cluster = Cluster::start();
    let url = format!("http://{}/elsewhere", cluster.ports.web.address());
    assert!(
        failure(&mut cluster.heddle(&["capture", &url])).contains("give the manager's web address")
    );
    assert!(!cluster.dir.path().join("capture").exists());
}

#[test]
fn the_nodes_may_be_those_of_an_sls_topology_file() {
    let topology = tempfile::NamedTempFile::new().unwrap();
    let racks = r#"{"rack": "r1", "nodes": [{"node": "a"}, {"node": "b"}]} {"rack": "r2", "nodes": [{"node": "c"}]}"#;
    fs::write(&topology, racks).unwrap();
    let (output, _dir) = what_if("ana", &["--json", "--nodes", topology.path().to_str().unwrap()]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["workload"]["nodes"], 3);
}

#[test]
fn a_saved_reply_with_no_nodes_beside_it_has_its_recorded_figures_too() {
    let dir = TempDir::new().unwrap();
    write_queues(dir.path(), &ONE_QUEUE);
    let app = json!({
        "id": "application_1_0001", "user": "ana", "queue": "default", "startedTime": 1000, "launchTime": 4000,
        "finishedTime": 64_000, "memorySeconds": 245_760, "vcoreSeconds": 240,
    });
    fs::write(dir.path().join("monday.json"), json!({"apps": {"app": [app]}}).to_string()).unwrap();
    for nodes in [&[][..], &["--nodes", "4"]] {
        let output = output_of(
            heddle(dir.path())
                .args(["what-if", "--conf", ".", "--json", "monday.json"])
                .args(nodes),
        );
        let report: Value = serde_json::from_str(&output.unwrap()).unwrap();
        assert_eq!(report["recorded"]["cluster"]["start_wait_s"]["max"], 3.0);
        assert!(report["recorded"]["cluster"]["memory_utilisation"].as_f64().unwrap() > 0.0);
    }
}

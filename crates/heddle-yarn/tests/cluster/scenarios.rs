//! `heddle simulate` and `heddle replay`.

use std::fs;
use std::process::Output;

use heddle_interop::Way;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

const ONE_NODE: &str = r#"
[[nodes]]
memory = 4096
vcores = 4

[[apps]]
name = "job"
user = "ana"
tasks = [{ count = 6, memory = 1024, vcores = 1 }]

[[expect]]
at = "10s"
app = "job"
containers = 4
"#;

fn simulate(scenario: &str, flags: &[&str]) -> Output {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("x.toml"), scenario).unwrap();
    heddle(dir.path()).args(["simulate", "x.toml"]).args(flags).output().unwrap()
}

#[test]
fn the_json_has_what_was_observed() {
    let output = simulate(ONE_NODE, &["--json", "--tasks"]);
    assert_eq!(output.status.code(), Some(0));
    let outcome: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&outcome["file"], &outcome["passed"]), (&json!("x.toml"), &json!(true)));
    assert_eq!(outcome["expectations"], json!([{"passed": true, "observed": {"containers": 4}}]));
    assert_eq!(outcome["tasks"].as_array().unwrap().len(), 4);
}

#[test]
fn a_wrong_expectation_exits_with_1_and_says_why_the_work_waits() {
    let output = simulate(&ONE_NODE.replace("containers = 4", "containers = 6"), &[]);
    let stdout = text(&output.stdout);
    assert_eq!(output.status.code(), Some(1));
    assert!(stdout.contains("containers = 4 (expected 6)") && stdout.contains("x.toml:11"));
    assert_eq!(stdout.matches("waiting for 2 containers of 1024 MiB").count(), 1, "{stdout}");
}

#[test]
fn a_bad_file_exits_with_2_and_gets_its_line_and_a_suggestion() {
    for (good, bad, line, suggestion) in [
        ("containers", "contaners", 14, "containers"),
        ("app = \"job\"", "app = \"jbo\"", 13, "job"),
        ("\"10s\"", "\"soon\"", 12, "30s"),
    ] {
        let output = simulate(&ONE_NODE.replace(good, bad), &[]);
        let stderr = text(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{stderr}");
        assert!(stderr.contains(&format!("x.toml:{line}")), "{stderr}");
        assert!(stderr.split("help").nth(1).unwrap().contains(suggestion), "{stderr}");
    }
}

#[test]
fn a_file_gives_the_same_output_every_time_and_however_it_was_saved() {
    let scenario = include_str!("../../../../scenarios/preemption/capacity-victim-order.toml");
    let first = simulate(scenario, &["--json", "--tasks"]);
    assert!(first.status.success());
    for text in [scenario.to_owned(), format!("\u{feff}{}", scenario.replace('\n', "\r\n"))] {
        assert_eq!(simulate(&text, &["--json", "--tasks"]), first);
    }
}

#[test]
fn replay_refuses_a_manager_that_has_nodes() {
    let cluster = Cluster::start();
    fs::write(cluster.dir.path().join("x.toml"), ONE_NODE).unwrap();
    let output = cluster.heddle(&["replay", "x.toml", "--conf", "conf"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("already has nodes"), "{output:?}");
    assert_eq!(cluster.list("nodes").len(), 1);
}

#[test]
fn a_thousand_nodes_are_replayed() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("x.toml");
    let scenario = ONE_NODE
        .replace("[[nodes]]", "[[nodes]]\ncount = 1000")
        .replace("count = 6", "count = 5000")
        .replace("containers = 4", "containers = 4000");
    fs::write(&file, scenario).unwrap();
    let played = Way::Heddle.play(&file, &dir.path().join("run")).unwrap();
    assert_eq!((played.failures, played.skips), (vec![], 0));
}

//! Real Spark, and Hadoop's own `yarn` command, on Heddle.

use std::process::Command;
use std::time::Duration;

use heddle_interop::{Daemon, Tools, YarnCli, output_of, wait_for};

use crate::local::LocalCluster;

pub const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/shuffle.py");

pub fn right_answer() -> String {
    let sum = |remainder| (0..100_000u64).filter(|n| n % 3 == remainder).sum::<u64>();
    format!("sums: [(0, {}), (1, {}), (2, {})]", sum(0), sum(1), sum(2))
}

/// Returns the application's id.
fn assert_succeeded(cluster: &LocalCluster) -> String {
    let [app] = &cluster.apps()[..] else { panic!("not one application") };
    assert_eq!(
        [&app["type"], &app["state"], &app["final_status"]],
        ["SPARK", "FINISHED", "SUCCEEDED"]
    );
    app["id"].as_str().unwrap().to_owned()
}

/// With no option but `--master yarn`, so Spark ships its own jars for the node to unpack.
#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn spark_finishes_a_shuffle_in_client_mode() {
    let tools = Tools::find().unwrap();
    let cluster = LocalCluster::start(&tools.heddle().unwrap());
    let tuned = tools.spark_submit(&cluster.conf(), cluster.home.path()).unwrap();
    let mut submit = Command::new(tuned.get_program());
    submit.envs(tuned.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Spark stages its files in the home directory, and takes the machine's name for its own.
    // Its pages are off for the reason that `spark_submit` gives.
    submit.env(
        "SPARK_SUBMIT_OPTS",
        format!("-Duser.home={} -Dspark.ui.enabled=false", cluster.home.path().display()),
    );
    submit.env("SPARK_LOCAL_HOSTNAME", "127.0.0.1");
    let output = output_of(submit.args(["--master", "yarn", JOB])).unwrap();
    assert!(output.contains(&right_answer()), "{output}");
    assert_succeeded(&cluster);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn spark_finishes_a_shuffle_in_cluster_mode() {
    let tools = Tools::find().unwrap();
    let cluster = LocalCluster::start(&tools.heddle().unwrap());
    let mut submit = tools.spark_submit(&cluster.conf(), cluster.home.path()).unwrap();
    output_of(submit.args(["--deploy-mode", "cluster", JOB])).unwrap();
    let output = cluster.output(&["logs", &assert_succeeded(&cluster), "--file", "stdout"]);
    assert!(output.contains(&right_answer()), "{output}");
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_yarn_command_lists_and_kills() {
    let tools = Tools::find().unwrap();
    let cluster = LocalCluster::start(&tools.heddle().unwrap());
    let yarn = |cli, args: &[&str]| {
        output_of(tools.yarn(cli, &cluster.conf()).unwrap().args(args)).unwrap()
    };
    let log = cluster.home.path().join("run.log");
    let mut run =
        Daemon::spawn("heddle run", cluster.heddle().args(["run", "--", "sleep", "600"]), &log)
            .unwrap();
    let limit = Duration::from_secs(60);
    let app = wait_for("the application", limit, || {
        Ok(cluster.apps().pop().filter(|app| app["containers"] == 1))
    });
    let app = app.unwrap();
    let id = app["id"].as_str().unwrap();

    let listing = yarn(YarnCli::Application, &["-list"]);
    let row = listing.lines().find(|line| line.contains(id)).unwrap_or_else(|| panic!("{listing}"));
    let cells: Vec<&str> = row.split('\t').map(str::trim).collect();
    assert_eq!(
        cells[..6],
        [id, "sleep 600", "SHELL", app["user"].as_str().unwrap(), "root.default", "RUNNING"]
    );
    assert!(yarn(YarnCli::Node, &["-list"]).contains("Total Nodes:1"));
    assert!(yarn(YarnCli::Queue, &["-status", "default"]).contains("Capacity : 100.00%"));
    yarn(YarnCli::Admin, &["-refreshQueues"]);

    yarn(YarnCli::Application, &["-kill", id]);
    assert_eq!(run.wait(limit).unwrap().code(), Some(1));
    assert!(yarn(YarnCli::Application, &["-status", id]).contains("Final-State : KILLED"));
    assert!(!yarn(YarnCli::Application, &["-list"]).contains(id));
}

//! `heddle tune` and `heddle convert`.

use std::fs;
use std::path::Path;
use std::process::Output;

use heddle_interop::{FAIR_SCHEDULER, write_site};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{heddle, text, write_queues};

const COMMENT: &str = "<!-- ask before you change this -->";
const ALLOCATIONS: &str = r#"<allocations><!-- ask before you change this -->
  <queue name="root"><aclSubmitApps> </aclSubmitApps><aclAdministerApps>yarn</aclAdministerApps>
    <queue name="etl"><weight>9</weight><aclSubmitApps>bo</aclSubmitApps><maxResources>80%</maxResources></queue>
    <queue name="adhoc"><maxRunningApps>1</maxRunningApps><aclSubmitApps>ana analysts</aclSubmitApps></queue>
  </queue>
</allocations>"#;

/// Sixty small jobs in root.adhoc, which come faster than one at a time can go, beside some in root.etl.
fn desk(is_fair: bool) -> TempDir {
    let (dir, mut jobs) =
        (TempDir::new().unwrap(), "[[nodes]]\ncount = 2\nmemory = 16384\nvcores = 16\n".to_owned());
    for number in 0..66 {
        let (user, queue, tasks) =
            if number % 11 == 10 { ("bo", "etl", 8) } else { ("ana", "adhoc", 2) };
        jobs += &format!(
            "[[apps]]\nname = 'j{number}'\nat = '{}s'\nuser = '{user}'\nqueue = '{queue}'\nam = {{ memory = 1024 }}\n\
             tasks = [{{ count = {tasks}, memory = 1024, duration = '25s' }}]\n",
            number * 10
        );
    }
    fs::write(dir.path().join("jobs.toml"), jobs).unwrap();
    let conf = dir.path().join("now");
    fs::create_dir(&conf).unwrap();
    if is_fair {
        let file = conf.join("pools.xml");
        fs::write(&file, ALLOCATIONS).unwrap();
        write_site(
            &conf.join("yarn-site.xml"),
            &[FAIR_SCHEDULER, ("yarn.scheduler.fair.allocation.file", file.to_str().unwrap())],
        )
        .unwrap();
    } else {
        let shares = [
            ("root.queues", "etl,adhoc"),
            ("root.etl.capacity", "95"),
            ("root.adhoc.capacity", "5"),
        ];
        write_queues(
            &conf,
            &[&shares[..], &[("root.adhoc.acl_submit_applications", "ana")]].concat(),
        );
        let file = conf.join("capacity-scheduler.xml");
        fs::write(
            &file,
            fs::read_to_string(&file)
                .unwrap()
                .replace("<configuration>", &format!("<configuration>{COMMENT}")),
        )
        .unwrap();
    }
    dir
}

fn run(dir: &Path, args: &[&str]) -> (Output, Value) {
    let output = heddle(dir).args(args).arg("--json").output().unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (output, json)
}

fn tune(dir: &Path, target: &str) -> (Output, Value) {
    run(dir, &["tune", "--conf", "now", "--target", target, "jobs.toml", "--out", "new"])
}

#[test]
fn a_tuned_directory_meets_its_target_and_keeps_comments_and_acls() {
    for (is_fair, file, acl) in [
        (false, "capacity-scheduler.xml", "<value>ana</value>"),
        (true, "pools.xml", "ana analysts"),
    ] {
        let dir = desk(is_fair);
        let old = fs::read_to_string(dir.path().join("now").join(file)).unwrap();
        let (output, tuning) = tune(dir.path(), "adhoc: p95 wait < 20s");
        assert!(output.status.success(), "{output:?}");
        let target = &tuning["targets"][0];
        assert!(
            target["before_s"].as_f64() > Some(100.0) && target["is_met_unseen"] == true,
            "{target:#}"
        );
        assert!(
            tuning["changes"].as_array().unwrap().len() <= 3
                && tuning["runs"].as_u64() <= Some(200),
            "{:#}",
            tuning["changes"]
        );
        let (_, played) = run(dir.path(), &["what-if", "--conf", "new", "jobs.toml"]);
        assert_eq!(
            played["runs"][0]["queues"]["root.adhoc"]["start_wait_s"]["p95"],
            target["after_s"]
        );
        let new = fs::read_to_string(dir.path().join("new").join(file)).unwrap();
        assert!(new != old && new.contains(COMMENT) && new.contains(acl), "{new}");

        let (output, _) = tune(dir.path(), "adhoc: p95 wait < 1s");
        assert!(!output.status.success() && text(&output.stderr).contains("never overwritten"));
        let files = ["now", "new"]
            .map(|name| fs::read_to_string(dir.path().join(name).join(file)).unwrap());
        assert_eq!(files, [old, new]);
    }
}

#[test]
fn where_no_setting_will_do_it_says_how_many_nodes_would_and_writes_nothing() {
    let dir = desk(false);
    let jobs = dir.path().join("jobs.toml");
    fs::write(&jobs, "[[nodes]]\nmemory = 8192\nvcores = 8\n[[apps]]\nname = 'j'\nuser = 'bo'\nqueue = 'etl'\ntasks = [{ count = 30, memory = 1024, duration = '100s' }]\n").unwrap();
    let (output, tuning) = tune(dir.path(), "root: max finish < 2m");
    assert_eq!((output.status.code(), &tuning["nodes_needed"]), (Some(1), &json!(4)), "{tuning:#}");
    assert_eq!(tune(dir.path(), "root: max finish < 1m").1["nodes_needed"], Value::Null);
    let (output, _) = tune(dir.path(), "root.elt: max finish < 1m");
    assert!(
        output.status.code() == Some(2) && text(&output.stderr).contains("root.etl"),
        "{output:?}"
    );
    assert_eq!(dir.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_converted_directory_has_the_same_shares_and_admits_the_same_people() {
    let dir = desk(true);
    let (output, conversion) = run(
        dir.path(),
        &["convert", "--conf", "now", "--to", "capacity", "--out", "new", "jobs.toml"],
    );
    assert!(output.status.success(), "{output:?}");
    let etl = &conversion["queues"][1];
    assert!(
        ["fair_share", "capacity_share", "capacity_maximum"].iter().all(|key| (etl[key]
            .as_f64()
            .unwrap()
            - 0.8)
            .abs()
            < 0.001),
        "{etl:#}"
    );
    let differences = conversion["differences"].to_string();
    assert!(
        differences.contains("yarn.acl.enable")
            && differences.matches("An application of").count() == 1
            && differences.contains("names the queue root.new4.middle.leaf")
            && !differences.contains("The share of"),
        "{differences}"
    );
    assert_eq!(
        [0, 1].map(|run| &conversion["comparison"]["runs"][run]["cluster"]["finished"]),
        [66, 66]
    );
    let (_, checked) = run(dir.path(), &["check", "new", "--user", "cy", "--groups", "analysts"]);
    let landings = Vec::from_iter(
        checked["user"]["submissions"].as_array().unwrap().iter().map(|own| own["queue"].as_str()),
    );
    assert_eq!(landings, [None, Some("root.adhoc"), None], "{checked:#}");
    assert_eq!(fs::read_to_string(dir.path().join("now/pools.xml")).unwrap(), ALLOCATIONS);

    let (output, _) =
        run(dir.path(), &["convert", "--conf", "new", "--to", "capacity", "--out", "newer"]);
    assert!(
        text(&output.stderr).contains("does not select the Fair Scheduler")
            && !dir.path().join("newer").exists()
    );
}

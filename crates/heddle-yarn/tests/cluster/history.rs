//! `heddle usage`, and the other commands that read a running manager's history.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

const FORGETS: (&str, &str) = ("yarn.resourcemanager.max-completed-applications", "1");

fn json_of(cluster: &Cluster, args: &[&str]) -> Value {
    serde_json::from_str(&cluster.output(&[args, &["--json"]].concat())).unwrap()
}

fn rest(cluster: &Cluster, route: &str) -> Value {
    serde_json::from_str(&cluster.send("GET", route, "").body).unwrap()
}

/// As operators read it.
fn query(cluster: &Cluster, sql: &str) -> Vec<String> {
    let database =
        rusqlite::Connection::open(cluster.dir.path().join("data/history.sqlite")).unwrap();
    let mut rows = database.prepare(sql).unwrap();
    rows.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_job_is_billed_listed_explained_and_played_after_the_manager_has_forgotten_it() {
    let mut cluster = Cluster::with(&[FORGETS], &ONE_QUEUE);
    cluster.output(&["run", "--", "sleep", "1"]);
    let first = cluster.last_app()["id"].as_str().unwrap().to_owned();
    let billed = rest(&cluster, &format!("apps/{first}"))["app"]["memorySeconds"].clone();
    for user in ["=cmd()", "007"] {
        cluster.output(&["kill", &cluster.submit(user, "default")]);
    }
    let usage = json_of(&cluster, &["usage", "--since", "1h"]);
    cluster.restart();

    assert!(cluster.list("apps").iter().all(|app| app["id"] != *first));
    assert_eq!(
        (&usage[0]["memory_mib_s"], &usage[0]["applications"]),
        (&billed, &json!(1)),
        "{usage:#}"
    );
    assert_eq!(json_of(&cluster, &["usage", "--since", "yesterday"]), usage);
    assert_eq!(rest(&cluster, "usage?since=1h&by=user"), usage);
    assert_eq!(json_of(&cluster, &["usage", "--by", "queue"])[0]["applications"], 3);
    let csv = cluster.output(&["usage", "--csv"]);
    assert!(csv.contains("\n\"'=cmd()\",1,") && csv.contains("\n\"'007\",1,"), "{csv}");

    let found = json_of(&cluster, &["apps", "--state", "finished", "--since", "1h"]);
    assert_eq!((found.as_array().unwrap().len(), &found[0]["id"]), (1, &json!(first)));
    assert_eq!(rest(&cluster, "history/apps?state=FINISHED"), found);
    assert!(cluster.output(&["explain", &first]).starts_with("The application has ended. It "));
    let played = json_of(
        &cluster,
        &["what-if", "--conf", cluster.conf().to_str().unwrap(), "--history", "1h"],
    );
    assert_eq!(
        (&played["workload"]["tasks"], &played["runs"][0]["cluster"]["finished"]),
        (&json!(1), &json!(1)),
        "{played:#}"
    );

    assert_eq!(
        query(
            &cluster,
            "SELECT app FROM containers WHERE exit_status = 0 AND ran_ms >= 1000 AND NOT is_master"
        ),
        [&*first]
    );
    assert_eq!(
        query(&cluster, "SELECT state FROM applications ORDER BY app"),
        ["FINISHED", "KILLED", "KILLED"]
    );
    assert_eq!(query(&cluster, "SELECT DISTINCT state FROM node_changes LIMIT 1"), ["RUNNING"]);
    assert_eq!(
        query(&cluster, "SELECT DISTINCT app FROM app_samples WHERE held_memory > 0"),
        [&*first]
    );
    assert_eq!(query(&cluster, "SELECT queue FROM queue_samples WHERE used_memory < 0"), [""; 0]);
}

#[test]
fn a_time_that_cannot_be_read_gets_an_example() {
    let home = tempfile::TempDir::new().unwrap();
    for (args, words) in [
        (&["usage", "--since", "last week"][..], "such as 7d, yesterday, 2027-01-31"),
        (&["apps", "--until", "03/04/2027"], "could be 2027-04-03 or 2027-03-04"),
        (&["usage", "--since", "1d", "--until", "2d"], "--since must be before --until"),
        (&["usage", "--by", "host"], "user, queue, tag, type or day"),
    ] {
        let output = heddle(home.path()).args(args).output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(words), "{output:?}");
    }
}

#[test]
fn a_broken_history_says_so_stops_no_job_and_catches_up_once_it_is_moved_away() {
    let mut cluster = Cluster::start();
    cluster.server.process().kill().unwrap();
    let file = cluster.dir.path().join("data/history.sqlite");
    let _ = fs::remove_file(file.with_extension("sqlite-wal"));
    fs::write(&file, [7; 8192]).unwrap();
    cluster.restart();
    cluster.output(&["run", "--", "true"]);
    let refusal = failure(&mut cluster.heddle(&["usage"]));
    assert!(refusal.contains("history.sqlite: file is not a database"), "{refusal}");
    assert!(cluster.log().contains("Scheduling goes on"));
    assert_eq!(fs::read(&file).unwrap(), [7; 8192]);

    fs::remove_file(&file).unwrap();
    let usage = eventually("a new history", || {
        heddle_interop::output_of(&mut cluster.heddle(&["usage", "--json"])).ok()
    });
    assert!(usage.contains("\"applications\": 1"), "{usage}");
}

#[test]
fn a_schedule_is_in_force_from_a_start_and_from_its_time_and_is_in_the_history() {
    let queues = [("root.queues", "a,b"), ("root.a.capacity", "50"), ("root.b.capacity", "50")];
    let mut cluster = Cluster::with(&[], &queues);
    let share = |cluster: &Cluster| {
        rest(cluster, "scheduler")["scheduler"]["schedulerInfo"]["queues"]["queue"][0]["capacity"]
            .as_f64()
    };
    let soon = (jiff::Timestamp::now() + std::time::Duration::from_secs(3)).strftime("%H:%M:%S");
    let later = (jiff::Timestamp::now() + std::time::Duration::from_secs(600)).strftime("%H:%M");
    let schedules = format!(
        "time_zone = 'UTC'\n[[schedule]]\nname = 'soon'\nfrom = '{soon}'\nuntil = '{later}'\nset = {{ root.a.capacity = 80, root.b.capacity = 20 }}\n\
         [[schedule]]\nname = 'always'\nset = {{ root.a.capacity = 60, root.b.capacity = 40 }}\n"
    );
    fs::write(cluster.conf().join("schedules.toml"), &schedules).unwrap();
    cluster.output(&["refresh"]);
    assert_ne!(share(&cluster), Some(50.0));
    eventually("the first schedule", || (share(&cluster) == Some(80.0)).then_some(()));
    cluster.output(&["usage"]);
    let changes = query(&cluster, "SELECT change FROM conf_changes");
    assert!(
        changes.contains(&"schedule soon is now in force".to_owned())
            && changes.contains(&"schedules.toml gained: name = 'soon'".to_owned()),
        "{changes:?}"
    );
    cluster.restart();
    assert_eq!(share(&cluster), Some(80.0));

    fs::write(cluster.conf().join("schedules.toml"), schedules.replace("60", "61")).unwrap();
    assert!(failure(&mut cluster.heddle(&["refresh"])).contains("under schedule always"));
    fs::remove_file(cluster.conf().join("schedules.toml")).unwrap();
    cluster.output(&["refresh"]);
    assert_eq!(share(&cluster), Some(50.0));
}

//! Recorded demand, and schedules.

use heddle_sim::what_if::Follower;
use serde_json::{Value, json};

use super::*;

const T0: i64 = 1_800_000_000_000;

/// Two stages of four tasks of 10 s. With room for only two at a time, it took 43 s.
fn two_stages(more: &[Value]) -> String {
    let stage = |start: i64| {
        (0..4).map(move |task| json!([1, 0, "n1:1", T0 + start + task / 2 * 10_000, 10_000, 0]))
    };
    let containers = Vec::from_iter(stage(500).chain(stage(23_500)).chain(more.iter().cloned()));
    let mut asks = vec![json!([T0 + 500, 4]), json!([T0 + 23_500, 4])];
    asks.extend(more.iter().map(|_| json!([T0 + 3_500, 1])));
    let size = json!({"memory": 1024, "vcores": 1});
    let facts = json!({
        "name": "job", "type": "X", "user": "ana", "queue": "root.a", "tags": [], "priority": 0, "unmanaged": false, "view_acl": " ",
        "state": "FINISHED", "final_status": "SUCCEEDED", "diagnostics": "", "submitted": T0, "launched": T0, "finished": T0 + 43_500,
    });
    let app = json!({
        "id": "application_1_0001", "facts": facts, "totals": {"used": {"memory": 126_464, "vcores": 123}, "preempted": 0, "lost_mib_s": 0},
        "requests": [{"priority": 1, "size": size, "label": "", "is_master": false, "asks": asks, "containers": containers}],
    });
    let nodes = json!([[{"memory": 3072, "vcores": 8}, ""]]);
    json!({"demand": {"since": T0, "until": T0 + 60_000, "now": T0 + 60_000, "nodes": nodes, "shared_labels": [], "apps": [app]}}).to_string()
}

fn finish(desk: &Desk, text: &str, node_memory: Option<u32>) -> (u64, f64) {
    let work = Work::File(desk.write("demand.json", text));
    let report =
        compare(&work, &desk.confs, &Options { node_memory, ..Options::default() }, &|_, _| {})
            .unwrap();
    (report.workload.tasks, report.runs[0].cluster.time_to_finish_s.unwrap().max)
}

#[test]
fn a_stage_is_asked_for_when_the_one_before_has_ended_however_soon_that_is() {
    let desk = Desk::new().conf("now", &[]);
    let [(_, same), (_, roomy)] =
        [None, Some(8192)].map(|memory| finish(&desk, &two_stages(&[]), memory));
    assert!((43.0..=45.0).contains(&same) && (23.0..=25.0).contains(&roomy), "{same} and {roomy}");
}

#[test]
fn a_task_that_was_preempted_and_asked_for_again_is_played_once() {
    let preempted = json!([1, 0, "n1:1", T0 + 500, 2_000, -102]);
    assert_eq!(finish(&Desk::new().conf("now", &[]), &two_stages(&[preempted]), None).0, 8);
}

#[test]
fn samples_of_pending_and_running_containers_show_what_was_wanted() {
    let mut follower = Follower::new(T0);
    // Six tasks of 20 s, two at a time.
    for second in (2..=62).step_by(2) {
        let (pending, has_ended) = (4 - (second - 2) / 20 * 2, second == 62);
        let ask = json!({"resourceName": "*", "priority": {"priority": 1}, "numContainers": pending, "capability": {"memory": 2048, "vCores": 1}});
        let app = json!({
            "id": "application_1_0001", "user": "ana", "queue": "root.a", "startedTime": T0, "launchTime": T0 + 500, "memorySeconds": 5120 * second,
            "finishedTime": if has_ended { T0 + 61_500 } else { 0 }, "runningContainers": 3, "allocatedMB": 5120, "allocatedVCores": 3, "resourceRequests": [ask],
        });
        follower.take(T0 + second * 1000, &[app]).unwrap();
    }
    let text = json!({"demand": follower.demand(Vec::new())}).to_string();
    let (tasks, time) = finish(&Desk::new().conf("now", &[]), &text, Some(16384));
    assert!(tasks == 6 && (20.0..=24.0).contains(&time), "{tasks} tasks took {time}");
}

const NIGHTS: &str = r#"time_zone = "Europe/Berlin"
[[schedule]]
name = "day"
days = "mon-fri"
from = "06:00"
until = "20:00"
set.root.a.max-parallel-apps = 0
"#;
const JOB: &str = "[[nodes]]\nmemory = 8192\nvcores = 8\n[[apps]]\nname = 'j'\nuser = 'ana'\nqueue = 'a'\nam = { memory = 1024 }\n";

#[test]
fn work_waits_for_its_schedule_by_the_date_that_the_run_starts_at() {
    let desk = Desk::new().conf("now", &[]);
    desk.write("now/schedules.toml", NIGHTS);
    for (start, hours) in [
        (None, 0.0),
        (Some("2027-01-08 18:00"), 2.0),
        (Some("2027-01-09 18:00"), 0.0),
        (Some("2027-01-08T06:00Z"), 13.0),
    ] {
        let options = Options { start: start.map(str::to_owned), ..Options::default() };
        let report =
            compare(&Work::File(desk.write("job.toml", JOB)), &desk.confs, &options, &|_, _| {})
                .unwrap();
        assert_eq!(report.runs[0].cluster.start_wait_s.unwrap().max, hours * 3600.0, "{start:?}");
    }
}

#[test]
fn a_scenario_has_its_own_schedules_and_start() {
    let expect = "[[expect]]\nat = '59s'\napp = 'j'\nstate = 'ACCEPTED'\n[[expect]]\nat = '65s'\napp = 'j'\nstate = 'RUNNING'\n";
    let text = format!(
        "starts = '2027-01-08 19:59'\nschedules = '''\n{}'''\n{}tasks = [{{ memory = 1024 }}]\n{expect}",
        NIGHTS.replace("root.a", "root.default"),
        JOB.replace("'a'", "'default'")
    );
    let scenario = heddle_sim::Scenario::parse(&text, "x.toml".as_ref()).unwrap();
    let outcome = heddle_sim::simulate(&scenario).unwrap();
    assert!(outcome.status() == heddle_sim::Status::Passed, "{outcome:#?}");
    let refusal = heddle_sim::prepare(&scenario, &Desk::new().dir.path().join("conf")).unwrap_err();
    assert!(refusal.to_string().contains("heddle simulate"));
}

//! SWIM, Rumen and SLS.

use std::path::Path;
use std::time::Duration;

use heddle_sim::what_if::{Nodes, Options, compare};
use serde_json::json;

use crate::{Desk, assert_has, times_to_finish};

/// A map of nothing; three full maps, then a reduce of 1 GiB; a map of half a block.
const SWIM: &str = "job0\t10\t10\t0\t0\t0\n\
                    job1\t100\t90\t402653184\t536870912\t536870912\n\
                    job2\t130\t30\t67108864\t0\t5\n";

#[test]
fn swim_jobs_get_tasks_by_their_bytes() {
    let desk = Desk::new().conf("now", &[]);
    let report = desk.report("day.tsv", SWIM);
    assert_eq!((report.workload.format, report.workload.tasks), ("SWIM trace", 6));
    assert_eq!(times_to_finish(&report.runs[0]), [Some(5.0), Some(30.0 + 1.0 + 205.0), Some(18.0)]);
    let places = report.runs[0].apps.iter().map(|app| (&*app.user, app.queue.as_deref().unwrap()));
    assert!(places.eq([("user1", "root.a"), ("user1", "root.b"), ("user2", "root.a")]));
    assert_has(&report.workload.assumptions, "2 nodes of 8192 MiB");
    desk.reads_as_saved("day.tsv", SWIM);
}

#[test]
fn swim_is_read_as_spreadsheets_save_it() {
    let desk = Desk::new().conf("now", &[]);
    let clean = desk.report("day.tsv", SWIM).runs;
    for text in [
        format!("job\tsubmit\tgap\tinput\tshuffle\toutput\n{SWIM}"),
        format!(
            "Our day\n\njob;submit;gap;input;shuffle;output\n{};;;;;\n",
            SWIM.replace('\t', ";")
        ),
        SWIM.replace('\t', ", ").replace("402653184", "4.02653184E+08"),
        SWIM.replace('\n', "\t/data/in\n"),
    ] {
        assert_eq!(desk.report("day.csv", &text).runs, clean, "{text}");
    }
    for (good, bad, cause) in [
        ("402653184", "402,653,184", "the input size is \"402,653,184\""),
        ("402653184", "402.000", "the input size is \"402.000\""),
        ("\t536870912\n", "\n", "has no output size"),
        ("job1", "Total", "a sum of the jobs"),
        ("100\t90", "90\t100", "out of order"),
    ] {
        let error = desk
            .error("day.tsv", format!("\r\n{}", SWIM.replace(good, bad).replace('\n', "\r\n\r\n")));
        assert!(error.contains(cause) && error.contains("day.tsv:4"), "{error}");
    }
    assert!(desk.error("day.tsv", SWIM.replace("402653184", "1e18")).contains("too large"));
    assert!(desk.error("notes.txt", "hello").contains("is no scenario"));
}

#[test]
fn rumen_attempts_take_their_own_times_and_sizes() {
    let task = |times: &[(i64, i64)]| {
        let attempt = |(start, end): &(i64, i64)| json!({"startTime": start, "finishTime": end, "hostName": "/r1/h1"});
        json!({"attempts": Vec::from_iter(times.iter().map(attempt))})
    };
    let job = json!({
        "jobID": "job_1", "user": "ana", "queue": "b", "submitTime": 1000,
        "jobProperties": {"mapreduce.map.memory.mb": "2048", "yarn.app.mapreduce.am.resource.mb": "1024"},
        "mapTasks": [task(&[(2000, 12_000)]), task(&[(-1, -1), (2000, 42_000)])],
        "reduceTasks": [task(&[(50_000, 70_000)])],
    });
    let (desk, text) = (Desk::new().conf("now", &[]), format!("{job:#}\n{job:#}"));
    let one = desk.report("jobs.json", format!("[{job}]"));
    assert_eq!((one.workload.format, one.workload.nodes), ("Rumen trace", 1));
    assert_eq!(times_to_finish(&one.runs[0]), [Some(40.0 + 1.0 + 20.0)]);
    let held = 2.0 * (10.0 + 40.0) + 20.0 + 62.0;
    assert!((one.runs[0].cluster.memory_utilisation - held / (8.0 * 62.0)).abs() < 1e-5);
    assert_has(&one.workload.assumptions, "for want of times: 1 attempt");
    assert_eq!(desk.report("jobs.json", &text).workload.applications, 2);
    desk.reads_as_saved("jobs.json", &text);
}

#[test]
fn sls_has_counts_delays_and_its_own_cluster() {
    let text = r#"{"num.nodes": 3}
        {"job.start.ms": 0, "job.end.ms": 9, "job.queue.name": "a", "job.count": 2, "job.tasks": [
            {"container.type": "reduce", "container.start.ms": 5000, "container.end.ms": 12000},
            {"count": 3, "container.duration.ms": "20000", "container.memory-mb": 2048}]}
        {"job.start.ms": 60000, "job.queue.name": "b", "job.user": "bo", "job.id": "late",
            "job.tasks": [{"duration.ms": 5000, "container.request.delay": 10000}]}"#;
    let desk = Desk::new().conf("now", &[]);
    let report = desk.report("sls.json", text);
    assert_eq!(
        (report.workload.nodes, report.workload.applications, report.workload.tasks),
        (3, 3, 9)
    );
    assert_eq!(times_to_finish(&report.runs[0]), [Some(28.0), Some(28.0), Some(15.0)]);
    assert_has(&report.workload.assumptions, "not used: job.end.ms.");
    desk.reads_as_saved("sls.json", text);
    assert!(
        desk.error("sls.json", text.replace("\"duration.ms\"", "\"time\""))
            .contains("late has a task with no")
    );
    assert!(desk.error("sls.json", text.replace("3}", "3 // nodes\n}")).contains("no comments"));
}

#[test]
#[ignore = "needs the folder that HEDDLE_SAMPLES names"]
fn with_samples_the_public_traces_are_played() {
    let samples = std::env::var_os("HEDDLE_SAMPLES").expect("HEDDLE_SAMPLES is not set");
    let desk = Desk::new().conf("now", &[]);
    let options = Options {
        queues: vec!["a".to_owned()],
        nodes: Some(Nodes::Count(20)),
        until: Some(Duration::from_secs(300)),
        ..Options::default()
    };
    for (name, jobs, tasks) in [
        ("2jobs2min-rumen-jh.json", 2, 192..193),
        ("FB-2009_samples_24_times_1hr_0.tsv", 5894, 206_000..250_000),
        ("FB-2010_samples_24_times_1hr_0.tsv", 24_442, 8_000_000..9_000_000),
    ] {
        let file = Path::new(&samples).join("traces").join(name);
        let report = compare(
            &heddle_sim::what_if::Work::File(file.clone()),
            &desk.confs,
            &options,
            &|_, _| {},
        )
        .unwrap();
        assert_eq!(report.workload.applications, jobs);
        assert!(tasks.contains(&report.workload.tasks), "{}", report.workload.tasks);
        assert!(report.runs[0].cluster.finished >= 2);
    }
}

//! What `check` finds by submitting work, and what it says of a start that would surprise.

use super::helps::follow_each;
use super::*;
use crate::harness::ONE_QUEUE;

const MONITOR: (&str, &str) = ("yarn.resourcemanager.scheduler.monitor.enable", "true");
const SMALL: [&str; 4] = ["--memory", "16384", "--vcores", "8"];

fn fair(site: &[(&str, &str)], allocations: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    write_site(&dir.path().join("yarn-site.xml"), &[&[FAIR], site].concat()).unwrap();
    fs::write(
        dir.path().join("fair-scheduler.xml"),
        format!("<allocations>{allocations}</allocations>"),
    )
    .unwrap();
    dir
}

/// There is one finding, which has these words, and whose help removes it.
#[track_caller]
fn assert_finds(dir: &TempDir, args: &[&str], words: &[&str]) {
    let found = report(dir.path(), args)["diagnostics"].take();
    assert!(
        items(&found).len() == 1 && words.iter().all(|own| found.to_string().contains(own)),
        "{found:#}"
    );
    assert_eq!(follow_each(dir.path(), args), 1);
}

#[track_caller]
fn assert_clean(dir: &TempDir, args: &[&str]) {
    assert_eq!(report(dir.path(), args)["diagnostics"], json!([]));
}

#[test]
fn a_share_for_ams_that_holds_one_driver() {
    let dir = conf(&[], &ONE_QUEUE);
    assert_finds(
        &dir,
        &SMALL,
        &[
            "root.default runs only one application at a time",
            "2048 MiB",
            "maximum-am-resource-percent to 0.25",
        ],
    );
    assert!(check(dir.path(), &SMALL).1.contains("AM LIMIT"));
    // It may be that the cluster is large.
    assert_clean(&dir, &[]);
}

#[test]
fn a_maximum_that_holds_an_am_and_no_task_whatever_the_clusters_size() {
    let dir = fair(
        &[],
        r#"<queue name="a"><maxResources>1500 mb, 4 vcores</maxResources><maxAMShare>-1</maxAMShare></queue>"#,
    );
    assert_finds(
        &dir,
        &[],
        &["root.a cannot run a task beside its AM", "<maxResources> of root.a"],
    );
}

#[test]
fn a_queue_that_is_closed_on_purpose_is_no_finding() {
    assert_clean(
        &conf(
            &[],
            &[&TWO[..], &[("root.a.max-parallel-apps", "0"), ("root.b.state", "STOPPED")]].concat(),
        ),
        &[],
    );
}

#[test]
fn a_small_queue_beside_one_that_is_never_far_enough_over() {
    let shares = |small, large| {
        [("root.queues", "a,b"), ("root.a.capacity", small), ("root.b.capacity", large)]
    };
    let words = ["root.a does not get its share back", "max_ignored_over_capacity to 0"];
    assert_finds(&conf(&[MONITOR], &shares("8", "92")), &[], &words);
    assert_clean(&conf(&[MONITOR], &shares("50", "50")), &[]);
}

#[test]
fn a_fair_queue_without_a_timeout_beside_one_that_has_its_own() {
    let queues = r#"<queue name="a"><fairSharePreemptionTimeout>9</fairSharePreemptionTimeout></queue><queue name="b"/><queue name="c"/>"#;
    let words = [
        "root.b does not get its share back",
        "likewise root.c",
        "<fairSharePreemptionTimeout> of root.c to 60",
    ];
    assert_finds(&fair(&[("yarn.scheduler.fair.preemption", "true")], queues), &[], &words);
}

#[test]
fn a_maximum_of_the_root_below_the_threshold_stops_only_hadoops_preemption() {
    let queues = r#"<defaultFairSharePreemptionTimeout>9</defaultFairSharePreemptionTimeout>
        <queue name="root"><maxResources>75%</maxResources><queue name="a"/><queue name="b"/></queue>"#;
    assert_finds(
        &fair(&[("yarn.scheduler.fair.preemption", "true")], queues),
        &[],
        &["Hadoop never preempts"],
    );
}

#[test]
fn a_missing_file_of_queues_would_stop_hadoop() {
    let dir = conf(&[("yarn.resourcemanager.hostname", "127.0.0.1")], &[]);
    fs::remove_file(dir.path().join("capacity-scheduler.xml")).unwrap();
    assert_finds(&dir, &[], &["there is no ./capacity-scheduler.xml", "would not start"]);
}

#[test]
fn notes_say_that_there_is_no_default_queue_and_that_vcores_are_not_scheduled() {
    let notes =
        |queues: &[(&str, &str)]| report(conf(&[], queues).path(), &[])["notes"].to_string();
    assert!(
        notes(&TWO).contains("no leaf named default")
            && notes(&TWO).contains("only memory is scheduled")
    );
    let dominant =
        ("resource-calculator", "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");
    assert_eq!(notes(&[&ONE_QUEUE[..], &[dominant]].concat()), "[]");
}

#[test]
fn a_key_that_is_one_character_from_one_that_is_read() {
    let labels = ("yarn.node-labels.enabled", "true");
    for (wrong, right) in [
        ("yarn.node-labels.fs-store-root-dir", "yarn.node-labels.fs-store.root-dir"),
        ("yarn.timeline-service.enable", "yarn.timeline-service.enabled"),
        ("yarn.webapp.filter-entity-list-by-users", "yarn.webapp.filter-entity-list-by-user"),
    ] {
        let value = if wrong.ends_with("dir") { "file:///var/lib/labels" } else { "false" };
        assert_finds(
            &conf(&[labels, (wrong, value)], &ONE_QUEUE),
            &[],
            &[&format!("did you mean {right}?")],
        );
    }
}

#[test]
fn both_keys_of_a_label_with_minus_one_must_go() {
    let keys = ["capacity", "maximum-capacity"]
        .map(|name| format!("root.accessible-node-labels.default.{name}"));
    let dir = conf(&[], &[&ONE_QUEUE[..], &[(&*keys[0], "-1"), (&*keys[1], "-1")]].concat());
    assert_finds(&dir, &[], &[&keys[0], &keys[1]]);
}

#[test]
fn settings_that_block_or_are_overruled() {
    let with = |more: &[(&str, &str)]| conf(&[], &[&TWO[..], more].concat());
    let list = ("root.a.maximum-allocation", "memory=8G,vcores=4");
    assert_finds(
        &with(&[list, ("root.a.maximum-allocation-mb", "2048")]),
        &[],
        &["-mb is ignored"],
    );
    for (dir, words) in [
        (with(&[("root.a.max-parallel-apps", "-1")]), "nothing may run"),
        (with(&[("root.a.maximum-allocation-vcores", "0")]), "nothing can run in root.a"),
        (
            fair(&[], "<defaultFairSharePreemptionTimeout>-1</defaultFairSharePreemptionTimeout>"),
            "with no wait",
        ),
    ] {
        assert!(check(dir.path(), &[]).1.contains(words), "{words}");
    }
}

#[test]
fn a_comparison_across_schedulers_tries_no_refresh() {
    let (old, new) = (fair(&[], r#"<queue name="a"/><queue name="b"/>"#), conf(&[], &TWO));
    let report = report(new.path(), &["--against", old.path().to_str().unwrap()]);
    assert_eq!(
        (&report["diagnostics"], &report["against"]["refresh_refused"]),
        (&json!([]), &json!(true))
    );
    let guarantee = json!({"queue": "root.a", "what": "guarantee", "old": "50%", "new": "60%"});
    assert!(items(&report["against"]["changes"]).contains(&guarantee), "{report:#}");
}

#[test]
fn a_queue_that_is_protected_may_keep_the_others_from_their_shares() {
    let dir = fair(
        &[("yarn.scheduler.fair.preemption", "true")],
        r#"<defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>
        <queue name="a"><allowPreemptionFrom>false</allowPreemptionFrom></queue><queue name="default"/>"#,
    );
    assert_finds(
        &dir,
        &[],
        &["root.default does not get its share", "<allowPreemptionFrom> of root.a"],
    );
}

#[test]
fn one_help_passes_all_probes_of_a_tiny_queue_and_leaves_room_for_tasks() {
    let dir =
        fair(&[], r#"<queue name="a"><maxResources>1024 mb, 1 vcores</maxResources></queue>"#);
    assert_finds(&dir, &[], &["root.a cannot start an AM", "<maxResources> of root.a"]);
    assert!(!report(dir.path(), &[]).to_string().contains("<maxAMShare> of root.a to 1"));
}

#[test]
fn a_schedule_that_is_never_in_force_is_found() {
    let dir = conf(&[], &ONE_QUEUE);
    let all = "time_zone = 'UTC'\n[[schedule]]\nname = 'old'\ndates = '2020-01-01'\n[[schedule]]\nname = 'all'\n";
    fs::write(dir.path().join("schedules.toml"), all).unwrap();
    let found = report(dir.path(), &[]);
    assert!(
        items(&found["diagnostics"]).len() == 1 && found["diagnostics"][0]["line"] == 2,
        "{found:#}"
    );
    assert!(found["notes"].to_string().contains("schedule all is in force now"));
}

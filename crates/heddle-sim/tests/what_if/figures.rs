//! Scenarios that are small enough to work out on paper.

use std::time::Duration;

use heddle_sim::what_if::Options;

use crate::{Desk, FAIR, assert_has, times_to_finish};

const NODE: &str = "[[nodes]]\nmemory = 8192\nvcores = 8\n";

fn app(name: &str, user: &str, queue: &str, at: u32, rest: &str) -> String {
    format!("[[apps]]\nname = '{name}'\nuser = '{user}'\nqueue = '{queue}'\nat = '{at}s'\n{rest}\n")
}

fn tasks(count: u32, seconds: u32) -> String {
    format!("tasks = [{{ count = {count}, memory = 1024, duration = '{seconds}s' }}]")
}

#[test]
fn a_cap_shows_in_the_waits_the_use_and_the_reason() {
    let desk = Desk::new().conf("capped", &[("root.a.maximum-capacity", "50")]).conf("open", &[]);
    let scenario = NODE.to_owned() + &app("job", "ana", "a", 0, &tasks(8, 100));
    let report = desk.report("x.toml", &scenario);
    let [capped, open] = &report.runs[..] else { panic!() };

    assert_eq!((&*capped.name, capped.duration_s, open.duration_s), ("capped", 200.0, 100.0));
    let queue = &capped.queues["root.a"];
    let waits = queue.task_wait_s.unwrap();
    assert_eq!((waits.count, waits.median, waits.mean, waits.p95), (8, 0.0, 50.0, 100.0));
    assert_eq!((queue.memory_utilisation, open.cluster.memory_utilisation), (0.5, 1.0));
    assert_eq!(queue.waited_s, [("queue_maximum", 100.0)].into());
    assert_eq!(queue.below_guarantee_s, Some(0.0));
    assert_eq!(capped.users["ana"].time_to_finish_s.unwrap().max, 200.0);
    assert!(open.cluster.waited_s.is_empty());

    let series = &capped.timeline.as_ref().unwrap().queues["root.a"];
    assert_eq!((&series.used, &series.guarantee), (&vec![4096; 200], &vec![4096; 200]));
    assert_eq!(series.pending[99..=100], [4096, 0]);
    desk.reads_as_saved("x.toml", &scenario);
}

#[test]
fn preemption_trades_time_below_the_guarantee_for_lost_work() {
    let on = [
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round", "1"),
        ("yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor", "1"),
    ];
    let hog = app("hog", "ana", "a", 0, &tasks(8, 300));
    let scenario = [NODE, &hog, &app("late", "bo", "b", 30, &tasks(2, 10))].concat();
    let report = Desk::new().conf("off", &[]).conf("on", &on).report("x.toml", scenario);
    let [off, on] = &report.runs[..] else { panic!() };

    assert_eq!(off.queues["root.b"].below_guarantee_s, Some(270.0));
    assert_eq!(off.users["bo"].start_wait_s.unwrap().max, 270.0);
    assert_eq!(off.users["bo"].waited_s, [("partition_full", 270.0)].into());
    assert_eq!(off.cluster.preempted, 0);

    assert_eq!(on.queues["root.b"].below_guarantee_s, Some(15.0));
    assert_eq!((on.users["ana"].preempted, on.users["ana"].work_lost_mib_s), (2, 2 * 1024 * 45));
}

#[test]
fn a_long_run_keeps_a_short_timeline_and_exact_waits() {
    let scenario = NODE.to_owned() + &app("job", "ana", "a", 0, &tasks(16, 86_400));
    let run = Desk::new().conf("now", &[]).report("x.toml", scenario).runs.remove(0);
    assert_eq!((run.duration_s, run.cluster.task_wait_s.unwrap().max), (172_800.0, 86_400.0));
    assert!((run.cluster.waited_s["partition_full"] - 86_400.0).abs() < 30.0);
    let timeline = run.timeline.unwrap();
    assert_eq!((timeline.step_s, &timeline.queues["root"].used), (512, &vec![8192; 338]));
}

#[test]
fn work_that_cannot_run_is_counted_and_explained() {
    let changes = [("root.b.max-parallel-apps", "0"), ("root.a.maximum-allocation-mb", "2048")];
    let scenario = [
        NODE,
        &app("lost", "ana", "nowhere", 0, &tasks(1, 10)),
        &app("large", "ana", "a", 0, &tasks(1, 10).replace("1024", "4096")),
        &app("stuck", "bo", "b", 0, &format!("am = {{ memory = 1024 }}\n{}", tasks(1, 10))),
    ];
    let run = Desk::new().conf("now", &changes).report("x.toml", scenario.concat()).runs.remove(0);
    assert_eq!((run.cluster.applications, run.cluster.finished, run.cluster.rejected), (3, 0, 1));
    assert_eq!(run.users["bo"].start_wait_s.unwrap().median, run.duration_s);
    assert_has(&run.notes, "rejected 1 application (first lost");
    assert_has(&run.notes, "refused the tasks of 1 application (first large");
    assert_has(&run.notes, "1 application could make no more progress (first stuck");
    assert_has(&run.notes, "max-parallel-apps");
}

#[test]
fn endless_tasks_stop_at_the_last_expectation_or_when_told() {
    let desk = Desk::new().conf("now", &[]);
    let endless = app("job", "ana", "a", 0, "tasks = [{ count = 9, memory = 1024 }]");
    let scenario = [NODE, &endless, "[[expect]]\nat = '50s'\ncontainers = 1"].concat();
    assert_eq!(desk.report("x.toml", &scenario).runs[0].duration_s, 50.0);
    let options = Options { until: Some(Duration::from_secs(20)), ..Options::default() };
    let run = desk.play("x.toml", &scenario, options).unwrap().runs.remove(0);
    assert_eq!((run.cluster.task_wait_s.unwrap().max, run.cluster.memory_utilisation), (20.0, 1.0));
}

#[test]
fn copies_of_a_conf_directory_each_use_their_own_allocation_file() {
    let desk = Desk::new();
    let live = desk.write("live/pools.xml", "<allocations/>");
    let site = [FAIR, ("yarn.scheduler.fair.allocation.file", live.to_str().unwrap())];
    for (name, most) in [("now", 1024), ("proposed", 2048)] {
        let queue =
            format!("<queue name='a'><maxResources>{most} mb, 8 vcores</maxResources></queue>");
        desk.write(&format!("{name}/pools.xml"), format!("<allocations>{queue}</allocations>"));
    }
    let desk = desk.site("now", &site).site("proposed", &site);
    let report = desk.report("x.toml", NODE.to_owned() + &app("job", "ana", "a", 0, &tasks(2, 50)));
    let times: Vec<_> = report.runs.iter().flat_map(times_to_finish).collect();
    assert_eq!(times, [Some(100.0), Some(51.0)]);
    assert_has(&report.runs[1].notes, "proposed/pools.xml was read in place of");
}

#[test]
fn a_directory_with_no_configuration_and_an_option_with_no_effect_are_refused() {
    let mut desk = Desk::new().conf("now", &[]);
    let options = Options { demand: Some(2.0), ..Options::default() };
    assert!(
        desk.play("x.toml", NODE, options)
            .unwrap_err()
            .to_string()
            .contains("--demand would change nothing")
    );
    desk.confs.push(desk.dir.path().to_owned());
    assert!(desk.error("x.toml", NODE).contains("has neither yarn-site.xml"));
}

#[test]
fn a_crash_of_the_manager_loses_no_figures() {
    let job = app("job", "ana", "a", 0, &format!("am = {{ memory = 1024 }}\n{}", tasks(3, 100)));
    let scenario = [NODE, &job, "[[events]]\nat = '50s'\ncrash = true"].concat();
    let run = Desk::new().conf("now", &[]).report("x.toml", scenario).runs.remove(0);
    assert_eq!((run.apps[0].start_wait_s, run.apps[0].time_to_finish_s), (Some(0.0), Some(100.0)));
    assert!((run.cluster.memory_utilisation - 0.5).abs() < 0.01, "{:?}", run.cluster);
}

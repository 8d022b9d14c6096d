//! Leaving heartbeats out must change nothing.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_config::Config;

use super::*;
use crate::conf::{self, Conf};
use crate::{Scenario, simulate};

/// Plays a scenario under its own settings.
fn played(scenario: &Scenario, until: Duration, is_eager: bool) -> Run {
    let conf = Conf::of(scenario).unwrap();
    let config = Config::from_properties(&conf.properties, &conf::environment());
    let (config, warnings) = config.into_result().unwrap();
    let (name, stage) = (String::new(), scenario.clone());
    let setup = Setup { name, stage, conf, config, warnings, notes: Vec::new() };
    let workload = Workload::of_scenario(scenario.clone());
    if !is_eager {
        let options = Options { until: Some(until), ..Options::default() };
        return play(&workload, &setup, &options, &|_| {}).unwrap();
    }
    let mut after_turn = |_: &mut Manager| {};
    let player = Player::new(&workload, &setup, true, None, &mut after_turn).unwrap();
    player.run(&Options { until: Some(until), ..Options::default() }, &|_| {}).unwrap()
}

fn agrees_with_simulate(mut scenario: Scenario) {
    scenario.lists_tasks = true;
    let outcome = simulate(&scenario).unwrap();
    let (until, file) = (outcome.totals.duration, &scenario.file);
    let run = played(&scenario, until, false);
    assert_eq!(run, played(&scenario, until, true), "{file:?}");

    let mut firsts = BTreeMap::new();
    for task in outcome.tasks.unwrap() {
        let first = firsts.entry(task.app).or_insert(task.started);
        *first = task.started.min(*first);
    }
    for app in scenario.apps.iter().filter(|app| app.master.is_none() && app.copies == 1) {
        let wait = run.apps.iter().find(|own| own.name == app.name).unwrap().start_wait_s;
        if let Some(first) = firsts.get(&app.name) {
            assert_eq!(wait, Some((*first - app.at).as_secs_f64()), "{} in {file:?}", app.name);
        }
    }
}

#[test]
fn every_conformance_scenario_goes_as_with_all_heartbeats() {
    let dirs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios").read_dir().unwrap();
    let files: Vec<_> = dirs.flat_map(|dir| dir.unwrap().path().read_dir().unwrap()).collect();
    assert!(!files.is_empty());
    for file in files {
        agrees_with_simulate(Scenario::load(&file.unwrap().path()).unwrap());
    }
}

/// Few conformance scenarios have tasks that end, so these churn.
#[test]
fn random_workloads_go_as_with_all_heartbeats() {
    let capacity = r#"[properties]
        "yarn.resourcemanager.scheduler.monitor.enable" = true
        "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill" = 2500
        "yarn.scheduler.capacity.maximum-am-resource-percent" = 0.3
        "yarn.scheduler.capacity.user-limit-factor" = 3
        "yarn.scheduler.capacity.root.queues" = "q0,q1"
        "yarn.scheduler.capacity.root.q0.capacity" = 30
        "yarn.scheduler.capacity.root.q0.maximum-capacity" = 80
        "yarn.scheduler.capacity.root.q1.capacity" = 70"#;
    let fair = r#"allocations = """<allocations><queue name="q0"/><queue name="q1"/>
        <defaultFairSharePreemptionTimeout>3</defaultFairSharePreemptionTimeout></allocations>"""
        [properties]
        "yarn.resourcemanager.scheduler.class" = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"
        "yarn.scheduler.fair.assignmultiple" = true
        "yarn.scheduler.fair.waitTimeBeforeKill" = 2500
        "yarn.scheduler.fair.preemption" = true"#;
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = [capacity, fair][seed as usize % 2].to_owned();
        text += "\n[[nodes]]\ncount = 5\nmemory = 8192\nvcores = 8\n";
        for app in 0..12 {
            let mut pick = |most: u32| random.u32(0..most);
            text += &format!(
                "[[apps]]\nname = 'a{app}'\nat = '{}ms'\nuser = 'u{}'\nqueue = 'q{}'\n{}\n\
                 on_preempt = '{}'\n",
                pick(120_000),
                pick(3),
                pick(2),
                ["", "am = { memory = 1024 }"][pick(2) as usize],
                ["retry", "drop", "release"][pick(3) as usize],
            );
            for _ in 0..=pick(2) {
                text += &format!(
                    "[[apps.tasks]]\ncount = {}\nmemory = {}\nduration = '{}ms'\nafter = '{}s'\n{}\n",
                    pick(25),
                    1024 << pick(3),
                    pick(40_000),
                    pick(20),
                    if seed % 6 < 2 && pick(3) == 0 { "hosts = ['n2']" } else { "" },
                );
            }
        }
        agrees_with_simulate(Scenario::parse(&text, Path::new(&format!("seed {seed}"))).unwrap());
    }
}

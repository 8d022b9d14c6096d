//! What a restart must neither forget nor repeat, whatever is done to the date.

use std::time::Duration;

use heddle_manager::Removal;
use heddle_model::settings::*;
use heddle_model::*;

use crate::cluster::*;
use crate::membership::exclude;

const DAY: u64 = 86_400_000;

fn one_queue() -> ManagerSettings {
    ManagerSettings {
        log_gathering: Some(Duration::from_secs(600)),
        ..settings([queue("root.default", 100.0)])
    }
}

fn running_job(sizes: &[i64]) -> (Cluster, AttemptId) {
    let mut cluster = Cluster::with_nodes(one_queue(), sizes);
    cluster.submit("default", managed(1));
    let am = cluster.launch().attempt;
    cluster.run_for(1);
    (cluster, am)
}

fn restart(cluster: &mut Cluster, am: AttemptId) {
    cluster.crash(one_queue());
    cluster.rejoin();
    cluster.manager.register_master(am, Default::default()).unwrap();
}

#[test]
fn a_start_with_the_date_a_day_ahead_does_not_hold_up_later_ones() {
    let (mut cluster, am) = running_job(&[4]);
    let mut ids = Vec::new();
    for date in [cluster.now.0 + DAY, cluster.now.0 + 1000, cluster.now.0 + 60_000] {
        cluster.now = Timestamp(date);
        restart(&mut cluster, am);
        ids.push(cluster.submit("default", Master::Unmanaged));
        assert_eq!(cluster.report(ids[ids.len() - 1]).submitted, Timestamp(date));
    }
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert_eq!(cluster.allocate(am, asks(1, 1)).granted.len(), 1);
}

#[test]
fn timers_keep_their_pace_when_the_date_is_set() {
    for date in [0, 1_700_000_000_000 + DAY] {
        let mut cluster = Cluster::plain(&[4]);
        let edit = |app: &mut Submission| app.lifetime = Some(Duration::from_secs(20));
        let app = cluster.submit_as(&user("ana"), Master::Unmanaged, edit).unwrap();
        cluster.set_date(Timestamp(date));
        cluster.run_for(19);
        assert_eq!(cluster.report(app).state, AppState::Accepted);
        cluster.run_for(1);
        assert_eq!(cluster.report(app).finished, Some(Timestamp(date + 20_000)));
    }
}

#[test]
fn resource_seconds_never_fall_and_stay_near_the_truth() {
    for seed in 0..20 {
        let (mut rng, (mut cluster, am)) = (fastrand::Rng::with_seed(seed), running_job(&[8]));
        let (mut shown, mut truth, mut crashes) = (0, 1024, 0);
        let mut check = |cluster: &Cluster| {
            let now = cluster.report(am.app).resource_seconds.memory;
            assert!(now >= std::mem::replace(&mut shown, now), "seed {seed}");
        };
        for _ in 0..600 {
            let running = Vec::from_iter(cluster.nodes[&node("n1")].running.keys().copied());
            match rng.u8(..60) {
                0 => {
                    cluster.crash(one_queue());
                    check(&cluster);
                    restart(&mut cluster, am);
                    crashes += 1;
                }
                1..10 => drop(cluster.allocate(am, asks(1, 1))),
                10..20 if running.len() > 1 => cluster.exit(running[1], ExitStatus::SUCCESS),
                _ => drop(cluster.poll(am)),
            }
            cluster.heartbeat(&node("n1"));
            truth += cluster.report(am.app).usage.allocated.memory;
            cluster.run_for(1);
            check(&cluster);
        }
        cluster.manager.kill(am.app, &user("ana"), "").unwrap();
        let billed = cluster.report(am.app).resource_seconds.memory;
        // A crash may misjudge the changes of the five seconds before it, here about one container.
        assert!((billed - truth).abs() <= crashes * 5 * 1024, "seed {seed}: {billed} for {truth}");
    }
}

#[test]
fn an_outage_is_billed_only_for_the_containers_that_outlast_it() {
    let (mut cluster, am) = running_job(&[4]);
    let task = cluster.allocate(am, asks(2, 1)).granted[0].id;
    cluster.run_for(99);
    cluster.exit(task, ExitStatus::SUCCESS);
    cluster.now = cluster.now + Duration::from_secs(1000);
    restart(&mut cluster, am);
    cluster.run_for(10);
    assert_eq!(cluster.report(am.app).resource_seconds.memory, 1024 * 1110 + 2048 * 104);
}

#[test]
fn the_status_of_log_aggregation_goes_on_with_the_reports_in_a_registration() {
    let (mut cluster, am) = running_job(&[1, 1]);
    cluster.allocate(am, asks(1, 1));
    cluster.run_for(1);
    cluster.manager.kill(am.app, &user("ana"), "").unwrap();
    let report = |cluster: &mut Cluster, host, status| {
        cluster.nodes.get_mut(&node(host)).unwrap().logs.push((am.app, status));
    };
    report(&mut cluster, "n1", LogStatus::Succeeded);
    cluster.run_for(1);
    cluster.crash(one_queue());
    assert_eq!(cluster.report(am.app).logs, LogStatus::Running);
    report(&mut cluster, "n1", LogStatus::Running);
    report(&mut cluster, "n2", LogStatus::Succeeded);
    cluster.rejoin();
    assert_eq!(cluster.report(am.app).logs, LogStatus::Succeeded);
    cluster.crash(one_queue());
    assert_eq!(cluster.report(am.app).logs, LogStatus::Succeeded);
}

#[test]
fn a_drain_goes_on_to_its_first_deadline() {
    let (mut cluster, am) = running_job(&[4]);
    exclude(&mut cluster, &["n1"], Removal::Gracefully(Some(DrainTime::of_seconds(100))));
    cluster.run_for(40);
    cluster.crash(one_queue());
    let mut lists = NodeLists::default();
    lists.exclude.value.insert("n1".into(), None);
    cluster.manager.set_node_rules(lists, Default::default());
    cluster.rejoin();
    cluster.run_for(59);
    assert_eq!(cluster.manager.node_counts().decommissioning, 1);
    assert_eq!(cluster.report(am.app).usage.containers, 1);
    cluster.run_for(1);
    assert_eq!(cluster.manager.node_counts().decommissioned, 1);
    assert!(cluster.records.nodes.is_empty() && cluster.records.apps[&am.app].failures.is_empty());
}

#[test]
fn a_new_size_and_its_deadline_outlive_a_restart_that_the_node_never_heard_them_before() {
    let (mut cluster, am) = running_job(&[4]);
    cluster.allocate(am, asks(1, 2));
    let resize = NodeResize { size: gib(2), grace: Some(Duration::from_secs(30)) };
    cluster.manager.resize_nodes(&[(node("n1"), resize)].into(), &user("yarn")).unwrap();
    cluster.settle();
    restart(&mut cluster, am);
    assert_eq!(cluster.manager.cluster_size().memory, 2048);
    cluster.run_for(30);
    assert_eq!(cluster.report(am.app).usage.containers, 2);
}

#[test]
fn the_hosts_that_an_am_avoids_are_kept_and_a_node_that_stays_away_is_not_its_fault() {
    let (mut cluster, am) = running_job(&[4; 6]);
    cluster.exit(ContainerId { attempt: am, number: 1 }, ExitStatus(1));
    cluster.run_for(1);
    let second = cluster.launches[0].node.clone();
    cluster.launch();
    cluster.crash(one_queue());
    cluster.nodes.remove(&second);
    cluster.rejoin();
    cluster.run_for(901);
    let attempts = cluster.manager.attempt_reports(am.app, &user("ana")).unwrap();
    assert_eq!(attempts[2].master_blacklist, ["n1".into()]);
}

#[test]
fn from_a_backup_only_what_still_runs_goes_on() {
    let (mut cluster, runs) = running_job(&[2]);
    let [killed, waiting] = [(); 2].map(|()| cluster.submit("default", managed(1)));
    let killed_am = cluster.launch();
    cluster.records.apps.values_mut().for_each(|app| app.is_from_backup = true);
    cluster.nodes.get_mut(&node("n1")).unwrap().running.remove(&killed_am);
    // The mark must outlive a second restart before the node is back.
    cluster.crash(one_queue());
    restart(&mut cluster, runs);
    cluster.run_for(20);
    assert_eq!(cluster.launches, []);
    for app in [killed, waiting] {
        let report = cluster.report(app);
        assert!(
            report.state == AppState::Killed && report.diagnostics.contains("backup"),
            "{report:?}"
        );
    }
    cluster.exit(ContainerId { attempt: runs, number: 1 }, ExitStatus(1));
    cluster.run_for(1);
    assert_eq!(cluster.launch().attempt.number, 2);
}

#[test]
fn the_name_in_a_rejected_submission_is_never_counted_as_a_queue() {
    let mut cluster = Cluster::plain(&[4]);
    let name = format!("root.default{}", ".a".repeat(30_000));
    let app = cluster.submit(&name, Master::Unmanaged);
    cluster.crash(one_queue());
    assert_eq!(cluster.report(app).state, AppState::Failed);
    assert_eq!(cluster.manager.queue_report("root").unwrap().counts, QueueCounts::default());
}

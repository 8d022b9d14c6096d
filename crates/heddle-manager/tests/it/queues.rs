use std::time::Duration;

use heddle_model::settings::*;
use heddle_model::*;

use crate::cluster::*;

fn why(cluster: &Cluster, am: AttemptId) -> String {
    cluster.manager.waits(am.app).join("\n")
}

fn paths(cluster: &Cluster) -> Vec<String> {
    let root = cluster.manager.queue_report("root").unwrap();
    root.flatten().iter().map(|queue| queue.path.to_string()).collect()
}

#[test]
fn a_wait_names_the_limit_that_binds_and_its_setting() {
    let (mut team, mut single) = (queue("root.team", 25.0), queue("root.single", 25.0));
    share(&mut team).maximum.value = Share::percent(50.0);
    team.children = vec![queue("root.team.etl", 100.0)];
    single.leaf.user_limit_factor.value = Some(1.0);
    let mut cluster = Cluster::with_nodes(settings([team, single, queue("root.rest", 50.0)]), &[8]);
    let ams = ["etl", "single", "rest"].map(|queue| cluster.running(queue));
    assert_eq!(ams.map(|am| cluster.allocate(am, asks(1, 9)).granted.len()), [4, 3, 1]);
    assert_eq!(
        ams.map(|am| why(&cluster, am)),
        [
            "waiting for 5 containers of 1024 MiB: queue root.team holds 4096 MiB of its maximum of \
             4096 MiB, which leaves too little memory \
             (yarn.scheduler.capacity.root.team.maximum-capacity, not set)",
            "waiting for 6 containers of 1024 MiB: user ana holds 3072 MiB in queue root.single, over \
             their limit of 2048 MiB (yarn.scheduler.capacity.root.single.user-limit-factor, not set)",
            "waiting for 8 containers of 1024 MiB: the cluster is full, and all 8192 MiB of its memory \
             are in use",
        ]
    );
}

#[test]
fn an_accepted_application_says_which_limit_keeps_its_am_waiting() {
    let mut default = queue("root.default", 100.0);
    share(&mut default).am_fraction.value = 0.1;
    default.max_parallel_apps = Some(Setting::unset("max-parallel-apps", 2));
    let mut cluster = Cluster::with_nodes(settings([default]), &[8]);
    let apps = [(); 3].map(|()| cluster.submit("default", managed(1)));
    assert!(cluster.report(apps[1]).diagnostics.contains("maximum-am-resource-percent"));
    assert!(
        cluster
            .report(apps[2])
            .diagnostics
            .contains("only 2 applications at once (max-parallel-apps")
    );

    cluster.manager.kill(apps[0], &user("ana"), "").unwrap();
    cluster.settle();
    assert_eq!(cluster.launches.iter().map(|grant| grant.id.app()).collect::<Vec<_>>(), apps[..2]);
    assert!(cluster.report(apps[2]).diagnostics.contains("maximum-am-resource-percent"));
}

#[test]
fn a_queue_is_removed_only_when_stopped_and_empty_and_a_refusal_changes_nothing() {
    let (admin, only_a) = (user("yarn"), settings([queue("root.a", 100.0)]));
    let mut cluster =
        Cluster::with_nodes(settings([queue("root.a", 50.0), queue("root.b", 50.0)]), &[8]);
    let app = cluster.running("b").app;
    let mut stopped_too = only_a.clone();
    stopped_too.scheduler.stopped_queues.insert("root.b".into());
    let refusal = cluster.manager.refresh(stopped_too.clone(), &admin).unwrap_err();
    assert!(refusal.message.contains("root.b cannot be removed while it has 1"), "{refusal}");
    assert_eq!(cluster.manager.queue_report("a").unwrap().partitions[0].capacity, 0.5);

    cluster.manager.kill(app, &admin, "").unwrap();
    let refusal = cluster.manager.refresh(only_a, &admin).unwrap_err();
    assert!(refusal.message.contains("root.b.state to STOPPED"), "{refusal}");
    cluster.manager.refresh(stopped_too, &admin).unwrap();
    assert_eq!(paths(&cluster), ["root", "root.a"]);
}

#[test]
fn a_stopped_queue_drains() {
    let mut cluster = Cluster::plain(&[8]);
    let am = cluster.running("default");
    let mut stopped = queue("root.default", 100.0);
    stopped.stopped.value = Some(true);
    cluster.manager.refresh(settings([stopped]), &user("yarn")).unwrap();
    let state = |cluster: &Cluster| cluster.manager.queue_report("default").unwrap().state;
    assert_eq!(state(&cluster), QueueState::Draining);
    assert_eq!(cluster.allocate(am, asks(1, 1)).granted.len(), 1);
    let late = cluster.submit("default", Master::Unmanaged);
    assert!(cluster.report(late).diagnostics.contains("is stopped"));
    cluster.manager.kill(am.app, &user("ana"), "").unwrap();
    assert_eq!(state(&cluster), QueueState::Stopped);
}

#[test]
fn a_rule_makes_a_queue_that_goes_when_it_has_been_idle() {
    let mut users = queue("root.users", 100.0);
    users.auto_create = Some(Shared::from(AutoCreate {
        kind: AutoCreateKind::Flexible { removes_idle: true },
        max_queues: Setting::unset("max-queues", 1),
        leaves: vec![QueueSettings::new("root.users.*".into(), Share::Uniform(Part::Weight(1.0)))],
        parents: Vec::new(),
    }));
    let mut settings = settings([users]);
    settings.scheduler.idle_queue_expiry = Some(Duration::from_secs(30));
    settings.scheduler.placement.rules = vec![PlacementRule {
        matches: RuleMatch::Everyone,
        action: RuleAction::Place {
            target: "users.%user".into(),
            create: true,
            fallback: RuleFallback::Reject,
        },
        text: "u:%user:users.%user".to_owned(),
        origin: Setting::unset("queue-mappings", ()).origin,
    }];
    let mut cluster = Cluster::with_nodes(settings, &[8]);
    let app = cluster.submit_as(&user("ana.b"), Master::Unmanaged, |_| ()).unwrap();
    assert_eq!(cluster.report(app).placed_by.as_deref(), Some("u:%user:users.%user"));
    let second = cluster.submit("default", Master::Unmanaged);
    assert!(cluster.report(second).diagnostics.contains("limit of 1 children (max-queues"));

    cluster.run_for(60);
    cluster.manager.kill(app, &user("ana"), "").unwrap();
    cluster.run_for(29);
    assert_eq!(paths(&cluster), ["root", "root.users", "root.users.ana_dot_b"]);
    cluster.run_for(7);
    assert_eq!(paths(&cluster), ["root", "root.users"]);
}

#[test]
fn containers_follow_their_node_into_another_partition() {
    let mut settings = settings([queue("root.default", 100.0)]);
    settings.label_source = LabelSource::Administrator;
    let (mut cluster, admin) = (Cluster::with_nodes(settings, &[8]), user("yarn"));
    let am = cluster.running("default");
    cluster.allocate(am, asks(1, 3));
    let usage = |cluster: &mut Cluster| {
        cluster.settle();
        let partitions = cluster.manager.queue_report("default").unwrap().partitions;
        partitions.iter().map(|partition| partition.usage.containers).collect::<Vec<_>>()
    };
    let every_port = (NodeId { host: "n1".into(), port: 0 }, Label::from("gpu"));
    assert!(cluster.manager.assign_labels(std::slice::from_ref(&every_port), &admin).is_err());
    cluster
        .manager
        .add_labels(&[LabelInfo { label: "gpu".into(), exclusive: true }], &admin)
        .unwrap();
    cluster.manager.assign_labels(&[every_port], &admin).unwrap();
    assert_eq!(usage(&mut cluster), [0, 3]);
    cluster.manager.remove_labels(&["gpu".into()], &admin).unwrap();
    assert_eq!(usage(&mut cluster), [3]);
}

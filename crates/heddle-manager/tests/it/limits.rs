//! Hadoop's settings for what is kept, how it is counted, and how nodes are named and waited for.

use std::time::Duration;

use heddle_model::*;

use crate::cluster::*;
use crate::explain::site::Site;
use crate::explain::world::ONE;

fn cluster_with(lines: &str, sizes: &[i64]) -> Cluster {
    Cluster::with_nodes(Site::of(&[ONE, lines]).settings(), sizes)
}

#[test]
fn fewer_ended_applications_may_be_stored_than_are_remembered() {
    let lines = "RM.max-completed-applications = 4; RM.state-store.max-completed-applications = 2";
    let (mut cluster, admin) = (cluster_with(lines, &[4]), user("yarn"));
    let numbers = |cluster: &Cluster| {
        Vec::from_iter(cluster.manager.app_reports(&admin).iter().map(|app| app.id.number))
    };
    for _ in 0..6 {
        let app = cluster.running("a").app;
        cluster.manager.kill(app, &admin, "").unwrap();
        cluster.wait(Duration::from_secs(1));
    }
    assert_eq!(numbers(&cluster), [3, 4, 5, 6]);
    cluster.crash(Site::of(&[ONE, lines]).settings());
    assert_eq!(numbers(&cluster), [5, 6]);
}

#[test]
fn diagnostics_keep_their_end_up_to_the_limit() {
    for (lines, kept) in [("", 64), ("yarn.app.attempt.diagnostics.limit.kc = 80", 80)] {
        let mut cluster = cluster_with(lines, &[4]);
        let attempt = cluster.running("a");
        let request = UnregisterRequest {
            status: FinalStatus::Failed,
            diagnostics: "x".repeat(100_000) + "the cause",
            tracking_url: String::new(),
        };
        cluster.manager.finish_master(attempt, request).unwrap();
        let diagnostics = &cluster.report(attempt.app).diagnostics;
        assert!(diagnostics.ends_with("the cause"));
        assert_eq!(diagnostics.len(), kept * 1024);
    }
}

#[test]
fn running_applications_are_counted_in_the_buckets_that_are_set() {
    let mut cluster = cluster_with("RM.metrics.runtime.buckets = 5, 2", &[40]);
    for minutes in [3, 1] {
        let attempt = cluster.running("a");
        cluster.allocate(attempt, asks(1, 1));
        cluster.run_for(60 * minutes);
    }
    assert_eq!(cluster.manager.age_buckets(), [0, 2, 5]);
    let counts = cluster.manager.queue_report("root").unwrap().counts;
    assert_eq!(counts.running_by_age, [(0, 1), (2, 1)].into());
}

#[test]
fn a_silent_node_takes_containers_for_as_many_heartbeats_as_is_set() {
    for (lines, granted) in [("", 0), ("yarn.scheduler.skip.node.multiplier = 5", 1)] {
        let mut cluster = cluster_with(lines, &[4]);
        let attempt = cluster.running("a");
        cluster.wait(Duration::from_secs(4));
        assert_eq!(cluster.allocate(attempt, asks(1, 1)).granted.len(), granted);
    }
}

#[test]
fn only_nodes_in_the_chosen_states_are_forgotten() {
    for (states, listed) in [("LOST", 0), ("DECOMMISSIONED,SHUTDOWN", 1)] {
        let lines = format!("RM.node-removal-untracked.node-selective-states-to-remove = {states}");
        let mut cluster = cluster_with(&lines, &[4]);
        let rules = settings::NodeLists { untracks_without_include: true, ..Default::default() };
        cluster.manager.set_node_rules(rules, Default::default());
        cluster.wait(Duration::from_secs(3600));
        assert_eq!(cluster.manager.node_reports().len(), listed, "{states}");
    }
}

#[test]
fn a_request_may_name_one_of_the_nodes_on_a_host() {
    let mut cluster = cluster_with("yarn.scheduler.include-port-in-node-name = true", &[4]);
    let second = NodeId { port: 7, ..node("n1") };
    cluster.nodes.insert(second.clone(), Node { size: gib(4), ..Node::default() });
    cluster.register(&second, Rack::UNMAPPED);
    cluster.heartbeat(&second);
    let attempt = cluster.running("a");
    for (id, name, nodes) in [(1, "n1", vec![]), (2, "n1:7", vec![second.clone(); 2])] {
        let row = |location, relax_locality| Ask {
            location,
            relax_locality,
            ..Ask::anywhere(RequestKey { priority: 0, id }, gib(1), 2)
        };
        let asks = vec![
            row(Location::Host(name.into()), true),
            row(Location::Rack(Rack::UNMAPPED.into()), false),
            row(Location::Any, false),
        ];
        let reply = cluster.allocate(attempt, AllocateRequest { asks, ..Default::default() });
        assert_eq!(Vec::from_iter(reply.granted.iter().map(|grant| grant.node.clone())), nodes);
    }
}

use std::time::Duration;

use heddle_manager::Removal;
use heddle_model::settings::*;
use heddle_model::*;

use crate::cluster::*;

pub fn exclude(cluster: &mut Cluster, hosts: &[&str], removal: Removal) {
    let mut lists = NodeLists::default();
    lists.exclude.value.extend(hosts.iter().map(|host| ((*host).into(), None)));
    cluster.manager.refresh_nodes(lists, removal, &user("yarn")).unwrap();
    cluster.settle();
}

#[test]
fn a_draining_node_takes_nothing_new_and_goes_when_its_time_is_up() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    cluster.allocate(am, asks(1, 1));
    let in_a_minute = Removal::Gracefully(Some(DrainTime::of_seconds(60)));
    exclude(&mut cluster, &["n1"], in_a_minute);
    cluster.run_for(2);
    let reply = cluster.allocate(am, asks(1, 1));
    assert_eq!(
        (reply.granted.len(), reply.updated_nodes[0].state),
        (0, NodeState::Decommissioning)
    );

    exclude(&mut cluster, &[], in_a_minute);
    cluster.run_for(1);
    assert_eq!(cluster.poll(am).granted.len(), 1);
    exclude(&mut cluster, &["n1"], in_a_minute);
    cluster.run_for(59);
    assert_eq!(cluster.poll(am).finished, []);
    cluster.run_for(1);
    assert_eq!(
        (cluster.poll(am).finished.len(), cluster.manager.node_counts().decommissioned),
        (2, 1)
    );
}

#[test]
fn a_node_that_is_made_smaller_loses_its_youngest_after_the_grace() {
    let mut cluster = Cluster::plain(&[4]);
    let am = cluster.running("default");
    let tasks = cluster.allocate(am, asks(1, 4)).granted.clone();
    let resize = NodeResize { size: Resources::new(3072, 8), grace: Some(Duration::from_secs(2)) };
    cluster.manager.resize_nodes(&[(node("n1"), resize)].into(), &user("yarn")).unwrap();
    cluster.run_for(1);
    assert_eq!(cluster.poll(am).finished, []);
    cluster.run_for(1);
    assert_eq!(
        cluster.poll(am).finished.iter().map(|end| end.id).collect::<Vec<_>>(),
        [tasks[3].id]
    );
}

#[test]
fn the_next_am_avoids_the_host_on_which_the_last_failed() {
    let mut cluster = Cluster::plain(&[4, 1, 1, 1, 1, 1]);
    let app = cluster.submit("default", managed(2));
    let first = cluster.launch();
    cluster.exit(first, ExitStatus(1));
    cluster.run_for(2);
    assert_eq!(cluster.launches, []);
    assert_eq!(
        cluster.manager.attempt_reports(app, &user("ana")).unwrap()[1].master_blacklist,
        ["n1".into()]
    );
}

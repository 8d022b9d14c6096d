use std::fs;
use std::time::Duration;

use heddle_model::*;
use heddle_node::Node;
use heddle_wire::MasterKey;

use crate::cluster::*;

#[tokio::test]
async fn an_end_is_reported_without_waiting_for_the_next_heartbeat() {
    let cluster = Cluster::start().await;
    let heard = {
        let mut books = cluster.books();
        books.interval = Duration::from_secs(3600);
        books.heartbeats.len()
    };
    until(|| cluster.books().heartbeats.len() > heard).await;
    assert_eq!(cluster.run(&command("true")).await.exit, ExitStatus::SUCCESS);
    assert_eq!(cluster.books().heartbeats.len(), heard + 2);
}

#[tokio::test]
async fn containers_run_on_while_the_manager_restarts() {
    let mut cluster = Cluster::start().await;
    let id = cluster.launch(APP, &command("sleep 600")).await;
    cluster.manager_stop.cancel();
    until(|| std::net::TcpListener::bind(&cluster.options.tracker).is_ok()).await;
    {
        let mut books = cluster.books();
        books.registered.manager_id += 1;
        books.registered.container_key = MasterKey::generate(20);
        books.replies.push_back((&HeartbeatReply::Resync("unknown node".into())).into());
        books.heartbeats.clear();
    }
    cluster.reopen_manager().await;
    until(|| cluster.books().heartbeats.len() > 1).await;

    let again = cluster.books().registrations[1].clone();
    assert_eq!(again.running_applications, [APP.into()]);
    assert_eq!(again.container_statuses[0].resource.as_ref().unwrap().memory, Some(128));
    let beat = cluster.books().heartbeats[1].clone();
    assert_eq!((beat.response_id, beat.running), (0, vec![id]));
    assert_eq!(cluster.run(&command("true")).await.exit, ExitStatus::SUCCESS);
    cluster.stop().await;
}

#[tokio::test]
async fn a_node_that_is_told_to_shut_down_does() {
    let cluster = Cluster::start().await;
    cluster.launch(APP, &command("sleep 600")).await;
    cluster.books().replies.push_back((&HeartbeatReply::Shutdown("excluded".into())).into());
    assert_eq!(cluster.node.as_ref().unwrap().dismissed().await, "excluded");
    assert!(!cluster.options.local_dir.join("node-work").exists());
}

#[tokio::test]
async fn an_applications_end_kills_its_containers_and_reports_them_once_more() {
    let cluster = Cluster::start().await;
    let id = cluster.launch(APP, &cluster.script("echo; sleep 600")).await;
    cluster.lines(id, 1).await;
    cluster.order(HeartbeatResponse { clean_up: vec![APP], ..Default::default() }).await;
    assert_eq!(cluster.end_of(id).await.exit, ExitStatus::KILLED_AFTER_APP);
    until(|| cluster.books().heartbeats.last().unwrap().finished.is_empty()).await;
    assert!(!cluster.options.local_dir.join("node-work").join(APP.to_string()).exists());
    assert_eq!(cluster.stdout(id), "\n");
}

#[tokio::test]
async fn a_start_removes_stale_files_but_not_a_living_nodes() {
    let mut cluster = Cluster::start().await;
    let leftover = cluster.options.local_dir.join("node-work/application_1_0001");
    fs::create_dir(&leftover).unwrap();
    let error = Node::start(cluster.options.clone()).await.err().unwrap().to_string();
    assert!(error.contains("another node is using") && leftover.exists(), "{error}");

    cluster.stop().await;
    fs::create_dir_all(&leftover).unwrap();
    let foreign = cluster.write("local/notes.txt", "mine");
    let node = Node::start(cluster.options.clone()).await.unwrap();
    assert!(!leftover.exists() && foreign.exists());
    node.stop().await;
}

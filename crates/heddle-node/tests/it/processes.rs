//! These tests read `/proc` and use `setsid`.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use heddle_model::*;
use heddle_wire::proto::*;

use crate::cluster::*;

/// Prints the ids of four children, each of which can be found in one way only or ignores TERM.
const ESCAPES: &str = r#"
(setsid bash -c 'echo $$; exec sleep 600' &)
(env -i /bin/bash -c 'echo $$; exec sleep 600' &)
setsid env -i /bin/bash -c 'echo $$; exec sleep 600' &
bash -c 'trap "" TERM; echo $$; exec sleep 600' &
wait
"#;
const HOG: &str = "(printf -v x %200000000s; sleep 600; :) & wait";

#[tokio::test]
async fn a_kill_reaches_every_child_and_nothing_else() {
    let cluster = Cluster::start().await;
    let bystander = cluster.launch(APP, &cluster.script("echo $$; exec sleep 600")).await;
    let id = cluster.launch(APP, &cluster.script(ESCAPES)).await;
    let mut stranger =
        Command::new("sleep").arg("600").env("CONTAINER_ID", id.to_string()).spawn().unwrap();
    let children = cluster.lines(id, 4).await;
    assert!(children.iter().all(|pid| is_alive(pid)));

    cluster.order(HeartbeatResponse { kill: vec![id], ..Default::default() }).await;
    assert_eq!(cluster.end_of(id).await.exit, ExitStatus::KILLED_BY_MANAGER);
    let spared = stranger.try_wait().unwrap().is_none();
    stranger.kill().unwrap();
    stranger.wait().unwrap();
    assert!(spared && is_alive(&cluster.lines(bystander, 1).await[0]));
    assert!(!children.iter().any(|pid| is_alive(pid)));

    let request = StopContainersRequestProto { container_id: vec![bystander.into()] };
    assert_eq!(cluster.client(APP).call(&request).await.unwrap().succeeded_requests.len(), 1);
    assert_eq!(cluster.end_of(bystander).await.exit, ExitStatus::KILLED_BY_MASTER);
}

#[tokio::test]
async fn children_end_with_the_main_process() {
    let cluster = Cluster::start().await;
    let end = cluster
        .run(&cluster.script("setsid sleep 600 & echo $!; env -i sleep 600 & echo $!"))
        .await;
    assert_eq!(end.exit, ExitStatus::SUCCESS);
    assert!(!cluster.lines(end.id, 2).await.iter().any(|pid| is_alive(pid)));
}

#[tokio::test]
async fn memory_is_summed_over_the_tree_with_shared_pages_counted_once() {
    let mut cluster = Cluster::start().await;
    let forks = "printf -v x %20000000s; for i in {1..12}; do (sleep 600; :) & done; echo; wait";
    let sharer = cluster.launch(APP, &cluster.script(forks)).await;
    cluster.lines(sharer, 1).await;
    // The scans that find the second of these have measured the sharer too.
    for _ in 0..2 {
        let end = cluster.run(&cluster.script(HOG)).await;
        assert_eq!(end.exit, ExitStatus::OVER_MEMORY);
        assert!(end.diagnostics.contains("MiB of memory where 128 MiB"), "{}", end.diagnostics);
    }
    assert!(!cluster.books().finished.contains_key(&sharer));
    cluster.stop().await;
}

#[tokio::test]
async fn stopping_leaves_no_process_and_no_local_file() {
    let mut cluster = Cluster::start().await;
    let script = format!("mkdir -p locked/in; chmod 0 locked\n{ESCAPES}");
    let id = cluster.launch(APP, &cluster.script(&script)).await;
    let children = cluster.lines(id, 4).await;
    cluster.stop().await;
    assert!(!children.iter().any(|pid| is_alive(pid)));
    assert!(cluster.books().unregistered && cluster.log_dir(id).exists());
    assert!(!cluster.options.local_dir.join("node-work").exists());
}

#[tokio::test]
async fn what_the_sweeper_is_told_suffices_to_kill_every_container() {
    let notes = tempfile::NamedTempFile::new().unwrap();
    let recorder = ("tee".into(), vec![notes.path().into()]);
    let mut cluster = Cluster::with(|options| options.sweeper = Some(recorder)).await;
    let mut elsewhere = Cluster::start().await;
    let bystander = elsewhere.launch(APP, &elsewhere.script("echo $$; exec sleep 600")).await;
    let unmarked =
        cluster.launch(APP, &cluster.script("exec env -i bash -c 'echo $$; exec sleep 600'")).await;
    let id = cluster.launch(APP, &cluster.script(ESCAPES)).await;
    let children = [cluster.lines(id, 4).await, cluster.lines(unmarked, 1).await].concat();
    until(|| fs::read_to_string(notes.path()).unwrap().lines().count() == 3).await;

    // This blocks the node's only thread, so the node cannot help.
    heddle_node::sweep_at_end_of(&*fs::read(notes.path()).unwrap());
    assert!(!children.iter().any(|pid| is_alive(pid)));
    assert!(is_alive(&elsewhere.lines(bystander, 1).await[0]));
    tokio::join!(cluster.stop(), elsewhere.stop());
}

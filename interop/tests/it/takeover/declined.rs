//! Takeovers that would lose something, after which stock must find its state as it has left it.

use std::collections::BTreeMap;
use std::fs;

use zookeeper_client::{Acls, Client, CreateMode};

use super::records::submit_managed;
use super::*;
use crate::failover::numbers;

const ROOT: &str = "/rmstore/ZKRMStateRoot";

#[tokio::main(flavor = "current_thread")]
async fn all_nodes(pair: &Pair) -> BTreeMap<String, Vec<u8>> {
    let client = Client::connect(&pair.quorum()).await.unwrap();
    let (mut all, mut paths) = (BTreeMap::new(), vec![ROOT.to_owned()]);
    while let Some(path) = paths.pop() {
        paths.extend(
            client.list_children(&path).await.unwrap().iter().map(|name| format!("{path}/{name}")),
        );
        all.insert(path.clone(), client.get_data(&path).await.unwrap().0);
    }
    all
}

#[tokio::main(flavor = "current_thread")]
async fn set(pair: &Pair, path: &str, data: Option<&[u8]>) {
    let client = Client::connect(&pair.quorum()).await.unwrap();
    match (data, client.check_stat(path).await.unwrap()) {
        (Some(data), Some(_)) => drop(client.set_data(path, data, None).await.unwrap()),
        (Some(data), None) => drop(
            client
                .create(path, data, &CreateMode::Persistent.with_acls(Acls::anyone_all()))
                .await
                .unwrap(),
        ),
        (None, _) => client.delete(path, None).await.unwrap(),
    }
}

fn assert_declines(pair: &Pair, words: &str) {
    let (before, _heddle) = (all_nodes(pair), pair.heddle(1));
    let health = || pair.ports[1].site().send("GET", "/health", &[], "").ok();
    let reply =
        eventually("its reason", || health().filter(|reply| reply.body.contains("declined")));
    assert!(reply.status == 503 && reply.body.contains(words), "{}", reply.body);
    assert!(pair.site.log("heddle1.log").contains(words));
    assert_eq!((pair.role(1).unwrap().as_str(), all_nodes(pair)), ("STANDBY", before));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn heddle_stays_a_standby_says_why_and_writes_nothing() {
    let pair = Pair::new(&[]);
    let only_of_stock = [
        ("yarn.scheduler.capacity.root.queues", "default,old"),
        ("yarn.scheduler.capacity.root.old.capacity", "0"),
        ("yarn.scheduler.capacity.root.old.maximum-applications", "9"),
    ];
    add_to_site(&pair.conf(0).join("capacity-scheduler.xml"), &only_of_stock).unwrap();
    let mut mixed = Mixed::start(&pair);
    submit_managed(mixed.web(), 1, "default", "true");
    submit_managed(mixed.web(), 2, "old", "true");
    let (is_whole, report) = preflight(mixed.command("preflight"));
    assert!(!is_whole && report["lost"][0]["what"] == "application_1_0002", "{report:#}");
    assert_eq!(
        (items(&report["lost"]).len(), &report["adopted"][0]["id"]),
        (1, &"application_1_0001".into())
    );
    mixed.stock.take().unwrap().process().stop().unwrap();
    assert_declines(&pair, "application_1_0002");

    let (version, damaged) =
        (format!("{ROOT}/RMVersionNode"), format!("{ROOT}/RMAppRoot/application_1_0003"));
    let (keys, epoch) = (format!("{ROOT}/AMRMTokenSecretManagerRoot"), format!("{ROOT}/EpochNode"));
    let stored = all_nodes(&pair);
    for (path, bad, good, words) in [
        (&*version, &b"\x08\x02\x10\0"[..], Some(&b"\x08\x01\x10\x05"[..]), "has version 2.0"),
        (&damaged, b"\xff", None, "application_1_0003"),
        (&damaged, b"", None, "remove it from RMAppRoot"),
        (&keys, b"", Some(&stored[&keys]), "it is empty; running work depends on it"),
        (&epoch, b"", Some(&stored[&epoch]), "EpochNode of Hadoop's state cannot be read"),
        (ROOT, b"/heddle/other", Some(b""), "belongs to the cluster of /heddle/other"),
    ] {
        set(&pair, path, Some(bad));
        assert_declines(&pair, words);
        set(&pair, path, good);
    }
    let addresses = pair.conf(1).join("core-site.xml");
    let usual = fs::read_to_string(&addresses).unwrap();
    fs::write(&addresses, usual.replace("127.0.0.1", "localhost")).unwrap();
    assert_declines(&pair, "belongs to a cluster with a manager on 127.0.0.1");
    fs::write(&addresses, usual).unwrap();

    let stock = pair.stock(0);
    pair.await_role(0, "ACTIVE");
    assert_eq!(numbers(mixed.web()), [1, 2]);
    drop(stock);
    let _heddle = pair.heddle_with(1, &["--accept-losses"]);
    pair.await_role(1, "ACTIVE");
    mixed.leader = 1;
    let states = BTreeMap::from_iter(
        mixed.apps().iter().map(|app| (app["id"].to_string(), app["state"].clone())),
    );
    assert_eq!(Vec::from_iter(states.into_values()), ["ACCEPTED", "KILLED"]);
}

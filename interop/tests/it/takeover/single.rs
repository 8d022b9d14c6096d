//! A manager that has no standby, swapped on its own addresses.

use super::records::submit_managed;
use super::*;
use crate::real_jobs::start_hdfs;

const SETTINGS: [(&str, &str); 4] = [
    ("heddle.console.configurator.acl", "*"),
    ("yarn.resourcemanager.recovery.enabled", "true"),
    ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "1000"),
    ("yarn.node-labels.enabled", "true"),
];

/// `folder` is where stock keeps its labels, its attributes and its queues.
fn swaps_under_running_work(site: &Site, folder: &str, more: &[(&str, &str)]) {
    let (labels, queues) = (format!("{folder}/labels"), format!("{folder}/queues"));
    let attributes = format!("{folder}/attributes");
    let folders = [
        ("yarn.node-labels.fs-store.root-dir", &*labels),
        ("yarn.scheduler.configuration.fs.path", &queues),
        ("yarn.scheduler.configuration.leveldb-store.path", &queues),
        ("yarn.node-attribute.fs-store.root-dir", &attributes),
    ];
    add_to_site(&site.conf.join("yarn-site.xml"), &[&folders[..], more].concat()).unwrap();
    let command = |name| from_runbook(site, name, &site.conf, &site.path("data"));
    let serve =
        || HeddleServer::start_command(&mut command("serve"), &site.path("heddle.log")).unwrap();
    let (mut stock, node) = (site.stock(), site.node("n1"));
    let mut job = site.run_until("go");
    site.await_app(|app| app["runningContainers"] == 1);
    let ran = site.path("ran").display().to_string();
    let in_term = |term: usize| {
        site.await_node(&node, "RUNNING");
        let transcript = site.yarn(&[
            "nodeattributes -attributestonodes",
            &format!("nodeattributes -add localhost:term{term}=value{term}"),
            &format!("rmadmin -addToClusterNodeLabels term{term}"),
            &format!("schedulerconf -add root.term{term}:capacity=0"),
        ]);
        let known = [
            site.rest("get-node-labels").to_string(),
            site.rest("scheduler").to_string(),
            transcript,
        ];
        assert!(
            (0..term)
                .all(|earlier| known.iter().all(|all| all.contains(&format!("term{earlier}")))),
            "{known:?}"
        );
        submit_managed(site.ports.site(), term + 1, "default", &format!("echo {term} >> {ran}"));
        let route = format!("apps/application_1_{:04}", term + 1);
        eventually("both its attempts", || {
            (site.rest(&route)["app"]["state"] == "FAILED").then_some(())
        });
    };
    in_term(0);
    let (is_safe, report) = preflight(command("preflight"));
    assert!(is_safe, "{report}");
    stock.process().stop().unwrap();

    let heddle = serve();
    in_term(1);
    assert!(output_of(&mut command("export")).unwrap_err().to_string().contains("stop it first"));
    heddle.stop().unwrap();
    // Only the export can bring these to Hadoop's stores.
    let edit = [("yarn.scheduler.capacity.root.term1.maximum-capacity", "61")];
    add_to_site(&site.conf.join("capacity-scheduler.xml"), &edit).unwrap();
    for file in ["labels/nodelabel.mirror", "attributes/nodeattribute.mirror"] {
        let file = std::path::Path::new(folder).join(file);
        if file.exists() {
            std::fs::write(file, "").unwrap();
        }
    }
    let mut another = from_runbook(site, "serve", &site.conf, &site.path("other"));
    assert!(
        output_of(&mut another).unwrap_err().to_string().contains("Heddle has already taken over")
    );
    assert!(output_of(&mut command("export")).unwrap().contains("applications: 3, not ended: 1"));

    let stock = site.stock();
    assert!(site.rest("scheduler").to_string().contains("\"maxCapacity\":61"));
    in_term(2);
    drop(stock);
    assert!(
        output_of(&mut command("export")).unwrap_err().to_string().contains("is the newer one")
    );
    let heddle = serve();
    in_term(3);
    site.signal("go");
    assert!(job.wait(TIMEOUT).unwrap().success(), "{}", job.log_tail());
    assert_eq!(site.log("ran").replace('\n', ""), "00112233");
    assert_eq!(site.log("n1/server.log").matches("from SCHEDULED to RUNNING").count(), 9);

    // Stock is started again, and the export is forgotten.
    heddle.stop().unwrap();
    let stock = site.stock();
    let (is_safe, report) = preflight(command("preflight"));
    assert!(!is_safe && report["lost"].to_string().contains("the older one"), "{report}");
    drop(stock);
    for (name, words) in [("export", "is the newer one"), ("serve", "is the older one")] {
        assert!(output_of(&mut command(name)).unwrap_err().to_string().contains(words));
    }
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn with_its_state_in_zookeeper_its_queues_in_leveldb_and_the_rest_in_files() {
    let site = Site::new(&SETTINGS);
    let zookeeper = ZooKeeper::start(site.dir.path()).unwrap();
    let class = "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore";
    let more = [
        ("yarn.resourcemanager.store.class", class),
        ("yarn.scheduler.configuration.store.class", "leveldb"),
        ("hadoop.zk.address", &zookeeper.address().to_string()),
    ];
    swaps_under_running_work(&site, &site.dir.path().display().to_string(), &more);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn with_all_of_it_in_hdfs() {
    if !is_isolated() {
        return;
    }
    let site = Site::new(&SETTINGS);
    let _hdfs = start_hdfs(&site);
    swaps_under_running_work(
        &site,
        "/yarn",
        &[
            ("yarn.resourcemanager.fs.state-store.uri", "/yarn/state"),
            ("yarn.scheduler.configuration.store.class", "fs"),
        ],
    );
}

//! The README and the guides, followed as they are written.

mod operator;

use std::fs;
use std::os::unix::fs::symlink;

use heddle_interop::*;
pub use operator::{Operator, arguments_of_unit};

use crate::real::*;

/// Each is followed by a test below, but for `secure-cluster`, whose test is with those of the secure web.
const FOLLOWED: &str = "charge container-size drain install labels-and-gpus monitor preemption \
    secure-cluster share standby troubleshooting try-it upgrade";

const SHORT_WAIT: (&str, &str) =
    ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "1000");

#[track_caller]
fn follow(operator: &mut Operator, guide: &str, expected: &[&str]) {
    let printed = operator.follow(&format!("docs/guides/{guide}.md"));
    for words in expected {
        assert!(printed.contains(words), "{guide} did not print {words}:\n{printed}");
    }
}

#[test]
fn no_guide_is_left_out() {
    let pages = ManualPage::all_in(&["docs/guides"]).unwrap();
    let mut names = Vec::from_iter(pages.iter().map(|page| page.path.file_stem().unwrap()));
    names.sort();
    assert_eq!(names, Vec::from_iter(FOLLOWED.split_whitespace()));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn the_readme_runs_a_command_a_spark_job_and_the_demo() {
    // The local cluster takes Hadoop's usual ports, and other tests start one too.
    if !is_isolated() {
        return;
    }
    let site = Site::new(&[]);
    let mut operator = Operator::new(site.dir.path(), &site.ports);
    symlink(env!("CARGO_MANIFEST_DIR"), site.path("interop")).unwrap();
    let mut spark = site.tools.spark_submit(&site.conf, site.dir.path()).unwrap();
    operator.install("spark-submit", spark.env_remove("HADOOP_CONF_DIR"), 0);
    operator.replace("cargo run --release -p heddle-yarn --", "heddle");
    operator.replace("target/release", "bin");
    operator.export("HOME", site.dir.path());
    operator.export("SPARK_LOCAL_IP", "127.0.0.1");
    operator.run("export -n HADOOP_CONF_DIR XDG_DATA_HOME");
    assert!(operator.follow("README.md").starts_with("hi\nhi\nhi\n"));
    let apps = operator.run("heddle apps");
    assert_eq!(apps.matches("SUCCEEDED").count(), 2, "{apps}");
    assert!(site.log("heddle1.log").contains("This is a demo"));
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_cluster_is_tried_moved_and_moved_back_under_a_running_job() {
    let site = Site::new(&[("yarn.resourcemanager.recovery.enabled", "true"), SHORT_WAIT]);
    let store = format!("file://{}", site.path("store").display());
    let store = [("yarn.resourcemanager.fs.state-store.uri", store)];
    add_to_site(&site.conf.join("yarn-site.xml"), &store).unwrap();
    let mut operator = Operator::new(site.dir.path(), &site.ports);
    operator.replace("--for 24h", "--for 5s");
    operator.run("yarn --daemon start resourcemanager");
    let (node, mut job) = (site.node("n1"), site.run_until("go"));
    let app = site.await_app(|app| app["runningContainers"] == 1);
    follow(&mut operator, "try-it", &["no errors", "recorded", app["id"].as_str().unwrap()]);

    operator.follow("docs/moving.md");
    assert!(site.log("heddle0.log").contains("Heddle is ready"));
    site.await_node(&node, "RUNNING");
    site.signal("go");
    assert!(job.wait(TIMEOUT).unwrap().success(), "{}", job.log_tail());
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_cluster_is_installed_shared_and_kept_running() {
    let groups = ("hadoop.user.group.static.mapping.overrides", "ana=dev;eve=;");
    let site = Site::new(&[SHORT_WAIT, groups]);
    let stopped = [("yarn.scheduler.capacity.root.default.state", "STOPPED")];
    add_to_site(&site.conf.join("capacity-scheduler.xml"), &stopped).unwrap();
    let mut operator = Operator::new(site.dir.path(), &site.ports);
    for (host, here) in [("gpu1", "localhost"), ("gpu2", "127.0.0.2"), ("worker17", "localhost")] {
        operator.replace(&format!("{host}.example.com"), here);
    }
    operator.replace("--since 2027-01-01 --until 2027-02-01", "--since 1d");
    follow(&mut operator, "install", &["root.default"]);
    let node = site.node("n1");

    follow(&mut operator, "share", &["root.engineering.dev"]);
    assert_eq!(operator.run("HADOOP_USER_NAME=ana heddle run -- echo hi"), "hi\n");
    for (user, queue) in [("eve", "marketing"), ("ana", "qa")] {
        let submit = format!("! HADOOP_USER_NAME={user} heddle run --queue {queue} -- true 2>&1");
        let refusal = operator.run(&submit);
        assert!(refusal.contains("acl_submit_applications"), "{refusal}");
    }
    follow(&mut operator, "charge", &["root.engineering.dev", r#""ana",1"#, "SUCCEEDED"]);
    follow(&mut operator, "preemption", &["FOR APPLICATION"]);
    assert_eq!(operator.run("heddle queues --json").matches(r#""preemptable": true"#).count(), 5);
    follow(&mut operator, "monitor", &["heddle_active 1"]);
    follow(&mut operator, "troubleshooting", &["active\n"]);
    follow(&mut operator, "upgrade", &[]);
    assert!(site.path("backups/history.sqlite").exists());
    assert!(operator.run("heddle apps").contains("SUCCEEDED"));
    follow(&mut operator, "container-size", &["MAX ALLOCATION"]);
    follow(&mut operator, "labels-and-gpus", &["dev [gpu]"]);
    operator.run("heddle queues | grep -E '^root.engineering.dev .gpu. +100% '");
    assert_eq!(site.await_node(&node, "RUNNING")["nodeLabels"][0], "gpu");
    fs::write(site.conf.join("yarn.exclude"), "").unwrap();
    follow(&mut operator, "drain", &["DECOMMISSION"]);
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn a_standby_is_added_and_takes_over() {
    let site = Site::new(&[("yarn.resourcemanager.ha.id", "${env.MANAGER_ID:-rm1}")]);
    let (zookeeper, other) =
        (ZooKeeper::start(site.dir.path()).unwrap(), ManagerPorts::reserve().unwrap());
    let mut operator = Operator::new(site.dir.path(), &site.ports);
    for (id, ports) in [("rm1", &site.ports), ("rm2", &other)] {
        let own = ports.properties().into_iter().map(|(key, at)| (format!("{key}.{id}"), at));
        add_to_site(&site.conf.join("core-site.xml"), &Vec::from_iter(own)).unwrap();
        operator.replace(&format!("{id}.example.com:8088"), ports.web.address());
        operator.replace(&format!("{id}.example.com"), "127.0.0.1");
    }
    let quorum = "zk1.example.com:2181,zk2.example.com:2181,zk3.example.com:2181";
    operator.replace(quorum, zookeeper.address());
    operator.run("systemctl start heddle");
    let _job = site.run_until("go");
    let app = site.await_app(|_| true);

    follow(&mut operator, "standby", &["active\nstandby"]);
    let route = format!("apps/{}", app["id"].as_str().unwrap());
    eventually("the application on the other manager", || {
        other.site().text("/prometheus").ok().filter(|all| all.contains("\nheddle_active 1\n"))?;
        other.site().rest(&route).ok()
    });
    eventually("a standby that is ready", || {
        let all = site.ports.site().text("/prometheus").ok()?;
        (all.contains("\nheddle_active 0\n") && all.contains("\nheddle_standby_unready 0\n"))
            .then_some(())
    });
}

//! Each key of stock's is read by Heddle, or is in the manual's list of those that have no meaning.

use std::collections::{BTreeMap, BTreeSet};

use heddle_config::{Cause, Config, Diagnostic, Environment, Properties};
use heddle_interop::*;
use heddle_model::Place;
use heddle_model::settings::CAPACITY_PREFIX;
use wildmatch::WildMatch;

const MANUAL: &str = include_str!("../../../docs/configuration.md");

/// The schedulers' constants that look like a queue's key, and are values or only parts of keys.
const NOT_KEYS: &str = "capacity-scheduler.xml fair-scheduler.xml root default fifo fair w weight \
    fifo-with-partitions fifo-for-pending-apps legacy json userlimit_first utilization \
    priority-utilization user-settings leaf-queue-template min-resource max-resource";

/// Many keys are read only while some feature is on, so each is tried in all these clusters.
const CLUSTERS: [&str; 4] = [
    "C.root.queues=a,b,c,d C.root.a.capacity=50 C.root.b.capacity=25 C.root.c.capacity=25
     C.root.a.ordering-policy=fair C.root.b.auto-create-child-queue.enabled=true
     C.root.c.auto-queue-creation-v2.enabled=true C.mapping-rule-format=json
     C.root.d.capacity=0 C.root.d.queues=e C.root.d.e.capacity=100
     C.multi-node-placement-enabled=true C.workflow-priority-mappings=w:a:1
     C.ordering-policy.priority-utilization.underutilized-preemption.enabled=true
     RM.scheduler.monitor.enable=true
     RM.scheduler.monitor.policies=P.QueueConfigurationAutoRefreshPolicy,P.AutoCreatedQueueDeletionPolicy
     RM.submission-preprocessor.enabled=true RM.submission-preprocessor.file-path=rules
     RM.application-tag-based-placement.enable=true RM.resource-profiles.enabled=true
     RM.placement-constraints.handler=placement-processor RM.webapp.rest-csrf.enabled=true
     RM.nodemanagers.heartbeat-interval-scaling-enable=true RM.nodemanagers.heartbeat-interval-max-ms=2000
     RM.recovery.enabled=true yarn.node-labels.enabled=true yarn.log-aggregation-enable=true
     yarn.scheduler.configuration.store.class=fs
     yarn.timeline-service.enabled=true yarn.system-metrics-publisher.enabled=true",
    "RM.ha.enabled=true RM.ha.rm-ids=a,b RM.hostname.a=a RM.hostname.b=b RM.cluster-id=c
     RM.recovery.enabled=true RM.zk-address=z:1 yarn.scheduler.configuration.store.class=zk
     RM.store.class=org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore
     hadoop.security.authentication=kerberos hadoop.http.authentication.type=kerberos
     RM.principal=rm/a@R RM.keytab=k C.schedule-asynchronously.enable=true",
    "RM.recovery.enabled=true yarn.scheduler.configuration.store.class=leveldb
     RM.store.class=org.apache.hadoop.yarn.server.resourcemanager.recovery.LeveldbRMStateStore
     yarn.http.policy=HTTPS_ONLY yarn.timeline-service.enabled=true yarn.system-metrics-publisher.enabled=true
     RM.scheduler.class=F.FairScheduler yarn.scheduler.fair.continuous-scheduling-enabled=true
     yarn.scheduler.fair.locality-delay-node-ms=1",
    "RM.scheduler.class=F.FairScheduler yarn.scheduler.fair.locality.threshold.node=1
     RM.configuration.provider-class=org.apache.hadoop.yarn.FileSystemBasedConfigurationProvider",
];

/// Writes out the abbreviations of the manual and of this file.
fn in_full(text: &str) -> String {
    const SCHEDULERS: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler";
    text.replace("RM.", "yarn.resourcemanager.")
        .replace("TS.", "yarn.timeline-service.")
        .replace("C.", CAPACITY_PREFIX)
        .replace("P.", &format!("{SCHEDULERS}.capacity."))
        .replace("F.", &format!("{SCHEDULERS}.fair."))
}

/// The keys in the table under one of the manual's headings.
fn listed_under(heading: &str) -> Vec<String> {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    let quoted = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(in_full);
    quoted.filter(|key| key.starts_with("yarn.") || key.starts_with("security.")).collect()
}

/// What loading says of `key`, in a cluster that sets it to `value`.
fn findings(cluster: &str, key: &str, value: &str) -> Vec<Diagnostic> {
    let (mut properties, cluster) = (Properties::new(), in_full(cluster));
    for (key, value) in cluster.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        properties.set(key, value, None);
    }
    let place = Place::new(std::path::Path::new("probe.xml"), 1);
    properties.set("loop", "${loop.again}", None);
    properties.set("loop.again", "x${loop}", None);
    properties.set(key, value, Some(place.clone()));
    let all = Config::from_properties(&properties, &Environment::of_user("yarn")).diagnostics;
    all.into_iter().filter(|found| found.place.as_ref() == Some(&place)).collect()
}

/// Only a key that is read can be found to have a value that never ends.
fn is_read(key: &str) -> bool {
    let has_tried = |found: &Diagnostic| found.message.contains("cannot be expanded");
    CLUSTERS.iter().any(|cluster| findings(cluster, key, "${loop}").iter().any(has_tried))
}

/// Stock's keys, each with its default if `yarn-default.xml` has one.
fn stocks_keys() -> BTreeMap<String, String> {
    let (conf, ports) = (tempfile::tempdir().unwrap(), ManagerPorts::reserve().unwrap());
    write_single_queue_conf(conf.path(), &ports, &[]).unwrap();
    let mut java = Tools::find().unwrap().program("ListKeys", conf.path()).unwrap();
    let (mut keys, mut kinds) = (BTreeMap::new(), BTreeSet::new());
    for line in output_of(&mut java).unwrap().lines() {
        let (kind, text) = line.split_once(' ').unwrap();
        let (name, default) =
            text.split_once(' ').filter(|_| kind == "default").unwrap_or((text, ""));
        let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
        let key = if name.ends_with('.') || NOT_KEYS.split_whitespace().any(|other| other == name) {
            continue;
        } else if name.starts_with("yarn.") || kind == "default" {
            name.to_owned()
        } else if name.starts_with("underutilized-preemption.") {
            format!("{CAPACITY_PREFIX}ordering-policy.priority-utilization.{name}")
        } else if name.chars().all(is_word) && !name.starts_with('.') {
            // Each goes to a queue of the first cluster that has a use for it.
            let queue = match name.split('.').next() {
                _ if name.contains("queue-auto-removal") => "c.auto-queue-creation-v2.template",
                Some("auto-create-child-queue") => "b",
                Some("auto-queue-creation-v2") => "c",
                Some("allow-zero-capacity-sum") => "d",
                _ => "a",
            };
            format!("{CAPACITY_PREFIX}root.{queue}.{name}")
        } else {
            continue;
        };
        kinds.insert(kind.to_owned());
        keys.entry(key).or_insert(default.to_owned());
    }
    assert_eq!(kinds.len(), 3, "{kinds:?}");
    keys
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn each_key_of_stocks_is_read_or_is_listed_as_having_no_meaning() {
    let (keys, meaningless) = (stocks_keys(), listed_under("Keys that have no meaning here"));
    let patterns = Vec::from_iter(meaningless.iter().map(|pattern| WildMatch::new(pattern)));
    let mut faults = Vec::new();
    for (key, default) in &keys {
        if !patterns.iter().any(|pattern| pattern.matches(key)) && !is_read(key) {
            faults.push(format!("{key} is ignored in silence"));
        }
        // Distributions write most defaults out, which must give no alarm.
        for found in findings("", key, default) {
            if found.cause == Cause::Unsupported || found.message.contains("no such setting") {
                faults.push(format!("at its default, {}", found.message));
            }
        }
    }
    let unused = patterns.iter().filter(|pattern| !keys.keys().any(|key| pattern.matches(key)));
    faults.extend(unused.map(|pattern| format!("stock has no {pattern}")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    println!("stock has {} keys", keys.len());
}

#[test]
fn each_key_that_the_manual_lists_as_not_implemented_gives_a_warning() {
    let keys = listed_under("Not implemented");
    assert!(keys.contains(&"yarn.webapp.api-service.enable".to_owned()), "{keys:?}");
    for key in keys {
        let all = ["true", "false", "2", "3"].map(|value| findings(CLUSTERS[0], &key, value));
        let is_named = |found: &Diagnostic| found.cause == Cause::Unsupported && !found.is_error();
        assert!(all.iter().flatten().any(is_named), "{key}: {all:?}");
    }
}

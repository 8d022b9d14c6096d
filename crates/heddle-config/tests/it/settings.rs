//! The values that the keys outside the queue tree give.

use std::time::Duration;

use heddle_config::{Topology, load};
use heddle_model::settings::{LabelSource, ManagerSettings};
use heddle_model::{Acl, Resources};

use crate::{DOMINANT, config, despite_warnings, dir_with, env, load_lines};

#[test]
fn an_empty_directory_gives_the_models_defaults() {
    let (config, warnings) = load(dir_with(&[]).path(), &env()).into_result().unwrap();
    assert_eq!(warnings, []);
    assert_eq!(config.manager, ManagerSettings::default());
    assert_eq!(config.node.size, Resources::new(8192, 8));
    assert_eq!((config.node.address, config.node.local_dirs), (None, None));
    assert_eq!(config.topology, Topology::None);
}

#[test]
fn addresses_follow_the_hostname_unless_they_are_set() {
    let config = config(&[
        "yarn.resourcemanager.hostname=localhost",
        "yarn.resourcemanager.scheduler.address=${yarn.resourcemanager.hostname}:0",
        "yarn.resourcemanager.admin.address= 127.0.0.1\n",
        "yarn.resourcemanager.webapp.address=[::1]:80",
        "yarn.nodemanager.hostname=localhost",
    ]);
    let all = config.addresses;
    let found = [all.client, all.scheduler, all.admin, all.web, config.node.address.unwrap()];
    let expected = ["localhost:8032", "localhost:0", "127.0.0.1:8033", "[::1]:80", "localhost:0"];
    assert_eq!(found.map(|address| address.value.to_string()), expected);
}

#[test]
fn the_managers_keys_are_read() {
    let manager = config(&[
        "yarn.admin.acl= ops",
        "yarn.am.liveness-monitor.expiry-interval-ms=2m",
        "yarn.resourcemanager.am.max-attempts=4",
        "yarn.node-labels.enabled=true",
        "yarn.node-labels.configuration-type=distributed",
    ])
    .manager;
    assert_eq!(manager.admins.value, Acl::parse("yarn ops"));
    assert_eq!(manager.master_expiry.value, Duration::from_secs(120));
    assert_eq!((manager.default_max_attempts, manager.highest_max_attempts), (4, 4));
    assert_eq!(manager.label_source, LabelSource::Nodes);
}

#[test]
fn custom_resources_reach_the_scheduler_and_the_node() {
    let config = config(&[
        DOMINANT,
        "yarn.resource-types=yarn.io/gpu, disk",
        "yarn.resource-types.disk.units=Mi",
        "yarn.resource-types.yarn.io/gpu.maximum-allocation=2",
        "yarn.resource-types.memory-mb.minimum-allocation=512",
        "yarn.nodemanager.resource.cpu-vcores=-1",
        "yarn.nodemanager.resource-type.disk=2Gi",
        "yarn.nodemanager.local-dirs=file:///a, ${user.home}/b",
    ]);
    let scheduler = config.manager.scheduler;
    let largest: Vec<i64> = scheduler.largest_container.value.amounts().collect();
    assert_eq!(largest, [8192, 4, 2, Resources::LARGEST_AMOUNT]);
    assert_eq!(scheduler.minimum_allocation, Resources::new(512, 1));
    assert_eq!(config.node.size, Resources::new(8192, 8).with(3, 2048));
    assert_eq!(config.node.local_dirs, Some(vec!["/a".into(), "/home/yarn/b".into()]));
}

#[test]
fn static_groups_keep_their_order() {
    let groups = config(&["hadoop.user.group.static.mapping.overrides=ana=staff,ops;bo=;"]).groups;
    assert_eq!(groups.overrides["ana"], ["staff".into(), "ops".into()]);
    assert_eq!(groups.overrides["bo"], []);
}

#[test]
fn a_rack_table_is_read_and_a_bad_line_is_pointed_at() {
    let dir = dir_with(&[("racks", "\u{feff}n1 /r1\r\n\r\n# old\r\n  n2\t/r2 \r\nn3,/r3\r\n")]);
    let loaded = load_lines(&[
        "net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping",
        &format!("net.topology.table.file.name={}/racks", dir.path().display()),
    ]);
    let (config, warnings) = loaded.into_result().unwrap();
    let table = [("n1".into(), "/r1".into()), ("n2".into(), "/r2".into())];
    assert_eq!(config.topology, Topology::Table(table.into()));
    assert_eq!(warnings.iter().map(|w| w.place.as_ref().unwrap().line()).collect::<Vec<_>>(), [5]);
}

#[test]
fn the_timeline_server_is_published_to_if_both_switches_are_on_and_it_has_version_1() {
    let on = [
        "yarn.timeline-service.enabled=true",
        "yarn.resourcemanager.system-metrics-publisher.enabled=true",
        "yarn.timeline-service.hostname=history",
    ];
    for (more, address) in [
        ("yarn.timeline-service.version=1.5f", Some("history:8188")),
        (
            "yarn.timeline-service.webapp.address=${yarn.timeline-service.hostname}:1",
            Some("history:1"),
        ),
        ("yarn.timeline-service.versions=1.5f,2.0f", Some("history:8188")),
        ("yarn.timeline-service.version=2.0f", None),
        ("yarn.timeline-service.enabled=false", None),
        ("yarn.system-metrics-publisher.enabled=false", None),
    ] {
        let timeline = despite_warnings(&[&on[..], &[more]].concat()).timeline;
        assert_eq!(timeline.map(|set| set.address.to_string()).as_deref(), address, "{more}");
    }
}

#[test]
fn an_odd_limit_that_hadoop_starts_with_is_a_warning() {
    for line in [
        "yarn.scheduler.skip.node.multiplier=0",
        "yarn.resourcemanager.metrics.runtime.buckets=-5",
        "yarn.app.attempt.diagnostics.limit.kc=0",
    ] {
        let (config, warnings) = crate::load_lines(&[line]).into_result().unwrap();
        assert_eq!(warnings.len(), 1, "{line}: {warnings:?}");
        assert_eq!(config.manager.missed_heartbeats, 2);
    }
}

//! What Hadoop knows of keys before it reads any file: old names, and defaults.

/// The key that replaced `key`, or `key` itself.
pub(super) fn current_name(key: &str) -> &str {
    match key {
        "fs.default.name" => "fs.defaultFS",
        "topology.node.switch.mapping.impl" => "net.topology.node.switch.mapping.impl",
        "topology.script.file.name" => "net.topology.script.file.name",
        "topology.script.number.args" => "net.topology.script.number.args",
        "yarn.resourcemanager.display.per-user-apps" => "yarn.webapp.filter-entity-list-by-user",
        "yarn.resourcemanager.system-metrics-publisher.enabled" => {
            "yarn.system-metrics-publisher.enabled"
        }
        _ => key,
    }
}

/// The defaults that a `${...}` in one of the settings that we read may plausibly refer to, and
/// those that tools ask `/conf` for.
#[rustfmt::skip]
pub(super) const DEFAULTS: &[(&str, &str)] = &[
    ("fs.defaultFS", "file:///"),
    ("hadoop.http.authentication.type", "simple"),
    ("hadoop.security.authentication", "simple"),
    ("hadoop.security.authorization", "false"),
    ("hadoop.tmp.dir", "/tmp/hadoop-${user.name}"),
    ("yarn.acl.enable", "false"),
    ("yarn.admin.acl", "*"),
    ("yarn.am.liveness-monitor.expiry-interval-ms", "900000"),
    ("yarn.cluster.max-application-priority", "0"),
    ("yarn.http.policy", "HTTP_ONLY"),
    ("yarn.log-aggregation-enable", "false"),
    ("yarn.nm.liveness-monitor.expiry-interval-ms", "600000"),
    ("yarn.node-labels.enabled", "false"),
    ("yarn.nodemanager.address", "${yarn.nodemanager.hostname}:0"),
    ("yarn.nodemanager.hostname", "0.0.0.0"),
    ("yarn.nodemanager.local-dirs", "${hadoop.tmp.dir}/nm-local-dir"),
    ("yarn.nodemanager.log-dirs", "${yarn.log.dir}/userlogs"),
    ("yarn.nodemanager.resource.cpu-vcores", "-1"),
    ("yarn.nodemanager.resource.memory-mb", "-1"),
    ("yarn.nodemanager.webapp.address", "${yarn.nodemanager.hostname}:8042"),
    ("yarn.resourcemanager.address", "${yarn.resourcemanager.hostname}:8032"),
    ("yarn.resourcemanager.admin.address", "${yarn.resourcemanager.hostname}:8033"),
    ("yarn.resourcemanager.am.max-attempts", "2"),
    ("yarn.resourcemanager.ha.enabled", "false"),
    ("yarn.resourcemanager.hostname", "0.0.0.0"),
    ("yarn.resourcemanager.max-completed-applications", "1000"),
    ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "1000"),
    ("yarn.resourcemanager.resource-tracker.address", "${yarn.resourcemanager.hostname}:8031"),
    ("yarn.resourcemanager.scheduler.address", "${yarn.resourcemanager.hostname}:8030"),
    ("yarn.resourcemanager.scheduler.class", "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler"),
    ("yarn.resourcemanager.webapp.address", "${yarn.resourcemanager.hostname}:8088"),
    ("yarn.resourcemanager.webapp.https.address", "${yarn.resourcemanager.hostname}:8090"),
    ("yarn.scheduler.maximum-allocation-mb", "8192"),
    ("yarn.scheduler.maximum-allocation-vcores", "4"),
    ("yarn.scheduler.minimum-allocation-mb", "1024"),
    ("yarn.scheduler.minimum-allocation-vcores", "1"),
    ("yarn.timeline-service.enabled", "false"),
];

pub(super) fn default(key: &str) -> Option<&'static str> {
    DEFAULTS.iter().find(|(known, _)| *known == key).map(|(_, value)| *value)
}

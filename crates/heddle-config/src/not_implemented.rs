//! Hadoop's settings that Heddle does not implement, and whose loss changes behaviour.

use When::{On, OtherThan, Set};
use heddle_model::settings::MONITOR_POLICIES;

use crate::reader::Reader;
use crate::{Diagnostic, capacity, java};

/// When a key asks for something.
enum When {
    On,
    Set,
    OtherThan(&'static str),
    /// The monitor runs this policy.
    Policy(&'static str),
}

/// The key, when it counts, and what happens instead.
#[rustfmt::skip]
const NOT_IMPLEMENTED: &[(&str, When, &str)] = &[
    ("hadoop.http.cross-origin.enabled", On, "pages of other sites cannot read the REST API"),
    ("yarn.federation.enabled", On, "this manager joins no federation"),
    ("yarn.node-attribute.fs-store.root-dir", Set, "nodes have no attributes"),
    ("yarn.node-labels.exclusive-enforced-partitions", Set, "requests keep the label that they ask for"),
    ("yarn.node-labels.fs-store.root-dir", Set, "the labels stored there are not read; while Hadoop's manager still runs, save them with `heddle import-labels http://HOST:8088`"),
    ("yarn.resourcemanager.application-master-service.processors", Set, "no such processor is run"),
    ("yarn.resourcemanager.application-tag-based-placement.enable", On, "tags do not affect placement"),
    ("yarn.resourcemanager.configuration.provider-class", OtherThan("org.apache.hadoop.yarn.LocalConfigurationProvider"), "only the conf directory is read"),
    ("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation", On, "an AM never borrows a shared partition"),
    ("yarn.resourcemanager.node-labels.am.default-node-label-expression", Set, "an AM takes its queue's default label"),
    ("yarn.resourcemanager.nodemanager.minimum.version", OtherThan("NONE"), "a node of any version may join"),
    ("yarn.resourcemanager.nodemanagers.heartbeat-interval-scaling-enable", On, "all nodes heartbeat at one pace"),
    ("yarn.resourcemanager.opportunistic-container-allocation.enabled", On, "there are no opportunistic containers"),
    ("yarn.resourcemanager.placement-constraints.handler", OtherThan("disabled"), "placement constraints are not served"),
    ("yarn.resourcemanager.reservation-system.enable", On, "capacity cannot be booked ahead"),
    ("yarn.resourcemanager.resource-profiles.enabled", On, "there are no resource profiles"),
    ("yarn.resourcemanager.resource-tracker.nm.ip-hostname-check", On, "a node whose address has no name may join"),
    (MONITOR_POLICIES, When::Policy(capacity::AUTO_REFRESH_POLICY), "queues change only when refreshed by command"),
    ("yarn.resourcemanager.submission-preprocessor.enabled", On, "submissions are taken as they come"),
    ("yarn.resourcemanager.webapp.cross-origin.enabled", On, "pages of other sites cannot read the REST API"),
    ("yarn.scheduler.capacity.multi-node-placement-enabled", On, "nodes are not sorted by a policy"),
    ("yarn.scheduler.capacity.ordering-policy.priority-utilization.underutilized-preemption.enabled", On, "a queue's priority is no ground for preemption"),
    ("yarn.scheduler.configuration.store.class", OtherThan("file"), "queues come from the files, and scheduler-conf writes to them, not to that store; while Hadoop's manager still runs, save http://HOST:8088/ws/v1/cluster/scheduler-conf as capacity-scheduler.xml"),
    ("yarn.scheduler.include-port-in-node-name", On, "requests name a node by its host alone"),
    ("yarn.system-metrics-publisher.enabled", On, "nothing is published to the timeline service"),
    ("yarn.timeline-service.enabled", On, "nothing is published to the timeline service"),
];

pub(crate) fn warn(reader: &Reader) {
    let policies = capacity::monitor_policies(reader);
    for (key, when, instead) in NOT_IMPLEMENTED {
        let asked = match when {
            On => reader.flag(key, false),
            Set => reader.trimmed(key).is_some(),
            OtherThan(usual) => reader
                .text(key)
                .is_some_and(|text| !java::trim(&text.value).eq_ignore_ascii_case(usual)),
            When::Policy(policy) => policies.iter().any(|running| running == policy),
        };
        if asked {
            let message = format!("{key} asks for what Heddle does not implement: {instead}");
            reader.report(Diagnostic::warning(message).at(reader.origin(key).place).unsupported());
        }
    }
}

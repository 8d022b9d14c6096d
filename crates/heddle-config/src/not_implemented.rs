//! Hadoop's settings that Heddle does not implement, and whose loss changes behaviour.

use When::{Off, On, OtherThan, Set};

use crate::Diagnostic;
use crate::reader::Reader;

/// When a key asks for something.
enum When {
    On,
    Off,
    Set,
    OtherThan(&'static str),
}

/// The key, when it counts, and what happens instead.
#[rustfmt::skip]
const NOT_IMPLEMENTED: &[(&str, When, &str)] = &[
    ("yarn.federation.enabled", On, "this manager joins no federation"),
    ("yarn.http.rmwebapp.custom.dao.classes", Set, "the web runs no Java class"),
    ("yarn.http.rmwebapp.custom.unwrapped.dao.classes", Set, "the web runs no Java class"),
    ("yarn.http.rmwebapp.external.classes", Set, "the web runs no Java class"),
    ("yarn.http.rmwebapp.scheduler.page.class", Set, "the web runs no Java class"),
    ("yarn.intermediate-data-encryption.enable", On, "a state that is exported to HDFS is not closed to its superuser"),
    ("yarn.node-attribute.fs-store.impl.class", OtherThan("org.apache.hadoop.yarn.server.resourcemanager.nodelabels.FileSystemNodeAttributeStore"), "attributes are not kept by that class"),
    ("yarn.node-labels.fs-store.impl.class", OtherThan("org.apache.hadoop.yarn.nodelabels.FileSystemNodeLabelsStore"), "labels are not kept by that class"),
    ("yarn.resourcemanager.opportunistic-container-allocation.enabled", On, "there are no opportunistic containers"),
    ("yarn.resourcemanager.reservation-system.enable", On, "capacity cannot be booked ahead"),
    ("yarn.resourcemanager.work-preserving-recovery.enabled", Off, "containers go on through a restart"),
    ("yarn.scheduler.app-placement-allocator.class", Set, "no Java class chooses nodes"),
    ("yarn.timeline-service.generic-application-history.store-class", OtherThan("org.apache.hadoop.yarn.server.applicationhistoryservice.NullApplicationHistoryStore"), "no history is written to that store"),
    ("yarn.tracking.url.generator", Set, "no Java class gives the link of an application that the manager has forgotten"),
    ("yarn.webapp.api-service.enable", On, "there are no YARN Services, so `yarn application -launch` and /app/v1/services fail"),
];

/// As [`NOT_IMPLEMENTED`], for the rules that keep work out of where it does not belong.
#[rustfmt::skip]
const PROTECTIVE: &[(&str, When, &str)] = &[
    ("yarn.resourcemanager.application-master-service.processors", Set, "no such processor would see the AMs' calls"),
];

impl When {
    fn holds(&self, reader: &Reader, key: &str) -> bool {
        match self {
            On => reader.flag(key, false),
            Off => !reader.flag(key, true),
            Set => reader.trimmed(key).is_some(),
            OtherThan(usual) => {
                reader.trimmed(key).is_some_and(|set| set.value.replace(' ', "") != *usual)
            }
        }
    }
}

pub(crate) fn check(reader: &Reader) {
    let problem = |instead: &str| format!("asks for what Heddle does not implement: {instead}");
    for (key, _, instead) in NOT_IMPLEMENTED.iter().filter(|(key, when, _)| when.holds(reader, key))
    {
        let warning = Diagnostic::warning(format!("{key} {}", problem(instead)));
        reader.report(warning.at(reader.origin(key).place).unsupported());
    }
    for (key, _, instead) in PROTECTIVE.iter().filter(|(key, when, _)| when.holds(reader, key)) {
        let help = "keep Hadoop's ResourceManager or, to run without this rule, remove the key";
        reader.refuse(&reader.origin(key), problem(instead), help);
    }
}

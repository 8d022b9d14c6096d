//! Hadoop's settings that Heddle does not implement, and whose loss changes behaviour.

use When::{On, Set};

use crate::Diagnostic;
use crate::reader::Reader;

/// When a key asks for something.
enum When {
    On,
    Set,
}

/// The key, when it counts, and what happens instead.
#[rustfmt::skip]
const NOT_IMPLEMENTED: &[(&str, When, &str)] = &[
    ("yarn.federation.enabled", On, "this manager joins no federation"),
    ("yarn.resourcemanager.opportunistic-container-allocation.enabled", On, "there are no opportunistic containers"),
    ("yarn.resourcemanager.reservation-system.enable", On, "capacity cannot be booked ahead"),
    ("yarn.scheduler.include-port-in-node-name", On, "requests name a node by its host alone"),
];

/// As [`NOT_IMPLEMENTED`], for the rules that keep work out of where it does not belong.
#[rustfmt::skip]
const PROTECTIVE: &[(&str, When, &str)] = &[
    ("yarn.resourcemanager.application-master-service.processors", Set, "no such processor would see the AMs' calls"),
    ("yarn.resourcemanager.application-tag-based-placement.enable", On, "applications would be placed as the user who submits them"),
];

impl When {
    fn holds(&self, reader: &Reader, key: &str) -> bool {
        match self {
            On => reader.flag(key, false),
            Set => reader.trimmed(key).is_some(),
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

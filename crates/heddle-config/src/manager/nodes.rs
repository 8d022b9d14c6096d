//! Which nodes may register, how often each heartbeats, and which are forgotten.

use std::time::Duration;

use heddle_model::settings::HeartbeatScaling;
use heddle_model::{NodeState, Setting, Version};

use crate::java;
use crate::reader::Reader;

const HEARTBEAT: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval";

pub(super) fn minimum_version(reader: &Reader) -> Option<Setting<Version>> {
    let least = reader.trimmed("yarn.resourcemanager.nodemanager.minimum.version")?;
    match &*least.value {
        "NONE" => None,
        "EqualToRM" => Some(least.map(|_| Version::new(Version::OF_HADOOP))),
        text if text.starts_with(|c: char| c.is_ascii_digit()) => {
            Some(least.map(|text| Version::new(&text)))
        }
        _ => {
            reader.warn(
                &least.origin,
                "is no version, so it keeps no node out",
                "write NONE, EqualToRM or a version such as 3.3.6",
            );
            None
        }
    }
}

pub(super) fn heartbeat_scaling(reader: &Reader, usual: Duration) -> Option<HeartbeatScaling> {
    let switch = reader.switch(&format!("{HEARTBEAT}-scaling-enable"), false);
    if !switch.value {
        return None;
    }
    let [shortest, longest] = ["min", "max"].map(|end| {
        reader
            .millis(&format!("{HEARTBEAT}-{end}-ms"))
            .map_or(Duration::from_secs(1), |set| set.value)
    });
    if shortest.is_zero() || !(shortest..=longest).contains(&usual) || shortest == longest {
        let help = format!(
            "set {HEARTBEAT}-min-ms and -max-ms to a range around {} ms",
            usual.as_millis()
        );
        reader.warn(
            &switch.origin,
            "is on, but no interval other than the usual one is allowed",
            help,
        );
        return None;
    }
    let mut factors = ["speedup", "slowdown"]
        .map(|way| reader.float(&format!("{HEARTBEAT}-{way}-factor")).map_or(1.0, |set| set.value));
    if factors.iter().any(|factor| *factor < 0.0) {
        reader.warn(
            &switch.origin,
            "is on with a negative factor, so both factors count as 1",
            "write factors from 0 up",
        );
        factors = [1.0; 2];
    }
    let [speedup, slowdown] = factors;
    Some(HeartbeatScaling { shortest, longest, speedup, slowdown })
}

pub(super) fn missed_heartbeats(reader: &Reader) -> Option<u32> {
    let key = "yarn.scheduler.skip.node.multiplier";
    reader.leniently(|| super::positive(reader, key)).map(i32::unsigned_abs)
}

/// As in Hadoop, a name that is no state matches no node.
pub(super) fn untracked_states(reader: &Reader) -> Option<Vec<NodeState>> {
    let key = "yarn.resourcemanager.node-removal-untracked.node-selective-states-to-remove";
    let names = reader.trimmed(key)?;
    let state = |name: &str| {
        let state = NodeState::ALL.iter().find(|state| state.as_str().eq_ignore_ascii_case(name));
        if state.is_none() {
            let problem = format!("has {name:?}, which is no state of a node");
            reader.warn(&names.origin, problem, "write DECOMMISSIONED, LOST or SHUTDOWN");
        }
        state.copied()
    };
    Some(java::list(&names.value).into_iter().filter_map(state).collect())
}

//! The Fair Scheduler's site keys and its allocation file.

mod allocations;
mod amounts;
mod fields;
mod queues;
mod rules;
mod source;

use std::time::Duration;

use heddle_model::settings::{
    AssignmentsPerHeartbeat, Calculator, FAIR_PREFIX, FairPreemption, FairSettings, LabelSource,
    ManagerSettings,
};
use heddle_model::{ResourceTypes, Resources, Setting};

pub(crate) use allocations::KNOWN as TOP_ELEMENTS;
pub(crate) use queues::KNOWN as QUEUE_ELEMENTS;
pub(crate) use rules::implied as implied_rules;
pub(crate) use source::locate;
pub use source::{ALLOCATION_FILE, AllocationFile, FileVersion};

use crate::reader::{Reader, period};
use crate::{java, resources};

fn key(name: &str) -> String {
    format!("{FAIR_PREFIX}{name}")
}

/// Completes `manager`, which already has all that holds for any scheduler.
pub(crate) fn read(reader: &Reader, manager: &mut ManagerSettings) {
    let settings = &mut manager.scheduler;
    let increment = increment(reader, &settings.resource_types);
    let multiple = reader.float("yarn.scheduler.reservation-threshold.increment-multiple");
    let multiple = f64::from(multiple.map_or(2.0, |multiple| multiple.value));
    let is_continuous = reader.flag(&key("continuous-scheduling-enabled"), false);
    let (assignments, dynamic_max_assign) = assignments_per_heartbeat(reader, is_continuous);
    let mut fair = FairSettings {
        reservation_threshold: increment.map(|amount| (amount as f64 * multiple) as i64),
        increment,
        size_based_weight: reader.flag(&key("sizebasedweight"), false),
        dynamic_max_assign,
        locality_rounds: locality_rounds(reader, is_continuous, manager.node_heartbeat),
        reservable_nodes: reader.float(&key("reservable-nodes")).map_or(0.05, |set| set.value),
        rules: rules::implied(reader),
        preemption: preemption(reader),
        ..FairSettings::default()
    };
    (settings.calculator, settings.assignments_per_heartbeat) = (Calculator::Dominant, assignments);
    settings.idle_queue_expiry = Some(FairSettings::IDLE_QUEUE_EXPIRY);
    match source::read(reader) {
        Some(top) => allocations::read(reader, &top, settings, &mut fair),
        None => settings.root.children.clear(),
    }
    settings.fair = Some(Box::new(fair));

    if std::mem::replace(&mut manager.label_source, LabelSource::Disabled) != LabelSource::Disabled
    {
        let origin = reader.origin("yarn.node-labels.enabled");
        let help = "turn it off, or use the Capacity Scheduler";
        reader.warn(&origin, "has no effect, as the Fair Scheduler knows no labels", help);
    }
}

/// A type's own key beats the scheduler's.
fn increment(reader: &Reader, types: &ResourceTypes) -> Resources {
    Resources::from_fn(types.all().len(), |index| {
        let kind = &types.all()[index];
        let parse = |text: &str| match java::split_unit(text) {
            (number, "") => number.trim_end().parse().ok(),
            (number, unit) => kind.convert(number.trim_end().parse().ok()?, unit),
        };
        let own = format!("{}.{}.increment-allocation", resources::TYPES, kind.name);
        let own = reader.parsed(&own, "a whole number, with or without a unit such as Gi", parse);
        let Some((suffix, default)) = [("mb", 1024), ("vcores", 1)].get(index).copied() else {
            return own.map_or(0, |own| own.value.clamp(0, Resources::LARGEST_AMOUNT));
        };
        match own.or_else(|| reader.long(&format!("yarn.scheduler.increment-allocation-{suffix}")))
        {
            Some(Setting { value: value @ 1.., .. }) => value.min(Resources::LARGEST_AMOUNT),
            Some(Setting { value, origin }) => {
                reader.reject(&origin, format!("cannot be {value}"), "write at least 1");
                default
            }
            None => default,
        }
    })
}

/// The second value is whether a node stops once it has given out half of its free room.
fn assignments_per_heartbeat(
    reader: &Reader,
    is_continuous: bool,
) -> (AssignmentsPerHeartbeat, bool) {
    let is_dynamic = reader.flag(&key("dynamic.max.assign"), true);
    let (containers, is_dynamic) = match reader.int_or(&key("max.assign"), -1) {
        _ if is_continuous => (u32::MAX, false),
        _ if !reader.flag(&key("assignmultiple"), false) => (1, false),
        most @ 1.. if !is_dynamic => (most.unsigned_abs(), false),
        _ => (u32::MAX, is_dynamic),
    };
    (AssignmentsPerHeartbeat { containers, ..AssignmentsPerHeartbeat::UNLIMITED }, is_dynamic)
}

fn locality_rounds(reader: &Reader, is_continuous: bool, round: Duration) -> Option<(f32, f32)> {
    let rounds = |level: &str| {
        if is_continuous {
            let millis = reader.long(&key(&format!("locality-delay-{level}-ms")))?.value;
            Some(millis as f32 / round.as_millis() as f32)
        } else {
            Some(reader.float(&key(&format!("locality.threshold.{level}")))?.value.min(1.0))
        }
    };
    rounds("node").zip(rounds("rack")).filter(|(node, rack)| *node >= 0.0 && *rack >= 0.0)
}

fn preemption(reader: &Reader) -> FairPreemption {
    let default = FairPreemption::default();
    let by_leaf = reader
        .properties
        .below(&key("am.preemption."))
        .map(|leaf| (leaf.into(), reader.switch(&key(&format!("am.preemption.{leaf}")), true)));
    let interval = reader.long(&key("update-interval-ms")).filter(|millis| millis.value >= 0);
    let threshold = default.utilization_threshold;
    FairPreemption {
        enabled: reader.switch(&default.enabled.origin.key.text(), false),
        interval: interval.map_or(default.interval, |millis| period(millis.value)),
        wait_before_kill: (reader.millis(&key("waitTimeBeforeKill")))
            .map_or(default.wait_before_kill, |wait| wait.value),
        utilization_threshold: reader.float(&threshold.origin.key.text()).unwrap_or(threshold),
        masters: reader.switch(&default.masters.origin.key.text(), true),
        masters_by_leaf: by_leaf.collect(),
    }
}

//! Settings that another one overrules, and numbers on the wrong scale.

use heddle_model::settings::{
    AppOrder, CAPACITY_PREFIX, FAIR_PREFIX, MONITOR_PREFIX, MONITOR_SWITCH,
};

use super::vocabulary;
use super::{Lint, last};
use crate::java;

const CLASS: &str = "yarn.resourcemanager.scheduler.class";

/// How the keys end whose values are fractions, from 0 to 1.
const FRACTIONS: [&str; 10] = [
    ".maximum-am-resource-percent",
    ".preemption.total_preemption_per_round",
    ".preemption.natural_termination_factor",
    ".preemption.max_ignored_over_capacity",
    ".intra-queue-preemption.minimum-threshold",
    ".intra-queue-preemption.max-allowable-limit",
    ".node-blacklisting-disable-threshold",
    ".fair.reservable-nodes",
    ".fair.locality.threshold.node",
    ".fair.locality.threshold.rack",
];

pub(super) fn check_fractions(lint: &Lint) {
    let reader = lint.reader;
    let unread = if lint.settings.fair.is_some() { CAPACITY_PREFIX } else { FAIR_PREFIX };
    let keys = reader.properties.iter().map(|(key, _)| key);
    for key in keys.filter(|key| key.starts_with("yarn.") && !key.starts_with(unread)) {
        let is_fraction = FRACTIONS.iter().any(|end| key.ends_with(end));
        if !is_fraction && !key.ends_with(".minimum-user-limit-percent") {
            continue;
        }
        let Some(text) = reader.text(key) else { continue };
        let (problem, right) = match java::float(&text.value) {
            Some(number) if is_fraction && number > 1.0 => {
                (format!("is a fraction, so {number} is {}%", number * 100.0), number / 100.0)
            }
            Some(number) if !is_fraction && number > 0.0 && number < 1.0 => {
                (format!("is a percentage, so {number} is {number}%"), (number * 100.0).round())
            }
            _ => continue,
        };
        let percent = if is_fraction { (right * 1e5).round() / 1e3 } else { right };
        reader.warn(&text.origin, problem, format!("write {right} for {percent}%"));
    }
}

pub(super) fn check(lint: &Lint) {
    let reader = lint.reader;
    let memory = reader.trimmed("yarn.nodemanager.resource.memory-mb");
    if let Some(node) = memory
        && let Some(size) = java::long(&node.value).filter(|size| *size > 0)
        && size < lint.settings.minimum_allocation.memory
        && !reader.has_mistakes()
    {
        let problem = format!(
            "is below the smallest container, of {} MiB, so such a node can run nothing",
            lint.settings.minimum_allocation.memory
        );
        reader.warn(
            &node.origin,
            problem,
            "raise it, or lower yarn.scheduler.minimum-allocation-mb",
        );
    }
    match lint.settings.fair {
        Some(_) => check_fair(lint),
        None => check_capacity(lint),
    }
}

/// One finding for all the `keys` of the scheduler that is not in use.
fn report_other(lint: &Lint, keys: &[&str], other: &str) {
    let subject = match keys {
        [] => return,
        [only] => format!("{only} is"),
        [first, more @ ..] => format!("{first} and {} more like it are", more.len()),
    };
    let message = format!("{subject} ignored, as the {other} Scheduler is not in use");
    let help = format!("remove what is left over, or select that scheduler with {CLASS}");
    if !lint.is_meant(CLASS) {
        lint.warn_at(&lint.reader.origin(keys[0]), message, help);
    }
}

fn check_capacity(lint: &Lint) {
    let (reader, settings) = (lint.reader, lint.settings);
    let keys = reader.properties.iter().map(|(key, _)| key);
    let of_fair: Vec<&str> =
        keys.filter(|key| key.starts_with(FAIR_PREFIX) && vocabulary::is_site_key(key)).collect();
    report_other(lint, &of_fair, "Fair");
    if let Some(place) = reader.properties.fair_file()
        && of_fair.is_empty()
        && !reader.is_set(CLASS)
        && !lint.is_meant(CLASS)
    {
        let message = format!("{} is not read, as {CLASS} is not set", place.file().display());
        let help = "set that to org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.\
                    FairScheduler, or remove the file";
        reader.report(crate::Diagnostic::warning(message).at(Some(place.clone())).help(help));
    }
    if let Some(place) = reader.properties.misnamed_capacity_file() {
        let message =
            format!("{} is not read, so the only queue is root.default", place.file().display());
        let warning = crate::Diagnostic::warning(message).at(Some(place));
        reader.report(warning.help("name it capacity-scheduler.xml"));
    }
    for (index, unit) in ["mb", "vcores"].into_iter().enumerate() {
        let minimum = settings.minimum_allocation.get(index);
        if let Some(text) = reader.trimmed(&format!("yarn.scheduler.increment-allocation-{unit}"))
            && java::long(&text.value) != Some(minimum)
        {
            let problem = format!(
                "is only for the Fair Scheduler; sizes are rounded up to a multiple of {minimum}"
            );
            let help = format!("remove it, and set yarn.scheduler.minimum-allocation-{unit}");
            reader.warn(&text.origin, problem, help);
        }
    }
    let switch = format!("{CAPACITY_PREFIX}workflow-priority-mappings-override.enable");
    if let Some(list) = reader.trimmed(&format!("{CAPACITY_PREFIX}workflow-priority-mappings"))
        && !reader.flag(&switch, false)
        && !reader.is_rejected(&list.origin.key.text())
    {
        reader.warn(&list.origin, format!("has no effect, as {switch} is off"), "set that to true");
    }
    lint.walk(|line| {
        let leaf = last(line);
        let policy = format!("{CAPACITY_PREFIX}{}.ordering-policy", leaf.path);
        let key = format!("{policy}.fair.enable-size-based-weight");
        if leaf.is_leaf() && leaf.leaf.app_order == AppOrder::Fifo && reader.flag(&key, false) {
            let problem = format!("has no effect, as {} is fifo", leaf.path);
            reader.warn(&reader.origin(&key), problem, format!("set {policy} to fair"));
        }
    });
}

fn check_fair(lint: &Lint) {
    let reader = lint.reader;
    let key = |name: &str| format!("{FAIR_PREFIX}{name}");
    // Hadoop comes with a `capacity-scheduler.xml`, so that file says nothing of what is wanted.
    let stock_file = reader.properties.capacity_file().map(|place| place.file());
    let of_capacity = reader.properties.iter().filter(|(key, set)| {
        let file = set.place.as_ref().map(|place| place.file());
        (key.starts_with(CAPACITY_PREFIX) || key.starts_with(MONITOR_PREFIX))
            && (file.is_none() || file != stock_file)
    });
    let mut keys: Vec<&str> = of_capacity.map(|(key, _)| key).collect();
    keys.extend(reader.flag(MONITOR_SWITCH, false).then_some(MONITOR_SWITCH));
    report_other(lint, &keys, "Capacity");

    let mut rules = lint.settings.fair.iter().flat_map(|fair| &fair.rules);
    if let Some(rule) = rules.find(|rule| &rule.origin.key.text() == "<rule>") {
        for key in ["allow-undeclared-pools", "user-as-default-queue"].map(key) {
            if !reader.flag(&key, true) {
                let problem = "is ignored, as the allocation file has a <queuePlacementPolicy>";
                let place = rule.origin.place.as_ref().map(ToString::to_string).unwrap_or_default();
                reader.warn(
                    &reader.origin(&key),
                    problem,
                    format!("say it in the rules at {place}"),
                );
            }
        }
    }
    let (many, dynamic) = (key("assignmultiple"), key("dynamic.max.assign"));
    if let Some(most) = reader.int(&key("max.assign")).filter(|most| most.value > 1)
        && (!reader.flag(&many, false) || reader.flag(&dynamic, true))
    {
        let problem = format!("has no effect unless {many} is on and {dynamic} is off");
        reader.warn(&most.origin, problem, "set the first to true and the second to false");
    }
}

//! Queues that are sent to a partition in which they have nothing, and the reverse.

use std::collections::BTreeMap;

use heddle_model::settings::{CAPACITY_PREFIX, LabelSource, Part, QueueSettings};
use heddle_model::{Label, Origin};

use super::{Lint, last};

const SWITCH: &str = "yarn.node-labels.enabled";

pub(super) fn check(lint: &Lint) {
    let mut first_use = None;
    lint.walk(|line| {
        let (leaf, mut used) = (last(line), BTreeMap::new());
        if !leaf.is_leaf() {
            return;
        }
        let key = |name: &str| format!("{CAPACITY_PREFIX}{}.{name}", leaf.path);
        let open = &leaf.accessible_labels;
        if open.origin.key.text() == key("accessible-node-labels") {
            used.extend(open.value.iter().flatten().map(|label| (label, open.origin.clone())));
        }
        for (label, partition) in leaf.partitions.iter().filter(|(label, _)| !label.is_default()) {
            let capacity = &partition.capacity;
            if capacity.value.part(0) == Part::Percent(0.0) {
                continue;
            }
            used.insert(label, capacity.origin.clone());
            if open.value.as_ref().is_some_and(|labels| !labels.contains(label)) {
                let problem = format!("is of no use, as {} may not use label {label}", leaf.path);
                let help = format!("add {label} to {}", open.origin.key);
                lint.reader.warn(&capacity.origin, problem, help);
            }
        }
        if let Some(label) = &leaf.default_label {
            let keys = line.iter().rev().map(|queue| {
                format!("{CAPACITY_PREFIX}{}.default-node-label-expression", queue.path)
            });
            let origin = keys
                .map(|key| lint.reader.origin(&key))
                .find(|o| lint.reader.is_set(&o.key.text()));
            used.extend(origin.map(|origin| (label, origin)));
        }
        for (label, origin) in
            used.into_iter().filter(|(_, o)| !lint.reader.is_rejected(&o.key.text()))
        {
            check_share(lint, line, label, &origin);
            first_use.get_or_insert(origin);
        }
    });
    if let Some(origin) = first_use
        && lint.manager.label_source == LabelSource::Disabled
        && !lint.is_meant(SWITCH)
    {
        let problem = format!("is for a label, but no node can have one while {SWITCH} is off");
        lint.reader.warn(&origin, problem, format!("set {SWITCH} to true in yarn-site.xml"));
    }
}

/// `origin` is what sends the last queue of `line` to the label.
fn check_share(lint: &Lint, line: &[&QueueSettings], label: &Label, origin: &Origin) {
    let Some(bare) = line[1..].iter().find(|queue| !queue.partitions.contains_key(label)) else {
        return;
    };
    let key = format!("{CAPACITY_PREFIX}{}.accessible-node-labels.{label}.capacity", bare.path);
    if !lint.is_meant(&key) && !lint.reader.has_mistakes() {
        let message = format!(
            "{key} is not set, so the requests of {} for label {label} have no share to run in",
            last(line).path
        );
        let help = "set it; each level of the tree needs its own capacities for a label";
        lint.warn_at(origin, message, help);
    }
}

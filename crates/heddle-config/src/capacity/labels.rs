//! Which partitions a queue may use, and which it has settings for.

use std::collections::BTreeSet;

use heddle_model::settings::{CAPACITY_PREFIX, QueueSettings};
use heddle_model::{Label, Setting, Shared};

use super::scope::Scope;
use super::tree::Queue;
use crate::diagnostic::quote;
use crate::java;

const LABELS: &str = "accessible-node-labels";

/// The queue's key `name` for one partition.
pub(super) fn key(scope: &Scope, label: &Label, name: &str) -> String {
    if label.is_default() {
        scope.key(name)
    } else {
        scope.key(&format!("{LABELS}.{label}.{name}"))
    }
}

/// The default partition and those that the queue's keys name. The root has those of every key.
pub(super) fn configured(scope: &Scope) -> BTreeSet<Label> {
    let start = format!("{LABELS}.");
    let mut labels = BTreeSet::from([Label::default()]);
    if !scope.is_root() {
        let keys = scope.below(&start).into_iter();
        labels.extend(keys.filter_map(|rest| Some(rest.split_once('.')?.0.into())));
        return labels;
    }
    for key in scope.reader.properties.below(CAPACITY_PREFIX) {
        let Some((queue, rest)) = key.split_once(&start) else { continue };
        match rest.split_once('.') {
            Some((label, _)) if !queue.is_empty() => drop(labels.insert(label.into())),
            _ => {
                let help = format!("write {CAPACITY_PREFIX}QUEUE.{LABELS}.LABEL.capacity");
                let origin = scope.reader.origin(&super::global(key));
                scope.reader.reject(&origin, "is not a whole key", help);
            }
        }
    }
    labels
}

/// Sets the queue's accessible labels and its default label.
pub(super) fn access(
    scope: &Scope,
    parent: Option<&Queue>,
    is_leaf: bool,
    own: &mut QueueSettings,
) {
    let parent = parent.map(|parent| &parent.settings);
    if let Some(parent) = parent {
        own.accessible_labels = accessible(scope, parent);
    }
    let open = &own.accessible_labels;
    let Some(expression) = scope.reader.text(&scope.key("default-node-label-expression")) else {
        // Hadoop compares the lists as written, in which `*` is a name like any other.
        let parent = parent.filter(|parent| match (&open.value, &parent.accessible_labels.value) {
            (Some(own), Some(parents)) => own.is_superset(parents),
            (own, parents) => own == parents,
        });
        own.default_label = parent.and_then(|parent| parent.default_label.clone());
        if let Some(label) = &own.default_label
            && is_leaf
            && !admits(open, label.as_str())
        {
            let problem = format!("lacks {label}, the default label that {} inherits", scope.path);
            scope.reader.reject(&open.origin, problem, "add the label, or change the default");
        }
        return;
    };
    let text = java::trim(&expression.value);
    let closed = text.split("&&").map(java::trim).find(|label| !admits(open, label));
    if let Some(label) =
        closed.filter(|_| is_leaf && !scope.reader.is_rejected(&open.origin.key.text()))
    {
        let problem = format!("is {}, which {} may not use", quote(label), scope.path);
        let help = format!("add the label to {}", scope.key(LABELS));
        scope.reader.reject(&expression.origin, problem, help);
    }
    own.default_label = (!text.is_empty()).then(|| text.into());
}

fn admits(open: &Setting<Option<Shared<BTreeSet<Label>>>>, label: &str) -> bool {
    label.is_empty() || open.value.as_ref().is_none_or(|labels| labels.contains(label))
}

fn accessible(scope: &Scope, parent: &QueueSettings) -> Setting<Option<Shared<BTreeSet<Label>>>> {
    let key = scope.key(LABELS);
    let parents = &parent.accessible_labels;
    let Some(text) = scope.reader.text(&key) else {
        return if parents.value.is_some() { parents.clone() } else { Setting::unset(&key, None) };
    };
    let names = java::fields(&text.value, &[',']);
    let is_all = names.contains(&"*");
    if let Some(extra) = names.iter().find(|name| !admits(parents, name)) {
        let problem = format!("has {}, which the parent {} lacks", quote(extra), parent.path);
        let help = format!("keep to the labels of {}", parents.origin);
        scope.reader.reject(&text.origin, problem, help);
        if scope.source != super::scope::Source::Declared {
            return parents.clone();
        }
    }
    let value = (!is_all).then(|| names.into_iter().map(Label::from).collect());
    Setting { value, origin: text.origin }
}

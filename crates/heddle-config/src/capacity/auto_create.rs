//! Parents that make children on demand, and the templates for those children.

use std::collections::BTreeSet;

use heddle_model::Setting;
use heddle_model::settings::{AutoCreate, AutoCreateKind, QueueSettings};

use super::scope::{Scope, Source, prefix_of};
use super::tree::{Queue, Tree};
use super::{MANAGER_PACKAGE, labels, share, siblings};
use crate::tree_limits::DEEPEST_QUEUE;

const MANAGED: &str = "auto-create-child-queue";
const FLEXIBLE: &str = "auto-queue-creation-v2";
const MANAGED_TEMPLATE: &str = "leaf-queue-template";

/// The first components of a queue's own dotted keys, which are thus not the names of children.
const NOT_NAMES: [&str; 9] = [
    "*",
    "accessible-node-labels",
    "intra-queue-preemption",
    "multi-node-sorting",
    "ordering-policy",
    "user-settings",
    FLEXIBLE,
    MANAGED,
    MANAGED_TEMPLATE,
];

/// How the queue makes children, if it does.
pub(super) fn source(scope: &Scope) -> Option<Source> {
    let is_on = |kind: &str| scope.reader.flag(&scope.key(&format!("{kind}.enabled")), false);
    match (is_on(MANAGED), is_on(FLEXIBLE)) {
        (true, _) => Some(Source::Managed),
        (_, true) => Some(Source::Flexible),
        _ => None,
    }
}

pub(super) fn read(
    tree: &Tree,
    scope: &Scope,
    queue: &Queue,
    source: Source,
    declared: &[Queue],
) -> AutoCreate {
    let names = names(scope, declared);
    if source == Source::Managed {
        return managed(tree, scope, queue, &names);
    }
    if tree.settings.legacy_queue_mode && !siblings::use_weights(declared, queue) {
        let origin = scope.reader.origin(&scope.key(&format!("{FLEXIBLE}.enabled")));
        let problem = "is on, but no queue can be made beside children that have no weights";
        scope.reader.warn(&origin, problem, "give the declared children capacities such as 1w");
    }
    let levels = depth_limit(scope);
    // Hadoop first reads a template when it makes a queue.
    scope.reader.leniently(|| flexible(tree, scope, queue, &names, levels))
}

/// The undeclared children that have keys of their own, and last `*` for all others.
fn names<'a>(scope: &Scope<'a>, declared: &[Queue]) -> Vec<&'a str> {
    if scope.path.as_str().split('.').any(|part| part == "*") {
        return vec!["*"];
    }
    let declared: BTreeSet<&str> = declared.iter().map(|c| c.settings.path.name()).collect();
    let prefix = prefix_of(scope.path.as_str());
    let keys = scope.reader.properties.below(&prefix);
    let names: BTreeSet<&str> = keys.filter_map(|rest| Some(rest.split_once('.')?.0)).collect();
    let is_name = |name: &&str| !NOT_NAMES.contains(name) && !declared.contains(name);
    names.into_iter().filter(is_name).chain(["*"]).collect()
}

fn max_queues(scope: &Scope, kind: &str) -> Setting<u32> {
    let key = scope.key(&format!("{kind}.max-queues"));
    let limit = scope.reader.leniently(|| scope.reader.count(&key));
    limit.unwrap_or_else(|| Setting::unset(&key, 1000))
}

fn depth_limit(scope: &Scope) -> usize {
    let key = scope.key_or_global(&format!("{FLEXIBLE}.maximum-queue-depth"));
    scope.reader.count(&key).map_or(2, |levels| levels.value as usize)
}

fn managed(tree: &Tree, scope: &Scope, queue: &Queue, names: &[&str]) -> AutoCreate {
    let reader = scope.reader;
    if let Some(class) = reader.trimmed(&scope.key(&format!("{MANAGED}.management-policy"))) {
        let known = format!(
            "{MANAGER_PACKAGE}scheduler.capacity.queuemanagement.GuaranteedOrZeroCapacityOverTimePolicy"
        );
        if class.value != known {
            reader.unknown_choice(&class.origin, &class.value, &known);
        }
    }
    let templates = [scope.key(&format!("{MANAGED_TEMPLATE}."))];
    let child = |name: &str| scope.on_demand(name, Source::Managed, &templates);
    let mut leaves = Vec::new();
    // Of a template, Hadoop checks only the capacities at start.
    if check_managed_capacities(tree, &child("*"), queue) {
        for name in names.iter().take_while(|_| tree.has_room()) {
            leaves.push(reader.leniently(|| tree.queue(&child(name), Some(queue), true)).settings);
        }
    }
    let fail_key = scope.key(&format!("{MANAGED}.fail-on-exceeding-parent-capacity"));
    AutoCreate {
        kind: AutoCreateKind::Managed {
            fail_when_full: reader.flag(&fail_key, false),
            reclaims_idle: tree.reclaims_idle,
        },
        max_queues: max_queues(scope, MANAGED),
        leaves,
        parents: Vec::new(),
    }
}

/// Whether they are sound.
fn check_managed_capacities(tree: &Tree, template: &Scope, parent: &Queue) -> bool {
    let reader = template.reader;
    let parent_in_amounts = parent.stated.values().any(|stated| stated.in_amounts);
    let (path, open) = (&parent.settings.path, &parent.settings.accessible_labels.value);
    let mut is_sound = true;
    for label in labels::configured(template) {
        let (partition, stated) = share::partition(tree, template, &label, None);
        let origin = &partition.capacity.origin;
        let parent_has_label = match open {
            Some(labels) => label.is_default() || labels.contains(&label),
            None => parent.stated.contains_key(&label),
        };
        if !parent_has_label {
            let problem = format!("is for the label {label}, which {path} does not have");
            reader.reject(origin, problem, "give the parent access to it, and a capacity for it");
        } else if stated.least.is_some() && !parent_in_amounts {
            let problem = format!("is an absolute amount, but the capacity of {path} is not");
            reader.reject(origin, problem, "use one kind of capacity for both");
        }
        let origins = [origin, &partition.maximum.origin, &partition.am_fraction.origin];
        is_sound &= !origins.iter().any(|origin| reader.is_rejected(&origin.key.text()));
    }
    is_sound
}

/// `levels` is how many more may be made below this queue.
fn flexible(
    tree: &Tree,
    scope: &Scope,
    queue: &Queue,
    names: &[&str],
    levels: usize,
) -> AutoCreate {
    let levels = levels.min(DEEPEST_QUEUE.saturating_sub(queue.depth));
    let (for_leaves, for_parents) = (templates(scope, "leaf"), templates(scope, "parent"));
    let (mut leaves, mut parents) = (Vec::new(), Vec::<QueueSettings>::new());
    for name in names.iter().take_while(|_| levels > 0 && tree.has_room()) {
        let leaf = scope.on_demand(name, Source::Flexible, &for_leaves);
        leaves.push(tree.queue(&leaf, Some(queue), true).settings);
        if levels > 1 {
            let scope = scope.on_demand(name, Source::Flexible, &for_parents);
            let mut parent = tree.queue(&scope, Some(queue), false);
            let below = flexible(tree, &scope, &parent, &self::names(&scope, &[]), levels - 1);
            parent.settings.auto_create = Some(below.into());
            parents.push(parent.settings);
        }
    }
    // The switch is the child's own key, so a template is what sets it.
    let any_leaf = scope.on_demand("*", Source::Flexible, &for_leaves);
    let removal_key = any_leaf.key(&format!("{FLEXIBLE}.queue-auto-removal.enable"));
    AutoCreate {
        kind: AutoCreateKind::Flexible { removes_idle: scope.reader.flag(&removal_key, true) },
        max_queues: max_queues(scope, FLEXIBLE),
        leaves,
        parents,
    }
}

/// The prefixes of the templates for a `leaf` or a `parent` child, strongest first: that kind's
/// before the common one, and within each, the fewer wildcards the stronger.
fn templates(scope: &Scope, kind: &str) -> Vec<String> {
    let mut parts: Vec<&str> = scope.path.as_str().split('.').collect();
    let mut patterns = vec![prefix_of(scope.path.as_str())];
    for index in (1..parts.len()).rev().take(depth_limit(scope)) {
        parts[index] = "*";
        patterns.push(prefix_of(&parts.join(".")));
    }
    patterns.dedup();
    let of = |template: String| patterns.iter().map(move |p| format!("{p}{FLEXIBLE}.{template}."));
    of(format!("{kind}-template")).chain(of("template".to_owned())).collect()
}

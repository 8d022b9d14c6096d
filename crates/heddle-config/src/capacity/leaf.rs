//! The keys that only a leaf reads.

use std::collections::BTreeMap;

use heddle_model::settings::{AppOrder, LeafSettings, PriorityAcl};
use heddle_model::{Acl, Origin, Setting, Shared, UserName};

use super::MANAGER_PACKAGE;
use super::scope::{Scope, Source};
use super::tree::{Queue, Tree};
use crate::diagnostic::quote;
use crate::java;

pub(super) fn read(tree: &Tree, scope: &Scope, queue: &Queue) -> LeafSettings {
    let reader = scope.reader;
    let minimum_user_percent = minimum_user_percent(scope);
    let apps_key = scope.key("maximum-applications");
    LeafSettings {
        app_order: app_order(scope),
        user_weights: checked_weights(scope, queue, &minimum_user_percent),
        minimum_user_percent,
        user_limit_factor: user_limit_factor(scope),
        max_apps: match reader.int(&apps_key) {
            Some(limit) => limit.map(|limit| limit.try_into().ok()),
            None => Setting::unset(&apps_key, None),
        },
        default_priority: reader.int_or(&scope.key("default-application-priority"), 0),
        priority_acls: priority_acls(scope, tree.settings.max_priority),
        max_lifetime: queue.lifetimes.maximum(),
        default_lifetime: queue.lifetimes.default(),
    }
}

fn app_order(scope: &Scope) -> AppOrder {
    let Some(policy) = scope.reader.text(&scope.key("ordering-policy")) else {
        return AppOrder::Fifo;
    };
    let name = java::trim(&policy.value);
    let class =
        name.strip_prefix(MANAGER_PACKAGE).and_then(|c| c.strip_prefix("scheduler.policy."));
    match (name, class) {
        ("fair", _) | (_, Some("FairOrderingPolicy")) => {
            let key = scope.key("ordering-policy.fair.enable-size-based-weight");
            return AppOrder::Fair { size_based_weight: scope.reader.flag(&key, false) };
        }
        ("fifo" | "fifo-with-partitions" | "fifo-for-pending-apps", _) => {}
        (_, Some("FifoOrderingPolicy" | "FifoOrderingPolicyWithExclusivePartitions")) => {}
        (_, Some("FifoOrderingPolicyForPendingApps")) => {}
        _ => scope.reader.unknown_choice(&policy.origin, name, "fifo or fair on a leaf"),
    }
    AppOrder::Fifo
}

fn minimum_user_percent(scope: &Scope) -> Setting<f32> {
    let key = scope.key_or_global("minimum-user-limit-percent");
    let Some(percent) = scope.reader.float(&key) else { return Setting::unset(&key, 100.0) };
    let bounded = percent.value.clamp(0.0, 100.0);
    if bounded != percent.value {
        let problem = format!("is {}, which counts as {bounded}", percent.value);
        scope.reader.warn(&percent.origin, problem, "write a percentage from 0 to 100");
    }
    percent.map(|_| bounded)
}

fn user_limit_factor(scope: &Scope) -> Setting<Option<f32>> {
    const NAME: &str = "user-limit-factor";
    let (key, default) = match scope.source {
        Source::Flexible => (scope.template_key(NAME), None),
        _ => (scope.key_or_global(NAME), Some(1.0)),
    };
    let Some(factor) = scope.reader.float(&key) else { return Setting::unset(&key, default) };
    if factor.value < 0.0 && factor.value != -1.0 {
        let problem = format!("is {}, which counts as 0", factor.value);
        scope.reader.warn(&factor.origin, problem, "write -1 for no limit");
    }
    factor.map(|factor| (factor != -1.0).then_some(factor.max(0.0)))
}

fn checked_weights(
    scope: &Scope,
    queue: &Queue,
    percent: &Setting<f32>,
) -> Shared<BTreeMap<UserName, Setting<f32>>> {
    let is_unknown = scope.reader.is_rejected(&percent.origin.key.text());
    let heaviest = if is_unknown { f32::INFINITY } else { 100.0 / percent.value };
    let mut weights = queue.user_weights.clone();
    for (user, weight) in queue.user_weights.iter() {
        if (0.0..=heaviest).contains(&weight.value) {
            continue;
        }
        weights.remove(user);
        if !scope.reader.is_rejected(&weight.origin.key.text()) {
            let problem = format!(
                "is {}, but in {} it must be from 0 to {heaviest}",
                weight.value, scope.path
            );
            let help = format!("a weight may be at most 100 divided by {}", percent.origin.key);
            scope.reader.reject(&weight.origin, problem, help);
        }
    }
    weights
}

fn priority_acls(scope: &Scope, highest: i32) -> Setting<Vec<PriorityAcl>> {
    let key = scope.key("acl_application_max_priority");
    let Some(text) = scope.reader.text(&key) else { return Setting::unset(&key, Vec::new()) };
    let entries = text.value.split(']').filter_map(|part| Some(part.split_once('[')?.1));
    let mut acls = Vec::new();
    for entry in entries.filter(|entry| !java::trim(entry).is_empty()) {
        match priority_acl(scope, &text.origin, entry) {
            Some(acl) => {
                acls.push(PriorityAcl { max_priority: acl.max_priority.min(highest), ..acl })
            }
            None => {
                let help = "write [user=NAMES group=NAMES max_priority=N default_priority=N]";
                scope.reader.reject(&text.origin, format!("has the entry {}", quote(entry)), help);
            }
        }
    }
    acls.sort_by_key(|acl| acl.max_priority);
    text.map(|_| acls)
}

fn priority_acl(scope: &Scope, origin: &Origin, entry: &str) -> Option<PriorityAcl> {
    let (mut lists, mut max_priority, mut default_priority) = (Vec::new(), None, None);
    let pairs = java::trim(entry).split(' ').filter_map(|pair| pair.split_once('='));
    for (name, value) in pairs.filter(|(_, value)| !value.is_empty()) {
        match java::trim(name).to_ascii_lowercase().as_str() {
            "user" => lists.push(java::trim(value)),
            "group" => {
                // Hadoop goes by position: the first list is users, whatever it is called.
                if lists.is_empty() && value != "*" {
                    let problem = format!("has group={value} first, so those count as users");
                    scope.reader.warn(origin, problem, "put user=NAMES before it");
                }
                lists.push(java::trim(value));
            }
            "max_priority" => max_priority = Some(value.parse().ok()?),
            "default_priority" => default_priority = Some(value.parse::<i32>().ok()?.max(0)),
            _ => return None,
        }
    }
    let who = Acl::parse(&format!("{} {}", lists.first()?, lists.get(1).unwrap_or(&"")));
    Some(PriorityAcl { who, max_priority: max_priority?, default_priority })
}

//! Placement rules that are never reached, or that lead to a refusal.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::{
    FairRuleKind, FairSettings, PlacementRule, QueueSettings, RuleAction, RuleFallback, RuleMatch,
};
use heddle_model::{Acl, Caller};

use super::{Lint, acls, is_stopped, last, some_of};
use crate::diagnostic::quote;
use crate::groups;

/// Each queue with its ancestors, by its path and by the last part of that.
type Lines<'a> = BTreeMap<&'a str, Vec<&'a QueueSettings>>;

pub(super) fn check(lint: &Lint) {
    if let Some(fair) = &lint.settings.fair {
        return check_fair(lint, fair);
    }
    let rules = &lint.settings.placement.rules;
    if rules.is_empty() {
        return;
    }
    let mut lines = Lines::new();
    lint.walk(|line| {
        let path = &last(line).path;
        lines.extend([path.as_str(), path.name()].map(|name| (name, line.to_vec())));
    });
    let known_groups = groups::overrides(lint.reader);
    let names_a_default = |rule: &PlacementRule| matches!(rule.action, RuleAction::SetDefault(_));
    let has_default = rules.iter().any(names_a_default)
        || lines.get("root.default").is_some_and(|line| last(line).is_leaf());
    let mut deciders: BTreeMap<(u8, &str), &PlacementRule> = BTreeMap::new();
    for rule in rules {
        let whom = match &rule.matches {
            RuleMatch::Everyone => (0, ""),
            RuleMatch::User(name) => (1, name.as_str()),
            RuleMatch::Group(name) => (2, name.as_str()),
            RuleMatch::AppName(name) => (3, name.as_str()),
        };
        if let Some(earlier) = deciders.get(&(0, "")).or(deciders.get(&whom)) {
            let problem = format!(
                "has {}, which is never reached, as {} before it always decides",
                quote(&rule.text),
                quote(&earlier.text)
            );
            lint.reader.warn(&rule.origin, problem, "put the narrower rule first, or remove one");
            continue;
        }
        if let RuleAction::Place {
            fallback: RuleFallback::PlaceDefault | RuleFallback::Reject,
            ..
        }
        | RuleAction::Reject = rule.action
        {
            deciders.insert(whom, rule);
        }
        let RuleAction::Place { target, fallback, .. } = &rule.action else { continue };
        match lines.get(target.as_str()) {
            Some(line) if !last(line).is_leaf() => {}
            Some(line) if is_stopped(line) => {
                let problem = format!(
                    "has {}, but {} is stopped, so those applications are refused",
                    quote(&rule.text),
                    last(line).path
                );
                lint.reader.warn(&rule.origin, problem, "map them elsewhere, or start the queue");
            }
            Some(line) if lint.settings.acls_enabled => {
                let caller = match &rule.matches {
                    RuleMatch::User(user) => known_groups.get(user).map(|groups| Caller {
                        groups: groups.as_slice().into(),
                        ..Caller::without_groups(user.clone())
                    }),
                    _ => None,
                };
                check_admitted(lint, rule, line, caller);
            }
            None if !has_default && *fallback == RuleFallback::PlaceDefault => {
                check_fallback(lint, rule, target, &lines);
            }
            _ => {}
        }
    }
}

/// `caller` is the rule's user, if the configuration gives their groups.
fn check_admitted(
    lint: &Lint,
    rule: &PlacementRule,
    line: &[&QueueSettings],
    caller: Option<Caller>,
) {
    let (mut groups, mut lists_users) = (Vec::new(), false);
    for (index, acl) in acls::along(line).enumerate() {
        let Acl::Only { users: own_users, groups: own_groups } = &acl.value else { return };
        let is_named = match &rule.matches {
            RuleMatch::User(user) => own_users.contains(user),
            RuleMatch::Group(group) => own_groups.contains(group),
            RuleMatch::Everyone | RuleMatch::AppName(_) => true,
        };
        if is_named || caller.as_ref().is_some_and(|caller| acl.value.allows(caller)) {
            return;
        }
        groups.extend(own_groups.iter().take(10));
        // The root's users are the cluster's own.
        lists_users |= index > 1 && !own_users.is_empty();
    }
    groups.sort();
    groups.dedup();
    let (name, result) = match &rule.matches {
        RuleMatch::User(user) if caller.is_some() || groups.is_empty() => {
            (user.as_str(), "who is refused there".to_owned())
        }
        // A queue that goes by groups alone is not expected to name its users.
        RuleMatch::User(user) if lists_users => (
            user.as_str(),
            format!("who is refused there unless in one of the groups {}", some_of(groups)),
        ),
        RuleMatch::Group(group) => {
            (group.as_str(), "whose members are refused there unless listed otherwise".to_owned())
        }
        _ => return,
    };
    let leaf = last(line);
    let problem = format!(
        "has {}, but no ACL of {} or above lists {name}, {result}",
        quote(&rule.text),
        leaf.path
    );
    let help = format!("add {name} to {}, or map to another queue", leaf.submit_acl.origin.key);
    lint.reader.warn(&rule.origin, problem, help);
}

/// For a rule that falls back on `root.default`, where there is none.
fn check_fallback(lint: &Lint, rule: &PlacementRule, target: &str, lines: &Lines) {
    let Some((fixed, _)) = target.split_once('%') else { return };
    let parent = lines.get(fixed.trim_end_matches('.'));
    let has_fixed_children =
        |queue: &QueueSettings| !queue.is_leaf() && queue.auto_create.is_none();
    if fixed.is_empty() || parent.is_some_and(|line| has_fixed_children(last(line))) {
        let problem = format!(
            "has {}, which refuses an application unless a leaf has that very name, as there is \
             no root.default to fall back on",
            quote(&rule.text)
        );
        let help = "declare a leaf root.default, or replace the rule by rules that name leaves";
        lint.reader.warn(&rule.origin, problem, help);
    }
}

fn check_fair(lint: &Lint, fair: &FairSettings) {
    let queues = lint.settings.root.flatten();
    let parents = queues.iter().filter(|queue| !queue.is_leaf());
    let parents: BTreeSet<&str> = parents.map(|queue| queue.path.as_str()).collect();
    for rule in &fair.rules {
        if let FairRuleKind::Default(path) = &rule.kind
            && parents.contains(path.as_str())
        {
            let message = format!(
                "the placement rule default gives {path}, a parent, so those applications are refused"
            );
            lint.warn_at(
                &rule.origin,
                message,
                "name a leaf: <rule name=\"default\" queue=\"...\"/>",
            );
        }
    }
}

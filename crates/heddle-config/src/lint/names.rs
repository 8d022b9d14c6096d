//! Names in ACLs that the rest of the configuration has in another role or spelling.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::settings::RuleMatch;
use heddle_model::{Acl, Origin, Setting};

use super::{Lint, last, some_of};
use crate::diagnostic::quote;

/// Each name, with the settings that have it.
type Uses<'a> = BTreeMap<&'a str, Vec<&'a Origin>>;

pub(super) fn check(lint: &Lint) {
    let mut acls: BTreeMap<String, &Setting<Acl>> = BTreeMap::new();
    lint.walk_with_templates(|line| {
        let own = last(line).acls();
        acls.extend(
            own.into_iter()
                .filter(|acl| lint.is_stated(acl))
                .map(|a| (a.origin.key.to_string(), a)),
        );
    });
    let (mut users, mut groups) = (Uses::new(), Uses::new());
    for acl in acls.values() {
        if let Acl::Only { users: own_users, groups: own_groups } = &acl.value {
            own_users.iter().for_each(|n| users.entry(n.as_str()).or_default().push(&acl.origin));
            own_groups.iter().for_each(|n| groups.entry(n.as_str()).or_default().push(&acl.origin));
        }
    }
    for rule in &lint.settings.placement.rules {
        match &rule.matches {
            RuleMatch::User(name) => users.entry(name.as_str()).or_default().push(&rule.origin),
            RuleMatch::Group(name) => groups.entry(name.as_str()).or_default().push(&rule.origin),
            RuleMatch::Everyone | RuleMatch::AppName(_) => {}
        }
    }
    check_groups_as_users(lint, &acls, &groups);
    check_spellings(lint, "user", &users);
    check_spellings(lint, "group", &groups);
}

/// A value with a space shows that its author knows the form, and a user may well have a group of
/// the same name.
fn check_groups_as_users(lint: &Lint, acls: &BTreeMap<String, &Setting<Acl>>, groups: &Uses) {
    let (mut spaceless, mut surely_users) = (Vec::new(), BTreeSet::new());
    for acl in acls.values() {
        let Acl::Only { users, .. } = &acl.value else { continue };
        if lint.reader.is_spaceless_acl(&acl.origin.key.text()) {
            spaceless.push((&acl.origin, users))
        } else {
            surely_users.extend(users.iter().map(|user| user.as_str()))
        }
    }
    let is_group = |name: &&str| {
        !surely_users.contains(name)
            && (groups.contains_key(name) || name.to_lowercase().ends_with("group"))
    };
    for (origin, users) in spaceless {
        let (suspects, others): (Vec<&str>, Vec<&str>) =
            users.iter().map(|user| user.as_str()).partition(is_group);
        if !suspects.is_empty() {
            let problem = format!(
                "has no space, so it lists only users and admits nobody for being in {}",
                some_of(&suspects)
            );
            let right = quote(&format!("{} {}", others.join(","), suspects.join(",")));
            let help = format!("write {right} for groups, or end the value with a space for users");
            lint.reader.warn(origin, problem, help);
        }
    }
}

/// Of two names that differ only in case and punctuation, the rarer is blamed. So is a long name
/// that occurs once, and has one letter more than one that is in common use.
fn check_spellings(lint: &Lint, role: &str, uses: &Uses) {
    let report = |name: &str, usual: &str| {
        let problem = format!(
            "has the {role} {}, which is not the {} of {}",
            quote(name),
            quote(usual),
            uses[usual][0].key
        );
        lint.reader.warn(uses[name][0], problem, "spell both as the system does; case counts");
    };
    let mut alike: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, origins) in uses {
        alike.entry(name.to_lowercase().replace(['-', '_', '.'], "")).or_default().push(name);
        if origins.len() == 1 && (9..40).contains(&name.len()) && name.is_ascii() {
            // Names differ on purpose at their ends, and in their digits.
            let inner = (2..name.len() - 2).filter(|&at| name.as_bytes()[at].is_ascii_alphabetic());
            let mut shorter = inner.map(|at| [&name[..at], &name[at + 1..]].concat());
            let is_common = |other: &String| uses.get(&**other).is_some_and(|all| all.len() > 1);
            shorter.find(is_common).into_iter().for_each(|usual| report(name, &usual));
        }
    }
    for names in alike.values() {
        let Some(usual) = names.iter().max_by_key(|name| uses[**name].len()) else { continue };
        names.iter().filter(|name| *name != usual).for_each(|name| report(name, usual));
    }
}

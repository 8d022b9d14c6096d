//! How a user's groups are found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_model::settings::{
    FairRule, FairRuleKind, ManagerSettings, PlacementRule, RuleAction, RuleMatch,
    SchedulerSettings,
};
use heddle_model::{Acl, GroupName, Setting, UserName};

use crate::diagnostic::quote;
use crate::reader::{Reader, bounded};
use crate::{ConsoleSettings, GroupMapping, java};

const OVERRIDES: &str = "hadoop.user.group.static.mapping.overrides";
const TIMEOUT: &str = "hadoop.security.groups.shell.command.timeout";
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct GroupSettings {
    /// Users for whom the mapping is not asked. The primary group comes first.
    pub overrides: BTreeMap<UserName, Vec<GroupName>>,
    pub mapping: GroupMapping,
    pub cache_time: Duration,
    /// How long it is remembered that a user has no groups.
    pub negative_cache_time: Duration,
    /// The longest that one look-up may take.
    pub timeout: Duration,
    /// Whether any ACL or placement rule could go by a caller's groups.
    pub are_needed: bool,
}

pub(crate) fn read(
    reader: &Reader,
    manager: &ManagerSettings,
    console: &ConsoleSettings,
) -> GroupSettings {
    let timeout = reader.parsed(TIMEOUT, "a whole number with a unit, such as 10s", java::duration);
    GroupSettings {
        overrides: overrides(reader),
        mapping: GroupMapping::default(),
        cache_time: reader.seconds_or("hadoop.security.groups.cache.secs", 300),
        negative_cache_time: reader.seconds_or("hadoop.security.groups.negative-cache.secs", 30),
        timeout: timeout
            .map(|set| bounded(set.value))
            .filter(|time| !time.is_zero())
            .unwrap_or(USUAL_TIMEOUT),
        // An application's own ACLs may name groups. Administrators are checked even with ACLs off.
        are_needed: manager.scheduler.acls_enabled
            || names_groups(&manager.admins.value)
            || names_groups(&console.configurators.value)
            || fair_uses_groups(&manager.scheduler)
            || manager.scheduler.placement.rules.iter().any(uses_groups),
    }
}

/// Hadoop trims nothing here. Trimming would give users groups, and so rights, that they lack there.
pub(crate) fn overrides(reader: &Reader) -> BTreeMap<UserName, Vec<GroupName>> {
    let text =
        reader.text(OVERRIDES).unwrap_or_else(|| Setting::unset(OVERRIDES, "dr.who=".into()));
    let mut overrides = BTreeMap::new();
    for entry in text.value.split(';').filter(|entry| !java::trim(entry).is_empty()) {
        let parts: Vec<&str> = entry.split('=').filter(|part| !part.is_empty()).collect();
        let (user, groups) = match parts[..] {
            [user] => (user, ""),
            [user, groups] => (user, groups),
            _ => {
                let problem = format!("has the entry {}", quote(entry));
                reader.reject(&text.origin, problem, "write USER=GROUP,GROUP;USER=GROUP");
                continue;
            }
        };
        let mut seen = BTreeSet::from([""]);
        let groups: Vec<&str> = groups.split(',').filter(|group| seen.insert(group)).collect();
        if let Some(name) = groups.iter().chain([&user]).find(|name| java::trim(name) != **name) {
            let problem = format!("has the name {}, whose spaces are part of it", quote(name));
            reader.warn(&text.origin, problem, "write the value on one line, without spaces");
        }
        overrides.insert(user.into(), groups.into_iter().map(GroupName::from).collect());
    }
    overrides
}

fn uses_groups(rule: &PlacementRule) -> bool {
    let names_group =
        |text: &str| text.contains("%primary_group") || text.contains("%secondary_group");
    matches!(rule.matches, RuleMatch::Group(_))
        || match &rule.action {
            RuleAction::Place { target, .. } | RuleAction::SetDefault(target) => {
                names_group(target)
            }
            RuleAction::Reject => false,
        }
}

pub(crate) fn names_groups(acl: &Acl) -> bool {
    matches!(acl, Acl::Only { groups, .. } if !groups.is_empty())
}

/// The Fair Scheduler checks submissions even while ACLs are off.
fn fair_uses_groups(settings: &SchedulerSettings) -> bool {
    let Some(fair) = &settings.fair else { return false };
    let is_by_group = |rule: &FairRule| {
        matches!(rule.kind, FairRuleKind::PrimaryGroup | FairRuleKind::SecondaryGroup)
    };
    let mut acls = settings.root.flatten().into_iter().flat_map(|queue| queue.acls());
    acls.any(|acl| names_groups(&acl.value))
        || fair
            .rules
            .iter()
            .any(|rule| is_by_group(rule) || rule.parent.as_deref().is_some_and(is_by_group))
}

//! How a user's groups are found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_model::{GroupName, Setting, UserName};

use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

const OVERRIDES: &str = "hadoop.user.group.static.mapping.overrides";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    /// Users for whom the operating system is not asked. The primary group comes first.
    pub overrides: BTreeMap<UserName, Vec<GroupName>>,
    pub cache_time: Duration,
    /// For a user who has no groups.
    pub negative_cache_time: Duration,
}

pub(crate) fn read(reader: &Reader) -> GroupSettings {
    let text =
        reader.text(OVERRIDES).unwrap_or_else(|| Setting::unset(OVERRIDES, "dr.who=".into()));
    GroupSettings {
        overrides: overrides(reader, &text),
        cache_time: reader.seconds_or("hadoop.security.groups.cache.secs", 300),
        negative_cache_time: reader.seconds_or("hadoop.security.groups.negative-cache.secs", 30),
    }
}

/// Hadoop trims nothing here. Trimming would give users groups, and so rights, that they lack there.
fn overrides(reader: &Reader, text: &Setting<String>) -> BTreeMap<UserName, Vec<GroupName>> {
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

//! `hadoop.security.group.mapping`: where users' groups come from.

use heddle_model::Setting;

use crate::diagnostic::quote;
use crate::ldap::{self, LdapSettings};
use crate::reader::Reader;

pub(crate) const MAPPING: &str = "hadoop.security.group.mapping";
const PROVIDERS: &str = "hadoop.security.group.mapping.providers";

const LDAP: &str = "org.apache.hadoop.security.LdapGroupsMapping";
const RULE_BASED_LDAP: &str = "org.apache.hadoop.security.RuleBasedLdapGroupsMapping";
const COMPOSITE: &str = "org.apache.hadoop.security.CompositeGroupsMapping";
const NULL: &str = "org.apache.hadoop.security.NullGroupsMapping";

/// The classes whose work Heddle does. The first three ask the operating system.
pub(crate) const CLASSES: [&str; 7] = [
    "org.apache.hadoop.security.JniBasedUnixGroupsMappingWithFallback",
    "org.apache.hadoop.security.JniBasedUnixGroupsMapping",
    "org.apache.hadoop.security.ShellBasedUnixGroupsMapping",
    LDAP,
    RULE_BASED_LDAP,
    COMPOSITE,
    NULL,
];

#[derive(Clone, Debug, PartialEq)]
pub struct GroupMapping {
    /// They are asked in this order.
    pub providers: Vec<GroupProvider>,
    /// Whether a user has the groups of all providers, or only of the first that gives any.
    pub is_combined: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GroupProvider {
    System,
    Ldap(Box<LdapSettings>),
}

impl Default for GroupMapping {
    fn default() -> GroupMapping {
        GroupMapping { providers: vec![GroupProvider::System], is_combined: true }
    }
}

impl GroupMapping {
    /// The directories that the mapping asks.
    pub fn directories(&self) -> impl Iterator<Item = &LdapSettings> {
        self.providers.iter().filter_map(|provider| match provider {
            GroupProvider::Ldap(settings) => Some(&**settings),
            GroupProvider::System => None,
        })
    }

    pub fn asks_ldap(&self) -> bool {
        self.directories().next().is_some()
    }

    /// What is asked, for messages.
    pub fn sources(&self) -> String {
        let name = |provider: &GroupProvider| match provider {
            GroupProvider::System => "the name service of the manager's machine".to_owned(),
            GroupProvider::Ldap(settings) => format!("LDAP at {}", settings.urls()),
        };
        self.providers.iter().map(name).collect::<Vec<_>>().join(" and ")
    }
}

pub(crate) fn read(reader: &Reader) -> GroupMapping {
    let classes = classes(reader);
    let provider = |class: &Setting<String>| match class.value.as_str() {
        LDAP | RULE_BASED_LDAP => {
            let settings = ldap::read(reader, &class.origin, class.value == RULE_BASED_LDAP);
            Some(GroupProvider::Ldap(settings.into()))
        }
        COMPOSITE => {
            let problem = "names a composite mapping inside a composite mapping";
            reader.refuse(&class.origin, problem, format!("list all providers in {PROVIDERS}"));
            None
        }
        NULL => None,
        // An unknown class stops the start if any rule goes by groups.
        _ => Some(GroupProvider::System),
    };
    if reader.trimmed(MAPPING).is_none() {
        return GroupMapping::default();
    }
    GroupMapping {
        providers: classes.iter().filter_map(provider).collect(),
        is_combined: reader.flag(&format!("{PROVIDERS}.combined"), true),
    }
}

/// The mapping's class or, for a composite one, those of its providers.
pub(crate) fn classes(reader: &Reader) -> Vec<Setting<String>> {
    let Some(class) = reader.trimmed(MAPPING) else { return Vec::new() };
    if class.value != COMPOSITE {
        return vec![class];
    }
    let Some(names) = reader.text(PROVIDERS) else {
        let problem = "is a composite mapping with no providers, so nobody has groups";
        reader.warn(&class.origin, problem, format!("list them in {PROVIDERS}"));
        return Vec::new();
    };
    // Hadoop does not trim the names. Trimming would give users groups that they lack there.
    let class_of = |name: &str| {
        let class = reader.trimmed(&format!("{MAPPING}.provider.{name}"));
        if class.is_none() {
            let problem = format!("has {}, which is skipped as it has no class", quote(name));
            let help = format!("write the list without spaces, and set {MAPPING}.provider.NAME");
            reader.warn(&names.origin, problem, help);
        }
        class
    };
    names.value.split(',').filter(|name| !name.is_empty()).filter_map(class_of).collect()
}

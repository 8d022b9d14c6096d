//! The rules for an application's tags: their limits, their case, and placement by them.

use std::collections::BTreeSet;

use heddle_model::{Refusal, RefusalKind, Setting, UserName};

use crate::diagnostic::quote;
use crate::java;
use crate::reader::Reader;

const PLACEMENT: &str = "yarn.resourcemanager.application-tag-based-placement";

/// Each limit holds only if it is set.
#[derive(Clone, Debug, PartialEq)]
pub struct TagRules {
    count: Option<Setting<u32>>,
    length: Option<Setting<u32>>,
    forces_lower_case: bool,
    /// The users, such as Hive's, whose applications are placed for the user whom a tag names.
    placers: BTreeSet<UserName>,
}

impl TagRules {
    /// The tags as the cluster keeps them.
    pub fn fold(&self, tags: BTreeSet<String>) -> BTreeSet<String> {
        if self.forces_lower_case {
            tags.iter().map(|tag| tag.to_lowercase()).collect()
        } else {
            tags
        }
    }

    /// The user whom a tag `userid=NAME` names, if `submitter` may have an application placed so.
    pub fn tagged_user(&self, submitter: &UserName, tags: &BTreeSet<String>) -> Option<UserName> {
        let mut names = tags.iter().filter_map(|tag| tag.strip_prefix("userid="));
        let name = names.find(|name| !name.is_empty() && !name.contains('='))?;
        self.placers.contains(submitter).then(|| name.into())
    }

    pub fn check(&self, tags: &BTreeSet<String>) -> Result<(), Refusal> {
        if let Some(Setting { value, origin }) = &self.count
            && tags.len() > *value as usize
        {
            let why = format!("an application may have {value} tags ({origin}); give it fewer");
            return Err(RefusalKind::Other.because(why));
        }
        if let Some(Setting { value, origin }) = &self.length
            && let Some(tag) = tags.iter().find(|tag| tag.chars().count() > *value as usize)
        {
            let why =
                format!("a tag may have {value} characters ({origin}); shorten {}", quote(tag));
            return Err(RefusalKind::Other.because(why));
        }
        Ok(())
    }
}

pub(crate) fn read(reader: &Reader) -> TagRules {
    TagRules {
        count: reader.count("yarn.resourcemanager.application.max-tags"),
        length: reader.count("yarn.resourcemanager.application.max-tag.length"),
        forces_lower_case: reader.flag(&format!("{PLACEMENT}.force-lowercase"), true),
        placers: placers(reader),
    }
}

/// Hadoop trims nothing here. Trimming would give users a right that they lack there.
fn placers(reader: &Reader) -> BTreeSet<UserName> {
    let (switch, key) = (format!("{PLACEMENT}.enable"), format!("{PLACEMENT}.username.whitelist"));
    if !reader.flag(&switch, false) {
        return BTreeSet::new();
    }
    let Some(list) = reader.text(&key) else {
        reader.warn(&reader.origin(&switch), "is on, but for nobody", format!("set {key}"));
        return BTreeSet::new();
    };
    let names = list.value.split(',').filter(|name| !name.is_empty());
    if let Some(name) = names.clone().find(|name| java::trim(name) != *name) {
        let problem = format!("has the name {}, whose spaces are part of it", quote(name));
        reader.warn(&list.origin, problem, "write the value on one line, without spaces");
    }
    names.map(UserName::from).collect()
}

//! Node attributes: named values of a host, which placement constraints may ask for.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{Refusal, RefusalKind};

const LONGEST_PART: usize = 255;

/// Such as `rm.yarn.io/os`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttributeKey {
    prefix: Arc<str>,
    name: Arc<str>,
}

/// The attributes of one host. They are cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(Arc<[(AttributeKey, Arc<str>)]>);

/// What an administrator does with the attributes that they name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeEdit {
    Add,
    Remove,
    Replace,
}

/// Returns `text` without the space around it, if Hadoop allows it. `more` is the punctuation that it may have.
fn checked(what: &str, text: &str, more: &str) -> Result<Arc<str>, Refusal> {
    let text = text.trim();
    let is_valid = text.len() <= LONGEST_PART
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c));
    if is_valid {
        return Ok(text.into());
    }
    let shown = String::from_iter(text.chars().take(LONGEST_PART));
    Err(RefusalKind::Other.because(format!(
        "{shown:?} cannot be an attribute's {what}; use up to {LONGEST_PART} letters, digits and \
         any of {more:?}, starting with a letter or a digit"
    )))
}

pub(crate) fn checked_value(text: &str) -> Result<Arc<str>, Refusal> {
    match text.trim() {
        "" => Ok(Arc::default()),
        text => checked("value", text, "-_."),
    }
}

impl AttributeKey {
    /// The prefix of the attributes that administrators set.
    pub const CENTRALIZED: &str = "rm.yarn.io";
    /// The prefix of those that nodes report.
    pub const DISTRIBUTED: &str = "nm.yarn.io";

    pub fn new(prefix: &str, name: &str) -> Result<AttributeKey, Refusal> {
        Ok(AttributeKey {
            prefix: checked("prefix", prefix, "-_.")?,
            name: checked("name", name, "-_")?,
        })
    }

    /// A name without a prefix is that of a centralized attribute.
    pub fn parse(text: &str) -> Result<AttributeKey, Refusal> {
        let (prefix, name) = text.split_once('/').unwrap_or((AttributeKey::CENTRALIZED, text));
        AttributeKey::new(prefix, name)
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for AttributeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.prefix, self.name)
    }
}

impl Attributes {
    /// The most that a host may have of each prefix.
    pub const MOST: usize = 256;

    /// A value may be empty. Of two values for one key, the later counts.
    pub fn new<'a>(
        entries: impl IntoIterator<Item = (AttributeKey, &'a str)>,
    ) -> Result<Attributes, Refusal> {
        let entries = entries.into_iter().map(|(key, text)| Ok((key, checked_value(text)?)));
        Ok(Attributes::of(entries.collect::<Result<Vec<_>, Refusal>>()?))
    }

    fn of(entries: impl IntoIterator<Item = (AttributeKey, Arc<str>)>) -> Attributes {
        Attributes(BTreeMap::from_iter(entries).into_iter().collect())
    }

    pub fn get(&self, key: &AttributeKey) -> Option<&str> {
        let place = self.0.binary_search_by(|(own, _)| own.cmp(key)).ok()?;
        Some(&self.0[place].1)
    }

    /// In the order of their keys.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&AttributeKey, &str)> {
        self.0.iter().map(|(key, value)| (key, &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These and `more`, whose values win.
    pub fn with(&self, more: &Attributes) -> Attributes {
        Attributes::of(self.0.iter().chain(more.0.iter()).cloned())
    }

    pub fn edited(&self, edit: AttributeEdit, named: &Attributes) -> Attributes {
        match edit {
            AttributeEdit::Add => self.with(named),
            AttributeEdit::Remove => {
                Attributes::of(self.0.iter().filter(|(key, _)| named.get(key).is_none()).cloned())
            }
            AttributeEdit::Replace => named.clone(),
        }
    }

    /// Refuses attributes that are too many, or that do not all have `prefix`.
    pub fn check_source(&self, prefix: &str) -> Result<(), Refusal> {
        let problem = match self.iter().find(|(key, _)| key.prefix() != prefix) {
            Some((key, _)) => {
                format!("attribute {key} cannot be set here; give it the prefix {prefix}")
            }
            None if self.0.len() > Attributes::MOST => {
                format!("a host may have {} attributes with the prefix {prefix}", Attributes::MOST)
            }
            None => return Ok(()),
        };
        Err(RefusalKind::Other.because(problem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(entries: &[(&str, &str)]) -> Result<Attributes, Refusal> {
        Attributes::new(
            entries.iter().map(|(key, value)| (AttributeKey::parse(key).unwrap(), *value)),
        )
    }

    #[test]
    fn edits_go_by_key_and_bad_text_is_named() {
        let old = of(&[("os", " linux "), ("java", "8"), ("ssd", "")]).unwrap();
        let named = of(&[("java", "17.0")]).unwrap();
        let edited = |edit| old.edited(edit, &named);
        assert_eq!(
            edited(AttributeEdit::Add),
            of(&[("java", "17.0"), ("os", "linux"), ("ssd", "")]).unwrap()
        );
        assert_eq!(edited(AttributeEdit::Remove), of(&[("os", "linux"), ("ssd", "")]).unwrap());
        assert_eq!(edited(AttributeEdit::Replace), named);
        assert!(
            of(&[("os", "a b")])
                .unwrap_err()
                .message
                .contains("\"a b\" cannot be an attribute's value")
        );
        assert!(AttributeKey::parse("a.b").is_err() && AttributeKey::parse("a/b/c").is_err());
        assert!(
            of(&[("nm.yarn.io/os", "")]).unwrap().check_source(AttributeKey::CENTRALIZED).is_err()
        );
    }
}

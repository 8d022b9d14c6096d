//! The name of a setting, stored so that the keys of many queues share their text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::QueuePath;

/// A key such as `yarn.scheduler.capacity.root.a.state` or `<weight> of root.a`.
#[derive(Clone)]
pub struct SettingKey {
    pattern: Arc<Pattern>,
    /// The path that goes between the two parts of the pattern. The pointer is thin, because each
    /// queue has many keys.
    queue: Option<Arc<QueuePath>>,
}

/// The text of a key before and after a queue's path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    before: Box<str>,
    after: Box<str>,
}

impl SettingKey {
    pub fn text(&self) -> Cow<'_, str> {
        match self.parts() {
            [whole, "", ""] => whole.into(),
            parts => parts.concat().into(),
        }
    }

    pub fn starts_with(&self, start: &str) -> bool {
        self.text().starts_with(start)
    }

    pub fn ends_with(&self, end: &str) -> bool {
        self.text().ends_with(end)
    }

    pub fn contains(&self, part: &str) -> bool {
        self.text().contains(part)
    }

    fn parts(&self) -> [&str; 3] {
        let queue = self.queue.as_ref().map_or("", |path| path.as_str());
        [&self.pattern.before, queue, &self.pattern.after]
    }
}

/// The patterns that the keys of one queue tree share.
#[derive(Default)]
pub struct KeyPatterns(BTreeSet<Arc<Pattern>>);

impl KeyPatterns {
    /// Makes the keys of a queue share their text with each other, and with those of the queues
    /// that came before. Each key reads as it did.
    pub fn share<'a>(&mut self, path: &QueuePath, keys: impl Iterator<Item = &'a mut SettingKey>) {
        let queue = Arc::new(path.clone());
        // A key that already has a queue is inherited from it.
        for key in keys.filter(|key| key.queue.is_none()) {
            if let Some((before, after)) = key.pattern.before.split_once(path.as_str()) {
                let pattern = Pattern { before: before.into(), after: after.into() };
                *key = SettingKey { pattern: pattern.into(), queue: Some(queue.clone()) };
            }
            match self.0.get(&key.pattern) {
                Some(known) => key.pattern = known.clone(),
                None => drop(self.0.insert(key.pattern.clone())),
            }
        }
    }
}

impl From<String> for SettingKey {
    fn from(text: String) -> SettingKey {
        let pattern = Pattern { before: text.into(), after: Box::default() };
        SettingKey { pattern: pattern.into(), queue: None }
    }
}

impl From<&str> for SettingKey {
    fn from(text: &str) -> SettingKey {
        text.to_owned().into()
    }
}

impl PartialEq for SettingKey {
    fn eq(&self, other: &SettingKey) -> bool {
        self.parts() == other.parts() || self.text() == other.text()
    }
}

impl Eq for SettingKey {}

impl fmt::Display for SettingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl fmt::Debug for SettingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_share_the_text_of_their_keys_which_read_as_before() {
        let mut patterns = KeyPatterns::default();
        let [a, b] = ["root.a", "root.b"].map(|path| {
            let texts = [format!("x.{path}.state"), format!("<weight> of {path}"), "x.all".into()];
            let mut keys = texts.clone().map(SettingKey::from);
            patterns.share(&path.into(), keys.iter_mut());
            assert_eq!(keys.each_ref().map(SettingKey::to_string), texts);
            assert_eq!(keys, texts.map(SettingKey::from));
            keys
        });
        assert!(a.iter().zip(&b).all(|(a, b)| Arc::ptr_eq(&a.pattern, &b.pattern)));
        assert_ne!(a[0], b[0]);
    }
}

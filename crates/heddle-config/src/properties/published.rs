//! The properties as `/conf` shows them. No secret is copied here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_model::settings::CAPACITY_PREFIX;

use super::expand::{look_up, substitute};
use super::secrets::SecretRules;
use super::{Property, known};
use crate::reader::Reader;

/// The limit on the text that variables may bring into all values together.
const MOST_SUBSTITUTED: usize = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PublishedConf(Arc<BTreeMap<String, PublishedProperty>>);

#[derive(Debug, PartialEq)]
pub struct PublishedProperty {
    /// `None`: the value is a secret.
    pub value: Option<PublishedValue>,
    pub is_final: bool,
    /// The name of its file, without the directory.
    pub source: String,
}

#[derive(Debug, PartialEq)]
pub struct PublishedValue {
    pub written: String,
    /// Variables are replaced up to the first that is a secret or comes from the environment.
    pub expanded: String,
}

impl PublishedConf {
    /// The queues' settings are left out: only administrators may read them, and they change.
    pub(crate) fn read(reader: &Reader) -> PublishedConf {
        let set = reader.properties.iter().filter(|(key, _)| !key.starts_with(CAPACITY_PREFIX));
        let mut censor = Censor::new(reader, set.collect());
        censor.find_secrets();
        let mut all = BTreeMap::new();
        for (key, value) in known::DEFAULTS {
            let source = if key.starts_with("yarn.") { "yarn" } else { "core" };
            let (value, source) = (censor.show(key, value), format!("{source}-default.xml"));
            all.insert(key.to_string(), PublishedProperty { value, is_final: false, source });
        }
        for (key, Property { value, place }) in censor.set.clone() {
            let file = place.as_ref().and_then(|place| place.file().file_name());
            let property = PublishedProperty {
                value: censor.show(key, value),
                is_final: reader.properties.finals.contains(key),
                source: file.map_or("Unknown".into(), |name| name.to_string_lossy().into_owned()),
            };
            all.insert(key.to_owned(), property);
        }
        PublishedConf(all.into())
    }

    pub fn get(&self, key: &str) -> Option<&PublishedProperty> {
        self.0.get(known::current_name(key))
    }

    /// The properties in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &PublishedProperty)> {
        self.0.iter().map(|(key, property)| (key.as_str(), property))
    }
}

struct Censor<'a> {
    reader: &'a Reader<'a>,
    set: BTreeMap<&'a str, &'a Property>,
    rules: SecretRules,
    secret_keys: BTreeSet<String>,
    /// How much more text variables may bring.
    room: usize,
}

impl<'a> Censor<'a> {
    fn new(reader: &'a Reader<'a>, set: BTreeMap<&'a str, &'a Property>) -> Censor<'a> {
        let rules = SecretRules::read(reader);
        Censor { reader, set, rules, secret_keys: BTreeSet::new(), room: MOST_SUBSTITUTED }
    }

    /// A variable that a secret is made from is a secret too, whatever its own name.
    fn find_secrets(&mut self) {
        let Reader { properties, env, .. } = self.reader;
        for (key, property) in &self.set {
            let mut parts = vec![key.to_string()];
            let expanded = substitute(&property.value, |name| {
                parts.push(known::current_name(name).to_owned());
                // The variables after one that has no value must be found too.
                take(&mut self.room, look_up(name, properties, env).unwrap_or_default())
            });
            if self.rules.hides(key, &property.value)
                || expanded.is_ok_and(|text| self.rules.hides(key, &text))
            {
                self.secret_keys.extend(parts);
            }
        }
        if self.room == 0 {
            // Not every secret has been followed to its parts.
            self.secret_keys.extend(self.set.keys().map(ToString::to_string));
        }
    }

    fn show(&mut self, key: &str, written: &str) -> Option<PublishedValue> {
        if self.secret_keys.contains(key) || self.rules.hides(key, written) {
            return None;
        }
        let Reader { properties, env, .. } = self.reader;
        let expanded = substitute(written, |name| {
            let is_public = !name.starts_with("env.")
                && !name.starts_with(CAPACITY_PREFIX)
                && !self.secret_keys.contains(known::current_name(name));
            take(&mut self.room, look_up(name, properties, env).filter(|_| is_public)?)
        });
        let written = written.to_owned();
        Some(PublishedValue { expanded: expanded.unwrap_or_else(|_| written.clone()), written })
    }
}

fn take(room: &mut usize, value: &str) -> Option<String> {
    *room = room.saturating_sub(value.len());
    (*room > 0).then(|| value.to_owned())
}

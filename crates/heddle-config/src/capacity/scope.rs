//! Where one queue's keys are looked for.

use std::collections::BTreeSet;

use heddle_model::QueuePath;
use heddle_model::settings::CAPACITY_PREFIX;

use crate::reader::Reader;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Declared,
    /// The queue is made under `auto-create-child-queue`.
    Managed,
    /// The queue is made under `auto-queue-creation-v2`.
    Flexible,
}

pub(super) struct Scope<'a> {
    pub reader: &'a Reader<'a>,
    pub path: QueuePath,
    pub source: Source,
    /// The first that has a key gives its value. Never empty.
    prefixes: Vec<String>,
}

pub(super) fn prefix_of(path: &str) -> String {
    format!("{CAPACITY_PREFIX}{path}.")
}

impl<'a> Scope<'a> {
    pub fn declared(reader: &'a Reader<'a>, path: QueuePath) -> Scope<'a> {
        Scope { reader, prefixes: vec![prefix_of(path.as_str())], path, source: Source::Declared }
    }

    /// The scope of a child that is made on demand. A `name` of `*` stands for any.
    pub fn on_demand(&self, name: &str, source: Source, templates: &[String]) -> Scope<'a> {
        let path = self.path.child(name);
        let mut prefixes = templates.to_vec();
        if name != "*" {
            let position = if source == Source::Flexible { 0 } else { prefixes.len() };
            prefixes.insert(position, prefix_of(path.as_str()));
        }
        Scope { reader: self.reader, path, source, prefixes }
    }

    pub fn is_root(&self) -> bool {
        self.path.as_str() == "root"
    }

    /// The full key that gives `name` its value or, if none does, the one that would.
    pub fn key(&self, name: &str) -> String {
        self.first_set(&self.prefixes, name)
    }

    /// As [`Scope::key`], for the settings that a flexible queue cannot have under its own path.
    pub fn template_key(&self, name: &str) -> String {
        if self.source != Source::Flexible || self.path.name() == "*" {
            return self.key(name);
        }
        let own = format!("{}{name}", self.prefixes[0]);
        let key = self.first_set(&self.prefixes[1..], name);
        if self.reader.is_set(&own) {
            let problem = "is ignored, as the queue is made on demand";
            let help = format!("declare the queue, or set {key}");
            self.reader.warn(&self.reader.origin(&own), problem, help);
        }
        key
    }

    fn first_set(&self, prefixes: &[String], name: &str) -> String {
        let mut keys = prefixes.iter().map(|prefix| format!("{prefix}{name}"));
        let first = keys.next().unwrap_or_default();
        if prefixes.len() == 1 || self.reader.is_set(&first) {
            return first;
        }
        keys.find(|key| self.reader.is_set(key)).unwrap_or(first)
    }

    /// The queue's key if it is set, else the scheduler's key of that name if that is.
    pub fn key_or_global(&self, name: &str) -> String {
        let (own, global) = (self.key(name), super::global(name));
        if !self.reader.is_set(&own) && self.reader.is_set(&global) { global } else { own }
    }

    /// What follows `start` in the queue's keys.
    pub fn below(&self, start: &str) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        for prefix in &self.prefixes {
            found.extend(self.reader.properties.below(&format!("{prefix}{start}")));
        }
        found
    }
}

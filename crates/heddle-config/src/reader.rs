//! Typed access to properties that collects diagnostics instead of stopping at the first.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use heddle_model::settings::CAPACITY_PREFIX;
use heddle_model::{Origin, Setting};

use crate::diagnostic::quote;
use crate::{Cause, Diagnostic, Environment, Loaded, Properties, Severity, java};

/// The limit on the text of all values together. A value that many queues share counts each time
/// that it is read.
const MOST_TEXT_MIB: usize = 256;
/// Ten years, which is for ever to a server and far from overflowing a clock.
const LONGEST_TIME: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Every getter gives `None` for a key that is unset, and for a bad value once it has reported it.
pub(crate) struct Reader<'a> {
    pub properties: &'a Properties,
    pub env: &'a Environment,
    diagnostics: RefCell<BTreeSet<Diagnostic>>,
    rejected: RefCell<BTreeSet<String>>,
    spaceless_acls: RefCell<BTreeSet<String>>,
    /// The keys whose values were wanted, but for the Capacity Scheduler's, which may be very many.
    asked: RefCell<BTreeSet<String>>,
    lenient: Cell<bool>,
    text_read: Cell<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(properties: &'a Properties, env: &'a Environment) -> Reader<'a> {
        let (diagnostics, rejected, spaceless_acls, asked, lenient, text_read) = Default::default();
        Reader { properties, env, diagnostics, rejected, spaceless_acls, asked, lenient, text_read }
    }

    pub fn finish<T>(self, value: T) -> Loaded<T> {
        if self.text_read.get() > MOST_TEXT_MIB << 20 {
            let message = format!("the values expand to more than {MOST_TEXT_MIB} MiB in all");
            return Loaded::new(None, vec![Diagnostic::error(message)]);
        }
        Loaded::new(Some(value), self.diagnostics.into_inner().into_iter().collect())
    }

    pub fn report(&self, mut diagnostic: Diagnostic) {
        if self.lenient.get() && diagnostic.is_error() && diagnostic.cause == Cause::Mistake {
            diagnostic.severity = Severity::Warning;
            diagnostic.message += "; the setting is ignored";
        }
        self.diagnostics.borrow_mut().insert(diagnostic);
    }

    /// Reads settings whose mistakes do not keep Hadoop's ResourceManager from starting, so that
    /// they are warnings.
    pub fn leniently<T>(&self, read: impl FnOnce() -> T) -> T {
        let before = self.lenient.replace(true);
        let value = read();
        self.lenient.set(before);
        value
    }

    /// Reports that a key's value is wrong. `problem` continues a sentence that starts with the key.
    pub fn reject(&self, origin: &Origin, problem: impl AsRef<str>, help: impl Into<String>) {
        self.rejected.borrow_mut().insert(origin.key.to_string());
        let message = format!("{} {}", origin.key, problem.as_ref());
        self.report(Diagnostic::error(message).at(origin.place.clone()).help(help));
    }

    /// As [`Reader::reject`], for a value that Hadoop would accept.
    pub fn refuse(&self, origin: &Origin, problem: impl AsRef<str>, help: impl Into<String>) {
        self.rejected.borrow_mut().insert(origin.key.to_string());
        let message = format!("{} {}", origin.key, problem.as_ref());
        self.report(Diagnostic::error(message).at(origin.place.clone()).help(help).unsupported());
    }

    pub fn warn(&self, origin: &Origin, problem: impl AsRef<str>, help: impl Into<String>) {
        let message = format!("{} {}", origin.key, problem.as_ref());
        self.report(Diagnostic::warning(message).at(origin.place.clone()).help(help));
    }

    /// As [`Reader::warn`], for what Hadoop would not serve as Heddle does.
    pub fn warn_unportable(&self, origin: &Origin, problem: &str, help: &str) {
        let warning = Diagnostic::warning(format!("{} {problem}", origin.key));
        let warning = warning.at(origin.place.clone()).help(help);
        self.report(Diagnostic { cause: Cause::Unportable, ..warning });
    }

    /// Refuses a name that is none of `choices`: a Java class that we lack, or else a mistake.
    pub fn unknown_choice(&self, origin: &Origin, name: &str, choices: &str) {
        let help = format!("use {choices}");
        if name.contains('.') {
            let problem =
                format!("names the Java class {}, which Heddle does not have", quote(name));
            self.refuse(origin, problem, help);
        } else {
            self.reject(origin, format!("cannot be {}", quote(name)), help);
        }
    }

    /// Whether the key's value was wrong, so that a check that uses it would only mislead.
    pub fn is_rejected(&self, key: &str) -> bool {
        self.rejected.borrow().contains(key)
    }

    /// Whether anything so far would keep Hadoop from starting.
    pub fn has_mistakes(&self) -> bool {
        // Errors sort first.
        let diagnostics = self.diagnostics.borrow();
        let mut errors = diagnostics.iter().take_while(|found| found.is_error());
        errors.any(|error| error.cause == Cause::Mistake)
    }

    /// Remembers that an ACL was written with no space, which its parsed form does not show.
    pub fn note_spaceless_acl(&self, key: &str) {
        self.spaceless_acls.borrow_mut().insert(key.to_owned());
    }

    pub fn is_spaceless_acl(&self, key: &str) -> bool {
        self.spaceless_acls.borrow().contains(key)
    }

    fn note_asked(&self, key: &str) {
        if !key.starts_with(CAPACITY_PREFIX) && !self.asked.borrow().contains(key) {
            self.asked.borrow_mut().insert(key.to_owned());
        }
    }

    pub fn keys_asked(&self) -> BTreeSet<String> {
        self.asked.borrow().clone()
    }

    /// Whether a finding so far starts with the key.
    pub fn has_finding_on(&self, key: &str) -> bool {
        self.diagnostics.borrow().iter().any(|found| found.message.starts_with(key))
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.note_asked(key);
        self.properties.get(key).is_some()
    }

    pub fn origin(&self, key: &str) -> Origin {
        let place = self.properties.get(key).and_then(|property| property.place.clone());
        Origin { key: key.into(), place }
    }

    /// The key's value, expanded and not trimmed.
    pub fn text(&self, key: &str) -> Option<Setting<String>> {
        self.note_asked(key);
        if self.text_read.get() > MOST_TEXT_MIB << 20 {
            return None;
        }
        match self.properties.expanded(key, self.env) {
            Ok(value) => {
                let value = value?;
                self.text_read.set(self.text_read.get() + value.len());
                Some(Setting { value, origin: self.origin(key) })
            }
            Err(error) => {
                // A failed expansion took its time too.
                self.text_read.set(self.text_read.get() + (1 << 20));
                let problem = format!("cannot be expanded: {error}");
                self.reject(&self.origin(key), problem, "write the value with fewer ${...}");
                None
            }
        }
    }

    /// The key's trimmed value, or `None` if it is unset or blank.
    pub fn trimmed(&self, key: &str) -> Option<Setting<String>> {
        let text = self.text(key)?.map(|text| java::trim(&text).to_owned());
        (!text.value.is_empty()).then_some(text)
    }

    /// `expected` is what the value should be, such as "a whole number".
    pub fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<Setting<T>> {
        let text = self.text(key)?;
        let Some(value) = parse(&text.value) else {
            self.reject_text(&text, expected);
            return None;
        };
        Some(Setting { value, origin: text.origin })
    }

    pub fn reject_text(&self, text: &Setting<String>, expected: &str) {
        let help = if text.value.contains("${") {
            "define the variable that it refers to".to_owned()
        } else if java::trim(&text.value) != text.value {
            format!("write {expected}, with no space or line break around it")
        } else {
            format!("write {expected}")
        };
        self.reject(&text.origin, format!("cannot be {}", quote(&text.value)), help);
    }

    pub fn int(&self, key: &str) -> Option<Setting<i32>> {
        self.parsed(key, "a whole number, at most 2147483647", java::int)
    }

    pub fn long(&self, key: &str) -> Option<Setting<i64>> {
        self.parsed(key, "a whole number", java::long)
    }

    pub fn float(&self, key: &str) -> Option<Setting<f32>> {
        self.parsed(key, "a plain number such as 12.5", java::float)
    }

    pub fn int_or(&self, key: &str, default: i32) -> i32 {
        self.int(key).map_or(default, |setting| setting.value)
    }

    /// A negative number counts as 0.
    pub fn count(&self, key: &str) -> Option<Setting<u32>> {
        Some(self.int(key)?.map(|count| count.max(0).unsigned_abs()))
    }

    pub fn millis(&self, key: &str) -> Option<Setting<Duration>> {
        Some(self.long(key)?.map(|n| bounded(Duration::from_millis(n.max(0).unsigned_abs()))))
    }

    /// A time of at least a millisecond, which may be written with a unit, such as `15m`.
    pub fn duration_or(&self, key: &str, default: Duration) -> Duration {
        let time = self.parsed(key, "milliseconds, or a time such as 15m", java::duration);
        bounded(time.map_or(default, |time| time.value)).max(Duration::from_millis(1))
    }

    pub fn seconds_or(&self, key: &str, default: i64) -> Duration {
        seconds(self.long(key).map_or(default, |setting| setting.value))
    }

    /// As in Hadoop, a value that is neither true nor false counts as the default.
    pub fn flag(&self, key: &str, default: bool) -> bool {
        let Some(text) = self.trimmed(key) else { return default };
        java::boolean(&text.value).unwrap_or_else(|| {
            let problem = format!("is {}, which counts as {default}", quote(&text.value));
            self.warn(&text.origin, problem, "write true or false");
            default
        })
    }

    /// As [`Reader::flag`], with the origin.
    pub fn switch(&self, key: &str, default: bool) -> Setting<bool> {
        Setting { value: self.flag(key, default), origin: self.origin(key) }
    }

    /// A switch that is off by default, and too important to be left off by a slip.
    pub fn security_flag(&self, key: &str) -> bool {
        self.trimmed(key).is_some()
            && self.parsed(key, "true or false", java::boolean).is_some_and(|flag| flag.value)
    }
}

pub(crate) fn bounded(time: Duration) -> Duration {
    time.min(LONGEST_TIME)
}

/// A negative number counts as 0.
pub(crate) fn seconds(count: i64) -> Duration {
    bounded(Duration::from_secs(count.max(0).unsigned_abs()))
}

/// The time between rounds of something, which is never zero.
pub(crate) fn period(millis: i64) -> Duration {
    bounded(Duration::from_millis(millis.max(1).unsigned_abs()))
}

//! TOML values that know their line. A reader that meets a fault reports it and gives `None`, so
//! that one pass finds them all.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::{Diagnostic, nearest};
use heddle_model::{Place, Resources};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::LONGEST_TIME;
use crate::Error;

const MOST_ERRORS: usize = 50;
/// The most choices that a message lists.
const MOST_CHOICES_SHOWN: usize = 16;
const LONGEST_NAME: usize = 200;

pub type Document<'a> = DeTable<'a>;

pub struct Source<'a> {
    text: &'a str,
    pub file: Arc<Path>,
    /// The offset of each line's end.
    line_ends: Vec<usize>,
    errors: RefCell<BTreeSet<Diagnostic>>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, file: Arc<Path>) -> Source<'a> {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Source { text, file, line_ends, errors: RefCell::default() }
    }

    /// Parses the text, or gives `None` if it is not TOML. What follows a syntax error is not to be
    /// trusted, so only the first is reported.
    pub fn document(&self) -> Option<Document<'a>> {
        let report = |error: toml::de::Error| {
            let message = format!("this is not valid TOML: {}", error.message());
            let help = "put text and times in straight quotes, such as at = \"30s\", and give \
                        each key once";
            self.error(error.span().unwrap_or_default().start, message, || help.to_owned());
        };
        DeTable::parse(self.text).map(Spanned::into_inner).map_err(report).ok()
    }

    pub fn top(&'a self, document: &'a Document<'a>, keys: &str) -> Table<'a> {
        Table::checked(self, "the top of a scenario".to_owned(), document, 0, keys)
    }

    fn place(&self, offset: usize) -> Place {
        let line = self.line_ends.partition_point(|end| *end < offset) + 1;
        Place::new(self.file.clone(), line as u32)
    }

    /// Finding a suggestion takes time, so `help` is called only for an error that is kept.
    fn error(&self, offset: usize, message: String, help: impl FnOnce() -> String) {
        let mut errors = self.errors.borrow_mut();
        if errors.len() < MOST_ERRORS {
            errors.insert(Diagnostic::error(message).at(Some(self.place(offset))).help(help()));
        }
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.borrow().is_empty()
    }

    pub fn finish<T>(&self, value: Option<T>) -> Result<T, Error> {
        let errors = self.errors.take();
        value.filter(|_| errors.is_empty()).ok_or_else(|| Vec::from_iter(errors).into())
    }
}

/// The choice nearest to `name`, or else all of them.
pub fn suggest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    match nearest(name, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there is none to choose from; declare it first".to_owned(),
        None if choices.len() > MOST_CHOICES_SHOWN => {
            format!("the choices are {}, and more", choices[..MOST_CHOICES_SHOWN].join(", "))
        }
        None => format!("the choices are {}", choices.join(", ")),
    }
}

fn clip(text: &str) -> String {
    text.chars().take(LONGEST_NAME).collect()
}

/// A table whose keys have been checked.
pub struct Table<'a> {
    source: &'a Source<'a>,
    /// The table's name in a message, such as `[[apps]]`.
    what: String,
    entries: &'a DeTable<'a>,
    offset: usize,
    /// Known keys that an unknown one was probably meant to be.
    mistyped: Vec<String>,
}

impl<'a> Table<'a> {
    /// `keys` are separated by spaces.
    fn checked(
        source: &'a Source<'a>,
        what: String,
        entries: &'a DeTable<'a>,
        offset: usize,
        keys: &str,
    ) -> Table<'a> {
        let keys: Vec<&str> = keys.split(' ').collect();
        let mut mistyped = Vec::new();
        for key in entries.keys().filter(|key| !keys.contains(&&**key.get_ref())) {
            let name = clip(key.get_ref());
            mistyped.extend(nearest(&name, keys.iter().copied()).map(str::to_owned));
            let help = || match &*name {
                "title" | "differs" | "conf" | "allocations" => {
                    "move it above the first [table] of the file".to_owned()
                }
                _ => suggest(&name, keys.iter().copied()),
            };
            source.error(key.span().start, format!("{what} has no key {name:?}"), help);
        }
        Table { source, what, entries, offset, mistyped }
    }

    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        let (key, value) = self.entries.get_key_value(key)?;
        Some(Item { source: self.source, key: key.get_ref(), value })
    }

    pub fn require(&self, key: &str, example: &str) -> Option<Item<'a>> {
        let item = self.get(key);
        if item.is_none() && !self.mistyped.iter().any(|meant| meant == key) {
            self.error(format!("{} lacks `{key}`", self.what), format!("add {key} = {example}"));
        }
        item
    }

    /// The tables of a list such as `[[apps]]`.
    pub fn tables(&self, key: &str, keys: &str) -> Vec<Table<'a>> {
        let Some(item) = self.get(key) else { return Vec::new() };
        let example = format!("[[{key}]] above each one, or {key} = [{{ ... }}]");
        let items = item.list(&example).unwrap_or_default();
        items.into_iter().filter_map(|item| item.table(&format!("[[{key}]]"), keys)).collect()
    }

    /// Whether an unknown key looks like a slip, which then explains what else is missing.
    pub fn has_slip(&self) -> bool {
        !self.mistyped.is_empty()
    }

    pub fn place(&self) -> Place {
        self.source.place(self.offset)
    }

    pub fn error(&self, message: impl Into<String>, help: impl Into<String>) {
        self.source.error(self.offset, message.into(), || help.into());
    }
}

/// A key's value, or one element of it.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    source: &'a Source<'a>,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Item<'a> {
    pub fn place(self) -> Place {
        self.source.place(self.value.span().start)
    }

    /// `problem` follows the key's name.
    pub fn refuse<T>(self, problem: impl AsRef<str>, help: impl Into<String>) -> Option<T> {
        let message = format!("`{}` {}", clip(self.key), problem.as_ref());
        self.source.error(self.value.span().start, message, || help.into());
        None
    }

    fn mistyped<T>(self, wanted: &str, example: &str) -> Option<T> {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a number",
            DeValue::Float(_) => "a number with a fraction",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date or a time of day",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.refuse(format!("must be {wanted}, not {found}"), format!("write {example}"))
    }

    /// Reports that the item names no `what`.
    pub fn unknown<'c, T>(
        self,
        what: &str,
        name: &str,
        choices: impl IntoIterator<Item = &'c str>,
    ) -> Option<T> {
        let message = format!("there is no {what} {:?}", clip(name));
        self.source.error(self.value.span().start, message, || suggest(name, choices));
        None
    }

    pub fn text(self) -> Option<&'a str> {
        self.value.get_ref().as_str().or_else(|| self.mistyped("text", "it in quotes"))
    }

    /// Text from its first character that is not blank, with the place of that character.
    pub fn embedded_file(self) -> Option<(String, Place)> {
        let span = self.value.span();
        let is_lead = |c: char| c.is_whitespace() || c == '\'' || c == '"';
        let start = span.end - self.source.text[span].trim_start_matches(is_lead).len();
        Some((self.text()?.trim_start().to_owned(), self.source.place(start)))
    }

    /// Text, or a number or boolean as it was typed.
    pub fn scalar(self) -> Option<&'a str> {
        match self.value.get_ref() {
            DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str()),
            DeValue::Float(number) => Some(number.as_str()),
            DeValue::Boolean(flag) => Some(if *flag { "true" } else { "false" }),
            _ => self.text(),
        }
    }

    /// Text of letters, digits and `punctuation`.
    pub fn name(self, punctuation: &str) -> Option<&'a str> {
        self.check_name(self.text()?, punctuation)
    }

    pub fn check_name<'n>(self, name: &'n str, punctuation: &str) -> Option<&'n str> {
        let allowed = |c: char| c.is_alphanumeric() || punctuation.contains(c);
        if (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(allowed) {
            return Some(name);
        }
        let help = format!("use 1 to {LONGEST_NAME} letters, digits and any of {punctuation}");
        self.refuse(format!("has the name {:?}, which cannot be used", clip(name)), help)
    }

    pub fn flag(self) -> Option<bool> {
        let flag = self.value.get_ref().as_bool();
        flag.or_else(|| self.mistyped("true or false", "true or false, without quotes"))
    }

    pub fn number(self, range: RangeInclusive<i64>) -> Option<i64> {
        let Some(number) = self.value.get_ref().as_integer() else {
            return self.mistyped("a whole number", "digits alone, without quotes or a unit");
        };
        let value = i64::from_str_radix(number.as_str(), number.radix()).ok();
        value.filter(|value| range.contains(value)).or_else(|| {
            let help = format!("write a number from {} to {}", range.start(), range.end());
            self.refuse("is out of range", help)
        })
    }

    pub fn memory(self) -> Option<i64> {
        if self.value.get_ref().is_integer() {
            self.number(1..=Resources::LARGEST_AMOUNT)
        } else {
            self.mistyped("a whole number of MiB", "4096 for 4 GiB, without quotes")
        }
    }

    pub fn priority(self) -> Option<i32> {
        self.number(i32::MIN.into()..=i32::MAX.into())?.try_into().ok()
    }

    pub fn duration(self) -> Option<Duration> {
        let example = "a number and a unit in quotes, such as \"500ms\", \"30s\" or \"1h 5m\"";
        let Some(text) = self.value.get_ref().as_str() else {
            return self.mistyped("a time", example);
        };
        // To humantime a capital M is a month, which no scenario is long enough to mean.
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(time) if time > LONGEST_TIME => {
                self.refuse("is too long", "the longest time in a scenario is \"7d\"")
            }
            Ok(time) if time.subsec_nanos() % 1_000_000 != 0 => {
                self.refuse("is finer than a millisecond", "round it")
            }
            Ok(time) => Some(time),
            Err(_) => {
                self.refuse(format!("is {:?}, not a time", clip(text)), format!("write {example}"))
            }
        }
    }

    /// Reads one of the words in `choices`, in any letter case.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
        let words = choices.iter().map(|(word, _)| *word);
        found.map(|(_, value)| *value).or_else(|| self.unknown(self.key, text, words))
    }

    pub fn is_list(self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn list(self, example: &str) -> Option<Vec<Item<'a>>> {
        match self.value.get_ref().as_array() {
            Some(values) => Some(values.iter().map(|value| Item { value, ..self }).collect()),
            None => self.mistyped("a list", example),
        }
    }

    fn as_table(self) -> Option<&'a DeTable<'a>> {
        let table = self.value.get_ref().as_table();
        table.or_else(|| self.mistyped("a table", "{ key = value, ... }"))
    }

    pub fn table(self, what: &str, keys: &str) -> Option<Table<'a>> {
        let offset = self.value.span().start;
        Some(Table::checked(self.source, what.to_owned(), self.as_table()?, offset, keys))
    }

    /// The entries of a table whose keys are the user's own, in the order of the file. Without
    /// quotes TOML reads `a.b = 1` as a nested table; here it is the one key that was meant.
    pub fn dotted_entries(self) -> Vec<(String, Item<'a>)> {
        let mut entries = Vec::new();
        for (key, value) in self.as_table().into_iter().flatten() {
            let item = Item { key: key.get_ref(), value, ..self };
            if value.get_ref().is_table() {
                let inner = item.dotted_entries().into_iter();
                entries.extend(inner.map(|(rest, leaf)| (format!("{}.{rest}", item.key), leaf)));
            } else {
                entries.push((item.key.to_owned(), item));
            }
        }
        entries.sort_by_key(|(_, item)| item.value.span().start);
        entries
    }
}

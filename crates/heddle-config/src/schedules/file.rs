//! The text of `schedules.toml`.

use std::collections::BTreeSet;
use std::ops::Range;

use heddle_model::settings::CAPACITY_PREFIX;
use heddle_model::{Origin, Place, SettingChange};
use jiff::tz::TimeZone;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::window::{self, Window};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, manager, when};

const MOST_SCHEDULES: usize = 64;
const LARGEST_TEXT: usize = 1 << 20;
const EXAMPLE: &str = "write each as [[schedule]] with name = \"night\", from = \"20:00\" and \
    until = \"06:00\", and then [schedule.set] with lines such as root.etl.capacity = 70";
/// A refresh cannot undo a change of these.
const FIXED: [&str; 4] =
    ["queues", "maximum-allocation", "maximum-allocation-mb", "maximum-allocation-vcores"];

type Value<'t> = Spanned<DeValue<'t>>;

/// A schedule whose settings have not been checked.
pub(super) struct Entry {
    pub name: String,
    pub place: Place,
    pub window: Window,
    pub changes: Vec<SettingChange>,
}

struct File<'a> {
    reader: &'a Reader<'a>,
    text: &'a str,
    start: &'a Place,
    /// Where each line but the last ends.
    line_ends: Vec<usize>,
}

pub(super) fn parse(reader: &Reader, text: &str, start: &Place) -> (TimeZone, Vec<Entry>) {
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    File { reader, text, start, line_ends }.read().unwrap_or((TimeZone::UTC, Vec::new()))
}

impl<'a> File<'a> {
    fn place(&self, span: Range<usize>) -> Place {
        let line = self.line_ends.partition_point(|&end| end < span.start);
        Place::new(self.start.file().clone(), self.start.line() + line as u32)
    }

    fn refuse<T>(&self, span: Range<usize>, problem: impl Into<String>, help: &str) -> Option<T> {
        self.reader.report(Diagnostic::error(problem).at(Some(self.place(span))).help(help));
        None
    }

    fn read(&self) -> Option<(TimeZone, Vec<Entry>)> {
        if self.text.len() > LARGEST_TEXT {
            return self.refuse(0..0, "the schedules take more than 1 MiB", "set fewer keys");
        }
        let top = match DeTable::parse(self.text) {
            Ok(top) => top.into_inner(),
            Err(error) => {
                let is_prefix = error.message().contains("dotted key");
                let help = if is_prefix { "put the shorter key in quotes" } else { EXAMPLE };
                return self.refuse(error.span().unwrap_or(0..0), error.message(), help);
            }
        };
        self.allow(&top, &["time_zone", "schedule"]);
        let list = top.get("schedule")?;
        let Some(all) = list.get_ref().as_array() else {
            return self.refuse(list.span(), "`schedule` is not a list", EXAMPLE);
        };
        if let Some(extra) = all.get(MOST_SCHEDULES) {
            let problem = format!("there are more than {MOST_SCHEDULES} schedules");
            return self.refuse(
                extra.span(),
                problem,
                "give one schedule several `days` or `dates`",
            );
        }
        let zone = match top.get("time_zone") {
            Some(name) => self.parsed(name, when::zone),
            None => self.refuse(
                0..0,
                "the schedules have no time zone",
                "add a first line such as time_zone = \"Europe/Berlin\"",
            ),
        };
        let mut names = BTreeSet::new();
        let entries = all.iter().filter_map(|value| {
            let entry = self.entry(value)?;
            if !names.insert(entry.name.clone()) {
                return self.refuse(
                    value.span(),
                    format!("two schedules are named {}", entry.name),
                    "rename one",
                );
            }
            Some(entry)
        });
        let entries = entries.collect();
        Some((zone?, entries))
    }

    fn allow(&self, table: &DeTable<'_>, keys: &[&str]) {
        for key in table.keys().filter(|key| !keys.contains(&key.get_ref().as_ref())) {
            let problem = format!("{} is not a key here", quote(key.get_ref()));
            self.refuse::<()>(key.span(), problem, &format!("use one of {}", keys.join(", ")));
        }
    }

    /// A number, a date or a time may be written without quotes.
    fn scalar<'v>(&'v self, value: &'v Value<'_>) -> Option<&'v str> {
        match value.get_ref() {
            DeValue::String(text) => Some(text),
            DeValue::Array(_) | DeValue::Table(_) => {
                self.refuse(value.span(), "one value is wanted here", "write it in quotes")
            }
            _ => Some(&self.text[value.span()]),
        }
    }

    fn parsed<T>(&self, value: &Value<'_>, read: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let text = self.scalar(value)?;
        read(text).map(Some).unwrap_or_else(|why| {
            let (problem, help) = why.split_once("; ").unwrap_or((&why, EXAMPLE));
            self.refuse(value.span(), format!("{} {problem}", quote(text)), help)
        })
    }

    /// One value, or a list of them.
    fn list<T>(
        &self,
        value: Option<&Value<'_>>,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Vec<T> {
        let Some(value) = value else { return Vec::new() };
        let all = value.get_ref().as_array().map_or(std::slice::from_ref(value), |all| all);
        if all.is_empty() {
            self.refuse::<()>(value.span(), "the list is empty", "leave the key out to allow all");
        }
        all.iter().filter_map(|each| self.parsed(each, &read)).collect()
    }

    fn entry(&self, value: &Value<'_>) -> Option<Entry> {
        let Some(table) = value.get_ref().as_table() else {
            return self.refuse(value.span(), "this is not a schedule", EXAMPLE);
        };
        self.allow(table, &["name", "days", "dates", "from", "until", "set"]);
        let time = |key| {
            table.get(key).and_then(|own| self.parsed(own, when::time_of_day)).unwrap_or_default()
        };
        let window = Window {
            days: self.list(table.get("days"), window::days).concat(),
            dates: self.list(table.get("dates"), window::dates),
            from: time("from"),
            until: time("until"),
        };
        let mut changes = Vec::new();
        table.get("set").inspect(|set| self.add_changes("", set, &mut changes));
        let name = table.get("name").and_then(|name| self.scalar(name)).map(str::trim);
        match name.filter(|name| {
            !name.is_empty() && name.len() <= 100 && !name.contains(char::is_control)
        }) {
            Some(name) => Some(Entry {
                name: name.to_owned(),
                place: self.place(value.span()),
                window,
                changes,
            }),
            None => {
                self.refuse(value.span(), "the schedule has no name of one short line", EXAMPLE)
            }
        }
    }

    /// TOML makes a table of each part of a dotted key.
    fn add_changes(&self, key: &str, value: &Value<'_>, changes: &mut Vec<SettingChange>) {
        if let Some(table) = value.get_ref().as_table() {
            for (part, value) in table {
                self.add_changes(
                    format!("{key}.{}", part.get_ref()).trim_start_matches('.'),
                    value,
                    changes,
                );
            }
        } else if let Some(text) = self.scalar(value)
            && let Some(key) = self.full_key(key, value.span())
        {
            changes.push(SettingChange::new(
                Origin { key: key.as_str().into(), place: Some(self.place(value.span())) },
                text,
            ));
        }
    }

    /// The key as explanations name it.
    fn full_key(&self, key: &str, span: Range<usize>) -> Option<String> {
        let (own, last) = key.rsplit_once('.').unwrap_or(("", key));
        let is_fair = manager::is_fair(self.reader);
        let short = key.strip_prefix(CAPACITY_PREFIX).filter(|_| !is_fair).unwrap_or(key);
        let is_word =
            |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic());
        if FIXED.contains(&last) {
            let problem =
                format!("a schedule cannot set {}, as a refresh could not undo that", quote(key));
            return self.refuse(span, problem, "set it in the scheduler's own file");
        }
        match is_fair {
            false
                if !short.is_empty() && !short.starts_with("yarn.") && !short.starts_with('<') =>
            {
                Some(format!("{CAPACITY_PREFIX}{short}"))
            }
            true if key.starts_with('<') => Some(key.to_owned()),
            true if is_word(key) => Some(format!("<{key}>")),
            true if is_word(last) && own.split('.').next() == Some("root") => {
                Some(format!("<{last}> of {own}"))
            }
            _ => {
                let example =
                    if is_fair { "root.etl.weight = 3" } else { "root.etl.capacity = 70" };
                let problem = format!("{} is not a setting of this scheduler's queues", quote(key));
                self.refuse(span, problem, &format!("write a line such as {example}"))
            }
        }
    }
}

//! Which schedule is in force when, whatever it sets.

use std::ops::Range;

use heddle_model::Timestamp;
use jiff::tz::TimeZone;

use super::file::{self, Entry};
use super::window::{self, Window};
use crate::reader::Reader;
use crate::when;

#[derive(Clone, Debug, PartialEq)]
pub struct Calendar {
    zone: TimeZone,
    /// Where several apply, the first wins.
    windows: Vec<(String, Window)>,
}

impl Default for Calendar {
    fn default() -> Calendar {
        Calendar::new(TimeZone::UTC, &[])
    }
}

impl Calendar {
    pub(super) fn new(zone: TimeZone, entries: &[Entry]) -> Calendar {
        Calendar {
            zone,
            windows: entries.iter().map(|own| (own.name.clone(), own.window.clone())).collect(),
        }
    }

    /// Unlike the schedules, it costs no loading of the queues.
    pub(crate) fn read(reader: &Reader) -> Calendar {
        let parsed =
            reader.properties.schedules().map(|(text, start)| file::parse(reader, text, start));
        parsed.map(|(zone, entries)| Calendar::new(zone, &entries)).unwrap_or_default()
    }

    /// Why `text` cannot be the value of one of the keys that say when, as words that follow it.
    pub(crate) fn check(key: &str, text: &str) -> Result<(), String> {
        match key {
            "time_zone" => when::zone(text).map(drop),
            "from" | "until" => when::time_of_day(text).map(drop),
            "days" => window::days(text).map(drop),
            "dates" => text.split(';').try_for_each(|own| window::dates(own.trim()).map(drop)),
            _ => Ok(()),
        }
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    pub(super) fn at(&self, time: Timestamp) -> Option<&str> {
        let applies =
            |window: &Window| window.around(time, &self.zone).any(|span| span.contains(&time));
        self.windows.iter().find(|(_, window)| applies(window)).map(|(name, _)| name.as_str())
    }

    pub(super) fn next_look(&self, time: Timestamp) -> Option<Timestamp> {
        let spans = self.windows.iter().flat_map(|(_, window)| window.around(time, &self.zone));
        let edges = spans.flat_map(|span| [span.start, span.end]).filter(|&edge| edge > time);
        (!self.windows.is_empty()).then(|| edges.fold(time + window::LOOKS_AHEAD, Timestamp::min))
    }

    /// The times within `span` at which a schedule is in force, in their order, each with its name.
    pub fn within(&self, span: Range<Timestamp>) -> Vec<(Range<Timestamp>, &str)> {
        let (mut all, mut time) = (Vec::<(Range<Timestamp>, &str)>::new(), span.start);
        while let Some(next) = self.next_look(time).filter(|_| time < span.end) {
            let end = next.min(span.end);
            match (self.at(time), all.last_mut()) {
                (Some(name), Some((last, same))) if last.end == time && *same == name => {
                    last.end = end
                }
                (name, _) => all.extend(name.map(|name| (time..end, name))),
            }
            time = end;
        }
        all
    }
}

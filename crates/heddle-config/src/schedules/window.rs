//! When a schedule applies.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use heddle_model::Timestamp;
use jiff::ToSpan;
use jiff::civil::{Date, Time, Weekday};
use jiff::tz::TimeZone;

use crate::when;

/// [`Window::around`] has every span that begins within this time, even on the shortest day.
pub(super) const LOOKS_AHEAD: Duration = Duration::from_secs(20 * 3600);
const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The days and dates are those on which it begins. An empty list allows all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Window {
    pub days: Vec<Weekday>,
    pub dates: Vec<RangeInclusive<Date>>,
    pub from: Time,
    /// It is on the next day, unless it is after `from`.
    pub until: Time,
}

impl Window {
    /// Its spans that begin on the day of `time`, the day before and the day after.
    pub fn around(
        &self,
        time: Timestamp,
        zone: &TimeZone,
    ) -> impl Iterator<Item = Range<Timestamp>> {
        let today = zone.to_datetime(when::to_jiff(time)).date();
        (-1..=1).filter_map(move |days| self.on(today.checked_add(days.days()).ok()?, zone))
    }

    fn on(&self, day: Date, zone: &TimeZone) -> Option<Range<Timestamp>> {
        let applies = (self.days.is_empty() || self.days.contains(&day.weekday()))
            && (self.dates.is_empty() || self.dates.iter().any(|dates| dates.contains(&day)));
        let last = if self.until > self.from { day } else { day.tomorrow().ok()? };
        let start = applies.then(|| when::first_at(day.to_datetime(self.from), zone))??;
        Some(start..when::first_at(last.to_datetime(self.until), zone)?)
    }
}

/// A list such as `mon-fri` or `Sat, Sun`.
pub(super) fn days(text: &str) -> Result<Vec<Weekday>, String> {
    let day = |name: &str| {
        let name = name.trim();
        let index = DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(name))?;
        Weekday::from_monday_zero_offset(index as i8).ok()
    };
    let range = |part: &str| {
        let part = match part.trim() {
            "weekdays" => "mon-fri",
            "weekend" | "weekends" => "sat-sun",
            part => part,
        };
        let (first, last) =
            part.split_once(['-', '–']).or(part.split_once(" to ")).unwrap_or((part, part));
        let (first, last) = (day(first)?, day(last)?);
        Some(first.cycle_forward().take(last.since(first) as usize + 1))
    };
    let ranges: Option<Vec<_>> = text.to_lowercase().split(',').map(range).collect();
    let ranges =
        ranges.ok_or("is not a list of days; write one such as \"mon-fri\" or \"sat, sun\"")?;
    Ok(ranges.into_iter().flatten().collect())
}

/// One date, or `FIRST to LAST`.
pub(super) fn dates(text: &str) -> Result<RangeInclusive<Date>, String> {
    let (first, last) =
        [" to ", "..", " - "].iter().find_map(|word| text.split_once(word)).unwrap_or((text, text));
    let dates = when::date(first)?..=when::date(last)?;
    if dates.is_empty() {
        return Err("ends before it begins; write it as \"2027-12-24 to 2028-01-02\"".to_owned());
    }
    Ok(dates)
}

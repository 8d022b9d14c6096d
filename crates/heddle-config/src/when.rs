//! Dates, times and lengths of time, as people type them. Each error continues a sentence that
//! starts with the text, and has an example.

use std::time::Duration;

use heddle_model::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};

const DATE_FORMS: [&str; 12] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y",
    "%B %d %Y", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y",
];
const PARTIAL_FORMS: [&str; 6] = ["%a", "%A", "%b %-d", "%B %-d", "%-d %b", "%-d %B"];
const TIME_FORMS: [&str; 6] = ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I %p", "%I:%M%p", "%I:%M %p"];
const YEARS: std::ops::RangeInclusive<i16> = 1970..=2999;
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

pub fn to_jiff(time: Timestamp) -> jiff::Timestamp {
    let millis = i64::try_from(time.0).unwrap_or(i64::MAX);
    jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX)
}

pub fn from_jiff(time: jiff::Timestamp) -> Timestamp {
    Timestamp(time.as_millisecond().try_into().unwrap_or(0))
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name.trim()).or_else(|_| TimeZone::posix(name.trim())).map_err(|_| {
        "is not a time zone that this machine knows; write a name such as Europe/Berlin or UTC"
            .to_owned()
    })
}

pub fn length(text: &str) -> Result<Duration, String> {
    // To humantime a capital M is a month.
    let length = humantime::parse_duration(&text.trim().to_lowercase()).ok();
    let length = length.filter(|length| *length <= LONGEST);
    length.ok_or_else(|| "is not a length of time; write one such as 90s, 5m, 2h or 7d".to_owned())
}

/// A date whose day and month could be swapped is refused.
pub fn date(text: &str) -> Result<Date, String> {
    let text = Vec::from_iter(text.split([' ', ',']).filter(|word| !word.is_empty())).join(" ");
    let readings = DATE_FORMS.iter().filter_map(|form| Date::strptime(form, &text).ok());
    let mut readings = readings.filter(|date| YEARS.contains(&date.year()));
    let first = readings.next().ok_or("is not a date; write one such as 2027-01-31")?;
    match readings.find(|other| *other != first) {
        Some(other) => {
            Err(format!("could be {first} or {other}; write the one that you mean in that form"))
        }
        None => Ok(first),
    }
}

pub fn time_of_day(text: &str) -> Result<Time, String> {
    match &*text.trim().to_lowercase() {
        "midnight" | "24:00" => Some(Time::midnight()),
        "noon" => Some(Time::constant(12, 0, 0, 0)),
        text => TIME_FORMS.iter().find_map(|form| Time::strptime(form, text).ok()),
    }
    .ok_or_else(|| "is not a time of day; write one such as 06:00 or 22:30".to_owned())
}

/// When the clocks first show `time`, or jump past it.
pub fn first_at(time: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let both = zone.to_ambiguous_timestamp(time);
    let earlier = both.earlier().ok()?;
    Some(from_jiff(match both.offset() {
        AmbiguousOffset::Gap { .. } => zone.following(earlier).next()?.timestamp(),
        _ => earlier,
    }))
}

/// A date, with or without a time of day. One that has no offset from UTC is in `zone`.
pub fn fixed_instant(text: &str, zone: &TimeZone) -> Result<Timestamp, String> {
    instant_with(text, zone, date)
}

/// As [`fixed_instant`], or `now`, `today`, `yesterday`, or a length of time before `now`.
pub fn instant(text: &str, zone: &TimeZone, now: Timestamp) -> Result<Timestamp, String> {
    let lower = text.trim().to_lowercase();
    if lower == "now" {
        return Ok(now);
    }
    if text.trim().strip_suffix('M').is_some_and(|number| number.trim().parse::<u32>().is_ok()) {
        return Err("could be minutes or months; write one such as 1min or 30d".to_owned());
    }
    let ago = lower.trim_end_matches("ago").trim();
    if let Ok(ago) =
        length(&ago.strip_suffix("mo").map_or(ago.to_owned(), |number| format!("{number}months")))
    {
        return Ok(Timestamp(now.0.saturating_sub(ago.as_millis() as u64)));
    }
    let today = zone.to_datetime(to_jiff(now)).date();
    // A day that is named only in part is the latest such day.
    let past = || std::iter::successors(Some(today), |day| day.yesterday().ok()).take(366);
    let day = |text: &str| {
        let is_named =
            |day: &Date, form: &str| day.strftime(form).to_string().eq_ignore_ascii_case(text);
        let named = || past().find(|day| PARTIAL_FORMS.iter().any(|form| is_named(day, form)));
        match &*text.to_lowercase() {
            "today" => Ok(today),
            "yesterday" => today.yesterday().map_err(|error| error.to_string()),
            _ => date(text).or_else(|why| named().ok_or(why)),
        }
    };
    let text = if time_of_day(text).is_ok() { &format!("today {text}") } else { text };
    instant_with(text, zone, day)
        .map_err(|why| why.replace("such as 2027", "such as 7d, yesterday, 2027"))
}

fn instant_with(
    text: &str,
    zone: &TimeZone,
    day: impl Fn(&str) -> Result<Date, String>,
) -> Result<Timestamp, String> {
    let text = text.trim();
    if let Ok(exact) = text.replace(" UTC", "Z").parse() {
        return Ok(from_jiff(exact));
    }
    let splits = text.match_indices([' ', 'T']).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let mut with_time = splits.filter_map(|(day, time)| Some((day, Some(time_of_day(time).ok()?))));
    let (date, time) = with_time.next().unwrap_or((text, None));
    let date = day(date.trim()).map_err(|why| match why.starts_with("is not") {
        true => "is not a time; write one such as 2027-01-31 or \"2027-01-31 22:30\"".to_owned(),
        false => why,
    })?;
    // The end of a day is the start of the next.
    let date = if text.ends_with("24:00") { date.tomorrow().unwrap_or(date) } else { date };
    let local = date.to_datetime(time.unwrap_or_default());
    if let (Some(_), AmbiguousOffset::Fold { before, after }) =
        (time, zone.to_ambiguous_timestamp(local).offset())
    {
        return Err(format!(
            "comes twice, as the clocks go back; write {local}{before} or {local}{after}"
        ));
    }
    first_at(local, zone).ok_or_else(|| "is out of range".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let now = from_jiff("2027-01-02T08:00:00Z".parse().unwrap());
        instant(text, &zone("Europe/Berlin").unwrap(), now).map(|time| to_jiff(time).to_string())
    }

    #[test]
    fn times_are_taken_as_people_type_them() {
        for (texts, wanted) in [
            (&["7d", "7 days ago", "1W", " 168h "][..], "2026-12-26T08:00:00Z"),
            (
                &[
                    "yesterday",
                    "Friday",
                    "jan 1",
                    "2027-01-01",
                    "2027-1-1",
                    "1 Jan 2027",
                    "January 1, 2027",
                    "01/01/2027",
                    "20270101",
                ],
                "2026-12-31T23:00:00Z",
            ),
            (
                &[
                    "2026-12-24 18:30",
                    "2026-12-24T18:30:00",
                    "24.12.2026 6:30 pm",
                    "12/24/2026 18:30",
                    "24/12/2026 6:30PM",
                ],
                "2026-12-24T17:30:00Z",
            ),
            (
                &["2026-12-24T17:30:00Z", "2026-12-24 17:30 UTC", "2026-12-24T12:30-05:00"],
                "2026-12-24T17:30:00Z",
            ),
            (&["Today 9am", "9:00", "now", "2027-01-02 09:00"], "2027-01-02T08:00:00Z"),
            (&["2027-01-01 24:00", "today"], "2027-01-01T23:00:00Z"),
            (&["2026-03-29 02:30"], "2026-03-29T01:00:00Z"),
        ] {
            texts.iter().for_each(|text| assert_eq!(read(text).as_deref(), Ok(wanted), "{text}"));
        }
    }

    #[test]
    fn what_is_ambiguous_or_unreadable_is_refused_with_an_example() {
        assert!(
            read("1M").unwrap_err().contains("minutes or months") && read("1mo") == read("1 month")
        );
        assert!(read("01/02/2027").unwrap_err().contains("2027-02-01 or 2027-01-02"));
        assert!(read("2026-10-25 02:30").unwrap_err().contains("2026-10-25T02:30:00+02 or"));
        assert_eq!(read("2026-10-25T02:30:00+02").unwrap(), "2026-10-25T00:30:00Z");
        for text in ["", "7", "last week", "2027-02-30", "1/2/27", "é T"] {
            assert!(read(text).unwrap_err().contains("7d, yesterday, 2027-01-31"), "{text}");
        }
    }
}

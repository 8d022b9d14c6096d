//! Who used what in a period. It is read from the sums of whole days, then of whole hours, and only at
//! its edges from single applications' spans.

use std::ops::Range;

use heddle_config::when;
use heddle_model::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::{OptionalExtension, Row, params};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Database;
use super::bill::{BY_USER, Bill, COLUMNS, DAY};
use crate::recorder::HOUR;
use crate::{Entry, Error, UsageRow, Viewer};

const MOST_ROWS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    User,
    Queue,
    Tag,
    Type,
    Day,
}

/// Times are milliseconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageQuery {
    pub since: i64,
    pub until: i64,
    pub by: Grouping,
    /// The time zone whose days count.
    pub zone: String,
    #[serde(default)]
    pub user: Option<String>,
    /// A queue's full path, which stands for those below it too.
    #[serde(default)]
    pub queue: Option<String>,
}

pub struct UsageStep {
    pub time: Range<i64>,
    pub rows: Vec<UsageRow>,
}

/// One period's sums so far.
struct Tally<'a> {
    database: &'a Database,
    viewer: &'a Viewer,
    query: &'a UsageQuery,
    since: i64,
    sums: FxHashMap<String, Bill>,
}

impl Grouping {
    pub fn name(self) -> &'static str {
        match self {
            Grouping::User => "user",
            Grouping::Queue => "queue",
            Grouping::Tag => "tag",
            Grouping::Type => "type",
            Grouping::Day => "day",
        }
    }
}

impl std::str::FromStr for Grouping {
    type Err = String;

    fn from_str(text: &str) -> Result<Grouping, String> {
        let name = text.trim().to_lowercase();
        let known = serde_json::from_value(name.trim_end_matches('s').into());
        known.map_err(|_| "write user, queue, tag, type or day".to_owned())
    }
}

impl Database {
    /// Days are in their order, and all else has the largest first. It counts the viewer's own
    /// applications, and those of the queues that they administer.
    pub fn usage(&self, query: &UsageQuery, viewer: &Viewer) -> Result<Vec<UsageRow>, Error> {
        let _reading = self.sql.unchecked_transaction()?;
        let period = self.within_extent(query.since..query.until)?;
        if query.by != Grouping::Day {
            let mut rows = self.tally(query, period, viewer)?;
            rows.sort_by(|a, b| (b.memory_mib_s, &a.key).cmp(&(a.memory_mib_s, &b.key)));
            return Ok(rows);
        }
        let mut rows = Vec::new();
        for (day, part) in days(period, &query.time_zone()?) {
            rows.extend(
                self.tally(query, part, viewer)?
                    .into_iter()
                    .map(|row| UsageRow { key: day.clone(), ..row }),
            );
        }
        Ok(rows)
    }

    /// The same for each step of the period, as far as there is a history of it. A step is an hour, a
    /// day or a week, so that there are about a hundred at most.
    pub fn usage_in_steps(
        &self,
        query: &UsageQuery,
        viewer: &Viewer,
    ) -> Result<Vec<UsageStep>, Error> {
        const MOST_STEPS: i64 = 100;
        let _reading = self.sql.unchecked_transaction()?;
        let period = self.within_extent(query.since..query.until)?;
        let days = Vec::from_iter(days(period.clone(), &query.time_zone()?).map(|(_, day)| day));
        let steps = if period.end - period.start <= MOST_STEPS * HOUR {
            let hours = (period.start / HOUR * HOUR..period.end).step_by(HOUR as usize);
            Vec::from_iter(hours.map(|hour| hour.max(period.start)..period.end.min(hour + HOUR)))
        } else {
            let runs = days.chunks(if days.len() as i64 > MOST_STEPS { 7 } else { 1 });
            runs.map(|run| run[0].start..run[run.len() - 1].end).collect()
        };
        steps
            .into_iter()
            .map(|time| Ok(UsageStep { rows: self.tally(query, time.clone(), viewer)?, time }))
            .collect()
    }

    fn within_extent(&self, period: Range<i64>) -> Result<Range<i64>, Error> {
        let extent = "SELECT (SELECT min(start) FROM usage WHERE hours = 24 AND by_tag = 0),
            (SELECT max(start) FROM usage WHERE hours = 24 AND by_tag = 0)";
        let (first, last): (Option<i64>, Option<i64>) =
            self.sql.query_row(extent, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(period.start.max(first.unwrap_or(0))..period.end.min(last.map_or(0, |day| day + DAY)))
    }

    fn tally(
        &self,
        query: &UsageQuery,
        period: Range<i64>,
        viewer: &Viewer,
    ) -> Result<Vec<UsageRow>, Error> {
        let mut tally = Tally {
            database: self,
            viewer,
            query,
            since: period.start,
            sums: FxHashMap::default(),
        };
        tally.add(period).map(|()| tally.into_rows())
    }
}

impl UsageQuery {
    fn time_zone(&self) -> Result<TimeZone, Error> {
        when::zone(&self.zone).map_err(|why| Error::Question(format!("{:?} {why}", self.zone)))
    }
}

fn days(period: Range<i64>, zone: &TimeZone) -> impl Iterator<Item = (String, Range<i64>)> {
    let mut start = period.start;
    std::iter::from_fn(move || {
        let day = (start < period.end)
            .then(|| zone.to_datetime(when::to_jiff(Timestamp(start.cast_unsigned()))).date())?;
        let end = when::first_at(day.tomorrow().ok()?.into(), zone)?
            .0
            .cast_signed()
            .clamp(start + 1, period.end);
        Some((day.to_string(), std::mem::replace(&mut start, end)..end))
    })
}

fn text<'r>(row: &'r Row<'_>, index: usize) -> Result<&'r str, Error> {
    Ok(row.get_ref(index)?.as_str().unwrap_or_default())
}

impl Tally<'_> {
    fn add(&mut self, period: Range<i64>) -> Result<(), Error> {
        let mut start = period.start;
        while start < period.end {
            let whole = |length: i64| {
                (start % length == 0 && start + length <= period.end).then(|| start + length)
            };
            let end =
                whole(DAY).or(whole(HOUR)).unwrap_or(period.end.min(start - start % HOUR + HOUR));
            match end - start {
                length @ (DAY | HOUR) => self.add_sums(start..start + length, start..end)?,
                // An hour whose spans have been dropped is shared out evenly.
                _ if !self.has_spans(start - start % HOUR)? => {
                    self.add_sums(start - start % HOUR..start - start % HOUR + HOUR, start..end)?
                }
                _ => self.add_spans(start..end)?,
            }
            start = end;
        }
        Ok(())
    }

    /// The row has the user and the queue first.
    fn counts(&self, row: &Row<'_>) -> Result<bool, Error> {
        let (user, queue) = (text(row, 0)?, text(row, 1)?);
        Ok(self.query.user.as_ref().is_none_or(|own| own == user)
            && self.viewer.counts((user, queue), self.query.queue.as_deref()))
    }

    /// Spans are dropped an hour at a time.
    fn has_spans(&self, hour: i64) -> Result<bool, Error> {
        let mut any = self
            .database
            .sql
            .prepare_cached("SELECT 1 FROM spans WHERE until > ? AND until <= ?")?;
        Ok(any.exists([hour, hour + HOUR])?)
    }

    /// The row has the user, the queue and the type first.
    fn note(&mut self, row: &Row<'_>, tag: &str, start: i64, mut bill: Bill) -> Result<(), Error> {
        let key = match self.query.by {
            Grouping::User => text(row, 0)?,
            Grouping::Queue => text(row, 1)?,
            Grouping::Type => text(row, 2)?,
            Grouping::Tag => tag,
            Grouping::Day => "",
        };
        if start != self.since {
            bill.carried = 0;
        }
        let is_full = self.sums.len() >= MOST_ROWS;
        match self.sums.get_mut(key) {
            Some(sum) => sum.add(&bill),
            None if is_full => {
                return Err(Error::Question(format!(
                    "that makes more than {MOST_ROWS} rows; ask for a shorter time"
                )));
            }
            None => _ = self.sums.insert(key.to_owned(), bill),
        }
        Ok(())
    }

    fn add_sums(&mut self, whole: Range<i64>, part: Range<i64>) -> Result<(), Error> {
        let UsageQuery { by, user, queue, .. } = self.query;
        let by_tag = match by {
            Grouping::User | Grouping::Day if queue.is_none() && self.viewer.sees_all() => BY_USER,
            _ => (*by == Grouping::Tag).into(),
        };
        let of_user = if user.is_some() { "user = ?" } else { "? IS NULL" };
        let query = format!(
            "SELECT user, queue, type, tag, {COLUMNS} FROM usage WHERE (hours, by_tag, start) = (?, ?, ?) AND {of_user}"
        );
        let mut query = self.database.sql.prepare_cached(&query)?;
        let mut rows =
            query.query(params![(whole.end - whole.start) / HOUR, by_tag, whole.start, user])?;
        while let Some(row) = rows.next()? {
            if self.counts(row)? {
                let bill = Bill::in_row(row, 4)?;
                self.note(
                    row,
                    text(row, 3)?,
                    part.start,
                    if part == whole { bill } else { bill.part(&whole, &part) },
                )?;
            }
        }
        Ok(())
    }

    /// `period` is within one hour.
    fn add_spans(&mut self, period: Range<i64>) -> Result<(), Error> {
        let query = "SELECT user, queue, type, tags, start, until, log_id, bill FROM spans WHERE until > ? AND until <= ? AND start < ?";
        let mut query = self.database.sql.prepare_cached(query)?;
        let mut rows =
            query.query([period.start, period.start - period.start % HOUR + HOUR, period.end])?;
        while let Some(row) = rows.next()? {
            if !self.counts(row)? {
                continue;
            }
            let (whole, all): (Range<i64>, Bill) =
                (row.get(4)?..row.get(5)?, serde_json::from_str(text(row, 7)?)?);
            let part = whole.start.max(period.start)..whole.end.min(period.end);
            let mut bill = all.part(&whole, &part);
            bill.carried = (bill.submitted == 0).into();
            if part != whole
                && let Some([memory, vcores]) = self.sampled(row.get(6)?, &all, &whole, &part)?
            {
                (bill.used.memory, bill.used.vcores) = (memory, vcores);
            }
            let mut tags: Vec<String> = if self.query.by == Grouping::Tag {
                serde_json::from_str(text(row, 3)?)?
            } else {
                Vec::new()
            };
            tags.extend(tags.is_empty().then(String::new));
            tags.iter().try_for_each(|tag| self.note(row, tag, part.start, bill.clone()))?;
        }
        Ok(())
    }

    /// What a part of a span has used by its entry's samples, if the span is all of that entry.
    fn sampled(
        &self,
        log_id: i64,
        bill: &Bill,
        whole: &Range<i64>,
        part: &Range<i64>,
    ) -> Result<Option<[i64; 2]>, Error> {
        let mut query =
            self.database.sql.prepare_cached("SELECT entry FROM log WHERE id = ? AND time = ?")?;
        let text: Option<String> =
            query.query_row([log_id, whole.end], |row| row.get(0)).optional()?;
        let Some(Entry::App(stretch)) = text.map(|text| serde_json::from_str(&text)).transpose()?
        else {
            return Ok(None);
        };
        let (all, last) = (
            [bill.used.memory, bill.used.vcores],
            [stretch.totals.used.memory, stretch.totals.used.vcores],
        );
        let up_to = |time: i64| match time {
            _ if time == whole.start => Some([0; 2]),
            _ if time == whole.end => Some(all),
            _ => stretch
                .used_at(time)
                .map(|used| [0, 1].map(|i| (all[i] - (last[i] - used[i])).clamp(0, all[i]))),
        };
        let ends = up_to(part.start).zip(up_to(part.end)).filter(|_| stretch.start == whole.start);
        Ok(ends.map(|(start, end)| [0, 1].map(|i| end[i] - start[i])))
    }

    fn into_rows(self) -> Vec<UsageRow> {
        let row = |(key, bill): (String, Bill)| UsageRow {
            key,
            applications: bill.carried
                + bill.submitted
                + if self.query.by == Grouping::Queue { bill.moved_in } else { 0 },
            memory_mib_s: bill.used.memory,
            vcore_s: bill.used.vcores,
            others_s: bill.used.others.into_iter().filter(|(_, amount)| *amount > 0).collect(),
            mean_start_wait_s: (bill.launched > 0)
                .then(|| (bill.start_wait_ms / bill.launched) as f64 / 1000.0),
            waited_s: (bill.waited_ms + 500) / 1000,
            preempted: bill.preempted,
            work_lost_mib_s: bill.work_lost_mib_s,
        };
        self.sums.into_iter().map(row).collect()
    }
}

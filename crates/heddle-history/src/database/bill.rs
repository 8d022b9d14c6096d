//! What is billed, and its sums by hour and by day.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use crate::recorder::HOUR;
use crate::{Amounts, AppFacts, Error};

pub(super) const DAY: i64 = 24 * HOUR;
/// The columns of `usage` that [`Bill::in_row`] reads.
pub(super) const COLUMNS: &str = "carried, submitted, moved_in, memory_mib_s, vcore_s, waited_ms, launched, \
    start_wait_ms, preempted, work_lost_mib_s, others_s";
/// Time that is billed at once is spread over no more than this, whatever a clock has said.
const LONGEST_SPAN: i64 = 400 * DAY;

fn is_zero(number: &i64) -> bool {
    *number == 0
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Bill {
    /// Applications that were there at the start, that came after it, and that came from another queue.
    #[serde(skip)]
    pub carried: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub submitted: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub moved_in: i64,
    pub used: Amounts,
    #[serde(skip_serializing_if = "is_zero")]
    pub waited_ms: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub launched: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub start_wait_ms: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub preempted: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub work_lost_mib_s: i64,
}

pub(super) struct Payer<'a> {
    user: &'a str,
    queue: &'a str,
    app_type: &'a str,
    tags: &'a BTreeSet<String>,
}

/// The value of `by_tag` in the sums of each user over all queues, of which there are far fewer.
pub(super) const BY_USER: i64 = 2;

/// The key of a row of `usage`.
type Key = (i64, i64, i64, String, String, String, String);

/// What one transaction adds to `usage`.
#[derive(Default)]
pub(super) struct Sums(BTreeMap<Key, Bill>);

impl Payer<'_> {
    pub fn of(facts: &AppFacts) -> Payer<'_> {
        Payer {
            user: &facts.user,
            queue: &facts.queue,
            app_type: &facts.app_type,
            tags: &facts.tags,
        }
    }
}

impl Bill {
    pub fn in_row(row: &Row<'_>, first: usize) -> Result<Bill, Error> {
        let number = |index: usize| row.get::<_, i64>(first + index);
        let others =
            row.get_ref(first + 10)?.as_str().ok().map(serde_json::from_str).transpose()?;
        Ok(Bill {
            carried: number(0)?,
            submitted: number(1)?,
            moved_in: number(2)?,
            used: Amounts {
                memory: number(3)?,
                vcores: number(4)?,
                others: others.unwrap_or_default(),
            },
            waited_ms: number(5)?,
            launched: number(6)?,
            start_wait_ms: number(7)?,
            preempted: number(8)?,
            work_lost_mib_s: number(9)?,
        })
    }

    pub fn add(&mut self, more: &Bill) {
        self.used = self.used.zip(&more.used, i64::saturating_add);
        for (own, more) in [
            (&mut self.carried, more.carried),
            (&mut self.submitted, more.submitted),
            (&mut self.moved_in, more.moved_in),
            (&mut self.waited_ms, more.waited_ms),
            (&mut self.launched, more.launched),
            (&mut self.start_wait_ms, more.start_wait_ms),
            (&mut self.preempted, more.preempted),
            (&mut self.work_lost_mib_s, more.work_lost_mib_s),
        ] {
            *own = own.saturating_add(more);
        }
    }

    /// Its part in `part` of `whole`, such that parts which follow each other add up. Arrivals and
    /// launches are at the start, and losses at the end.
    pub fn part(&self, whole: &Range<i64>, part: &Range<i64>) -> Bill {
        let up_to = |amount: i64, time: i64| {
            (i128::from(amount) * i128::from(time - whole.start)
                / i128::from((whole.end - whole.start).max(1))) as i64
        };
        let share = |amount| up_to(amount, part.end) - up_to(amount, part.start);
        let (first, last) =
            (i64::from(part.start == whole.start), i64::from(part.end == whole.end));
        Bill {
            carried: self.carried + (1 - first) * (self.submitted + self.moved_in),
            submitted: first * self.submitted,
            moved_in: first * self.moved_in,
            used: self.used.map(share),
            waited_ms: share(self.waited_ms),
            launched: first * self.launched,
            start_wait_ms: first * self.start_wait_ms,
            preempted: last * self.preempted,
            work_lost_mib_s: last * self.work_lost_mib_s,
        }
    }
}

impl Sums {
    /// Stores one application's bill, split at each full hour.
    pub fn add_span(
        &mut self,
        sql: &Connection,
        log_id: i64,
        time: Range<i64>,
        payer: &Payer<'_>,
        bill: Bill,
    ) -> Result<(), Error> {
        let (whole, tags) =
            (time.start.max(time.end - LONGEST_SPAN)..time.end, serde_json::to_string(payer.tags)?);
        let mut insert = sql.prepare_cached("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        for hour in (whole.start / HOUR..=(whole.end - 1) / HOUR).map(|number| number * HOUR) {
            let time = whole.start.max(hour)..whole.end.min(hour + HOUR);
            let mut part = bill.part(&whole, &time);
            let text = serde_json::to_string(&part)?;
            insert.execute(params![
                time.end,
                time.start,
                log_id,
                payer.user,
                payer.queue,
                payer.app_type,
                tags,
                text
            ])?;
            let is_there = part.submitted == 0;
            for (hours, start) in [(1, hour), (24, hour - hour % DAY)] {
                part.carried = (is_there && time.start == start).into();
                let untagged = payer.tags.is_empty().then_some("");
                let (queue, app_type) = (payer.queue, payer.app_type);
                let tags = payer.tags.iter().map(String::as_str).chain(untagged);
                let coarser = [(0, queue, app_type, ""), (BY_USER, "root", "", "")];
                for (by_tag, queue, app_type, tag) in
                    tags.map(|tag| (1, queue, app_type, tag)).chain(coarser)
                {
                    let key = (
                        hours,
                        by_tag,
                        start,
                        payer.user.into(),
                        queue.into(),
                        app_type.into(),
                        tag.into(),
                    );
                    self.0.entry(key).or_default().add(&part);
                }
            }
        }
        Ok(())
    }

    pub fn store(self, sql: &Connection) -> Result<(), Error> {
        let mut get = sql.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM usage WHERE (hours, by_tag, start, user, queue, type, tag) = (?, ?, ?, ?, ?, ?, ?)"
        ))?;
        let mut put = sql.prepare_cached(
            "REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        for (key, mut bill) in self.0 {
            let (hours, by_tag, start, user, queue, app_type, tag) = &key;
            let old = get
                .query_row(params![hours, by_tag, start, user, queue, app_type, tag], |row| {
                    Ok(Bill::in_row(row, 0))
                })
                .optional()?;
            bill.add(&old.transpose()?.unwrap_or_default());
            let Bill {
                carried,
                submitted,
                moved_in,
                used,
                waited_ms,
                launched,
                start_wait_ms,
                preempted,
                work_lost_mib_s,
            } = bill;
            let others = used
                .others
                .values()
                .any(|amount| *amount > 0)
                .then(|| serde_json::to_string(&used.others))
                .transpose()?;
            put.execute(params![
                hours,
                by_tag,
                start,
                user,
                queue,
                app_type,
                tag,
                carried,
                submitted,
                moved_in,
                used.memory,
                used.vcores,
                waited_ms,
                launched,
                start_wait_ms,
                preempted,
                work_lost_mib_s,
                others
            ])?;
        }
        Ok(())
    }
}

//! Keeping the history within its age and its size.

use std::time::Duration;

use heddle_model::Timestamp;

use super::Database;
use super::bill::DAY;
use crate::Error;
use crate::recorder::HOUR;

/// Containers and samples are kept so long, if there is room. Each application's summary and the sums
/// of usage outlast them.
const DETAIL_AGE: i64 = 35 * DAY;
/// One call drops so many hours of detail, or days of all else, at most.
const MOST_STEPS: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub age: Duration,
    pub bytes: u64,
}

impl Database {
    /// The bytes that are in use, without the free pages.
    pub fn size(&self) -> Result<u64, Error> {
        let query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.sql.query_row(query, [], |row| row.get::<_, i64>(0))?.cast_unsigned())
    }

    fn oldest(&self, query: &str) -> Result<Option<i64>, Error> {
        Ok(self.sql.query_row(query, [], |row| row.get(0))?)
    }

    /// Drops some of what is too old, or does not fit. Returns whether anything went that was not too
    /// old and is no mere detail. There may be more to drop.
    pub fn keep_within(&mut self, bounds: Bounds, now: Timestamp) -> Result<bool, Error> {
        let (now, age, mut has_cut) = (now.millis(), bounds.age.as_millis() as i64, false);
        self.sql.execute("DELETE FROM log WHERE kind = 'partitions' AND time < ?", [now - DAY])?;
        for _ in 0..MOST_STEPS {
            let is_full = self.size()? > bounds.bytes / 10 * 9;
            let detail = self.oldest(
                "SELECT min(own) FROM (SELECT min(time) AS own FROM log WHERE kind = 'app' UNION ALL SELECT min(until) FROM spans)",
            )?;
            let day = self.oldest(
                "SELECT min(own) FROM (SELECT min(start) AS own FROM usage WHERE hours = 24 AND by_tag = 0
                UNION ALL SELECT min(finished) FROM apps UNION ALL SELECT min(time) FROM log WHERE kind = 'node'
                UNION ALL SELECT min(time) FROM log WHERE kind = 'conf' UNION ALL SELECT min(time) FROM log WHERE kind = 'queues')",
            )?;
            let hour_end = detail.map(|time| (time - 1) / HOUR * HOUR + HOUR);
            let day_end = day.map(|time| time / DAY * DAY + DAY);
            if let Some(end) = hour_end.filter(|&end| is_full || end <= now - age.min(DETAIL_AGE)) {
                self.drop_detail(end)?;
            } else if let Some(end) = day_end.filter(|&end| is_full || end <= now - age) {
                has_cut |= end > now - age;
                self.drop_all(end)?;
            } else {
                break;
            }
        }
        // Free pages are used again, so the file needs to shrink only if its bound has.
        let bytes: i64 = self.sql.query_row(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
            [],
            |row| row.get(0),
        )?;
        if bytes.cast_unsigned() > bounds.bytes {
            self.sql
                .prepare("PRAGMA incremental_vacuum(20000)")?
                .query_map([], |_| Ok(()))?
                .count();
            self.sql.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(has_cut)
    }

    /// Of the queues' samples, the first of the hour stays.
    fn drop_detail(&mut self, end: i64) -> Result<(), Error> {
        self.write(|sql, _| {
            sql.execute("DELETE FROM log WHERE kind = 'app' AND time <= ?", [end])?;
            sql.execute("DELETE FROM spans WHERE until <= ?", [end])?;
            sql.execute(
                "DELETE FROM log WHERE kind = 'queues' AND time < ?1
                AND time > (SELECT min(time) FROM log WHERE kind = 'queues' AND time >= ?2)",
                [end, end - HOUR],
            )?;
            Ok(())
        })
    }

    fn drop_all(&mut self, end: i64) -> Result<(), Error> {
        let steps = [
            "DELETE FROM app_summaries WHERE (cluster, number) IN (SELECT cluster, number FROM apps WHERE finished < ?)",
            "DELETE FROM apps WHERE finished < ?",
            "DELETE FROM hosts WHERE time < ?",
            "DELETE FROM usage WHERE hours IN (1, 24) AND by_tag IN (0, 1, 2) AND start < ?",
            "DELETE FROM log WHERE kind IN ('node', 'conf', 'queues') AND time < ?",
        ];
        self.write(|sql, _| {
            steps.iter().try_for_each(|step| Ok(sql.execute(step, [end]).map(drop)?))
        })
    }
}

//! Two managers' databases give each other the entries that the other lacks.

use std::collections::BTreeMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Database, insert, set_cursor};
use crate::Error;

const MOST_BYTES: usize = 4 << 20;

/// What one side sends: how far it has come, and entries from where it knows the other to be.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Exchange {
    cursors: BTreeMap<String, i64>,
    /// Each has its origin, its number and its time.
    entries: Vec<(String, i64, i64, Box<RawValue>)>,
}

impl Exchange {
    /// Whether its sender may have had more than would fit.
    pub fn is_full(&self) -> bool {
        self.entries.iter().map(|(.., text)| text.get().len()).sum::<usize>() >= MOST_BYTES
    }

    pub fn has_entries(&self) -> bool {
        !self.entries.is_empty()
    }
}

impl Database {
    pub(super) fn cursors(&self) -> Result<BTreeMap<String, i64>, Error> {
        let mut all = self.sql.prepare_cached("SELECT origin, seq FROM cursors")?;
        Ok(all.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    /// Takes what the other side has sent, if it has, and gives the answer.
    pub fn exchange(&mut self, theirs: Option<&Exchange>) -> Result<Exchange, Error> {
        let mut cursors = self.cursors()?;
        let Some(theirs) = theirs else { return Ok(Exchange { cursors, entries: Vec::new() }) };
        if theirs.has_entries() {
            self.write(|sql, sums| {
                for (origin, seq, time, text) in &theirs.entries {
                    if cursors.get(origin).is_none_or(|last| last < seq) {
                        insert(
                            sql,
                            (origin, *seq),
                            *time,
                            &serde_json::from_str(text.get())?,
                            text.get(),
                            sums,
                        )?;
                        cursors.insert(origin.clone(), *seq);
                    }
                }
                cursors.iter().try_for_each(|(origin, seq)| set_cursor(sql, origin, *seq))
            })?;
        }
        let mut later = self.sql.prepare_cached(
            "SELECT seq, time, entry FROM log WHERE origin = ? AND seq > ? ORDER BY seq",
        )?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for origin in cursors.keys() {
            let mut rows =
                later.query(params![origin, theirs.cursors.get(origin).copied().unwrap_or(0)])?;
            while bytes < MOST_BYTES
                && let Some(row) = rows.next()?
            {
                let text: String = row.get(2)?;
                bytes += text.len();
                entries.push((
                    origin.clone(),
                    row.get(0)?,
                    row.get(1)?,
                    RawValue::from_string(text)?,
                ));
            }
        }
        Ok(Exchange { cursors, entries })
    }
}

//! The SQLite file: its log, and what is worked out from the log as entries are appended.

mod apps;
mod bill;
mod bounds;
mod details;
mod exchange;
mod summary;
mod usage;

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use heddle_model::AppId;
use rusqlite::{Connection, OpenFlags, params};

pub use apps::AppQuery;
pub use bounds::Bounds;
pub use details::HostPast;
pub use exchange::Exchange;
pub(crate) use summary::Summary;
pub use usage::{Grouping, UsageQuery, UsageStep};

use crate::{Entry, Error};
use bill::Sums;

const FORMAT: u32 = 1;
/// How long to wait for someone who has the file open in another program.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Database {
    sql: Connection,
}

/// SQLite's integers are signed.
fn key_of(app: AppId) -> (i64, u32) {
    (app.cluster.cast_signed(), app.number)
}

impl Database {
    /// Makes the file if there is none. Only its owner can read it, as it has everyone's diagnostics.
    pub fn open(file: &Path) -> Result<Database, Error> {
        // Closing any descriptor of a file would release the locks that SQLite has on it.
        if !file.exists() {
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(file)?;
        }
        let mut database = Database::on(Connection::open(file)?)?;
        let settings = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            PRAGMA journal_size_limit = 16777216; PRAGMA wal_autocheckpoint = 4000";
        database.sql.execute_batch(settings)?;
        if database.format()? == 0 {
            let setup = database.sql.transaction()?;
            setup.execute_batch(include_str!("schema.sql"))?;
            setup.pragma_update(None, "user_version", FORMAT)?;
            setup.commit()?;
        }
        Ok(database)
    }

    /// It sees what has been committed, and holds up no writer.
    pub fn open_to_read(file: &Path) -> Result<Database, Error> {
        Database::on(Connection::open_with_flags(
            file,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?)
    }

    fn on(sql: Connection) -> Result<Database, Error> {
        sql.busy_timeout(LONGEST_WAIT)?;
        sql.set_prepared_statement_cache_capacity(32);
        let database = Database { sql };
        match database.format()? {
            ..=FORMAT => Ok(database),
            later => Err(Error::LaterFormat(later)),
        }
    }

    fn format(&self) -> Result<u32, Error> {
        Ok(self.sql.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    /// Appends all or none of a manager's own entries, each of which has its time.
    pub fn append(&mut self, origin: &str, entries: &[(i64, Entry)]) -> Result<(), Error> {
        let Some(latest) = entries.iter().map(|(time, _)| *time).max() else { return Ok(()) };
        // Numbers go by the time, so that they still rise after a manager has lost its file.
        let last = self.cursors()?.remove(origin).unwrap_or(0);
        let mut seq = last.max(latest.saturating_mul(1000));
        self.write(|sql, sums| {
            for (time, entry) in
                entries.iter().filter(|(time, entry)| !summary::is_known(sql, *time, entry))
            {
                seq += 1;
                insert(sql, (origin, seq), *time, entry, &serde_json::to_string(entry)?, sums)?;
            }
            set_cursor(sql, origin, seq)
        })
    }

    fn write(
        &mut self,
        work: impl FnOnce(&Connection, &mut Sums) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let behaviour = rusqlite::TransactionBehavior::Immediate;
        let (change, mut sums) = (self.sql.transaction_with_behavior(behaviour)?, Sums::default());
        work(&change, &mut sums)?;
        sums.store(&change)?;
        Ok(change.commit()?)
    }
}

fn set_cursor(sql: &Connection, origin: &str, seq: i64) -> Result<(), Error> {
    sql.prepare_cached("REPLACE INTO cursors VALUES (?, ?)")?.execute(params![origin, seq])?;
    Ok(())
}

fn insert(
    sql: &Connection,
    (origin, seq): (&str, i64),
    time: i64,
    entry: &Entry,
    text: &str,
    sums: &mut Sums,
) -> Result<(), Error> {
    let stretch = match entry {
        Entry::App(stretch) => stretch.app.parse().ok().map(|app: AppId| (app, stretch)),
        _ => None,
    };
    if let Entry::Node(change) = entry {
        let put = "INSERT INTO hosts VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET (time, state, entry) = (?2, ?3, ?4) WHERE time <= ?2";
        sql.prepare_cached(put)?.execute(params![change.host(), time, change.state, text])?;
    }
    let (cluster, number) = stretch.map(|(app, _)| key_of(app)).unzip();
    let mut add = sql.prepare_cached("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?;
    let id = add.insert(params![origin, seq, time, entry.kind(), cluster, number, text])?;
    stretch.map_or(Ok(()), |(app, stretch)| summary::take(sql, app, (id, time, stretch), sums))
}

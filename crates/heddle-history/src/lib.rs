//! What a cluster has done.
//!
//! A [`Recorder`] turns the manager's events into [entries](Entry), and a [`Database`] appends them to
//! its log. All else in the database is worked out from the log, so two managers keep each other's
//! history by exchanging entries. Nothing here reads a clock or starts a thread.

mod amounts;
mod database;
pub mod demand;
mod entry;
mod life;
mod recorder;
mod rows;
mod spreadsheet;
mod story;
mod viewer;

pub use amounts::Amounts;
pub use database::{
    AppQuery, Bounds, Database, Exchange, Grouping, HostPast, UsageQuery, UsageStep,
};
pub use entry::{AppFacts, Entry, NodeChange, PartitionUse, Stretch};
pub use life::{Level, Life, PastContainer};
pub use recorder::Recorder;
pub use rows::{AppRow, UsageRow};
pub use spreadsheet::usage_csv;
pub use viewer::Viewer;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sql(rusqlite::Error),
    #[error("{0}; move it away, and a new one is made")]
    Damaged(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("an entry cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error(
        "it has format {0}, which only a later release can read; run that, or move the file away"
    )]
    LaterFormat(u32),
    /// The fault is the question's.
    #[error("{0}")]
    Question(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Error::Damaged(error),
            _ => Error::Sql(error),
        }
    }
}

//! Noticing that a store has gone back in time, and making it safe to start on.
//!
//! A backup says that it is one. A copy that was put in place by hand does not, so each commit has a
//! serial number, which is also noted in a file beside the store.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::Arc;

use heddle_model::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DataDir, random};
use crate::stored::{Entry, Stored};

/// Nobody knows how often managers have started since a backup was made. The epoch, which is part
/// of each container's id, skips so many, and one more for each [`SECONDS_A_START`] of its age.
const EPOCHS_SKIPPED: u64 = 100;
const SECONDS_A_START: u64 = 10;
/// An id has room for about eight million epochs.
const MOST_EPOCHS_SKIPPED: u64 = 500_000;
/// Each note overwrites the whole of the last.
const MARK_LENGTH: usize = 128;

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Serial {
    /// Random, and new after each restore.
    store: u64,
    commit: u64,
    epoch: u64,
}

impl Serial {
    /// For the first commit of a term.
    pub fn resume(last: Option<Serial>, epoch: u64) -> Serial {
        Serial { epoch, ..last.unwrap_or(Serial { store: random(), commit: 0, epoch }).next() }
    }

    pub fn is_of_same_store(self, other: Serial) -> bool {
        self.store == other.store
    }

    pub fn next(self) -> Serial {
        Serial { commit: self.commit.saturating_add(1), ..self }
    }
}

/// The latest commit that this manager has made. It is never ahead of a store that is whole.
#[derive(Clone)]
pub(crate) struct Mark {
    file: Arc<File>,
    found: Option<Serial>,
}

impl Mark {
    pub fn open(data: &DataDir) -> io::Result<Mark> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(data.mark())?;
        // It is not synced, so a loss of power may leave anything in it.
        let found = serde_json::from_slice(&fs::read(data.mark())?).ok();
        Ok(Mark { file: file.into(), found })
    }

    pub async fn note(&self, serial: Serial) {
        let file = self.file.clone();
        let write = move || {
            let text = serde_json::to_string(&serial)?;
            file.write_all_at(format!("{text:MARK_LENGTH$}").as_bytes(), 0)
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::warn!("cannot write state.mark in the data directory: {error}");
        }
    }

    fn is_ahead_of(&self, stored: &Stored, is_embedded: bool) -> bool {
        match (self.found, stored.serial) {
            (Some(mark), Some(serial)) => {
                mark.is_of_same_store(serial) && mark.commit > serial.commit
            }
            // A file of format 1 has taken the place of a later one.
            (Some(_), None) => is_embedded && stored.records.last_term.is_some(),
            (None, _) => false,
        }
    }
}

/// If `stored` is older than what the cluster has done since, changes it so that no id is given out
/// twice and no work starts unasked. Gives what must be stored before the manager's own changes.
pub(crate) fn mend_rollback(
    stored: &mut Stored,
    mark: &Mark,
    is_embedded: bool,
    date: Timestamp,
) -> Option<Vec<Entry>> {
    if stored.backup.is_none() && !mark.is_ahead_of(stored, is_embedded) {
        return None;
    }
    let age = stored.backup.map_or(0, |made| date.since(made).as_secs());
    let skipped = (EPOCHS_SKIPPED + age / SECONDS_A_START).min(MOST_EPOCHS_SKIPPED);
    if let Some(term) = &mut stored.records.last_term {
        term.epoch =
            term.epoch.saturating_add(skipped).max(mark.found.map_or(0, |mark| mark.epoch));
    }
    let live = stored.records.apps.values_mut().filter(|app| !app.report.state.has_ended());
    live.for_each(|app| app.is_from_backup = true);
    stored.serial = None;
    // The conf files are newer than the backup, so its changes of queues must not be made again.
    let history = &mut stored.history;
    let latest = history.revisions.keys().next_back().copied().unwrap_or_default();
    history.seen.values_mut().for_each(|seen| *seen = latest);
    Some(history.seen.keys().map(|id| Entry::Seen(id.clone(), latest)).collect())
}

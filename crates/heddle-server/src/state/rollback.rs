//! Noticing that a store has gone back in time, and making it safe to start on.
//!
//! A backup says that it is one. A copy that was put in place by hand does not, so each commit has a
//! serial number, which is also noted in a file beside the store.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::Arc;

use heddle_model::{Term, Timestamp};
use serde::{Deserialize, Serialize};

use super::{DataDir, random};
use crate::stored::Stored;

/// Nobody knows how often managers have started since a backup was made. The epoch, which is part
/// of each container's id, skips so many, and one more for each [`SECONDS_A_START`] of its age.
const EPOCHS_SKIPPED: u64 = 100;
const SECONDS_A_START: u64 = 10;
/// An id has room for about eight million epochs.
const MOST_EPOCHS_SKIPPED: u64 = 500_000;
/// Each note overwrites the whole of the last.
const MARK_LENGTH: usize = 160;

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Serial {
    /// A random number, which a store keeps through restores and moves.
    store: u64,
    /// A restore raises the epoch past all that were used, so the later serial has the higher pair.
    epoch: u64,
    commit: u64,
    cluster_timestamp: u64,
}

impl Serial {
    /// Returns the serial for the first commit of a term.
    pub fn resume(last: Option<Serial>, Term { epoch, cluster_timestamp }: Term) -> Serial {
        Serial {
            store: last.map_or_else(random, |last| last.store),
            epoch,
            commit: 0,
            cluster_timestamp,
        }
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
        // The file is not synced, so a loss of power may leave anything in it.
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

    /// Whether this manager has ever been active.
    pub fn exists(&self) -> bool {
        self.found.is_some()
    }

    fn is_ahead_of(&self, stored: &Stored, is_embedded: bool) -> bool {
        let (Some(mark), Some(term)) = (self.found, stored.records.last_term) else { return false };
        match stored.serial {
            Some(serial) if mark.is_of_same_store(serial) => {
                (mark.epoch, mark.commit) > (serial.epoch, serial.commit)
            }
            // In ZooKeeper, the other manager may have begun a new store. A file was put here by hand.
            Some(_) => is_embedded,
            // A file of format 1 is an old copy, unless an earlier release has run on it since.
            None => is_embedded && term.cluster_timestamp < mark.cluster_timestamp,
        }
    }
}

/// If `stored` is older than what the cluster has done since, changes it so that no id is given out
/// twice and no work starts unasked, and gives true.
pub(crate) fn mend_rollback(
    stored: &mut Stored,
    mark: &Mark,
    is_embedded: bool,
    date: Timestamp,
) -> bool {
    if stored.backup.is_none() && !mark.is_ahead_of(stored, is_embedded) {
        return false;
    }
    let age = stored.backup.map_or(0, |made| date.since(made).as_secs());
    let skipped = (EPOCHS_SKIPPED + age / SECONDS_A_START).min(MOST_EPOCHS_SKIPPED);
    if let Some(term) = &mut stored.records.last_term {
        let latest = mark.found.map_or(0, |mark| mark.epoch);
        term.epoch = term.epoch.max(latest).saturating_add(skipped);
    }
    let live = stored.records.apps.values_mut().filter(|app| !app.has_ended());
    live.for_each(|app| app.is_from_backup = true);
    true
}

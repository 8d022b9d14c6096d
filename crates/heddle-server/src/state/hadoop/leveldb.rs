//! The Capacity Scheduler's settings in Hadoop's LevelDB store of them.
//!
//! Heddle never writes that database, since Hadoop's LevelDB is too old to open all that a current one
//! writes. It moves a stale one aside, and Hadoop's manager then seeds a new one from the conf directory.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fs, str};

use heddle_config::edit::StoredQueues;
use rusty_leveldb::{Cmp, DB, LdbIterator, Options};

use super::mirror::Fault;
use crate::state::StateError;

const DATABASE: &str = "yarn-conf-store";
const SET_ASIDE: &str = "yarn-conf-store.before-heddle";
/// These keys are no settings. They come after all others, in this order.
const LAST_KEYS: [&[u8]; 2] = [b"log", b"version"];
const LIMIT: Duration = Duration::from_secs(30);

struct KeyOrder;

impl Cmp for KeyOrder {
    fn cmp(&self, a: &[u8], b: &[u8]) -> Ordering {
        let place = |key: &[u8]| LAST_KEYS.iter().position(|last| *last == key);
        (place(a), a).cmp(&(place(b), b))
    }

    fn find_shortest_sep(&self, from: &[u8], _: &[u8]) -> Vec<u8> {
        from.to_vec()
    }

    fn find_short_succ(&self, key: &[u8]) -> Vec<u8> {
        key.to_vec()
    }

    fn id(&self) -> &'static str {
        "keyComparator"
    }
}

/// Opening a database changes its files, so a copy is opened.
fn read_copy(database: &Path) -> Result<Option<StoredQueues>, Fault> {
    if !database.join("CURRENT").try_exists()? {
        return Ok(None);
    }
    let copy = tempfile::tempdir()?;
    for entry in fs::read_dir(database)? {
        let entry = entry?;
        fs::copy(
            entry.path(),
            copy.path().join(entry.file_name().to_string_lossy().replace(".sst", ".ldb")),
        )?;
    }
    let options = Options {
        cmp: Rc::new(Box::new(KeyOrder)),
        create_if_missing: false,
        paranoid_checks: true,
        ..Options::default()
    };
    let mut open = DB::open(copy.path(), options)?;
    let (mut entries, mut all, mut is_whole) = (open.new_iter()?, BTreeMap::new(), false);
    while let Some((key, value)) = entries.next() {
        is_whole = key == LAST_KEYS[1];
        if !LAST_KEYS.contains(&&key[..]) {
            all.insert(str::from_utf8(&key)?.to_owned(), str::from_utf8(&value)?.to_owned());
        }
    }
    if !is_whole || all.is_empty() {
        return Err("it is damaged, as it lacks its settings or its version".into());
    }
    Ok(Some(StoredQueues(all)))
}

async fn off_thread<T: Send + 'static>(
    action: &str,
    database: PathBuf,
    work: fn(&Path) -> Result<T, Fault>,
) -> Result<T, StateError> {
    let place = database.display().to_string();
    let outcome = async {
        tokio::time::timeout(LIMIT, tokio::task::spawn_blocking(move || work(&database))).await??
    };
    outcome.await.map_err(|cause: Fault| {
        StateError(format!("cannot {action} the queues in {place}: {cause}"))
    })
}

pub(super) async fn read(dir: &Path) -> Result<Option<StoredQueues>, StateError> {
    off_thread("read", dir.join(DATABASE), read_copy).await
}

pub(super) async fn set_aside(dir: &Path) -> Result<(), StateError> {
    let rename = |database: &Path| {
        let aside = database.with_file_name(SET_ASIDE);
        fs::remove_dir_all(&aside).or_else(|error: io::Error| {
            if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
        })?;
        Ok(fs::rename(database, aside)?)
    };
    off_thread("move aside", dir.join(DATABASE), rename).await
}

//! The store of a manager that has no standby: one redb file.

use std::error::Error;
use std::fs::{self, File};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use crate::{Contents, StoreError, Write};

const TABLE: TableDefinition<&str, &[u8]> = TableDefinition::new("records");
/// It is read once, at the start.
const CACHE_BYTES: usize = 4 << 20;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub struct Embedded {
    path: PathBuf,
    database: Arc<Database>,
}

/// redb may panic on a damaged file, which this makes an error like any other.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    tokio::task::spawn_blocking(work).await?
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> StoreError {
    StoreError(format!(
        "cannot read the store {}: {cause}. If it is damaged, put a backup in its place, or move it \
         away to start with no applications and no labels",
        path.display()
    ))
}

fn write(database: &Database, writes: Vec<Write>) -> Outcome<()> {
    let mut transaction = database.begin_write()?;
    // Otherwise damage to the last commit would pass for a crash during it, and undo it in silence.
    transaction.set_two_phase_commit(true);
    {
        let mut table = transaction.open_table(TABLE)?;
        for (key, value) in writes {
            match value {
                Some(value) => table.insert(&*key, &*value)?,
                None => table.remove(&*key)?,
            };
        }
    }
    Ok(transaction.commit()?)
}

/// The file gets its name when it is whole, so one that is empty or short has been damaged.
fn create(path: &Path) -> Outcome<()> {
    let draft = path.with_extension("new");
    // It will hold the keys that sign tokens.
    File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    write(&Database::create(&draft)?, Vec::new())?;
    fs::rename(&draft, path)?;
    Ok(File::open(path.parent().unwrap_or(Path::new(".")))?.sync_all()?)
}

impl Embedded {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the file if there is none, and checks every page of one that there is.
    pub async fn open(path: PathBuf) -> Result<Embedded, StoreError> {
        if path.symlink_metadata().is_err() {
            let file = path.clone();
            off_thread(move || create(&file)).await.map_err(|cause| unwritable(&path, cause))?;
        }
        let file = path.clone();
        let open = move || {
            // A restored copy has the mode of whatever made it.
            if fs::metadata(&file)?.permissions().mode() & 0o077 != 0
                && let Err(error) = fs::set_permissions(&file, fs::Permissions::from_mode(0o600))
            {
                tracing::warn!(
                    "others can read the keys in {}; change its mode to 600: {error}",
                    file.display()
                );
            }
            Ok(Database::builder()
                .set_cache_size(CACHE_BYTES)
                .set_check_integrity_on_open(true)
                .open(file)?)
        };
        let database = off_thread(open).await.map_err(|cause| damaged(&path, cause))?;
        Ok(Embedded { path, database: database.into() })
    }

    pub async fn load(&self) -> Result<Contents, StoreError> {
        let database = self.database.clone();
        let read = move || {
            let table = database.begin_read()?.open_table(TABLE)?;
            let entries = table.iter()?.map(|entry| {
                entry.map(|(key, value)| (key.value().to_owned(), value.value().to_vec()))
            });
            Ok(entries.collect::<Result<Contents, _>>()?)
        };
        off_thread(read).await.map_err(|cause| damaged(&self.path, cause))
    }

    pub async fn commit(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        let database = self.database.clone();
        off_thread(move || write(&database, writes))
            .await
            .map_err(|cause| unwritable(&self.path, cause))
    }
}

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> StoreError {
    StoreError(format!(
        "cannot write the store {}: {cause}. Make room on its disk or mend it, and start again; \
         nothing that was acknowledged is lost",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(path: &Path) -> Result<Contents, StoreError> {
        Embedded::open(path.to_owned()).await?.load().await
    }

    #[tokio::test]
    async fn damage_is_an_error_and_never_other_contents() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("store");
        let store = Embedded::open(path.clone()).await.unwrap();
        for round in 0..3 {
            let writes =
                (0..40).map(|key| (key.to_string(), (key != round).then(|| vec![round + 1; 300])));
            store.commit(writes.collect()).await.unwrap();
        }
        let contents = store.load().await.unwrap();
        // As a crash leaves it.
        let whole = fs::read(&path).unwrap();
        drop(store);
        assert_eq!((contents.len(), &contents["0"]), (39, &vec![3; 300]));

        let mut refused = 0;
        let cut = [0, 100, 4096, whole.len() / 2].map(|length| whole[..length].to_vec());
        let used = (0..whole.len())
            .step_by(4096)
            .flat_map(|page| [page + 2, page + 200])
            .filter(|&at| whole[at] != 0);
        let flipped = used.map(|at| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat());
        for bytes in cut.into_iter().chain(flipped) {
            fs::write(&path, bytes).unwrap();
            match read(&path).await {
                Ok(found) => assert!(found == contents),
                Err(error) => refused += usize::from(error.0.contains("put a backup in its place")),
            }
        }
        assert!(refused > 6, "{refused}");
    }
}

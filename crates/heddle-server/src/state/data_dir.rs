//! The files in which one manager keeps its state.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use heddle_store::{Contents, Embedded};

use super::{StateError, Store};

#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

pub(super) fn failed(action: &str, path: &Path, cause: impl std::fmt::Display) -> StateError {
    StateError(format!("cannot {action} {}: {cause}", path.display()))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Renames a file so that a crash cannot undo it.
pub(super) fn rename(from: &Path, to: &Path) -> Result<(), StateError> {
    let renamed = fs::rename(from, to).and_then(|()| File::open(parent(to))?.sync_all());
    renamed.map_err(|cause| failed("write", to, cause))
}

/// A folder beside `path`, for a file that is to get that name once it is whole. A copy of a
/// store has the keys that sign tokens, so the folder is its owner's alone.
fn scratch_beside(path: &Path) -> Result<tempfile::TempDir, StateError> {
    let scratch = tempfile::Builder::new()
        .prefix(".heddle-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent(path));
    scratch.map_err(|cause| failed("write", path, cause))
}

/// Makes `path` a store with these contents, whole or not at all. Only its owner can read it.
pub(super) async fn write_store(path: &Path, contents: Contents) -> Result<(), StateError> {
    let scratch = scratch_beside(path)?;
    let draft = scratch.path().join("store");
    let mut store = Store::Embedded(Embedded::open(draft.clone()).await?);
    store.commit(contents.into_iter().map(|(key, value)| (key, Some(value))).collect()).await?;
    drop(store);
    rename(&draft, path)
}

impl DataDir {
    pub fn new(path: &Path) -> DataDir {
        DataDir(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The embedded store. While it exists, it is this manager's state.
    pub(super) fn store(&self) -> PathBuf {
        self.0.join("state.redb")
    }

    pub fn history(&self) -> PathBuf {
        self.0.join("history.sqlite")
    }

    pub(crate) fn has_store(&self) -> bool {
        self.store().symlink_metadata().is_ok()
    }

    /// Fails if others may read the store, which is so only if its mode could not be changed.
    pub fn check_is_private(&self) -> Result<(), StateError> {
        let path = self.store();
        if path.metadata().is_ok_and(|file| file.mode() & 0o077 != 0) {
            let why = "others may read it, and so forge tokens; give it to the manager's user";
            return Err(failed("use", &path, why));
        }
        Ok(())
    }

    /// The last state that a restore or a move has replaced.
    pub(super) fn replaced_store(&self) -> PathBuf {
        self.0.join("state.replaced.redb")
    }

    /// Says where in ZooKeeper the state is, while there is no embedded store.
    pub(super) fn zookeeper_pointer(&self) -> PathBuf {
        self.0.join("zookeeper.json")
    }

    pub(super) fn mark(&self) -> PathBuf {
        self.0.join("state.mark")
    }

    /// Gives `open` the path of the socket for backups. It goes through the open directory, since a
    /// socket's path may have only about a hundred bytes.
    pub(super) async fn with_socket<T>(
        &self,
        open: impl AsyncFnOnce(PathBuf) -> io::Result<T>,
    ) -> io::Result<T> {
        let dir = File::open(&self.0)?;
        let number = std::os::fd::AsRawFd::as_raw_fd(&dir);
        open(format!("/proc/self/fd/{number}/backup.sock").into()).await
    }

    /// Reads a store without changing it: opening one locks it, and may repair it.
    pub(super) async fn read_store(&self, path: &Path) -> Result<Contents, StateError> {
        let scratch = scratch_beside(&self.store())?;
        let copy = scratch.path().join("store");
        let copied =
            File::open(path).and_then(|mut file| io::copy(&mut file, &mut File::create(&copy)?));
        copied.map_err(|cause| failed("read", path, cause))?;
        let read = async { Store::Embedded(Embedded::open(copy).await?).load().await };
        read.await.map_err(|_| {
            failed("read", path, "it is damaged, or is not a store or a backup of Heddle's")
        })
    }

    /// If root has made the file, the manager's user must still be able to use it.
    pub(super) fn give_to_owner(&self, path: &Path) {
        if let Ok(dir) = self.0.metadata() {
            let _ = chown(path, Some(dir.uid()), Some(dir.gid()));
        }
    }
}

//! Where the node keeps its files.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use heddle_model::{AppId, ContainerId};
use tempfile::TempDir;

use crate::logs::LogStore;
use crate::private::{self, PRIVATE};
use crate::while_doing;

/// The node deletes nothing in its local directory but this.
const WORK: &str = "node-work";

pub struct Dirs {
    work: PathBuf,
    pub logs: LogStore,
    lock: File,
    _aliases: Vec<TempDir>,
}

impl Dirs {
    /// Takes the local directory for this node alone, and empties what an earlier run left there.
    pub fn open(local_dir: &Path, log_dir: &Path) -> io::Result<Dirs> {
        let mut aliases = Vec::new();
        let mut prepare = |dir: &Path, is_own: fn(&Path) -> bool| {
            private::claim(dir, PRIVATE, is_own)
                .and_then(|()| shell_safe(dir.canonicalize()?, &mut aliases))
                .map_err(while_doing(format!("cannot use the directory {}", dir.display())))
        };
        let is_work = |path: &Path| path.file_stem().is_some_and(|stem| stem == WORK);
        let work = prepare(local_dir, is_work)?.join(WORK);
        let logs = LogStore::new(prepare(log_dir, LogStore::is_app_dir)?);
        logs.make_private()
            .map_err(while_doing(format!("cannot protect {}", log_dir.display())))?;
        let cannot_write = || while_doing(format!("cannot write in {}", local_dir.display()));
        let lock = File::create(work.with_extension("lock")).map_err(cannot_write())?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other(format!(
                "another node is using {}; stop it, or give this one its own directory",
                local_dir.display()
            )),
            TryLockError::Error(error) => cannot_write()(error),
        })?;
        remove_tree(&work);
        // Private, since it holds tokens.
        DirBuilder::new().mode(PRIVATE).create(&work).map_err(cannot_write())?;
        Ok(Dirs { work, logs, lock, _aliases: aliases })
    }

    pub fn app(&self, app: AppId) -> PathBuf {
        self.work.join(app.to_string())
    }

    pub fn container(&self, id: ContainerId) -> PathBuf {
        self.app(id.app()).join(id.to_string())
    }

    pub fn resources(&self) -> PathBuf {
        self.work.join("resources")
    }

    /// Removes all local files, and lets another node have the directory.
    pub fn close(&self) -> io::Result<()> {
        remove_tree(&self.work);
        self.lock.unlock()
    }
}

/// Hadoop's launch format pastes paths into shell text, class paths and comma-separated lists
/// without quoting. A directory whose name would not survive that is reached through a link.
fn shell_safe(dir: PathBuf, aliases: &mut Vec<TempDir>) -> io::Result<PathBuf> {
    let is_plain = |path: &Path| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "/._-+@".contains(c);
        path.to_str().is_some_and(|text| text.chars().all(plain))
    };
    if is_plain(&dir) {
        return Ok(dir);
    }
    let holder = tempfile::Builder::new().prefix("heddle-").tempdir()?;
    let alias = holder.path().join("dir");
    if !is_plain(&alias) {
        return Err(io::Error::other(
            "its path and TMPDIR both have spaces or special characters; change one of them",
        ));
    }
    symlink(dir, &alias)?;
    aliases.push(holder);
    Ok(alias)
}

/// Removes a directory without following links, also where a container took away write access.
pub fn remove_tree(dir: &Path) {
    let removed = fs::remove_dir_all(dir).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => make_writable(dir).and_then(|()| fs::remove_dir_all(dir)),
    });
    if let Err(error) = removed {
        tracing::warn!("cannot remove {}: {error}", dir.display());
    }
}

fn make_writable(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata()?.is_dir() {
            fs::set_permissions(&path, Permissions::from_mode(0o700))?;
            for entry in fs::read_dir(path)? {
                pending.push(entry?.path());
            }
        }
    }
    Ok(())
}

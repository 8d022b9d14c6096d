//! New files that wait beside the old, so that what can go wrong does so before any is replaced.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Properties;

use super::EditError;

/// Files of this name are removed as leftovers, so it must be one that nobody else would choose.
const PREFIX: &str = ".heddle-staged-edit-";
const RANDOM_LETTERS: usize = 6;

/// Dropping it leaves the old files as they are.
pub struct Staged(Vec<(PathBuf, Option<NamedTempFile>)>);

fn cannot_write(path: &Path, error: io::Error) -> EditError {
    EditError::Unwritable { path: path.to_owned(), error }
}

fn directory(path: &Path) -> &Path {
    path.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."))
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<(PathBuf, Option<NamedTempFile>)> {
    // A link stays a link.
    let path = if path.try_exists()? { path.canonicalize()? } else { path.to_owned() };
    if bytes.is_empty() {
        return Ok((path, None));
    }
    let mut new = tempfile::Builder::new()
        .prefix(PREFIX)
        .rand_bytes(RANDOM_LETTERS)
        .tempfile_in(directory(&path))?;
    // The lock tells another manager that the file is no leftover. Where the file system has no
    // locks, that manager cannot take one either.
    let _ = new.as_file().try_lock();
    let old = path.metadata().ok();
    if let Some(old) = &old {
        // Renaming would replace even a file that the operator has made read-only.
        File::options().append(true).open(&path)?;
        // Only root can give a file away, and others can keep a group that they are in.
        let keep = |user| fchown(new.as_file(), user, Some(old.gid()));
        let _ = keep(Some(old.uid())).or_else(|_| keep(None));
    }
    new.as_file()
        .set_permissions(old.map_or(Permissions::from_mode(0o644), |old| old.permissions()))?;
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    Ok((path, Some(new)))
}

/// Removes the new files that a killed manager left beside those of the configuration. Another
/// manager may share the directory, so a file that is still being written stays.
pub fn remove_leftovers(dir: &Path, properties: &Properties, allocation_file: Option<&Path>) {
    let files = properties.files().iter().map(PathBuf::as_path).chain(allocation_file);
    let real = files.map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let dirs: BTreeSet<PathBuf> =
        real.map(|path| directory(&path).to_owned()).chain([dir.to_owned()]).collect();
    for entry in dirs.iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX)).unwrap_or_default();
        let is_staged = random.len() == RANDOM_LETTERS
            && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        let is_free = || {
            File::options()
                .append(true)
                .open(entry.path())
                .is_ok_and(|file| file.try_lock().is_ok())
        };
        if is_staged && is_free() {
            // One that cannot be removed does no harm.
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Staged {
    /// No bytes remove a file.
    pub(super) fn of<'a>(
        files: impl Iterator<Item = (&'a Path, &'a [u8])>,
    ) -> Result<Staged, EditError> {
        let each = files.map(|(path, bytes)| stage(path, bytes).map_err(|e| cannot_write(path, e)));
        each.collect::<Result<_, _>>().map(Staged)
    }

    /// The files will be written with `suffix` after their names.
    pub(super) fn renamed(mut self, suffix: &str) -> Staged {
        self.0.iter_mut().for_each(|(path, _)| path.as_mut_os_string().push(suffix));
        self
    }

    /// Each file is replaced in one step, and is on disk when this returns.
    pub fn commit(self) -> Result<(), EditError> {
        for (path, new) in self.0 {
            let done = match new {
                Some(new) => new.persist(&path).map(drop).map_err(|failure| failure.error),
                None => fs::remove_file(&path),
            };
            let synced = done.and_then(|()| File::open(directory(&path))?.sync_all());
            synced.map_err(|error| cannot_write(&path, error))?;
        }
        Ok(())
    }
}

//! New files that wait beside the old, so that what can go wrong does so before any is replaced.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Dropping it leaves the old files as they are.
pub struct Staged(Vec<(PathBuf, Option<NamedTempFile>)>);

fn cannot_write(path: &Path, error: io::Error) -> String {
    let path = path.display();
    format!(
        "cannot write {path}: {error}; the manager's user must be able to write it and its directory"
    )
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
    let mut new = tempfile::Builder::new().prefix(".heddle-").tempfile_in(directory(&path))?;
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

impl Staged {
    /// No bytes remove a file.
    pub(super) fn of<'a>(
        files: impl Iterator<Item = (&'a Path, &'a [u8])>,
    ) -> Result<Staged, String> {
        let each = files.map(|(path, bytes)| stage(path, bytes).map_err(|e| cannot_write(path, e)));
        each.collect::<Result<_, _>>().map(Staged)
    }

    /// Each file is replaced in one step, and is on disk when this returns.
    pub fn commit(self) -> Result<(), String> {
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

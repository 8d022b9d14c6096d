//! A value that is made anew when the files that it came from change.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::TlsError;

/// A file's inode, size and time of change, or `None` if it is not there.
type Version = Option<(u64, u64, i64, i64)>;

pub(crate) struct Reloading<T> {
    files: Vec<PathBuf>,
    loaded: Mutex<Option<Loaded<T>>>,
}

struct Loaded<T> {
    versions: Vec<Version>,
    value: T,
    /// The versions that could not be loaded, which are logged only once.
    reported: Option<Vec<Version>>,
}

impl<T: Clone> Reloading<T> {
    pub fn new(files: Vec<PathBuf>) -> Reloading<T> {
        Reloading { files, loaded: Mutex::new(None) }
    }

    /// Once there has been a value, a failure is only logged: the file may be half written, or its
    /// new password may be yet to come.
    pub fn get(&self, load: impl FnOnce() -> Result<T, TlsError>) -> Result<T, TlsError> {
        let mut loaded = self.loaded.lock();
        let version = |path: &PathBuf| {
            let about = path.metadata().ok()?;
            Some((about.ino(), about.size(), about.ctime(), about.ctime_nsec()))
        };
        let versions: Vec<Version> = self.files.iter().map(version).collect();
        if let Some(last) = loaded.as_ref().filter(|last| last.versions == versions) {
            return Ok(last.value.clone());
        }
        match (load(), loaded.as_mut()) {
            (Ok(value), _) => {
                Ok(loaded.insert(Loaded { versions, value, reported: None }).value.clone())
            }
            (Err(error), None) => Err(error),
            (Err(error), Some(last)) => {
                if last.reported.replace(versions.clone()) != Some(versions) {
                    tracing::warn!("{error}; the certificates from before stay in use");
                }
                Ok(last.value.clone())
            }
        }
    }
}

//! The lock on a data directory, which one server or one restore holds at a time.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result};

/// Keeps others out for as long as the file is open. `None` if another has the lock.
pub fn try_take(data: &Path) -> Result<Option<File>> {
    let open = heddle_node::private::create(data).and_then(|()| File::create(data.join("lock")));
    let file = open.with_context(|| {
        format!("cannot write in {}; choose another with --data", data.display())
    })?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(error).context(format!("cannot lock {}", data.display()))
        }
    }
}

pub fn take(data: &Path) -> Result<File> {
    try_take(data)?.with_context(|| {
        format!(
            "another `heddle serve` is using {}; stop it, or choose another with --data",
            data.display()
        )
    })
}

//! Keeps other users of the machine out of Heddle's directories.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

pub const PRIVATE: u32 = 0o700;

/// Makes the directory, and any that are missing above it, for this user alone.
pub fn create(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(dir)
}

/// Makes the directory if need be, and gives it `mode` if all that it holds `is_own`. One that
/// holds other things serves other purposes too, and keeps its mode.
pub fn claim(dir: &Path, mode: u32, is_own: impl Fn(&Path) -> bool) -> io::Result<()> {
    create(dir)?;
    let is_for_all = dir.metadata()?.mode() & nix::sys::stat::Mode::S_ISVTX.bits() != 0;
    if !is_for_all && fs::read_dir(dir)?.all(|entry| entry.is_ok_and(|entry| is_own(&entry.path())))
    {
        set_mode(dir, mode)?;
    }
    Ok(())
}

/// What does not exist, or is another user's, is left alone.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if path.metadata().is_ok_and(|found| found.uid() == nix::unistd::geteuid().as_raw()) {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

//! Users' groups from the operating system.

use std::ffi::CString;
use std::io;

use heddle_model::GroupName;
use nix::errno::Errno;
use nix::unistd::{Group, User};

/// Some name services say "no such name" with one of these errors, as getpwnam(3) warns.
fn found<T>(outcome: nix::Result<Option<T>>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::ENOENT | Errno::ESRCH | Errno::EBADF | Errno::EPERM) => Ok(None),
        outcome => Ok(outcome?),
    }
}

/// The primary group comes first. A user with no account has none. It may block for ever.
pub(super) fn groups_of(name: &str) -> io::Result<Vec<GroupName>> {
    let Ok(c_name) = CString::new(name) else { return Ok(Vec::new()) };
    let Some(User { gid: primary, .. }) = found(User::from_name(name))? else {
        return Ok(Vec::new());
    };
    let others =
        nix::unistd::getgrouplist(&c_name, primary)?.into_iter().filter(|&id| id != primary);
    let groups = std::iter::once(primary).chain(others).map(|id| found(Group::from_gid(id)));
    groups.filter_map(Result::transpose).map(|group| Ok(group?.name.into())).collect()
}

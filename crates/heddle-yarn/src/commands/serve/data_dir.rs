//! Who may look into the data directory.

use std::path::Path;

use anyhow::{Context, Result};
use heddle_node::private::{self, PRIVATE};

use crate::local;

/// What a server keeps there, apart from `conf`. Its keys, store and logs protect themselves too.
const OWN_NAMES: [&str; 15] = [
    "lock",
    "state.redb",
    "state.mark",
    "state.replaced.redb",
    "history.sqlite",
    "history.sqlite-shm",
    "history.sqlite-wal",
    "zookeeper.json",
    "backup.sock",
    "unwritten.log",
    "sign-in.key",
    "imported-labels.json",
    "node",
    "logs",
    "sessions",
];

/// What the directory does for `conf`, the configuration of the one-machine cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conf {
    /// The server's configuration is elsewhere, so a `conf` here is not the server's to protect.
    Elsewhere,
    Private,
    /// Other users need it to find the cluster.
    Shared,
}

/// Closes what is Heddle's to other users. The directory itself is closed only if it holds nothing
/// else, since the user may have named one that has other uses.
pub fn protect(data: &Path, conf: Conf) -> Result<()> {
    let conf_dir = local::conf_dir(data);
    let (own_mode, conf_mode) =
        if conf == Conf::Shared { (0o711, 0o755) } else { (PRIVATE, PRIVATE) };
    let is_own = |path: &Path| {
        OWN_NAMES.iter().any(|name| path.ends_with(name))
            || (conf != Conf::Elsewhere && path == conf_dir)
    };
    let protect = || {
        private::claim(data, own_mode, is_own)?;
        if conf != Conf::Elsewhere {
            private::set_mode(&conf_dir, conf_mode)?;
        }
        std::io::Result::Ok(())
    };
    protect()
        .with_context(|| format!("cannot write in {}; choose another with --data", data.display()))
}

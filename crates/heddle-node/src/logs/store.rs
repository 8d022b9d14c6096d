//! The log directory: `<application>/<container>/<file>`.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use heddle_model::{Acl, AppId, ContainerId, UserName};
use nix::fcntl::OFlag;

use crate::dirs::remove_tree;
use crate::private::{self, PRIVATE};

/// A file in an application's directory. It holds the user's name, and retention counts from its
/// time. A directory without one is not this node's, and is never removed.
const OWNER_FILE: &str = ".owner";
/// A file beside [`OWNER_FILE`]. It holds the view ACL that the application's first container came
/// with.
const VIEW_ACL_FILE: &str = ".view-acl";
/// No more of either file is read, since containers can write there.
const LONGEST_RECORD: u64 = 64 << 10;

/// Whose an application's logs are, and whom it lets read them.
pub struct Ownership {
    pub user: UserName,
    pub view_acl: Acl,
}

#[derive(Clone)]
pub struct LogStore {
    root: PathBuf,
}

impl LogStore {
    pub fn new(root: PathBuf) -> LogStore {
        LogStore { root }
    }

    /// Whether a node like this one has made the directory.
    pub fn is_app_dir(path: &Path) -> bool {
        path.join(OWNER_FILE).exists()
    }

    /// Closes each application's logs to other users, whatever the mode of the directory above.
    pub fn make_private(&self) -> io::Result<()> {
        let dirs = self.named(&self.root)?.into_iter().map(|app| self.app_dir(app));
        dirs.filter(|dir| Self::is_app_dir(dir))
            .try_for_each(|dir| private::set_mode(&dir, PRIVATE))
    }

    fn app_dir(&self, app: AppId) -> PathBuf {
        self.root.join(app.to_string())
    }

    pub fn container_dir(&self, id: ContainerId) -> PathBuf {
        self.app_dir(id.app()).join(id.to_string())
    }

    pub fn create(&self, id: ContainerId, ownership: &Ownership) -> io::Result<()> {
        private::create(&self.container_dir(id))?;
        let dir = self.app_dir(id.app());
        if Self::is_app_dir(&dir) {
            return Ok(());
        }
        // Each file appears whole, as a request may read it while a second container starts.
        for (name, text) in [
            (VIEW_ACL_FILE, ownership.view_acl.to_string()),
            (OWNER_FILE, ownership.user.to_string()),
        ] {
            let mut draft = tempfile::NamedTempFile::new_in(&dir)?;
            draft.write_all(text.as_bytes())?;
            draft.persist(dir.join(name))?;
        }
        Ok(())
    }

    /// Starts an application's retention time afresh.
    pub fn renew(&self, app: AppId) {
        let owner = self.open_inside(&self.app_dir(app).join(OWNER_FILE));
        if let Err(error) = owner.and_then(|file| file.set_modified(SystemTime::now())) {
            tracing::debug!("cannot renew the logs of {app}: {error}");
        }
    }

    /// Removes logs whose time is up. Those of `running` are renewed, so that a crash of the server
    /// does not make them look old.
    pub fn expire(&self, running: &[AppId], retention: Duration) -> io::Result<()> {
        for app in self.named::<AppId>(&self.root)? {
            if running.contains(&app) {
                self.renew(app);
                continue;
            }
            let renewed = self.app_dir(app).join(OWNER_FILE).metadata().and_then(|m| m.modified());
            // An application that started after `running` was taken has only just been renewed.
            let retention = retention.max(Duration::from_secs(1));
            if renewed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > retention)) {
                remove_tree(&self.app_dir(app));
            }
        }
        Ok(())
    }

    pub fn ownership(&self, app: AppId) -> io::Result<Ownership> {
        let read = |name| {
            io::read_to_string(
                self.open_inside(&self.app_dir(app).join(name))?.take(LONGEST_RECORD),
            )
        };
        let view_acl = read(VIEW_ACL_FILE).map_or(Acl::nobody(), |text| Acl::parse(&text));
        Ok(Ownership { user: read(OWNER_FILE)?.into(), view_acl })
    }

    pub fn containers(&self, app: AppId) -> io::Result<Vec<ContainerId>> {
        self.named(&self.app_dir(app))
    }

    /// A container's regular files, in order of name.
    pub fn files(&self, id: ContainerId) -> io::Result<Vec<(String, Metadata)>> {
        let dir = self.container_dir(id);
        let described = self.named::<String>(&dir)?.into_iter().filter_map(|name| {
            let metadata = dir.join(&name).symlink_metadata().ok()?;
            metadata.is_file().then_some((name, metadata))
        });
        Ok(described.collect())
    }

    pub fn open(&self, id: ContainerId, name: &str) -> io::Result<File> {
        if name.contains(['/', '\0']) {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.open_inside(&self.container_dir(id).join(name))
    }

    pub fn tail(&self, id: ContainerId, name: &str, bytes: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut tail) = (self.open(id, name)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
        file.take(bytes).read_to_end(&mut tail)?;
        Ok(tail)
    }

    /// The entries of `dir` whose names parse, in order.
    fn named<T: FromStr + Ord>(&self, dir: &Path) -> io::Result<Vec<T>> {
        let entries = fs::read_dir(self.inside(dir)?)?;
        let mut names: Vec<T> =
            entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        names.sort();
        Ok(names)
    }

    /// Containers write here, so a name may be a link that leads elsewhere.
    fn inside(&self, path: &Path) -> io::Result<PathBuf> {
        let real = path.canonicalize()?;
        let is_inside = real.starts_with(self.root.canonicalize()?);
        if is_inside { Ok(real) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Opens only regular files, and does not wait for a named pipe's writer.
    fn open_inside(&self, path: &Path) -> io::Result<File> {
        let flags = (OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits();
        let file = File::options().read(true).custom_flags(flags).open(self.inside(path)?)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

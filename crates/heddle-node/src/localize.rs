//! Fetches each resource once for the node, and frees it when nothing holds it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use flate2::bufread::MultiGzDecoder;
use heddle_model::Timestamp;
use heddle_wire::proto::{LocalResourceProto, LocalResourceTypeProto as Kind};
use regex_lite::Regex;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::archive::{Unpacker, copy_to};
use crate::dirs::remove_tree;
use crate::{ArchiveLimits, blocking};

/// What makes two requests the same resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    path: PathBuf,
    /// The modification time that the submitter saw, in milliseconds.
    modified: i64,
    kind: Kind,
    pattern: Option<String>,
}

impl Source {
    pub fn of(resource: &LocalResourceProto) -> io::Result<Source> {
        let url = resource.resource.clone().unwrap_or_default();
        if !url.scheme().eq_ignore_ascii_case("file") {
            return Err(io::Error::other(format!(
                "the embedded node reads only file:// resources, and {} has the scheme {:?}; \
                 use a stock NodeManager for other file systems",
                url.file(),
                url.scheme(),
            )));
        }
        let path = PathBuf::from(url.file());
        if !path.is_absolute() {
            return Err(io::Error::other(format!("the resource path {path:?} is not absolute")));
        }
        let kind = resource.r#type.and_then(|number| Kind::try_from(number).ok());
        Ok(Source {
            kind: kind.ok_or_else(|| io::Error::other(format!("{path:?} is given no type")))?,
            path,
            modified: resource.timestamp(),
            pattern: resource.pattern.clone(),
        })
    }

    /// Makes a copy in `dir`, unpacked if it is an archive, and gives its path.
    fn fetch(
        &self,
        dir: &Path,
        limits: ArchiveLimits,
        cancel: &CancellationToken,
    ) -> io::Result<PathBuf> {
        self.check()?;
        let name = self.path.file_name().unwrap_or_default();
        let lower = name.to_string_lossy().to_lowercase();
        let is = |suffixes: &[&str]| {
            self.kind != Kind::File && suffixes.iter().any(|suffix| lower.ends_with(suffix))
        };
        let (file, copy) = (File::open(&self.path)?, dir.join(name));
        fs::create_dir_all(dir)?;
        let unpacker = || Unpacker::new(&copy, limits, cancel);
        if self.kind == Kind::Pattern && is(&[".jar"]) {
            let whole_name = format!("^(?:{})$", self.pattern.as_deref().unwrap_or(".*"));
            unpacker()?.zip(file, Some(&Regex::new(&whole_name).map_err(io::Error::other)?))?;
            copy_to(&copy.join(name), File::open(&self.path)?, cancel)?;
        } else if is(&[".zip", ".jar"]) {
            unpacker()?.zip(file, None)?;
        } else if is(&[".tar.gz", ".tgz"]) {
            unpacker()?.tar(MultiGzDecoder::new(BufReader::new(file)))?;
        } else if is(&[".tar"]) {
            unpacker()?.tar(BufReader::new(file))?;
        } else {
            copy_to(&copy, file, cancel)?;
        }
        Ok(copy)
    }

    fn check(&self) -> io::Result<()> {
        let metadata = self.path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is no regular file; pack a directory as an archive"));
        }
        let found = Timestamp::from(metadata.modified()?).0;
        if u64::try_from(self.modified) != Ok(found) {
            return Err(io::Error::other(format!(
                "it changed after it was submitted: its time is {found}, not {}; submit again",
                self.modified
            )));
        }
        Ok(())
    }
}

/// A resource that is on the node or on its way. Its files go when it is dropped.
pub struct Localized {
    outcome: watch::Receiver<Option<Result<PathBuf, String>>>,
    _in_use: DropGuard,
}

impl Localized {
    pub async fn path(&self) -> io::Result<PathBuf> {
        let mut outcome = self.outcome.clone();
        let fetched = outcome.wait_for(Option::is_some).await.ok().and_then(|done| done.clone());
        fetched.unwrap_or_else(|| Err("the node is stopping".to_owned())).map_err(io::Error::other)
    }

    fn has_failed(&self) -> bool {
        matches!(*self.outcome.borrow(), Some(Err(_)))
    }
}

pub struct Cache {
    dir: PathBuf,
    limits: ArchiveLimits,
    tasks: TaskTracker,
    entries: HashMap<Source, Weak<Localized>>,
    fetches: u64,
}

impl Cache {
    pub fn new(dir: PathBuf, limits: ArchiveLimits, tasks: TaskTracker) -> Cache {
        Cache { dir, limits, tasks, entries: HashMap::new(), fetches: 0 }
    }

    /// Joins the fetch of `source`, or starts one.
    pub fn get(&mut self, source: &Source) -> Arc<Localized> {
        let known = self.entries.get(source).and_then(Weak::upgrade);
        if let Some(localized) = known.filter(|localized| !localized.has_failed()) {
            return localized;
        }
        self.fetches += 1;
        let (publish, outcome) = watch::channel(None);
        let unused = CancellationToken::new();
        let localized = Arc::new(Localized { outcome, _in_use: unused.clone().drop_guard() });
        self.entries.insert(source.clone(), Arc::downgrade(&localized));
        let dir = self.dir.join(self.fetches.to_string());
        self.tasks.spawn(keep(source.clone(), dir, self.limits, publish, unused));
        localized
    }

    pub fn forget_unused(&mut self) {
        self.entries.retain(|_, entry| entry.strong_count() > 0);
    }
}

/// The life of one copy.
async fn keep(
    source: Source,
    dir: PathBuf,
    limits: ArchiveLimits,
    publish: watch::Sender<Option<Result<PathBuf, String>>>,
    unused: CancellationToken,
) {
    let failure = format!("cannot localize {}", source.path.display());
    let (place, cancel) = (dir.clone(), unused.clone());
    let fetched = blocking(move || source.fetch(&place, limits, &cancel)).await;
    let usable = fetched.is_ok();
    publish.send_replace(Some(fetched.map_err(|error| format!("{failure}: {error}"))));
    if usable {
        unused.cancelled().await;
    }
    let _ = tokio::task::spawn_blocking(move || remove_tree(&dir)).await;
}

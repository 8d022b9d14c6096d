//! Unpacks archives that cannot be trusted.
//!
//! Symbolic links are made last, and every parent directory before them. So nothing is ever written
//! through a link, and a link may point anywhere, as those in a packed Python environment do.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use regex_lite::Regex;
use tar::EntryType;
use tokio_util::sync::CancellationToken;

use crate::{ArchiveLimits, while_doing};

/// Localized files are shared by containers, which may read and run them but not change them.
const FILE_MODE: u32 = 0o500;
const LONGEST_LINK: u64 = 4096;
/// The most bytes in the names and targets of all links, which wait in memory.
const MOST_LINK_BYTES: usize = 64 << 20;
/// The most bytes of names and attributes before one tar entry, which the reader holds in memory.
const LARGEST_TAR_HEADER: u64 = 1 << 20;

/// Writes a new read-only file, giving up soon after `cancel` fires.
pub fn copy_to(
    path: &Path,
    mut source: impl Read,
    cancel: &CancellationToken,
) -> io::Result<(File, u64)> {
    let mut file = File::options().write(true).create_new(true).mode(FILE_MODE).open(path)?;
    let (mut chunk, mut total) = ([0; 64 << 10], 0);
    while !cancel.is_cancelled() {
        let count = source.read(&mut chunk)?;
        if count == 0 {
            return Ok((file, total));
        }
        file.write_all(&chunk[..count])?;
        total += count as u64;
    }
    Err(io::Error::other("no application needs it any more"))
}

pub struct Unpacker<'a> {
    root: &'a Path,
    limits: ArchiveLimits,
    cancel: &'a CancellationToken,
    bytes: u64,
    entries: u64,
    /// Each link's place, and its target.
    links: BTreeMap<PathBuf, PathBuf>,
    link_bytes: usize,
}

impl<'a> Unpacker<'a> {
    /// Makes `root`, which must not exist.
    pub fn new(
        root: &'a Path,
        limits: ArchiveLimits,
        cancel: &'a CancellationToken,
    ) -> io::Result<Unpacker<'a>> {
        fs::create_dir(root)?;
        Ok(Unpacker {
            root,
            limits,
            cancel,
            bytes: 0,
            entries: 0,
            links: BTreeMap::new(),
            link_bytes: 0,
        })
    }

    /// Unpacks a zip file or, if there is a `wanted`, only the entries whose names match it.
    pub fn zip(mut self, file: File, wanted: Option<&Regex>) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let name = entry.name()?.into_owned();
            if wanted.is_some_and(|pattern| !pattern.is_match(&name)) {
                continue;
            }
            let unpacked = self.place(name.as_ref()).and_then(|path| {
                if entry.is_dir() {
                    fs::create_dir_all(path)
                } else if entry.is_symlink() {
                    let target = io::read_to_string((&mut entry).take(LONGEST_LINK))?;
                    self.link(path, target.into())
                } else {
                    self.file(&path, &mut entry).map(drop)
                }
            });
            unpacked.map_err(while_doing(format_args!("entry {name:?}")))?;
        }
        self.make_links()
    }

    pub fn tar(mut self, source: impl Read) -> io::Result<()> {
        let bytes_left = Cell::new(LARGEST_TAR_HEADER);
        let mut archive = tar::Archive::new(Rationed { source, bytes_left: &bytes_left });
        for entry in archive.entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            if matches!(entry.header().entry_type(), EntryType::Regular | EntryType::GNUSparse) {
                bytes_left.set(u64::MAX);
            }
            self.tar_entry(&name, &mut entry)
                .map_err(while_doing(format_args!("entry {name:?}")))?;
            bytes_left.set(LARGEST_TAR_HEADER);
        }
        self.make_links()
    }

    fn tar_entry(&mut self, name: &Path, entry: &mut tar::Entry<impl Read>) -> io::Result<()> {
        let path = self.place(name)?;
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => fs::create_dir_all(path),
            EntryType::Symlink => self.link(path, target),
            EntryType::Link => {
                let original = self.inside(&target)?;
                match self.links.get(&original) {
                    Some(target) => self.link(path, target.clone()),
                    None => fs::hard_link(original, path),
                }
            }
            EntryType::Regular | EntryType::GNUSparse => {
                // Python trusts compiled files only if their sources have kept their times.
                let age = Duration::from_secs(entry.header().mtime().unwrap_or(0));
                let file = self.file(&path, entry)?;
                SystemTime::UNIX_EPOCH.checked_add(age).map_or(Ok(()), |at| file.set_modified(at))
            }
            // Devices, pipes and notes about the archive itself.
            _ => Ok(()),
        }
    }

    /// As tar does, this takes an absolute name to start at the root.
    fn inside(&self, name: &Path) -> io::Result<PathBuf> {
        let mut path = self.root.to_owned();
        for part in name.components() {
            match part {
                Component::Normal(part) => path.push(part),
                Component::CurDir | Component::RootDir => {}
                Component::ParentDir | Component::Prefix(_) => {
                    return Err(io::Error::other(format!("{name:?} leads outside the archive")));
                }
            }
        }
        Ok(path)
    }

    /// Counts an entry, with the directories that it implies, and makes those.
    fn place(&mut self, name: &Path) -> io::Result<PathBuf> {
        let path = self.inside(name)?;
        let missing = path.ancestors().skip(1).take_while(|dir| !dir.exists()).count();
        self.entries += 1 + missing as u64;
        if self.entries > self.limits.entries {
            let limit = self.limits.entries;
            return Err(io::Error::other(format!("the archive has more than {limit} entries")));
        }
        if let Some(parent) = path.parent().filter(|_| missing > 0) {
            fs::create_dir_all(parent)?;
        }
        Ok(path)
    }

    fn file(&mut self, path: &Path, content: impl Read) -> io::Result<File> {
        // A later entry replaces an earlier one of the same name.
        self.links.remove(path);
        if path.exists() {
            fs::remove_file(path)?;
        }
        let room = self.limits.bytes - self.bytes;
        let (file, size) = copy_to(path, content.take(room.saturating_add(1)), self.cancel)?;
        if size > room {
            let limit = self.limits.bytes;
            return Err(io::Error::other(format!("the archive unpacks to over {limit} bytes")));
        }
        self.bytes += size;
        Ok(file)
    }

    fn link(&mut self, path: PathBuf, target: PathBuf) -> io::Result<()> {
        self.link_bytes += path.as_os_str().len() + target.as_os_str().len();
        if self.link_bytes > MOST_LINK_BYTES {
            return Err(io::Error::other("the archive has too many symbolic links"));
        }
        self.links.insert(path, target);
        Ok(())
    }

    fn make_links(self) -> io::Result<()> {
        for (path, target) in &self.links {
            let name = path.strip_prefix(self.root).unwrap_or(path);
            let clash = format_args!("entry {name:?} cannot be made a link");
            symlink(target, path).map_err(while_doing(clash))?;
        }
        Ok(())
    }
}

/// A reader that fails once it has read more than `bytes_left`.
struct Rationed<'a, R> {
    source: R,
    bytes_left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.bytes_left.get().checked_sub(count as u64);
        self.bytes_left
            .set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(count)
    }
}

//! Keys and raw values, before any of them has a meaning.

mod expand;
mod known;
mod parse;
mod published;
mod read;
mod secrets;
mod shape;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_model::Place;

pub use expand::ExpandError;
pub(crate) use published::PublishedConf;
pub(crate) use read::{CAPACITY_FILE, YARN_FILE};
pub use write::{Entry, UnwritableError, to_xml};

use crate::files::Overlay;
use crate::{Environment, Loaded, java};

/// What a conf directory's files set, the later over the earlier. Defaults are not included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties {
    values: BTreeMap<Arc<str>, Property>,
    dir: Option<PathBuf>,
    files: Vec<PathBuf>,
    /// Keys that are declared with an empty value, which sets nothing.
    blanks: BTreeMap<String, Place>,
    /// Keys that no later file may change.
    finals: BTreeSet<String>,
    capacity_file: Option<Place>,
    fair_file: Option<Place>,
    allocations: Option<(String, Place)>,
    schedules: Option<(String, Place)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// The value as it is written: not trimmed, and with its `${...}`.
    pub value: String,
    /// The line of its name.
    pub place: Option<Place>,
}

impl Properties {
    pub fn new() -> Properties {
        Properties::default()
    }

    /// Reads `core-site.xml`, `yarn-site.xml`, `resource-types.xml` and `capacity-scheduler.xml`,
    /// any of which may be absent.
    pub fn read(dir: &Path) -> Loaded<Properties> {
        Properties::read_through(dir, &Overlay::new())
    }

    pub(crate) fn read_through(dir: &Path, overlay: &Overlay) -> Loaded<Properties> {
        read::directory(dir, true, overlay)
    }

    /// The properties of one file that has already been read. `path` names it in messages.
    pub(crate) fn from_bytes(path: &Path, bytes: &[u8]) -> Loaded<Properties> {
        let overlay = [(path.to_owned(), bytes.into())].into();
        read::file_through(path.parent().unwrap_or(path), path, &overlay)
    }

    /// The files that were read, the included ones too.
    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// As [`Properties::read`], without the scheduler's file.
    pub(crate) fn read_for_client(dir: &Path) -> Loaded<Properties> {
        read::directory(dir, false, &Overlay::new())
    }

    /// These properties, but for the queues', with those of another file of the conf directory. The
    /// file may be absent.
    pub(crate) fn with_file(&self, name: &str, file_wins: bool) -> Loaded<Properties> {
        read::one_file(self.dir.as_deref(), name).map(|mut all| {
            let own = self.values.iter().filter(|(key, _)| !key.starts_with("yarn.scheduler."));
            for (key, property) in own {
                if !file_wins || !all.values.contains_key(key) {
                    all.values.insert(key.clone(), property.clone());
                }
            }
            all
        })
    }

    /// Overrides whatever the files say, `final` or not. An empty value unsets the key.
    pub fn set(&mut self, key: &str, value: &str, place: Option<Place>) {
        let key = known::current_name(java::trim(key));
        if value.is_empty() {
            self.values.remove(key);
        } else {
            self.values.insert(key.into(), Property { value: value.to_owned(), place });
        }
    }

    /// Gives the text of the Fair Scheduler's allocation file, so that no file is read. `start` is
    /// where its first line is.
    pub fn set_allocations(&mut self, text: &str, start: Place) {
        self.allocations = Some((text.to_owned(), start));
    }

    pub fn allocations(&self) -> Option<&(String, Place)> {
        self.allocations.as_ref()
    }

    /// Gives the text of `schedules.toml`. `start` is where its first line is.
    pub fn set_schedules(&mut self, text: &str, start: Place) {
        self.schedules = Some((text.to_owned(), start));
    }

    pub fn schedules(&self) -> Option<&(String, Place)> {
        self.schedules.as_ref()
    }

    pub(crate) fn without_schedules(&self) -> Properties {
        Properties { schedules: None, ..self.clone() }
    }

    pub fn get(&self, key: &str) -> Option<&Property> {
        self.values.get(known::current_name(key))
    }

    /// The value of a key that is set, with its `${...}` replaced.
    pub fn expanded(&self, key: &str, env: &Environment) -> Result<Option<String>, ExpandError> {
        self.get(key).map(|property| expand::expand(&property.value, self, env)).transpose()
    }

    /// The properties in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Property)> {
        self.values.iter().map(|(key, property)| (&**key, property))
    }

    /// Each key and where it is set. The keys share their text with these properties.
    pub(crate) fn places(&self) -> impl Iterator<Item = (Arc<str>, Option<Place>)> {
        self.values.iter().map(|(key, property)| (key.clone(), property.place.clone()))
    }

    /// Whether both have the same keys and values, on whatever lines.
    pub fn sets_same(&self, other: &Properties) -> bool {
        let [own, others] = [self, other].map(|all| all.iter().map(|(key, set)| (key, &set.value)));
        own.eq(others)
    }

    /// What follows `prefix` in each key that starts with it.
    pub(crate) fn below<'a>(&'a self, prefix: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let from = self.values.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let prefix = prefix.to_owned();
        from.map_while(move |(key, _)| key.strip_prefix(&prefix))
    }

    /// A path that a value names. A relative one starts at the conf directory, if there is one.
    pub(crate) fn path(&self, value: &str) -> PathBuf {
        self.dir.as_deref().unwrap_or(Path::new("")).join(java::trim(value))
    }

    /// Where a key that is not set is declared with an empty value.
    pub(crate) fn blank(&self, key: &str) -> Option<&Place> {
        self.blanks.get(key).filter(|_| self.get(key).is_none())
    }

    /// Whether `dir` has any file of a manager's.
    pub(crate) fn has_files(dir: &Path) -> bool {
        read::has_files(dir)
    }

    /// The top of `fair-scheduler.xml`, if there is one.
    pub(crate) fn fair_file(&self) -> Option<&Place> {
        self.fair_file.as_ref()
    }

    /// The top of `capacity-scheduler.xml`, if there is one.
    pub(crate) fn capacity_file(&self) -> Option<&Place> {
        self.capacity_file.as_ref()
    }
}

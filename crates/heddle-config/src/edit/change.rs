//! What happened to one file, in a form that another copy of it can follow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use diffy::{DiffOptions, Patch};
use heddle_model::QueuePath;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Declared, EditError, Values, allocations, site};

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// The file's path, relative to the conf directory unless the file is outside it.
    pub name: PathBuf,
    /// A unified diff.
    pub patch: String,
    /// The SHA-256 of the file before, and after.
    digests: [String; 2],
    /// Each key's value before, and after.
    pub(super) keys: BTreeMap<String, [Option<String>; 2]>,
    /// Whether the keys are each a [`Subject`], and not those of properties.
    pub(super) is_allocations: bool,
    #[serde(skip)]
    is_reversed: bool,
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A key in the allocation file is a queue's path, a space and a name. No path is the top of the
/// file, and no name is the queue itself.
pub(super) struct Subject<'a> {
    pub queue: Option<QueuePath>,
    pub name: &'a str,
}

impl Subject<'_> {
    pub fn of(key: &str) -> Subject<'_> {
        match (key.strip_prefix(' '), key.rsplit_once(' ')) {
            (None, Some((path, name))) => Subject { queue: Some(path.into()), name },
            (top, _) => Subject { queue: None, name: top.unwrap_or(key) },
        }
    }
}

/// What one file sets.
pub(super) fn values_of(text: &str, is_allocations: bool) -> Result<Values, EditError> {
    if !is_allocations {
        return site::values(text);
    }
    let mut declared = Declared::default();
    allocations::read(text, &mut declared)?;
    let mut all: Values =
        declared.global.into_iter().map(|(name, value)| (format!(" {name}"), value)).collect();
    for (path, values) in declared.queues {
        all.insert(format!("{path} "), String::new());
        all.extend(values.into_iter().map(|(name, value)| (format!("{path} {name}"), value)));
    }
    Ok(all)
}

impl FileChange {
    pub(super) fn between(
        name: PathBuf,
        texts: [&str; 2],
        is_allocations: bool,
    ) -> Result<FileChange, EditError> {
        let [old, new] = texts;
        // The site files hold secrets too, which need not be shown beside a queue's setting.
        let context = if name.to_string_lossy().ends_with("-site.xml") { 1 } else { 3 };
        let patch = DiffOptions::new().set_context_len(context).create_patch(old, new).to_string();
        let sides = [values_of(old, is_allocations)?, values_of(new, is_allocations)?];
        let both =
            |key: &String| (key.clone(), sides.each_ref().map(|side| side.get(key).cloned()));
        let all = sides.iter().flat_map(BTreeMap::keys).map(both);
        let keys = all.filter(|(_, [old, new])| old != new).collect();
        let digests = texts.map(|text| digest(text.as_bytes()));
        Ok(FileChange { name, patch, digests, keys, is_allocations, is_reversed: false })
    }

    /// The change that undoes this one. It is for [`Draft::follow`](super::Draft::follow) alone.
    pub fn reversed(mut self) -> FileChange {
        self.digests.reverse();
        self.keys.values_mut().for_each(|sides| sides.reverse());
        FileChange { is_reversed: !self.is_reversed, ..self }
    }

    /// One change that gives each setting the value that the last of `changes` to touch it did.
    pub(super) fn net(changes: &[&FileChange], is_allocations: bool) -> FileChange {
        let own = changes.iter().filter(|change| change.is_allocations == is_allocations);
        let mut keys = BTreeMap::new();
        own.for_each(|change| keys.extend(change.keys.clone()));
        let (name, patch, digests) = Default::default();
        FileChange { name, patch, digests, keys, is_allocations, is_reversed: false }
    }

    /// Whether it changes more than comments and layout.
    pub fn touches_settings(&self) -> bool {
        !self.keys.is_empty()
    }

    /// The queues that the change removes from the allocation file.
    pub(super) fn removed_queues(&self) -> BTreeSet<QueuePath> {
        let gone = self.keys.iter().filter(|(_, [_, new])| self.is_allocations && new.is_none());
        let subjects = gone.map(|(key, _)| Subject::of(key));
        subjects.filter(|own| own.name.is_empty()).filter_map(|own| own.queue).collect()
    }

    pub(super) fn starts_from(&self, digest: &str) -> bool {
        self.digests[0] == digest
    }

    pub(super) fn leads_to(&self, digest: &str) -> bool {
        self.digests[1] == digest
    }

    /// Applies the patch to `text`, or gives `None` if the lines around it are not there.
    pub(super) fn patched(&self, text: &str) -> Option<String> {
        let patch = Patch::from_str(&self.patch).ok()?;
        diffy::apply(text, &if self.is_reversed { patch.reverse() } else { patch }).ok()
    }
}

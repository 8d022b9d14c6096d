//! What happened to one file, in a form that another copy of it can follow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use diffy::{DiffOptions, Patch};
use heddle_model::QueuePath;
use heddle_model::settings::CAPACITY_PREFIX;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::declared::entries;
use super::{Change, EditError, Holder, Key, Values, allocations, schedules, site};
use crate::{SCHEDULES_FILE, java};

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// The file's path, relative to the conf directory unless the file is outside it.
    pub name: PathBuf,
    /// A unified diff.
    pub patch: String,
    /// The SHA-256 of the file before, and after.
    digests: [String; 2],
    /// Each key's value before, and after. In `schedules.toml` a key is a [`Key`] as JSON.
    keys: BTreeMap<String, [Option<String>; 2]>,
    /// In the allocation file a key is a queue's path, a space and a name. No path is the top of the
    /// file, and no name is the queue itself.
    is_allocations: bool,
    /// The text of each schedule that came or went, and of each such queue that has more than settings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    markup: BTreeMap<String, String>,
    #[serde(skip)]
    is_reversed: bool,
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// What one file sets.
fn values_of(name: &Path, text: &str, is_allocations: bool) -> Result<Values, EditError> {
    if name == SCHEDULES_FILE {
        let all = schedules::read(text)?;
        let all = all.iter().flat_map(|(holder, values)| entries(holder.clone(), values));
        let as_text = |key| serde_json::to_string(&key).expect("it has only text");
        return Ok(all.map(|(key, value)| (as_text(key), value.to_owned())).collect());
    }
    if !is_allocations {
        return site::values(text);
    }
    let mut top = Values::new();
    let queues = allocations::read(text, &mut top)?;
    let mut all: Values =
        top.into_iter().map(|(name, value)| (format!(" {name}"), value)).collect();
    for (path, values) in queues {
        all.insert(format!("{path} "), String::new());
        all.extend(values.into_iter().map(|(name, value)| (format!("{path} {name}"), value)));
    }
    Ok(all)
}

/// The queues that come and go with a change of a Capacity queue's list of them.
fn children(parent: &str, sides: &[Option<String>; 2]) -> Vec<(Key, Change)> {
    // With no list at all, the root has one queue, which has all.
    let implied = if parent == "root" { "default" } else { "" };
    let [old, new] = sides.each_ref().map(|list| java::list(list.as_deref().unwrap_or(implied)));
    let there = |list: &[&str], name| list.contains(name).then_some("");
    let changed = old.iter().chain(&new).filter(|name| old.contains(name) != new.contains(name));
    let key = |name| Holder::Queue(QueuePath::from(parent).child(name)).itself();
    changed.map(|name| (key(name), Change::new(there(&old, name), there(&new, name)))).collect()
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
        let sides =
            [values_of(&name, old, is_allocations)?, values_of(&name, new, is_allocations)?];
        let both =
            |key: &String| (key.clone(), sides.each_ref().map(|side| side.get(key).cloned()));
        let all = sides.iter().flat_map(BTreeMap::keys).map(both);
        let keys: BTreeMap<_, _> = all.filter(|(_, [old, new])| old != new).collect();
        let mut markup = BTreeMap::new();
        for (side, text) in texts.into_iter().enumerate().filter(|_| is_allocations) {
            let only_here = keys.iter().filter(|(_, sides)| sides[side].is_some());
            let paths = only_here.filter_map(|(key, _)| key.strip_suffix(' '));
            markup.extend(allocations::markup_of(text, &paths.collect())?);
        }
        if name == Path::new(SCHEDULES_FILE) {
            let [old, new] = [schedules::markup(old)?, schedules::markup(new)?];
            let is_in = |all: &[(String, String)], name: &str| all.iter().any(|own| own.0 == name);
            markup.extend(
                old.iter()
                    .chain(&new)
                    .filter(|own| is_in(&old, &own.0) != is_in(&new, &own.0))
                    .cloned(),
            );
        }
        let digests = texts.map(|text| digest(text.as_bytes()));
        Ok(FileChange { name, patch, digests, keys, is_allocations, markup, is_reversed: false })
    }

    /// The change that undoes this one. It is for merging alone.
    pub fn reversed(mut self) -> FileChange {
        self.digests.reverse();
        self.keys.values_mut().for_each(|sides| sides.reverse());
        FileChange { is_reversed: !self.is_reversed, ..self }
    }

    /// Its changes of settings. Those of the Capacity Scheduler have their whole keys. A cluster that has
    /// moved to that scheduler has no use for the allocation file's.
    pub(super) fn settings(&self, is_fair: bool) -> Vec<(Key, Change)> {
        let is_of_queues = |key: &&str| !is_fair && key.starts_with("root.");
        let (mut all, mut keys) = (Vec::new(), self.keys.clone());
        if let Some(lists) = self.keys.get(&format!("{CAPACITY_PREFIX}root.queues"))
            && !is_fair
        {
            let sides = keys.entry(format!("{CAPACITY_PREFIX}root.default.capacity")).or_default();
            for (side, _) in sides.iter_mut().zip(lists).filter(|(_, list)| list.is_none()) {
                side.get_or_insert_with(|| "100".to_owned());
            }
            keys.retain(|_, sides| sides.iter().any(Option::is_some));
        }
        for (key, sides) in keys.iter().filter(|_| is_fair || !self.is_allocations) {
            let of_queue = key.strip_prefix(CAPACITY_PREFIX).filter(is_of_queues);
            match of_queue.and_then(|rest| rest.strip_suffix(".queues")) {
                Some(parent) => all.extend(children(parent, sides)),
                None => {
                    let [from, to] = sides.clone();
                    all.extend(self.key_of(key).map(|key| (key, Change { from, to })));
                }
            }
        }
        all
    }

    pub(super) fn is_of_schedules(&self) -> bool {
        self.name == Path::new(SCHEDULES_FILE)
    }

    fn key_of(&self, text: &str) -> Option<Key> {
        if self.is_of_schedules() {
            return serde_json::from_str(text).ok();
        }
        Some(
            match (text.strip_prefix(' '), text.rsplit_once(' ').filter(|_| self.is_allocations)) {
                (None, Some((path, name))) => Holder::Queue(path.into()).key(name),
                (top, _) => Holder::Cluster.key(top.unwrap_or(text)),
            },
        )
    }

    pub(super) fn markup_of(&self, name: &str) -> Option<&str> {
        self.markup.get(name).map(String::as_str)
    }

    /// Whether it changes more than comments and layout.
    pub fn touches_settings(&self) -> bool {
        !self.keys.is_empty()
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

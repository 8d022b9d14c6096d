//! What happened to one file, in a form that another copy of it can follow.

use std::collections::BTreeMap;
use std::path::PathBuf;

use diffy::{DiffOptions, Patch};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::site;

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// From the conf directory, unless it is outside that.
    pub name: PathBuf,
    /// A unified diff.
    pub patch: String,
    /// The SHA-256 of the file before, and after.
    digests: [String; 2],
    /// For a file of properties: each key's value before, and after.
    pub(super) keys: Option<BTreeMap<String, [Option<String>; 2]>>,
    #[serde(skip)]
    is_reversed: bool,
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl FileChange {
    pub(super) fn between(
        name: PathBuf,
        texts: [&str; 2],
        has_properties: bool,
    ) -> Result<FileChange, String> {
        let [old, new] = texts;
        // The site files hold secrets too, which need not be shown beside a pool's setting.
        let context = if name.to_string_lossy().ends_with("-site.xml") { 1 } else { 3 };
        let patch = DiffOptions::new().set_context_len(context).create_patch(old, new).to_string();
        let keys = has_properties.then(|| {
            let sides = [site::values(old)?, site::values(new)?];
            let both =
                |key: &String| (key.clone(), sides.each_ref().map(|side| side.get(key).cloned()));
            let all = sides.iter().flat_map(BTreeMap::keys).map(both);
            Ok::<_, String>(all.filter(|(_, [old, new])| old != new).collect())
        });
        let digests = texts.map(|text| digest(text.as_bytes()));
        Ok(FileChange { name, patch, digests, keys: keys.transpose()?, is_reversed: false })
    }

    /// The change that undoes this one. It is for [`Draft::follow`](super::Draft::follow) alone.
    pub fn reversed(mut self) -> FileChange {
        self.digests.reverse();
        self.keys.iter_mut().flat_map(BTreeMap::values_mut).for_each(|sides| sides.reverse());
        FileChange { is_reversed: !self.is_reversed, ..self }
    }

    pub(super) fn starts_from(&self, digest: &str) -> bool {
        self.digests[0] == digest
    }

    pub(super) fn leads_to(&self, digest: &str) -> bool {
        self.digests[1] == digest
    }

    /// `None` if the lines around it are not in `text`.
    pub(super) fn patched(&self, text: &str) -> Option<String> {
        let patch = Patch::from_str(&self.patch).ok()?;
        diffy::apply(text, &if self.is_reversed { patch.reverse() } else { patch }).ok()
    }
}

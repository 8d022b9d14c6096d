//! Hadoop's way to keep node labels and node attributes in files: a mirror of them all, and a log of
//! the changes since.

use std::error::Error;

use heddle_config::{Folder, HadoopStores};
use heddle_model::{Change, Setting};

use super::{AttributeSet, LabelSet, Outbox, Stores};
use crate::state::StateError;

pub(super) type Fault = Box<dyn Error + Send + Sync>;

/// What is kept in that way.
pub(crate) trait Mirrored: Clone + Default + PartialEq + Send + Sync + 'static {
    /// What the names of the files start with.
    const FILE: &str;
    /// What messages call it.
    const WHAT: &str;

    fn folder(settings: &HadoopStores) -> Option<&Setting<Folder>>;

    fn is_empty(&self) -> bool;

    fn from_mirror(mirror: &[u8]) -> Result<Self, Fault>;

    fn to_mirror(&self) -> Vec<u8>;

    /// Makes one change of the log.
    fn play(&mut self, kind: u32, change: &[u8]) -> Result<(), Fault>;

    fn is_changed_by(change: &Change) -> bool;

    /// Makes a change that Heddle has stored.
    fn apply(&mut self, change: &Change);

    fn decode(mirror: &[u8], mut log: &[u8]) -> Result<Self, Fault> {
        let mut set = if mirror.is_empty() { Self::default() } else { Self::from_mirror(mirror)? };
        while let Some((kind, mut rest)) = log.split_first_chunk() {
            // A crash may have cut the last change short.
            let length = heddle_wire::decode_length_delimiter(&mut rest).ok();
            let Some((change, rest)) = length.and_then(|length| rest.split_at_checked(length))
            else {
                break;
            };
            match u32::from_be_bytes(*kind) {
                kind @ 0..=2 => set.play(kind, change)?,
                other => {
                    return Err(format!("its log has a change of the unknown kind {other}").into());
                }
            }
            log = rest;
        }
        Ok(set)
    }
}

impl Stores {
    /// Returns `None` if Hadoop's manager has no such files.
    pub async fn read_mirrored<T: Mirrored>(&self) -> Result<Option<T>, StateError> {
        let Some(folder) = T::folder(&self.settings) else { return Ok(None) };
        let files = self.open(&folder.value, false).await?;
        let read = async |end: &str| files.read(&format!("{}.{end}", T::FILE)).await;
        let (mut mirror, log) = tokio::try_join!(read("mirror"), read("editlog"))?;
        if mirror.is_none() {
            // Hadoop's manager has only this for a moment, as it replaces the mirror.
            mirror = read("mirror.old").await?;
        }
        if mirror.is_none() && log.is_none() {
            return Ok(None);
        }
        T::decode(&mirror.unwrap_or_default(), &log.unwrap_or_default()).map(Some).map_err(|why| {
            StateError(format!(
                "the {} in {} ({}) cannot be read: {why}",
                T::WHAT,
                folder.value,
                folder.origin
            ))
        })
    }

    /// Writes `set`, if Hadoop has a folder for it.
    pub(super) async fn write_mirrored<T: Mirrored>(self, set: T) -> Result<(), StateError> {
        let Some(folder) = T::folder(&self.settings) else { return Ok(()) };
        let stored = self.read_mirrored::<T>().await.ok();
        // A default folder that no manager of Hadoop's has used is not made.
        let is_unused = stored == Some(None) && (folder.origin.place.is_none() || set.is_empty());
        if is_unused || stored.flatten().as_ref() == Some(&set) {
            return Ok(());
        }
        let files = self.open(&folder.value, false).await?;
        files.write(&format!("{}.mirror", T::FILE), set.to_mirror()).await?;
        files.write(&format!("{}.editlog", T::FILE), Vec::new()).await
    }

    fn share<T: Mirrored>(&self, first: T) -> Option<Outbox<T>> {
        let stores = T::folder(&self.settings).map(|_| self.clone())?;
        Some(Outbox::start(T::WHAT, first, move |set| stores.clone().write_mirrored(set)))
    }
}

/// Keeps Hadoop's files of labels and of attributes up to date, where it has folders for them.
#[derive(Default)]
pub(crate) struct Mirrors {
    labels: Option<Outbox<LabelSet>>,
    attributes: Option<Outbox<AttributeSet>>,
}

fn pass_on<T: Mirrored>(outbox: Option<&Outbox<T>>, changes: &[Change]) {
    if let Some(outbox) = outbox.filter(|_| changes.iter().any(T::is_changed_by)) {
        outbox.edit(|set| changes.iter().for_each(|change| set.apply(change)));
    }
}

impl Mirrors {
    pub fn start(stores: &Stores, labels: LabelSet, attributes: AttributeSet) -> Mirrors {
        Mirrors { labels: stores.share(labels), attributes: stores.share(attributes) }
    }

    pub fn are_changed_by(change: &Change) -> bool {
        LabelSet::is_changed_by(change) || AttributeSet::is_changed_by(change)
    }

    pub fn apply(&self, changes: &[Change]) {
        pass_on(self.labels.as_ref(), changes);
        pass_on(self.attributes.as_ref(), changes);
    }

    /// Waits a little for what has yet to be written.
    pub async fn close(&self) {
        if let Some(outbox) = &self.labels {
            outbox.close().await;
        }
        if let Some(outbox) = &self.attributes {
            outbox.close().await;
        }
    }
}

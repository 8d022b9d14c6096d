//! The files as they are on disk, which are read again only when one of them has changed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use heddle_config::edit::{ChangeSet, Declared, Draft};
use heddle_config::{AllocationFile, FileVersion, Properties};
use heddle_model::RefusalKind;
use heddle_wire::RemoteError;

use crate::conf_error::{ConfError, off_thread};
use crate::{ConfSource, Shared};

pub struct Files {
    draft: Draft,
    declared: Arc<Declared>,
    hand_edits: ChangeSet,
    other_hand_edits: BTreeSet<String>,
    /// `None` if a file changed while they were read.
    versions: Option<Vec<Option<FileVersion>>>,
    /// What was in force when they were read.
    in_force: (Arc<Properties>, Option<AllocationFile>),
}

fn versions(draft: &Draft) -> Vec<Option<FileVersion>> {
    let version = |path: &Path| path.metadata().ok().map(|file| FileVersion::of(&file));
    draft.paths().map(version).collect()
}

impl Files {
    pub(super) fn read(conf: &ConfSource) -> Result<Files, ConfError> {
        let draft = Draft::begin(&conf.dir, &conf.environment)?;
        let (versions, copy) = (versions(&draft), draft.copy()?);
        let declared = copy.declared()?;
        Ok(Files {
            hand_edits: ChangeSet::between(&conf.copy.declared()?, &declared),
            other_hand_edits: conf.copy.other_keys_changed_in(&copy),
            versions: draft.outdated().is_empty().then_some(versions),
            in_force: (conf.properties.clone(), conf.allocation_file.clone()),
            declared: declared.into(),
            draft,
        })
    }

    fn is_current(&self, conf: &ConfSource) -> bool {
        Arc::ptr_eq(&self.in_force.0, &conf.properties)
            && self.in_force.1 == conf.allocation_file
            && self.versions == Some(versions(&self.draft))
    }

    /// A draft that changes nothing yet.
    pub(super) fn draft(&self) -> &Draft {
        &self.draft
    }

    pub fn declared(&self) -> &Arc<Declared> {
        &self.declared
    }

    /// What has been changed by hand and is not in force, each from the value that is.
    pub fn hand_edits(&self) -> &ChangeSet {
        &self.hand_edits
    }

    /// The same of the keys that cannot be edited here, whose values may be secret.
    pub fn other_hand_edits(&self) -> &BTreeSet<String> {
        &self.other_hand_edits
    }
}

impl Shared {
    pub async fn files(&self) -> Result<Arc<Files>, RemoteError> {
        let conf = self.conf.lock().await.clone();
        self.files_under(conf).await
    }

    pub(super) async fn files_under(&self, conf: ConfSource) -> Result<Arc<Files>, RemoteError> {
        // Those who come while the files are being read share that reading.
        let mut last = self.editing.files.lock().await;
        let known = last.clone();
        let files = off_thread(move || {
            Ok(known
                .filter(|own| own.is_current(&conf))
                .map_or_else(|| Files::read(&conf).map(Arc::new), Ok))
        });
        let files = files.await?.map_err(|why| RefusalKind::Other.because(why.to_string()))?;
        *last = Some(files.clone());
        Ok(files)
    }
}

//! Each editor's draft, which lives in memory until it is applied or discarded.

use std::sync::Arc;

use heddle_config::edit::{Draft, Edit};
use heddle_wire::RemoteError;

use super::Editor;
use crate::conf_error::{ConfError, off_thread};
use crate::{ConfSource, Shared};

const MOST_EDITS: usize = 5000;
const MOST_DRAFTS: usize = 1000;

#[derive(Clone)]
pub struct Pending {
    pub draft: Draft,
    pub edits: Vec<Edit>,
}

impl Pending {
    /// Adds `edits` to the `old` draft, or else to the files as they are.
    pub(super) async fn of(
        conf: &ConfSource,
        old: Option<Arc<Pending>>,
        edits: Vec<Edit>,
    ) -> Result<Pending, RemoteError> {
        let (dir, environment) = (conf.dir.clone(), conf.environment.clone());
        off_thread(move || {
            let mut new = match old {
                Some(old) => Arc::unwrap_or_clone(old),
                None => Pending { draft: Draft::begin(&dir, &environment)?, edits: Vec::new() },
            };
            if new.edits.len() + edits.len() > MOST_EDITS {
                return Err(ConfError::TooManyEdits(MOST_EDITS));
            }
            new.draft.edit(&edits)?;
            new.edits.extend(edits);
            Ok(new)
        })
        .await
    }
}

impl Shared {
    pub fn pending(&self, editor: &Editor) -> Option<Arc<Pending>> {
        self.editing.drafts.lock().get(&editor.0.user).cloned()
    }

    /// The files as they are or, if `editor` has a draft, as that leaves them.
    pub async fn draft_for(&self, editor: Option<&Editor>) -> Result<Draft, RemoteError> {
        if let Some(pending) = editor.and_then(|editor| self.pending(editor)) {
            return Ok(pending.draft.clone());
        }
        let ConfSource { dir, environment, .. } = self.conf.lock().await.clone();
        let draft = off_thread(move || Ok(Draft::begin(&dir, &environment))).await?;
        draft.map_err(|why| heddle_model::RefusalKind::Other.because(why.to_string()).into())
    }

    /// Adds all of `edits` to the draft, or none.
    pub async fn edit(&self, editor: &Editor, edits: Vec<Edit>) -> Result<(), RemoteError> {
        let conf = self.conf.lock().await;
        self.keep(editor, Pending::of(&conf, self.pending(editor), edits).await?)
    }

    /// Makes the draft's edits again, on the files as they are now.
    pub async fn redo(&self, editor: &Editor) -> Result<(), RemoteError> {
        let conf = self.conf.lock().await;
        let edits = self.pending(editor).map(|old| old.edits.clone()).unwrap_or_default();
        self.keep(editor, Pending::of(&conf, None, edits).await?)
    }

    fn keep(&self, editor: &Editor, pending: Pending) -> Result<(), RemoteError> {
        let mut drafts = self.editing.drafts.lock();
        drafts.remove(&editor.0.user);
        if drafts.len() >= MOST_DRAFTS {
            return Err(ConfError::TooManyDrafts(MOST_DRAFTS).into());
        }
        if !pending.draft.is_empty() {
            drafts.insert(editor.0.user.clone(), pending.into());
        }
        Ok(())
    }

    pub fn discard(&self, editor: &Editor) {
        self.editing.drafts.lock().remove(&editor.0.user);
    }
}

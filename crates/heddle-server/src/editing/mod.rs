//! Editing the queues of a running cluster: who may, their drafts, and the history of changes.

mod amendment;
mod apply;
mod catch_up;
mod drafts;
mod files;
mod history;
mod periods;
mod preview;
mod review;
mod trial;

use std::sync::Arc;

use heddle_manager::input::GetAdmins;
use heddle_model::{Caller, RefusalKind};
use heddle_wire::RemoteError;
use parking_lot::Mutex;

pub use amendment::Amendment;
pub use apply::Applied;
pub(crate) use catch_up::with_stored_queues;
pub use drafts::Merged;
pub(crate) use drafts::Pending;
pub use files::Files;
pub use heddle_sim::what_if::Figures;
pub(crate) use history::History;
pub use history::Revision;
pub use periods::Period;
pub use preview::{Movement, Preview, Standing};
pub use trial::Trial;

use crate::Shared;

/// A caller who has been found to have the right to edit.
#[derive(Clone)]
pub struct Editor(Caller);

pub(crate) struct Editing {
    /// This manager's name in [`History::seen`].
    own_id: String,
    files: tokio::sync::Mutex<Option<Arc<Files>>>,
    drafts: Mutex<drafts::Drafts>,
    trials: trial::Trials,
    history: Mutex<History>,
}

impl Shared {
    /// `is_proven` says whether there is more than the caller's own word for who they are.
    pub async fn editor(&self, caller: &Caller, is_proven: bool) -> Result<Editor, RemoteError> {
        let refuse = |why: String| Err(RefusalKind::AccessDenied.because(why).into());
        if !is_proven {
            return refuse(
                "editing queues takes proof of who you are, and a user name alone is none; run \
                 `heddle sign-in` on the manager's machine, and open the link that it prints"
                    .to_owned(),
            );
        }
        let (admins, console) = (self.core.call(GetAdmins {}).await?, self.console());
        if console.lets_edit(caller, &admins.value) {
            Ok(Editor(caller.clone()))
        } else {
            refuse(format!(
                "user {} may not edit queues; that takes a configurator ({}), or an administrator by \
                 a list other than * ({})",
                caller.user, console.configurators.origin, admins.origin,
            ))
        }
    }

    pub async fn schedule_in_force(&self) -> Option<String> {
        self.conf.lock().await.schedule().map(|own| own.name.clone())
    }

    /// Returns all the revisions, newest first.
    pub fn revisions(&self) -> Vec<Arc<Revision>> {
        self.editing.history.lock().revisions.values().rev().cloned().collect()
    }
}

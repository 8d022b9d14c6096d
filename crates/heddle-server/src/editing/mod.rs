//! Editing the pools of a running cluster: who may, their drafts, and the history of changes.

mod apply;
mod catch_up;
mod drafts;
mod history;
mod preview;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use heddle_manager::input::GetAdmins;
use heddle_model::{Caller, RefusalKind, UserName};
use heddle_wire::RemoteError;

pub use drafts::Pending;
pub(crate) use history::History;
pub use history::Revision;
pub use preview::{Movement, Preview, Standing};

use crate::Shared;

/// A caller who has been found to have the right to edit.
#[derive(Clone)]
pub struct Editor(Caller);

pub(crate) struct Editing {
    /// This manager's name in [`History::seen`].
    own_id: String,
    drafts: Mutex<HashMap<UserName, Arc<Pending>>>,
    history: Mutex<History>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    /// `is_proven` if there is more than the caller's own word for who they are.
    pub async fn editor(&self, caller: &Caller, is_proven: bool) -> Result<Editor, RemoteError> {
        let refuse = |why: String| Err(RefusalKind::AccessDenied.because(why).into());
        if !is_proven {
            return refuse(
                "editing pools takes proof of who you are, and a user name alone is none; run \
                 `heddle sign-in` on the manager's machine, and open the link that it prints"
                    .to_owned(),
            );
        }
        let (admins, console) = (self.core.call(GetAdmins {}).await?, self.console());
        match console.lets_edit(caller, &admins.value) {
            true => Ok(Editor(caller.clone())),
            false => refuse(format!(
                "user {} may not edit pools; that takes a configurator ({}), or an administrator by \
                 a list other than * ({})",
                caller.user, console.configurators.origin, admins.origin,
            )),
        }
    }

    /// Newest first.
    pub fn revisions(&self) -> Vec<Arc<Revision>> {
        locked(&self.editing.history).revisions.values().rev().cloned().collect()
    }
}

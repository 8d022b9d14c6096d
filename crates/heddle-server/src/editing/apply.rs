//! Putting a draft in force: in the manager, then in the store, then in the files.
//!
//! The manager goes first as it alone can refuse. After a crash, [`super::catch_up`] writes the files
//! of a revision that was stored.

use std::sync::Arc;
use std::time::SystemTime;

use heddle_config::Diagnostic;
use heddle_config::edit::{Draft, Edit};
use heddle_manager::input::Refresh;
use heddle_model::settings::ManagerSettings;
use heddle_model::{Caller, Timestamp};
use heddle_store::LARGEST_VALUE;
use heddle_wire::RemoteError;

use super::preview::{in_force, judge, spare_steps};
use super::{Editor, Pending, Revision};
use crate::callers::Directory;
use crate::conf_error::{ConfError, off_thread};
use crate::refresh::Files;
use crate::stored::Entry;
use crate::{ConfSource, Shared, audit_log};

const MOST_SUMMARY_LINES: usize = 100;

/// Where a change comes from.
enum Source {
    /// The editor's draft, which must still have this fingerprint.
    Draft(String),
    Edits(Vec<Edit>),
    /// The first and the last of the revisions to undo.
    Revert(u64, u64),
}

fn check_current(draft: &Draft) -> Result<(), ConfError> {
    let outdated = draft.outdated();
    if outdated.is_empty() { Ok(()) } else { Err(ConfError::Outdated(outdated)) }
}

fn summary(edits: &[Edit]) -> Vec<String> {
    let more =
        edits.len().checked_sub(MOST_SUMMARY_LINES + 1).map(|n| format!("and {} more", n + 1));
    let lines =
        edits.iter().take(MOST_SUMMARY_LINES).map(|edit| format!("{:.500}", edit.to_string()));
    lines.chain(more).collect()
}

/// Each method that applies a change returns its revision's number, or `None` if no file would
/// change.
impl Shared {
    pub async fn apply_draft(
        self: &Arc<Self>,
        editor: &Editor,
        fingerprint: &str,
    ) -> Result<Option<u64>, RemoteError> {
        self.apply(editor, Source::Draft(fingerprint.to_owned())).await
    }

    /// Applies `edits` at once, and leaves the editor's draft alone.
    pub async fn apply_edits(
        self: &Arc<Self>,
        editor: &Editor,
        edits: Vec<Edit>,
    ) -> Result<Option<u64>, RemoteError> {
        self.apply(editor, Source::Edits(edits)).await
    }

    pub async fn revert(
        self: &Arc<Self>,
        editor: &Editor,
        first: u64,
        last: u64,
    ) -> Result<Option<u64>, RemoteError> {
        self.apply(editor, Source::Revert(first, last)).await
    }

    /// The files as `edits` would leave them, unless applying them would be refused.
    pub async fn try_edits(&self, _: &Editor, edits: Vec<Edit>) -> Result<Draft, RemoteError> {
        let draft = Pending::of(&*self.conf.lock().await, None, edits).await?.draft;
        let preview = self.preview(draft.clone()).await?;
        if preview.can_apply() {
            return Ok(draft);
        }
        let findings = [preview.new_findings, preview.old_findings].concat();
        Err(ConfError::FailedPreview { findings, objections: preview.objections }.into())
    }

    async fn apply(
        self: &Arc<Self>,
        editor: &Editor,
        source: Source,
    ) -> Result<Option<u64>, RemoteError> {
        let (shared, editor) = (self.clone(), editor.clone());
        // The change has a task of its own, so that a visitor who leaves cannot stop it half way.
        let task = tokio::spawn(async move {
            let mut conf = shared.conf.lock().await;
            let (is_draft, mut subject) = (matches!(source, Source::Draft(_)), String::new());
            let outcome = async {
                shared.catch_up(&mut conf).await?;
                let (draft, summary) = shared.draft_of(&conf, &editor, source).await?;
                subject = format!("{:.1024}", summary.join("; "));
                shared.put_in_force(&mut conf, &editor, draft, summary).await
            };
            let outcome = outcome.await;
            if is_draft && outcome.is_ok() {
                shared.discard(&editor);
            }
            audit_log::note("editPools", &editor.0, &subject, outcome)
        });
        task.await.map_err(ConfError::from)?
    }

    async fn draft_of(
        &self,
        conf: &ConfSource,
        editor: &Editor,
        source: Source,
    ) -> Result<(Draft, Vec<String>), RemoteError> {
        let pending = match source {
            Source::Draft(seen) => {
                let pending = self.pending(editor).filter(|own| own.draft.fingerprint() == seen);
                Arc::unwrap_or_clone(pending.ok_or(ConfError::DraftChanged)?)
            }
            Source::Edits(edits) => Pending::of(conf, None, edits).await?,
            Source::Revert(first, last) => return self.reverse_of(conf, first, last).await,
        };
        off_thread(move || {
            let (new, _) = judge(&pending.draft, &pending.draft.load().diagnostics);
            if new.iter().any(Diagnostic::is_error) {
                return Err(ConfError::BadDraft(new));
            }
            Ok((pending.draft, summary(&pending.edits)))
        })
        .await
    }

    async fn reverse_of(
        &self,
        conf: &ConfSource,
        first: u64,
        last: u64,
    ) -> Result<(Draft, Vec<String>), RemoteError> {
        let mut undone = self.revisions();
        undone.retain(|revision| (first..=last).contains(&revision.number));
        if undone.last().is_none_or(|oldest| oldest.number != first) {
            return Err(ConfError::NoSuchRevision(first).into());
        }
        let (dir, environment) = (conf.dir.clone(), conf.environment.clone());
        off_thread(move || {
            let mut draft = Draft::begin(&dir, &environment)?;
            for Revision { number, changes, .. } in undone.iter().map(Arc::as_ref) {
                for change in changes {
                    let followed = draft.follow(&change.clone().reversed());
                    followed.map_err(|cause| ConfError::CannotRevert { number: *number, cause })?;
                }
            }
            let line = match undone[0].number {
                only if only == first => format!("Revert change {first}"),
                last => format!("Revert changes {first} to {last}"),
            };
            Ok((draft, vec![line]))
        })
        .await
    }

    async fn put_in_force(
        &self,
        conf: &mut ConfSource,
        editor: &Editor,
        draft: Draft,
        summary: Vec<String>,
    ) -> Result<Option<u64>, RemoteError> {
        if draft.is_empty() {
            return Ok(None);
        }
        let (number, source) = (self.editing.history.lock().latest() + 1, conf.clone());
        let (time, user) = (Timestamp::from(SystemTime::now()).0, editor.0.user.to_string());
        let (draft, config, revision, staged) = off_thread(move || {
            check_current(&draft)?;
            let (mut new, _) = draft
                .load()
                .into_result()
                .map_err(|error| ConfError::BadDraft(error.diagnostics))?;
            new.manager = new.clone().into_settings_at(source.scheduled_at);
            spare_steps(&in_force(source, &draft), &mut new.manager.scheduler);
            let revision = Revision { number, time, user, summary, changes: draft.changes()? };
            if revision.to_bytes().len() > LARGEST_VALUE {
                return Err(ConfError::TooLarge);
            }
            let staged = draft.stage()?;
            Ok((draft, new, Arc::new(revision), staged))
        })
        .await?;

        self.prepare_for(&config);
        self.set_settings(config.manager).await?;
        self.store([Entry::Revision(number, Some(revision.clone()))]).await?;
        let written = draft.clone();
        let outcome = off_thread(move || {
            check_current(&written)?;
            Ok(staged.commit().inspect_err(|_| written.restore())?)
        });
        if let Err(error) = outcome.await {
            self.store([Entry::Revision(number, None)]).await?;
            let old = conf.clone();
            let (old, ..) = off_thread(move || old.reload(Files::Allocations)).await?;
            let mut old = old.into_settings_at(conf.scheduled_at);
            let new = draft.load().best_effort().map(|new| new.manager.scheduler.clone());
            spare_steps(&new.unwrap_or_default(), &mut old.scheduler);
            if let Err(stuck) = self.set_settings(old).await {
                tracing::error!(
                    "the queues are not as in the files until a restart: {}",
                    stuck.message
                );
            }
            return Err(error);
        }

        let source = conf.clone();
        let entries = self.editing.history.lock().add(revision, &self.editing.own_id);
        match off_thread(move || source.reload(Files::All)).await {
            Ok((config, source, _)) => {
                self.edit_directory(|old| *old = Directory::new(&config));
                self.set_conf(conf, source, editor.0.user.as_str());
            }
            Err(error) => {
                tracing::error!("the files were changed again at once: {}", error.message)
            }
        }
        self.store(entries).await?;
        Ok(Some(number))
    }

    /// A configurator need not be an administrator, so the server refreshes in its own name.
    async fn set_settings(&self, settings: ManagerSettings) -> Result<(), RemoteError> {
        let caller = Caller::without_groups(self.user.clone());
        let refresh = Refresh { settings: settings.into(), keeps_admins: false, caller };
        let outcome = self.core.call(refresh).await?;
        Ok(outcome.map_err(|refusal| ConfError::Objection(refusal.message))?)
    }

    pub(super) async fn store(
        &self,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<(), RemoteError> {
        self.write_queue.record(entries.into_iter().collect());
        self.write_queue.stored().await
    }
}

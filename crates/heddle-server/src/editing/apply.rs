//! Putting a draft in force: in the manager, then in the store, then in the files.
//!
//! The manager goes first as it alone can refuse. After a crash, [`super::catch_up`] writes the files
//! of a revision that was stored.

use std::sync::Arc;
use std::time::SystemTime;

use heddle_config::Diagnostic;
use heddle_config::edit::{ChangeSet, Draft, Edit};
use heddle_manager::input::Refresh;
use heddle_model::Caller;
use heddle_model::settings::ManagerSettings;
use heddle_store::LARGEST_VALUE;
use heddle_wire::RemoteError;

use super::preview::{in_force, judge, spare_steps};
use super::{Editor, Files, Merged, Pending, Revision};
use crate::callers::Directory;
use crate::conf_error::{ConfError, off_thread};
use crate::stored::Entry;
use crate::{ConfSource, Shared, audit_log, refresh};

const MOST_SUMMARY_LINES: usize = 100;
const MOST_EDITS: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// The change is in force, as the revision with this number.
    As(u64),
    /// The files already say that.
    Nothing,
    /// The draft or the files are no longer those that were reviewed.
    NotAsReviewed,
}

/// Where a change comes from.
enum Source {
    /// The editor's draft, which must still have this fingerprint.
    Draft(String),
    Edits(Vec<Edit>),
}

/// A change that is ready to be put in force.
struct Proposal {
    draft: Draft,
    summary: Vec<String>,
    /// The editor's draft that it comes from, which ends with it.
    pending: Option<Arc<Pending>>,
}

fn check_current(draft: &Draft) -> Result<(), ConfError> {
    let outdated = draft.outdated();
    if outdated.is_empty() { Ok(()) } else { Err(ConfError::Outdated(outdated)) }
}

fn summary(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines.map(|line| format!("{line:.500}")));
    if let Some(more @ 1..) = lines.len().checked_sub(MOST_SUMMARY_LINES) {
        lines.splice(MOST_SUMMARY_LINES.., [format!("and {more} more")]);
    }
    lines
}

impl Proposal {
    fn of_edits(conf: &ConfSource, edits: &[Edit]) -> Result<Proposal, ConfError> {
        if edits.len() > MOST_EDITS {
            return Err(ConfError::TooManyEdits(MOST_EDITS));
        }
        let mut draft = Draft::begin(&conf.dir, &conf.environment)?;
        let old = draft.declared()?;
        draft.edit(edits)?;
        let summary = summary(ChangeSet::between(&old, &draft.declared()?).lines());
        Ok(Proposal { draft, summary, pending: None })
    }

    /// `None` unless the draft comes to what the review with this fingerprint showed.
    fn of_draft(merged: &Merged, reviewed: &str) -> Option<Proposal> {
        let by_hand = merged
            .files()
            .hand_edits()
            .lines()
            .map(|line| format!("Put in force an edit by hand: {line}"));
        (merged.can_be_made() && merged.draft().fingerprint() == reviewed).then(|| Proposal {
            draft: merged.draft().clone(),
            summary: summary(
                merged.headlines().into_iter().chain(merged.changes().lines()).chain(by_hand),
            ),
            pending: Some(merged.pending().clone()),
        })
    }
}

impl Shared {
    pub async fn apply_draft(
        self: &Arc<Self>,
        editor: &Editor,
        fingerprint: &str,
    ) -> Result<Applied, RemoteError> {
        self.apply(editor, Source::Draft(fingerprint.to_owned())).await
    }

    /// Applies `edits` at once, and leaves the editor's draft alone.
    pub async fn apply_edits(
        self: &Arc<Self>,
        editor: &Editor,
        edits: Vec<Edit>,
    ) -> Result<Applied, RemoteError> {
        self.apply(editor, Source::Edits(edits)).await
    }

    /// The files as `edits` would leave them, unless applying them would be refused.
    pub async fn try_edits(&self, _: &Editor, edits: Vec<Edit>) -> Result<Draft, RemoteError> {
        let conf = self.conf.lock().await.clone();
        let draft = off_thread(move || Proposal::of_edits(&conf, &edits)).await?.draft;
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
    ) -> Result<Applied, RemoteError> {
        let (shared, editor) = (self.clone(), editor.clone());
        // The change has a task of its own, so that a visitor who leaves cannot stop it half way.
        let task = tokio::spawn(async move {
            let mut conf = shared.conf.lock().await;
            let proposal = match shared.proposal(&mut conf, &editor, source).await {
                Ok(Ok(proposal)) => proposal,
                Ok(Err(outcome)) => return Ok(outcome),
                Err(error) => return audit_log::note("editPools", &editor.0, "", Err(error)),
            };
            let subject = format!("{:.1024}", proposal.summary.join("; "));
            let outcome = shared.put_in_force(&mut conf, &editor, proposal).await;
            audit_log::note("editPools", &editor.0, &subject, outcome)
        });
        task.await.map_err(ConfError::from)?
    }

    /// The inner error is the outcome, if there is nothing to put in force.
    async fn proposal(
        &self,
        conf: &mut ConfSource,
        editor: &Editor,
        source: Source,
    ) -> Result<Result<Proposal, Applied>, RemoteError> {
        self.catch_up(conf).await?;
        let (conf, revisions) = (conf.clone(), self.editing.history.lock().all());
        let pending = self.editing.drafts.lock().pending(&editor.0.user);
        off_thread(move || {
            let reviewed = match source {
                Source::Edits(edits) => return Proposal::of_edits(&conf, &edits).map(Ok),
                Source::Draft(reviewed) => reviewed,
            };
            // The second press of a button finds that the first has done its work.
            let own = revisions.iter().rfind(|own| own.user == pending.user);
            let done = own.filter(|own| !reviewed.is_empty() && own.reviewed == reviewed);
            let otherwise = done.map_or(Applied::NotAsReviewed, |own| Applied::As(own.number));
            let merged = Merged::of(pending, Files::read(&conf)?.into(), &revisions);
            Ok(Proposal::of_draft(&merged, &reviewed).ok_or(otherwise))
        })
        .await
    }

    async fn put_in_force(
        &self,
        conf: &mut ConfSource,
        editor: &Editor,
        Proposal { draft, summary, pending }: Proposal,
    ) -> Result<Applied, RemoteError> {
        let (user, is_reviewed) = (editor.0.user.clone(), pending.is_some());
        if draft.is_empty() {
            let ended = pending.map(|_| self.editing.drafts.lock().discard(&user));
            return self.store(ended).await.map(|()| Applied::Nothing);
        }
        let (number, source) = (self.editing.history.lock().latest() + 1, conf.clone());
        let scheduled_at = Some(SystemTime::now().into());
        let (draft, config, revision, staged) = off_thread(move || {
            check_current(&draft)?;
            let loaded = draft.load();
            let (findings, _) = judge(&draft, &loaded.diagnostics);
            if findings.iter().any(Diagnostic::is_error) {
                return Err(ConfError::BadDraft(findings));
            }
            let (mut new, _) =
                loaded.into_result().map_err(|error| ConfError::BadDraft(error.diagnostics))?;
            new.manager = new.clone().into_settings_at(scheduled_at);
            spare_steps(&in_force(&source, source.schedule()), &mut new.manager.scheduler);
            let reviewed = if is_reviewed { draft.fingerprint() } else { String::new() };
            let revision = Revision {
                reviewed,
                ..Revision::new(number, user.as_str(), summary, draft.changes()?)
            };
            if revision.to_bytes().len() > LARGEST_VALUE {
                return Err(ConfError::TooLarge);
            }
            let staged = draft.stage()?;
            Ok((draft, new, Arc::new(revision), staged))
        })
        .await?;

        self.prepare_for(&config);
        self.set_settings(config.manager).await?;
        let ended = pending.as_ref().map(|_| self.editing.drafts.lock().discard(&editor.0.user));
        self.store(ended.into_iter().chain([Entry::Revision(number, Some(revision.clone()))]))
            .await?;
        let written = draft.clone();
        let outcome = off_thread(move || {
            check_current(&written)?;
            Ok(staged.commit().inspect_err(|_| written.restore())?)
        });
        if let Err(error) = outcome.await {
            let kept = pending.map(|pending| self.editing.drafts.lock().keep(pending));
            self.store(kept.into_iter().chain([Entry::Revision(number, None)])).await?;
            let old = conf.clone();
            let (old, ..) = off_thread(move || old.reload(refresh::Files::Allocations)).await?;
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
        match off_thread(move || source.reload(refresh::Files::All)).await {
            Ok((config, mut source, _)) => {
                source.scheduled_at = scheduled_at;
                self.edit_directory(|old| *old = Directory::new(&config));
                self.set_conf(conf, source, editor.0.user.as_str());
            }
            Err(error) => {
                tracing::error!("the files were changed again at once: {}", error.message)
            }
        }
        self.store(entries).await?;
        Ok(Applied::As(number))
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

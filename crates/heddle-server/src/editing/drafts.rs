//! Each editor's draft. It is stored as a set of changes, and merged with the files whenever it is used.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use heddle_config::edit::{ChangeSet, Clash, Declared, Draft, EditError, FileChange};
use heddle_model::UserName;
use heddle_store::LARGEST_VALUE;
use heddle_wire::RemoteError;
use serde::{Deserialize, Serialize};

use super::{Amendment, Editor, Files, Revision};
use crate::Shared;
use crate::conf_error::{ConfError, off_thread};
use crate::stored::Entry;

const MOST_DRAFTS: usize = 1000;

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub user: String,
    pub changes: ChangeSet,
    /// The revisions that the changes undo, from which comments and layout come back.
    pub reverts: BTreeSet<u64>,
}

/// Each draft, and what it last came to.
#[derive(Default)]
pub(super) struct Drafts(HashMap<UserName, (Arc<Pending>, Option<Arc<Merged>>)>);

/// A draft, made on the files as they are.
pub struct Merged {
    pending: Arc<Pending>,
    files: Arc<Files>,
    draft: Draft,
    declared: Arc<Declared>,
    clashes: Vec<Clash>,
    fault: Option<EditError>,
}

/// The changes that undo the revisions with these numbers, in the order in which they are made.
pub(super) fn undoing(revisions: &[Arc<Revision>], numbers: &BTreeSet<u64>) -> Vec<FileChange> {
    let undone = revisions.iter().rev().filter(|own| numbers.contains(&own.number));
    undone.flat_map(|own| own.changes.iter().cloned().map(FileChange::reversed)).collect()
}

impl Drafts {
    pub fn of(stored: Vec<Pending>) -> Drafts {
        Drafts(
            stored.into_iter().map(|own| (own.user.as_str().into(), (own.into(), None))).collect(),
        )
    }

    pub fn pending(&self, user: &UserName) -> Arc<Pending> {
        let blank = || Pending { user: user.to_string(), ..Pending::default() }.into();
        self.0.get(user).map_or_else(blank, |(pending, _)| pending.clone())
    }

    /// Returns what is to be stored.
    pub fn keep(&mut self, pending: Arc<Pending>) -> Entry {
        let (user, is_empty) = (UserName::from(&*pending.user), pending.changes.is_empty());
        self.0.remove(&user);
        self.0.extend((!is_empty).then(|| (user.clone(), (pending.clone(), None))));
        Entry::Draft(user, (!is_empty).then_some(pending))
    }

    pub fn discard(&mut self, user: &UserName) -> Entry {
        self.0.remove(user);
        Entry::Draft(user.clone(), None)
    }

    /// Those that were made on other files are forgotten.
    fn remember(&mut self, merged: &Arc<Merged>) {
        for (pending, last) in self.0.values_mut() {
            last.take_if(|last| !Arc::ptr_eq(&last.files, &merged.files));
            if Arc::ptr_eq(pending, &merged.pending) {
                *last = Some(merged.clone());
            }
        }
    }
}

impl Merged {
    /// `revisions` are oldest first.
    pub(super) fn of(
        pending: Arc<Pending>,
        files: Arc<Files>,
        revisions: &[Arc<Revision>],
    ) -> Merged {
        let (mut draft, mut declared) = (files.draft().clone(), files.declared().clone());
        let (sources, mut clashes) = (undoing(revisions, &pending.reverts), Vec::new());
        let mut merge = || {
            clashes = draft.merge(&declared, &pending.changes, &Vec::from_iter(&sources))?;
            declared = draft.declared()?.into();
            Ok(())
        };
        let fault = if pending.changes.is_empty() { None } else { merge().err() };
        Merged { pending, files, draft, declared, clashes, fault }
    }

    pub(super) fn pending(&self) -> &Arc<Pending> {
        &self.pending
    }

    pub fn changes(&self) -> &ChangeSet {
        &self.pending.changes
    }

    pub fn files(&self) -> &Arc<Files> {
        &self.files
    }

    /// The files with the changes, which have won every clash.
    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    pub fn declared(&self) -> &Declared {
        &self.declared
    }

    pub fn clashes(&self) -> &[Clash] {
        &self.clashes
    }

    /// Why the changes cannot be made on the files as they are now, in which case none is.
    pub fn fault(&self) -> Option<&EditError> {
        self.fault.as_ref()
    }

    /// Whether there are changes, and nothing about them is left to settle.
    pub fn can_be_made(&self) -> bool {
        !self.changes().is_empty() && self.clashes.is_empty() && self.fault.is_none()
    }

    pub(super) fn unless_faulty(mut self) -> Result<Merged, EditError> {
        self.fault.take().map_or(Ok(self), Err)
    }

    /// What the changes are as a whole, where that says more than they do one by one.
    pub fn headlines(&self) -> Vec<String> {
        let reverts = &self.pending.reverts;
        let revert =
            reverts.first().zip(reverts.last()).map(|(first, last)| match reverts.len() as u64 {
                1 => format!("Revert change {first}"),
                count if count == last - first + 1 => format!("Revert changes {first} to {last}"),
                _ => format!("Revert changes {}", heddle_model::words::all_of(reverts)),
            });
        let preempts = self.declared.preempts();
        let switch = (preempts != self.files.declared().preempts())
            .then(|| format!("Turn preemption {}", if preempts { "on" } else { "off" }));
        revert.into_iter().chain(switch).collect()
    }
}

impl Shared {
    /// How many changes the editor's draft has, as a person counts them.
    pub fn draft_size(&self, editor: &Editor) -> usize {
        self.editing.drafts.lock().pending(&editor.0.user).changes.main_changes().count()
    }

    /// The files as they are or, if `editor` has a draft, as that leaves them.
    pub async fn merged(&self, editor: Option<&Editor>) -> Result<Arc<Merged>, RemoteError> {
        self.merged_with(self.files().await?, editor).await
    }

    async fn merged_with(
        &self,
        files: Arc<Files>,
        editor: Option<&Editor>,
    ) -> Result<Arc<Merged>, RemoteError> {
        let own =
            editor.and_then(|editor| self.editing.drafts.lock().0.get(&editor.0.user).cloned());
        let pending = match own {
            Some((_, Some(last))) if Arc::ptr_eq(&last.files, &files) => return Ok(last),
            Some((pending, _)) => pending,
            None => return Ok(Merged::of(Arc::default(), files, &[]).into()),
        };
        let revisions = self.editing.history.lock().all();
        let merged =
            Arc::new(off_thread(move || Ok(Merged::of(pending, files, &revisions))).await?);
        self.editing.drafts.lock().remember(&merged);
        Ok(merged)
    }

    /// Makes all of `amendments` to the editor's draft, or none.
    pub async fn amend(
        &self,
        editor: &Editor,
        amendments: Vec<Amendment>,
    ) -> Result<(), RemoteError> {
        let conf = self.conf.lock().await;
        let old = self.merged_with(self.files_under(conf.clone()).await?, Some(editor)).await?;
        let (revisions, user) = (self.editing.history.lock().all(), editor.0.user.to_string());
        let new = Arc::new(off_thread(move || old.amended(user, amendments, &revisions)).await?);
        if crate::stored::json(&*new.pending).len() > LARGEST_VALUE {
            return Err(ConfError::TooLarge.into());
        }
        let entry = {
            let mut drafts = self.editing.drafts.lock();
            if drafts.0.len() >= MOST_DRAFTS && !drafts.0.contains_key(&editor.0.user) {
                return Err(ConfError::TooManyDrafts(MOST_DRAFTS).into());
            }
            let entry = drafts.keep(new.pending.clone());
            drafts.remember(&new);
            entry
        };
        self.store([entry]).await
    }

    pub async fn discard(&self, editor: &Editor) -> Result<(), RemoteError> {
        let _no_apply_meanwhile = self.conf.lock().await;
        let entry = self.editing.drafts.lock().discard(&editor.0.user);
        self.store([entry]).await
    }
}

//! Giving this manager's files the changes that another applied, or that a crash cut short.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_config::Config;
use heddle_config::edit::{Draft, FileChange, StoredQueues, remove_leftovers};
use heddle_model::UserName;
use heddle_store::LARGEST_VALUE;
use heddle_wire::RemoteError;

use super::drafts::Drafts;
use super::{Editing, History, Pending, Revision};
use crate::conf_error::{ConfError, off_thread};
use crate::refresh::Files;
use crate::stored::Entry;
use crate::{ConfSource, Shared, StopReason};

impl Editing {
    /// Updates the files, and the settings that the term starts with. Gives what is to be stored.
    /// It fails if the term would start on older queues than were acknowledged.
    pub(crate) fn resume(
        mut history: History,
        drafts: Vec<Pending>,
        of_hadoop: Option<StoredQueues>,
        config: &mut Config,
        conf: &mut ConfSource,
    ) -> Result<(Editing, Vec<Entry>), StopReason> {
        let allocation_file = conf.allocation_file.as_ref().map(|file| file.path.as_path());
        remove_leftovers(&conf.dir, &conf.properties, allocation_file);

        let failover = config.failover.as_ref();
        let own_id = failover.and_then(|all| all.own_id.clone()).unwrap_or_default();
        let ids = failover.iter().flat_map(|all| &all.managers).map(|(id, _)| id).chain([&own_id]);
        let seen_by = |id: &String| (id.clone(), history.seen.get(id).copied().unwrap_or_default());
        history.seen = ids.map(seen_by).collect();

        let mut entries = Vec::new();
        if let Some(revision) = of_hadoop
            .map(|stored| revision_to(&stored, &history, &own_id, conf))
            .transpose()?
            .flatten()
        {
            entries.push(Entry::Revision(revision.number, Some(revision.clone())));
            history.revisions.insert(revision.number, revision);
        }
        let (unseen, latest) = (history.unseen_by(&own_id), history.latest());
        if !unseen.is_empty() {
            let lacking = |why: ConfError| {
                StopReason::Fault(format!(
                    "the files in {} lack changes of the queues that were acknowledged, and cannot \
                     take them; copy the files of the manager that made them, or make them by hand:\n\
                     {}\n{why}",
                    conf.dir.display(),
                    listed(&unseen),
                ))
            };
            let draft = merged(&unseen, conf).map_err(lacking)?;
            let (new, _) = draft.load().into_result().map_err(|error| lacking(error.into()))?;
            (config.manager, config.groups) = (new.manager, new.groups);
            match write(&draft, latest, conf.clone()) {
                Ok(reloaded) => {
                    *conf = reloaded;
                    history.seen.insert(own_id.clone(), latest);
                    entries.push(Entry::Seen(own_id.clone(), latest));
                }
                Err(why) => tracing::error!(
                    "the latest changes of the queues are in force, but not in this manager's \
                     files, so refreshes and edits are refused until they are: {why}"
                ),
            }
        } else if let Some(revision) = overruling(&history.all(), conf, &conf.environment.user) {
            entries = add(&mut history, revision, &own_id);
        }
        let (drafts, (files, trials)) = (Drafts::of(drafts).into(), Default::default());
        Ok((Editing { own_id, files, drafts, trials, history: history.into() }, entries))
    }
}

impl Shared {
    /// Files that could not be written at the start must be, before they are read into force.
    pub(crate) async fn catch_up(&self, conf: &mut ConfSource) -> Result<(), RemoteError> {
        let Editing { own_id, history, .. } = &self.editing;
        let (unseen, old) = (history.lock().unseen_by(own_id), conf.clone());
        let Some(latest) = unseen.last().map(|last| last.number) else { return Ok(()) };
        *conf = off_thread(move || {
            let written = merged(&unseen, &old).and_then(|draft| {
                draft.load().into_result()?;
                write(&draft, latest, old)
            });
            let changes = listed(&unseen);
            written.map_err(|cause| ConfError::FilesBehind { changes, cause: cause.into() })
        })
        .await?;
        history.lock().seen.insert(own_id.clone(), latest);
        self.store([Entry::Seen(own_id.clone(), latest)]).await
    }

    /// Stores a refresh's edits by hand, so that no manager brings back a change that they have
    /// undone.
    pub(crate) async fn record_overruling(
        &self,
        conf: &ConfSource,
        user: UserName,
    ) -> Result<(), RemoteError> {
        let Editing { own_id, history, .. } = &self.editing;
        let (earlier, conf) = (history.lock().all(), conf.clone());
        let found = off_thread(move || Ok(overruling(&earlier, &conf, user.as_str()))).await?;
        let Some(revision) = found else { return Ok(()) };
        let entries = add(&mut history.lock(), revision, own_id);
        self.store(entries).await
    }
}

fn add(history: &mut History, revision: Arc<Revision>, own_id: &str) -> Vec<Entry> {
    let mut entries = vec![Entry::Revision(revision.number, Some(revision.clone()))];
    entries.extend(history.add(revision, own_id));
    entries
}

/// The files, with the `unseen` revisions and then with the queues that Hadoop's manager has stored,
/// and a sentence for each key in which those differ.
pub(crate) fn with_stored_queues(
    unseen: &[Arc<Revision>],
    conf: &ConfSource,
    stored: &StoredQueues,
) -> Result<(Draft, Config, Vec<String>), StopReason> {
    let draft = || {
        let mut draft = merged(unseen, conf)?.as_start();
        let notes = draft.take_stored(stored)?;
        let (config, _) = draft.load().into_result()?;
        Ok((draft, config, notes))
    };
    draft().map_err(|why: ConfError| {
        StopReason::Fault(format!(
            "the queues that Hadoop's manager has stored cannot be put in force: {why}"
        ))
    })
}

/// The revision that gives the files what Hadoop's manager has changed in its store, if it has.
fn revision_to(
    stored: &StoredQueues,
    history: &History,
    own_id: &str,
    conf: &ConfSource,
) -> Result<Option<Arc<Revision>>, StopReason> {
    let (draft, _, notes) = with_stored_queues(&history.unseen_by(own_id), conf, stored)?;
    notes.iter().for_each(|note| tracing::warn!("{note}"));
    let summary = vec!["Take the queues that Hadoop's manager has stored".to_owned()];
    let changes = draft.changes().map_err(|why| StopReason::Fault(why.to_string()))?;
    let revision = Revision::new(history.latest() + 1, &conf.environment.user, summary, changes);
    if revision.to_bytes().len() > LARGEST_VALUE {
        return Err(StopReason::Fault(
            "the queues that Hadoop's manager has stored differ too much from the files; save its \
             /ws/v1/cluster/scheduler-conf as capacity-scheduler.xml"
                .to_owned(),
        ));
    }
    Ok((!revision.changes.is_empty()).then(|| revision.into()))
}

fn listed(revisions: &[Arc<Revision>]) -> String {
    let line =
        |own: &Arc<Revision>| format!("  change {}: {:.500}", own.number, own.summary.join("; "));
    revisions.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The files with the revisions made in them. Each wins for the settings that it touches.
fn merged(revisions: &[Arc<Revision>], conf: &ConfSource) -> Result<Draft, ConfError> {
    let mut draft = Draft::begin(&conf.dir, &conf.environment)?;
    let changes: Vec<&FileChange> = revisions.iter().flat_map(|own| &own.changes).collect();
    // A file may have been copied from the other manager part of the way through.
    let reached = changes.iter().enumerate().filter(|(_, change)| draft.has(change));
    let reached: BTreeMap<_, _> = reached.map(|(place, change)| (&change.name, place)).collect();
    for (place, change) in changes.iter().enumerate() {
        if reached.get(&change.name).is_none_or(|reached| *reached < place) {
            draft.impose(change)?;
        }
    }
    Ok(draft)
}

/// Gives `conf` as it is once the files are written.
fn write(draft: &Draft, latest: u64, conf: ConfSource) -> Result<ConfSource, ConfError> {
    if !draft.is_empty() {
        let (new, suffix) = (draft.stage()?, format!(".before-change-{latest}"));
        draft.stage_copies(&suffix)?.commit()?;
        new.commit()?;
        tracing::info!(
            "brought {} up to date with the changes of queues; each file that was replaced is kept \
             beside the new one, with {suffix} after its name",
            conf.dir.display()
        );
    }
    Ok(conf.reload(Files::All)?.1)
}

/// The revision that leads from the `earlier` ones to these files, if someone has changed by hand
/// a setting that those touched.
fn overruling(earlier: &[Arc<Revision>], conf: &ConfSource, user: &str) -> Option<Arc<Revision>> {
    let number = earlier.last()?.number + 1;
    let revision = || {
        let mut as_recorded = Draft::begin(&conf.dir, &conf.environment)?;
        as_recorded.impose_values(&Vec::from_iter(earlier.iter().flat_map(|own| &own.changes)))?;
        let mut changes = as_recorded.reversed().changes()?;
        changes.retain(FileChange::touches_settings);
        let line = |change: &FileChange| format!("Edit {} by hand", change.name.display());
        let revision = Revision::new(number, user, changes.iter().map(line).collect(), changes);
        if revision.to_bytes().len() > LARGEST_VALUE {
            return Err(ConfError::HandEditTooLarge);
        }
        Ok(revision)
    };
    let warn = |why: &ConfError| {
        tracing::warn!(
            "the history of queues lacks an edit by hand, which a standby would undo: {why}"
        );
    };
    revision().inspect_err(warn).ok().filter(|own| !own.changes.is_empty()).map(Arc::new)
}

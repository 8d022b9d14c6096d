//! Giving this manager's files the changes that another applied, or that a crash cut short.

use std::sync::Mutex;

use heddle_config::Config;
use heddle_config::edit::{Draft, FileChange};

use super::{Editing, History};
use crate::ConfSource;
use crate::refresh::Files;
use crate::stored::Entry;

impl Editing {
    /// Updates the files, and the settings that the term starts with. Gives what is to be stored.
    pub(crate) fn resume(
        mut history: History,
        config: &mut Config,
        conf: &mut ConfSource,
    ) -> (Editing, Option<Entry>) {
        let failover = config.failover.as_ref();
        let own_id = failover.and_then(|all| all.own_id.clone()).unwrap_or_default();
        let ids = failover.iter().flat_map(|all| &all.managers).map(|(id, _)| id).chain([&own_id]);
        let seen_by = |id: &String| (id.clone(), history.seen.get(id).copied().unwrap_or_default());
        history.seen = ids.map(seen_by).collect();

        let (seen, latest, mut entry) = (history.seen[&own_id], history.latest(), None);
        if seen < latest {
            let unseen = history.revisions.range(seen + 1..);
            let changes =
                unseen.flat_map(|(number, own)| own.changes.iter().map(|change| (*number, change)));
            match catch_up(&changes.collect::<Vec<_>>(), config, conf) {
                Ok(()) => {
                    history.seen.insert(own_id.clone(), latest);
                    entry = Some(Entry::Seen(own_id.clone(), latest));
                }
                Err(why) => tracing::error!(
                    "this manager's files lack the changes of pools after number {seen}: {why}"
                ),
            }
        }
        (Editing { own_id, drafts: Mutex::default(), history: history.into() }, entry)
    }
}

fn catch_up(
    changes: &[(u64, &FileChange)],
    config: &mut Config,
    conf: &mut ConfSource,
) -> Result<(), String> {
    let mut draft = Draft::begin(&conf.dir, &conf.environment)?;
    // A file may have been copied from the other manager part of the way through.
    let reached: std::collections::BTreeMap<_, _> = changes
        .iter()
        .filter(|(_, change)| draft.has(change))
        .map(|(n, change)| (&change.name, n))
        .collect();
    for (number, change) in changes {
        if reached.get(&change.name).is_none_or(|reached| *reached < number)
            && let Err(why) = draft.follow(change)
        {
            let file = change.name.display();
            tracing::error!("change {number} of the pools is not made in {file}, as here {why}");
        }
    }
    if draft.is_empty() {
        return Ok(());
    }
    // They are in force even if the files cannot be written.
    config.manager = draft.load().into_result().map_err(|error| error.to_string())?.0.manager;
    draft.stage()?.commit()?;
    *conf = conf.clone().reload(Files::All)?.1;
    tracing::info!("brought {} up to date with the changes of pools", conf.dir.display());
    Ok(())
}

//! The beginning of a term: from what the store holds to a manager that is ready to serve.

mod labels;
mod takeover;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use heddle_manager::Manager;
use heddle_model::{AppId, Timestamp};

pub use labels::FirstLabels;
pub use takeover::{Rehearsal, rehearse};

use crate::editing::Editing;
use crate::keys::Keys;
use crate::security::RecoveredTokens;
use crate::state::hadoop::{AttributeSet, LabelSet, Mirrors, SingleState, Stores};
use crate::state::{Mark, Serial, Store, empty_zookeeper, mend_rollback};
use crate::stored::{Entry, FOREIGN_KEY, Stored, Unreadable};
use crate::write_queue::Writer;
use crate::{Start, StopReason};

pub(crate) struct Recovered {
    pub manager: Manager,
    pub keys: Keys,
    pub tokens: RecoveredTokens,
    pub editing: Editing,
    pub writer: Writer,
    pub stores: Stores,
}

/// What a new manager must store before it serves, and what it then has to say.
struct Beginning {
    manager: Manager,
    keys: Keys,
    tokens: RecoveredTokens,
    editing: Editing,
    entries: Vec<Entry>,
    serial: Serial,
    mark: Mark,
    labels: LabelSet,
    attributes: AttributeSet,
    is_restored: bool,
    /// The applications that had not ended in the store, and have now, with their diagnostics.
    lost: BTreeMap<AppId, String>,
}

/// All that is new about the manager and its keys is stored. On an error, the store is given up.
pub(crate) async fn recover(start: &mut Start, mut store: Store) -> Result<Recovered, StopReason> {
    let place = store.place();
    let (stores, imported, beginning) = match read(start, &mut store).await {
        Ok(all) => all,
        Err(reason) => {
            store.close().await;
            return Err(reason);
        }
    };
    let Beginning {
        manager,
        keys,
        tokens,
        editing,
        entries,
        serial,
        mark,
        labels,
        attributes,
        is_restored,
        lost,
    } = beginning;
    let types = start.config.manager.scheduler.resource_types.clone();
    let mut writer = Writer::new(store, types, serial, mark);
    if let Err(error) = writer.commit(entries).await {
        writer.close().await;
        return Err(error.into());
    }
    writer.set_mirrors(Mirrors::start(&stores, labels, attributes));
    let (epoch, applications) = (manager.term().epoch, manager.app_count());
    match &imported {
        Some(state) => tracing::info!(
            store = state.place(),
            epoch,
            applications,
            "read the state of Hadoop's manager; run `heddle export` before that one starts again"
        ),
        None if epoch == start.config.manager.epochs.base => {
            tracing::info!(store = place, "there was no store, so the cluster starts a new one")
        }
        None => tracing::info!(store = place, epoch, applications, "read the store"),
    }
    if let Some(state) = imported
        && let Err(why) = stores.mark_taken(state).await
    {
        tracing::warn!("another Heddle could read the same state again: {why}");
    }
    if is_restored {
        tracing::warn!(
            "the store is a backup, so an application goes on only if the AM that it had then still runs"
        );
    }
    for (id, why) in lost {
        tracing::warn!(why, "{id} could not go on");
    }
    Ok(Recovered { manager, keys, tokens, editing, writer, stores })
}

/// Whatever keeps a manager from going on from Hadoop's is a reason to leave the cluster to that one.
async fn read(
    start: &mut Start,
    store: &mut Store,
) -> Result<(Stores, Option<SingleState>, Beginning), StopReason> {
    let stores = Stores::new(&start.config, &start.conf).await?;
    let is_embedded = matches!(store, Store::Embedded(_));
    let unreadable = |why: heddle_store::StoreError| {
        if is_embedded { why.into() } else { StopReason::Declined(why.0) }
    };
    let mut contents = store.load().await.map_err(unreadable)?;
    let (imported, mut entries) = match takeover::import(
        &mut contents,
        &start.config,
        &stores,
        start.claim.adopts,
    )
    .await
    {
        Ok(imported) => imported.unzip(),
        Err(why) if start.accepts_losses => {
            tracing::warn!("the state of Hadoop's manager is not taken over: {why}");
            if let Ok(Some(state)) = stores.read_state(&start.config).await
                && state.has_forked()
            {
                stores.mark_taken(state).await?;
            }
            (None, None)
        }
        Err(why) => {
            return Err(StopReason::Declined(format!(
                "{why}. To start without the applications of Hadoop's manager, give --accept-losses"
            )));
        }
    };
    let is_foreign = contents.contains_key(FOREIGN_KEY);
    let stored = Stored::decode(&contents, &start.config.manager.scheduler.resource_types);
    drop(contents);
    let beginning = async {
        let stored = stored.map_err(|why| takeover::unusable(&store.place(), is_foreign, why))?;
        begin(start, stored, store, &stores).await
    };
    let mut beginning = match beginning.await {
        Err(StopReason::Fault(why)) if is_foreign => return Err(StopReason::Declined(why)),
        outcome => outcome?,
    };
    if is_foreign && !beginning.lost.is_empty() && !start.accepts_losses {
        return Err(StopReason::Declined(takeover::refusal(&beginning.lost)));
    }
    beginning.entries.splice(..0, entries.take().into_iter().flatten());
    Ok((stores, imported, beginning))
}

async fn begin(
    start: &mut Start,
    mut stored: Stored,
    store: &Store,
    stores: &Stores,
) -> Result<Beginning, StopReason> {
    let Start { config, conf, data, claim, labels, own_host, known_nodes, .. } = start;
    let (types, place) = (config.manager.scheduler.resource_types.clone(), store.place());
    if let Some(handover) = stored.handover.as_ref().filter(|own| !data.has_finished(own)) {
        return Err(StopReason::Fault(handover.refusal(&place)));
    }
    claim.check(stored.cluster.as_ref(), &place)?;
    let (mark, date) = (Mark::open(data)?, Timestamp::from(SystemTime::now()));
    let is_embedded = matches!(store, Store::Embedded(_));
    if !is_embedded && stored.records.last_term.is_none() && mark.exists() && !claim.adopts {
        return Err(empty_zookeeper(&place).into());
    }
    let is_restored = mend_rollback(&mut stored, &mark, is_embedded, date);
    let live: BTreeSet<AppId> = stored.live_apps().map(|app| app.info.id).collect();
    let Stored {
        mut records,
        keys,
        delegation,
        client_keys,
        history,
        drafts,
        serial,
        is_foreign,
        ..
    } = stored;
    let follows_hadoop = is_foreign || records.last_term.is_none();
    if is_foreign {
        records.node_count = *known_nodes;
    }
    let needs_some =
        (!config.starts_without_labels && !claim.cluster.is_local()).then(|| data.path());
    let sources = labels::Sources { imported: labels.as_ref(), follows_hadoop, needs_some };
    let mut new_labels = labels::settle(&mut records, sources, config, stores).await?;
    if follows_hadoop {
        new_labels.extend(labels::take_attributes(&mut records, stores).await?);
    }
    let attributes = AttributeSet(records.attributes.clone());
    let labels = LabelSet::of(&records);
    let stored_queues = if follows_hadoop { stores.read_queues().await? } else { None };
    let (editing, seen) = Editing::resume(history, drafts, stored_queues, config, conf)?;
    takeover::look_up_groups(&mut records, config).await;

    let submissions = records.submissions.clone();
    let mut manager = Manager::recover(config.manager.clone(), records, date)
        .map_err(|error| StopReason::Fault(error.to_string()))?;
    let keys = Keys::new(keys, manager.term(), config.manager.container_expiry.value, types);
    let keys =
        keys.map_err(|why| takeover::unusable(&place, is_foreign, Unreadable::DamagedKeys(why)))?;
    manager.set_node_rules(config.node_rules.lists.clone(), config.node_rules.sizes.clone());
    own_host.iter().for_each(|host| manager.give_up_on(host));
    let lost = takeover::losses(&manager, &live, config);
    let mut entries = vec![Entry::Format, Entry::Cluster(claim.cluster.clone())];
    // Until the term is stored, a new manager reads Hadoop's labels and queues again.
    entries.extend(keys.entries().into_iter().chain(seen));
    entries.extend(new_labels.into_iter().chain(manager.take_changes()).map(Entry::Manager));
    let mut tokens = RecoveredTokens { delegation, client_keys, submissions };
    entries.extend(tokens.keep_live(&manager));
    // A commit may be cut short, so the store says that it is a backup until all else is stored.
    entries.extend([
        Entry::Handover(None),
        Entry::Backup(None),
        Entry::Foreign(false),
        Entry::Exported(false),
    ]);
    let serial = Serial::resume(serial, manager.term());
    Ok(Beginning {
        manager,
        keys,
        tokens,
        editing,
        entries,
        serial,
        mark,
        labels,
        attributes,
        is_restored,
        lost,
    })
}

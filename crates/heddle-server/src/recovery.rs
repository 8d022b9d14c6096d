//! The beginning of a term: from what the store holds to a manager that is ready to serve.

use std::collections::BTreeSet;
use std::time::SystemTime;

use heddle_manager::Manager;
use heddle_model::settings::LabelSource;
use heddle_model::{AppId, Caller, Change, Label, LabelInfo, NodeId, Refusal, Timestamp, UserName};
use heddle_store::Store;

use crate::editing::Editing;
use crate::keys::Keys;
use crate::security::RecoveredTokens;
use crate::state::{Mark, Serial, empty_zookeeper, mend_rollback};
use crate::stored::{Entry, Stored, Unreadable};
use crate::write_queue::Writer;
use crate::{Start, StopReason};

/// Node labels that the cluster starts with.
#[derive(Debug, Default)]
pub struct FirstLabels {
    /// When they were imported. If no manager has started since, they replace the stored ones.
    pub imported: Timestamp,
    pub labels: Vec<LabelInfo>,
    pub nodes: Vec<(NodeId, Label)>,
}

pub(crate) struct Recovered {
    pub manager: Manager,
    pub keys: Keys,
    pub tokens: RecoveredTokens,
    pub editing: Editing,
    pub writer: Writer,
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
    is_restored: bool,
    /// The applications that had not ended in the store, and have now, with their diagnostics.
    ended: Vec<(AppId, String)>,
}

/// All that is new about the manager and its keys is stored. On an error, the store is given up.
pub(crate) async fn recover(start: &mut Start, mut store: Store) -> Result<Recovered, StopReason> {
    let place = store.place();
    let Beginning { manager, keys, tokens, editing, entries, serial, mark, is_restored, ended } =
        match begin(start, &mut store).await {
            Ok(beginning) => beginning,
            Err(reason) => {
                store.close().await;
                return Err(reason);
            }
        };
    let types = start.config.manager.scheduler.resource_types.clone();
    let mut writer = Writer::new(store, types, serial, mark);
    if let Err(error) = writer.commit(entries).await {
        writer.close().await;
        return Err(error.into());
    }
    match manager.term().epoch {
        0 => tracing::info!(store = place, "there was no store, so the cluster starts a new one"),
        epoch => tracing::info!(
            store = place,
            epoch,
            applications = manager.app_count(),
            "read the store"
        ),
    }
    if is_restored {
        tracing::warn!(
            "the store is a backup, so an application goes on only if the AM that it had then still runs"
        );
    }
    for (id, why) in ended {
        tracing::warn!(why, "{id} could not go on");
    }
    Ok(Recovered { manager, keys, tokens, editing, writer })
}

async fn begin(start: &mut Start, store: &mut Store) -> Result<Beginning, StopReason> {
    let Start { config, conf, data, claim, labels, own_host, .. } = start;
    let (types, place) = (config.manager.scheduler.resource_types.clone(), store.place());
    let unusable = |why: Unreadable| StopReason::Fault(format!("the store {place} {why}"));
    let mut stored = Stored::decode(&store.load().await?, &types).map_err(unusable)?;
    if let Some(handover) = stored.handover.as_ref().filter(|own| !data.has_finished(own)) {
        return Err(StopReason::Fault(handover.refusal(&place)));
    }
    claim
        .check(stored.cluster.as_ref(), &place)
        .map_err(|error| StopReason::Fault(error.to_string()))?;
    let (mark, date) = (Mark::open(data)?, Timestamp::from(SystemTime::now()));
    let is_embedded = matches!(store, Store::Embedded(_));
    if !is_embedded && stored.records.last_term.is_none() && mark.exists() && !claim.adopts {
        return Err(StopReason::Fault(empty_zookeeper(&place).to_string()));
    }
    let is_restored = mend_rollback(&mut stored, &mark, is_embedded, date);
    let live: BTreeSet<AppId> = stored.live_apps().map(|app| app.info.id).collect();
    let Stored { mut records, keys, delegation, client_keys, history, serial, .. } = stored;
    if !config.manager.recovers_apps && !records.apps.is_empty() {
        tracing::warn!(
            "the {} stored applications are removed, as yarn.resourcemanager.recovery.enabled is false",
            records.apps.len()
        );
    }
    let last_start = records.last_term.map_or(u64::MAX, |term| term.cluster_timestamp);
    let mut old_labels = Vec::new();
    if labels.as_ref().is_some_and(|labels| labels.imported.0 > last_start)
        && config.manager.label_source != LabelSource::Disabled
    {
        let nodes = std::mem::take(&mut records.node_labels).into_keys();
        old_labels.extend(nodes.map(|node| Change::NodeLabel(node, None)));
        old_labels.extend(records.labels.take().map(|_| Change::Labels(Vec::new())));
    }
    let wants_labels =
        records.labels.is_none() && config.manager.label_source != LabelSource::Disabled;
    if wants_labels
        && records.last_term.is_none()
        && labels.is_none()
        && !config.starts_without_labels
        && !claim.cluster.is_local()
    {
        return Err(StopReason::Fault(format!(
            "not started: node labels are on, and none have been imported, so nodes that are reserved \
             by a label would take anyone's work. While Hadoop's manager runs, run `heddle \
             import-labels http://HOST:8088 --data {}`. If there are no labels yet, set \
             heddle.node-labels.start-empty to true",
            data.path().display()
        )));
    }
    let (editing, seen) = Editing::resume(history, config, conf)?;

    let submissions = records.submissions.clone();
    let mut manager = Manager::recover(config.manager.clone(), records, date)
        .map_err(|error| StopReason::Fault(error.to_string()))?;
    let keys = Keys::new(keys, manager.term(), config.manager.container_expiry.value, types);
    let keys = keys.map_err(|why| unusable(Unreadable::DamagedKeys(why)))?;
    manager.set_node_rules(config.node_rules.lists.clone(), config.node_rules.sizes.clone());
    own_host.iter().for_each(|host| manager.give_up_on(host));
    if let Some(labels) = labels.as_ref().filter(|_| wants_labels) {
        let failed = |why| StopReason::Fault(format!("cannot use the imported labels: {why}"));
        labels.apply(&mut manager, config.server_user.clone()).map_err(failed)?;
    }
    let changes = manager.take_changes();
    let has_just_ended = |change: &Change| match change {
        Change::App(id, Some(app)) if live.contains(id) => {
            Some((*id, app.end.as_ref()?.diagnostics.clone()))
        }
        _ => None,
    };
    let ended = changes.iter().filter_map(has_just_ended).collect();
    let mut entries = vec![Entry::Format, Entry::Cluster(claim.cluster.clone())];
    entries.extend(keys.entries().into_iter().chain(seen));
    entries.extend(old_labels.into_iter().chain(changes).map(Entry::Manager));
    let mut tokens = RecoveredTokens { delegation, client_keys, submissions };
    entries.extend(tokens.keep_live(&manager));
    // A commit may be cut short, so the store says that it is a backup until all else is stored.
    entries.extend([Entry::Handover(None), Entry::Backup(None)]);
    let serial = Serial::resume(serial, manager.term());
    Ok(Beginning { manager, keys, tokens, editing, entries, serial, mark, is_restored, ended })
}

impl FirstLabels {
    fn apply(&self, manager: &mut Manager, user: UserName) -> Result<(), Refusal> {
        let admin = Caller::without_groups(user);
        if !self.labels.is_empty() {
            manager.add_labels(&self.labels, &admin)?;
        }
        if !self.nodes.is_empty() {
            manager.assign_labels(&self.nodes, &admin)?;
        }
        Ok(())
    }
}

//! Going on from Hadoop's manager: reading what it has left, and finding what would be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use heddle_config::{Config, HadoopStore};
use heddle_manager::{KILLED_AT_RESTART, Manager};
use heddle_model::{AppId, AppState, Caller, Records, Timestamp};
use heddle_store::Contents;
use tokio::task::JoinSet;

use super::{FirstLabels, labels};
use crate::callers::Directory;
use crate::editing::with_stored_queues;
use crate::security::ensemble_of;
use crate::state::hadoop::{SingleState, Stores, merge_import};
use crate::state::{DataDir, Layout};
use crate::stored::{EXPORTED_KEY, Entry, FOREIGN_KEY, HANDOVER_KEY, Stored, Unreadable};
use crate::{ConfSource, StopReason, with_provided_logins};

const LOSSES_SHOWN: usize = 10;

/// What Heddle would make of the state that Hadoop's manager has stored.
pub struct Rehearsal {
    /// Where the state was read.
    pub place: String,
    pub manager: Manager,
    /// The applications in the store that have not ended.
    pub live: BTreeSet<AppId>,
    /// Those of them that would be killed, and why.
    pub lost: BTreeMap<AppId, String>,
    /// A sentence for each key in which the queues that Hadoop's manager has stored differ from the files.
    pub stored_keys: Vec<String>,
}

fn forked() -> StopReason {
    StopReason::Fault(
        "Hadoop's manager has run since Heddle last did, with no `heddle export` between, so Heddle's \
         own state is the older one. To go on from Hadoop's, move the --data directory aside, and \
         copy only its files history.sqlite* into a new one"
            .to_owned(),
    )
}

/// The message for a store that cannot be used. Hadoop's is not mended as Heddle's own is.
pub(super) fn unusable(place: &str, is_foreign: bool, why: Unreadable) -> StopReason {
    StopReason::Fault(match why {
        Unreadable::DamagedRecord { key, cause } if is_foreign && key.starts_with("app:") => {
            format!(
                "Hadoop's state in {place} has a damaged record of {} or of one of its attempts: {cause}; \
             if that application is not wanted, remove it from RMAppRoot",
                &key["app:".len()..]
            )
        }
        why => format!("the store {place} {why}"),
    })
}

/// Takes in the state of a single manager of Hadoop's, unless `contents` is a later one. It returns
/// that state, and the entries that store it.
pub(super) async fn import(
    contents: &mut Contents,
    config: &Config,
    stores: &Stores,
    adopts: bool,
) -> Result<Option<(SingleState, Vec<Entry>)>, StopReason> {
    let has_own = contents.contains_key("term") && !contents.contains_key(EXPORTED_KEY);
    let has_nothing = config.hadoop.state.as_ref().is_none_or(|state| match state.value {
        // A pair's own store is that one.
        HadoopStore::ZooKeeper(_) => config.failover.is_some(),
        HadoopStore::Files(_) | HadoopStore::LevelDb(_) => false,
        HadoopStore::Other { is_unused, .. } => is_unused,
    });
    if has_nothing || contents.contains_key(HANDOVER_KEY) {
        return Ok(None);
    }
    if has_own {
        return if stores.has_forked().await { Err(forked()) } else { Ok(None) };
    }
    let Some(state) = stores.read_state(config).await? else { return Ok(None) };
    if state.is_taken() && !adopts {
        return Err(StopReason::Fault(format!(
            "Heddle has already taken over Hadoop's state in {}, with another data directory. That \
             state is now old, and its applications would run again. Give that directory to --data, \
             or run `heddle export` with it. To use the old state anyway, start once with --adopt-store",
            state.place()
        )));
    }
    let (old, imported) = (contents.clone(), state.contents()?);
    if imported.is_empty() {
        return Ok(None);
    }
    merge_import(contents, imported);
    let removed =
        old.keys().filter(|key| !contents.contains_key(*key)).map(|key| (key.clone(), None));
    // A commit may be cut short, and a state that has a term is not imported again.
    let changed =
        contents.iter().filter(|(key, value)| *key != "term" && old.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.clone(), Some(value.clone())));
    let entries = [Entry::Format, Entry::Exported(true)]
        .into_iter()
        .chain(removed.chain(changed).map(Entry::Imported));
    Ok(Some((state, entries.collect())))
}

/// Looks up the groups of the owners whose applications the rules must place again.
pub(super) async fn look_up_groups(records: &mut Records, config: &Config) {
    let declared = config.manager.scheduler.root.flatten();
    let leaves = BTreeSet::from_iter(
        declared.iter().filter(|queue| queue.is_leaf()).map(|queue| queue.path.name()),
    );
    let live = records.apps.values().filter(|app| !app.has_ended()).map(|app| &app.info);
    let unplaced = live
        .filter(|app| !app.queue.as_str().contains('.') && !leaves.contains(app.queue.as_str()));
    let (directory, mut look_ups) = (Directory::new(config), JoinSet::new());
    for user in BTreeSet::from_iter(unplaced.map(|app| app.user.clone())) {
        let directory = directory.clone();
        look_ups.spawn(async move { Some((user.clone(), directory.groups_of(&user).await.ok()?)) });
    }
    records.groups = look_ups.join_all().await.into_iter().flatten().collect();
}

/// The `live` applications that a manager has killed or dropped as it recovered, and why.
pub(super) fn losses(
    manager: &Manager,
    live: &BTreeSet<AppId>,
    config: &Config,
) -> BTreeMap<AppId, String> {
    let admin = Caller::without_groups(config.server_user.clone());
    let why = |id: AppId| match manager.app_report(id, &admin) {
        Ok(report) => (report.state == AppState::Killed)
            .then(|| report.diagnostics.trim_start_matches(KILLED_AT_RESTART).to_owned()),
        Err(_) => Some(
            "The application would be dropped, as yarn.resourcemanager.recovery.enabled is false."
                .to_owned(),
        ),
    };
    live.iter()
        .filter(|id| manager.grantee(**id).is_none())
        .filter_map(|&id| Some((id, why(id)?)))
        .collect()
}

pub(super) fn refusal(lost: &BTreeMap<AppId, String>) -> String {
    let lines = lost.iter().take(LOSSES_SHOWN).map(|(id, why)| format!("\n  {id}: {why}"));
    format!(
        "{} of the applications of Hadoop's manager would be lost. Put that right, or start with \
         --accept-losses:{}",
        lost.len(),
        lines.collect::<String>()
    )
}

/// Reads Hadoop's stores and recovers them in memory. Nothing is written anywhere.
pub async fn rehearse(
    mut config: Config,
    conf: &ConfSource,
    data: &DataDir,
    imported: Option<&FirstLabels>,
) -> Result<Rehearsal, StopReason> {
    let (stores, mut contents) = (Stores::new(&config, conf).await?, Contents::new());
    let mut place = "no store, as yarn.resourcemanager.recovery.enabled is not true".to_owned();
    if let Some(failover) = &config.failover {
        let layout = Layout::new(&config, &failover.state_path);
        let roots = [layout.root(), layout.own_root()].map(str::to_owned);
        let tree =
            ensemble_of(&with_provided_logins(failover.zookeeper.clone())?).read(&roots).await?;
        (contents, place) = (layout.read(&tree)?, format!("{} in ZooKeeper", layout.root()));
    }
    if let Some((state, _)) = import(&mut contents, &config, &stores, false).await? {
        if state.has_forked() && data.has_store() {
            return Err(forked());
        }
        place = state.place();
    }
    let stored = Stored::decode(&contents, &config.manager.scheduler.resource_types);
    let stored = stored.map_err(|why| unusable(&place, contents.contains_key(FOREIGN_KEY), why))?;
    let live = stored.live_apps().map(|app| app.info.id).collect();
    let (mut records, mut stored_keys) = (stored.records, Vec::new());
    let follows_hadoop = stored.is_foreign || records.last_term.is_none();
    if follows_hadoop && let Some(queues) = stores.read_queues().await? {
        let (_, new, notes) = with_stored_queues(&[], conf, &queues)?;
        (config.manager, stored_keys) = (new.manager, notes);
    }
    let needs_some = (!config.starts_without_labels).then(|| data.path());
    labels::settle(
        &mut records,
        labels::Sources { imported, follows_hadoop, needs_some },
        &config,
        &stores,
    )
    .await?;
    if follows_hadoop {
        labels::take_attributes(&mut records, &stores).await?;
    }
    look_up_groups(&mut records, &config).await;
    let manager =
        Manager::recover(config.manager.clone(), records, Timestamp::from(SystemTime::now()));
    let manager = manager.map_err(|error| StopReason::Fault(error.to_string()))?;
    Ok(Rehearsal { place, lost: losses(&manager, &live, &config), manager, live, stored_keys })
}

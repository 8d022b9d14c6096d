//! The state of a manager of Hadoop's that has no standby. Heddle reads it at its first start, and
//! `heddle export` writes it back.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_config::{Config, Folder, HadoopStore};
use heddle_store::{Contents, Embedded, Node, Operation, Tree};

use super::layout::is_shared;
use super::paths::TAKEN;
use super::{AttributeSet, LabelSet, Layout, Stores, paths};
use crate::ConfSource;
use crate::state::{DataDir, StateError, Store, inspect, replacement};
use crate::stored::Entry;

/// Hadoop's files are read into a tree, with the paths that they would have in ZooKeeper.
const FILES_ROOT: &str = "/FSRMStateRoot";
const FILES_MINOR_VERSION: i32 = 3;
/// Heddle's own records are not exported.
const NOWHERE: &str = "/-";
/// A manager that has its own state does not wait longer than this to hear of Hadoop's.
const GLANCE: Duration = Duration::from_secs(5);
const AMRM_FILE: &str = "AMRMTokenSecretManagerRoot/AMRMTokenSecretManagerNode";
/// This file is empty, and has the number in its name.
const SEQUENCE_FILE: &str = "RMDTSecretManagerRoot/RMDTSequenceNumber_";

/// The path and the data in ZooKeeper of what is in this file.
fn node_of(name: &str, data: Vec<u8>) -> (String, Vec<u8>) {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    if let Some(number) =
        name.strip_prefix(SEQUENCE_FILE).and_then(|number| number.parse::<i32>().ok())
    {
        return (paths::DELEGATION_SEQUENCE.to_owned(), number.to_be_bytes().into());
    }
    let path = match file.strip_prefix("DelegationKey_") {
        Some(id) => format!("{}{id}", paths::DELEGATION_KEY),
        None if file.starts_with(paths::TOKEN_NAME) => {
            format!("{}/{file}", paths::DELEGATION_TOKENS)
        }
        None if name == AMRM_FILE || file.starts_with("application_") => folder.to_owned(),
        None => name.to_owned(),
    };
    (path, data)
}

/// The reverse of [`node_of`].
fn file_of(path: &str, data: &[u8]) -> (String, Vec<u8>) {
    let file = path.rsplit('/').next().unwrap_or_default();
    if let (paths::DELEGATION_SEQUENCE, Ok(number)) = (path, data.try_into()) {
        return (format!("{SEQUENCE_FILE}{}", i32::from_be_bytes(number)), Vec::new());
    }
    let name = match path {
        paths::AMRM_KEYS => AMRM_FILE.to_owned(),
        _ if path.starts_with(paths::DELEGATION) => format!("{}/{file}", paths::DELEGATION),
        _ if file.starts_with("application_") => format!("{path}/{file}"),
        _ => path.to_owned(),
    };
    (name, data.to_vec())
}

/// Hadoop's state, as it has been read.
pub(crate) struct SingleState {
    store: HadoopStore,
    layout: Layout,
    tree: Tree,
    /// The files that each node was read from.
    files: BTreeMap<String, Vec<String>>,
}

impl SingleState {
    pub fn place(&self) -> String {
        match &self.store {
            HadoopStore::Files(folder) => folder.to_string(),
            _ => format!("{} in ZooKeeper", self.layout.root),
        }
    }

    fn data(&self, path: &str) -> Option<&[u8]> {
        self.tree.get(&format!("{}/{path}", self.layout.root)).map(|node| &*node.data)
    }

    /// Whether a Heddle has gone on from this state, and not written it back.
    pub fn is_taken(&self) -> bool {
        self.data(TAKEN).is_some() && self.data(TAKEN) == self.data(paths::EPOCH)
    }

    /// Whether Hadoop's manager has started from this state although a Heddle had gone on from it.
    pub fn has_forked(&self) -> bool {
        self.data(TAKEN).is_some() && !self.is_taken()
    }

    /// It is empty if Hadoop's manager has never run on the store.
    pub fn contents(&self) -> Result<Contents, StateError> {
        self.layout.read(&self.tree)
    }
}

/// Replaces what Hadoop's manager knows of in `own`, and keeps the rest.
pub(crate) fn merge_import(own: &mut Contents, imported: Contents) {
    own.retain(|key, _| !is_shared(key));
    own.extend(imported);
}

impl Stores {
    /// Returns `None` unless the settings have Hadoop's manager store its state.
    pub async fn read_state(&self, config: &Config) -> Result<Option<SingleState>, StateError> {
        let Some(setting) = &self.settings.state else { return Ok(None) };
        let (store, layout) = (setting.value.clone(), Layout::new(config, NOWHERE));
        let mut state =
            SingleState { store, layout, tree: Tree::default(), files: BTreeMap::new() };
        match &setting.value {
            HadoopStore::ZooKeeper(root) => {
                state.tree = self.zookeeper()?.0.read(std::slice::from_ref(root)).await?
            }
            HadoopStore::Files(folder) => self.read_files(folder, &mut state).await?,
            HadoopStore::LevelDb(_) => unreachable!("only queues are read from LevelDB"),
            HadoopStore::Other { class, .. } => {
                return Err(StateError(format!(
                    "Heddle cannot read or write Hadoop's state in a {class} ({})",
                    setting.origin
                )));
            }
        }
        Ok(Some(state))
    }

    /// As [`SingleState::has_forked`], from two records alone. A store that is away has not.
    pub async fn has_forked(&self) -> bool {
        let read = async |name: &str| match &self.settings.state.as_ref()?.value {
            HadoopStore::ZooKeeper(root) => {
                let path = format!("{root}/{name}");
                let tree = self.zookeeper().ok()?.0.read(std::slice::from_ref(&path)).await.ok()?;
                Some(tree.get(&path)?.data.clone())
            }
            HadoopStore::Files(folder) => {
                self.open(folder, true).await.ok()?.read(name).await.ok()?
            }
            HadoopStore::LevelDb(_) | HadoopStore::Other { .. } => None,
        };
        let differ = async { Some(read(TAKEN).await? != read(paths::EPOCH).await?) };
        tokio::time::timeout(GLANCE, differ).await == Ok(Some(true))
    }

    async fn read_files(&self, folder: &Folder, state: &mut SingleState) -> Result<(), StateError> {
        let (root, minor_version) = (FILES_ROOT.to_owned(), FILES_MINOR_VERSION);
        state.layout = Layout { root, minor_version, splits: [0, 0], ..state.layout.clone() };
        let files = self.open(folder, true).await?;
        // Hadoop ignores a file that it has not finished, and one that is new replaces its namesake.
        let mut names = files.list().await?;
        names.retain(|name| !name.ends_with(".tmp"));
        names.sort();
        for name in names {
            let data = files.read(&name).await?.unwrap_or_default();
            let (path, data) = node_of(name.trim_end_matches(".new"), data);
            state.tree.note(format!("{FILES_ROOT}/{path}"), Some(Node { data, written: 1 }));
            state.files.entry(path).or_default().push(name);
        }
        Ok(())
    }

    /// Stores the changes that have been made in the state's tree.
    async fn write_state(&self, state: &mut SingleState) -> Result<(), StateError> {
        let root = format!("{}/", state.layout.root);
        state.tree.keep_changes_under(&root);
        let HadoopStore::Files(folder) = &state.store else {
            let (ensemble, grants) = self.zookeeper()?;
            return Ok(ensemble.write(&state.layout.root, &mut state.tree, &grants).await?);
        };
        let files = self.open(folder, true).await?;
        for operation in state.tree.take_changes().into_iter().flatten() {
            let (path, mut old) = (&operation.path()[root.len()..], Vec::new());
            old.extend(state.files.remove(path).into_iter().flatten());
            match &operation {
                Operation::Create(_, data) | Operation::Set(_, data) if !data.is_empty() => {
                    let (name, data) = file_of(path, data);
                    files.write(&name, data).await?;
                    old.retain(|other| *other != name);
                    state.files.insert(path.to_owned(), vec![name]);
                }
                // An application's record lies in its folder.
                Operation::Delete(_) => old.push(path.to_owned()),
                _ => {}
            }
            for name in old {
                files.remove(&name).await?;
            }
        }
        Ok(())
    }

    /// Notes in Hadoop's store that Heddle goes on from it, so that no other does so a second time.
    pub async fn mark_taken(&self, mut state: SingleState) -> Result<(), StateError> {
        let (root, epoch) =
            (state.layout.root.clone(), state.data(paths::EPOCH).unwrap_or_default().to_vec());
        state.tree.begin_group();
        state.tree.put(&root, &format!("{root}/{TAKEN}"), epoch);
        self.write_state(&mut state).await
    }
}

/// What [`export`] has written.
pub struct Exported {
    pub place: String,
    pub apps: usize,
    pub live_apps: usize,
}

/// Writes the embedded store's state and the files' queues to Hadoop's stores, and leaves them to the
/// next manager to start, of either kind. The caller has locked `data`.
pub async fn export(
    config: &Config,
    conf: &ConfSource,
    data: &DataDir,
) -> Result<Exported, StateError> {
    if !data.has_store() {
        let why = if config.failover.is_some() {
            "a pair keeps its state in Hadoop's form already"
        } else {
            "give the --data of `heddle serve`"
        };
        return Err(StateError(format!(
            "there is no state to export in {}; {why}",
            data.path().display()
        )));
    }
    let mut store = Store::Embedded(Embedded::open(data.store()).await?);
    let (contents, stores) = (store.load().await?, Stores::new(config, conf).await?);
    let stored = inspect(&contents, store.place())?;
    if stored.backup.is_some() {
        return Err(StateError("the state is a restored backup, whose applications Hadoop's manager would run again; start Heddle on it first".to_owned()));
    }
    let Some(mut state) = stores.read_state(config).await? else {
        return Err(StateError("Hadoop's manager would read no state; set yarn.resourcemanager.recovery.enabled to true".to_owned()));
    };
    let old = state.contents()?;
    let epoch = |contents: &Contents| {
        Ok::<_, StateError>(inspect(contents, "")?.records.last_term.map(|term| term.epoch))
    };
    if state.has_forked() || (epoch(&old)? > epoch(&contents)? && !state.is_taken()) {
        return Err(StateError(format!(
            "Hadoop's manager has run on {} since Heddle stopped, so that state is the newer one, and needs no export",
            state.place()
        )));
    }
    if !stored.history.unseen_by("").is_empty() {
        return Err(StateError("the conf directory lacks changes of the queues that were acknowledged; start Heddle once, so that it writes them".to_owned()));
    }
    // The manager may have stopped before it could write these, and the files may have been edited since.
    stores.clone().write_mirrored(LabelSet::of(&stored.records)).await?;
    stores.clone().write_mirrored(AttributeSet(stored.records.attributes.clone())).await?;
    stores.clone().write_queues(conf.properties.clone()).await?;
    state.layout.write(&mut state.tree, &replacement(&old, contents))?;
    state.tree.remove(&format!("{}/{TAKEN}", state.layout.root));
    stores.write_state(&mut state).await?;
    store.commit(vec![Entry::Exported(true).encode(&Default::default())]).await?;
    Ok(Exported {
        place: state.place(),
        apps: stored.records.apps.len(),
        live_apps: stored.live_apps().count(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_has_one_node() {
        for name in [
            "EpochNode",
            AMRM_FILE,
            "RMAppRoot/application_1_0002/application_1_0002",
            "RMAppRoot/application_1_0002/appattempt_1_0002_000001",
            "RMDTSecretManagerRoot/DelegationKey_3",
            "RMDTSecretManagerRoot/RMDelegationToken_4",
            "RMDTSecretManagerRoot/RMDTSequenceNumber_4",
        ] {
            let (path, data) = node_of(name, Vec::new());
            assert_eq!(file_of(&path, &data), (name.to_owned(), Vec::new()));
        }
    }
}

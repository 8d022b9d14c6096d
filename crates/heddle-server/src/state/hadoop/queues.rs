//! The Capacity Scheduler's settings in Hadoop's stores of them: in ZooKeeper, as dated files, or in LevelDB.

use std::sync::Arc;

use heddle_config::edit::StoredQueues;
use heddle_config::{Folder, HadoopStore, Properties};
use heddle_store::Tree;

use super::{Outbox, Stores, java_map, leveldb};
use crate::clock::today;
use crate::state::StateError;

const MAP: &str = "CONF_STORE";
const MAP_VERSION: &str = "CONF_VERSION";
/// A file's name goes on with the date in milliseconds.
const FILE: &str = "capacity-scheduler.xml.";
const FILE_VERSION: &str = "ConfigVersion";

impl Stores {
    /// Returns `None` unless Hadoop's manager has stored queues.
    pub async fn read_queues(&self) -> Result<Option<StoredQueues>, StateError> {
        Ok(match &self.settings.queues {
            Some(HadoopStore::ZooKeeper(root)) => self.read_map(root).await?.0,
            Some(HadoopStore::Files(folder)) => {
                self.read_file(folder).await?.map(|(stored, _)| stored)
            }
            Some(HadoopStore::LevelDb(dir)) => leveldb::read(dir).await?,
            _ => None,
        })
    }

    async fn read_map(&self, root: &str) -> Result<(Option<StoredQueues>, Tree), StateError> {
        let paths = [MAP, MAP_VERSION].map(|name| format!("{root}/{name}"));
        let tree = self.zookeeper()?.0.read(&paths).await?;
        let damaged = || {
            StateError(format!(
                "the queues in {} of ZooKeeper are not as Hadoop stores them",
                paths[0]
            ))
        };
        let node = tree.get(&paths[0]).filter(|node| !node.data.is_empty());
        let map = node.map(|node| java_map::decode(&node.data).ok_or_else(damaged)).transpose()?;
        Ok((map.map(StoredQueues), tree))
    }

    /// The latest file's settings, and its date.
    async fn read_file(&self, folder: &Folder) -> Result<Option<(StoredQueues, u64)>, StateError> {
        let files = self.open(folder, false).await?;
        let dates = files
            .list()
            .await?
            .into_iter()
            .filter_map(|name| name.strip_prefix(FILE)?.parse::<u64>().ok());
        let Some(date) = dates.max() else { return Ok(None) };
        let name = format!("{FILE}{date}");
        let stored = StoredQueues::from_xml(
            &files.place(&name),
            &files.read(&name).await?.unwrap_or_default(),
        );
        Ok(Some((stored.map_err(|why| StateError(why.to_string()))?, date)))
    }

    pub(super) async fn write_queues(self, properties: Arc<Properties>) -> Result<(), StateError> {
        let news = |old: Option<StoredQueues>| {
            let new = old.clone().unwrap_or_default().updated(&properties);
            (Some(&new) != old.as_ref()).then_some(new)
        };
        match &self.settings.queues {
            Some(HadoopStore::ZooKeeper(root)) => {
                let (old, mut tree) = self.read_map(root).await?;
                let Some(new) = news(old) else { return Ok(()) };
                let version_path = format!("{root}/{MAP_VERSION}");
                let version = tree
                    .get(&version_path)
                    .and_then(|node| str::from_utf8(&node.data).ok()?.parse::<u64>().ok());
                tree.begin_group();
                tree.put(root, &format!("{root}/{MAP}"), java_map::encode(&new.0));
                tree.put(
                    root,
                    &version_path,
                    version.unwrap_or(0).saturating_add(1).to_string().into(),
                );
                let (ensemble, grants) = self.zookeeper()?;
                Ok(ensemble.write(root, &mut tree, &grants).await?)
            }
            Some(HadoopStore::Files(folder)) => {
                let (old, date) = self.read_file(folder).await?.unzip();
                let Some(new) = news(old) else { return Ok(()) };
                let (files, xml) = (self.open(folder, false).await?, new.to_xml());
                let name = format!("{FILE}{}", today().0.max(date.unwrap_or(0).saturating_add(1)));
                files.write(&name, xml.map_err(|why| StateError(why.to_string()))?.into()).await?;
                let version = files
                    .read(FILE_VERSION)
                    .await?
                    .and_then(|bytes| bytes.try_into().ok())
                    .map_or(0, u64::from_be_bytes);
                files.write(FILE_VERSION, version.saturating_add(1).to_be_bytes().into()).await
            }
            Some(HadoopStore::LevelDb(dir)) => match leveldb::read(dir).await? {
                Some(old) if old.updated(&properties) != old => leveldb::set_aside(dir).await,
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Keeps Hadoop's store of queues up to date, if it has one.
    pub fn share_queues(&self, first: Arc<Properties>) -> Option<Outbox<Arc<Properties>>> {
        let stores = self.settings.queues.as_ref().map(|_| self.clone())?;
        Some(Outbox::start("queues", first, move |properties| {
            stores.clone().write_queues(properties)
        }))
    }
}

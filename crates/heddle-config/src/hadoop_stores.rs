//! Where Hadoop's manager keeps its state, its node labels and attributes, and its stored queues.

use std::path::{Path, PathBuf};

use heddle_model::settings::{LabelSource, ManagerSettings};
use heddle_model::{Origin, Setting};

use crate::diagnostic::quote;
use crate::failover::zookeeper_path;
use crate::reader::Reader;
use crate::{Failover, ZooKeeperSettings};

const STATE_CLASS: &str = "yarn.resourcemanager.store.class";
const LABELS: &str = "yarn.node-labels.fs-store.root-dir";
const ATTRIBUTES: &str = "yarn.node-attribute.fs-store.root-dir";
const QUEUE_STORE: &str = "yarn.scheduler.configuration";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HadoopStores {
    /// Where the state is, if Hadoop's manager recovers any.
    pub state: Option<Setting<HadoopStore>>,
    /// The root of the state in ZooKeeper. A pair of Heddle's managers always has its own there.
    pub state_root: String,
    /// How many digits at the end of an application's id, and of a token's number, are a node of their own.
    pub splits: [usize; 2],
    pub labels: Option<Setting<Folder>>,
    pub attributes: Option<Setting<Folder>>,
    /// Where the Capacity Scheduler's settings are, if its file only seeds them.
    pub queues: Option<HadoopStore>,
    /// The settings of ZooKeeper, if any of these is there.
    pub zookeeper: Option<ZooKeeperSettings>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HadoopStore {
    /// Under this path.
    ZooKeeper(String),
    Files(Folder),
    /// In this directory of the manager's machine.
    LevelDb(PathBuf),
    /// A store that Heddle cannot read. It `is_unused` if it can be seen that nothing is in it.
    Other {
        class: String,
        is_unused: bool,
    },
}

/// A folder of one of Hadoop's file systems.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Such as `hdfs://prod`. It is `None` for this machine's own files.
    pub file_system: Option<String>,
    pub path: String,
}

impl std::fmt::Display for Folder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.file_system.as_deref().unwrap_or_default(), self.path)
    }
}

impl Folder {
    /// As in Hadoop, a path that has no scheme is on the default file system.
    fn of(uri: &str, default_file_system: &str) -> Folder {
        fn split(uri: &str) -> (&str, &str, &str) {
            let Some((scheme, rest)) = uri.split_once(":/") else { return ("", "", uri) };
            let Some(rest) = rest.strip_prefix('/') else {
                return (scheme, "", &uri[scheme.len() + 1..]);
            };
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (scheme, authority, path)
        }
        let ((scheme, authority, path), default) = (split(uri), split(default_file_system));
        let is_default =
            authority.is_empty() && (scheme.is_empty() || scheme.eq_ignore_ascii_case(default.0));
        let (scheme, authority) =
            if is_default { (default.0, default.1) } else { (scheme, authority) };
        let is_local = scheme.is_empty() || scheme.eq_ignore_ascii_case("file");
        Folder {
            file_system: (!is_local).then(|| format!("{}://{authority}", scheme.to_lowercase())),
            path: path.trim_end_matches('/').to_owned(),
        }
    }

    pub fn join(&self, name: &str) -> Folder {
        Folder { path: format!("{}/{name}", self.path), ..self.clone() }
    }
}

fn folder(reader: &Reader, key: &str, default: impl FnOnce() -> String) -> Setting<Folder> {
    let file_system = reader.trimmed("fs.defaultFS").map(|uri| uri.value).unwrap_or_default();
    let uri = reader.trimmed(key).unwrap_or_else(|| Setting::unset(key, default()));
    uri.map(|uri| Folder::of(&uri, &file_system))
}

fn temporary_dir(reader: &Reader) -> String {
    let set = reader.trimmed("hadoop.tmp.dir").map(|dir| dir.value);
    set.unwrap_or_else(|| format!("/tmp/hadoop-{}", reader.env.user))
}

fn state(reader: &Reader, root: &str) -> Option<Setting<HadoopStore>> {
    // Hadoop's default is not Heddle's.
    if !reader.flag("yarn.resourcemanager.recovery.enabled", false) {
        return None;
    }
    let class = reader.trimmed(STATE_CLASS);
    let Setting { value, origin } =
        class.unwrap_or(Setting::unset(STATE_CLASS, "FileSystemRMStateStore".to_owned()));
    let value = match value.rsplit('.').next().unwrap_or_default() {
        "ZKRMStateStore" => HadoopStore::ZooKeeper(root.to_owned()),
        "FileSystemRMStateStore" => {
            let usual = || format!("{}/yarn/system/rmstore", temporary_dir(reader));
            HadoopStore::Files(
                folder(reader, "yarn.resourcemanager.fs.state-store.uri", usual)
                    .value
                    .join("FSRMStateRoot"),
            )
        }
        "NullRMStateStore" | "MemoryRMStateStore" => return None,
        class => {
            let dir = reader
                .trimmed("yarn.resourcemanager.leveldb-state-store.path")
                .map(|dir| dir.value);
            let dir =
                dir.unwrap_or_else(|| format!("{}/yarn/system/rmstore", temporary_dir(reader)));
            let is_absent =
                Path::new(&dir).join("yarn-rm-state").try_exists().is_ok_and(|exists| !exists);
            HadoopStore::Other {
                class: class.to_owned(),
                is_unused: class == "LeveldbRMStateStore" && is_absent,
            }
        }
    };
    Some(Setting { value, origin })
}

fn queues(reader: &Reader) -> Option<(HadoopStore, Origin)> {
    let key = |name: &str| format!("{QUEUE_STORE}.{name}");
    let Setting { value, origin } = reader.trimmed(&key("store.class"))?;
    let store = match &*value.to_ascii_lowercase() {
        "file" | "memory" => return None,
        "zk" => HadoopStore::ZooKeeper(zookeeper_path(
            reader,
            &key("zk-store.parent-path"),
            "/confstore",
        )),
        "fs" => {
            let usual = || format!("file://{}/yarn/system/schedconf", temporary_dir(reader));
            HadoopStore::Files(folder(reader, &key("fs.path"), usual).value)
        }
        "leveldb" => {
            let set = reader.trimmed(&key("leveldb-store.path")).map(|dir| dir.value);
            let dir =
                set.unwrap_or_else(|| format!("{}/yarn/system/confstore", temporary_dir(reader)));
            HadoopStore::LevelDb(Folder::of(&dir, "").path.into())
        }
        _ => {
            let problem = format!(
                "is {}, so the queues in force are in a store that Heddle cannot read",
                quote(&value)
            );
            let help = "while Hadoop's manager runs, save http://HOST:8088/ws/v1/cluster/scheduler-conf \
                        as capacity-scheduler.xml, unless that file is what you want; then set this key \
                        to memory, with which `yarn schedulerconf` changes the file";
            reader.refuse(&origin, problem, help);
            return None;
        }
    };
    Some((store, origin))
}

pub(crate) fn read(
    reader: &Reader,
    manager: &ManagerSettings,
    failover: Option<&Failover>,
) -> HadoopStores {
    let key = |name: &str| format!("yarn.resourcemanager.zk-{name}");
    let state_root =
        zookeeper_path(reader, &key("state-store.parent-path"), "/rmstore") + "/ZKRMStateRoot";
    // Hadoop takes any other number for 0.
    let split =
        |name| usize::try_from(reader.int_or(&key(name), 0)).ok().filter(|digits| *digits <= 4);
    let splits = ["appid-node.split-index", "delegation-token-node.split-index"]
        .map(|name| split(name).unwrap_or(0));
    let state = state(reader, &state_root);
    // The Fair Scheduler has no store of its queues.
    let queues = manager.scheduler.fair.is_none().then(|| queues(reader)).flatten();
    // Anyone may make the default folder, so it counts only on a cluster that Hadoop's manager recovers.
    let has_labels =
        manager.label_source != LabelSource::Disabled && (reader.is_set(LABELS) || state.is_some());
    let usual = |name: &str| format!("file:///tmp/hadoop-yarn-{}/{name}", reader.env.user);
    let has_attributes = reader.is_set(ATTRIBUTES) || state.is_some();
    let attributes = has_attributes.then(|| folder(reader, ATTRIBUTES, || usual("node-attribute")));
    let zookeeper = match (failover, &queues, &state) {
        (Some(failover), ..) => Some(failover.zookeeper.clone()),
        (_, Some((HadoopStore::ZooKeeper(_), origin)), _) => {
            Some(ZooKeeperSettings::read(reader, origin))
        }
        // A manager that has a state of its own never needs these.
        (.., Some(Setting { value: HadoopStore::ZooKeeper(_), origin })) => {
            Some(reader.leniently(|| ZooKeeperSettings::read(reader, origin)))
        }
        _ => None,
    };
    let (labels, queues) = (
        has_labels.then(|| folder(reader, LABELS, || usual("node-labels"))),
        queues.map(|(store, _)| store),
    );
    HadoopStores { state, state_root, splits, labels, attributes, queues, zookeeper }
}

#[cfg(test)]
mod tests {
    use super::Folder;

    #[test]
    fn a_folder_without_a_scheme_or_a_host_is_on_the_default_file_system() {
        for (uri, default, expected) in [
            ("/a/b/", "", "/a/b"),
            ("/a", "file:///", "/a"),
            ("/a", "hdfs://prod/", "hdfs://prod/a"),
            ("hdfs:///a", "hdfs://nn:8020", "hdfs://nn:8020/a"),
            ("HDFS://other/a", "hdfs://prod", "hdfs://other/a"),
            ("file:/a", "hdfs://prod", "/a"),
            ("file:///a", "hdfs://prod", "/a"),
        ] {
            assert_eq!(Folder::of(uri, default).to_string(), expected);
        }
    }
}

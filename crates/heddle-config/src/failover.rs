//! A cluster's several managers, and the election among them.

use std::collections::BTreeMap;

use crate::addresses::{self, Addresses};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::zookeeper::settings::{is_closed, key};
use crate::{ZkAcl, ZooKeeperSettings, java, security};

const HA: &str = "yarn.resourcemanager.ha.enabled";
const IDS: &str = "yarn.resourcemanager.ha.rm-ids";
const OWN_ID: &str = "yarn.resourcemanager.ha.id";
const AUTOMATIC: &str = "yarn.resourcemanager.ha.automatic-failover";
const ROOT_ACL: &str = "yarn.resourcemanager.zk-state-store.root-node.acl";

#[derive(Debug, Clone, PartialEq)]
pub struct Failover {
    /// Each manager's id and addresses.
    pub managers: Vec<(String, Addresses)>,
    /// This manager's id. `None` means the manager whose address is this machine's.
    pub own_id: Option<String>,
    pub cluster_id: String,
    /// If not, a manager becomes active only when an administrator says so.
    pub is_automatic: bool,
    pub zookeeper: ZooKeeperSettings,
    pub election_path: String,
    /// Where Heddle keeps what Hadoop's manager has no record for.
    pub state_path: String,
    /// The ACL of the state's root, by the id of each manager that has one.
    root_acls: BTreeMap<String, ZkAcl>,
}

impl Failover {
    /// The ACL by which the manager `id` shuts the others out, if the operator has given one.
    pub fn root_grants(&self, id: &str) -> Option<&ZkAcl> {
        self.root_acls.get(id)
    }

    /// The ACL that the manager `id` gives to the nodes that hold the state. Their names are no
    /// secret, so a closed root protects nothing unless they are closed too.
    pub fn state_grants(&self, id: &str) -> ZkAcl {
        // The root's ACL lets only one manager make nodes, but each must go on with the other's.
        let for_any_leader = |[scheme, id, rights]: &[String; 3]| {
            let rights = if rights.contains(['w', 'a']) { "rwcda" } else { rights };
            [scheme.clone(), id.clone(), rights.to_owned()]
        };
        let of_root = self.root_acls.get(id).map(|acl| acl.iter().map(for_any_leader).collect());
        let closed = [Some(self.zookeeper.grants()), of_root].into_iter().flatten().find(is_closed);
        closed.unwrap_or_else(|| self.zookeeper.private_grants())
    }
}

/// The id and addresses of each manager. The list is empty unless there is a standby.
pub(crate) fn managers(reader: &Reader) -> Vec<(String, Addresses)> {
    if !reader.flag(HA, false) {
        return Vec::new();
    }
    let list = reader.trimmed(IDS).map(|list| list.value).unwrap_or_default();
    let ids = java::list(&list);
    if ids.len() < 2 {
        reader.reject(
            &reader.origin(HA),
            format!("is on, but {IDS} lists fewer than two managers"),
            "list them, as in rm1,rm2",
        );
    }
    ids.into_iter().map(|id| (id.to_owned(), addresses::of_manager(reader, id))).collect()
}

pub(crate) fn read(reader: &Reader) -> Option<Failover> {
    let managers = Some(managers(reader)).filter(|managers| !managers.is_empty())?;
    let own_id = reader.trimmed(OWN_ID);
    if let Some(own) = own_id.as_ref().filter(|own| managers.iter().all(|(id, _)| *id != own.value))
    {
        reader.reject(
            &own.origin,
            format!("is {}, which {IDS} does not list", quote(&own.value)),
            "name one of those",
        );
    }
    let cluster_key = "yarn.resourcemanager.cluster-id";
    let cluster_id = reader.trimmed(cluster_key).map(|id| id.value).unwrap_or_else(|| {
        let problem = format!("is on, but {cluster_key} is not set");
        reader.reject(&reader.origin(HA), problem, "set it to the cluster's name");
        String::new()
    });
    let path =
        |key: &str, default: &str| format!("{}/{cluster_id}", zookeeper_path(reader, key, default));
    let zookeeper = ZooKeeperSettings::read(reader, &reader.origin(HA));
    let root_acl = |(id, _): &(String, Addresses)| {
        let own = zookeeper.read_acl(reader, &format!("{ROOT_ACL}.{id}"));
        Some((id.clone(), own.or_else(|| zookeeper.read_acl(reader, ROOT_ACL))?))
    };
    let failover = Failover {
        own_id: own_id.map(|own| own.value),
        is_automatic: reader.flag(&format!("{AUTOMATIC}.enabled"), true),
        election_path: path(&format!("{AUTOMATIC}.zk-base-path"), "/yarn-leader-election"),
        state_path: path("heddle.zk-state-path", "/heddle"),
        root_acls: managers.iter().filter_map(root_acl).collect(),
        zookeeper,
        managers,
        cluster_id,
    };
    if security::is_kerberos(reader) {
        warn_of_open_state(reader, &failover);
    }
    Some(failover)
}

/// A path in ZooKeeper, with no slash at its end.
pub(crate) fn zookeeper_path(reader: &Reader, key: &str, default: &str) -> String {
    let parse = |text: &str| {
        Some(java::trim(text).trim_end_matches('/').to_owned()).filter(|path| path.starts_with('/'))
    };
    reader
        .parsed(key, "a path that starts with /", parse)
        .map_or(default.to_owned(), |path| path.value)
}

/// A Kerberos login does not close the state by itself, as a digest does. Each manager has a
/// principal of its own, so an ACL for the one that logged in could lock the other out.
fn warn_of_open_state(reader: &Reader, failover: &Failover) {
    let mut grants = failover.managers.iter().flat_map(|(id, _)| failover.state_grants(id));
    if grants.any(|[scheme, _, rights]| scheme == "world" && !rights.is_empty()) {
        reader.warn(
            &reader.origin(&key(reader, "acl")),
            "leaves the state in ZooKeeper open to anyone, and whoever reads it can forge tokens \
             and take those of running applications",
            "set it to sasl:NAME:rwcda with a Kerberos login to ZooKeeper, or to a digest's login",
        );
    }
}

//! A cluster's several managers, and the ZooKeeper that chooses among them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use heddle_model::Setting;

use crate::addresses::{self, Addresses};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Password, Secret, ZooKeeperSecurity, files, java, passwords, security, zookeeper};

const HA: &str = "yarn.resourcemanager.ha.enabled";
const IDS: &str = "yarn.resourcemanager.ha.rm-ids";
const OWN_ID: &str = "yarn.resourcemanager.ha.id";
const AUTOMATIC: &str = "yarn.resourcemanager.ha.automatic-failover";
const ROOT_ACL: &str = "yarn.resourcemanager.zk-state-store.root-node.acl";

/// Each entry as scheme, id and rights.
type ZkAcl = Vec<[String; 3]>;

#[derive(Debug, Clone, PartialEq)]
pub struct Failover {
    /// Each manager's id and addresses.
    pub managers: Vec<(String, Addresses)>,
    /// This manager's id. `None` means the manager whose address is this machine's.
    pub own_id: Option<String>,
    pub cluster_id: String,
    pub quorum: String,
    pub session_timeout: Duration,
    pub election_path: String,
    pub state_path: String,
    /// Each as scheme and secret.
    pub logins: Vec<(String, String)>,
    /// The credential providers that may have logins in place of those.
    provided_logins: Password,
    pub security: ZooKeeperSecurity,
    /// The ACL of the election's nodes, which Hadoop's managers use too.
    pub grants: ZkAcl,
    /// The ACL of the state's root, by the id of each manager that has one.
    root_acls: BTreeMap<String, ZkAcl>,
    /// The ACL that gives the state to the logins, unless an ACL is set.
    owner_acl: Option<ZkAcl>,
}

impl Failover {
    pub fn provided_logins(&self) -> &Password {
        &self.provided_logins
    }

    /// `list` is in the form of `hadoop.zk.auth`. The error does not repeat it.
    pub fn set_logins(&mut self, list: &Secret) -> io::Result<()> {
        let list = match list.expose().trim().strip_prefix('@') {
            Some(file) => files::read_text(Path::new(file))?,
            None => list.expose().to_owned(),
        };
        let malformed = || io::Error::other("an entry is not written as SCHEME:SECRET");
        self.logins = parse_list(&list, login).ok_or_else(malformed)?;
        Ok(())
    }

    /// The ACL that the manager `id` gives to the node that the state is under.
    pub fn root_grants(&self, id: &str) -> &[[String; 3]] {
        self.root_acls.get(id).map_or_else(|| self.state_grants(id), Vec::as_slice)
    }

    /// The ACL that the manager `id` gives to the nodes that hold the state. Their names are no
    /// secret, so a closed root protects nothing unless they are closed too.
    pub fn state_grants(&self, id: &str) -> &[[String; 3]] {
        let of_owner = self.owner_acl.as_ref().filter(|_| !self.logins.is_empty());
        let choices = [Some(&self.grants), self.root_acls.get(id), of_owner];
        let is_closed = |acl: &&ZkAcl| acl.iter().all(|[scheme, ..]| scheme != "world");
        choices.into_iter().flatten().find(is_closed).unwrap_or(&self.grants)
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
    let needed = |set: Option<Setting<String>>, key: &str, example: &str| {
        if set.is_none() {
            reader.reject(
                &reader.origin(HA),
                format!("is on, but {key} is not set"),
                format!("set it, as to {example}"),
            );
        }
        set.map(|set| set.value).unwrap_or_default()
    };
    let automatic = reader.switch(&format!("{AUTOMATIC}.enabled"), true);
    if !automatic.value {
        let problem = "is off, so nothing would keep two managers from being active";
        reader.refuse(
            &automatic.origin,
            problem,
            "turn it on; `yarn rmadmin -transitionToStandby --forcemanual` still hands over",
        );
    }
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
    let cluster_id = needed(reader.trimmed(cluster_key), cluster_key, "the cluster's name");
    let path = |key: &str, default: &str| {
        let parse = |text: &str| {
            Some(java::trim(text).trim_end_matches('/').to_owned())
                .filter(|path| path.starts_with('/'))
        };
        let base = reader.parsed(key, "a path that starts with /", parse);
        format!("{}/{cluster_id}", base.as_ref().map_or(default, |base| &base.value))
    };
    let timeout = reader
        .millis(&key(reader, "timeout-ms"))
        .map(|set| set.value)
        .filter(|time| !time.is_zero());
    let logins = entries(reader, &key(reader, "auth"), "SCHEME:SECRET", login).unwrap_or_default();
    let provided_logins =
        Password { clear_text: None, ..passwords::read(reader, "hadoop.zk.auth") };
    let security = zookeeper::read(reader);
    let mut schemes = security.schemes();
    if !(logins.is_empty() && provided_logins.providers.is_empty()) {
        schemes.push("digest");
    }
    let grants = acl(reader, &key(reader, "acl"), &schemes);
    let root_acl = |(id, _): &(String, Addresses)| {
        let own = acl(reader, &format!("{ROOT_ACL}.{id}"), &schemes);
        Some((id.clone(), own.or_else(|| acl(reader, ROOT_ACL, &schemes))?))
    };
    let all_rights = |scheme: &str, id: &str| vec![[scheme, id, "rwcda"].map(str::to_owned)];
    let failover = Failover {
        own_id: own_id.map(|own| own.value),
        quorum: needed(
            reader.trimmed(&key(reader, "address")),
            "hadoop.zk.address",
            "HOST:2181,HOST:2181",
        )
        .replace(char::is_whitespace, ""),
        session_timeout: timeout.unwrap_or(Duration::from_secs(10)),
        election_path: path(&format!("{AUTOMATIC}.zk-base-path"), "/yarn-leader-election"),
        state_path: path("heddle.zk-state-path", "/heddle"),
        root_acls: managers.iter().filter_map(root_acl).collect(),
        owner_acl: grants.is_none().then(|| all_rights("auth", "")),
        grants: grants.unwrap_or_else(|| all_rights("world", "anyone")),
        logins,
        provided_logins,
        security,
        managers,
        cluster_id,
    };
    if security::is_kerberos(reader) {
        warn_of_open_state(reader, &failover);
    }
    Some(failover)
}

fn login(entry: &str) -> Option<(String, String)> {
    entry.split_once(':').map(|(scheme, secret)| (scheme.to_owned(), secret.to_owned()))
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

/// The manager's own spelling of a key beats the one for all of Hadoop.
fn key(reader: &Reader, name: &str) -> String {
    let own = format!("yarn.resourcemanager.zk-{name}");
    if reader.is_set(&own) { own } else { format!("hadoop.zk.{name}") }
}

/// `schemes` are those in which the manager logs in.
fn acl(reader: &Reader, key: &str, schemes: &[&str]) -> Option<ZkAcl> {
    let acl = entries(reader, key, "SCHEME:ID:RIGHTS, such as world:anyone:rwcda", grant)?;
    let could_admit = |[scheme, ..]: &[String; 3]| match scheme.as_str() {
        "auth" => !schemes.is_empty(),
        "digest" | "sasl" | "x509" => schemes.contains(&scheme.as_str()),
        _ => true,
    };
    if !acl.iter().any(could_admit) {
        reader.refuse(
            &reader.origin(key),
            "would lock Heddle out of ZooKeeper, as it has no login of a kind that is listed",
            "for sasl, name the JAAS file in heddle.zk-jaas-file; for digest, set hadoop.zk.auth; \
             for x509, set hadoop.zk.ssl.keystore.location",
        );
    }
    Some(acl)
}

fn grant(entry: &str) -> Option<[String; 3]> {
    let (who, rights) = entry.rsplit_once(':')?;
    let (scheme, id) = who.split_once(':')?;
    rights
        .chars()
        .all(|letter| "rwcda".contains(letter))
        .then(|| [scheme, id, rights].map(str::to_owned))
}

/// A list, or after `@` the file that has it. It may hold secrets, so no message repeats it.
fn entries<T>(
    reader: &Reader,
    key: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<Vec<T>> {
    let Setting { mut value, origin } = reader.trimmed(key)?;
    if let Some(file) = value.strip_prefix('@') {
        let unreadable = |error: &_| {
            reader.refuse(
                &origin,
                format!("names a file that cannot be read here: {error}"),
                "put it on every manager's machine",
            );
        };
        value = files::read_text(&reader.properties.path(file)).inspect_err(unreadable).ok()?;
    }
    let parsed = parse_list(&value, parse);
    if parsed.is_none() {
        reader.reject(&origin, "has an entry in the wrong form", format!("write {form}"));
    }
    parsed
}

fn parse_list<T>(list: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(parse).collect()
}

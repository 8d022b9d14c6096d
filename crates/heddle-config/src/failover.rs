//! A cluster's several managers, and the ZooKeeper that chooses among them.

use std::time::Duration;

use heddle_model::Setting;

use crate::addresses::{self, Addresses};
use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{files, java};

const HA: &str = "yarn.resourcemanager.ha.enabled";
const IDS: &str = "yarn.resourcemanager.ha.rm-ids";
const OWN_ID: &str = "yarn.resourcemanager.ha.id";
const AUTOMATIC: &str = "yarn.resourcemanager.ha.automatic-failover";

#[derive(Debug, Clone, PartialEq)]
pub struct Failover {
    /// Each manager's id and addresses.
    pub managers: Vec<(String, Addresses)>,
    /// `None`: the one whose address is this machine's.
    pub own_id: Option<String>,
    pub cluster_id: String,
    pub quorum: String,
    pub session_timeout: Duration,
    pub election_path: String,
    pub state_path: String,
    /// Each as scheme and secret.
    pub logins: Vec<(String, String)>,
    /// Each as scheme, id and rights.
    pub grants: Vec<[String; 3]>,
}

/// Empty unless there is a standby.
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
    let login = |entry: &str| {
        entry.split_once(':').map(|(scheme, secret)| (scheme.to_owned(), secret.to_owned()))
    };
    Some(Failover {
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
        logins: entries(reader, "auth", "", "SCHEME:SECRET", login),
        grants: entries(
            reader,
            "acl",
            "world:anyone:rwcda",
            "SCHEME:ID:RIGHTS, such as world:anyone:rwcda",
            grant,
        ),
        managers,
        cluster_id,
    })
}

/// The manager's own spelling of a key beats the one for all of Hadoop.
fn key(reader: &Reader, name: &str) -> String {
    let own = format!("yarn.resourcemanager.zk-{name}");
    if reader.is_set(&own) { own } else { format!("hadoop.zk.{name}") }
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
    name: &str,
    default: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Vec<T> {
    let key = key(reader, name);
    let Setting { mut value, origin } =
        reader.trimmed(&key).unwrap_or_else(|| Setting::unset(&key, default.to_owned()));
    if let Some(file) = value.strip_prefix('@') {
        value = files::read_text(&reader.properties.path(file)).unwrap_or_else(|error| {
            reader.refuse(
                &origin,
                format!("names a file that cannot be read here: {error}"),
                "put it on every manager's machine",
            );
            String::new()
        });
    }
    let parsed = value
        .split(',')
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .map(parse)
        .collect::<Option<_>>();
    parsed.unwrap_or_else(|| {
        reader.reject(&origin, "has an entry in the wrong form", format!("write {form}"));
        Vec::new()
    })
}

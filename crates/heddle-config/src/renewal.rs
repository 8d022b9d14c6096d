//! How applications' delegation tokens are renewed, and where their servers are.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::settings::ManagerSettings;

use crate::reader::Reader;
use crate::token_route::{LISTED_SERVERS, address};
use crate::{Diagnostic, java, security};

const PROXY_USER_PRIVILEGES: &str = "yarn.resourcemanager.proxy-user-privileges.enabled";

/// How the keys start that say where a token's server is, and who it is.
const SERVER_KEYS: [&str; 15] = [
    "dfs.ha.namenodes.",
    "dfs.namenode.http-address",
    "dfs.namenode.https-address",
    "dfs.namenode.kerberos.principal.pattern",
    "dfs.namenode.rpc-address",
    "dfs.encryption.key.provider.uri",
    "fs.default.name",
    "fs.defaultFS",
    "hadoop.security.key.provider.path",
    "hadoop.security.token.service.use_ip",
    LISTED_SERVERS,
    "yarn.http.policy",
    "yarn.timeline-service.hostname",
    "yarn.timeline-service.webapp.address",
    "yarn.timeline-service.webapp.https.address",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RenewalSettings {
    /// Whether tokens are cancelled at the end even if the submission asks to keep them.
    pub always_cancels: bool,
    /// How long tokens are kept after their application's end, or a node's last word of its logs.
    pub kept_for_logs: Duration,
    /// The limit on one renewal, and on a submission's wait for its first ones.
    pub timeout: Duration,
    /// The longest wait after a failure.
    pub retry_interval: Duration,
    /// If the manager fetches tokens for nodes, how long before the end of the last it does so.
    pub fresh_token_notice: Option<Duration>,
    /// The limit on the bytes of a submission's `tokens_conf`.
    pub largest_conf: usize,
}

/// The settings that lead to tokens' servers: the manager's own, or those of a `tokens_conf`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenServers(BTreeMap<String, String>);

fn is_server_key(key: &str) -> bool {
    SERVER_KEYS.iter().any(|start| key.starts_with(start))
}

impl TokenServers {
    /// No `${...}` is expanded, which would let a user read the manager's environment.
    pub fn new(properties: impl IntoIterator<Item = (String, String)>) -> TokenServers {
        TokenServers(properties.into_iter().filter(|(key, _)| is_server_key(key)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| java::trim(value)).filter(|value| !value.is_empty())
    }

    /// The addresses of a name service's NameNodes. `port` is `rpc`, `http` or `https`.
    pub fn name_nodes(&self, name_service: &str, port: &str) -> Vec<&str> {
        let ids = java::list(self.get(&format!("dfs.ha.namenodes.{name_service}")).unwrap_or(""));
        let address = |id| self.get(&format!("dfs.namenode.{port}-address.{name_service}.{id}"));
        ids.into_iter().filter_map(address).collect()
    }

    /// The values of all keys with this start.
    pub fn starting_with(&self, start: &str) -> impl Iterator<Item = &str> {
        self.0.keys().filter(move |key| key.starts_with(start)).filter_map(|key| self.get(key))
    }

    pub fn default_file_system(&self) -> &str {
        self.get("fs.defaultFS").or(self.get("fs.default.name")).unwrap_or("file:///")
    }

    /// The name service or the address of the default file system, if that is HDFS.
    pub fn default_hdfs(&self) -> Option<&str> {
        self.default_file_system().strip_prefix("hdfs://")?.split('/').next()
    }

    /// The URI of the KMS, if keys come from one.
    pub fn kms(&self) -> Option<&str> {
        let keys = ["hadoop.security.key.provider.path", "dfs.encryption.key.provider.uri"];
        keys.into_iter().find_map(|key| self.get(key)).filter(|uri| uri.starts_with("kms://"))
    }

    /// Whether a token names its server by address, and not by host name.
    pub fn names_services_by_ip(&self) -> bool {
        self.get("hadoop.security.token.service.use_ip").and_then(java::boolean).unwrap_or(true)
    }
}

pub(crate) fn read(reader: &Reader, manager: &ManagerSettings) -> RenewalSettings {
    let key = |name: &str| format!("yarn.resourcemanager.{name}");
    let time = |name: &str| {
        reader
            .duration_or(&key(&format!("delegation-token-renewer.{name}")), Duration::from_secs(60))
    };
    let notice = reader.millis(&key("system-credentials.valid-time-remaining"));
    let notice = notice.map_or(Duration::from_secs(3 * 3600), |notice| notice.value);
    let largest_conf = reader.count(&key("delegation-token.max-conf-size-bytes"));
    let aggregates_logs = reader.flag("yarn.log-aggregation-enable", false);
    RenewalSettings {
        always_cancels: reader.flag(&key("delegation-token.always-cancel"), false),
        kept_for_logs: if aggregates_logs { manager.node_expiry.value } else { Duration::ZERO },
        timeout: time("thread-timeout"),
        retry_interval: time("thread-retry-interval"),
        fresh_token_notice: reader.flag(PROXY_USER_PRIVILEGES, false).then_some(notice),
        largest_conf: largest_conf.map_or(12_800, |bytes| bytes.value as usize),
    }
}

/// Reads `hdfs-site.xml` too. Without Kerberos nothing is renewed, so nothing is read.
pub(crate) fn read_servers(reader: &Reader) -> TokenServers {
    let has_port = |text: &str| address(text, 0).is_ok_and(|address| address.port != 0);
    let is_list = |text: &str| java::list(text).into_iter().all(has_port).then_some(());
    reader.parsed(LISTED_SERVERS, "a list of HOST:PORT", is_list);
    if !security::is_kerberos(reader) {
        return TokenServers::default();
    }
    // Its other keys are the NameNode's affair, so only a file that cannot be read is a finding.
    let all = match reader.properties.with_file("hdfs-site.xml", true).into_result() {
        Ok((all, _)) => all,
        Err(error) => {
            let errors = error.diagnostics.into_iter().filter(Diagnostic::is_error);
            errors.for_each(|error| reader.report(error));
            return TokenServers::default();
        }
    };
    let keys = all.iter().map(|(key, _)| key).filter(|key| is_server_key(key));
    let with_value = |key: &str| Some((key.to_owned(), all.expanded(key, reader.env).ok()??));
    let servers = TokenServers::new(keys.filter_map(with_value));
    if reader.flag(PROXY_USER_PRIVILEGES, false) {
        check_fresh_tokens(reader, &servers);
    }
    servers
}

fn check_fresh_tokens(reader: &Reader, servers: &TokenServers) {
    let origin = reader.origin(PROXY_USER_PRIVILEGES);
    if servers.default_hdfs().is_none() && !servers.default_file_system().starts_with("file:") {
        let problem =
            "is on, but Heddle fetches tokens only from a default file system that is HDFS";
        reader.refuse(&origin, problem, "turn it off, or give the manager an hdfs:// fs.defaultFS");
    }
    if !reader.security_flag("hadoop.security.authorization") {
        let problem =
            "is on, so anyone with a ticket can register a node and be given users' tokens";
        reader.warn(&origin, problem, "set hadoop.security.authorization to true");
    }
}

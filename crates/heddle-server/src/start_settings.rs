//! The settings that only a start reads, and the warnings when a refresh finds them changed.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use heddle_config::{
    Address, Addresses, Config, DelegationSettings, Diagnostic, Failover, KeySettings,
    PrincipalName, RenewalSettings, TimelineSettings, TokenServers, Topology, WebSettings, ZkAcl,
};
use heddle_model::{Host, Protection, Rack};

/// The parts are kept without the lines that they came from, since any edit may move those.
pub(crate) struct StartSettings {
    addresses: [Address; 5],
    bind_host: Option<String>,
    election: Option<Election>,
    racks: Racks,
    hosts: Option<BTreeMap<Host, IpAddr>>,
    web: WebSettings,
    timeline: Option<TimelineSettings>,
    history: Option<heddle_config::HistorySettings>,
    /// The preprocessor's file, and how often it is read.
    preprocessor: Option<(PathBuf, Option<Duration>)>,
    keys: KeySettings,
    tokens: (DelegationSettings, RenewalSettings, TokenServers),
    /// The server's principal and keytab, and the nodes' principal.
    kerberos: Option<(PrincipalName, PathBuf, Option<PrincipalName>)>,
    protection: Vec<Protection>,
    has_service_acls: bool,
}

#[derive(PartialEq)]
struct Election {
    quorum: String,
    cluster_id: String,
    own_id: Option<String>,
    session_timeout: Duration,
    logins: Vec<(String, String)>,
    security: heddle_config::ZooKeeperSecurity,
    grants: ZkAcl,
    is_automatic: bool,
    /// Each manager's ACLs for the root of the state, and for its records.
    state_grants: Vec<(Option<ZkAcl>, ZkAcl)>,
}

#[derive(PartialEq)]
enum Racks {
    None,
    Script(PathBuf),
    Table(BTreeMap<Host, Rack>),
}

impl Election {
    fn of(failover: &Failover) -> Election {
        let acls = |id| (failover.root_grants(id).cloned(), failover.state_grants(id));
        Election {
            quorum: failover.zookeeper.quorum.clone(),
            cluster_id: failover.cluster_id.clone(),
            own_id: failover.own_id.clone(),
            session_timeout: failover.zookeeper.session_timeout,
            logins: failover.zookeeper.logins.clone(),
            security: failover.zookeeper.security.clone(),
            grants: failover.zookeeper.grants(),
            is_automatic: failover.is_automatic,
            state_grants: failover.managers.iter().map(|(id, _)| acls(id)).collect(),
        }
    }
}

impl StartSettings {
    pub fn of(config: &Config) -> StartSettings {
        let Addresses { client, scheduler, resource_tracker, admin, web, bind_host } =
            &config.addresses;
        let addresses = [client, scheduler, resource_tracker, admin, web];
        StartSettings {
            addresses: addresses.map(|address| address.value.clone()),
            bind_host: bind_host.as_ref().map(|host| host.value.clone()),
            election: config.failover.as_ref().map(Election::of),
            racks: match &config.topology {
                Topology::None => Racks::None,
                Topology::Script(script) => Racks::Script(script.value.clone()),
                Topology::Table(table) => Racks::Table(table.clone()),
            },
            hosts: config.hosts.clone(),
            web: config.web.without_lines(),
            timeline: config.timeline.clone(),
            history: config.history.clone(),
            preprocessor: config.preprocessor.as_ref().map(|set| (set.file.clone(), set.interval)),
            keys: config.keys,
            tokens: (config.delegation, config.renewal, config.token_servers.clone()),
            kerberos: config.security.kerberos.clone().map(|set| {
                (set.principal.value, set.keytab.value, set.node_principal.map(|name| name.value))
            }),
            protection: config.security.protection.clone(),
            has_service_acls: config.security.service_acls.is_some(),
        }
    }

    /// The defaults of the rules for names, and the administrators, follow from the kind of
    /// authentication. Those of one kind must not be put in force under the other.
    pub fn objection_to(&self, new: &StartSettings) -> Option<String> {
        (self.kerberos.is_some() != new.kerberos.is_some())
            .then(|| "hadoop.security.authentication has changed; restart the manager".to_owned())
    }

    /// Returns a warning for each part that differs in `new`.
    pub fn changes(&self, new: &StartSettings) -> Vec<Diagnostic> {
        let has_moved = self.addresses != new.addresses || self.bind_host != new.bind_host;
        let parts = [
            ("the manager's addresses", has_moved),
            ("failover", self.election != new.election),
            ("racks", self.racks != new.racks),
            ("heddle.hosts-file", self.hosts != new.hosts),
            ("the web settings", self.web != new.web),
            ("publishing to the timeline server", self.timeline != new.timeline),
            ("the submission preprocessor's keys", self.preprocessor != new.preprocessor),
            ("the history's settings", self.history != new.history),
            ("the rolling of keys", self.keys != new.keys),
            (
                "delegation tokens or their servers",
                self.kerberos.is_some() && self.tokens != new.tokens,
            ),
            ("the principals or the keytab", self.kerberos != new.kerberos),
            ("hadoop.rpc.protection", self.protection != new.protection),
            ("hadoop.security.authorization", self.has_service_acls != new.has_service_acls),
        ];
        let changed = parts.into_iter().filter(|(_, has_changed)| *has_changed);
        let warning = |(what, _)| {
            Diagnostic::warning(format!("a change of {what} takes effect at the next start"))
        };
        changed.map(warning).collect()
    }
}

/// Returns a warning for each change that a refresh from `old` to `new` would not apply.
pub fn awaiting_restart(old: &Config, new: &Config) -> Vec<Diagnostic> {
    StartSettings::of(old).changes(&StartSettings::of(new))
}

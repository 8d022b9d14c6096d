//! The typed configuration, for the server and for its clients.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use heddle_model::settings::ManagerSettings;
use heddle_model::{Acl, Host, ResourceTypes, Timestamp};

use crate::reader::Reader;
use crate::{
    Addresses, AllocationFile, Environment, GroupSettings, Loaded, NodeSettings, Properties,
    Topology,
};
use crate::{
    KeySettings, NodeRules, ProxyUsers, WebSettings, addresses, fair, groups, hosts, keys, manager,
    node, node_rules, not_implemented, proxy_users, resources, safety, topology, web,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// What holds while no schedule applies.
    pub manager: ManagerSettings,
    pub schedules: crate::Schedules,
    pub addresses: Addresses,
    /// The settings of failover, if there is a standby. The server then takes its own `addresses`
    /// from here.
    pub failover: Option<crate::Failover>,
    pub hadoop: crate::HadoopStores,
    /// The settings of the embedded node.
    pub node: NodeSettings,
    pub security: crate::SecuritySettings,
    /// The user in whose name the server acts, who is always an administrator.
    pub server_user: heddle_model::UserName,
    pub auth_to_local: crate::AuthToLocal,
    pub groups: GroupSettings,
    pub tags: crate::TagRules,
    pub preprocessor: Option<crate::PreprocessorSettings>,
    pub proxy_users: ProxyUsers,
    pub keys: KeySettings,
    pub delegation: crate::DelegationSettings,
    pub renewal: crate::RenewalSettings,
    pub token_servers: crate::TokenServers,
    /// The timeline server to publish to, if there is one.
    pub timeline: Option<crate::TimelineSettings>,
    /// `None` if no history is kept.
    pub history: Option<crate::HistorySettings>,
    pub node_rules: NodeRules,
    /// Whether the operator has said that there are no node labels to import.
    pub starts_without_labels: bool,
    pub web: WebSettings,
    /// Whom the manager trusts when it calls an HTTPS address.
    pub client_tls: crate::ClientTls,
    pub console: crate::ConsoleSettings,
    pub topology: Topology,
    /// If given, nodes' addresses come from here and not from the system.
    pub hosts: Option<BTreeMap<Host, IpAddr>>,
    /// The Fair Scheduler's allocation file, which the server watches for changes.
    pub allocation_file: Option<AllocationFile>,
    /// How soon a change of `capacity-scheduler.xml` is in force, if the server watches that.
    pub auto_refresh: Option<Duration>,
}

/// What a command needs to talk to a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientConfig {
    pub addresses: Addresses,
    /// Those of the managers after the first, any of which may be the active one.
    pub others: Vec<Addresses>,
    pub resource_types: ResourceTypes,
    pub scheme: heddle_model::Scheme,
    pub tls: crate::ClientTls,
    /// Whether the web address asks for a Kerberos ticket.
    pub has_spnego: bool,
    pub security: crate::ClientSecurity,
}

/// Reads and checks a conf directory, for a start or a refresh.
pub fn load(dir: &Path, env: &Environment) -> Loaded<Config> {
    Properties::read(dir).and_then(|properties| Config::from_properties(&properties, env))
}

/// Reads only what a client needs. It does not open the scheduler's file.
pub fn load_client(dir: &Path, env: &Environment) -> Loaded<ClientConfig> {
    Properties::read_for_client(dir)
        .and_then(|properties| ClientConfig::from_properties(&properties, env))
}

impl Config {
    /// Also reads the allocation file, the rack table and the JSON mapping rules, if there are any.
    pub fn from_properties(properties: &Properties, env: &Environment) -> Loaded<Config> {
        let reader = Reader::new(properties, env);
        let mut config = Config::read(&reader);
        config.failover = crate::failover::read(&reader);
        config.hadoop =
            crate::hadoop_stores::read(&reader, &config.manager, config.failover.as_ref());
        config.web.tls = crate::tls::read_server(&reader);
        config.web.login = crate::web_login::read(&reader);
        config.groups.mapping = crate::group_mapping::read(&reader);
        config.node_rules = node_rules::read_at_start(&reader);
        config.preprocessor = crate::preprocessor::read(&reader);
        safety::check_server(&reader, &config);
        crate::unhonoured::check(&reader, &config);
        crate::lint::near_misses::check(&reader);
        reader.finish(config)
    }

    /// For a cluster that is only played, which has no ports to protect, no standby, and its own nodes.
    pub fn for_simulation(properties: &Properties, env: &Environment) -> Loaded<Config> {
        let reader = Reader::new(properties, env);
        let config = Config::read(&reader);
        reader.finish(config)
    }

    /// The settings at a time, or with no schedule.
    pub fn into_settings_at(self, time: Option<Timestamp>) -> ManagerSettings {
        let schedule = time.and_then(|time| self.schedules.at(time));
        schedule.map_or(self.manager, |own| own.settings.clone())
    }

    /// Whether any rule could go by a caller's groups.
    pub fn uses_groups(&self) -> bool {
        self.groups.are_needed
            || self.security.service_acls.as_ref().is_some_and(|acls| acls.names_groups())
            || self.proxy_users.values().any(|grant| grant.names_groups())
    }

    /// Reads all but the failover settings and the rules for nodes.
    fn read(reader: &Reader) -> Config {
        let is_fair = manager::is_fair(reader);
        let allocation_file = is_fair.then(|| fair::locate(reader)).flatten();
        let (mut manager, console) = (manager::read(reader), crate::console::read(reader));
        crate::lint::run(reader, &manager);
        let auth_to_local = crate::auth_to_local::read(reader);
        let server_user = crate::security::server_user(reader, &auth_to_local);
        // The server's user is an administrator, and calls under its short name.
        if let Acl::Only { users, .. } = &mut manager.admins.value {
            users.insert(server_user.clone());
            users.extend(auth_to_local.short_name(&server_user));
        }
        crate::stored_elsewhere::check(reader);
        not_implemented::check(reader);
        Config {
            addresses: addresses::read(reader),
            failover: None,
            hadoop: Default::default(),
            node: reader.leniently(|| node::read(reader, &manager.scheduler.resource_types)),
            security: crate::security::read(reader),
            server_user,
            auth_to_local,
            groups: groups::read(reader, &manager, &console),
            tags: crate::tags::read(reader),
            preprocessor: None,
            proxy_users: proxy_users::read(reader),
            keys: keys::read(reader, &manager),
            delegation: crate::delegation::read(reader),
            renewal: crate::renewal::read(reader, &manager),
            token_servers: crate::renewal::read_servers(reader),
            timeline: crate::timeline::read(reader),
            history: crate::history::read(reader),
            node_rules: NodeRules::default(),
            starts_without_labels: reader.flag("heddle.node-labels.start-empty", false),
            web: web::read(reader),
            client_tls: crate::tls::read_client(reader),
            console,
            topology: topology::read(reader),
            hosts: hosts::read(reader),
            allocation_file,
            auto_refresh: crate::auto_refresh::read(reader),
            schedules: crate::schedules::read(reader),
            manager,
        }
    }
}

impl ClientConfig {
    pub fn from_properties(properties: &Properties, env: &Environment) -> Loaded<ClientConfig> {
        let reader = Reader::new(properties, env);
        let security = crate::security::read_for_client(&reader);
        let mut managers =
            crate::failover::managers(&reader).into_iter().map(|(_, addresses)| addresses);
        let addresses = managers.next().unwrap_or_else(|| addresses::read(&reader));
        let resource_types = resources::types(&reader);
        let (scheme, tls) = (crate::tls::scheme(&reader), crate::tls::read_client(&reader));
        let others = managers.collect();
        let has_spnego = crate::web_login::is_spnego(&reader);
        reader.finish(ClientConfig {
            has_spnego,
            addresses,
            others,
            resource_types,
            scheme,
            tls,
            security,
        })
    }
}

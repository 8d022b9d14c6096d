//! The typed configuration, for the server and for its clients.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use heddle_model::settings::ManagerSettings;
use heddle_model::{Host, ResourceTypes};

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
    pub manager: ManagerSettings,
    pub addresses: Addresses,
    /// If there is a standby. The server then takes its own `addresses` from here.
    pub failover: Option<crate::Failover>,
    /// For the embedded node.
    pub node: NodeSettings,
    pub groups: GroupSettings,
    pub proxy_users: ProxyUsers,
    pub keys: KeySettings,
    pub node_rules: NodeRules,
    pub web: WebSettings,
    pub console: crate::ConsoleSettings,
    pub topology: Topology,
    /// If given, nodes' addresses come from here and not from the system.
    pub hosts: Option<BTreeMap<Host, IpAddr>>,
    /// Under the Fair dialect, the file to watch for changes.
    pub allocation_file: Option<AllocationFile>,
}

/// What a command needs to talk to a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientConfig {
    pub addresses: Addresses,
    /// Those of the managers after the first, any of which may be the active one.
    pub others: Vec<Addresses>,
    pub resource_types: ResourceTypes,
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
        let allocation_file = manager::is_fair(&reader).then(|| fair::locate(&reader)).flatten();
        let manager = manager::read(&reader);
        safety::check_server(&reader, &manager);
        not_implemented::warn(&reader);
        let config = Config {
            addresses: addresses::read(&reader),
            failover: crate::failover::read(&reader),
            node: reader.leniently(|| node::read(&reader, &manager.scheduler.resource_types)),
            groups: groups::read(&reader),
            proxy_users: proxy_users::read(&reader),
            keys: keys::read(&reader, &manager),
            node_rules: reader.leniently(|| node_rules::read(&reader)),
            web: web::read(&reader),
            console: crate::console::read(&reader),
            topology: topology::read(&reader),
            hosts: hosts::read(&reader),
            allocation_file,
            manager,
        };
        reader.finish(config)
    }
}

impl ClientConfig {
    pub fn from_properties(properties: &Properties, env: &Environment) -> Loaded<ClientConfig> {
        let reader = Reader::new(properties, env);
        safety::check_client(&reader);
        let mut managers =
            crate::failover::managers(&reader).into_iter().map(|(_, addresses)| addresses);
        let addresses = managers.next().unwrap_or_else(|| addresses::read(&reader));
        let resource_types = resources::types(&reader);
        reader.finish(ClientConfig { addresses, others: managers.collect(), resource_types })
    }
}

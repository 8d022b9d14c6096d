//! A Hadoop conf directory to typed settings and diagnostics.
//!
//! Loading has two stages: [`Properties::read`] turns the files into keys and raw values, and
//! [`Config::from_properties`] turns those into settings. [`load`] does both. Nothing here opens a
//! connection, resolves a host or runs a program.

mod addresses;
mod auth_to_local;
mod auto_refresh;
mod capacity;
mod config;
mod console;
mod convert;
mod delegation;
mod diagnostic;
pub mod edit;
mod element;
mod environment;
mod failover;
mod fair;
mod files;
mod group_mapping;
mod groups;
mod hadoop_stores;
mod history;
mod hosts;
mod java;
mod keys;
mod keytab;
mod krb5_conf;
mod ldap;
mod lint;
mod manager;
mod markup;
mod node;
mod node_rules;
mod not_implemented;
mod passwords;
mod preprocessor;
mod properties;
mod proxy_users;
mod reader;
mod render;
mod renewal;
mod resources;
mod review;
mod safety;
mod schedules;
mod security;
mod service_acls;
mod spelling;
mod stored_elsewhere;
mod tags;
mod timeline;
mod tls;
pub mod token_route;
mod topology;
mod tree_limits;
mod unhonoured;
mod web;
mod web_login;
pub mod when;
mod zookeeper;

pub use addresses::{Address, Addresses};
pub use auth_to_local::{AuthToLocal, NameError};
pub use auto_refresh::QueuesFile;
pub use config::{ClientConfig, Config, load, load_client};
pub use console::ConsoleSettings;
pub use convert::fair_to_capacity;
pub use delegation::DelegationSettings;
pub use diagnostic::{Cause, ConfigError, Diagnostic, Loaded, Severity};
pub use environment::Environment;
pub use failover::Failover;
pub use fair::{ALLOCATION_FILE, AllocationFile, FileVersion};
pub use files::read as read_file;
pub use group_mapping::{GroupMapping, GroupProvider};
pub use groups::GroupSettings;
pub use hadoop_stores::{Folder, HadoopStore, HadoopStores};
pub use history::HistorySettings;
pub use keys::{KeySchedule, KeySettings};
pub use keytab::{keytab_principals, read_keytab};
pub use ldap::{
    BindUser, LdapFilter, LdapPassword, LdapServer, LdapSettings, LdapStore, LetterCase,
    Membership, NoSuchValue, leading_value,
};
pub use node::NodeSettings;
pub use node_rules::NodeRules;
pub use passwords::{PROVIDER_PATH, Password, Provider, Secret};
pub use preprocessor::{PreprocessorSettings, SubmissionRules};
pub use properties::{Entry, ExpandError, Properties, Property, UnwritableError, to_xml};
pub use proxy_users::{ProxyGrant, ProxyUsers};
pub use render::{Colour, render};
pub use renewal::{RenewalSettings, TokenServers};
pub use review::Review;
pub use schedules::{Calendar, SCHEDULES_FILE, Schedule, Schedules};
pub use security::{ClientSecurity, KerberosSettings, PrincipalName, SecuritySettings};
pub use service_acls::{ServiceAcl, ServiceAcls};
pub use spelling::nearest;
pub use tags::TagRules;
pub use timeline::TimelineSettings;
pub use tls::{ClientTls, KeystoreFile, ServerTls, StoreFile, load_client_tls};
pub use topology::Topology;
pub use web::WebSettings;
pub use web_login::{CookieSettings, SpnegoSettings, WebLogin};
pub use zookeeper::settings::{ZkAcl, ZooKeeperSettings};
pub use zookeeper::{
    JaasError, JavaOptions, LoginModule, ZooKeeperCredential, ZooKeeperLogin, ZooKeeperSecurity,
    ZooKeeperTls, jaas_section,
};

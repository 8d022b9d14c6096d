//! Runs stock Hadoop, Spark and the `heddle` command as real processes on loopback, for tests.
//!
//! `cargo xtask fetch` puts the [`Tools`] in place. Each server is a guard: it stops when dropped,
//! and when the process that started it dies.

mod heddle;
mod java;
mod kdc;
mod keystores;
mod manual;
mod page;
mod ports;
mod process;
mod scenario;
mod site;
mod slapd;
mod stock;
mod token_servers;
mod tools;
mod visitor;
mod wait;
mod web;
mod zookeeper;

pub use heddle::HeddleServer;
pub use java::Java;
pub use kdc::Kdc;
pub use keystores::{Keystores, keytool};
pub use manual::{Example, ManualPage};
pub use page::{Page, Submission};
pub use ports::{ManagerPorts, Port};
pub use process::{Daemon, again_in_isolation, output_of};
pub use scenario::{Played, StockWithoutWeb, Way};
pub use site::{FAIR_SCHEDULER, Property, add_to_site, write_single_queue_conf, write_site};
pub use slapd::Slapd;
pub use stock::{LogLevel, StockJobHistory, StockManager, StockNode, StockOptions, StockTimeline};
pub use token_servers::TokenServers;
pub use tools::{Layout, Tools, YarnCli, other_hadoop};
pub use visitor::Visitor;
pub use wait::wait_for;
pub use web::{Web, WebReply};
pub use zookeeper::ZooKeeper;

//! Runs the manager behind Hadoop's four RPC ports.
//!
//! The manager is a task on a thread of its own, which it shares only with connections of nodes and
//! AMs. Everything that can be done without it, such as decoding, signing, and looking up groups,
//! racks and hosts, is done on the connections' tasks.

mod app_filter;
pub mod audit;
mod callers;
mod clock;
pub mod editing;
mod groups;
mod handle;
mod health;
mod journal;
mod keys;
mod launcher;
mod links;
mod listeners;
mod listing;
pub mod log;
mod look_ups;
mod network;
mod operations;
mod recovery;
mod refresh;
mod server;
mod services;
mod sign_in;
mod standby;
pub mod state;
mod stored;
mod topology_script;
mod traffic;

use std::sync::{Arc, RwLock};

use heddle_config::WebSettings;
use heddle_model::{ResourceTypes, UserName};
use tokio::sync::{Mutex, Notify};

use callers::Directory;
use keys::Keys;

pub use app_filter::{AppFilter, QueueChoice};
pub use groups::ask_system as system_groups;
pub use handle::Handle;
pub use health::Unhealthy;
pub use keys::HADOOP_VERSION;
pub use links::{Links, reachable};
pub use listeners::{BindError, Listeners, Ports, first_address};
pub use listing::{giving_way, is_usage_known};
pub use network::Network;
pub use recovery::FirstLabels;
pub use refresh::{ConfSource, awaiting_restart};
pub use server::{Ending, Server, Start};
pub use sign_in::{Session, SignIn, SignInError};
pub use standby::stand_by;
pub use traffic::{Stopwatch, Traffic};

/// What the RPC services and the web share.
pub struct Shared {
    pub manager: Handle,
    pub types: ResourceTypes,
    pub is_fair: bool,
    pub network: Network,
    pub links: Links,
    pub web: WebSettings,
    /// The server's own.
    pub user: UserName,
    /// Of each RPC port.
    pub traffic: [Arc<Traffic>; 4],
    /// Whether its state is in ZooKeeper, for a standby to take over.
    pub has_standby: bool,
    pub sign_in: SignIn,
    editing: editing::Editing,
    /// Told when an administrator wants the standby to take over.
    hand_over: Notify,
    keys: Keys,
    directory: RwLock<Directory>,
    /// Locked for the whole of a refresh, so that an older reading cannot land after a newer.
    conf: Mutex<ConfSource>,
}

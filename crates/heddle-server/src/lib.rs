//! Runs the manager behind Hadoop's four RPC ports.
//!
//! The manager has a thread to itself. Everything that can be done without it, such as decoding,
//! signing, and looking up groups, racks and hosts, is done on the connections' tasks.
//! Explanations read a copy of the manager on another thread.

mod advice;
mod app_filter;
pub mod audit_log;
mod callers;
mod clock;
mod conf_error;
mod core;
pub mod editing;
mod event_readers;
mod file_watch;
mod giving_way;
mod groups;
mod health;
mod history;
mod keys;
mod launcher;
mod links;
mod listeners;
pub mod log;
mod look_ups;
mod network;
mod operations;
mod preprocessor;
mod recovery;
mod refresh;
mod schedules;
mod security;
mod server;
mod services;
mod sign_in;
mod snapshot;
mod standby;
mod start_settings;
pub mod state;
mod stored;
mod timeline;
mod topology_script;
mod traffic;
mod write_queue;

use std::sync::Arc;

use heddle_config::WebSettings;
use heddle_manager::{Manager, Request};
use heddle_model::{ResourceTypes, Timings, UserName};
use heddle_wire::RemoteError;
use parking_lot::RwLock;
use tokio::sync::{Mutex, Notify};

use callers::Directory;
use keys::Keys;
use snapshot::Snapshots;
use write_queue::WriteQueue;

pub use self::core::Core;
pub use app_filter::{AppFilter, AppList};
pub use giving_way::giving_way;
pub use groups::GroupProviders;
pub use health::Unhealthy;
pub use history::{Question, UsageOverTime, copy_history};
pub use keys::HADOOP_VERSION;
pub use links::{Links, reachable};
pub use listeners::{BindError, Listeners, Ports, first_address};
pub use network::Network;
pub use recovery::{FirstLabels, Rehearsal, rehearse};
pub use refresh::{ConfSource, Refreshes};
pub use security::{DelegationTokens, IssuedToken, TokenCounts, TokenError};
pub use security::{KerberosLogin, LoginError, Security, own_principal};
pub use security::{findings, findings_at_start, with_provided_logins};
pub use server::{Server, Start, StopReason};
pub use sign_in::{Session, SignIn, SignInError};
pub use standby::stand_by;
pub use start_settings::awaiting_restart;
pub use traffic::{Stopwatch, Traffic};

/// What the RPC services and the web share.
pub struct Shared {
    pub core: Core,
    pub types: ResourceTypes,
    pub is_fair: bool,
    pub network: Network,
    pub links: Links,
    pub web: WebSettings,
    /// The user in whose name the server acts.
    pub user: UserName,
    pub security: Arc<Security>,
    /// The counts of calls on each RPC port.
    pub traffic: [Arc<Traffic>; 4],
    /// Whether its state is in ZooKeeper, for a standby to take over.
    pub has_standby: bool,
    pub sign_in: SignIn,
    pub delegation_tokens: DelegationTokens,
    client_keys: security::ClientKeys,
    /// A cluster without Kerberos has none.
    renewer: Option<Arc<security::Renewer>>,
    preprocessor: Option<Arc<preprocessor::Preprocessor>>,
    snapshots: Snapshots,
    advisor: advice::Advisor,
    history: Option<Arc<history::History>>,
    write_queue: Arc<WriteQueue>,
    editing: editing::Editing,
    /// Where the queues in force go on to, if Hadoop's manager keeps them in a store.
    stored_queues: Option<state::hadoop::Outbox<Arc<heddle_config::Properties>>>,
    /// Whether managers change their roles only when an administrator says so.
    has_manual_failover: bool,
    /// This is notified when an administrator wants the standby to take over.
    hand_over: Notify,
    refreshes: parking_lot::Mutex<Refreshes>,
    keys: Keys,
    directory: RwLock<Directory>,
    /// A refresh keeps this locked throughout, so that an older reading cannot land after a newer.
    conf: Mutex<ConfSource>,
}

impl Shared {
    pub fn commit_times(&self) -> Timings {
        self.write_queue.commit_times()
    }

    /// Runs `read` on a copy of the manager, on a thread where it holds up no heartbeat. The copy
    /// has all that was acknowledged before this call, and nothing that a crash could undo.
    pub async fn snapshot<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Manager) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        self.snapshots.read(read).await
    }

    /// Asks a question that looks at every application, node or queue, but costs less than a copy. It
    /// waits while such questions have had their part of the manager's thread.
    pub async fn survey<R: Request>(&self, question: R) -> Result<R::Reply, RemoteError> {
        self.snapshots.survey(question).await
    }
}

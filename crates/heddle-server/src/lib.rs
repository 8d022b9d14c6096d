//! Runs the manager behind Hadoop's four RPC ports.
//!
//! The manager has a thread of its own. Everything that can be done without it, such as decoding,
//! signing, and looking up groups, racks and hosts, is done on the connections' tasks.

mod groups;
mod handle;
mod keys;
mod launcher;
mod listeners;
mod network;
mod refresh;
mod services;

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use heddle_config::Config;
use heddle_manager::Manager;
use heddle_model::{ResourceTypes, Timestamp};
use heddle_wire::serve;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use listeners::{BindError, Listeners, Ports, first_address};
pub use refresh::ConfSource;

use groups::Groups;
use handle::Handle;
use keys::Keys;
use network::Network;
use services::{AdminService, ClientService, MasterService, TrackerService};

/// What all the services share.
struct Shared {
    manager: Handle,
    keys: Keys,
    types: ResourceTypes,
    groups: Groups,
    network: Network,
    /// Locked for the whole of a refresh, so that an older reading cannot land after a newer.
    conf: Mutex<ConfSource>,
}

pub struct Server {
    shared: Arc<Shared>,
    stop: CancellationToken,
    tasks: JoinSet<()>,
}

impl Server {
    pub fn start(config: Config, conf: ConfSource, listeners: Listeners) -> io::Result<Server> {
        let now = Timestamp::from(SystemTime::now());
        let types = config.manager.scheduler.resource_types.clone();
        let keys = Keys::new(now, config.manager.container_expiry.value, types.clone());
        let (effects, effects_to_do) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            manager: Handle::spawn(Manager::new(config.manager, now), effects, stop.clone())?,
            keys,
            types,
            groups: Groups::new(config.groups),
            network: Network::new(config.topology, config.hosts),
            conf: Mutex::new(conf),
        });
        let Listeners { client, scheduler, tracker, admin } = listeners;
        let mut tasks = JoinSet::new();
        tasks.spawn(serve(client, Arc::new(ClientService(shared.clone())), stop.clone()));
        tasks.spawn(serve(scheduler, Arc::new(MasterService(shared.clone())), stop.clone()));
        tasks.spawn(serve(tracker, Arc::new(TrackerService(shared.clone())), stop.clone()));
        tasks.spawn(serve(admin, Arc::new(AdminService(shared.clone())), stop.clone()));
        tasks.spawn(launcher::run(shared.clone(), effects_to_do));
        let watch =
            stop.clone().run_until_cancelled_owned(refresh::watch_allocations(shared.clone()));
        tasks.spawn(async { watch.await.unwrap_or_default() });
        Ok(Server { shared, stop, tasks })
    }

    /// Resolves if the manager's thread ends before [`Server::stop`], which only a bug causes.
    pub async fn failed(&self) {
        self.shared.manager.ended().await;
    }

    /// Closes every port and connection.
    pub async fn stop(mut self) {
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

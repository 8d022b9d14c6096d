//! Runs the manager behind Hadoop's four RPC ports.
//!
//! The manager has a thread of its own. Everything that can be done without it, such as decoding,
//! signing, and looking up groups, racks and hosts, is done on the connections' tasks.

mod callers;
mod groups;
mod handle;
mod keys;
mod launcher;
mod links;
mod listeners;
mod network;
mod operations;
mod refresh;
mod services;
mod traffic;

use std::io;
use std::sync::{Arc, RwLock};
use std::time::SystemTime;

use heddle_config::{Config, WebSettings};
use heddle_manager::Manager;
use heddle_model::{Caller, Label, LabelInfo, NodeId, ResourceTypes, Timestamp, UserName};
use heddle_wire::{Service, serve};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use handle::Handle;
pub use keys::HADOOP_VERSION;
pub use links::Links;
pub use listeners::{BindError, Listeners, Ports, first_address};
pub use network::Network;
pub use refresh::ConfSource;
pub use traffic::{Stopwatch, Traffic};

use callers::Directory;
use keys::Keys;
use services::{AdminService, ClientService, MasterService, TrackerService};
use traffic::Metered;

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
    keys: Keys,
    directory: RwLock<Directory>,
    /// Locked for the whole of a refresh, so that an older reading cannot land after a newer.
    conf: Mutex<ConfSource>,
}

/// Node labels that the cluster starts with.
#[derive(Default)]
pub struct FirstLabels {
    pub labels: Vec<LabelInfo>,
    pub nodes: Vec<(NodeId, Label)>,
}

pub struct Server {
    shared: Arc<Shared>,
    stop: CancellationToken,
    tasks: JoinSet<()>,
}

impl Server {
    pub fn start(
        config: Config,
        conf: ConfSource,
        listeners: Listeners,
        labels: FirstLabels,
    ) -> io::Result<Server> {
        let now = Timestamp::from(SystemTime::now());
        let Listeners { client, scheduler, tracker, admin, ports } = listeners;
        let (types, user) = (
            config.manager.scheduler.resource_types.clone(),
            conf.environment.user.as_str().into(),
        );
        let keys = Keys::new(now, config.manager.container_expiry.value, types.clone());
        let (links, is_fair) =
            (Links::new(&config, ports.web)?, config.manager.scheduler.fair.is_some());
        let mut manager = Manager::new(config.manager, now);
        manager.set_node_rules(config.node_rules.lists, config.node_rules.sizes);
        labels.apply(&mut manager, &user).map_err(io::Error::other)?;

        let (effects, effects_to_do) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            manager: Handle::spawn(manager, effects, stop.clone())?,
            network: Network::new(config.topology, config.hosts),
            web: config.web,
            traffic: [ports.client, ports.scheduler, ports.tracker, ports.admin]
                .map(|at| Traffic::new(at.port()).into()),
            directory: RwLock::new(Directory::new(config.groups, config.proxy_users)),
            conf: Mutex::new(conf),
            keys,
            types,
            is_fair,
            links,
            user,
        });
        let mut server = Server { shared: shared.clone(), stop, tasks: JoinSet::new() };
        server.serve(0, client, ClientService(shared.clone()));
        server.serve(1, scheduler, MasterService(shared.clone()));
        server.serve(2, tracker, TrackerService(shared.clone()));
        server.serve(3, admin, AdminService(shared.clone()));
        server.tasks.spawn(launcher::run(shared.clone(), effects_to_do));
        server.spawn(refresh::watch_allocations(shared.clone()));
        server.spawn(async move { shared.keys.roll(config.keys).await });
        Ok(server)
    }

    fn serve(&mut self, port: usize, listener: TcpListener, service: impl Service) {
        let service = Metered { service, traffic: self.shared.traffic[port].clone() };
        self.tasks.spawn(serve(listener, Arc::new(service), self.stop.clone()));
    }

    /// Runs `task` until the server stops.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stop.clone().run_until_cancelled_owned(task);
        self.tasks.spawn(async { task.await.unwrap_or_default() });
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.shared.clone()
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

impl FirstLabels {
    fn apply(&self, manager: &mut Manager, user: &UserName) -> Result<(), String> {
        let admin = Caller::without_groups(user.clone());
        let failed = |why| format!("cannot use the imported labels: {why}");
        if !self.labels.is_empty() {
            manager.add_labels(&self.labels, &admin).map_err(failed)?;
        }
        if !self.nodes.is_empty() {
            manager.assign_labels(&self.nodes, &admin).map_err(failed)?;
        }
        Ok(())
    }
}

//! One term as the active manager: from reading the store to closing the ports.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, RwLock};
use std::time::{Duration, SystemTime};

use heddle_config::Config;
use heddle_manager::Manager;
use heddle_model::settings::LabelSource;
use heddle_model::{AppId, AppRecord, Caller, Change, Host, Label, LabelInfo, NodeId, UserName};
use heddle_store::{Store, StoreError};
use heddle_wire::{Listener, Nearby, Service, serve_nearby};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::callers::Directory;
use crate::editing::Editing;
use crate::journal::Journal;
use crate::keys::Keys;
use crate::services::{AdminService, ClientService, MasterService, TrackerService};
use crate::stored::{Entry, Stored};
use crate::traffic::Metered;
use crate::{
    ConfSource, Handle, Links, Listeners, Network, Shared, SignIn, Traffic, launcher, refresh,
};

/// For the callers who were waiting to be told why a term ends.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// Connections that are served on the manager's thread, since waking another thread costs more than
/// a heartbeat does. These would take about a third of it, so further ones go to the other cores.
const NEARBY_NODES: usize = 16_000;
const NEARBY_MASTERS: usize = 4_000;

pub struct Start {
    pub config: Config,
    pub conf: ConfSource,
    pub listeners: Listeners,
    pub store: Store,
    /// For a store that has never had any.
    pub labels: FirstLabels,
    /// The embedded node's, whose containers do not outlive a server.
    pub own_host: Option<Host>,
    pub sign_in: SignIn,
}

/// Node labels that the cluster starts with.
#[derive(Debug, Default)]
pub struct FirstLabels {
    pub labels: Vec<LabelInfo>,
    pub nodes: Vec<(NodeId, Label)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("an administrator asked for the standby to take over")]
    HandedOver,
    /// One that another try would meet again.
    #[error("{0}")]
    Fault(String),
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Ending {
        Ending::Fault(error.to_string())
    }
}

pub struct Server {
    shared: Arc<Shared>,
    stop: CancellationToken,
    tasks: JoinSet<()>,
    writer: JoinHandle<()>,
}

/// The manager and its keys, with all that is new about them stored.
async fn recover(start: &mut Start) -> Result<(Manager, Keys, Editing), Ending> {
    let Start { config, conf, store, labels, own_host, .. } = start;
    let (types, place) = (config.manager.scheduler.resource_types.clone(), store.place());
    let unusable = |why: String| Ending::Fault(format!("the store {place} {why}"));
    let Stored { mut records, keys, history } =
        Stored::decode(store.load().await?, &types).map_err(unusable)?;
    let (editing, seen) = Editing::resume(history, config, conf)?;
    let (term, has_labels) =
        (records.next_term(SystemTime::now().into()), records.labels.is_some());
    let count = if config.manager.recovers_apps { records.apps.len() } else { 0 };
    let is_live = |app: &&AppRecord| !app.report.state.has_ended();
    let live: BTreeSet<AppId> =
        records.apps.values().filter(is_live).map(|app| app.report.id).collect();
    if count < records.apps.len() {
        tracing::warn!(
            "the {} stored applications are removed, as yarn.resourcemanager.recovery.enabled is false",
            records.apps.len()
        );
    }
    let keys = Keys::new(keys, term.started, config.manager.container_expiry.value, types.clone());
    let keys = keys.map_err(|why| unusable(format!("has damaged keys: {why}")))?;

    let mut manager =
        Manager::recover(config.manager.clone(), term, records).map_err(Ending::Fault)?;
    manager.set_node_rules(config.node_rules.lists.clone(), config.node_rules.sizes.clone());
    own_host.iter().for_each(|host| manager.give_up_on(host));
    if !has_labels {
        if labels.labels.is_empty() && config.manager.label_source != LabelSource::Disabled {
            tracing::info!(
                "the cluster starts with no node labels; to bring those of Hadoop's manager, run \
                 `heddle import-labels http://HOST:8088` while that is up"
            );
        }
        labels.apply(&mut manager, conf.environment.user.as_str().into()).map_err(Ending::Fault)?;
    }
    let changes = manager.take_changes();
    let has_just_ended = |change: &Change| match change {
        Change::App(id, Some(app)) if live.contains(id) && !is_live(&app) => {
            Some(app.report.clone())
        }
        _ => None,
    };
    let ended: Vec<_> = changes.iter().filter_map(has_just_ended).collect();
    let entries = [Entry::Format, Entry::Term(term)].into_iter().chain(keys.entries()).chain(seen);
    let entries = entries.chain(changes.into_iter().map(Entry::Manager));
    store.commit(entries.map(|entry| entry.encode(&types)).collect()).await?;
    match term.epoch {
        0 => tracing::info!(store = place, "there was no store, so the cluster starts a new one"),
        epoch => tracing::info!(store = place, epoch, applications = count, "read the store"),
    }
    for app in ended {
        tracing::warn!(why = app.diagnostics, "{} could not go on", app.id);
    }
    Ok((manager, keys, editing))
}

impl Server {
    pub async fn start(mut start: Start) -> Result<Server, Ending> {
        let (manager, keys, editing) = match recover(&mut start).await {
            Ok(recovered) => recovered,
            Err(ending) => {
                start.store.close().await;
                return Err(ending);
            }
        };
        let Start { config, conf, listeners, store, sign_in, .. } = start;
        let Listeners { client, scheduler, tracker, admin, ports } = listeners;
        let types = config.manager.scheduler.resource_types.clone();
        let (journal, writer) = Journal::start(store, types.clone());
        let ((effects, effects_to_do), stop) =
            (mpsc::unbounded_channel(), CancellationToken::new());
        let shared = Arc::new(Shared {
            links: Links::new(&config, ports.web)?,
            manager: Handle::spawn(manager, effects, journal.clone(), stop.clone())?,
            is_fair: config.manager.scheduler.fair.is_some(),
            directory: RwLock::new(Directory::new(&config)),
            network: Network::new(config.topology, config.hosts),
            web: config.web,
            user: conf.environment.user.as_str().into(),
            traffic: [ports.client, ports.scheduler, ports.tracker, ports.admin]
                .map(|at| Traffic::new(at.port()).into()),
            has_standby: config.failover.is_some(),
            hand_over: Notify::new(),
            sign_in,
            editing,
            conf: Mutex::new(conf),
            keys,
            types,
        });
        let mut server = Server { shared: shared.clone(), stop, tasks: JoinSet::new(), writer };
        server.serve(0, client, ClientService(shared.clone()), 0);
        server.serve(1, scheduler, MasterService::new(shared.clone()), NEARBY_MASTERS);
        server.serve(2, tracker, TrackerService::new(shared.clone()), NEARBY_NODES);
        server.serve(3, admin, AdminService(shared.clone()), 0);
        server.spawn(launcher::run(shared.clone(), effects_to_do));
        server.spawn(refresh::watch_allocations(shared.clone()));
        server.spawn(async move { shared.keys.roll(config.keys, &journal).await });
        Ok(server)
    }

    fn serve(&mut self, port: usize, listener: Listener, service: impl Service, nearby: usize) {
        let service = Metered { service, traffic: self.shared.traffic[port].clone() };
        let nearby = Nearby { runtime: self.shared.manager.runtime.clone(), connections: nearby };
        self.tasks.spawn(serve_nearby(listener, Arc::new(service), nearby, self.stop.clone()));
    }

    /// Runs `task` until the server stops.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stop.clone().run_until_cancelled_owned(task);
        self.tasks.spawn(async { task.await.unwrap_or_default() });
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.shared.clone()
    }

    /// Resolves once the server must be stopped.
    pub async fn ending(&self) -> Ending {
        let manager = &self.shared.manager;
        let ending = tokio::select! {
            () = manager.ended() => Ending::Fault("the manager has failed".to_owned()),
            error = manager.journal.failure() => Ending::Store(error),
            () = self.shared.hand_over.notified() => Ending::HandedOver,
        };
        tokio::time::sleep(LAST_WORDS).await;
        ending
    }

    /// Closes every port and connection, stores what is left, and gives the store up.
    pub async fn stop(mut self) {
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
        self.shared.manager.ended().await;
        self.shared.manager.journal.close();
        // It fails only by a panic, which has been reported.
        let _ = (&mut self.writer).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl FirstLabels {
    fn apply(&self, manager: &mut Manager, user: UserName) -> Result<(), String> {
        let admin = Caller::without_groups(user);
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

//! One term as the active manager: from reading the store to closing the ports.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use heddle_config::Config;
use heddle_manager::input::{Checkpoint, Retell, SampleAll};
use heddle_model::{Caller, Host};
use heddle_store::StoreError;
use heddle_wire::{Listener, Service, serve, serve_on};
use parking_lot::RwLock;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::callers::Directory;
use crate::core::{IoThreads, Peers};
use crate::event_readers::EventReaders;
use crate::history::History;
use crate::preprocessor::Preprocessor;
use crate::recovery::{FirstLabels, Recovered, recover};
use crate::security::Guarded;
use crate::security::{ClientKeys, DelegationTokens, follow_ends};
use crate::services::{AdminService, ClientService, MasterService, TrackerService};
use crate::snapshot::Snapshots;
use crate::state::{Claim, DataDir, StateError, Store, serve_copies};
use crate::timeline::Publisher;
use crate::traffic::Metered;
use crate::write_queue::WriteQueue;
use crate::{
    ConfSource, Core, Links, Listeners, Network, Security, Shared, SignIn, Traffic, launcher,
    refresh,
};

/// The ports stay open this long, so that callers who were waiting are told why a term ends.
const LAST_WORDS: Duration = Duration::from_millis(100);

pub struct Start {
    pub config: Config,
    pub conf: ConfSource,
    pub listeners: Listeners,
    pub data: DataDir,
    pub claim: Claim,
    /// The node labels that were imported, if any were.
    pub labels: Option<FirstLabels>,
    /// The embedded node's, whose containers do not outlive a server.
    pub own_host: Option<Host>,
    pub sign_in: SignIn,
    /// How many nodes the active manager had, when this one last asked it as a standby.
    pub known_nodes: Option<u32>,
    /// Whether to take over from Hadoop's manager even if applications are lost.
    pub accepts_losses: bool,
}

/// Why a term as the active manager ends.
#[derive(Debug, thiserror::Error)]
pub enum StopReason {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("an administrator asked for the standby to take over")]
    HandedOver,
    /// The cluster is better left to Hadoop's manager. Nothing has been written.
    #[error("{0}")]
    Declined(String),
    /// A fault that another try would meet again.
    #[error("{0}")]
    Fault(String),
}

impl From<io::Error> for StopReason {
    fn from(error: io::Error) -> StopReason {
        StopReason::Fault(error.to_string())
    }
}

impl From<StateError> for StopReason {
    fn from(error: StateError) -> StopReason {
        StopReason::Fault(error.to_string())
    }
}

pub struct Server {
    shared: Arc<Shared>,
    stop: CancellationToken,
    tasks: JoinSet<()>,
    writer: JoinHandle<()>,
    publisher: Option<Publisher>,
}

impl Server {
    pub async fn start(mut start: Start, store: Store) -> Result<Server, StopReason> {
        let security = Security::log_in(&start.config).await;
        let security = Arc::new(security.map_err(|error| StopReason::Fault(error.to_string()))?);
        let Recovered { manager, keys, tokens, editing, writer, stores } =
            recover(&mut start, store).await?;
        let Start { config, conf, listeners, data, sign_in, .. } = start;
        let Listeners { client, scheduler, tracker, admin, ports } = listeners;
        let types = config.manager.scheduler.resource_types.clone();
        let (write_queue, writer) = WriteQueue::start(writer);
        let ((effects, effects_to_do), stop) =
            (mpsc::unbounded_channel(), CancellationToken::new());
        let links = Links::new(&config, ports.web)?;
        let renewer = security.kerberos().map(|login| tokens.renewer(&manager, &config, login));
        let (ends, ended) = mpsc::unbounded_channel();
        let ends = security.kerberos().map(|_| ends);
        let publisher =
            Publisher::start(&config, &manager, security.kerberos(), &links, &write_queue)?;
        let timeline = publisher.as_ref().map(Publisher::backlog);
        let history = History::start(&config, &data, &write_queue)?;
        let readers = EventReaders { ends, timeline, history: history.clone() };
        let core = Core::spawn(manager, effects, readers, write_queue.clone(), stop.clone())?;
        let (snapshots, copying) = Snapshots::of(core.clone());
        let shared = Arc::new(Shared {
            links,
            core,
            snapshots,
            advisor: Default::default(),
            history: history.clone(),
            delegation_tokens: DelegationTokens::new(
                config.delegation,
                tokens.delegation,
                write_queue.clone(),
            ),
            renewer: renewer.clone(),
            client_keys: ClientKeys::new(tokens.client_keys, write_queue.clone()),
            write_queue,
            is_fair: config.manager.scheduler.fair.is_some(),
            directory: RwLock::new(Directory::new(&config)),
            preprocessor: config.preprocessor.map(Preprocessor::new),
            network: Network::new(config.topology, config.hosts),
            web: config.web,
            user: config.server_user,
            security,
            traffic: [ports.client, ports.scheduler, ports.tracker, ports.admin]
                .map(|at| Traffic::new(at.port()).into()),
            has_standby: config.failover.is_some(),
            has_manual_failover: config.failover.as_ref().is_some_and(|all| !all.is_automatic),
            stored_queues: stores.share_queues(conf.properties.clone()),
            hand_over: Notify::new(),
            refreshes: Default::default(),
            sign_in,
            editing,
            conf: Mutex::new(conf),
            keys,
            types,
        });
        let mut server =
            Server { shared: shared.clone(), stop, tasks: JoinSet::new(), writer, publisher };
        if let Some(history) = history {
            // This fails only if the manager has, which ends the term.
            let _ = shared.core.call(Retell {}).await;
            shared.note_conf_change(
                shared.user.as_str(),
                vec!["the manager has become active".to_owned()],
            );
            server.spawn(crate::history::tend(shared.clone(), history));
        }
        let mut timer = crate::schedules::Timer::default();
        timer.catch_up(&shared).await;
        server.spawn(timer.run(shared.clone()));
        server.serve_ports([client, scheduler, tracker, admin])?;
        server.spawn(copying);
        server.spawn(follow_ends(shared.clone(), ended));
        if let Some(renewer) = renewer {
            server.spawn(renewer.run(shared.clone()));
        }
        let issuer = shared.clone();
        server.spawn(async move { issuer.delegation_tokens.remove_expired().await });
        server.spawn(launcher::run(shared.clone(), effects_to_do));
        server.spawn(serve_copies(&data, shared.clone()).await?);
        server.spawn(refresh::watch_queues(shared.clone()));
        if let Some(preprocessor) = shared.preprocessor.clone() {
            server.spawn(preprocessor.watch());
        }
        server.spawn(async move { shared.keys.roll(config.keys, &shared.write_queue).await });
        Ok(server)
    }

    fn serve_ports(&mut self, listeners: [Listener; 4]) -> io::Result<()> {
        let [client, scheduler, tracker, admin] = listeners;
        let (shared, stop) = (self.shared(), &self.stop);
        let seating = |peers| {
            let threads = IoThreads::start(peers, &shared.core, stop)?;
            io::Result::Ok(move |is_protected| threads.seat(is_protected))
        };
        let (masters, nodes) = (seating(Peers::Masters)?, seating(Peers::Nodes)?);
        let service = self.guarded(0, ClientService(shared.clone()));
        self.tasks.spawn(serve(client, service, stop.clone()));
        let service = self.guarded(1, MasterService::new(shared.clone()));
        self.tasks.spawn(serve_on(scheduler, service, masters, stop.clone()));
        let service = self.guarded(2, TrackerService::new(shared.clone()));
        self.tasks.spawn(serve_on(tracker, service, nodes, stop.clone()));
        let service = self.guarded(3, AdminService(shared));
        self.tasks.spawn(serve(admin, service, stop.clone()));
        Ok(())
    }

    /// Puts a service behind the login, the service ACLs and the counts of its port.
    fn guarded<S: Service>(&self, port: usize, service: S) -> Arc<impl Service + use<S>> {
        let service = Metered { service, traffic: self.shared.traffic[port].clone() };
        Arc::new(Guarded { service, guard: self.shared.clone() })
    }

    /// Runs `task` until the server stops.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stop.clone().run_until_cancelled_owned(task);
        self.tasks.spawn(async { task.await.unwrap_or_default() });
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.shared.clone()
    }

    /// Refreshes the configuration in the server's own name at each SIGHUP.
    pub fn refresh_on_hangup(&mut self) -> io::Result<()> {
        let (mut hangups, shared) = (signal(SignalKind::hangup())?, self.shared());
        self.spawn(async move {
            while hangups.recv().await.is_some() {
                let caller = Caller::without_groups(shared.user.clone());
                let outcome = shared.refresh(refresh::Files::All, caller.clone()).await;
                // Whoever sent the signal gets no answer, so a refusal must stand out in the log.
                if let Err(why) =
                    crate::audit_log::note("refreshQueues", &caller, "SIGHUP", outcome)
                {
                    tracing::warn!(
                        why = why.message,
                        "the refresh was refused, so the old settings stay"
                    );
                }
            }
        });
        Ok(())
    }

    /// Resolves once the server must be stopped.
    pub async fn stop_reason(&self) -> StopReason {
        let Shared { core, write_queue, hand_over, .. } = &*self.shared;
        let reason = tokio::select! {
            () = core.ended() => StopReason::Fault("the manager has failed".to_owned()),
            error = write_queue.failure() => StopReason::Store(error),
            () = hand_over.notified() => StopReason::HandedOver,
        };
        tokio::time::sleep(LAST_WORDS).await;
        reason
    }

    /// Closes every port and connection, stores what is left, and gives the store up.
    pub async fn stop(mut self) {
        // A last checkpoint gives the next manager the applications' usage exactly.
        let checkpoint = async {
            self.shared.core.call(SampleAll {}).await?;
            self.shared.core.call(Checkpoint {}).await
        };
        let _ = tokio::time::timeout(LAST_WORDS, checkpoint).await;
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
        self.shared.core.ended().await;
        if let Some(outbox) = &self.shared.stored_queues {
            outbox.close().await;
        }
        self.shared.write_queue.close();
        // The writer's task fails only by a panic, which has been reported.
        let _ = (&mut self.writer).await;
        if let Some(history) = &self.shared.history {
            history.close().await;
        }
        // This comes last, so that a slow timeline server keeps no standby waiting.
        if let Some(publisher) = self.publisher.take() {
            publisher.close().await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

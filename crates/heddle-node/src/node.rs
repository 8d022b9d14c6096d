//! Starts and stops a node.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{AppId, NodeId};
use heddle_wire::Listener;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::dirs::Dirs;
use crate::launch::BaseEnvironment;
use crate::localize::Cache;
use crate::service::ContainerService;
use crate::state::{NodeContext, State};
use crate::sweeper::{Sweeper, new_mark};
use crate::tracker::{Interruption, Tracker};
use crate::{NodeOptions, blocking, logs, processes, while_doing};

/// How long a starting node tries to reach the manager.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const START_RETRY: Duration = Duration::from_millis(100);
const LOG_CHECK_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A port, a directory or the sweeper.
    #[error("the embedded node {0}")]
    Local(io::Error),
    #[error("the embedded node cannot register with the manager at {tracker}: {reason}")]
    Registration { tracker: String, reason: String },
}

/// A running node. Dropping it stops it in the background.
pub struct Node {
    id: NodeId,
    http_port: u16,
    stop: DropGuard,
    /// Why the node stopped, once it has.
    ended: watch::Receiver<Option<String>>,
}

impl Node {
    /// Resolves once the manager has answered the node's first heartbeat.
    pub async fn start(options: NodeOptions) -> Result<Node, StartError> {
        let (node, rpc, http) = assemble(options).await.map_err(StartError::Local)?;
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        let mut tracker = Tracker::new(node.clone());
        if let Err(error) = first_report(&mut tracker).await {
            let tracker = node.options.tracker.clone();
            close(node).await;
            return Err(StartError::Registration { tracker, reason: error.to_string() });
        }
        let (id, http_port) = (node.id.clone(), node.http_port);
        let (publish, ended) = watch::channel(None);
        tokio::spawn(async move {
            publish.send_replace(Some(run(node, tracker, rpc, http, stop).await));
        });
        Ok(Node { id, http_port, stop: guard, ended })
    }

    pub fn id(&self) -> &NodeId {
        &self.id
    }

    pub fn http_port(&self) -> u16 {
        self.http_port
    }

    /// Resolves, with the reason, if the manager tells the node to shut down and it has done so.
    pub async fn dismissed(&self) -> String {
        let mut ended = self.ended.clone();
        let why = ended.wait_for(Option::is_some).await.ok().and_then(|why| why.clone());
        why.unwrap_or_else(|| "the node failed".to_owned())
    }

    /// Kills all containers, removes their files but for the logs, and unregisters.
    pub async fn stop(mut self) {
        drop(self.stop);
        let _ = self.ended.wait_for(Option::is_some).await;
    }
}

async fn assemble(options: NodeOptions) -> io::Result<(Arc<NodeContext>, Listener, Listener)> {
    let listen = async |port| {
        let address = SocketAddr::new(options.bind, port);
        let socket = TcpListener::bind(address).await;
        let socket = socket.map_err(while_doing(format!("cannot listen on {address}")));
        socket.map(|socket| Listener::new(socket, options.host.as_str(), options.admission))
    };
    let (rpc, http) = (listen(options.rpc_port).await?, listen(options.http_port).await?);
    let id = NodeId { host: options.host.clone(), port: rpc.local_addr()?.port() };
    let http_port = http.local_addr()?.port();
    let node = blocking(move || {
        let dirs = Dirs::open(&options.local_dir, &options.log_dir)?;
        let mark = new_mark(id.port);
        let sweeper = match &options.sweeper {
            Some((program, arguments)) => Sweeper::start(program, arguments, &mark)
                .map_err(while_doing(format!("cannot start {}", program.display())))?,
            None => Sweeper::default(),
        };
        let chores = TaskTracker::new();
        let cache = Cache::new(dirs.resources(), options.archive_limits, chores.clone());
        Ok(NodeContext {
            environment: BaseEnvironment::new(&options),
            options,
            id,
            http_port,
            dirs,
            mark,
            sweeper,
            scans: watch::Sender::new(Arc::default()),
            news: Notify::new(),
            chores,
            state: Mutex::new(State::new(cache)),
        })
    });
    Ok((Arc::new(node.await?), rpc, http))
}

async fn first_report(tracker: &mut Tracker) -> Result<(), Interruption> {
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        match tracker.report().await {
            Err(Interruption::Failed(error))
                if error.refusal_kind().is_none() && Instant::now() < deadline =>
            {
                sleep(START_RETRY).await;
            }
            outcome => return outcome,
        }
    }
}

/// Serves until told to stop, cleans up, and gives the reason.
async fn run(
    node: Arc<NodeContext>,
    mut tracker: Tracker,
    rpc: Listener,
    http: Listener,
    stop: CancellationToken,
) -> String {
    let service = Arc::new(ContainerService(node.clone()));
    let rpc = tokio::spawn(heddle_wire::serve(rpc, service, stop.clone()));
    let http =
        tokio::spawn(stop.clone().run_until_cancelled_owned(logs::serve(http, node.clone())));
    let upkeep = async { tokio::join!(processes::publish_scans(&node.scans), expire_logs(&node)) };
    let dismissal = tokio::select! {
        () = stop.cancelled() => None,
        _ = upkeep => None,
        why = tracker.run() => Some(why),
    };
    stop.cancel();
    node.end_all().await;
    match &dismissal {
        Some(why) => tracing::warn!("the manager shut the embedded node down: {why}"),
        None => tracker.unregister().await,
    }
    let _ = tokio::join!(rpc, http);
    close(node).await;
    dismissal.unwrap_or_else(|| "the node was stopped".to_owned())
}

async fn close(node: Arc<NodeContext>) {
    if let Err(error) = blocking(move || node.sweeper.finish().and(node.dirs.close())).await {
        tracing::warn!("the embedded node did not stop cleanly: {error}");
    }
}

async fn expire_logs(node: &NodeContext) {
    loop {
        let (logs, retention) = (node.dirs.logs.clone(), node.options.log_retention);
        let running: Vec<AppId> = node.state().apps.keys().copied().collect();
        if let Err(error) = blocking(move || logs.expire(&running, retention)).await {
            tracing::warn!("cannot remove old logs: {error}");
        }
        sleep(retention.clamp(Duration::from_secs(1), LOG_CHECK_INTERVAL)).await;
    }
}

//! The player's calls, sent over RPC.

use std::collections::HashMap;
use std::mem::take;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use heddle_model::{
    AppId, AppReport, AttemptId, ContainerReport, HeartbeatReply, NodeHeartbeat, NodeRegistration,
    QueuePath, ResourceTypes, Submission, UserName,
};
use heddle_wire::convert::{RegisterNodeResponse, Wire};
use heddle_wire::{Client, Login};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::Mutex;

use super::clients::{Clients, demand};
use super::masters::Session;
use super::port::NodePort;
use super::{malformed, prepare, rest};
use crate::play::{
    Accepted, Driver, ManagerRefusal, Master, NodeRequest, QueueFigures, QueueView, Unseen, Verdict,
};
use crate::scenario::Edit;
use crate::{Error, Scenario};

/// Up to this many nodes or AMs call strictly in file order. Each further lot adds a call in flight.
const CALLERS_IN_ORDER: usize = 64;
/// The most calls in flight, which is fewer than a stock manager's call queue holds.
const MOST_IN_FLIGHT: usize = 128;

pub struct Endpoints {
    pub tracker: SocketAddr,
    pub scheduler: SocketAddr,
    /// The web address, or `None` if it is not on loopback.
    pub web: Option<SocketAddr>,
    /// Each node's own.
    pub ports: Vec<u16>,
    /// How many connections nodes and AMs may keep open between them.
    pub connections: usize,
}

pub struct Replayer<'a> {
    scenario: &'a Scenario,
    dir: &'a Path,
    types: &'a ResourceTypes,
    runtime: &'a Runtime,
    clients: Clients,
    nodes: &'a NodePort,
    endpoints: Endpoints,
    /// A client for each node, as far as descriptors allow. Further nodes share them.
    trackers: Vec<Mutex<Client>>,
    sessions: HashMap<AttemptId, Session>,
    /// What the REST API showed at this instant.
    scheduler_page: Option<Result<Value, Unseen>>,
    time_zero: Option<Instant>,
    pub worst_lag: Duration,
}

/// Runs `call` for each item, a few at a time, and gives the results in order.
async fn for_each<I, T, F: Future<Output = Result<T, Error>>>(
    items: Vec<I>,
    call: impl FnMut(I) -> F,
) -> Result<Vec<T>, Error> {
    let in_flight = items.len().div_ceil(CALLERS_IN_ORDER).clamp(1, MOST_IN_FLIGHT);
    stream::iter(items).map(call).buffered(in_flight).try_collect().await
}

impl<'a> Replayer<'a> {
    pub fn new(
        scenario: &'a Scenario,
        dir: &'a Path,
        types: &'a ResourceTypes,
        runtime: &'a Runtime,
        clients: Clients,
        nodes: &'a NodePort,
        endpoints: Endpoints,
    ) -> Replayer<'a> {
        let connect = |_| Mutex::new(Client::new(endpoints.tracker, Login::user("yarn")));
        let trackers = scenario.nodes.len().min(endpoints.connections / 2).max(1);
        Replayer {
            trackers: (0..trackers).map(connect).collect(),
            sessions: HashMap::new(),
            scheduler_page: None,
            time_zero: None,
            worst_lag: Duration::ZERO,
            scenario,
            dir,
            types,
            runtime,
            clients,
            nodes,
            endpoints,
        }
    }

    fn tracker(&self, node: usize) -> &Mutex<Client> {
        &self.trackers[node % self.trackers.len()]
    }

    fn session(&mut self, attempt: AttemptId) -> Result<Session, Error> {
        self.sessions.remove(&attempt).map(Ok).unwrap_or_else(|| {
            let token = self.nodes.state().master_tokens.remove(&attempt);
            let token = token.ok_or_else(|| Error::Play(format!("{attempt} has no token")))?;
            Ok(Session::new(self.endpoints.scheduler.to_string(), token))
        })
    }
}

impl Driver for Replayer<'_> {
    const IS_REAL_TIME: bool = true;

    fn wait_until(&mut self, time: Duration) -> Result<(), Error> {
        let due = *self.time_zero.get_or_insert_with(Instant::now) + time;
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        self.worst_lag = self.worst_lag.max(due.elapsed());
        self.scheduler_page = None;
        Ok(())
    }

    fn port_of(&self, node: usize) -> u16 {
        self.endpoints.ports[node]
    }

    fn register_nodes(
        &mut self,
        nodes: Vec<(usize, NodeRegistration)>,
    ) -> Result<Vec<Result<(), ManagerRefusal>>, Error> {
        self.runtime.block_on(for_each(nodes, async |(index, registration)| {
            let request = registration.to_proto(self.types);
            let response = demand(&mut *self.tracker(index).lock().await, &request).await?;
            let registered = RegisterNodeResponse::try_from(response)
                .map_err(|refusal| ManagerRefusal(refusal.message));
            Ok(registered.map(|registered| {
                self.nodes.state().note_registration(registration.id, registered)
            }))
        }))
    }

    fn node_heartbeats(
        &mut self,
        heartbeats: Vec<(usize, NodeHeartbeat)>,
    ) -> Result<Vec<HeartbeatReply>, Error> {
        self.runtime.block_on(for_each(heartbeats, async |(index, heartbeat)| {
            let mut request = heartbeat.to_proto(self.types);
            self.nodes.state().name_keys(&mut request);
            let mut response = demand(&mut *self.tracker(index).lock().await, &request).await?;
            self.nodes.state().take_keys(&mut response);
            HeartbeatReply::try_from(response).map_err(malformed)
        }))
    }

    fn node_requests(&mut self) -> Vec<NodeRequest> {
        take(&mut self.nodes.state().requests)
    }

    fn master_heartbeats(&mut self, masters: Vec<&mut Master>) -> Result<(), Error> {
        let mut callers = Vec::new();
        for (number, master) in masters.into_iter().enumerate() {
            let stays_connected = self.trackers.len() + number < self.endpoints.connections;
            callers.push((self.session(master.attempt)?, master, stays_connected));
        }
        let (nodes, types) = (self.nodes, self.types);
        let sessions = self.runtime.block_on(for_each(callers, async |caller| {
            let (mut session, master, stays_connected) = caller;
            session.heartbeat(master, nodes, types).await?;
            if !stays_connected {
                session.disconnect();
            }
            Ok(master.is_alive().then_some((master.attempt, session)))
        }))?;
        self.sessions = sessions.into_iter().flatten().collect();
        Ok(())
    }

    fn admin(&self) -> UserName {
        self.clients.admin.clone()
    }

    fn new_app(&mut self, user: &UserName) -> Result<AppId, Error> {
        Ok(self.runtime.block_on(self.clients.new_app(user))?.0)
    }

    fn submit(&mut self, submission: Submission, user: &UserName) -> Verdict<Accepted> {
        let answer = self.runtime.block_on(self.clients.submit(&submission, user))?;
        Ok(answer.map(|(report, token)| {
            let unmanaged = report.attempt.zip(token).filter(|_| report.unmanaged);
            self.nodes.state().master_tokens.extend(unmanaged.clone());
            Accepted { report: Arc::new(report), unmanaged: unmanaged.map(|(id, _)| id) }
        }))
    }

    fn kill(&mut self, app: AppId, user: &UserName) -> Verdict {
        self.runtime.block_on(self.clients.kill(app, user))
    }

    fn move_app(&mut self, app: AppId, queue: &str, user: &UserName) -> Verdict {
        self.runtime.block_on(self.clients.move_app(app, queue, user))
    }

    fn refresh(&mut self, edit: &Edit) -> Verdict {
        prepare::edit(self.dir, edit, self.scenario)?;
        self.runtime.block_on(self.clients.refresh())
    }

    fn app_reports(&mut self) -> Result<Vec<Arc<AppReport>>, Error> {
        Ok(self.runtime.block_on(self.clients.app_reports())?.into_iter().map(Arc::new).collect())
    }

    fn containers(&mut self, attempts: &[AttemptId]) -> Result<Vec<Vec<ContainerReport>>, Error> {
        attempts.iter().map(|id| self.runtime.block_on(self.clients.containers(*id))).collect()
    }

    fn queues(&mut self) -> Result<Vec<QueueView>, Error> {
        self.runtime.block_on(self.clients.queues())
    }

    fn queue_figures(&mut self, queue: &QueuePath) -> Result<QueueFigures, Error> {
        let info = self.runtime.block_on(self.clients.queue(queue.as_str()))?;
        // Heddle tells both over RPC.
        if let (Some(largest), Some(share)) = (info.largest_container, info.partitions.first()) {
            let (fair_share, max_container_memory) =
                (Ok(share.guarantee.memory), Ok(largest.memory));
            return Ok(QueueFigures { fair_share, max_container_memory });
        }
        // The Capacity Scheduler's page shows the queue's own limit, even above the largest node.
        let (_, largest) = self.runtime.block_on(self.clients.new_app(&self.admin()))?;
        let web = self.endpoints.web.ok_or(Unseen::NotOnLoopback);
        let page = self.scheduler_page.get_or_insert_with(|| rest::scheduler(web?));
        let memory =
            |fields| rest::memory(page.as_ref().map_err(Unseen::clone)?, queue.as_str(), fields);
        Ok(QueueFigures {
            fair_share: memory(&["fairResources"]),
            max_container_memory: memory(&["maximumAllocation", "maxContainerAllocation"])
                .map(|own| own.min(largest)),
        })
    }

    /// Hadoop's RPC has no such call.
    fn waits(&mut self, _: AppId) -> Vec<String> {
        Vec::new()
    }
}

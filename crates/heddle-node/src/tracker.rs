//! The node's side of registration and heartbeats.

use std::sync::Arc;
use std::time::Duration;

use heddle_model::*;
use heddle_wire::convert::{RegisterNodeResponse, Wire, container_status, priority};
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, ContainerClaim, Login, MasterKey};

use crate::state::{Keys, NodeContext};

/// The exit status of a process that SIGTERM has ended.
const SIGNALLED: ExitStatus = ExitStatus(143);
/// The Hadoop release whose protocol the node speaks. A manager may demand a minimum.
const VERSION: &str = "3.4.2";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    /// Trying again may help.
    #[error(transparent)]
    Failed(#[from] CallError),
    /// The manager will not have this node.
    #[error("{0}")]
    Dismissed(String),
}

enum Standing {
    Unregistered,
    Registered {
        response_id: i32,
    },
    /// A manager that saw this heartbeat repeats its reply without reading it again, so the retry
    /// must hold nothing new.
    Unanswered(Box<NodeHeartbeatRequestProto>),
}

pub struct Tracker {
    node: Arc<NodeContext>,
    client: Client,
    standing: Standing,
    interval: Duration,
}

impl Tracker {
    pub fn new(node: Arc<NodeContext>) -> Tracker {
        let client = Client::new(&node.options.tracker, Login::user("yarn"));
        let client = client.with_timeout(CALL_TIMEOUT);
        Tracker { node, client, standing: Standing::Unregistered, interval: DEFAULT_INTERVAL }
    }

    /// Heartbeats until the manager dismisses the node, and gives its reason. Containers run on
    /// while the manager is away.
    pub async fn run(&mut self) -> String {
        let mut away = false;
        loop {
            let pause = match self.standing {
                Standing::Registered { .. } => self.interval,
                _ => self.interval.min(DEFAULT_INTERVAL),
            };
            let _ = tokio::time::timeout(pause, self.node.news.notified()).await;
            match self.report().await {
                Ok(()) => away = false,
                Err(Interruption::Dismissed(why)) => return why,
                Err(Interruption::Failed(error)) => {
                    if !std::mem::replace(&mut away, true) {
                        tracing::warn!("the node cannot report, and will keep trying: {error}");
                    }
                }
            }
        }
    }

    /// Sends one heartbeat, registering first if need be.
    pub async fn report(&mut self) -> Result<(), Interruption> {
        let (request, is_usual) = match &self.standing {
            Standing::Unregistered => {
                self.register().await?;
                (self.heartbeat(0), false)
            }
            Standing::Registered { response_id } => (self.heartbeat(*response_id), true),
            Standing::Unanswered(request) => ((**request).clone(), false),
        };
        self.standing = Standing::Unanswered(Box::new(request.clone()));
        let mut response = self.client.call(&request).await?;
        self.take_keys(&mut response);
        self.take_sizes(&response);
        let malformed = |refusal: Refusal| CallError::Remote(refusal.into());
        match HeartbeatReply::try_from(response).map_err(malformed)? {
            HeartbeatReply::Continue(orders) => {
                self.standing = Standing::Registered { response_id: orders.response_id };
                if !orders.next_heartbeat.is_zero() {
                    self.interval = orders.next_heartbeat;
                }
                let sent = NodeHeartbeat::from_proto(request, &self.node.options.types);
                self.obey(orders, sent.map_err(malformed)?.finished);
            }
            HeartbeatReply::Resync(why) => {
                tracing::info!("the node registers again: {why}");
                self.standing = Standing::Unregistered;
                // Not straight after registering, or a manager that always says so is flooded.
                if is_usual {
                    self.node.news.notify_one();
                }
            }
            HeartbeatReply::Shutdown(why) => return Err(Interruption::Dismissed(why)),
        }
        Ok(())
    }

    async fn register(&mut self) -> Result<(), Interruption> {
        let response = self.client.call(&self.registration()).await?;
        let registered = RegisterNodeResponse::try_from(response)
            .map_err(|refusal| Interruption::Dismissed(refusal.message))?;
        let mut state = self.node.state();
        state.manager_id = registered.manager_id;
        state.container_keys.roll(registered.container_key);
        state.nm_keys.roll(registered.nm_key);
        Ok(())
    }

    pub async fn unregister(&mut self) {
        let request = UnRegisterNodeManagerRequestProto { node_id: Some((&self.node.id).into()) };
        if !matches!(
            tokio::time::timeout(UNREGISTER_TIMEOUT, self.client.call(&request)).await,
            Ok(Ok(_))
        ) {
            tracing::debug!("the manager did not hear that the node stopped");
        }
    }

    fn registration(&self) -> RegisterNodeManagerRequestProto {
        let (options, state) = (&self.node.options, self.node.state());
        let registration = NodeRegistration {
            address: None,
            physical_cores: None,
            logs: Vec::new(),
            id: self.node.id.clone(),
            http_port: self.node.http_port,
            size: options.size.clone(),
            version: VERSION.to_owned(),
            label: None,
            running: Vec::new(),
            finished: Vec::new(),
            apps: state.apps.keys().copied().collect(),
        };
        // A manager that has restarted rebuilds its accounts from these.
        let containers = state.containers.values().map(|container| {
            let (claim, size) = (&container.claim, container.claim.size.to_proto(&options.types));
            let status = container_status(claim.id, &size, container.finished());
            NmContainerStatusProto {
                container_id: status.container_id,
                container_state: status.state,
                resource: Some(size),
                priority: priority(claim.key.priority),
                diagnostics: status.diagnostics,
                container_exit_status: status.exit_status,
                creation_time: claim.created.0.try_into().ok(),
                node_label_expression: Some(claim.label.to_string()),
                execution_type: status.execution_type,
                allocation_request_id: Some(claim.key.id),
                version: claim.version.try_into().ok(),
                allocation_tags: claim.tags.iter().map(ToString::to_string).collect(),
            }
        });
        let container_statuses = containers.collect();
        RegisterNodeManagerRequestProto {
            container_statuses,
            ..registration.to_proto(&options.types)
        }
    }

    fn heartbeat(&self, response_id: i32) -> NodeHeartbeatRequestProto {
        let mut state = self.node.state();
        // The manager takes back a growth that no node confirms. A heartbeat is sent until it is
        // answered, so each growth is in one.
        let grown = state.containers.iter_mut().filter_map(|(id, container)| {
            std::mem::take(&mut container.has_grown).then(|| (*id, container.claim.size.clone()))
        });
        let mut request = NodeHeartbeat {
            grown: grown.collect(),
            gauges: NodeGauges::default(),
            logs: Vec::new(),
            id: self.node.id.clone(),
            response_id,
            running: Vec::new(),
            finished: Vec::new(),
            healthy: true,
            health_report: String::new(),
            label: None,
        }
        .to_proto(&self.node.options.types);
        let statuses = state.containers.iter().map(|(id, container)| {
            let size = container.claim.size.to_proto(&self.node.options.types);
            container_status(*id, &size, container.finished())
        });
        request.node_status.get_or_insert_default().containers_statuses = statuses.collect();
        // The manager compares ids only, so the secrets need not travel again.
        let known = |keys: &Keys| {
            let key_id = Some(keys.0.first()?.id());
            Some(MasterKeyProto { key_id, bytes: Some(Vec::new()) })
        };
        request.last_known_container_token_master_key = known(&state.container_keys);
        request.last_known_nm_token_master_key = known(&state.nm_keys);
        request
    }

    fn take_keys(&self, response: &mut NodeHeartbeatResponseProto) {
        let roll = |keys: &mut Keys, key: Option<MasterKeyProto>| {
            if let Some(key) = key.and_then(|key| MasterKey::try_from(key).ok()) {
                keys.roll(key);
            }
        };
        let mut state = self.node.state();
        roll(&mut state.container_keys, response.container_token_master_key.take());
        roll(&mut state.nm_keys, response.nm_token_master_key.take());
    }

    fn take_sizes(&self, response: &NodeHeartbeatResponseProto) {
        let keys = self.node.state().container_keys.0.clone();
        let containers = response.containers_to_update.iter();
        for token in containers.filter_map(|container| container.container_token.as_ref()) {
            let refusal = match ContainerClaim::verify(token, &keys, &self.node.options.types) {
                Ok(claim) => self.node.resize(claim).err().map(|refusal| refusal.to_string()),
                Err(error) => Some(error.message),
            };
            if let Some(why) = refusal {
                tracing::debug!("the node keeps a container's size: {why}");
            }
        }
    }

    /// `reported` are the finished containers that the manager has now heard of.
    fn obey(&self, orders: HeartbeatResponse, reported: Vec<FinishedContainer>) {
        let mut state = self.node.state();
        for id in &orders.kill {
            if let Some(container) = state.containers.get_mut(id) {
                container.stop(ExitStatus::KILLED_BY_MANAGER, "The manager killed the container.");
            }
        }
        for (id, _) in orders.signals.iter().filter(|(_, signal)| *signal != Signal::DumpThreads) {
            if let Some(container) = state.containers.get_mut(id) {
                container.stop(SIGNALLED, "A client had the container stopped.");
            }
        }
        // No AM is left to acknowledge the containers of an application that has gone.
        let orphans =
            reported.iter().map(|c| c.id).filter(|id| !state.apps.contains_key(&id.app()));
        for id in orphans.chain(orders.forget).collect::<Vec<_>>() {
            if state.containers.get(&id).is_some_and(|container| container.finished().is_some()) {
                state.containers.remove(&id);
            }
        }
        state.forget_expired_tokens();
        drop(state);
        orders.clean_up.into_iter().for_each(|app| self.node.end_app(app));
    }
}

//! The container-management side of the simulated nodes. The nodes of a rack share one port: a
//! caller's NM token says which of them it means.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use heddle_model::{AttemptId, ContainerId, NodeId, ResourceTypes, Timestamp};
use heddle_wire::convert::{RegisterNodeResponse, present};
use heddle_wire::proto::*;
use heddle_wire::{
    ContainerCall, ContainerClaim, Credentials, Identity, MasterKey, Message, Peer, RemoteError,
    Reply, Service, TokenId, TokenKind, class,
};
use parking_lot::{Mutex, MutexGuard};

use crate::play::NodeRequest;

pub struct NodePort {
    types: ResourceTypes,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    nodes: HashSet<NodeId>,
    manager_id: i64,
    container_keys: Vec<MasterKey>,
    nm_keys: Vec<MasterKey>,
    /// The AMRM tokens of AMs that have not called the manager yet.
    pub master_tokens: HashMap<AttemptId, TokenProto>,
    pub requests: Vec<NodeRequest>,
}

fn invalid(message: String) -> RemoteError {
    RemoteError::new(class::INVALID_TOKEN, message)
}

/// The newest key comes last.
fn learn(keys: &mut Vec<MasterKey>, key: Option<MasterKey>) {
    keys.extend(key.filter(|key| keys.iter().all(|known| known.id() != key.id())));
}

impl State {
    pub fn note_registration(&mut self, node: NodeId, registered: RegisterNodeResponse) {
        self.nodes.insert(node);
        self.manager_id = registered.manager_id;
        learn(&mut self.container_keys, Some(registered.container_key));
        learn(&mut self.nm_keys, Some(registered.nm_key));
    }

    /// Says which keys the nodes have. The manager compares ids only.
    pub fn name_keys(&self, request: &mut NodeHeartbeatRequestProto) {
        let newest = |keys: &[MasterKey]| {
            Some(MasterKeyProto { key_id: Some(keys.last()?.id()), bytes: Some(Vec::new()) })
        };
        request.last_known_container_token_master_key = newest(&self.container_keys);
        request.last_known_nm_token_master_key = newest(&self.nm_keys);
    }

    pub fn take_keys(&mut self, response: &mut NodeHeartbeatResponseProto) {
        let take = |key: &mut Option<MasterKeyProto>| key.take()?.try_into().ok();
        learn(&mut self.container_keys, take(&mut response.container_token_master_key));
        learn(&mut self.nm_keys, take(&mut response.nm_token_master_key));
    }

    fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        if !token.node.as_ref().is_some_and(|node| self.nodes.contains(node)) {
            return Err(invalid("the NM token is for no node of this scenario".to_owned()));
        }
        let key = self.nm_keys.iter().find(|key| key.id() == token.key_id);
        key.ok_or_else(|| invalid(format!("the nodes have no key {}", token.key_id)))?
            .password(token)
    }
}

impl NodePort {
    pub fn new(types: ResourceTypes) -> NodePort {
        NodePort { types, state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Proves an NM token as a connection to the port would.
    pub fn log_in(&self, token: &TokenProto) -> Result<TokenId, RemoteError> {
        let id = TokenId::decode(TokenKind::Nm, &token.identifier)?;
        if self.state().password(&id)? == token.password {
            Ok(id)
        } else {
            Err(invalid("the NM token's signature is wrong".to_owned()))
        }
    }

    /// What a container token claims, if it is genuine and `caller` may start that container.
    pub fn verify(
        &self,
        caller: &TokenId,
        token: Option<&TokenProto>,
    ) -> Result<ContainerClaim, RemoteError> {
        let state = self.state();
        let token = present(token, "a container token")?;
        let claim = ContainerClaim::verify(token, &state.container_keys, &self.types)?;
        let fault = if claim.id.app() != caller.attempt.app {
            "belongs to another application"
        } else if caller.node.as_ref() != Some(&claim.node) {
            "is for another node"
        } else if claim.manager_id != state.manager_id {
            "is from another manager"
        } else if claim.expires < Timestamp::from(SystemTime::now()) {
            "has expired"
        } else {
            return Ok(claim);
        };
        Err(invalid(format!("the token of {} {fault}", claim.id)))
    }

    fn start(
        &self,
        caller: &TokenId,
        request: &StartContainerRequestProto,
    ) -> Result<ContainerId, RemoteError> {
        let claim = self.verify(caller, request.container_token.as_ref())?;
        let refuse = |why: String| RemoteError::new(class::YARN, why);
        let context = ContainerLaunchContextProto::decode(request.container_launch_context())
            .map_err(|error| refuse(format!("the launch context is malformed: {error}")))?;
        let credentials =
            Credentials::decode(context.tokens()).map_err(|e| refuse(e.to_string()))?;
        let token = credentials.token_of_kind(TokenKind::AmRm.as_str()).ok_or_else(|| {
            refuse(format!("the launch context of {} has no AMRM token for its AM", claim.id))
        })?;
        let mut state = self.state();
        state.master_tokens.insert(claim.id.attempt, token.clone());
        let ContainerClaim { id, key, size, label, version, created, node, tags, .. } = claim;
        let container =
            heddle_model::RunningContainer { id, key, size, label, version, created, tags };
        state.requests.push(NodeRequest::StartMaster { node, container });
        Ok(id)
    }

    fn stop(&self, caller: &TokenId, id: ContainerIdProto) -> Result<(), RemoteError> {
        let container = ContainerId::try_from(id)?;
        let node = caller.node.clone().filter(|_| container.app() == caller.attempt.app);
        let node = node.ok_or_else(|| invalid(format!("{container} is not the caller's")))?;
        self.state().requests.push(NodeRequest::Stop { node, container });
        Ok(())
    }
}

impl Service for NodePort {
    type Call = ContainerCall;
    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::Nm);

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.state().password(token)
    }

    async fn call(&self, peer: &Peer, call: ContainerCall) -> Result<Reply, RemoteError> {
        let Identity::Token(caller) = &peer.identity else {
            return Err(RemoteError::new(class::ACCESS_CONTROL, "an NM token is needed"));
        };
        match call {
            ContainerCall::StartContainers(request, reply) => {
                let mut response = StartContainersResponseProto::default();
                for request in &request.start_container_request {
                    response.succeeded_requests.push(self.start(caller, request)?.into());
                }
                Ok(reply.with(response))
            }
            ContainerCall::StopContainers(request, reply) => {
                request.container_id.iter().try_for_each(|id| self.stop(caller, *id))?;
                let succeeded_requests = request.container_id;
                Ok(reply
                    .with(StopContainersResponseProto { succeeded_requests, ..Default::default() }))
            }
            ContainerCall::GetContainerStatuses(..) | ContainerCall::UpdateContainer(..) => Err(
                RemoteError::new(class::YARN, "a simulated node only starts and stops containers"),
            ),
        }
    }
}

//! The container-management port.

use std::sync::Arc;

use heddle_model::{ContainerId, ExitStatus};
use heddle_wire::convert::{Wire, container_status, present};
use heddle_wire::proto::*;
use heddle_wire::*;

use crate::refusal::ContainerRefusal;
use crate::state::NodeContext;

pub struct ContainerService(pub Arc<NodeContext>);

impl Service for ContainerService {
    type Call = ContainerCall;
    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::Nm);

    fn security(&self) -> PortSecurity {
        PortSecurity { kerberos: None, protection: self.0.options.protection.clone() }
    }

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        let invalid = |message| RemoteError::new(class::INVALID_TOKEN, message);
        if token.node.as_ref() != Some(&self.0.id) {
            return Err(invalid(format!("the NM token is not for this node, {}", self.0.id)));
        }
        let password = self.0.state().nm_key(token).map(|key| key.sign(&token.bytes));
        password.ok_or_else(|| invalid(format!("this node has no key {}", token.key_id)))
    }

    async fn call(&self, peer: &Peer, call: ContainerCall) -> Result<Reply, RemoteError> {
        let Identity::Token(caller) = &peer.identity else {
            return Err(RemoteError::new(class::ACCESS_CONTROL, "an NM token is needed"));
        };
        Ok(match call {
            ContainerCall::StartContainers(request, reply) => {
                reply.with(self.start(caller, request)?)
            }
            ContainerCall::StopContainers(request, reply) => reply.with(self.stop(caller, request)),
            ContainerCall::UpdateContainer(request, reply) => {
                reply.with(self.resize(caller, request)?)
            }
            ContainerCall::GetContainerStatuses(request, reply) => {
                let (status, failed_requests) = self.for_each(caller, request.container_id, |id| {
                    let state = self.0.state();
                    let container = state.containers.get(&id)?;
                    let size = container.claim.size.to_proto(&self.0.options.types);
                    Some(container_status(id, &size, container.finished()))
                });
                reply.with(GetContainerStatusesResponseProto { status, failed_requests })
            }
        })
    }
}

impl ContainerService {
    /// A token that is not genuine fails the whole call, before anything is started.
    fn start(
        &self,
        caller: &TokenId,
        request: StartContainersRequestProto,
    ) -> Result<StartContainersResponseProto, RemoteError> {
        let (node, requests) = (&self.0, request.start_container_request);
        let keys = node.state().container_keys.0.clone();
        let verify = |request: &StartContainerRequestProto| {
            let token = present(request.container_token.as_ref(), "a container token")?;
            ContainerClaim::verify(token, &keys, &node.options.types)
        };
        let claims = requests.iter().map(verify).collect::<Result<Vec<_>, _>>()?;
        let mut response = StartContainersResponseProto::default();
        for (claim, request) in claims.into_iter().zip(requests) {
            let id = claim.id;
            let started = check_owner(caller, id).and_then(|()| {
                let context =
                    ContainerLaunchContextProto::decode(request.container_launch_context())
                        .map_err(|error| ContainerRefusal::MalformedContext(error.to_string()))?;
                node.start(caller, claim, context)
            });
            match started {
                Ok(()) => response.succeeded_requests.push(id.into()),
                Err(why) => response.failed_requests.push(failure(id.into(), why)),
            }
        }
        Ok(response)
    }

    /// A token that is not genuine fails the whole call, before anything is resized.
    fn resize(
        &self,
        caller: &TokenId,
        request: ContainerUpdateRequestProto,
    ) -> Result<ContainerUpdateResponseProto, RemoteError> {
        let (node, tokens) = (&self.0, request.update_container_token);
        let keys = node.state().container_keys.0.clone();
        let verify = |token| ContainerClaim::verify(token, &keys, &node.options.types);
        let mut response = ContainerUpdateResponseProto::default();
        for claim in tokens.iter().map(verify).collect::<Result<Vec<_>, _>>()? {
            let id = claim.id;
            match check_owner(caller, id).and_then(|()| node.resize(claim)) {
                Ok(()) => response.succeeded_requests.push(id.into()),
                Err(why) => response.failed_requests.push(failure(id.into(), why)),
            }
        }
        Ok(response)
    }

    fn stop(
        &self,
        caller: &TokenId,
        request: StopContainersRequestProto,
    ) -> StopContainersResponseProto {
        let (succeeded_requests, failed_requests) =
            self.for_each(caller, request.container_id, |id| {
                let mut state = self.0.state();
                if let Some(container) = state.containers.get_mut(&id) {
                    let why = "The container was stopped on its application's behalf.";
                    container.stop(ExitStatus::KILLED_BY_MASTER, why);
                }
                // One that has ended and been forgotten is as stopped as the caller could wish.
                state.has_started(id).then(|| id.into())
            });
        StopContainersResponseProto { succeeded_requests, failed_requests }
    }

    /// Acts on each of the caller's containers, and refuses other ids and those that give `None`.
    fn for_each<T>(
        &self,
        caller: &TokenId,
        ids: Vec<ContainerIdProto>,
        act: impl Fn(ContainerId) -> Option<T>,
    ) -> (Vec<T>, Vec<ContainerExceptionMapProto>) {
        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for given in ids {
            let outcome = ContainerId::try_from(given)
                .map_err(|error| ContainerRefusal::MalformedId(error.message))
                .and_then(|id| {
                    check_owner(caller, id)?;
                    act(id).ok_or(ContainerRefusal::Unknown(id))
                });
            match outcome {
                Ok(outcome) => done.push(outcome),
                Err(why) => failed.push(failure(given, why)),
            }
        }
        (done, failed)
    }
}

fn check_owner(caller: &TokenId, id: ContainerId) -> Result<(), ContainerRefusal> {
    if id.app() != caller.attempt.app {
        return Err(ContainerRefusal::NotOwned { id, caller: caller.attempt.app });
    }
    Ok(())
}

fn failure(id: ContainerIdProto, why: ContainerRefusal) -> ContainerExceptionMapProto {
    let exception = Some(RemoteError::new(class::YARN, why.to_string()).into());
    ContainerExceptionMapProto { container_id: Some(id), exception }
}

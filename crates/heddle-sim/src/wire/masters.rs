//! An AM's calls over RPC.

use std::collections::HashMap;
use std::time::Instant;

use heddle_model::{
    AllocateReply, AllocateRequest, NodeId, RefusalKind, ResourceTypes, UnregisterRequest,
};
use heddle_wire::convert::{Wire, present, required};
use heddle_wire::proto::*;
use heddle_wire::{CallError, Client, Login, RemoteError, TokenId, class};

use super::port::NodePort;
use super::{MANAGER_TIMEOUT, POLL};
use crate::Error;
use crate::play::{Answer, Call, Master};

/// One attempt's connection to the manager.
pub struct Session {
    address: String,
    token: TokenProto,
    client: Client,
    /// The proved NM token for each node. A manager sends each only once.
    nm_tokens: HashMap<NodeId, TokenId>,
}

impl Session {
    pub fn new(address: String, token: TokenProto) -> Session {
        let client = Client::new(&address, Login::Token(token.clone()));
        Session { address, token, client, nm_tokens: HashMap::new() }
    }

    /// Frees the descriptor. The next call connects again.
    pub fn disconnect(&mut self) {
        self.client = Client::new(&self.address, Login::Token(self.token.clone()));
    }

    pub async fn heartbeat(
        &mut self,
        master: &mut Master<'_>,
        nodes: &NodePort,
        types: &ResourceTypes,
    ) -> Result<(), Error> {
        while let Some(call) = master.next_call() {
            let answer = match call {
                Call::Register(registration) => {
                    let request = RegisterApplicationMasterRequestProto::from(&registration);
                    self.client.call(&request).await.map(|_| Answer::Registered)
                }
                Call::Finish(unregistration) => {
                    self.finish(&unregistration).await.map(|()| Answer::Finished)
                }
                Call::Allocate(request) => match self.allocate(&request, nodes, types).await {
                    Ok(reply) => {
                        master.take(Answer::Allocated(&reply))?;
                        continue;
                    }
                    Err(error) => Err(error),
                },
            };
            master.take(match answer {
                Ok(answer) => answer,
                // A manager forgets the token of an attempt that has ended.
                Err(CallError::Remote(error)) if error.class == class::INVALID_TOKEN => {
                    Answer::Refused(RefusalKind::AttemptNotFound.because(error.summary()))
                }
                Err(CallError::Remote(error)) => Answer::Refused(error.into()),
                Err(CallError::Io(error)) => return Err(super::unreachable(&self.address, &error)),
            })?;
        }
        Ok(())
    }

    async fn finish(&mut self, unregistration: &UnregisterRequest) -> Result<(), CallError> {
        let (request, started) =
            (FinishApplicationMasterRequestProto::from(unregistration), Instant::now());
        while !self.client.call(&request).await?.is_unregistered() {
            if started.elapsed() > MANAGER_TIMEOUT {
                return Err(
                    std::io::Error::other("it does not confirm that an AM has ended").into()
                );
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    async fn allocate(
        &mut self,
        request: &AllocateRequest,
        nodes: &NodePort,
        types: &ResourceTypes,
    ) -> Result<AllocateReply, CallError> {
        let mut response = self.client.call(&request.to_proto(types)).await?;
        if let Some(token) = response.am_rm_token.take() {
            self.client.set_login(Login::Token(token.clone()));
            self.token = token;
        }
        let broken =
            |why: String| std::io::Error::other(format!("its reply to an AM is wrong: {why}"));
        self.verify_tokens(&response, nodes).map_err(|error| broken(error.to_string()))?;
        Ok(AllocateReply::from_proto(response, types).map_err(|refusal| broken(refusal.message))?)
    }

    /// AM and node are one process, so a task starts without a connection of its own, which would
    /// take a port each time. Its tokens pass the same checks as those that reach the port.
    fn verify_tokens(
        &mut self,
        response: &AllocateResponseProto,
        nodes: &NodePort,
    ) -> Result<(), RemoteError> {
        for entry in &response.nm_tokens {
            let token = nodes.log_in(present(entry.token.as_ref(), "an NM token")?)?;
            self.nm_tokens.insert(required(entry.node_id.clone(), "a node id")?, token);
        }
        for container in &response.allocated_containers {
            let node: NodeId = required(container.node_id.clone(), "a node id")?;
            let caller = present(self.nm_tokens.get(&node), "the NM token of a container's node")?;
            nodes.verify(caller, container.container_token.as_ref())?;
        }
        Ok(())
    }
}

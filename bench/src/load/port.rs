//! The nodes' own port, at which the manager starts AMs.

use std::collections::HashMap;

use heddle_model::{AppId, Protection, ResourceTypes};
use heddle_wire::convert::{RegisterNodeResponse, present};
use heddle_wire::proto::*;
use heddle_wire::{
    ContainerCall, ContainerClaim, Credentials, Message, Peer, PortSecurity, RemoteError, Reply,
    Service, TokenId, TokenKind, class,
};
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub struct Launch {
    pub claim: ContainerClaim,
    /// The AM's token for the manager.
    pub token: TokenProto,
}

/// All nodes share this, each at an address of its own.
pub struct NodePort {
    types: ResourceTypes,
    protection: Protection,
    keys: Mutex<Option<RegisterNodeResponse>>,
    jobs: Mutex<HashMap<AppId, mpsc::UnboundedSender<Launch>>>,
}

fn refuse(why: impl ToString) -> RemoteError {
    RemoteError::new(class::YARN, why.to_string())
}

impl NodePort {
    pub fn new(types: ResourceTypes, protection: Protection) -> NodePort {
        NodePort { types, protection, keys: Mutex::default(), jobs: Mutex::default() }
    }

    pub fn take_keys(&self, registered: RegisterNodeResponse) {
        *self.keys.lock() = Some(registered);
    }

    pub fn verify(&self, token: &TokenProto) -> Result<ContainerClaim, RemoteError> {
        let keys = self.keys.lock();
        ContainerClaim::verify(token, keys.as_ref().map(|keys| &keys.container_key), &self.types)
    }

    pub fn await_launches(&self, app: AppId) -> mpsc::UnboundedReceiver<Launch> {
        let (sender, launches) = mpsc::unbounded_channel();
        self.jobs.lock().insert(app, sender);
        launches
    }

    pub fn forget(&self, app: AppId) {
        self.jobs.lock().remove(&app);
    }

    fn start(&self, request: &StartContainerRequestProto) -> Result<ContainerIdProto, RemoteError> {
        let claim = self.verify(present(request.container_token.as_ref(), "a token")?)?;
        let context = ContainerLaunchContextProto::decode(request.container_launch_context());
        let credentials = Credentials::decode(context.map_err(refuse)?.tokens()).map_err(refuse)?;
        let token = present(credentials.token_of_kind(TokenKind::AmRm.as_str()), "an AMRM token")?;
        let (id, jobs) = (claim.id, self.jobs.lock());
        let job = present(jobs.get(&id.app()), "a job that waits for this AM")?;
        job.send(Launch { claim, token: token.clone() }).map_err(refuse)?;
        Ok(id.into())
    }
}

impl Service for NodePort {
    type Call = ContainerCall;
    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::Nm);

    fn security(&self) -> PortSecurity {
        PortSecurity { kerberos: None, protection: vec![self.protection] }
    }

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        present(self.keys.lock().as_ref(), "a key")?.nm_key.password(token)
    }

    async fn call(&self, _: &Peer, call: ContainerCall) -> Result<Reply, RemoteError> {
        match call {
            ContainerCall::StartContainers(request, reply) => {
                let started = request.start_container_request.iter().map(|one| self.start(one));
                let succeeded_requests = started.collect::<Result<_, _>>()?;
                Ok(reply.with(StartContainersResponseProto {
                    succeeded_requests,
                    ..Default::default()
                }))
            }
            // Stock stops each AM's container, which has exited or been killed by then.
            ContainerCall::StopContainers(request, reply) => {
                let succeeded_requests = request.container_id;
                Ok(reply
                    .with(StopContainersResponseProto { succeeded_requests, ..Default::default() }))
            }
            _ => Err(refuse("these nodes only start AMs")),
        }
    }
}

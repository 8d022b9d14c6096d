//! The AM protocol. The caller is the attempt that its token names.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_manager::MasterReply;
use heddle_model::{AllocateRequest, AttemptId, Grant, Grantee};
use heddle_wire::convert::Wire;
use heddle_wire::proto::{ContainerProto, FinishApplicationMasterResponseProto, NmTokenProto};
use heddle_wire::{
    Identity, MasterCall, Peer, RemoteError, Reply, Service, TokenId, TokenKind, class,
};

use crate::Shared;

pub(crate) struct MasterService(pub Arc<Shared>);

impl Service for MasterService {
    type Call = MasterCall;

    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::AmRm);

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.0.keys.amrm_password(token)
    }

    async fn call(&self, peer: &Peer, call: MasterCall) -> Result<Reply, RemoteError> {
        let Shared { manager, types, .. } = &*self.0;
        let Identity::Token(token @ TokenId { attempt, .. }) = &peer.identity else {
            return Err(RemoteError::new(
                class::ACCESS_CONTROL,
                "this port takes only AMRM tokens",
            ));
        };
        let attempt = *attempt;
        Ok(match call {
            MasterCall::RegisterApplicationMaster(request, reply) => {
                let registered = manager.call_at_once(move |m| {
                    m.register_master(attempt, request.into())
                        .map(|welcome| (welcome, m.grantee(attempt.app)))
                });
                let (welcome, grantee) = registered.await??;
                let mut response = welcome.to_proto(types);
                if let Some(grantee) = grantee {
                    let containers = welcome
                        .inherited
                        .iter()
                        .zip(&mut response.containers_from_previous_attempts);
                    response.nm_tokens_from_previous_attempts =
                        self.sign(attempt, &grantee, containers);
                }
                reply.with(response)
            }
            MasterCall::Allocate(request, reply) => {
                let request = AllocateRequest::from_proto(request, types)?;
                let answer = manager.around_pass(
                    move |m| m.allocate(attempt, request),
                    move |m, taken| taken.and_then(|()| m.allocate_reply(attempt)),
                );
                let MasterReply { grantee, reply: answer } = answer.await??;
                let mut response = answer.to_proto(types);
                let updated =
                    response.updated_containers.iter_mut().map(|update| &mut update.container);
                let resized = answer.resized.iter().map(|resized| &resized.grant).zip(updated);
                let granted = answer.granted.iter().zip(&mut response.allocated_containers);
                response.nm_tokens = self.sign(attempt, &grantee, granted.chain(resized));
                response.am_rm_token = self.0.keys.newer_amrm_token(token);
                reply.with(response)
            }
            MasterCall::FinishApplicationMaster(request, reply) => {
                manager.call(move |m| m.finish_master(attempt, request.into())).await??;
                tracing::info!("{} finished", attempt.app);
                reply.with(FinishApplicationMasterResponseProto { is_unregistered: Some(true) })
            }
        })
    }
}

impl MasterService {
    /// Gives each container its token, and returns those for their nodes.
    ///
    /// Hadoop sends a node's token only the first time. It goes in every reply that names the node
    /// here, which clients take just as well, and which leaves nothing to remember or to lose.
    fn sign<'a>(
        &self,
        attempt: AttemptId,
        grantee: &Grantee,
        containers: impl Iterator<Item = (&'a Grant, &'a mut ContainerProto)>,
    ) -> Vec<NmTokenProto> {
        let (keys, mut nodes, mut tokens) = (&self.0.keys, BTreeSet::new(), Vec::new());
        for (grant, container) in containers {
            container.container_token = Some(keys.container_token(grant, grantee, false));
            if nodes.insert(&grant.node) {
                let token = Some(keys.nm_token(attempt, grant, &grantee.user));
                tokens.push(NmTokenProto { node_id: Some((&grant.node).into()), token });
            }
        }
        tokens
    }
}

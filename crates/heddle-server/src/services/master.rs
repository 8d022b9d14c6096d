//! The AM protocol. The caller is the attempt that its token names.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_manager::MasterReply;
use heddle_model::AllocateRequest;
use heddle_wire::convert::Wire;
use heddle_wire::proto::{
    AllocateResponseProto, FinishApplicationMasterResponseProto, NmTokenProto,
};
use heddle_wire::{
    Identity, MasterCall, Peer, RemoteError, Reply, Service, TokenId, TokenKind, class,
};

use crate::Shared;

pub(crate) struct MasterService(pub Arc<Shared>);

impl Service for MasterService {
    type Call = MasterCall;

    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::AmRm);

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.0.keys.amrm.password(token)
    }

    async fn call(&self, peer: &Peer, call: MasterCall) -> Result<Reply, RemoteError> {
        let Shared { manager, types, .. } = &*self.0;
        let Identity::Token(TokenId { attempt, .. }) = peer.identity else {
            return Err(RemoteError::new(
                class::ACCESS_CONTROL,
                "this port takes only AMRM tokens",
            ));
        };
        Ok(match call {
            MasterCall::RegisterApplicationMaster(request, reply) => {
                let welcome =
                    manager.call(move |m| m.register_master(attempt, request.into())).await??;
                reply.with(welcome.to_proto(types))
            }
            MasterCall::Allocate(request, reply) => {
                let request = AllocateRequest::from_proto(request, types)?;
                let answer = manager.around_pass(
                    move |m| m.allocate(attempt, request),
                    move |m, taken| taken.and_then(|()| m.allocate_reply(attempt)),
                );
                reply.with(self.with_tokens(&answer.await??))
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
    /// Hadoop sends a node's token only the first time. It goes in every reply that names the node
    /// here, which clients take just as well, and which leaves nothing to remember or to lose.
    fn with_tokens(&self, MasterReply { user, reply }: &MasterReply) -> AllocateResponseProto {
        let (keys, mut nodes) = (&self.0.keys, BTreeSet::new());
        let mut response = reply.to_proto(&self.0.types);
        for (grant, container) in reply.granted.iter().zip(&mut response.allocated_containers) {
            container.container_token = Some(keys.container_token(grant, user, false));
            if nodes.insert(&grant.node) {
                let token = Some(keys.nm_token(grant, user));
                response
                    .nm_tokens
                    .push(NmTokenProto { node_id: Some((&grant.node).into()), token });
            }
        }
        response
    }
}

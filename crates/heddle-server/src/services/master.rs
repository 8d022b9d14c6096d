//! The AM protocol. The caller is the attempt that its token names.

use std::sync::Arc;

use heddle_manager::MasterReply;
use heddle_manager::input::{Allocate, FinishMaster, RegisterMaster};
use heddle_model::NodeId;
use heddle_wire::convert::{Wire, without_lists};
use heddle_wire::proto::{FinishApplicationMasterResponseProto, NmTokenProto};
use heddle_wire::{
    Identity, MasterCall, Peer, RemoteError, Reply, Service, TokenId, TokenKind, class,
};

use super::node_updates::NodeUpdates;
use crate::Shared;
use crate::keys::nodes_of;

pub(crate) struct MasterService(Arc<Shared>, NodeUpdates);

impl MasterService {
    pub fn new(shared: Arc<Shared>) -> MasterService {
        MasterService(shared, NodeUpdates::default())
    }
}

impl Service for MasterService {
    type Call = MasterCall;

    const TOKEN_KIND: Option<TokenKind> = Some(TokenKind::AmRm);

    async fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.0.keys.amrm_password(token)
    }

    async fn call(&self, peer: &Peer, call: MasterCall) -> Result<Reply, RemoteError> {
        let Shared { core, types, keys, .. } = &*self.0;
        let Identity::Token(token @ TokenId { attempt, .. }) = &peer.identity else {
            return Err(RemoteError::new(
                class::ACCESS_CONTROL,
                "this port takes only AMRM tokens",
            ));
        };
        let attempt = *attempt;
        Ok(match call {
            MasterCall::RegisterApplicationMaster(request, reply) => {
                let constraints = request.constraints()?;
                let register =
                    RegisterMaster { attempt, registration: request.into(), constraints };
                let (registered, grantee) = core.call(register).await??;
                let mut response = registered.to_proto(types);
                if self.0.security.kerberos().is_some() {
                    let key = Box::pin(self.0.client_keys.key_of(attempt)).await?;
                    response.client_to_am_token_master_key = Some(key);
                }
                if let Some(grantee) = grantee {
                    let containers = &mut response.containers_from_previous_attempts;
                    for (grant, container) in registered.inherited.iter().zip(containers) {
                        container.container_token =
                            Some(keys.container_token(grant, &grantee, false));
                    }
                    let entry = |node: &NodeId| NmTokenProto {
                        node_id: Some(node.into()),
                        token: Some(keys.nm_token(attempt, node, &grantee.user)),
                    };
                    response.nm_tokens_from_previous_attempts =
                        nodes_of(registered.inherited.iter()).into_iter().map(entry).collect();
                }
                reply.with(response)
            }
            MasterCall::Allocate(request, reply) => {
                let request = request.into_request(types)?;
                let answer = core.call(Allocate { attempt, request }).await??;
                let MasterReply { grantee, reply: answer } = answer;
                let mut rest = without_lists(&answer, types);
                for (resized, update) in answer.resized.iter().zip(&mut rest.updated_containers) {
                    update.container.container_token =
                        Some(keys.container_token(&resized.grant, &grantee, false));
                }
                for (grant, container) in
                    answer.inherited.iter().zip(&mut rest.containers_from_previous_attempts)
                {
                    container.container_token = Some(keys.container_token(grant, &grantee, false));
                }
                rest.am_rm_token = keys.newer_amrm_token(token);
                let mut lists = keys.containers_of(&answer, attempt, &grantee);
                self.1.write(&answer.updated_nodes, &mut lists, types);
                reply.with_lists(lists, &rest)
            }
            MasterCall::FinishApplicationMaster(request, reply) => {
                core.call(FinishMaster { attempt, request: request.into() }).await??;
                tracing::info!("{} finished", attempt.app);
                reply.with(FinishApplicationMasterResponseProto { is_unregistered: Some(true) })
            }
        })
    }
}

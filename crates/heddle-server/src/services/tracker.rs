//! The resource-tracker protocol: what nodes call.

use std::sync::Arc;

use heddle_manager::input::{Heartbeat, NodeReply, RegisterNode, UnregisterNode};
use heddle_model::{HeartbeatReply, NodeId, NodeRegistration, RefusalKind};
use heddle_wire::convert::{Wire, required};
use heddle_wire::proto::*;
use heddle_wire::{HeartbeatRequest, Peer, RemoteError, Reply, Service, TrackerCall};

use super::registration_batcher::RegistrationBatcher;
use crate::Shared;

pub(crate) struct TrackerService {
    shared: Arc<Shared>,
    batcher: RegistrationBatcher,
}

impl Service for TrackerService {
    type Call = TrackerCall;

    async fn call(&self, _: &Peer, call: TrackerCall) -> Result<Reply, RemoteError> {
        Ok(match call {
            TrackerCall::RegisterNodeManager(request, reply) => {
                reply.with(self.register(request).await?)
            }
            TrackerCall::NodeHeartbeat(request, reply) => {
                reply.with(self.heartbeat(request).await?)
            }
            TrackerCall::UnRegisterNodeManager(request, reply) => {
                let node: NodeId = required(request.node_id, "a node id")?;
                tracing::info!("node {:?} has shut down", node.to_string());
                self.batcher.call(&self.shared.core, UnregisterNode { node }).await?;
                reply.with(UnRegisterNodeManagerResponseProto {})
            }
        })
    }
}

impl TrackerService {
    pub fn new(shared: Arc<Shared>) -> TrackerService {
        TrackerService { shared, batcher: RegistrationBatcher::new() }
    }

    async fn heartbeat(
        &self,
        request: HeartbeatRequest,
    ) -> Result<NodeHeartbeatResponseProto, RemoteError> {
        let Shared { core, types, keys, .. } = &*self.shared;
        let container_key =
            keys.container.news(request.rest.last_known_container_token_master_key.as_ref());
        let nm_key = keys.nm.news(request.rest.last_known_nm_token_master_key.as_ref());
        self.shared.renewer.iter().for_each(|renewer| renewer.keep_alive(&request.rest));
        let known_tokens = request.rest.token_sequence_no();
        let heartbeat = request.into_heartbeat(types)?;
        let node_tokens = self.shared.node_tokens().map(|tokens| (tokens, heartbeat.id.clone()));
        let NodeReply { reply, has_label } = core.call(Heartbeat { heartbeat }).await?;
        let mut response = NodeHeartbeatResponseProto::from(&reply);
        let HeartbeatReply::Continue(orders) = reply else { return Ok(response) };
        if let Some((tokens, node)) = node_tokens {
            tokens.add_news(node, known_tokens, &mut response);
        }
        let resized = orders.resized.iter().map(|(grant, grantee)| ContainerProto {
            container_token: Some(keys.container_token(grant, grantee, false)),
            ..grant.to_proto(types)
        });
        Ok(NodeHeartbeatResponseProto {
            container_token_master_key: container_key,
            nm_token_master_key: nm_key,
            are_node_labels_accepted_by_rm: has_label,
            containers_to_update: resized.collect(),
            resource: orders.size.map(|size| size.to_proto(types)),
            ..response
        })
    }

    async fn register(
        &self,
        request: RegisterNodeManagerRequestProto,
    ) -> Result<RegisterNodeManagerResponseProto, RemoteError> {
        let Shared { core, types, keys, network, .. } = &*self.shared;
        let mut node = NodeRegistration::from_proto(request, types)?;
        node.address = network.address_at_registration(&node.id).await?;
        let (name, size) = (node.id.to_string(), types.describe(&node.size));
        let rack = network.rack_of(&node.id).await;
        let request = RegisterNode { node: node.into(), rack };
        let NodeReply { reply, has_label } = self.batcher.call(core, request).await?;
        Ok(match reply {
            Ok(()) => {
                tracing::info!("node {name:?} has registered with {size}");
                RegisterNodeManagerResponseProto {
                    are_node_labels_accepted_by_rm: has_label,
                    ..(&keys.welcome()).into()
                }
            }
            Err(refusal) => {
                let why = refusal.to_string();
                tracing::warn!("refused a node: {why:?}");
                RefusalKind::Other.because(why).into()
            }
        })
    }
}

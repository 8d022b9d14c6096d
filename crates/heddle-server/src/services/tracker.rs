//! The resource-tracker protocol: what nodes call.

use std::sync::Arc;

use heddle_manager::input::{Heartbeat, NodeReply, RegisterNode, ReportAttributes, UnregisterNode};
use heddle_model::{HeartbeatReply, NodeId, NodeRegistration, RefusalKind};
use heddle_wire::convert::{Wire, attributes, required};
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
                // Boxed, as are the other rare calls, or every heartbeat's future would be as large.
                reply.with(Box::pin(self.register(request)).await?)
            }
            TrackerCall::NodeHeartbeat(request, reply) => {
                reply.with(self.heartbeat(request).await?)
            }
            TrackerCall::UnRegisterNodeManager(request, reply) => {
                let node: NodeId = required(request.node_id, "a node id")?;
                tracing::info!("node {:?} has shut down", node.to_string());
                Box::pin(self.batcher.call(&self.shared.core, UnregisterNode { node })).await?;
                reply.with(UnRegisterNodeManagerResponseProto {})
            }
        })
    }
}

impl TrackerService {
    pub fn new(shared: Arc<Shared>) -> TrackerService {
        TrackerService { shared, batcher: RegistrationBatcher::new() }
    }

    /// Returns whether the attributes were taken, if the node has sent any, and why not. A node goes on
    /// either way.
    async fn take_attributes(
        &self,
        node: &NodeId,
        reported: Option<NodeAttributesProto>,
    ) -> Result<(Option<bool>, Option<String>), RemoteError> {
        let outcome = match reported.map(|list| attributes(&list.node_attributes)) {
            None => return Ok((None, None)),
            Some(Ok(attributes)) => {
                let report = ReportAttributes { node: node.clone(), attributes };
                Box::pin(self.shared.core.call(report)).await?
            }
            Some(Err(refusal)) => Err(refusal),
        };
        Ok((Some(outcome.is_ok()), outcome.err().map(|refusal| refusal.message)))
    }

    async fn heartbeat(
        &self,
        mut request: HeartbeatRequest,
    ) -> Result<NodeHeartbeatResponseProto, RemoteError> {
        let Shared { core, types, keys, .. } = &*self.shared;
        let container_key =
            keys.container.news(request.rest.last_known_container_token_master_key.as_ref());
        let nm_key = keys.nm.news(request.rest.last_known_nm_token_master_key.as_ref());
        self.shared.renewer.iter().for_each(|renewer| renewer.keep_alive(&request.rest));
        let known_tokens = request.rest.token_sequence_no();
        let reported = request.rest.node_attributes.take();
        let heartbeat = request.into_heartbeat(types)?;
        let (has_attributes, why_not) = self.take_attributes(&heartbeat.id, reported).await?;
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
            are_node_attributes_accepted_by_rm: has_attributes,
            diagnostics_message: why_not,
            resource: orders.size.map(|size| size.to_proto(types)),
            ..response
        })
    }

    async fn register(
        &self,
        mut request: RegisterNodeManagerRequestProto,
    ) -> Result<RegisterNodeManagerResponseProto, RemoteError> {
        let Shared { core, types, keys, network, .. } = &*self.shared;
        let reported = request.node_attributes.take();
        let mut node = NodeRegistration::from_proto(request, types)?;
        node.address = network.address_at_registration(&node.id).await?;
        let (id, size) = (node.id.clone(), types.describe(&node.size));
        let rack = network.rack_of(&node.id).await;
        let request = RegisterNode { node: node.into(), rack };
        let NodeReply { reply, has_label } = self.batcher.call(core, request).await?;
        Ok(match reply {
            Ok(()) => {
                tracing::info!("node {:?} has registered with {size}", id.to_string());
                let (has_attributes, why_not) = self.take_attributes(&id, reported).await?;
                RegisterNodeManagerResponseProto {
                    are_node_attributes_accepted_by_rm: has_attributes,
                    diagnostics_message: why_not,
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

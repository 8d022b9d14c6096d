//! The resource-tracker protocol: what nodes call.

use std::sync::Arc;

use heddle_model::{NodeHeartbeat, NodeId, NodeRegistration, RefusalKind};
use heddle_wire::convert::{Wire, required};
use heddle_wire::proto::*;
use heddle_wire::{Peer, RemoteError, Reply, Service, TrackerCall};

use crate::Shared;

pub(crate) struct TrackerService(pub Arc<Shared>);

impl Service for TrackerService {
    type Call = TrackerCall;

    async fn call(&self, _: &Peer, call: TrackerCall) -> Result<Reply, RemoteError> {
        let manager = &self.0.manager;
        Ok(match call {
            TrackerCall::RegisterNodeManager(request, reply) => {
                reply.with(self.register(request).await?)
            }
            TrackerCall::NodeHeartbeat(request, reply) => {
                let heartbeat = NodeHeartbeat::try_from(request)?;
                let (id, claims_label) = (heartbeat.id.clone(), heartbeat.label.clone());
                let (orders, label_taken) = manager
                    .call(move |m| {
                        let orders = m.node_heartbeat(heartbeat);
                        (orders, claims_label.map(|label| m.node_has_label(&id, &label)))
                    })
                    .await?;
                reply.with(NodeHeartbeatResponseProto {
                    are_node_labels_accepted_by_rm: label_taken,
                    ..(&orders).into()
                })
            }
            TrackerCall::UnRegisterNodeManager(request, reply) => {
                let id: NodeId = required(request.node_id, "a node id")?;
                tracing::info!("node {:?} has shut down", id.to_string());
                manager.call(move |m| m.unregister_node(&id)).await?;
                reply.with(UnRegisterNodeManagerResponseProto {})
            }
        })
    }
}

impl TrackerService {
    async fn register(
        &self,
        request: RegisterNodeManagerRequestProto,
    ) -> Result<RegisterNodeManagerResponseProto, RemoteError> {
        let Shared { manager, types, keys, network, .. } = &*self.0;
        let node = NodeRegistration::from_proto(request, types)?;
        let (name, size) = (node.id.to_string(), types.describe(&node.size));
        let rack = network.rack_of(&node.id).await;
        let outcome = manager.call(move |m| {
            let (id, claims_label) = (node.id.clone(), node.label.clone());
            m.register_node(node, rack)
                .map(|()| claims_label.map(|label| m.node_has_label(&id, &label)))
        });
        Ok(match outcome.await? {
            Ok(label_taken) => {
                tracing::info!("node {name:?} has registered with {size}");
                RegisterNodeManagerResponseProto {
                    are_node_labels_accepted_by_rm: label_taken,
                    ..(&keys.welcome).into()
                }
            }
            Err(why) => {
                tracing::warn!("refused a node: {why:?}");
                RefusalKind::Other.because(why).into()
            }
        })
    }
}

//! The admin protocol: refreshing the queues, and node labels.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_model::{Label, LabelInfo, NodeId, Refusal, RefusalKind};
use heddle_wire::convert::required;
use heddle_wire::proto::*;
use heddle_wire::{AdminCall, Peer, RemoteError, Reply, Service};

use crate::Shared;
use crate::refresh::Files;

pub(crate) struct AdminService(pub Arc<Shared>);

impl Service for AdminService {
    type Call = AdminCall;

    async fn call(&self, peer: &Peer, call: AdminCall) -> Result<Reply, RemoteError> {
        let (manager, caller) = (&self.0.manager, self.0.caller(peer).await?);
        Ok(match call {
            AdminCall::RefreshQueues(_, reply) => {
                let user = caller.user.clone();
                let outcome = self.0.refresh(Files::All, caller).await;
                match &outcome {
                    Ok(()) => tracing::info!("user {user:?} refreshed the queues"),
                    Err(error) => tracing::warn!("refused a refresh by user {user:?}: {error}"),
                }
                outcome.map(|()| reply.with(RefreshQueuesResponseProto {}))?
            }
            AdminCall::AddToClusterNodeLabels(request, reply) => {
                let labels = request.node_labels.into_iter().map(LabelInfo::try_from);
                let labels = labels.collect::<Result<Vec<_>, _>>()?;
                manager.call(move |m| m.add_labels(&labels, &caller)).await??;
                reply.with(AddToClusterNodeLabelsResponseProto {})
            }
            AdminCall::RemoveFromClusterNodeLabels(request, reply) => {
                let labels: Vec<Label> =
                    request.node_labels.iter().map(|l| l.trim().into()).collect();
                manager.call(move |m| m.remove_labels(&labels, &caller)).await??;
                reply.with(RemoveFromClusterNodeLabelsResponseProto {})
            }
            AdminCall::ReplaceLabelsOnNodes(request, reply) => {
                let known_only = request.fail_on_unknown_nodes();
                let nodes = request.node_to_labels.into_iter().map(assignment);
                let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
                if known_only {
                    self.check_known(&nodes).await?;
                }
                manager.call(move |m| m.assign_labels(&nodes, &caller)).await??;
                reply.with(ReplaceLabelsOnNodeResponseProto {})
            }
            AdminCall::GetGroupsForUser(request, reply) => {
                let groups = self.0.groups.of(&request.user.into()).await;
                reply.with(GetGroupsForUserResponseProto {
                    groups: groups.iter().map(ToString::to_string).collect(),
                })
            }
        })
    }
}

fn assignment(entry: NodeIdToLabelsProto) -> Result<(NodeId, Label), Refusal> {
    let node: NodeId = required(entry.node_id, "a node id")?;
    match &entry.node_labels[..] {
        [] => Ok((node, Label::default())),
        [label] => Ok((node, label.trim().into())),
        _ => Err(RefusalKind::Other.because(format!("node {node} can have only one label"))),
    }
}

impl AdminService {
    async fn check_known(&self, nodes: &[(NodeId, Label)]) -> Result<(), RemoteError> {
        let reports = self.0.manager.read(|m| m.node_reports()).await?;
        let names =
            reports.iter().flat_map(|node| [(&node.id.host, node.id.port), (&node.id.host, 0)]);
        let known: BTreeSet<_> = names.collect();
        match nodes.iter().find(|(node, _)| !known.contains(&(&node.host, node.port))) {
            Some((node, _)) => {
                Err(RefusalKind::Other.because(format!("there is no node {node}")).into())
            }
            None => Ok(()),
        }
    }
}

//! The admin protocol: refreshes, node labels and attributes, and the size and membership of nodes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use heddle_manager::Removal;
use heddle_manager::input::{
    AddLabels, AssignLabels, CheckAdmin, EditAttributes, EndDrains, GetNodes, RefreshNodeSizes,
    RefreshNodes, RemoveLabels, ResizeNodes, SetAdmins, SetMaxPriority,
};
use heddle_model::settings::{DrainTime, NodeResize};
use heddle_model::{Caller, Label, LabelInfo, NodeId, NodeState, Refusal, RefusalKind, Resources};
use heddle_wire::convert::{Wire, present, required};
use heddle_wire::proto::*;
use heddle_wire::{AdminCall, Peer, RemoteError, Reply, Service};

use crate::Shared;
use crate::groups::Groups;
use crate::refresh::Files;

/// The values of `decommissionType` other than its default.
const GRACEFUL: i32 = 2;
const FORCEFUL: i32 = 3;

pub(crate) struct AdminService(pub Arc<Shared>);

impl Service for AdminService {
    type Call = heddle_wire::AdminPortCall;

    async fn call(&self, peer: &Peer, call: Self::Call) -> Result<Reply, RemoteError> {
        let call = match call {
            Self::Call::Standby(call) => return self.0.answer_as_active(peer, call).await,
            Self::Call::Admin(call) => call,
        };
        let (operation, caller) = (call.name(), self.0.caller_at(peer).await?);
        if matches!(
            call,
            AdminCall::GetGroupsForUser(..) | AdminCall::CheckForDecommissioningNodes(..)
        ) {
            return self.answer(call, caller).await;
        }
        let outcome = self.answer(call, caller.clone()).await;
        let outcome = self.0.write_queue.confirm().await.and(outcome);
        crate::audit_log::note(operation, &caller, "", outcome)
    }
}

impl AdminService {
    async fn answer(&self, call: AdminCall, caller: Caller) -> Result<Reply, RemoteError> {
        let core = &self.0.core;
        Ok(match call {
            AdminCall::RefreshQueues(_, reply) => {
                let outcome = self.0.refresh(Files::All, caller).await;
                reply.with(RefreshQueuesResponseProto { heddle_warnings: Some(outcome?) })
            }
            AdminCall::RefreshNodes(request, reply) => {
                self.refresh_nodes(request, caller).await?;
                reply.with(RefreshNodesResponseProto {})
            }
            AdminCall::CheckForDecommissioningNodes(_, reply) => {
                core.call(CheckAdmin { action: "check the nodes", caller }).await??;
                let nodes = self.0.survey(GetNodes {}).await?;
                let draining = nodes.iter().filter(|node| node.state == NodeState::Decommissioning);
                reply.with(CheckForDecommissioningNodesResponseProto {
                    decommissioning_nodes: draining.map(|node| (&node.id).into()).collect(),
                })
            }
            AdminCall::UpdateNodeResource(request, reply) => {
                let sizes = request.node_resource_map.into_iter().map(|entry| self.resize(entry));
                let sizes = sizes.collect::<Result<_, _>>()?;
                core.call(ResizeNodes { sizes, caller }).await??;
                reply.with(UpdateNodeResourceResponseProto {})
            }
            AdminCall::RefreshNodesResources(_, reply) => {
                let sizes = self.0.read_node_rules(&caller).await?.sizes;
                core.call(RefreshNodeSizes { sizes, caller }).await??;
                reply.with(RefreshNodesResourcesResponseProto {})
            }
            AdminCall::RefreshSuperUserGroupsConfiguration(_, reply) => {
                let proxy_users = self.0.read_config(&caller).await?.proxy_users;
                self.0.edit_directory(|directory| directory.proxy_users = proxy_users.into());
                reply.with(RefreshSuperUserGroupsConfigurationResponseProto {})
            }
            AdminCall::RefreshUserToGroupsMappings(_, reply) => {
                let groups = Groups::new(self.0.read_config(&caller).await?.groups);
                self.0.edit_directory(|directory| directory.groups = groups.into());
                reply.with(RefreshUserToGroupsMappingsResponseProto {})
            }
            AdminCall::RefreshAdminAcls(_, reply) => {
                let admins = self.0.read_config(&caller).await?.manager.admins;
                core.call(SetAdmins { admins }).await?;
                reply.with(RefreshAdminAclsResponseProto {})
            }
            AdminCall::RefreshClusterMaxPriority(_, reply) => {
                let priority = self.0.read_config(&caller).await?.manager.scheduler.max_priority;
                core.call(SetMaxPriority { priority }).await?;
                reply.with(RefreshClusterMaxPriorityResponseProto {})
            }
            AdminCall::RefreshServiceAcls(_, reply) => {
                let acls = self.0.read_config(&caller).await?.security.service_acls;
                self.0.security.set_service_acls(acls)?;
                reply.with(RefreshServiceAclsResponseProto {})
            }
            AdminCall::AddToClusterNodeLabels(request, reply) => {
                let labels = request.node_labels.into_iter().map(LabelInfo::try_from);
                let labels = labels.collect::<Result<Vec<_>, _>>()?;
                core.call(AddLabels { labels, caller }).await??;
                reply.with(AddToClusterNodeLabelsResponseProto {})
            }
            AdminCall::RemoveFromClusterNodeLabels(request, reply) => {
                let labels: Vec<Label> =
                    request.node_labels.iter().map(|l| l.trim().into()).collect();
                core.call(RemoveLabels { labels, caller }).await??;
                reply.with(RemoveFromClusterNodeLabelsResponseProto {})
            }
            AdminCall::ReplaceLabelsOnNodes(request, reply) => {
                let known_only = request.fail_on_unknown_nodes();
                let nodes = request.node_to_labels.into_iter().map(assignment);
                let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
                if known_only {
                    self.check_known(&nodes).await?;
                }
                core.call(AssignLabels { nodes, caller }).await??;
                reply.with(ReplaceLabelsOnNodeResponseProto {})
            }
            AdminCall::MapAttributesToNodes(request, reply) => {
                let (edit, hosts, known_only) =
                    (request.edit(), request.hosts()?, request.fail_on_unknown_nodes());
                core.call(EditAttributes { edit, hosts, known_only, caller }).await??;
                reply.with(NodesToAttributesMappingResponseProto {})
            }
            AdminCall::GetGroupsForUser(request, reply) => {
                // The embedded node asks in its visitors' names, and never runs with Kerberos.
                if self.0.security.kerberos().is_some() {
                    core.call(CheckAdmin { action: "look up groups", caller }).await??;
                }
                let groups = self.0.groups_of(&request.user.into()).await?;
                reply.with(GetGroupsForUserResponseProto {
                    groups: groups.iter().map(ToString::to_string).collect(),
                })
            }
        })
    }
}

pub(crate) fn assignment(entry: NodeIdToLabelsProto) -> Result<(NodeId, Label), Refusal> {
    let node: NodeId = required(entry.node_id, "a node id")?;
    match &entry.node_labels[..] {
        [] => Ok((node, Label::default())),
        [label] => Ok((node, label.trim().into())),
        _ => Err(RefusalKind::Other.because(format!("node {node} can have only one label"))),
    }
}

impl AdminService {
    async fn refresh_nodes(
        &self,
        request: RefreshNodesRequestProto,
        caller: Caller,
    ) -> Result<(), RemoteError> {
        let core = &self.0.core;
        let removal = match request.decommission_type() {
            FORCEFUL => return Ok(core.call(EndDrains { caller }).await??),
            GRACEFUL => {
                Removal::Gracefully(request.decommission_timeout.map(DrainTime::of_seconds))
            }
            _ => Removal::AtOnce,
        };
        let lists = self.0.read_node_rules(&caller).await?.lists;
        Ok(core.call(RefreshNodes { lists: lists.into(), removal, caller }).await??)
    }

    fn resize(&self, entry: NodeResourceMapProto) -> Result<(NodeId, NodeResize), Refusal> {
        let option = present(entry.resource_option, "a node's new size")?;
        let grace = option.over_commit_timeout.and_then(|millis| u64::try_from(millis).ok());
        let size = Resources::from_proto(present(option.resource, "a size")?, &self.0.types)?;
        Ok((
            required(entry.node_id, "a node id")?,
            NodeResize { size, grace: grace.map(Duration::from_millis) },
        ))
    }

    async fn check_known(&self, nodes: &[(NodeId, Label)]) -> Result<(), RemoteError> {
        let reports = self.0.survey(GetNodes {}).await?;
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

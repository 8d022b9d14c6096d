//! What an AM and the manager say to each other.

use std::sync::Arc;

use heddle_model::*;
use prost::Message;

use super::resources::reported;
use super::states::State;
use super::submission::{acl, acl_entry};
use super::*;
use crate::proto::ApplicationAccessTypeProto::{AppaccessModifyApp, AppaccessViewApp};
use crate::proto::*;

impl Wire for Ask {
    type Proto = ResourceRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> ResourceRequestProto {
        ResourceRequestProto {
            priority: priority(self.key.priority),
            resource_name: Some(self.location.to_string()),
            capability: Some(self.size.to_proto(types)),
            num_containers: int(self.count),
            relax_locality: Some(self.relax_locality),
            node_label_expression: self.label.as_ref().map(Label::to_string),
            allocation_request_id: Some(self.key.id),
            execution_type_request: None,
        }
    }

    fn from_proto(row: ResourceRequestProto, types: &ResourceTypes) -> Result<Ask, Refusal> {
        let read = || {
            // As in Hadoop with opportunistic containers off, a request for them gets guaranteed ones.
            let priority = present(row.priority, "a request's priority")?.priority();
            Ok(Ask {
                key: RequestKey { priority, id: row.allocation_request_id() },
                location: present(row.resource_name.as_deref(), "a request's location")?.into(),
                count: in_range(row.num_containers(), "a request's number of containers")?,
                relax_locality: row.relax_locality(),
                // An absent label leaves the choice to the queue; an empty one does not.
                label: row.node_label_expression.as_deref().map(|label| label.trim().into()),
                size: Resources::from_proto(present(row.capability, "a request's size")?, types)?,
            })
        };
        read().map_err(|error: Refusal| RefusalKind::InvalidResourceRequest.because(error.message))
    }
}

impl From<&MasterRegistration> for RegisterApplicationMasterRequestProto {
    fn from(master: &MasterRegistration) -> Self {
        Self {
            host: Some(master.host.clone()),
            rpc_port: Some(master.rpc_port),
            tracking_url: Some(master.tracking_url.clone()),
            placement_constraints: Vec::new(),
        }
    }
}

impl From<RegisterApplicationMasterRequestProto> for MasterRegistration {
    fn from(request: RegisterApplicationMasterRequestProto) -> MasterRegistration {
        MasterRegistration {
            rpc_port: request.rpc_port(),
            host: request.host.unwrap_or_default(),
            tracking_url: request.tracking_url.unwrap_or_default(),
        }
    }
}

impl Wire for RegisterResponse {
    type Proto = RegisterApplicationMasterResponseProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let mut scheduled = vec![SchedulerResourceTypes::Memory.into()];
        if self.schedules_vcores {
            scheduled.push(SchedulerResourceTypes::Cpu.into());
        }
        RegisterApplicationMasterResponseProto {
            client_to_am_token_master_key: None,
            maximum_capability: Some(self.largest_container.to_proto(types)),
            application_ac_ls: vec![
                acl_entry(AppaccessViewApp, &self.view_acl),
                acl_entry(AppaccessModifyApp, &self.modify_acl),
            ],
            containers_from_previous_attempts: to_protos(&self.inherited, types),
            nm_tokens_from_previous_attempts: Vec::new(),
            resource_types: GetAllResourceTypeInfoResponseProto::from(types).resource_type_info,
            queue: Some(self.queue.to_string()),
            scheduler_resource_types: scheduled,
            resource_profiles: self.profiles.as_ref().map(|profiles| profiles.to_proto(types)),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<RegisterResponse, Refusal> {
        let cpu = SchedulerResourceTypes::Cpu.into();
        Ok(RegisterResponse {
            queue: proto.queue().into(),
            profiles: proto
                .resource_profiles
                .map(|all| Wire::from_proto(all, types))
                .transpose()?
                .map(Arc::new),
            schedules_vcores: proto.scheduler_resource_types.contains(&cpu),
            largest_container: reported(proto.maximum_capability, types),
            view_acl: acl(&proto.application_ac_ls, AppaccessViewApp),
            modify_acl: acl(&proto.application_ac_ls, AppaccessModifyApp),
            inherited: from_protos(proto.containers_from_previous_attempts, types)?,
        })
    }
}

impl Wire for AllocateRequest {
    type Proto = AllocateRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> AllocateRequestProto {
        let names = |places: &[Location]| places.iter().map(Location::to_string).collect();
        AllocateRequestProto {
            ask: to_protos(&self.asks, types),
            release: into_all(&self.releases),
            blacklist_request: Some(ResourceBlacklistRequestProto {
                blacklist_additions: names(&self.blacklist_additions),
                blacklist_removals: names(&self.blacklist_removals),
            }),
            response_id: Some(self.response_id),
            progress: Some(self.progress),
            tracking_url: self.tracking_url.clone(),
            update_requests: to_protos(&self.resizes, types),
            scheduling_requests: to_protos(&self.scheduling_requests, types),
        }
    }

    fn from_proto(proto: AllocateRequestProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let (response_id, progress) = (proto.response_id(), proto.progress());
        let places = |names: &[String]| names.iter().map(|name| name.as_str().into()).collect();
        let blacklist = proto.blacklist_request.unwrap_or_default();
        Ok(AllocateRequest {
            response_id,
            progress: if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) },
            asks: from_protos(proto.ask, types)?,
            scheduling_requests: from_protos(proto.scheduling_requests, types)?,
            releases: try_all(proto.release)?,
            blacklist_additions: places(&blacklist.blacklist_additions),
            blacklist_removals: places(&blacklist.blacklist_removals),
            tracking_url: proto.tracking_url,
            resizes: from_protos(proto.update_requests, types)?,
        })
    }
}

/// What an AM is told of a node that has become usable or unusable.
pub fn node_update(node: &NodeReport, types: &ResourceTypes) -> NodeReportProto {
    let change = match node.state {
        NodeState::New | NodeState::Running => NodeUpdateTypeProto::NodeUsable,
        NodeState::Decommissioning => NodeUpdateTypeProto::NodeDecommissioning,
        _ => NodeUpdateTypeProto::NodeUnusable,
    };
    NodeReportProto { node_update_type: Some(change.into()), ..node.to_proto(types) }
}

/// All but the long lists: the containers that are granted or have finished, and the nodes.
pub fn without_lists(reply: &AllocateReply, types: &ResourceTypes) -> AllocateResponseProto {
    AllocateResponseProto {
        response_id: Some(reply.response_id),
        limit: Some(reply.headroom.to_proto(types)),
        num_cluster_nodes: int(reply.node_count),
        application_priority: priority(reply.priority),
        updated_containers: to_protos(&reply.resized, types),
        containers_from_previous_attempts: to_protos(&reply.inherited, types),
        update_errors: to_protos(&reply.refused_resizes, types),
        rejected_scheduling_requests: to_protos(&reply.rejected, types),
        preempt: reply.preemption.as_ref().map(|notice| notice.to_proto(types)),
        ..Default::default()
    }
}

impl Wire for AllocateReply {
    type Proto = AllocateResponseProto;

    fn to_proto(&self, types: &ResourceTypes) -> AllocateResponseProto {
        AllocateResponseProto {
            allocated_containers: to_protos(&self.granted, types),
            completed_container_statuses: self.finished.iter().map(Into::into).collect(),
            updated_nodes: self.updated_nodes.iter().map(|node| node_update(node, types)).collect(),
            ..without_lists(self, types)
        }
    }

    fn from_proto(proto: AllocateResponseProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        Ok(AllocateReply {
            response_id: proto.response_id(),
            node_count: count(proto.num_cluster_nodes()),
            priority: proto.application_priority.unwrap_or_default().priority(),
            granted: from_protos(proto.allocated_containers, types)?,
            inherited: from_protos(proto.containers_from_previous_attempts, types)?,
            finished: try_all(proto.completed_container_statuses)?,
            preemption: proto.preempt.map(|notice| Wire::from_proto(notice, types)).transpose()?,
            resized: from_protos(proto.updated_containers, types)?,
            refused_resizes: from_protos(proto.update_errors, types)?,
            rejected: from_protos(proto.rejected_scheduling_requests, types)?,
            headroom: reported(proto.limit, types),
            updated_nodes: from_protos(proto.updated_nodes, types)?
                .into_iter()
                .map(Arc::new)
                .collect(),
        })
    }
}

/// The label travels only in the container's token. Without one it reads as the default.
impl Wire for Grant {
    type Proto = ContainerProto;

    fn to_proto(&self, types: &ResourceTypes) -> ContainerProto {
        ContainerProto {
            id: Some(self.id.into()),
            node_id: Some((&self.node).into()),
            node_http_address: Some(http_address(&self.node, self.node_http_port)),
            resource: Some(self.size.to_proto(types)),
            priority: priority(self.key.priority),
            container_token: None,
            execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
            allocation_request_id: Some(self.key.id),
            version: int(self.version),
            allocation_tags: tag_list(&self.tags),
        }
    }

    fn from_proto(proto: ContainerProto, types: &ResourceTypes) -> Result<Grant, Refusal> {
        let token = proto.container_token.as_ref();
        let claim = token.and_then(|t| ContainerTokenIdentifierProto::decode(&*t.identifier).ok());
        Ok(Grant {
            id: required(proto.id, "a granted container's id")?,
            key: RequestKey {
                priority: present(proto.priority, "a granted container's priority")?.priority(),
                id: proto.allocation_request_id(),
            },
            node_http_port: http_port(proto.node_http_address()),
            version: count(proto.version()),
            tags: allocation_tags(&proto.allocation_tags)?,
            label: claim.unwrap_or_default().node_label_expression().into(),
            size: reported(Some(present(proto.resource, "a granted container's size")?), types),
            node: required(proto.node_id, "a granted container's node")?,
        })
    }
}

impl From<&UnregisterRequest> for FinishApplicationMasterRequestProto {
    fn from(unregistration: &UnregisterRequest) -> Self {
        Self {
            diagnostics: Some(unregistration.diagnostics.clone()),
            tracking_url: Some(unregistration.tracking_url.clone()),
            final_application_status: unregistration.status.to_field(),
        }
    }
}

impl From<FinishApplicationMasterRequestProto> for UnregisterRequest {
    fn from(request: FinishApplicationMasterRequestProto) -> UnregisterRequest {
        UnregisterRequest {
            status: request.final_application_status().into(),
            diagnostics: request.diagnostics.unwrap_or_default(),
            tracking_url: request.tracking_url.unwrap_or_default(),
        }
    }
}

//! Reports of nodes and labels.

use heddle_model::settings::DrainTime;
use heddle_model::*;

use super::resources::reported;
use super::states::State;
use super::*;
use crate::proto::*;

impl Wire for NodeReport {
    type Proto = NodeReportProto;

    fn to_proto(&self, types: &ResourceTypes) -> NodeReportProto {
        let label = (!self.label.is_default()).then(|| self.label.to_string());
        NodeReportProto {
            node_id: Some((&self.id).into()),
            http_address: Some(http_address(&self.id, self.http_port)),
            rack_name: Some(self.rack.to_string()),
            used: Some(self.allocated.to_proto(types)),
            capability: Some(self.size.to_proto(types)),
            num_containers: int(self.containers),
            node_state: self.state.to_field(),
            health_report: Some(self.health_report.clone()),
            last_health_report_time: Some(self.gauges.health_checked.millis()),
            node_labels: label.into_iter().collect(),
            node_update_type: None,
            node_attributes: attribute_list(&self.attributes),
            node_utilization: Some(self.gauges.node.into()),
            containers_utilization: Some(self.gauges.containers.into()),
            decommissioning_timeout: self.drain_time.map(|time| match time {
                DrainTime::Limited(time) => time.as_secs().min(i32::MAX as u64) as u32,
                // Hadoop's clients read the field as signed, and -1 as no limit.
                DrainTime::Unlimited => u32::MAX,
            }),
        }
    }

    fn from_proto(proto: NodeReportProto, types: &ResourceTypes) -> Result<NodeReport, Refusal> {
        Ok(NodeReport {
            http_port: http_port(proto.http_address()),
            rack: proto.rack_name().into(),
            attributes: attributes(&proto.node_attributes)?,
            tags: Vec::new(),
            label: proto.node_labels.first().map_or("", String::as_str).into(),
            state: State::from_field(proto.node_state, "a node's state")?,
            containers: count(proto.num_containers()),
            last_heartbeat: Timestamp::of_millis(proto.last_health_report_time()),
            version: String::new(),
            drain_time: proto
                .decommissioning_timeout
                .map(|seconds| DrainTime::of_seconds(seconds.cast_signed())),
            gauges: NodeGauges {
                health_checked: Timestamp::of_millis(proto.last_health_report_time()),
                node: proto.node_utilization.unwrap_or_default().into(),
                containers: proto.containers_utilization.unwrap_or_default().into(),
            },
            id: required(proto.node_id, "a node id")?,
            size: reported(proto.capability, types),
            allocated: reported(proto.used, types),
            health_report: proto.health_report.unwrap_or_default(),
        })
    }
}

impl From<Utilization> for ResourceUtilizationProto {
    fn from(load: Utilization) -> Self {
        Self {
            pmem: int(load.physical_memory),
            vmem: int(load.virtual_memory),
            cpu: Some(load.cpu),
        }
    }
}

impl From<ResourceUtilizationProto> for Utilization {
    fn from(load: ResourceUtilizationProto) -> Utilization {
        let cpu = Some(load.cpu()).filter(|cpu| cpu.is_finite()).unwrap_or(0.0);
        Utilization { physical_memory: load.pmem().into(), virtual_memory: load.vmem().into(), cpu }
    }
}

impl From<NodeCounts> for YarnClusterMetricsProto {
    fn from(nodes: NodeCounts) -> Self {
        Self {
            num_node_managers: int(nodes.running + nodes.unhealthy + nodes.decommissioning),
            num_active_nms: int(nodes.running),
            num_unhealthy_nms: int(nodes.unhealthy),
            num_lost_nms: int(nodes.lost),
            num_shutdown_nms: int(nodes.shutdown),
            num_decommissioning_nms: int(nodes.decommissioning),
            num_decommissioned_nms: int(nodes.decommissioned),
            num_rebooted_nms: Some(0),
        }
    }
}

impl From<YarnClusterMetricsProto> for NodeCounts {
    fn from(metrics: YarnClusterMetricsProto) -> NodeCounts {
        NodeCounts {
            running: count(metrics.num_active_nms()),
            unhealthy: count(metrics.num_unhealthy_nms()),
            lost: count(metrics.num_lost_nms()),
            shutdown: count(metrics.num_shutdown_nms()),
            decommissioning: count(metrics.num_decommissioning_nms()),
            decommissioned: count(metrics.num_decommissioned_nms()),
        }
    }
}

impl From<&LabelInfo> for NodeLabelProto {
    fn from(info: &LabelInfo) -> Self {
        Self { name: Some(info.label.to_string()), is_exclusive: Some(info.exclusive) }
    }
}

impl TryFrom<NodeLabelProto> for LabelInfo {
    type Error = Refusal;

    fn try_from(proto: NodeLabelProto) -> Result<LabelInfo, Refusal> {
        let label = present(proto.name.as_deref(), "a label's name")?.trim().into();
        Ok(LabelInfo { label, exclusive: proto.is_exclusive() })
    }
}

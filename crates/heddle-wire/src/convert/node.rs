//! What a node and the manager say to each other.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use heddle_model::*;
use prost::Message;

use super::resources::reported;
use super::states::State;
use super::*;
use crate::proto::*;
use crate::{HeartbeatRequest, MasterKey};

/// An encoded `ResourceProto` of no memory and no vcores.
pub(crate) const NO_SIZE: &[u8] = &[0x08, 0, 0x10, 0];

/// The status of a container whose size is known: running, unless `finished` says how it ended.
pub fn container_status(
    id: ContainerId,
    size: &ResourceProto,
    finished: Option<&FinishedContainer>,
) -> ContainerStatusProto {
    ContainerStatusProto { capability: Some(size.encode_to_vec().into()), ..status(id, finished) }
}

fn status(id: ContainerId, finished: Option<&FinishedContainer>) -> ContainerStatusProto {
    let state = match finished {
        Some(_) => ContainerStateProto::CComplete,
        None => ContainerStateProto::CRunning,
    };
    ContainerStatusProto {
        container_id: Some(id.into()),
        state: Some(state.into()),
        diagnostics: Some(finished.map(|end| end.diagnostics.clone()).unwrap_or_default()),
        exit_status: Some(finished.map_or(ExitStatus::INVALID, |end| end.exit).0),
        capability: Some(Bytes::from_static(NO_SIZE)),
        execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
    }
}

fn statuses(running: &[ContainerId], finished: &[FinishedContainer]) -> Vec<ContainerStatusProto> {
    running.iter().map(|id| status(*id, None)).chain(finished.iter().map(Into::into)).collect()
}

fn running_and_finished(
    statuses: impl IntoIterator<Item = ContainerStatusProto>,
) -> Result<(Vec<ContainerId>, Vec<FinishedContainer>), Refusal> {
    let (mut running, mut finished) = (Vec::new(), Vec::new());
    for status in statuses {
        match status.state() {
            ContainerStateProto::CComplete => finished.push(status.try_into()?),
            _ => running.push(required(status.container_id, "a container's id")?),
        }
    }
    Ok((running, finished))
}

impl From<&FinishedContainer> for ContainerStatusProto {
    fn from(finished: &FinishedContainer) -> Self {
        status(finished.id, Some(finished))
    }
}

impl TryFrom<ContainerStatusProto> for FinishedContainer {
    type Error = Refusal;

    fn try_from(status: ContainerStatusProto) -> Result<FinishedContainer, Refusal> {
        Ok(FinishedContainer {
            id: required(status.container_id, "a container's id")?,
            exit: ExitStatus(status.exit_status()),
            diagnostics: status.diagnostics.unwrap_or_default(),
        })
    }
}

fn labels(label: Option<&Label>) -> Option<NodeLabelsProto> {
    let named = Some(label?).filter(|label| !label.is_default());
    let proto =
        |label: &Label| NodeLabelProto { name: Some(label.to_string()), is_exclusive: None };
    Some(NodeLabelsProto { node_labels: named.map(proto).into_iter().collect() })
}

fn label(labels: Option<NodeLabelsProto>) -> Result<Option<Label>, Refusal> {
    match labels.as_ref().map(|labels| &labels.node_labels[..]) {
        None => Ok(None),
        Some([]) => Ok(Some(Label::default())),
        Some([only]) => Ok(Some(only.name().trim().into())),
        Some(several) => Err(RefusalKind::InvalidLabelRequest
            .because(format!("a node can have one label, and this one gives {}", several.len()))),
    }
}

/// Stock's REST API fails on a node that gives no utilization.
fn node_status(id: &NodeId, healthy: bool, report: &str, gauges: NodeGauges) -> NodeStatusProto {
    let checked = Some(gauges.health_checked).filter(|time| time.0 > 0);
    NodeStatusProto {
        node_id: Some(id.into()),
        response_id: Some(0),
        containers_statuses: Vec::new(),
        keep_alive_applications: Vec::new(),
        node_health_status: Some(NodeHealthStatusProto {
            is_node_healthy: Some(healthy),
            health_report: Some(report.to_owned()),
            last_health_report_time: Some(Timestamp::millis(
                checked.unwrap_or_else(|| SystemTime::now().into()),
            )),
        }),
        containers_utilization: Some(gauges.containers.into()),
        node_utilization: Some(gauges.node.into()),
        increased_containers: Vec::new(),
    }
}

fn log_reports(logs: &[(AppId, LogStatus)]) -> Vec<LogAggregationReportProto> {
    let report = |(app, status): &(AppId, LogStatus)| LogAggregationReportProto {
        application_id: Some((*app).into()),
        log_aggregation_status: status.to_field(),
    };
    logs.iter().map(report).collect()
}

fn logs(reports: Vec<LogAggregationReportProto>) -> Result<Vec<(AppId, LogStatus)>, Refusal> {
    let news = |report: LogAggregationReportProto| {
        Ok((
            required(report.application_id, "an application id")?,
            report.log_aggregation_status().into(),
        ))
    };
    reports.into_iter().map(news).collect()
}

impl Wire for NodeRegistration {
    type Proto = RegisterNodeManagerRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let container = |status: ContainerStatusProto| NmContainerStatusProto {
            container_id: status.container_id,
            container_state: status.state,
            resource: Some(Resources::default().to_proto(types)),
            priority: priority(0),
            diagnostics: status.diagnostics,
            container_exit_status: status.exit_status,
            node_label_expression: Some(String::new()),
            execution_type: status.execution_type,
            ..Default::default()
        };
        let running = self.running.iter().map(|running| NmContainerStatusProto {
            resource: Some(running.size.to_proto(types)),
            priority: priority(running.key.priority),
            creation_time: Some(running.created.millis()),
            node_label_expression: Some(running.label.to_string()),
            version: super::int(running.version),
            allocation_request_id: Some(running.key.id),
            allocation_tags: tag_list(&running.tags),
            ..container(status(running.id, None))
        });
        let finished = self.finished.iter().map(|finished| container(finished.into()));
        RegisterNodeManagerRequestProto {
            node_id: Some((&self.id).into()),
            http_port: Some(self.http_port.into()),
            resource: Some(self.size.to_proto(types)),
            nm_version: Some(self.version.clone()),
            physical_resource: self
                .physical_cores
                .map(|cores| self.size.with(1, cores.into()).to_proto(types)),
            node_attributes: None,
            container_statuses: running.chain(finished).collect(),
            running_applications: into_all(&self.apps),
            node_labels: labels(self.label.as_ref()),
            log_aggregation_reports_for_apps: log_reports(&self.logs),
            node_status: Some(node_status(&self.id, true, "", NodeGauges::default())),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let http_port = in_range(proto.http_port(), "a node's HTTP port")?;
        let is_running = |status: &NmContainerStatusProto| {
            status.container_state() != ContainerStateProto::CComplete
        };
        let (running, finished): (Vec<_>, Vec<_>) =
            proto.container_statuses.into_iter().partition(is_running);
        let running = running.into_iter().map(|status| {
            Ok(heddle_model::RunningContainer {
                key: heddle_model::RequestKey {
                    priority: status.priority.unwrap_or_default().priority(),
                    id: status.allocation_request_id(),
                },
                label: status.node_label_expression().into(),
                version: super::count(status.version()),
                // Another manager may have allowed more tags, and the container must not be lost for that.
                tags: allocation_tags(&status.allocation_tags).unwrap_or_default(),
                created: Timestamp::of_millis(status.creation_time()),
                id: required(status.container_id, "a container's id")?,
                size: reported(status.resource, types)
                    .map(|amount| amount.clamp(0, Resources::LARGEST_AMOUNT)),
            })
        });
        let running = running.collect::<Result<_, Refusal>>()?;
        let containers = finished.into_iter().map(|status| ContainerStatusProto {
            container_id: status.container_id,
            state: status.container_state,
            diagnostics: status.diagnostics,
            exit_status: status.container_exit_status,
            ..Default::default()
        });
        let (_, finished) = running_and_finished(containers)?;
        Ok(NodeRegistration {
            id: required(proto.node_id, "a node id")?,
            http_port,
            // A node may have resource types that the cluster does not schedule.
            size: reported(Some(present(proto.resource, "the node's size")?), types)
                .map(|amount| amount.clamp(0, Resources::LARGEST_AMOUNT)),
            address: None,
            physical_cores: proto.physical_resource.map(|machine| count(machine.virtual_cores())),
            version: proto.nm_version.unwrap_or_default(),
            label: label(proto.node_labels)?,
            running,
            finished,
            apps: try_all(proto.running_applications)?,
            logs: logs(proto.log_aggregation_reports_for_apps)?,
        })
    }
}

/// The answer to a node that may join.
#[derive(Clone, Debug)]
pub struct RegisterNodeResponse {
    pub container_key: MasterKey,
    pub nm_key: MasterKey,
    /// Container tokens must carry this.
    pub manager_id: i64,
    /// A Hadoop version, which a node may compare with its minimum.
    pub version: String,
}

impl From<&RegisterNodeResponse> for RegisterNodeManagerResponseProto {
    fn from(registered: &RegisterNodeResponse) -> Self {
        Self {
            container_token_master_key: Some((&registered.container_key).into()),
            nm_token_master_key: Some((&registered.nm_key).into()),
            node_action: Some(NodeActionProto::Normal.into()),
            rm_identifier: Some(registered.manager_id),
            rm_version: Some(registered.version.clone()),
            ..Default::default()
        }
    }
}

/// Tells a node that it may not join, and why.
impl From<Refusal> for RegisterNodeManagerResponseProto {
    fn from(refusal: Refusal) -> Self {
        Self {
            node_action: Some(NodeActionProto::Shutdown.into()),
            diagnostics_message: Some(refusal.message),
            ..Default::default()
        }
    }
}

impl TryFrom<RegisterNodeManagerResponseProto> for RegisterNodeResponse {
    type Error = Refusal;

    fn try_from(proto: RegisterNodeManagerResponseProto) -> Result<RegisterNodeResponse, Refusal> {
        if proto.node_action() == NodeActionProto::Shutdown {
            return Err(RefusalKind::Other.because(proto.diagnostics_message()));
        }
        Ok(RegisterNodeResponse {
            manager_id: proto.rm_identifier(),
            container_key: required(proto.container_token_master_key, "the container token key")?,
            nm_key: required(proto.nm_token_master_key, "the NM token key")?,
            version: proto.rm_version.unwrap_or_default(),
        })
    }
}

/// The sender adds the keys that it knows: stock's manager fails without them.
impl Wire for NodeHeartbeat {
    type Proto = NodeHeartbeatRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let grown = self.grown.iter().map(|(id, size)| ContainerProto {
            id: Some((*id).into()),
            resource: Some(size.to_proto(types)),
            ..Default::default()
        });
        NodeHeartbeatRequestProto {
            node_status: Some(NodeStatusProto {
                response_id: Some(self.response_id),
                containers_statuses: statuses(&self.running, &self.finished),
                increased_containers: grown.collect(),
                ..node_status(&self.id, self.healthy, &self.health_report, self.gauges)
            }),
            log_aggregation_reports_for_apps: log_reports(&self.logs),
            node_labels: labels(self.label.as_ref()),
            ..Default::default()
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<NodeHeartbeat, Refusal> {
        let status = present(proto.node_status, "the node's status")?;
        let response_id = status.response_id();
        let health = present(status.node_health_status, "the node's health")?;
        let (running, finished) = running_and_finished(status.containers_statuses)?;
        let grown = status.increased_containers.into_iter().map(|container| {
            Ok((required(container.id, "a container's id")?, reported(container.resource, types)))
        });
        Ok(NodeHeartbeat {
            gauges: NodeGauges {
                health_checked: Timestamp::of_millis(health.last_health_report_time()),
                node: status.node_utilization.unwrap_or_default().into(),
                containers: status.containers_utilization.unwrap_or_default().into(),
            },
            logs: logs(proto.log_aggregation_reports_for_apps)?,
            grown: grown.collect::<Result<_, Refusal>>()?,
            id: required(status.node_id, "a node id")?,
            response_id,
            running,
            finished,
            healthy: health.is_node_healthy(),
            health_report: health.health_report.unwrap_or_default(),
            label: label(proto.node_labels)?,
        })
    }
}

impl HeartbeatRequest {
    pub fn into_heartbeat(self, types: &ResourceTypes) -> Result<NodeHeartbeat, Refusal> {
        let HeartbeatRequest { mut running, rest } = self;
        let mut heartbeat = NodeHeartbeat::from_proto(rest, types)?;
        running.append(&mut heartbeat.running);
        Ok(NodeHeartbeat { running, ..heartbeat })
    }
}

/// Sizes are left out, as they need the resource types and tokens.
impl From<&HeartbeatReply> for NodeHeartbeatResponseProto {
    fn from(reply: &HeartbeatReply) -> Self {
        let interruption = |action: NodeActionProto, why: &str| Self {
            node_action: Some(action.into()),
            diagnostics_message: Some(why.to_owned()),
            ..Default::default()
        };
        match reply {
            HeartbeatReply::Continue(orders) => Self {
                response_id: Some(orders.response_id),
                node_action: Some(NodeActionProto::Normal.into()),
                containers_to_cleanup: into_all(&orders.kill),
                applications_to_cleanup: into_all(&orders.clean_up),
                next_heart_beat_interval: long(orders.next_heartbeat.as_millis()),
                containers_to_be_removed_from_nm: into_all(&orders.forget),
                containers_to_signal: orders
                    .signals
                    .iter()
                    .map(|&(id, signal)| SignalContainerRequestProto {
                        container_id: id.into(),
                        command: SignalContainerCommandProto::from(signal).into(),
                    })
                    .collect(),
                ..Default::default()
            },
            HeartbeatReply::Resync(why) => interruption(NodeActionProto::Resync, why),
            HeartbeatReply::Shutdown(why) => interruption(NodeActionProto::Shutdown, why),
        }
    }
}

impl TryFrom<NodeHeartbeatResponseProto> for HeartbeatReply {
    type Error = Refusal;

    fn try_from(proto: NodeHeartbeatResponseProto) -> Result<HeartbeatReply, Refusal> {
        Ok(match proto.node_action() {
            NodeActionProto::Normal => HeartbeatReply::Continue(HeartbeatResponse {
                response_id: proto.response_id(),
                next_heartbeat: Duration::from_millis(count(proto.next_heart_beat_interval())),
                kill: try_all(proto.containers_to_cleanup)?,
                forget: try_all(proto.containers_to_be_removed_from_nm)?,
                clean_up: try_all(proto.applications_to_cleanup)?,
                signals: proto
                    .containers_to_signal
                    .into_iter()
                    .map(|order| Ok((order.container_id.try_into()?, order.command().into())))
                    .collect::<Result<_, Refusal>>()?,
                ..HeartbeatResponse::default()
            }),
            NodeActionProto::Resync => HeartbeatReply::Resync(proto.diagnostics_message().into()),
            NodeActionProto::Shutdown => {
                HeartbeatReply::Shutdown(proto.diagnostics_message().into())
            }
        })
    }
}

//! Lean forms of the busiest messages, so that the generator leaves the processors to the manager.

use bytes::Bytes;
use heddle_model::{ContainerId, FinishedContainer, NodeId};
use heddle_wire::convert::container_status;
use heddle_wire::proto::*;
use heddle_wire::{Message, Method};

/// A `NodeHeartbeatRequestProto`.
#[derive(Message)]
pub struct Heartbeat {
    /// An encoded [`Status`], then the [`listed`] containers.
    #[prost(bytes = "vec", required, tag = 1)]
    pub status: Vec<u8>,
    #[prost(message, optional, tag = 2)]
    pub container_key: Option<MasterKeyProto>,
    #[prost(message, optional, tag = 3)]
    pub nm_key: Option<MasterKeyProto>,
    #[prost(message, repeated, tag = 5)]
    pub logs: Vec<LogAggregationReportProto>,
}

/// A `NodeStatusProto` without its containers.
#[derive(Message)]
pub struct Status {
    #[prost(message, required, tag = 1)]
    node: NodeIdProto,
    #[prost(int32, required, tag = 2)]
    pub response_id: i32,
    #[prost(message, required, tag = 4)]
    health: NodeHealthStatusProto,
    #[prost(message, required, tag = 6)]
    containers_use: ResourceUtilizationProto,
    #[prost(message, required, tag = 7)]
    pub node_use: ResourceUtilizationProto,
}

impl Status {
    pub fn new(node: &NodeId) -> Status {
        let usage = ResourceUtilizationProto { pmem: Some(4096), vmem: Some(8192), cpu: Some(2.0) };
        Status {
            node: node.into(),
            response_id: 0,
            health: NodeHealthStatusProto {
                is_node_healthy: Some(true),
                health_report: Some(String::new()),
                last_health_report_time: Some(1),
            },
            containers_use: usage,
            node_use: usage,
        }
    }
}

/// A container as a field of a `NodeStatusProto`, so that it is encoded only when it starts and
/// ends. The size is written twice, as a stock NodeManager writes it.
pub fn listed(id: ContainerId, mib: i64, finished: Option<&FinishedContainer>) -> Vec<u8> {
    let entry = |key: &str, value, units: &str| ResourceInformationProto {
        key: key.to_owned(),
        value: Some(value),
        units: Some(units.to_owned()),
    };
    let size = ResourceProto {
        memory: Some(mib),
        virtual_cores: Some(1),
        resource_value_map: vec![entry("memory-mb", mib, "Mi"), entry("vcores", 1, "")],
    };
    let containers_statuses = vec![container_status(id, &size, finished)];
    NodeStatusProto { containers_statuses, ..Default::default() }.encode_to_vec()
}

/// What an AM reads of an `AllocateResponseProto`.
#[derive(Message)]
pub struct Allocated {
    #[prost(int32, tag = 2)]
    pub response_id: i32,
    #[prost(message, repeated, tag = 3)]
    pub granted: Vec<Granted>,
    #[prost(message, repeated, tag = 4)]
    pub ended: Vec<Ended>,
}

#[derive(Message)]
pub struct Granted {
    #[prost(message, required, tag = 6)]
    pub token: TokenProto,
}

#[derive(Message)]
pub struct Ended {
    #[prost(message, required, tag = 1)]
    pub id: ContainerIdProto,
    #[prost(int32, optional, tag = 4)]
    pub exit: Option<i32>,
}

/// A `GetApplicationsResponseProto`, whose reports are only counted.
#[derive(Message)]
pub struct Listed {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    pub apps: Vec<Bytes>,
}

impl Method for Heartbeat {
    const PROTOCOL: &str = NodeHeartbeatRequestProto::PROTOCOL;
    const NAME: &str = NodeHeartbeatRequestProto::NAME;
    type Response = NodeHeartbeatResponseProto;
}

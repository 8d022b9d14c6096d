//! Identifiers.

use heddle_model::{AppId, AttemptId, ContainerId, NodeId, Refusal};

use super::{in_range, present, required};
use crate::proto::*;

impl From<AppId> for ApplicationIdProto {
    fn from(id: AppId) -> Self {
        Self {
            id: Some(id.number.cast_signed()),
            cluster_timestamp: Some(id.cluster.cast_signed()),
        }
    }
}

impl TryFrom<ApplicationIdProto> for AppId {
    type Error = Refusal;

    fn try_from(id: ApplicationIdProto) -> Result<AppId, Refusal> {
        Ok(AppId {
            cluster: in_range(id.cluster_timestamp(), "the time in an application id")?,
            number: in_range(id.id(), "an application's number")?,
        })
    }
}

impl From<AttemptId> for ApplicationAttemptIdProto {
    fn from(id: AttemptId) -> Self {
        Self { application_id: Some(id.app.into()), attempt_id: Some(id.number.cast_signed()) }
    }
}

impl TryFrom<ApplicationAttemptIdProto> for AttemptId {
    type Error = Refusal;

    fn try_from(id: ApplicationAttemptIdProto) -> Result<AttemptId, Refusal> {
        Ok(AttemptId {
            app: required(id.application_id, "the application of an attempt id")?,
            number: in_range(id.attempt_id(), "an attempt's number")?,
        })
    }
}

impl From<ContainerId> for ContainerIdProto {
    fn from(id: ContainerId) -> Self {
        Self { app_attempt_id: Some(id.attempt.into()), id: Some(id.number.cast_signed()) }
    }
}

impl TryFrom<ContainerIdProto> for ContainerId {
    type Error = Refusal;

    fn try_from(id: ContainerIdProto) -> Result<ContainerId, Refusal> {
        Ok(ContainerId {
            attempt: required(id.app_attempt_id, "the attempt of a container id")?,
            number: in_range(id.id(), "a container's number")?,
        })
    }
}

impl From<&NodeId> for NodeIdProto {
    fn from(id: &NodeId) -> Self {
        Self { host: Some(id.host.to_string()), port: Some(id.port.into()) }
    }
}

impl TryFrom<NodeIdProto> for NodeId {
    type Error = Refusal;

    fn try_from(id: NodeIdProto) -> Result<NodeId, Refusal> {
        let port = in_range(id.port(), "a node's port")?;
        let host = present(id.host.filter(|host| !host.is_empty()), "the host of a node id")?;
        Ok(NodeId { host: host.into(), port })
    }
}

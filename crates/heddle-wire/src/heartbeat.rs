//! Reads a heartbeat without making a message of each running container.
//!
//! Nearly all of a heartbeat's bytes are the statuses of running containers, of which only the ids
//! matter.

use bytes::Bytes;
use heddle_model::{AppId, AttemptId, ContainerId};
use prost::{DecodeError, Message};

use crate::fields::Fields;
use crate::proto::{ContainerStateProto, NodeHeartbeatRequestProto, NodeStatusProto};
use crate::writer::{DELIMITED, VARINT, key};

/// Few statuses are shorter. It is only a guess at how many there are.
const USUAL_STATUS: usize = 64;

const NODE_STATUS: u8 = key(1, DELIMITED);
const CONTAINER_STATUS: u8 = key(3, DELIMITED);
const STATE: u8 = key(2, VARINT);
const DIAGNOSTICS: u8 = key(3, DELIMITED);
const EXIT_STATUS: u8 = key(4, VARINT);
const CAPABILITY: u8 = key(5, DELIMITED);
const EXECUTION_TYPE: u8 = key(6, VARINT);
/// The first key of the fields that `ContainerStatusProto` does not declare.
const UNDECLARED: u8 = key(7, VARINT);

/// A `NodeHeartbeatRequestProto`, as the manager takes it.
#[derive(Debug, Default)]
pub struct HeartbeatRequest {
    /// Running containers whose statuses `rest` lacks.
    pub running: Vec<ContainerId>,
    pub rest: NodeHeartbeatRequestProto,
}

impl HeartbeatRequest {
    pub fn decode_length_delimited(bytes: Bytes) -> Result<HeartbeatRequest, DecodeError> {
        match HeartbeatRequest::read(&bytes) {
            Some(request) => Ok(request),
            None => NodeHeartbeatRequestProto::decode_length_delimited(bytes)
                .map(|rest| HeartbeatRequest { running: Vec::new(), rest }),
        }
    }

    fn read(bytes: &[u8]) -> Option<HeartbeatRequest> {
        let mut fields = Fields(Fields(bytes).delimited()?);
        let status = fields.message(NODE_STATUS)?;
        let mut running = Vec::with_capacity(status.0.len() / USUAL_STATUS);
        let node_status = Some(sift(status, &mut running)?);
        let mut rest = NodeHeartbeatRequestProto { node_status, ..Default::default() };
        rest.merge(fields.0).ok()?;
        Some(HeartbeatRequest { running, rest })
    }
}

/// A message may be cut between any two fields, and its parts merged in turn.
fn sift(mut fields: Fields<'_>, running: &mut Vec<ContainerId>) -> Option<NodeStatusProto> {
    let (mut status, mut unmerged) = (NodeStatusProto::default(), fields.0);
    while let left @ 1.. = fields.0.len() {
        if let (CONTAINER_STATUS, body) = fields.next()?
            && let Some(id) = running_container(Fields(body))
        {
            running.push(id);
            if unmerged.len() > left {
                status.merge(&unmerged[..unmerged.len() - left]).ok()?;
            }
            unmerged = fields.0;
        }
    }
    status.merge(unmerged).ok().map(|()| status)
}

fn running_container(mut status: Fields<'_>) -> Option<ContainerId> {
    let mut id = status.message(key(1, DELIMITED))?;
    let mut attempt = id.message(key(2, DELIMITED))?;
    let mut app = attempt.message(key(1, DELIMITED))?;
    let app_id = AppId { number: app.int32(1)?, cluster: app.int64(2)? };
    let attempt_id = AttemptId { app: app_id, number: attempt.int32(2)? };
    let container = ContainerId { attempt: attempt_id, number: id.int64(3)? };
    status.expect(STATE)?;
    if status.varint()? != ContainerStateProto::CRunning as u64 {
        return None;
    }
    while !status.0.is_empty() {
        match status.next()? {
            (DIAGNOSTICS, text) if text.is_ascii() => {}
            (EXIT_STATUS | CAPABILITY | EXECUTION_TYPE | UNDECLARED.., _) => {}
            _ => return None,
        }
    }
    (id.0.is_empty() && attempt.0.is_empty() && app.0.is_empty()).then_some(container)
}

//! The reply to `allocate`, which has each new container and its tokens.

use heddle_model::{AllocateReply, AttemptId, Grant, NodeId, ResourceTypes, UserName};

use crate::convert::NO_SIZE;
use crate::proto::{
    AllocateRequestProto, AllocateResponseProto, ContainerStateProto, ExecutionTypeProto,
};
use crate::writer::Writer;
use crate::{ContainerClaim, MasterKey, Reply, ReplyTo};

/// A little more than the usual bytes of the rest, of a container with its tokens, and of a status.
const ROOM: [usize; 3] = [64, 512, 64];

/// Writes what [`convert::without_lists`](crate::convert::without_lists) leaves out of an
/// `AllocateResponseProto`.
pub struct AllocateWriter(Writer);

impl AllocateWriter {
    /// Starts with the containers that have finished.
    pub fn new(reply: &AllocateReply) -> AllocateWriter {
        let room = ROOM[0] + ROOM[1] * reply.granted.len() + ROOM[2] * reply.finished.len();
        let mut response = Writer(Vec::with_capacity(room));
        for finished in &reply.finished {
            response.message(4, |status| {
                status.container_id(1, finished.id);
                status.int(2, ContainerStateProto::CComplete as i32);
                status.bytes(3, &finished.diagnostics);
                status.int(4, finished.exit.0);
                status.bytes(5, NO_SIZE);
                status.int(6, ExecutionTypeProto::Guaranteed as i32);
            });
        }
        AllocateWriter(response)
    }

    pub fn grant(
        &mut self,
        grant: &Grant,
        claim: &ContainerClaim,
        key: &MasterKey,
        types: &ResourceTypes,
    ) {
        self.0.message(3, |container| {
            container.container_id(1, grant.id);
            container.node_id(2, &grant.node);
            container.address(3, &grant.node.host, grant.node_http_port);
            container.resources(4, &grant.size, types);
            container.priority(5, grant.key.priority);
            container.message(6, |token| key.write_container_token(token, claim, types));
            container.int(7, ExecutionTypeProto::Guaranteed as i32);
            container.int(8, grant.key.id);
            container.int(9, i32::try_from(grant.version).unwrap_or(i32::MAX));
            grant.tags.iter().for_each(|tag| container.bytes(10, tag.as_str()));
        });
    }

    pub fn nm_token(
        &mut self,
        attempt: AttemptId,
        node: &NodeId,
        user: &UserName,
        key: &MasterKey,
    ) {
        self.0.message(9, |entry| {
            entry.node_id(1, node);
            entry.message(2, |token| key.write_nm_token(token, attempt, node, user));
        });
    }

    /// `update` is an encoded [`node_update`](crate::convert::node_update).
    pub fn updated_node(&mut self, update: &[u8]) {
        self.0.bytes(6, update);
    }

    /// The encoded response.
    pub fn finish(mut self, rest: &AllocateResponseProto) -> Vec<u8> {
        self.0.merge(rest);
        self.0.0
    }
}

impl ReplyTo<AllocateRequestProto> {
    pub fn with_lists(self, lists: AllocateWriter, rest: &AllocateResponseProto) -> Reply {
        Reply(lists.finish(rest))
    }
}

//! Master keys and the three kinds of token that they sign.

use std::fmt;

use heddle_model::{
    AllocationTags, AttemptId, ContainerId, Label, LogContext, NodeId, Refusal, RefusalKind,
    RequestKey, ResourceTypes, Resources, Timestamp, UserName,
};
use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use sha1::Sha1;

use crate::convert::{Wire, allocation_tags, present, required};
use crate::proto::*;
use crate::writer::Writer;
use crate::{RemoteError, class};

const CONTAINER_KIND: &str = "ContainerToken";

/// The kinds of token with which a connection can be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// Lets an attempt's AM call the manager.
    AmRm,
    /// Lets an attempt call one node.
    Nm,
}

impl TokenKind {
    pub fn as_str(self) -> &'static str {
        match self {
            TokenKind::AmRm => "YARN_AM_RM_TOKEN",
            TokenKind::Nm => "NMToken",
        }
    }
}

/// What an AMRM or NM token asserts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenId {
    pub kind: TokenKind,
    pub attempt: AttemptId,
    pub key_id: i32,
    /// The node and the application's user, in an NM token.
    pub node: Option<NodeId>,
    pub user: Option<UserName>,
    /// The identifier as given. Its signature is the token's password.
    pub bytes: Vec<u8>,
}

impl TokenId {
    pub fn decode(kind: TokenKind, bytes: &[u8]) -> Result<TokenId, RemoteError> {
        let read = || -> Result<TokenId, Box<dyn std::error::Error>> {
            let (key_id, attempt, node, user) = match kind {
                TokenKind::AmRm => {
                    let id = AmrmTokenIdentifierProto::decode(bytes)?;
                    (id.key_id(), id.app_attempt_id, None, None)
                }
                TokenKind::Nm => {
                    let id = NmTokenIdentifierProto::decode(bytes)?;
                    let (key_id, user) = (id.key_id(), id.app_submitter().into());
                    let node = required(id.node_id, "a node id")?;
                    (key_id, id.app_attempt_id, Some(node), Some(user))
                }
            };
            let attempt = required(attempt, "an attempt id")?;
            Ok(TokenId { kind, attempt, key_id, node, user, bytes: bytes.to_vec() })
        };
        read().map_err(|error| invalid(format!("this is no {}: {error}", kind.as_str())))
    }
}

/// What a container token asserts. A node learns a container's id, user and size from it alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerClaim {
    pub id: ContainerId,
    pub key: RequestKey,
    pub size: Resources,
    pub node: NodeId,
    pub label: Label,
    pub user: UserName,
    pub log_context: Option<LogContext>,
    pub version: u32,
    pub tags: AllocationTags,
    pub is_master: bool,
    pub created: Timestamp,
    /// The container must be started before this.
    pub expires: Timestamp,
    /// The identifier that the manager gives to nodes when they register.
    pub manager_id: i64,
}

impl ContainerClaim {
    /// Reads a token that was signed by one of `keys`. The signature is checked over the bytes as
    /// given. Whether the claim suits this node and this moment is for the caller to judge.
    pub fn verify<'a>(
        token: &TokenProto,
        keys: impl IntoIterator<Item = &'a MasterKey>,
        types: &ResourceTypes,
    ) -> Result<ContainerClaim, RemoteError> {
        let id = ContainerTokenIdentifierProto::decode(&*token.identifier)
            .map_err(|error| invalid(format!("this is no container token: {error}")))?;
        let key_id = id.master_key_id();
        let key = keys.into_iter().find(|key| key.id == key_id).ok_or_else(|| {
            invalid(format!("the container token names key {key_id}, which is not in use"))
        })?;
        if key.mac.clone().chain_update(&token.identifier).verify_slice(&token.password).is_err() {
            return Err(invalid("the container token's signature is wrong".to_owned()));
        }
        ContainerClaim::read(id, types)
            .map_err(|error| invalid(format!("the container token cannot be used: {error}")))
    }

    fn read(id: ContainerTokenIdentifierProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let node = id.nm_host_addr().parse::<NodeId>();
        Ok(ContainerClaim {
            key: RequestKey {
                priority: id.priority.unwrap_or_default().priority(),
                id: id.allocation_request_id(),
            },
            node: node.map_err(|error| RefusalKind::Other.because(error.to_string()))?,
            label: id.node_label_expression().into(),
            user: id.app_submitter().into(),
            log_context: id
                .log_aggregation_context
                .as_deref()
                .map(|bytes| LogContext(bytes.into())),
            version: id.version().max(0).unsigned_abs(),
            tags: allocation_tags(&id.allocation_tags)?,
            is_master: id.container_type == Some(ContainerTypeProto::ApplicationMaster.into()),
            created: Timestamp::of_millis(id.creation_time()),
            expires: Timestamp::of_millis(id.expiry_time_stamp()),
            manager_id: id.rm_identifier(),
            id: required(id.container_id, "a container id")?,
            size: Resources::from_proto(present(id.resource, "a size")?, types)?,
        })
    }
}

fn invalid(message: String) -> RemoteError {
    RemoteError::new(class::INVALID_TOKEN, message)
}

/// A secret that signs tokens. New bytes need a new id, or nodes keep the old ones.
#[derive(Clone)]
pub struct MasterKey {
    id: i32,
    secret: Vec<u8>,
    mac: Hmac<Sha1>,
}

impl MasterKey {
    pub fn new(id: i32, secret: &[u8]) -> MasterKey {
        let mac = Hmac::new_from_slice(secret).expect("HMAC takes a key of any length");
        MasterKey { id, secret: secret.to_vec(), mac }
    }

    pub fn generate(id: i32) -> MasterKey {
        MasterKey::new(id, &crate::random::<32>())
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    /// The password of the token with this identifier.
    pub fn sign(&self, identifier: &[u8]) -> Vec<u8> {
        self.mac.clone().chain_update(identifier).finalize().into_bytes().to_vec()
    }

    /// The password of `token`, if it names this key.
    pub fn password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        if token.key_id != self.id {
            let (kind, key_id) = (token.kind.as_str(), token.key_id);
            return Err(invalid(format!("the {kind} names key {key_id}, which is not in use")));
        }
        Ok(self.sign(&token.bytes))
    }

    /// The service is left empty for the AM to fill in.
    pub fn amrm_token(&self, attempt: AttemptId) -> TokenProto {
        let id = AmrmTokenIdentifierProto {
            app_attempt_id: Some(attempt.into()),
            key_id: Some(self.id),
        };
        let (identifier, kind) = (id.encode_to_vec(), TokenKind::AmRm.as_str().to_owned());
        TokenProto { password: self.sign(&identifier), identifier, kind, service: String::new() }
    }

    pub fn nm_token(&self, attempt: AttemptId, node: &NodeId, user: &UserName) -> TokenProto {
        written(|token| self.write_nm_token(token, attempt, node, user))
    }

    pub fn container_token(&self, claim: &ContainerClaim, types: &ResourceTypes) -> TokenProto {
        written(|token| self.write_container_token(token, claim, types))
    }

    /// Writes an NM token, whose identifier is an `NMTokenIdentifierProto`.
    pub(crate) fn write_nm_token(
        &self,
        token: &mut Writer,
        attempt: AttemptId,
        node: &NodeId,
        user: &UserName,
    ) {
        self.write_token(token, TokenKind::Nm.as_str(), node, |id| {
            id.attempt_id(1, attempt);
            id.node_id(2, node);
            id.bytes(3, user.as_str());
            id.int(4, self.id);
        });
    }

    /// Writes a container token, whose identifier is a `ContainerTokenIdentifierProto`.
    pub(crate) fn write_container_token(
        &self,
        token: &mut Writer,
        claim: &ContainerClaim,
        types: &ResourceTypes,
    ) {
        let kind = if claim.is_master {
            ContainerTypeProto::ApplicationMaster
        } else {
            ContainerTypeProto::Task
        };
        self.write_token(token, CONTAINER_KIND, &claim.node, |id| {
            id.container_id(1, claim.id);
            id.address(2, &claim.node.host, claim.node.port);
            id.bytes(3, claim.user.as_str());
            id.resources(4, &claim.size, types);
            id.int(5, claim.expires.millis());
            id.int(6, self.id);
            id.int(7, claim.manager_id);
            id.priority(8, claim.key.priority);
            id.int(9, claim.created.millis());
            claim.log_context.iter().for_each(|context| id.bytes(10, &context.0));
            id.bytes(11, claim.label.as_str());
            id.int(12, kind as i32);
            id.int(13, ExecutionTypeProto::Guaranteed as i32);
            id.int(14, claim.version.cast_signed());
            id.int(15, claim.key.id);
            claim.tags.iter().for_each(|tag| id.bytes(16, tag.as_str()));
        });
    }

    /// Java encodes an identifier again before it checks the signature, so `identifier` must write
    /// its fields in rising order.
    fn write_token(
        &self,
        token: &mut Writer,
        kind: &str,
        service: &NodeId,
        identifier: impl FnOnce(&mut Writer),
    ) {
        let password = self.mac.clone().chain_update(token.message(1, identifier)).finalize();
        token.bytes(2, password.into_bytes());
        token.bytes(3, kind);
        token.address(4, &service.host, service.port);
    }
}

fn written(write: impl FnOnce(&mut Writer)) -> TokenProto {
    let mut token = Writer::default();
    write(&mut token);
    TokenProto::decode(&*token.0).expect("a token was written")
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MasterKey").field("id", &self.id).finish_non_exhaustive()
    }
}

impl From<&MasterKey> for MasterKeyProto {
    fn from(key: &MasterKey) -> MasterKeyProto {
        MasterKeyProto { key_id: Some(key.id), bytes: Some(key.secret.clone()) }
    }
}

impl TryFrom<MasterKeyProto> for MasterKey {
    type Error = Refusal;

    fn try_from(key: MasterKeyProto) -> Result<MasterKey, Refusal> {
        let secret = key.bytes.as_ref().filter(|bytes| !bytes.is_empty());
        Ok(MasterKey::new(key.key_id(), present(secret, "a master key's bytes")?))
    }
}

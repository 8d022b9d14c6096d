//! Master keys and the three kinds of token that they sign.

use std::fmt;

use heddle_model::{
    AttemptId, ContainerId, Label, LogContext, NodeId, Refusal, RefusalKind, RequestKey,
    ResourceTypes, Resources, Timestamp, UserName,
};
use hmac::{Hmac, KeyInit, Mac};
use prost::Message;
use sha1::Sha1;

use crate::convert::{Wire, millis, present, priority, required, timestamp};
use crate::proto::*;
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
            is_master: id.container_type == Some(ContainerTypeProto::ApplicationMaster.into()),
            created: timestamp(id.creation_time()),
            expires: timestamp(id.expiry_time_stamp()),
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
        self.token(&id, TokenKind::AmRm.as_str(), String::new())
    }

    pub fn nm_token(&self, attempt: AttemptId, node: &NodeId, user: &UserName) -> TokenProto {
        let id = NmTokenIdentifierProto {
            app_attempt_id: Some(attempt.into()),
            node_id: Some(node.into()),
            app_submitter: Some(user.to_string()),
            key_id: Some(self.id),
        };
        self.token(&id, TokenKind::Nm.as_str(), node.to_string())
    }

    pub fn container_token(&self, claim: &ContainerClaim, types: &ResourceTypes) -> TokenProto {
        let kind = match claim.is_master {
            true => ContainerTypeProto::ApplicationMaster,
            false => ContainerTypeProto::Task,
        };
        let id = ContainerTokenIdentifierProto {
            container_id: Some(claim.id.into()),
            nm_host_addr: Some(claim.node.to_string()),
            app_submitter: Some(claim.user.to_string()),
            resource: Some(claim.size.to_proto(types)),
            expiry_time_stamp: Some(millis(claim.expires)),
            master_key_id: Some(self.id),
            rm_identifier: Some(claim.manager_id),
            priority: priority(claim.key.priority),
            creation_time: Some(millis(claim.created)),
            node_label_expression: Some(claim.label.to_string()),
            container_type: Some(kind.into()),
            execution_type: Some(ExecutionTypeProto::Guaranteed.into()),
            version: Some(claim.version.cast_signed()),
            log_aggregation_context: claim.log_context.as_ref().map(|context| context.0.to_vec()),
            allocation_request_id: Some(claim.key.id),
        };
        self.token(&id, CONTAINER_KIND, claim.node.to_string())
    }

    /// Java encodes an identifier again before it checks the signature. That gives the same bytes,
    /// since prost, too, writes fields in rising order.
    fn token(&self, id: &impl Message, kind: &str, service: String) -> TokenProto {
        let identifier = id.encode_to_vec();
        TokenProto { password: self.sign(&identifier), identifier, kind: kind.to_owned(), service }
    }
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

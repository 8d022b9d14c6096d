//! What delegation tokens assert, and the tokens by which a client reaches an AM.

use heddle_model::{AttemptId, Timestamp, UserName};
use prost::Message;
use subtle::ConstantTimeEq;

use crate::MasterKey;
use crate::proto::{
    ClientToAmTokenIdentifierProto, TokenProto, YarnDelegationTokenIdentifierProto,
};
use crate::writable::{Malformed, Reader};

/// The kind of a ResourceManager's own delegation tokens.
pub const RM_DELEGATION_TOKEN: &str = "RM_DELEGATION_TOKEN";
const CLIENT_TO_AM_KIND: &str = "YARN_CLIENT_TOKEN";

/// The identifier of a delegation token. A name that it lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DelegationId {
    /// A full name, such as a principal.
    pub owner: String,
    /// A short name.
    pub renewer: String,
    /// The full name of the service that got the token for its owner.
    pub real_user: String,
    pub issued: Timestamp,
    /// No renewal takes the token past this.
    pub max_date: Timestamp,
    pub sequence: i32,
    pub key_id: i32,
}

impl DelegationId {
    /// Reads the form that the ResourceManager and the timeline server use.
    pub fn from_protobuf(bytes: &[u8]) -> Result<DelegationId, Malformed> {
        let id = YarnDelegationTokenIdentifierProto::decode(bytes);
        id.map(Into::into).or(Err(Malformed("its protobuf message is malformed")))
    }

    /// Reads the form that HDFS and KMS use.
    pub fn from_writable(bytes: &[u8]) -> Result<DelegationId, Malformed> {
        let mut reader = Reader(bytes);
        if reader.take(1)? != [0] {
            return Err(Malformed("its version is not 0"));
        }
        Ok(DelegationId {
            owner: reader.text()?,
            renewer: reader.text()?,
            real_user: reader.text()?,
            issued: Timestamp::of_millis(reader.long()?),
            max_date: Timestamp::of_millis(reader.long()?),
            sequence: reader.int()?,
            key_id: reader.int()?,
        })
    }
}

impl From<YarnDelegationTokenIdentifierProto> for DelegationId {
    fn from(id: YarnDelegationTokenIdentifierProto) -> DelegationId {
        DelegationId {
            issued: Timestamp::of_millis(id.issue_date()),
            max_date: Timestamp::of_millis(id.max_date()),
            sequence: id.sequence_number(),
            key_id: id.master_key_id(),
            owner: id.owner.unwrap_or_default(),
            renewer: id.renewer.unwrap_or_default(),
            real_user: id.real_user.unwrap_or_default(),
        }
    }
}

/// Hadoop leaves the empty names out, and the signature is of these very bytes.
impl From<&DelegationId> for YarnDelegationTokenIdentifierProto {
    fn from(id: &DelegationId) -> YarnDelegationTokenIdentifierProto {
        let name = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
        YarnDelegationTokenIdentifierProto {
            owner: name(&id.owner),
            renewer: name(&id.renewer),
            real_user: name(&id.real_user),
            issue_date: Some(id.issued.millis()),
            max_date: Some(id.max_date.millis()),
            sequence_number: Some(id.sequence),
            master_key_id: Some(id.key_id),
        }
    }
}

impl MasterKey {
    pub fn delegation_token(&self, id: &DelegationId) -> TokenProto {
        self.token_for_client(RM_DELEGATION_TOKEN, YarnDelegationTokenIdentifierProto::from(id))
    }

    /// Lets `client`, which is a full name, call the AM that has this key.
    pub fn client_to_am_token(&self, attempt: AttemptId, client: &UserName) -> TokenProto {
        let id = ClientToAmTokenIdentifierProto {
            app_attempt_id: Some(attempt.into()),
            client_name: Some(client.to_string()),
        };
        self.token_for_client(CLIENT_TO_AM_KIND, id)
    }

    /// The service is left empty for the client to fill in.
    fn token_for_client(&self, kind: &str, id: impl Message) -> TokenProto {
        let (identifier, kind) = (id.encode_to_vec(), kind.to_owned());
        TokenProto { password: self.sign(&identifier), identifier, kind, service: String::new() }
    }

    /// Whether the token's password is this key's signature of its identifier.
    pub fn has_signed(&self, token: &TokenProto) -> bool {
        self.sign(&token.identifier).ct_eq(&token.password).into()
    }
}

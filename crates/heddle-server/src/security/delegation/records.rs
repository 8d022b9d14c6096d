//! What is stored of the manager's delegation tokens. The fields are those that Hadoop stores.

use std::collections::BTreeMap;
use std::error::Error;

use heddle_model::Timestamp;
use heddle_store::Write;
use heddle_wire::proto::{HeddleDelegationKeyProto, RmDelegationTokenIdentifierDataProto};
use heddle_wire::{DelegationId, MasterKey, Message};

/// A delegation token that the manager has issued, without its password.
#[derive(Clone, Debug)]
pub struct IssuedToken {
    pub id: DelegationId,
    pub expiry: Timestamp,
}

#[derive(Clone)]
pub(crate) struct DelegationKey {
    pub key: MasterKey,
    /// No token that it has signed lives past this.
    pub expiry: Timestamp,
}

/// A change of one record, in which `None` removes the record.
#[derive(Clone)]
pub(crate) enum DelegationRecord {
    Key(i32, Option<DelegationKey>),
    /// The sequence number of the latest token.
    Sequence(i32),
    Token(i32, Option<IssuedToken>),
}

#[derive(Default)]
pub(crate) struct DelegationRecords {
    pub(super) keys: BTreeMap<i32, DelegationKey>,
    pub(super) sequence: i32,
    pub(super) tokens: BTreeMap<i32, IssuedToken>,
}

impl DelegationRecord {
    pub fn encode(self) -> Write {
        let key = |DelegationKey { key, expiry }| {
            HeddleDelegationKeyProto { key: (&key).into(), expiry: expiry.0 }.encode_to_vec()
        };
        let token = |IssuedToken { id, expiry }| {
            let (token_identifier, renew_date) = (Some((&id).into()), Some(expiry.0.cast_signed()));
            RmDelegationTokenIdentifierDataProto { token_identifier, renew_date }.encode_to_vec()
        };
        match self {
            DelegationRecord::Key(id, new) => (format!("delegation:key-{id}"), new.map(key)),
            DelegationRecord::Sequence(number) => {
                ("delegation:sequence".to_owned(), Some(number.to_string().into()))
            }
            DelegationRecord::Token(number, new) => {
                (format!("delegation:token-{number}"), new.map(token))
            }
        }
    }
}

impl DelegationRecords {
    /// Reads the record that is stored as `delegation:NAME`.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.apply(match name.split_once('-').unwrap_or((name, "")) {
            ("key", id) => {
                let HeddleDelegationKeyProto { key, expiry } = Message::decode(bytes)?;
                let key = DelegationKey { key: key.try_into()?, expiry: Timestamp(expiry) };
                DelegationRecord::Key(id.parse()?, Some(key))
            }
            ("sequence", _) => DelegationRecord::Sequence(str::from_utf8(bytes)?.parse()?),
            ("token", number) => {
                let stored = RmDelegationTokenIdentifierDataProto::decode(bytes)?;
                let expiry = Timestamp(stored.renew_date().try_into()?);
                let id = stored.token_identifier.ok_or("it has no identifier")?.into();
                DelegationRecord::Token(number.parse()?, Some(IssuedToken { id, expiry }))
            }
            _ => return Err("its kind is unknown".into()),
        });
        Ok(())
    }

    pub(super) fn apply(&mut self, record: DelegationRecord) {
        match record {
            DelegationRecord::Key(id, Some(key)) => drop(self.keys.insert(id, key)),
            DelegationRecord::Key(id, None) => drop(self.keys.remove(&id)),
            DelegationRecord::Sequence(number) => self.sequence = number,
            DelegationRecord::Token(number, Some(token)) => drop(self.tokens.insert(number, token)),
            DelegationRecord::Token(number, None) => drop(self.tokens.remove(&number)),
        }
    }
}

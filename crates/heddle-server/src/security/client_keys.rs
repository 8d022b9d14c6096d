//! The key that each attempt's AM has for checking its clients, and the tokens made with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{AppId, AppReport, AttemptId, Caller, Refusal};
use heddle_wire::convert::required;
use heddle_wire::proto::{HeddleClientKeyProto, MasterKeyProto, TokenProto};
use heddle_wire::{MasterKey, RemoteError};
use parking_lot::RwLock;

use crate::stored::Entry;
use crate::write_queue::WriteQueue;

/// The key of an application's latest attempt whose AM has registered.
#[derive(Clone)]
pub(crate) struct ClientKey {
    attempt: AttemptId,
    key: MasterKey,
}

impl From<ClientKey> for HeddleClientKeyProto {
    fn from(ClientKey { attempt, key }: ClientKey) -> HeddleClientKeyProto {
        HeddleClientKeyProto { attempt: attempt.into(), key: (&key).into() }
    }
}

impl TryFrom<HeddleClientKeyProto> for ClientKey {
    type Error = Refusal;

    fn try_from(stored: HeddleClientKeyProto) -> Result<ClientKey, Refusal> {
        let attempt = required(Some(stored.attempt), "an attempt id")?;
        Ok(ClientKey { attempt, key: stored.key.try_into()? })
    }
}

pub(crate) struct ClientKeys {
    keys: RwLock<BTreeMap<AppId, ClientKey>>,
    write_queue: Arc<WriteQueue>,
}

impl ClientKeys {
    pub fn new(stored: BTreeMap<AppId, ClientKey>, write_queue: Arc<WriteQueue>) -> ClientKeys {
        ClientKeys { keys: RwLock::new(stored), write_queue }
    }

    /// The key for an AM that has registered, once it is durable. An AM that registers again after
    /// a failover goes on using its first key, so it is given the same.
    pub async fn key_of(&self, attempt: AttemptId) -> Result<Vec<u8>, RemoteError> {
        let key = self.find_or_make(attempt);
        self.write_queue.stored().await?;
        Ok(MasterKeyProto::from(&key).bytes.unwrap_or_default())
    }

    fn find_or_make(&self, attempt: AttemptId) -> MasterKey {
        let mut keys = self.keys.write();
        let known = keys.get(&attempt.app);
        if let Some(known) = known.filter(|known| known.attempt == attempt) {
            return known.key.clone();
        }
        let key = MasterKey::generate(0);
        // A call that comes late must not take the key of a later attempt away.
        if known.is_none_or(|known| known.attempt.number < attempt.number) {
            let new = ClientKey { attempt, key: key.clone() };
            self.write_queue.record(vec![Entry::ClientKey(attempt.app, Some(new.clone()))]);
            keys.insert(attempt.app, new);
        }
        key
    }

    /// A report names its attempt only to a caller who may view it, so no other gets a token.
    pub fn token_for(&self, report: &AppReport, caller: &Caller) -> Option<TokenProto> {
        let (attempt, keys) = (report.attempt?, self.keys.read());
        let known = keys.get(&report.id).filter(|known| known.attempt == attempt)?;
        Some(known.key.client_to_am_token(attempt, &caller.full_name))
    }

    pub fn forget(&self, app: AppId) {
        let mut keys = self.keys.write();
        if keys.remove(&app).is_some() {
            self.write_queue.record(vec![Entry::ClientKey(app, None)]);
        }
    }
}

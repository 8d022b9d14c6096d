//! The server's master keys, and the tokens that it issues with them.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_config::{KeySchedule, KeySettings};
use heddle_model::{
    AllocateReply, AttemptId, Grant, Grantee, NodeId, Refusal, ResourceTypes, Term, Timestamp,
    UserName,
};
use heddle_wire::convert::RegisterNodeResponse;
use heddle_wire::proto::{HeddleKeyRingProto, MasterKeyProto, TokenProto};
use heddle_wire::{AllocateWriter, ContainerClaim, MasterKey, RemoteError, TokenId};
use parking_lot::RwLock;
use tokio::time::sleep;

use crate::clock::today;
use crate::stored::Entry;
use crate::write_queue::WriteQueue;

/// The Hadoop whose behaviour this is. A node that is given a minimum compares it.
pub const HADOOP_VERSION: &str = heddle_model::Version::OF_HADOOP;

pub(crate) struct Keys {
    amrm: Ring,
    pub nm: Ring,
    pub container: Ring,
    manager_id: i64,
    container_expiry: Duration,
    types: ResourceTypes,
}

/// The key in force and, while it is being handed out, the next.
pub(crate) struct Ring {
    name: &'static str,
    keys: RwLock<(MasterKey, Option<MasterKey>)>,
    /// When the key that was in force at the start began to sign.
    since: Timestamp,
}

/// A node ignores a key whose id it knows, and a new or restored store cannot tell which those are.
fn new_key() -> MasterKey {
    MasterKey::generate((getrandom::u32().unwrap_or_default() >> 1).cast_signed())
}

impl Ring {
    fn new(name: &'static str, stored: Option<HeddleKeyRingProto>) -> Result<Ring, Refusal> {
        let Some(HeddleKeyRingProto { current, next, since }) = stored else {
            return Ok(Ring { name, keys: RwLock::new((new_key(), None)), since: today() });
        };
        let keys = (current.try_into()?, next.map(TryInto::try_into).transpose()?);
        Ok(Ring { name, keys: RwLock::new(keys), since: Timestamp(since) })
    }

    fn with<T>(&self, read: impl FnOnce(&MasterKey, Option<&MasterKey>) -> T) -> T {
        let keys = self.keys.read();
        read(&keys.0, keys.1.as_ref())
    }

    fn with_newest<T>(&self, read: impl FnOnce(&MasterKey) -> T) -> T {
        self.with(|current, next| read(next.unwrap_or(current)))
    }

    /// Returns the newest key, unless it is the one that a node has as `known`.
    pub fn news(&self, known: Option<&MasterKeyProto>) -> Option<MasterKeyProto> {
        self.with_newest(|key| {
            known.is_none_or(|known| known.key_id() != key.id()).then(|| key.into())
        })
    }

    fn entry(&self, current: &MasterKey, next: Option<&MasterKey>, since: Timestamp) -> Entry {
        Entry::Keys(
            self.name,
            HeddleKeyRingProto {
                current: current.into(),
                next: next.map(Into::into),
                since: since.0,
            },
        )
    }

    /// A key is stored before anyone is given it. Returns only if the store fails.
    async fn roll(
        &self,
        KeySchedule { period, notice }: KeySchedule,
        write_queue: &WriteQueue,
    ) -> Result<(), RemoteError> {
        let mut since = self.since;
        loop {
            let (current, next) = self.with(|current, next| (current.clone(), next.cloned()));
            if next.is_none() {
                sleep(period.saturating_sub(notice).saturating_sub(today().since(since))).await;
            }
            let next = next.unwrap_or_else(new_key);
            write_queue.record(vec![self.entry(&current, Some(&next), since)]);
            write_queue.stored().await?;
            self.keys.write().1 = Some(next.clone());
            sleep(notice).await;
            since = today();
            write_queue.record(vec![self.entry(&next, None, since)]);
            *self.keys.write() = (next, None);
            tracing::info!("a new key signs {} tokens", self.name);
        }
    }
}

impl Keys {
    pub fn new(
        mut stored: BTreeMap<String, HeddleKeyRingProto>,
        term: Term,
        container_expiry: Duration,
        types: ResourceTypes,
    ) -> Result<Keys, Refusal> {
        let mut ring = |name| Ring::new(name, stored.remove(name));
        let (amrm, nm, container) = (ring("AMRM")?, ring("NM")?, ring("container")?);
        Ok(Keys {
            amrm,
            nm,
            container,
            manager_id: term.cluster_timestamp.cast_signed(),
            container_expiry,
            types,
        })
    }

    /// Returns the records of the keys, for the first commit of a term.
    pub fn entries(&self) -> [Entry; 3] {
        [&self.amrm, &self.nm, &self.container]
            .map(|ring| ring.with(|key, next| ring.entry(key, next, ring.since)))
    }

    /// Returns only if the store fails, which stops the server.
    pub async fn roll(&self, schedules: KeySettings, write_queue: &WriteQueue) {
        let _ = tokio::try_join!(
            self.amrm.roll(schedules.amrm, write_queue),
            self.nm.roll(schedules.nm, write_queue),
            self.container.roll(schedules.container, write_queue),
        );
    }

    pub fn welcome(&self) -> RegisterNodeResponse {
        RegisterNodeResponse {
            container_key: self.container.with(|key, _| key.clone()),
            nm_key: self.nm.with(|key, _| key.clone()),
            manager_id: self.manager_id,
            version: HADOOP_VERSION.to_owned(),
        }
    }

    pub fn amrm_token(&self, attempt: AttemptId) -> TokenProto {
        self.amrm.with_newest(|key| key.amrm_token(attempt))
    }

    /// Returns a token of the next key, if the AM that logged in with `token` needs one.
    pub fn newer_amrm_token(&self, token: &TokenId) -> Option<TokenProto> {
        self.amrm.with(|_, next| {
            next.filter(|next| next.id() != token.key_id).map(|next| next.amrm_token(token.attempt))
        })
    }

    pub fn amrm_password(&self, token: &TokenId) -> Result<Vec<u8>, RemoteError> {
        self.amrm.with(|key, next| {
            next.filter(|next| next.id() == token.key_id).unwrap_or(key).password(token)
        })
    }

    pub fn nm_token(&self, attempt: AttemptId, node: &NodeId, user: &UserName) -> TokenProto {
        self.nm.with(|key, _| key.nm_token(attempt, node, user))
    }

    pub fn container_token(&self, grant: &Grant, grantee: &Grantee, is_master: bool) -> TokenProto {
        let claim = ContainerClaim { is_master, ..self.claim(grant, grantee, today()) };
        self.container.with(|key, _| key.container_token(&claim, &self.types))
    }

    /// The containers of a reply, with their tokens and those of their nodes.
    pub fn containers_of(
        &self,
        reply: &AllocateReply,
        attempt: AttemptId,
        grantee: &Grantee,
    ) -> AllocateWriter {
        let (mut writer, now) = (AllocateWriter::new(reply), today());
        self.container.with(|key, _| {
            for grant in &reply.granted {
                writer.grant(grant, &self.claim(grant, grantee, now), key, &self.types);
            }
        });
        let resized = reply.resized.iter().map(|resized| &resized.grant);
        let nodes = nodes_of(reply.granted.iter().chain(&reply.inherited).chain(resized));
        self.nm.with(|key, _| {
            nodes.into_iter().for_each(|node| writer.nm_token(attempt, node, &grantee.user, key))
        });
        writer
    }

    fn claim(&self, grant: &Grant, grantee: &Grantee, now: Timestamp) -> ContainerClaim {
        ContainerClaim {
            id: grant.id,
            key: grant.key,
            size: grant.size.clone(),
            node: grant.node.clone(),
            label: grant.label.clone(),
            user: grantee.user.clone(),
            log_context: grantee.log_context.clone(),
            version: grant.version,
            tags: grant.tags.clone(),
            is_master: false,
            created: now,
            expires: now + self.container_expiry,
            manager_id: self.manager_id,
        }
    }
}

/// Returns the nodes that an AM is sent tokens for.
///
/// Hadoop sends a node's token only the first time. It goes in every reply that names the node
/// here, which clients take just as well, and which leaves nothing to remember or to lose.
pub(crate) fn nodes_of<'a>(grants: impl Iterator<Item = &'a Grant>) -> Vec<&'a NodeId> {
    let mut nodes = Vec::from_iter(grants.map(|grant| &grant.node));
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}

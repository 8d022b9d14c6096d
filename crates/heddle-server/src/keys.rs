//! The server's master keys, and the tokens that it issues with them.

use std::sync::{PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use heddle_config::{KeySchedule, KeySettings};
use heddle_model::{AttemptId, Grant, Grantee, ResourceTypes, Timestamp, UserName};
use heddle_wire::convert::NodeWelcome;
use heddle_wire::proto::{MasterKeyProto, TokenProto};
use heddle_wire::{ContainerClaim, MasterKey, RemoteError, TokenId};
use tokio::time::{Instant, sleep, sleep_until};

/// The Hadoop whose behaviour this is. A node that is given a minimum compares it.
pub const HADOOP_VERSION: &str = "3.4.2";

pub(crate) struct Keys {
    amrm: Ring,
    pub nm: Ring,
    pub container: Ring,
    manager_id: i64,
    container_expiry: Duration,
    types: ResourceTypes,
}

/// The key in force and, while it is being handed out, the next.
pub(crate) struct Ring(RwLock<(MasterKey, Option<MasterKey>)>);

impl Ring {
    fn new(id: i32) -> Ring {
        Ring(RwLock::new((MasterKey::generate(id), None)))
    }

    fn with<T>(&self, read: impl FnOnce(&MasterKey, Option<&MasterKey>) -> T) -> T {
        let keys = self.0.read().unwrap_or_else(PoisonError::into_inner);
        read(&keys.0, keys.1.as_ref())
    }

    fn with_newest<T>(&self, read: impl FnOnce(&MasterKey) -> T) -> T {
        self.with(|current, next| read(next.unwrap_or(current)))
    }

    /// For a node that has `known`: the newest key, unless it is that.
    pub fn news(&self, known: Option<&MasterKeyProto>) -> Option<MasterKeyProto> {
        self.with_newest(|key| {
            known.is_none_or(|known| known.key_id() != key.id()).then(|| key.into())
        })
    }

    async fn roll(&self, KeySchedule { period, notice }: KeySchedule, name: &str) {
        let write = || self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut due = Instant::now();
        loop {
            due += period;
            sleep_until(due).await;
            let next = MasterKey::generate(self.with(|key, _| key.id().wrapping_add(1)));
            write().1 = Some(next.clone());
            sleep(notice).await;
            *write() = (next, None);
            tracing::info!("a new key signs {name} tokens");
        }
    }
}

impl Keys {
    pub fn new(started: Timestamp, container_expiry: Duration, types: ResourceTypes) -> Keys {
        // A node ignores a key whose id it knows, so each start needs new ids.
        let id = (started.0 % i32::MAX as u64) as i32;
        let [amrm, nm, container] = [id; 3].map(Ring::new);
        Keys { amrm, nm, container, manager_id: started.0.cast_signed(), container_expiry, types }
    }

    /// Never returns.
    pub async fn roll(&self, schedules: KeySettings) {
        tokio::join!(
            self.amrm.roll(schedules.amrm, "AMRM"),
            self.nm.roll(schedules.nm, "NM"),
            self.container.roll(schedules.container, "container"),
        );
    }

    pub fn welcome(&self) -> NodeWelcome {
        NodeWelcome {
            container_key: self.container.with(|key, _| key.clone()),
            nm_key: self.nm.with(|key, _| key.clone()),
            manager_id: self.manager_id,
            version: HADOOP_VERSION.to_owned(),
        }
    }

    pub fn amrm_token(&self, attempt: AttemptId) -> TokenProto {
        self.amrm.with_newest(|key| key.amrm_token(attempt))
    }

    /// For an AM that has logged in with `token`: one of the next key, if it needs that.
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

    pub fn nm_token(&self, attempt: AttemptId, grant: &Grant, user: &UserName) -> TokenProto {
        self.nm.with(|key, _| key.nm_token(attempt, &grant.node, user))
    }

    pub fn container_token(&self, grant: &Grant, grantee: &Grantee, is_master: bool) -> TokenProto {
        let now = Timestamp::from(SystemTime::now());
        let claim = ContainerClaim {
            id: grant.id,
            key: grant.key,
            size: grant.size.clone(),
            node: grant.node.clone(),
            label: grant.label.clone(),
            user: grantee.user.clone(),
            log_context: grantee.log_context.clone(),
            version: grant.version,
            is_master,
            created: now,
            expires: now + self.container_expiry,
            manager_id: self.manager_id,
        };
        self.container.with(|key, _| key.container_token(&claim, &self.types))
    }
}

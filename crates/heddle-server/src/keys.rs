//! The server's master keys, and the tokens that it issues with them.

use std::time::{Duration, SystemTime};

use heddle_model::{Grant, ResourceTypes, Timestamp, UserName};
use heddle_wire::convert::NodeWelcome;
use heddle_wire::proto::TokenProto;
use heddle_wire::{ContainerClaim, MasterKey};

/// The Hadoop whose behaviour this is. A node that is given a minimum compares it.
const HADOOP_VERSION: &str = "3.4.2";

pub(crate) struct Keys {
    pub amrm: MasterKey,
    /// What nodes are given, which is the other two keys.
    pub welcome: NodeWelcome,
    container_expiry: Duration,
    types: ResourceTypes,
}

impl Keys {
    pub fn new(started: Timestamp, container_expiry: Duration, types: ResourceTypes) -> Keys {
        // A node ignores a key whose id it knows, so each start needs new ids.
        let id = (started.0 % i32::MAX as u64) as i32;
        let welcome = NodeWelcome {
            container_key: MasterKey::generate(id),
            nm_key: MasterKey::generate(id),
            manager_id: started.0.cast_signed(),
            version: HADOOP_VERSION.to_owned(),
        };
        Keys { amrm: MasterKey::generate(id), welcome, container_expiry, types }
    }

    pub fn nm_token(&self, grant: &Grant, user: &UserName) -> TokenProto {
        self.welcome.nm_key.nm_token(grant.id.attempt, &grant.node, user)
    }

    pub fn container_token(&self, grant: &Grant, user: &UserName, is_master: bool) -> TokenProto {
        let now = Timestamp::from(SystemTime::now());
        let claim = ContainerClaim {
            id: grant.id,
            key: grant.key,
            size: grant.size.clone(),
            node: grant.node.clone(),
            label: grant.label.clone(),
            user: user.clone(),
            is_master,
            created: now,
            expires: now + self.container_expiry,
            manager_id: self.welcome.manager_id,
        };
        self.welcome.container_key.container_token(&claim, &self.types)
    }
}

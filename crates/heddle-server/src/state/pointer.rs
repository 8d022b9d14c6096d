//! `zookeeper.json`, by which a manager finds its state once failover has been switched off.

use std::fs;
use std::io::{self, Write};
use std::time::Duration;

use heddle_config::ZooKeeperSecurity;
use heddle_store::{Contents, Election, Grant, Store};
use serde::{Deserialize, Serialize};

use super::data_dir::failed;
use super::{ClusterIdentity, DataDir, Handover, StateError, random};
use crate::security::zookeeper_handshake;

/// A manager that has just been killed keeps the lead until its session has timed out.
const BEYOND_THE_SESSION: Duration = Duration::from_secs(5);

/// How to reach the state after the configuration has stopped saying so. This is stored, so its
/// fields keep their names.
#[derive(Serialize, Deserialize)]
pub(super) struct Pointer {
    token: u64,
    cluster: ClusterIdentity,
    quorum: String,
    session_timeout: Duration,
    logins: Vec<(String, String)>,
    #[serde(default)]
    security: ZooKeeperSecurity,
    /// The ACLs of the election, of the state's root, and of its records.
    acls: [Vec<[String; 3]>; 3],
    election_path: String,
    state_path: String,
    name: String,
    claim: Vec<u8>,
}

impl Pointer {
    /// The new pointer keeps the token of the `old` one.
    pub fn new(
        old: Option<&Pointer>,
        cluster: ClusterIdentity,
        election: &Election,
        security: &ZooKeeperSecurity,
    ) -> Pointer {
        let Election {
            quorum,
            session_timeout,
            logins,
            handshake: _,
            grants,
            root_grants,
            state_grants,
            path,
            state_path,
            name,
            claim,
        } = election.clone();
        let token = old.map_or_else(random, |old| old.token);
        let acls = [grants, root_grants, state_grants].map(|acl| {
            acl.into_iter().map(|Grant { scheme, id, rights }| [scheme, id, rights]).collect()
        });
        Pointer {
            token,
            cluster,
            quorum,
            session_timeout,
            logins,
            security: security.clone(),
            acls,
            election_path: path,
            state_path,
            name,
            claim,
        }
    }

    fn election(&self) -> Election {
        let [grants, root_grants, state_grants] = self.acls.clone().map(|acl| {
            acl.into_iter().map(|[scheme, id, rights]| Grant { scheme, id, rights }).collect()
        });
        Election {
            quorum: self.quorum.clone(),
            session_timeout: self.session_timeout,
            logins: self.logins.clone(),
            handshake: zookeeper_handshake(&self.security),
            grants,
            root_grants,
            state_grants,
            path: self.election_path.clone(),
            state_path: self.state_path.clone(),
            name: self.name.clone(),
            claim: self.claim.clone(),
        }
    }

    pub fn read(data: &DataDir) -> Result<Option<Pointer>, StateError> {
        let path = data.zookeeper_pointer();
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(|cause| {
                failed(
                    "read",
                    &path,
                    format!("{cause}; remove it, and start once with failover on"),
                )
            }),
        }
    }

    pub fn write(&self, data: &DataDir) -> Result<(), StateError> {
        let path = data.zookeeper_pointer();
        let write = || -> io::Result<()> {
            // The pointer holds logins and passwords, and a temporary file is its owner's alone.
            let mut file = tempfile::NamedTempFile::new_in(data.path())?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            fs::File::open(data.path())?.sync_all()
        };
        write().map_err(|cause| failed("write", &path, cause))
    }

    pub fn place(&self) -> String {
        format!("{} in ZooKeeper {}", self.state_path, self.quorum)
    }

    pub fn cluster(&self) -> &ClusterIdentity {
        &self.cluster
    }

    pub fn manager_id(&self) -> &str {
        &self.name
    }

    pub fn has_path_of(&self, other: &Pointer) -> bool {
        self.state_path == other.state_path
    }

    pub fn has_quorum_of(&self, other: &Pointer) -> bool {
        self.quorum == other.quorum
    }

    pub fn handover(&self, data: &DataDir) -> Handover {
        let host = nix::unistd::gethostname().unwrap_or_default();
        Handover::new(self.token, format!("{} on {}", data.store().display(), host.display()))
    }

    pub fn has_made(&self, handover: &Handover) -> bool {
        handover.token() == self.token
    }

    /// Takes the lead, or returns `None` if another manager is active.
    pub async fn lead(&self) -> Result<Option<Store>, StateError> {
        let (election, mut is_taken) = (self.election(), false);
        let win =
            election.win(|standing| is_taken = standing.is_connected && standing.claim.is_some());
        match tokio::time::timeout(self.session_timeout + BEYOND_THE_SESSION, win).await {
            Ok(leader) => Ok(Some(Store::ZooKeeper(leader.into()))),
            Err(_) if is_taken => Ok(None),
            Err(_) => Err(StateError(format!(
                "cannot reach the cluster's state, {}; see that ZooKeeper is running, and takes the login",
                self.place()
            ))),
        }
    }

    /// Runs `work` as the leader. `if_taken` is the advice for when another manager is active.
    pub async fn as_leader<T>(
        &self,
        if_taken: &str,
        work: impl AsyncFnOnce(&mut Store, Contents) -> Result<T, StateError>,
    ) -> Result<T, StateError> {
        let taken =
            || StateError(format!("another manager is active on {}; {if_taken}", self.place()));
        let mut store = self.lead().await?.ok_or_else(taken)?;
        let outcome = async {
            let contents = store.load().await?;
            work(&mut store, contents).await
        };
        let outcome = outcome.await;
        store.close().await;
        outcome
    }
}

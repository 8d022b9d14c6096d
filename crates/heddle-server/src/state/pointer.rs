//! `zookeeper.json`, by which a manager finds its state once failover has been switched off.

use std::fs;
use std::io::{self, Write};
use std::time::Duration;

use heddle_config::{Config, Failover, ZkAcl, ZooKeeperSecurity};
use heddle_store::{Contents, Election, Ensemble};
use heddle_wire::Message;
use heddle_wire::proto::ActiveRmInfoProto;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::data_dir::failed;
use super::{
    Claim, ClusterIdentity, DataDir, Handover, Layout, Owner, StateError, Store, grants, random,
};
use crate::security::zookeeper_handshake;

/// A manager that has just been killed keeps the lead until its session has timed out.
const BEYOND_THE_SESSION: Duration = Duration::from_secs(5);

/// One manager's place in a pair: how it stands for election, and where the state is. This is
/// stored, so its fields keep their names.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    id: String,
    cluster_id: String,
    /// This manager's host, and then those of all.
    hosts: Vec<String>,
    quorum: String,
    session_timeout: Duration,
    logins: Vec<(String, String)>,
    security: ZooKeeperSecurity,
    /// The ACLs of the election, of the state's root, and of its records.
    acls: (ZkAcl, Option<ZkAcl>, ZkAcl),
    election_path: String,
    layout: Layout,
}

impl Seat {
    /// `config` has the addresses of the manager `id`.
    pub fn new(config: &Config, failover: &Failover, id: &str) -> Seat {
        let (zookeeper, all) = (&failover.zookeeper, failover.managers.iter().map(|(_, all)| all));
        Seat {
            id: id.to_owned(),
            cluster_id: failover.cluster_id.clone(),
            hosts: [&config.addresses]
                .into_iter()
                .chain(all)
                .map(|own| own.client.value.host.clone())
                .collect(),
            quorum: zookeeper.quorum.clone(),
            session_timeout: zookeeper.session_timeout,
            logins: zookeeper.logins.clone(),
            security: zookeeper.security.clone(),
            acls: (
                zookeeper.grants(),
                failover.root_grants(id).cloned(),
                failover.state_grants(id),
            ),
            election_path: failover.election_path.clone(),
            layout: Layout::new(config, &failover.state_path),
        }
    }

    pub fn election(&self) -> Election {
        let Seat { id, cluster_id, hosts, quorum, session_timeout, logins, .. } = self.clone();
        let claim = ActiveRmInfoProto { cluster_id: Some(cluster_id), rm_id: Some(id.clone()) };
        Election {
            ensemble: Ensemble {
                quorum,
                session_timeout,
                logins,
                handshake: zookeeper_handshake(&self.security),
            },
            grants: grants(&self.acls.0),
            root_grants: self.acls.1.as_ref().map(grants),
            state_grants: grants(&self.acls.2),
            path: self.election_path.clone(),
            hadoop_path: self.layout.root().to_owned(),
            state_path: self.layout.own_root().to_owned(),
            host: hosts.into_iter().next().unwrap_or_default(),
            name: id,
            claim: claim.encode_to_vec(),
        }
    }

    /// Takes the state over as the winner of the election. On an error the lead is given up.
    pub async fn take_over(
        &self,
        leader: heddle_store::Leader,
        adopts: bool,
    ) -> Result<Store, StateError> {
        let owner = Owner { hosts: self.hosts.iter().map(String::as_str).collect(), adopts };
        Store::in_zookeeper(leader, self.layout.clone(), &owner).await
    }
}

/// How to reach the state after the configuration has stopped saying so. This is stored, so its
/// fields keep their names.
#[derive(Serialize, Deserialize)]
pub(super) struct Pointer {
    token: u64,
    cluster: ClusterIdentity,
    seat: Seat,
    #[serde(skip)]
    adopts: bool,
}

impl Pointer {
    /// The new pointer keeps the token of the `old` one.
    pub fn new(old: Option<&Pointer>, claim: &Claim, seat: &Seat) -> Pointer {
        let token = old.map_or_else(random, |old| old.token);
        Pointer { token, cluster: claim.cluster.clone(), seat: seat.clone(), adopts: claim.adopts }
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
        let Seat { layout, quorum, .. } = &self.seat;
        format!("{} and {} in ZooKeeper {quorum}", layout.root(), layout.own_root())
    }

    pub fn cluster(&self) -> &ClusterIdentity {
        &self.cluster
    }

    pub fn manager_id(&self) -> &str {
        &self.seat.id
    }

    pub fn has_path_of(&self, other: &Pointer) -> bool {
        let [own, other] = [self, other].map(|pointer| &pointer.seat.layout);
        (own.root(), own.own_root()) == (other.root(), other.own_root())
    }

    pub fn has_quorum_of(&self, other: &Pointer) -> bool {
        self.seat.quorum == other.seat.quorum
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
        let (election, mut is_taken) = (self.seat.election(), false);
        let win = election.win(watch::channel(true).1, |standing| {
            is_taken = standing.is_connected && standing.claim.is_some()
        });
        match tokio::time::timeout(self.seat.session_timeout + BEYOND_THE_SESSION, win).await {
            Ok(leader) => self.seat.take_over(leader, self.adopts).await.map(Some),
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

//! Carrying the state between the embedded store and ZooKeeper, as failover is switched on or off.
//!
//! The state is in one place at a time, and every step may be cut short and done again. The file is
//! the state for as long as it exists. While it does, ZooKeeper has a [`Handover`] record, which keeps
//! every other manager from starting on what is there.

use std::fs;
use std::io::{self, Write};
use std::time::Duration;

use heddle_store::{Contents, Election, Embedded, Grant, Store};
use serde::{Deserialize, Serialize};

use super::data_dir::{failed, rename, write_store};
use super::{Claim, ClusterIdentity, DataDir, StateError, inspect, put, random};
use crate::stored::{Entry, HANDOVER_KEY, Stored};

/// A manager that has just been killed keeps the lead until its session has timed out.
const BEYOND_THE_SESSION: Duration = Duration::from_secs(5);

/// The id of a manager that has no standby.
const NO_ID: &str = "";

/// Says that the state is in one manager's file. This is stored, so its fields keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Handover {
    /// That of the manager's [`Pointer`].
    token: u64,
    /// The machine and the file.
    place: String,
}

impl Handover {
    pub fn refusal(&self, store: &str) -> String {
        format!(
            "not started: the cluster's state is not in {store}, but in {}. To switch failover on, \
             start that manager first, with failover on. If that file is lost, use `heddle restore`",
            self.place
        )
    }
}

/// How to reach the state after the configuration has stopped saying so. This is stored, so its
/// fields keep their names.
#[derive(Serialize, Deserialize)]
pub(super) struct Pointer {
    token: u64,
    cluster: ClusterIdentity,
    quorum: String,
    session_timeout: Duration,
    logins: Vec<(String, String)>,
    /// The ACLs of the election, of the state's root, and of its records.
    acls: [Vec<[String; 3]>; 3],
    election_path: String,
    state_path: String,
    name: String,
    claim: Vec<u8>,
}

impl Pointer {
    fn new(token: u64, cluster: ClusterIdentity, election: &Election) -> Pointer {
        let Election {
            quorum,
            session_timeout,
            logins,
            grants,
            root_grants,
            state_grants,
            path,
            state_path,
            name,
            claim,
        } = election.clone();
        let acls = [grants, root_grants, state_grants].map(|acl| {
            acl.into_iter().map(|Grant { scheme, id, rights }| [scheme, id, rights]).collect()
        });
        Pointer {
            token,
            cluster,
            quorum,
            session_timeout,
            logins,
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

    fn write(&self, data: &DataDir) -> Result<(), StateError> {
        let path = data.zookeeper_pointer();
        let write = || -> io::Result<()> {
            // It holds the logins, and a temporary file is its owner's alone.
            let mut file = tempfile::NamedTempFile::new_in(data.path())?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            fs::File::open(data.path())?.sync_all()
        };
        write().map_err(|cause| failed("write", &path, cause))
    }

    fn place(&self) -> String {
        format!("{} in ZooKeeper {}", self.state_path, self.quorum)
    }

    fn handover(&self, data: &DataDir) -> Handover {
        let host = nix::unistd::gethostname().unwrap_or_default();
        Handover {
            token: self.token,
            place: format!("{} on {}", data.store().display(), host.display()),
        }
    }

    /// `None` if another manager is active.
    async fn lead(&self) -> Result<Option<Store>, StateError> {
        let (election, mut is_taken) = (self.election(), false);
        let win =
            election.win(|standing| is_taken = standing.is_connected && standing.claim.is_some());
        match tokio::time::timeout(self.session_timeout + BEYOND_THE_SESSION, win).await {
            Ok(leader) => Ok(Some(Store::ZooKeeper(leader.into()))),
            Err(_) if is_taken => Ok(None),
            Err(_) => Err(StateError(format!(
                "cannot reach the cluster's state, {}; try again when ZooKeeper is running",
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

/// The manager has another id from now on, but the same files, with the same changes of queues.
fn rename_manager(contents: &mut Contents, old: &str, new: &str) -> Result<(), StateError> {
    if let Some(&seen) = inspect(contents, "")?.history.seen.get(old) {
        put(contents, Entry::Seen(new.to_owned(), seen));
    }
    Ok(())
}

async fn set_handover(store: &mut Store, handover: Option<Handover>) -> Result<(), StateError> {
    Ok(store.commit(vec![Entry::Handover(handover).encode(&Default::default())]).await?)
}

/// Removes the records of `old` and writes those of `new`. The handover is left as it is.
async fn replace(store: &mut Store, old: &Contents, new: Contents) -> Result<(), StateError> {
    // The format goes first and leaves last, so that what a crash leaves can still be read.
    let order = |key: &String| (key != "format", key != "term");
    let mut removed: Vec<_> = old.keys().filter(|key| *key != HANDOVER_KEY).cloned().collect();
    removed.sort_by_key(|key| std::cmp::Reverse(order(key)));
    let mut added: Vec<_> = new.into_iter().map(|(key, value)| (key, Some(value))).collect();
    added.sort_by_key(|(key, _)| order(key));
    Ok(store.commit(removed.into_iter().map(|key| (key, None)).chain(added).collect()).await?)
}

/// The store of a manager that has no standby. If it had one until now, the state is fetched first.
pub async fn open_embedded(data: &DataDir, claim: &Claim) -> Result<Store, StateError> {
    if !data.has_store()
        && let Some(pointer) = Pointer::read(data)?
    {
        claim.check(Some(&pointer.cluster), pointer.place())?;
        let fetch = async |store: &mut Store, old: Contents| {
            let handover = inspect(&old, pointer.place())?.handover;
            if let Some(other) = handover.filter(|handover| handover.token != pointer.token) {
                return Err(StateError(other.refusal(&pointer.place())));
            }
            set_handover(store, Some(pointer.handover(data))).await?;
            let mut contents = old.clone();
            contents.remove(HANDOVER_KEY);
            rename_manager(&mut contents, &pointer.name, NO_ID)?;
            write_store(&data.store(), contents).await?;
            replace(store, &old, Contents::new()).await
        };
        let advice = "to switch failover off, stop it first";
        let removal = data.zookeeper_pointer();
        pointer.as_leader(advice, fetch).await.map_err(|StateError(why)| {
            StateError(format!(
                "{why}. To start with no state instead, remove {}",
                removal.display()
            ))
        })?;
        tracing::info!(
            "failover is off, so the state has been moved here from {}",
            pointer.place()
        );
    }
    Ok(Store::Embedded(Embedded::open(data.store()).await?))
}

/// For a manager that has a standby, before it stands for election: moves its embedded store, if it
/// has one, to ZooKeeper.
pub async fn carry_to_zookeeper(
    data: &DataDir,
    election: &Election,
    claim: &Claim,
) -> Result<(), StateError> {
    let old = Pointer::read(data)?;
    let token = old.as_ref().map_or_else(random, |old| old.token);
    let pointer = Pointer::new(token, claim.cluster.clone(), election);
    if !data.has_store() {
        if let Some(old) = old.filter(|old| old.state_path != pointer.state_path && !claim.adopts) {
            return Err(StateError(format!(
                "not started: this manager's state is {}, and the configuration now names {}. To take \
                 the state along, use `heddle backup` and `heddle restore`. To go on with what is at \
                 the new place, start once with --adopt-store",
                old.place(),
                pointer.place()
            )));
        }
        return pointer.write(data);
    }
    let file = data.store();
    let mut contents = Store::Embedded(Embedded::open(file.clone()).await?).load().await?;
    let own = inspect(&contents, file.display())?;
    claim.check(own.cluster.as_ref(), file.display())?;
    if !contents.is_empty() {
        put(&mut contents, Entry::Cluster(claim.cluster.clone()));
        rename_manager(&mut contents, NO_ID, &pointer.name)?;
    }
    pointer.write(data)?;
    let Some(mut store) = pointer.lead().await? else {
        return set_aside(data, &own, None, &pointer);
    };
    let outcome = send(data, &pointer, &mut store, contents, &own).await;
    store.close().await;
    outcome
}

async fn send(
    data: &DataDir,
    pointer: &Pointer,
    store: &mut Store,
    mut contents: Contents,
    own: &Stored,
) -> Result<(), StateError> {
    let old = store.load().await?;
    let theirs = inspect(&old, pointer.place());
    let is_vacant = theirs.as_ref().is_ok_and(|theirs| match &theirs.handover {
        Some(handover) => handover.token == pointer.token,
        None => old.is_empty(),
    });
    if !is_vacant && own.backup.is_none() {
        let theirs = theirs?;
        return match &theirs.handover {
            Some(other) => Err(StateError(other.refusal(&pointer.place()))),
            None => set_aside(data, own, Some(&theirs), pointer),
        };
    }
    if !is_vacant {
        super::backup::keep_newer(&mut contents, &old);
        write_store(&data.store(), contents.clone()).await?;
        write_store(&data.replaced_store(), old.clone()).await?;
    }
    set_handover(store, Some(pointer.handover(data))).await?;
    replace(store, &old, contents).await?;
    // Until the handover is gone, only this manager can start, and its first commit removes it.
    let removed =
        fs::remove_file(data.store()).and_then(|()| fs::File::open(data.path())?.sync_all());
    removed.map_err(|cause| failed("remove", &data.store(), cause))?;
    set_handover(store, None).await?;
    tracing::info!("failover is on, so the state has been moved to {}", pointer.place());
    Ok(())
}

/// ZooKeeper has a state of its own. The file gives way only if nothing would be lost with it.
fn set_aside(
    data: &DataDir,
    own: &Stored,
    theirs: Option<&Stored>,
    pointer: &Pointer,
) -> Result<(), StateError> {
    let (file, place, live) = (data.store(), pointer.place(), own.live_apps().count());
    if own.backup.is_some() {
        return Err(StateError(format!(
            "not started: another manager is active on {place}; stop it, and start this one first, so \
             that the restored state takes its place"
        )));
    }
    let began = |stored: &Stored| stored.records.last_term.map(|term| term.cluster_timestamp);
    if live > 0 || theirs.is_some_and(|theirs| began(own) > began(theirs)) {
        let file = file.display();
        return Err(StateError(format!(
            "not started: {place} has a state already, and {file} has another, with {live} \
             applications that have not ended. To go on with ZooKeeper's, move that file away. To go \
             on with the file's, stop the other managers, and run `heddle restore {file}`"
        )));
    }
    tracing::info!(
        "the state is {place}, so the older one here is now {}",
        data.replaced_store().display()
    );
    rename(&file, &data.replaced_store())
}

impl DataDir {
    /// Whether this manager made the handover, and was stopped before it could remove it.
    pub(crate) fn has_finished(&self, handover: &Handover) -> bool {
        let pointer = Pointer::read(self).ok().flatten();
        !self.has_store() && pointer.is_some_and(|pointer| pointer.token == handover.token)
    }
}

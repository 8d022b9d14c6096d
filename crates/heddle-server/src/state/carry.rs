//! Carrying the state between the embedded store and ZooKeeper, as failover is switched on or off.
//!
//! The state is in one place at a time, and every step may be cut short and done again. The file is
//! the state for as long as it exists. While it does, ZooKeeper has a [`Handover`] record, which keeps
//! every other manager from starting on what is there.

use std::fs;

use heddle_store::{Contents, Embedded};
use serde::{Deserialize, Serialize};

use super::data_dir::{failed, rename, write_store};
use super::pointer::Pointer;
use super::{Claim, DataDir, Seat, StateError, Store, inspect, put, replacement};
use crate::stored::{Entry, HANDOVER_KEY, Stored};

/// The id of a manager that has no standby.
const NO_ID: &str = "";

/// Says that the state is in one manager's file. This is stored, so its fields keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Handover {
    /// The token of the manager's [`Pointer`].
    token: u64,
    /// The machine and the file.
    place: String,
}

impl Handover {
    pub(super) fn new(token: u64, place: String) -> Handover {
        Handover { token, place }
    }

    pub(super) fn token(&self) -> u64 {
        self.token
    }

    pub fn refusal(&self, store: &str) -> String {
        format!(
            "not started: the cluster's state is not in {store}, but in {}. To switch failover on, \
             start that manager first, with failover on. If that file is lost, use `heddle restore`",
            self.place
        )
    }
}

/// The manager has another id from now on, but the same files, with the same changes of queues.
fn rename_manager(contents: &mut Contents, old: &str, new: &str) -> Result<(), StateError> {
    if let Some(&seen) = inspect(contents, "")?.history.seen.get(old) {
        contents.remove(&Entry::Seen(old.to_owned(), seen).encode(&Default::default()).0);
        put(contents, Entry::Seen(new.to_owned(), seen));
    }
    Ok(())
}

async fn set_handover(store: &mut Store, handover: Option<Handover>) -> Result<(), StateError> {
    Ok(store.commit(vec![Entry::Handover(handover).encode(&Default::default())]).await?)
}

/// Removes the records of `old` and writes those of `new`. The handover is left as it is.
async fn replace(store: &mut Store, old: &Contents, new: Contents) -> Result<(), StateError> {
    Ok(store.commit(replacement(old, new)).await?)
}

/// The store of a manager that has no standby. If it had one until now, the state is fetched first.
pub async fn open_embedded(data: &DataDir, claim: &Claim) -> Result<Store, StateError> {
    if !data.has_store()
        && let Some(pointer) = Pointer::read(data)?
    {
        claim.check(Some(pointer.cluster()), pointer.place())?;
        let fetch = async |store: &mut Store, old: Contents| {
            let handover = inspect(&old, pointer.place())?.handover;
            if let Some(other) = handover.filter(|handover| !pointer.has_made(handover)) {
                return Err(StateError(other.refusal(&pointer.place())));
            }
            set_handover(store, Some(pointer.handover(data))).await?;
            let mut contents = old.clone();
            contents.remove(HANDOVER_KEY);
            rename_manager(&mut contents, pointer.manager_id(), NO_ID)?;
            // The mark may be of a store that ZooKeeper held before this one.
            let _ = fs::remove_file(data.mark());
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

/// Moves the embedded store, if there is one, to ZooKeeper. A manager that has a standby calls this
/// before it stands for election.
pub async fn carry_to_zookeeper(
    data: &DataDir,
    seat: &Seat,
    claim: &Claim,
) -> Result<(), StateError> {
    let old = Pointer::read(data)?;
    let pointer = Pointer::new(old.as_ref(), claim, seat);
    if !data.has_store() {
        return match old {
            Some(old) if !old.has_path_of(&pointer) && !claim.adopts => Err(StateError(format!(
                "not started: this manager's state is {}, and the configuration now names {}. To take \
                 the state along, use `heddle backup` and `heddle restore`. To go on with what is at \
                 the new place, start once with --adopt-store",
                old.place(),
                pointer.place()
            ))),
            // The settings may be wrong, so the pointer that has worked stays until these have.
            Some(_) => Ok(()),
            None => pointer.write(data),
        };
    }
    let file = data.store();
    let mut contents = Store::Embedded(Embedded::open(file.clone()).await?).load().await?;
    let own = inspect(&contents, file.display())?;
    claim.check(own.cluster.as_ref(), file.display())?;
    if !contents.is_empty() {
        put(&mut contents, Entry::Cluster(claim.cluster.clone()));
        rename_manager(&mut contents, NO_ID, pointer.manager_id())?;
    }
    pointer.write(data)?;
    let Some(mut store) = pointer.lead().await? else {
        return set_aside(data, &own, &pointer);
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
        Some(handover) => pointer.has_made(handover),
        // Hadoop's manager may have left a state there before this cluster moved to Heddle.
        None => {
            old.is_empty()
                || theirs.is_foreign && theirs.live_apps().next().is_none() && !own.is_blank()
        }
    });
    if !is_vacant && own.backup.is_none() {
        let theirs = theirs?;
        return match &theirs.handover {
            Some(other) => Err(StateError(other.refusal(&pointer.place()))),
            None => set_aside(data, own, pointer),
        };
    }
    super::backup::keep_newer(&mut contents, &old);
    if !is_vacant {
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
fn set_aside(data: &DataDir, own: &Stored, pointer: &Pointer) -> Result<(), StateError> {
    let (store, place) = (data.store(), pointer.place());
    let file = store.display();
    if own.backup.is_some() {
        return Err(StateError(format!(
            "not started: another manager is active on {place}. For the restored state to take its \
             place, stop that manager, and start this one first. To cancel the restore, remove {file}"
        )));
    }
    if !own.is_blank() {
        return Err(StateError(format!(
            "not started: {place} has a state already, and {file} has another, with {} \
             applications that have not ended. To go on with ZooKeeper's, move that file away. To go \
             on with the file's, stop the other managers, and run `heddle restore {file} --data {}`",
            own.live_apps().count(),
            data.path().display()
        )));
    }
    rename(&store, &data.replaced_store())
}

pub(crate) fn empty_zookeeper(place: &str) -> StateError {
    StateError(format!(
        "not started: {place} is empty, but this manager's cluster had a state. Check hadoop.zk.address. \
         If the state is lost, use `heddle restore`, or start once with --adopt-store to begin with none"
    ))
}

/// Notes where the state is from now on, once this manager has won the election.
pub async fn settle_in_zookeeper(
    data: &DataDir,
    seat: &Seat,
    claim: &Claim,
    store: &mut Store,
) -> Result<(), StateError> {
    let old = Pointer::read(data)?;
    let pointer = Pointer::new(old.as_ref(), claim, seat);
    let has_moved = old.is_some_and(|old| !old.has_quorum_of(&pointer));
    if has_moved && !claim.adopts && store.load().await?.is_empty() {
        return Err(empty_zookeeper(&pointer.place()));
    }
    pointer.write(data)
}

impl DataDir {
    /// Whether this manager made the handover, and was stopped before it could remove it.
    pub(crate) fn has_finished(&self, handover: &Handover) -> bool {
        let pointer = Pointer::read(self).ok().flatten();
        !self.has_store() && pointer.is_some_and(|pointer| pointer.has_made(handover))
    }
}

//! `heddle backup` and `heddle restore`.
//!
//! A backup is an embedded store with one more record, which says that it is one. It holds the keys
//! that sign tokens, so a running manager gives its state only over a socket in its data directory,
//! and only to its own user and to root.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use heddle_manager::input::Checkpoint;
use heddle_model::{Change, Timestamp};
use heddle_store::Contents;
use heddle_wire::Message;
use heddle_wire::proto::HeddleStoreCopyProto;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;

use super::data_dir::{failed, rename, write_store};
use super::pointer::Pointer;
use super::{DataDir, StateError, inspect, put};
use crate::Shared;
use crate::stored::{Entry, Stored};

const COPY_TIMEOUT: Duration = Duration::from_secs(300);
const ACCEPT_RETRY: Duration = Duration::from_secs(1);

/// What a backup holds.
pub struct Summary {
    pub made: Timestamp,
    pub apps: usize,
    pub live_apps: usize,
}

impl Summary {
    fn of(stored: &Stored, made: Timestamp) -> Summary {
        Summary { made, apps: stored.records.apps.len(), live_apps: stored.live_apps().count() }
    }
}

/// Opens the socket, and gives the task that serves it, one caller at a time.
pub(crate) async fn serve_copies(
    data: &DataDir,
    shared: Arc<Shared>,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let listener = data.with_socket(async |path| {
        // The lock on the directory shows that a socket that is there has no server.
        let _ = fs::remove_file(&path);
        UnixListener::bind(path)
    });
    let listener = listener.await?;
    Ok(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let outcome = timeout(COPY_TIMEOUT, send_copy(stream, &shared)).await;
            if let Err(error) = outcome.unwrap_or_else(|late| Err(late.into())) {
                tracing::warn!("a backup was not finished: {error}");
            }
        }
    })
}

async fn send_copy(mut stream: UnixStream, shared: &Shared) -> io::Result<()> {
    let uid = stream.peer_cred()?.uid();
    let copy = async {
        if uid != 0 && uid != nix::unistd::geteuid().as_raw() {
            return Err(format!("only user {} and root may make a backup", shared.user));
        }
        shared.core.call(Checkpoint {}).await.map_err(|error| error.message)?;
        shared.write_queue.copy().await.map_err(|error| error.0)
    };
    let copy = copy.await;
    let caller = heddle_model::Caller::without_groups(format!("uid {uid}"));
    crate::audit_log::attempted("backup", &caller, "", copy.as_ref().err().map(String::as_str));
    let reply = match copy {
        Ok(contents) => {
            HeddleStoreCopyProto { records: contents.into_iter().collect(), error: None }
        }
        Err(why) => HeddleStoreCopyProto { error: Some(why), ..Default::default() },
    };
    stream.write_all(&reply.encode_length_delimited_to_vec()).await
}

async fn ask_manager(data: &DataDir) -> Result<Contents, StateError> {
    let ask = async {
        let mut bytes = Vec::new();
        data.with_socket(UnixStream::connect).await?.read_to_end(&mut bytes).await?;
        HeddleStoreCopyProto::decode_length_delimited(&*bytes).map_err(io::Error::other)
    };
    let reply = timeout(COPY_TIMEOUT, ask).await.unwrap_or_else(|late| Err(late.into()));
    let reply = reply.map_err(|cause| {
        StateError(format!(
            "the manager that uses {} gave no copy: {cause}. If it is a standby, make the backup on the \
             active manager's machine; if it is starting, try again",
            data.path().display()
        ))
    })?;
    reply.error.map_or(Ok(reply.records.into_iter().collect()), |why| Err(StateError(why)))
}

/// Writes the state to `file`. Unless a manager `is_running` on `data`, the caller has locked it.
pub async fn back_up(data: &DataDir, is_running: bool, file: &Path) -> Result<Summary, StateError> {
    let is_own = |own: &Path| {
        own.canonicalize().is_ok_and(|own| file.canonicalize().is_ok_and(|file| file == own))
    };
    if is_own(&data.store()) {
        return Err(failed("write", file, "that is the store itself; name another file"));
    }
    if file.metadata().is_ok_and(|about| about.len() > 0) && data.read_store(file).await.is_err() {
        return Err(failed(
            "write",
            file,
            "it exists, and is not a backup; remove it, or name another",
        ));
    }
    let made = Timestamp::from(SystemTime::now());
    let mut contents = if is_running {
        ask_manager(data).await?
    } else if data.has_store() {
        data.read_store(&data.store()).await?
    } else if let Some(pointer) = Pointer::read(data)? {
        pointer
            .as_leader("make the backup on its machine", async |_, contents| Ok(contents))
            .await?
    } else {
        return Err(StateError(format!(
            "no manager has kept its state in {}; give the --data of `heddle serve`",
            data.path().display()
        )));
    };
    let place = format!("of {}", data.path().display());
    let stored = inspect(&contents, &place)?;
    if let Some(handover) = &stored.handover {
        return Err(StateError(handover.refusal("ZooKeeper")));
    }
    // A restored backup that no manager has started on keeps its own age.
    let made = stored.backup.unwrap_or(made);
    put(&mut contents, Entry::Backup(Some(made)));
    write_store(file, contents).await?;
    Ok(Summary::of(&stored, made))
}

/// Gives a backup what must not go back with it: the ids that have been used, the keys that running
/// AMs have, the delegation tokens, some of which were cancelled, and the history of the conf files.
pub(super) fn keep_newer(backup: &mut Contents, present: &Contents) {
    let (Ok(old), Ok(new)) = (inspect(backup, ""), inspect(present, "")) else { return };
    let Some((old_term, new_term)) = old.records.last_term.zip(new.records.last_term) else {
        return;
    };
    let term = heddle_model::Term {
        epoch: old_term.epoch.max(new_term.epoch),
        cluster_timestamp: old_term.cluster_timestamp.max(new_term.cluster_timestamp),
    };
    put(backup, Entry::Manager(Change::Term(term)));
    // A store that was begun afresh since has keys that none of the backup's AMs know.
    if old.serial.zip(new.serial).is_some_and(|(old, new)| old.is_of_same_store(new)) {
        let kept = ["keys:", "client-key:", "delegation:", "revision", "draft:"];
        let is_kept = |key: &String| kept.iter().any(|start| key.starts_with(start));
        backup.retain(|key, _| !is_kept(key));
        backup.extend(present.clone().into_iter().filter(|(key, _)| is_kept(key)));
    }
}

/// The state that a restore would replace, as far as it can be read. A restore is refused while
/// another manager is active on it, or if it is another cluster's.
async fn present_state(
    data: &DataDir,
    backup: &Stored,
    file: &Path,
) -> Result<Contents, StateError> {
    let pointer = Pointer::read(data)?.filter(|_| !data.has_store());
    let contents = data.read_store(&data.store()).await.unwrap_or_default();
    let stored = inspect(&contents, "").ok().and_then(|stored| stored.cluster);
    let own = stored.as_ref().or(pointer.as_ref().map(Pointer::cluster));
    if let Some((own, other)) =
        own.zip(backup.cluster.as_ref()).filter(|(own, other)| !own.is_same(other))
    {
        let why = format!(
            "it is of {other}, and {} is that of {own}. If that is meant, restore it into a new directory",
            data.path().display()
        );
        return Err(failed("restore", file, why));
    }
    // A ZooKeeper that cannot be reached may be the very reason for the restore.
    if let Some(pointer) = pointer
        && let Ok(lead) = pointer.lead().await
    {
        let why = || format!("another manager is active on {}; stop it first", pointer.place());
        lead.ok_or_else(|| failed("restore", file, why()))?.close().await;
    }
    Ok(contents)
}

/// Makes `file` the state that the next start goes on from. The caller has locked `data`.
pub async fn restore(data: &DataDir, file: &Path) -> Result<Summary, StateError> {
    let mut contents = data.read_store(file).await?;
    let stored = inspect(&contents, file.display())?;
    if stored.records.last_term.is_none() {
        return Err(failed("restore", file, "it holds no state; name a file from `heddle backup`"));
    }
    // A plain copy of a store is as old as its last change.
    let changed =
        file.metadata().and_then(|about| about.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
    let made = stored.backup.unwrap_or(changed.into());
    put(&mut contents, Entry::Backup(Some(made)));
    put(&mut contents, Entry::Handover(None));
    let draft = data.store().with_extension("restored");
    let present = present_state(data, &stored, file).await?;
    keep_newer(&mut contents, &present);
    write_store(&draft, contents).await?;
    data.give_to_owner(&draft);
    // After two restores in a row, the state that is kept is still the one from before both.
    if data.has_store() && !inspect(&present, "").is_ok_and(|present| present.backup.is_some()) {
        // A link, so that the directory is never without a store.
        let _ = fs::remove_file(data.replaced_store());
        fs::hard_link(data.store(), data.replaced_store())
            .map_err(|cause| failed("write", &data.replaced_store(), cause))?;
    }
    rename(&draft, &data.store())?;
    Ok(Summary::of(&stored, made))
}

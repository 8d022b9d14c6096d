//! One container, from localization to the end of its last process.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use heddle_model::{Acl, ContainerId, ExitStatus, FinishedContainer};
use heddle_wire::ContainerClaim;
use heddle_wire::proto::{ApplicationAccessTypeProto, ContainerLaunchContextProto};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use crate::dirs::remove_tree;
use crate::localize::Source;
use crate::logs::Ownership;
use crate::processes::{Tree, resident_bytes, used_bytes};
use crate::state::NodeContext;
use crate::{blocking, launch, while_doing};

const TAIL_BYTES: u64 = 4096;

/// How a container ended, or why it must.
pub struct ContainerExit {
    pub exit: ExitStatus,
    pub diagnostics: String,
}

impl ContainerExit {
    pub fn new(exit: ExitStatus, diagnostics: impl Into<String>) -> ContainerExit {
        ContainerExit { exit, diagnostics: diagnostics.into() }
    }
}

pub async fn run(
    node: Arc<NodeContext>,
    claim: ContainerClaim,
    context: ContainerLaunchContextProto,
    stop: oneshot::Receiver<ContainerExit>,
) {
    let id = claim.id;
    let ContainerExit { exit, diagnostics } =
        launch_and_wait(&node, claim, context, stop).await.unwrap_or_else(|error| {
            ContainerExit::new(
                ExitStatus::INVALID,
                format!("The container was not launched: {error}"),
            )
        });
    tracing::debug!("{id} ended with status {exit}");
    node.finish(FinishedContainer { id, exit, diagnostics });
    let _ = tokio::task::spawn_blocking(move || remove_tree(&node.dirs.container(id))).await;
}

async fn launch_and_wait(
    node: &Arc<NodeContext>,
    claim: ContainerClaim,
    context: ContainerLaunchContextProto,
    mut stop: oneshot::Receiver<ContainerExit>,
) -> io::Result<ContainerExit> {
    let (id, logs) = (claim.id, node.dirs.logs.clone());
    let ownership = Ownership { user: claim.user.clone(), view_acl: view_acl(&context) };
    blocking(move || logs.create(id, &ownership))
        .await
        .map_err(while_doing("cannot make its log directory"))?;
    let links = tokio::select! {
        biased;
        Ok(order) = &mut stop => return Ok(order),
        links = localize(node, id, &context) => links?,
    };
    let shared = node.clone();
    let command = blocking(move || launch::prepare(&shared, &claim, &context, &links)).await?;
    supervise(node, id, command, stop).await
}

fn view_acl(context: &ContainerLaunchContextProto) -> Acl {
    let mut entries = context.application_ac_ls.iter();
    let entry =
        entries.rfind(|entry| entry.access_type() == ApplicationAccessTypeProto::AppaccessViewApp);
    entry.map_or_else(Acl::nobody, |entry| Acl::parse(entry.acl()))
}

/// Gives each link's name and target.
async fn localize(
    node: &NodeContext,
    id: ContainerId,
    context: &ContainerLaunchContextProto,
) -> io::Result<BTreeMap<PathBuf, PathBuf>> {
    let mut sources = BTreeMap::new();
    for entry in &context.local_resources {
        let source = Source::of(&entry.value.clone().unwrap_or_default())?;
        sources.insert(launch::link_name(entry.key())?, source);
    }
    let mut links = BTreeMap::new();
    for (name, source) in sources {
        links.insert(name, node.localize(id.app(), source).path().await?);
    }
    Ok(links)
}

async fn supervise(
    node: &NodeContext,
    id: ContainerId,
    mut command: Command,
    stop: oneshot::Receiver<ContainerExit>,
) -> io::Result<ContainerExit> {
    let child_signals = signal(SignalKind::child())?;
    let mut child =
        blocking(move || command.spawn()).await.map_err(while_doing("cannot start bash"))?;
    let leader = Pid::from_raw(child.id().cast_signed());
    node.sweeper.watch(leader);
    let mut tree = Tree::new(node.container_mark(id), [leader].into());
    let order = tokio::select! {
        biased;
        () = exited(leader, child_signals) => None,
        Ok(order) = stop => Some(order),
        excess = track(node, id, &mut tree) => Some(excess),
    };
    let _ = tokio::task::spawn_blocking(move || tree.kill()).await;
    node.sweeper.unwatch(leader);
    let logs = node.dirs.logs.clone();
    blocking(move || {
        let status = child.wait()?;
        if let Some(order) = order {
            return Ok(order);
        }
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        if code == 0 {
            return Ok(ContainerExit::new(ExitStatus::SUCCESS, ""));
        }
        let mut diagnostics = format!("The container exited with status {code}.");
        for name in [launch::SHELL_ERRORS, "stderr"] {
            let tail = logs.tail(id, name, TAIL_BYTES).unwrap_or_default();
            if !tail.is_empty() {
                diagnostics += &format!("\nThe end of {name}:\n{}", String::from_utf8_lossy(&tail));
            }
        }
        Ok(ContainerExit::new(ExitStatus(code), diagnostics))
    })
    .await
}

/// Waits for a child's exit without reaping it. Until it is reaped, no stranger can get its id,
/// which is also that of its group.
async fn exited(child: Pid, mut child_signals: Signal) {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    while waitid(Id::Pid(child), peek) == Ok(WaitStatus::StillAlive) {
        if child_signals.recv().await.is_none() {
            return;
        }
    }
}

/// Keeps `tree` up to date, and returns if its processes use more memory than the container has now.
async fn track(node: &NodeContext, id: ContainerId, tree: &mut Tree) -> ContainerExit {
    let mebibytes = |bytes: u64| i64::try_from(bytes.div_ceil(1 << 20)).unwrap_or(i64::MAX);
    let mut scans = node.scans.subscribe();
    while scans.changed().await.is_ok() {
        let settled = tree.observe(&scans.borrow_and_update());
        let memory = node.state().containers.get(&id).map(|container| container.claim.size.memory);
        let limit = memory.filter(|_| node.options.enforce_memory);
        let Some(limit) = limit.filter(|limit| mebibytes(resident_bytes(&settled)) > *limit) else {
            continue;
        };
        let used = blocking(move || Ok(used_bytes(&settled))).await.map_or(0, mebibytes);
        if used > limit {
            let why = format!(
                "The container was killed for using {used} MiB of memory where {limit} MiB are \
                 allowed. Ask for a larger container."
            );
            return ContainerExit::new(ExitStatus::OVER_MEMORY, why);
        }
    }
    std::future::pending().await
}

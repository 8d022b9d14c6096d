//! Finds, measures and kills the processes of containers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::sync::watch;

/// The variable that marks a container's processes, also those that leave its group and lose their
/// parent. Its value is the node's mark, then the container's id and a slash.
pub const MARK_VARIABLE: &str = "HEDDLE_CONTAINER";

const SCAN_INTERVAL: Duration = Duration::from_millis(500);
/// The time from TERM to KILL.
const GRACE: Duration = Duration::from_millis(250);
const KILL_POLL: Duration = Duration::from_millis(25);
/// A process that outlasts KILL for this long is stuck in the kernel, or another user's.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// A process id together with the start time, since ids are used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Identity {
    pid: Pid,
    started: u64,
}

#[derive(Clone, Debug)]
pub struct Process {
    id: Identity,
    parent: Option<Pid>,
    group: Option<Pid>,
    mark: Option<String>,
    resident_bytes: u64,
}

/// Every living process on the machine.
pub fn scan() -> Vec<Process> {
    let listing =
        System::new().inspect_err(|error| tracing::warn!("cannot list processes: {error}"));
    let Ok(mut system) = listing else { return Vec::new() };
    let details = ProcessRefreshKind::nothing().without_tasks();
    let details = details.with_memory().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
    let living = system.processes().values().filter(|p| p.status() != ProcessStatus::Zombie);
    let describe = |process: &sysinfo::Process| Process {
        id: Identity { pid: pid(process.pid()), started: process.start_time() },
        parent: process.parent().map(pid),
        group: getpgid(Some(pid(process.pid()))).ok(),
        mark: process.environ().iter().find_map(|entry| {
            Some(entry.to_str()?.strip_prefix(MARK_VARIABLE)?.strip_prefix('=')?.to_owned())
        }),
        resident_bytes: process.memory(),
    };
    living.map(describe).collect()
}

/// Publishes a scan at intervals, while anyone listens. One scan serves all containers.
pub async fn publish_scans(scans: &watch::Sender<Arc<[Process]>>) {
    loop {
        tokio::time::sleep(SCAN_INTERVAL).await;
        if scans.receiver_count() > 0
            && let Ok(processes) = tokio::task::spawn_blocking(scan).await
        {
            scans.send_replace(processes.into());
        }
    }
}

/// The processes of one container or of a whole node: those with the mark, those in a leader's
/// group, those seen before, and all their descendants.
#[derive(Clone, Debug)]
pub struct Tree {
    mark: String,
    leaders: BTreeSet<Pid>,
    seen: HashSet<Identity>,
}

impl Tree {
    /// `leaders` must not have been reaped, or their ids could by now be strangers'.
    pub fn new(mark: String, leaders: BTreeSet<Pid>) -> Tree {
        Tree { mark, leaders, seen: HashSet::new() }
    }

    fn is_root(&self, process: &Process) -> bool {
        self.seen.contains(&process.id)
            || self.leaders.contains(&process.id.pid)
            || process.group.is_some_and(|group| self.leaders.contains(&group))
            || process.mark.as_ref().is_some_and(|mark| mark.starts_with(&self.mark))
    }

    fn members<'a>(&self, all: &'a [Process]) -> Vec<&'a Process> {
        let (mut members, others): (Vec<_>, Vec<_>) = all.iter().partition(|p| self.is_root(p));
        let mut children: HashMap<Option<Pid>, Vec<&Process>> = HashMap::new();
        for process in others {
            children.entry(process.parent).or_default().push(process);
        }
        let mut next = 0;
        while let Some(parent) = members.get(next) {
            members.extend(children.remove(&Some(parent.id.pid)).unwrap_or_default());
            next += 1;
        }
        members
    }

    /// Notes the members in a scan, and gives those that the previous scan had too. A child that
    /// has not yet called `exec` appears to hold all its parent's memory, so the new are left out.
    pub fn observe(&mut self, all: &[Process]) -> Vec<Process> {
        let members = self.members(all);
        let before = std::mem::replace(&mut self.seen, members.iter().map(|p| p.id).collect());
        members.into_iter().filter(|process| before.contains(&process.id)).cloned().collect()
    }

    /// Sends TERM, then KILL to what is left after a grace period. Blocks until all are gone.
    pub fn kill(mut self) {
        let mut first_signal: Option<Instant> = None;
        let mut warned = HashSet::new();
        // A process shows no environment in the middle of `exec`, so one empty scan proves nothing.
        let mut empty_scans = 0;
        loop {
            self.observe(&scan());
            empty_scans = if self.seen.is_empty() { empty_scans + 1 } else { 0 };
            if empty_scans == 2 {
                return self.kill_groups();
            }
            if !self.seen.is_empty() {
                let waited = first_signal.get_or_insert_with(Instant::now).elapsed();
                if waited > KILL_TIMEOUT {
                    return tracing::warn!("cannot kill the processes {:?}", self.seen);
                }
                if waited >= GRACE {
                    self.kill_groups();
                }
                // Errors mean that the process has gone, or show in the next scan.
                for process in &self.seen {
                    if waited >= GRACE {
                        let _ = kill(process.pid, Signal::SIGKILL);
                    } else if warned.insert(*process) {
                        let _ = kill(process.pid, Signal::SIGTERM);
                    }
                }
            }
            thread::sleep(KILL_POLL);
        }
    }

    /// Unlike a scan, this cannot be outrun by a process that keeps forking.
    fn kill_groups(&self) {
        for leader in &self.leaders {
            let _ = killpg(*leader, Signal::SIGKILL);
        }
    }
}

/// Bytes in memory, with a shared page counted in each process. Never less than [`used_bytes`].
pub fn resident_bytes(processes: &[Process]) -> u64 {
    processes.iter().map(|process| process.resident_bytes).sum()
}

/// Bytes in memory, with a shared page divided among its users. This is slow to read, and where the
/// kernel does not tell, a process counts with its resident size.
pub fn used_bytes(processes: &[Process]) -> u64 {
    let proportional = |pid: Pid| -> Option<u64> {
        let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        let line = totals.lines().find_map(|line| line.strip_prefix("Pss:"))?;
        Some(line.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
    };
    // A process that has ended or is ending has handed its share of pages to the others.
    let has_memory = |pid: Pid| {
        let sizes = fs::read_to_string(format!("/proc/{pid}/statm"));
        !cfg!(target_os = "linux") || sizes.is_ok_and(|sizes| !sizes.starts_with("0 "))
    };
    let used = |process: &Process| {
        let pid = process.id.pid;
        proportional(pid).or_else(|| has_memory(pid).then_some(process.resident_bytes))
    };
    processes.iter().filter_map(used).sum()
}

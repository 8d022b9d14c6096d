//! A second process that kills the node's containers if the node dies without doing so.
//!
//! The node holds the only writing end of the sweeper's input. It writes its mark on the first
//! line, then `+PID` for each container that it starts and `-PID` before it reaps one.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::processes::Tree;

const MARK_PREFIX: &str = "node-";

/// The whole work of the program that [`NodeOptions::sweeper`](crate::NodeOptions::sweeper) names:
/// waits for standard input to end, then kills the containers of the node that started it.
pub fn sweep_when_parent_exits() {
    sweep_at_end_of(io::stdin().lock());
}

/// Sweeps as [`sweep_when_parent_exits`] does, at the end of any input. It kills nothing unless a
/// node wrote it.
pub fn sweep_at_end_of(input: impl BufRead) {
    let mut lines = input.lines().map_while(Result::ok);
    let is_mark = |line: &String| line.starts_with(MARK_PREFIX) && line.ends_with('/');
    let Some(mark) = lines.next().filter(is_mark) else { return };
    let mut leaders = BTreeSet::new();
    for change in lines.filter_map(|line| line.parse::<i32>().ok()) {
        // To `kill`, the groups 0 and 1 mean this process's own and every process.
        match change {
            2.. => leaders.insert(Pid::from_raw(change)),
            _ => leaders.remove(&Pid::from_raw(change.saturating_neg())),
        };
    }
    Tree::new(mark, leaders).kill();
}

/// A mark that no other node on this machine has: no two can have one port at one moment.
pub fn new_mark(rpc_port: u16) -> String {
    let now = jiff::Timestamp::now().as_nanosecond();
    format!("{MARK_PREFIX}{}-{rpc_port}-{now}/", std::process::id())
}

/// The node's end.
#[derive(Default)]
pub struct Sweeper(Mutex<Option<Child>>);

impl Sweeper {
    pub fn start(program: &Path, arguments: &[OsString], mark: &str) -> io::Result<Sweeper> {
        let mut command = Command::new(program);
        // In a group of its own, so that a signal to the server's group spares it.
        command.args(arguments).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let sweeper = Sweeper(Mutex::new(Some(command.spawn()?)));
        sweeper.tell(mark);
        Ok(sweeper)
    }

    pub fn watch(&self, leader: Pid) {
        self.tell(&format!("+{leader}"));
    }

    pub fn unwatch(&self, leader: Pid) {
        self.tell(&format!("-{leader}"));
    }

    fn tell(&self, line: &str) {
        let mut child = self.0.lock();
        let Some(input) = child.as_mut().map(|child| &mut child.stdin) else { return };
        // One write, so that the node's death cannot leave half a number.
        let line = format!("{line}\n");
        if input.take_if(|input| input.write_all(line.as_bytes()).is_err()).is_some() {
            tracing::warn!("the sweeper has gone: containers would outlive a killed server");
        }
    }

    /// Ends the sweeper's input and waits for it.
    pub fn finish(&self) -> io::Result<()> {
        let child = self.0.lock().take();
        child.map_or(Ok(()), |mut child| child.wait().map(drop))
    }
}

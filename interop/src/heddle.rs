use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;

use crate::process::open_log;
use crate::{Daemon, Layout};

const READY: &[u8] = b"Heddle is ready";

/// A running `heddle serve`.
#[derive(Debug)]
pub struct HeddleServer {
    daemon: Daemon,
    ready_line: String,
}

impl HeddleServer {
    /// Runs `heddle serve ARGS`, appends its output to `log`, and returns once it is ready.
    pub fn start(
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        log: &Path,
    ) -> Result<HeddleServer> {
        HeddleServer::start_command(Layout::of_this_build()?.heddle()?.arg("serve").args(args), log)
    }

    /// As [`HeddleServer::start`], for a command with its own binary or environment.
    pub fn start_command(command: &mut Command, log: &Path) -> Result<HeddleServer> {
        let mut copy = open_log(log)?;
        let (mut daemon, stdout) = Daemon::spawn_piped("heddle serve", command, log)?;
        let (ready, ready_lines) = mpsc::channel();
        thread::spawn(move || {
            // Reading goes on whatever happens to the copy, or the server would block on its pipe.
            for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
                let _ = copy.write_all(&[&line[..], b"\n"].concat());
                if line.starts_with(READY) {
                    let _ = ready.send(String::from_utf8_lossy(&line).into_owned());
                }
            }
        });
        let ready_line = daemon.wait_until("its ready line", || ready_lines.try_recv().ok())?;
        Ok(HeddleServer { daemon, ready_line })
    }

    pub fn ready_line(&self) -> &str {
        &self.ready_line
    }

    pub fn process(&mut self) -> &mut Daemon {
        &mut self.daemon
    }

    /// Sends SIGTERM and waits.
    pub fn stop(mut self) -> Result<ExitStatus> {
        self.daemon.stop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(script: &str) -> Result<HeddleServer> {
        let log = tempfile::NamedTempFile::new()?;
        HeddleServer::start_command(Command::new("sh").args(["-c", script]), log.path())
    }

    #[test]
    fn waits_for_the_ready_line_and_stops_with_sigterm() {
        let script = "trap 'exit 7' TERM; sleep 60 & echo wait; echo Heddle is ready now; wait";
        let server = start(script).unwrap();
        assert_eq!(server.ready_line(), "Heddle is ready now");
        assert_eq!(server.stop().unwrap().code(), Some(7));
    }

    #[test]
    fn an_early_exit_shows_the_log() {
        let error = start("echo the port is taken >&2; exit 2").unwrap_err().to_string();
        assert!(error.contains("the port is taken") && error.contains("status: 2"), "{error}");
    }
}

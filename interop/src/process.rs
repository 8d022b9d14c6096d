use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::wait_for;

/// Generous, as several JVMs may be starting on two cores.
const START_LIMIT: Duration = Duration::from_secs(180);
const STOP_LIMIT: Duration = Duration::from_secs(30);
const TAIL_LINES: usize = 60;

/// Leads the server's process group. Its input is a pipe that only this process holds, so the
/// read ends when this process does, however it dies.
const WATCHDOG: &str = "trap '' TERM; read -r _; kill -s TERM 0; sleep 10; kill -s KILL 0";

/// Runs a command to its end and gives its standard output. A failure carries all that it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(stdout)
}

/// A background process in a group of its own, which outlives neither this value nor this process.
///
/// Dropping it sends SIGTERM first: a node's containers are outside its group, so only the node
/// can end them.
#[derive(Debug)]
pub struct Daemon {
    name: &'static str,
    child: Child,
    /// Reaped last, so the group's id cannot pass to a stranger before the group is killed.
    watchdog: Child,
    log: PathBuf,
}

impl Daemon {
    /// Appends all the command's output to `log`.
    pub fn spawn(name: &'static str, command: &mut Command, log: &Path) -> Result<Daemon> {
        Daemon::launch(name, command.stdout(open_log(log)?), log)
    }

    /// As [`Daemon::spawn`], but standard output goes to the caller.
    pub(crate) fn spawn_piped(
        name: &'static str,
        command: &mut Command,
        log: &Path,
    ) -> Result<(Daemon, ChildStdout)> {
        let mut daemon = Daemon::launch(name, command.stdout(Stdio::piped()), log)?;
        let stdout = daemon.child.stdout.take().context("the output is not piped")?;
        Ok((daemon, stdout))
    }

    fn launch(name: &'static str, command: &mut Command, log: &Path) -> Result<Daemon> {
        command.stdin(Stdio::null()).stderr(open_log(log)?);
        let mut watchdog = Command::new("sh")
            .args(["-c", WATCHDOG])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run sh")?;
        match command.process_group(pid(&watchdog).as_raw()).spawn() {
            Ok(child) => Ok(Daemon { name, child, watchdog, log: log.to_owned() }),
            Err(error) => {
                watchdog.kill()?;
                watchdog.wait()?;
                bail!("cannot start {name} as {}: {error}", command.get_program().display())
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    /// The last lines of the log, for a failure's message.
    pub fn log_tail(&self) -> String {
        let log = match fs::read(&self.log) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => return format!("cannot read {}: {error}", self.log.display()),
        };
        // A Java stack's frames would push the line that names the cause out of sight.
        let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with("\tat ")).collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        format!("{} ends with:\n{tail}", self.log.display())
    }

    /// Waits until `probe` gives a value. Fails with the log's tail if the process exits first.
    pub fn wait_until<T>(&mut self, what: &str, mut probe: impl FnMut() -> Option<T>) -> Result<T> {
        let outcome = wait_for(what, START_LIMIT, || match self.child.try_wait()? {
            Some(status) => bail!("it ended ({status})"),
            None => Ok(probe()),
        });
        outcome.or_else(|error| bail!("{} did not start: {error}; {}", self.name, self.log_tail()))
    }

    /// Waits for the process to end by itself.
    pub fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        wait_for(&format!("{} to end", self.name), limit, || Ok(self.child.try_wait()?))
            .or_else(|error| bail!("{error}; {}", self.log_tail()))
    }

    /// Sends SIGTERM to the process alone, and waits for it to end.
    pub fn stop(&mut self) -> Result<ExitStatus> {
        if self.child.try_wait()?.is_none() {
            kill(pid(&self.child), Signal::SIGTERM)?;
        }
        self.wait(STOP_LIMIT)
    }

    /// Sends SIGKILL to the process alone, as in a crash, and waits for it to end.
    pub fn kill(&mut self) -> Result<ExitStatus> {
        self.child.kill()?;
        Ok(self.child.wait()?)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log_tail());
        }
        let _ = self.stop();
        let _ = killpg(pid(&self.watchdog), Signal::SIGKILL);
        let _ = self.kill();
        let _ = self.watchdog.wait();
    }
}

pub(crate) fn open_log(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// A command that runs this program again in a network that has only loopback. Add its arguments.
/// `None` if this is that run.
pub fn again_in_isolation() -> Result<Option<Command>> {
    const INSIDE: &str = "HEDDLE_TEST_IS_ISOLATED";
    let mut again = Command::new("unshare");
    again.args(["--net", "--map-root-user", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    again.arg(std::env::current_exe()?).env(INSIDE, "1");
    Ok(std::env::var_os(INSIDE).is_none().then_some(again))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    /// Starts a shell with a child of its own. Their shared output ends only when both have.
    fn family(log: &Path) -> (Daemon, impl Iterator) {
        let mut command = Command::new("sh");
        command.args(["-c", "(sleep 60; echo survived) & echo started; wait"]);
        let (daemon, stdout) = Daemon::spawn_piped("sh", &mut command, log).unwrap();
        let mut lines = BufReader::new(stdout).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "started");
        (daemon, lines)
    }

    #[test]
    fn dropping_ends_the_whole_group() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let (daemon, lines) = family(log.path());
        drop(daemon);
        assert_eq!(lines.count(), 0);
    }

    #[test]
    fn the_group_ends_when_the_owners_files_close() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let (mut daemon, lines) = family(log.path());
        drop(daemon.watchdog.stdin.take());
        assert_eq!(lines.count(), 0);
    }
}

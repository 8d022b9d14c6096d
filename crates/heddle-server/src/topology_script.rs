//! One run of the operator's program that prints a host's rack.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use heddle_model::Rack;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::task::spawn_blocking;

const LONGEST_OUTPUT: u64 = 4096;

/// A run that outlasts `limit`, or prints too much, is killed with all that it has started.
pub(crate) async fn ask(script: PathBuf, ip: IpAddr, limit: Duration) -> io::Result<Rack> {
    let mut command = Command::new(script);
    command.arg(ip.to_string()).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // Starting a program blocks for as long as its file system does.
    let mut child = spawn_blocking(move || command.spawn()).await??;
    let outcome = tokio::time::timeout(limit, answer(&mut child)).await;
    // The child has an id until it has been waited for, and until then no other group can have it.
    if let Some(id) = child.id() {
        // The group may have ended by itself.
        let _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL);
        child.wait().await?;
    }
    outcome.map_err(|_| io::Error::other(format!("it was killed after {limit:?}")))?
}

async fn answer(child: &mut Child) -> io::Result<Rack> {
    let mut output = Vec::new();
    if let Some(stdout) = &mut child.stdout {
        stdout.take(LONGEST_OUTPUT + 1).read_to_end(&mut output).await?;
    }
    if output.len() as u64 > LONGEST_OUTPUT {
        return Err(io::Error::other(format!("it printed more than {LONGEST_OUTPUT} bytes")));
    }
    let status = child.wait().await?;
    match String::from_utf8_lossy(&output).split_whitespace().collect::<Vec<_>>()[..] {
        _ if !status.success() => Err(io::Error::other(status.to_string())),
        [rack] => Ok(rack.into()),
        _ => Err(io::Error::other("it must print exactly one rack")),
    }
}

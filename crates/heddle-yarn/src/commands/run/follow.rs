//! Copies a container's output to ours as it grows.

use std::io::{self, Write};

use anyhow::Result;
use heddle_model::Grant;
use heddle_node::logs::{LogClient, LogReader};

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 1 << 20;

pub struct Follower {
    grant: Grant,
    logs: LogClient,
    /// Whether other containers write too, so that only whole lines may be passed on.
    shares_output: bool,
    stdout: Stream,
    stderr: Stream,
}

#[derive(Default)]
struct Stream {
    offset: u64,
    unfinished_line: Vec<u8>,
}

impl Follower {
    pub fn new(grant: Grant, reader: LogReader, shares_output: bool) -> Follower {
        let logs = LogClient::new(grant.node.host.as_str(), grant.node_http_port, reader);
        Follower {
            grant,
            logs,
            shares_output,
            stdout: Stream::default(),
            stderr: Stream::default(),
        }
    }

    /// Passes on one read of each file. True if there was anything to read.
    pub async fn advance(&mut self) -> Result<bool> {
        let stdout = self.logs.read(self.grant.id, "stdout", self.stdout.offset).await?;
        self.stdout.pass_on(&stdout, self.shares_output, io::stdout().lock())?;
        let stderr = self.logs.read(self.grant.id, "stderr", self.stderr.offset).await?;
        self.stderr.pass_on(&stderr, self.shares_output, io::stderr().lock())?;
        Ok(!stdout.is_empty() || !stderr.is_empty())
    }

    /// Passes on all the rest, once the container has ended.
    pub async fn finish(&mut self) -> Result<()> {
        while self.advance().await? {}
        self.stdout.end_line(io::stdout().lock())?;
        Ok(self.stderr.end_line(io::stderr().lock())?)
    }
}

impl Stream {
    fn pass_on(&mut self, bytes: &[u8], whole_lines: bool, mut out: impl Write) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        let text = &mut self.unfinished_line;
        text.extend_from_slice(bytes);
        let lines = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let ready =
            if whole_lines && text.len() - lines < LONGEST_LINE { lines } else { text.len() };
        out.write_all(text.drain(..ready).as_slice())?;
        out.flush()
    }

    fn end_line(&mut self, out: impl Write) -> io::Result<()> {
        if self.unfinished_line.is_empty() { Ok(()) } else { self.pass_on(b"\n", true, out) }
    }
}

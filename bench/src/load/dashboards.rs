//! What reads a production manager's web address all day.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::task::spawn_blocking;
use tokio::time::interval;

use super::Cluster;

/// Each poll comes a whole number of times in this.
pub const CYCLE: Duration = Duration::from_secs(15);
/// A scrape of the metrics, and a poller of the cluster's totals and of its running applications.
pub const POLLS: [(&str, Duration); 3] = [
    ("/jmx", CYCLE),
    ("/ws/v1/cluster/metrics", Duration::from_secs(5)),
    ("/ws/v1/cluster/apps?states=RUNNING&deSelects=resourceRequests", CYCLE),
];
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn poll(
    cluster: Rc<Cluster>,
    web: SocketAddr,
    (path, period): (&'static str, Duration),
) {
    let mut times = interval(period);
    loop {
        times.tick().await;
        let outcome = spawn_blocking(move || fetch(web, path)).await;
        if let Err(error) = outcome.unwrap_or_else(|panic| Err(panic.into())) {
            cluster.tally.borrow_mut().fail(error);
        }
    }
}

/// Fetches a page without keeping it, and gives its length.
pub fn fetch(web: SocketAddr, path: &str) -> Result<u64> {
    let mut stream = TcpStream::connect(web)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let head = format!("GET {path} HTTP/1.1\r\nHost: {web}\r\nConnection: close\r\n\r\n");
    stream.write_all(head.as_bytes())?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    ensure!(status.ends_with(b"200"), "{path} gave {}", String::from_utf8_lossy(&status));
    Ok(io::copy(&mut io::BufReader::with_capacity(1 << 18, stream), &mut io::sink())?)
}

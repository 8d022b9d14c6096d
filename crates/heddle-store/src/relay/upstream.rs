//! The relay's connections to one server of the quorum.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, copy};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Handshake, Proven, SaslChannel, Stream, frames};

const USUAL_PORT: u16 = 2181;

pub(super) struct Upstream {
    host: String,
    port: u16,
    handshake: Arc<dyn Handshake>,
    limit: Duration,
    /// The client tries again and again, and one line in the log is enough for each cause.
    last_failure: Mutex<Option<String>>,
}

impl Upstream {
    /// `server` is `HOST`, `HOST:PORT` or `[ADDRESS]:PORT`.
    pub fn new(
        server: &str,
        handshake: Arc<dyn Handshake>,
        limit: Duration,
    ) -> io::Result<Upstream> {
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()),
            None => (server, Some(USUAL_PORT)),
        };
        let port = port.ok_or_else(|| io::Error::other(format!("{server:?} is not HOST:PORT")))?;
        let host = host.trim_matches(['[', ']']).to_owned();
        Ok(Upstream { host, port, handshake, limit, last_failure: Mutex::new(None) })
    }

    /// The client learns of a failure as of any other: its connection closes.
    pub async fn relay(self: Arc<Self>, mut client: Proven) -> io::Result<()> {
        let opened = timeout(self.limit, self.open(&client.connect_request)).await;
        let opened = opened.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        self.note(opened.as_ref().err());
        let (mut server, connect_reply) = opened?;
        let replies = [frames::of(&[&connect_reply]), frames::success(&client.key_request)];
        client.socket.write_all(&replies.concat()).await?;
        if frames::has_session(&connect_reply) {
            pass_on(&mut client.socket, &mut server).await?;
        }
        Ok(())
    }

    /// Gives the stream, and the server's reply to the request to connect.
    async fn open(&self, connect_request: &[u8]) -> io::Result<(Box<dyn Stream>, Vec<u8>)> {
        let socket = TcpStream::connect((self.host.as_str(), self.port)).await?;
        socket.set_nodelay(true)?;
        let mut server = self.handshake.protect(&self.host, socket).await?;
        let reply = frames::ask(&mut server, &[connect_request]).await?;
        if frames::has_session(&reply) {
            self.handshake.log_in(&self.host, SaslChannel(&mut server)).await?;
        }
        Ok((server, reply))
    }

    fn note(&self, failure: Option<&io::Error>) {
        let failure = failure.map(io::Error::to_string);
        let before = std::mem::replace(&mut *self.last_failure.lock(), failure.clone());
        if let Some(why) = failure.filter(|why| Some(why) != before.as_ref()) {
            tracing::warn!("cannot connect to ZooKeeper at {}:{}: {why}", self.host, self.port);
        }
    }
}

/// Ends as soon as either side closes, since a server that has been cut off never would.
async fn pass_on(client: &mut TcpStream, server: &mut dyn Stream) -> io::Result<u64> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), tokio::io::split(server));
    tokio::select! {
        sent = copy(&mut from_client, &mut to_server) => sent,
        received = copy(&mut from_server, &mut to_client) => received,
    }
}

//! TLS and SASL for a ZooKeeper client that is built with neither.
//!
//! The client's own TLS needs a C library to build, and its Kerberos needs one to start. It takes no
//! socket from its caller, so it is given a port on loopback for each server. Each connection to
//! such a port is passed on to the server, once that has been logged in to.
//!
//! Any process of this machine can reach those ports. So the client shows a random key as its first
//! login, and nothing is passed on before that.

mod frames;
mod upstream;

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use zookeeper_client::{Client, Connector, Error};

pub use frames::{SaslChannel, sasl_token};
use upstream::Upstream;

use crate::session::pause;

/// The client has one connection at a time, so the rest are strangers, of whom the oldest goes.
const MOST_UNPROVEN: usize = 64;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// What a secure connection to ZooKeeper has beyond a plain one.
pub trait Handshake: Debug + Send + Sync {
    /// Gives the stream on which to talk to `host`.
    fn protect<'a>(&'a self, host: &'a str, socket: TcpStream) -> Pending<'a, Box<dyn Stream>>;

    /// This is called on each connection, once the session is on it and before any request.
    fn log_in<'a>(&'a self, host: &'a str, channel: SaslChannel<'a>) -> Pending<'a, ()>;
}

type Key = [u8; 32];

/// A connection whose client has shown the key.
struct Proven {
    socket: TcpStream,
    connect_request: Vec<u8>,
    key_request: Vec<u8>,
}

pub(crate) struct Relay {
    key: Key,
    /// The ports on loopback, with the path that the real quorum ended with.
    quorum: String,
    _ports: JoinSet<()>,
}

impl Relay {
    /// `limit` bounds each connection's handshake.
    pub async fn start(
        quorum: &str,
        handshake: &Arc<dyn Handshake>,
        limit: Duration,
    ) -> io::Result<Relay> {
        let mut key = Key::default();
        getrandom::fill(&mut key).map_err(io::Error::other)?;
        let (servers, root) = quorum.split_at(quorum.find('/').unwrap_or(quorum.len()));
        let (mut ports, mut addresses) = (JoinSet::new(), Vec::new());
        for server in servers.split(',') {
            let upstream = Upstream::new(server, handshake.clone(), limit)?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            addresses.push(listener.local_addr()?.to_string());
            ports.spawn(serve(listener, key, upstream.into()));
        }
        Ok(Relay { key, quorum: addresses.join(",") + root, _ports: ports })
    }

    /// `connector` gives the client its other logins, which must come after the key.
    pub async fn connect(
        self,
        connector: impl FnOnce(Connector) -> Connector,
    ) -> Result<Client, Error> {
        let client = connector(Client::connector().with_auth("relay", &self.key));
        let client = client.connect(&self.quorum).await?;
        let mut session = client.state_watcher();
        // If a port closed while the client still tried it, a stranger could take its place.
        tokio::spawn(async move {
            while !session.state().is_terminated() {
                session.changed().await;
            }
            drop(self);
        });
        Ok(client)
    }
}

async fn serve(listener: TcpListener, key: Key, upstream: Arc<Upstream>) {
    let (mut unproven, mut order, mut relayed) = (JoinSet::new(), VecDeque::new(), JoinSet::new());
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                let Ok((socket, _)) = accepted else {
                    pause().await;
                    continue;
                };
                order.push_back(unproven.spawn(prove(socket, key)));
                if order.len() > MOST_UNPROVEN && let Some(oldest) = order.pop_front() {
                    oldest.abort();
                }
            }
            Some(outcome) = unproven.join_next() => {
                if let Ok(Ok(proven)) = outcome {
                    relayed.spawn(upstream.clone().relay(proven));
                }
            }
            Some(_) = relayed.join_next() => {}
        }
    }
}

/// The client sends its logins straight after its request to connect, without waiting for a reply.
async fn prove(mut socket: TcpStream, key: Key) -> io::Result<Proven> {
    let connect_request = frames::read(&mut socket).await?;
    let key_request = frames::read(&mut socket).await?;
    let shown: Option<&Key> = key_request.last_chunk();
    if !shown.is_some_and(|shown| shown.ct_eq(&key).into()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    socket.set_nodelay(true)?;
    Ok(Proven { socket, connect_request, key_request })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// Counts the connections that have reached the server.
    #[derive(Debug, Default)]
    struct Counter(AtomicUsize);

    impl Handshake for Counter {
        fn protect<'a>(&'a self, _: &'a str, _: TcpStream) -> Pending<'a, Box<dyn Stream>> {
            self.0.fetch_add(1, Ordering::SeqCst);
            Box::pin(async { Err(io::Error::other("it goes no further")) })
        }

        fn log_in<'a>(&'a self, _: &'a str, _: SaslChannel<'a>) -> Pending<'a, ()> {
            unreachable!("no stream is given")
        }
    }

    #[tokio::test]
    async fn only_a_connection_with_the_key_is_passed_on_however_many_others_wait() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (counter, quorum) =
            (Arc::new(Counter::default()), server.local_addr().unwrap().to_string());
        let handshake: Arc<dyn Handshake> = counter.clone();
        let relay = Relay::start(&quorum, &handshake, Duration::from_secs(60));
        let relay = relay.await.unwrap();
        let mut silent = Vec::new();
        for _ in 0..=MOST_UNPROVEN {
            silent.push(TcpStream::connect(&relay.quorum).await.unwrap());
        }
        assert_eq!(silent[0].read(&mut [0]).await.unwrap(), 0);
        for (key, passed_on) in [(&[7; 32][..], 0), (&[], 0), (&relay.key, 1)] {
            let mut socket = TcpStream::connect(&relay.quorum).await.unwrap();
            socket
                .write_all(&[frames::of(&[b"connect"]), frames::of(&[key])].concat())
                .await
                .unwrap();
            assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
            assert_eq!(counter.0.load(Ordering::SeqCst), passed_on);
        }
    }
}

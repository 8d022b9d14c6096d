//! An open port: who gets in, and the one loop that accepts connections, for RPC and HTTP alike.

mod owner;
mod refusals;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use refusals::RefusalLog;

/// The wait after a failed accept, which mostly means that no file descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a refused peer is given to read why.
pub(crate) const LINGER: Duration = Duration::from_secs(2);
/// Further refused peers get no explanation, so that they cannot use up the open files.
const MOST_REFUSALS: usize = 64;
const ROOT: u32 = 0;

/// Whose connections a port takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Anyone,
    /// The processes of this user id, and of root, on this machine.
    OnlyUser(u32),
}

#[derive(Debug, thiserror::Error)]
enum Refused {
    #[error("this cluster admits only its own user (uid {own}) and root, not uid {peer}")]
    OtherUser { own: u32, peer: u32 },
    #[error("this cluster admits only its own user, and cannot tell whose connection this is: {0}")]
    Unknown(#[from] io::Error),
}

impl Admission {
    fn check(self, stream: &TcpStream) -> Result<(), Refused> {
        let Admission::OnlyUser(own) = self else { return Ok(()) };
        let peer = owner::of_peer(stream)?;
        if peer == own || peer == ROOT { Ok(()) } else { Err(Refused::OtherUser { own, peer }) }
    }
}

/// What is spoken on a port.
pub trait Protocol {
    /// Further connections wait to be accepted.
    const MOST_CONNECTIONS: usize;

    /// Starts the task that serves a peer who has been admitted.
    fn serve(&self, stream: TcpStream, peer: SocketAddr, tasks: &mut JoinSet<()>);

    /// The bytes that tell a peer why it is not admitted.
    fn refusal(why: &str) -> Vec<u8>;
}

pub struct Listener {
    socket: TcpListener,
    admission: Admission,
    host: Option<String>,
}

/// The listener admits anyone, and has no name.
impl From<TcpListener> for Listener {
    fn from(socket: TcpListener) -> Listener {
        Listener { socket, admission: Admission::Anyone, host: None }
    }
}

impl Listener {
    /// `host` is the name by which the settings tell clients to reach the port.
    pub fn new(socket: TcpListener, host: &str, admission: Admission) -> Listener {
        Listener { socket, admission, host: Some(host.to_owned()) }
    }

    pub fn admission(&self) -> Admission {
        self.admission
    }

    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `stop` is cancelled or this is dropped, then closes the port and every connection.
    pub async fn run<P: Protocol>(self, protocol: P, stop: CancellationToken) {
        let (mut served, mut refused) = (JoinSet::new(), JoinSet::new());
        let (log, mut is_failing) = (RefusalLog::new("connect"), false);
        loop {
            let accepted = tokio::select! {
                () = stop.cancelled() => break,
                Some(_) = served.join_next() => continue,
                Some(_) = refused.join_next() => continue,
                accepted = self.socket.accept(), if served.len() < P::MOST_CONNECTIONS => accepted,
            };
            let (stream, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!("cannot accept connections, and will keep trying: {error}");
                    }
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            is_failing = false;
            let Err(why) = self.admission.check(&stream) else {
                protocol.serve(stream, peer, &mut served);
                continue;
            };
            let port = stream.local_addr().map(|at| at.to_string()).unwrap_or_default();
            log.note(&port, &why.to_string());
            if refused.len() < MOST_REFUSALS {
                let why = format!("{why}; `heddle serve --allow-other-users` shares it");
                refused.spawn(timeout(LINGER, refuse(stream, P::refusal(&why))));
            }
        }
        drop(self);
        served.shutdown().await;
    }
}

/// Clients take an answer that comes before their first words for a broken connection.
async fn refuse(mut stream: TcpStream, words: Vec<u8>) -> io::Result<()> {
    stream.readable().await?;
    say_last(&mut stream, &words).await
}

/// Closing with unread input resets the connection, which could destroy the words in transit.
pub(crate) async fn say_last(stream: &mut TcpStream, words: &[u8]) -> io::Result<()> {
    stream.write_all(words).await?;
    stream.shutdown().await?;
    let mut unread = vec![0; 8 << 10];
    while stream.read(&mut unread).await? > 0 {}
    Ok(())
}

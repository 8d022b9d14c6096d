//! Gives the calls of a port's connections to a service.

use std::net::SocketAddr;
use std::sync::Arc;

use heddle_model::UserName;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::connection;
use super::unsent::Unsent;
use crate::{Calls, Listener, Protocol, RemoteError, Reply, TokenId, TokenKind, class};

/// Who is at the other end of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub address: SocketAddr,
    pub identity: Identity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Whoever the client says that it is. Nothing proves it.
    User { user: UserName, real_user: Option<UserName> },
    /// A token whose password the client has proved that it knows.
    Token(TokenId),
}

/// What answers the calls on one port.
pub trait Service: Send + Sync + 'static {
    type Call: Calls;

    /// The kind of token that every client must hold. With `None`, clients name their user.
    const TOKEN_KIND: Option<TokenKind> = None;

    /// The password that belongs to `token`, which is not yet proved. An error refuses the client.
    fn password(
        &self,
        token: &TokenId,
    ) -> impl Future<Output = Result<Vec<u8>, RemoteError>> + Send {
        let message = format!("this port has no key for a {}", token.kind.as_str());
        std::future::ready(Err(RemoteError::new(class::INVALID_TOKEN, message)))
    }

    /// Runs on the connection's task, beside that connection's other calls. It runs to its end even
    /// if the client leaves, and is dropped only when the server stops.
    fn call(
        &self,
        peer: &Peer,
        call: Self::Call,
    ) -> impl Future<Output = Result<Reply, RemoteError>> + Send;
}

/// A runtime on which a service answers more cheaply, as it has what the calls are about.
pub struct PreferredRuntime {
    pub runtime: Handle,
    /// How many it is given at once.
    pub connections: usize,
}

/// Serves until `stop` is cancelled, then closes the port and every connection.
pub async fn serve<S: Service>(
    listener: impl Into<Listener>,
    service: Arc<S>,
    stop: CancellationToken,
) {
    serve_preferring(
        listener,
        service,
        PreferredRuntime { runtime: Handle::current(), connections: 0 },
        stop,
    )
    .await
}

/// As [`serve`]. Only the connections that `preferred` has no room for run on the caller's runtime.
pub async fn serve_preferring<S: Service>(
    listener: impl Into<Listener>,
    service: Arc<S>,
    preferred: PreferredRuntime,
    stop: CancellationToken,
) {
    let preferred_room = Arc::new(Semaphore::new(preferred.connections));
    let rpc = Rpc { service, preferred: preferred.runtime, preferred_room, unsent: Arc::default() };
    listener.into().run(rpc, stop).await;
}

struct Rpc<S> {
    service: Arc<S>,
    preferred: Handle,
    preferred_room: Arc<Semaphore>,
    unsent: Arc<Unsent>,
}

impl<S: Service> Protocol for Rpc<S> {
    const MOST_CONNECTIONS: usize = super::MAX_CONNECTIONS;

    fn serve(&self, stream: TcpStream, peer: SocketAddr, tasks: &mut JoinSet<()>) {
        // A socket belongs to the runtime that waits for it.
        let Ok(stream) = stream.into_std() else { return };
        let (service, unsent) = (self.service.clone(), self.unsent.clone());
        let place = self.preferred_room.clone().try_acquire_owned().ok();
        let runtime = if place.is_some() { self.preferred.clone() } else { Handle::current() };
        let connection = async move {
            connection::run(stream, peer, &*service, &unsent).await;
            drop(place);
        };
        tasks.spawn_on(connection, &runtime);
    }

    fn refusal(why: &str) -> Vec<u8> {
        connection::refusal(why)
    }
}

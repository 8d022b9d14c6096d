//! Accepts connections and gives their calls to a service.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::UserName;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::connection;
use crate::{Calls, RemoteError, Reply, TokenId, TokenKind, class};

/// The wait after a failed accept, which mostly means that no file descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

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
pub struct Nearby {
    pub runtime: Handle,
    /// How many it is given at once.
    pub connections: usize,
}

/// Serves until `stop` is cancelled, then closes the port and every connection.
pub async fn serve<S: Service>(listener: TcpListener, service: Arc<S>, stop: CancellationToken) {
    serve_nearby(listener, service, Nearby { runtime: Handle::current(), connections: 0 }, stop)
        .await
}

/// As [`serve`]. Only the connections that `nearby` has no room for run on the caller's runtime.
pub async fn serve_nearby<S: Service>(
    listener: TcpListener,
    service: Arc<S>,
    nearby: Nearby,
    stop: CancellationToken,
) {
    let (mut near, mut far) = (JoinSet::new(), JoinSet::new());
    let mut failing = false;
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = near.join_next() => {}
            Some(_) = far.join_next() => {}
            accepted = listener.accept(), if near.len() + far.len() < super::MAX_CONNECTIONS => match accepted {
                Ok((stream, address)) => {
                    failing = false;
                    // A socket belongs to the runtime that waits for it.
                    let Ok(stream) = stream.into_std() else { continue };
                    let connection = connection::run(stream, address, service.clone());
                    match near.len() < nearby.connections {
                        true => near.spawn_on(connection, &nearby.runtime),
                        false => far.spawn(connection),
                    };
                }
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!("cannot accept connections, and will keep trying: {error}");
                    }
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    near.shutdown().await;
    far.shutdown().await;
}

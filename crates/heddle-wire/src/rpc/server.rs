//! Accepts connections and gives their calls to a service.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use heddle_model::UserName;
use tokio::net::TcpListener;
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

/// Serves until `stop` is cancelled, then closes the port and every connection.
pub async fn serve<S: Service>(listener: TcpListener, service: Arc<S>, stop: CancellationToken) {
    let mut connections = JoinSet::new();
    let mut failing = false;
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < super::MAX_CONNECTIONS => match accepted {
                Ok((stream, address)) => {
                    failing = false;
                    connections.spawn(connection::run(stream, address, service.clone()));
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
    connections.shutdown().await;
}

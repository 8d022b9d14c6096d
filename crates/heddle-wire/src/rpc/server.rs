//! Gives the calls of a port's connections to a service.

use std::net::SocketAddr;
use std::sync::Arc;

use heddle_model::UserName;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::connection;
use super::unsent::Unsent;
use crate::{
    Calls, Listener, PortSecurity, Protocol, RefusalLog, RemoteError, Reply, TokenId, TokenKind,
    class,
};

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
    /// A principal that the client has proved. Whether it may act for another is not yet checked.
    Kerberos { principal: UserName, acts_for: Option<UserName> },
    /// The names in a delegation token whose password the client has proved that it knows.
    Delegation { owner: UserName, real_user: Option<UserName> },
}

/// What a service knows of a delegation token that is in force.
pub struct Delegation {
    pub password: Vec<u8>,
    pub owner: UserName,
    pub real_user: Option<UserName>,
}

/// What answers the calls on one port.
pub trait Service: Send + Sync + 'static {
    type Call: Calls;

    /// The kind of token that every client must hold. With `None`, clients name their user or,
    /// if the port has Kerberos, prove it.
    const TOKEN_KIND: Option<TokenKind> = None;

    /// Whether a delegation token serves in place of a Kerberos ticket.
    const TAKES_DELEGATION_TOKENS: bool = false;

    fn security(&self) -> PortSecurity {
        PortSecurity::default()
    }

    /// The delegation token with this identifier, which is not yet proved. An error refuses the
    /// client.
    fn delegation(
        &self,
        _identifier: &[u8],
    ) -> impl Future<Output = Result<Delegation, RemoteError>> + Send {
        let message = "this port has no key for delegation tokens";
        std::future::ready(Err(RemoteError::new(class::INVALID_TOKEN, message)))
    }

    /// Whether `peer` may use `protocol`. It is asked once for the protocol that a connection is
    /// opened for, and at each call of another.
    fn admit(
        &self,
        _peer: &Peer,
        _protocol: &str,
    ) -> impl Future<Output = Result<(), RemoteError>> + Send {
        std::future::ready(Ok(()))
    }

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
pub async fn serve<S: Service>(
    listener: impl Into<Listener>,
    service: Arc<S>,
    stop: CancellationToken,
) {
    serve_on(listener, service, |_| (Handle::current(), ()), stop).await
}

/// As [`serve`]. Once its client has logged in, a connection moves to the runtime that `seat` gives,
/// and keeps the other value until it closes. `seat` is told whether it is signed or encrypted.
pub async fn serve_on<S: Service, T: Send + 'static>(
    listener: impl Into<Listener>,
    service: Arc<S>,
    seat: impl Fn(bool) -> (Handle, T) + Send + Sync + 'static,
    stop: CancellationToken,
) {
    let (unsent, refusals) = (Unsent::default(), RefusalLog::new("log in"));
    let port = Port { service, seat: Box::new(seat), unsent, refusals };
    listener.into().run(Rpc(port.into()), stop).await;
}

struct Rpc<S, T>(Arc<Port<S, T>>);

struct Port<S, T> {
    service: Arc<S>,
    seat: Box<dyn Fn(bool) -> (Handle, T) + Send + Sync>,
    unsent: Unsent,
    refusals: RefusalLog,
}

impl<S: Service, T: Send + 'static> Port<S, T> {
    async fn run(self: Arc<Self>, stream: TcpStream, address: SocketAddr) {
        // Boxed, so that the handshake's state is freed while the connection lives on.
        let opening = Box::pin(connection::open(stream, address, &*self.service, &self.refusals));
        let Some((framed, admitted)) = opening.await else { return };
        let (runtime, seat) = (self.seat)(framed.is_protected());
        let moved = framed.move_runtime();
        let calls = async move {
            if let Ok(framed) = moved.await {
                connection::run(framed, &admitted, &*self.service, &self.unsent).await;
            }
            drop(seat);
        };
        // The set ends its task if this one is dropped.
        let mut task = JoinSet::new();
        task.spawn_on(calls, &runtime);
        task.join_next().await;
    }
}

impl<S: Service, T: Send + 'static> Protocol for Rpc<S, T> {
    const MOST_CONNECTIONS: usize = super::MAX_CONNECTIONS;

    fn serve(&self, stream: TcpStream, peer: SocketAddr, tasks: &mut JoinSet<()>) {
        tasks.spawn(self.0.clone().run(stream, peer));
    }

    fn refusal(why: &str) -> Vec<u8> {
        connection::refusal(why)
    }
}

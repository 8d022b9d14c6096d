//! HTTP on the connections of a port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::ConnectInfo;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::{Router, middleware};
use heddle_tls::ServerIdentity;
use heddle_wire::{Listener, Protocol};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::host::{self, HostCheck};
use crate::stall::WatchedStream;
use crate::{Outbox, PEER_TIMEOUT};

/// A connection ends after this long, however steadily its peer reads.
const LONGEST_CONNECTION: Duration = Duration::from_secs(3600);
/// The size of each connection's buffers, and so of a request's head. Hadoop allows as much.
const BUFFER_BYTES: usize = 64 << 10;
/// A ticket from Active Directory can have 48 KB, which is a third more in a header.
const BUFFER_BYTES_WITH_TICKETS: usize = 96 << 10;

/// The default is plain HTTP with no login.
#[derive(Clone, Default)]
pub struct Transport {
    pub tls: Option<Arc<ServerIdentity>>,
    /// Whether requests carry Kerberos tickets.
    pub has_tickets: bool,
}

/// Serves `router` on a port, and never returns. Dropping it closes the port and every connection.
/// `outbox` is the one through which `router` sends its large replies.
pub async fn serve(
    listener: Listener,
    transport: Transport,
    mut router: Router,
    outbox: Arc<Outbox>,
) {
    router = router.layer(middleware::map_response(allow_options));
    if listener.local_addr().is_ok_and(|at| at.ip().to_canonical().is_loopback()) {
        let check = Arc::new(HostCheck::new(listener.host()));
        router = router.layer(middleware::from_fn_with_state(check, host::refuse_foreign));
    }
    let reloads = follow_keystore(transport.tls.clone());
    tokio::join!(
        listener.run(Http { router, outbox, transport }, CancellationToken::new()),
        reloads
    );
}

/// Hadoop's client sends each URL as `OPTIONS` first, and gives up unless that succeeds. The
/// router's own refusal of a method has no body, unlike one that a route or a guard means.
async fn allow_options(method: Method, mut response: Response) -> Response {
    let is_unrouted =
        response.status() == StatusCode::METHOD_NOT_ALLOWED && response.body().is_end_stream();
    if method == Method::OPTIONS && is_unrouted {
        *response.status_mut() = StatusCode::OK;
    }
    response
}

async fn follow_keystore(identity: Option<Arc<ServerIdentity>>) {
    let Some(identity) = identity else { return };
    while let Some(interval) = identity.settings().reload_interval {
        sleep(interval).await;
        let identity = identity.clone();
        // The task fails only by a panic, which has been reported.
        let _ = spawn_blocking(move || identity.reload()).await;
    }
}

struct Http {
    router: Router,
    outbox: Arc<Outbox>,
    transport: Transport,
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    peer: SocketAddr,
    router: Router,
    buffer_bytes: usize,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PEER_TIMEOUT)
        .max_buf_size(buffer_bytes)
        .serve_connection(TokioIo::new(stream), service);
    drop(timeout(LONGEST_CONNECTION, connection).await);
}

impl Protocol for Http {
    /// This leaves the open files to nodes and AMs.
    const MOST_CONNECTIONS: usize = 4096;

    fn serve(&self, stream: TcpStream, peer: SocketAddr, tasks: &mut JoinSet<()>) {
        // The last piece of a streamed reply would otherwise wait for an acknowledgement.
        let Ok(()) = stream.set_nodelay(true) else { return };
        let (stream, router) =
            (WatchedStream::new(stream, self.outbox.clone()), self.router.clone());
        let Transport { tls, has_tickets } = &self.transport;
        let buffer_bytes = if *has_tickets { BUFFER_BYTES_WITH_TICKETS } else { BUFFER_BYTES };
        let Some(identity) = tls else {
            tasks.spawn(serve_connection(stream, peer, router, buffer_bytes));
            return;
        };
        let handshake = TlsAcceptor::from(identity.config()).accept(stream);
        tasks.spawn(async move {
            if let Ok(Ok(stream)) = timeout(PEER_TIMEOUT, handshake).await {
                serve_connection(stream, peer, router, buffer_bytes).await;
            }
        });
    }

    fn refusal(why: &str) -> Vec<u8> {
        let head = "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nConnection: close";
        format!("{head}\r\nContent-Length: {}\r\n\r\n{why}\n", why.len() + 1).into_bytes()
    }
}

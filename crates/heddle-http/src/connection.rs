//! HTTP on the connections of a port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::{Router, middleware};
use heddle_wire::{Listener, Protocol};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::host::{self, HostCheck};
use crate::stall::WatchedStream;
use crate::{Outbox, PEER_TIMEOUT};

/// A connection ends after this long, however steadily its peer reads.
const LONGEST_CONNECTION: Duration = Duration::from_secs(3600);
/// The size of each connection's buffers, and so of a request's head. Hadoop allows as much.
const BUFFER_BYTES: usize = 64 << 10;

/// Serves `router` on a port, and never returns. Dropping it closes the port and every connection.
/// `outbox` is the one through which `router` sends its large replies.
pub async fn serve(listener: Listener, mut router: Router, outbox: Arc<Outbox>) {
    if listener.local_addr().is_ok_and(|at| at.ip().to_canonical().is_loopback()) {
        let check = Arc::new(HostCheck::new(listener.host()));
        router = router.layer(middleware::from_fn_with_state(check, host::refuse_foreign));
    }
    listener.run(Http { router, outbox }, CancellationToken::new()).await;
}

struct Http {
    router: Router,
    outbox: Arc<Outbox>,
}

impl Protocol for Http {
    /// This leaves the open files to nodes and AMs.
    const MOST_CONNECTIONS: usize = 4096;

    fn serve(&self, stream: TcpStream, peer: SocketAddr, tasks: &mut JoinSet<()>) {
        // The last piece of a streamed reply would otherwise wait for an acknowledgement.
        let Ok(()) = stream.set_nodelay(true) else { return };
        let router = TowerToHyperService::new(self.router.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request)
        });
        let stream = TokioIo::new(WatchedStream::new(stream, self.outbox.clone()));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PEER_TIMEOUT)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(stream, service);
        tasks.spawn(async { drop(timeout(LONGEST_CONNECTION, connection).await) });
    }

    fn refusal(why: &str) -> Vec<u8> {
        let head = "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nConnection: close";
        format!("{head}\r\nContent-Length: {}\r\n\r\n{why}\n", why.len() + 1).into_bytes()
    }
}

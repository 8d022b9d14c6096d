//! Ends transfers that have stopped moving.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::{Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

use crate::{Outbox, PEER_TIMEOUT};

/// How often a stalled transfer is judged. It is also the least time that one is given.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// When a transfer stopped moving, and the timer of its next check.
#[derive(Default)]
struct Stall(Option<(Instant, Pin<Box<Sleep>>)>);

impl Stall {
    /// Passes `step` on, or fails once it has been pending for a time that `is_too_long`.
    fn watch<T>(
        &mut self,
        cx: &mut Context<'_>,
        step: Poll<T>,
        is_too_long: impl Fn(Duration) -> bool,
    ) -> Poll<io::Result<T>> {
        if step.is_ready() {
            self.0 = None;
            return step.map(Ok);
        }
        let (since, check) =
            self.0.get_or_insert_with(|| (Instant::now(), Box::pin(sleep(CHECK_INTERVAL))));
        loop {
            ready!(check.as_mut().poll(cx));
            if is_too_long(since.elapsed()) {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            check.as_mut().reset(Instant::now() + CHECK_INTERVAL);
        }
    }
}

/// A connection whose writes fail when its peer has stopped reading.
pub struct WatchedStream {
    stream: TcpStream,
    outbox: Arc<Outbox>,
    stall: Stall,
}

impl WatchedStream {
    pub fn new(stream: TcpStream, outbox: Arc<Outbox>) -> WatchedStream {
        WatchedStream { stream, outbox, stall: Stall::default() }
    }
}

impl AsyncRead for WatchedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for WatchedStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let WatchedStream { stream, outbox, stall } = self.get_mut();
        let step = Pin::new(stream).poll_write_vectored(cx, slices);
        stall
            .watch(cx, step, |time| time >= PEER_TIMEOUT || outbox.is_clogged())
            .map(Result::flatten)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

/// `body`, which fails once its sender has been silent for `timeout`.
pub fn unless_stalled(body: Body, timeout: Duration) -> Body {
    Body::new(WatchedBody { body, timeout, stall: Stall::default() })
}

struct WatchedBody {
    body: Body,
    timeout: Duration,
    stall: Stall,
}

impl HttpBody for WatchedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let WatchedBody { body, timeout, stall } = self.get_mut();
        let step = Pin::new(body).poll_frame(cx);
        let watched = stall.watch(cx, step, |time| time >= *timeout);
        watched.map(|frame| frame.unwrap_or_else(|error| Some(Err(axum::Error::new(error)))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

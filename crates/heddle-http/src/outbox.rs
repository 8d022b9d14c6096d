//! Streams the replies that grow with the cluster, within one bound on memory for all of them.
//!
//! Only a few are made at once, since each needs a copy of the state that it reports. A reply may
//! run ahead of its reader into room that all share, so that a slow reader seldom keeps its turn.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::Frame;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;

use crate::PEER_TIMEOUT;

const TURNS: usize = 4;
const CHUNK_BYTES: usize = 32 << 10;
const SHARED_BYTES: usize = 32 << 20;

pub struct Outbox {
    turns: Arc<Semaphore>,
    /// It has a permit for each chunk.
    room: Arc<Semaphore>,
    waiting: AtomicUsize,
}

/// No turn came in time.
#[derive(Debug)]
pub struct Busy;

/// The right to make one large reply. Take it before reading what the reply reports.
pub struct Turn {
    room: Arc<Semaphore>,
    _permit: OwnedSemaphorePermit,
}

impl Default for Outbox {
    fn default() -> Outbox {
        Outbox {
            turns: Arc::new(Semaphore::new(TURNS)),
            room: Arc::new(Semaphore::new(SHARED_BYTES / CHUNK_BYTES)),
            waiting: AtomicUsize::new(0),
        }
    }
}

struct Waiter<'a>(&'a AtomicUsize);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Outbox {
    pub async fn turn(&self) -> Result<Turn, Busy> {
        self.waiting.fetch_add(1, Relaxed);
        let _waiter = Waiter(&self.waiting);
        let permit = timeout(PEER_TIMEOUT, self.turns.clone().acquire_owned()).await;
        Ok(Turn { room: self.room.clone(), _permit: permit.ok().and_then(Result::ok).ok_or(Busy)? })
    }

    /// Whether unread replies keep others waiting. Peers that have stopped reading are then dropped.
    pub(crate) fn is_clogged(&self) -> bool {
        self.waiting.load(Relaxed) > 0 && self.room.available_permits() == 0
    }
}

impl Turn {
    /// The body that `write` makes, on a thread where it holds up no heartbeat. A write fails once
    /// the reader has gone. A short body is sent whole, with its length.
    pub async fn stream(
        self,
        write: impl FnOnce(&mut ChunkWriter) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Body> {
        let (chunks, mut received) = mpsc::unbounded_channel();
        let mut writer = ChunkWriter {
            filling: Vec::new(),
            own_room: Arc::new(Semaphore::new(1)),
            runtime: Handle::current(),
            chunks,
            turn: self,
        };
        tokio::task::spawn_blocking(move || write(&mut writer).and_then(|()| writer.send(true)));
        let first = received.recv().await.ok_or_else(unfinished)?;
        if first.is_last {
            return Ok(Body::from(first.bytes));
        }
        Ok(Body::new(Streamed { first: Some(first), received, has_ended: false }))
    }
}

fn unfinished() -> io::Error {
    io::Error::other("the reply could not be made")
}

struct Chunk {
    bytes: Vec<u8>,
    is_last: bool,
    _room: OwnedSemaphorePermit,
}

/// What a streamed body is written to.
pub struct ChunkWriter {
    filling: Vec<u8>,
    /// With this, a reader that keeps up is served even when the shared room is full.
    own_room: Arc<Semaphore>,
    runtime: Handle,
    chunks: mpsc::UnboundedSender<Chunk>,
    turn: Turn,
}

impl ChunkWriter {
    fn send(&mut self, is_last: bool) -> io::Result<()> {
        let room = self.runtime.block_on(async {
            tokio::select! {
                biased;
                room = self.own_room.clone().acquire_owned() => room,
                room = self.turn.room.clone().acquire_owned() => room,
                () = self.chunks.closed() => return Err(io::ErrorKind::BrokenPipe.into()),
            }
            .map_err(io::Error::other)
        })?;
        let chunk = Chunk { bytes: std::mem::take(&mut self.filling), is_last, _room: room };
        self.chunks.send(chunk).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.len() == CHUNK_BYTES {
            self.send(false)?;
        }
        let room = CHUNK_BYTES - self.filling.len();
        let taken = &bytes[..bytes.len().min(room)];
        self.filling.reserve_exact(room);
        self.filling.extend_from_slice(taken);
        Ok(taken.len())
    }

    /// JSON comes a few bytes at a time.
    #[inline]
    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if bytes.len() <= self.filling.capacity().min(CHUNK_BYTES) - self.filling.len() {
            self.filling.extend_from_slice(bytes);
            return Ok(());
        }
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes)?..];
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Streamed {
    first: Option<Chunk>,
    received: mpsc::UnboundedReceiver<Chunk>,
    has_ended: bool,
}

impl HttpBody for Streamed {
    type Data = Bytes;
    type Error = io::Error;

    /// A body whose writer has failed ends in an error, so that no client takes it for whole.
    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let chunk = match self.first.take() {
            Some(first) => first,
            None => ready!(self.received.poll_recv(cx)).ok_or_else(unfinished)?,
        };
        self.has_ended = chunk.is_last;
        Poll::Ready(Some(Ok(Frame::data(chunk.bytes.into()))))
    }
}

//! Frames: a big-endian length, then messages that each follow their own varint length.

use std::future::poll_fn;
use std::io;
use std::mem::take;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::wrapping::{End, OVERHEAD, Wrapping};
use crate::sasl::{Layer, SaslError};

const PREFIX: usize = 4;
/// The least room for a read, which is enough for a busy node's heartbeat.
const SMALLEST_READ: usize = 8 << 10;

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {length} bytes is over the limit of {limit}")]
    TooLarge { length: usize, limit: usize },
    #[error(transparent)]
    Layer(#[from] SaslError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A socket and what has been read from it but not yet used.
pub struct Framed {
    pub stream: TcpStream,
    buffer: BytesMut,
    protected: Option<Box<Protected>>,
}

struct Protected {
    wrapping: Wrapping,
    /// What has been unwrapped but not yet used.
    plain: BytesMut,
}

/// The length of the frame that `bytes` begin with, if they have that much of it.
fn length_of(mut bytes: &[u8], limit: usize) -> Result<Option<usize>, FrameError> {
    match bytes.try_get_u32().ok().map(|length| length as usize) {
        Some(length) if length > limit => Err(FrameError::TooLarge { length, limit }),
        length => Ok(length),
    }
}

impl Protected {
    fn take_frame(&mut self, limit: usize) -> Result<Option<Bytes>, FrameError> {
        let length = length_of(&self.plain, limit)?;
        let Some(length) = length.filter(|length| self.plain.len() >= PREFIX + length) else {
            return Ok(None);
        };
        self.plain.advance(PREFIX);
        let is_all = self.plain.len() == length;
        Ok(Some(if is_all { take(&mut self.plain) } else { self.plain.split_to(length) }.freeze()))
    }
}

impl Framed {
    pub fn new(stream: TcpStream) -> io::Result<Framed> {
        stream.set_nodelay(true)?;
        Ok(Framed { stream, buffer: BytesMut::new(), protected: None })
    }

    /// From now on, all that is sent and received goes through `layer`, if there is one.
    pub fn protect(&mut self, layer: Option<Layer>, end: End) {
        let wrapping = layer.map(|layer| Wrapping::new(layer, end));
        self.protected =
            wrapping.map(|wrapping| Protected { wrapping, plain: BytesMut::new() }.into());
    }

    pub fn is_protected(&self) -> bool {
        self.protected.is_some()
    }

    /// A socket belongs to the runtime that waits for it. The future gives this connection to the
    /// runtime that polls it.
    pub fn move_runtime(self) -> impl Future<Output = io::Result<Framed>> {
        let Framed { stream, buffer, protected } = self;
        let stream = stream.into_std();
        async { Ok(Framed { stream: TcpStream::from_std(stream?)?, buffer, protected }) }
    }

    /// The bytes to send for `frame`. They must be sent before those for any later frame.
    pub async fn seal(&mut self, frame: Vec<u8>) -> Result<Vec<u8>, SaslError> {
        match &mut self.protected {
            Some(protected) => Box::pin(protected.wrapping.wrap(frame)).await,
            None => Ok(frame),
        }
    }

    pub async fn send(&mut self, frame: Vec<u8>) -> Result<(), FrameError> {
        let bytes = self.seal(frame).await?;
        Ok(self.stream.write_all(&bytes).await?)
    }

    /// The next frame, without its length. Loses nothing if it is cancelled.
    pub async fn next(&mut self, limit: usize) -> Result<Bytes, FrameError> {
        while let Some(protected) = &mut self.protected {
            if let Some(frame) = protected.take_frame(limit)? {
                return Ok(frame);
            }
            if let Some(plain) = protected.wrapping.finish_unwrap().await? {
                protected.plain.extend_from_slice(&plain);
                continue;
            }
            // One piece may hold a short frame and a long one, such as the context and a call.
            let frame = self.next_on_wire(limit.max(super::MAX_REQUEST_FRAME) + OVERHEAD).await?;
            if let Some(protected) = &mut self.protected
                && let Some(plain) = protected.wrapping.unwrap(frame)?
            {
                protected.plain.extend_from_slice(&plain);
            }
        }
        self.next_on_wire(limit).await
    }

    async fn next_on_wire(&mut self, limit: usize) -> Result<Bytes, FrameError> {
        self.fill(PREFIX).await?;
        let length = length_of(&self.buffer, limit)?.unwrap_or_default();
        self.fill(PREFIX + length).await?;
        self.buffer.advance(PREFIX);
        if self.buffer.len() == length {
            return Ok(take(&mut self.buffer).freeze());
        }
        let frame = self.buffer.split_to(length).freeze();
        if length > SMALLEST_READ {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(frame)
    }

    /// The buffer at most doubles for each read, so a length that lies costs no memory.
    async fn fill(&mut self, wanted: usize) -> io::Result<()> {
        while self.buffer.len() < wanted {
            let held = self.buffer.len();
            let room = (wanted - held).min(held).max(SMALLEST_READ);
            if poll_fn(|cx| self.poll_read(cx, room)).await? == 0 {
                let message = "the other end closed the connection";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
            }
        }
        Ok(())
    }

    /// A silent connection has no buffer. That saves memory, and a new one is still in the cache.
    fn poll_read(&mut self, cx: &mut Context<'_>, room: usize) -> Poll<io::Result<usize>> {
        ready!(self.stream.poll_read_ready(cx))?;
        self.buffer.reserve(room);
        let read = pin!(self.stream.read_buf(&mut self.buffer)).poll(cx);
        if self.buffer.is_empty() {
            self.buffer = BytesMut::new();
        }
        read
    }

    /// Whether the other end has neither closed the connection nor sent anything.
    pub fn is_quiet(&self) -> bool {
        let read = self.stream.try_read(&mut [0]);
        let has_plain =
            self.protected.as_ref().is_some_and(|protected| !protected.plain.is_empty());
        self.buffer.is_empty()
            && !has_plain
            && read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }
}

/// A frame that is being put together.
pub struct Frame(Vec<u8>);

impl Frame {
    pub fn new(header: &impl Message) -> Frame {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend([0; PREFIX]);
        Frame(bytes).with(header)
    }

    pub fn with(mut self, message: &impl Message) -> Frame {
        message.encode_length_delimited(&mut self.0).expect("a vector grows as needed");
        self
    }

    pub fn with_encoded(mut self, message: &[u8]) -> Frame {
        self.0.reserve(message.len() + prost::length_delimiter_len(message.len()));
        prost::encode_length_delimiter(message.len(), &mut self.0).expect("there is room");
        self.0.extend(message);
        self
    }

    pub fn finish(mut self) -> Vec<u8> {
        let length = u32::try_from(self.0.len() - PREFIX).unwrap_or(u32::MAX);
        self.0[..PREFIX].copy_from_slice(&length.to_be_bytes());
        self.0
    }
}

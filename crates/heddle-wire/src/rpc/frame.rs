//! Frames: a big-endian length, then messages that each follow their own varint length.

use std::future::poll_fn;
use std::io;
use std::mem::take;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

const PREFIX: usize = 4;
/// The least room for a read, which is enough for a busy node's heartbeat.
const SMALLEST_READ: usize = 8 << 10;

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {length} bytes is over the limit of {limit}")]
    TooLarge { length: usize, limit: usize },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A socket and what has been read from it but not yet used.
pub struct Framed {
    pub stream: TcpStream,
    buffer: BytesMut,
}

impl Framed {
    pub fn new(stream: TcpStream) -> io::Result<Framed> {
        stream.set_nodelay(true)?;
        Ok(Framed { stream, buffer: BytesMut::new() })
    }

    /// The next frame, without its length. Loses nothing if it is cancelled.
    pub async fn next(&mut self, limit: usize) -> Result<Bytes, FrameError> {
        self.fill(PREFIX).await?;
        let length = (&self.buffer[..]).get_u32() as usize;
        if length > limit {
            return Err(FrameError::TooLarge { length, limit });
        }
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
        self.buffer.is_empty() && read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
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

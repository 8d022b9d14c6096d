//! The few of ZooKeeper's messages that the relay reads or writes. Numbers are big-endian.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::Stream;

/// Kerberos's tokens are the largest, and Active Directory's reach 48 KB.
const LARGEST_FRAME: u32 = 128 << 10;
const SASL: i32 = 102;
/// A reply starts with its request's number, a transaction's id and an error code.
const REPLY_HEADER: usize = 4 + 8 + 4;

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its reply is not in ZooKeeper's protocol")
}

/// One frame, without its length.
pub(super) async fn read(stream: &mut (impl AsyncRead + Unpin + ?Sized)) -> io::Result<Vec<u8>> {
    let length = stream.read_u32().await?;
    if length > LARGEST_FRAME {
        return Err(malformed());
    }
    let mut frame = vec![0; length as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame)
}

/// The parts after their length, which is the form of both a frame and a field of bytes.
pub(super) fn of(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

/// Sends a frame, and reads the one that answers it.
pub(super) async fn ask(stream: &mut dyn Stream, parts: &[&[u8]]) -> io::Result<Vec<u8>> {
    stream.write_all(&of(parts)).await?;
    stream.flush().await?;
    read(stream).await
}

/// The reply to a request to connect has a version, a timeout and the session's id, which is zero
/// if the session has expired.
pub(super) fn has_session(connect_reply: &[u8]) -> bool {
    connect_reply.get(8..16).is_some_and(|id| id != [0; 8])
}

/// The frame which says that `request` has succeeded.
pub(super) fn success(request: &[u8]) -> Vec<u8> {
    of(&[request.get(..4).unwrap_or_default(), &[0; REPLY_HEADER - 4]])
}

/// The token in a reply to a SASL request, if it has one.
pub fn sasl_token(reply: &[u8]) -> io::Result<Option<&[u8]>> {
    let ([.., a, b, c, d], body) =
        reply.split_first_chunk::<REPLY_HEADER>().ok_or_else(malformed)?;
    let code = i32::from_be_bytes([*a, *b, *c, *d]);
    if code != 0 {
        let why = format!("it refuses the login with the code {code}; its log says why");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    }
    let (length, token) = body.split_first_chunk().ok_or_else(malformed)?;
    match usize::try_from(i32::from_be_bytes(*length)) {
        Ok(length) => token.get(..length).map(Some).ok_or_else(malformed),
        Err(_) => Ok(None),
    }
}

/// Carries the tokens of a SASL login to ZooKeeper and back.
pub struct SaslChannel<'a>(pub(super) &'a mut dyn Stream);

impl SaslChannel<'_> {
    /// The server sends no token once the login is complete, and none at all if it has no SASL.
    pub async fn exchange(&mut self, token: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let reply =
            ask(self.0, &[&1_i32.to_be_bytes(), &SASL.to_be_bytes(), &of(&[token])]).await?;
        Ok(sasl_token(&reply)?.map(<[u8]>::to_vec))
    }
}

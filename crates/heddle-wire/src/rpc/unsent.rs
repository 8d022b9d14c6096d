//! Sends replies, and bounds the memory that clients who do not read them can hold.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

/// Clients give up on a call after this long, so a reply that takes longer to send is of no use.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
/// While a port has more than this to send, its slow clients lose their connections.
const MOST_BYTES: usize = 64 << 20;
/// A client is slow if it takes less than [`STRIDE`] bytes in this time.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
const STRIDE: usize = 256 << 10;

/// The bytes that wait to be sent on all the connections of a port.
#[derive(Default)]
pub struct Unsent(AtomicUsize);

struct Charge<'a> {
    unsent: &'a Unsent,
    bytes: usize,
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.unsent.0.fetch_sub(self.bytes, Relaxed);
    }
}

impl Unsent {
    fn charge(&self, bytes: usize) -> Charge<'_> {
        self.0.fetch_add(bytes, Relaxed);
        Charge { unsent: self, bytes }
    }

    /// Whether all of `reply` was sent. The `calls_behind` it on its connection hold their answers
    /// meanwhile, and each is taken to be as large.
    pub async fn send(
        &self,
        stream: &mut (impl AsyncWrite + Unpin),
        reply: Vec<u8>,
        calls_behind: usize,
    ) -> bool {
        let mut rest = &reply[..];
        // Nearly every reply fits the socket's buffer, and so needs no timer.
        if let Some(sent) = stream.write_all_buf(&mut rest).now_or_never() {
            return sent.is_ok();
        }
        let _charge = self.charge(reply.len() * (1 + calls_behind));
        Box::pin(self.send_slowly(stream, rest)).await
    }

    async fn send_slowly(&self, stream: &mut (impl AsyncWrite + Unpin), rest: &[u8]) -> bool {
        let mut deadline = None;
        for mut stride in rest.chunks(STRIDE) {
            loop {
                if let Ok(sent) = timeout(STALL_TIMEOUT, stream.write_all_buf(&mut stride)).await {
                    if sent.is_err() {
                        return false;
                    }
                    break;
                }
                let deadline = *deadline.get_or_insert_with(|| Instant::now() + WRITE_TIMEOUT);
                if self.0.load(Relaxed) > MOST_BYTES || Instant::now() >= deadline {
                    return false;
                }
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{duplex, sink};

    use super::*;

    #[tokio::test]
    async fn only_a_client_that_does_not_read_is_dropped_when_too_much_waits() {
        let (unsent, reply) = (Unsent::default(), vec![0; 4 << 20]);
        let ((mut stalled, _open), mut reading) = (duplex(1024), sink());
        let sends = async {
            tokio::join!(
                unsent.send(&mut stalled, reply.clone(), 31),
                unsent.send(&mut reading, reply.clone(), 0)
            )
        };
        assert_eq!(timeout(WRITE_TIMEOUT / 2, sends).await, Ok((false, true)));
        assert_eq!(unsent.0.load(Relaxed), 0);
    }
}

//! Waiting for ZooKeeper: how long a request may take, and how long a session is surely alive.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use zookeeper_client::{Client, Error, OwnedLockClient};

use crate::leader::as_leader;

pub(crate) const REQUESTS_AT_ONCE: usize = 256;
const RETRY_AFTER: Duration = Duration::from_millis(50);
const PROBES_PER_TIMEOUT: u32 = 20;

/// Whether the session may have outlived the error. The client drops a connection that has been
/// silent for two fifths of the session's timeout, and reports that, and any error of the socket,
/// as `Custom`.
pub(crate) fn is_transient(error: &Error) -> bool {
    matches!(error, Error::ConnectionLoss | Error::Custom(_) | Error::Throttled)
}

pub(crate) async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    timeout(limit, request).await.unwrap_or(Err(Error::Timeout))
}

/// Makes a request that is harmless to repeat until it is answered, for one session's timeout.
pub(crate) async fn retried<T, F: Future<Output = Result<T, Error>>>(
    client: &Client,
    mut request: impl FnMut() -> F,
) -> Result<T, Error> {
    let until_answered = async {
        loop {
            match request().await {
                Err(error) if is_transient(&error) => pause().await,
                outcome => return outcome,
            }
        }
    };
    within(client.session_timeout(), until_answered).await
}

pub(crate) async fn pause() {
    sleep(RETRY_AFTER).await;
}

/// The certainty that no other manager leads. A task renews it, whatever the store is doing.
pub(crate) struct Lease {
    end: watch::Receiver<Option<Error>>,
    renewer: AbortHandle,
    fence: Arc<OnceLock<String>>,
}

impl Lease {
    /// `confirmed` is when the last write that ZooKeeper has answered was sent.
    pub fn start(lock: &OwnedLockClient, confirmed: Instant) -> Lease {
        let (client, path) = (lock.client().clone(), lock.lock_path().to_owned());
        let ((ended, end), fence) = (watch::channel(None), Arc::<OnceLock<String>>::default());
        let checked = fence.clone();
        let renewer = tokio::spawn(async move {
            ended.send_replace(Some(renew(&client, &path, &checked, confirmed).await));
        });
        Lease { end, renewer: renewer.abort_handle(), fence }
    }

    /// From now on the lease also ends if a manager that takes no part in the election has shut this
    /// one out, as Hadoop's does when it is made active by hand.
    pub fn check_fence(&self, path: String) {
        self.fence.get_or_init(|| path);
    }

    /// Resolves before the session can have expired.
    pub fn ended(&self) -> impl Future<Output = Error> + use<> {
        let mut end = self.end.clone();
        async move {
            let error = end.wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
            error.unwrap_or(Error::ClientClosed)
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewer.abort();
    }
}

/// A session lasts for its timeout from when ZooKeeper last heard of it, which is no earlier than
/// when an answered probe was sent. The last quarter is not counted on: a follower tells its leader
/// of a session only every half tick, and the ports take a moment to close.
async fn renew(
    client: &Client,
    lock: &str,
    fence: &OnceLock<String>,
    mut confirmed: Instant,
) -> Error {
    // The server may not have granted the timeout that was asked for.
    let session = client.session_timeout();
    let probe = || async {
        let sent = Instant::now();
        as_leader(client.new_check_writer(lock, None)?, fence.get().map(String::as_str))?
            .commit()
            .await?;
        Ok(sent)
    };
    loop {
        let next = async {
            sleep(session / PROBES_PER_TIMEOUT).await;
            retried(client, probe).await
        };
        match timeout_at(confirmed + session * 3 / 4, next).await {
            Ok(Ok(sent)) => confirmed = sent,
            Ok(Err(error)) => return error,
            Err(_) => return Error::Timeout,
        }
    }
}

//! The one thread that owns the manager and orders its inputs.

mod driver;
mod io_threads;
mod relay;
#[cfg(test)]
mod test_core;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use heddle_manager::input::{Input, Reply};
use heddle_manager::{Durability, Effect, Manager, Request};
use heddle_model::Timings;
use heddle_wire::{RemoteError, class};
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::Stopwatch;
use crate::event_readers::EventReaders;
use crate::write_queue::WriteQueue;
use driver::Driver;
pub(crate) use io_threads::{IoThreads, Peers};
#[cfg(test)]
pub(crate) use test_core::TestCore;

/// So many batches may wait for the thread. Further callers wait to get in, and their sockets with them.
const QUEUE_LENGTH: usize = 4096;
/// A turn takes no further batch once it has this many calls, and no batch has more.
const CALLS_PER_TURN: usize = 512;

/// One reply for each input of a batch, and the time that their turn took.
type Replies = (Vec<Reply>, Duration);

/// Inputs that go to the manager's thread together, and are answered together.
struct Batch {
    inputs: Vec<Input>,
    calls: usize,
    sent: Instant,
    reply_to: oneshot::Sender<Replies>,
}

impl Batch {
    fn new(inputs: Vec<Input>) -> (Batch, oneshot::Receiver<Replies>) {
        let (reply_to, replies) = oneshot::channel();
        (Batch { calls: inputs.len(), inputs, sent: Instant::now(), reply_to }, replies)
    }
}

#[derive(Default)]
struct Gauges {
    backlog: AtomicUsize,
    waits: Stopwatch,
}

/// The way to the manager, from any thread.
#[derive(Clone)]
pub struct Core {
    batches: mpsc::Sender<Batch>,
    write_queue: Arc<WriteQueue>,
    gauges: Arc<Gauges>,
}

pub(crate) fn stopping() -> RemoteError {
    RemoteError::new(class::STANDBY, "the manager is stopping")
}

/// The error for a report that has panicked. The panic's message is in the log.
pub(crate) fn no_reply() -> RemoteError {
    RemoteError::new(class::RPC_SERVER, "the reply could not be made")
}

impl Core {
    pub(crate) fn spawn(
        manager: Manager,
        effects: mpsc::UnboundedSender<Effect>,
        readers: EventReaders,
        write_queue: Arc<WriteQueue>,
        stop: CancellationToken,
    ) -> io::Result<Core> {
        let (batches, inbox) = mpsc::channel(QUEUE_LENGTH);
        let gauges = Arc::<Gauges>::default();
        let driver = Driver::new(manager, effects, readers, write_queue.clone(), gauges.clone());
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let turns = move || runtime.block_on(stop.run_until_cancelled(driver.run(inbox)));
        std::thread::Builder::new().name("manager".to_owned()).spawn(turns)?;
        Ok(Core { batches, write_queue, gauges })
    }

    /// Gives the manager an input, and returns the reply once it is as durable as its type demands.
    pub async fn call<R: Request>(&self, request: R) -> Result<R::Reply, RemoteError> {
        Ok(self.call_timed(request).await?.0)
    }

    /// As [`Core::call`], and also returns how long the input's turn kept the thread.
    pub(crate) async fn call_timed<R: Request>(
        &self,
        request: R,
    ) -> Result<(R::Reply, Duration), RemoteError> {
        let outcome = match relay::join(request.into()) {
            Ok(reply) => reply.await.ok(),
            Err(inputs) => {
                let replies = Box::pin(self.exchange(inputs)).await;
                replies.and_then(|(mut replies, turn)| Some((replies.pop()?, turn)))
            }
        };
        let (reply, turn) = match outcome.ok_or_else(stopping)? {
            (Reply::Failed, _) => return Err(no_reply()),
            (reply, turn) => (R::own_reply(reply), turn),
        };
        match R::DURABILITY {
            Durability::AtOnce => {}
            Durability::Stored => Box::pin(self.write_queue.stored()).await?,
            Durability::Committed => Box::pin(self.write_queue.confirm()).await?,
        }
        Ok((reply, turn))
    }

    /// `None` if the manager has stopped.
    async fn exchange(&self, inputs: Vec<Input>) -> Option<Replies> {
        let (batch, replies) = Batch::new(inputs);
        let place = self.batches.reserve().await.ok()?;
        self.gauges.backlog.fetch_add(batch.calls, Relaxed);
        place.send(batch);
        replies.await.ok()
    }

    /// How many calls are waiting for the thread.
    pub fn backlog(&self) -> usize {
        self.gauges.backlog.load(Relaxed)
    }

    /// How long calls have waited for the thread.
    pub fn waits(&self) -> Timings {
        self.gauges.waits.timings()
    }

    pub(crate) async fn ended(&self) {
        self.batches.closed().await;
    }
}

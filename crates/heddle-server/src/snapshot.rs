//! Copies of the manager, which reports read on other threads.
//!
//! A copy is taken only for readers who are waiting, and after the last of them came, so each sees
//! all that was acknowledged before it asked. The copy shows only stored state. Its readers run one
//! after another on a thread of the blocking pool, which then drops it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_manager::input::GetCopy;
use heddle_manager::{Manager, Request};
use heddle_wire::RemoteError;
use tokio::sync::{Mutex, MutexGuard, Semaphore, mpsc, oneshot};

use crate::core::{Core, no_reply, stopping};

/// So many copies may exist at once, which bounds their memory.
const MOST_COPIES: usize = 2;
/// So many readers may share a copy. Further ones wait for the next.
const MOST_READERS: usize = 1024;
/// The turns that make copies take at most one part in so many of the manager's thread.
const SHARE_OF_THREAD: u32 = 20;
/// The same for surveys, which are shorter, and which dashboards wait for.
const SHARE_FOR_SURVEYS: u32 = 5;
/// The share is reckoned over this long, so that a few readers in a row need not wait.
const BURST: Duration = Duration::from_secs(1);
/// A turn that would call for a longer pause was interrupted, as when the process was stopped.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// A reader is given the copy, or the reason why there is none.
type Reader = Box<dyn FnOnce(Result<&Manager, &RemoteError>) + Send>;

pub(crate) struct Snapshots {
    readers: mpsc::Sender<Reader>,
    surveys: Rationed,
}

/// The way to the manager for questions that are dear.
struct Rationed {
    core: Core,
    pace: Mutex<Pace>,
}

impl Rationed {
    fn new(core: Core, share: u32) -> Rationed {
        Rationed { core, pace: Pace { paid_off: Instant::now(), share }.into() }
    }

    /// Waits until the next question may be asked.
    async fn turn(&self) -> MutexGuard<'_, Pace> {
        let pace = self.pace.lock().await;
        if let Some(pause) = pace.pause_at(Instant::now()) {
            tokio::time::sleep(pause).await;
        }
        pace
    }

    async fn ask<R: Request>(
        &self,
        mut pace: MutexGuard<'_, Pace>,
        question: R,
    ) -> Result<R::Reply, RemoteError> {
        let asked = Instant::now();
        let (reply, cost) = self.core.call_timed(question).await?;
        pace.charge(asked, cost);
        Ok(reply)
    }
}

impl Snapshots {
    /// Also returns the task that takes the copies.
    pub fn of(core: Core) -> (Snapshots, impl Future<Output = ()>) {
        let (readers, waiting) = mpsc::channel(MOST_READERS);
        let surveys = Rationed::new(core.clone(), SHARE_FOR_SURVEYS);
        (Snapshots { readers, surveys }, serve(Rationed::new(core, SHARE_OF_THREAD), waiting))
    }

    pub async fn survey<R: Request>(&self, question: R) -> Result<R::Reply, RemoteError> {
        self.surveys.ask(self.surveys.turn().await, question).await
    }

    /// A panic in `read` fails only this call.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Manager) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        let (reply_to, reply) = oneshot::channel();
        let reader: Reader = Box::new(move |copy| {
            if reply_to.is_closed() {
                return;
            }
            let outcome = copy.map_err(RemoteError::clone).and_then(|manager| {
                catch_unwind(AssertUnwindSafe(|| read(manager))).map_err(|_| no_reply())
            });
            drop(reply_to.send(outcome));
        });
        self.readers.send(reader).await.map_err(|_| stopping())?;
        reply.await.map_err(|_| stopping())?
    }
}

async fn serve(rationed: Rationed, mut waiting: mpsc::Receiver<Reader>) {
    let room = Arc::new(Semaphore::new(MOST_COPIES));
    while let Some(first) = waiting.recv().await {
        let permit = room.clone().acquire_owned().await.expect("the semaphore is never closed");
        let turn = rationed.turn().await;
        let others = std::iter::from_fn(|| waiting.try_recv().ok());
        let readers = Vec::from_iter([first].into_iter().chain(others).take(MOST_READERS));
        let copy = rationed.ask(turn, GetCopy {}).await;
        tokio::task::spawn_blocking(move || {
            readers.into_iter().for_each(|reader| reader(copy.as_deref()));
            drop((copy, permit));
        });
    }
}

/// Spaces the copies, or the surveys, by what they cost.
struct Pace {
    /// The time by which the copies so far come to no more than their share of the thread.
    paid_off: Instant,
    /// They take at most one part in so many.
    share: u32,
}

impl Pace {
    fn charge(&mut self, now: Instant, cost: Duration) {
        self.paid_off = self.paid_off.max(now) + (cost * self.share).min(LONGEST_PAUSE);
    }

    /// How long the next copy must wait, if it must.
    fn pause_at(&self, now: Instant) -> Option<Duration> {
        self.paid_off.checked_duration_since(now + BURST)
    }
}

#[cfg(test)]
mod tests;

//! The threads that serve the connections of nodes and AMs: their sockets, decoding, signing and
//! encryption.
//!
//! A thread that wakes for each call spends much on waking. Nobody waits for the reply to a node's
//! heartbeat, so a thread with many nodes pauses after each batch, and the heartbeats that come
//! meanwhile make the next. A thread of AMs never pauses.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::{Core, relay};

/// A pause is as long as it takes so many heartbeats to come, at one a second from each connection.
/// A larger batch would keep AMs waiting for its turn.
const BATCH: u32 = 32;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(30);
/// With fewer connections, too few calls come during a pause to be worth the wait.
const LEAST_TO_PAUSE: usize = 256;
/// A thread is given connections up to this weight before the next is used, as a fuller thread has
/// larger batches.
const FULL: usize = 8000;
/// A connection that is signed or encrypted weighs as much as so many that are not.
const PROTECTED_WEIGHT: usize = 4;
const MOST_THREADS: usize = 8;
/// So many tasks run before the sockets are polled again, which lets a whole batch gather.
const TASKS_BETWEEN_POLLS: u32 = 1024;

/// Whose connections some threads serve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Peers {
    Nodes,
    Masters,
}

pub(crate) struct IoThreads(Vec<IoThread>);

struct IoThread {
    runtime: Handle,
    load: Arc<Load>,
}

#[derive(Default)]
struct Load {
    connections: AtomicUsize,
    weight: AtomicUsize,
}

impl Load {
    fn pause(&self) -> Option<Duration> {
        let count =
            Some(self.connections.load(Relaxed)).filter(|&count| count >= LEAST_TO_PAUSE)?;
        let pause = Duration::from_secs(BATCH.into()) / count as u32;
        Some(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}

/// A connection's part of a thread's load, until it is dropped.
pub(crate) struct Seat {
    load: Arc<Load>,
    weight: usize,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.load.connections.fetch_sub(1, Relaxed);
        self.load.weight.fetch_sub(self.weight, Relaxed);
    }
}

impl IoThreads {
    /// Starts a thread for each core beside the manager's. They end with `stop`.
    pub fn start(peers: Peers, core: &Core, stop: &CancellationToken) -> io::Result<IoThreads> {
        let count = (std::thread::available_parallelism()?.get() - 1).clamp(1, MOST_THREADS);
        let threads = (0..count).map(|_| IoThread::start(peers, core.clone(), stop.clone()));
        threads.collect::<io::Result<_>>().map(IoThreads)
    }

    /// Chooses the thread for a connection.
    pub fn seat(&self, is_protected: bool) -> (Handle, Seat) {
        let weight_of = |thread: &&IoThread| thread.load.weight.load(Relaxed).max(FULL - 1);
        let IoThread { runtime, load } = self.0.iter().min_by_key(weight_of).expect("there is one");
        let weight = if is_protected { PROTECTED_WEIGHT } else { 1 };
        load.connections.fetch_add(1, Relaxed);
        load.weight.fetch_add(weight, Relaxed);
        (runtime.clone(), Seat { load: load.clone(), weight })
    }
}

impl IoThread {
    fn start(peers: Peers, core: Core, stop: CancellationToken) -> io::Result<IoThread> {
        let load = Arc::<Load>::default();
        let watched = load.clone();
        let before_waiting = move || {
            if let Some(pause) = watched.pause().filter(|_| peers == Peers::Nodes)
                && relay::has_finished_batch()
            {
                std::thread::sleep(pause);
            }
        };
        let runtime = Builder::new_current_thread()
            .enable_all()
            .event_interval(TASKS_BETWEEN_POLLS)
            .on_thread_park(before_waiting)
            .build()?;
        let thread = IoThread { runtime: runtime.handle().clone(), load };
        // The relay is a task, because the future of `block_on` would run ahead of the others.
        runtime.spawn(relay::run(core));
        let name = if peers == Peers::Nodes { "nodes" } else { "masters" };
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            runtime.block_on(stop.cancelled());
            // A look-up of a name may hang.
            runtime.shutdown_background();
        })?;
        Ok(thread)
    }
}

#[cfg(test)]
mod tests {
    use heddle_manager::input::GetApp;
    use heddle_model::{AppId, Caller};

    use super::*;
    use crate::core::{CALLS_PER_TURN, TestCore};

    #[tokio::test]
    async fn each_call_of_many_batches_gets_its_own_reply() {
        let (manager, stop) = (TestCore::start(Default::default()).await, CancellationToken::new());
        let threads = IoThreads::start(Peers::Nodes, &manager.core, &stop).unwrap();
        let calls = (0..3 * CALLS_PER_TURN as u32).map(|number| {
            let ((runtime, seat), core) = (threads.seat(false), manager.core.clone());
            let (app, caller) = (AppId { cluster: 1, number }, Caller::without_groups("ana"));
            (app, seat, runtime.spawn(async move { core.call(GetApp { app, caller }).await }))
        });
        for (app, _seat, call) in Vec::from_iter(calls) {
            let refusal = call.await.unwrap().unwrap().unwrap_err();
            assert!(refusal.message.contains(&format!("{app};")), "{app}: {refusal}");
        }
        assert_eq!(manager.core.backlog(), 0);
        stop.cancel();
    }

    #[tokio::test]
    async fn a_thread_is_filled_before_the_next_is_used() {
        let thread = || IoThread { runtime: Handle::current(), load: Arc::default() };
        let threads = IoThreads(vec![thread(), thread()]);
        let counts =
            || Vec::from_iter(threads.0.iter().map(|own| own.load.connections.load(Relaxed)));
        let seat =
            |count, is_protected| Vec::from_iter((0..count).map(|_| threads.seat(is_protected)));
        let plain = seat(FULL + 1, false);
        assert_eq!(counts(), [FULL, 1]);
        drop(plain);
        let full = FULL / PROTECTED_WEIGHT;
        let _protected = seat(4 * full, true);
        assert_eq!(counts(), [2 * full, 2 * full]);
    }
}

//! The threads that serve the connections of nodes and AMs: their sockets, decoding, signing and
//! encryption.
//!
//! A thread that wakes for each call spends more on waking, with cold caches, than on the call. So
//! one that has many connections pauses after each batch, and the calls that come meanwhile make
//! the next. With few connections it never pauses.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::{Core, relay};

/// It is a hundredth of the usual time between two calls of a node or an AM.
const PAUSE: Duration = Duration::from_millis(10);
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
    pub fn start(core: &Core, stop: &CancellationToken) -> io::Result<IoThreads> {
        let count = (std::thread::available_parallelism()?.get() - 1).clamp(1, MOST_THREADS);
        let threads = (0..count).map(|_| IoThread::start(core.clone(), stop.clone()));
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
    fn start(core: Core, stop: CancellationToken) -> io::Result<IoThread> {
        let load = Arc::<Load>::default();
        let watched = load.clone();
        let before_waiting = move || {
            if relay::has_finished_batch() && watched.connections.load(Relaxed) >= LEAST_TO_PAUSE {
                std::thread::sleep(PAUSE);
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
        std::thread::Builder::new().name("io".to_owned()).spawn(move || {
            runtime.block_on(stop.cancelled());
            // A look-up of a name may hang.
            runtime.shutdown_background();
        })?;
        Ok(thread)
    }
}

//! The one thread that owns the manager and orders its inputs.

use std::io;
use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_manager::input::{Input, Reply, Resume};
use heddle_manager::{Durability, Effect, Manager, Outputs, Request};
use heddle_model::{Moment, Timings};
use heddle_wire::{RemoteError, class};
use tokio::runtime;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::Stopwatch;
use crate::clock::RealClock;
use crate::event_readers::EventReaders;
use crate::stored::Entry;
use crate::write_queue::WriteQueue;

/// So many calls may wait for the thread. Further callers wait to get in, and their sockets with them.
const QUEUE_LENGTH: usize = 4096;
const CALLS_PER_TURN: usize = 512;
/// A turn that begins this late shows that the process could not run, and so could not listen.
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// A timer may fire this late. Any call's turn fires those that are due, so few need a wake-up.
const TIMER_SLACK: Duration = Duration::from_millis(25);
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Where a reply goes, with the time that its turn took.
type ReplyTo = oneshot::Sender<(Reply, Duration)>;

struct Call {
    input: Input,
    sent: Instant,
    reply_to: ReplyTo,
}

/// The way to the manager, from any thread.
#[derive(Clone)]
pub struct Core {
    calls: mpsc::Sender<Call>,
    write_queue: Arc<WriteQueue>,
    runtime: runtime::Handle,
    waits: Arc<Stopwatch>,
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
        let (calls, inbox) = mpsc::channel(QUEUE_LENGTH);
        let thread = runtime::Builder::new_current_thread().enable_all().build()?;
        let core =
            Core { calls, write_queue, runtime: thread.handle().clone(), waits: Arc::default() };
        let driver = Driver {
            clock: RealClock::starting_at(manager.clock()),
            manager,
            outputs: readers.interests().map_or_else(Outputs::default, Outputs::for_interests),
            callers: Vec::new(),
            effects,
            readers,
            write_queue: core.write_queue.clone(),
            waits: core.waits.clone(),
        };
        // The driver is a task, because waking the future of `block_on` takes a system call.
        let turns = thread.spawn(driver.run(inbox));
        std::thread::Builder::new().name("manager".to_owned()).spawn(move || {
            thread.block_on(stop.run_until_cancelled(turns));
            // A look-up of a name may hang.
            thread.shutdown_background();
        })?;
        Ok(core)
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
        let (reply_to, reply) = oneshot::channel();
        let call = Call { input: request.into(), sent: Instant::now(), reply_to };
        self.calls.send(call).await.map_err(|_| stopping())?;
        let (reply, turn) = reply.await.map_err(|_| stopping())?;
        if let Reply::Failed = reply {
            return Err(no_reply());
        }
        let reply = R::own_reply(reply);
        match R::DURABILITY {
            Durability::AtOnce => {}
            Durability::Stored => self.write_queue.stored().await?,
            Durability::Committed => self.write_queue.confirm().await?,
        }
        Ok((reply, turn))
    }

    /// How many calls are waiting for the thread.
    pub fn backlog(&self) -> usize {
        self.calls.max_capacity() - self.calls.capacity()
    }

    /// How long calls have waited for the thread.
    pub fn waits(&self) -> Timings {
        self.waits.timings()
    }

    /// The runtime of the manager's thread. Nothing that runs on it may block.
    pub(crate) fn runtime(&self) -> &runtime::Handle {
        &self.runtime
    }

    pub(crate) async fn ended(&self) {
        self.calls.closed().await;
    }
}

/// Runs the manager's turns in real time.
struct Driver {
    manager: Manager,
    clock: RealClock,
    outputs: Outputs,
    /// Who waits for each reply of the turn under way.
    callers: Vec<ReplyTo>,
    effects: mpsc::UnboundedSender<Effect>,
    readers: EventReaders,
    write_queue: Arc<WriteQueue>,
    waits: Arc<Stopwatch>,
}

impl Driver {
    async fn run(mut self, mut inbox: mpsc::Receiver<Call>) {
        let mut calls = Vec::new();
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let now = self.manager.clock().moment;
            let horizon = now + LONGEST_SLEEP;
            let due = self.manager.next_deadline().map_or(horizon, |due| due.min(horizon));
            let latest = if due == now { due } else { due + TIMER_SLACK };
            let latest = self.clock.instant_of(latest).into();
            if alarm.is_elapsed() || latest < alarm.deadline() {
                alarm.as_mut().reset(latest);
            }
            tokio::select! {
                biased;
                count = inbox.recv_many(&mut calls, CALLS_PER_TURN) => if count == 0 { return },
                () = &mut alarm => {}
            }
            self.turn(due, &mut calls);
            // Otherwise callers on other threads could keep this one's sockets from being served.
            if !inbox.is_empty() {
                tokio::task::yield_now().await;
            }
        }
    }

    /// `due` is the moment by which the manager wanted this turn.
    fn turn(&mut self, due: Moment, calls: &mut Vec<Call>) {
        let (began, clock) = (Instant::now(), self.clock.read());
        if clock.moment > due + LONGEST_DELAY {
            let (reply_to, _) = oneshot::channel();
            calls.insert(0, Call { input: Resume {}.into(), sent: began, reply_to });
        }
        let inputs = calls.drain(..).map(|Call { input, sent, reply_to }| {
            self.waits.add(began.duration_since(sent));
            self.callers.push(reply_to);
            input
        });
        self.manager.apply(clock, inputs, &mut self.outputs);

        // The records go first, since an effect or a reply waits only for those already queued.
        let Outputs { replies, effects, records, events, .. } = &mut self.outputs;
        if !records.is_empty() {
            self.write_queue.record(take(records).into_iter().map(Entry::Manager).collect());
        }
        for effect in effects.drain(..) {
            // The launcher goes only when the server stops.
            let _ = self.effects.send(effect);
        }
        if !events.is_empty() {
            self.readers.pass_on(clock.date, events);
        }
        let took = began.elapsed();
        for (caller, reply) in self.callers.drain(..).zip(replies.drain(..)) {
            // The caller may have left.
            let _ = caller.send((reply, took));
        }
    }
}

//! The manager's thread, and the way to it.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_manager::{Effect, Manager};
use heddle_wire::{RemoteError, class};
use tokio::runtime;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::Stopwatch;
use crate::clock::RealClock;
use crate::journal::Journal;
use crate::stored::Entry;

/// Calls that may wait for the thread. Further callers wait to get in, and their sockets with them.
const QUEUE_LENGTH: usize = 4096;
const CALLS_PER_TURN: usize = 512;
/// A turn that begins this late shows that the process could not run, and so could not listen.
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How late a timer may fire. Any call's turn fires those that are due, so few need a wake-up.
const TIMER_SLACK: Duration = Duration::from_millis(25);
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Runs before a turn's scheduling pass, and returns what runs after it.
type Job = Box<dyn FnOnce(&mut Manager) -> Answer + Send>;
type Answer = Box<dyn FnOnce(&mut Manager)>;

pub struct Handle {
    jobs: mpsc::Sender<Job>,
    pub(crate) journal: Arc<Journal>,
    /// That of the manager's thread. Nothing that runs on it may block.
    pub(crate) runtime: runtime::Handle,
    /// How long calls have waited for the thread.
    pub waits: Arc<Stopwatch>,
}

impl Handle {
    pub(crate) fn spawn(
        manager: Manager,
        effects: mpsc::UnboundedSender<Effect>,
        journal: Arc<Journal>,
        stop: CancellationToken,
    ) -> io::Result<Handle> {
        let (jobs, inbox) = mpsc::channel(QUEUE_LENGTH);
        let own = journal.clone();
        let thread = runtime::Builder::new_current_thread().enable_all().build()?;
        let runtime = thread.handle().clone();
        // A task, because waking the future of `block_on` takes a system call.
        let turns = runtime.spawn(async move { run(manager, inbox, effects, &own).await });
        std::thread::Builder::new().name("manager".to_owned()).spawn(move || {
            thread.block_on(stop.run_until_cancelled(turns));
            // A look-up of a name may hang.
            thread.shutdown_background();
        })?;
        Ok(Handle { jobs, journal, runtime, waits: Arc::default() })
    }

    pub(crate) async fn ended(&self) {
        self.jobs.closed().await;
    }

    /// Calls that are waiting for the thread.
    pub fn backlog(&self) -> usize {
        self.jobs.max_capacity() - self.jobs.capacity()
    }

    /// Runs `input`, then the turn's scheduling pass, then `answer`.
    pub async fn around_pass<A: 'static, T: Send + 'static>(
        &self,
        input: impl FnOnce(&mut Manager) -> A + Send + 'static,
        answer: impl FnOnce(&mut Manager, A) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        let (send, receive) = oneshot::channel();
        let (sent, waits) = (Instant::now(), self.waits.clone());
        let job: Job = Box::new(move |manager| {
            waits.add(sent.elapsed());
            let outcome = input(manager);
            Box::new(move |manager| drop(send.send(answer(manager, outcome))))
        });
        let stopping = || RemoteError::new(class::STANDBY, "the manager is stopping");
        self.jobs.send(job).await.map_err(|_| stopping())?;
        receive.await.map_err(|_| stopping())
    }

    /// For nodes and AMs, which never wait for the store.
    pub async fn call_at_once<T: Send + 'static>(
        &self,
        input: impl FnOnce(&mut Manager) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        self.around_pass(input, |_, outcome| outcome).await
    }

    /// Returns once what it has changed is durable.
    pub async fn call<T: Send + 'static>(
        &self,
        input: impl FnOnce(&mut Manager) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        let outcome = self.call_at_once(input).await?;
        self.journal.confirm().await.map(|()| outcome)
    }

    /// Returns once a crash can no longer undo what it has seen.
    pub async fn read<T: Send + 'static>(
        &self,
        report: impl FnOnce(&Manager) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        let outcome = self.around_pass(|_| (), |manager, ()| report(manager)).await?;
        self.journal.settled().await.map(|()| outcome)
    }
}

async fn run(
    mut manager: Manager,
    mut inbox: mpsc::Receiver<Job>,
    effects: mpsc::UnboundedSender<Effect>,
    journal: &Journal,
) {
    let mut jobs = Vec::new();
    let mut clock = RealClock::starting_at(manager.clock());
    let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
    loop {
        let now = manager.clock().moment;
        let due = manager.next_deadline().unwrap_or(now + LONGEST_SLEEP).min(now + LONGEST_SLEEP);
        let latest = clock.instant_of(if due == now { due } else { due + TIMER_SLACK }).into();
        if alarm.is_elapsed() || latest < alarm.deadline() {
            alarm.as_mut().reset(latest);
        }
        tokio::select! {
            biased;
            count = inbox.recv_many(&mut jobs, CALLS_PER_TURN) => if count == 0 { return },
            () = &mut alarm => {}
        }

        match clock.read() {
            late if late.moment > due + LONGEST_DELAY => manager.skip_to(late),
            time => manager.set_time(time),
        }
        let answers = Vec::from_iter(jobs.drain(..).map(|job| job(&mut manager)));
        let (to_do, changes) = (manager.run(), manager.take_changes());
        if !changes.is_empty() {
            journal.record(changes.into_iter().map(Entry::Manager).collect());
        }
        for effect in to_do {
            // The launcher goes only when the server stops.
            let _ = effects.send(effect);
        }
        answers.into_iter().for_each(|answer| answer(&mut manager));
        // Or callers on other threads could keep this one's sockets from being served.
        if !inbox.is_empty() {
            tokio::task::yield_now().await;
        }
    }
}

//! Writes records to the store in groups, and lets replies wait for them.

use std::sync::Arc;
use std::time::Instant;

use heddle_model::{ResourceTypes, Timings};
use heddle_store::{Contents, StoreError};
use heddle_wire::{RemoteError, class};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;

use crate::Stopwatch;
use crate::state::hadoop::Mirrors;
use crate::state::{Mark, Serial, Store};
use crate::stored::Entry;

const BATCHES_PER_COMMIT: usize = 4096;

type CopyRequest = oneshot::Sender<Contents>;

/// Writes entries to the store, and numbers its commits.
pub(crate) struct Writer {
    store: Store,
    types: ResourceTypes,
    /// The serial of the next commit.
    serial: Serial,
    mark: Mark,
    /// Where stored labels and attributes go on to.
    mirrors: Mirrors,
    commits: Arc<Stopwatch>,
}

impl Writer {
    pub fn new(store: Store, types: ResourceTypes, serial: Serial, mark: Mark) -> Writer {
        Writer { store, types, serial, mark, mirrors: Mirrors::default(), commits: Arc::default() }
    }

    pub fn set_mirrors(&mut self, mirrors: Mirrors) {
        self.mirrors = mirrors;
    }

    /// A commit of no entries checks that the store is still this manager's.
    pub async fn commit(
        &mut self,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<(), StoreError> {
        let mut mirrored = Vec::new();
        let entries = entries.into_iter().inspect(|entry| match entry {
            Entry::Manager(change) if Mirrors::are_changed_by(change) => {
                mirrored.push(change.clone())
            }
            _ => {}
        });
        let mut writes = Vec::from_iter(entries.map(|entry| entry.encode(&self.types)));
        if writes.is_empty() {
            return self.store.commit(writes).await;
        }
        writes.push(Entry::Serial(self.serial).encode(&self.types));
        let began = Instant::now();
        self.store.commit(writes).await?;
        self.commits.add(began.elapsed());
        self.mark.note(self.serial).await;
        self.serial = self.serial.next();
        self.mirrors.apply(&mirrored);
        Ok(())
    }

    pub async fn close(self) {
        self.mirrors.close().await;
        self.store.close().await;
    }
}

/// The queue has no bound of its own, since whoever adds to it then waits for it.
pub(crate) struct WriteQueue {
    intake: Mutex<Intake>,
    /// How many batches are durable, or why no more will be.
    durable: watch::Receiver<Result<u64, StoreError>>,
    copies: mpsc::Sender<CopyRequest>,
    commits: Arc<Stopwatch>,
}

struct Intake {
    /// How many batches have been recorded.
    count: u64,
    /// The way to the writer, until the queue is closed.
    batches: Option<mpsc::UnboundedSender<Vec<Entry>>>,
}

impl WriteQueue {
    pub fn start(writer: Writer) -> (Arc<WriteQueue>, JoinHandle<()>) {
        let (batches, inbox) = mpsc::unbounded_channel();
        let ((news, durable), (copies, copy_requests)) = (watch::channel(Ok(0)), mpsc::channel(1));
        let intake = Mutex::new(Intake { count: 0, batches: Some(batches) });
        let write_queue = WriteQueue { intake, durable, copies, commits: writer.commits.clone() };
        (write_queue.into(), tokio::spawn(write(writer, inbox, copy_requests, news)))
    }

    /// All that the store holds, between two commits.
    pub async fn copy(&self) -> Result<Contents, StoreError> {
        let (request, reply) = oneshot::channel();
        // If the writer has gone, the reply never comes.
        let _ = self.copies.send(request).await;
        reply.await.map_err(|_| StoreError("the manager is stopping".to_owned()))
    }

    /// How long the store has taken over the commits that wrote anything.
    pub fn commit_times(&self) -> Timings {
        self.commits.timings()
    }

    pub fn record(&self, entries: Vec<Entry>) {
        let mut intake = self.intake.lock();
        intake.count += 1;
        if let Some(batches) = &intake.batches {
            // If the writer has gone, `stored` says why.
            let _ = batches.send(entries);
        }
    }

    /// Waits until all that has been recorded so far is durable.
    pub async fn stored(&self) -> Result<(), RemoteError> {
        let (wanted, mut durable) = (self.intake.lock().count, self.durable.clone());
        let state =
            durable.wait_for(|state| state.as_ref().map_or(true, |count| *count >= wanted)).await;
        let why = match state.as_deref() {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => error.0.clone(),
            Err(_) => "the manager is stopping".to_owned(),
        };
        Err(RemoteError::new(class::STANDBY, why))
    }

    /// As [`WriteQueue::stored`], and also makes sure that no other manager has taken over.
    pub async fn confirm(&self) -> Result<(), RemoteError> {
        self.record(Vec::new());
        self.stored().await
    }

    pub async fn failure(&self) -> StoreError {
        let mut durable = self.durable.clone();
        let failure =
            durable.wait_for(Result::is_err).await.ok().and_then(|state| state.clone().err());
        failure.unwrap_or_else(|| StoreError("the store's writer has failed".to_owned()))
    }

    /// The writer finishes what it has, and gives the store up.
    pub fn close(&self) {
        self.intake.lock().batches = None;
    }
}

async fn write(
    mut writer: Writer,
    mut inbox: mpsc::UnboundedReceiver<Vec<Entry>>,
    mut copy_requests: mpsc::Receiver<CopyRequest>,
    news: watch::Sender<Result<u64, StoreError>>,
) {
    let (mut batches, mut durable) = (Vec::new(), 0);
    let failure = loop {
        let count = tokio::select! {
            count = inbox.recv_many(&mut batches, BATCHES_PER_COMMIT) => count,
            Some(request) = copy_requests.recv() => {
                match writer.store.load().await {
                    Ok(contents) => drop(request.send(contents)),
                    Err(error) => break Some(error),
                }
                continue;
            }
            error = writer.store.lost() => break Some(error),
        };
        if count == 0 {
            break None;
        }
        if let Err(error) = writer.commit(batches.drain(..).flatten()).await {
            break Some(error);
        }
        durable += count as u64;
        news.send_modify(|state| *state = Ok(durable));
    };
    drop(copy_requests);
    if let Some(error) = failure {
        writer.set_mirrors(Mirrors::default());
        news.send_modify(|state| *state = Err(error));
        // The lead is given up only once the ports are closed.
        while inbox.recv().await.is_some() {}
    }
    writer.close().await;
}

//! The history: its thread, the questions that are put to it, and the standby's copy of it.
//!
//! The manager's thread only adds events to a bounded list. Nothing that goes wrong here reaches it.

mod copy;
mod keeper;
mod pages;
mod questions;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use heddle_config::{Config, HistorySettings};
use heddle_history::{Bounds, Entry, Exchange, PartitionUse, Recorder, Stretch};
use heddle_manager::Event;
use heddle_manager::input::{GetPartitions, GetQueues, Retell};
use heddle_model::{AppId, Host, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};

pub use copy::copy_history;
pub use pages::UsageOverTime;
pub use questions::Question;

use crate::Shared;
use crate::state::DataDir;
use crate::write_queue::WriteQueue;

/// So many events may wait. Beyond half of that, those of single containers are dropped.
const MOST_EVENTS: usize = 1_000_000;
const QUEUES_EVERY: Duration = Duration::from_secs(60);
const READERS: usize = 2;
/// How long a question or a stop waits for the history's thread.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct History {
    file: PathBuf,
    inbox: Mutex<Inbox>,
    orders: mpsc::Sender<Order>,
    /// Why nothing is being written, while that is so.
    fault: Mutex<Option<String>>,
    /// Notified when the database may lack something that the manager still knows.
    has_missed: Notify,
    readers: Arc<Semaphore>,
    /// Until when the live applications are not all sampled again for a question.
    rests_until: Mutex<std::time::Instant>,
}

#[derive(Default)]
struct Inbox {
    events: Vec<(Timestamp, Event)>,
    dropped: u64,
}

enum Order {
    Add(Timestamp, Entry),
    /// Writes what has ended and, with `true`, all else too. The reply is the number of live applications.
    Write(bool, oneshot::Sender<usize>),
    /// These two ask for what has been gathered of an application or a host, and is in no entry yet.
    OpenStretch(AppId, oneshot::Sender<Option<Stretch>>),
    OpenStretchesOn(Host, oneshot::Sender<Vec<Stretch>>),
    Exchange(Exchange, oneshot::Sender<Result<Exchange, String>>),
}

fn bounds(settings: &HistorySettings) -> Bounds {
    Bounds { age: settings.age, bytes: settings.bytes }
}

impl History {
    /// The thread ends when the history is dropped.
    pub fn start(
        config: &Config,
        data: &DataDir,
        write_queue: &Arc<WriteQueue>,
    ) -> std::io::Result<Option<Arc<History>>> {
        let Some(settings) = &config.history else { return Ok(None) };
        let (orders, taken) = mpsc::channel();
        let history = Arc::new(History {
            file: data.history(),
            inbox: Mutex::default(),
            orders,
            fault: Mutex::default(),
            has_missed: Notify::new(),
            readers: Semaphore::new(READERS).into(),
            rests_until: std::time::Instant::now().into(),
        });
        let origin =
            config.failover.as_ref().and_then(|all| all.own_id.clone()).unwrap_or_default();
        let recorder = Recorder::new(config.manager.scheduler.resource_types.clone());
        let keeper = keeper::Keeper::new(recorder, origin, bounds(settings), write_queue.clone());
        let shared = Arc::downgrade(&history);
        std::thread::Builder::new()
            .name("history".to_owned())
            .spawn(move || keeper.run(&shared, &taken))?;
        Ok(Some(history))
    }

    pub fn add_events(&self, date: Timestamp, events: impl Iterator<Item = Event>) {
        let mut inbox = self.inbox.lock();
        for event in events {
            let is_detail = matches!(event, Event::Asked(_) | Event::Ran(_) | Event::Sampled(_));
            if inbox.events.len() < if is_detail { MOST_EVENTS / 2 } else { MOST_EVENTS } {
                inbox.events.push((date, event));
            } else {
                inbox.dropped += 1;
            }
        }
    }

    fn add(&self, entry: Entry) {
        // The thread goes only by a panic, which has been reported.
        let _ = self.orders.send(Order::Add(SystemTime::now().into(), entry));
    }

    /// `None` if the thread does not answer in time.
    async fn order<T>(&self, order: impl FnOnce(oneshot::Sender<T>) -> Order) -> Option<T> {
        let (reply_to, reply) = oneshot::channel();
        self.orders.send(order(reply_to)).ok()?;
        tokio::time::timeout(LONGEST_WAIT, reply).await.ok()?.ok()
    }

    /// Writes all that has been added.
    pub async fn close(&self) {
        self.order(|reply_to| Order::Write(true, reply_to)).await;
    }
}

impl Shared {
    pub(crate) fn note_conf_change(&self, user: &str, summary: Vec<String>) {
        if let Some(history) = self.history.as_ref().filter(|_| !summary.is_empty()) {
            history.add(Entry::Conf { user: user.to_owned(), summary });
        }
    }

    /// Whether the history is being written. `None` if it is off.
    pub fn is_history_working(&self) -> Option<bool> {
        self.history.as_ref().map(|history| history.fault.lock().is_none())
    }
}

/// Samples the queues and the partitions, and has the manager retell its past whenever some of it may be missing.
pub(crate) async fn tend(shared: Arc<Shared>, history: Arc<History>) {
    let mut samples = tokio::time::interval(QUEUES_EVERY);
    samples.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = history.has_missed.notified() => drop(shared.core.call(Retell {}).await),
            _tick = samples.tick() => {
                let root = shared.core.call(GetQueues {}).await.ok().flatten();
                root.and_then(|root| Entry::of_queues(&root, &shared.types)).into_iter().for_each(|entry| history.add(entry));
                let partitions = shared.core.call(GetPartitions {}).await.unwrap_or_default();
                history.add(Entry::Partitions(partitions.iter().map(|own| PartitionUse::of(own, &shared.types)).collect()));
            }
        }
    }
}

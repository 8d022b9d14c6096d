//! The thread that writes the history.

use std::mem::take;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use heddle_history::{Bounds, Database, Entry, Error, Recorder};
use heddle_manager::Event;
use tokio::runtime::Handle;

use super::{History, Inbox, Order};
use crate::write_queue::WriteQueue;

/// Events are taken while they are still in the processor's cache, and written less often.
const TAKE_EVERY: Duration = Duration::from_millis(200);
const WRITE_EVERY: Duration = Duration::from_secs(1);
/// With many applications, each write touches most pages of the sums, so fewer writes cost less.
const PAUSE_PER_APP: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LEAST_INBOX: usize = 256;
const RETRY_AFTER: Duration = Duration::from_secs(5);
pub(super) const TRIM_EVERY: Duration = Duration::from_secs(20);
/// While the file cannot be written, entries with so many containers and samples in all wait for it.
const MOST_UNWRITTEN: usize = 1_000_000;

pub(super) struct Keeper {
    inbox: Inbox,
    write_queue: Arc<WriteQueue>,
    runtime: Handle,
    recorder: Recorder,
    origin: String,
    bounds: Bounds,
    database: Option<Database>,
    unwritten: Vec<(i64, Entry)>,
    /// Whether applications may be open in the database that the manager no longer has.
    has_strays: bool,
    /// Whether anything has been dropped that the manager has not been asked to retell.
    has_lost: bool,
    next_try: Instant,
    next_trim: Instant,
}

pub(super) fn trim(database: &mut Database, bounds: Bounds) -> Result<(), Error> {
    if database.keep_within(bounds, SystemTime::now().into())? {
        tracing::warn!(
            "the history is full, so its oldest days have been dropped; raise heddle.history.max-size"
        );
    }
    Ok(())
}

impl Keeper {
    pub fn new(
        recorder: Recorder,
        origin: String,
        bounds: Bounds,
        write_queue: Arc<WriteQueue>,
    ) -> Keeper {
        let (now, (database, unwritten, has_strays, has_lost)) =
            (Instant::now(), Default::default());
        Keeper {
            inbox: Inbox::default(),
            write_queue,
            runtime: Handle::current(),
            recorder,
            origin,
            bounds,
            database,
            unwritten,
            has_strays,
            has_lost,
            next_try: now,
            next_trim: now,
        }
    }

    pub fn run(mut self, history: &Weak<History>, orders: &Receiver<Order>) {
        let mut next_write = Instant::now();
        loop {
            let order = orders.recv_timeout(TAKE_EVERY);
            let Some(history) =
                history.upgrade().filter(|_| !matches!(order, Err(RecvTimeoutError::Disconnected)))
            else {
                return;
            };
            self.take_events(&history);
            match order {
                Ok(Order::Add(date, entry)) => self.recorder.add(date, entry),
                Ok(Order::Write(is_all, reply_to)) => {
                    if is_all {
                        self.recorder.flush();
                    }
                    self.write(&history);
                    let _ = reply_to.send(self.recorder.live_count());
                }
                Ok(Order::OpenStretch(app, reply_to)) => {
                    drop(reply_to.send(self.recorder.open_stretch(app)))
                }
                Ok(Order::OpenStretchesOn(host, reply_to)) => {
                    drop(reply_to.send(self.recorder.open_stretches_on(host.as_str())));
                }
                Ok(Order::Exchange(theirs, reply_to)) => {
                    let outcome = self
                        .database
                        .as_mut()
                        .map(|own| own.exchange(Some(&theirs)).map_err(|why| why.to_string()));
                    let _ = reply_to.send(outcome.unwrap_or(Err("it is not open".to_owned())));
                }
                Err(_) => {}
            }
            if Instant::now() >= next_write {
                self.write(&history);
                let pause = PAUSE_PER_APP * self.recorder.live_count() as u32;
                next_write = Instant::now() + pause.clamp(WRITE_EVERY, LONGEST_PAUSE);
            }
        }
    }

    fn take_events(&mut self, history: &History) {
        // Two lists take turns, so that neither is allocated again.
        std::mem::swap(&mut *history.inbox.lock(), &mut self.inbox);
        if let dropped @ 1.. = take(&mut self.inbox.dropped) {
            tracing::error!(
                "the history has fallen behind, and lacks {dropped} events; usage is still billed"
            );
            self.has_lost = true;
        }
        // A submission or an end that was not stored has not happened. The next manager retells those that were.
        if self.runtime.block_on(self.write_queue.stored()).is_err() {
            self.inbox
                .events
                .retain(|(_, event)| !matches!(event, Event::Submitted { .. } | Event::Ended(_)));
        }
        let count = self.inbox.events.len();
        self.inbox.events.drain(..).for_each(|(date, event)| self.recorder.take(date, event));
        self.inbox.events.shrink_to(4 * count.max(LEAST_INBOX));
    }

    fn write(&mut self, history: &History) {
        self.unwritten.append(&mut self.recorder.take_entries());
        self.has_strays |= self.recorder.take_retold();
        if Instant::now() < self.next_try {
            return;
        }
        let fault = self
            .try_to_write(history)
            .err()
            .map(|why| format!("cannot write the history {}: {why}", history.file.display()));
        match (&fault, std::mem::replace(&mut *history.fault.lock(), fault.clone())) {
            (Some(new), old) if old.as_ref() != Some(new) => {
                tracing::error!("{new}. Scheduling goes on")
            }
            (None, Some(_)) => tracing::info!("the history is being written again"),
            _ => {}
        }
        if fault.is_some() {
            // Another file may be there by the next try, which lacks all that went before.
            (self.database, self.next_try, self.has_lost) =
                (None, Instant::now() + RETRY_AFTER, true);
            if self.unwritten.iter().map(|(_, entry)| entry.weight()).sum::<usize>()
                > MOST_UNWRITTEN
            {
                self.unwritten.retain_mut(|(_, entry)| entry.drop_details());
                self.unwritten.truncate(MOST_UNWRITTEN / 20);
            }
        } else if take(&mut self.has_lost) {
            history.has_missed.notify_one();
        }
    }

    fn try_to_write(&mut self, history: &History) -> Result<(), Error> {
        let is_trim_due = Instant::now() >= self.next_trim;
        if is_trim_due && self.database.is_some() && !history.file.exists() {
            return Err(std::io::Error::other("it has been removed").into());
        }
        let database = match &mut self.database {
            Some(database) => database,
            closed => closed.insert(Database::open(&history.file)?),
        };
        if is_trim_due {
            self.next_trim = Instant::now() + TRIM_EVERY;
            trim(database, self.bounds)?;
        }
        database.append(&self.origin, &self.unwritten)?;
        self.unwritten.clear();
        if self.has_strays {
            database.close_all_but(&self.recorder.live())?;
        }
        self.has_strays = false;
        Ok(())
    }
}

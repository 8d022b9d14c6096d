//! Runs the manager's turns in real time.

use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use heddle_manager::input::Resume;
use heddle_manager::{Effect, Manager, Outputs};
use heddle_model::Moment;
use tokio::sync::mpsc;

use super::{Batch, CALLS_PER_TURN, Gauges};
use crate::clock::RealClock;
use crate::event_readers::EventReaders;
use crate::stored::Entry;
use crate::write_queue::WriteQueue;

/// A turn that begins this late shows that the process could not run, and so could not listen.
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// A timer may fire this late. Any call's turn fires those that are due, so few need a wake-up.
const TIMER_SLACK: Duration = Duration::from_millis(25);
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(super) struct Driver {
    manager: Manager,
    clock: RealClock,
    outputs: Outputs,
    effects: mpsc::UnboundedSender<Effect>,
    readers: EventReaders,
    write_queue: Arc<WriteQueue>,
    gauges: Arc<Gauges>,
}

impl Driver {
    pub fn new(
        manager: Manager,
        effects: mpsc::UnboundedSender<Effect>,
        readers: EventReaders,
        write_queue: Arc<WriteQueue>,
        gauges: Arc<Gauges>,
    ) -> Driver {
        let clock = RealClock::starting_at(manager.clock());
        let outputs = readers.interests().map_or_else(Outputs::default, Outputs::for_interests);
        Driver { manager, clock, outputs, effects, readers, write_queue, gauges }
    }

    pub async fn run(mut self, mut inbox: mpsc::Receiver<Batch>) {
        let mut batches = Vec::new();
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
            let mut next = tokio::select! {
                biased;
                batch = inbox.recv() => if batch.is_some() { batch } else { return },
                () = &mut alarm => None,
            };
            let mut calls = 0;
            while let Some(batch) = next {
                calls += batch.inputs.len();
                batches.push(batch);
                next = if calls < CALLS_PER_TURN { inbox.try_recv().ok() } else { None };
            }
            self.gauges.backlog.fetch_sub(calls, Relaxed);
            self.turn(due, &mut batches);
        }
    }

    /// `due` is the moment by which the manager wanted this turn.
    fn turn(&mut self, due: Moment, batches: &mut Vec<Batch>) {
        let (began, clock) = (Instant::now(), self.clock.read());
        if clock.moment > due + LONGEST_DELAY {
            batches.insert(0, Batch::new(vec![Resume {}.into()]).0);
        }
        for batch in &*batches {
            self.gauges.waits.add_each(batch.calls, began.duration_since(batch.sent));
        }
        let inputs = batches.iter_mut().flat_map(|batch| take(&mut batch.inputs));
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
        let (took, mut replies) = (began.elapsed(), replies.drain(..));
        for Batch { calls, reply_to, .. } in batches.drain(..) {
            // The caller may have left.
            let _ = reply_to.send((replies.by_ref().take(calls).collect(), took));
        }
    }
}

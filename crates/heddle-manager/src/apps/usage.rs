//! An application's resource-seconds, which are a bill, and so must never go backwards.
//!
//! Storing them whenever a container starts or ends would cost more than scheduling it. They are
//! stored every few seconds with the rate at which they grow, and a report never shows more than a
//! new manager would work out from what is stored.

use std::collections::BTreeSet;

use heddle_model::{AppId, Change, Moment, Resources, UsageRecord};

use super::Apps;
use crate::context::Context;
use crate::records::CHECKPOINT_INTERVAL;
use crate::timers::Timer;

#[derive(Clone, Default)]
pub(super) struct Meter {
    current: UsageRecord,
    stored: UsageRecord,
    /// An earlier manager has counted its containers up to here.
    counted_until: Moment,
}

fn milliseconds_between(from: Moment, until: Moment) -> i64 {
    i64::try_from(until.0.saturating_sub(from.0)).unwrap_or(i64::MAX)
}

fn milliseconds_at(usage: &UsageRecord, now: Moment) -> Resources {
    &usage.milliseconds + &usage.allocated.times(milliseconds_between(usage.at, now))
}

fn seconds_at(usage: &UsageRecord, now: Moment) -> Resources {
    milliseconds_at(usage, now).map(|amount| amount / 1000)
}

impl Meter {
    /// Goes on from the record of a manager that may have run until `horizon`. Without a record, it
    /// goes on from the `seconds` that were stored with the application.
    pub fn recovered(stored: Option<UsageRecord>, seconds: &Resources, horizon: Moment) -> Meter {
        let stored = stored.unwrap_or_else(|| UsageRecord {
            milliseconds: seconds.times(1000),
            ..UsageRecord::default()
        });
        let at = if stored.allocated.is_zero() { stored.at } else { horizon.max(stored.at) };
        let current = UsageRecord {
            at,
            milliseconds: milliseconds_at(&stored, at),
            ..UsageRecord::default()
        };
        Meter { current, stored, counted_until: at }
    }

    /// Counts the time up to `now` at the old rate. The changes of one turn share their moment, so
    /// only the first has any to count.
    fn rate_from(&mut self, now: Moment) -> &mut Resources {
        let usage = &mut self.current;
        if usage.at != now {
            (usage.milliseconds, usage.at) = (milliseconds_at(usage, now), now);
        }
        &mut usage.allocated
    }

    pub fn add(&mut self, now: Moment, size: &Resources) {
        *self.rate_from(now) += size;
    }

    pub fn subtract(&mut self, now: Moment, size: &Resources) {
        *self.rate_from(now) -= size;
    }

    /// Counts an earlier manager's container, with the time for which nobody has counted it.
    pub fn adopt(&mut self, now: Moment, size: &Resources, created: Moment) {
        self.add(now, size);
        let missed = milliseconds_between(created.max(self.counted_until), now);
        self.current.milliseconds += &size.times(missed);
    }

    pub fn seconds_at(&self, now: Moment) -> Resources {
        seconds_at(&self.current, now)
    }

    /// As much of [`Meter::seconds_at`] as would outlive a crash.
    pub fn durable_seconds_at(&self, now: Moment, horizon: Moment) -> Resources {
        self.seconds_at(now).min_each(&seconds_at(&self.stored, now.min(horizon)))
    }
}

impl Apps {
    /// The usage that has changed, of the applications `due` or, at a checkpoint, of all. The clock
    /// comes last: it vouches for the stored rates, so it must not be stored without them.
    pub fn take_usage(
        &mut self,
        due: &BTreeSet<AppId>,
        is_checkpoint: bool,
        cx: &mut Context,
    ) -> Vec<Change> {
        let keys = if is_checkpoint {
            Vec::from_iter(self.live.keys())
        } else {
            Vec::from_iter(due.iter().filter_map(|&id| self.key_of(id)))
        };
        if !keys.is_empty() {
            cx.arm_after(Timer::Checkpoint, CHECKPOINT_INTERVAL);
        }
        let (mut changes, mut has_rates) = (Vec::new(), false);
        for key in keys {
            let (id, Meter { current, stored, .. }) = (self[key].id(), &mut self[key].meter);
            if stored != current {
                stored.clone_from(current);
                changes.push(Change::Usage(id, Some(current.clone())));
            }
            has_rates |= !stored.allocated.is_zero();
        }
        if (is_checkpoint && has_rates) || !changes.is_empty() {
            changes.push(Change::Clock(cx.clock()));
            cx.writes.set_usage_horizon(cx.now() + CHECKPOINT_INTERVAL);
        }
        changes
    }
}

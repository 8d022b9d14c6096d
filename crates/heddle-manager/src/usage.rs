//! An application's resource-seconds, which are a bill, and so must never go backwards.
//!
//! Storing them whenever a container starts or ends would cost more than scheduling it. They are
//! stored every few seconds with the rate at which they grow, and a report never shows more than a
//! new manager would work out from what is stored.

use std::time::Duration;

use heddle_model::{Moment, Resources, UsageRecord};

/// How often usage is stored, and so for how long after that the stored rate is trusted.
pub(crate) const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(crate) struct Meter {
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
    /// Goes on from the record of a manager that may have run until `horizon`.
    pub fn recovered(stored: UsageRecord, horizon: Moment) -> Meter {
        let at = if stored.allocated.is_zero() { stored.at } else { horizon.max(stored.at) };
        let current = UsageRecord {
            at,
            milliseconds: milliseconds_at(&stored, at),
            ..UsageRecord::default()
        };
        Meter { current, stored, counted_until: at }
    }

    pub fn add(&mut self, now: Moment, change: &Resources) {
        let usage = &mut self.current;
        (usage.milliseconds, usage.at) = (milliseconds_at(usage, now), now);
        usage.allocated += change;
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

    /// Whether the stored record relies on the stored clock being kept up to date.
    pub fn is_running(&self) -> bool {
        !self.stored.allocated.is_zero()
    }

    /// The record to store, if it has changed.
    pub fn take_record(&mut self) -> Option<UsageRecord> {
        (self.stored != self.current).then(|| {
            self.stored = self.current.clone();
            self.current.clone()
        })
    }
}

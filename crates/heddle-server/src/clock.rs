//! The real time, as the manager is told it.

use std::time::{Duration, Instant, SystemTime};

use heddle_model::{Clock, Moment, Timestamp};

/// A smaller difference between the clocks is rounding, which would make reported times flicker.
const DRIFT: Duration = Duration::from_millis(20);

/// The date, for what runs beside the manager.
pub(crate) fn today() -> Timestamp {
    SystemTime::now().into()
}

/// Goes on from one reading by the system's monotonic clock, and follows the date wherever it is set.
pub(crate) struct RealClock {
    base: Clock,
    base_instant: Instant,
}

impl RealClock {
    pub fn starting_at(base: Clock) -> RealClock {
        RealClock { base, base_instant: Instant::now() }
    }

    pub fn read(&mut self) -> Clock {
        let elapsed = self.base_instant.elapsed();
        let (expected, date) = (self.base + elapsed, Timestamp::from(SystemTime::now()));
        if date.since(expected.date).max(expected.date.since(date)) <= DRIFT {
            return expected;
        }
        let clock = Clock { date, ..expected };
        self.base.date = clock.date_of(self.base.moment);
        clock
    }

    pub fn instant_of(&self, moment: Moment) -> Instant {
        self.base_instant + moment.since(self.base.moment)
    }
}

//! Two kinds of time: the date, which people read and can set, and a steady count that timers use.

use std::ops::Add;
use std::time::{Duration, SystemTime};

macro_rules! milliseconds {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            /// The time from `earlier` to `self`, or zero if `earlier` is later.
            pub fn since(self, earlier: $name) -> Duration {
                Duration::from_millis(self.0.saturating_sub(earlier.0))
            }
        }

        impl Add<Duration> for $name {
            type Output = $name;

            fn add(self, span: Duration) -> $name {
                let millis = u64::try_from(span.as_millis()).unwrap_or(u64::MAX);
                $name(self.0.saturating_add(millis))
            }
        }
    };
}

milliseconds!(
    /// A date, real or virtual, in milliseconds since 1970. Reports carry it, and no timer reads it.
    Timestamp
);
milliseconds!(
    /// Milliseconds on a clock that never goes back or jumps, whatever is done to the date.
    Moment
);

impl Timestamp {
    pub const MAX: Timestamp = Timestamp(u64::MAX);

    /// Milliseconds since 1970, signed as Java's and SQLite's are.
    pub fn millis(self) -> i64 {
        self.0.try_into().unwrap_or(i64::MAX)
    }

    pub fn of_millis(millis: i64) -> Timestamp {
        Timestamp(millis.max(0).cast_unsigned())
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Timestamp {
        Timestamp(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

/// One reading of both clocks, which converts between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub moment: Moment,
    pub date: Timestamp,
}

impl Clock {
    /// A reading at which both clocks show the same number, as they always do in virtual time.
    pub fn at(date: Timestamp) -> Clock {
        Clock { moment: Moment(date.0), date }
    }

    pub fn date_of(self, moment: Moment) -> Timestamp {
        Timestamp(self.date.0.saturating_add(moment.0).saturating_sub(self.moment.0))
    }

    pub fn moment_of(self, date: Timestamp) -> Moment {
        Moment(self.moment.0.saturating_add(date.0).saturating_sub(self.date.0))
    }
}

impl Add<Duration> for Clock {
    type Output = Clock;

    fn add(self, span: Duration) -> Clock {
        Clock { moment: self.moment + span, date: self.date + span }
    }
}

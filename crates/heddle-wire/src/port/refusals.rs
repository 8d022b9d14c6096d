//! Audit lines for refusals that anyone can cause at any rate.

use std::sync::Mutex;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(60);
const LINES_A_PERIOD: u32 = 10;

/// Writes a few lines a minute. The next line that is written counts those that were left out.
pub struct RefusalLog {
    operation: &'static str,
    tally: Mutex<Tally>,
}

struct Tally {
    since: Instant,
    written: u32,
    left_out: u64,
}

impl Tally {
    /// How many lines were left out before this one, or `None` if this one is left out too.
    fn count(&mut self, now: Instant) -> Option<u64> {
        if now - self.since >= PERIOD {
            (self.since, self.written) = (now, 0);
        }
        if self.written == LINES_A_PERIOD {
            self.left_out += 1;
            return None;
        }
        self.written += 1;
        Some(std::mem::take(&mut self.left_out))
    }
}

impl RefusalLog {
    pub fn new(operation: &'static str) -> RefusalLog {
        let tally = Tally { since: Instant::now(), written: 0, left_out: 0 };
        RefusalLog { operation, tally: Mutex::new(tally) }
    }

    pub fn note(&self, subject: &str, why: &str) {
        let counted = self.tally.lock().ok().and_then(|mut tally| tally.count(Instant::now()));
        let Some(left_out) = counted else { return };
        let (operation, left_out) = (self.operation, (left_out > 0).then_some(left_out));
        tracing::info!(operation, user = "", subject, done = false, why, left_out, "audit");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_are_left_out_are_counted_in_the_next() {
        let since = Instant::now();
        let mut tally = Tally { since, written: 0, left_out: 0 };
        assert_eq!((0..25).filter_map(|_| tally.count(since)).count(), 10);
        assert_eq!([(); 2].map(|()| tally.count(since + PERIOD)), [Some(15), Some(0)]);
    }
}

//! Makes nodes that join or leave at about the same time share one turn of the manager.
//!
//! A change of the cluster's size re-keys every queue, once for each turn that has one. In a storm
//! that would be every turn, and all other calls would queue up behind them.

use std::time::{Duration, Instant};

use heddle_manager::Request;
use heddle_wire::RemoteError;
use parking_lot::Mutex;

use crate::Core;

/// The pause between two such turns is so many times as long as the last one took.
const PAUSE_FACTOR: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct RegistrationBatcher(Mutex<Schedule>);

struct Schedule {
    /// When the latest group went, or will.
    latest: Instant,
    pause: Duration,
}

impl Schedule {
    /// When a call that comes `now` may go.
    fn join(&mut self, now: Instant) -> Instant {
        if self.latest <= now {
            self.latest = now.max(self.latest + self.pause);
        }
        self.latest
    }

    fn note_turn(&mut self, time: Duration) {
        self.pause = time.saturating_mul(PAUSE_FACTOR).min(LONGEST_PAUSE);
    }
}

impl RegistrationBatcher {
    pub fn new() -> RegistrationBatcher {
        RegistrationBatcher(Mutex::new(Schedule { latest: Instant::now(), pause: Duration::ZERO }))
    }

    /// As [`Core::call`], after waiting for other nodes if there has just been such a call.
    pub async fn call<R: Request>(&self, core: &Core, request: R) -> Result<R::Reply, RemoteError> {
        let now = Instant::now();
        let goes = self.0.lock().join(now);
        if goes > now {
            tokio::time::sleep_until(goes.into()).await;
        }
        let (outcome, time) = core.call_timed(request).await?;
        self.0.lock().note_turn(time);
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_call_goes_at_once_and_a_storm_in_groups() {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let mut schedule = Schedule { latest: start, pause: Duration::ZERO };
        assert_eq!(schedule.join(at(5)), at(5));
        schedule.note_turn(Duration::from_millis(3));
        assert_eq!([9, 20, 34, 36].map(|ms| schedule.join(at(ms))), [35, 35, 35, 65].map(at));
        assert_eq!(schedule.join(at(500)), at(500));
        schedule.note_turn(Duration::from_secs(60));
        assert_eq!(schedule.join(at(501)), at(500) + LONGEST_PAUSE);
    }
}

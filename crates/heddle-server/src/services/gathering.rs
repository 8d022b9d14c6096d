//! Makes nodes that join or leave at about the same time share one turn of the manager.
//!
//! A change of the cluster's size re-keys every queue, once for each turn that has one. In a storm
//! that would be every turn, and all other calls would queue up behind them.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use heddle_manager::Manager;
use heddle_wire::RemoteError;

use crate::Handle;

/// So many times as long as the last such turn took lies between two of them.
const PAUSE_FACTOR: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Gathering(Mutex<Schedule>);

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

impl Gathering {
    pub fn new() -> Gathering {
        Gathering(Mutex::new(Schedule { latest: Instant::now(), pause: Duration::ZERO }))
    }

    fn schedule(&self) -> MutexGuard<'_, Schedule> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As [`Handle::call_at_once`], after waiting for others if there has just been such a call.
    pub async fn call<T: Send + 'static>(
        &self,
        manager: &Handle,
        input: impl FnOnce(&mut Manager) -> T + Send + 'static,
    ) -> Result<T, RemoteError> {
        let now = Instant::now();
        let goes = self.schedule().join(now);
        if goes > now {
            tokio::time::sleep_until(goes.into()).await;
        }
        let timed = manager.around_pass(
            |manager| (input(manager), Instant::now()),
            |_, (outcome, began)| (outcome, began.elapsed()),
        );
        let (outcome, time) = timed.await?;
        self.schedule().note_turn(time);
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

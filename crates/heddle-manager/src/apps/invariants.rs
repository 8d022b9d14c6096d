//! Invariant checks of one application, for tests.

use heddle_scheduler::ContainerState;

use super::LiveApp;
use crate::context::Context;

impl LiveApp {
    /// Panics if one of its lists of containers disagrees with their records.
    pub fn check_invariants(&self, cx: &Context) {
        let (containers, attempt) = (cx.scheduler.containers(), &self.attempt);
        assert_eq!(
            containers.count_of(self.key) as u64,
            cx.scheduler.reports().usage(self.key).containers
        );
        for key in containers.of_app(self.key) {
            let (number, own) = (containers[key].number, &containers[key].lifecycle);
            assert!((1..=attempt.id.number).contains(&own.attempt));
            assert!(own.attempt == attempt.id.number || own.state == ContainerState::Running);
            assert!(
                own.state != ContainerState::Allocated || attempt.newly_allocated.contains(&key)
            );
            assert!(!own.is_evicted || self.evicted.contains(&key));
            assert_eq!(self.resizing.get(&number), own.resizing.as_ref().map(|_| &key));
        }
        let resizing =
            self.resizing.values().map(|&key| (key, &containers[key].lifecycle.resizing));
        let growing = resizing.filter_map(|(key, own)| Some((own.as_ref()?.request?, key)));
        assert_eq!(attempt.growing, growing.collect());
    }
}

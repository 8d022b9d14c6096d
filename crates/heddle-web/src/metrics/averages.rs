//! The recent averages and rates that Hadoop's beans have in place of histograms.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use heddle_model::{QueueReport, Timings};
use parking_lot::Mutex;

/// Averages are worked out this often, which is Hadoop's default period for metrics.
const PERIOD: Duration = Duration::from_secs(10);

/// When a value was last worked out, and from which count and total time.
struct Look {
    at: Instant,
    count: u64,
    total: Duration,
    value: f64,
}

#[derive(Default)]
pub struct Averages(Mutex<HashMap<&'static str, Look>>);

impl Averages {
    /// Containers a second, between the last two looks that were a period apart.
    pub fn assignment_rate(&self, root: &QueueReport) -> u64 {
        let count = root.counts.containers.allocated.iter().sum();
        let look = |value| Look { at: Instant::now(), count, total: Duration::ZERO, value };
        let mut all = self.0.lock();
        let last = all.entry("assignments").or_insert_with(|| look(0.0));
        if last.at.elapsed() >= PERIOD {
            *last = look(count.saturating_sub(last.count) as f64 / last.at.elapsed().as_secs_f64());
        }
        last.value as u64
    }

    /// Returns the average milliseconds between the last two looks that were a period apart.
    pub fn recent(&self, name: &'static str, now: &Timings) -> f64 {
        let (count, total) = (now.count(), now.total);
        let look = |value| Look { at: Instant::now(), count, total, value };
        let since = |old_count: u64, old_total: Duration| {
            let (count, total) = (count.saturating_sub(old_count), total.saturating_sub(old_total));
            (count > 0).then(|| total.as_secs_f64() * 1e3 / count as f64)
        };
        let mut all = self.0.lock();
        let last = all.entry(name).or_insert_with(|| look(since(0, Duration::ZERO).unwrap_or(0.0)));
        if last.at.elapsed() >= PERIOD {
            *last = look(since(last.count, last.total).unwrap_or(last.value));
        }
        last.value
    }
}

//! For how long each queue has been below its guarantee in each partition.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use heddle_manager::input::GetBelowGuarantee;
use heddle_model::{Label, QueuePath};
use heddle_server::Shared;
use parking_lot::Mutex;

const EVERY: Duration = Duration::from_secs(5);
/// Queues that are made on demand have no end of names, so a total that rests this long starts again.
const FORGET_AFTER: Duration = Duration::from_secs(7 * 86_400);

/// Each total, and when it last grew.
#[derive(Default)]
pub struct BelowGuarantee(Mutex<BTreeMap<(QueuePath, Label), (Duration, Instant)>>);

impl BelowGuarantee {
    /// Never returns.
    pub async fn keep(&self, server: &Shared) {
        loop {
            let began = Instant::now();
            tokio::time::sleep(EVERY).await;
            if let Ok(below) = server.survey(GetBelowGuarantee {}).await {
                self.add(below, began.elapsed(), Instant::now());
            }
        }
    }

    fn add(&self, below: Vec<(QueuePath, Label)>, time: Duration, now: Instant) {
        let mut all = self.0.lock();
        for key in below {
            let own = all.entry(key).or_insert((Duration::ZERO, now));
            *own = (own.0 + time, now);
        }
        all.retain(|_, (_, grew)| now.duration_since(*grew) < FORGET_AFTER);
    }

    pub fn total(&self, queue: &QueuePath, label: &Label) -> Duration {
        self.0.lock().get(&(queue.clone(), label.clone())).map_or(Duration::ZERO, |own| own.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_grows_while_its_queue_is_below_and_is_forgotten_after_a_week_of_rest() {
        let [a, b] = ["root.a", "root.b"].map(|path| (QueuePath::from(path), Label::default()));
        let (totals, start) = (BelowGuarantee::default(), Instant::now());
        let seconds = || [&a, &b].map(|(queue, label)| totals.total(queue, label).as_secs());
        totals.add(vec![a.clone(), b.clone()], EVERY, start);
        totals.add(vec![a.clone()], EVERY, start + EVERY);
        assert_eq!(seconds(), [10, 5]);
        totals.add(Vec::new(), EVERY, start + FORGET_AFTER);
        assert_eq!(seconds(), [10, 0]);
    }
}

//! The last hour of each partition, for the overview's charts. It starts with what the history has.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use heddle_history::PartitionUse;
use heddle_manager::input::GetPartitions;
use heddle_model::Timestamp;
use heddle_server::Shared;
use parking_lot::Mutex;

const EVERY: Duration = Duration::from_secs(10);
/// The history has a sample of each minute. After a longer gap, no manager was there.
const LONGEST_GAP: Duration = Duration::from_secs(70);
const SPAN: Duration = Duration::from_secs(3600);

/// What a partition had at the end of a span of time.
pub type Sample = (Range<Timestamp>, PartitionUse);

#[derive(Default)]
pub struct Samples(Mutex<BTreeMap<String, VecDeque<Sample>>>);

pub fn last_hour(now: Timestamp) -> Range<Timestamp> {
    before(now, SPAN)..now
}

fn before(time: Timestamp, length: Duration) -> Timestamp {
    Timestamp::of_millis(time.millis() - length.as_millis() as i64)
}

fn span_after(last: Option<&Sample>, now: Timestamp) -> Range<Timestamp> {
    let end = last.map(|(time, _)| time.end).filter(|end| now.since(*end) <= LONGEST_GAP);
    end.unwrap_or(before(now, EVERY)).min(now)..now
}

impl Samples {
    /// Never returns.
    pub async fn keep(&self, server: &Shared) {
        let stored = server.partition_samples(last_hour(SystemTime::now().into()).start).await;
        stored.into_iter().flatten().for_each(|(time, all)| self.add(time, all));
        loop {
            tokio::time::sleep(EVERY).await;
            if let Ok(reports) = server.core.call(GetPartitions {}).await {
                let all = reports.iter().map(|own| PartitionUse::of(own, &server.types));
                self.add(SystemTime::now().into(), all.collect());
            }
        }
    }

    fn add(&self, now: Timestamp, partitions: Vec<PartitionUse>) {
        let mut all = self.0.lock();
        for partition in partitions {
            let own = all.entry(partition.label.clone()).or_default();
            own.push_back((span_after(own.back(), now), partition));
        }
        all.retain(|_, own| {
            own.retain(|(time, _)| time.end >= last_hour(now).start);
            !own.is_empty()
        });
    }

    /// A partition's samples, oldest first, with the `present` one at their end.
    pub fn up_to(&self, now: Timestamp, present: PartitionUse) -> Vec<Sample> {
        let mut all =
            Vec::from_iter(self.0.lock().get(&present.label).into_iter().flatten().cloned());
        all.push((span_after(all.last(), now), present));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_is_kept_of_each_partition_and_a_gap_stays_one() {
        let of = |label: &str| {
            let (size, used) = Default::default();
            PartitionUse { label: label.into(), size, used, pending_containers: 0 }
        };
        let (samples, at) = (Samples::default(), |seconds: u64| Timestamp(seconds * 1000));
        (0..400).for_each(|step| samples.add(at(step * 10), vec![of(""), of("gpu")]));
        samples.add(at(4000), vec![of("")]);
        let kept = samples.up_to(at(4200), of(""));
        assert_eq!(
            (kept.len(), &kept[0].0, &kept[361].0),
            (362, &(at(390)..at(400)), &(at(4190)..at(4200)))
        );
        assert_eq!(samples.up_to(at(4200), of("gpu")).len(), 361);
        samples.add(at(8000), vec![of("")]);
        assert_eq!(samples.up_to(at(8000), of("gpu")).len(), 1);
    }
}

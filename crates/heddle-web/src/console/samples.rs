//! The last hour of each partition, for the overview's charts. It is not stored.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use heddle_manager::input::GetPartitions;
use heddle_model::{Label, PartitionReport, Timestamp};
use heddle_server::Shared;
use parking_lot::Mutex;

pub const EVERY: Duration = Duration::from_secs(10);
pub const SPAN: Duration = Duration::from_secs(3600);
const KEPT: usize = (SPAN.as_secs() / EVERY.as_secs()) as usize;

pub type Sample = (Timestamp, PartitionReport);

#[derive(Default)]
pub struct Samples(Mutex<BTreeMap<Label, VecDeque<Sample>>>);

impl Samples {
    /// Never returns.
    pub async fn keep(&self, server: &Shared) {
        loop {
            tokio::time::sleep(EVERY).await;
            if let Ok(reports) = server.core.call(GetPartitions {}).await {
                self.add(SystemTime::now().into(), reports);
            }
        }
    }

    fn add(&self, now: Timestamp, reports: Vec<PartitionReport>) {
        let mut all = self.0.lock();
        let mut old = std::mem::take(&mut *all);
        for report in reports {
            let (label, mut own) =
                (report.label.clone(), old.remove(&report.label).unwrap_or_default());
            own.drain(..own.len().saturating_sub(KEPT - 1));
            own.push_back((now, report));
            all.insert(label, own);
        }
    }

    /// Returns a partition's samples, oldest first.
    pub fn of(&self, label: &Label) -> Vec<Sample> {
        let all = self.0.lock();
        all.get(label).into_iter().flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_is_kept_of_the_partitions_that_there_are() {
        let report = |label: &str| {
            let (size, usage, pending) = Default::default();
            PartitionReport { label: label.into(), size, usage, pending_containers: 0, pending }
        };
        let samples = Samples::default();
        (0..400).for_each(|time| samples.add(Timestamp(time), vec![report(""), report("gpu")]));
        samples.add(Timestamp(400), vec![report("")]);
        let kept = samples.of(&"".into());
        assert_eq!((kept.len(), kept[0].0), (360, Timestamp(41)));
        assert_eq!(samples.of(&"gpu".into()), []);
    }
}

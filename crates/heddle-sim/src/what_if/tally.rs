//! Sums over applications. Their size depends on the queues and users, not on the containers.

use std::collections::BTreeMap;
use std::iter::successors;
use std::time::Duration;

use heddle_model::{QueuePath, Resources, UserName};

use super::{Figures, Run, Spread};

/// How often each time has occurred. Tasks start on whole seconds, so theirs are few.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times(BTreeMap<Duration, u64>);

impl Times {
    pub fn add(&mut self, time: Duration, count: u64) {
        *self.0.entry(time).or_default() += count;
    }

    fn merge(&mut self, other: &Times) {
        other.0.iter().for_each(|(time, count)| self.add(*time, *count));
    }

    fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// In seconds. It goes by the nearest rank, so it is a time that occurred.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        let (rank, mut passed) = ((self.count() as f64 * percent / 100.0 - 1e-9).ceil() as u64, 0);
        let found = self.0.iter().find(|(_, count)| {
            passed += **count;
            passed >= rank
        });
        found.map(|(time, _)| time.as_secs_f64())
    }

    pub fn mean(&self) -> Option<f64> {
        let total: f64 = self.0.iter().map(|(time, n)| time.as_secs_f64() * *n as f64).sum();
        (self.count() > 0).then(|| (total * 1000.0 / self.count() as f64).round() / 1000.0)
    }

    fn spread(&self) -> Option<Spread> {
        let [median, p95, max] = [50.0, 95.0, 100.0].map(|percent| self.percentile(percent));
        Some(Spread {
            count: self.count(),
            mean: self.mean()?,
            median: median?,
            p95: p95?,
            max: max?,
        })
    }
}

#[derive(Default)]
pub struct Tally {
    pub applications: u64,
    pub finished: u64,
    pub rejected: u64,
    pub start_waits: Times,
    pub task_waits: Times,
    pub times_to_finish: Times,
    pub resource_seconds: Resources,
    pub preempted: u64,
    pub work_lost: u64,
    pub waited: BTreeMap<&'static str, Duration>,
}

impl Tally {
    fn merge(&mut self, other: &Tally) {
        self.applications += other.applications;
        self.finished += other.finished;
        self.rejected += other.rejected;
        self.start_waits.merge(&other.start_waits);
        self.task_waits.merge(&other.task_waits);
        self.times_to_finish.merge(&other.times_to_finish);
        self.resource_seconds += &other.resource_seconds;
        self.preempted = self.preempted.saturating_add(other.preempted);
        self.work_lost = self.work_lost.saturating_add(other.work_lost);
        for (why, time) in &other.waited {
            *self.waited.entry(why).or_default() += *time;
        }
    }

    fn figures(&self, available: [f64; 2]) -> Figures {
        let part = |index: usize| match available[index] {
            whole if whole > 0.0 => {
                (self.resource_seconds.get(index) as f64 / whole * 1e6).round() / 1e6
            }
            _ => 0.0,
        };
        Figures {
            applications: self.applications,
            finished: self.finished,
            rejected: self.rejected,
            start_wait_s: self.start_waits.spread(),
            task_wait_s: self.task_waits.spread(),
            time_to_finish_s: self.times_to_finish.spread(),
            times: [&self.start_waits, &self.task_waits, &self.times_to_finish].map(Times::clone),
            memory_utilisation: part(0),
            vcore_utilisation: part(1),
            below_guarantee_s: None,
            preempted: self.preempted,
            work_lost_mib_s: self.work_lost,
            waited_s: self.waited.iter().map(|(why, time)| (*why, time.as_secs_f64())).collect(),
        }
    }
}

#[derive(Default)]
pub struct Tallies {
    cluster: Tally,
    queues: BTreeMap<QueuePath, Tally>,
    users: BTreeMap<UserName, Tally>,
}

impl Tallies {
    pub fn add(&mut self, user: &UserName, queue: Option<&QueuePath>, app: &Tally) {
        self.cluster.merge(app);
        self.users.entry(user.clone()).or_default().merge(app);
        for queue in successors(queue.cloned(), QueuePath::parent) {
            if queue.as_str() != "root" {
                self.queues.entry(queue).or_default().merge(app);
            }
        }
    }

    /// `available` is the MiB-seconds and vcore-seconds that the nodes had in all.
    pub fn into_run(self, name: &str, duration: Duration, available: [f64; 2]) -> Run {
        let entry = |name: &str, tally: &Tally| (name.to_owned(), tally.figures(available));
        Run {
            name: name.to_owned(),
            duration_s: duration.as_secs_f64(),
            cluster: self.cluster.figures(available),
            queues: self.queues.iter().map(|(path, tally)| entry(path.as_str(), tally)).collect(),
            users: self.users.iter().map(|(user, tally)| entry(user.as_str(), tally)).collect(),
            ..Run::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let mut times = Times::default();
        assert_eq!(times.spread(), None);
        for (seconds, count) in [(1, 10), (2, 8), (50, 1), (100, 1)] {
            times.add(Duration::from_secs(seconds), count);
        }
        let spread = Spread { count: 20, mean: 8.8, median: 1.0, p95: 50.0, max: 100.0 };
        assert_eq!(times.spread(), Some(spread));
    }
}

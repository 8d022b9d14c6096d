//! What the nodes and AMs have seen in a span of time.

use std::time::Duration;

use tokio::time::Instant;

/// Less than this, and the manager has not kept the cluster full. The best possible is about 0.9,
/// as a container waits half a second for its AM's next call.
const LEAST_BUSY: f64 = 0.8;
/// A mix leaves more idle, by its limits and its locality delays.
const LEAST_BUSY_UNDER_MIX: f64 = 0.5;
const MOST_MISSED: f64 = 0.01;

#[derive(Debug, Default)]
pub struct Tally {
    pub time: Duration,
    /// The mean share of the cluster's memory that was in running containers.
    pub busy: f64,
    /// Granted, reported running, reported complete, and reported so to the AM.
    pub containers: u64,
    /// The containers that were granted on a host that their task had asked for.
    pub local_containers: u64,
    pub preempted: u64,
    pub finished_apps: u64,
    pub heartbeats: u64,
    /// Those that were not sent because the one before was still unanswered, or that failed.
    pub lost_heartbeats: u64,
    /// When each `allocate` was sent, and how long its answer took.
    pub allocates: Vec<(Instant, Duration)>,
    /// From an ask of an application that wanted nothing before, to the grant.
    pub waits: Vec<Duration>,
    pub first_failure: Option<String>,
}

impl Tally {
    pub fn fail(&mut self, error: anyhow::Error) {
        self.first_failure.get_or_insert_with(|| format!("{error:#}"));
    }

    /// Whether the manager has kept up with a backlog.
    pub fn is_held(&self, is_mix: bool) -> bool {
        self.is_answered() && self.busy >= if is_mix { LEAST_BUSY_UNDER_MIX } else { LEAST_BUSY }
    }

    /// Whether the manager has kept up with the nodes.
    pub fn is_answered(&self) -> bool {
        self.first_failure.is_none()
            && self.lost_heartbeats as f64 <= self.heartbeats as f64 * MOST_MISSED
    }
}

/// The percentile of the times, by nearest rank. It is not a number if there are no times.
pub fn percentile_ms(times: impl IntoIterator<Item = Duration>, percent: usize) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_unstable();
    let rank = (times.len() * percent).div_ceil(100).saturating_sub(1);
    times.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

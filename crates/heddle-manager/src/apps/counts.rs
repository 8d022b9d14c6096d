//! What has happened in each queue. Live applications are counted only when someone asks.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{
    AppReport, AppState, ContainerCounts, Preempted, QueueCounts, QueuePath, QueueReport, UserName,
};
use heddle_scheduler::AppKey;

use super::{Apps, LiveApp};
use crate::context::Context;

/// Queues that are made on demand have no end of names. Past this many, the rest count in the root.
const MOST_QUEUES_COUNTED: usize = 100_000;
/// Nor have users. Past this many pairs of a leaf and a user, new pairs are not counted.
const MOST_USERS_COUNTED: usize = 100_000;

/// What one application adds to the counts of its queue.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub containers: ContainerCounts,
    /// The part of its totals that has stayed with the queues from which it was moved.
    left_behind: Option<Box<QueueCounts>>,
}

impl Tally {
    /// Its submission, containers and preemptions since it came to its queue.
    fn totals(&self, unmanaged: bool, preempted: &Preempted) -> QueueCounts {
        let mut totals = QueueCounts {
            containers: self.containers,
            preempted: preempted.clone(),
            ..QueueCounts::default()
        };
        (totals.apps.submitted, totals.unmanaged_apps.submitted) = (1, unmanaged.into());
        self.left_behind.iter().for_each(|earlier| totals.deduct(earlier));
        totals
    }

    /// `end` is its final state, if it has ended.
    fn counts(&self, end: Option<AppState>, unmanaged: bool, preempted: &Preempted) -> QueueCounts {
        let mut counts = self.totals(unmanaged, preempted);
        let apps = &mut counts.apps;
        *match end {
            Some(AppState::Finished) => &mut apps.finished,
            Some(AppState::Failed) => &mut apps.failed,
            Some(AppState::Killed) => &mut apps.killed,
            _ if self.containers == ContainerCounts::default() => &mut apps.pending,
            _ => &mut apps.running,
        } = 1;
        if unmanaged {
            counts.unmanaged_apps = counts.apps;
        }
        counts
    }
}

fn fill(queue: &mut QueueReport, counts: &mut BTreeMap<QueuePath, QueueCounts>) {
    queue.counts = counts.remove(&queue.path).unwrap_or_default();
    queue.children.iter_mut().for_each(|child| fill(child, counts));
}

fn counts_of_live(live: &LiveApp, cx: &Context) -> QueueCounts {
    let info = &live.info;
    let mut counts = live.tally.counts(None, info.unmanaged, &info.preempted);
    let minutes = cx.date().since(info.submitted).as_secs() / 60;
    let bucket = cx.settings().age_buckets.iter().rfind(|&&age| u64::from(age) <= minutes);
    counts.running_by_age.insert(bucket.copied().unwrap_or(0), counts.apps.running);
    counts
}

/// The counts of each user in each leaf.
pub type UserCounts = BTreeMap<(QueuePath, UserName), QueueCounts>;

/// The counts of the applications that have ended in each leaf, or have been moved out of it.
#[derive(Clone, Default)]
pub(super) struct PastCounts {
    of_queues: Arc<BTreeMap<QueuePath, QueueCounts>>,
    of_users: Arc<UserCounts>,
}

impl PastCounts {
    pub fn add_ended(&mut self, report: &AppReport, tally: &Tally) {
        let counts = tally.counts(Some(report.state), report.unmanaged, &report.preempted);
        self.add(report.queue.path(), &report.user, &counts);
    }

    fn add(&mut self, leaf: Option<&QueuePath>, user: &UserName, counts: &QueueCounts) {
        let sums = Arc::make_mut(&mut self.of_queues);
        let has_room =
            |leaf: &&QueuePath| sums.len() < MOST_QUEUES_COUNTED || sums.contains_key(*leaf);
        let queue = leaf.filter(has_room).cloned().unwrap_or_else(QueuePath::root);
        sums.entry(queue.clone()).or_default().add(counts);

        let pair = (queue, user.clone());
        if self.of_users.len() < MOST_USERS_COUNTED || self.of_users.contains_key(&pair) {
            Arc::make_mut(&mut self.of_users).entry(pair).or_default().add(counts);
        }
    }
}

impl Apps {
    /// Leaves the totals of an application that has just been moved with its former queue.
    pub fn count_move(&mut self, key: AppKey, from: &QueuePath) {
        let LiveApp { info, tally, .. } = &mut *self.live[key];
        let totals = tally.totals(info.unmanaged, &info.preempted);
        self.past_counts.add(Some(from), &info.user, &totals);
        tally.left_behind.get_or_insert_default().add(&totals);
    }

    /// Fills in the counts of `top` and all below it.
    pub fn add_counts(&self, top: &mut QueueReport, cx: &Context) {
        let queues = top.flatten().into_iter();
        let mut sums: BTreeMap<QueuePath, QueueCounts> =
            queues.map(|queue| (queue.path.clone(), QueueCounts::default())).collect();
        let mut add = |leaf: &QueuePath, counts: &QueueCounts| {
            for path in leaf.upward() {
                sums.get_mut(path).into_iter().for_each(|sum| sum.add(counts));
            }
        };
        let past = self.past_counts.of_queues.range(top.path.clone()..);
        let past = past.take_while(|(leaf, _)| leaf.as_str().starts_with(top.path.as_str()));
        past.for_each(|(leaf, counts)| add(leaf, counts));
        let inside = cx.scheduler.reports().apps_in(top.path.as_str()).unwrap_or_default();
        for live in inside.into_iter().filter_map(|id| self.live(id)) {
            add(&live.info.queue.path_or_root(), &counts_of_live(live, cx));
        }
        fill(top, &mut sums);
    }

    pub fn user_counts(&self, cx: &Context) -> UserCounts {
        let mut sums = UserCounts::clone(&self.past_counts.of_users);
        for live in self.all_live() {
            let pair = (live.info.queue.path_or_root(), live.info.user.clone());
            sums.entry(pair).or_default().add(&counts_of_live(live, cx));
        }
        sums
    }
}

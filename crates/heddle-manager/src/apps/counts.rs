//! What has happened in each queue. Live applications are counted only when someone asks.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{
    AppCounts, AppReport, AppState, ContainerCounts, Preempted, QueueCounts, QueuePath,
    QueueReport, UserName,
};

use super::{Apps, LiveApp};
use crate::context::Context;

/// Queues that are made on demand have no end of names. Past this many, the rest count in the root.
const MOST_QUEUES_COUNTED: usize = 100_000;
/// Nor have users. Past this many pairs of a leaf and a user, new pairs are not counted.
const MOST_USERS_COUNTED: usize = 100_000;

/// The counts of one application. `end` is its final state, if it has ended.
fn counts_of(
    end: Option<AppState>,
    unmanaged: bool,
    preempted: &Preempted,
    containers: ContainerCounts,
) -> QueueCounts {
    let mut apps = AppCounts::default();
    *match end {
        Some(AppState::Finished) => &mut apps.finished,
        Some(AppState::Failed) => &mut apps.failed,
        Some(AppState::Killed) => &mut apps.killed,
        _ if containers == ContainerCounts::default() => &mut apps.pending,
        _ => &mut apps.running,
    } = 1;
    QueueCounts {
        apps,
        unmanaged_apps: if unmanaged { apps } else { AppCounts::default() },
        running_by_age: BTreeMap::new(),
        containers,
        preempted: preempted.clone(),
    }
}

fn fill(queue: &mut QueueReport, counts: &mut BTreeMap<QueuePath, QueueCounts>) {
    queue.counts = counts.remove(&queue.path).unwrap_or_default();
    queue.children.iter_mut().for_each(|child| fill(child, counts));
}

fn counts_of_live(live: &LiveApp, cx: &Context) -> QueueCounts {
    let info = &live.info;
    let mut counts = counts_of(None, info.unmanaged, &info.preempted, live.counts);
    let minutes = cx.date().since(info.submitted).as_secs() / 60;
    let bucket = cx.settings().age_buckets.iter().rfind(|&&age| u64::from(age) <= minutes);
    counts.running_by_age.insert(bucket.copied().unwrap_or(0), counts.apps.running);
    counts
}

/// The counts of each user in each leaf.
pub type UserCounts = BTreeMap<(QueuePath, UserName), QueueCounts>;

/// The counts of the applications that have ended, by the leaf that they ended in.
#[derive(Clone, Default)]
pub(super) struct PastCounts {
    of_queues: Arc<BTreeMap<QueuePath, QueueCounts>>,
    of_users: Arc<UserCounts>,
}

impl PastCounts {
    pub fn add(&mut self, report: &AppReport, containers: ContainerCounts) {
        let sums = Arc::make_mut(&mut self.of_queues);
        let has_room =
            |leaf: &&QueuePath| sums.len() < MOST_QUEUES_COUNTED || sums.contains_key(*leaf);
        let queue = report.queue.path().filter(has_room).cloned().unwrap_or_else(QueuePath::root);
        let counts = counts_of(Some(report.state), report.unmanaged, &report.preempted, containers);
        sums.entry(queue.clone()).or_default().add(&counts);

        let pair = (queue, report.user.clone());
        if self.of_users.len() < MOST_USERS_COUNTED || self.of_users.contains_key(&pair) {
            Arc::make_mut(&mut self.of_users).entry(pair).or_default().add(&counts);
        }
    }
}

impl Apps {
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

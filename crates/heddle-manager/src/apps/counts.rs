//! What has happened in each queue. Live applications are counted only when someone asks.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{
    AppCounts, AppReport, AppState, ContainerCounts, Preempted, QueueCounts, QueuePath,
    QueueReport, Timestamp,
};

use super::Apps;

/// Queues that are made on demand have no end of names. Past this many, the rest count in the root.
const MOST_QUEUES_COUNTED: usize = 100_000;
/// Where [`QueueCounts::running_by_age`] goes on to the next.
const AGES_IN_MINUTES: [u64; 3] = [60, 300, 1440];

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
        running_by_age: [0; 4],
        containers,
        preempted: preempted.clone(),
    }
}

fn fill(queue: &mut QueueReport, counts: &mut BTreeMap<QueuePath, QueueCounts>) {
    queue.counts = counts.remove(&queue.path).unwrap_or_default();
    queue.children.iter_mut().for_each(|child| fill(child, counts));
}

/// The counts of the applications that have ended, by the leaf that they ended in.
#[derive(Clone, Default)]
pub(super) struct PastCounts(Arc<BTreeMap<QueuePath, QueueCounts>>);

impl PastCounts {
    pub fn add(&mut self, report: &AppReport, containers: ContainerCounts) {
        let sums = Arc::make_mut(&mut self.0);
        let has_room =
            |leaf: &&QueuePath| sums.len() < MOST_QUEUES_COUNTED || sums.contains_key(*leaf);
        let queue = report.queue.path().filter(has_room).cloned().unwrap_or_else(QueuePath::root);
        let counts = counts_of(Some(report.state), report.unmanaged, &report.preempted, containers);
        sums.entry(queue).or_default().add(&counts);
    }
}

impl Apps {
    /// Fills in the counts of `top` and all below it.
    pub fn add_counts(&self, top: &mut QueueReport, date: Timestamp) {
        let queues = top.flatten().into_iter();
        let mut sums: BTreeMap<QueuePath, QueueCounts> =
            queues.map(|queue| (queue.path.clone(), QueueCounts::default())).collect();
        let mut add = |leaf: &QueuePath, counts: &QueueCounts| {
            for path in leaf.upward() {
                sums.get_mut(path).into_iter().for_each(|sum| sum.add(counts));
            }
        };
        self.past_counts.0.iter().for_each(|(leaf, counts)| add(leaf, counts));
        for live in self.all_live() {
            let info = &live.info;
            let mut counts = counts_of(None, info.unmanaged, &info.preempted, live.counts);
            let minutes = date.since(info.submitted).as_secs() / 60;
            counts.running_by_age[AGES_IN_MINUTES.partition_point(|&age| age <= minutes)] =
                counts.apps.running;
            add(&info.queue.path_or_root(), &counts);
        }
        fill(top, &mut sums);
    }
}

//! What has happened in each queue. Live applications are counted only when someone asks.

use std::collections::BTreeMap;

use heddle_model::{
    AppCounts, AppReport, AppState, ContainerCounts, QueueCounts, QueuePath, QueueReport,
};

use crate::Manager;

/// Queues that are made on demand have no end of names. Past this many, the rest count in the root.
const MOST_QUEUES_COUNTED: usize = 100_000;
/// Where [`QueueCounts::running_by_age`] goes on to the next.
const AGES_IN_MINUTES: [u64; 3] = [60, 300, 1440];

fn counts_of(report: &AppReport, containers: ContainerCounts) -> QueueCounts {
    let mut apps = AppCounts::default();
    *match report.state {
        AppState::Finished => &mut apps.finished,
        AppState::Failed => &mut apps.failed,
        AppState::Killed => &mut apps.killed,
        _ if containers == ContainerCounts::default() => &mut apps.pending,
        _ => &mut apps.running,
    } = 1;
    QueueCounts {
        apps,
        unmanaged_apps: if report.unmanaged { apps } else { AppCounts::default() },
        running_by_age: [0; 4],
        containers,
        preempted: report.preempted.clone(),
    }
}

fn fill(queue: &mut QueueReport, counts: &mut BTreeMap<QueuePath, QueueCounts>) {
    queue.counts = counts.remove(&queue.path).unwrap_or_default();
    queue.children.iter_mut().for_each(|child| fill(child, counts));
}

impl Manager {
    pub(crate) fn count_ended(&mut self, report: &AppReport, containers: ContainerCounts) {
        let has_room = |queue: &&QueuePath| {
            self.past_counts.len() < MOST_QUEUES_COUNTED || self.past_counts.contains_key(*queue)
        };
        let queue = report.queue.path().filter(has_room).cloned().unwrap_or_else(QueuePath::root);
        self.past_counts.entry(queue).or_default().add(&counts_of(report, containers));
    }

    /// Fills in the counts of `top` and all below it.
    pub(crate) fn add_counts(&self, top: &mut QueueReport) {
        let queues = top.flatten().into_iter();
        let mut sums: BTreeMap<QueuePath, QueueCounts> =
            queues.map(|queue| (queue.path.clone(), QueueCounts::default())).collect();
        let mut add = |leaf: &QueuePath, counts: &QueueCounts| {
            for path in leaf.upward() {
                sums.get_mut(path).into_iter().for_each(|sum| sum.add(counts));
            }
        };
        self.past_counts.iter().for_each(|(leaf, counts)| add(leaf, counts));
        for (app, live) in self.apps.values().filter_map(|app| Some((app, app.live.as_ref()?))) {
            let mut counts = counts_of(&app.report, live.counts);
            let minutes = self.date.since(app.report.submitted).as_secs() / 60;
            counts.running_by_age[AGES_IN_MINUTES.partition_point(|&age| age <= minutes)] =
                counts.apps.running;
            add(&app.report.queue.path_or_root(), &counts);
        }
        fill(top, &mut sums);
    }
}

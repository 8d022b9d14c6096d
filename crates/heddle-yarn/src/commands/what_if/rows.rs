//! The comparison as rows of text, for the terminal and the page alike.

use std::collections::BTreeMap;

use heddle_sim::what_if::{Figures, Report, Run, Spread};

use super::words::{self, NOTHING};

const COLUMNS: [&str; 8] = [
    "Finished",
    "Wait to start",
    "Wait for a task",
    "Time to finish",
    "Memory used",
    "Below guarantee",
    "Preempted",
    "Why it waited",
];
pub const LEGEND: &str = "Times are the median / the 95th percentile. Memory used is the average percentage of the cluster's memory.";

/// The cluster, a queue or a user.
pub struct Subject<'r> {
    pub name: &'r str,
    /// Each run that has it.
    pub runs: Vec<(&'r Run, &'r Figures)>,
}

/// Queues or users, with the number of those that there was no room for.
pub struct Listing<'r> {
    pub subjects: Vec<Subject<'r>>,
    pub left_out: usize,
}

/// What really happened comes first.
pub fn runs(report: &Report) -> impl Iterator<Item = &Run> {
    report.recorded.iter().chain(&report.runs)
}

/// The whole cluster comes first, as the root.
pub fn queues(report: &Report, most: usize) -> Listing<'_> {
    let mut queues = listing(report, |run| &run.queues, most);
    let runs = runs(report).map(|run| (run, &run.cluster)).collect();
    queues.subjects.insert(0, Subject { name: "root", runs });
    queues
}

pub fn users(report: &Report, most: usize) -> Listing<'_> {
    listing(report, |run| &run.users, most)
}

/// The rows by name. If there are over `most`, it keeps those that waited longest in any run.
fn listing(
    report: &Report,
    part: fn(&Run) -> &BTreeMap<String, Figures>,
    most: usize,
) -> Listing<'_> {
    let mut by_name: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for run in runs(report) {
        for (name, figures) in part(run) {
            by_name.entry(name).or_default().push((run, figures));
        }
    }
    let mut subjects: Vec<_> =
        by_name.into_iter().map(|(name, runs)| Subject { name, runs }).collect();
    let left_out = subjects.len().saturating_sub(most);
    subjects.sort_by_cached_key(|subject| {
        let waited = subject.runs.iter().map(|(_, own)| own.waited_s.values().sum::<f64>() as u64);
        std::cmp::Reverse(waited.max())
    });
    subjects.truncate(most);
    subjects.sort_by_cached_key(|subject| subject.name.split('.').collect::<Vec<_>>());
    Listing { subjects, left_out }
}

impl Listing<'_> {
    /// The headings, and the index into [`cells`], of the columns that have something to say.
    pub fn columns(&self) -> Vec<(&'static str, usize)> {
        let runs = self.subjects.iter().flat_map(|subject| &subject.runs);
        let rows: Vec<_> = runs.map(|(_, figures)| cells(figures)).collect();
        let has_content = |(_, index): &(_, usize)| rows.iter().any(|row| row[*index] != NOTHING);
        COLUMNS.into_iter().zip(0..).filter(has_content).collect()
    }
}

/// The text of each column.
pub fn cells(figures: &Figures) -> [String; 8] {
    let spread = |spread: Option<Spread>| {
        spread.map(|times| format!("{} / {}", words::time(times.median), words::time(times.p95)))
    };
    let lost = || format!("{} ({})", figures.preempted, words::work(figures.work_lost_mib_s));
    [
        Some(format!("{} of {}", figures.finished, figures.applications)),
        spread(figures.start_wait_s),
        spread(figures.task_wait_s),
        spread(figures.time_to_finish_s),
        Some(words::percent(figures.memory_utilisation)),
        figures.below_guarantee_s.map(words::time),
        (figures.preempted > 0).then(lost),
        Some(words::reasons(figures)),
    ]
    .map(|cell| cell.unwrap_or_else(|| NOTHING.to_owned()))
}

pub fn left_out(count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} more, which waited less, are only in --json."))
}

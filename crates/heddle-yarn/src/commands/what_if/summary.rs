//! The top of the page: the whole cluster's figures, and how each proposal changes them.

use heddle_sim::what_if::{Report, Run};
use maud::{Markup, html};

use super::{rows, words};

/// A difference of less than this part is not marked as better or worse.
const LEAST_CHANGE: f64 = 0.05;

/// A headline figure.
struct Measure {
    name: &'static str,
    value: fn(&Run) -> Option<f64>,
    show: fn(f64) -> String,
    /// Whether less is better, or `None` if neither way is.
    less_is_better: Option<bool>,
}

fn measures() -> [Measure; 9] {
    let time = |name, value| Measure { name, value, show: words::time, less_is_better: Some(true) };
    [
        Measure {
            name: "Applications finished",
            value: |run| Some(run.cluster.finished as f64),
            show: |count| count.to_string(),
            less_is_better: Some(false),
        },
        time("Wait to start, median", |run| Some(run.cluster.start_wait_s?.median)),
        time("Wait to start, 95th percentile", |run| Some(run.cluster.start_wait_s?.p95)),
        time("Wait for a task, 95th percentile", |run| Some(run.cluster.task_wait_s?.p95)),
        time("Time to finish, median", |run| Some(run.cluster.time_to_finish_s?.median)),
        time("Time to finish, 95th percentile", |run| Some(run.cluster.time_to_finish_s?.p95)),
        time("Length of the run", |run| Some(run.duration_s)),
        Measure {
            name: "Memory in use",
            value: |run| Some(run.cluster.memory_utilisation),
            show: words::percent,
            less_is_better: None,
        },
        Measure {
            name: "Work lost to preemption",
            value: |run| Some(run.cluster.work_lost_mib_s as f64),
            show: |lost| words::work(lost as u64),
            less_is_better: Some(true),
        },
    ]
}

impl Measure {
    fn change(&self, run: &Run, first: &Run) -> Option<Markup> {
        let (new, old) = ((self.value)(run)?, (self.value)(first)?);
        let difference = (self.show)((new - old).abs());
        let is_marked = (new - old).abs() > old * LEAST_CHANGE;
        let class = self
            .less_is_better
            .filter(|_| is_marked)
            .map(|less| if less == (new < old) { "better" } else { "worse" });
        (difference != (self.show)(0.0)).then(|| {
            html! { small class=[class] { (if new < old { "−" } else { "+" }) (difference) } }
        })
    }
}

pub fn render(report: &Report) -> Markup {
    let proposals = if report.recorded.is_some() { 2.. } else { 1.. };
    let first = |column| report.runs.first().filter(|_| proposals.contains(&column));
    html! {
        .card {
            table.summary {
                thead { tr { td {} @for run in rows::runs(report) { th { (run.name) } td {} } } }
                tbody {
                    @for measure in measures() {
                        tr {
                            th.name { (measure.name) }
                            @for (column, run) in rows::runs(report).enumerate() {
                                td { ((measure.value)(run).map_or(words::NOTHING.to_owned(), measure.show)) }
                                td.name {
                                    (first(column).and_then(|first| measure.change(run, first)).unwrap_or_default())
                                }
                            }
                        }
                    }
                }
            }
            @if report.runs.iter().any(|run| !run.notes.is_empty()) {
                ul {
                    @for run in &report.runs {
                        @for note in &run.notes { li { b { (run.name) ": " } (note) } }
                    }
                }
            }
        }
    }
}

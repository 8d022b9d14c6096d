//! The comparison as one page, with no script and nothing to fetch. `maud` escapes all text.

use heddle_sim::what_if::{Figures, Report};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::{self, Scale};
use super::rows::{self, LEGEND, Listing, Subject};
use super::{summary, words};

const MOST_CHARTS: usize = 60;
const MOST_ROWS: usize = 500;

const STYLE: &str = "
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2430; --soft: #5d6878;
  --line: #e1e5eb; --used: #3f7fc4; --waiting: #f5dcae; --good: #14733d; --bad: #c0342b }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --card: #1b212a; --ink: #e6eaf0;
  --soft: #9aa5b5; --line: #2e3744; --used: #4c8ed6; --waiting: #5b4a28; --good: #5fcf8d; --bad: #ff7b72 } }
body { margin: 0 auto; padding: 28px 24px 56px; max-width: 1280px; background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 26px } h2 { margin: 36px 0 6px; font-size: 19px }
h3 { margin: 0 0 8px; font-size: 16px } h1, h3, p, li, figcaption { overflow-wrap: anywhere }
p { margin: 4px 0 12px } p, figcaption, thead, small { color: var(--soft) }
.card { margin: 0 0 12px; padding: 14px 18px; background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; overflow-x: auto; break-inside: avoid }
.beside { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(280px, 1fr); gap: 12px; overflow-x: auto }
.summary { font-size: 15px } .summary td { font-weight: 600 } .summary tbody th, small { font-weight: 400 }
.summary thead th { color: var(--ink); font-size: 16px; font-weight: 700 }
.better { color: var(--good) } .worse { color: var(--bad) }
ul { margin: 8px 0 0; padding-left: 18px }
figure { margin: 0; max-width: 760px } figcaption { font-size: 13px } figcaption b { color: var(--ink) }
svg { display: block; width: 100% } svg text { font-size: 12px; fill: var(--soft) }
.grid { stroke: var(--line) } .used { fill: var(--used) } .waiting { fill: var(--waiting) }
.guarantee { fill: none; stroke: var(--ink); stroke-width: 1.4; stroke-dasharray: 5 3 }
.below { stroke: var(--bad); stroke-width: 5 }
.key { margin-right: 18px; white-space: nowrap } .key svg { display: inline; width: 22px; margin-right: 6px }
table { width: 100%; border-collapse: collapse; font-size: 13.5px; white-space: nowrap }
th, td { padding: 3px 8px; text-align: right } thead th { font-weight: 500 }
tbody { border-top: 1px solid var(--line) } tbody th { vertical-align: top }
.name, tr > :last-child { text-align: left } .recorded { color: var(--soft) }
";

fn caption(name: &str, figures: Option<&Figures>) -> Markup {
    html! {
        figcaption {
            b { (name) }
            @if let Some(time) = figures.and_then(|figures| figures.below_guarantee_s) {
                " · " (words::time(time)) " below guarantee"
            }
            br;
            @match figures {
                None => "No application ran here.",
                Some(figures) if figures.waited_s.is_empty() => "Nothing waited.",
                Some(figures) => { "Why it waited: " (words::reasons(figures)) }
            }
        }
    }
}

fn charts(report: &Report, queue: &Subject) -> Markup {
    let timelines = || report.runs.iter().filter_map(|run| run.timeline.as_ref());
    let longest = report.runs.iter().map(|run| run.duration_s).fold(0.0, f64::max);
    let all: Vec<_> = timelines().filter_map(|timeline| timeline.queues.get(queue.name)).collect();
    let scale = Scale::new(longest, all.iter().copied());
    html! {
        @if !all.is_empty() {
            section.card {
                h3 { (queue.name) }
                .beside {
                    @for (run, timeline) in report.runs.iter().zip(timelines()) {
                        figure {
                            @let figures = if queue.name == "root" { Some(&run.cluster) } else { run.queues.get(queue.name) };
                            (caption(&run.name, figures))
                            @if let Some(series) = timeline.queues.get(queue.name) {
                                @let title = format!("Memory of {} under {}", queue.name, run.name);
                                (chart::draw(series, timeline.step_s, run.duration_s, &scale, &title))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn table(heading: &str, listing: &Listing) -> Markup {
    let columns = listing.columns();
    html! {
        .card {
            table {
                thead { tr { th.name { (heading) } th.name { "Conf" } @for (name, _) in &columns { th { (name) } } } }
                @for subject in &listing.subjects {
                    tbody {
                        @for (index, (run, figures)) in subject.runs.iter().enumerate() {
                            @let is_recorded = run.timeline.is_none();
                            tr {
                                @if index == 0 { th.name rowspan=(subject.runs.len()) { (subject.name) } }
                                td.name.recorded[is_recorded] { (run.name) }
                                @let cells = rows::cells(figures);
                                @for (_, column) in &columns { td.recorded[is_recorded] { (cells[*column]) } }
                            }
                        }
                    }
                }
            }
        }
        @if let Some(note) = rows::left_out(listing.left_out) { p { (note) } }
    }
}

pub fn render(report: &Report) -> String {
    let names: Vec<&str> = report.runs.iter().map(|run| run.name.as_str()).collect();
    let title = format!("What if: {}", names.join(" or "));
    let charted = rows::queues(report, MOST_CHARTS);
    let key = [
        ("used", "M0 0H22V12H0Z", "held"),
        ("waiting", "M0 0H22V12H0Z", "asked for and waiting"),
        ("guarantee", "M0 6H22", "guarantee"),
        ("below", "M0 6H22", "waiting while below its guarantee"),
    ];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                p { (words::workload(&report.workload)) }
                (summary::render(report))
                h2 { "Memory over time" }
                p {
                    @for (class, shape, meaning) in key {
                        span.key { svg viewBox="0 0 22 12" aria-hidden="true" { path class=(class) d=(shape) {} } (meaning) } " "
                    }
                }
                @for queue in &charted.subjects { (charts(report, queue)) }
                @if let Some(note) = rows::left_out(charted.left_out) { p { (note) } }
                h2 { "Queues" }
                p { (LEGEND) }
                (table("Queue", &rows::queues(report, MOST_ROWS)))
                h2 { "Users" }
                (table("User", &rows::users(report, MOST_ROWS)))
                h2 { "What was assumed" }
                .card { ul { @for assumption in &report.workload.assumptions { li { (assumption) } } } }
            }
        }
    };
    page.into_string()
}

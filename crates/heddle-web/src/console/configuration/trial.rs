//! A draft on the cluster's recent demand: who gains, and who pays.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_server::editing::{Figures, Trial};
use maud::{Markup, html};

use super::REVIEW;
use crate::console::frame::Section;
use crate::console::page::{Page, Shown};
use crate::console::{parts, words};

const MOST_ROWS: usize = 15;
/// A smaller change of the time that someone waits in all is not listed: in seconds, and as a part of it.
const LEAST_CHANGE: (f64, f64) = (1.0, 0.02);

pub async fn show(page: Page) -> Shown {
    let (editor, server) = (page.editor.clone()?, &page.context.server);
    let trial = server.trial(&editor, &server.merged(Some(&editor)).await?.draft().fingerprint());
    page.show(Section::Configuration, "Trial", move |_| {
        Ok(html! {
            div #live data-ended[!matches!(trial, Some(Trial::Running(_)))] {
                header.title { h1 { "Your draft on last week's workload" } a.button.primary href=(REVIEW) { "Back to the review" } }
                section.card {
                    @match &trial {
                        Some(trial) => (outcome(trial)),
                        None => (parts::nothing("Your draft has not been tried as it is now.")),
                    }
                }
            }
        })
    })
    .await
}

pub fn outcome(trial: &Trial) -> Markup {
    let (period, report) = match trial {
        Trial::Running(part) => {
            return html! { p { progress value=(part) {} " " a href="/cluster/trial" { "The simulation is running" } "." } };
        }
        Trial::Failed(why) => {
            return html! { p.notice.bad.lines role="alert" { (parts::prose(why)) } };
        }
        Trial::Done { period, report } => (period, report),
    };
    let [now, then] = [&report.runs[0], &report.runs[1]];
    // A parent's figures repeat those of its queues.
    let parents: BTreeSet<&str> = now
        .queues
        .keys()
        .chain(then.queues.keys())
        .filter_map(|path| Some(path.rsplit_once('.')?.0))
        .collect();
    let mut moved = movers("Queue", [&now.queues, &then.queues]);
    moved.retain(|own| !parents.contains(own.name));
    moved.extend(movers("User", [&now.users, &then.users]));
    moved.sort_by(|a, b| b.weight().abs().total_cmp(&a.weight().abs()));
    let (pay, gain): (Vec<&Mover>, Vec<&Mover>) = moved.iter().partition(|own| own.weight() > 0.0);
    html! {
        p {
            "The " (words::count(report.workload.applications, "application")) " of the last "
            (words::duration(*period)) " were simulated under the settings in force, and under your draft."
        }
        (table(&[&Mover { kind: "", name: "The whole cluster", sides: [now, then].map(|run| Some(&run.cluster)) }]))
        @for (title, all) in [("Better off", gain), ("Worse off", pay)] {
            h3 { (title) }
            @if all.is_empty() { p.soft { "Nobody." } } @else { (table(&all)) }
        }
        details {
            summary { "What was assumed" }
            ul { @for line in report.workload.assumptions.iter().chain(&then.notes) { li { (line) } } }
        }
    }
}

struct Mover<'a> {
    kind: &'static str,
    name: &'a str,
    sides: [Option<&'a Figures>; 2],
}

fn waited(side: Option<&Figures>) -> f64 {
    side.map_or(0.0, |own| own.waited_s.values().sum())
}

fn unfinished(side: Option<&Figures>) -> u64 {
    side.map_or(0, |own| own.applications.saturating_sub(own.finished))
}

impl Mover<'_> {
    /// How much it pays. An application that no longer runs outweighs any wait.
    fn weight(&self) -> f64 {
        let [before, after] = self.sides.map(waited);
        let [lost, now_lost] = self.sides.map(|side| unfinished(side) as f64);
        let is_noticed = (after - before).abs() >= LEAST_CHANGE.0.max(before * LEAST_CHANGE.1);
        (now_lost - lost) * 1e12 + if is_noticed { after - before } else { 0.0 }
    }
}

fn movers<'a>(kind: &'static str, sides: [&'a BTreeMap<String, Figures>; 2]) -> Vec<Mover<'a>> {
    let names = BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys()));
    let all =
        names.into_iter().map(|name| Mover { kind, name, sides: sides.map(|side| side.get(name)) });
    all.filter(|own| own.weight() != 0.0).collect()
}

fn table(all: &[&Mover]) -> Markup {
    let time = |seconds: f64| words::duration(Duration::from_secs(seconds.round() as u64));
    type Column<'a> = &'a dyn Fn(Option<&Figures>) -> String;
    let columns: [Column; 5] = [
        &|side| time(waited(side)),
        &|side| side.and_then(|own| own.start_wait_s).map_or("–".to_owned(), |own| time(own.p95)),
        &|side| {
            side.and_then(|own| own.time_to_finish_s).map_or("–".to_owned(), |own| time(own.mean))
        },
        &|side| words::number(side.map_or(0, |own| own.preempted)),
        &|side| words::number(unfinished(side)),
    ];
    let rows = html! {
        @for own in all.iter().take(MOST_ROWS) {
            tr {
                th.subject scope="row" { span.clip { span.soft { (own.kind) } " " (own.name) } }
                @for column in columns {
                    @let [before, after] = own.sides.map(column);
                    td.figure { (parts::before_and_after(&before, &after)) }
                }
            }
        }
    };
    let headings = [
        "Who",
        "Total wait#",
        "95% started within#",
        "Mean time to finish#",
        "Containers preempted#",
        "Refused or unfinished#",
    ];
    html! {
        (parts::table(&headings, rows))
        @if all.len() > MOST_ROWS { p.soft { (all.len() - MOST_ROWS) " more are affected less." } }
    }
}

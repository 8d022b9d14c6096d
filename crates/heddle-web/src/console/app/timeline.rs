//! What an application asked for and held, and why it waited when.

use std::time::Duration;

use heddle_history::{Level, Life};
use maud::{Markup, html};

use super::View;
use crate::console::chart::{Chart, Layer, percent_of};
use crate::console::page::Page;
use crate::console::{parts, words};

const WAITS_A_PAGE: usize = 10;
const MOST_MARKS: usize = 500;
const LEAST_WAIT: Duration = Duration::from_secs(1);

pub fn draw(page: &Page, view: &View) -> Markup {
    let life: &Life = match &view.life {
        Ok(life) if !life.levels.is_empty() => life,
        Ok(_) if view.app.state.has_ended() => {
            return parts::nothing("The history has no detail of it.");
        }
        Ok(_) => return parts::nothing("The application has only just been submitted."),
        Err(why) => return parts::nothing(&format!("There is no timeline: {why}.")),
    };
    let last = life.levels.keys().next_back().copied().unwrap_or_default();
    let end = if view.app.state.has_ended() || !page.param("before").is_empty() {
        last
    } else {
        page.now
    };
    let time = life.cut_at.unwrap_or(view.app.submitted)..end;
    let layer = |name: &str, class: &str, amount: fn(&Level) -> i64| {
        let ends = life.levels.keys().skip(1).copied().chain([end]);
        let steps = life
            .levels
            .iter()
            .zip(ends)
            .map(|((start, level), end)| (*start..end, amount(level) as f64));
        Layer { name: name.to_owned(), class: class.to_owned(), steps: steps.collect() }
    };
    let chart = Chart {
        title: "Memory",
        layers: vec![
            layer("held", "used", |own| own.held[0]),
            layer("asked for, and not given yet", "over", |own| own.pending[0]),
        ],
        ends: [time.start, time.end].map(parts::time),
        ceiling: Vec::new(),
        time: time.clone(),
    };
    let mut waits = life.waits();
    waits.retain(|(own, _)| own.end.since(own.start) >= LEAST_WAIT);
    waits.reverse();
    let (shown, pager) = parts::paged_as(page, "waits", &waits, WAITS_A_PAGE);
    let rows = html! {
        @for (own, cause) in shown {
            tr { td { (parts::time(own.start)) } td.figure { (words::duration(own.end.since(own.start))) } td.words { (words::capital(cause)) } }
        }
    };
    html! {
        (chart.draw(|memory| words::memory(memory as i64)))
        @if waits.is_empty() { p.soft { "No wait of a second or more was seen." } } @else {
            h3 { "When it waited, and for what" }
            svg.bar aria-hidden="true" {
                rect.rail y="9" width="100%" height="2" {}
                @for (own, cause) in waits.iter().take(MOST_MARKS) {
                    @let [from, to] = [own.start, own.end].map(|own| percent_of(own, &time));
                    rect.over.cut x=(format!("{from:.2}%")) width=(format!("{:.2}%", (to - from).max(0.2))) y="4" height="12" {
                        title { "For " (cause) }
                    }
                }
            }
            (parts::table(&["From", "How long#", "Waited for"], rows)) (pager)
        }
    }
}

//! Who used what in a period, as a chart, a table and CSV.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use heddle_history::{Grouping, UsageRow, UsageStep, usage_csv};
use heddle_model::Timestamp;
use heddle_server::UsageOverTime;
use maud::{Markup, html};

use super::chart::{Bar, Chart, Layer, series_class};
use super::frame::Section;
use super::page::{Page, Shown};
use super::period::{Period, partial_notice};
use super::{link, parts, words};
use crate::answer::heavy;

const ROWS_A_PAGE: usize = 50;
/// The chart names so many of the largest, and sums the rest.
const NAMED: usize = 5;

fn grouping(page: &Page) -> Grouping {
    if page.param("by") == "queue" { Grouping::Queue } else { Grouping::User }
}

pub async fn show(page: Page) -> Shown {
    let (period, by) = (Period::of(&page)?, grouping(&page));
    let usage =
        page.context.server.usage_over_time(period.usage(by), page.context.caller.clone()).await?;
    page.show(Section::Usage, "Usage", move |page| {
        let choices =
            [("user", "User"), ("queue", "Queue")].map(|(value, text)| (value, text.to_owned()));
        Ok(html! {
            header.title {
                h1 { "Usage" }
                a.button href=(period.link(page, "/cluster/past", &[])) { "Applications in this period" }
            }
            (period.form(page, parts::select(page, "by", "By", choices)))
            (card(page, &period, by, &usage))
        })
    })
    .await
}

pub async fn csv(page: Page) -> Shown {
    let (period, by) = (Period::of(&page)?, grouping(&page));
    let rows = page.context.server.usage(period.usage(by), page.context.caller.clone()).await?;
    let name = format!("attachment; filename=\"usage-by-{}.csv\"", by.name());
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (CONTENT_DISPOSITION, name)];
    Ok((headers, heavy(move || usage_csv(by, &rows)).await?).into_response())
}

pub fn card(page: &Page, period: &Period, by: Grouping, usage: &UsageOverTime) -> Markup {
    html! {
        (partial_notice(usage.is_whole))
        section #usage.card {
            header {
                h2 { "Usage by " (by.name()) }
                a download href=(period.link(page, "/cluster/usage.csv", &[("by", by.name())])) { "Download as CSV" }
            }
            @if usage.rows.is_empty() {
                (parts::nothing(if usage.is_whole { "Nothing was used in that time." } else { "Any use in that time is hidden from you." }))
            }
            @else { (chart(page, period, usage)) (table(page, period, by, &usage.rows)) }
        }
    }
}

fn chart(page: &Page, period: &Period, usage: &UsageOverTime) -> Markup {
    let end = period.until.unwrap_or(i64::MAX).min(page.now.millis());
    let steps = Vec::from_iter(usage.steps.iter().filter(|step| step.time.start < end));
    let named = BTreeMap::from_iter(usage.rows.iter().take(NAMED).map(|row| &row.key).zip(0..));
    let layer = |place: usize| {
        let mean = |step: &&UsageStep| {
            let own = step
                .rows
                .iter()
                .filter(|row| named.get(&row.key).copied().unwrap_or(NAMED) == place);
            let (from, to) = (step.time.start, step.time.end.min(end));
            let mean =
                own.map(|row| row.memory_mib_s as f64).sum::<f64>() * 1000.0 / (to - from) as f64;
            (Timestamp::of_millis(from)..Timestamp::of_millis(to), mean)
        };
        let name =
            if place < NAMED { usage.rows[place].key.clone() } else { "all others".to_owned() };
        Layer { name, class: series_class(place), steps: steps.iter().map(mean).collect() }
    };
    let start = steps.first().map_or(period.since, |first| first.time.start);
    let time = Timestamp::of_millis(start)..Timestamp::of_millis(end);
    let chart = Chart {
        title: match steps.iter().map(|step| step.time.end - step.time.start).max().unwrap_or(0)
            / 3_600_000
        {
            ..=1 => "Allocated memory, hourly average",
            2..=25 => "Allocated memory, daily average",
            _ => "Allocated memory, weekly average",
        },
        layers: (0..usage.rows.len().min(NAMED + 1)).map(layer).collect(),
        ends: [time.start, time.end].map(|time| period.label(time)),
        ceiling: Vec::new(),
        time,
    };
    html! { div.tall { (chart.draw(|memory| words::memory(memory.ceil() as i64))) } }
}

fn table(page: &Page, period: &Period, by: Grouping, all: &[UsageRow]) -> Markup {
    let (others, (shown, pager)) =
        (UsageRow::other_types(all), parts::paged(page, all, ROWS_A_PAGE));
    let total: i64 = all.iter().map(|row| row.memory_mib_s).sum();
    let time = |seconds: f64| words::duration(Duration::from_secs(seconds.round() as u64));
    let rows = html! {
        @for row in shown {
            @let key = Some(row.key.clone());
            @let own = if by == Grouping::User { Period { user: key, ..period.clone() } } else { Period { queue: key, ..period.clone() } };
            @let more = if by == Grouping::User {
                Period { user: None, ..period.clone() }.link(page, &link::user(&row.key), &[])
            } else {
                own.link(page, "/cluster/usage", &[])
            };
            tr {
                th scope="row" { a.clip href=(more) { (row.key) } }
                td.gauge.small { (Bar::of_limit(row.memory_mib_s, total).draw(&words::percent(row.memory_mib_s, total))) }
                @for hours in row.hours(&others) { td.figure { (words::hours(hours)) } }
                td.figure { a data-count href=(own.link(page, "/cluster/past", &[])) { (words::number(row.applications)) } }
                td.figure { (row.mean_start_wait_s.map_or("–".to_owned(), time)) }
                td.figure { (time(row.waited_s as f64)) }
                td.figure { (words::hours(row.lost_gib_hours())) }
            }
        }
    };
    let hours = ["GiB", "Vcore"].iter().chain(&others).map(|name| format!("{name}-hours#"));
    let last =
        ["Applications#", "Mean wait to start#", "Total wait#", "GiB-hours lost to preemption#"]
            .map(str::to_owned);
    let headings = Vec::from_iter(
        [words::capital(by.name()), "% of all GiB-hours".to_owned()]
            .into_iter()
            .chain(hours)
            .chain(last),
    );
    html! { (parts::table(&Vec::from_iter(headings.iter().map(String::as_str)), rows)) (pager) }
}

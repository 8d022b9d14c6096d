//! The list of applications.

use heddle_model::{AppReport, AppState, FinalStatus};
use heddle_server::{AppFilter, AppList};
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, Search};
use super::{link, words};

const APPS_A_PAGE: usize = 50;

const STATES: [(&str, &str); 8] = [
    ("", "Any"),
    ("live", "Not ended"),
    ("waiting", "Waiting for containers"),
    ("ACCEPTED", "Waiting to start"),
    ("RUNNING", "Running"),
    ("FINISHED", "Finished"),
    ("FAILED", "Failed"),
    ("KILLED", "Killed"),
];
const ORDERS: [(&str, &str); 4] =
    [("", "Newest"), ("oldest", "Oldest"), ("memory", "Most memory"), ("longest", "Longest")];

/// While an application waits, its diagnostics say why.
fn is_waiting(app: &AppReport) -> bool {
    app.state == AppState::Accepted || !app.state.has_ended() && !app.diagnostics.is_empty()
}

/// A finished application is known by how its work went.
pub fn state(app: &AppReport) -> &'static str {
    match (app.state, app.final_status) {
        (AppState::Finished, FinalStatus::Undefined) => app.state.as_str(),
        (AppState::Finished, status) => status.as_str(),
        (state, _) => state.as_str(),
    }
}

fn is_in_state(app: &AppReport, wanted: &str) -> bool {
    match wanted {
        "" => true,
        "live" => !app.state.has_ended(),
        "waiting" => is_waiting(app),
        _ => [app.state.as_str(), state(app)].iter().any(|own| own.eq_ignore_ascii_case(wanted)),
    }
}

pub fn age(page: &Page, app: &AppReport) -> std::time::Duration {
    app.finished.unwrap_or(page.now).since(app.submitted)
}

pub async fn show(page: Page) -> Shown {
    let chosen = |name| Some(page.param(name).to_owned()).filter(|value| !value.is_empty());
    let filter = AppFilter {
        queues: chosen("queue").into_iter().collect(),
        users: chosen("user").into_iter().collect(),
        ..AppFilter::default()
    };
    let read = page.context.snapshot(move |m, caller| Ok(filter.select(m, caller, usize::MAX)));
    let AppList { mut apps, total, .. } = read.await?;
    page.show(Section::Apps, "Applications", move |page| {
        let (search, state) = (Search::of(page), page.param("state"));
        apps.retain(|app| {
            is_in_state(app, state)
                && search.finds(|| {
                    let tags: String = app.tags.iter().flat_map(|tag| [" ", tag]).collect();
                    format!("{} {} {} {} {}{tags}", app.id, app.name, app.user, app.queue, app.app_type)
                })
        });
        match page.param("order") {
            "oldest" => {}
            "memory" => apps.sort_by_key(|app| std::cmp::Reverse((app.usage.allocated.memory, app.id))),
            "longest" => apps.sort_by_key(|app| std::cmp::Reverse(age(page, app))),
            _ => apps.reverse(),
        }
        let (shown, pager) = parts::paged(page, &apps, APPS_A_PAGE);
        let choices = |all: &'static [(&str, &str)]| all.iter().map(|(value, text)| (*value, (*text).to_owned()));
        let headings = ["Application", "State", "User", "Queue", "Containers#", "Memory#", "Time#", "Submitted"];
        Ok(html! {
            header.title { h1 { "Applications" } }
            (parts::filters(page, "Name, id, user, type or tag", html! {
                (parts::select(page, "state", "State", choices(&STATES)))
                (parts::text_filter(page, "queue", "Queue"))
                (parts::text_filter(page, "user", "User"))
                (parts::select(page, "order", "Order", choices(&ORDERS)))
            }))
            section #live.card {
                @if total == 0 { (parts::nothing("No application has been submitted yet.")) }
                @else if shown.is_empty() { (parts::nothing("No application matches.")) }
                @else {
                    (parts::table(&headings, html! { @for app in shown { (row(page, app)) } })) (pager)
                }
            }
        })
    })
    .await
}

fn row(page: &Page, app: &AppReport) -> Markup {
    let is_live = !app.state.has_ended();
    html! {
        tr {
            th.subject scope="row" {
                a.clip href=(link::app(app.id)) {
                    @if app.name.trim().is_empty() { (app.id) } @else { (format!("{:.200}", app.name)) }
                }
                span.clip.soft { span.id { (app.id) } " · " (app.app_type) }
                @if is_waiting(app) && !app.diagnostics.is_empty() {
                    span.reason.warn title=(format!("{:.600}", app.diagnostics)) {
                        (format!("{:.300}", app.diagnostics))
                    }
                }
            }
            td { (parts::badge(state(app))) }
            td { a.clip href=(page.link(&[("user", app.user.as_str())])) { (app.user) } }
            td { a.clip href=(page.link(&[("queue", app.queue.as_str())])) { (app.queue) } }
            @if app.is_usage_known() {
                td.figure { @if is_live { (words::number(app.usage.containers)) } }
                td.figure { @if is_live { (words::memory(app.usage.allocated.memory)) } }
            } @else {
                @for _ in 0..2 { td.figure title="You may not view this application" { "–" } }
            }
            td.figure { (words::duration(age(page, app))) }
            td { (parts::time(app.submitted)) }
        }
    }
}

//! The list of the applications that the manager has.

use std::cmp::Reverse;
use std::time::Duration;

use heddle_manager::AppBrief;
use heddle_manager::input::{GetApps, GetWaitNames};
use heddle_model::{AppId, AppReport, AppState, FinalStatus, Timestamp};
use maud::{Markup, html};

use super::census::{Census, Choice, LIVE, STARTED, UNSTARTED, WAITING};
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, Search};
use super::{link, words};
use crate::answer::heavy;

const APPS_A_PAGE: usize = 50;

const STATES: [(&str, &str); 8] = [
    ("", "Any"),
    (LIVE, "Not ended"),
    (STARTED, "Started"),
    (UNSTARTED, "Waiting to start"),
    (WAITING, "Waiting for containers"),
    ("FINISHED", "Finished"),
    ("FAILED", "Failed"),
    ("KILLED", "Killed"),
];
const ORDERS: [(&str, &str); 4] =
    [("", "Newest"), ("oldest", "Oldest"), ("memory", "Most memory"), ("longest", "Longest")];

/// A finished application is known by how its work went.
pub fn state(app: &AppReport) -> &'static str {
    match (app.state, app.final_status) {
        (AppState::Finished, FinalStatus::Undefined) => app.state.as_str(),
        (AppState::Finished, status) => status.as_str(),
        (state, _) => state.as_str(),
    }
}

pub fn age(page: &Page, submitted: Timestamp, finished: Option<Timestamp>) -> Duration {
    finished.unwrap_or(page.now).since(submitted)
}

/// The applications that match in their order, and how many more do that the visitor may not list.
fn matching(page: &Page, census: &Census) -> (Vec<AppId>, Vec<AppId>) {
    let search = Search::of(page);
    let found = census.chosen(Choice::of(page)).filter(|app| {
        // A search must not tell the names of those that are hidden.
        (app.is_listed || search.is_empty())
            && search.finds(|| {
                let tags: String = app.tags().iter().flat_map(|tag| [" ", tag]).collect();
                format!(
                    "{} {} {} {} {}{tags}",
                    app.id(),
                    app.name(),
                    app.user(),
                    app.queue(),
                    app.app_type()
                )
            })
    });
    let (mut apps, hidden): (Vec<&AppBrief>, Vec<&AppBrief>) = found.partition(|app| app.is_listed);
    apps.sort_unstable_by_key(|app| Reverse(*app.id()));
    let memory =
        |app: &AppBrief| if app.may_view { app.load(None).usage.allocated.memory } else { 0 };
    match page.param("order") {
        "oldest" => apps.reverse(),
        "memory" => apps.sort_by_cached_key(|app| Reverse(memory(app))),
        "longest" => apps.sort_by_key(|app| {
            Reverse(age(page, *app.submitted(), app.end().and_then(|end| end.finished)))
        }),
        _ => {}
    }
    let ids = |all: Vec<&AppBrief>| all.iter().map(|app| *app.id()).collect();
    (ids(apps), ids(hidden))
}

pub async fn show(page: Page) -> Shown {
    let is_of_live = [LIVE, STARTED, UNSTARTED, WAITING].contains(&page.param("state"));
    let census = Census::of(&page, !is_of_live).await?;
    let (is_empty, ((mut ids, mut hidden), page)) =
        (census.is_empty() && !is_of_live, heavy(move || (matching(&page, &census), page)).await?);
    if let Some(reason) = page.context.query.get("reason") {
        // Why an application waits is not for those who may not view it.
        let caller = page.context.caller.clone();
        let names =
            page.context.survey(GetWaitNames { apps: [ids, hidden].concat(), caller }).await?;
        let alike = names.into_iter().filter(|(_, name, _)| *name == reason);
        let (seen, unseen): (Vec<_>, Vec<_>) = alike.partition(|(.., may_view)| *may_view);
        [ids, hidden] = [seen, unseen].map(|all| all.into_iter().map(|(id, ..)| id).collect());
    }
    let (shown, pager) = parts::paged(&page, &ids, APPS_A_PAGE);
    let apps = page
        .context
        .ask(GetApps { apps: shown.to_vec(), caller: page.context.caller.clone() })
        .await?;
    page.show(Section::Apps, "Applications", move |page| {
        let choices = |all: &'static [(&str, &str)]| all.iter().map(|(value, text)| (*value, (*text).to_owned()));
        let headings = ["Application", "State", "User", "Queue", "Containers#", "Memory#", "Time#", "Submitted"];
        let past = link::with("/cluster/past", &[("user", page.param("user")), ("queue", page.param("queue"))]);
        Ok(html! {
            header.title { h1 { "Applications" } a.button href=(past) { "Search the history" } }
            (parts::filters(page, "Name, id, user, type or tag", html! {
                (parts::select(page, "state", "State", choices(&STATES)))
                (parts::text_filter(page, "queue", "Queue"))
                (parts::text_filter(page, "user", "User"))
                (parts::select(page, "order", "Order", choices(&ORDERS)))
                (parts::kept_filter(page, "partition", "Partition"))
                (parts::kept_filter(page, "reason", "Waiting for"))
            }))
            section #live.card {
                @if is_empty { (parts::nothing("No application has been submitted yet.")) }
                @else if apps.is_empty() && hidden.is_empty() { (parts::nothing("No application matches.")) }
                @else if !apps.is_empty() {
                    (parts::table(&headings, html! { @for app in &apps { (row(page, app)) } })) (pager)
                }
                (parts::hidden_rows(hidden.len(), "application"))
            }
        })
    })
    .await
}

/// An application's name over its id, as the head of a row.
pub fn subject(id: &str, name: &str, app_type: &str, more: Markup) -> Markup {
    html! {
        th.subject scope="row" {
            a.clip href=(link::app(id)) { @if name.trim().is_empty() { (id) } @else { (format!("{name:.200}")) } }
            span.clip.soft { span.id { (id) } " · " (app_type) }
            (more)
        }
    }
}

fn row(page: &Page, app: &AppReport) -> Markup {
    let is_live = !app.state.has_ended();
    // While an application waits, its diagnostics say why.
    let reason = html! {
        @if is_live && !app.diagnostics.is_empty() {
            span.reason.warn title=(format!("{:.600}", app.diagnostics)) { (format!("{:.300}", app.diagnostics)) }
        }
    };
    html! {
        tr data-key=(app.id) {
            (subject(&app.id.to_string(), &app.name, &app.app_type, reason))
            td { (parts::badge(state(app))) }
            td { span.clip { (parts::user(app.user.as_str())) } }
            td { a.clip href=(page.link(&[("queue", app.queue.as_str())])) { (app.queue) } }
            @if !app.is_usage_known() {
                td.figure colspan="2" { (parts::hidden()) }
            } @else if is_live {
                td.figure {
                    a data-count href=(link::with("/cluster/containers", &[("app", &app.id.to_string())])) {
                        (words::number(app.usage.containers))
                    }
                }
                td.figure { (words::memory(app.usage.allocated.memory)) }
            } @else { td {} td {} }
            td.figure { (words::duration(age(page, app.submitted, app.finished))) }
            td { (parts::time(app.submitted)) }
        }
    }
}

//! The applications of a period, from the history.

use heddle_history::{AppQuery, AppRow};
use heddle_model::Timestamp;
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Shown};
use super::period::{Period, partial_notice};
use super::{apps, parts, words};

const APPS_A_PAGE: usize = 50;
const STATES: [(&str, &str); 4] = [
    ("", "Any"),
    ("FINISHED", "Finished"),
    ("FAILED", "Failed by its AM's end"),
    ("KILLED", "Killed"),
];

pub async fn show(page: Page) -> Shown {
    let period = Period::of(&page)?;
    let query = AppQuery {
        user: period.user.clone(),
        queue: period.queue.clone(),
        states: page.context.query.get("state").map(str::to_uppercase).into_iter().collect(),
        since: Some(period.since),
        until: period.until,
        before: None,
        limit: APPS_A_PAGE,
    };
    let skip = parts::pager(&page, "page", usize::MAX / 2, APPS_A_PAGE).0.start;
    let (count, rows, is_whole) =
        page.context.server.billed_apps(query, skip, page.context.caller.clone()).await?;
    page.show(Section::Usage, "History", move |page| {
        let states = STATES.map(|(value, text)| (value, text.to_owned()));
        let headings = ["Application", "State", "User", "Queue", "Time#", "Submitted"];
        Ok(html! {
            header.title { h1 { "History" } a.button href=(period.link(page, "/cluster/usage", &[])) { "Its usage" } }
            (period.form(page, parts::select(page, "state", "State", states)))
            (partial_notice(is_whole))
            section.card {
                @if count == 0 { (parts::nothing("No application in that period matches.")) } @else {
                    (parts::table(&headings, html! { @for app in &rows { (row(page, app)) } }))
                    (parts::pager(page, "page", count, APPS_A_PAGE).1)
                }
            }
        })
    })
    .await
}

fn row(page: &Page, app: &AppRow) -> Markup {
    let is_told = app.state == "FINISHED" && app.final_status != "UNDEFINED";
    let submitted = Timestamp(app.submitted);
    html! {
        tr {
            (apps::subject(&app.id, &app.name, &app.app_type, html! {}))
            td { (parts::badge(if is_told { &app.final_status } else { &app.state })) }
            td { span.clip { (parts::user(&app.user)) } }
            td { a.clip href=(page.link(&[("queue", &app.queue)])) { (app.queue) } }
            td.figure { (words::duration(apps::age(page, submitted, app.finished.map(Timestamp)))) }
            td { (parts::time(submitted)) }
        }
    }
}

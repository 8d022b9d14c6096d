//! The pages that edit queues. Anyone may look at them; only an editor's are not disabled.

mod changes;
mod controls;
mod fields;
mod history;
mod list;
mod queue;
mod review;
mod rules;
mod schedules;
mod settings;
mod shape;
mod submit;
mod trial;

use axum::routing::{get, post};
use heddle_server::editing::Merged;
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Shown};
use super::parts;
use crate::Routes;
use crate::answer::Failure;

pub const REVIEW: &str = "/cluster/review";
const TABS: [(&str, &str); 6] = [
    ("Queues", "/cluster/pools"),
    ("Default settings", "/cluster/defaults"),
    ("Placement", "/cluster/placement"),
    ("User limits", "/cluster/user-limits"),
    ("Schedules", "/cluster/schedules"),
    ("Changes", "/cluster/history"),
];

pub fn routes() -> Routes {
    Routes::new()
        .route("/cluster/pools", get(list::show))
        .route("/cluster/pool/{path}", get(queue::show))
        .route("/cluster/defaults", get(settings::defaults))
        .route("/cluster/placement", get(settings::placement))
        .route("/cluster/user-limits", get(settings::user_limits))
        .route("/cluster/history", get(history::show))
        .route("/cluster/schedules", get(schedules::show))
        .route(REVIEW, get(review::show))
        .route("/cluster/trial", get(trial::show))
        .route("/cluster/edit", post(submit::edit))
        .route("/cluster/discard", post(submit::discard))
}

fn heading(page: &Page, merged: &Merged) -> Markup {
    html! { (tabs(page)) (notices(page, merged)) }
}

fn tabs(page: &Page) -> Markup {
    html! {
        header.title { h1 { "Configuration" } }
        nav.tabs aria-label="Configuration" {
            @for (name, to) in TABS {
                a href=(to) aria-current=[(page.path == to).then_some("page")] { (name) }
            }
        }
    }
}

/// What a visitor must know before they trust the values on a page.
fn notices(page: &Page, merged: &Merged) -> Markup {
    html! {
        (read_only_notice(page))
        @if !merged.clashes().is_empty() || merged.fault().is_some() {
            p.notice.bad role="alert" {
                "Someone else's changes clash with your draft. " a href=(REVIEW) { "Settle that in the review" } "."
            }
        }
        (changes::by_hand(page, merged.files(), "`heddle refresh` puts them in force, and so does applying any draft"))
    }
}

fn read_only_notice(page: &Page) -> Markup {
    html! {
        @match &page.editor {
            Ok(_) => {}
            Err(why) if page.context.is_proven => p #read-only.notice {
                "You have read-only access. " (parts::prose(&why.message))
            },
            Err(_) => p #read-only.notice {
                "You have read-only access. " a href="/cluster/sign-in" { "Sign in" } " to edit."
            },
        }
    }
}

/// A page of the files as the visitor's draft leaves them.
async fn show_merged(
    page: Page,
    title: impl ToString,
    body: impl FnOnce(&Page, &Merged) -> Result<Markup, Failure> + Send + 'static,
) -> Shown {
    let merged = page.context.server.merged(page.editor.as_ref().ok()).await;
    // The cause quotes the files, which may hold secrets.
    let merged = merged.map_err(|cause| match page.editor {
        Ok(_) => Failure::from(cause),
        Err(_) => Failure::bad_request("the files cannot be read now; an editor is shown why"),
    })?;
    page.show(Section::Editing, title, move |page| body(page, &merged)).await
}

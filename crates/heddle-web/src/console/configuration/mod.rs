//! The pages that edit queues. Anyone may look at them; only an editor's are not disabled.

mod controls;
mod fields;
mod history;
mod list;
mod queue;
mod review;
mod rules;
mod settings;
mod submit;

use axum::routing::{get, post};
use heddle_config::edit::Declared;
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Shown};
use super::parts;
use crate::Routes;
use crate::answer::Failure;

const TABS: [(&str, &str); 5] = [
    ("Queues", "/cluster/pools"),
    ("Default settings", "/cluster/defaults"),
    ("Placement", "/cluster/placement"),
    ("User limits", "/cluster/user-limits"),
    ("History", "/cluster/history"),
];

pub fn routes() -> Routes {
    Routes::new()
        .route("/cluster/pools", get(list::show))
        .route("/cluster/pool/{path}", get(queue::show))
        .route("/cluster/defaults", get(settings::defaults))
        .route("/cluster/placement", get(settings::placement))
        .route("/cluster/user-limits", get(settings::user_limits))
        .route("/cluster/history", get(history::show))
        .route("/cluster/review", get(review::show))
        .route("/cluster/edit", post(submit::edit))
        .route("/cluster/edit-rules", post(rules::edit))
        .route("/cluster/apply", post(review::apply))
        .route("/cluster/redo", post(review::redo))
        .route("/cluster/discard", post(review::discard))
        .route("/cluster/revert", post(history::revert))
}

fn heading(page: &Page) -> Markup {
    html! {
        header.title { h1 { "Configuration" } }
        nav.tabs aria-label="Configuration" {
            @for (name, to) in TABS {
                a href=(to) aria-current=[(page.path == to).then_some("page")] { (name) }
            }
        }
        (read_only_notice(page))
    }
}

fn read_only_notice(page: &Page) -> Markup {
    html! {
        @match &page.editor {
            Ok(_) => {}
            Err(why) if page.context.is_proven => p #read-only.notice {
                "You can only look. " (parts::prose(&why.message))
            },
            Err(_) => p #read-only.notice {
                "You can only look. " a href="/cluster/sign-in" { "Sign in" } " to edit."
            },
        }
    }
}

/// A page of the files as the visitor's draft leaves them.
async fn show_declared(
    page: Page,
    title: impl ToString,
    body: impl FnOnce(&Page, &Declared) -> Result<Markup, Failure> + Send + 'static,
) -> Shown {
    let draft = page.context.server.draft_for(page.editor.as_ref().ok()).await;
    // The cause quotes the files, which may hold secrets.
    let draft = draft.map_err(|cause| match page.editor {
        Ok(_) => Failure::from(cause),
        Err(_) => Failure::bad_request("the files cannot be read now; an editor is shown why"),
    })?;
    page.show(Section::Configuration, title, move |page| {
        body(page, &draft.declared().map_err(Failure::bad_request)?)
    })
    .await
}

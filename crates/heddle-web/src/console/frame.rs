//! What is around every page.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::page::Page;
use super::{parts, words};
use crate::answer::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Queues,
    Apps,
    Nodes,
    Preemptions,
    Configuration,
    None,
}

const SECTIONS: [(Section, &str, &str); 6] = [
    (Section::Overview, "Overview", "/cluster"),
    (Section::Queues, "Queues", "/cluster/queues"),
    (Section::Apps, "Applications", "/cluster/apps"),
    (Section::Nodes, "Nodes", "/cluster/nodes"),
    (Section::Preemptions, "Preemptions", "/cluster/preemptions"),
    (Section::Configuration, "Configuration", "/cluster/pools"),
];

fn draft_bar(page: &Page) -> Option<Markup> {
    let pending = page.context.server.pending(page.editor.as_ref().ok()?)?;
    (page.path != "/cluster/review").then(|| {
        html! {
            aside.draft aria-label="Draft" {
                span {
                    "Your draft has " b {
                        (words::count(pending.edits.len(), "edit"))
                    } ". Nothing is in force until you apply it."
                }
                a.button.primary href="/cluster/review" { "Review and apply" }
                (page.button("/cluster/discard", "", "Discard", &[]))
            }
        }
    })
}

pub fn around(page: Option<&Page>, section: Section, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Heddle" }
                link rel="icon" href="/cluster/icon.svg";
                link rel="stylesheet" href="/cluster/console.css";
                script src="/cluster/console.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.top {
                    a.brand href="/cluster" {
                        img src="/cluster/icon.svg" alt="" width="24" height="24"; "Heddle"
                    }
                    nav aria-label="Sections" {
                        @for (own, name, to) in SECTIONS {
                            a href=(to) aria-current=[(own == section).then_some("page")] { (name) }
                        }
                    }
                    button #theme.quiet type="button" hidden { "Theme" }
                    a.who href="/cluster/sign-in" {
                        @match page.map(|page| &page.context) {
                            Some(context) if context.is_proven => b { (context.caller.user) },
                            Some(context) => { span.soft { (context.caller.user) " · " } "Sign in" }
                            None => "Account",
                        }
                    }
                }
                p #stale.notice.bad role="status" hidden {
                    "The manager does not answer, so this page may be out of date."
                }
                @if let Some(bar) = page.and_then(draft_bar) { (bar) }
                main #content tabindex="-1" { (body) }
            }
        }
    }
}

pub fn failure(failure: &Failure) -> Response {
    let is_refused = [StatusCode::FORBIDDEN, StatusCode::UNAUTHORIZED].contains(&failure.status);
    let title = match failure.status {
        StatusCode::NOT_FOUND => "Not found",
        _ if is_refused => "Not allowed",
        _ => "That did not work",
    };
    let body = html! {
        section.card.narrow {
            h1 { (title) }
            p.lines role="alert" { (parts::prose(&failure.message)) }
            p.actions {
                button #back type="button" hidden { "Go back" }
                @if is_refused { a.button href="/cluster/sign-in" { "Sign in" } }
            }
        }
    };
    (failure.status, Html(around(None, Section::None, title, body).into_string())).into_response()
}

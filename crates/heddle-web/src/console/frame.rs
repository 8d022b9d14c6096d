//! What is around every page.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::configuration::REVIEW;
use super::page::Page;
use super::{parts, words};
use crate::answer::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Queues,
    Apps,
    Nodes,
    Usage,
    Preemptions,
    Configuration,
    /// A page of the configuration that has the form [`EDITS_FORM`].
    Editing,
    None,
}

pub const EDITS_FORM: &str = "edits";
const SECTIONS: [(Section, &str, &str); 7] = [
    (Section::Overview, "Overview", "/cluster"),
    (Section::Queues, "Queues", "/cluster/queues"),
    (Section::Apps, "Applications", "/cluster/apps"),
    (Section::Nodes, "Nodes", "/cluster/nodes"),
    (Section::Usage, "Usage", "/cluster/usage"),
    (Section::Preemptions, "Preemptions", "/cluster/preemptions"),
    (Section::Configuration, "Configuration", "/cluster/pools"),
];

/// Any button with `form="discard"` sends it.
pub fn discard_form(page: &Page) -> Markup {
    html! {
        form #discard method="post" action="/cluster/discard" data-confirm="Discard your whole draft?" { (page.form_token()) }
    }
}

fn draft_bar(page: &Page, section: Section) -> Option<Markup> {
    let count = page.context.server.draft_size(page.editor.as_ref().ok()?);
    (count > 0 && page.path != REVIEW).then(|| {
        html! {
            aside.draft aria-label="Draft" {
                span { "Your draft has " b { (words::count(count, "change")) } ". Nothing is in force until you apply it." }
                @if section == Section::Editing {
                    button.primary form=(EDITS_FORM) name="review" value="true" { "Review and apply" }
                } @else {
                    a.button.primary href=(REVIEW) { "Review and apply" }
                }
                button form="discard" { "Discard" } (discard_form(page))
            }
        }
    })
}

pub fn around(page: Option<&Page>, section: Section, title: &str, body: Markup) -> Markup {
    let current = if section == Section::Editing { Section::Configuration } else { section };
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
                            a href=(to) aria-current=[(own == current).then_some("page")] { (name) }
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
                // The bar comes after the page's own form, whose first button must stay the one that Enter presses.
                main #content tabindex="-1" {
                    @if let Some(notice) = page.and_then(|page| page.site.notice) { p.notice { (notice) } }
                    (body)
                }
                @if let Some(bar) = page.and_then(|page| draft_bar(page, section)) { (bar) }
                p #status role="status" hidden {}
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

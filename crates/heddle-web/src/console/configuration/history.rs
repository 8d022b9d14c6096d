//! Who applied what, and the way back.

use heddle_model::Timestamp;
use heddle_server::editing::Revision;
use maud::{Markup, html};

use super::controls::json;
use super::{read_only_notice, review, tabs};
use crate::console::frame::Section;
use crate::console::page::{Page, Shown};
use crate::console::parts;

const REVISIONS_A_PAGE: usize = 20;

pub async fn show(page: Page) -> Shown {
    page.show(Section::Configuration, "Changes", |page| {
        let all = page.context.server.revisions();
        let (shown, pager) = parts::paged(page, &all, REVISIONS_A_PAGE);
        let latest = all.first().map_or(0, |latest| latest.number);
        Ok(html! {
            (tabs(page)) (read_only_notice(page))
            @match page.param("applied").parse() {
                Ok(0) => p.notice role="status" { "The files already say that, so nothing was changed." },
                Ok(number) if number == latest => p #applied.notice.good role="status" {
                    "Change " (number) " is in force. " a href="/cluster/queues" { "See the queues" }
                },
                _ => {}
            }
            @if all.is_empty() {
                section.card {
                    (parts::nothing("No change has been applied from here. Edits by hand are not listed."))
                }
            }
            @for revision in shown { (entry(page, revision, latest)) }
            (pager)
        })
    })
    .await
}

fn entry(page: &Page, revision: &Revision, latest: u64) -> Markup {
    let revert = |text: &str, last: u64| {
        page.button("/cluster/edit", text, ("revert", &json(&(revision.number, last))))
    };
    html! {
        section.card id={ "change-" (revision.number) } {
            header {
                h2 { "Change " (revision.number) }
                span.soft { "by " b { (revision.user) } " · " (parts::time(Timestamp(revision.time))) }
                @if page.editor.is_ok() {
                    div.last {
                        @if revision.number < latest { (revert("Revert it and all later", latest)) " " }
                        (revert("Revert", revision.number))
                    }
                }
            }
            ul { @for line in &revision.summary { li { (line) } } }
            // The lines around a change may be any of a site file's.
            @if page.editor.is_ok() {
                details { summary { "Files" } @for change in &revision.changes { (review::diff(change)) } }
            }
        }
    }
}

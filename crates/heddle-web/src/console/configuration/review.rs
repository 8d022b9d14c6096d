//! What a draft would do, before it is applied.

use axum::response::{IntoResponse, Redirect};
use heddle_config::Diagnostic;
use heddle_config::edit::{FIRST_TIMEOUT, FileChange};
use heddle_server::editing::{Movement, Pending, Preview, Standing};
use maud::{Markup, html};

use super::controls::{self, Scope};
use crate::console::frame::Section;
use crate::console::page::{Page, Posted, Shown};
use crate::console::{parts, words};

const MOST_EDITS: usize = 200;
const MOST_FINDINGS: usize = 200;
const MOST_DIFF_LINES: usize = 5000;
const MOVEMENTS_A_PAGE: usize = 50;

pub async fn show(page: Page) -> Shown {
    let Some(pending) = page.context.server.pending(&page.editor.clone()?) else {
        let body = html! {
            section.card.narrow {
                h1 { "Nothing to apply" }
                p { "You have no draft, or its edits leave the files as they are." }
                p.actions { a.button href="/cluster/pools" { "Edit queues" } }
            }
        };
        return page.show(Section::Configuration, "Review", |_| Ok(body)).await;
    };
    let preview = page.context.server.review(pending.draft.clone()).await?;
    page.show(Section::Configuration, "Review", move |page| {
        Ok(html! {
            header.title {
                h1 { "Review your draft" }
                @if preview.can_apply() {
                    (page.button(
                        "/cluster/apply",
                        "primary",
                        "Apply",
                        &[("fingerprint", &preview.fingerprint)],
                    ))
                }
                a.button href="/cluster/pools" { "Go on editing" }
                (page.button("/cluster/discard", "", "Discard", &[]))
            }
            (obstacles(page, &preview))
            section.card {
                h2 { "Edits" }
                ul { @for edit in pending.edits.iter().take(MOST_EDITS) { li { (edit) } } }
                @if pending.edits.len() > MOST_EDITS {
                    p.soft { "and " (pending.edits.len() - MOST_EDITS) " more" }
                }
                (first_timeout(page, &pending))
            }
            section #findings.card { h2 { "Findings" } (findings(&preview)) }
            section #shares.card { h2 { "How shares move" } (movements(page, &preview)) }
            section.card { h2 { "Files" } @for change in &preview.changes { (diff(change)) } }
        })
    })
    .await
}

fn obstacles(page: &Page, preview: &Preview) -> Markup {
    html! {
        @if !preview.outdated.is_empty() {
            div #conflict.notice.bad role="alert" {
                "Someone else has changed " @for name in &preview.outdated { code { (name.display()) } " " }
                "since this draft began, so it cannot be applied. "
                (page.button("/cluster/redo", "", "Make my edits on the new files", &[]))
                @if !preview.clashes.is_empty() {
                    p { "They changed these too, and your edits would replace theirs:" }
                    ul { @for key in preview.clashes.iter().take(MOST_FINDINGS) { li { code { (key) } } } }
                }
            }
        }
        @for objection in preview.objections.iter().take(MOST_FINDINGS) {
            p.notice.bad role="alert" {
                (parts::prose(objection))
                @if objection.ends_with("restart") { " A change that takes a restart is made in the file, by hand." }
            }
        }
        @for delay in preview.delays.iter().take(MOST_FINDINGS) { p.notice.warn { (parts::prose(delay)) } }
        @if !preview.harms.is_empty() {
            div #harms.notice.warn {
                "This was tried on a copy of the running cluster:"
                ul { @for harm in preview.harms.iter().take(MOST_FINDINGS) { li { (harm) } } }
            }
        }
        @if preview.new_findings.iter().chain(&preview.old_findings).any(Diagnostic::is_error) {
            p.notice.bad role="alert" { "The draft cannot be applied until the errors below are mended." }
        }
        @if preview.has_unrefreshed {
            p.notice.warn {
                "The files also have edits by hand that have not been refreshed. Applying puts those in force too."
            }
        }
    }
}

/// The timeout that turning preemption on has brought, where it is easiest to change.
fn first_timeout(page: &Page, pending: &Pending) -> Markup {
    let (name, _) = FIRST_TIMEOUT;
    let is_new =
        pending.draft.reversed().declared().is_ok_and(|old| !old.global.contains_key(name));
    let Some(declared) =
        pending.draft.declared().ok().filter(|new| is_new && new.global.contains_key(name))
    else {
        return html! {};
    };
    controls::form(
        page,
        "/cluster/edit",
        html! {
            div.filters {
                label {
                    "Seconds that a queue is starved before containers are taken for it"
                    (Scope::global(&declared).text_box(name, "Seconds", ""))
                }
                button { "Change" }
            }
        },
    )
}

fn finding(found: &Diagnostic) -> Markup {
    html! {
        li {
            @if found.is_error() { span.badge.bad { "Error" } } @else { span.badge.warn { "Warning" } }
            div {
                (found.message)
                @if let Some(help) = &found.help { small { (parts::prose(help)) } }
                @if let Some(place) = &found.place { small { code { (place) } } }
            }
        }
    }
}

fn findings(preview: &Preview) -> Markup {
    let list = |all: &[Diagnostic]| {
        html! {
            ul.findings { @for found in all.iter().take(MOST_FINDINGS) { (finding(found)) } }
        }
    };
    html! {
        @if preview.new_findings.is_empty() {
            p.good { code { "heddle check" } " finds nothing wrong with these edits." }
        }
        @else { (list(&preview.new_findings)) }
        @if !preview.old_findings.is_empty() {
            details open[preview.old_findings.iter().any(Diagnostic::is_error)] {
                summary { (words::count(preview.old_findings.len(), "finding")) " from before the draft" }
                (list(&preview.old_findings))
            }
        }
    }
}

fn movements(page: &Page, preview: &Preview) -> Markup {
    if preview.new_findings.iter().chain(&preview.old_findings).any(Diagnostic::is_error) {
        return html! { p.soft { "That is worked out once there are no errors." } };
    }
    let (shown, pager) = parts::paged(page, &preview.movements, MOVEMENTS_A_PAGE);
    let change = |one: &Movement, text: &dyn Fn(&Standing) -> String| {
        let [before, after] = [&one.before, &one.after].map(|side| side.as_ref().map(text));
        html! {
            @if before == after { span.soft { (after.unwrap_or_default()) } } @else {
                span.soft {
                    (before.as_deref().unwrap_or("new")) " → "
                } b { (after.as_deref().unwrap_or("removed")) }
            }
        }
    };
    let amount = |one: &Movement, all: &heddle_model::Resources| {
        let part = words::percent(all.memory, one.size.memory);
        if one.has_nodes {
            format!("{part} ({})", words::resources(page.context.types(), all))
        } else if all.memory > 0 && all.memory < one.size.memory >> 14 {
            // On the vast partition that stands in, only what is set as an amount is so small.
            words::memory(all.memory)
        } else {
            part
        }
    };
    let rows = html! {
        @for one in shown {
            tr {
                th scope="row" { (one.path) @if !one.label.is_default() { " " span.badge { (one.label) } } }
                td { (change(one, &|side| amount(one, &side.guarantee))) }
                td { (change(one, &|side| amount(one, &side.maximum))) }
                td { (change(one, &|side| if side.preemptable { "Yes" } else { "No" }.to_owned())) }
            }
        }
    };
    let share = if page.context.server.is_fair { "Steady share" } else { "Guarantee" };
    html! {
        @if shown.is_empty() { p.soft { "No queue's share or maximum moves." } }
        @else { (parts::table(&["Queue", share, "Maximum", "Preemptable"], rows)) (pager) }
    }
}

pub fn diff(change: &FileChange) -> Markup {
    // The first two lines name the sides.
    let lines = || change.patch.lines().skip(2);
    html! {
        h3 { code { (change.name.display()) } }
        pre.diff tabindex="0" {
            @for line in lines().take(MOST_DIFF_LINES) {
                @match line.chars().next() {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    Some('@') => span.soft { (line) },
                    _ => span { (line) " " },
                }
            }
        }
        @if lines().count() > MOST_DIFF_LINES {
            p.soft { (lines().count() - MOST_DIFF_LINES) " more lines are not shown." }
        }
    }
}

pub fn to_history(applied: Option<u64>) -> Shown {
    Ok(Redirect::to(&format!("/cluster/history?applied={}", applied.unwrap_or(0))).into_response())
}

pub async fn apply(posted: Posted) -> Shown {
    let fingerprint = posted.form.get("fingerprint").unwrap_or_default();
    to_history(posted.page.context.server.apply_draft(&posted.editor()?, fingerprint).await?)
}

pub async fn redo(posted: Posted) -> Shown {
    posted.page.context.server.redo(&posted.editor()?).await?;
    posted.onward("/cluster/review")
}

pub async fn discard(posted: Posted) -> Shown {
    posted.page.context.server.discard(&posted.editor()?);
    posted.onward("/cluster/pools")
}

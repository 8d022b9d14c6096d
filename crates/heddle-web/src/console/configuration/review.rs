//! What a draft would do, before it is applied.

use heddle_config::Diagnostic;
use heddle_config::edit::{FIRST_TIMEOUT, FileChange, Holder};
use heddle_server::editing::{Merged, Movement, Preview, Standing};
use maud::{Markup, html};

use super::controls::{self, Scope};
use super::{changes, trial};
use crate::console::frame::{self, Section};
use crate::console::page::{Page, Shown};
use crate::console::{parts, words};

const MOST_FINDINGS: usize = 200;
const MOST_DIFF_LINES: usize = 5000;
const MOVEMENTS_A_PAGE: usize = 50;

pub async fn show(page: Page) -> Shown {
    let (editor, server) = (page.editor.clone()?, &page.context.server);
    let merged = server.merged(Some(&editor)).await?;
    if merged.changes().is_empty() {
        let body = html! {
            section.card.narrow {
                h1 { "Nothing to apply" }
                p { "You have no draft, or its changes have cancelled each other." }
                p.actions { a.button href="/cluster/pools" { "Edit queues" } }
            }
        };
        return page.show(Section::Configuration, "Review", |_| Ok(body)).await;
    }
    let preview = server.review(merged.draft().clone()).await?;
    let (tried, has_history) =
        (server.trial(&editor, &preview.fingerprint), server.is_history_working().is_some());
    page.show(Section::Configuration, "Review", move |page| {
        let can_apply = merged.can_be_made() && preview.can_apply();
        let form = controls::form(page, html! {
            header.title {
                h1 { "Review your draft" }
                div.last.actions {
                    @if can_apply {
                        button.primary name="apply" value=(preview.fingerprint) { "Apply" }
                        @if has_history { button name="try" value="true" { "Simulate on last week's workload" } }
                    }
                    a.button href="/cluster/pools" { "Go on editing" }
                    button form="discard" { "Discard" }
                }
            }
            (why_again(page))
            @if !merged.clashes().is_empty() { (changes::clashes(&merged)) }
            @if let Some(fault) = merged.fault() {
                p.notice.bad role="alert" {
                    "Your draft no longer fits the files. " (parts::prose(&fault.to_string()))
                    " Drop the change that this is about."
                }
            }
            (obstacles(&preview))
            section #changes.card {
                h2 { "Changes" }
                @for line in merged.headlines() { p.lead { (line) } }
                (changes::of_draft(page, &merged))
                (first_timeout(&merged))
            }
            (changes::by_hand(page, merged.files(), "Applying your draft puts these in force too"))
            @if let Some(tried) = &tried { section #trial.card { h2 { "Simulated on last week's workload" } (trial::outcome(tried)) } }
            section #findings.card { h2 { "Findings" } (findings(&preview)) }
            section #shares.card { h2 { "How queue shares change" } (movements(page, &preview)) }
            section.card { h2 { "Files" } @for change in &preview.changes { (diff(change)) } }
        });
        Ok(html! { (form) (frame::discard_form(page)) })
    })
    .await
}

/// Why Apply has led back here.
fn why_again(page: &Page) -> Markup {
    html! {
        @match page.param("again") {
            "typed" => p.notice.warn role="alert" {
                "What you typed is now in the draft. Nothing has been applied yet, so press Apply once more."
            },
            "changed" => p.notice.warn role="alert" {
                "Nothing was applied, because the files or your draft had changed since that review. This is the new one."
            },
            _ => {}
        }
    }
}

fn obstacles(preview: &Preview) -> Markup {
    html! {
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
    }
}

/// The timeout that turning preemption on has brought, where it is easiest to change.
fn first_timeout(merged: &Merged) -> Markup {
    let (name, scope) = (FIRST_TIMEOUT.0, Scope::of(merged, Holder::Cluster));
    html! {
        @if merged.changes().get(&Holder::Cluster.key(name)).is_some_and(|own| own.from.is_none()) {
            div.filters {
                label {
                    "Seconds that a queue is starved before containers are preempted for it"
                    (scope.start()) (scope.text_box(name, "Seconds", ""))
                }
                button { "Change" }
            }
        }
    }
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
        return html! { p.soft { "Shares are calculated once the draft has no errors." } };
    }
    let (shown, pager) = parts::paged(page, &preview.movements, MOVEMENTS_A_PAGE);
    let change = |one: &Movement, text: &dyn Fn(&Standing) -> String| {
        let [before, after] = [&one.before, &one.after].map(|side| side.as_ref().map(text));
        parts::before_and_after(
            before.as_deref().unwrap_or("new"),
            after.as_deref().unwrap_or("removed"),
        )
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
                th scope="row" { (one.path) @if !one.label.is_default() { " " span.badge { (one.label) } }
                    @if one.period > 0 { small { (preview.periods[one.period].words()) } }
                }
                td { (change(one, &|side| amount(one, &side.guarantee))) }
                td { (change(one, &|side| amount(one, &side.maximum))) }
                td { (change(one, &|side| if side.preemptable { "Yes" } else { "No" }.to_owned())) }
            }
        }
    };
    let share = if page.context.server.is_fair { "Steady share" } else { "Guarantee" };
    html! {
        @if preview.periods.len() > 1 {
            p.soft { "Unless a row names other times, it is of the present, " (preview.periods[0].words()) "." }
        }
        @if shown.is_empty() { p.soft { "No queue's share or maximum changes." } }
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

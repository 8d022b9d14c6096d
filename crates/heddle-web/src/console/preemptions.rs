//! Who lost what, and for whom.

use heddle_manager::input::{GetPreemptions, Preempts};
use heddle_model::{PreemptionOutcome, PreemptionReport};
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, Search};
use super::{link, words};

const ROWS_A_PAGE: usize = 50;

pub async fn show(page: Page) -> Shown {
    let (mut all, mut hidden) =
        page.context.survey(GetPreemptions { caller: page.context.caller.clone() }).await?;
    let preempts = page.context.ask(Preempts {}).await?;
    page.show(Section::Preemptions, "Preemptions", move |page| {
        let (total, search) = (all.len() + hidden.len(), Search::of(page));
        let [victim, wanted] = ["victim", "user"].map(|name| page.param(name));
        let is_wanted = |outcome: &PreemptionOutcome| page.param("outcome").is_empty() || *outcome != PreemptionOutcome::Observed;
        // Nothing but their number is told of those that are hidden.
        hidden.retain(is_wanted);
        let unsearched = if search.is_empty() && victim.is_empty() && wanted.is_empty() { 0 } else { hidden.drain(..).count() };
        all.retain(|one| {
            let PreemptionReport { container, user, queue, node, beneficiary, beneficiary_user, beneficiary_queue, .. } = &**one;
            let app = container.app();
            is_wanted(&one.outcome)
                && (victim.is_empty() || app.to_string() == victim)
                && (wanted.is_empty() || [user, beneficiary_user].iter().any(|own| own.as_str() == wanted))
                && search.finds(|| format!("{app} {container} {user} {queue} {node} {beneficiary} {beneficiary_user} {beneficiary_queue}"))
        });
        let forgotten = page.param("of").parse().map_or(0, |count: usize| count.saturating_sub(all.len()));
        all.reverse();
        let (shown, pager) = parts::paged(page, &all, ROWS_A_PAGE);
        let headings = ["When", "Preempted from", "Container", "Work lost#", "Preempted for", "Reason"];
        Ok(html! {
            header.title { h1 { "Preemptions" } }
            (parts::filters(page, "Application, user, queue or node", html! {
                (parts::select(page, "outcome", "Outcome", [("", "Any"), ("taken", "Killed or given back")].map(|(value, text)| (value, text.to_owned()))))
                (parts::kept_filter(page, "victim", "Preempted from")) (parts::kept_filter(page, "user", "User"))
            }))
            div #live {
                @if !preempts {
                    p.notice {
                        "Preemption is off for the cluster. " a href="/cluster/pools" { "Turn it on" }
                    }
                }
                section.card {
                    @if !shown.is_empty() {
                        (parts::table(&headings, html! { @for one in shown { (row(page, one)) } })) (pager)
                    }
                    @else if total == 0 { (parts::nothing("No container has been preempted since the manager started.")) }
                    @else if hidden.is_empty() { (parts::nothing("No preemption matches.")) }
                    (parts::hidden_rows(hidden.len(), "preemption"))
                    @if unsearched > 0 { p.nothing { "Those that are hidden from you have not been searched." } }
                    @if forgotten > 0 {
                        p.nothing data-hidden=(forgotten) {
                            "The manager no longer has " (words::count(forgotten, "earlier one")) ". The application's own page lists their containers."
                        }
                    }
                }
            }
        })
    })
    .await
}

fn row(page: &Page, one: &PreemptionReport) -> Markup {
    let outcome = match one.outcome {
        PreemptionOutcome::Killed => "Killed",
        PreemptionOutcome::Released => "Given back by its AM",
        PreemptionOutcome::Observed => "Only observed",
    };
    html! {
        tr data-key={ (one.container) (one.time.0) } {
            td { (parts::time(one.time)) br; span.soft { (outcome) } }
            td { (parts::user(one.user.as_str())) " in " (parts::queue(&one.queue)) br; (parts::app(one.container.app())) }
            td {
                a href=(link::container(one.container)) { (words::resources(page.context.types(), &one.size)) } @if one.is_master {
                    " " span.badge.warn { "AM" }
                }
                br; span.soft { "on " (parts::node(&one.node)) }
            }
            td.figure { (format!("{:.1} GiB-min", one.work_lost as f64 / 1024.0 / 60.0)) }
            td { (parts::user(one.beneficiary_user.as_str())) " in " (parts::queue(&one.beneficiary_queue)) br; (parts::app(one.beneficiary)) }
            td.subject { (one.reason) span.clip.soft title=(one.setting) { (one.setting) } }
        }
    }
}

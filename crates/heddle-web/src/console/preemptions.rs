//! Who lost what, and for whom.

use heddle_model::{PreemptionOutcome, PreemptionReport};
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, Search};
use super::words;

const ROWS_A_PAGE: usize = 50;

pub async fn show(page: Page) -> Shown {
    let (mut all, preempts) = page
        .context
        .snapshot(|m, caller| Ok((m.preemptions(caller), m.scheduler_settings().preempts())))
        .await?;
    page.show(Section::Preemptions, "Preemptions", move |page| {
        let (total, search) = (all.len(), Search::of(page));
        all.retain(|one| {
            let PreemptionReport {
                container, user, queue, node, beneficiary, beneficiary_queue, ..
            } = &**one;
            let victim = || format!("{} {container} {user} {queue} {node}", container.app());
            search.finds(|| format!("{} {beneficiary} {beneficiary_queue}", victim()))
        });
        all.reverse();
        let (shown, pager) = parts::paged(page, &all, ROWS_A_PAGE);
        let headings = ["When", "Who lost", "What", "Work lost#", "For whom", "Which was"];
        Ok(html! {
            header.title { h1 { "Preemptions" } }
            (parts::filters(page, "Application, user, queue or node", html! {}))
            div #live {
                @if !preempts {
                    p.notice {
                        "Preemption is off for the cluster. " a href="/cluster/pools" { "Turn it on" }
                    }
                }
                section.card {
                    @if total == 0 {
                        (parts::nothing(
                            "No container that you may see has been preempted since the manager started.",
                        ))
                    }
                    @else if shown.is_empty() { (parts::nothing("No preemption matches.")) }
                    @else {
                        (parts::table(&headings, html! { @for one in shown { (row(page, one)) } })) (pager)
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
        tr {
            td { (parts::time(one.time)) br; span.soft { (outcome) } }
            td { (one.user) " in " (parts::queue(&one.queue)) br; (parts::app(one.container.app())) }
            td title=(one.container) {
                (words::resources(page.context.types(), &one.size)) @if one.is_master {
                    " " span.badge.warn { "AM" }
                }
                br; span.soft { "on " (one.node) }
            }
            td.figure { (format!("{:.1} GiB-min", one.work_lost as f64 / 1024.0 / 60.0)) }
            td { (parts::queue(&one.beneficiary_queue)) br; (parts::app(one.beneficiary)) }
            td.subject { (one.reason) span.clip.soft title=(one.setting) { (one.setting) } }
        }
    }
}

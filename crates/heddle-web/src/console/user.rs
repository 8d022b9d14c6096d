//! One user: what they have and wait for in all queues, and what they have used.

use axum::extract::Path;
use heddle_history::Grouping;
use heddle_model::PartitionLoad;
use maud::{Markup, html};

use super::census::{Census, Choice, LIVE, UNSTARTED, WAITING};
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, tile};
use super::period::Period;
use super::{link, usage, words};

const QUEUES_A_PAGE: usize = 20;

pub async fn show(page: Page, Path(user): Path<String>) -> Shown {
    let period = Period { user: Some(user.clone()), ..Period::of(&page)? };
    let census = Census::of(&page, false).await?;
    let used = page
        .context
        .server
        .usage_over_time(period.usage(Grouping::Queue), page.context.caller.clone())
        .await;
    page.show(Section::Usage, user.clone(), move |page| {
        Ok(html! {
            header.title {
                h1 { span.soft { "User " } (format!("{user:.300}")) }
                a.button href=(period.link(page, "/cluster/past", &[])) { "Past applications" }
                a.button href=(link::with("/cluster/preemptions", &[("user", &user)])) { "Preemptions" }
            }
            (now(page, &census, &user))
            @match &used {
                Ok(used) => {
                    (period.shortcuts(page))
                    (parts::filter_form(page, html! { (period.fields(page)) (parts::kept_filter(page, "queue", "Queue")) }))
                    (usage::card(page, &period, Grouping::Queue, used))
                }
                Err(why) => p.notice { "What they have used cannot be shown: " (why.message) "." },
            }
        })
    })
    .await
}

fn now(page: &Page, census: &Census, user: &str) -> Markup {
    let (own, types) = (|state| Choice { user, ..Choice::in_state(state) }, page.context.types());
    let (mut all, mut sum) = (Vec::from_iter(census.by_leaf(own(LIVE))), PartitionLoad::default());
    all.sort_by_key(|(_, (load, _))| std::cmp::Reverse(load.usage.allocated.memory));
    all.iter().for_each(|(_, (load, _))| sum += load);
    let (shown, pager) = parts::paged_as(page, "queues", &all, QUEUES_A_PAGE);
    let rows = html! {
        @for ((queue, label), (load, waiting)) in shown {
            tr {
                th scope="row" { (parts::queue_in(queue, label)) }
                td { (words::resources(types, &load.usage.allocated)) }
                td { (words::resources(types, &load.pending)) }
                td.figure { (Choice { queue: queue.as_str(), partition: Some(label.as_str()), ..own(WAITING) }.figure(waiting)) }
            }
        }
    };
    let containers = own("").link_with("/cluster/containers", &[]);
    html! {
        dl.tiles {
            (tile("Applications", census.figure(own(LIVE)), html! { (census.figure(own(UNSTARTED))) " waiting to start" }))
            (tile("Allocated", words::memory(sum.usage.allocated.memory), html! {
                "in " a data-count href=(containers) { (words::count(sum.usage.containers, "container")) }
            }))
            (tile("Pending", words::memory(sum.pending.memory), html! { "for " (census.count(own(WAITING))) }))
        }
        @if !all.is_empty() {
            section.card { h2 { "Now" } (parts::table(&["Queue", "Allocated", "Pending", "Applications waiting#"], rows)) (pager) }
        }
    }
}

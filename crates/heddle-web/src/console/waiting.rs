//! The queues in which work waits, those that are under their share first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_manager::input::GetSomeQueues;
use heddle_model::{QueuePartitionReport, QueuePath};
use maud::{Markup, html};

use super::census::{Census, Choice, LIVE, WAITING};
use super::frame::Section;
use super::page::{Page, Shown};
use super::{parts, queues, words};
use crate::answer::Failure;

const QUEUES_A_PAGE: usize = 100;

/// One leaf in one partition, and how many of its applications wait there.
pub struct Waiting {
    path: QueuePath,
    figures: QueuePartitionReport,
    apps: usize,
}

pub async fn all(page: &Page, census: &Census) -> Result<Vec<Waiting>, Failure> {
    let mut leaves = census.by_leaf(Choice::in_state(LIVE));
    leaves.retain(|_, (_, waiting)| *waiting > 0);
    if leaves.is_empty() {
        return Ok(Vec::new());
    }
    let paths = leaves.keys().map(|(path, _)| (*path).clone()).collect();
    let root = page.context.survey(GetSomeQueues { paths }).await?;
    let reports = BTreeMap::from_iter(root.flatten().into_iter().map(|queue| (&queue.path, queue)));
    let mut all = Vec::from_iter(leaves.into_iter().filter_map(|((path, label), (_, apps))| {
        let figures = reports.get(path)?.partitions.iter().find(|own| own.label == *label)?.clone();
        Some(Waiting { path: path.clone(), figures, apps })
    }));
    all.sort_by_key(|own| {
        (!queues::is_under_share(&own.figures), Reverse(own.figures.pending.memory))
    });
    Ok(all)
}

pub fn table(page: &Page, all: &[Waiting]) -> Markup {
    let types = page.context.types();
    let rows = html! {
        @for Waiting { path, figures, apps } in all {
            tr {
                th scope="row" {
                    (parts::queue_in(path, &figures.label))
                    @if queues::is_under_share(figures) { " " span.badge.warn { "Under its share" } }
                }
                td { (words::resources(types, &figures.usage.allocated)) }
                td { (words::resources(types, &figures.guarantee)) }
                td { (words::resources(types, &figures.pending)) }
                td.figure {
                    @let choice = Choice { queue: path.as_str(), partition: Some(figures.label.as_str()), ..Choice::in_state(WAITING) };
                    a data-count href=(choice.link()) { (words::count(apps, "application")) }
                }
            }
        }
    };
    html! {
        @if all.is_empty() { (parts::nothing("No container is waiting.")) }
        @else { (parts::table(&["Queue", "Used", "Share", "Pending", "Waiting applications#"], rows)) }
    }
}

pub async fn show(page: Page) -> Shown {
    let all = all(&page, &Census::of(&page, false).await?).await?;
    page.show(Section::Queues, "Queues with pending requests", move |page| {
        let (shown, pager) = parts::paged(page, &all, QUEUES_A_PAGE);
        Ok(html! {
            header.title { h1 { "Queues with pending requests" } }
            section #live.card { (table(page, shown)) (pager) }
        })
    })
    .await
}

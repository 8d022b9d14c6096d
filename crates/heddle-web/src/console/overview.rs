//! The first page: what each partition has, uses and is asked for.

use heddle_model::{NodeCounts, PartitionReport, QueueReport};
use maud::{Markup, html};

use super::chart::{self, Bar, Point};
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, tile};
use super::{link, words};

const PARTITIONS_A_PAGE: usize = 8;
const MOST_QUEUES: usize = 8;

pub async fn show(page: Page) -> Shown {
    let (partitions, labels, nodes, root, preempts, started) = (page.context)
        .snapshot(|m, _| {
            let (root, preempts) = (m.queue_report("root")?, m.scheduler_settings().preempts());
            Ok((m.partition_reports(), m.labels(), m.node_counts(), root, preempts, m.started()))
        })
        .await?;
    page.show(Section::Overview, "Overview", move |page| {
        let (shown, pager) = parts::paged(page, &partitions, PARTITIONS_A_PAGE);
        let is_shared = |own: &PartitionReport| {
            labels.iter().any(|info| info.label == own.label && !info.exclusive)
        };
        Ok(html! {
            div #live {
                header.title {
                    h1 { "Overview" }
                    p.soft {
                        (if page.context.server.is_fair { "Fair" } else { "Capacity" })
                        " Scheduler · active for "
                        (words::duration(page.now.since(started)))
                    }
                }
                (tiles(&root, &nodes, preempts))
                @for own in shown { (partition(page, own, is_shared(own))) }
                (pager)
                (waiting_queues(page, &root))
            }
        })
    })
    .await
}

fn tiles(root: &QueueReport, nodes: &NodeCounts, preempts: bool) -> Markup {
    let containers: u64 = root.partitions.iter().map(|own| own.usage.containers).sum();
    let pending: u64 = root.partitions.iter().map(|own| own.pending_containers).sum();
    let troubled = [
        ("unhealthy", nodes.unhealthy),
        ("lost", nodes.lost),
        ("decommissioning", nodes.decommissioning),
    ];
    let troubled: Vec<_> = troubled.into_iter().filter(|(_, count)| *count > 0).collect();
    let preempted = root.counts.preempted.tasks + root.counts.preempted.masters;
    html! {
        dl.tiles {
            (tile("Applications running", &words::number(root.running_apps), html! {
                a href="/cluster/apps?state=ACCEPTED" {
                    (words::number(root.waiting_apps)) " waiting to start"
                }
            }))
            (tile("Containers running", &words::number(containers), html! {
                a href="/cluster/apps?state=waiting" { (words::number(pending)) " waiting" }
            }))
            (tile("Nodes in service", &words::number(nodes.running), html! {
                @for (state, count) in &troubled {
                    a.bad href=(link::with("/cluster/nodes", &[("state", state)])) {
                        (words::number(count)) " " (state)
                    } " "
                }
                @if troubled.is_empty() { a href="/cluster/nodes" { "none unhealthy or lost" } }
            }))
            (tile("Preemption", if preempts { "On" } else { "Off" }, html! {
                a href="/cluster/preemptions" { (words::count(preempted, "container")) " taken" }
            }))
        }
    }
}

fn partition(page: &Page, now: &PartitionReport, is_shared: bool) -> Markup {
    let (types, mut samples) = (page.context.types(), page.site.samples.of(&now.label));
    samples.push((page.now, now.clone()));
    let points = |of: &dyn Fn(&PartitionReport) -> (i64, Option<i64>)| -> Vec<Point> {
        let point = |(time, report): &(_, PartitionReport)| Point {
            time: *time,
            value: of(report).0,
            ceiling: of(report).1,
        };
        samples.iter().map(point).collect()
    };
    let kinds = (0..types.all().len()).filter(|&index| index < 2 || now.size.get(index) > 0);
    html! {
        section.card {
            header {
                h2 { (words::partition(&now.label)) " partition" }
                @if is_shared { span.badge { "Lends idle nodes" } }
                a href=(link::with("/cluster/queues", &[("partition", now.label.as_str())])) { "Its queues" }
            }
            @if now.size.is_zero() { p.soft { "It has no nodes, so nothing can run here." } }
            div.columns {
                @for index in kinds {
                    @let (used, size) = (now.usage.allocated.get(index), now.size.get(index));
                    @let amount = |value| words::amount(types, index, value);
                    div {
                        p.reading {
                            b { (words::percent(used, size)) } (amount(used)) " of " (amount(size))
                        }
                        (Bar::of_limit(used, size).draw(&format!("{} used", words::percent(used, size))))
                        (chart::last_hour(
                            words::resource_name(types, index),
                            "use",
                            &points(&|own| (own.usage.allocated.get(index), Some(own.size.get(index)))),
                            amount,
                        ))
                    }
                }
                div {
                    p.reading {
                        b {
                            (words::number(now.pending_containers))
                        } "waiting for " (words::resources(types, &now.pending))
                    }
                    p.reserved.soft { (words::count(now.usage.reservations, "node")) " reserved for large requests" }
                    (chart::last_hour(
                        "Waiting containers",
                        "wait",
                        &points(&|own| (own.pending_containers.cast_signed(), None)),
                        words::number,
                    ))
                }
            }
        }
    }
}

fn waiting_queues(page: &Page, root: &QueueReport) -> Markup {
    let leaves = root.flatten().into_iter().filter(|queue| queue.is_leaf);
    let all = leaves.flat_map(|queue| queue.partitions.iter().map(move |own| (queue, own)));
    let mut waiting: Vec<_> = all.filter(|(_, own)| own.pending_containers > 0).collect();
    let is_short = |own: &heddle_model::QueuePartitionReport| {
        own.usage.allocated.memory < own.guarantee.memory
    };
    waiting.sort_by_key(|(_, own)| (!is_short(own), std::cmp::Reverse(own.pending.memory)));
    let rows = html! {
        @for (queue, own) in waiting.iter().take(MOST_QUEUES) {
            tr {
                td {
                    (parts::queue(&queue.path))
                    @if !own.label.is_default() { " " span.badge { (own.label) } }
                    @if is_short(own) { " " span.badge.warn { "Under its share" } }
                }
                td.figure { (words::memory(own.usage.allocated.memory)) }
                td.figure { (words::memory(own.guarantee.memory)) }
                td.figure { (words::number(own.pending_containers)) }
                td { (words::resources(page.context.types(), &own.pending)) }
                td {
                    a href=(link::with("/cluster/apps", &[("queue", queue.path.as_str()), ("state", "waiting")])) { "See why" }
                }
            }
        }
    };
    html! {
        section.card {
            header {
                h2 { "Where work waits" }
                @if waiting.len() > MOST_QUEUES {
                    span.soft { "the first " (MOST_QUEUES) " of " (words::count(waiting.len(), "queue")) }
                }
            }
            @if waiting.is_empty() { (parts::nothing("No container is waiting.")) }
            @else {
                (parts::table(
                    &["Queue", "Used#", "Its share#", "Containers waiting#", "Asking for", "Applications"],
                    rows,
                ))
            }
        }
    }
}

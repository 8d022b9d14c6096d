//! The first page: what each partition has, uses and is asked for.

use heddle_history::PartitionUse;
use heddle_manager::input::{
    GetLabels, GetNodeCounts, GetPartitions, GetPreemptions, GetTerm, Preempts,
};
use heddle_model::{NodeCounts, PartitionReport, PreemptionOutcome};
use maud::{Markup, html};

use super::census::{Census, Choice, STARTED, UNSTARTED, WAITING};
use super::chart::{Bar, Chart, Layer, Steps};
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, tile};
use super::{link, samples, waiting, words};

const PARTITIONS_A_PAGE: usize = 8;
const MOST_QUEUES: usize = 8;

pub async fn show(page: Page) -> Shown {
    let (context, census) = (&page.context, Census::of(&page, false).await?);
    let ((_, started), preempts) =
        (context.ask(GetTerm {}).await?, context.ask(Preempts {}).await?);
    let (partitions, labels) =
        (context.survey(GetPartitions {}).await?, context.ask(GetLabels {}).await?);
    let (nodes, waiting) =
        (context.survey(GetNodeCounts {}).await?, waiting::all(&page, &census).await?);
    let (visible, hidden) =
        context.survey(GetPreemptions { caller: context.caller.clone() }).await?;
    let outcomes = visible.iter().map(|own| own.outcome).chain(hidden);
    let taken = outcomes.filter(|own| *own != PreemptionOutcome::Observed).count();
    page.show(Section::Overview, "Overview", move |page| {
        let (shown, pager) = parts::paged(page, &partitions, PARTITIONS_A_PAGE);
        let is_shared = |own: &PartitionReport| labels.iter().any(|info| info.label == own.label && !info.exclusive);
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
                dl.tiles {
                    (work_tiles(&census, &partitions)) (nodes_tile(&nodes))
                    (tile("Preemption", if preempts { "On" } else { "Off" }, html! {
                        a data-count href="/cluster/preemptions?outcome=taken" { (words::count(taken, "container")) } " preempted recently"
                    }))
                }
                @for own in shown { (partition(page, own, is_shared(own), &census)) }
                (pager)
                section.card {
                    header {
                        h2 { "Queues with pending requests" }
                        @if waiting.len() > MOST_QUEUES {
                            span.soft {
                                "the first " (MOST_QUEUES) " of "
                                a data-count href="/cluster/waiting" { (words::count(waiting.len(), "queue")) }
                            }
                        }
                    }
                    (waiting::table(page, &waiting[..waiting.len().min(MOST_QUEUES)]))
                }
            }
        })
    })
    .await
}

fn work_tiles(census: &Census, partitions: &[PartitionReport]) -> Markup {
    let containers: u64 = partitions.iter().map(|own| own.usage.containers).sum();
    let running = html! { a data-count href="/cluster/containers" { (words::number(containers)) } };
    html! {
        (tile("Applications running", census.figure(Choice::in_state(STARTED)), html! {
            (census.figure(Choice::in_state(UNSTARTED))) " waiting to start"
        }))
        (tile("Containers running", running, html! { (census.count(Choice::in_state(WAITING))) " waiting for more" }))
    }
}

fn nodes_tile(nodes: &NodeCounts) -> Markup {
    let troubled = [
        ("unhealthy", nodes.unhealthy),
        ("lost", nodes.lost),
        ("decommissioning", nodes.decommissioning),
    ];
    let troubled = Vec::from_iter(troubled.into_iter().filter(|(_, count)| *count > 0));
    let running = html! { a data-count href="/cluster/nodes?state=running" { (words::number(nodes.running)) } };
    tile(
        "Nodes in service",
        running,
        html! {
            @for (state, count) in &troubled {
                a.bad data-count href=(link::with("/cluster/nodes", &[("state", state)])) { (words::number(count)) " " (state) } " "
            }
            @if troubled.is_empty() { "none unhealthy or lost" }
        },
    )
}

fn partition(page: &Page, now: &PartitionReport, is_shared: bool, census: &Census) -> Markup {
    let types = page.context.types();
    let samples = page.site.samples.up_to(page.now, PartitionUse::of(now, types));
    let steps = |of: &dyn Fn(&PartitionUse) -> i64| -> Steps {
        samples.iter().map(|(time, own)| (time.clone(), of(own) as f64)).collect()
    };
    let chart = |title, class: &str, steps, ceiling| Chart {
        title,
        time: samples::last_hour(page.now),
        layers: vec![Layer { name: title.to_owned(), class: class.to_owned(), steps }],
        ceiling,
        ends: [html! { "1 h ago" }, html! { "now" }],
    };
    let kinds = (0..types.all().len()).filter(|&index| index < 2 || now.size.get(index) > 0);
    html! {
        section.card {
            header {
                h2 { (words::partition(&now.label)) " partition" }
                @if is_shared { span.badge { "Non-exclusive" } }
                a href=(link::with("/cluster/queues", &[("partition", now.label.as_str())])) { "Its queues" }
            }
            @if now.size.is_zero() { p.soft { "It has no nodes, so nothing can run here." } }
            div.columns {
                @for index in kinds {
                    @let (used, size) = (now.usage.allocated.get(index), now.size.get(index));
                    @let amount = |value| words::amount(types, index, value);
                    @let [uses, sizes] = [steps(&|own| own.used.get(types, index)), steps(&|own| own.size.get(types, index))];
                    div {
                        p.reading { b { (words::percent(used, size)) } (amount(used)) " of " (amount(size)) }
                        (Bar::of_limit(used, size).draw(&format!("{} used", words::percent(used, size))))
                        (chart(words::resource_name(types, index), "used", uses, sizes).draw(|value| amount(value as i64)))
                    }
                }
                div {
                    p.reading {
                        b { (words::memory(now.pending.memory)) } "asked for by "
                        (census.count(Choice { partition: Some(now.label.as_str()), ..Choice::in_state(WAITING) }))
                    }
                    p.reserved.soft { (words::memory(now.usage.reserved.memory)) " reserved for large requests" }
                    @let pending = steps(&|own| own.pending_containers.cast_signed());
                    (chart("Waiting containers", "over", pending, Vec::new()).draw(|value| words::number(value as i64)))
                }
            }
        }
    }
}

//! The tree of queues, with what each uses of what it may.

use std::collections::BTreeMap;

use heddle_model::{QueuePartitionReport, QueuePath, QueueReport, QueueState};
use maud::{Markup, html};

use super::chart::Bar;
use super::frame::Section;
use super::page::{Page, Shown};
use super::{link, parts, tree, words};

/// The partition and the resource that the query asks for, as places in their lists.
#[derive(Clone, Copy)]
pub struct Lens {
    partition: usize,
    pub resource: usize,
}

impl Lens {
    pub fn of(page: &Page, any: &QueueReport) -> Lens {
        let partition =
            any.partitions.iter().position(|own| own.label.as_str() == page.param("partition"));
        let resource = page.context.types().index_of(page.param("resource"));
        Lens { partition: partition.unwrap_or(0), resource: resource.unwrap_or(0) }
    }

    pub fn on(self, queue: &QueueReport) -> &QueuePartitionReport {
        &queue.partitions[self.partition]
    }

    /// A Fair queue with nothing to run has no share now, and is measured by its steady one.
    fn share(self, queue: &QueueReport) -> i64 {
        match (self.on(queue).guarantee.get(self.resource), &queue.fair) {
            (0, Some(fair)) => fair.steady_share.get(self.resource),
            (guarantee, _) => guarantee,
        }
    }
}

pub async fn show(page: Page) -> Shown {
    let (root, preempts) = page
        .context
        .snapshot(|m, _| Ok((m.queue_report("root")?, m.scheduler_settings().preempts())))
        .await?;
    page.show(Section::Queues, "Queues", move |page| {
        let types = page.context.types();
        let name = |index| words::resource_name(types, index).to_owned();
        let kinds = types.all().iter().enumerate().map(|(index, kind)| (&*kind.name, name(index)));
        let labels = root.partitions.iter().map(|own| &own.label);
        let labels = labels.map(|label| (label.as_str(), words::partition(label).to_owned()));
        Ok(html! {
            header.title { h1 { "Queues" } a.button href="/cluster/pools" { "Edit queues" } }
            (parts::filters(page, "Part of a queue's path", html! {
                @if root.partitions.len() > 1 { (parts::select(page, "partition", "Partition", labels)) }
                (parts::select(page, "resource", "Resource", kinds))
                input type="hidden" name="under" value=(page.param("under"));
            }))
            section #live.card {
                (tree::whereabouts(page))
                (table(
                    page,
                    &root,
                    &tree::top(page),
                    preempts,
                    |path| page.link(&[("under", path.as_str())]),
                ))
            }
        })
    })
    .await
}

pub fn preemptable(queue: &QueueReport, preempts: bool) -> Markup {
    html! {
        @match (preempts, queue.preemptable) {
            (false, _) => span.soft title="Preemption is off for the cluster" { "Off" },
            (true, true) => "Yes",
            (true, false) => "No",
        }
    }
}

/// The queues from `top` down, which are among those of `root`.
pub fn table(
    page: &Page,
    root: &QueueReport,
    top: &QueuePath,
    preempts: bool,
    unfold: impl Fn(&QueuePath) -> String,
) -> Markup {
    let (all, lens, types) = (root.flatten(), Lens::of(page, root), page.context.types());
    let (rows, pager) =
        tree::rows(page, &all.iter().map(|queue| &queue.path).collect::<Vec<_>>(), top);
    if rows.is_empty() {
        return parts::nothing("No queue has that path.");
    }
    let by_path: BTreeMap<&QueuePath, &QueueReport> =
        all.iter().map(|queue| (&queue.path, *queue)).collect();
    let (kind, is_fair) = (lens.resource, root.fair.is_some());
    let extent =
        |queue: &QueueReport| lens.share(queue).max(lens.on(queue).usage.allocated.get(kind));
    let amount = |value| words::amount(types, kind, value);
    let body = html! {
        @for row in rows {
            @let (queue, own) = (all[row.index], lens.on(all[row.index]));
            @let parent = queue.path.parent().and_then(|path| by_path.get(&path).copied()).unwrap_or(queue);
            @let amounts = [&own.usage.allocated, &own.guarantee, &own.cap];
            @let [used, guarantee, maximum] = amounts.map(|all| all.get(kind));
            @let scale = Some(extent(parent).max(extent(queue))).filter(|scale| *scale > 0).unwrap_or(maximum);
            tr {
                (row.cell(&queue.path, &link::queue(&queue.path), &unfold(&queue.path), html! {
                    @if queue.state != QueueState::Running { (parts::badge(queue.state.as_str())) }
                }))
                td.gauge {
                    (Bar { used, guarantee: Some(lens.share(queue)), maximum, scale }.draw(&format!(
                        "{} used, of a share of {} and at most {}", amount(used), amount(lens.share(queue)),
                        amount(maximum)
                    )))
                }
                td.figure.soft[used == 0] { (amount(used)) }
                td.figure.soft[guarantee == 0] { (amount(guarantee)) }
                @if let Some(fair) = &queue.fair { td.figure { (amount(fair.steady_share.get(kind))) } }
                td.figure { (amount(maximum)) }
                @let is_starved = own.pending_containers > 0 && used < guarantee && queue.path
                != parent.path;
                td.figure.soft[own.pending_containers == 0].warn[is_starved] {
                    (amount(own.pending.get(kind)))
                }
                td.figure {
                    a href=(link::with("/cluster/apps", &[("queue", queue.path.as_str()), ("state", "live")])) {
                        (words::number(queue.running_apps + queue.waiting_apps))
                    }
                }
                td.soft[!queue.is_leaf] { (words::resources(types, &queue.largest_container)) }
                td.soft[!queue.is_leaf] { (preemptable(queue, preempts)) }
            }
        }
    };
    let shares: &[&str] = if is_fair { &["Fair share#", "Steady share#"] } else { &["Guarantee#"] };
    let headings = [
        &["Queue", "Use", "Used#"],
        shares,
        &["Maximum#", "Waiting#", "Apps#", "Largest container", "Preemptable"],
    ];
    html! {
        (parts::table(&headings.concat(), body))
        p.legend {
            span.key.used { "within its share" } span.key.over { "borrowed" }
            span.key.mark {
                (if is_fair { "fair share" } else { "guarantee" })
            } span.key.track { "up to its maximum" }
            span { "Each bar is scaled to its parent." }
        }
        (pager)
    }
}

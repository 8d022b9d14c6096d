//! The tree of queues, with what each uses of what it may.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_manager::input::{GetQueuePaths, GetSomeQueues, Preempts};
use heddle_model::{QueuePartitionReport, QueuePath, QueueReport, QueueState};
use maud::{Markup, html};

use super::census::{Census, Choice, LIVE};
use super::chart::Bar;
use super::frame::Section;
use super::page::{Page, Shown};
use super::tree::{self, Row};
use super::{link, parts, words};
use crate::answer::Failure;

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

/// By the resources that the scheduler counts, and not by memory alone.
pub fn is_under_share(own: &QueuePartitionReport) -> bool {
    own.pending_containers > 0 && !own.guarantee.is_zero() && own.used_capacity < 1.0
}

/// The rows of a page, with the figures of their queues and of those above them.
pub struct Table {
    rows: Vec<Row>,
    pager: Markup,
    root: Box<QueueReport>,
    preempts: bool,
}

impl Table {
    pub async fn of_tree(page: &Page, top: QueuePath) -> Result<Table, Failure> {
        let paths = page.context.survey(GetQueuePaths { top: top.clone() }).await?;
        Table::of(page, tree::rows(page, &Vec::from_iter(&paths)), top).await
    }

    /// The leaves that hold anything, those with the most first.
    async fn by_use(page: &Page, top: QueuePath) -> Result<Table, Failure> {
        let (census, partition) = (Census::of(page, false).await?, page.param("partition"));
        let kind = page.context.types().index_of(page.param("resource")).unwrap_or(0);
        let leaves =
            census.by_leaf(Choice { queue: top.as_str(), ..Choice::default() }).into_iter();
        let leaves = leaves.filter(|((_, label), _)| label.as_str() == partition);
        let mut used = Vec::from_iter(
            leaves.map(|((path, _), (load, _))| (Reverse(load.usage.allocated.get(kind)), path)),
        );
        used.sort_unstable();
        let paths = Vec::from_iter(
            used.into_iter().filter(|(amount, _)| amount.0 > 0).map(|(_, path)| path),
        );
        Table::of(page, tree::flat_rows(page, &paths), top.clone()).await
    }

    async fn of(
        page: &Page,
        (rows, pager): (Vec<Row>, Markup),
        top: QueuePath,
    ) -> Result<Table, Failure> {
        let paths = rows.iter().map(|row| row.path.clone()).chain([top]).collect();
        let (root, preempts) = (
            page.context.survey(GetSomeQueues { paths }).await?,
            page.context.ask(Preempts {}).await?,
        );
        Ok(Table { rows, pager, root, preempts })
    }

    pub fn preempts(&self) -> bool {
        self.preempts
    }

    pub fn report(&self, path: &QueuePath) -> Option<&QueueReport> {
        self.root.flatten().into_iter().find(|own| own.path == *path)
    }
}

pub async fn show(page: Page) -> Shown {
    let top = tree::top(&page);
    let table = if page.param("order") == "use" {
        Table::by_use(&page, top).await?
    } else {
        Table::of_tree(&page, top).await?
    };
    page.show(Section::Queues, "Queues", move |page| {
        let (root, orders) = (&table.root, [("", "As a tree"), ("use", "Most used first")]);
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
                (parts::select(page, "order", "Order", orders.map(|(value, text)| (value, text.to_owned()))))
                input type="hidden" name="under" value=(page.param("under"));
            }))
            section #live.card {
                (tree::whereabouts(page))
                (draw(page, &table, |path| page.link(&[("under", path.as_str())])))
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

/// A queue's page, in the partition and with the resource that this page shows.
pub fn link_to(page: &Page, path: &QueuePath) -> String {
    link::with(&link::queue(path), &["partition", "resource"].map(|name| (name, page.param(name))))
}

pub fn draw(page: &Page, table: &Table, unfold: impl Fn(&QueuePath) -> String) -> Markup {
    let Table { rows, pager, root, preempts } = table;
    let (all, lens, types) = (root.flatten(), Lens::of(page, root), page.context.types());
    if rows.is_empty() {
        return parts::nothing(if page.param("order") == "use" {
            "No such queue holds anything."
        } else {
            "No queue has that path."
        });
    }
    let by_path: BTreeMap<&QueuePath, &QueueReport> =
        all.iter().map(|queue| (&queue.path, *queue)).collect();
    let (kind, is_fair) = (lens.resource, root.fair.is_some());
    let extent =
        |queue: &QueueReport| lens.share(queue).max(lens.on(queue).usage.allocated.get(kind));
    let amount = |value| words::amount(types, kind, value);
    let body = html! {
        // A queue that was made on demand may have gone between the two readings.
        @for (row, queue) in rows.iter().filter_map(|row| Some((row, *by_path.get(&row.path)?))) {
            @let own = lens.on(queue);
            @let parent = queue.path.parent().and_then(|path| by_path.get(&path).copied()).unwrap_or(queue);
            @let amounts = [&own.usage.allocated, &own.guarantee, &own.cap];
            @let [used, guarantee, maximum] = amounts.map(|all| all.get(kind));
            @let scale = Some(extent(parent).max(extent(queue))).filter(|scale| *scale > 0).unwrap_or(maximum);
            tr {
                (row.cell(&link_to(page, &queue.path), &unfold(&queue.path), html! {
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
                @let is_starved = is_under_share(own) && queue.path != parent.path;
                td.figure.soft[own.pending_containers == 0].warn[is_starved] {
                    (amount(own.pending.get(kind)))
                }
                td.figure {
                    (Choice { queue: queue.path.as_str(), ..Choice::in_state(LIVE) }.figure(queue.running_apps + queue.waiting_apps))
                }
                td.soft[!queue.is_leaf] { (words::resources(types, &queue.largest_container)) }
                td.soft[!queue.is_leaf] { (preemptable(queue, *preempts)) }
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

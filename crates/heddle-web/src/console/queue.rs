//! One queue: its figures, its users against their limits, and the settings in force.

use std::time::Duration;

use axum::extract::Path;
use heddle_manager::input::GetQueueDetail;
use heddle_model::settings::AppOrder;
use heddle_model::{Acl, QueueDetail, QueuePath, QueueReport, UserReport};
use maud::{Markup, html};

use super::census::{Census, Choice, LIVE, STARTED, UNSTARTED, WAITING};
use super::chart::Bar;
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, fact, tile};
use super::queues::{self, Lens, Table};
use super::{link, tree, words};
use crate::answer::Failure;

const USERS_A_PAGE: usize = 50;

pub async fn show(page: Page, Path(path): Path<String>) -> Shown {
    let missing = Failure::not_found(format!(
        "there is no queue {path:.200}; one that was made on demand goes when it is idle"
    ));
    let detail = page.context.ask(GetQueueDetail { queue: path }).await?.ok_or(missing.clone())?;
    let path = detail.settings.path.clone();
    let (table, census) =
        (Table::of_tree(&page, path.clone()).await?, Census::of(&page, false).await?);
    let schedule = page.context.server.schedule_in_force().await;
    page.show(Section::Queues, path.clone(), move |page| {
        let (queue, preempts) = (table.report(&path).ok_or(missing)?, table.preempts());
        let apps = |state| Choice { queue: path.as_str(), ..Choice::in_state(state) };
        let own = Lens::of(page, queue).on(queue);
        let amounts = |name, all: &heddle_model::Resources| {
            let vcores = html! { @if all.vcores > 0 { (words::count(all.vcores, "vcore")) } };
            tile(name, words::memory(all.memory), vcores)
        };
        Ok(html! {
            div #live {
                header.title {
                    h1 { (tree::trail(&queue.path, |above| queues::link_to(page, above))) }
                    (parts::badge(queue.state.as_str()))
                    @if detail.is_dynamic { span.badge { "Auto-created" } }
                    a.button data-count href=(apps(LIVE).link()) {
                        (words::count(census.chosen(apps(LIVE)).count(), "application"))
                    }
                    a.button href=(link::with("/cluster/usage", &[("queue", path.as_str())])) { "Usage" }
                    @if !detail.is_dynamic { a.button href=(link::queue_settings(&queue.path)) { "Edit" } }
                }
                @if queue.partitions.len() > 1 {
                    nav.tabs aria-label="Partitions" {
                        @for other in &queue.partitions {
                            a href=(page.link(&[("partition", other.label.as_str())]))
                                aria-current=[(other.label == own.label).then_some("page")] {
                                (words::partition(&other.label))
                            }
                        }
                    }
                }
                dl.tiles {
                    (amounts("Used", &own.usage.allocated))
                    (amounts(if queue.fair.is_some() { "Fair share" } else { "Guarantee" }, &own.guarantee))
                    (amounts("Maximum", &own.cap))
                    (tile("Pending", words::memory(own.pending.memory), html! {
                        "by " (census.count(Choice { partition: Some(own.label.as_str()), ..apps(WAITING) }))
                    }))
                }
                @if !detail.waiting.is_empty() {
                    p.notice.warn {
                        "Applications wait for:"
                        @for (reason, count) in &detail.waiting {
                            @let to = apps(LIVE).link_with("/cluster/apps", &[("reason", reason)]);
                            span.spaced { b { (reason.replace('_', " ")) } " (" a data-count href=(to) { (count) } ")" }
                        }
                    }
                }
                section.card {
                    @if queue.is_leaf { (users(page, queue, &detail, &census)) }
                    @else { (queues::draw(page, &table, |below| queues::link_to(page, below))) }
                }
                section.card {
                    header {
                        h2 { "Settings in force" }
                        @if let Some(name) = &schedule { a href="/cluster/schedules" { "Schedule " (name) " is in force" } }
                    }
                    (settings(page, queue, &detail, preempts))
                }
            }
        })
    })
    .await
}

fn users(page: &Page, queue: &QueueReport, detail: &QueueDetail, census: &Census) -> Markup {
    let (own, types) = (Lens::of(page, queue).on(queue), page.context.types());
    let usage = |user: &UserReport| {
        user.partitions.iter().find(|one| one.label == own.label).cloned().unwrap_or_default()
    };
    let mut all: Vec<_> = detail.users.iter().map(|user| (user, usage(user))).collect();
    all.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.allocated.memory));
    let (shown, pager) = parts::paged(page, &all, USERS_A_PAGE);
    // Only the Capacity Scheduler limits what a user holds, and the report has it for one partition.
    let has_limits = queue.fair.is_none() && own.label.is_default();
    let rows = html! {
        @for (user, usage) in shown {
            @let used = usage.allocated.memory;
            @let limit = if has_limits { user.limit.min_each(&own.cap) } else { own.cap.clone() };
            tr {
                th scope="row" { (parts::user(user.name.as_str())) }
                td.gauge {
                    (Bar::of_limit(used, limit.memory).draw(
                        &format!("{} of the limit", words::percent(used, limit.memory)),
                    ))
                }
                td { (words::resources(types, &usage.allocated)) }
                td { (words::resources(types, &limit)) }
                td { (words::resources(types, &usage.masters)) }
                @for state in [STARTED, UNSTARTED] {
                    td.figure { (census.figure(Choice { state, queue: queue.path.as_str(), user: user.name.as_str(), partition: None })) }
                }
            }
        }
    };
    let limit = if has_limits { "User's limit" } else { "Queue's maximum" };
    html! {
        h2 { "Users" }
        @if all.is_empty() { (parts::nothing("Nobody has an application here.")) }
        @else {
            (parts::table(
                &["User", "% of limit", "Used", limit, "Used by AMs", "Applications started#", "Waiting to start#"],
                rows,
            )) (pager)
        }
    }
}

fn acl(list: &Acl, path: &QueuePath) -> String {
    let Acl::Only { users, groups } = list else { return "Everyone".to_owned() };
    let names = users
        .iter()
        .map(ToString::to_string)
        .chain(groups.iter().map(|group| format!("group {group}")));
    let inherited = path.parent().map(|parent| format!("anyone allowed in {parent}"));
    let all: Vec<String> = names.chain(inherited).collect();
    if all.is_empty() { "No one".to_owned() } else { all.join(", ") }
}

fn settings(page: &Page, queue: &QueueReport, detail: &QueueDetail, preempts: bool) -> Markup {
    let (settings, types) = (&detail.settings, page.context.types());
    let (own, preemption) = (Lens::of(page, queue).on(queue), &settings.preemption);
    let (of_parent, of_all) = (own.capacity * 100.0, own.absolute_capacity * 100.0);
    let factor = settings.leaf.user_limit_factor.value;
    let masters =
        queue.partitions.iter().zip(&detail.masters).find(|(one, _)| one.label == own.label);
    let after = |timeout: Option<Duration>| {
        timeout.map_or("Never".to_owned(), |time| format!("After {}", words::duration(time)))
    };
    html! {
        dl.facts {
            @if let Some(fair) = &queue.fair {
                (fact("Weight", fair.weight))
                (fact("Steady share", words::resources(types, &fair.steady_share)))
                (fact("Minimum", words::resources(types, &fair.minimum)))
                (fact("Policy", fair.policy.as_str()))
                (fact("Preempts for its fair share", after(preemption.fair_share_timeout.value)))
                (fact("Preempts for its minimum", after(preemption.min_share_timeout.value)))
            } @else {
                (fact(
                    "Capacity",
                    format!("{of_parent:.1}% of its parent, {of_all:.1}% of the partition"),
                ))
                @if queue.is_leaf {
                    (fact(
                        "Policy",
                        if settings.leaf.app_order == AppOrder::Fifo { "fifo" } else { "fair" },
                    ))
                    (fact(
                        "One user may have",
                        factor.map_or("All of it".to_owned(), |times| format!("{times} × the guarantee")),
                    ))
                    (fact("Minimum user limit", format!("{}%", settings.leaf.minimum_user_percent.value)))
                    (fact("Maximum applications", words::number(detail.max_apps)))
                    (fact("Intra-queue preemption", if queue.preempts_within { "Yes" } else { "No" }))
                }
                (fact("Node labels", queue.accessible_labels.as_ref().map_or("All".to_owned(), |labels| {
                    let names = labels.iter().filter(|label| !label.is_default());
                    let names: Vec<&str> = names.map(|label| label.as_str()).collect();
                    if names.is_empty() { "None".to_owned() } else { names.join(", ") }
                })))
            }
            (fact("Preemptable", queues::preemptable(queue, preempts)))
            (fact("Largest container", words::resources(types, &queue.largest_container)))
            (fact(
                "Running at once",
                queue.max_parallel_apps.map_or("No limit".to_owned(), |most| words::count(most, "application")),
            ))
            @if let Some((_, masters)) = masters.filter(|_| queue.is_leaf) {
                (fact(
                    "AM resources used",
                    format!("{} of {}", words::memory(masters.used.memory), words::memory(masters.limit.memory)),
                ))
            }
            (fact("May submit", acl(&settings.submit_acl.value, &queue.path)))
            (fact("May administer", acl(&settings.administer_acl.value, &queue.path)))
        }
    }
}

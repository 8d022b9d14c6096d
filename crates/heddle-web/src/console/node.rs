//! One node: what runs and what ran there, and how its health has changed.

use axum::extract::Path;
use heddle_history::{HostPast, NodeChange};
use heddle_manager::input::{GetNode, GetTenants};
use heddle_model::{NodeId, NodeReport, Timestamp};
use maud::{Markup, html};

use super::containers::{self, CONTAINERS_A_PAGE, Container};
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, fact};
use super::{nodes, words};
use crate::answer::Failure;
use crate::request_context::id;

pub async fn show(page: Page, Path(node): Path<String>) -> Shown {
    let (id, context): (NodeId, _) = (id(&node)?, &page.context);
    let before = context.query.number("before")?.map_or(Timestamp::MAX, Timestamp);
    let report = context.ask(GetNode { node: id.clone() }).await?;
    let (tenants, hidden) =
        context.ask(GetTenants { node: id.clone(), caller: context.caller.clone() }).await?;
    let past = context.server.host_past(id.host.clone(), before, context.caller.clone()).await;
    let name = id.to_string();
    let last =
        past.iter().flat_map(|past| &past.changes).find(|(_, own)| own.node == name).cloned();
    if report.is_none()
        && past.iter().all(|past| past.changes.is_empty() && past.containers.is_empty())
    {
        return Err(Failure::not_found(format!("no node {id} has registered")));
    }
    page.show(Section::Nodes, name, move |page| {
        let running = Vec::from_iter(tenants.into_iter().map(|own| Container {
            user: Some(own.user.to_string()),
            ..Container::running(own.report, own.is_master)
        }));
        let (shown, pager) = parts::paged(page, &running, CONTAINERS_A_PAGE);
        Ok(html! {
            div #live {
                header.title {
                    h1 { (id) }
                    @if let Some(node) = &report {
                        (parts::badge(node.state.as_str()))
                        a.button href={ (page.context.server.links.node(&node.id, node.http_port)) "/node" } { "NodeManager UI" }
                    } @else if let Some((_, last)) = &last { (parts::badge(&last.state)) }
                }
                @match &report {
                    Some(node) => section.card { (facts(page, node)) },
                    None => p.notice { "It has not registered since this manager became active. Its host may have come back with another port." },
                }
                section #running.card {
                    h2 { "What runs here" }
                    @if !shown.is_empty() { (containers::table(page, shown)) (pager) }
                    @else if hidden == 0 { (parts::nothing("No container is running.")) }
                    (parts::hidden_rows(hidden, "container"))
                }
                @match &past {
                    Ok(past) => {
                        section #health.card { h2 { "Changes of health on this host" } (changes(page, &past.changes)) }
                        section #ran.card { h2 { "What ran on this host" } (ran(page, past)) }
                    }
                    Err(why) => p.notice { "What ran here cannot be shown: " (why.message) "." },
                }
            }
        })
    })
    .await
}

fn facts(page: &Page, node: &NodeReport) -> Markup {
    html! {
        @if !node.health_report.trim().is_empty() { p.notice.lines { (format!("{:.2000}", node.health_report)) } }
        dl.facts {
            @for index in (0..page.context.types().all().len()).filter(|&index| index < 2 || node.size.get(index) > 0) {
                (fact(words::resource_name(page.context.types(), index), nodes::gauge(page, node, index)))
            }
            (fact("Partition", words::partition(&node.label)))
            (fact("Rack", node.rack.as_str()))
            (fact("Last heartbeat", html! { (words::duration(page.now.since(node.last_heartbeat))) " ago" }))
            (fact("Version", &node.version))
        }
    }
}

fn changes(page: &Page, all: &[(Timestamp, NodeChange)]) -> Markup {
    let types = page.context.types();
    let rows = html! {
        @for (time, own) in all {
            tr {
                td { (parts::time(*time)) } td { (parts::badge(&own.state)) } td { (own.node) }
                td { (words::resources(types, &own.size.to_resources(types))) } td.words { (own.health) }
            }
        }
    };
    html! {
        @if all.is_empty() { (parts::nothing("None is recorded.")) }
        @else { (parts::table(&["When", "State", "Node", "Size", "Health report"], rows)) }
    }
}

fn ran(page: &Page, past: &HostPast) -> Markup {
    let visible = past.containers.iter().filter(|(_, user)| user.is_some());
    let all = Vec::from_iter(visible.map(|(own, user)| Container {
        user: user.clone(),
        ..Container::ended(own, page.context.types())
    }));
    let (shown, pager) = parts::paged_as(page, "ran", &all, CONTAINERS_A_PAGE);
    html! {
        @if !shown.is_empty() { (containers::table(page, shown)) (pager) }
        @else if past.containers.is_empty() {
            (parts::nothing(if past.next.is_some() { "Nothing has ended here lately." } else { "Nothing is recorded." }))
        }
        (parts::hidden_rows(past.containers.len() - all.len(), "container"))
        @if let Some(next) = past.next {
            p.actions { a.button href={ (page.link(&[("before", &next.0.to_string()), ("ran", "")])) "#ran" } { "Show containers before " (parts::time(next)) } }
        }
    }
}

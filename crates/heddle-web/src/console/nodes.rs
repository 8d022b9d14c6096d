//! The list of nodes.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_history::NodeChange;
use heddle_manager::input::{GetLabels, GetNodes};
use heddle_model::{NodeReport, NodeState, Timestamp};
use maud::{Markup, html};

use super::chart::Bar;
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, Search};
use super::{link, words};

const NODES_A_PAGE: usize = 100;
const MISSED_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub async fn show(page: Page) -> Shown {
    let (mut nodes, labels) =
        (page.context.survey(GetNodes {}).await?, page.context.ask(GetLabels {}).await?);
    let since = Timestamp::of_millis(page.now.millis() - MISSED_FOR.as_millis() as i64);
    // The list is whole without the history, which says for itself why it fails.
    let mut missing = page.context.server.troubled_hosts(since).await.unwrap_or_default();
    page.show(Section::Nodes, "Nodes", move |page| {
        let (total, search) = (nodes.len(), Search::of(page));
        let hosts = BTreeSet::from_iter(nodes.iter().map(|node| node.id.host.as_str()));
        missing.retain(|(_, own)| !hosts.contains(own.host()) && search.finds_in(&own.node));
        let (state, label) = (page.param("state"), page.param("label"));
        nodes.retain(|node| {
            (state.is_empty() || node.state.as_str().eq_ignore_ascii_case(state))
                && (label.is_empty() || node.label.as_str() == label)
                && search.finds(|| format!("{} {} {} {}", node.id, node.rack, node.label, node.health_report))
        });
        // The nodes that need someone's attention come first.
        let rank = |node: &NodeReport| match node.state {
            NodeState::Unhealthy | NodeState::Lost => 0,
            NodeState::Decommissioning => 1,
            NodeState::Running => 2,
            _ => 3,
        };
        // Among nodes of one rank, n9 comes before n10.
        nodes.sort_by_cached_key(|node| {
            let host = node.id.host.as_str();
            (rank(node), host.replace(|c: char| c.is_ascii_digit(), ""), host.len(), node.id.clone())
        });
        let (shown, pager) = parts::paged(page, &nodes, NODES_A_PAGE);
        let any = || std::iter::once(("", "Any".to_owned()));
        let states = NodeState::ALL.iter().filter(|state| ![NodeState::New, NodeState::Rebooted].contains(state));
        let headings = ["Node", "State", "Label", "Rack", "Containers#", "Memory", "Vcores", "Last heartbeat#"];
        Ok(html! {
            header.title { h1 { "Nodes" } }
            (parts::filters(page, "Host, rack or health report", html! {
                (parts::select(
                    page,
                    "state",
                    "State",
                    any().chain(states.map(|state| (state.as_str(), words::plain(state.as_str())))),
                ))
                @if !labels.is_empty() {
                    (parts::select(
                        page,
                        "label",
                        "Label",
                        any().chain(labels.iter().map(|info| (info.label.as_str(), info.label.to_string()))),
                    ))
                }
            }))
            section #live.card {
                @if total == 0 { (parts::nothing("No NodeManager has registered yet.")) }
                @else if shown.is_empty() { (parts::nothing("No node matches.")) }
                @else {
                    (parts::table(&headings, html! { @for node in shown { (row(page, node)) } })) (pager)
                }
            }
            @if !missing.is_empty() && state.is_empty() { (not_back(page, &missing)) }
        })
    })
    .await
}

/// The hosts that were in trouble under an earlier manager, of which this one knows nothing.
fn not_back(page: &Page, all: &[(Timestamp, NodeChange)]) -> Markup {
    let (shown, pager) = parts::paged_as(page, "missing", all, NODES_A_PAGE);
    let rows = html! {
        @for (time, own) in shown {
            tr {
                th scope="row" { a href=(link::node(&own.node)) { (own.node) } }
                td { (parts::badge(&own.state)) } td { (parts::time(*time)) } td.words { (own.health) }
            }
        }
    };
    html! {
        section #missing.card {
            h2 { "Not back since the manager started" }
            (parts::table(&["Node", "Last state", "Since", "Health report"], rows)) (pager)
        }
    }
}

pub fn gauge(page: &Page, node: &NodeReport, index: usize) -> Markup {
    let (used, size) = (node.allocated.get(index), node.size.get(index));
    html! {
        (Bar::of_limit(used, size).draw(&words::percent(used, size)))
        span.soft {
            (if index == 0 { words::memory(used) } else { words::number(used) })
            " of " (words::amount(page.context.types(), index, size))
        }
    }
}

fn row(page: &Page, node: &NodeReport) -> Markup {
    let types = page.context.types();
    let gauge = |index| gauge(page, node, index);
    html! {
        tr {
            th.subject scope="row" {
                a.clip href=(link::node(&node.id)) { (node.id) }
                @if !node.health_report.trim().is_empty() {
                    span.words.soft.bad[node.state == NodeState::Unhealthy] {
                        (format!("{:.500}", node.health_report))
                    }
                }
            }
            td { (parts::badge(node.state.as_str())) }
            td { @if !node.label.is_default() { span.badge { (node.label) } } }
            td { (node.rack) }
            td.figure { a data-count href={ (link::node(&node.id)) "#running" } { (node.containers) } }
            td.gauge.small { (gauge(0)) }
            td.gauge.small {
                (gauge(1))
                @for index in (2..types.all().len()).filter(|&index| node.size.get(index) > 0) {
                    (gauge(index))
                }
            }
            td.figure { (words::duration(page.now.since(node.last_heartbeat))) " ago" }
        }
    }
}

//! The list of nodes.

use heddle_model::{NodeReport, NodeState};
use maud::{Markup, html};

use super::chart::Bar;
use super::frame::Section;
use super::page::{Page, Shown};
use super::parts::{self, Search};
use super::words;

const NODES_A_PAGE: usize = 100;

pub async fn show(page: Page) -> Shown {
    let (mut nodes, labels) =
        page.context.snapshot(|m, _| Ok((m.node_reports(), m.labels()))).await?;
    page.show(Section::Nodes, "Nodes", move |page| {
        let (total, search) = (nodes.len(), Search::of(page));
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
        let headings = ["Node", "State", "Label", "Rack", "Containers#", "Memory", "Vcores", "Last heard#"];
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
        })
    })
    .await
}

fn row(page: &Page, node: &NodeReport) -> Markup {
    let types = page.context.types();
    let gauge = |index: usize| {
        let (used, size) = (node.allocated.get(index), node.size.get(index));
        let text = format!(
            "{} of {}",
            if index == 0 { words::memory(used) } else { words::number(used) },
            words::amount(types, index, size)
        );
        html! { (Bar::of_limit(used, size).draw(&words::percent(used, size))) span.soft { (text) } }
    };
    html! {
        tr {
            th.subject scope="row" {
                a.clip href={ (page.context.server.links.node(&node.id, node.http_port)) "/node" }
                    title={ "Version " (node.version) } { (node.id) }
                @if !node.health_report.trim().is_empty() {
                    span.words.soft.bad[node.state == NodeState::Unhealthy] {
                        (format!("{:.500}", node.health_report))
                    }
                }
            }
            td { (parts::badge(node.state.as_str())) }
            td { @if !node.label.is_default() { span.badge { (node.label) } } }
            td { (node.rack) }
            td.figure { (node.containers) }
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

//! Tables of containers, running or ended, and the list of those that run.

use std::ops::Range;

use heddle_history::PastContainer;
use heddle_manager::input::{GetApp, GetContainers};
use heddle_model::{
    ContainerId, ContainerReport, ExitStatus, NodeId, ResourceTypes, Resources, Timestamp,
};
use maud::{Markup, html};

use super::census::{Census, Choice};
use super::frame::Section;
use super::page::{Page, Shown};
use super::{link, parts, words};

pub const CONTAINERS_A_PAGE: usize = 50;

#[derive(Clone)]
pub struct Container {
    pub id: ContainerId,
    pub node: Option<NodeId>,
    pub size: Resources,
    pub is_master: bool,
    pub started: Timestamp,
    /// `None` while it runs.
    pub end: Option<(Timestamp, Option<ExitStatus>)>,
    /// Its application's user, where the table has several.
    pub user: Option<String>,
}

impl Container {
    pub fn running(report: ContainerReport, is_master: bool) -> Container {
        let ContainerReport { id, node, size, created, .. } = report;
        Container { id, node: Some(node), size, is_master, started: created, end: None, user: None }
    }

    pub fn ended(past: &PastContainer, types: &ResourceTypes) -> Container {
        let PastContainer { id, node, size, is_master, time: Range { start, end }, exit } =
            past.clone();
        Container {
            id,
            node,
            size: size.to_resources(types),
            is_master,
            started: start,
            end: Some((end, exit)),
            user: None,
        }
    }

    pub fn exit(&self) -> Option<ExitStatus> {
        self.end?.1
    }

    pub fn has_failed(&self) -> bool {
        self.exit().is_some_and(ExitStatus::is_failure)
    }

    pub fn outcome(&self) -> Markup {
        html! {
            @match self.end {
                None => (parts::badge("RUNNING")),
                Some((_, None)) => span.badge { "Ended" },
                Some((_, Some(exit))) => {
                    span.badge.good[exit == ExitStatus::SUCCESS].bad[exit.is_failure()].warn[exit == ExitStatus::PREEMPTED] {
                        (words::exit(exit))
                    }
                }
            }
        }
    }

    pub fn lasted(&self, page: &Page) -> String {
        words::duration(self.end.map_or(page.now, |(end, _)| end).since(self.started))
    }
}

pub fn table(page: &Page, all: &[Container]) -> Markup {
    let has_users = all.iter().any(|own| own.user.is_some());
    let rows = html! {
        @for own in all {
            tr data-key=(own.id) {
                th scope="row" {
                    a.id href=(link::container(own.id)) title="Its logs" { (own.id) }
                    @if own.is_master { " " span.badge { "AM" } }
                }
                @if let Some(user) = &own.user { td { (parts::user(user)) " · " a href=(link::app(own.id.app())) { "its application" } } }
                td { (own.outcome()) }
                td { (words::resources(page.context.types(), &own.size)) }
                td { @if let Some(node) = &own.node { (parts::node(node)) } }
                td { (parts::time(own.started)) }
                td.figure { (own.lasted(page)) }
            }
        }
    };
    let user: &[&str] = if has_users { &["User"] } else { &[] };
    parts::table(
        &[&["Container and its logs"], user, &["State", "Size", "Node", "Started", "Ran#"]]
            .concat(),
        rows,
    )
}

/// The running containers of the applications that the query chooses. Only those on the page are fetched.
pub async fn show(page: Page) -> Shown {
    let (census, wanted) = (Census::of(&page, false).await?, page.param("app"));
    let chosen = census
        .chosen(Choice::of(&page))
        .filter(|app| wanted.is_empty() || app.id().to_string() == wanted);
    let counts = chosen
        .map(|app| (app, app.load(None).usage.containers as usize))
        .filter(|(_, count)| *count > 0);
    let (mut visible, hidden): (Vec<_>, Vec<_>) = counts.partition(|(app, _)| app.may_view);
    visible.sort_unstable_by_key(|(app, _)| *app.id());
    let hidden: usize = hidden.iter().map(|(_, count)| count).sum();
    let total = visible.iter().map(|(_, count)| count).sum();
    let (places, pager) = parts::pager(&page, "page", total, CONTAINERS_A_PAGE);
    let (mut rows, mut before) = (Vec::new(), 0);
    for (app, count) in visible {
        let own = places.start.saturating_sub(before)..places.end.saturating_sub(before).min(count);
        before += count;
        if own.is_empty() {
            continue;
        }
        // An application may have ended since the census.
        let caller = page.context.caller.clone();
        let Ok(report) =
            page.context.ask(GetApp { app: *app.id(), caller: caller.clone() }).await?
        else {
            continue;
        };
        let Some(attempt) = report.attempt else { continue };
        let all = page.context.ask(GetContainers { attempt, caller }).await?.map(|all| all.reports);
        rows.extend(all.into_iter().flatten().take(own.end).skip(own.start).map(|one| {
            let is_master = report.master_site.as_ref().is_some_and(|site| site.id == one.id);
            Container { user: Some(report.user.to_string()), ..Container::running(one, is_master) }
        }));
    }
    page.show(Section::Apps, "Running containers", move |page| {
        Ok(html! {
            header.title { h1 { "Running containers" } }
            (parts::filter_form(page, html! {
                (parts::text_filter(page, "queue", "Queue"))
                (parts::text_filter(page, "user", "User"))
                (parts::kept_filter(page, "app", "Application"))
            }))
            section #live.card {
                @if !rows.is_empty() { (table(page, &rows)) (pager) }
                @else if hidden == 0 { (parts::nothing("No container is running.")) }
                (parts::hidden_rows(hidden, "container"))
            }
        })
    })
    .await
}

//! One application's page, and what can be done to it there.

use std::sync::Arc;

use crate::request_context::RequestContext;
use axum::extract::Path;
use heddle_manager::Manager;
use heddle_model::{
    AppId, AppReport, AttemptReport, Caller, ContainerReport, ContainerSite, Explanation,
    QueuePath, Refusal,
};
use maud::{Markup, html};

use super::frame::Section;
use super::page::{Page, Posted, Shown};
use super::parts::{self, fact};
use super::{apps, link, why, words};
use crate::answer::Failure;
use crate::request_context::id;

const CONTAINERS_A_PAGE: usize = 50;
const MOST_ATTEMPTS: usize = 50;
const MOST_SUGGESTIONS: usize = 2000;

struct View {
    app: Arc<AppReport>,
    /// The explanation, or why the visitor may see no more than the list has.
    explanation: Result<Explanation, Refusal>,
    /// Whether the explanation has yet to be tried.
    needs_trials: bool,
    attempts: Vec<AttemptReport>,
    containers: Vec<ContainerReport>,
    /// Where the visitor could move it. `None` if they may not change it, or it has ended.
    targets: Option<Vec<QueuePath>>,
}

fn view(m: &Manager, id: AppId, caller: &Caller) -> Result<View, Refusal> {
    let app = m.app_report(id, caller)?;
    let containers = app.attempt.and_then(|attempt| m.container_reports(attempt, caller).ok());
    let open = || {
        m.queue_rights(caller)
            .into_iter()
            .filter(|(_, submits, _)| *submits)
            .map(|(path, ..)| path)
            .collect()
    };
    let explanation = m.explain_untried(id, caller);
    Ok(View {
        needs_trials: explanation.as_ref().is_ok_and(|own| heddle_advice::needs_trials(m, own)),
        explanation,
        attempts: m.attempt_reports(id, caller).unwrap_or_default(),
        containers: containers.unwrap_or_default(),
        targets: (!app.state.has_ended() && m.may_modify_app(id, caller)).then(open),
        app,
    })
}

pub async fn show(page: Page, Path(app): Path<String>) -> Shown {
    let id = id(&app)?;
    let mut view = match page.context.snapshot(move |m, caller| view(m, id, caller)).await {
        Ok(view) => view,
        Err(failure) => return page.context.leave_to_history(id, failure),
    };
    if view.needs_trials {
        let RequestContext { server, caller, .. } = &page.context;
        view.explanation = server.explain_for_page(id, caller.clone()).await?;
    }
    page.show(Section::Apps, id, move |page| {
        let View { app, explanation, attempts, containers, targets, .. } = &view;
        let waiting = explanation.as_ref().ok().filter(|why| why.is_waiting || why.is_in_deadlock());
        let links = &page.context.server.links;
        let has_pages = links.of_app(app).original.is_some_and(|own| own != links.app_page(id));
        Ok(html! {
            div #live {
                header.title {
                    h1 { @if app.name.trim().is_empty() { (id) } @else { (format!("{:.300}", app.name)) } }
                    (parts::badge(apps::state(app)))
                    @if has_pages { a.button.primary href={ "/proxy/" (id) "/" } { "Its own UI" } }
                    @if let Some(site) = &app.master_site {
                        a.button href=(logs(page, site, app)) { "AM's logs" }
                    }
                }
                // This element is always there, so that an update leaves what is typed in the forms
                // below.
                div {
                    @if let Some(explanation) = waiting {
                        (why::panel(page, explanation))
                    } @else if !app.diagnostics.trim().is_empty() {
                        section.card { h2 { "Diagnostics" } pre { (app.diagnostics) } }
                    }
                    @if let Err(refusal) = explanation {
                        p.notice {
                            (parts::prose(&refusal.message)) " " a href="/cluster/sign-in" { "Sign in" }
                        }
                    }
                }
                section.card { (facts(page, app, explanation.is_ok())) }
                @if let Some(targets) = targets.as_ref().filter(|_| page.has_actions()) {
                    (actions(page, app, targets))
                }
                @if explanation.is_ok() {
                    section.card { h2 { "Attempts" } (attempts_table(page, app, attempts)) }
                    section.card { h2 { "Containers" } (containers_table(page, app, containers)) }
                }
            }
        })
    })
    .await
}

/// A node knows nothing of the console's cookies, so the link names the visitor.
fn logs(page: &Page, site: &ContainerSite, app: &AppReport) -> String {
    let RequestContext { server, caller, .. } = &page.context;
    link::with(&server.links.logs(site, &app.user), &[("user.name", caller.user.as_str())])
}

fn facts(page: &Page, app: &AppReport, may_view: bool) -> Markup {
    let (types, lost) = (page.context.types(), app.preempted.tasks + app.preempted.masters);
    html! {
        dl.facts {
            (fact("Id", html! { span.id { (app.id) } }))
            (fact("User", html! {
                a href=(link::with("/cluster/apps", &[("user", app.user.as_str())])) { (app.user) }
            }))
            (fact("Queue", html! {
                @if let Some(path) = app.queue.path() { (parts::queue(path)) } @else { (app.queue) }
                @if let Some(rule) = &app.placed_by {
                    span.soft { " by the rule " (rule) }
                }
            }))
            (fact("Type", html! { (app.app_type) @if app.unmanaged { span.soft { " · unmanaged AM" } } }))
            (fact("Submitted", parts::time(app.submitted)))
            (fact(
                if app.state.has_ended() { "Took" } else { "Age" },
                words::duration(apps::age(page, app)),
            ))
            (fact("Priority", app.priority))
            @if let Some(label) = app.label.as_ref().filter(|label| !label.is_default()) {
                (fact("Node label", label.as_str()))
            }
            @if let Some(expires) = app.expires { (fact("Lifetime ends", parts::time(expires))) }
            @if !app.tags.is_empty() {
                (fact("Tags", html! { @for tag in &app.tags { span.badge { (tag) } " " } }))
            }
            @if may_view && !app.state.has_ended() {
                (fact("Progress", html! {
                    progress value=(app.progress) {} (format!(" {:.0}%", app.progress * 100.0))
                }))
                (fact("Holds", html! {
                    (words::resources(types, &app.usage.allocated))
                    " in " (words::count(app.usage.containers, "container"))
                }))
            }
            @if may_view {
                (fact(
                    "Used so far",
                    format!("{}-hours", words::memory(app.resource_seconds.memory / 3600)),
                ))
            }
            @if lost > 0 {
                (fact("Lost to preemption", html! {
                    a href=(link::with("/cluster/preemptions", &[("q", &app.id.to_string())])) {
                        (words::count(lost, "container"))
                    }
                }))
            }
        }
    }
}

fn attempts_table(page: &Page, app: &AppReport, attempts: &[AttemptReport]) -> Markup {
    if attempts.is_empty() {
        return parts::nothing("It has had no attempt.");
    }
    let rows = html! {
        @for attempt in attempts.iter().rev().take(MOST_ATTEMPTS) {
            tr {
                th scope="row" { (attempt.id.number) }
                td { (parts::badge(attempt.state.as_str())) }
                td { (parts::time(attempt.started)) }
                td { @if let Some(site) = &attempt.master_site { (site.node) } }
                td {
                    @if let Some(site) = &attempt.master_site {
                        a href=(logs(page, site, app)) { "Logs" }
                    }
                }
                td.words { @if attempt.finished.is_some() { (format!("{:.2000}", attempt.diagnostics)) } }
            }
        }
    };
    parts::table(&["Attempt", "State", "Started", "AM's node", "Logs", "How it ended"], rows)
}

fn containers_table(page: &Page, app: &AppReport, containers: &[ContainerReport]) -> Markup {
    if containers.is_empty() {
        return html! {
            p.nothing {
                "None is running. " code { "heddle logs " (app.id) }
                " prints the logs of those that have ended."
            }
        };
    }
    let (shown, pager) = parts::paged(page, containers, CONTAINERS_A_PAGE);
    let rows = html! {
        @for container in shown {
            tr {
                th scope="row" {
                    span.id { (container.id) }
                    @if app.master_site.as_ref().is_some_and(|site| site.id == container.id) { " " span.badge { "AM" } }
                }
                td { (words::resources(page.context.types(), &container.size)) }
                td {
                    a href=(link::with("/cluster/nodes", &[("q", &container.node.to_string())])) { (container.node) }
                }
                td.figure { (words::duration(page.now.since(container.created))) }
                td { a href=(logs(page, &container.site(), app)) { "Logs" } }
            }
        }
    };
    html! { (parts::table(&["Container", "Size", "Node", "Age#", "Logs"], rows)) (pager) }
}

fn actions(page: &Page, app: &AppReport, queues: &[QueuePath]) -> Markup {
    let parents: std::collections::BTreeSet<QueuePath> =
        queues.iter().filter_map(QueuePath::parent).collect();
    let leaves =
        queues.iter().filter(|queue| !parents.contains(*queue) && Some(*queue) != app.queue.path());
    html! {
        section.card.beside {
            form.filters method="post" action={ (link::app(app.id)) "/move" } {
                (page.form_token())
                label.wide {
                    "Move it to another queue" input name="queue" list="queues" required
                        placeholder="root.default";
                }
                datalist #queues { @for queue in leaves.take(MOST_SUGGESTIONS) { option value=(queue) {} } }
                button { "Move" }
            }
            form.filters method="post" action={ (link::app(app.id)) "/kill" }
                data-confirm={ "Kill " (app.id) "?" } {
                (page.form_token())
                label.wide {
                    "Kill it, and say why" input name="why" placeholder="Its owner will see this";
                }
                button.danger { "Kill" }
            }
        }
    }
}

fn subject(posted: &Posted, app: &str) -> Result<AppId, Failure> {
    if posted.page.context.server.console().has_actions {
        id(app)
    } else {
        Err(Failure::forbidden("yarn.resourcemanager.webapp.ui-actions.enabled is false"))
    }
}

pub async fn kill(Path(app): Path<String>, posted: Posted) -> Shown {
    let (id, context) = (subject(&posted, &app)?, &posted.page.context);
    context
        .server
        .kill(id, posted.form.get("why").unwrap_or_default().to_owned(), &context.caller)
        .await?;
    posted.onward(&link::app(id))
}

pub async fn move_to(Path(app): Path<String>, posted: Posted) -> Shown {
    let (id, context) = (subject(&posted, &app)?, &posted.page.context);
    let queue = posted.form.get("queue").unwrap_or_default().trim();
    context.server.move_app(id, queue.to_owned(), &context.caller).await?;
    posted.onward(&link::app(id))
}

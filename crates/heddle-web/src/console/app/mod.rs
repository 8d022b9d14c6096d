//! One application's page, whether the manager or only the history still has it.

pub mod actions;
mod cause;
mod facts;
mod timeline;
mod why;

use std::sync::Arc;

use axum::extract::Path;
use axum::http::StatusCode;
use heddle_history::Life;
use heddle_manager::input::{GetAppDetail, GetAttempts, GetContainers, GetMoveTargets};
use heddle_model::words::both_ends;
use heddle_model::{
    AppId, AppReport, AttemptReport, ContainerId, Explanation, NodeId, QueuePath, Timestamp,
};
use maud::{Markup, html};

use super::containers::{self, CONTAINERS_A_PAGE, Container};
use super::frame::Section;
use super::page::{Page, Shown};
use super::{apps, link, parts, words};
use crate::answer::Failure;
use crate::request_context::{RequestContext, id};
use cause::Cause;

const MOST_ATTEMPTS: usize = 50;
const MOST_SUGGESTIONS: usize = 200;
const MOST_DIAGNOSTICS: usize = 2500;

struct View {
    app: Arc<AppReport>,
    /// As its badge says it.
    state: String,
    /// Why the visitor may see no more than the list has.
    refusal: Option<String>,
    why_waiting: Option<Explanation>,
    attempts: Vec<AttemptReport>,
    /// Those that run, and then those that have ended, the latest first.
    containers: Vec<Container>,
    /// The history's part, or why there is none.
    life: Result<Life, String>,
    /// Where the visitor could move it. `None` if they may not change it, or it has ended.
    targets: Option<Vec<QueuePath>>,
}

/// An application is explained only if it may wait, for containers or for another that it has submitted.
async fn why_waiting(context: &RequestContext, id: AppId) -> Result<Option<Explanation>, Failure> {
    let untried = context.snapshot(move |m, caller| {
        Ok(m.explain_untried(id, caller)
            .ok()
            .map(|own| (heddle_advice::needs_trials(m, &own), own)))
    });
    let explanation = match untried.await? {
        Some((true, _)) => context.server.explain_for_page(id, context.caller.clone()).await?.ok(),
        untried => untried.map(|(_, own)| own),
    };
    Ok(explanation.filter(|why| why.is_waiting || why.is_in_deadlock()))
}

impl View {
    async fn of(page: &Page, id: AppId) -> Result<View, Failure> {
        let (context, caller) = (&page.context, || page.context.caller.clone());
        let before = context.query.number("before")?.map_or(Timestamp::MAX, Timestamp);
        let known = context.ask(GetAppDetail { app: id, caller: caller() }).await?;
        let life = context.server.life(id, (before, None), caller()).await.map_err(Failure::from);
        let mut view = match (known, life) {
            (Ok((app, detail)), life) => {
                let life = life
                    .map_err(|why| why.message)
                    .and_then(|own| own.ok_or("the history does not have it".to_owned()));
                let may_wait =
                    detail.is_some_and(|own| !own.asks.is_empty() || app.usage.containers <= 1);
                let why_waiting = if may_wait { why_waiting(context, id).await? } else { None };
                View { why_waiting, ..View::of_manager(context, app, life).await? }
            }
            (Err(_), Ok(Some(life))) => View::of_history(id, life),
            (Err(_), Err(failure)) if failure.status == StatusCode::FORBIDDEN => {
                return Err(failure);
            }
            (Err(unknown), _) => return Err(unknown.into()),
        };
        let running =
            std::collections::BTreeSet::from_iter(view.containers.iter().map(|own| own.id));
        let ended = view.life.iter().flat_map(|life| life.containers.values().rev());
        let ended = ended.filter(|own| !running.contains(&own.id));
        view.containers.extend(ended.map(|own| Container::ended(own, context.types())));
        Ok(view)
    }

    async fn of_manager(
        context: &RequestContext,
        app: Arc<AppReport>,
        life: Result<Life, String>,
    ) -> Result<View, Failure> {
        let caller = || context.caller.clone();
        let attempts = context.ask(GetAttempts { app: app.id, caller: caller() }).await?;
        let mut running = Vec::new();
        if let Some(attempt) = app.attempt {
            let all = context.ask(GetContainers { attempt, caller: caller() }).await?;
            running.extend(all.into_iter().flat_map(|all| all.reports).map(|own| {
                let is_master = app.master_site.as_ref().is_some_and(|site| site.id == own.id);
                Container::running(own, is_master)
            }));
        }
        let targets = context
            .ask(GetMoveTargets { app: app.id, caller: caller(), most: MOST_SUGGESTIONS })
            .await?;
        Ok(View {
            state: apps::state(&app).to_owned(),
            refusal: attempts.as_ref().err().map(|refusal| refusal.message.clone()),
            attempts: attempts.unwrap_or_default(),
            targets: targets.filter(|_| !app.state.has_ended()),
            containers: running,
            why_waiting: None,
            life,
            app,
        })
    }

    fn of_history(id: AppId, life: Life) -> View {
        let app = life.report(id);
        View {
            state: if life.is_end_known() { apps::state(&app) } else { &life.facts.state }
                .to_owned(),
            attempts: life.attempt_reports(id),
            app: app.into(),
            life: Ok(life),
            refusal: None,
            why_waiting: None,
            containers: Vec::new(),
            targets: None,
        }
    }

    fn master_of<'a>(
        &'a self,
        attempt: &'a AttemptReport,
    ) -> Option<(ContainerId, Option<&'a NodeId>)> {
        let listed =
            || self.containers.iter().find(|own| own.is_master && own.id.attempt == attempt.id);
        let site = attempt.master_site.as_ref().map(|site| (site.id, Some(&site.node)));
        site.or_else(|| listed().map(|own| (own.id, own.node.as_ref())))
    }
}

pub async fn show(mut page: Page, Path(app): Path<String>) -> Shown {
    let id = id(&app)?;
    let view = match View::of(&page, id).await {
        Ok(view) => view,
        Err(failure) => return page.context.leave_to_history(id, failure),
    };
    let cause = Cause::of(&mut page, &view).await;
    page.show(Section::Apps, id, move |page| {
        let app = &view.app;
        // The last of its containers end a little after it.
        let has_ended = app.state.has_ended() && view.containers.iter().all(|own| own.end.is_some());
        Ok(html! {
            div #live data-ended[has_ended] {
                (title(page, &view))
                // This element is always there, so that an update leaves what is typed in the forms
                // below.
                div {
                    @if let Some(cause) = &cause { (cause.panel(&view)) }
                    @if let Some(explanation) = &view.why_waiting {
                        (why::panel(page, explanation))
                    } @else if !app.diagnostics.trim().is_empty() {
                        section.card { h2 { "Diagnostics" } pre.log tabindex="0" data-follows { (app.diagnostics) } }
                    }
                    @if let Some(refusal) = &view.refusal {
                        p.notice { "The rest is hidden. " (parts::prose(refusal)) " " a href="/cluster/sign-in" { "Sign in" } }
                    }
                }
                section.card { (facts::list(page, app, view.refusal.is_none())) }
                @if let Some(targets) = view.targets.as_ref().filter(|_| page.has_actions()) {
                    (actions::forms(page, app, targets))
                }
                @if view.refusal.is_none() {
                    section #timeline.card { h2 { "Timeline" } (timeline::draw(page, &view)) }
                    section #containers.card { (containers_table(page, &view)) }
                    section.card { h2 { "Attempts" } (attempts_table(&view)) }
                }
            }
        })
    })
    .await
}

fn title(page: &Page, view: &View) -> Markup {
    let (app, links) = (&view.app, &page.context.server.links);
    let has_pages = links.of_app(app).original.is_some_and(|own| own != links.app_page(app.id));
    html! {
        header.title {
            h1 { @if app.name.trim().is_empty() { (app.id) } @else { (format!("{:.300}", app.name)) } }
            (parts::badge(&view.state))
            @if has_pages { a.button.primary href={ "/proxy/" (app.id) "/" } { "Tracking UI" } }
            @if let Some((master, _)) = view.attempts.last().and_then(|last| view.master_of(last)) {
                a.button href=(link::container(master)) { "AM's logs" }
            }
            @if has_pages && !app.state.has_ended() && !page.has_apps_origin {
                small.whole-row {
                    "Through this gateway its own UI is shown in a sandbox, where some scripts fail. An operator can end that with "
                    code { "heddle.web.apps-url" } "."
                }
            }
        }
    }
}

fn attempts_table(view: &View) -> Markup {
    if view.attempts.is_empty() {
        return parts::nothing("It has had no attempt.");
    }
    let rows = html! {
        @for attempt in view.attempts.iter().rev().take(MOST_ATTEMPTS) {
            @let master = view.master_of(attempt);
            tr {
                th scope="row" { (attempt.id.number) }
                td { (parts::badge(attempt.state.as_str())) }
                td { (parts::time(attempt.started)) }
                td { @if let Some((_, Some(node))) = master { (parts::node(node)) } }
                td { @if let Some((id, _)) = master { a href=(link::container(id)) { "Logs" } } }
                td.words { @if attempt.finished.is_some() { (both_ends(attempt.diagnostics.trim(), MOST_DIAGNOSTICS)) } }
            }
        }
    };
    parts::table(&["Attempt", "State", "Started", "AM's node", "Logs", "How it ended"], rows)
}

fn containers_table(page: &Page, view: &View) -> Markup {
    type Test = fn(&Container) -> bool;
    let kinds: [(&str, &str, Test); 3] = [
        ("", "All", |_| true),
        ("running", "Running", |own| own.end.is_none()),
        ("failed", "Failed", Container::has_failed),
    ];
    let (chosen, _, test) =
        kinds.into_iter().find(|(name, ..)| *name == page.param("show")).unwrap_or(kinds[0]);
    let all = Vec::from_iter(view.containers.iter().filter(|own| test(own)).cloned());
    let (shown, pager) = parts::paged(page, &all, CONTAINERS_A_PAGE);
    html! {
        h2 { "Containers" }
        nav.tabs aria-label="Containers" {
            @for (name, text, test) in kinds {
                a href={ (page.link(&[("show", name)])) "#containers" } aria-current=[(name == chosen).then_some("page")] {
                    (text) " " span.soft { (words::number(view.containers.iter().filter(|own| test(own)).count())) }
                }
            }
        }
        @if shown.is_empty() { (parts::nothing("There are no such containers.")) } @else { (containers::table(page, shown)) (pager) }
        @match &view.life {
            Ok(Life { cut_at: Some(time), .. }) => p.soft {
                "Of those that have ended, these are the latest. "
                a href=(page.link(&[("before", &time.0.to_string())])) { "Show earlier ones" }
            },
            Ok(_) => {}
            Err(why) => p.soft { "Those that have ended are not listed: " (why) "." },
        }
    }
}

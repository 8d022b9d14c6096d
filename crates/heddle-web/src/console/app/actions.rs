//! Killing and moving an application.

use axum::extract::Path;
use heddle_manager::input::{GetAppDetail, GetContainers, GetLeafQueue};
use heddle_model::{AppId, AppReport, QueuePath, Resources};
use maud::{Markup, html};

use crate::answer::Failure;
use crate::console::frame::Section;
use crate::console::page::{Page, Posted, Shown};
use crate::console::{link, words};
use crate::request_context::{RequestContext, id};

pub fn forms(page: &Page, app: &AppReport, queues: &[QueuePath]) -> Markup {
    html! {
        section.card.beside {
            form.filters method="post" action={ (link::app(app.id)) "/move" } {
                (page.form_token())
                label.wide {
                    "Move it to another queue" input name="queue" list="queues" required
                        placeholder="root.default";
                }
                datalist #queues { @for queue in queues { option value=(queue) {} } }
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
    if posted.form.get("anyway").is_none()
        && let Some(largest) = too_small_for(context, id, queue).await?
    {
        let body = warning(&posted.page, id, queue, &largest);
        return posted.page.show(Section::Apps, id, |_| Ok(body)).await;
    }
    context.server.move_app(id, queue.to_owned(), &context.caller).await?;
    posted.onward(&link::app(id))
}

/// The largest container that the application has or asks for, and the largest that the queue allows, if
/// that is less.
async fn too_small_for(
    context: &RequestContext,
    app: AppId,
    queue: &str,
) -> Result<Option<[Resources; 2]>, Failure> {
    let target = context.ask(GetLeafQueue { name: queue.to_owned(), viewer: None }).await?;
    let (report, detail) =
        context.ask(GetAppDetail { app, caller: context.caller.clone() }).await??;
    // The move itself gives the reason why it cannot be made.
    let (Some(Ok(target)), Some(attempt)) = (target, report.attempt) else { return Ok(None) };
    let running = context.ask(GetContainers { attempt, caller: context.caller.clone() }).await?;
    let running = running.into_iter().flat_map(|all| all.reports).map(|own| own.size);
    let asked = detail.into_iter().flat_map(|own| own.asks).map(|ask| ask.size);
    let (largest, allowed) = (
        running.chain(asked).fold(Resources::default(), |a, b| a.max_each(&b)),
        target.queue.largest_container,
    );
    Ok((largest.max_each(&allowed) != allowed).then_some([largest, allowed]))
}

fn warning(page: &Page, app: AppId, queue: &str, sizes: &[Resources; 2]) -> Markup {
    let [largest, allowed] =
        sizes.each_ref().map(|size| words::resources(page.context.types(), size));
    html! {
        section.card.narrow {
            h1 { "Its containers are too large for " (queue) }
            p role="alert" {
                "It has or asks for containers of up to " (largest) ", and that queue allows " (allowed)
                ". Those that run would go on, but its AM would be refused any more of that size, and may fail."
            }
            form.actions method="post" action={ (link::app(app)) "/move" } {
                (page.form_token()) input type="hidden" name="queue" value=(queue);
                a.button.primary href=(link::app(app)) { "Leave it where it is" }
                button.danger name="anyway" value="true" { "Move it anyway" }
            }
        }
    }
}

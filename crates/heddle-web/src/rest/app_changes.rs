//! An application's state, queue, priority and lifetime, to read and to change.

use std::sync::Arc;

use axum::extract::Path;
use heddle_model::{AppReport, AppState};
use heddle_wire::convert::parse_expiry;

use super::app::{LIFETIME, lifetime};
use crate::answer::{Answer, Answered, Failure};
use crate::input::Input;
use crate::request_context::{RequestContext, choice, id};
use crate::response_body::{list, object};

async fn report(context: &RequestContext, app: &str) -> Result<Arc<AppReport>, Failure> {
    context.app_report(id(app)?).await
}

pub async fn state(context: RequestContext, Path(app): Path<String>) -> Answered {
    Ok(Answer::bare("appstate", object! { "state": report(&context, &app).await?.state }))
}

/// The kill is done when this answers, so the status is never Hadoop's 202.
pub async fn set_state(context: RequestContext, Path(app): Path<String>, input: Input) -> Answered {
    let wanted = choice("state", &input.top().get("state").required()?, AppState::ALL)?;
    if wanted == AppState::Killed {
        let note = input.top().get("diagnostics").text().unwrap_or_default();
        context.server.kill(id(&app)?, note, &context.caller).await?;
    } else if wanted != report(&context, &app).await?.state {
        return Err(Failure::bad_request("the state can be changed only to KILLED"));
    }
    state(context, Path(app)).await
}

pub async fn queue(context: RequestContext, Path(app): Path<String>) -> Answered {
    Ok(Answer::bare("appqueue", object! { "queue": report(&context, &app).await?.queue.as_str() }))
}

pub async fn set_queue(context: RequestContext, Path(app): Path<String>, input: Input) -> Answered {
    let target = input.top().get("queue").required()?;
    context.server.move_app(id(&app)?, target, &context.caller).await?;
    queue(context, Path(app)).await
}

pub async fn priority(context: RequestContext, Path(app): Path<String>) -> Answered {
    Ok(Answer::bare(
        "applicationpriority",
        object! { "priority": report(&context, &app).await?.priority },
    ))
}

pub async fn set_priority(
    context: RequestContext,
    Path(app): Path<String>,
    input: Input,
) -> Answered {
    let wanted = input.top().get("priority").parse()?;
    let (id, wanted) =
        (id(&app)?, wanted.ok_or_else(|| Failure::bad_request("the body lacks priority"))?);
    context.server.set_priority(id, wanted, &context.caller).await?;
    priority(context, Path(app)).await
}

pub async fn timeouts(context: RequestContext, Path(app): Path<String>) -> Answered {
    let app = report(&context, &app).await?;
    Ok(Answer::wrapped("timeouts", object! { "timeout": list([lifetime(&app)]) }))
}

pub async fn timeout(
    context: RequestContext,
    Path((app, kind)): Path<(String, String)>,
) -> Answered {
    choice("the timeout's type", &kind, &[LIFETIME])?;
    Ok(Answer::wrapped("timeout", lifetime(&*report(&context, &app).await?)))
}

pub async fn set_timeout(
    context: RequestContext,
    Path(app): Path<String>,
    input: Input,
) -> Answered {
    // In XML the timeout is the top element itself.
    let wanted =
        Some(input.top().get("timeout")).filter(|inner| inner.is_present()).unwrap_or(input.top());
    let kind =
        choice("type", &wanted.get("type").text().unwrap_or(LIFETIME.to_owned()), &[LIFETIME])?;
    let (id, expires) = (id(&app)?, parse_expiry(&wanted.get("expiryTime").required()?)?);
    context.server.set_expiry(id, expires, &context.caller).await?;
    timeout(context, Path((app, kind.to_owned()))).await
}

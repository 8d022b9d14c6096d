//! An application's state, queue, priority and lifetime, to read and to change.

use std::sync::Arc;

use axum::extract::Path;
use heddle_model::{AppReport, AppState};
use heddle_wire::convert::parse_expiry;

use super::app::{LIFETIME, lifetime};
use crate::answer::{Answer, Answered, Failure};
use crate::doc::{list, object};
use crate::input::Input;
use crate::visit::{Visit, choice, id};

async fn report(visit: &Visit, app: &str) -> Result<Arc<AppReport>, Failure> {
    visit.app_report(id(app)?).await
}

pub async fn state(visit: Visit, Path(app): Path<String>) -> Answered {
    Ok(Answer::bare("appstate", object! { "state": report(&visit, &app).await?.state }))
}

/// The kill is done when this answers, so the status is never Hadoop's 202.
pub async fn set_state(visit: Visit, Path(app): Path<String>, input: Input) -> Answered {
    let wanted = choice("state", &input.top().get("state").required()?, AppState::ALL)?;
    if wanted == AppState::Killed {
        let note = input.top().get("diagnostics").text().unwrap_or_default();
        visit.server.kill(id(&app)?, note, &visit.caller).await?;
    } else if wanted != report(&visit, &app).await?.state {
        return Err(Failure::bad_request("the state can be changed only to KILLED"));
    }
    state(visit, Path(app)).await
}

pub async fn queue(visit: Visit, Path(app): Path<String>) -> Answered {
    Ok(Answer::bare("appqueue", object! { "queue": report(&visit, &app).await?.queue.as_str() }))
}

pub async fn set_queue(visit: Visit, Path(app): Path<String>, input: Input) -> Answered {
    let target = input.top().get("queue").required()?;
    visit.server.move_app(id(&app)?, target, &visit.caller).await?;
    queue(visit, Path(app)).await
}

pub async fn priority(visit: Visit, Path(app): Path<String>) -> Answered {
    Ok(Answer::bare(
        "applicationpriority",
        object! { "priority": report(&visit, &app).await?.priority },
    ))
}

pub async fn set_priority(visit: Visit, Path(app): Path<String>, input: Input) -> Answered {
    let wanted = input.top().get("priority").parse()?;
    let (id, wanted) =
        (id(&app)?, wanted.ok_or_else(|| Failure::bad_request("the body lacks priority"))?);
    visit.server.set_priority(id, wanted, &visit.caller).await?;
    priority(visit, Path(app)).await
}

pub async fn timeouts(visit: Visit, Path(app): Path<String>) -> Answered {
    let app = report(&visit, &app).await?;
    Ok(Answer::wrapped("timeouts", object! { "timeout": list([lifetime(&app)]) }))
}

pub async fn timeout(visit: Visit, Path((app, kind)): Path<(String, String)>) -> Answered {
    choice("the timeout's type", &kind, &[LIFETIME])?;
    Ok(Answer::wrapped("timeout", lifetime(&*report(&visit, &app).await?)))
}

pub async fn set_timeout(visit: Visit, Path(app): Path<String>, input: Input) -> Answered {
    // In XML it is the top element itself.
    let wanted =
        Some(input.top().get("timeout")).filter(|inner| inner.is_present()).unwrap_or(input.top());
    let kind =
        choice("type", &wanted.get("type").text().unwrap_or(LIFETIME.to_owned()), &[LIFETIME])?;
    let (id, expires) = (id(&app)?, parse_expiry(&wanted.get("expiryTime").required()?)?);
    visit.server.set_expiry(id, expires, &visit.caller).await?;
    timeout(visit, Path((app, kind.to_owned()))).await
}

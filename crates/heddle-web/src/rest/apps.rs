//! Listings of applications, with their filters.

use std::ops::RangeInclusive;

use axum::extract::Path;
use heddle_manager::input::{GetAppCounts, GetAppDetail, GetTerm};
use heddle_model::{AppState, FinalStatus};
use heddle_server::{AppFilter, AppList};

use super::app::{OPTIONAL_PARTS, describe};
use crate::answer::{Answer, Answered, Failure};
use crate::request_context::{Query, RequestContext, id};
use crate::response_body::{list, object, rows};

fn span(query: &Query, name: &str) -> Result<RangeInclusive<u64>, Failure> {
    let first = query.number(&format!("{name}Begin"))?.unwrap_or(0);
    let last = query.number(&format!("{name}End"))?.unwrap_or(u64::MAX);
    let backwards = || Failure::bad_request(format!("{name}End is before {name}Begin"));
    (first <= last).then_some(first..=last).ok_or_else(backwards)
}

fn filter(query: &Query) -> Result<AppFilter, Failure> {
    Ok(AppFilter {
        states: [query.choices("state", AppState::ALL)?, query.choices("states", AppState::ALL)?]
            .concat(),
        final_statuses: query.choices("finalStatus", FinalStatus::ALL)?,
        users: query.get("user").into_iter().map(str::to_owned).collect(),
        queues: query.get("queue").into_iter().map(str::to_owned).collect(),
        types: query.items("applicationTypes").map(str::to_owned).collect(),
        tags: query.items("applicationTags").map(str::to_owned).collect(),
        name: query.get("name").map(str::to_owned),
        submitted: Some(span(query, "startedTime")?),
        finished: Some(span(query, "finishedTime")?),
        only_viewable: false,
    })
}

pub async fn all(context: RequestContext) -> Answered {
    let left_out = context.query.choices("deSelects", &OPTIONAL_PARTS)?;
    let limit = match context.query.number("limit")? {
        Some(0) => return Err(Failure::bad_request("limit must be at least 1")),
        limit => limit.map_or(usize::MAX, |limit| limit as usize),
    };
    let (filter, turn) = (filter(&context.query)?, context.turn().await?);
    let AppList { apps, unknown_queue } =
        context.server.list_apps(&filter, &context.caller, limit).await?;
    // A misspelt queue must not look like an idle one.
    if let Some(refusal) = unknown_queue.filter(|_| apps.is_empty()) {
        return Err(refusal.into());
    }
    let cluster = context.ask(GetTerm {}).await?.0.cluster_timestamp;
    let with_asks = !left_out.contains(&"resourceRequests");
    let details = context.server.app_details(&apps, &context.caller, with_asks).await?;
    let each = rows(apps.len(), move |n| {
        describe(&apps[n], details.get(&apps[n].id), cluster, &left_out, &context)
    });
    Ok(Answer::wrapped("apps", object! { "app": each }).in_turn(turn))
}

pub async fn one(context: RequestContext, Path(app): Path<String>) -> Answered {
    let (app, left_out) = (id(&app)?, context.query.choices("deSelects", &OPTIONAL_PARTS)?);
    let (app, detail) = context.ask(GetAppDetail { app, caller: context.caller.clone() }).await??;
    let cluster = context.ask(GetTerm {}).await?.0.cluster_timestamp;
    Ok(Answer::wrapped("app", describe(&app, detail.as_deref(), cluster, &left_out, &context)))
}

pub async fn statistics(context: RequestContext) -> Answered {
    let states = context.query.choices("states", AppState::ALL)?;
    let kinds: Vec<String> =
        context.query.items("applicationTypes").map(str::to_lowercase).collect();
    if kinds.len() > 1 {
        return Err(Failure::bad_request("applicationTypes takes only one type here"));
    }
    let (caller, kind) =
        (context.caller.clone(), context.query.items("applicationTypes").next().map(str::to_owned));
    let counts = context.survey(GetAppCounts { caller, kind }).await?;
    let item = |state: &AppState| {
        let count = counts.get(state).copied().unwrap_or(0);
        object! { "state": *state, "type": kinds.first().map_or("*", String::as_str), "count": count }
    };
    let wanted = AppState::ALL.iter().filter(|state| states.is_empty() || states.contains(state));
    Ok(Answer::wrapped("appStatInfo", object! { "statItem": list(wanted.map(item)) }))
}

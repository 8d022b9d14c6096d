//! Listings of applications, with their filters.

use std::ops::RangeInclusive;

use axum::extract::Path;
use heddle_manager::Listing;
use heddle_model::{AppId, AppState, FinalStatus};
use heddle_server::{AppFilter, QueueChoice};

use super::app::{OPTIONAL_PARTS, describe};
use crate::answer::{Answer, Answered, Failure};
use crate::doc::{list, object, rows};
use crate::visit::{Query, Visit, id};

/// So that a long listing keeps no other call waiting.
const DETAILS_AT_ONCE: usize = 256;

fn span(query: &Query, name: &str) -> Result<RangeInclusive<u64>, Failure> {
    let first = query.number(&format!("{name}Begin"))?.unwrap_or(0);
    let last = query.number(&format!("{name}End"))?.unwrap_or(u64::MAX);
    let backwards = || Failure::bad_request(format!("{name}End is before {name}Begin"));
    (first <= last).then_some(first..=last).ok_or_else(backwards)
}

async fn filter(visit: &Visit) -> Result<AppFilter, Failure> {
    let (query, mut queues) = (&visit.query, Vec::new());
    if let Some(name) = query.get("queue") {
        queues.push(visit.server.choose_queue(name).await?);
    }
    Ok(AppFilter {
        states: [query.choices("state", AppState::ALL)?, query.choices("states", AppState::ALL)?]
            .concat(),
        final_statuses: query.choices("finalStatus", FinalStatus::ALL)?,
        users: query.get("user").into_iter().map(str::to_owned).collect(),
        queues,
        types: query.items("applicationTypes").map(str::to_owned).collect(),
        tags: query.items("applicationTags").map(str::to_owned).collect(),
        name: query.get("name").map(str::to_owned),
        submitted: Some(span(query, "startedTime")?),
        finished: Some(span(query, "finishedTime")?),
    })
}

pub async fn all(visit: Visit) -> Answered {
    let left_out = visit.query.choices("deSelects", &OPTIONAL_PARTS)?;
    let limit = match visit.query.number("limit")? {
        Some(0) => return Err(Failure::bad_request("limit must be at least 1")),
        limit => limit.map_or(usize::MAX, |limit| limit as usize),
    };
    let (filter, turn) = (filter(&visit).await?, visit.turn().await?);
    let apps = visit.server.list_apps(Listing::All, &visit.caller, &filter, limit).await?;
    // A misspelt queue must not look like an idle one.
    if let Some(unknown) = filter.queues.iter().find_map(QueueChoice::refusal)
        && apps.is_empty()
    {
        return Err(unknown.clone().into());
    }
    let mut details = Vec::new();
    for some in apps.chunks(DETAILS_AT_ONCE) {
        let ids: Vec<AppId> = some.iter().map(|app| app.id).collect();
        let read = visit.read(move |m, caller| {
            Ok(Vec::from_iter(ids.iter().map(|&id| m.app_detail(id, caller))))
        });
        details.extend(read.await?);
    }
    let each =
        rows(apps.len(), move |n| describe(&apps[n], details[n].as_ref(), &left_out, &visit));
    Ok(Answer::wrapped("apps", object! { "app": each }).in_turn(turn))
}

pub async fn one(visit: Visit, Path(app): Path<String>) -> Answered {
    let (app, left_out) = (id(&app)?, visit.query.choices("deSelects", &OPTIONAL_PARTS)?);
    let read =
        visit.read(move |m, caller| Ok((m.app_report(app, caller)?, m.app_detail(app, caller))));
    let (app, detail) = read.await?;
    Ok(Answer::wrapped("app", describe(&app, detail.as_ref(), &left_out, &visit)))
}

pub async fn statistics(visit: Visit) -> Answered {
    let states = visit.query.choices("states", AppState::ALL)?;
    let kinds: Vec<String> = visit.query.items("applicationTypes").map(str::to_lowercase).collect();
    if kinds.len() > 1 {
        return Err(Failure::bad_request("applicationTypes takes only one type here"));
    }
    let filter = AppFilter { types: kinds.clone(), ..AppFilter::default() };
    let _turn = visit.turn().await?;
    let apps = visit.server.list_apps(Listing::All, &visit.caller, &filter, usize::MAX).await?;
    let item = |state: &AppState| {
        let count = apps.iter().filter(|app| app.state == *state).count();
        object! { "state": *state, "type": kinds.first().map_or("*", String::as_str), "count": count }
    };
    let wanted = AppState::ALL.iter().filter(|state| states.is_empty() || states.contains(state));
    Ok(Answer::wrapped("appStatInfo", object! { "statItem": list(wanted.map(item)) }))
}

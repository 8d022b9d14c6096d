//! Listings of applications, with their filters.

use std::ops::RangeInclusive;

use axum::extract::Path;
use heddle_manager::input::GetAppDetail;
use heddle_model::{AppState, FinalStatus};
use heddle_server::{AppFilter, AppList};

use super::app::{OPTIONAL_PARTS, describe};
use crate::answer::{Answer, Answered, Failure};
use crate::doc::{list, object, rows};
use crate::visit::{Query, Visit, id};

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

pub async fn all(visit: Visit) -> Answered {
    let left_out = visit.query.choices("deSelects", &OPTIONAL_PARTS)?;
    let limit = match visit.query.number("limit")? {
        Some(0) => return Err(Failure::bad_request("limit must be at least 1")),
        limit => limit.map_or(usize::MAX, |limit| limit as usize),
    };
    let (filter, turn) = (filter(&visit.query)?, visit.turn().await?);
    let read = visit.snapshot(move |m, caller| {
        let AppList { apps, unknown_queue, .. } = filter.select(m, caller, limit);
        // A misspelt queue must not look like an idle one.
        if let Some(refusal) = unknown_queue.filter(|_| apps.is_empty()) {
            return Err(refusal);
        }
        let details = Vec::from_iter(apps.iter().map(|app| m.app_detail(app.id, caller)));
        Ok((apps, details))
    });
    let (apps, details) = read.await?;
    let each =
        rows(apps.len(), move |n| describe(&apps[n], details[n].as_ref(), &left_out, &visit));
    Ok(Answer::wrapped("apps", object! { "app": each }).in_turn(turn))
}

pub async fn one(visit: Visit, Path(app): Path<String>) -> Answered {
    let (app, left_out) = (id(&app)?, visit.query.choices("deSelects", &OPTIONAL_PARTS)?);
    let (app, detail) = visit.ask(GetAppDetail { app, caller: visit.caller.clone() }).await??;
    Ok(Answer::wrapped("app", describe(&app, detail.as_deref(), &left_out, &visit)))
}

pub async fn statistics(visit: Visit) -> Answered {
    let states = visit.query.choices("states", AppState::ALL)?;
    let kinds: Vec<String> = visit.query.items("applicationTypes").map(str::to_lowercase).collect();
    if kinds.len() > 1 {
        return Err(Failure::bad_request("applicationTypes takes only one type here"));
    }
    let filter = AppFilter { types: kinds.clone(), ..AppFilter::default() };
    let _turn = visit.turn().await?;
    let apps =
        visit.snapshot(move |m, caller| Ok(filter.select(m, caller, usize::MAX).apps)).await?;
    let item = |state: &AppState| {
        let count = apps.iter().filter(|app| app.state == *state).count();
        object! { "state": *state, "type": kinds.first().map_or("*", String::as_str), "count": count }
    };
    let wanted = AppState::ALL.iter().filter(|state| states.is_empty() || states.contains(state));
    Ok(Answer::wrapped("appStatInfo", object! { "statItem": list(wanted.map(item)) }))
}

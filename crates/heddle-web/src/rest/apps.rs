//! Listings of applications, with their filters.

use std::ops::RangeInclusive;

use axum::extract::Path;
use heddle_manager::Listing;
use heddle_model::{AppId, AppReport, AppState, FinalStatus, Timestamp};

use super::app::{OPTIONAL_PARTS, describe};
use crate::answer::{Answer, Answered, Failure};
use crate::doc::{list, object, rows};
use crate::visit::{Query, Visit, id};

/// So that a long listing keeps no other call waiting.
const DETAILS_AT_ONCE: usize = 256;

struct Filter<'a> {
    query: &'a Query,
    states: Vec<AppState>,
    statuses: Vec<FinalStatus>,
    started: RangeInclusive<u64>,
    finished: RangeInclusive<u64>,
}

fn span(query: &Query, name: &str) -> Result<RangeInclusive<u64>, Failure> {
    let first = query.number(&format!("{name}Begin"))?.unwrap_or(0);
    let last = query.number(&format!("{name}End"))?.unwrap_or(u64::MAX);
    let backwards = || Failure::bad_request(format!("{name}End is before {name}Begin"));
    (first <= last).then_some(first..=last).ok_or_else(backwards)
}

impl Filter<'_> {
    fn new(query: &Query) -> Result<Filter<'_>, Failure> {
        Ok(Filter {
            query,
            states: [
                query.choices("state", AppState::ALL)?,
                query.choices("states", AppState::ALL)?,
            ]
            .concat(),
            statuses: query.choices("finalStatus", FinalStatus::ALL)?,
            started: span(query, "startedTime")?,
            finished: span(query, "finishedTime")?,
        })
    }

    fn admits(&self, app: &AppReport) -> bool {
        let is = |name, value: &str| self.query.get(name).is_none_or(|wanted| wanted == value);
        let has_any = |name, has: &dyn Fn(&str) -> bool| {
            let mut wanted = self.query.items(name).peekable();
            wanted.peek().is_none() || wanted.any(has)
        };
        let below_root = app.queue.as_str().trim_start_matches("root.");
        (self.states.is_empty() || self.states.contains(&app.state))
            && (self.statuses.is_empty() || self.statuses.contains(&app.final_status))
            && is("user", app.user.as_str())
            && is("name", &app.name)
            && [app.queue.as_str(), below_root, app.queue.name()]
                .iter()
                .any(|name| is("queue", name))
            && has_any("applicationTypes", &|kind| kind.eq_ignore_ascii_case(&app.app_type))
            && has_any("applicationTags", &|tag| app.tags.contains(&tag.to_lowercase()))
            && self.started.contains(&app.submitted.0)
            && self.finished.contains(&app.finished.unwrap_or(Timestamp(0)).0)
    }
}

pub async fn all(visit: Visit) -> Answered {
    let left_out = visit.query.choices("deSelects", &OPTIONAL_PARTS)?;
    let limit = match visit.query.number("limit")? {
        Some(0) => return Err(Failure::bad_request("limit must be at least 1")),
        limit => limit.map_or(usize::MAX, |limit| limit as usize),
    };
    let filter = Filter::new(&visit.query)?;
    let wanted = |app: &AppReport| filter.admits(app);
    let apps = visit.server.list_apps(Listing::All, &visit.caller, wanted, limit).await?;
    if let Some(queue) = visit.query.get("queue").map(str::to_owned).filter(|_| apps.is_empty()) {
        // A misspelt queue must not look like an idle one.
        visit.read(move |m, _| m.queue_report(&queue).map(drop)).await?;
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
    Ok(Answer::wrapped("apps", object! { "app": each }))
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
    let apps = visit.server.list_apps(Listing::All, &visit.caller, |_| true, usize::MAX).await?;
    let item = |state: &AppState| {
        let is_of_kind =
            |app: &AppReport| kinds.iter().all(|kind| kind.eq_ignore_ascii_case(&app.app_type));
        let count = apps.iter().filter(|app| app.state == *state && is_of_kind(app)).count();
        object! { "state": *state, "type": kinds.first().map_or("*", String::as_str), "count": count }
    };
    let wanted = AppState::ALL.iter().filter(|state| states.is_empty() || states.contains(state));
    Ok(Answer::wrapped("appStatInfo", object! { "statItem": list(wanted.map(item)) }))
}

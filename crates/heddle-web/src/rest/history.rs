//! The history. The routes are Heddle's own, and their JSON is what the commands print with `--json`.

use axum::response::IntoResponse;
use heddle_history::{AppQuery, UsageQuery};

use super::explain::reply;
use crate::answer::Failure;
use crate::request_context::{Query, RequestContext};
use crate::times::{time, zone};

fn period(query: &Query) -> Result<(i64, i64), Failure> {
    let since = time(query, "since")?
        .ok_or_else(|| Failure::bad_request("say from when, as with since=7d"))?;
    let until = time(query, "until")?.unwrap_or(i64::MAX);
    if since < until {
        Ok((since, until))
    } else {
        Err(Failure::bad_request("`since` must be before `until`"))
    }
}

pub async fn usage(context: RequestContext) -> Result<impl IntoResponse, Failure> {
    let (query, (since, until)) = (&context.query, period(&context.query)?);
    let by = query
        .get("by")
        .unwrap_or("user")
        .parse()
        .map_err(|why| Failure::bad_request(format!("for `by`, {why}")))?;
    let [user, queue] = ["user", "queue"].map(|name| query.get(name).map(str::to_owned));
    let query = UsageQuery { since, until, by, zone: zone(query)?.1.to_owned(), user, queue };
    Ok(reply(&context.server.usage(query, context.caller.clone()).await?))
}

pub async fn apps(context: RequestContext) -> Result<impl IntoResponse, Failure> {
    let (query, text) = (&context.query, |name| context.query.get(name).map(str::to_owned));
    let known = Vec::from_iter(AppQuery::states());
    let query = AppQuery {
        user: text("user"),
        queue: text("queue"),
        states: [query.choices("state", &known)?, query.choices("states", &known)?]
            .concat()
            .iter()
            .map(ToString::to_string)
            .collect(),
        since: time(query, "since")?,
        until: time(query, "until")?,
        before: text("before"),
        limit: query.number("limit")?.map_or(AppQuery::USUAL_LIMIT, |limit| limit as usize),
    };
    Ok(reply(&context.server.past_apps(query, context.caller.clone()).await?))
}

pub async fn demand(context: RequestContext) -> Result<impl IntoResponse, Failure> {
    let (_turn, after) = (context.turn().await?, context.query.get("after").map(str::to_owned));
    let demand =
        context.server.demand(period(&context.query)?, after, context.caller.clone()).await?;
    Ok(reply(&std::collections::BTreeMap::from([("demand", demand)])))
}

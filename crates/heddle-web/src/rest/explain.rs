//! Why applications wait. The routes are Heddle's own, so their JSON is plain: every key is always
//! there, and it is what `heddle explain --json` prints.

use std::time::Duration;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use heddle_model::{
    Explanation, Holder, Obstacle, Origin, Quantity, QueueExplanation, QueuePath, Remedy,
    RemedyKind, ResourceTypes, Resources, TrialResult, WaitGroup, WaitReport,
};
use serde_json::{Value, json};

use crate::answer::Failure;
use crate::request_context::{RequestContext, id};

pub async fn one(
    context: RequestContext,
    Path(app): Path<String>,
) -> Result<impl IntoResponse, Failure> {
    let explanation = context.server.explain(id(&app)?, context.caller.clone()).await??;
    Ok(reply(&explanation_json(&explanation, context.types())))
}

pub async fn of_queue(context: RequestContext) -> Result<impl IntoResponse, Failure> {
    let queue = context.query.get("queue").unwrap_or("root").to_owned();
    let explanation = context.server.explain_queue(queue, context.caller.clone()).await?;
    let explanation =
        explanation.map_err(|refusal| Failure::new(StatusCode::NOT_FOUND, refusal.message))?;
    Ok(reply(&queue_explanation_json(&explanation, context.types())))
}

pub(super) fn reply<T: serde::Serialize>(body: &T) -> impl IntoResponse + use<T> {
    let headers =
        [(CONTENT_TYPE, "application/json;charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, serde_json::to_string(body).expect("its keys are text"))
}

fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}

pub fn queue_explanation_json(explanation: &QueueExplanation, types: &ResourceTypes) -> Value {
    let group = |group: &WaitGroup| {
        json!({
            "reason": reason(&group.reason, types),
            "preemption": group.preemption.as_ref().map(|note| reason(note, types)),
            "deadlock": group.is_deadlock,
            "apps": Value::from_iter(group.apps.iter().map(ToString::to_string)),
            "queues": Value::from_iter(group.queues.iter().map(QueuePath::as_str)),
            "containers": group.containers,
            "size": amounts(&group.size, types),
            "longest_wait_ms": millis(group.longest_wait),
        })
    };
    json!({
        "queue": explanation.queue.as_str(),
        "summary": explanation.summary,
        "groups": Value::from_iter(explanation.groups.iter().map(group)),
        "more_apps": explanation.more_apps,
        "fix": explanation.fix.as_ref().map(|fix| remedy(fix, types)),
    })
}

pub fn explanation_json(explanation: &Explanation, types: &ResourceTypes) -> Value {
    json!({
        "app": explanation.app.to_string(),
        "user": explanation.user.as_str(),
        "queue": explanation.queue.as_str(),
        "state": explanation.state.as_str(),
        "waiting": explanation.is_waiting,
        "summary": explanation.summary,
        "waits": Value::from_iter(explanation.waits.iter().map(|each| wait(each, types))),
        "waited_ms": explanation.waited.map(millis),
        "holds": amounts(&explanation.holds, types),
        "master": amounts(&explanation.master, types),
        "more_requests": explanation.more_requests,
    })
}

fn amounts(amount: &Resources, types: &ResourceTypes) -> Value {
    let names = types.all().iter().skip(1).map(|kind| kind.name.as_str());
    ["memory"].into_iter().chain(names).enumerate().map(|(i, name)| (name, amount.get(i))).collect()
}

fn wait(wait: &WaitReport, types: &ResourceTypes) -> Value {
    let request = wait.request.as_ref().map(|request| {
        json!({
            "priority": request.key.priority,
            "id": request.key.id,
            "containers": request.count,
            "size": amounts(&request.size, types),
            "label": request.label.as_str(),
            "is_master": request.is_master,
            "waited_ms": millis(request.waited),
        })
    });
    json!({
        "request": request,
        "reasons": Value::from_iter(wait.obstacles.iter().map(|each| reason(each, types))),
        "preemption": wait.preemption.as_ref().map(|note| reason(note, types)),
        "outlook": wait.outlook.as_ref().map(|own| json!({ "kind": own.kind.as_str(), "text": own.text })),
    })
}

fn setting(Origin { key, place }: &Origin) -> Value {
    json!({
        "key": key.text(),
        "file": place.as_ref().map(|place| place.file().to_string_lossy()),
        "line": place.as_ref().map(|place| place.line()),
    })
}

fn reason(obstacle: &Obstacle, types: &ResourceTypes) -> Value {
    let quantity = |quantity: &Quantity| match quantity {
        Quantity::Resources(amount) => amounts(amount, types),
        Quantity::Apps(apps) => json!({ "apps": apps }),
    };
    json!({
        "code": obstacle.code,
        "text": obstacle.text,
        "used": obstacle.figures.as_ref().map(|(used, _)| quantity(used)),
        "limit": obstacle.figures.as_ref().map(|(_, limit)| quantity(limit)),
        "scarce": obstacle.scarce,
        "setting": obstacle.setting.as_ref().map(setting),
        "until": obstacle.until.map(|time| time.0),
        "holders": Value::from_iter(obstacle.holders.iter().map(|each| holder(each, types))),
        "remedies": Value::from_iter(obstacle.remedies.iter().map(|each| remedy(each, types))),
    })
}

fn holder(holder: &Holder, types: &ResourceTypes) -> Value {
    let show = |amount: &Resources| amounts(amount, types);
    match holder {
        Holder::Queue { path, amount, share } => {
            json!({ "kind": "queue", "queue": path.as_str(), "amount": show(amount), "share": show(share) })
        }
        Holder::App { id, user, queue, holding } => json!({
            "kind": "app",
            "app": id.to_string(),
            "user": user.as_str(),
            "queue": queue.as_str(),
            "amount": holding.as_ref().map(|own| show(&own.amount)),
            "master": holding.as_ref().map(|own| show(&own.master)),
            "held_ms": holding.as_ref().map(|own| millis(own.held)),
        }),
        Holder::Others { apps, amount } => {
            json!({ "kind": "others", "apps": apps, "amount": amount.as_ref().map(show) })
        }
    }
}

fn remedy(remedy: &Remedy, types: &ResourceTypes) -> Value {
    let changes = remedy.changes.iter().map(|change| {
        let mut entry = setting(&change.setting);
        entry["value"] = change.value.as_str().into();
        entry
    });
    let all = remedy.size.as_ref().map(|size| size.times(remedy.count.unwrap_or(1).into()));
    let node_size = remedy.size.as_ref().filter(|_| remedy.kind == RemedyKind::AddNodes);
    json!({
        "kind": remedy.kind.as_str(),
        "text": remedy.text,
        "changes": Value::from_iter(changes),
        "apps": Value::from_iter(remedy.apps.iter().map(ToString::to_string)),
        "nodes": Value::from_iter(remedy.nodes.iter().map(ToString::to_string)),
        "size": all.map(|size| amounts(&size, types)),
        "node_count": remedy.count,
        "node_size": node_size.map(|size| amounts(size, types)),
        "label": remedy.label.as_ref().map(|label| label.as_str()),
        "priority": remedy.priority,
        "queue": remedy.queue.as_ref().map(QueuePath::as_str),
        "result": remedy.result.as_ref().map(result),
    })
}

fn result(result: &TrialResult) -> Value {
    let loss = |(queue, containers): &(QueuePath, u32)| json!({ "queue": queue.as_str(), "containers": containers });
    json!({
        "text": result.text,
        "app": result.app.to_string(),
        "starts_in_ms": millis(result.starts_in),
        "ends_in_ms": millis(result.ends_in),
        "containers": result.containers,
        "apps_started": result.apps_started,
        "preempted": Value::from_iter(result.preempted.iter().map(loss)),
    })
}

//! Why an application waits. The route is Heddle's own, so its JSON is plain: every key is always
//! there, and it is what `heddle explain --json` prints.

use axum::extract::Path;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use heddle_model::{
    Explanation, Holder, Obstacle, Origin, Quantity, Remedy, ResourceTypes, Resources, WaitReport,
};
use serde_json::{Value, json};

use crate::answer::Failure;
use crate::request_context::{RequestContext, id};

pub async fn one(
    context: RequestContext,
    Path(app): Path<String>,
) -> Result<impl IntoResponse, Failure> {
    let app = id(&app)?;
    let explanation = context.snapshot(move |m, caller| m.explain(app, caller)).await?;
    let headers =
        [(CONTENT_TYPE, "application/json;charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, explanation_json(&explanation, context.types()).to_string()))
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
        })
    });
    json!({
        "request": request,
        "reasons": Value::from_iter(wait.obstacles.iter().map(|each| reason(each, types))),
        "preemption": wait.preemption.as_ref().map(|note| reason(note, types)),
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
        Holder::App { id, user, queue, amount } => json!({
            "kind": "app",
            "app": id.to_string(),
            "user": user.as_str(),
            "queue": queue.as_str(),
            "amount": amount.as_ref().map(show),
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
    json!({
        "kind": remedy.kind.as_str(),
        "text": remedy.text,
        "changes": Value::from_iter(changes),
        "apps": Value::from_iter(remedy.apps.iter().map(ToString::to_string)),
        "nodes": Value::from_iter(remedy.nodes.iter().map(ToString::to_string)),
        "size": remedy.size.as_ref().map(|size| amounts(size, types)),
        "label": remedy.label.as_ref().map(|label| label.as_str()),
        "priority": remedy.priority,
    })
}

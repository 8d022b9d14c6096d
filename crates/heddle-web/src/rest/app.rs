//! One application, as listings and its own route show it.

use std::time::SystemTime;

use heddle_model::{AppDetail, AppReport, AppState, Ask, Resources, Timestamp};
use heddle_wire::convert::{NO_EXPIRY, expiry_text};

use super::amounts::{by_name, resources, usages};
use crate::request_context::RequestContext;
use crate::response_body::{ResponseBody, list, object};

pub const LIFETIME: &str = "LIFETIME";

/// The parts that a request may leave out with `deSelects`.
pub const OPTIONAL_PARTS: [&str; 5] = [
    "resourceRequests",
    "timeouts",
    "appNodeLabelExpression",
    "amNodeLabelExpression",
    "resourceInfo",
];

pub fn lifetime(app: &AppReport) -> ResponseBody {
    let left = |expires: Timestamp| {
        if app.state.has_ended() {
            0
        } else {
            expires.since(SystemTime::now().into()).as_secs().cast_signed()
        }
    };
    object! {
        "type": LIFETIME,
        "expiryTime": app.expires.and_then(expiry_text).unwrap_or(NO_EXPIRY.to_owned()),
        "remainingTimeInSeconds": app.expires.map_or(-1, left),
    }
}

/// Hadoop repeats the key `entry` here, in JSON too.
fn seconds(amounts: &Resources, context: &RequestContext) -> ResponseBody {
    ResponseBody::Object(
        by_name(amounts, context.types()).map(|entry| ("entry".into(), entry)).collect(),
    )
}

/// Asks of one size, of which there may be one for each host.
fn asks_alike(asks: &[Ask], context: &RequestContext) -> impl Iterator<Item = ResponseBody> {
    let capability = resources(&asks[0].size, context.types()).repeated();
    let execution =
        object! { "executionType": "GUARANTEED", "enforceExecutionType": false }.repeated();
    asks.iter().map(move |ask| {
        object! {
            "priority": ask.key.priority,
            "allocationRequestId": ask.key.id,
            "resourceName": ask.location.to_string(),
            "capability": capability.clone(),
            "numContainers": ask.count,
            "relaxLocality": ask.relax_locality,
            "nodeLabelExpression": ask.label.as_ref(),
            "executionTypeRequest": execution.clone(),
        }
    })
}

/// `detail` is there while it has not ended. `cluster` is the timestamp of the manager that answers.
pub fn describe(
    app: &AppReport,
    detail: Option<&AppDetail>,
    cluster: u64,
    left_out: &[&str],
    context: &RequestContext,
) -> ResponseBody {
    let has = |part: &str| !left_out.contains(&part);
    let now = Timestamp::from(SystemTime::now());
    let has_pages = app.state >= AppState::Running;
    let site = app.master_site.as_ref();
    let master = app.master.as_ref().filter(|master| master.rpc_port != -1);
    // Hadoop has -1 for what an attempt that has ended holds, and 0 where it shows no attempt.
    let is_over = app.state.has_ended() && detail.is_none() && app.attempt.is_some();
    let held = |amount: i64| if is_over { -1 } else { amount };
    let (usage, lost) = (&app.usage, &app.preempted);
    let tags: Vec<&str> = app.tags.iter().map(String::as_str).collect();
    let asks = detail.filter(|_| has("resourceRequests")).map_or(&[][..], |detail| &detail.asks);
    let requests = asks.chunk_by(|a, b| a.size == b.size);
    let partitions = detail
        .map(|detail| &detail.partitions)
        .filter(|_| has("resourceInfo") && !context.server.is_fair);
    object! {
        "id": app.id,
        "user": &app.user,
        "name": &app.name,
        "queue": app.queue.as_str(),
        "state": app.state,
        "finalStatus": app.final_status,
        "progress": app.progress * 100.0,
        "trackingUI": if app.state.has_ended() {
            "History"
        } else if has_pages {
            "ApplicationMaster"
        } else {
            "UNASSIGNED"
        },
        "trackingUrl": context.server.links.of_app(app).url.filter(|_| has_pages),
        "diagnostics": &app.diagnostics,
        "clusterId": cluster,
        "rmClusterId": context.server.web.cluster_id.as_ref(),
        "applicationType": &app.app_type,
        "applicationTags": tags.join(","),
        "priority": app.priority,
        "startedTime": app.submitted,
        "launchTime": match app.launched {
            Some(_) if app.unmanaged => ResponseBody::from(-1),
            launched => launched.unwrap_or_default().into(),
        },
        "finishedTime": app.finished.unwrap_or_default(),
        "elapsedTime": app.finished.unwrap_or(now).since(app.submitted).as_millis() as u64,
        "amContainerLogs": site.map(|site| context.server.links.logs(site, &app.user)),
        "amHostHttpAddress": site.map(|site| format!("{}:{}", site.node.host, site.http_port)),
        "amRPCAddress": master.map(|master| format!("{}:{}", master.host, master.rpc_port)),
        "masterNodeId": site.map(|site| site.node.to_string()).unwrap_or_default(),
        "allocatedMB": held(usage.allocated.memory),
        "allocatedVCores": held(usage.allocated.vcores),
        "reservedMB": held(usage.reserved.memory),
        "reservedVCores": held(usage.reserved.vcores),
        "runningContainers": held(usage.containers.cast_signed()),
        "memorySeconds": app.resource_seconds.memory,
        "vcoreSeconds": app.resource_seconds.vcores,
        "queueUsagePercentage": app.queue_usage * 100.0,
        "clusterUsagePercentage": app.cluster_usage * 100.0,
        "resourceSecondsMap": seconds(&app.resource_seconds, context),
        "preemptedResourceMB": lost.resources.memory,
        "preemptedResourceVCores": lost.resources.vcores,
        "numNonAMContainerPreempted": lost.tasks,
        "numAMContainerPreempted": lost.masters,
        "preemptedMemorySeconds": lost.resource_seconds.memory,
        "preemptedVcoreSeconds": lost.resource_seconds.vcores,
        "preemptedResourceSecondsMap": if lost.resources.is_zero() {
            object! {}
        } else {
            seconds(&lost.resource_seconds, context)
        },
        "resourceRequests": list(requests.flat_map(|alike| asks_alike(alike, context))),
        "logAggregationStatus": app.logs,
        "unmanagedApplication": app.unmanaged,
        "appNodeLabelExpression": app.label.as_ref().filter(|_| has("appNodeLabelExpression")),
        "amNodeLabelExpression": (has("amNodeLabelExpression") && !app.unmanaged)
            .then(|| app.master_label.as_ref().map_or("", |label| label.as_str())),
        "resourceInfo": partitions.map(|all| usages(all, |_| Resources::default(), context.types())),
        "timeouts": has("timeouts").then(|| object! { "timeout": list([lifetime(app)]) }),
    }
}

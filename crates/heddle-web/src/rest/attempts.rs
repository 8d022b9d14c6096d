//! An application's attempts, and their containers.

use std::time::SystemTime;

use axum::extract::Path;
use heddle_manager::input::{Containers, GetAttempt, GetAttempts, GetContainers, SignalContainer};
use heddle_model::{
    AppId, AttemptId, AttemptReport, ContainerId, ContainerReport, ContainerSite, Signal,
    Timestamp, UserName,
};

use super::amounts::by_name;
use crate::answer::{Answer, Answered, Failure};
use crate::request_context::{RequestContext, choice, id};
use crate::response_body::{ResponseBody, list, object, rows};

/// What Hadoop's reports hold where there is no value.
const UNAVAILABLE: &str = "N/A";

const SIGNALS: [(&str, Signal); 3] = [
    ("OUTPUT_THREAD_DUMP", Signal::DumpThreads),
    ("GRACEFUL_SHUTDOWN", Signal::Terminate),
    ("FORCEFUL_SHUTDOWN", Signal::Kill),
];

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

pub async fn all(context: RequestContext, Path(app): Path<String>) -> Answered {
    let app = id(&app)?;
    let attempts = context.ask(GetAttempts { app, caller: context.caller.clone() }).await??;
    let app = context.app_report(app).await?;
    let describe = |attempt: &AttemptReport| {
        let of_site = |text: &dyn Fn(&ContainerSite) -> String| {
            attempt.master_site.as_ref().map(text).unwrap_or_default()
        };
        object! {
            "id": attempt.id.number,
            "startTime": attempt.started,
            "finishedTime": attempt.finished.unwrap_or_default(),
            "containerId": of_site(&|site| site.id.to_string()),
            "nodeHttpAddress": of_site(&|site| format!("{}:{}", site.node.host, site.http_port)),
            "nodeId": of_site(&|site| site.node.to_string()),
            "logsLink": of_site(&|site| match attempt.finished {
                Some(_) => context.server.links.gathered_logs(site, &app.user),
                None => context.server.links.logs(site, &app.user),
            }),
            "blacklistedNodes": joined(&attempt.blacklist),
            "nodesBlacklistedBySystem": attempt.master_site.as_ref().map(|_| joined(&attempt.master_blacklist)),
            "appAttemptId": attempt.id,
            "exportPorts": of_site(&|_| "null".to_owned()),
            "appAttemptState": attempt.state,
        }
    };
    Ok(Answer::wrapped(
        "appAttempts",
        object! { "appAttempt": list(attempts.iter().map(describe)) },
    ))
}

fn attempt_id(app: &str, attempt: &str) -> Result<AttemptId, Failure> {
    let (app, attempt): (AppId, AttemptId) = (id(app)?, id(attempt)?);
    let foreign = || Failure::not_found(format!("{attempt} is no attempt of {app}"));
    (attempt.app == app).then_some(attempt).ok_or_else(foreign)
}

pub async fn one(
    context: RequestContext,
    Path((app, attempt)): Path<(String, String)>,
) -> Answered {
    let attempt = attempt_id(&app, &attempt)?;
    let attempt = context.ask(GetAttempt { attempt, caller: context.caller.clone() }).await??;
    let (tracking, master) = (context.server.links.of_attempt(&attempt), attempt.master.as_ref());
    let body = object! {
        "appAttemptId": attempt.id,
        "host": master.map_or(UNAVAILABLE, |master| &master.host),
        "rpcPort": master.map_or(-1, |master| master.rpc_port),
        "trackingUrl": tracking.url,
        "originalTrackingUrl": tracking.original.as_deref().unwrap_or(UNAVAILABLE),
        "diagnosticsInfo": &attempt.diagnostics,
        "appAttemptState": attempt.state,
        "amContainerId": attempt.master_container,
        "startedTime": attempt.started,
        "finishedTime": attempt.finished.unwrap_or_default(),
    };
    Ok(Answer::bare("appAttempt", body.loosened()))
}

fn describe(
    container: &ContainerReport,
    user: &UserName,
    context: &RequestContext,
) -> ResponseBody {
    let age = Timestamp::from(SystemTime::now()).since(container.created);
    object! {
        "containerId": container.id,
        "allocatedMB": container.size.memory,
        "allocatedVCores": container.size.vcores,
        "assignedNodeId": &container.node,
        "priority": container.key.priority,
        "startedTime": container.created,
        "finishedTime": 0,
        "elapsedTime": age.as_millis() as u64,
        "logUrl": context.server.links.logs(&container.site(), user),
        "containerExitStatus": 0,
        "containerState": "RUNNING",
        "nodeHttpAddress": context.server.links.node(&container.node, container.node_http_port),
        "nodeId": &container.node,
        "allocatedResources": object! { "entry": list(by_name(&container.size, context.types())) },
        "exposedPorts": "",
    }
}

async fn running(context: &RequestContext, attempt: AttemptId) -> Result<Containers, Failure> {
    Ok(context.ask(GetContainers { attempt, caller: context.caller.clone() }).await??)
}

pub async fn containers(
    context: RequestContext,
    Path((app, attempt)): Path<(String, String)>,
) -> Answered {
    let turn = context.turn().await?;
    let Containers { reports, user } = running(&context, attempt_id(&app, &attempt)?).await?;
    let each = rows(reports.len(), move |n| describe(&reports[n], &user, &context));
    Ok(Answer::bare("containers", object! { "container": each }.loosened()).in_turn(turn))
}

pub async fn container(
    context: RequestContext,
    Path((app, attempt, container)): Path<(String, String, String)>,
) -> Answered {
    let (attempt, wanted): (_, ContainerId) = (attempt_id(&app, &attempt)?, id(&container)?);
    let Containers { reports, user } = running(&context, attempt).await?;
    let found = reports.iter().find(|container| container.id == wanted);
    let found = found.ok_or_else(|| Failure::not_found(format!("{wanted} is not running")))?;
    Ok(Answer::bare("container", describe(found, &user, &context).loosened()))
}

pub async fn signal(
    context: RequestContext,
    Path((container, command)): Path<(String, String)>,
) -> Result<(), Failure> {
    let name = choice("the command", &command, &SIGNALS.map(|(name, _)| name))?;
    let (_, signal) =
        SIGNALS.into_iter().find(|(own, _)| *own == name).expect("it was chosen from these");
    let id: ContainerId = id(&container)?;
    let request = SignalContainer { id, signal, caller: context.caller.clone() };
    context.change("signal", &format!("{id} {name}"), request).await
}

//! An application's attempts, and their containers.

use std::time::SystemTime;

use axum::extract::Path;
use heddle_model::{
    AppId, AttemptId, AttemptReport, ContainerId, ContainerReport, ContainerSite, Timestamp,
    UserName,
};
use heddle_server::Links;

use super::amounts::by_name;
use crate::answer::{Answer, Answered, Failure};
use crate::doc::{Doc, list, object};
use crate::visit::{Visit, id};

/// What Hadoop's reports hold where there is no value.
const UNAVAILABLE: &str = "N/A";

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

pub async fn all(visit: Visit, Path(app): Path<String>) -> Answered {
    let app = id(&app)?;
    let read = visit
        .read(move |m, caller| Ok((m.attempt_reports(app, caller)?, m.app_report(app, caller)?)));
    let (attempts, app) = read.await?;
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
            "logsLink": of_site(&|site| Links::logs(site, &app.user)),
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

pub async fn one(visit: Visit, Path((app, attempt)): Path<(String, String)>) -> Answered {
    let attempt = attempt_id(&app, &attempt)?;
    let attempt = visit.read(move |m, caller| m.attempt_report(attempt, caller)).await?;
    let (tracking, master) = (visit.server.links.of_attempt(&attempt), attempt.master.as_ref());
    let doc = object! {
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
    Ok(Answer::bare("appAttempt", doc.loosened()))
}

fn describe(container: &ContainerReport, user: &UserName, visit: &Visit) -> Doc {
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
        "logUrl": Links::logs(&container.site(), user),
        "containerExitStatus": 0,
        "containerState": "RUNNING",
        "nodeHttpAddress": format!("http://{}:{}", container.node.host, container.node_http_port),
        "nodeId": &container.node,
        "allocatedResources": object! { "entry": list(by_name(&container.size, visit.types())) },
        "exposedPorts": "",
    }
}

async fn running(
    visit: &Visit,
    attempt: AttemptId,
    only: Option<ContainerId>,
) -> Result<Vec<Doc>, Failure> {
    let read = visit.read(move |m, caller| {
        Ok((m.container_reports(attempt, caller)?, m.app_report(attempt.app, caller)?))
    });
    let (containers, app) = read.await?;
    let wanted = containers.iter().filter(|container| only.is_none_or(|id| id == container.id));
    Ok(wanted.map(|container| describe(container, &app.user, visit)).collect())
}

pub async fn containers(visit: Visit, Path((app, attempt)): Path<(String, String)>) -> Answered {
    let containers = running(&visit, attempt_id(&app, &attempt)?, None).await?;
    Ok(Answer::bare("containers", object! { "container": list(containers) }.loosened()))
}

pub async fn container(
    visit: Visit,
    Path((app, attempt, container)): Path<(String, String, String)>,
) -> Answered {
    let found = running(&visit, attempt_id(&app, &attempt)?, Some(id(&container)?)).await?.pop();
    let found = found.ok_or_else(|| Failure::not_found(format!("{container} is not running")))?;
    Ok(Answer::bare("container", found.loosened()))
}

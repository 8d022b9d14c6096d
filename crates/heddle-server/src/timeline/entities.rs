//! The manager's events as the entities from which a timeline server makes its history.

use heddle_manager::Event;
use heddle_model::{
    Acl, AppId, AppInfo, AppReport, AppState, AttemptRecord, AttemptReport, ContainerReport,
    FinalStatus, Label, LaunchContext, Timestamp,
};
use heddle_wire::Message;
use heddle_wire::proto::ContainerLaunchContextProto;
use serde_json::{Value, json};

use crate::Links;

/// An entity is sent once for each event, and the server merges those of one id.
pub(super) fn of_event(date: Timestamp, happened: &Event, links: &Links) -> Vec<Value> {
    let of_app =
        |id: AppId, kind: &str, date, info| application(id, [event(kind, date, info)], json!({}));
    match happened {
        Event::Submitted { info, view_acl, launch } => {
            vec![submitted(info, view_acl, launch.as_ref())]
        }
        Event::Launched(info) => {
            vec![of_app(info.id, "YARN_APPLICATION_LAUNCHED", date, json!({}))]
        }
        Event::Updated(info) => {
            let now = json!({
                "YARN_APPLICATION_QUEUE": info.queue.as_str(),
                "YARN_APPLICATION_PRIORITY": info.priority,
            });
            vec![of_app(info.id, "YARN_APPLICATION_UPDATED", date, now)]
        }
        Event::Registered(attempt) => {
            let state = json!({ "YARN_APPLICATION_STATE": AppState::Running.as_str() });
            let running = of_app(attempt.id.app, "YARN_APPLICATION_STATE_UPDATED", date, state);
            vec![registered(attempt, date, links), running]
        }
        Event::AttemptEnded(attempt, status) => vec![attempt_ended(attempt, *status, date, links)],
        Event::Container { report, diagnostics, .. } => {
            vec![container(report, diagnostics, date, links)]
        }
        Event::Ended(report) => vec![ended(report, date)],
        _ => Vec::new(),
    }
}

fn event(kind: &str, date: Timestamp, info: Value) -> Value {
    json!({ "eventtype": kind, "timestamp": date.0, "eventinfo": info })
}

fn application<const N: usize>(id: AppId, events: [Value; N], info: Value) -> Value {
    json!({
        "entitytype": "YARN_APPLICATION",
        "entity": id.to_string(),
        "events": events.as_slice(),
        "otherinfo": info,
    })
}

fn label(label: Option<&Label>) -> &str {
    match label {
        None => "<Not set>",
        Some(label) if label.is_default() => "<DEFAULT_PARTITION>",
        Some(label) => label.as_str(),
    }
}

fn submitted(app: &AppInfo, view_acl: &Acl, launch: Option<&LaunchContext>) -> Value {
    let mut info = json!({
        "YARN_APPLICATION_NAME": app.name,
        "YARN_APPLICATION_TYPE": app.app_type,
        "YARN_APPLICATION_USER": app.user.as_str(),
        "YARN_APPLICATION_QUEUE": app.queue.as_str(),
        "YARN_APPLICATION_SUBMITTED_TIME": app.submitted.0,
        "YARN_APPLICATION_TAGS": app.tags,
        "YARN_APPLICATION_UNMANAGED_APPLICATION": app.unmanaged,
        "YARN_APPLICATION_PRIORITY": app.priority,
        "YARN_APPLICATION_STATE": AppState::NewSaving.as_str(),
        "YARN_APPLICATION_VIEW_ACLS": view_acl.to_string().trim_end(),
        "YARN_APP_NODE_LABEL_EXPRESSION": label(app.label.as_ref()),
    });
    // The server cannot show an application that has a null among these.
    if !app.unmanaged {
        info["YARN_AM_NODE_LABEL_EXPRESSION"] = label(app.master_label.as_ref()).into();
    }
    // An application that is published again after its end must not blank the command of before.
    if launch.is_some() || app.unmanaged {
        let context =
            launch.and_then(|launch| ContainerLaunchContextProto::decode(&*launch.0).ok());
        info["YARN_AM_CONTAINER_LAUNCH_COMMAND"] = context.unwrap_or_default().command.into();
    }
    let events = ["YARN_APPLICATION_CREATED", "YARN_APPLICATION_ACLS_UPDATED"];
    application(app.id, events.map(|kind| event(kind, app.submitted, json!({}))), info)
}

fn ended(app: &AppReport, date: Timestamp) -> Value {
    let mut outcome = json!({
        "YARN_APPLICATION_DIAGNOSTICS_INFO": app.diagnostics,
        "YARN_APPLICATION_FINAL_STATUS": app.final_status.as_str(),
        "YARN_APPLICATION_STATE": app.state.as_str(),
    });
    if let Some(attempt) = app.attempt {
        outcome["YARN_APPLICATION_LATEST_APP_ATTEMPT"] = attempt.to_string().into();
    }
    let usage = json!({
        "YARN_APPLICATION_MEMORY": app.resource_seconds.memory,
        "YARN_APPLICATION_CPU": app.resource_seconds.vcores,
        "YARN_APPLICATION_MEM_PREEMPT_METRIC": app.preempted.resource_seconds.memory,
        "YARN_APPLICATION_CPU_PREEMPT_METRIC": app.preempted.resource_seconds.vcores,
    });
    let date = app.finished.unwrap_or(date);
    application(app.id, [event("YARN_APPLICATION_FINISHED", date, outcome)], usage)
}

/// Adds to `info` what both of an attempt's events have.
fn attempt(
    record: &AttemptRecord,
    kind: &str,
    date: Timestamp,
    mut info: Value,
    links: &Links,
) -> Value {
    let tracking = links.of_attempt(&AttemptReport::from(record.clone()));
    info["YARN_APPLICATION_ATTEMPT_TRACKING_URL"] = tracking.url.into();
    info["YARN_APPLICATION_ATTEMPT_ORIGINAL_TRACKING_URL"] =
        tracking.original.as_deref().unwrap_or("N/A").into();
    if let Some(site) = &record.master_site {
        info["YARN_APPLICATION_ATTEMPT_MASTER_CONTAINER"] = site.id.to_string().into();
    }
    json!({
        "entitytype": "YARN_APPLICATION_ATTEMPT",
        "entity": record.id.to_string(),
        "primaryfilters": { "YARN_APPLICATION_ATTEMPT_PARENT": [record.id.app.to_string()] },
        "events": [event(kind, date, info)],
    })
}

fn registered(record: &AttemptRecord, date: Timestamp, links: &Links) -> Value {
    let master = record.master.as_ref();
    let info = json!({
        "YARN_APPLICATION_ATTEMPT_HOST": master.map(|master| &master.host),
        "YARN_APPLICATION_ATTEMPT_RPC_PORT": master.map(|master| master.rpc_port),
    });
    attempt(record, "YARN_APPLICATION_ATTEMPT_REGISTERED", date, info, links)
}

fn attempt_ended(
    record: &AttemptRecord,
    status: FinalStatus,
    date: Timestamp,
    links: &Links,
) -> Value {
    let info = json!({
        "YARN_APPLICATION_ATTEMPT_DIAGNOSTICS_INFO": record.diagnostics,
        "YARN_APPLICATION_ATTEMPT_FINAL_STATUS": status.as_str(),
        "YARN_APPLICATION_ATTEMPT_STATE": record.state.as_str(),
    });
    attempt(record, "YARN_APPLICATION_ATTEMPT_FINISHED", date, info, links)
}

fn container(report: &ContainerReport, diagnostics: &str, date: Timestamp, links: &Links) -> Value {
    let event = match report.exit {
        None => event("YARN_CONTAINER_CREATED", report.created, json!({})),
        Some(exit) => {
            let outcome = json!({
                "YARN_CONTAINER_DIAGNOSTICS_INFO": diagnostics,
                "YARN_CONTAINER_EXIT_STATUS": exit.0,
                "YARN_CONTAINER_STATE": "COMPLETE",
            });
            self::event("YARN_CONTAINER_FINISHED", date, outcome)
        }
    };
    let mut info = json!({
        "YARN_CONTAINER_ALLOCATED_HOST": report.node.host.as_str(),
        "YARN_CONTAINER_ALLOCATED_PORT": report.node.port,
    });
    if report.exit.is_none() {
        info["YARN_CONTAINER_ALLOCATED_MEMORY"] = report.size.memory.into();
        info["YARN_CONTAINER_ALLOCATED_VCORE"] = report.size.vcores.into();
        info["YARN_CONTAINER_ALLOCATED_PRIORITY"] = report.key.priority.into();
        info["YARN_CONTAINER_ALLOCATED_HOST_HTTP_ADDRESS"] =
            links.node(&report.node, report.node_http_port).into();
    }
    json!({
        "entitytype": "YARN_CONTAINER",
        "entity": report.id.to_string(),
        "primaryfilters": { "YARN_CONTAINER_PARENT": [report.id.attempt.to_string()] },
        "events": [event],
        "otherinfo": info,
    })
}

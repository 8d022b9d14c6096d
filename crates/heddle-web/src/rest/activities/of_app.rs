//! `scheduler/app-activities/APP`: each waiting request of an application, with all its reasons.

use std::time::SystemTime;

use axum::extract::Path;
use axum::http::StatusCode;
use heddle_model::{Explanation, Obstacle, RequestKey, Timestamp, WaitReport};

use super::{SKIPPED, check_grouping, time};
use crate::answer::{Answer, Answered, Failure};
use crate::request_context::{Query, RequestContext, id};
use crate::response_body::{ResponseBody, list, object};

/// An empty list admits every request.
struct RequestFilter {
    priorities: Vec<i64>,
    ids: Vec<i64>,
}

impl RequestFilter {
    fn of(query: &Query) -> Result<RequestFilter, Failure> {
        let numbers = |name: &str| {
            let all: Result<_, _> = query.items(name).map(str::parse).collect();
            all.map_err(|_| Failure::bad_request(format!("{name} must be whole numbers")))
        };
        Ok(RequestFilter {
            priorities: numbers("requestPriorities")?,
            ids: numbers("allocationRequestIds")?,
        })
    }

    fn admits(&self, key: RequestKey) -> bool {
        let has = |list: &[i64], number| list.is_empty() || list.contains(&number);
        has(&self.priorities, key.priority.into()) && has(&self.ids, key.id)
    }
}

pub async fn show(context: RequestContext, Path(app): Path<String>) -> Answered {
    let now = Timestamp::from(SystemTime::now());
    let note = |text: String| object! { "diagnostic": text }.and(time(now));
    let body = match read(&context, &app).await {
        Ok((explanation, priority, filter)) if explanation.is_waiting => {
            object! { "allocations": list([allocation(&explanation, priority, &filter).and(time(now))]) }
        }
        Ok((explanation, ..)) => note(explanation.summary),
        // Hadoop gives a mistake in the request as a diagnostic.
        Err(Failure {
            status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND, message, ..
        }) => note(message),
        Err(failure) => return Err(failure),
    };
    Ok(Answer::wrapped("appActivities", object! { "applicationId": app }.and(body)))
}

/// The number is the application's priority.
async fn read(
    context: &RequestContext,
    app: &str,
) -> Result<(Explanation, i32, RequestFilter), Failure> {
    let (app, query) = (id(app)?, &context.query);
    check_grouping(query)?;
    query.choices("actions", &["refresh", "get"])?;
    if query.number("limit")? == Some(0) {
        return Err(Failure::bad_request("limit must be at least 1"));
    }
    let filter = RequestFilter::of(query)?;
    let read = context.snapshot(move |m, caller| {
        Ok((m.explain_untried(app, caller)?, m.app_report(app, caller)?.priority, filter))
    });
    read.await
}

fn with_setting(Obstacle { text, setting, .. }: &Obstacle) -> String {
    setting.as_ref().map_or_else(|| text.clone(), |setting| format!("{text} ({setting})"))
}

fn allocation(explanation: &Explanation, priority: i32, filter: &RequestFilter) -> ResponseBody {
    let request = |wait: &WaitReport| {
        let key =
            wait.request.as_ref().map(|request| request.key).filter(|key| filter.admits(*key))?;
        let reasons = wait.obstacles.iter().chain(&wait.preemption);
        Some(object! {
            "requestPriority": key.priority,
            "allocationRequestId": key.id,
            "allocationState": SKIPPED,
            "diagnostic": Vec::from_iter(reasons.map(with_setting)).join("; "),
        })
    };
    let summary = &explanation.summary;
    object! {
        "queueName": explanation.queue.as_str(),
        "appPriority": priority,
        "allocationState": SKIPPED,
        "diagnostic": match explanation.more_requests {
            0 => summary.clone(),
            more => format!("{summary} Requests that wait too, and are not listed: {more}."),
        },
        "children": list(explanation.waits.iter().filter_map(request)),
    }
}

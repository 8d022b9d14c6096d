//! Which applications a listing wants, for RPC, REST and the console alike.

use std::ops::RangeInclusive;

use heddle_model::{AppReport, AppState, FinalStatus, QueueName, QueuePath, Refusal, Timestamp};
use heddle_wire::RemoteError;

use crate::Shared;

/// An empty list of choices admits everything, and so does the default filter.
#[derive(Default)]
pub struct AppFilter {
    pub states: Vec<AppState>,
    pub final_statuses: Vec<FinalStatus>,
    pub users: Vec<String>,
    pub queues: Vec<QueueChoice>,
    pub types: Vec<String>,
    pub tags: Vec<String>,
    pub name: Option<String>,
    /// In milliseconds. Likewise `finished`, which is 0 for an application that has not ended.
    pub submitted: Option<RangeInclusive<u64>>,
    pub finished: Option<RangeInclusive<u64>>,
}

/// A queue as a caller has named it, and what the scheduler makes of that name.
pub struct QueueChoice {
    name: String,
    path: Result<QueuePath, Refusal>,
}

impl Shared {
    /// Capacity takes a full path or a last component that is unique, and Fair a path with or
    /// without `root.`.
    pub async fn choose_queue(&self, name: &str) -> Result<QueueChoice, RemoteError> {
        let (name, asked) = (name.to_owned(), name.to_owned());
        let report = self.manager.read(move |m| m.queue_report(&asked)).await?;
        Ok(QueueChoice { name, path: report.map(|queue| queue.path) })
    }
}

impl QueueChoice {
    /// Why the name is no queue's now, if it is not.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.path.as_ref().err()
    }

    /// A queue that has been removed is still found by the paths of its ended applications.
    fn has(&self, queue: &QueueName) -> bool {
        let is_below = |path: &str, top: &str| {
            path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let (path, name) = (queue.as_str(), self.name.as_str());
        match &self.path {
            Ok(top) => is_below(path, top.as_str()),
            Err(_) => {
                is_below(path, name)
                    || path.strip_prefix("root.").is_some_and(|path| is_below(path, name))
                    || queue.path().is_some_and(|path| path.name() == name)
            }
        }
    }
}

fn is_among<T>(choices: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    choices.is_empty() || choices.iter().any(matches)
}

fn is_within(span: Option<&RangeInclusive<u64>>, time: Timestamp) -> bool {
    span.is_none_or(|span| span.contains(&time.0))
}

impl AppFilter {
    pub fn admits(&self, app: &AppReport) -> bool {
        is_among(&self.states, |state| *state == app.state)
            && is_among(&self.final_statuses, |status| *status == app.final_status)
            && is_among(&self.users, |user| user == app.user.as_str())
            && is_among(&self.queues, |queue| queue.has(&app.queue))
            && is_among(&self.types, |kind| kind.eq_ignore_ascii_case(&app.app_type))
            && is_among(&self.tags, |tag| app.tags.contains(&tag.to_lowercase()))
            && self.name.as_ref().is_none_or(|name| *name == app.name)
            && is_within(self.submitted.as_ref(), app.submitted)
            && is_within(self.finished.as_ref(), app.finished.unwrap_or_default())
    }
}

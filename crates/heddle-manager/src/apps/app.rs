//! What an application has whether it is live or has ended.

use std::collections::VecDeque;
use std::sync::Arc;

use heddle_model::{Acl, AppId, AppReport, AppState, AttemptRecord, QueueName, UserName};

use super::LiveApp;
use super::logs::LogProgress;
use crate::events::Event;

#[derive(Clone, Copy)]
pub(crate) enum App<'a> {
    Live(&'a LiveApp),
    Ended(&'a EndedApp),
}

#[derive(Clone)]
pub(crate) struct EndedApp {
    /// The last report, which never changes, and which all listings share.
    pub report: Arc<AppReport>,
    pub(super) retained: Arc<Retained>,
}

/// What an application keeps after its end, beside its report.
#[derive(Clone)]
pub(super) struct Retained {
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// The latest attempts that have ended, oldest first.
    pub past_attempts: VecDeque<AttemptRecord>,
    pub logs: LogProgress,
}

impl EndedApp {
    /// Why the application failed as it was submitted, if it did. It was then never in a queue.
    pub fn rejection(&self) -> Option<&str> {
        self.retained.past_attempts.is_empty().then_some(&self.report.diagnostics)
    }
}

impl<'a> App<'a> {
    pub fn live(self) -> Option<&'a LiveApp> {
        match self {
            App::Live(live) => Some(live),
            App::Ended(_) => None,
        }
    }

    /// See [`Manager::past_events`](crate::Manager::past_events).
    pub fn past_events(self) -> Vec<Event> {
        match self {
            App::Live(live) => vec![live.submitted_event()],
            App::Ended(EndedApp { report, retained }) => {
                let info = Arc::new(AppReport::clone(report).into_parts().0);
                let view_acl = retained.view_acl.clone();
                vec![
                    Event::Submitted { info, view_acl, launch: None },
                    Event::Ended(report.clone()),
                ]
            }
        }
    }

    pub(super) fn id(self) -> AppId {
        match self {
            App::Live(live) => live.id(),
            App::Ended(ended) => ended.report.id,
        }
    }

    pub fn state_and_type(self) -> (AppState, &'a str) {
        match self {
            App::Live(live) => (live.state(), &live.info.app_type),
            App::Ended(ended) => (ended.report.state, &ended.report.app_type),
        }
    }

    pub(super) fn user(self) -> &'a UserName {
        match self {
            App::Live(live) => &live.info.user,
            App::Ended(ended) => &ended.report.user,
        }
    }

    pub(super) fn queue(self) -> &'a QueueName {
        match self {
            App::Live(live) => &live.info.queue,
            App::Ended(ended) => &ended.report.queue,
        }
    }

    pub(super) fn retained(self) -> &'a Retained {
        match self {
            App::Live(live) => &live.retained,
            App::Ended(ended) => &ended.retained,
        }
    }
}

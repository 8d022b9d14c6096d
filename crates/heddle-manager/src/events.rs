//! The event log: what has happened, for a driver that asks for it.

use std::sync::Arc;

use heddle_model::{
    Acl, AppId, AppInfo, AppReport, AttemptRecord, ContainerReport, FinalStatus, LaunchContext,
};

use crate::Manager;

/// It happened at the date of the turn that gave it out, unless it has a date of its own.
#[derive(Clone, Debug)]
pub enum Event {
    /// A submission has become an application, which may have been rejected at once.
    Submitted {
        info: Arc<AppInfo>,
        view_acl: Acl,
        /// Its AM's. An unmanaged AM has none, and an application that has ended keeps none.
        launch: Option<LaunchContext>,
    },
    /// An application's first AM has been started.
    Launched(Arc<AppInfo>),
    /// An application has another queue or priority.
    Updated(Arc<AppInfo>),
    /// An attempt's AM has registered.
    Registered(Box<AttemptRecord>),
    /// An attempt has ended. The status is the one that its AM gave, if that has unregistered.
    AttemptEnded(Box<AttemptRecord>, FinalStatus),
    /// A container was made or has ended, so its node and its AM have something to hear.
    Container { report: ContainerReport, is_master: bool, diagnostics: String },
    /// A container was preempted. `work_lost` is in MiB-seconds.
    Preempted { app: AppId, work_lost: u64 },
    /// An application has ended, with this report.
    Ended(Arc<AppReport>),
}

/// It notes nothing until it is first taken from.
#[derive(Clone, Default)]
pub(crate) struct EventLog(Option<Vec<Event>>);

impl EventLog {
    pub fn note(&mut self, event: impl FnOnce() -> Event) {
        if let Some(events) = &mut self.0 {
            events.push(event());
        }
    }

    pub fn take(&mut self) -> Vec<Event> {
        self.0.replace(Vec::new()).unwrap_or_default()
    }
}

impl Manager {
    /// The submission of each application that is remembered, and the end of each that has ended.
    /// An earlier manager's driver may have stopped before it had passed those events on.
    pub fn past_events(&self) -> impl Iterator<Item = Event> {
        self.apps.in_order().flat_map(|app| app.past_events())
    }
}

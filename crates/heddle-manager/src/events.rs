//! The event log: what has happened, for a driver that asks for it.

use std::sync::Arc;

use heddle_model::{AppId, AppReport, Host};

#[derive(Clone, Debug)]
pub enum Event {
    /// A container was made or has ended, so its node and its AM have something to hear.
    Container { app: AppId, host: Host },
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

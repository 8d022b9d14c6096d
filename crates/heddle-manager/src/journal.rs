//! For a simulator that plays only the heartbeats that carry news: what has changed, and cheap
//! readings to take as it goes.

use std::sync::Arc;

use heddle_model::{AppId, AppReport, Host, NodeId, QueueReport};

use crate::Manager;

#[derive(Clone, Debug)]
pub enum Event {
    /// A container was made or has ended, so its node and its AM have something to hear.
    Container {
        app: AppId,
        host: Host,
    },
    /// `work_lost` is in MiB-seconds.
    Preempted {
        app: AppId,
        work_lost: u64,
    },
    Ended(Arc<AppReport>),
}

#[derive(Clone, Default)]
pub(crate) struct Journal {
    /// `None` unless a driver reads it.
    entries: Option<Vec<Event>>,
    pub presumes_alive: bool,
}

impl Journal {
    pub fn note(&mut self, entry: impl FnOnce() -> Event) {
        if let Some(entries) = &mut self.entries {
            entries.push(entry());
        }
    }

    pub fn note_container<'a>(&mut self, app: AppId, node: impl FnOnce() -> &'a NodeId) {
        self.note(|| Event::Container { app, host: node().host.clone() });
    }
}

impl Manager {
    /// What has changed since the last call, oldest first. Nothing is noted before the first.
    pub(crate) fn read_journal(&mut self) -> Vec<Event> {
        self.journal.entries.replace(Vec::new()).unwrap_or_default()
    }

    /// From now on, no node or AM is taken for dead on account of its silence.
    pub fn presume_alive(&mut self) {
        self.journal.presumes_alive = true;
    }

    /// For any application, the [name](crate::Reason::name) of the reason why its most urgent
    /// request waits now, if one does.
    pub fn wait_names(&self) -> impl Fn(AppId) -> Option<&'static str> {
        let inquiry = self.scheduler.inquiry();
        move |id| inquiry.first_reason(self.live(id)?.key).map(|reason| reason.name())
    }

    /// The report of the root, without the counts, which cost more than all the rest.
    pub fn uncounted_queues(&self) -> Option<QueueReport> {
        self.scheduler.queue_report("root").ok()
    }
}

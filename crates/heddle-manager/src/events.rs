//! The event log: what has happened, for a driver that asks for it.

use std::sync::Arc;

use heddle_model::{
    Acl, AppId, AppInfo, AppReport, AttemptRecord, ContainerReport, FinalStatus, Host,
    LaunchContext, NodeReport,
};

use crate::{Asked, Manager, Ran, Sample};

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
    /// An AM has something to hear, and so has the node on `host`, if there is one.
    News {
        app: AppId,
        host: Option<Host>,
    },
    /// A container was made or has ended.
    Container {
        report: ContainerReport,
        is_master: bool,
        diagnostics: String,
    },
    /// A container was preempted. `work_lost` is in MiB-seconds.
    Preempted {
        app: AppId,
        work_lost: u64,
    },
    /// An application has ended, with this report.
    Ended(Arc<AppReport>),
    /// This and the rest are the [trail](Interests::trail).
    Asked(Asked),
    Ran(Ran),
    Sampled(Vec<Sample>),
    /// A node has registered, or has another state.
    Node(Box<NodeReport>),
    /// See [`Manager::retell`].
    Retold(Vec<Event>),
}

impl Event {
    pub fn is_of_trail(&self) -> bool {
        matches!(
            self,
            Event::Asked(_) | Event::Ran(_) | Event::Sampled(_) | Event::Node(_) | Event::Retold(_)
        )
    }
}

/// Which of the frequent events a driver reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interests {
    /// [`Event::News`].
    pub news: bool,
    /// [`Event::Container`].
    pub containers: bool,
    /// What only a history needs.
    pub trail: bool,
}

/// It notes nothing until it is first taken from.
#[derive(Clone, Default)]
pub(crate) struct EventLog {
    events: Vec<Event>,
    interests: Option<Interests>,
}

impl EventLog {
    pub fn note(&mut self, event: impl FnOnce() -> Event) {
        self.events.extend(self.interests.map(|_| event()));
    }

    pub fn note_news(&mut self, app: AppId, host: Option<&Host>) {
        if self.interests.is_some_and(|own| own.news) {
            self.events.push(Event::News { app, host: host.cloned() });
        }
    }

    pub fn note_container(&mut self, event: impl FnOnce() -> Event) {
        self.events.extend(self.interests.filter(|own| own.containers).map(|_| event()));
    }

    pub fn note_trail(&mut self, event: impl FnOnce() -> Event) {
        self.events.extend(self.has_trail().then(event));
    }

    pub fn has_trail(&self) -> bool {
        self.interests.is_some_and(|own| own.trail)
    }

    pub fn move_to(&mut self, all: &mut Vec<Event>, interests: Interests) {
        self.interests = Some(interests);
        if all.is_empty() {
            std::mem::swap(all, &mut self.events);
        }
        all.append(&mut self.events);
    }
}

impl Manager {
    /// The submission of each application that is remembered, and the end of each that has ended.
    /// An earlier manager's driver may have stopped before it had passed those events on.
    pub fn past_events(&self) -> impl Iterator<Item = Event> {
        self.apps.in_order().flat_map(|app| app.past_events())
    }
}

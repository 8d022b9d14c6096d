//! The events from which a history is kept: what was asked for, what ran, and samples of each
//! application. They are made to cost little, since there is one for every container.

use std::sync::Arc;
use std::time::Duration;

use heddle_model::{
    AllocateRequest, AppId, AppInfo, Caller, ContainerId, ExitStatus, Label, Location, Moment,
    NodeId, QueuePath, RequestKey, Resources, Timestamp,
};
use heddle_scheduler::AppKey;

use crate::apps::Access;
use crate::context::Context;
use crate::{Event, Manager};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// Where there are more applications, they take turns.
const SAMPLES_AT_ONCE: usize = 100;
const HOUR: u64 = 3_600_000;

/// An AM has changed the number of containers that it waits for.
#[derive(Clone, Debug)]
pub struct Asked {
    pub app: AppId,
    pub priority: i32,
    pub size: Resources,
    pub label: Label,
    pub change: i64,
}

/// A container that has ended or, with no exit status, that still runs.
#[derive(Clone, Debug)]
pub struct Ran {
    pub id: ContainerId,
    pub priority: i32,
    pub size: Resources,
    /// The label that it was asked for with.
    pub label: Label,
    pub node: NodeId,
    pub is_master: bool,
    pub created: Timestamp,
    pub exit: Option<ExitStatus>,
    /// It is empty unless the container has failed.
    pub diagnostics: String,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub info: Arc<AppInfo>,
    pub date: Timestamp,
    /// The resource-seconds of its whole life.
    pub used: Resources,
    pub held: Resources,
    pub pending: Resources,
    pub wait: SampledWait,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SampledWait {
    NotLookedAt,
    None,
    /// The [name](crate::Reason::name) of the reason, and the queue whose limit it is.
    For(&'static str, Option<QueuePath>),
}

/// Whose applications a caller may view, beside their own and those whose ACLs name them.
#[derive(Clone, Debug)]
pub struct Oversight {
    /// These queues and all below them.
    pub queues: Vec<QueuePath>,
    /// Whether listings leave out what the caller may not view.
    pub filters_listings: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Sampler {
    /// It replaces [`SAMPLE_INTERVAL`].
    interval: Option<Duration>,
    due: Moment,
    /// The applications that have yet to have their turn.
    rest: Vec<AppId>,
    hour: u64,
}

/// The count, size and label of each request that a call names, if it has any.
pub(crate) type Requests = Vec<(RequestKey, Option<(u32, Resources, Label)>)>;

fn request(app: AppKey, key: RequestKey, cx: &Context) -> Option<(u32, Resources, Label)> {
    cx.scheduler
        .reports()
        .request(app, key)
        .map(|(count, size, label)| (count, size.clone(), label.clone()))
}

pub(crate) fn requests_before(app: AppKey, call: &AllocateRequest, cx: &Context) -> Requests {
    if !cx.events.has_trail() {
        return Vec::new();
    }
    let plain = call.asks.iter().filter(|ask| ask.location == Location::Any).map(|ask| ask.key);
    let keys = plain.chain(call.scheduling_requests.iter().map(|request| request.key));
    let mut all = Vec::from_iter(keys.map(|key| (key, request(app, key, cx))));
    all.sort_unstable_by_key(|(key, _)| *key);
    all.dedup_by_key(|(key, _)| *key);
    all
}

pub(crate) fn note_asks((handle, app): (AppKey, AppId), before: Requests, cx: &mut Context) {
    for (key, old) in before {
        let new = request(handle, key, cx);
        let [had, has] = [&old, &new].map(|own| own.as_ref().map_or(0, |own| i64::from(own.0)));
        if let Some((_, size, label)) = new.or(old).filter(|_| has != had) {
            cx.events.note(|| {
                Event::Asked(Asked { app, priority: key.priority, size, label, change: has - had })
            });
        }
    }
}

impl Manager {
    pub(crate) fn next_sample(&self) -> Option<Moment> {
        (self.cx.events.has_trail() && self.apps.all_live().next().is_some())
            .then_some(self.sampler.due)
    }

    pub fn sample_every(&mut self, interval: Duration) {
        self.sampler.interval = Some(interval);
    }

    /// All are sampled at each full hour, so that no bill has to be split there by guessing.
    pub(crate) fn sample_if_due(&mut self) {
        let (now, date) = (self.cx.now(), self.cx.date());
        if now < self.sampler.due || self.next_sample().is_none() {
            return;
        }
        let since_hour = Duration::from_millis(date.0 % HOUR);
        if std::mem::replace(&mut self.sampler.hour, date.0 / HOUR) != date.0 / HOUR
            && since_hour < SAMPLE_INTERVAL
        {
            self.sample_all_at(since_hour);
        }
        let interval = self.sampler.interval.unwrap_or(SAMPLE_INTERVAL);
        self.sampler.due = now + interval.min(Duration::from_millis(HOUR) - since_hour);
        let rest = &mut self.sampler.rest;
        if rest.is_empty() {
            rest.extend(self.apps.all_live().map(|app| app.id()));
        }
        let inquiry = self.cx.scheduler.inquiry();
        let turn = rest.drain(rest.len().saturating_sub(SAMPLES_AT_ONCE)..);
        let samples = Vec::from_iter(turn.filter_map(|id| self.apps.live(id)).map(|app| {
            let wait = inquiry.first_reason(app.key()).map_or(SampledWait::None, |reason| {
                SampledWait::For(reason.name(), reason.queue().cloned())
            });
            Sample { wait, ..app.sample(Duration::ZERO, &self.cx) }
        }));
        self.cx.events.note(|| Event::Sampled(samples));
    }

    /// Notes what each application has used up to now.
    pub fn sample_all(&mut self) {
        self.sample_all_at(Duration::ZERO);
    }

    fn sample_all_at(&mut self, ago: Duration) {
        let samples = self.apps.all_live().map(|app| app.sample(ago, &self.cx)).collect();
        self.cx.events.note_trail(|| Event::Sampled(samples));
    }

    /// Notes [`Manager::past_events`] as one event, for a history that may have missed some.
    pub fn retell(&mut self) {
        let past = self.past_events().collect();
        self.cx.events.note_trail(|| Event::Retold(past));
        self.sample_all();
    }

    pub fn running_containers(&self, app: AppId) -> Vec<Ran> {
        self.apps.live(app).map(|app| app.running(&self.nodes, &self.cx)).unwrap_or_default()
    }

    pub fn oversight(&self, caller: &Caller) -> Oversight {
        let queues = if Access::of(caller, &self.cx).oversees(&QueuePath::root()) {
            vec![QueuePath::root()]
        } else {
            self.cx.scheduler.access().administered_by(caller)
        };
        Oversight { queues, filters_listings: self.cx.settings().filters_listings }
    }
}

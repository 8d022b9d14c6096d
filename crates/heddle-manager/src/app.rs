//! What the manager keeps of an application and its attempts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{
    Acl, AllocateReply, AppReport, Ask, AttemptId, AttemptReport, AttemptState, ContainerCounts,
    ContainerId, ContainerSite, FinishedContainer, Host, LaunchContext, Location, LogContext,
    LogStatus, MasterFarewell, MasterRegistration, NodeId, RequestKey, Resize, ResizeFault,
    Resources, Timestamp,
};
use heddle_scheduler::{AppKey, NodeKey};

use crate::node_set::NodeSet;

/// Hadoop's default limit. The end is kept, as that is where a stack trace says what happened.
const MAX_DIAGNOSTICS: usize = 64 * 1024;

pub(crate) fn clip(diagnostics: String) -> String {
    clip_to(diagnostics, MAX_DIAGNOSTICS)
}

pub(crate) fn clip_to(mut text: String, most: usize) -> String {
    if let Some(excess @ 1..) = text.len().checked_sub(most) {
        text.replace_range(..text.ceil_char_boundary(excess + 3), "...");
    }
    text
}

pub(crate) struct App {
    /// Whole once the application has ended. Until then it lacks what changes by the moment.
    pub report: Arc<AppReport>,
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// The latest ones, oldest first.
    pub past_attempts: VecDeque<AttemptReport>,
    /// If nodes gather logs: each node that it has run on.
    pub logs: BTreeMap<NodeId, LogStatus>,
    /// `None` once it has ended.
    pub live: Option<Box<LiveApp>>,
}

pub(crate) struct LiveApp {
    pub key: AppKey,
    /// `None` if the AM is unmanaged.
    pub master: Option<(Vec<Ask>, LaunchContext)>,
    pub max_attempts: u32,
    pub failure_window: Option<Duration>,
    /// When the attempts that count against `max_attempts` failed.
    pub failures: Vec<Timestamp>,
    /// Every node that may have its files.
    pub nodes: NodeSet,
    pub keeps_containers: bool,
    pub log_context: Option<LogContext>,
    /// Where its AMs have failed in a way that may be the node's fault.
    pub bad_hosts: BTreeSet<Host>,
    pub meter: Meter,
    pub counts: ContainerCounts,
    pub attempt: Attempt,
}

pub(crate) struct Attempt {
    pub id: AttemptId,
    pub started: Timestamp,
    pub stage: AttemptStage,
    /// When it reached that stage, up to the AM's registration.
    pub since: Timestamp,
    pub master: Option<ContainerSite>,
    pub last_heard: Timestamp,
    pub progress: f32,
    /// The scheduler has its containers, by number. These are the ones that earlier attempts made,
    /// with the attempt's number.
    pub inherited: BTreeMap<u64, u32>,
    /// An earlier manager's containers that have been accounted for, alive or not.
    pub recovered: BTreeSet<u64>,
    pub resizes: Resizes,
    /// Containers that the AM has not been told of yet.
    pub undelivered: BTreeSet<u64>,
    /// When each container that no node has reported yet was handed over.
    pub unstarted: BTreeMap<u64, Timestamp>,
    /// What the AM has not been told of yet.
    pub finished: Vec<FinishedContainer>,
    /// Finished containers that their nodes keep until the AM is known to have heard of them:
    /// those in `finished`, and those in the last reply.
    pub unheard: Vec<(NodeKey, ContainerId)>,
    pub unconfirmed: Vec<(NodeKey, ContainerId)>,
}

/// Changes of size, by container number.
#[derive(Default)]
pub(crate) struct Resizes {
    /// Of those that have changed.
    pub versions: BTreeMap<u64, u32>,
    /// By the request for the difference.
    pub growing: BTreeMap<RequestKey, u64>,
    /// What the AM has not been told of yet: whether each has grown, and what was refused.
    pub done: BTreeMap<u64, bool>,
    pub refused: Vec<(Resize, ResizeFault)>,
}

pub(crate) enum AttemptStage {
    /// Waiting for the AM's container.
    Scheduled,
    /// The AM is being started.
    Allocated,
    /// Waiting for the AM to register.
    Launched,
    Running(Session),
    /// The AM has said its last word, and is left to exit.
    Finishing(Session, MasterFarewell),
}

/// A registered AM.
pub(crate) struct Session {
    pub registration: MasterRegistration,
    pub last_reply: Arc<AllocateReply>,
    /// Whether a call has been taken in and not answered yet.
    pub reply_due: bool,
    /// How far it has read in the news of nodes.
    pub news_read: u64,
}

impl LiveApp {
    pub fn bad_locations(&self) -> Vec<Location> {
        self.bad_hosts.iter().cloned().map(Location::Host).collect()
    }
}

impl Attempt {
    /// Takes over the containers that `last` has left, and the news that its AM never had.
    pub fn inherit(&mut self, last: Attempt, containers: &[u64]) {
        let made_by = |&number: &u64| (number, last.container_id(number).attempt.number);
        self.inherited = containers.iter().map(made_by).collect();
        self.resizes.versions = last.resizes.versions;
        self.unstarted = last.unstarted;
        (self.finished, self.recovered) = (last.finished, last.recovered);
    }

    pub fn new(id: AttemptId, stage: AttemptStage, now: Timestamp) -> Attempt {
        Attempt {
            id,
            started: now,
            stage,
            since: now,
            master: None,
            inherited: BTreeMap::new(),
            recovered: BTreeSet::new(),
            resizes: Resizes::default(),
            last_heard: now,
            progress: 0.0,
            undelivered: BTreeSet::new(),
            unstarted: BTreeMap::new(),
            finished: Vec::new(),
            unheard: Vec::new(),
            unconfirmed: Vec::new(),
        }
    }

    pub fn container_id(&self, number: u64) -> ContainerId {
        let made_by = self.inherited.get(&number).copied().unwrap_or(self.id.number);
        ContainerId { attempt: AttemptId { number: made_by, ..self.id }, number }
    }

    /// Whether its container of that number, if it has one, is this one.
    pub fn names(&self, id: ContainerId) -> bool {
        self.container_id(id.number) == id
    }

    pub fn master_container(&self) -> Option<ContainerId> {
        self.master.as_ref().map(|site| site.id)
    }

    pub fn session(&self) -> Option<&Session> {
        match &self.stage {
            AttemptStage::Running(session) | AttemptStage::Finishing(session, _) => Some(session),
            _ => None,
        }
    }

    pub fn session_mut(&mut self) -> Option<&mut Session> {
        match &mut self.stage {
            AttemptStage::Running(session) | AttemptStage::Finishing(session, _) => Some(session),
            _ => None,
        }
    }

    pub fn report(&self) -> AttemptReport {
        AttemptReport {
            id: self.id,
            state: match self.stage {
                AttemptStage::Scheduled => AttemptState::Scheduled,
                AttemptStage::Allocated => AttemptState::Allocated,
                AttemptStage::Launched => AttemptState::Launched,
                AttemptStage::Running(_) => AttemptState::Running,
                AttemptStage::Finishing(..) => AttemptState::Finishing,
            },
            diagnostics: String::new(),
            master: self.session().map(|session| session.registration.clone()),
            master_container: self.master_container(),
            master_site: self.master.clone(),
            blacklist: Vec::new(),
            master_blacklist: Vec::new(),
            started: self.started,
            finished: None,
        }
    }
}

/// Resources times the time for which they were allocated.
#[derive(Default)]
pub(crate) struct Meter {
    since: Timestamp,
    allocated: Resources,
    milliseconds: Resources,
}

impl Meter {
    fn milliseconds_at(&self, now: Timestamp) -> Resources {
        let elapsed = i64::try_from(now.0.saturating_sub(self.since.0)).unwrap_or(i64::MAX);
        &self.milliseconds + &self.allocated.times(elapsed)
    }

    pub fn add(&mut self, now: Timestamp, change: &Resources) {
        (self.milliseconds, self.since) = (self.milliseconds_at(now), now);
        self.allocated += change;
    }

    pub fn count_as_past(&mut self, seconds: &Resources) {
        self.milliseconds += &seconds.times(1000);
    }

    pub fn seconds_at(&self, now: Timestamp) -> Resources {
        self.milliseconds_at(now).map(|amount| amount / 1000)
    }
}

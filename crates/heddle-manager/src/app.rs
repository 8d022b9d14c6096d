//! What the manager keeps of an application and its attempts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{
    Acl, AllocateReply, AppReport, Ask, AttemptId, AttemptReport, AttemptState, Clock,
    ContainerCounts, ContainerId, ContainerSite, FinishedContainer, Host, LaunchContext, Location,
    LogContext, MasterRegistration, Moment, RequestKey, Resize, ResizeFault, Resources, Timestamp,
    UnregisterRequest,
};
use heddle_scheduler::{AppKey, NodeKey};

use crate::launch::Launch;
use crate::logs::LogProgress;
use crate::node_set::NodeSet;
use crate::usage::Meter;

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

#[derive(Clone)]
pub(crate) struct App {
    /// Whole once the application has ended. Until then it lacks what changes by the moment.
    pub report: Arc<AppReport>,
    pub view_acl: Acl,
    pub modify_acl: Acl,
    /// The latest ones, oldest first.
    pub past_attempts: VecDeque<AttemptReport>,
    pub logs: LogProgress,
    /// `None` once it has ended.
    pub live: Option<Box<LiveApp>>,
}

#[derive(Clone)]
pub(crate) struct LiveApp {
    pub key: AppKey,
    /// `None` if the AM is unmanaged.
    pub master: Option<(Vec<Ask>, LaunchContext)>,
    pub max_attempts: u32,
    pub failure_window: Option<Duration>,
    /// When the attempts that count against `max_attempts` failed.
    pub failures: Vec<Moment>,
    /// Every node that may have its files.
    pub nodes: NodeSet,
    /// The nodes whose logs are awaited.
    pub log_nodes: NodeSet,
    /// How far its AMs have read in the news of nodes.
    pub news_read: u64,
    /// See [`AppRecord::is_from_backup`](heddle_model::AppRecord::is_from_backup).
    pub is_from_backup: bool,
    pub keeps_containers: bool,
    pub log_context: Option<LogContext>,
    /// Where its AMs have failed in a way that may be the node's fault.
    pub bad_hosts: BTreeSet<Host>,
    pub meter: Meter,
    pub counts: ContainerCounts,
    pub attempt: Attempt,
}

#[derive(Clone)]
pub(crate) struct Attempt {
    pub id: AttemptId,
    pub started: Timestamp,
    pub stage: AttemptStage,
    /// When it reached that stage, up to the AM's registration.
    pub since: Moment,
    pub master: Option<ContainerSite>,
    pub last_heard: Moment,
    pub progress: f32,
    /// The scheduler has its containers, by number. These are the ones that earlier attempts made,
    /// with the attempt's number.
    pub inherited: BTreeMap<u64, u32>,
    /// Inherited containers whose nodes came back after the AM had registered, until it is told.
    pub inherited_late: BTreeSet<u64>,
    /// Containers that will be killed because their node has been made smaller.
    pub evicted: BTreeSet<u64>,
    /// An earlier manager's containers that have been accounted for, alive or not.
    pub recovered: BTreeSet<u64>,
    pub resizes: Resizes,
    /// Containers that the AM has not been told of yet.
    pub undelivered: BTreeSet<u64>,
    /// When each container that no node has reported yet was handed over.
    pub unstarted: BTreeMap<u64, Moment>,
    /// What the AM has not been told of yet.
    pub finished: Vec<FinishedContainer>,
    /// Finished containers that their nodes keep until the AM is known to have heard of them:
    /// those in `finished`, and those in the last reply.
    pub unheard: Vec<(NodeKey, ContainerId)>,
    pub unconfirmed: Vec<(NodeKey, ContainerId)>,
}

/// Changes of size, by container number.
#[derive(Clone, Default)]
pub(crate) struct Resizes {
    /// The versions of the containers whose size has changed.
    pub versions: BTreeMap<u64, u32>,
    /// By the request for the difference.
    pub growing: BTreeMap<RequestKey, u64>,
    /// What the AM has not been told of yet: whether each has grown, and what was refused.
    pub done: BTreeMap<u64, bool>,
    pub refused: Vec<(Resize, ResizeFault)>,
    /// Containers that have grown without their node having said so.
    pub unconfirmed: BTreeMap<u64, Growth>,
}

#[derive(Clone)]
pub(crate) struct Growth {
    /// The size that the node is known to allow.
    pub confirmed: Resources,
    /// When the AM was told, if it has been.
    pub handed_over: Option<Moment>,
}

#[derive(Clone)]
pub(crate) enum AttemptStage {
    /// Waiting for the AM's container.
    Scheduled,
    /// The AM is being started.
    Allocated(Launch),
    /// Waiting for the AM to register.
    Launched,
    Running(Session),
    /// The AM has said its last word, and is left to exit.
    Finishing(Session, UnregisterRequest),
}

/// A registered AM.
#[derive(Clone)]
pub(crate) struct Session {
    pub registration: MasterRegistration,
    pub last_reply: Arc<AllocateReply>,
    /// Whether a call has been taken in and not answered yet.
    pub reply_due: bool,
}

impl App {
    /// Whether it failed as it was submitted, and so was never in a queue.
    pub fn was_rejected(&self) -> bool {
        self.live.is_none() && self.past_attempts.is_empty()
    }
}

impl LiveApp {
    /// Whether its AM has unregistered, and is only left to exit.
    pub fn is_finishing(&self) -> bool {
        matches!(self.attempt.stage, AttemptStage::Finishing(..))
    }

    pub fn bad_locations(&self) -> Vec<Location> {
        self.bad_hosts.iter().cloned().map(Location::Host).collect()
    }
}

impl Attempt {
    /// Takes over the containers that `last` has left, and the news that its AM may not have had.
    pub fn inherit(&mut self, last: Attempt, containers: &[u64]) {
        let made_by = |&number: &u64| (number, last.container_id(number).attempt.number);
        self.inherited = containers.iter().map(made_by).collect();
        // The AM may have died before it read its last reply.
        let last_reply = last.session().filter(|session| !session.reply_due);
        let unread = last_reply.iter().flat_map(|session| session.last_reply.finished.clone());
        self.finished = unread.chain(last.finished.iter().cloned()).collect();
        self.unheard = [last.unconfirmed, last.unheard].concat();
        self.resizes.versions = last.resizes.versions;
        self.resizes.unconfirmed = last.resizes.unconfirmed;
        for growth in self.resizes.unconfirmed.values_mut() {
            growth.handed_over.get_or_insert(self.since);
        }
        (self.recovered, self.evicted) = (last.recovered, last.evicted);
    }

    pub fn new(id: AttemptId, stage: AttemptStage, clock: Clock) -> Attempt {
        let now = clock.moment;
        Attempt {
            id,
            started: clock.date,
            stage,
            since: now,
            master: None,
            inherited: BTreeMap::new(),
            inherited_late: BTreeSet::new(),
            evicted: BTreeSet::new(),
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
                AttemptStage::Allocated(_) => AttemptState::Allocated,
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

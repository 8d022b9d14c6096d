//! What the manager keeps of an application's current attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use heddle_model::{
    AllocateReply, AttemptId, AttemptRecord, AttemptState, Clock, ContainerId, ContainerSite,
    MasterRegistration, Moment, RequestKey, Resize, ResizeFault, Timestamp,
};
use heddle_scheduler::ContainerKey;

use super::completions::Completions;
use super::launch::Launch;
use super::live::Outcome;

#[derive(Clone)]
pub(super) struct Attempt {
    pub id: AttemptId,
    pub started: Timestamp,
    pub stage: Stage,
    /// When it reached that stage, up to the AM's registration.
    pub since: Moment,
    pub master_site: Option<ContainerSite>,
    pub last_heard: Moment,
    pub progress: f32,
    /// The numbers of an earlier manager's containers that have been accounted for, alive or not.
    pub recovered: Arc<BTreeSet<u64>>,
    /// The containers that wait to grow, by their request for the difference.
    pub growing: BTreeMap<RequestKey, ContainerKey>,
    /// The new containers for the AM's next reply, oldest first. Some may have ended since.
    pub newly_allocated: Vec<ContainerKey>,
    /// The same for earlier attempts' containers whose nodes came back after the AM had registered.
    pub newly_inherited: Vec<ContainerKey>,
    /// The changes of size that the AM's next reply refuses.
    pub refused_resizes: Vec<(Resize, ResizeFault)>,
    pub completions: Completions,
}

#[derive(Clone)]
pub(super) enum Stage {
    /// The attempt waits for its AM's container.
    Scheduled,
    /// The AM is being started.
    Allocated(Launch),
    /// The AM has been started, and has not registered.
    Launched,
    Running(Session),
    /// The AM unregistered at this date, and is left to exit.
    Finishing {
        session: Session,
        outcome: Outcome,
        date: Timestamp,
    },
}

/// A registered AM.
#[derive(Clone)]
pub(super) struct Session {
    pub registration: MasterRegistration,
    pub last_reply: Arc<AllocateReply>,
    /// Whether a call has been taken in and not answered yet.
    pub reply_due: bool,
    /// Why the last asks were refused, unless later ones were taken.
    pub refused_asks: Option<Arc<str>>,
}

impl Attempt {
    pub fn new(id: AttemptId, clock: Clock) -> Attempt {
        Attempt {
            id,
            started: clock.date,
            stage: Stage::Scheduled,
            since: clock.moment,
            master_site: None,
            last_heard: clock.moment,
            progress: 0.0,
            recovered: Arc::default(),
            growing: BTreeMap::new(),
            newly_allocated: Vec::new(),
            newly_inherited: Vec::new(),
            refused_resizes: Vec::new(),
            completions: Completions::default(),
        }
    }

    /// Moves on to `stage`, and returns how long the last stage took.
    pub fn enter(&mut self, stage: Stage, now: Moment) -> Duration {
        self.stage = stage;
        now.since(std::mem::replace(&mut self.since, now))
    }

    /// The AM may not have read its last reply, so the next repeats the finished containers in it.
    pub fn repeat_last_reply(&mut self) {
        // An AM that has called again has read that reply.
        let unread = self.session().filter(|session| !session.reply_due);
        let finished = unread.map(|session| session.last_reply.finished.clone());
        self.completions.repeat(finished.unwrap_or_default());
    }

    pub fn master_container(&self) -> Option<ContainerId> {
        self.master_site.as_ref().map(|site| site.id)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running(_))
    }

    pub fn session(&self) -> Option<&Session> {
        match &self.stage {
            Stage::Running(session) | Stage::Finishing { session, .. } => Some(session),
            _ => None,
        }
    }

    pub fn to_record(&self) -> AttemptRecord {
        AttemptRecord {
            id: self.id,
            state: match self.stage {
                Stage::Scheduled => AttemptState::Scheduled,
                Stage::Allocated(_) => AttemptState::Allocated,
                Stage::Launched => AttemptState::Launched,
                Stage::Running(_) => AttemptState::Running,
                Stage::Finishing { .. } => AttemptState::Finishing,
            },
            diagnostics: String::new(),
            master: self.session().map(|session| session.registration.clone()),
            master_site: self.master_site.clone(),
            started: self.started,
            finished: None,
        }
    }

    /// The session of an AM that is known to have registered.
    pub fn session_mut(&mut self) -> &mut Session {
        match &mut self.stage {
            Stage::Running(session) | Stage::Finishing { session, .. } => session,
            _ => unreachable!("the AM of {} has registered", self.id),
        }
    }
}
